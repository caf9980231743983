/* A vector is a typed array that grows in an arena. The zeroed vector is empty. Growing moves the
 * elements: keep an index across a push, not a pointer. */
#ifndef BASE_VECTOR_H
#define BASE_VECTOR_H

#include <stdlib.h>

#include "base/arena.h"

/* The members, for `struct name { VECTOR(type); };` */
#define VECTOR(type)          \
    struct {                  \
        __typeof__(type) *at; \
        uint32_t len, cap;    \
    }

/* Makes room for `extra` more elements. On false the arena has failed and the vector is intact. */
#define VECTOR_RESERVE(arena, vector, extra)                                                \
    ((extra) <= (vector)->cap - (vector)->len ||                                            \
     ((vector)->at = vector_grow(arena, (vector)->at, (vector)->len, &(vector)->cap, extra, \
                                 sizeof *(vector)->at),                                     \
      (extra) <= (vector)->cap - (vector)->len))

/* Appends a zeroed element and points to it; NULL if the arena has failed. */
#define VECTOR_PUSH(arena, vector)                                              \
    ((__typeof__((vector)->at))(VECTOR_RESERVE(arena, vector, 1u)               \
                                    ? memset(&(vector)->at[(vector)->len++], 0, \
                                             sizeof *(vector)->at)              \
                                    : NULL))

/* Appends a value, which must not live in the vector itself. False if the arena has failed. */
#define VECTOR_APPEND(arena, vector, ...) \
    (VECTOR_RESERVE(arena, vector, 1u) && ((vector)->at[(vector)->len++] = (__VA_ARGS__), true))

/* Points `item` at each element of anything that has `at` and `len`. The body must not grow it. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator. */
#define VECTOR_FOR_EACH(item, vector)                                                      \
    for (__typeof__(&*(vector).at) item = (vector).at,                                     \
                                   item##_end = (vector).len ? item + (vector).len : item; \
         item != item##_end; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Keeps the elements of a vector for which `condition` holds, with `item` pointing at each. */
#define KEEP_IF(item, vector, condition)       \
    do {                                       \
        uint32_t kept = 0;                     \
        VECTOR_FOR_EACH (item, vector) {       \
            if (condition) {                   \
                (vector).at[kept++] = *(item); \
            }                                  \
        }                                      \
        (vector).len = kept;                   \
    } while (0)

/* Unlike qsort(), it accepts the NULL of an empty vector. */
#define VECTOR_SORT(vector, compare) \
    ((vector).len > 1 ? qsort((vector).at, (vector).len, sizeof *(vector).at, compare) : (void)0)

/* Returns a larger copy and updates `cap`, or on failure returns `elements`. */
void *vector_grow(struct arena *arena, void *elements, uint32_t len, uint32_t *cap, size_t extra,
                  size_t element_size);

#endif
