#include "pipeline/report.h"

#include <pthread.h>

#include "base/hash.h"
#include "os/lock.h"
#include "pipeline/queue/metrics.h"
#include "profile/semconv.h"
#include "telemetry/clock.h"
#include "telemetry/service_times.h"

/* A producer repeats its faults in every request; the log need not. */
#define LOG_INTERVAL (600 * SECOND)
enum { LOG_SLOTS = 1024 };

static const struct metric_family findings_total = {
    .name = "profrelay_findings_total",
    .help = "Breaches of each rule in the requests received.",
    .type = METRIC_COUNTER,
    .labels = {"rule"}};

static const struct metric_family changes_total[] = {
    [CHANGE_ADDED] = {.name = "profrelay_enriched_total",
                      .help = "Missing metadata that was added.",
                      .type = METRIC_COUNTER,
                      .labels = {"key"}},
    [CHANGE_SHAPED] =
        {.name = "profrelay_shaped_total",
         .help = "What was changed, approximated or left out to suit a backend or format.",
         .type = METRIC_COUNTER,
         .labels = {"change"}},
    [CHANGE_REMOVED] = {.name = "profrelay_removed_total",
                        .help = "What processors removed, edited or redacted.",
                        .type = METRIC_COUNTER,
                        .labels = {"change"}},
};

static const struct metric_family processor_incoming = {.name = "otelcol_processor_incoming_items",
                                                        .help = "Samples passed to the processor.",
                                                        .type = METRIC_COUNTER,
                                                        .labels = {"processor", "otel_signal"}};

static const struct metric_family processor_outgoing = {.name = "otelcol_processor_outgoing_items",
                                                        .help =
                                                            "Samples emitted from the processor.",
                                                        .type = METRIC_COUNTER,
                                                        .labels = {"processor", "otel_signal"}};

/* Whether the subject has gone unlogged for long enough. Two subjects that share a slot are
 * logged more often, which the log's own rate limit bounds. */
static bool is_due(const void *kind, struct slice detail)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        uint64_t subject;
        int64_t quiet_until;
    } slots[LOG_SLOTS];

    uint64_t subject = hash_mix(hash_bytes(detail), (uintptr_t)kind);
    size_t at = subject % LOG_SLOTS;
    int64_t now = clock_steady();

    SCOPED_LOCK(&lock);
    bool due = slots[at].subject != subject || now >= slots[at].quiet_until;

    if (due) {
        slots[at].subject = subject;
        slots[at].quiet_until = now + LOG_INTERVAL;
    }
    return due;
}

void report_declare_metrics(void)
{
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        METRIC_DECLARE(&findings_total, rules[rule].id);
    }
}

void report_findings(const struct component *receiver, const struct sender *sender,
                     const struct findings *findings)
{
    struct slice producer;
    struct slice file;

    /* A sender may be a file's path. The files of one directory count as one producer. */
    slice_cut_last(sender->host, '/', &producer, &file);
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        const struct finding *finding = &findings->of[rule];
        const struct rule_info *info = &rules[rule];

        if (finding->count == 0) {
            continue;
        }
        metric_add(METRIC(&findings_total, info->id), (int64_t)finding->count);
        if (is_due(info, producer)) {
            LOG_AT(info->must ? LEVEL_WARN : LEVEL_INFO, &receiver->log,
                   info->must ? "A request breaks a rule." : "A request was tidied.",
                   LOG_STRING("rule", info->id), LOG_INT("count", finding->count),
                   LOG_STRING("path", finding->path), LOG_STRING("finding", finding->message),
                   LOG_STRING("repair", info->repair), LOG_SLICE("sender", sender->host), {0});
        }
    }
}

void report_changes(const struct log_source *source, const struct changes *changes)
{
    static const char *const messages[] = {
        [CHANGE_ADDED] = "Added missing metadata.",
        [CHANGE_SHAPED] = "Shaped a request for its backend.",
        [CHANGE_REMOVED] = "Edited a request as configured.",
    };

    VECTOR_FOR_EACH (change, *changes) {
        const struct change_kind *kind = change->kind;

        metric_add(METRIC(&changes_total[kind->class], kind->name),
                   (int64_t)MIN(change->count, INT64_MAX));
        if (is_due(kind, slice_from_string(source != NULL ? source->id : NULL))) {
            log_info(source, messages[kind->class], LOG_STRING("change", kind->name),
                     LOG_INT("count", change->count), LOG_STRING("meaning", kind->sentence));
        }
    }
}

void report_services(const struct profiles *profiles, uint64_t arrival)
{
    struct slice names[128];
    size_t count = 0;

    VECTOR_FOR_EACH (resource, profiles->resources) {
        const struct value *name = key_values_find(&resource->attributes, SLICE(KEY_SERVICE_NAME));

        if (name != NULL && name->kind == VALUE_STRING && name->string.len > 0) {
            names[count++] = name->string;
        }
        if (count == ARRAY_LEN(names)) {
            service_times_note(names, count, arrival);
            count = 0;
        }
    }
    if (count > 0) {
        service_times_note(names, count, arrival);
    }
}

void report_inspected(const struct component *exporter, uint64_t samples)
{
    metric_add(METRIC(&exporter_sent_samples, exporter->id, "", "", ""), (int64_t)samples);
}

void report_processed(const struct component *processor, uint64_t samples_in, uint64_t samples_out)
{
    metric_add(METRIC(&processor_incoming, processor->id, "profiles"), (int64_t)samples_in);
    metric_add(METRIC(&processor_outgoing, processor->id, "profiles"), (int64_t)samples_out);
}
