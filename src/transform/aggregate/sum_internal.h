/* Defines a sum's parts, for the files of this folder. Nothing that an addend points to ever moves.
 */
#ifndef TRANSFORM_AGGREGATE_SUM_INTERNAL_H
#define TRANSFORM_AGGREGATE_SUM_INTERNAL_H

#include "base/text_set.h"
#include "transform/aggregate/sum.h"

#define ADDEND_OF(member) CONTAINER_OF(member, struct addend, link)

enum era { ERA_PRESENT, ERA_PAST, ERA_FUTURE, ERA_COUNT };

struct summed_sample {
    uint32_t stack, link;
    struct indices attributes; /* Sorted. */
    int64_t weight;            /* The committing thread's. Unused in a level until it is read. */
};

struct summed_profile {
    uint32_t resource, scope; /* Positions in the sum's model. */
    struct profile head;      /* Without samples and times. */
    VECTOR(struct summed_sample *) samples;
    struct index_set by_identity;

    /* The committing thread's. */
    bool is_committed;
    struct time_range *covered; /* `own_time`, or one of the sum's `levels_covered`. */
    struct time_range own_time;
    uint64_t untimed_duration; /* The longest of the inputs that have no time. */
};

/* One sample type of one process, if that type is a level. It is the committing thread's. */
struct level_series {
    uint64_t time, commit; /* Of the latest snapshot. */
    struct list pieces;    /* That snapshot's addends: more than one if it came split. */
};

struct term {
    struct summed_sample *sample;
    int64_t weight;
};

/* One Profile of a request, in a block of its own on the heap. */
struct addend {
    struct list link;
    struct summed_profile *profile;
    struct level_series *series; /* NULL unless it is a level. */
    uint64_t time, duration;
    uint64_t content; /* Of a level: a hash of which samples it has. */
    uint32_t len;
    struct term terms[];
};

struct sum {
    struct arena arena;
    struct intern_target target; /* Its model has the resources and scopes, but no Profile. */
    /* Each set numbers the identities of the list after it; the first, those of the resources. */
    struct text_set resource_keys, scope_keys;
    struct index_list scopes; /* A scope's position in its resource. */
    struct text_set profile_keys;
    VECTOR(struct summed_profile *) profiles;
    struct text_set series_keys;
    VECTOR(struct level_series *) series;
    uint64_t commits;
    /* All levels leave with one time, or whoever adds them up next would count only the latest. */
    struct time_range levels_covered[ERA_COUNT];
};

static inline size_t addend_size(uint32_t terms)
{
    return sizeof(struct addend) + terms * sizeof(struct term);
}

#endif
