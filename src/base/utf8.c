#include "base/utf8.h"

#include "base/number.h"

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

size_t utf8_character_len(struct slice text)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

    if (text.len == 0 || text.data[0] < 0x80) {
        return MIN(text.len, 1);
    }
    uint8_t lead = text.data[0];
    size_t len = 2U + (lead >= 0xe0) + (lead >= 0xf0);

    if (is_continuation(lead) || lead > 0xf4 || len > text.len) {
        return 0;
    }
    uint32_t code = lead & (0x7fU >> len);

    for (size_t i = 1; i < len; i++) {
        if (!is_continuation(text.data[i])) {
            return 0;
        }
        code = code << 6 | (text.data[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;

    return code < smallest[len] || code > 0x10ffff || surrogate ? 0 : len;
}

/* Nearly every string in a profile is ASCII. Loads may overlap, so most lengths take one path. */
static bool is_ascii(struct slice text)
{
    uint64_t seen = 0;

    if (text.len < 16) {
        for (size_t i = 0; i < text.len; i++) {
            seen |= text.data[i];
        }
    }
    for (size_t start = 0; text.len >= 16 && start < text.len; start += 64) {
#pragma GCC unroll 4
        for (size_t step = 0; step < 64; step += 16) {
            const uint8_t *at = text.data + MIN(start + step, text.len - 16);

            seen |= load_le64(at) | load_le64(at + 8);
        }
    }
    return (seen & 0x8080808080808080U) == 0;
}

bool utf8_valid(struct slice text)
{
    if (LIKELY(is_ascii(text))) {
        return true;
    }
    for (size_t len; (len = utf8_character_len(text)) > 0;) {
        text = slice_skip(text, len);
    }
    return text.len == 0;
}

struct slice utf8_repair(struct arena *arena, struct slice text)
{
    struct slice replacement = SLICE(UTF8_REPLACEMENT);
    uint8_t *repaired = arena_alloc_array(arena, text.len, replacement.len);
    size_t repaired_len = 0;

    while (repaired != NULL && text.len > 0) {
        size_t len = utf8_character_len(text);
        struct slice character = len > 0 ? slice_head(text, len) : replacement;

        memcpy(repaired + repaired_len, character.data, character.len);
        repaired_len += character.len;
        text = slice_skip(text, MAX(len, 1));
    }
    return slice_of(repaired, repaired_len);
}

struct slice utf8_head(struct slice text, size_t len)
{
    while (len > 0 && len < text.len && is_continuation(text.data[len])) {
        len--;
    }
    return slice_head(text, len);
}

/* Line breaks alone do not count: with a zero after it, each is an empty protobuf field too. */
static bool is_widened_ascii(struct slice bytes, size_t low_byte)
{
    enum { SNIFFED_BYTES = 8 };
    bool only_breaks = true;

    for (size_t at = 0; at + 1 < MIN(bytes.len, SNIFFED_BYTES); at += 2) {
        uint8_t low = bytes.data[at + low_byte];
        bool is_text = (low >= ' ' && low <= '~') || low == '\t' || low == '\n' || low == '\r';

        if (!is_text || bytes.data[at + 1 - low_byte] != 0) {
            return false;
        }
        only_breaks &= low == '\n';
    }
    return !only_breaks;
}

bool looks_like_utf16(struct slice bytes)
{
    return slice_starts_with(bytes, "\xff\xfe") || slice_starts_with(bytes, "\xfe\xff") ||
           (bytes.len >= 4 && (is_widened_ascii(bytes, 0) || is_widened_ascii(bytes, 1)));
}

size_t utf8_encode(uint32_t code, uint8_t *out)
{
    static const uint8_t leads[] = {[2] = 0xc0, [3] = 0xe0, [4] = 0xf0};
    size_t len = 1U + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    for (size_t i = len - 1; i > 0; i--, code >>= 6) {
        out[i] = 0x80 | (code & 0x3f);
    }
    out[0] = (uint8_t)(leads[len] | code);
    return len;
}
