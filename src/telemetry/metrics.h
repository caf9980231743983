/* Keeps the process's counters and gauges. Any thread may call. They survive a reload. */
#ifndef TELEMETRY_METRICS_H
#define TELEMETRY_METRICS_H

#include "base/slice.h"

enum {
    METRIC_MAX_LABELS = 4,
    METRIC_MAX_SERIES = 1000, /* In one family. */
    METRIC_MAX_VALUE = 256,   /* Bytes of a label's value; the rest is cut. */
};

/* A static constant, beside the code that counts. */
struct metric_family {
    const char *name;
    const char *help;
    enum { METRIC_COUNTER, METRIC_GAUGE } type;
    const char *labels[METRIC_MAX_LABELS];
};

/* The series with these label values, one for each of the family's labels; an empty one is left
 * out. It appears at first use and lives for ever. Never NULL: a family has a bounded number of
 * series, and further values share one. Finding a known series takes a hash and no lock. */
struct metric *metric_series(const struct metric_family *family, const char *const values[]);

#define METRIC(family, ...) metric_series(family, (const char *[METRIC_MAX_LABELS]){__VA_ARGS__})

void metric_add(struct metric *metric, int64_t amount);
void metric_set(struct metric *metric, int64_t value);
int64_t metric_value(const struct metric *metric);

/* For the gauge of something that is gone: readers pass over it until it is set again. */
void metric_hide(struct metric *metric);

/* One series, as a reader sees it. */
struct metric_reading {
    const struct metric_family *family;
    const char *const *values; /* One for each label; NULL for the series of the overflow. */
    int64_t value;
};

/* Visits every series, family by family, in the order of first use. Loop only. */
void metrics_visit(void (*visit)(void *context, const struct metric_reading *reading),
                   void *context);

#endif
