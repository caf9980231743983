/* Finds a request's entries in a sum table by table, and asks for their memory ahead of time. A sum
 * is too large for the caches, so a lookup by itself waits for memory four times in a row. */
#ifndef TRANSFORM_AGGREGATE_PREFETCH_H
#define TRANSFORM_AGGREGATE_PREFETCH_H

#include "transform/aggregate/intern.h"

/* How many entries before its use a piece of memory is asked for. */
enum { PREFETCH_AHEAD = 16 };

ALWAYS_INLINE void prefetch_bytes(struct slice bytes)
{
    if (bytes.len > 0) {
        __builtin_prefetch(bytes.data);
        __builtin_prefetch(bytes.data + bytes.len / 2);
        __builtin_prefetch(bytes.data + bytes.len - 1);
    }
}

/* Room for prefetch_guess(), zeroed. It may be read PREFETCH_AHEAD past `count`. NULL if memory is
 * short. */
uint32_t *prefetch_new_guesses(struct arena *scratch, uint32_t count);

/* Replaces each hash with the index of an entry that has it, or 0, and prefetches that entry. */
void prefetch_guess(const struct index_set *set, uint32_t *hashes, uint32_t count,
                    const void *table, size_t entry_size);

/* Interns every function, location and stack of the source, so it suits a target that is to get
 * them all. */
void prefetch_intern_all(struct interner *interner);

#endif
