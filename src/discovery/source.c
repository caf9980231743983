#include "discovery/source.h"

#include <stdlib.h>

#include "base/hash.h"
#include "telemetry/metrics.h"

#define MIN_INTERVAL (100 * MILLISECOND)
#define MAX_INTERVAL (86400 * SECOND)
#define RETRY_INTERVAL (10 * SECOND)

static const struct metric_family failing_sources = {
    .name = "profrelay_discovery_failing_sources",
    .help = "Sources of scrape targets whose latest refresh failed.",
    .type = METRIC_GAUGE,
    .labels = {"receiver", "mechanism"}};

void check_refresh_interval(struct config_check *check, int64_t interval)
{
    if (interval < MIN_INTERVAL || interval > MAX_INTERVAL) {
        config_reject(check, "refresh_interval", "must be from 100ms to 24h");
    }
}

static void count_failing(const struct source *source, int change)
{
    metric_add(METRIC(&failing_sources, source->discovery->receiver->id, source->type->mechanism),
               change);
}

/* Only a change is logged, so that an outage is one line however long it lasts. */
static void report_outcome(struct source *source)
{
    const struct log_source *log = &source->discovery->receiver->log;
    const char *message = source->outcome.message;
    bool fails = source->outcome.status != STATUS_OK;
    uint64_t failure = fails ? hash_bytes(slice_from_string(message)) | 1 : 0;

    if (failure == source->logged) {
        return;
    }
    if (fails) {
        log_warn(log, "Cannot refresh a source of targets; its last good list stays in use.",
                 LOG_STRING("source", source->name), LOG_STRING("error", message));
    } else {
        log_info(log, "A source of targets works again.", LOG_STRING("source", source->name));
    }
    count_failing(source, fails - (source->logged != 0));
    source->logged = failure;
    source->failure = source->outcome;
}

void source_refreshed(struct source *source)
{
    if (source->found != NULL && target_list_check(source->found, &source->outcome) == STATUS_OK) {
        if (!target_lists_equal(source->list, source->found)) {
            timer_start(&source->discovery->changed, 0);
        }
        target_list_unref(source->list);
        source->list = target_list_ref(source->found);
    }
    target_list_unref(source->found);
    source->found = NULL;
    report_outcome(source);
    timer_start(&source->timer,
                source->logged != 0 ? MIN(source->interval, RETRY_INTERVAL) : source->interval);
}

static void source_free(struct source *source)
{
    if (source->type->deinit != NULL) {
        source->type->deinit(source);
    }
    target_list_unref(source->found);
    target_list_unref(source->list);
    free(source->name);
    free(source);
}

static void run(struct task *task)
{
    struct source *source = CONTAINER_OF(task, struct source, task);

    source->type->run(source);
}

static void on_run(struct task *task)
{
    struct source *source = CONTAINER_OF(task, struct source, task);

    source->running = false;
    if (source->discovery != NULL) {
        source_refreshed(source);
    } else {
        source_free(source);
    }
}

static void on_timer(void *context)
{
    struct source *source = context;

    if (source->type->run != NULL) {
        source->running = true;
        thread_pool_submit(source->pool, &source->task);
    } else {
        source->type->refresh(source);
    }
}

void *source_add(struct discovery *discovery, const struct source_type *type, struct slice name,
                 int64_t interval)
{
    struct source *source = calloc(1, type->size);
    char *copy = malloc(name.len + 1);

    if (source == NULL || copy == NULL) {
        free(source);
        free(copy);
        return NULL;
    }
    slice_to_string(name, copy, name.len + 1);
    *source = (struct source){.type = type,
                              .name = copy,
                              .interval = interval,
                              .discovery = discovery,
                              .task = {.run = run, .done = on_run}};
    timer_init(&source->timer, discovery->receiver->runtime->loop, on_timer, source);
    list_append(&discovery->sources, &source->link);
    return source;
}

void source_start(struct source *source, struct target_list *list)
{
    source->list = target_list_ref(list);
    count_failing(source, 0);
    timer_start(&source->timer, 0);
}

void source_close(struct source *source)
{
    if (source->logged != 0) {
        count_failing(source, -1);
    }
    timer_stop(&source->timer);
    list_remove(&source->link);
    source->discovery = NULL;
    if (!source->running || thread_pool_cancel(source->pool, &source->task)) {
        source_free(source);
    }
}
