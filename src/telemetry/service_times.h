/* Remembers when each service last sent a profile. Services come and go, so unlike other series
 * these are forgotten. Any thread may call. Times are by clock_wall(). */
#ifndef TELEMETRY_SERVICE_TIMES_H
#define TELEMETRY_SERVICE_TIMES_H

#include "telemetry/metrics.h"

enum { MAX_SERVICE_TIMES = 1000 };

/* Takes many names at once, since each call takes a lock. */
void service_times_note(const struct slice *names, size_t count, uint64_t now);

/* Visits each service's series, and then the counter of those that found no room. */
void service_times_visit(uint64_t now, metric_visitor *visit, void *context);

#endif
