/* The life of a queue: from the graph that makes it, through reloads, to the one that releases it.
 */
#include "pipeline/queue/sending_queue.h"

#include <stdlib.h>

#include "pipeline/queue/internal.h"
#include "telemetry/clock.h"

#define RELEASE_POLL (100 * MILLISECOND)
#define QUEUE_OF(member) CONTAINER_OF(member, struct sending_queue, link)

static const struct exporter_settings *node_settings(const struct exporter_node *node)
{
    static const struct exporter_settings none = {.sending_queue = {.enabled = true,
                                                                    .num_consumers = 1,
                                                                    .queue_size = INT32_MAX,
                                                                    .wait_for_result = true,
                                                                    .storage = ""}};
    return node->info.settings != NULL ? node->info.settings : &none;
}

const struct exporter_settings *queue_settings(const struct sending_queue *queue)
{
    return node_settings(queue->node);
}

static bool has_calls_waiting(const struct sending_queue *queue)
{
    LIST_FOR_EACH (member, &queue->turns) {
        if (tenant_has_calls_waiting(TENANT_OF(member))) {
            return true;
        }
    }
    return false;
}

/* Lets go of an inherited queue once it is empty, to free its lock and its share of memory. */
static void release_if_empty(void *context)
{
    struct sending_queue *queue = context;

    if (sending_queue_busy(queue->node) || has_calls_waiting(queue)) {
        timer_start(&queue->release_timer, RELEASE_POLL);
    } else {
        sending_queue_release(queue->node);
    }
}

static struct sending_queue *queue_new(const struct exporter_node *node, const char *directory)
{
    struct runtime *runtime = node->exporter->runtime;
    struct sending_queue *queue = calloc(1, sizeof *queue);

    if (queue == NULL) {
        return NULL;
    }
    queue->exporter_id = strdup(node->exporter->id);
    queue->directory = strdup(directory);
    if (queue->exporter_id == NULL || queue->directory == NULL) {
        free(queue->exporter_id);
        free(queue->directory);
        free(queue);
        return NULL;
    }
    queue->runtime = runtime;
    queue->signal = node->signal;
    queue->references = 1;
    list_init(&queue->entries);
    list_init(&queue->started);
    list_init(&queue->recovered);
    list_init(&queue->blocked);
    list_init(&queue->batches);
    list_init(&queue->due);
    tenants_init(queue);
    timer_init(&queue->dispatch_timer, runtime->loop, queue_dispatch, queue);
    timer_init(&queue->retry_dispatch_timer, runtime->loop, queue_dispatch, queue);
    timer_init(&queue->batch_timer, runtime->loop, batcher_flush, queue);
    timer_init(&queue->release_timer, runtime->loop, release_if_empty, queue);
    queue_health_init(&queue->health, runtime->loop);
    profile_times_init(&queue->times);
    account_open(&queue->account, runtime->budget, ACCOUNT_QUEUE);
    list_append(&runtime->queues, &queue->link);
    return queue;
}

enum status sending_queue_acquire(struct exporter_node *node, struct error *err)
{
    const char *directory = node->storage.directory != NULL ? node->storage.directory : "";

    if (directory[0] != '\0' && node->info.tenant.is_secret) {
        return error_set(err, STATUS_INVALID,
                         "it passes on a sender's credential (from_context or "
                         "include_metadata_keys), and credentials are "
                         "never written to disk; remove that or sending_queue.storage");
    }
    LIST_FOR_EACH (member, &node->exporter->runtime->queues) {
        struct sending_queue *queue = QUEUE_OF(member);

        if (queue->signal == node->signal && strcmp(queue->exporter_id, node->exporter->id) == 0 &&
            strcmp(queue->directory, directory) == 0) {
            queue->references++;
            node->queue = queue;
            return STATUS_OK;
        }
    }
    node->queue = queue_new(node, directory);
    if (node->queue == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    return queue_on_disk(node->queue) ? queue_open_disk(node->queue, node, err) : STATUS_OK;
}

void sending_queue_inherit(struct exporter_node *node, const struct exporter_node *former)
{
    node->queue = former->queue;
    node->queue->references++;
    node->inherited = true;
}

static bool same_text(const char *one, const char *other)
{
    return slice_equal(slice_from_string(one), slice_from_string(other));
}

static bool same_backend(const struct exporter_info *one, const struct exporter_info *other)
{
    return same_text(one->server_address, other->server_address) &&
           same_text(one->server_port, other->server_port) &&
           same_text(one->url_path, other->url_path);
}

/* The new settings may have fixed what paused a tenant, and another backend owes nothing to the
 * failures of the former one. */
static void start_afresh(struct sending_queue *queue, const struct exporter_node *node)
{
    LIST_FOR_EACH (member, &queue->turns) {
        struct tenant_pause *pause = &TENANT_OF(member)->pause;

        if (pause->active || !same_backend(&queue->node->info, &node->info)) {
            consumers_start_afresh(TENANT_OF(member));
        }
        if (TENANT_OF(member)->rate_used_until > clock_steady() + SECOND) {
            TENANT_OF(member)->rate_used_until = 0; /* The rate may have been raised. */
            consumers_wake(TENANT_OF(member));
        }
        pause->active = false;
        pause->until = pause->demanded_until = 0;
        pause->backoff = (struct backoff){0};
        pause->probe = NULL;
    }
    queue->learned = (struct learned_limit){0};
    queue->generation++;
    queue->draining = queue->hurried = false;
}

void sending_queue_bind(struct exporter_node *node)
{
    struct sending_queue *queue = node->queue;
    const struct queue_settings *settings = &node_settings(node)->sending_queue;

    if (queue->node != NULL) {
        start_afresh(queue, node);
    }
    queue->node = node;
    queue_metrics_bind(&queue->metrics, node->exporter, node->signal, &node->info);
    metric_set(queue->metrics.capacity,
               settings->enabled && node->info.settings != NULL ? settings->queue_size : 0);
    timer_stop(&queue->release_timer);
    if (node->inherited) {
        log_info(queue_log(queue),
                 "The queue's storage has changed. What the former one holds is sent too.",
                 LOG_STRING("data_type", signals[node->signal].name),
                 LOG_INT("items", queue->metrics.queued_items));
        timer_start(&queue->release_timer, RELEASE_POLL);
    } else if (queue_on_disk(queue)) {
        persistent_queue_set_max_bytes(queue->disk, node->storage.max_bytes);
    }
    queue_show_size(queue);
    queue_resume_recovered(queue);
    timer_start(&queue->batch_timer, 0);
    queue_dispatch_soon(queue);
}

static bool is_bound_to(const struct exporter_node *node)
{
    return node->queue != NULL && node->queue->node == node;
}

void sending_queue_drain(const struct exporter_node *node, bool hurry)
{
    struct sending_queue *queue = node->queue;

    if (!is_bound_to(node)) {
        return;
    }
    queue->draining = true;
    queue->hurried = hurry;
    batcher_flush(queue);
    LIST_FOR_EACH (member, &queue->turns) {
        struct tenant *tenant = TENANT_OF(member);

        if (hurry) {
            tenant->pause.until = tenant->pause.demanded_until;
        }
        if (hurry || queue_on_disk(queue)) {
            consumers_wake(tenant);
        }
    }
}

void sending_queue_abort(const struct exporter_node *node)
{
    struct sending_queue *queue = node->queue;

    if (!is_bound_to(node) || queue->aborted) {
        return;
    }
    if (!queue_on_disk(queue) && queue->metrics.queued_items > 0) {
        log_error(queue_log(queue), "The shutdown deadline has passed. Dropping data.",
                  LOG_STRING("data_type", signals[node->signal].name),
                  LOG_INT("dropped_items", queue->metrics.queued_items));
    }
    queue->aborted = true;
    sending_queue_drain(node, true);
    LIST_FOR_EACH (member, &queue->turns) {
        consumers_abort(TENANT_OF(member));
    }
    queue_dispatch(queue);
}

/* A graph that is older still may have jobs for the queue, so it waits for that to go. */
bool sending_queue_busy(const struct exporter_node *node)
{
    const struct sending_queue *queue = node->queue;

    if (!is_bound_to(node)) {
        return false;
    }
    return queue->references > 1 || queue->consumer_count > 0 || queue->preparations > 0 ||
           queue->batch_count > 0 || !list_empty(&queue->blocked) ||
           (queue_on_disk(queue) ? persistent_queue_busy(queue->disk) : has_calls_waiting(queue));
}

/* A queue shares its gauges with those of its exporter's other storages. */
static void hide_capacity(const struct sending_queue *gone)
{
    LIST_FOR_EACH (member, &gone->runtime->queues) {
        if (QUEUE_OF(member)->metrics.capacity == gone->metrics.capacity) {
            return;
        }
    }
    metric_hide(gone->metrics.capacity);
}

static void report_left_on_disk(const struct sending_queue *queue)
{
    bool inherited = queue->node->inherited;

    LOG_AT(inherited ? LEVEL_WARN : LEVEL_INFO, queue_log(queue),
           inherited ? "Left data in the former disk queue. Name that storage again to send it."
                     : "Left data in the disk queue, for the next start.",
           LOG_STRING("data_type", signals[queue->signal].name),
           LOG_INT("items", queue->metrics.queued_items), LOG_STRING("directory", queue->directory),
           {0});
    metric_add(queue->metrics.queued, -(int64_t)queue->metrics.queued_items);
}

static void forget_calls(struct sending_queue *queue, struct list *calls)
{
    for (struct list *member; (member = list_pop(calls)) != NULL;) {
        call_forget(queue, CALL_OF(member));
    }
}

void sending_queue_release(struct exporter_node *node)
{
    struct sending_queue *queue = node->queue;

    node->queue = NULL;
    if (queue == NULL || --queue->references > 0) {
        return;
    }
    if (queue->metrics.queued_items > 0) {
        report_left_on_disk(queue);
    }
    persistent_queue_free(queue->disk);
    forget_calls(queue, &queue->recovered);
    LIST_FOR_EACH (member, &queue->turns) {
        forget_calls(queue, &TENANT_OF(member)->pending);
        forget_calls(queue, &TENANT_OF(member)->ready);
    }
    map_deinit(&queue->tenants);
    timer_stop(&queue->dispatch_timer);
    timer_stop(&queue->retry_dispatch_timer);
    timer_stop(&queue->batch_timer);
    timer_stop(&queue->health.timer);
    timer_stop(&queue->release_timer);
    profile_times_deinit(&queue->times);
    account_close(&queue->account);
    list_remove(&queue->link);
    if (queue->node != NULL) {
        hide_capacity(queue);
    }
    free(queue->exporter_id);
    free(queue->directory);
    free(queue);
}

struct record_options sending_queue_options(const struct exporter_node *node)
{
    const struct exporter_settings *settings = node_settings(node);
    const struct preset *preset = preset_of(settings->backend);
    struct record_options options = {
        .encoding = {.format = node->info.format,
                     .revision = settings->revision != REVISION_AUTO ? settings->revision
                                                                     : REVISION_CURRENT,
                     .empty_zero_link = preset->empty_zero_link,
                     .base64_ids = preset->base64_ids,
                     .double_functions = preset->double_functions},
        .compression = node->info.compression,
        .level = node->info.level,
        .limits = node->info.settings != NULL ? preset->limits : (struct split_limits){0},
        .max_uncut_bytes = node->info.max_message_bytes,
    };
    struct split_limits *limits = &options.limits;

    if (settings->max_request_bytes > 0) {
        limits->request_bytes = (size_t)settings->max_request_bytes;
    }
    limits->one_service = node->info.one_service;
    limits->request_bytes = limit_tighter(limits->request_bytes, node->info.max_message_bytes);
    if (node->queue->learned.bytes != 0) {
        limits->request_bytes = limit_tighter(
            limits->request_bytes, learned_limit_get(&node->queue->learned, clock_steady()));
    }
    if (node->batch != NULL && node->batch->sizer == SIZER_BYTES) {
        limits->request_bytes = limit_tighter(limits->request_bytes, (size_t)node->batch->max_size);
    } else if (node->batch != NULL) {
        limits->request_samples =
            limit_tighter(limits->request_samples, (size_t)node->batch->max_size);
    }
    return options;
}

struct profile_times *sending_queue_times(const struct exporter_node *node)
{
    return &node->queue->times;
}

void sending_queues_visit(const struct runtime *runtime,
                          void (*visit)(void *context, const struct queue_status *status),
                          void *context)
{
    LIST_FOR_EACH (member, &runtime->queues) {
        const struct sending_queue *queue = QUEUE_OF(member);

        if (queue->node == NULL) {
            continue;
        }
        visit(context, &(struct queue_status){
                           .exporter = queue->exporter_id,
                           .signal = queue->signal,
                           .server_address = queue->node->info.server_address,
                           .server_port = queue->node->info.server_port,
                           .on_disk = queue_on_disk(queue),
                           .failing = queue->health.failing_since != 0,
                           .rejecting = queue->health.rejecting,
                           .size = queue_size(queue),
                           .capacity = (uint64_t)metric_value(queue->metrics.capacity),
                           .queued_items = queue->metrics.queued_items,
                           .sent_items = (uint64_t)metric_value(queue->metrics.sent),
                           .dropped_items = queue->metrics.dropped_items,
                           .last_error = queue->health.last_error,
                           .last_error_time = queue->health.last_error_time,
                           .last_drop_time = queue->metrics.last_drop_time,
                       });
    }
}
