/* Writes protobuf through a pointer, for the messages that come by the thousand. The caller
 * reserves the most that a whole message can take, once. Field numbers are below 16, so a tag is
 * one byte. Each function returns the end of what it wrote. */
#ifndef CODEC_PROTOBUF_WRITE_FAST_H
#define CODEC_PROTOBUF_WRITE_FAST_H

#include "base/buffer.h"
#include "codec/protobuf/read.h"

/* The most that one field takes, without its content if it has a length. */
#define PUT_FIELD_MAX ((size_t)1 + VARINT_MAX_LEN)

/* Takes what has been written into the buffer's reserved room, up to `end`. */
ALWAYS_INLINE void put_commit(struct buffer *out, const uint8_t *end)
{
    out->len = (size_t)(end - out->data);
}

ALWAYS_INLINE uint8_t *put_head(uint8_t *at, uint32_t number, enum wire_type type, uint64_t value)
{
    *at = (uint8_t)(number << 3 | type);
    return varint_write(at + 1, value);
}

/* Writes nothing if the value is 0. */
ALWAYS_INLINE uint8_t *put_varint(uint8_t *at, uint32_t number, uint64_t value)
{
    return value != 0 ? put_head(at, number, WIRE_VARINT, value) : at;
}

ALWAYS_INLINE uint8_t *put_bytes(uint8_t *at, uint32_t number, struct slice bytes)
{
    at = put_head(at, number, WIRE_BYTES, bytes.len);
    return bytes.len > 0 ? (uint8_t *)memcpy(at, bytes.data, bytes.len) + bytes.len : at;
}

/* Opens a nested message or a packed field. Give the result and its end to put_end(). */
ALWAYS_INLINE uint8_t *put_begin(uint8_t *at, uint32_t number)
{
    return put_head(at, number, WIRE_BYTES, 0);
}

/* A long content moves up for its length, within the PUT_FIELD_MAX that its field may take. */
ALWAYS_INLINE uint8_t *put_end(uint8_t *begin, uint8_t *end)
{
    size_t len = (size_t)(end - begin);

    if (UNLIKELY(len >= 0x80)) {
        memmove(begin - 1 + varint_len(len), begin, len);
        return varint_write(begin - 1, len) + len;
    }
    begin[-1] = (uint8_t)len;
    return end;
}

/* The next three functions write a packed field, unless the list is empty. */

ALWAYS_INLINE uint8_t *put_indices(uint8_t *at, uint32_t number, const uint32_t *values, size_t len)
{
    if (len == 0) {
        return at;
    }
    uint8_t *begin = at = put_begin(at, number);

    for (size_t i = 0; i < len; i++) {
        at = varint_write(at, values[i]);
    }
    return put_end(begin, at);
}

ALWAYS_INLINE uint8_t *put_varints(uint8_t *at, uint32_t number, const uint64_t *values, size_t len)
{
    if (len == 0) {
        return at;
    }
    uint8_t *begin = at = put_begin(at, number);

    for (size_t i = 0; i < len; i++) {
        at = len > 1 ? varint_write_wide(at, values[i]) : varint_write(at, values[i]);
    }
    return put_end(begin, at);
}

ALWAYS_INLINE uint8_t *put_fixed64s(uint8_t *at, uint32_t number, const uint64_t *values,
                                    size_t len)
{
    if (len == 0) {
        return at;
    }
    at = put_head(at, number, WIRE_BYTES, len * sizeof *values);
    copy_le64(at, values, len);
    return at + len * sizeof *values;
}

#endif
