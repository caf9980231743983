#include "processor/aggregate/metrics.h"

#include "pipeline/report.h"
#include "telemetry/metrics.h"

#define COUNTER(its_name, text, ...)                                                          \
    {                                                                                         \
        .name = (its_name), .help = (text), .type = METRIC_COUNTER, .labels = { __VA_ARGS__ } \
    }

static const struct metric_family samples_in =
    COUNTER("profrelay_aggregate_samples_in_total",
            "Samples that went into the results that were sent.", "processor");
static const struct metric_family samples_out = COUNTER(
    "profrelay_aggregate_samples_out_total", "Samples in the results that were sent.", "processor");
static const struct metric_family bytes_in =
    COUNTER("profrelay_aggregate_bytes_in_total",
            "Bytes of uncompressed OTLP that went into the results that were sent.", "processor");
static const struct metric_family bytes_out =
    COUNTER("profrelay_aggregate_bytes_out_total",
            "Bytes of uncompressed OTLP in the results that were sent.", "processor");
static const struct metric_family early =
    COUNTER("profrelay_aggregate_early_results_total",
            "Times that data left before the end of its window.", "processor", "reason");
static const struct metric_family dropped =
    COUNTER("profrelay_aggregate_dropped_samples_total", "Acknowledged samples that were lost.",
            "processor", "reason");
static const struct metric_family damaged =
    COUNTER("profrelay_aggregate_damaged_records_total",
            "Stored requests that could not be read back.", "processor");

static void add(const struct aggregator *aggregator, const struct metric_family *family,
                const char *reason, uint64_t amount)
{
    metric_add(METRIC(family, aggregator->self->id, reason), (int64_t)amount);
}

void aggregate_count_nothing(const struct aggregator *aggregator)
{
    aggregate_count_sent(aggregator, (struct volume){0}, (struct volume){0});
    add(aggregator, &early, "memory", 0);
    add(aggregator, &early, "storage", 0);
    add(aggregator, &dropped, "refused", 0);
    add(aggregator, &dropped, "shutdown", 0);
    add(aggregator, &dropped, "declined", 0);
    add(aggregator, &damaged, NULL, 0);
}

void aggregate_count_taken(const struct aggregator *aggregator, struct volume in)
{
    report_processed(aggregator->self, in.samples, 0);
}

void aggregate_count_sent(const struct aggregator *aggregator, struct volume in, struct volume out)
{
    report_processed(aggregator->self, 0, out.samples);
    add(aggregator, &samples_in, NULL, in.samples);
    add(aggregator, &samples_out, NULL, out.samples);
    add(aggregator, &bytes_in, NULL, in.bytes);
    add(aggregator, &bytes_out, NULL, out.bytes);
}

void aggregate_count_early(const struct aggregator *aggregator, const char *reason)
{
    add(aggregator, &early, reason, 1);
}

void aggregate_count_dropped(const struct aggregator *aggregator, const char *reason,
                             uint64_t samples)
{
    add(aggregator, &dropped, reason, samples);
}

void aggregate_count_damaged(const struct aggregator *aggregator, uint64_t records)
{
    add(aggregator, &damaged, NULL, records);
}
