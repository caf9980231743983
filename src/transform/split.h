/* Cuts a request into pieces by samples, each piece with only the dictionary that it uses. */
#ifndef TRANSFORM_SPLIT_H
#define TRANSFORM_SPLIT_H

#include "profile/changes.h"
#include "profile/model.h"

/* The positions from `begin` up to, but not including, `end`. The samples of a request are numbered
 * in order from 0, and a Profile without samples takes one position. */
struct sample_range {
    uint64_t begin, end;
};

#define ALL_SAMPLES ((struct sample_range){.begin = 0, .end = UINT64_MAX})

static inline bool sample_range_is_all(struct sample_range range)
{
    return range.begin == 0 && range.end == UINT64_MAX;
}

/* 0 is no limit. Sizes are of the current revision's protobuf, uncompressed. */
struct split_limits {
    size_t request_bytes;
    uint64_t request_samples;
    uint64_t request_profiles;
    bool one_service; /* A piece ends where the resources' `service.name` changes. */

    /* `standalone_bytes` and `profile_samples` are for a backend that stores each Profile by
     * itself, and knows it by its labels and time. A Profile is then cut only if it fits in no
     * piece, and only into halves, halves of halves and so on. The halves are numbered 1 and 2,
     * their halves 3 to 6, and each part is moved by its number of milliseconds. The same samples
     * thus always get the same time. */

    /* For the sum of a request's Profiles, each counted with its own copy of all that it uses. */
    size_t standalone_bytes;
    uint32_t profile_samples;
};

struct split_piece {
    struct profiles *model; /* Valid and compact. It is gone when the sink returns. */
    struct sample_range range;
    size_t bytes; /* What was held against the limits. */
    bool stop;    /* The sink sets this if it wants no further piece. */
};

typedef enum status split_sink(void *context, struct split_piece *piece, struct error *err);

struct split_options {
    struct split_limits limits;
    struct sample_range range;
    split_sink *sink;
    void *context;
};

/* Cuts a range of a valid, compact model, and gives the pieces to the sink in order. Their ranges
 * follow each other, and the last one ends where the given range does. A sample that is over a
 * limit by itself becomes a piece by itself. A Profile's id and original payload go with its first
 * part; a payload that does not fit there is left out, and added to `changes`. Resources and scopes
 * without Profiles are left out.
 *
 * Stops at the sink's first failure, and with STATUS_TOO_LARGE past split_max_total(). */
MUST_CHECK enum status profiles_split(const struct profiles *profiles,
                                      const struct split_options *options, struct changes *changes,
                                      struct error *err);

/* Adds up the sizes of the pieces that the whole model would give. Fails as profiles_split(). */
MUST_CHECK enum status profiles_split_size(const struct profiles *profiles,
                                           const struct split_limits *limits, uint64_t *total,
                                           struct error *err);

/* The resource's `service.name`; empty if it has none that is a string. */
struct slice resource_service(const struct resource *resource);

/* Gives the model a new list of its resources, in which those of one service follow each other. */
MUST_CHECK enum status profiles_group_by_service(struct profiles *profiles, struct error *err);

/* Pieces repeat what their samples share, which a hostile request can make quadratic. This is the
 * most that the pieces of a request of `whole` bytes may come to. */
uint64_t split_max_total(uint64_t whole);

/* The lower of two limits, of which 0 is none. */
static inline uint64_t limit_tighter(uint64_t limit, uint64_t other)
{
    return limit == 0 || (other != 0 && other < limit) ? other : limit;
}

#endif
