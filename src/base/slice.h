/* A slice is a view of bytes that someone else owns. It may hold NULs and need not end in one. The
 * zeroed slice is empty, and every function here accepts it. */
#ifndef BASE_SLICE_H
#define BASE_SLICE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

struct slice {
    const uint8_t *data;
    size_t len;
};

/* A string literal as an initialiser, and as an expression. */
#define SLICE_INIT(literal)                                               \
    {                                                                     \
        .data = (const uint8_t *)("" literal), .len = sizeof(literal) - 1 \
    }
#define SLICE(literal) ((struct slice)SLICE_INIT(literal))

/* For printf: printf("got " SLICE_FMT, SLICE_ARG(name)). */
#define SLICE_FMT "%.*s"
#define SLICE_ARG(slice) (int)(slice).len, (slice).len ? (const char *)(slice).data : ""

static inline struct slice slice_of(const void *data, size_t len)
{
    return (struct slice){.data = data, .len = len};
}

/* NULL gives the empty slice. */
static inline struct slice slice_from_string(const char *string)
{
    return slice_of(string, string != NULL ? strlen(string) : 0);
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool slice_is(struct slice slice, const char *string)
{
    return slice_equal(slice, slice_from_string(string));
}

/* The first `len` bytes, or all if there are fewer. */
static inline struct slice slice_head(struct slice slice, size_t len)
{
    return slice_of(slice.data, MIN(len, slice.len));
}

/* What follows the first `len` bytes. */
static inline struct slice slice_skip(struct slice slice, size_t len)
{
    return len < slice.len ? slice_of(slice.data + len, slice.len - len) : slice_of(NULL, 0);
}

/* Moves `len` bytes from the front of `rest` to `taken`. False, with no change, if it has fewer. */
static inline bool slice_take(struct slice *rest, size_t len, struct slice *taken)
{
    if (len > rest->len) {
        return false;
    }
    *taken = slice_head(*rest, len);
    *rest = slice_skip(*rest, len);
    return true;
}

static inline bool slice_starts_with(struct slice slice, const char *prefix)
{
    return slice_is(slice_head(slice, strlen(prefix)), prefix);
}

static inline bool slice_ends_with(struct slice slice, const char *suffix)
{
    size_t len = strlen(suffix);

    return slice.len >= len && slice_is(slice_skip(slice, slice.len - len), suffix);
}

/* Compares without regard to ASCII case. */
static inline bool slice_is_nocase(struct slice slice, const char *string)
{
    return slice.len == strlen(string) &&
           (slice.len == 0 || strncasecmp((const char *)slice.data, string, slice.len) == 0);
}

bool slice_contains(struct slice slice, const char *part);

/* Orders as memcmp() does, with a prefix before the longer slice. */
static inline int slice_compare(struct slice a, struct slice b)
{
    int order = a.len > 0 && b.len > 0 ? memcmp(a.data, b.data, MIN(a.len, b.len)) : 0;

    return order != 0 ? order : COMPARE(a.len, b.len);
}

/* Whether `test`, such as slice_is(), holds for the slice and one of the strings. */
ALWAYS_INLINE bool slice_any(struct slice slice, bool (*test)(struct slice, const char *),
                             const char *const *strings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (test(slice, strings[i])) {
            return true;
        }
    }
    return false;
}
#define SLICE_ANY(slice, test, array) slice_any(slice, test, array, ARRAY_LEN(array))

/* Whether no byte differs from zero, which is true of the empty slice too. */
bool slice_all_zero(struct slice slice);

/* Removes a prefix or suffix if it is there, and says whether it was. */
bool slice_strip_prefix(struct slice *slice, const char *prefix);
bool slice_strip_suffix(struct slice *slice, const char *suffix);

/* Without the spaces, tabs, CRs and LFs at either end. */
struct slice slice_trim(struct slice slice);

/* Splits around the byte at `at`, for slice_cut() and slice_cut_last(). */
static inline bool slice_cut_at(struct slice slice, const uint8_t *at, struct slice *before,
                                struct slice *after)
{
    size_t len = at != NULL ? (size_t)(at - slice.data) : slice.len;

    *before = slice_head(slice, len);
    *after = slice_skip(slice, len + 1);
    return at != NULL;
}

/* Splits around the first, or last, `separator`. Without one, returns false and gives the
 * whole as `before`. */
static inline bool slice_cut(struct slice slice, char separator, struct slice *before,
                             struct slice *after)
{
    const uint8_t *at = slice.len > 0 ? memchr(slice.data, separator, slice.len) : NULL;

    return slice_cut_at(slice, at, before, after);
}

static inline bool slice_cut_last(struct slice slice, char separator, struct slice *before,
                                  struct slice *after)
{
    const uint8_t *at = slice.len > 0 ? memrchr(slice.data, separator, slice.len) : NULL;

    return slice_cut_at(slice, at, before, after);
}

/* What precedes the first `separator`, or the whole. */
static inline struct slice slice_before(struct slice slice, char separator)
{
    struct slice after;

    slice_cut(slice, separator, &slice, &after);
    return slice;
}

/* What follows the first `separator`; empty without one. */
static inline struct slice slice_after(struct slice slice, char separator)
{
    return slice_skip(slice, slice_before(slice, separator).len + 1);
}

/* What follows the last `separator`, or the whole. */
static inline struct slice slice_last_field(struct slice slice, char separator)
{
    struct slice before;
    struct slice after;

    return slice_cut_last(slice, separator, &before, &after) ? after : slice;
}

/* Takes the next field off `rest`; false once nothing is left. A final separator adds no field. */
bool slice_next_field(struct slice *rest, char separator, struct slice *field);

/* The whole slice as a decimal number. False if it is anything else or does not fit. */
MUST_CHECK bool slice_to_u64(struct slice slice, uint64_t *value);
MUST_CHECK bool slice_to_i64(struct slice slice, int64_t *value);
/* As slice_to_i64(), but in any decimal spelling, such as "+5", "5.0" or "1e3", and from INT64_MIN
 * to UINT64_MAX. */
MUST_CHECK bool slice_to_whole(struct slice slice, long double *value);

/* Copies into a C string of `size` bytes, at least 1. False if it had to be cut. */
bool slice_to_string(struct slice slice, char *string, size_t size);

#endif
