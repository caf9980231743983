/* Copies Profiles and samples from one valid model to another, together with the dictionary
 * entries that they use. An entry is copied when it is first needed, so the work is linear in what
 * is copied. Strings and values stay shared. Failures are left in the target's arena. */
#ifndef TRANSFORM_COPY_H
#define TRANSFORM_COPY_H

#include "profile/model.h"

struct copier {
    const struct dictionary *source;
    struct profiles *target;
    uint32_t generation; /* Copies of an earlier generation are forgotten. */
    /* By the source's indices. */
    struct copied *mappings, *locations, *functions, *links, *strings, *attributes, *stacks;
    struct index_list frames; /* Of the stack that is being copied. */
};

/* The copier's own memory comes from `scratch`. */
MUST_CHECK enum status copier_init(struct copier *copier, const struct profiles *source,
                                   struct profiles *target, struct arena *scratch,
                                   struct error *err);

/* Forgets every copy, in constant time: for when the target has been emptied. */
void copier_restart(struct copier *copier);

/* copy_profile() and copy_sample() return their argument in the target's numbering. The Profile
 * comes without samples. */
struct profile copy_profile(struct copier *copier, const struct profile *profile);
struct sample copy_sample(struct copier *copier, const struct sample *sample);

/* Returns its index in the target. */
uint32_t copy_location(struct copier *copier, uint32_t index);

/* Each appends an empty copy to its parent. NULL if the arena has failed. */
struct resource *copy_resource(struct profiles *target, const struct resource *resource);
struct scope *copy_scope(struct profiles *target, struct resource *parent,
                         const struct scope *scope);

#endif
