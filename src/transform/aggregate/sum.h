/* Adds up the profiles of many requests, in memory that follows their distinct samples.
 *
 * Adding takes two steps, so that a request counts wholly or not at all. Staging does all that
 * takes time or can fail, and yields addends: weights, with the places where they belong. They are
 * then committed or discarded. One thread at a time may stage. Meanwhile one other may commit or
 * discard, without a lock, since the two steps share nothing that changes. */
#ifndef TRANSFORM_AGGREGATE_SUM_H
#define TRANSFORM_AGGREGATE_SUM_H

#include "base/list.h"
#include "profile/changes.h"
#include "transform/aggregate/intern.h"
#include "transform/aggregate/rules.h"
#include "transform/levels.h"

struct sum;

/* The meter, which both threads use, must outlive the sum. NULL if memory is short. */
struct sum *sum_new(struct meter *meter);

/* No addend may be left. Accepts NULL. */
void sum_free(struct sum *sum);

/* One valid model, whose resources may go to several sums. */
struct sum_input {
    const struct profiles *profiles;
    const struct sum_rules *rules;
    uint64_t sender; /* As for levels_owner(). */
    uint64_t now;
    struct changes *changes;
    struct arena *scratch; /* sum_stage() takes from it too. */

    /* Filled by sum_input_prepare(). */
    struct interner interner;
    bool *is_dropped; /* By attribute. */
    struct index_list key;
    struct level_owner owner; /* Of the resource at hand. */
};

MUST_CHECK enum status sum_input_prepare(struct sum_input *input, struct error *err);

/* Stages the resources at these positions in the model. Even if it fails, it may have appended to
 * `addends`. A sum that has run out of memory keeps what it has, but takes nothing more. */
MUST_CHECK enum status sum_stage(struct sum *sum, struct sum_input *input, struct indices resources,
                                 struct list *addends, struct error *err);

/* Both empty the list, which holds what one call of sum_stage() has yielded. */
void sum_commit(struct sum *sum, struct list *addends);
void sum_discard(struct sum *sum, struct list *addends);

/* Appends what has been committed to a valid model, which then needs compacting and shares texts
 * with the sum. Nobody may stage or commit meanwhile. */
MUST_CHECK enum status sum_read(struct sum *sum, struct profiles *profiles, struct error *err);

#endif
