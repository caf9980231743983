/* Finds in a sum the resource, scope and Profile that stand for those of a request, and adds them
 * if they are new. What a function returns is of no use once has_failed(). */
#ifndef TRANSFORM_AGGREGATE_PLACE_H
#define TRANSFORM_AGGREGATE_PLACE_H

#include "transform/aggregate/sum_internal.h"
#include "transform/levels.h"

extern const struct change_kind sum_attributes_dropped;

/* Where in the sum a request's Profile goes. */
struct place {
    uint32_t resource, scope;
    bool adds_levels; /* The Profile there is a sum of several processes' snapshots. */
};

static inline bool has_failed(const struct sum *sum, const struct sum_input *input)
{
    return sum->arena.failure != STATUS_OK || input->scratch->failure != STATUS_OK;
}

/* A Profile that has nothing but its original payload cannot be summed, and passes as it is. */
static inline bool is_opaque(const struct profile *profile)
{
    return profile->samples.len == 0 && profile->payload.len > 0;
}

uint32_t place_resource(struct sum *sum, struct sum_input *input, const struct resource *resource);

/* Returns its position in its resource. `source` is for KEY_AGGREGATOR. */
uint32_t place_scope(struct sum *sum, struct sum_input *input, uint32_t resource,
                     const struct scope *scope, int64_t source);

/* In these two, the sample type is in the sum's numbering. */
struct summed_profile *place_profile(struct sum *sum, struct sum_input *input,
                                     const struct place *place, const struct profile *profile,
                                     struct value_type sample_type);
struct level_series *place_series(struct sum *sum, struct sum_input *input, uint64_t process,
                                  struct value_type type);

/* Appends the attributes that stay to `input->key`, sorted and in the sum's numbering, and returns
 * them. */
struct indices place_attributes(struct sum_input *input, struct indices attributes);

#endif
