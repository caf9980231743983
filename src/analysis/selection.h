/* Selects samples by an attribute, wherever it stands: on the sample, its Profile, its scope or its
 * resource. The nearest counts. Values are compared as text. */
#ifndef ANALYSIS_SELECTION_H
#define ANALYSIS_SELECTION_H

#include "base/text_set.h"
#include "profile/model.h"

/* Numbers the values that one key has in one valid model. Number 0 is the empty text, which also
 * stands for an absent attribute. */
struct attribute_values {
    struct slice key;
    struct text_set texts;
    uint32_t *of_attribute; /* By the model's attributes; 0 for those of other keys. */
    const struct resource *resource;
    const struct scope *scope;
    uint32_t of_resource, of_scope, of_profile; /* Each includes what it inherits. */
};

/* False if `arena`, which holds the values and their failures, has failed. */
MUST_CHECK bool attribute_values_init(struct attribute_values *values,
                                      const struct profiles *profiles, struct slice key,
                                      struct arena *arena);

/* Moves to a Profile, for attribute_values_of(). */
void attribute_values_enter(struct attribute_values *values, const struct profile_cursor *at);

/* The number of the value that holds for a sample of the current Profile. */
uint32_t attribute_values_of(const struct attribute_values *values, const struct sample *sample);

struct condition {
    struct slice key, value;
};

/* Of conditions with one key, any may hold. Those of different keys must all hold. */
struct selection {
    VECTOR(struct condition);
};

/* Removes the samples that are not selected, and may leave unused entries. A Profile goes only if
 * it has another value itself. Otherwise it stays even without samples, since the latest snapshot
 * of a level may well have none of those selected. */
MUST_CHECK enum status profiles_select_samples(struct profiles *profiles,
                                               const struct selection *selection,
                                               struct error *err);

#endif
