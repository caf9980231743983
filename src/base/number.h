/* Loads and stores integers in a stated byte order at any alignment, and adds them without
 * overflow. */
#ifndef BASE_NUMBER_H
#define BASE_NUMBER_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t load_be32(const uint8_t *at)
{
    uint32_t raw;

    memcpy(&raw, at, sizeof raw);
    return be32toh(raw);
}

static inline uint32_t load_le32(const uint8_t *at)
{
    uint32_t raw;

    memcpy(&raw, at, sizeof raw);
    return le32toh(raw);
}

static inline uint64_t load_le64(const uint8_t *at)
{
    uint64_t raw;

    memcpy(&raw, at, sizeof raw);
    return le64toh(raw);
}

static inline void store_be32(uint8_t *at, uint32_t value)
{
    uint32_t raw = htobe32(value);

    memcpy(at, &raw, sizeof raw);
}

static inline void store_le32(uint8_t *at, uint32_t value)
{
    uint32_t raw = htole32(value);

    memcpy(at, &raw, sizeof raw);
}

static inline void store_le64(uint8_t *at, uint64_t value)
{
    uint64_t raw = htole64(value);

    memcpy(at, &raw, sizeof raw);
}

/* Copies 64-bit numbers from the host's byte order to little-endian, or back. */
static inline void copy_le64(void *to, const void *from, size_t count)
{
    memcpy(to, from, count * sizeof(uint64_t));
    for (size_t i = 0; BYTE_ORDER != LITTLE_ENDIAN && i < count; i++) {
        uint64_t swapped = load_le64((const uint8_t *)from + i * sizeof swapped);

        memcpy((uint8_t *)to + i * sizeof swapped, &swapped, sizeof swapped);
    }
}

static inline int64_t saturating_add(int64_t a, int64_t b)
{
    int64_t sum;

    if (__builtin_add_overflow(a, b, &sum)) {
        return b > 0 ? INT64_MAX : INT64_MIN;
    }
    return sum;
}

static inline uint64_t saturating_add_u64(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

#endif
