#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MIN_CAPACITY = 256 };

void buffer_init(struct buffer *buffer, size_t limit, struct meter *meter)
{
    *buffer = (struct buffer){.limit = MIN(limit, SIZE_MAX / 4), .meter = meter};
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    meter_refund(buffer->meter, buffer->cap);
    buffer_init(buffer, buffer->limit, buffer->meter);
}

static enum status enlarge(struct buffer *buffer, size_t cap)
{
    enum status status = meter_charge(buffer->meter, cap - buffer->cap);

    if (status != STATUS_OK) {
        return status;
    }
    uint8_t *data = realloc(buffer->data, MAX(cap, 1));

    if (data == NULL) {
        meter_refund(buffer->meter, cap - buffer->cap);
        return STATUS_NO_MEMORY;
    }
    buffer->data = data;
    buffer->cap = cap;
    return STATUS_OK;
}

static enum status make_room(struct buffer *buffer, size_t extra)
{
    if (extra > buffer->limit - buffer->len) {
        return STATUS_TOO_LARGE;
    }
    size_t needed = buffer->len + extra;

    if (buffer->data != NULL && needed <= buffer->cap) {
        return STATUS_OK;
    }
    size_t generous = MIN(MAX(buffer->cap * 2, MIN_CAPACITY), buffer->limit);

    /* Doubling is only a convenience, so a meter that refuses it may still grant a part. */
    for (size_t spare = generous > needed ? generous - needed : 0; spare > 0; spare /= 4) {
        if (enlarge(buffer, needed + spare) == STATUS_OK) {
            return STATUS_OK;
        }
    }
    return enlarge(buffer, needed);
}

uint8_t *buffer_grow(struct buffer *buffer, size_t extra)
{
    if (buffer->failure == STATUS_OK) {
        buffer->failure = make_room(buffer, extra);
    }
    return buffer->failure == STATUS_OK ? buffer->data + buffer->len : NULL;
}

void buffer_append(struct buffer *buffer, struct slice bytes)
{
    uint8_t *end = bytes.len > 0 ? buffer_reserve(buffer, bytes.len) : NULL;

    if (end != NULL) {
        memcpy(end, bytes.data, bytes.len);
        buffer->len += bytes.len;
    }
}

void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    buffer_append(buffer, slice_of(&byte, 1));
}

void buffer_append_string(struct buffer *buffer, const char *string)
{
    buffer_append(buffer, slice_from_string(string));
}

PRINTF_LIKE(2, 0)
static void append_formatted(struct buffer *buffer, const char *format, va_list args)
{
    char small[256];
    va_list again;

    va_copy(again, args);
    int result = vsnprintf(small, sizeof small, format, args);
    size_t len = result < 0 ? SIZE_MAX - 1 : (size_t)result;

    if (len < sizeof small) {
        buffer_append(buffer, slice_of(small, len));
    } else if (buffer_reserve(buffer, len + 1) != NULL) {
        vsnprintf((char *)buffer->data + buffer->len, len + 1, format, again);
        buffer->len += len;
    }
    va_end(again);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    append_formatted(buffer, format, args);
    va_end(args);
}

void buffer_shrink(struct buffer *buffer)
{
    uint8_t *data = buffer->len < buffer->cap ? realloc(buffer->data, MAX(buffer->len, 1)) : NULL;

    if (data != NULL) {
        meter_refund(buffer->meter, buffer->cap - buffer->len);
        buffer->data = data;
        buffer->cap = buffer->len;
    }
}

const char *buffer_string(struct buffer *buffer)
{
    uint8_t *end = buffer_reserve(buffer, 1);

    if (end == NULL) {
        return "";
    }
    *end = '\0';
    return (const char *)buffer->data;
}

struct slice buffer_copy(const struct buffer *buffer, struct arena *arena)
{
    arena_fail(arena, buffer->failure);
    return arena_copy(arena, buffer_slice(buffer));
}
