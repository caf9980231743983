/* Makes a closed window into one request, and sends that down the rest of the pipeline. */
#include "pipeline/job/job.h"
#include "pipeline/report.h"
#include "processor/aggregate/aggregator.h"
#include "processor/aggregate/metrics.h"
#include "profile/compact/compact.h"
#include "telemetry/clock.h"
#include "transform/aggregate/arrange.h"
#include "transform/aggregate/fold.h"
#include "transform/prune.h"

static const struct backoff_settings retry_settings = {.initial_interval = 100 * MILLISECOND,
                                                       .multiplier = 1.5,
                                                       .randomization_factor = 0.2,
                                                       .max_interval = 5 * SECOND};

static void finish(struct window *window, const struct job_result *result)
{
    struct aggregator *aggregator = window->aggregator;

    receipts_settle(aggregator, &window->receipts, result);
    if (window->result != NULL) {
        windows_refund(aggregator, window->result->bytes.len);
        blob_unref(window->result);
    }
    timer_stop(&window->retry);
    window_free(window);
}

static void drop(struct window *window, const struct job_result *result, const char *reason)
{
    const struct aggregator *aggregator = window->aggregator;
    uint64_t lost = job_result_is_temporary(result) ? window->unkept : window->in.samples;

    if (lost > 0) {
        log_error(&aggregator->self->log, "An aggregated window was not taken. Dropping data.",
                  LOG_STRING("error", result->error.message), LOG_INT("dropped_items", lost));
        aggregate_count_dropped(aggregator, reason, lost);
    } else {
        log_info(&aggregator->self->log,
                 aggregator->store != NULL ? "Left a window in the storage."
                                           : "Left a window to its senders, which still have it.",
                 LOG_STRING("error", result->error.message), LOG_INT("items", window->in.samples));
    }
    finish(window, result);
}

void result_give_up(struct window *window, const char *why)
{
    struct job_result result = {.retryable = true};

    error_format(&result.error, STATUS_UNAVAILABLE, "%s", why);
    drop(window, &result, "shutdown");
}

/* A draining exporter gives kept data back at once, so trying that again would never end. The data
 * goes back to its senders, or to the storage for the next configuration or start. But after a
 * reload has removed one exporter of several, the others must not get the stored requests again. */
static void stop_keeping(struct window *window, const struct job_result *refusal)
{
    struct aggregator *aggregator = window->aggregator;

    if (aggregator->store != NULL && window->taken != 0 && aggregator->self->runtime->ready) {
        receipts_settle(aggregator, &window->receipts, &(struct job_result){0});
        window->unkept = window->in.samples;
    } else {
        receipts_settle(aggregator, &window->receipts, refusal);
    }
}

/* Goes on with up to `samples` of the result from `begin` on. */
static void send_piece(struct window *window, uint64_t begin, uint64_t samples)
{
    window->piece =
        (struct sample_range){.begin = begin, .end = MIN(begin + samples, window->out.samples)};
    window->taken = 0;
    timer_start(&window->retry, 0);
}

static void on_refusal(struct window *window, const struct job_result *result)
{
    struct aggregator *aggregator = window->aggregator;
    uint64_t samples = window->piece.end - window->piece.begin;

    /* A queue that took each of the requests may be too small for their sum. */
    if (result->error.status == STATUS_TOO_LARGE && samples > 1) {
        send_piece(window, window->piece.begin, (samples + 1) / 2);
        return;
    }
    if (!job_result_is_temporary(result)) {
        drop(window, result, "refused");
        return;
    }
    if (aggregator->is_draining) {
        stop_keeping(window, result);
    }
    if (aggregator->is_aborted || (aggregator->is_draining && window->unkept == 0)) {
        result_give_up(window, result->error.message);
        return;
    }
    if (window->refusal == STATUS_OK) {
        log_warn(&aggregator->self->log,
                 "An aggregated window was not taken. It is kept, and senders must wait.",
                 LOG_STRING("error", result->error.message));
    }
    pthread_mutex_lock(&aggregator->lock);
    /* For want of memory a request is refused whole, where a full queue costs only its branch. */
    window->refusal =
        result->error.status == STATUS_NO_MEMORY ? STATUS_NO_MEMORY : STATUS_UNAVAILABLE;
    pthread_mutex_unlock(&aggregator->lock);
    window->state = WINDOW_RETRYING;
    int64_t wait = backoff_next(&window->backoff, &retry_settings, random_fraction());

    timer_start(&window->retry, MAX(wait, result->retry_after));
}

static void on_error(struct window *window, const struct error *err)
{
    on_refusal(window,
               &(struct job_result){.error = *err, .retryable = err->status == STATUS_NO_MEMORY});
}

static void on_job_result(void *context, const struct job_result *result)
{
    struct window *window = context;

    if (result->error.status != STATUS_OK) {
        on_refusal(window, result);
        return;
    }
    if (window->piece.end < window->out.samples) {
        send_piece(window, window->piece.end, window->piece.end - window->piece.begin);
        return;
    }
    aggregate_count_sent(window->aggregator, window->in, window->out);
    finish(window, result);
}

/* A Profile without samples goes with the first piece. */
static bool keep_range(struct profile *profile, struct sample_range range, uint64_t *position)
{
    bool has_samples = profile->samples.len > 0;

    KEEP_IF(sample, profile->samples, ++*position > range.begin && *position <= range.end);
    return has_samples ? profile->samples.len > 0 : range.begin == 0;
}

static enum status keep_piece(const struct request *request, struct profiles *profiles,
                              struct error *err)
{
    const struct sample_range *piece = request->prepare_context;
    uint64_t position = 0;

    VECTOR_FOR_EACH (resource, profiles->resources) {
        VECTOR_FOR_EACH (scope, resource->scopes) {
            KEEP_IF(profile, scope->profiles, keep_range(profile, *piece, &position));
        }
        KEEP_IF(scope, resource->scopes, scope->profiles.len > 0);
    }
    KEEP_IF(resource, profiles->resources, resource->scopes.len > 0);
    return profiles_compact(profiles, err);
}

static void describe_request(struct window *window, struct job *job)
{
    struct request *request = job_request(job);
    struct slice headers = window->origin.headers;

    request->sender.transport = window->origin.is_file ? "file" : "aggregate";
    request->sender.source = slice_from_string(window->aggregator->self->id);
    request->decoding =
        (struct decode_options){.format = &protobuf_format, .revision = REVISION_CURRENT};
    request->beside_cpu = window->origin.beside_cpu;
    request->is_kept = !list_empty(&window->receipts);
    request->is_observed = window->was_observed;
    request->held_bytes = &window->aggregator->held_bytes;
    request->taken = &window->taken;
    request->can_be_cut = window->taken == 0 && window->piece.end - window->piece.begin > 1;
    if (window->piece.end - window->piece.begin < window->out.samples) {
        request->is_piece = true;
        request->prepare = keep_piece;
        request->prepare_context = &window->piece;
    }
    for (struct slice line, name, value; slice_next_field(&headers, '\n', &line);) {
        if (slice_cut(line, ':', &name, &value)) {
            key_values_set(job_arena(job), &request->metadata, name, value_string(value));
        }
    }
}

static void send_result(struct window *window)
{
    struct job *job = job_open(window->aggregator->self, SIGNAL_PROFILES, SIZE_MAX);
    struct error err;

    if (job == NULL) {
        error_memory(&err, STATUS_NO_MEMORY);
        on_error(window, &err);
        return;
    }
    describe_request(window, job);
    buffer_append(job_body(job), window->result->bytes);
    if (buffer_check(job_body(job), &err) != STATUS_OK) {
        job_abandon(job);
        on_error(window, &err);
        return;
    }
    window->state = WINDOW_SENDING;
    job_submit(job, on_job_result, window);
}

static enum status encode_result(struct window *window, struct arena *arena, struct buffer *body,
                                 struct error *err)
{
    const struct encode_options options = {.format = &protobuf_format,
                                           .revision = REVISION_CURRENT};
    double min_share = window->aggregator->settings->min_share;
    struct changes changes = {0};
    struct profiles model;

    if (profiles_init(&model, arena, err) != STATUS_OK) {
        return err->status;
    }
    LIST_FOR_EACH (member, &window->groups) {
        struct sum *sum = GROUP_OF(member)->sum;

        if (sum != NULL && sum_read(sum, &model, err) != STATUS_OK) {
            return err->status;
        }
    }
    if (!profiles_have_content(&model)) {
        return STATUS_OK;
    }
    if (profiles_compact(&model, err) != STATUS_OK ||
        (min_share > 0 && profiles_fold(&model, min_share, &changes, err) != STATUS_OK) ||
        profiles_arrange(&model, err) != STATUS_OK ||
        profiles_encode(&model, &options, body, &changes, err) != STATUS_OK) {
        return err->status;
    }
    window->out = (struct volume){.samples = profiles_sample_count(&model), .bytes = body->len};
    report_changes(&window->aggregator->self->log, &changes);
    return STATUS_OK;
}

static void build(struct task *task)
{
    struct window *window = CONTAINER_OF(task, struct window, build);
    struct aggregator *aggregator = window->aggregator;
    struct error *err = &window->build_error;
    SCOPED_ACCOUNT(work, aggregator->account.budget, ACCOUNT_WORK);
    SCOPED_ARENA(arena, SIZE_MAX, &work.meter);
    SCOPED_BUFFER(body, SIZE_MAX, &work.meter);

    err->status = encode_result(window, &arena, &body, err);
    if (err->status == STATUS_OK && body.len > 0) {
        window->result = blob_from_buffer(&body);
        err->status = window->result != NULL ? STATUS_OK : error_memory(err, STATUS_NO_MEMORY);
    }
}

static void on_built(struct task *task)
{
    struct window *window = CONTAINER_OF(task, struct window, build);
    struct aggregator *aggregator = window->aggregator;

    if (window->build_error.status != STATUS_OK) {
        on_error(window, &window->build_error);
        return;
    }
    window_free_groups(window);
    if (window->result == NULL) {
        on_job_result(window, &(struct job_result){0});
        return;
    }
    account_take_over(&aggregator->account, window->result->bytes.len);
    aggregator->held_bytes += window->result->bytes.len;
    window->piece.end = window->out.samples;
    send_result(window);
}

static void try_next_step(void *context)
{
    struct window *window = context;

    if (window->result != NULL) {
        send_result(window);
        return;
    }
    window->state = WINDOW_BUILDING;
    window->build = (struct task){.run = build, .done = on_built};
    thread_pool_submit(window->aggregator->self->runtime->workers, &window->build);
}

void result_begin(struct window *window)
{
    LIST_FOR_EACH (member, &window->groups) {
        struct group *group = GROUP_OF(member);

        list_move_all(&window->receipts, &group->receipts);
        window->in.samples += group->in.samples;
        window->in.bytes += group->in.bytes;
        window->unkept += group->unkept;
    }
    window->state = WINDOW_BUILDING;
    timer_init(&window->retry, window->aggregator->self->runtime->loop, try_next_step, window);
    timer_start(&window->retry, 0);
}
