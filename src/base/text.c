#include "base/text.h"

#include "base/utf8.h"

static const char base64_alphabet[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

int hex_digit_value(uint8_t digit)
{
    if (digit >= '0' && digit <= '9') {
        return digit - '0';
    }
    int lower = digit | 0x20;

    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

void hex_encode(struct slice bytes, char *text)
{
    static const char digits[] = "0123456789abcdef";

    for (size_t i = 0; i < bytes.len; i++) {
        *text++ = digits[bytes.data[i] >> 4];
        *text++ = digits[bytes.data[i] & 0xf];
    }
    *text = '\0';
}

struct slice hex_text(struct arena *arena, struct slice bytes)
{
    char *text = arena_alloc(arena, 2 * bytes.len + 1);

    if (text == NULL) {
        return SLICE("");
    }
    hex_encode(bytes, text);
    return slice_of(text, 2 * bytes.len);
}

bool hex_decode(struct slice text, uint8_t *bytes, size_t len)
{
    if (text.len != len * 2) {
        return false;
    }
    for (size_t i = 0; i < len; i++) {
        int high = hex_digit_value(text.data[2 * i]);
        int low = hex_digit_value(text.data[2 * i + 1]);

        if (high < 0 || low < 0) {
            return false;
        }
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

void base64_encode(struct slice bytes, bool padded, struct buffer *out)
{
    while (bytes.len > 0) {
        size_t count = MIN(bytes.len, 3);
        uint32_t bits = 0;
        char group[4] = {'=', '=', '=', '='};

        for (size_t i = 0; i < count; i++) {
            bits |= (uint32_t)bytes.data[i] << (16 - 8 * i);
        }
        for (size_t i = 0; i <= count; i++) {
            group[i] = base64_alphabet[bits >> (18 - 6 * i) & 0x3f];
        }
        buffer_append(out, slice_of(group, padded ? sizeof group : count + 1));
        bytes = slice_skip(bytes, count);
    }
}

static int base64_digit_value(uint8_t digit)
{
    if (digit == '-' || digit == '_') {
        digit = digit == '-' ? '+' : '/';
    }
    const char *at = memchr(base64_alphabet, digit, sizeof base64_alphabet - 1);

    return at != NULL ? (int)(at - base64_alphabet) : -1;
}

bool base64_decode(struct slice text, uint8_t *bytes, size_t *len)
{
    uint32_t bits = 0;
    unsigned pending = 0;

    if (text.len % 4 == 0 && !slice_strip_suffix(&text, "==")) {
        slice_strip_suffix(&text, "=");
    }
    *len = 0;
    for (size_t i = 0; i < text.len; i++) {
        int value = base64_digit_value(text.data[i]);

        if (value < 0) {
            return false;
        }
        bits = bits << 6 | (uint32_t)value;
        pending += 6;
        if (pending >= 8) {
            pending -= 8;
            bytes[(*len)++] = (uint8_t)(bits >> pending);
        }
    }
    return text.len % 4 != 1;
}

/* The code of a C0 or C1 control character, or -1. Terminals obey both sets. */
static int control_code(struct slice character)
{
    uint8_t lead = character.data[0];

    if (lead < 0x20 || lead == 0x7f) {
        return lead;
    }
    return character.len == 2 && lead == 0xc2 && character.data[1] < 0xa0 ? character.data[1] : -1;
}

static void append_json_character(struct buffer *out, struct slice character)
{
    uint8_t lead = character.data[0];
    int code = lead == '<' ? lead : control_code(character);

    if (lead == '"' || lead == '\\' || lead == '\n') {
        buffer_append_byte(out, '\\');
        buffer_append_byte(out, lead == '\n' ? 'n' : lead);
    } else if (code >= 0) {
        buffer_printf(out, "\\u%04x", (unsigned)code);
    } else {
        buffer_append(out, character);
    }
}

/* Appends the ASCII at the front that needs no escape, and returns the rest. */
static struct slice append_plain_json(struct buffer *out, struct slice text)
{
    size_t len = 0;

    while (len < text.len && text.data[len] >= ' ' && text.data[len] < 0x7f &&
           text.data[len] != '"' && text.data[len] != '\\' && text.data[len] != '<') {
        len++;
    }
    buffer_append(out, slice_head(text, len));
    return slice_skip(text, len);
}

void text_append_json(struct buffer *out, struct slice text)
{
    buffer_append_byte(out, '"');
    while ((text = append_plain_json(out, text)).len > 0) {
        size_t len = utf8_character_len(text);

        append_json_character(out, len > 0 ? slice_head(text, len) : SLICE(UTF8_REPLACEMENT));
        text = slice_skip(text, MAX(len, 1));
    }
    buffer_append_byte(out, '"');
}

void text_append_printable(struct buffer *out, struct slice text)
{
    while (text.len > 0) {
        size_t len = utf8_character_len(text);
        int code = len > 0 ? control_code(slice_head(text, len)) : text.data[0];

        if (code >= 0) {
            buffer_printf(out, "\\x%02x", (unsigned)code);
        } else {
            buffer_append(out, slice_head(text, len));
        }
        text = slice_skip(text, MAX(len, 1));
    }
}
