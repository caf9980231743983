/* Recognises a sample in another model, whose tables are numbered differently. */
#ifndef TRANSFORM_SAMPLE_KEY_H
#define TRANSFORM_SAMPLE_KEY_H

#include "profile/model.h"

/* The hashes of one model's table entries. */
struct sample_keys {
    uint64_t *of_string, *of_attribute, *of_stack;
    bool is_stable;
};

/* For a valid model. False if `arena`, which holds the hashes, fails. */
MUST_CHECK bool sample_keys_init(struct sample_keys *keys, const struct profiles *profiles,
                                 struct arena *arena);

/* The same, for keys that are stored. They are not seeded, so they hold in later runs too. */
MUST_CHECK bool sample_keys_init_stable(struct sample_keys *keys, const struct profiles *profiles,
                                        struct arena *arena);

/* A hash of the sample's type, frames and attributes, which holds from one model to the next. */
uint64_t sample_key(const struct sample_keys *keys, const struct profile *profile,
                    const struct sample *sample);

#endif
