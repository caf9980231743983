#include "processor/k8sattributes/store.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/map.h"
#include "os/lock.h"

/* About what a map and malloc add to each entry and key. */
enum { OVERHEAD = 128 };

/* Only a rule that does not tell objects apart gives a key more candidates; those stay unsorted. */
enum { MAX_SORTED = 64 };

/* Links one object to one of its keys in the index. */
struct index_item {
    struct list link;
    struct list *candidates; /* The index's value: all items of the key, the best first. */
    struct object *object;
    bool ended;
};

struct entry {
    struct object *object;
    struct index_item *items;
    uint32_t item_count;
    uint32_t generation; /* Of the list that was the latest when the object was last heard of. */
    struct list deleted; /* In the store's list, once the object is. */
    int64_t deleted_at;
    bool ended;
};

struct object_store {
    unsigned references;
    struct map entries;  /* By uid. */
    struct list deleted; /* The oldest first. */
    uint32_t generation;
    uint64_t version;
    size_t bytes;
    pthread_mutex_t lock; /* For the index and its items. */
    struct map index;
};

struct object_store *store_new(void)
{
    struct object_store *store = calloc(1, sizeof *store);

    if (store != NULL) {
        store->references = 1;
        /* The limit on bytes bounds both; an eviction would leave pointers dangling. */
        map_init(&store->entries, sizeof(struct entry), SIZE_MAX, NULL);
        map_init(&store->index, sizeof(struct list), SIZE_MAX, NULL);
        list_init(&store->deleted);
        pthread_mutex_init(&store->lock, NULL);
    }
    return store;
}

static size_t cost(const struct object *object)
{
    return object == NULL ? 0 : object->size + OVERHEAD + (size_t)object->key_count * 2 * OVERHEAD;
}

/* With the lock held. */
static void release(struct object_store *store, struct entry *entry)
{
    for (uint32_t i = 0; i < entry->item_count; i++) {
        list_remove(&entry->items[i].link);
        if (list_empty(entry->items[i].candidates)) {
            map_remove(&store->index, entry->items[i].candidates);
        }
    }
    store->bytes -= cost(entry->object);
    free(entry->items);
    object_unref(entry->object);
    entry->item_count = 0;
}

static void forget(struct object_store *store, struct entry *entry)
{
    pthread_mutex_lock(&store->lock);
    release(store, entry);
    pthread_mutex_unlock(&store->lock);
    list_remove(&entry->deleted);
    map_remove(&store->entries, entry);
}

struct object_store *store_ref(struct object_store *store)
{
    store->references++;
    return store;
}

void store_unref(struct object_store *store)
{
    if (store == NULL || --store->references > 0) {
        return;
    }
    for (struct entry *entry; (entry = map_next(&store->entries, NULL)) != NULL;) {
        forget(store, entry);
    }
    map_deinit(&store->entries);
    map_deinit(&store->index);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static bool is_preferred(const struct index_item *item, const struct index_item *other)
{
    struct slice ours = item->object->created;
    struct slice theirs = other->object->created;

    if (item->ended != other->ended) {
        return other->ended;
    }
    return ours.len > 0 && ours.len == theirs.len && memcmp(ours.data, theirs.data, ours.len) > 0;
}

/* With the lock held. */
static void insert_sorted(struct index_item *item)
{
    struct list *next = item->candidates->next;

    for (unsigned passed = 0; next != item->candidates && passed < MAX_SORTED &&
                              is_preferred(CONTAINER_OF(next, struct index_item, link), item);
         passed++) {
        next = next->next;
    }
    list_append(next, &item->link);
}

/* With the lock held. A key that finds no memory is left out. */
static void index_keys(struct object_store *store, struct entry *entry)
{
    VECTOR_FOR_EACH (fact, entry->object->facts) {
        struct list *candidates =
            fact->kind == FACT_KEY ? map_put(&store->index, fact->value) : NULL;

        if (candidates == NULL) {
            continue;
        }
        if (candidates->next == NULL) {
            list_init(candidates);
        }
        struct index_item *item = &entry->items[entry->item_count++];

        *item = (struct index_item){
            .candidates = candidates, .object = entry->object, .ended = entry->object->finished};
        insert_sorted(item);
    }
}

static void note_change(struct object_store *store)
{
    store->version += store->version != 0;
}

static void mark_ended(struct object_store *store, struct entry *entry)
{
    entry->ended = true;
    note_change(store);
    SCOPED_LOCK(&store->lock);
    for (uint32_t i = 0; i < entry->item_count; i++) {
        list_remove(&entry->items[i].link);
        entry->items[i].ended = true;
        insert_sorted(&entry->items[i]);
    }
}

static bool replace(struct object_store *store, struct entry *entry, const struct object *draft)
{
    struct object *object = object_copy(draft);
    struct index_item *items = calloc((size_t)draft->key_count + 1, sizeof *items);

    if (object == NULL || items == NULL ||
        store->bytes - cost(entry->object) + cost(object) > STORE_MAX_BYTES) {
        object_unref(object);
        free(items);
        return false;
    }
    pthread_mutex_lock(&store->lock);
    release(store, entry);
    entry->object = object;
    entry->items = items;
    store->bytes += cost(object);
    index_keys(store, entry);
    pthread_mutex_unlock(&store->lock);
    entry->ended = object->finished;
    note_change(store);
    return true;
}

bool store_put(struct object_store *store, const struct object *draft)
{
    struct entry *entry = map_put(&store->entries, draft->uid);

    if (entry == NULL) {
        return false;
    }
    if (entry->object == NULL) {
        list_init(&entry->deleted);
    }
    list_remove(&entry->deleted);
    entry->generation = store->generation;
    /* The last status of an object may lack its address and container ids, which its last profiles
     * still carry. */
    if (entry->object != NULL && (draft->finished || draft->terminating) &&
        draft->key_count < entry->object->key_count) {
        mark_ended(store, entry);
        return true;
    }
    bool replaced = replace(store, entry, draft);
    if (entry->object == NULL) {
        map_remove(&store->entries, entry);
    }
    return replaced;
}

static void mark_deleted(struct object_store *store, struct entry *entry, int64_t now)
{
    if (list_empty(&entry->deleted)) {
        entry->deleted_at = now;
        list_append(&store->deleted, &entry->deleted);
        mark_ended(store, entry);
    }
}

void store_delete(struct object_store *store, struct slice uid, int64_t now)
{
    struct entry *entry = map_get(&store->entries, uid);

    if (entry != NULL) {
        mark_deleted(store, entry, now);
    }
}

void store_expire(struct object_store *store, int64_t deleted_before)
{
    LIST_FOR_EACH (member, &store->deleted) {
        struct entry *entry = CONTAINER_OF(member, struct entry, deleted);

        if (entry->deleted_at >= deleted_before) {
            break;
        }
        forget(store, entry);
    }
}

void store_begin_list(struct object_store *store)
{
    store->generation++;
}

void store_end_list(struct object_store *store, int64_t now)
{
    for (struct entry *entry = NULL; (entry = map_next(&store->entries, entry)) != NULL;) {
        if (entry->generation != store->generation) {
            mark_deleted(store, entry, now);
        }
    }
    store->version++;
}

size_t store_count(const struct object_store *store)
{
    return store->entries.count;
}

uint64_t store_version(const struct object_store *store)
{
    return store->version;
}

void store_visit(const struct object_store *store,
                 void (*visit)(void *context, const struct object *object), void *context)
{
    for (struct entry *entry = NULL; (entry = map_next(&store->entries, entry)) != NULL;) {
        if (!entry->ended) {
            visit(context, entry->object);
        }
    }
}

struct object *store_find(struct object_store *store, struct slice key)
{
    SCOPED_LOCK(&store->lock);
    struct list *candidates = map_get(&store->index, key);
    return candidates != NULL
               ? object_ref(CONTAINER_OF(candidates->next, struct index_item, link)->object)
               : NULL;
}
