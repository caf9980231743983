#include "pipeline/queue/entry.h"

#include <assert.h>
#include <stdlib.h>

#include "pipeline/queue/internal.h"

/* With what malloc adds to each. */
#define ENTRY_SIZE (sizeof(struct queue_entry) + 16)
#define CALL_SIZE (sizeof(struct queue_call) + 16)

size_t entry_memory(const struct record *record, bool on_disk)
{
    return ENTRY_SIZE + CALL_SIZE + record->trace.state.len +
           (on_disk ? 0 : record->body->bytes.len);
}

static struct queue_call *call_new(struct queue_entry *entry, struct sample_range range,
                                   uint64_t items)
{
    struct queue_call *call = malloc(sizeof *call);

    if (call != NULL) {
        *call = (struct queue_call){.entry = entry, .range = range, .items = items};
        list_init(&call->link);
        list_init(&call->entry_link);
    }
    return call;
}

struct queue_call *entry_new(struct sending_queue *queue, const struct record *record,
                             size_t body_len)
{
    struct slice state = record->trace.state;
    struct tenant *tenant = tenant_get(queue, record->tenant);
    struct queue_entry *entry = malloc(sizeof *entry + state.len);
    struct queue_call *call = call_new(entry, ALL_SAMPLES, record_items(record));

    if (tenant == NULL || entry == NULL || call == NULL) {
        free(entry);
        free(call);
        return NULL;
    }
    *entry = (struct queue_entry){.tenant = tenant, .record = *record, .stored.body_len = body_len};
    entry->record.tenant = tenant->headers;
    tenant->entries++;
    list_append(&queue->entries, &entry->link);
    list_init(&entry->calls);
    list_init(&entry->started_link);
    list_append(&entry->calls, &call->entry_link);
    if (state.len > 0) {
        entry->record.trace.state.data = memcpy(entry->trace_state, state.data, state.len);
    }
    if (queue_on_disk(queue)) {
        entry->record.body = NULL;
    } else {
        blob_ref(record->body);
    }
    account_take_over(&queue->account, entry_memory(record, queue_on_disk(queue)));
    queue_resize(queue, entry, 1);
    return call;
}

void entry_free(struct sending_queue *queue, struct queue_entry *entry)
{
    meter_refund(&queue->account.meter,
                 entry_memory(&entry->record, queue_on_disk(queue)) - CALL_SIZE);
    entry->tenant->entries--;
    blob_unref(entry->record.body);
    free(entry);
    queue_dispatch_soon(queue);
}

struct queue_call *call_insert_before(struct sending_queue *queue, struct queue_call *call,
                                      struct sample_range range, uint64_t items)
{
    struct queue_call *added = call_new(call->entry, range, items);

    if (added != NULL) {
        list_append(&call->entry_link, &added->entry_link);
        account_take_over(&queue->account, CALL_SIZE);
    }
    return added;
}

static void discard_message(struct sending_queue *queue, struct queue_call *call)
{
    queue_refund_messages(queue, call->charged);
    blob_unref(call->message.body);
    call->message = (struct record){0};
    call->charged = 0;
}

void call_free(struct sending_queue *queue, struct queue_call *call)
{
    discard_message(queue, call);
    meter_refund(&queue->account.meter, CALL_SIZE);
    list_remove(&call->link);
    list_remove(&call->entry_link);
    free(call);
    queue_dispatch_soon(queue);
}

void call_merge(struct sending_queue *queue, struct queue_call *call, struct queue_entry *last,
                struct queue_call *other)
{
    last->next_merged = other->entry;
    call->items += other->items;
    call_free(queue, other);
}

void call_halve_entries(struct sending_queue *queue, struct queue_call *call)
{
    struct queue_entry *middle = call->entry; /* The last of the first half. */
    size_t count = 0;

    CALL_FOR_EACH_ENTRY (entry, call) {
        count++;
    }
    for (size_t i = 1; i < count / 2; i++) {
        middle = middle->next_merged;
    }
    assert(middle->next_merged != NULL);
    struct queue_call *second = call_new(middle->next_merged, ALL_SAMPLES, 0);
    if (second == NULL) {
        return;
    }
    account_take_over(&queue->account, CALL_SIZE);
    list_append(&second->entry->calls, &second->entry_link);
    middle->next_merged = NULL;
    CALL_FOR_EACH_ENTRY (entry, second) {
        second->items += record_items(&entry->record);
    }
    call->items -= second->items;
    call->memory_needed = 0;
    call_put_back(queue, second);
}

void call_make_ready(struct sending_queue *queue, struct queue_call *call,
                     const struct record *message, unsigned generation)
{
    call->message = *message;
    call->generation = generation;
    call->charged = message->body != call->entry->record.body ? message->body->bytes.len : 0;
    queue_charge_messages(queue, call->charged);
    list_append(&call->entry->tenant->ready, &call->link);
}

void call_append_pending(struct sending_queue *queue, struct queue_call *call)
{
    discard_message(queue, call);
    call->pending = true;
    list_append(&call->entry->tenant->pending, &call->link);
    queue_dispatch_soon(queue);
}

/* If the two members of an entry's calls are pending and their ranges touch, the first takes over
 * the second. A range that the backend has refused stays as it is, in order to be halved. */
static void join(struct sending_queue *queue, const struct queue_entry *entry, struct list *one,
                 struct list *other)
{
    if (one == &entry->calls || other == &entry->calls) {
        return;
    }
    struct queue_call *first = SIBLING_OF(one);
    struct queue_call *second = SIBLING_OF(other);

    if (first->pending && second->pending && first->range.end == second->range.begin &&
        first->refused_size == 0 && second->refused_size == 0) {
        first->range.end = second->range.end;
        first->items += second->items;
        first->first_attempt = 0;
        call_free(queue, second);
    }
}

void call_put_back(struct sending_queue *queue, struct queue_call *call)
{
    discard_message(queue, call);
    call->pending = true;
    list_prepend(&call->entry->tenant->pending, &call->link);
    join(queue, call->entry, &call->entry_link, call->entry_link.next);
    join(queue, call->entry, call->entry_link.prev, &call->entry_link);
    queue_dispatch_soon(queue);
}

static void finish_entry(struct sending_queue *queue, struct queue_entry *entry)
{
    list_remove(&entry->link);
    list_remove(&entry->started_link);
    queue_resize(queue, entry, -1);
    if (entry->waiter != NULL) {
        submission_finish(entry->waiter);
    }
    if (queue_on_disk(queue)) {
        persistent_queue_release(queue->disk, &entry->stored);
    } else {
        entry_free(queue, entry);
    }
}

/* `failure` is NULL if the backend took the call. */
static void complete(struct sending_queue *queue, struct queue_call *call,
                     const struct job_result *failure)
{
    struct queue_entry *next = call->entry;
    bool is_part = !sample_range_is_all(call->range);

    call->entry->finished_bytes += call->message.plain_size;
    call_free(queue, call);
    for (struct queue_entry *entry; (entry = next) != NULL;) {
        next = entry->next_merged;
        if (entry->waiter != NULL) {
            submission_note_result(entry->waiter, failure);
        }
        if (list_empty(&entry->calls)) {
            finish_entry(queue, entry);
        } else if (list_empty(&entry->started_link)) {
            list_append(&queue->started, &entry->started_link);
        }
    }
    if (is_part && queue_on_disk(queue)) {
        persistent_queue_progress_changed(queue->disk);
    }
}

void call_sent(struct sending_queue *queue, struct queue_call *call)
{
    queue_metrics_sent(&queue->metrics, call->items);
    complete(queue, call, NULL);
}

void call_dropped(struct sending_queue *queue, struct queue_call *call, enum drop_reason reason,
                  const struct job_result *failure)
{
    if (job_result_is_temporary(failure) && call_is_kept(call)) {
        reason = DROP_RETURNED;
    }
    queue_metrics_dropped(&queue->metrics, call->items, reason);
    if (reason != DROP_SHUTDOWN && reason != DROP_RETURNED) {
        log_error(queue_log(queue), "Exporting failed. Dropping data.",
                  LOG_STRING("error", failure->error.message),
                  LOG_STRING("reason", drop_reason_name(reason)),
                  LOG_INT("dropped_items", call->items), TENANT_FIELD(call->entry->tenant));
    }
    complete(queue, call, failure);
}

void call_forget(struct sending_queue *queue, struct queue_call *call)
{
    struct queue_entry *next = call->entry;

    call_free(queue, call);
    for (struct queue_entry *entry; (entry = next) != NULL && list_empty(&entry->calls);) {
        next = entry->next_merged;
        list_remove(&entry->link);
        list_remove(&entry->started_link);
        queue_resize(queue, entry, -1);
        entry_free(queue, entry);
    }
}

bool call_is_awaited(const struct queue_call *call)
{
    CALL_FOR_EACH_ENTRY (entry, call) {
        if (!entry->orphaned && (entry->waiter == NULL || entry->waiter->waits)) {
            return false;
        }
    }
    return true;
}

bool call_is_kept(const struct queue_call *call)
{
    CALL_FOR_EACH_ENTRY (entry, call) {
        if (!entry->is_kept) {
            return false;
        }
    }
    return true;
}

bool call_is_orphaned(const struct queue_call *call)
{
    CALL_FOR_EACH_ENTRY (entry, call) {
        if (!entry->orphaned) {
            return false;
        }
    }
    return true;
}
