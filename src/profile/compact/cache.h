/* Keeps what the first compaction of a model found, so that later ones read only what has changed.
 * Lists and strings are never changed in place, so an entry with the same bytes means the same. */
#ifndef PROFILE_COMPACT_CACHE_H
#define PROFILE_COMPACT_CACHE_H

#include "base/index_set.h"
#include "profile/model.h"

/* A table as the first compaction left it: its entries were all in use, and all different. */
struct compact_cache_table {
    uint64_t hash; /* Of the entries' bytes, which costs less than a copy of them. */
    size_t size;
    uint32_t len;
    struct index_set set; /* Empty for functions and locations, which are found by their leads. */
};

struct compact_cache {
    struct compact_cache_table of[TABLE_COUNT];
};

/* Whether the table still starts with its cached entries, and they are all still `used`. */
bool compact_cache_holds(const struct compact_cache *cache, enum table table, const void *entries,
                         uint32_t len, const bool *used);

/* As profiles_add_string(), but a cached string with this text is used again. If compaction removed
 * the cached string in favour of a new one, all strings after it would move, and so change every
 * function. */
uint32_t compact_cache_add_string(struct profiles *profiles, struct slice text);

#endif
