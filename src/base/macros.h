/* Defines compiler attributes and the few macros that every layer uses. */
#ifndef BASE_MACROS_H
#define BASE_MACROS_H

#include <stddef.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* MIN and MAX evaluate an argument twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* -1, 0 or 1, as qsort() wants it. It evaluates both arguments twice. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Times and durations are nanoseconds throughout. */
#define MILLISECOND 1000000LL
#define SECOND (1000 * MILLISECOND)

#endif
