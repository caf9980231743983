#include "codec/json/string.h"

#include "base/text.h"
#include "base/utf8.h"

enum {
    SHORT_ESCAPE_LEN = 2,
    UNIT_ESCAPE_LEN = 6,
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    SURROGATE_BITS = 0x3ff,
    REPLACEMENT = 0xfffd,
};

static const uint8_t short_escapes[256] = {
    ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
};

/* Takes a `\uXXXX` off the front, if there is one. */
static bool take_unit(struct slice *text, uint32_t *unit)
{
    uint8_t bytes[2];

    if (!slice_starts_with(*text, "\\u") ||
        !hex_decode(slice_head(slice_skip(*text, 2), 4), bytes, sizeof bytes)) {
        return false;
    }
    *unit = (uint32_t)bytes[0] << 8 | bytes[1];
    *text = slice_skip(*text, UNIT_ESCAPE_LEN);
    return true;
}

size_t json_escape_len(struct slice text)
{
    uint32_t unit;

    if (text.len >= SHORT_ESCAPE_LEN && text.data[0] == '\\' && short_escapes[text.data[1]] != 0) {
        return SHORT_ESCAPE_LEN;
    }
    return take_unit(&text, &unit) ? UNIT_ESCAPE_LEN : 0;
}

static bool is_among(uint32_t unit, uint32_t surrogates)
{
    return (unit & ~(uint32_t)SURROGATE_BITS) == surrogates;
}

/* The character of a unit, which may need the next one from `rest`. */
static uint32_t complete_unit(uint32_t unit, struct slice *rest, bool *repaired)
{
    struct slice after = *rest;
    uint32_t low;

    if (is_among(unit, HIGH_SURROGATES) && take_unit(&after, &low) &&
        is_among(low, LOW_SURROGATES)) {
        *rest = after;
        return 0x10000 + ((unit & SURROGATE_BITS) << 10 | (low & SURROGATE_BITS));
    }
    if (is_among(unit, HIGH_SURROGATES) || is_among(unit, LOW_SURROGATES)) {
        *repaired = true;
        return REPLACEMENT;
    }
    return unit;
}

struct slice json_unescape(struct slice text, struct arena *arena, bool *repaired)
{
    *repaired = !utf8_valid(text);
    text = *repaired ? utf8_repair(arena, text) : text;
    if (!slice_contains(text, "\\")) {
        return text;
    }
    uint8_t *plain = arena_alloc(arena, text.len); /* No escape is shorter than its meaning. */
    size_t len = 0;
    uint32_t unit;

    while (plain != NULL && text.len > 0) {
        if (text.data[0] != '\\') {
            plain[len++] = text.data[0];
            text = slice_skip(text, 1);
        } else if (take_unit(&text, &unit)) {
            len += utf8_encode(complete_unit(unit, &text, repaired), plain + len);
        } else {
            plain[len++] = short_escapes[text.data[1]];
            text = slice_skip(text, SHORT_ESCAPE_LEN);
        }
    }
    return slice_of(plain, len);
}

void json_replace_odd_escapes(uint8_t *text, size_t len, bool is_key)
{
    for (struct slice rest = slice_of(text, len); rest.len > 0;) {
        uint8_t *escape = text + len - rest.len;
        bool is_lone = false;
        uint32_t unit;

        if (rest.data[0] != '\\' || !take_unit(&rest, &unit)) {
            rest = slice_skip(rest, rest.data[0] == '\\' ? SHORT_ESCAPE_LEN : 1);
        } else if ((complete_unit(unit, &rest, &is_lone) == 0 && is_key) || is_lone) {
            memcpy(escape + SHORT_ESCAPE_LEN, (char[]){'f', 'f', 'f', 'd'}, 4);
        }
    }
}

struct slice json_camel_case(struct slice key, struct arena *arena)
{
    uint8_t *camel = arena_alloc(arena, key.len);
    size_t len = 0;

    for (size_t at = 0; camel != NULL && at < key.len; at++) {
        bool joins = key.data[at] == '_' && at + 1 < key.len && key.data[at + 1] >= 'a' &&
                     key.data[at + 1] <= 'z';
        camel[len++] = joins ? (uint8_t)(key.data[++at] - 'a' + 'A') : key.data[at];
    }
    return slice_of(camel, len);
}
