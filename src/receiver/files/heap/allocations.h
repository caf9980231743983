/* Counts and compares the allocations of heap dumps, which run from the start of a process. It does
 * no I/O. */
#ifndef RECEIVER_FILES_HEAP_ALLOCATIONS_H
#define RECEIVER_FILES_HEAP_ALLOCATIONS_H

#include "transform/delta.h"

/* With stable keys, and sorted by them. */
struct tallies {
    const struct tally *at;
    uint32_t len;
};

/* What one process has allocated, by stack. */
struct allocations {
    struct tallies space, objects;
    uint64_t order;  /* Of the dump among those of its process: a serial number, or else a time. */
    uint64_t serial; /* From 1, where the name has one and the process has no address; else 0. */
};

/* Takes the samples out of a valid model, and leaves `order` and `serial` alone. The result is
 * empty unless the model counts from the start of its process. */
MUST_CHECK enum status allocations_count(struct profiles *profiles, struct arena *arena,
                                         struct allocations *counted, struct error *err);

/* Whether one process can have counted both. If there is other evidence for that, a tenth of the
 * stacks may disagree, as Go's now and then do. */
bool allocations_are_related(const struct allocations *sent, const struct allocations *dump,
                             bool has_other_evidence);

/* The higher count of each stack. Check the arena afterwards. */
struct allocations allocations_merge(const struct allocations *a, const struct allocations *b,
                                     struct arena *arena);

/* A copy for allocations_subtract(). Check the arena afterwards. */
struct baseline allocations_baseline(const struct allocations *sent, struct arena *arena);

/* Leaves of a dump's allocations what exceeds `sent`. The model stays valid and compact. */
MUST_CHECK enum status allocations_subtract(struct profiles *profiles, struct baseline sent,
                                            struct error *err);

#endif
