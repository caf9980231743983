#include "processor/aggregate/replay.h"

#include <stdlib.h>

#include "processor/aggregate/metrics.h"
#include "processor/aggregate/staging.h"

#define RETRY_DELAY (250 * MILLISECOND)

struct replay {
    struct aggregator *aggregator;
    struct stored_request *request;
    struct disk_read_op read;
    struct disk_read_item item;
    struct task task;
    struct staging staging;
    struct error error;
    struct timer next;
};

static void report_damaged(const struct aggregator *aggregator, uint64_t records, const char *why)
{
    aggregate_count_damaged(aggregator, records);
    log_warn(&aggregator->self->log, "Passed over damaged records in the storage.",
             LOG_INT("records", records), LOG_STRING("error", why));
}

static void on_failure(struct replay *replay, const struct error *err)
{
    struct store *store = replay->aggregator->store;

    if (err->status == STATUS_MALFORMED) {
        report_damaged(replay->aggregator, 1, err->message);
        store_remove(store, replay->request);
    } else if (err->status == STATUS_TOO_LARGE) {
        log_error(&replay->aggregator->self->log,
                  "A stored request needs a higher memory limit, and stays on disk.");
        free(replay->request);
    } else {
        if (err->status == STATUS_SYSTEM) {
            log_warn(&replay->aggregator->self->log, "Cannot read the storage. Will try again.",
                     LOG_STRING("error", err->message));
        }
        replay_hand_back(store, replay->request);
        timer_start(&replay->next, RETRY_DELAY);
        return;
    }
    timer_start(&replay->next, 0);
}

static void stage(struct task *task)
{
    struct replay *replay = CONTAINER_OF(task, struct replay, task);
    struct error *err = &replay->error;
    struct changes changes = {0};
    struct profiles profiles;
    struct origin origin;
    SCOPED_ACCOUNT(work, replay->aggregator->account.budget, ACCOUNT_WORK);
    SCOPED_ARENA(arena, SIZE_MAX, &work.meter);
    SCOPED_BUFFER(plain, SIZE_MAX, &work.meter);

    err->status = stored_request_decode(replay->request->metadata, replay->item.body->bytes, &plain,
                                        &arena, &origin, &profiles, err);
    if (err->status == STATUS_OK) {
        err->status = staging_begin(&replay->staging, &origin, &profiles, true, &changes, err);
    }
}

static void on_staged(struct task *task)
{
    struct replay *replay = CONTAINER_OF(task, struct replay, task);

    blob_unref(replay->item.body);
    if (replay->error.status == STATUS_OK) {
        replay->staging.receipt->stored = replay->request;
        staging_commit(&replay->staging, false);
        timer_start(&replay->next, 0);
    } else {
        on_failure(replay, &replay->error);
    }
    staging_end(&replay->staging);
}

static void on_read(struct disk_read_op *read)
{
    struct replay *replay = CONTAINER_OF(read, struct replay, read);

    if (read->error.status != STATUS_OK) {
        on_failure(replay, &read->error);
        return;
    }
    replay->staging = (struct staging){.aggregator = replay->aggregator};
    replay->task = (struct task){.run = stage, .done = on_staged};
    thread_pool_submit(replay->aggregator->self->runtime->workers, &replay->task);
}

static void read_next(void *context)
{
    struct replay *replay = context;
    struct aggregator *aggregator = replay->aggregator;
    struct list *next = aggregator->is_draining ? NULL : list_pop(&aggregator->store->recovered);

    if (next == NULL) {
        windows_close_all(aggregator);
        aggregator->is_replaying = false;
        aggregator->self->refs--;
        free(replay);
        return;
    }
    replay->request = CONTAINER_OF(next, struct stored_request, record.link);
    replay->item = (struct disk_read_item){.stored = &replay->request->record};
    replay->read = (struct disk_read_op){.items = &replay->item, .count = 1, .done = on_read};
    persistent_queue_read(aggregator->store->queue, &replay->read);
}

void replay_start(struct aggregator *aggregator)
{
    struct store *store = aggregator->store;

    if (store->damaged > 0) {
        report_damaged(aggregator, store->damaged, NULL);
        store->damaged = 0;
    }
    if (list_empty(&store->recovered) || aggregator->is_replaying || aggregator->is_draining) {
        return;
    }
    struct replay *replay = calloc(1, sizeof *replay);

    if (replay == NULL) {
        log_error(&aggregator->self->log, "Memory is too short to read the storage back.");
        return;
    }
    log_info(&aggregator->self->log, "Found requests in the storage.");
    replay->aggregator = aggregator;
    aggregator->is_replaying = true;
    aggregator->self->refs++;
    timer_init(&replay->next, aggregator->self->runtime->loop, read_next, replay);
    timer_start(&replay->next, 0);
}

void replay_hand_back(struct store *store, struct stored_request *request)
{
    list_append(&store->recovered, &request->record.link);
    if (store->reader != NULL) {
        replay_start(store->reader);
    }
}
