#include "codec/jfr/cursor.h"

#include "base/number.h"
#include "base/utf8.h"

enum {
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_BITS = 10,
    SURROGATE_LEAD = 0xed, /* The first of a surrogate's three bytes. */
    SURROGATE_PAIR_LEN = 6,
};

/* It takes all the varints that end within the next eight bytes at once. */
void jfr_skip_varints(struct jfr_cursor *cursor, uint64_t count)
{
    struct jfr_cursor copy = *cursor;

    while (count > 0 && !copy.failed) {
        uint64_t ends =
            count >= 8 && copy.end - copy.at >= 8 ? jfr_varint_ends(load_le64(copy.at)) : 0;

        if (ends != 0) {
            count -= (ends >> 7) * 0x0101010101010101U >> 56;
            copy.at += 8 - __builtin_clzll(ends) / 8;
        } else {
            jfr_varint(&copy);
            count--;
        }
    }
    *cursor = copy;
}

struct jfr_string jfr_string(struct jfr_cursor *cursor)
{
    uint64_t encoding = jfr_byte(cursor);

    if (encoding > JFR_STRING_LATIN1) {
        encoding = jfr_fail(cursor);
    }
    struct jfr_string string = {.encoding = (enum jfr_encoding)encoding};

    if (encoding <= JFR_STRING_POOLED) {
        string.key = encoding == JFR_STRING_POOLED ? jfr_varint(cursor) : 0;
        return string;
    }
    size_t count = jfr_count(cursor);
    const uint8_t *start = cursor->at;

    if (encoding == JFR_STRING_UTF16) {
        while (count-- > 0) {
            jfr_varint(cursor);
        }
    } else {
        cursor->at += count;
    }
    string.bytes = slice_of(start, (size_t)(cursor->at - start));
    return string;
}

static uint8_t *put_character(uint8_t *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (unsigned)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *out++ = (uint8_t)(leads[more] | code >> 6 * more);
    while (more-- > 0) {
        *out++ = (uint8_t)(0x80 | (code >> 6 * more & 0x3f));
    }
    return out;
}

/* What a surrogate's three bytes hold beyond `first`; above SURROGATE_BITS if they are none. */
static uint32_t surrogate_at(const uint8_t *at, uint32_t first)
{
    return ((at[0] & 0x0fU) << 12 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU)) - first;
}

/* Writes each pair of surrogates as the one character that it stands for. Returns the length. */
static size_t join_surrogates(uint8_t *text, size_t len)
{
    uint8_t *out = text;

    for (size_t i = 0; i < len;) {
        bool fits = text[i] == SURROGATE_LEAD && len - i >= SURROGATE_PAIR_LEN;
        uint32_t high = fits ? surrogate_at(text + i, HIGH_SURROGATE) : UINT32_MAX;
        uint32_t low = fits ? surrogate_at(text + i + 3, LOW_SURROGATE) : UINT32_MAX;

        if ((high | low) >> SURROGATE_BITS == 0) {
            out = put_character(out, 0x10000 + (high << SURROGATE_BITS | low));
            i += SURROGATE_PAIR_LEN;
        } else {
            *out++ = text[i++];
        }
    }
    return (size_t)(out - text);
}

struct slice jfr_string_text(struct jfr_string string, struct arena *arena)
{
    struct slice bytes = string.bytes;
    bool is_utf8 = string.encoding == JFR_STRING_UTF8;

    if (bytes.len == 0 || (is_utf8 && memchr(bytes.data, SURROGATE_LEAD, bytes.len) == NULL)) {
        return utf8_head(bytes, JFR_MAX_TEXT);
    }
    size_t size = 2 * bytes.len; /* No encoding grows by more than Latin-1 does. */
    uint8_t *text = arena_alloc(arena, size);
    uint8_t *out = text;

    if (text == NULL) {
        return slice_of(NULL, 0);
    }
    for (struct jfr_cursor in = jfr_cursor_at(bytes, 0); in.at < in.end;) {
        uint16_t unit =
            (uint16_t)(string.encoding == JFR_STRING_UTF16 ? jfr_varint(&in) : jfr_byte(&in));

        if (is_utf8 || unit < 0x80) {
            *out++ = (uint8_t)unit;
        } else {
            out = put_character(out, unit);
        }
    }
    size_t len = join_surrogates(text, (size_t)(out - text));

    arena_shorten(arena, text, size, len);
    return utf8_head(slice_of(text, len), JFR_MAX_TEXT);
}
