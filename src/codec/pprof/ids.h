/* Finds the entries of a pprof table by their ids, which its writer may choose freely. */
#ifndef CODEC_PPROF_IDS_H
#define CODEC_PPROF_IDS_H

#include "base/index_set.h"
#include "base/vector.h"
#include "profile/findings.h"

/* The index for an unknown id. It is past every table, so that the repair reports it. */
#define NO_ENTRY ((uint32_t)INT32_MAX)

/* The ids of one table's entries, in its order from entry 1. */
struct ids {
    VECTOR(uint64_t);
    struct index_set set;
    uint32_t
        in_order; /* So many entries at the start have their number as their id, as is usual. */
    bool zero_is_first; /* The only entry had the id 0, which may also be how it is referred to. */
};

/* Gives the table's next entry its id. */
void ids_add(struct ids *ids, struct arena *arena, uint64_t id);

/* Some writers leave the ids out, and refer to an entry by its position from 1. This numbers such a
 * table, once it is complete, and reports that. */
void ids_number_if_absent(struct ids *ids, const char *table, struct findings *findings);

uint32_t ids_search(const struct ids *ids, uint64_t id);

/* The entry's index; 0 for the id 0, which means none; or NO_ENTRY. */
static inline uint32_t ids_find(const struct ids *ids, uint64_t id)
{
    return id > 0 && id <= ids->in_order ? (uint32_t)id : ids_search(ids, id);
}

#endif
