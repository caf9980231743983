/* Gathers whole entries into one call, for `batch`. Their records are merged when it is prepared.
 */
#include <stdlib.h>

#include "pipeline/queue/internal.h"
#include "telemetry/clock.h"

/* Merging holds all of a batch in memory, decoded. */
#define MAX_BATCH_BYTES (16 * MIB)

/* A batch is read and merged in one go, which has to fit in the queue's share of memory for calls.
 */
enum { MAX_BATCH_ENTRIES = 10000, SHARE_FRACTION = 4 };

struct batch {
    struct list link;
    struct queue_call *call;
    struct queue_entry *last;
    size_t count, body_bytes;
    struct record total; /* Only its sizes are set. */
    int64_t due;
};

#define BATCH_OF(member) CONTAINER_OF(member, struct batch, link)

static void close_batch(struct sending_queue *queue, struct batch *batch)
{
    call_append_pending(queue, batch->call);
    list_remove(&batch->link);
    queue->batch_count--;
    free(batch);
}

static struct record add_sizes(struct record total, const struct record *record)
{
    total.samples += record->samples;
    total.profiles += record->profiles;
    total.plain_size += record->plain_size;
    total.standalone_size += record->standalone_size;
    total.mixes_services |= record->mixes_services;
    return total;
}

static bool has_room(const struct sending_queue *queue, const struct batch *batch,
                     const struct queue_entry *entry, const struct split_limits *limits)
{
    struct record total = add_sizes(batch->total, &entry->record);
    size_t max_body_bytes = budget_queue_share(queue->runtime->budget) / SHARE_FRACTION;

    return record_within_limits(&total, limits) && total.plain_size <= MAX_BATCH_BYTES &&
           batch->count < MAX_BATCH_ENTRIES &&
           batch->body_bytes + entry->stored.body_len <= max_body_bytes;
}

static struct batch *find_batch(const struct sending_queue *queue, const struct queue_entry *entry)
{
    LIST_FOR_EACH (member, &queue->batches) {
        struct batch *batch = BATCH_OF(member);

        if (batch->last->tenant == entry->tenant &&
            batch->last->record.partition == entry->record.partition) {
            return batch;
        }
    }
    return NULL;
}

/* NULL if memory is short. */
static struct batch *open_batch(struct sending_queue *queue, struct queue_call *call)
{
    const struct batch_settings *settings = queue->node->batch;

    if (queue->batch_count >= (size_t)settings->partition.cache_size) {
        close_batch(queue, BATCH_OF(list_pop(&queue->batches)));
    }
    struct batch *batch = malloc(sizeof *batch);
    if (batch == NULL) {
        return NULL;
    }
    *batch = (struct batch){.call = call, .due = clock_steady() + settings->flush_timeout};
    list_append(&queue->batches, &batch->link);
    queue->batch_count++;
    if (!timer_running(&queue->batch_timer)) {
        timer_start(&queue->batch_timer, settings->flush_timeout);
    }
    return batch;
}

/* Returns the batch that now has the call's entry, or NULL if the call goes alone. */
static struct batch *join_batch(struct sending_queue *queue, struct queue_call *call)
{
    struct split_limits limits = sending_queue_options(queue->node).limits;
    const struct record *record = &call->entry->record;
    struct batch *batch = find_batch(queue, call->entry);

    if (batch != NULL && has_room(queue, batch, call->entry, &limits)) {
        call_merge(queue, batch->call, batch->last, call);
        return batch;
    }
    if (batch != NULL) {
        close_batch(queue, batch);
    }
    return record_within_limits(record, &limits) ? open_batch(queue, call) : NULL;
}

/* The queue counts the requests in open batches too, and must not fill while nothing is sent. */
static bool batches_crowd_queue(const struct sending_queue *queue, const struct tenant *tenant)
{
    const struct queue_settings *settings = &queue_settings(queue)->sending_queue;
    bool idle = tenant->consumer_count == 0 && tenant->preparations == 0 &&
                !tenant_has_calls_waiting(tenant);

    return idle && settings->enabled && settings->sizer == SIZER_REQUESTS &&
           queue_size(queue) * 2 >= (uint64_t)settings->queue_size;
}

void batcher_add(struct sending_queue *queue, struct queue_call *call)
{
    const struct batch_settings *settings = queue->node->batch;
    struct queue_entry *entry = call->entry;
    bool may_merge = settings != NULL && !queue->draining && sample_range_is_all(call->range);
    struct batch *batch = may_merge ? join_batch(queue, call) : NULL;

    if (batch == NULL) {
        call_append_pending(queue, call);
        return;
    }
    batch->last = entry;
    batch->count++;
    batch->body_bytes += entry->stored.body_len;
    batch->total = add_sizes(batch->total, &entry->record);
    if (sizer_measure(settings->sizer, &batch->total) >= (uint64_t)settings->min_size) {
        close_batch(queue, batch);
    } else if (batches_crowd_queue(queue, entry->tenant)) {
        LIST_FOR_EACH (member, &queue->batches) {
            close_batch(queue, BATCH_OF(member));
        }
    }
}

void batcher_flush(void *context)
{
    struct sending_queue *queue = context;
    int64_t now = clock_steady();

    LIST_FOR_EACH (member, &queue->batches) {
        if (BATCH_OF(member)->due > now && !queue->draining && queue->node->batch != NULL) {
            timer_start(&queue->batch_timer, BATCH_OF(member)->due - now);
            return;
        }
        close_batch(queue, BATCH_OF(member));
    }
}
