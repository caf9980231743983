/* Reads and writes one varint: seven bits in each byte, the lowest first, with the top bit set in
 * all bytes but the last. */
#ifndef BASE_VARINT_VARINT_H
#define BASE_VARINT_VARINT_H

#include <stdint.h>

#include "base/macros.h"
#include "base/number.h"

enum { VARINT_MAX_LEN = 10 };

/* Returns what follows the varint at `at`; NULL if it runs past `end` or over ten bytes. */
ALWAYS_INLINE const uint8_t *varint_read(const uint8_t *at, const uint8_t *end, uint64_t *value)
{
    if (LIKELY(at != end && *at < 0x80)) {
        *value = *at;
        return at + 1;
    }
    if (LIKELY(end - at >= 2 && at[1] < 0x80)) {
        *value = (at[0] & 0x7fU) | (uint64_t)at[1] << 7;
        return at + 2;
    }
    if (end - at >= 3 && at[2] < 0x80) {
        *value = (at[0] & 0x7fU) | (at[1] & 0x7fU) << 7 | (uint64_t)at[2] << 14;
        return at + 3;
    }
    *value = 0;
    for (unsigned shift = 0; shift < 64 && at != end; shift += 7) {
        *value |= (uint64_t)(*at & 0x7f) << shift;
        if (*at++ < 0x80) {
            return at;
        }
    }
    return NULL;
}

ALWAYS_INLINE uint8_t *varint_write(uint8_t *at, uint64_t value)
{
    if (LIKELY(value < 0x80)) {
        *at = (uint8_t)value;
        return at + 1;
    }
    if (LIKELY(value < 0x4000)) {
        at[0] = (uint8_t)(value | 0x80);
        at[1] = (uint8_t)(value >> 7);
        return at + 2;
    }
    for (; value >= 0x80; value >>= 7) {
        *at++ = (uint8_t)(value | 0x80);
    }
    *at++ = (uint8_t)value;
    return at;
}

static inline size_t varint_len(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* The next two functions take no branch on a varint's length, which a processor cannot predict
 * among measured values such as durations. They touch eight bytes, however short the varint is. */

#define VARINT_TOP_BITS 0x8080808080808080U

/* As varint_read(). */
ALWAYS_INLINE const uint8_t *varint_read_wide(const uint8_t *at, const uint8_t *end,
                                              uint64_t *value)
{
    uint64_t word = end - at >= 8 ? load_le64(at) : UINT64_MAX;
    uint64_t last = ~word & VARINT_TOP_BITS;

    if (UNLIKELY(last == 0)) {
        return varint_read(at, end, value);
    }
    word &= last ^ (last - 1);
    word = (word & 0x007f007f007f007fU) | (word & 0x7f007f007f007f00U) >> 1;
    word = (word & 0x00003fff00003fffU) | (word & 0x3fff00003fff0000U) >> 2;
    *value = (word & 0x0fffffffU) | (word >> 32) << 28;
    return at + __builtin_ctzll(last) / 8 + 1;
}

/* As varint_write(). */
ALWAYS_INLINE uint8_t *varint_write_wide(uint8_t *at, uint64_t value)
{
    if (UNLIKELY(value >> 56 != 0)) {
        return varint_write(at, value);
    }
    uint64_t word = (value & 0x0fffffffU) | (value >> 28) << 32;

    word = (word & 0x00003fff00003fffU) | (word & 0x0fffc0000fffc000U) << 2;
    word = (word & 0x007f007f007f007fU) | (word & 0x3f803f803f803f80U) << 1;
    unsigned bits_before_last = (unsigned)(63 - __builtin_clzll(word | 1)) & ~7U;

    store_le64(at, word | (VARINT_TOP_BITS & ((UINT64_C(1) << bits_before_last) - 1)));
    return at + bits_before_last / 8 + 1;
}

#endif
