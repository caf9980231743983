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

/* Makes a counter appear, at 0. Prometheus's increase() misses the event that creates a series, so
 * a component does this at its start for every series that it can foresee. */
#define METRIC_DECLARE(...) ((void)METRIC(__VA_ARGS__))

void metric_add(struct metric *metric, int64_t amount);
void metric_set(struct metric *metric, int64_t value);
int64_t metric_value(const struct metric *metric);

/* For the gauge of something that is gone: readers pass over it until it is set again. */
void metric_hide(struct metric *metric);
/* Zeroes and hides all its series, before those that remain are set again. */
void metric_family_clear(const struct metric_family *family);

/* One series, as a reader sees it. */
struct metric_reading {
    const struct metric_family *family;
    const char *const *values; /* One for each label; NULL for the series of the overflow. */
    int64_t value;
};

typedef void metric_visitor(void *context, const struct metric_reading *reading);

/* Visits every series, family by family, in the order of first use. Loop only. */
void metrics_visit(metric_visitor *visit, void *context);

/* What stands for a peer's text as a label's value: its head, or a mark if that is not UTF-8. */
struct slice metric_label_value(struct slice text);

#endif
