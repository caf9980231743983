/* Holds what is kept of a pod or another Kubernetes object. It is immutable, and references to it
 * may cross threads. */
#ifndef PROCESSOR_K8SATTRIBUTES_OBJECT_H
#define PROCESSOR_K8SATTRIBUTES_OBJECT_H

#include <stdatomic.h>

#include "base/vector.h"

enum fact_kind {
    FACT_ATTRIBUTE,
    FACT_LIST_ATTRIBUTE, /* An array with the value as its one element. */
    FACT_KEY,            /* The store finds the object by the value. */
    FACT_LINK, /* The value is the key of an owner, a namespace or a node; the name is its Kind. */
    FACT_CONTAINER_NAME,
    FACT_CONTAINER_ID, /* The current one, or the one before a restart. */
    FACT_PAGE, /* The value is a URL to scrape; the name is that kind of page's usual path. */
    FACT_PAGE_PROBLEM, /* The value says which annotation is wrong; the name is the pod's. */
};

struct fact {
    enum fact_kind kind;
    uint32_t container; /* Counted from 1; 0 for the object as a whole. */
    struct slice name, value;
};

struct object {
    struct slice uid;
    struct slice created; /* In RFC 3339 and UTC, which sorts as text. */
    /* Of two attributes with one name, the earlier holds. */
    VECTOR(struct fact) facts;
    uint32_t key_count;
    uint32_t only_container; /* 0 if several run side by side. */
    bool finished;           /* Its address may be another pod's by now. */
    bool terminating;
    size_t size; /* Of a copy. */
    atomic_uint references;
};

/* One piece of the heap with all that `draft` points to. NULL if memory is short. */
struct object *object_copy(const struct object *draft);
struct object *object_ref(struct object *object);
/* Accepts NULL. */
void object_unref(struct object *object);

/* The number of the container with this name or id; 0 if there is none. */
uint32_t pod_container(const struct object *pod, enum fact_kind kind, struct slice value);

/* The key of a pod whose values for an association rule's sources are these. */
struct slice pod_key(struct arena *arena, uint32_t rule, const struct slice *values, size_t count);

/* The key of the pod that has this container, whatever the rules. */
struct slice pod_key_of_container(struct arena *arena, struct slice id);

#endif
