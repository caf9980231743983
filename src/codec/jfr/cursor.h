/* Reads the numbers, strings and records that a chunk is made of. A failure sticks: the cursor is
 * then at its end, and every read gives zero. */
#ifndef CODEC_JFR_CURSOR_H
#define CODEC_JFR_CURSOR_H

#include "base/arena.h"

/* A longer name is cut. */
enum { JFR_MAX_TEXT = 4096 };

struct jfr_cursor {
    const uint8_t *at, *end;
    bool failed;
};

/* A cursor on what follows `offset`, which may be out of range. */
static inline struct jfr_cursor jfr_cursor_at(struct slice bytes, uint64_t offset)
{
    return (struct jfr_cursor){.at = bytes.data + MIN(offset, bytes.len),
                               .end = bytes.data + bytes.len};
}

static inline uint64_t jfr_fail(struct jfr_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
    return 0;
}

static inline uint64_t jfr_byte(struct jfr_cursor *cursor)
{
    return LIKELY(cursor->at < cursor->end) ? *cursor->at++ : jfr_fail(cursor);
}

/* Seven bits in each byte, the low ones first, and eight in a ninth. */
ALWAYS_INLINE uint64_t jfr_varint(struct jfr_cursor *cursor)
{
    const uint8_t *at = cursor->at;
    uint64_t value = 0;

#pragma GCC unroll 9
    for (unsigned shift = 0; shift <= 56; shift += 7) {
        if (UNLIKELY(at == cursor->end)) {
            break;
        }
        uint64_t byte = *at++;

        if (byte < 0x80 || shift == 56) {
            cursor->at = at;
            return value | byte << shift;
        }
        value |= (byte & 0x7f) << shift;
    }
    return jfr_fail(cursor);
}

/* Of eight bytes, the top bit of each that is the last of a varint. It misses a ninth byte. */
static inline uint64_t jfr_varint_ends(uint64_t word)
{
    return ~word & 0x8080808080808080U;
}

void jfr_skip_varints(struct jfr_cursor *cursor, uint64_t count);

/* The number of items that follow, each of which takes at least a byte. */
static inline size_t jfr_count(struct jfr_cursor *cursor)
{
    uint64_t count = jfr_varint(cursor);

    return count <= (size_t)(cursor->end - cursor->at) ? count : jfr_fail(cursor);
}

/* Takes the next record off `records`, and leaves `record` at its type. False at the end, and after
 * a size that does not fit, which fails `records`. */
ALWAYS_INLINE bool jfr_next_record(struct jfr_cursor *records, struct jfr_cursor *record)
{
    const uint8_t *start = records->at;

    if (start == records->end) {
        return false;
    }
    uint64_t size = jfr_varint(records);

    if (size <= (size_t)(records->at - start) || size > (size_t)(records->end - start)) {
        return jfr_fail(records);
    }
    *record = (struct jfr_cursor){.at = records->at, .end = start + size};
    records->at = record->end;
    return true;
}

enum jfr_encoding {
    JFR_STRING_NULL,
    JFR_STRING_EMPTY,
    JFR_STRING_POOLED,
    JFR_STRING_UTF8,  /* Java's kind, in which a surrogate is a character of its own. */
    JFR_STRING_UTF16, /* A varint for each unit. */
    JFR_STRING_LATIN1,
};

struct jfr_string {
    enum jfr_encoding encoding;
    uint64_t key; /* Of a pooled one. */
    struct slice bytes;
};

struct jfr_string jfr_string(struct jfr_cursor *cursor);

/* The string in UTF-8, in the chunk or in `arena`. A pooled one is empty. */
struct slice jfr_string_text(struct jfr_string string, struct arena *arena);

#endif
