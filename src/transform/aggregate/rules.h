/* Decides what a sum leaves out, so that the profiles of a service's replicas become one. */
#ifndef TRANSFORM_AGGREGATE_RULES_H
#define TRANSFORM_AGGREGATE_RULES_H

#include "base/slice.h"

/* Each is an attribute's key, or the start of one and then a `*`. */
struct key_patterns {
    const char *const *at;
    uint32_t len;
};

struct sum_rules {
    struct key_patterns drop; /* Beside the keys that name an instance. */
    struct key_patterns keep; /* Wins over those and over `drop`. */
    bool drops_links;
    /* Another sum follows, so it is left to that one to add up the levels of the processes. */
    bool is_partial;
    uint32_t source; /* For KEY_AGGREGATOR. */
};

/* Whether a key is kept whatever the rules say, since it tells services or profile types apart. */
bool sum_key_always_stays(struct slice key);

bool sum_rules_drop(const struct sum_rules *rules, struct slice key);

#endif
