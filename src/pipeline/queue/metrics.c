#include "pipeline/queue/metrics.h"

#include "pipeline/queue/internal.h"
#include "telemetry/clock.h"

#define COUNTER(metric, text, ...)                                            \
    {                                                                         \
        .name = (metric), .help = (text), .type = METRIC_COUNTER, .labels = { \
            "exporter",                                                       \
            __VA_ARGS__                                                       \
        }                                                                     \
    }
#define GAUGE(metric, text)                                                 \
    {                                                                       \
        .name = (metric), .help = (text), .type = METRIC_GAUGE, .labels = { \
            "exporter",                                                     \
            "data_type"                                                     \
        }                                                                   \
    }

static const struct metric_family enqueued =
    COUNTER("profrelay_exporter_enqueued_items_total", "Items given to the queue.", "data_type");
static const struct metric_family recovered =
    COUNTER("profrelay_exporter_recovered_items_total", "Items found in the disk queue at start.",
            "data_type");
static const struct metric_family sent =
    COUNTER("profrelay_exporter_sent_items_total", "Items that the backend took.", "data_type");
static const struct metric_family dropped =
    COUNTER("profrelay_exporter_dropped_items_total", "Items given up.", "data_type", "reason");
static const struct metric_family queued =
    GAUGE("profrelay_exporter_queued_items", "Items waiting or in flight.");

static const struct metric_family damaged =
    COUNTER("profrelay_exporter_damaged_records_total",
            "Records of the disk queue that were torn or failed a checksum.", "data_type");
static const struct metric_family partial_successes =
    COUNTER("profrelay_exporter_partial_successes_total",
            "Answers in which the backend warned, or rejected a part.", "data_type");
static const struct metric_family rejected_total =
    COUNTER("profrelay_exporter_rejected_total",
            "Profiles, spans, points or records that partial successes rejected.", "data_type");
static const struct metric_family retries =
    COUNTER("profrelay_exporter_retries_total", "Failed attempts that were retried.", "data_type");
static const struct metric_family halvings =
    COUNTER("profrelay_exporter_halvings_total",
            "Requests cut in half because the backend found them too large.", "data_type");

const struct metric_family exporter_sent_samples =
    COUNTER("otelcol_exporter_sent_profile_samples", "Samples sent to the destination.",
            "server_address", "server_port", "url_path");
static const struct metric_family failed_samples =
    COUNTER("otelcol_exporter_send_failed_profile_samples", "Samples that could not be sent.",
            "server_address", "server_port", "url_path");
static const struct metric_family enqueue_failed_samples =
    COUNTER("otelcol_exporter_enqueue_failed_profile_samples",
            "Samples that the sending queue did not take.", NULL);
static const struct metric_family size =
    GAUGE("otelcol_exporter_queue_size", "Current size of the queue, in its sizer's unit.");
static const struct metric_family capacity =
    GAUGE("otelcol_exporter_queue_capacity", "Capacity of the queue, in its sizer's unit.");
static const struct metric_family in_flight =
    GAUGE("otelcol_exporter_in_flight_requests", "Requests being sent or waiting for a retry.");
static const struct metric_family oldest_age = GAUGE(
    "profrelay_exporter_oldest_queued_age_seconds", "How long the oldest request has been queued.");
static const struct metric_family paused =
    GAUGE("profrelay_exporter_paused", "1 while requests wait for the end of a pause, else 0.");

static struct metric *series(const struct queue_metrics *metrics,
                             const struct metric_family *family)
{
    return METRIC(family, metrics->exporter->id, signals[metrics->signal].name);
}

static const char *label(const char *value)
{
    return value != NULL ? value : "";
}

static struct metric *backend_series(const struct queue_metrics *metrics,
                                     const struct metric_family *family,
                                     const struct exporter_info *info)
{
    if (metrics->signal != SIGNAL_PROFILES) {
        return NULL;
    }
    return METRIC(family, metrics->exporter->id, label(info->server_address),
                  label(info->server_port), label(info->url_path));
}

static struct metric *dropped_series(const struct queue_metrics *metrics, enum drop_reason reason)
{
    return METRIC(&dropped, metrics->exporter->id, signals[metrics->signal].name,
                  drop_reason_name(reason));
}

static void declare_counters(struct queue_metrics *metrics)
{
    static const struct metric_family *const families[] = {&damaged, &partial_successes,
                                                           &rejected_total, &retries, &halvings};

    for (size_t i = 0; i < ARRAY_LEN(families); i++) {
        series(metrics, families[i]);
    }
    for (enum drop_reason reason = 0; reason < DROP_REASON_COUNT; reason++) {
        dropped_series(metrics, reason);
    }
    queue_metrics_enqueue_failed(metrics, 0);
}

void queue_metrics_bind(struct queue_metrics *metrics, const struct component *exporter,
                        enum signal signal, const struct exporter_info *info)
{
    metrics->exporter = exporter;
    metrics->signal = signal;
    metrics->enqueued = series(metrics, &enqueued);
    metrics->recovered = series(metrics, &recovered);
    metrics->sent = series(metrics, &sent);
    metrics->queued = series(metrics, &queued);
    metrics->size = series(metrics, &size);
    metrics->capacity = series(metrics, &capacity);
    metrics->in_flight = series(metrics, &in_flight);
    metrics->sent_samples = backend_series(metrics, &exporter_sent_samples, info);
    metrics->failed_samples = backend_series(metrics, &failed_samples, info);
    declare_counters(metrics);
}

static void enter(struct queue_metrics *metrics, struct metric *counter, uint64_t items)
{
    metric_add(counter, (int64_t)items);
    metric_add(metrics->queued, (int64_t)items);
    metrics->queued_items += items;
}

static void leave(struct queue_metrics *metrics, struct metric *counter, struct metric *collectors,
                  uint64_t items)
{
    metric_add(counter, (int64_t)items);
    metric_add(metrics->queued, -(int64_t)items);
    metrics->queued_items -= items;
    if (collectors != NULL) {
        metric_add(collectors, (int64_t)items);
    }
}

void queue_metrics_enqueued(struct queue_metrics *metrics, uint64_t items)
{
    enter(metrics, metrics->enqueued, items);
}

void queue_metrics_recovered(struct queue_metrics *metrics, uint64_t items)
{
    enter(metrics, metrics->recovered, items);
}

void queue_metrics_sent(struct queue_metrics *metrics, uint64_t items)
{
    leave(metrics, metrics->sent, metrics->sent_samples, items);
}

void queue_metrics_dropped(struct queue_metrics *metrics, uint64_t items, enum drop_reason reason)
{
    metrics->dropped_items += items;
    metrics->last_drop_time = items > 0 ? clock_wall() : metrics->last_drop_time;
    leave(metrics, dropped_series(metrics, reason),
          reason != DROP_DECLINED ? metrics->failed_samples : NULL, items);
}

void queue_metrics_enqueue_failed(struct queue_metrics *metrics, uint64_t items)
{
    if (metrics->signal == SIGNAL_PROFILES) {
        metric_add(METRIC(&enqueue_failed_samples, metrics->exporter->id), (int64_t)items);
    }
}

void queue_metrics_damaged(struct queue_metrics *metrics, uint64_t records)
{
    metric_add(series(metrics, &damaged), (int64_t)records);
}

void queue_metrics_partial_success(struct queue_metrics *metrics, int64_t rejected)
{
    metric_add(series(metrics, &partial_successes), 1);
    metric_add(series(metrics, &rejected_total), MIN(MAX(rejected, 0), INT32_MAX));
}

void queue_metrics_retried(struct queue_metrics *metrics)
{
    metric_add(series(metrics, &retries), 1);
}

void queue_metrics_halved(struct queue_metrics *metrics)
{
    metric_add(series(metrics, &halvings), 1);
}

static int64_t oldest_age_of(const struct sending_queue *queue)
{
    if (list_empty(&queue->entries)) {
        return 0;
    }
    const struct queue_entry *oldest = CONTAINER_OF(queue->entries.next, struct queue_entry, link);

    return (int64_t)(clock_wall() / SECOND) - (int64_t)(oldest->record.arrival / SECOND);
}

static int64_t is_paused(const struct sending_queue *queue)
{
    LIST_FOR_EACH (member, &queue->turns) {
        if (TENANT_OF(member)->pause.active && TENANT_OF(member)->entries > 0) {
            return true;
        }
    }
    return false;
}

/* A queue shares its gauges with those of its exporter's other storages, and the highest counts. */
static void refresh_gauge(const struct list *queues, const struct metric_family *family,
                          int64_t (*measure)(const struct sending_queue *queue))
{
    metric_family_clear(family);
    LIST_FOR_EACH (member, queues) {
        const struct sending_queue *queue = CONTAINER_OF(member, struct sending_queue, link);

        if (queue->node != NULL) {
            struct metric *gauge = METRIC(family, queue->exporter_id, signals[queue->signal].name);
            int64_t value = measure(queue);

            metric_set(gauge, MAX(metric_value(gauge), value));
        }
    }
}

void queue_metrics_refresh(const struct runtime *runtime)
{
    refresh_gauge(&runtime->queues, &oldest_age, oldest_age_of);
    refresh_gauge(&runtime->queues, &paused, is_paused);
}

const char *drop_reason_name(enum drop_reason reason)
{
    static const char *const names[] = {
        [DROP_DECLINED] = "queue_full", [DROP_REFUSED] = "refused",
        [DROP_TOO_LARGE] = "too_large", [DROP_TOO_OLD] = "too_old",
        [DROP_GAVE_UP] = "gave_up",     [DROP_SENDER_LEFT] = "sender_left",
        [DROP_DAMAGED] = "damaged",     [DROP_SHUTDOWN] = "shutdown",
        [DROP_RETURNED] = "returned",
    };

    return names[reason];
}
