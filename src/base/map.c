#include "base/map.h"

#include <stdlib.h>

#include "base/hash.h"

enum { MIN_BUCKETS = 16 };

struct map_entry {
    struct map_entry *next; /* In its bucket. */
    struct list by_age;
    uint64_t hash;
    size_t key_len;
    _Alignas(max_align_t) uint8_t value[]; /* The key follows it. */
};

static struct map_entry *entry_of(const void *value)
{
    return CONTAINER_OF(value, struct map_entry, value);
}

static struct map_entry **bucket_of(const struct map *map, uint64_t hash)
{
    return &map->buckets[hash & (map->bucket_count - 1)];
}

static void link_entry(struct map *map, struct map_entry *entry)
{
    struct map_entry **bucket = bucket_of(map, entry->hash);

    entry->next = *bucket;
    *bucket = entry;
}

static void free_entry(const struct map *map, struct map_entry *entry)
{
    if (map->release != NULL) {
        map->release(entry->value);
    }
    free(entry);
}

void map_init(struct map *map, size_t value_size, size_t max_count, void (*release)(void *value))
{
    *map = (struct map){.max_count = max_count, .value_size = value_size, .release = release};
    list_init(&map->by_age);
}

void map_deinit(struct map *map)
{
    LIST_FOR_EACH (member, &map->by_age) {
        free_entry(map, CONTAINER_OF(member, struct map_entry, by_age));
    }
    free(map->buckets);
    map_init(map, map->value_size, map->max_count, map->release);
}

struct slice map_key(const struct map *map, const void *value)
{
    return slice_of((const uint8_t *)value + map->value_size, entry_of(value)->key_len);
}

void *map_get(struct map *map, struct slice key)
{
    if (map->count == 0) {
        return NULL;
    }
    uint64_t hash = hash_bytes(key);

    for (struct map_entry *entry = *bucket_of(map, hash); entry != NULL; entry = entry->next) {
        if (entry->hash == hash && slice_equal(map_key(map, entry->value), key)) {
            list_remove(&entry->by_age);
            list_append(&map->by_age, &entry->by_age);
            return entry->value;
        }
    }
    return NULL;
}

static bool grow(struct map *map)
{
    size_t count = MAX(map->bucket_count * 2, MIN_BUCKETS);
    struct map_entry **buckets = calloc(count, sizeof *buckets);

    if (buckets == NULL) {
        return false;
    }
    free(map->buckets);
    map->buckets = buckets;
    map->bucket_count = count;
    LIST_FOR_EACH (member, &map->by_age) {
        link_entry(map, CONTAINER_OF(member, struct map_entry, by_age));
    }
    return true;
}

void *map_put(struct map *map, struct slice key)
{
    void *value = map_get(map, key);

    if (value != NULL) {
        return value;
    }
    if (map->count >= map->bucket_count && !grow(map)) {
        return NULL;
    }
    struct map_entry *entry = calloc(1, sizeof *entry + map->value_size + key.len + 1);

    if (entry == NULL) {
        return NULL;
    }
    entry->hash = hash_bytes(key);
    entry->key_len = key.len;
    slice_to_string(key, (char *)entry->value + map->value_size, key.len + 1);
    if (map->count == map->max_count) {
        map_remove(map, map_next(map, NULL));
    }
    link_entry(map, entry);
    list_append(&map->by_age, &entry->by_age);
    map->count++;
    return entry->value;
}

void map_remove(struct map *map, void *value)
{
    struct map_entry *entry = entry_of(value);
    struct map_entry **link = bucket_of(map, entry->hash);

    while (*link != entry) {
        link = &(*link)->next;
    }
    *link = entry->next;
    list_remove(&entry->by_age);
    map->count--;
    free_entry(map, entry);
}

void *map_next(const struct map *map, const void *value)
{
    const struct list *next = value != NULL ? entry_of(value)->by_age.next : map->by_age.next;

    return next != &map->by_age ? CONTAINER_OF(next, struct map_entry, by_age)->value : NULL;
}

struct shared_map *shared_map_new(size_t value_size, size_t max_count)
{
    struct shared_map *shared = malloc(sizeof *shared);

    if (shared != NULL) {
        atomic_init(&shared->references, 1);
        pthread_mutex_init(&shared->lock, NULL);
        map_init(&shared->map, value_size, max_count, NULL);
    }
    return shared;
}

struct shared_map *shared_map_ref(struct shared_map *shared)
{
    atomic_fetch_add(&shared->references, 1);
    return shared;
}

void shared_map_unref(struct shared_map *shared)
{
    if (shared != NULL && atomic_fetch_sub(&shared->references, 1) == 1) {
        map_deinit(&shared->map);
        pthread_mutex_destroy(&shared->lock);
        free(shared);
    }
}

void shared_map_get(struct shared_map *shared, struct slice key, void *value)
{
    pthread_mutex_lock(&shared->lock);
    const void *kept = map_get(&shared->map, key);

    if (kept != NULL) {
        memcpy(value, kept, shared->map.value_size);
    }
    pthread_mutex_unlock(&shared->lock);
}

void shared_map_put(struct shared_map *shared, struct slice key, const void *value)
{
    pthread_mutex_lock(&shared->lock);
    void *kept = map_put(&shared->map, key);

    if (kept != NULL) {
        memcpy(kept, value, shared->map.value_size);
    }
    pthread_mutex_unlock(&shared->lock);
}
