#include "pipeline/job/job.h"

#include <stdlib.h>

#include "base/hash.h"
#include "os/timer.h"
#include "pipeline/graph_internal.h"
#include "pipeline/job/loop.h"
#include "pipeline/job/metrics.h"
#include "pipeline/job/order.h"
#include "telemetry/clock.h"

/* Up to this, the work on a body is brief. A compressed one counts four times. */
#define BRIEF_BODY (32 * KIB)

/* How often a request that waits for its processors asks them. */
#define WAIT_POLL (10 * MILLISECOND)

enum { TAKEN_BITS = 64 };

struct job {
    struct job_work work;
    struct request request;
    struct account account;
    struct arena arena;
    struct buffer body;
    struct task task;
    struct timer deadline, wait_poll, loop_turn;
    job_done *done;
    void *context;
    enum { JOB_OPEN, JOB_WORKING, JOB_WAITING, JOB_ENQUEUING } state;
    bool cancelled;
    uint32_t pending;         /* Submissions that are with their queues. */
    struct submission *first; /* See pipeline/job/order.h; or NULL. */
    bool is_first_turn;
    size_t held_bytes; /* What it has added to those of its request. */
};

struct job *job_open(struct component *receiver, enum signal signal, size_t body_limit)
{
    struct job *job = calloc(1, sizeof *job);

    if (job == NULL) {
        return NULL;
    }
    job->request = (struct request){.signal = signal, .inflated_limit = body_limit};
    job->work = (struct job_work){.receiver = receiver,
                                  .request = &job->request,
                                  .body = &job->body,
                                  .account = &job->account,
                                  .arena = &job->arena,
                                  .totals.arena = &job->arena};
    account_open(&job->account, receiver->runtime->budget, ACCOUNT_BODY);
    arena_init(&job->arena, SIZE_MAX, &job->account.meter);
    buffer_init(&job->body, body_limit, &job->account.meter);
    receiver->refs++;
    return job;
}

struct request *job_request(struct job *job)
{
    return &job->request;
}

struct arena *job_arena(struct job *job)
{
    return &job->arena;
}

struct buffer *job_body(struct job *job)
{
    return &job->body;
}

static const struct holder_ops *holder_for(const struct submission *submission)
{
    return holder_of(submission->node->exporter);
}

static void job_free(struct job *job)
{
    VECTOR_FOR_EACH (submission, job->work.submissions) {
        blob_unref(submission->record.body);
        if (submission->staged != NULL) {
            holder_for(submission)
                ->release(submission, job->work.result.error.status == STATUS_OK &&
                                          submission->result.error.status != STATUS_OK);
        }
    }
    job->work.receiver->refs--;
    timer_stop(&job->deadline);
    timer_stop(&job->wait_poll);
    timer_stop(&job->loop_turn);
    buffer_deinit(&job->body);
    arena_deinit(&job->arena);
    account_close(&job->account);
    free(job);
}

/* A sender that keeps the data must send it again if any exporter may yet take it. */
static const struct job_result *find_kept_failure(const struct job *job)
{
    VECTOR_FOR_EACH (submission, job->work.submissions) {
        if (submission->is_kept && submission->result.error.status != STATUS_OK &&
            job_result_is_temporary(&submission->result)) {
            return &submission->result;
        }
    }
    return NULL;
}

/* Whether a retry reaches only the exporters that have not taken the request. */
static bool is_resumable(const struct job *job)
{
    return job->request.taken != NULL && job->work.submissions.len <= TAKEN_BITS;
}

/* Returns NULL if any queue took the request. Exporters without a queue, such as `debug`, do not
 * count. Of several refusals, the sender hears of one that a retry can overcome. */
static const struct job_result *find_refusal(const struct job *job)
{
    const struct job_result *refusal = job->request.is_kept ? find_kept_failure(job) : NULL;

    if (refusal == NULL && is_resumable(job)) {
        refusal = job_find_missing_part(&job->work);
    }
    if (refusal != NULL) {
        return refusal;
    }
    VECTOR_FOR_EACH (submission, job->work.submissions) {
        if (submission->result.error.status == STATUS_OK && submission_has_data(submission)) {
            return NULL;
        }
        if (submission->result.error.status != STATUS_OK &&
            (refusal == NULL || (submission->result.retryable && !refusal->retryable))) {
            refusal = &submission->result;
        }
    }
    return refusal;
}

/* The sender will not try again, so an exporter that did not take the request has lost it. */
static void count_accepted(struct job *job)
{
    VECTOR_FOR_EACH (submission, job->work.submissions) {
        if (submission->result.error.status != STATUS_OK && submission->node->queue != NULL) {
            sending_queue_count_declined(submission);
        }
        if (submission->partly_sent && submission->result.error.message[0] != '\0') {
            job->work.result.error = submission->result.error;
        }
    }
}

static void conclude(struct job *job)
{
    struct job_result *result = &job->work.result;
    const struct job_result *refusal = result->error.status == STATUS_OK ? find_refusal(job) : NULL;

    if (refusal != NULL) {
        *result = *refusal;
    }
    /* What a holder sends on has been counted when it was received. */
    if (holder_of(job->work.receiver) == NULL) {
        job_count(&job->work);
    }
    if (result->error.status != STATUS_OK) {
        observe_retraction(job->work.receiver, &job->request, &job->work.observation);
    } else {
        count_accepted(job);
    }
    if (job->request.held_bytes != NULL) {
        *job->request.held_bytes -= job->held_bytes;
    }
    if (!job->cancelled) {
        job->done(job->context, result);
    }
    job_free(job);
}

static void take_turn(struct job *job);

static void finish_pending(struct job *job)
{
    if (--job->pending > 0) {
        return;
    }
    if (!job->is_first_turn) {
        conclude(job);
        return;
    }
    if (job->first->result.error.status != STATUS_OK && job->first->result.retryable) {
        job->work.result = job->first->result;
    }
    job->is_first_turn = false;
    take_turn(job);
}

/* Its bit in the request's `taken`, or 0. */
static uint64_t taken_bit(const struct job *job, const struct submission *submission)
{
    ptrdiff_t position = submission - job->work.submissions.at;

    return position < TAKEN_BITS ? UINT64_C(1) << position : 0;
}

static void on_submission_done(struct submission *submission)
{
    struct job *job = submission->owner;

    if (job->request.taken != NULL && submission->result.error.status == STATUS_OK) {
        *job->request.taken |= taken_bit(job, submission);
    }
    finish_pending(job);
}

static void cancel_submissions(void *context)
{
    struct job *job = context;

    job->pending++;
    VECTOR_FOR_EACH (submission, job->work.submissions) {
        if (submission->staged != NULL) {
            holder_for(submission)->cancel(submission);
        } else {
            sending_queue_cancel(submission);
        }
    }
    finish_pending(job);
}

static void run(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);
    struct job_result *result = &job->work.result;

    if (arena_check(&job->arena, &result->error) == STATUS_OK) {
        job_process(&job->work);
    } else {
        result->retryable = true;
    }
}

/* Refuses a request whose sender has given up, since that sender will send it again. Also refuses
 * it if memory ran short for any exporter, which would otherwise lose it, a kept request that
 * must be sent again anyway, and one that had better come in pieces. */
static void check_before_enqueuing(struct job *job)
{
    struct job_result *result = &job->work.result;

    VECTOR_FOR_EACH (submission, job->work.submissions) {
        if (result->error.status == STATUS_OK &&
            (submission->result.error.status == STATUS_NO_MEMORY ||
             (job->request.is_kept && submission->result.retryable))) {
            *result = submission->result;
        }
        if (result->error.status == STATUS_OK && job->request.can_be_cut &&
            submission->record.body != NULL) {
            result->error.status = sending_queue_check_size(submission, &result->error);
        }
    }
    if (result->error.status == STATUS_OK &&
        (job->cancelled ||
         (job->request.deadline != 0 && clock_steady() >= job->request.deadline))) {
        error_format(&result->error, STATUS_TIMEOUT, "the sender's deadline passed, or it left");
        result->retryable = true;
    }
}

static void hand_over(struct job *job, struct submission *submission)
{
    if (submission->staged == NULL) {
        sending_queue_enqueue(submission);
        return;
    }
    holder_for(submission)
        ->commit(submission, job->request.is_observed || job->work.observation.parts > 0);
}

static void take_turn(struct job *job)
{
    unsigned records = 0;

    job->pending = 1;
    VECTOR_FOR_EACH (submission, job->work.submissions) {
        records += submission_has_data(submission);
    }
    VECTOR_FOR_EACH (submission, job->work.submissions) {
        if (job->work.result.error.status == STATUS_OK &&
            (submission == job->first) == job->is_first_turn && submission_has_data(submission) &&
            (job->request.taken == NULL ||
             (*job->request.taken & taken_bit(job, submission)) == 0)) {
            submission->is_kept = job->request.is_kept && !job->request.is_serial;
            submission->waits = submission->is_kept || (job->request.is_kept && records == 1 &&
                                                        submission->node->batch == NULL);
            job->pending++;
            hand_over(job, submission);
        }
    }
    if (job->pending > 1 && job->request.deadline != 0) {
        int64_t left = job->request.deadline - clock_steady();

        /* A fan-out's OK must arrive in time, or the retry duplicates what one exporter took. */
        timer_start(&job->deadline, records > 1 ? left - MIN(left / 4, SECOND) : left);
    }
    finish_pending(job);
}

static void enqueue(struct job *job)
{
    job->state = JOB_ENQUEUING;
    if (job->request.held_bytes != NULL) {
        job->held_bytes = job->account.bytes;
        *job->request.held_bytes += job->held_bytes;
    }
    check_before_enqueuing(job);
    if (job->work.result.error.status == STATUS_OK && !is_resumable(job)) {
        job->first = job_order_submissions(&job->work);
        job->is_first_turn = job->first != NULL;
    }
    take_turn(job);
}

static void poll_wait(void *context)
{
    struct job *job = context;

    if (job_wait_poll(&job->work.wait, job->work.receiver->graph)) {
        job->state = JOB_WORKING;
        thread_pool_submit(job->work.receiver->runtime->workers, &job->task);
    } else {
        job->state = JOB_WAITING;
        timer_start(&job->wait_poll, WAIT_POLL);
    }
}

static void on_processed(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);

    if (job_wait_is_pending(&job->work.wait) && !job->cancelled) {
        poll_wait(job);
    } else {
        enqueue(job);
    }
}

static void run_on_loop(void *context)
{
    struct job *job = context;

    job->request.is_on_loop = true;
    if (job->arena.failure == STATUS_OK && job_process_on_loop(&job->work)) {
        enqueue(job);
    } else {
        job->request.is_on_loop = false;
        job->state = JOB_WORKING;
        thread_pool_submit(job->work.receiver->runtime->workers, &job->task);
    }
}

static void describe_partition(const struct job *job, const struct batch_settings *batch,
                               struct buffer *text)
{
    if (batch == NULL) {
        return;
    }
    VECTOR_FOR_EACH (key, batch->partition.metadata_keys) {
        VECTOR_FOR_EACH (pair, job->request.metadata) {
            if (slice_is_nocase(pair->key, *key)) {
                buffer_printf(text, "=" SLICE_FMT "\r", SLICE_ARG(pair->value.string));
            }
        }
        buffer_append_byte(text, '\n');
    }
}

/* Hashes the headers that keep batches apart. The hash is stored with a record, so it must be the
 * same after a restart. The keys of the pipeline's `batch` hold even where the exporter takes its
 * sizes from elsewhere. */
static uint64_t partition_of(struct job *job, const struct pipeline *pipeline,
                             const struct batch_settings *batch)
{
    uint8_t digest[16];
    uint64_t partition;

    if (batch == NULL) {
        return 0;
    }
    SCOPED_BUFFER(text, SIZE_MAX, NULL);
    describe_partition(job, batch, &text);
    if (pipeline->options.batch != batch) {
        describe_partition(job, pipeline->options.batch, &text);
    }
    arena_fail(&job->arena, text.failure);
    hash_stable_128(buffer_slice(&text), digest);
    memcpy(&partition, digest, sizeof partition);
    return text.len > 0 ? partition : 0;
}

static void add_submissions(struct job *job, const struct pipeline *pipeline)
{
    VECTOR_FOR_EACH (node, pipeline->nodes) {
        struct submission submission = {.request = &job->request,
                                        .pipeline = pipeline,
                                        .node = *node,
                                        .done = on_submission_done,
                                        .owner = job};

        if ((*node)->queue != NULL) {
            submission.options = sending_queue_options(*node);
            submission.partition = partition_of(job, pipeline, (*node)->batch);
        }
        (void)VECTOR_APPEND(&job->arena, &job->work.submissions, submission);
    }
}

/* Submissions are large, and many jobs may wait for a window, so none gets spare room. */
static void reserve_submissions(struct job *job)
{
    const struct component *receiver = job->work.receiver;
    uint32_t count = 0;

    VECTOR_FOR_EACH (pipeline, receiver->graph->pipelines) {
        if (pipeline_has_receiver(pipeline, receiver, job->request.signal)) {
            count += pipeline->submission_count;
        }
    }
    job->work.submissions.at = ARENA_ARRAY(&job->arena, struct submission, count);
    job->work.submissions.cap = job->work.submissions.at != NULL ? count : 0;
}

static bool is_brief(const struct job *job)
{
    return job->body.len <= BRIEF_BODY / (job->request.compression == COMPRESSION_NONE ? 1 : 4);
}

void job_submit(struct job *job, job_done *done, void *context)
{
    struct component *receiver = job->work.receiver;

    job->done = done;
    job->context = context;
    job->state = JOB_WORKING;
    job->request.arrival = clock_wall();
    job->task = (struct task){.run = run, .done = on_processed, .brief = is_brief(job)};
    timer_init(&job->deadline, receiver->runtime->loop, cancel_submissions, job);
    timer_init(&job->wait_poll, receiver->runtime->loop, poll_wait, job);
    reserve_submissions(job);
    VECTOR_FOR_EACH (pipeline, receiver->graph->pipelines) {
        if (!pipeline_has_receiver(pipeline, receiver, job->request.signal)) {
            continue;
        }
        VECTOR_FOR_EACH (reached, pipeline->reach) {
            (void)VECTOR_APPEND(&job->arena, &job->work.pipelines, *reached);
            add_submissions(job, *reached);
        }
    }
    if (job_suits_loop(&job->work)) {
        /* Not within the receiver's callback, which may be nghttp2's. */
        job->state = JOB_WAITING;
        timer_init(&job->loop_turn, receiver->runtime->loop, run_on_loop, job);
        timer_start(&job->loop_turn, 0);
    } else {
        thread_pool_submit(receiver->runtime->workers, &job->task);
    }
}

void job_abandon(struct job *job)
{
    job->cancelled = true;
    if (job->state == JOB_OPEN) {
        job_free(job);
    } else if (job->state == JOB_ENQUEUING) {
        cancel_submissions(job);
    } else if (job->state == JOB_WAITING ||
               thread_pool_cancel(job->work.receiver->runtime->workers, &job->task)) {
        timer_stop(&job->loop_turn);
        enqueue(job); /* A flood of resets must not pile up work. */
    }
}
