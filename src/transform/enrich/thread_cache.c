#include "transform/enrich/thread_cache.h"

struct name {
    uint8_t len;
    uint8_t bytes[THREAD_CACHE_NAME_LEN];
};

struct shared_map *thread_cache_new(void)
{
    return shared_map_new(sizeof(struct name), THREAD_CACHE_ENTRIES);
}

void thread_cache_put(struct shared_map *cache, const struct thread_key *key, struct slice name)
{
    /* A name that is too long still ends the thread's former one. */
    struct name kept = {.len = name.len <= THREAD_CACHE_NAME_LEN ? (uint8_t)name.len : 0};

    if (kept.len > 0) {
        memcpy(kept.bytes, name.data, kept.len);
    }
    shared_map_put(cache, slice_of(key, sizeof *key), &kept);
}

struct slice thread_cache_get(struct shared_map *cache, const struct thread_key *key,
                              struct arena *arena)
{
    struct name name = {0};

    shared_map_get(cache, slice_of(key, sizeof *key), &name);
    return name.len > 0 ? arena_copy(arena, slice_of(name.bytes, name.len)) : slice_of(NULL, 0);
}
