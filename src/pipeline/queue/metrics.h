/* Keeps the counters of one exporter's queue. They change on the loop alone, and always balance:
 *
 *     enqueued + recovered = sent + queued + dropped
 */
#ifndef PIPELINE_QUEUE_METRICS_H
#define PIPELINE_QUEUE_METRICS_H

#include "pipeline/exporter.h"
#include "telemetry/metrics.h"

enum drop_reason {
    DROP_DECLINED,    /* The queue could not take a request that another exporter took. */
    DROP_REFUSED,     /* The backend refused it for good. */
    DROP_TOO_LARGE,   /* The backend's limit, and no way to cut it further. */
    DROP_TOO_OLD,     /* Outside the backend's time window. */
    DROP_GAVE_UP,     /* No retry was left. */
    DROP_SENDER_LEFT, /* The sender that waited for the result has gone, unanswered. */
    DROP_RETURNED,    /* Its sender keeps it, and will send it again. */
    DROP_DAMAGED,     /* It could not be read back from the disk. */
    DROP_SHUTDOWN,    /* The deadline passed. */
    DROP_REASON_COUNT
};

struct queue_metrics {
    const struct component *exporter;
    enum signal signal;
    uint64_t queued_items, dropped_items;
    uint64_t last_drop_time; /* By clock_wall(); 0 if there was none. */
    struct metric *enqueued, *recovered, *sent, *queued;
    struct metric *size, *capacity, *in_flight;
    struct metric *sent_samples, *failed_samples; /* The Collector's; NULL but for profiles. */
};

extern const struct metric_family exporter_sent_samples;

/* On a zeroed struct, and again when a reload brings a new exporter. */
void queue_metrics_bind(struct queue_metrics *metrics, const struct component *exporter,
                        enum signal signal, const struct exporter_info *info);

void queue_metrics_enqueued(struct queue_metrics *metrics, uint64_t items);
void queue_metrics_recovered(struct queue_metrics *metrics, uint64_t items);
void queue_metrics_sent(struct queue_metrics *metrics, uint64_t items);
void queue_metrics_dropped(struct queue_metrics *metrics, uint64_t items, enum drop_reason reason);

/* These stand outside the balance. */
void queue_metrics_enqueue_failed(struct queue_metrics *metrics, uint64_t items);
void queue_metrics_damaged(struct queue_metrics *metrics, uint64_t records);
void queue_metrics_partial_success(struct queue_metrics *metrics, int64_t rejected);
void queue_metrics_retried(struct queue_metrics *metrics);
void queue_metrics_halved(struct queue_metrics *metrics);

/* Sets the gauges that are worked out only for a reader: each queue's age and pause. */
void queue_metrics_refresh(const struct runtime *runtime);

const char *drop_reason_name(enum drop_reason reason);

#endif
