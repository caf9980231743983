/* What a queue keeps across a restart: its records, and how far each has been sent.
 * docs/disk-queue.md describes the file `progress`. */

#include "base/number.h"
#include "pipeline/queue/internal.h"
#include "telemetry/clock.h"

/* One range of a started record that is still to be sent, as six numbers. */
struct progress_row {
    struct disk_position position;
    struct sample_range range;
    uint64_t items;
};

enum { ROW_NUMBERS = 6, ROW_LEN = 8 * ROW_NUMBERS };

#define QUEUE_OF(owner) CONTAINER_OF(owner, struct sending_queue, disk_owner)

static void write_row(const struct progress_row *row, struct buffer *out)
{
    const uint64_t numbers[ROW_NUMBERS] = {row->position.number, row->position.salt,
                                           row->position.offset, row->range.begin,
                                           row->range.end,       row->items};
    uint8_t bytes[ROW_LEN];

    for (size_t i = 0; i < ROW_NUMBERS; i++) {
        store_le64(bytes + 8 * i, numbers[i]);
    }
    buffer_append(out, slice_of(bytes, sizeof bytes));
}

static struct progress_row read_row(const uint8_t *bytes)
{
    return (struct progress_row){
        .position = {.number = load_le64(bytes),
                     .salt = load_le64(bytes + 8),
                     .offset = load_le64(bytes + 16)},
        .range = {.begin = load_le64(bytes + 24), .end = load_le64(bytes + 32)},
        .items = load_le64(bytes + 40),
    };
}

static void write_rows(const struct queue_entry *entry, struct buffer *out)
{
    struct progress_row row = {.position = entry->stored.position};

    LIST_FOR_EACH (member, &entry->calls) {
        const struct queue_call *call = SIBLING_OF(member);

        if (member == entry->calls.next || call->range.begin != row.range.end) {
            row.range.begin = call->range.begin;
            row.items = 0;
        }
        row.range.end = call->range.end;
        row.items += call->items;
        if (member->next == &entry->calls ||
            SIBLING_OF(member->next)->range.begin != row.range.end) {
            write_row(&row, out);
        }
    }
}

static void write_progress(struct persistent_queue_owner *owner, struct buffer *out)
{
    LIST_FOR_EACH (member, &QUEUE_OF(owner)->started) {
        write_rows(CONTAINER_OF(member, struct queue_entry, started_link), out);
    }
}

static void on_released(struct persistent_queue_owner *owner, struct stored_record *stored)
{
    entry_free(QUEUE_OF(owner), CONTAINER_OF(stored, struct queue_entry, stored));
}

static const struct log_source *log_of(struct persistent_queue_owner *owner)
{
    return queue_log(QUEUE_OF(owner));
}

struct recovery {
    struct sending_queue *queue;
    struct buffer progress;
};

static bool same_position(struct disk_position one, struct disk_position other)
{
    return one.offset == other.offset && one.salt == other.salt && one.number == other.number;
}

/* If the progress knows the entry, calls for its unfinished ranges replace the one for all of it.
 */
static enum status apply_progress(struct recovery *recovery, struct queue_call *whole,
                                  struct error *err)
{
    struct sending_queue *queue = recovery->queue;
    struct queue_entry *entry = whole->entry;
    bool started = false;

    for (size_t at = 0; at + ROW_LEN <= recovery->progress.len; at += ROW_LEN) {
        struct progress_row row = read_row(recovery->progress.data + at);

        if (!same_position(row.position, entry->stored.position)) {
            continue;
        }
        struct queue_call *call = call_insert_before(queue, whole, row.range, row.items);
        if (call == NULL) {
            return error_memory(err, STATUS_NO_MEMORY);
        }
        list_append(&queue->recovered, &call->link);
        started = true;
    }
    if (started) {
        call_free(queue, whole);
        list_append(&queue->started, &entry->started_link);
    }
    return STATUS_OK;
}

/* A record that a later release wrote stops the start, since passing over it would lose it. */
static enum status on_found(void *context, struct disk_position position, struct slice metadata,
                            size_t body_len, struct error *err)
{
    struct recovery *recovery = context;
    struct record record;

    if (record_read_metadata(metadata, &record, err) != STATUS_OK) {
        return err->status;
    }
    record.arrival = record.arrival != 0 ? record.arrival : clock_wall();
    struct queue_call *call = entry_new(recovery->queue, &record, body_len);
    if (call == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    call->entry->stored.position = position;
    list_append(&recovery->queue->recovered, &call->link);
    return apply_progress(recovery, call, err);
}

/* Such as "exporter_otlp_grpc~2feu_profiles". */
static const char *name_directory(const struct sending_queue *queue, struct buffer *name)
{
    buffer_append_string(name, "exporter_");
    storage_append_name(name, queue->exporter_id);
    buffer_printf(name, "_%s", signals[queue->signal].name);
    return buffer_string(name);
}

static enum status open_log(struct sending_queue *queue, const struct storage_options *storage,
                            struct disk_log **log, struct error *err)
{
    struct recovery recovery = {.queue = queue};
    struct disk_recovery reading = {
        .found = on_found, .context = &recovery, .progress = &recovery.progress};
    SCOPED_BUFFER(name, 4 * KIB, NULL);

    buffer_init(&recovery.progress, DISK_MAX_PROGRESS, NULL);
    const char *text = name_directory(queue, &name);
    enum status status = buffer_check(&name, err);

    if (status == STATUS_OK) {
        status = disk_log_open(storage, text, &reading, log, err);
    }
    queue->damaged = reading.damaged;
    buffer_deinit(&recovery.progress);
    return status;
}

enum status queue_open_disk(struct sending_queue *queue, const struct exporter_node *node,
                            struct error *err)
{
    struct disk_log *log = NULL;

    if (open_log(queue, &node->storage, &log, err) != STATUS_OK) {
        return err->status;
    }
    queue->disk_owner = (struct persistent_queue_owner){
        .released = on_released, .write_progress = write_progress, .log = log_of};
    queue->disk = persistent_queue_new(log, queue->runtime->blocking, &queue->disk_owner);
    if (queue->disk == NULL) {
        disk_log_close(log);
        return error_memory(err, STATUS_NO_MEMORY);
    }
    return STATUS_OK;
}

void queue_resume_recovered(struct sending_queue *queue)
{
    uint64_t items = 0;

    for (struct list *member; (member = list_pop(&queue->recovered)) != NULL;) {
        items += CALL_OF(member)->items;
        batcher_add(queue, CALL_OF(member));
    }
    queue_metrics_recovered(&queue->metrics, items);
    if (items > 0) {
        log_info(queue_log(queue), "Found data in the disk queue.", LOG_INT("items", items));
    }
    if (queue->damaged > 0) {
        queue_metrics_damaged(&queue->metrics, queue->damaged);
        log_warn(queue_log(queue), "Passed over damaged records in the disk queue.",
                 LOG_INT("records", queue->damaged));
        queue->damaged = 0;
    }
}
