/* Takes submissions into a queue, and answers them. */
#include "pipeline/export/tenant_headers.h"
#include "pipeline/queue/internal.h"
#include "telemetry/clock.h"

#define SUBMISSION_OF(member) CONTAINER_OF(member, struct submission, link)

static void conclude(struct submission *submission)
{
    const struct error *error = &submission->result.error;
    const struct exporter_node *node = submission->node;

    span_end(&submission->span,
             ((struct span_ending){.kind = SPAN_INTERNAL,
                                   .name = "exporter/enqueue",
                                   .error = error->status != STATUS_OK ? error->message : NULL}),
             LOG_STRING("exporter", node->exporter->id),
             LOG_STRING("data_type", signals[node->signal].name),
             LOG_INT("items", submission->items));
    buffer_deinit(&submission->tenant);
    submission->state = SUBMISSION_OUTSIDE;
    submission->done(submission);
}

static void decline(struct sending_queue *queue, struct submission *submission)
{
    enum status status = submission->result.error.status;

    submission->result.retryable = status != STATUS_TOO_LARGE && status != STATUS_INVALID;
    queue_metrics_enqueue_failed(&queue->metrics, submission->items);
    conclude(submission);
}

/* A disk queue that is draining sends nothing more, so it gets no more room. */
static bool waits_for_room(const struct sending_queue *queue, const struct submission *submission)
{
    if (submission->is_kept) {
        return !queue->draining;
    }
    return queue_settings(queue)->sending_queue.block_on_overflow && !queue->aborted &&
           !(queue->draining && queue_on_disk(queue));
}

static enum status find_room(struct sending_queue *queue, struct submission *submission)
{
    struct error *err = &submission->result.error;

    if (submission->outlook.is_promised && !queue->aborted) {
        return STATUS_OK;
    }
    if (queue_check_room(queue, &submission->record, err) != STATUS_OK) {
        return err->status;
    }
    if (queue->aborted ||
        (waits_for_room(queue, submission) && clock_steady() < queue->disk_full_until)) {
        return error_set(err, STATUS_UNAVAILABLE, "sending queue is full");
    }
    *err = (struct error){0};
    return STATUS_OK;
}

static void block(struct sending_queue *queue, struct submission *submission)
{
    submission->state = SUBMISSION_BLOCKED;
    list_append(&queue->blocked, &submission->link);
    if (!timer_running(&queue->retry_dispatch_timer)) {
        timer_start(&queue->retry_dispatch_timer, ROOM_POLL);
    }
}

/* From here on the queue answers for the record. */
static void accept_entry(struct sending_queue *queue, struct submission *submission)
{
    struct queue_entry *entry = submission->entry;
    bool waits =
        !queue_on_disk(queue) &&
        (submission->waits || queue_waits_for_result(&queue_settings(queue)->sending_queue));

    queue_metrics_enqueued(&queue->metrics, submission->items);
    submission->counted = true;
    batcher_add(queue, SIBLING_OF(entry->calls.next));
    if (waits) {
        submission->state = SUBMISSION_WAITING;
        entry->waiter = submission;
        entry->is_kept = submission->is_kept;
    } else {
        conclude(submission);
    }
}

static void on_written(struct disk_write_op *write)
{
    struct submission *submission = CONTAINER_OF(write, struct submission, write);
    struct sending_queue *queue = submission->node->queue;
    struct error *err = &submission->result.error;

    buffer_deinit(&submission->metadata);
    queue->write_failed = write->error.status != STATUS_OK;
    submission->outlook.is_promised = false; /* No promise of room holds against the disk. */
    if (write->error.status == STATUS_OK) {
        accept_entry(queue, submission);
        return;
    }
    call_forget(queue, SIBLING_OF(submission->entry->calls.next));
    log_warn(queue_log(queue), "Cannot write to the disk queue.",
             LOG_STRING("error", write->error.message));
    if (write->error.status == STATUS_TOO_LARGE) {
        error_format(err, STATUS_TOO_LARGE, "the request is larger than the whole disk queue");
        decline(queue, submission);
        return;
    }
    error_format(err, STATUS_UNAVAILABLE, "sending queue is full: the disk takes no more");
    if (waits_for_room(queue, submission) && !submission->cancelled) {
        queue->disk_full_until = clock_steady() + ROOM_POLL;
        block(queue, submission);
    } else {
        decline(queue, submission);
    }
}

static void write_entry(struct sending_queue *queue, struct submission *submission)
{
    buffer_init(&submission->metadata, DISK_MAX_METADATA, NULL);
    record_write_metadata(&submission->record, &submission->metadata);
    submission->state = SUBMISSION_WRITING;
    submission->write =
        (struct disk_write_op){.version = submission->record.tenant.len > 0 ? SEGMENT_VERSION_TENANT
                                                                            : SEGMENT_VERSION_PLAIN,
                               .metadata = buffer_slice(&submission->metadata),
                               .body = submission->record.body->bytes,
                               .stored = &submission->entry->stored,
                               .done = on_written};
    if (buffer_check(&submission->metadata, &submission->write.error) == STATUS_OK) {
        persistent_queue_write(queue->disk, &submission->write);
    } else {
        on_written(&submission->write);
    }
}

static void admit(struct sending_queue *queue, struct submission *submission)
{
    struct queue_call *call =
        entry_new(queue, &submission->record, submission->record.body->bytes.len);

    if (call == NULL) {
        error_memory(&submission->result.error, STATUS_NO_MEMORY);
        decline(queue, submission);
        return;
    }
    submission->entry = call->entry;
    call->entry->tenant->is_secret |= submission->node->info.tenant.is_secret;
    if (queue_on_disk(queue)) {
        write_entry(queue, submission);
    } else {
        accept_entry(queue, submission);
    }
}

void sending_queue_enqueue(struct submission *submission)
{
    struct sending_queue *queue = submission->node->queue;

    submission->span = span_start(&submission->request->trace);
    submission->record.trace = submission->span.trace;
    submission->record.arrival = submission->request->arrival;
    submission->record.partition ^= submission->partition;
    if (tenant_headers_select(&submission->request->metadata, submission->node->info.tenant.names,
                              &submission->tenant, &submission->result.error) != STATUS_OK) {
        decline(queue, submission);
        return;
    }
    submission->record.tenant = buffer_slice(&submission->tenant);
    enum status room = find_room(queue, submission);
    bool must_wait =
        room == STATUS_UNAVAILABLE ||
        (room == STATUS_OK && !list_empty(&queue->blocked) && !submission->outlook.is_promised);

    if (must_wait && waits_for_room(queue, submission)) {
        block(queue, submission);
    } else if (room == STATUS_OK) {
        admit(queue, submission);
    } else {
        decline(queue, submission);
    }
}

struct outlook sending_queue_outlook(const struct submission *submission)
{
    struct sending_queue *queue = submission->node->queue;
    struct record record = submission->record;
    struct buffer tenant;
    struct error err;
    enum status room = tenant_headers_select(&submission->request->metadata,
                                             submission->node->info.tenant.names, &tenant, &err);

    if (room == STATUS_OK) {
        record.tenant = buffer_slice(&tenant);
        room = queue->aborted ? STATUS_UNAVAILABLE : queue_check_room(queue, &record, &err);
    }
    buffer_deinit(&tenant);
    if (room == STATUS_TOO_LARGE || room == STATUS_INVALID) {
        return (struct outlook){.chance = CHANCE_NONE};
    }
    if (waits_for_room(queue, submission) && (room != STATUS_OK || !list_empty(&queue->blocked))) {
        /* Of two queues that make it wait, one whose backend fails is the worse. */
        return (struct outlook){.chance = CHANCE_DOUBTFUL,
                                .margin = !sending_queue_is_failing(submission->node)};
    }
    if (room != STATUS_OK) {
        return (struct outlook){.chance = CHANCE_FULL};
    }
    struct outlook outlook = {.chance = CHANCE_ROOM};

    if (queue_on_disk(queue)) {
        outlook = outlook_on_disk(queue->usage.body_bytes + record.body->bytes.len,
                                  queue->node->storage.max_bytes, queue->write_failed);
    }
    outlook.is_promised = true;
    return outlook;
}

enum status sending_queue_check_size(const struct submission *submission, struct error *err)
{
    struct sending_queue *queue = submission->node->queue;
    struct error why;

    if (queue_check_room(queue, &submission->record, &why) == STATUS_TOO_LARGE) {
        *err = why;
        return STATUS_TOO_LARGE;
    }
    /* The rest is for the record's head and metadata. */
    if (queue_on_disk(queue) &&
        submission->record.body->bytes.len > queue->node->storage.max_bytes / 4 * 3) {
        return error_set(err, STATUS_TOO_LARGE, "the request would fill the whole disk queue");
    }
    return STATUS_OK;
}

/* They come in order, but a tenant that has its share does not hold up the others. */
void queue_unblock(struct sending_queue *queue)
{
    struct list passed_over;

    list_init(&passed_over);
    while (!list_empty(&queue->blocked)) {
        struct submission *submission = SUBMISSION_OF(queue->blocked.next);
        enum status room = find_room(queue, submission);
        bool must_wait = room == STATUS_UNAVAILABLE && waits_for_room(queue, submission);

        if (must_wait && !queue_tenant_is_full(queue, &submission->record)) {
            break;
        }
        list_pop(&queue->blocked);
        if (must_wait) {
            list_append(&passed_over, &submission->link);
        } else if (room == STATUS_OK) {
            admit(queue, submission);
        } else {
            decline(queue, submission);
        }
    }
    list_move_all(&passed_over, &queue->blocked);
    list_move_all(&queue->blocked, &passed_over);
    if (!list_empty(&queue->blocked)) {
        timer_start(&queue->retry_dispatch_timer, ROOM_POLL);
    }
}

bool sending_queue_is_failing(const struct exporter_node *node)
{
    return node->queue != NULL && node->queue->health.failing_since != 0;
}

bool sending_queue_is_blocked(const struct exporter_node *node)
{
    return node->queue != NULL && !list_empty(&node->queue->blocked);
}

void sending_queue_cancel(struct submission *submission)
{
    struct error *err = &submission->result.error;

    submission->cancelled = true;
    if (submission->state == SUBMISSION_BLOCKED) {
        list_remove(&submission->link);
        error_format(err, STATUS_UNAVAILABLE, "sending queue is full");
        decline(submission->node->queue, submission);
    } else if (submission->state == SUBMISSION_WAITING) {
        submission->entry->waiter = NULL;
        submission->entry->orphaned = true;
        submission->result = (struct job_result){.retryable = true};
        error_format(err, STATUS_TIMEOUT,
                     "the deadline passed before the backend took the request");
        conclude(submission);
    }
}

void sending_queue_count_declined(const struct submission *submission)
{
    struct sending_queue *queue = submission->node->queue;

    if (!submission->counted) {
        queue_metrics_enqueued(&queue->metrics, submission->items);
        queue_metrics_dropped(&queue->metrics, submission->items, DROP_DECLINED);
        log_error(&submission->node->exporter->log, "Exporting failed. Rejecting data.",
                  LOG_STRING("error", submission->result.error.message),
                  LOG_INT("rejected_items", submission->items));
    }
}

/* Of several failures, the sender hears of one that sending again can overcome. */
void submission_note_result(struct submission *submission, const struct job_result *failure)
{
    if (failure == NULL) {
        submission->partly_sent = true;
    } else if (!job_result_is_temporary(&submission->result)) {
        submission->result = *failure;
    }
}

/* If the backend took a part and refused the rest for good, a retry would only send the first part
 * twice: the sender is told OK, with a warning. If the rest may yet pass, a duplicate is better
 * than a loss, and the sender gets the failure. */
void submission_finish(struct submission *submission)
{
    if (submission->partly_sent && !job_result_is_temporary(&submission->result)) {
        submission->result.error.status = STATUS_OK;
    }
    conclude(submission);
}
