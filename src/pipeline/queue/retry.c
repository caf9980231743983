/* What follows from a backend's answer: the call is done, tried again, halved or dropped, and its
 * tenant may pause. docs/operations.md has the same as a table. */
#include "base/number.h"
#include "config/scalar.h"
#include "http/grpc.h"
#include "pipeline/queue/consumer.h"
#include "telemetry/clock.h"

#define HURRIED_WAIT (250 * MILLISECOND)

static int64_t next_wait(const struct sending_queue *queue, struct backoff *backoff)
{
    const struct retry_settings *retry = &queue_settings(queue)->retry_on_failure;
    struct backoff_settings settings = {.initial_interval = retry->initial_interval,
                                        .multiplier = retry->multiplier,
                                        .randomization_factor = retry->randomization_factor,
                                        .max_interval = retry->max_interval};
    int64_t wait = backoff_next(backoff, &settings, random_fraction());

    return queue->hurried ? MIN(wait, HURRIED_WAIT) : wait;
}

/* When the call's `max_elapsed_time` is over. It starts with the call's own first attempt. Data
 * that its sender keeps has no such limit, but is not worth holding up a shutdown for. */
static int64_t expiry_of(const struct consumer *consumer)
{
    int64_t limit = queue_settings(consumer->queue)->retry_on_failure.max_elapsed_time;

    if (call_is_kept(consumer->call)) {
        return consumer->queue->draining ? 0 : INT64_MAX;
    }
    return limit > 0 && consumer->first_attempt != 0
               ? saturating_add(consumer->first_attempt, limit)
               : INT64_MAX;
}

/* A sender that waits still has its data, so it is told as soon as no attempt can come in time. */
static bool is_too_late_for_sender(const struct consumer *consumer, int64_t attempt_at, int64_t now)
{
    const struct retry_settings *retry = &queue_settings(consumer->queue)->retry_on_failure;
    int64_t deadline = consumer_deadline(consumer);
    int64_t start = consumer->first_attempt != 0 ? consumer->first_attempt : now;

    return call_is_awaited(consumer->call) &&
           (!retry->enabled || (deadline != 0 && attempt_at > deadline) ||
            (retry->max_elapsed_time > 0 && attempt_at - start > retry->max_elapsed_time));
}

bool consumer_pass_pause(struct consumer *consumer)
{
    struct tenant_pause *pause = &consumer->tenant->pause;

    if (!pause->active) {
        return true;
    }
    int64_t now = clock_steady();
    if (now >= pause->until && pause->probe == NULL) {
        /* The consumers take turns, in case it is this call that the backend objects to. */
        list_remove(&consumer->link);
        list_append(&consumer->tenant->consumers, &consumer->link);
        pause->probe = consumer;
        return true;
    }
    int64_t expiry = expiry_of(consumer);
    if (now >= expiry ||
        (now < pause->until && is_too_late_for_sender(consumer, pause->until, now))) {
        struct job_result failure = pause->cause;

        failure.retry_after = MAX(pause->demanded_until - now, 0);
        consumer_drop(consumer, DROP_GAVE_UP, &failure);
        return false;
    }
    consumer->state = CONSUMER_PAUSED;
    if (expiry != INT64_MAX) {
        timer_start(&consumer->timer, expiry - now);
    }
    if (now < pause->until) {
        timer_start(&pause->timer, pause->until - now);
    }
    return false;
}

/* Calls that were in flight together fail together, so only the first and the probes lengthen the
 * backoff. */
static void pause_tenant(struct sending_queue *queue, struct tenant *tenant,
                         const struct job_result *cause, bool was_probe)
{
    struct tenant_pause *pause = &tenant->pause;
    int64_t now = clock_steady();

    /* The exporter's own warning never comes while the calls of other tenants succeed. */
    if (!pause->active && cause->destination_at_fault &&
        (tenant->headers.len > 0 || queue->tenants.count > 1)) {
        log_warn(queue_log(queue), "The backend refuses a tenant. Its data is kept and retried.",
                 LOG_STRING("error", cause->error.message), TENANT_FIELD(tenant));
    }
    if (cause->retry_after > 0) {
        pause->demanded_until = MAX(pause->demanded_until, now + cause->retry_after);
        pause->until = MAX(pause->until, pause->demanded_until);
    } else if (!pause->active || was_probe) {
        int64_t wait = next_wait(queue, &pause->backoff);

        pause->until = MAX(pause->until, now + wait);
    }
    pause->active = true;
    pause->cause = *cause;
    timer_start(&pause->timer, pause->until - now);
}

/* A probe's answer ends the pause, unless it renews it or a demand to wait has come in the
 * meantime. */
static void update_pause(struct consumer *consumer, const struct job_result *cause)
{
    struct sending_queue *queue = consumer->queue;
    struct tenant_pause *pause = &consumer->tenant->pause;
    bool was_probe = pause->probe == consumer;

    if (was_probe) {
        pause->probe = NULL;
    }
    if (cause != NULL) {
        pause_tenant(queue, consumer->tenant, cause, was_probe);
    } else if (was_probe && clock_steady() >= pause->until) {
        if (pause->cause.error.status == STATUS_TOO_LARGE) {
            queue->learned = (struct learned_limit){0}; /* Those refusals were not about size. */
        }
        pause->active = false;
        pause->backoff = (struct backoff){0};
        consumers_resume(consumer->tenant);
    }
}

static void retry_or_give_up(struct consumer *consumer, const struct job_result *failure)
{
    struct sending_queue *queue = consumer->queue;
    const struct tenant *tenant = consumer->tenant;
    int64_t now = clock_steady();
    int64_t expiry = expiry_of(consumer);
    int64_t wait = next_wait(queue, &consumer->backoff);
    int64_t attempt_at = MAX(now + wait, tenant->pause.active ? tenant->pause.until : 0);
    char text[DURATION_TEXT_SIZE];

    if (!queue_settings(queue)->retry_on_failure.enabled || now >= expiry ||
        is_too_late_for_sender(consumer, attempt_at, now)) {
        consumer_drop(consumer, DROP_GAVE_UP, failure);
        return;
    }
    queue_metrics_retried(&queue->metrics);
    log_info(queue_log(queue), "Exporting failed. Will retry the request after interval.",
             LOG_STRING("error", failure->error.message),
             LOG_STRING("interval", duration_format((attempt_at - now + MILLISECOND / 2) /
                                                        MILLISECOND * MILLISECOND,
                                                    text)),
             TENANT_FIELD(tenant));
    /* The backend may object to this call alone, as a firewall does to certain words. If such
     * calls kept their consumers, enough of them would stop the tenant for good. */
    if (failure->destination_at_fault && tenant->pause.active && tenant_has_calls_waiting(tenant)) {
        consumer_make_way(consumer);
    } else {
        timer_start(&consumer->timer, queue_stopped(queue) ? 0 : MIN(wait, expiry - now));
    }
}

static void learn_limit(struct sending_queue *queue, uint64_t refused_size)
{
    if (learned_limit_lower(&queue->learned, refused_size, clock_steady())) {
        queue->generation++;
        log_info(queue_log(queue), "The backend found a request too large; sending smaller ones.",
                 LOG_INT("refused_bytes", refused_size),
                 LOG_INT("max_request_bytes", queue->learned.bytes));
    }
}

static bool has_halves(const struct queue_call *call)
{
    return call->message.samples > 1 || call->entry->next_merged != NULL;
}

/* No backend has a limit of a few KiB, so one that finds a single small sample too large is at
 * fault, and stays so until it takes something. */
static bool refuses_every_size(const struct consumer *consumer)
{
    const struct tenant_pause *pause = &consumer->tenant->pause;
    const struct queue_call *call = consumer->call;

    return !call_is_awaited(call) &&
           ((!has_halves(call) && call->message.plain_size < LEARNED_LIMIT_MIN) ||
            (pause->active && pause->cause.error.status == STATUS_TOO_LARGE));
}

static void on_too_large(struct consumer *consumer, struct job_result *failure)
{
    struct sending_queue *queue = consumer->queue;
    struct queue_call *call = consumer->call;
    const struct record *message = &call->message;
    bool contradicted = learned_limit_contradicted(&queue->learned, message->plain_size);

    if ((contradicted || failure->destination_at_fault) && !has_halves(call) &&
        queue_settings(queue)->retry_on_failure.enabled) {
        failure->error.status = STATUS_UNAVAILABLE;
        failure->retryable = true;
        retry_or_give_up(consumer, failure);
        return;
    }
    if (queue->signal != SIGNAL_PROFILES) {
        consumer_drop(consumer, DROP_TOO_LARGE, failure);
        return;
    }
    if (!contradicted && has_halves(call)) {
        learn_limit(queue, message->plain_size);
    }
    queue_metrics_halved(&queue->metrics);
    if (call->entry->next_merged != NULL) {
        call_halve_entries(queue, call);
    } else {
        call->refused_size = message->plain_size;
        call->refused_samples = message->samples;
    }
    consumer_put_back(consumer);
}

static void on_sent(struct consumer *consumer, const struct send_result *result)
{
    struct sending_queue *queue = consumer->queue;

    if (result->unrecognised) {
        log_warn(queue_log(queue),
                 "The backend's answer is not an OTLP one. The request counts as sent.",
                 LOG_STRING("answer", result->message));
    } else if (result->rejected != 0 || result->message[0] != '\0') {
        queue_metrics_partial_success(&queue->metrics, result->rejected);
        log_warn(queue_log(queue), "Partial success response",
                 LOG_STRING("message", result->message), LOG_INT("rejected", result->rejected));
    }
    update_pause(consumer, NULL);
    learned_limit_taken(&queue->learned, consumer->call->message.plain_size);
    queue_health_succeeded(&queue->health,
                           result->unrecognised || result->rejected > 0 ? result->message : NULL);
    consumer_sent(consumer);
}

/* Logs any advice for the refusal, and returns what the preset makes of it. */
static enum refusal_class classify_by_preset(struct sending_queue *queue,
                                             const struct send_result *result)
{
    enum backend backend = queue_settings(queue)->backend;
    struct refusal refusal = {.grpc_code = result->http_status == 0 ? result->grpc_code : 0,
                              .http_status = result->http_status,
                              .message = slice_from_string(result->message)};
    const char *advice = queue->signal == SIGNAL_PROFILES ? preset_advice(backend, &refusal) : NULL;

    if (advice != NULL && advice != queue->health.advice_given) {
        queue->health.advice_given = advice;
        log_warn(queue_log(queue), "The backend's refusal is a known one.",
                 LOG_STRING("error", result->message), LOG_STRING("advice", advice));
    }
    return preset_of(backend)->classify != NULL ? preset_of(backend)->classify(&refusal)
                                                : REFUSAL_USUAL;
}

static struct job_result failure_of(const struct send_result *result, enum send_result_kind kind)
{
    struct job_result failure = {
        .grpc_code = result->grpc_code,
        .retryable =
            kind == SEND_RETRY ||
            (kind == SEND_PAUSE && grpc_code_retryable((enum grpc_code)result->grpc_code, false)),
        .destination_at_fault = kind == SEND_PAUSE,
        .retry_after = result->retry_after};

    error_format(&failure.error, kind == SEND_TOO_LARGE ? STATUS_TOO_LARGE : STATUS_UNAVAILABLE,
                 "%s", result->message);
    return failure;
}

void consumer_handle_result(struct consumer *consumer, const struct send_result *result)
{
    struct sending_queue *queue = consumer->queue;

    if (result->kind == SEND_SENT) {
        on_sent(consumer, result);
        return;
    }
    enum refusal_class refusal_class = classify_by_preset(queue, result);
    enum send_result_kind kind =
        refusal_class == REFUSAL_RETRY && result->kind == SEND_REFUSED ? SEND_RETRY : result->kind;
    struct job_result failure = failure_of(result, kind);

    /* Senders that wait hear of the destination's fault at once: there is no data to keep for them.
     */
    if (kind == SEND_PAUSE && call_is_awaited(consumer->call)) {
        kind = SEND_REFUSED;
    }
    if (kind == SEND_TOO_LARGE) {
        failure.destination_at_fault = refuses_every_size(consumer);
    }
    /* A backend that a reload has replaced must not pause its successor. */
    bool pauses = consumer->exporter == queue->node->exporter && kind != SEND_REFUSED &&
                  (failure.destination_at_fault || (kind == SEND_RETRY && result->retry_after > 0));

    queue_health_failed(&queue->health, result->message);
    update_pause(consumer, pauses ? &failure : NULL);
    if (kind == SEND_TOO_LARGE) {
        on_too_large(consumer, &failure);
    } else if (kind == SEND_REFUSED) {
        consumer_drop(consumer, refusal_class == REFUSAL_TOO_OLD ? DROP_TOO_OLD : DROP_REFUSED,
                      &failure);
    } else {
        retry_or_give_up(consumer, &failure);
    }
}
