/* Keeps the known objects of one kind by their keys. Any thread may call store_find(); all else is
 * for the loop.
 */
#ifndef PROCESSOR_K8SATTRIBUTES_STORE_H
#define PROCESSOR_K8SATTRIBUTES_STORE_H

#include "processor/k8sattributes/object.h"

#define STORE_MAX_BYTES (256 * MIB)

struct object_store;

/* NULL if memory is short. */
struct object_store *store_new(void);
struct object_store *store_ref(struct object_store *store);
/* Accepts NULL. */
void store_unref(struct object_store *store);

/* Adds or updates an object, as a copy. False if the store is full or memory is short. */
MUST_CHECK bool store_put(struct object_store *store, const struct object *draft);

/* A deleted object is still found until it expires. */
void store_delete(struct object_store *store, struct slice uid, int64_t now);
void store_expire(struct object_store *store, int64_t deleted_before);

/* The objects that are not put between these two calls count as deleted. */
void store_begin_list(struct object_store *store);
void store_end_list(struct object_store *store, int64_t now);

size_t store_count(const struct object_store *store);

/* Changes whenever an object does. It is 0 until a list is complete. */
uint64_t store_version(const struct object_store *store);

/* Visits the objects that have not ended and are not deleted. */
void store_visit(const struct object_store *store,
                 void (*visit)(void *context, const struct object *object), void *context);

/* A reference, or NULL. Of pods that share a key, as they do when an address is used again,
 * one that runs comes before one that has ended, and then the younger before the older. */
struct object *store_find(struct object_store *store, struct slice key);

#endif
