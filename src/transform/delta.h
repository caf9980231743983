/* Turns profiles that count from a process's start into what was added since an earlier one. */
#ifndef TRANSFORM_DELTA_H
#define TRANSFORM_DELTA_H

#include "profile/model.h"

/* The weight of one sample type, stack and set of attributes. The key is from sample_key(). */
struct tally {
    uint64_t key;
    int64_t weight;
};

/* What a source had counted at some time. The zeroed baseline means that nothing is known. */
struct baseline {
    const struct tally *at;
    uint32_t len;
    uint64_t time;
};

typedef bool cumulative_test(struct slice sample_type);

struct subtraction {
    cumulative_test *is_cumulative;
    struct baseline before;
    uint64_t now;         /* Stands in for a Profile's time if it has none. It is not 0. */
    struct arena *arena;  /* For `after`. */
    bool has_stable_keys; /* In both baselines, so that they can be stored. */
    bool is_same_source;  /* The caller knows it, so the counts are never taken to have fallen. */

    /* The results. */
    struct baseline after; /* The next subtraction's `before`. It may be `before` itself. */
    bool fell;             /* The counts cannot have grown out of `before`. */
};

/* Leaves in each cumulative Profile of a valid model only what it has gained since `before`, with
 * the time and duration of that span. With nothing known it leaves no samples, and if the counts
 * fell it leaves all of them. No value becomes negative. A model that counts nothing at all says
 * nothing of a source that did. The model needs compacting afterwards. */
MUST_CHECK enum status profiles_subtract(struct profiles *profiles, struct subtraction *subtraction,
                                         struct error *err);

#endif
