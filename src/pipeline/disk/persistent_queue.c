#include "pipeline/disk/persistent_queue.h"

#include <stdlib.h>

struct disk_batch {
    struct list writes, reads, releases;
    uint64_t max_bytes;
    bool saves_progress;
};

struct persistent_queue {
    struct task task;
    struct thread_pool *disk_threads;
    struct disk_log *log;
    struct persistent_queue_owner *owner;
    struct disk_batch next; /* The loop's. */
    bool running;
    bool progress_unsynced;

    /* These are the disk thread's while `running`. */
    struct disk_batch current;
    struct buffer progress;
    struct error progress_error;
};

#define WRITE_OF(member) CONTAINER_OF(member, struct disk_write_op, link)
#define READ_OF(member) CONTAINER_OF(member, struct disk_read_op, link)
#define STORED_OF(member) CONTAINER_OF(member, struct stored_record, link)

static void run_writes(struct disk_log *log, struct list *writes)
{
    struct error failure;

    LIST_FOR_EACH (member, writes) {
        struct disk_write_op *op = WRITE_OF(member);

        op->error.status = disk_log_append(log, op->version, op->metadata, op->body,
                                           &op->stored->position, &op->error);
    }
    if (disk_log_sync(log, &failure) != STATUS_OK) {
        LIST_FOR_EACH (member, writes) {
            WRITE_OF(member)->error = failure;
        }
    }
}

static enum status read_item(struct disk_log *log, struct disk_read_item *item, struct error *err)
{
    SCOPED_BUFFER(body, SIZE_MAX, NULL);

    enum status status = disk_log_read(log, item->stored->position, &body, err);

    if (status == STATUS_OK && (item->body = blob_from_buffer(&body)) == NULL) {
        status = error_memory(err, STATUS_NO_MEMORY);
    }
    return status;
}

static void run_read(struct disk_log *log, struct disk_read_op *op)
{
    op->error.status = STATUS_OK;
    for (size_t i = 0; i < op->count && op->error.status == STATUS_OK; i++) {
        op->error.status = read_item(log, &op->items[i], &op->error);
    }
}

static void save_progress(struct persistent_queue *queue, bool sync)
{
    struct error *err = &queue->progress_error;

    err->status = buffer_check(&queue->progress, err);
    if (err->status == STATUS_OK) {
        err->status = disk_log_save_progress(queue->log, buffer_slice(&queue->progress), sync, err);
    }
    buffer_deinit(&queue->progress);
}

static void report_progress_error(struct persistent_queue *queue)
{
    if (queue->progress_error.status != STATUS_OK) {
        log_warn(queue->owner->log(queue->owner),
                 "Cannot note which parts of the disk queue were sent. A restart may repeat them.",
                 LOG_STRING("error", queue->progress_error.message));
        queue->progress_error.status = STATUS_OK;
    }
}

/* Releases come first. They may make the room that the writes need, and a finished record must be
 * released before the progress forgets it. */
static void run_batch(struct task *task)
{
    struct persistent_queue *queue = CONTAINER_OF(task, struct persistent_queue, task);

    disk_log_set_max_bytes(queue->log, queue->current.max_bytes);
    LIST_FOR_EACH (member, &queue->current.releases) {
        disk_log_release(queue->log, STORED_OF(member)->position);
    }
    if (queue->current.saves_progress) {
        save_progress(queue, false);
    }
    run_writes(queue->log, &queue->current.writes);
    LIST_FOR_EACH (member, &queue->current.reads) {
        run_read(queue->log, READ_OF(member));
    }
}

static void start_batch(struct persistent_queue *queue)
{
    struct disk_batch *next = &queue->next;

    if (queue->running || (list_empty(&next->writes) && list_empty(&next->reads) &&
                           list_empty(&next->releases) && !next->saves_progress)) {
        return;
    }
    list_move_all(&queue->current.writes, &next->writes);
    list_move_all(&queue->current.reads, &next->reads);
    list_move_all(&queue->current.releases, &next->releases);
    queue->current.max_bytes = next->max_bytes;
    queue->current.saves_progress = next->saves_progress;
    if (next->saves_progress) {
        queue->owner->write_progress(queue->owner, &queue->progress);
    }
    next->saves_progress = false;
    queue->running = true;
    thread_pool_submit(queue->disk_threads, &queue->task);
}

static void finish_batch(struct task *task)
{
    struct persistent_queue *queue = CONTAINER_OF(task, struct persistent_queue, task);
    struct list *member;

    report_progress_error(queue);
    while ((member = list_pop(&queue->current.releases)) != NULL) {
        queue->owner->released(queue->owner, STORED_OF(member));
    }
    while ((member = list_pop(&queue->current.writes)) != NULL) {
        WRITE_OF(member)->done(WRITE_OF(member));
    }
    while ((member = list_pop(&queue->current.reads)) != NULL) {
        READ_OF(member)->done(READ_OF(member));
    }
    queue->running = false;
    start_batch(queue);
}

static void batch_init(struct disk_batch *batch)
{
    list_init(&batch->writes);
    list_init(&batch->reads);
    list_init(&batch->releases);
}

struct persistent_queue *persistent_queue_new(struct disk_log *log,
                                              struct thread_pool *disk_threads,
                                              struct persistent_queue_owner *owner)
{
    struct persistent_queue *queue = malloc(sizeof *queue);

    if (queue == NULL) {
        return NULL;
    }
    *queue = (struct persistent_queue){.task = {.run = run_batch, .done = finish_batch},
                                       .disk_threads = disk_threads,
                                       .log = log,
                                       .owner = owner};
    batch_init(&queue->next);
    batch_init(&queue->current);
    buffer_init(&queue->progress, DISK_MAX_PROGRESS, NULL);
    return queue;
}

void persistent_queue_free(struct persistent_queue *queue)
{
    if (queue == NULL) {
        return;
    }
    if (queue->progress_unsynced) {
        queue->owner->write_progress(queue->owner, &queue->progress);
        save_progress(queue, true);
        report_progress_error(queue);
    }
    disk_log_close(queue->log);
    free(queue);
}

bool persistent_queue_busy(const struct persistent_queue *queue)
{
    return queue->running;
}

void persistent_queue_set_max_bytes(struct persistent_queue *queue, uint64_t max_bytes)
{
    queue->next.max_bytes = max_bytes;
}

void persistent_queue_write(struct persistent_queue *queue, struct disk_write_op *op)
{
    list_append(&queue->next.writes, &op->link);
    start_batch(queue);
}

void persistent_queue_read(struct persistent_queue *queue, struct disk_read_op *op)
{
    list_append(&queue->next.reads, &op->link);
    start_batch(queue);
}

void persistent_queue_release(struct persistent_queue *queue, struct stored_record *stored)
{
    list_append(&queue->next.releases, &stored->link);
    start_batch(queue);
}

void persistent_queue_progress_changed(struct persistent_queue *queue)
{
    queue->next.saves_progress = queue->progress_unsynced = true;
    start_batch(queue);
}
