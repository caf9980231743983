/* Remembers the latest name of each thread, from request to request. Any thread may use it. */
#ifndef TRANSFORM_ENRICH_THREAD_CACHE_H
#define TRANSFORM_ENRICH_THREAD_CACHE_H

#include "base/arena.h"
#include "base/map.h"

enum {
    THREAD_CACHE_ENTRIES = 16384, /* Beyond this, the least recently used is dropped. */
    THREAD_CACHE_NAME_LEN = 127,  /* A longer name is not kept. */
};

struct thread_key {
    uint8_t process[16]; /* A hash of the host, the container and the pid. */
    int64_t id;
};

/* As shared_map_new(). */
struct shared_map *thread_cache_new(void);

/* If memory is short, the name is not kept. */
void thread_cache_put(struct shared_map *cache, const struct thread_key *key, struct slice name);

/* A copy in `arena`; empty if the thread is not known. */
struct slice thread_cache_get(struct shared_map *cache, const struct thread_key *key,
                              struct arena *arena);

#endif
