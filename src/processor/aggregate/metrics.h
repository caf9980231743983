/* Counts what the aggregate processor takes, sends and loses. */
#ifndef PROCESSOR_AGGREGATE_METRICS_H
#define PROCESSOR_AGGREGATE_METRICS_H

#include "processor/aggregate/aggregator.h"

/* Makes the series appear at 0, so that Prometheus sees their first increase. */
void aggregate_count_nothing(const struct aggregator *aggregator);

void aggregate_count_taken(const struct aggregator *aggregator, struct volume in);
/* A result has been taken. `in` is what it was made of. */
void aggregate_count_sent(const struct aggregator *aggregator, struct volume in, struct volume out);
void aggregate_count_early(const struct aggregator *aggregator, const char *reason);
void aggregate_count_dropped(const struct aggregator *aggregator, const char *reason,
                             uint64_t samples);
void aggregate_count_damaged(const struct aggregator *aggregator, uint64_t records);

#endif
