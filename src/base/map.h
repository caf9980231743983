/* A map is a long-lived, bounded hash table from bytes to fixed-size values, for caches and
 * registries. When it is full, adding a key evicts the one least recently used. It does no
 * locking. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/list.h"
#include "base/slice.h"

struct map {
    struct map_entry **buckets;
    size_t bucket_count;
    size_t count;
    size_t max_count;
    size_t value_size;
    void (*release)(void *value); /* Called as a value leaves the map; may be NULL. */
    struct list by_age;           /* Least recently used first. */
};

/* The map must not be moved afterwards. `max_count` is at least 1. */
void map_init(struct map *map, size_t value_size, size_t max_count, void (*release)(void *value));

/* Removes everything. The map may be used again. */
void map_deinit(struct map *map);

/* The key's value, now the most recently used; or NULL. A value never moves. */
void *map_get(struct map *map, struct slice key);

/* As map_get(), but a missing key is copied and given a zeroed value. NULL if memory is short. */
void *map_put(struct map *map, struct slice key);

void map_remove(struct map *map, void *value);

struct slice map_key(const struct map *map, const void *value);

/* The next more recently used value; the oldest if `value` is NULL; NULL at the end. */
void *map_next(const struct map *map, const void *value);

/* A shared map is a map with a lock and a count of references, for a cache that several threads use
 * and that a reload hands on. */
struct shared_map {
    atomic_uint references;
    pthread_mutex_t lock; /* For `map`. */
    struct map map;
};

/* Has one reference. NULL if memory is short. */
struct shared_map *shared_map_new(size_t value_size, size_t max_count);
struct shared_map *shared_map_ref(struct shared_map *shared);
/* Accepts NULL. */
void shared_map_unref(struct shared_map *shared);

/* Copies the key's value. If the key is missing, `value` stays as it is. */
void shared_map_get(struct shared_map *shared, struct slice key, void *value);

/* If memory is short, the value is not kept. */
void shared_map_put(struct shared_map *shared, struct slice key, const void *value);

#endif
