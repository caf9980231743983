#include "pipeline/job/metrics.h"

#include <stdio.h>

#include "pipeline/job/job.h"
#include "pipeline/refusals.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

/* What a refused sender is asked to wait, unless a backend has asked for more. */
#define RETRY_DELAY (1 * SECOND)

enum { MAX_COUNTED_TYPES = 16 };

#define SAMPLES(outcome, text)                                                  \
    {                                                                           \
        .name = "otelcol_receiver_" outcome "_profile_samples", .help = (text), \
        .type = METRIC_COUNTER, .labels = {                                     \
            "receiver",                                                         \
            "transport",                                                        \
            "sample_type"                                                       \
        }                                                                       \
    }

static const struct metric_family accepted_samples =
    SAMPLES("accepted", "Samples pushed into the pipeline.");
static const struct metric_family refused_samples =
    SAMPLES("refused", "Samples that could not be pushed into the pipeline.");
static const struct metric_family failed_samples =
    SAMPLES("failed", "Samples lost to an internal error.");
static const struct metric_family requests = {.name = "profrelay_requests_total",
                                              .help = "Requests that were accepted.",
                                              .type = METRIC_COUNTER,
                                              .labels = {"receiver", "signal", "revision"}};
static const struct metric_family refusals = {.name = "profrelay_refusals_total",
                                              .help = "Requests that were refused.",
                                              .type = METRIC_COUNTER,
                                              .labels = {"receiver", "transport", "reason"}};

void job_declare_metrics(const struct component *receiver, const char *transport)
{
    for (enum status status = STATUS_OK + 1; status <= STATUS_SYSTEM; status++) {
        METRIC_DECLARE(&refusals, receiver->id, transport, status_name(status));
    }
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (receiver->signals & 1U << signal) {
            METRIC_DECLARE(&requests, receiver->id, signals[signal].name,
                           signal == SIGNAL_PROFILES ? revision_names[REVISION_CURRENT] : "");
        }
    }
}

static void count_refusal(struct component *receiver, const struct sender *sender,
                          struct job_result *result)
{
    const char *reason = status_name(result->error.status);

    if (result->retryable && result->retry_after == 0) {
        result->retry_after = RETRY_DELAY;
    }
    metric_add(METRIC(&refusals, receiver->id, sender->transport, reason), 1);
    refusals_note(receiver->id, sender, &result->error);
    log_warn(&receiver->log, "Refused a request.", LOG_STRING("reason", reason),
             LOG_STRING("error", result->error.message), LOG_SLICE("sender", sender->host));
}

void job_refuse(struct component *receiver, const struct sender *sender, const struct error *why,
                struct job_result *result)
{
    *result = (struct job_result){.error = *why,
                                  .retryable = why->status == STATUS_NO_MEMORY ||
                                               why->status == STATUS_UNAVAILABLE};
    count_refusal(receiver, sender, result);
}

static void count_samples(const struct job_work *work, bool accepted)
{
    const char *receiver = work->receiver->id;
    const char *transport = work->request->sender.transport;
    const struct totals *totals = &work->totals;

    for (uint32_t i = 0; i < totals->len; i++) {
        const struct total *total = &totals->at[i];
        int64_t samples = (int64_t)total->samples;
        char type[METRIC_MAX_VALUE] = "<other>";

        if (i < MAX_COUNTED_TYPES) {
            snprintf(type, sizeof type, SLICE_FMT ":" SLICE_FMT,
                     SLICE_ARG(total->type.len > 0 ? total->type : SLICE("<unset>")),
                     SLICE_ARG(total->unit.len > 0 ? total->unit : SLICE("<unset>")));
        }
        metric_add(METRIC(&accepted_samples, receiver, transport, type), accepted ? samples : 0);
        metric_add(METRIC(&refused_samples, receiver, transport, type), accepted ? 0 : samples);
        metric_add(METRIC(&failed_samples, receiver, transport, type), 0);
    }
}

static const char *revision_label(const struct job_work *work)
{
    enum revision revision = work->result.revision;

    if (work->request->signal != SIGNAL_PROFILES) {
        return "";
    }
    return revision != REVISION_AUTO ? revision_names[revision] : "ambiguous";
}

void job_count(struct job_work *work)
{
    struct job_result *result = &work->result;

    count_samples(work, result->error.status == STATUS_OK);
    if (result->error.status != STATUS_OK) {
        count_refusal(work->receiver, &work->request->sender, result);
        return;
    }
    metric_add(METRIC(&requests, work->receiver->id, signals[work->request->signal].name,
                      revision_label(work)),
               1);
}
