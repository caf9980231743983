/* Puts one request into the groups of its services, in the two steps of transform/aggregate/sum.h.
 */
#ifndef PROCESSOR_AGGREGATE_STAGING_H
#define PROCESSOR_AGGREGATE_STAGING_H

#include "processor/aggregate/aggregator.h"

struct staging {
    struct aggregator *aggregator;
    struct staged_part *parts; /* One for each service. */
    uint32_t part_count;
    struct volume in;
    struct receipt *receipt; /* NULL if nothing keeps track of the request. */
};

/* On any thread. `staging` starts zeroed but for its aggregator, and needs staging_end() even if
 * this fails. With `is_tracked` it gets a receipt. */
MUST_CHECK enum status staging_begin(struct staging *staging, const struct origin *origin,
                                     const struct profiles *profiles, bool is_tracked,
                                     struct changes *changes, struct error *err);

/* From here on the request counts. */
void staging_commit(struct staging *staging, bool was_observed);

/* Discards the request unless it was committed, and lets go of the receipt. */
void staging_end(struct staging *staging);

#endif
