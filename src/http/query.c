#include "http/query.h"

#include <ctype.h>

#include "base/text.h"

static struct slice unescape(struct slice text, struct arena *arena)
{
    uint8_t *bytes = arena_alloc(arena, text.len);
    size_t len = 0;

    for (size_t i = 0; bytes != NULL && i < text.len; i++, len++) {
        if (text.data[i] == '%' &&
            hex_decode(slice_head(slice_skip(text, i + 1), 2), &bytes[len], 1)) {
            i += 2;
        } else {
            bytes[len] = text.data[i] == '+' ? ' ' : text.data[i];
        }
    }
    return slice_of(bytes, len);
}

struct slice query_value(struct slice target, const char *name, struct arena *arena)
{
    struct slice query = slice_after(target, '?');

    for (struct slice pair, key, value; slice_next_field(&query, '&', &pair);) {
        slice_cut(pair, '=', &key, &value);
        if (slice_is(key, name)) {
            return unescape(value, arena);
        }
    }
    return slice_of(NULL, 0);
}

void query_escape(struct slice text, struct buffer *out)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];

        if (isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~') {
            buffer_append_byte(out, byte);
        } else if (byte == ' ') {
            buffer_append_byte(out, '+');
        } else {
            buffer_printf(out, "%%%02X", byte);
        }
    }
}
