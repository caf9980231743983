/* A buffer holds bytes on the heap and grows at its end, up to a limit. As in an arena, a failure
 * sticks: later appends do nothing, and buffer_check() reports it. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/arena.h"

struct buffer {
    uint8_t *data;
    size_t len;
    size_t cap;   /* Allocated, and charged to the meter. */
    size_t limit; /* For `cap`; passing it is STATUS_TOO_LARGE. */
    struct meter *meter;
    enum status failure;
};

/* Allocates nothing yet. */
void buffer_init(struct buffer *buffer, size_t limit, struct meter *meter);

/* Frees the bytes and forgets any failure. The buffer may be used again. */
void buffer_deinit(struct buffer *buffer);

/* Declares a local buffer that is freed when its block is left, after a return value is computed.
 */
#define SCOPED_BUFFER(name, limit, meter)                       \
    __attribute__((cleanup(buffer_deinit))) struct buffer name; \
    buffer_init(&(name), limit, meter)

/* The slow path of buffer_reserve(). */
uint8_t *buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` bytes at the end, or NULL. The caller writes there and adds to `len`.
 * The first reservation of a known size allocates just that. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (LIKELY(extra < buffer->cap - buffer->len && buffer->failure == STATUS_OK)) {
        return buffer->data + buffer->len;
    }
    return buffer_grow(buffer, extra);
}

void buffer_append(struct buffer *buffer, struct slice bytes);
void buffer_append_byte(struct buffer *buffer, uint8_t byte);
void buffer_append_string(struct buffer *buffer, const char *string);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Gives back the capacity beyond `len`. */
void buffer_shrink(struct buffer *buffer);

/* The contents with a NUL after them, valid until the next change; "" after a failure. */
const char *buffer_string(struct buffer *buffer);

/* A copy of the contents, as by arena_copy(). If the buffer has failed, so has the arena. */
struct slice buffer_copy(const struct buffer *buffer, struct arena *arena);

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return slice_of(buffer->data, buffer->len);
}

MUST_CHECK static inline enum status buffer_check(const struct buffer *buffer, struct error *err)
{
    return buffer->failure == STATUS_OK ? STATUS_OK : error_memory(err, buffer->failure);
}

#endif
