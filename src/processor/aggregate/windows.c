/* Opens and closes windows, and keeps them within their share of the memory. */
#include <stdlib.h>

#include "os/lock.h"
#include "pipeline/export/tenant_headers.h"
#include "processor/aggregate/aggregator.h"
#include "processor/aggregate/metrics.h"

static enum status charge(struct meter *meter, size_t bytes)
{
    struct group *group = CONTAINER_OF(meter, struct group, meter);
    enum status status = meter_charge(&group->aggregator->account.meter, bytes);

    if (status == STATUS_OK) {
        group->bytes += bytes;
        group->aggregator->held_bytes += bytes;
    }
    return status;
}

void windows_refund(struct aggregator *aggregator, size_t bytes)
{
    meter_refund(&aggregator->account.meter, bytes);
    aggregator->held_bytes -= bytes;
}

static void refund(struct meter *meter, size_t bytes)
{
    struct group *group = CONTAINER_OF(meter, struct group, meter);

    group->bytes -= bytes;
    windows_refund(group->aggregator, bytes);
}

/* The key is a byte of flags and then the headers. NULL if memory is short. */
static struct window *window_new(struct aggregator *aggregator, const struct origin *origin,
                                 struct slice key)
{
    struct window *window = malloc(sizeof *window + key.len);

    if (window == NULL) {
        return NULL;
    }
    *window =
        (struct window){.aggregator = aggregator,
                        .origin = {.is_file = origin->is_file, .beside_cpu = origin->beside_cpu},
                        .key = slice_of(memcpy(window + 1, key.data, key.len), key.len)};
    window->origin.headers = slice_skip(window->key, 1);
    list_init(&window->link);
    list_init(&window->groups);
    list_init(&window->receipts);
    map_init(&window->by_service, sizeof(struct group *), SIZE_MAX, NULL);
    return window;
}

void window_free_groups(struct window *window)
{
    for (struct list *member; (member = list_pop(&window->groups)) != NULL;) {
        struct group *group = GROUP_OF(member);

        sum_free(group->sum);
        pthread_mutex_destroy(&group->staging);
        free(group);
    }
}

void window_free(struct window *window)
{
    struct aggregator *aggregator = window->aggregator;

    pthread_mutex_lock(&aggregator->lock);
    list_remove(&window->link);
    pthread_mutex_unlock(&aggregator->lock);
    window_free_groups(window);
    aggregator->self->refs--;
    free(window);
}

/* The functions from here to windows_enter() need the lock. */

static struct window *find_window(struct aggregator *aggregator, const struct origin *origin,
                                  struct slice key)
{
    struct window **window = map_put(&aggregator->open, key);

    if (window != NULL && *window == NULL &&
        (*window = window_new(aggregator, origin, key)) == NULL) {
        map_remove(&aggregator->open, window);
        return NULL;
    }
    return window != NULL ? *window : NULL;
}

static struct group *find_group(struct window *window, struct slice service)
{
    struct group **group = map_put(&window->by_service, service);

    if (group == NULL || *group != NULL) {
        return group != NULL ? *group : NULL;
    }
    *group = malloc(sizeof **group);
    if (*group == NULL) {
        map_remove(&window->by_service, group);
        return NULL;
    }
    **group = (struct group){.window = window,
                             .aggregator = window->aggregator,
                             .meter = {.charge = charge, .refund = refund},
                             .slot = group};
    pthread_mutex_init(&(*group)->staging, NULL);
    list_init(&(*group)->receipts);
    list_append(&window->groups, &(*group)->link);
    return *group;
}

static enum status find_refusal(const struct aggregator *aggregator, struct slice headers)
{
    LIST_FOR_EACH (member, &aggregator->closed) {
        const struct window *window = WINDOW_OF(member);

        if (window->refusal != STATUS_OK && slice_equal(window->origin.headers, headers)) {
            return window->refusal;
        }
    }
    return STATUS_OK;
}

static void mark_closed(struct window *window)
{
    map_deinit(&window->by_service);
    window->state = WINDOW_CLOSED;
    list_append(&window->aggregator->closed, &window->link);
    window->aggregator->self->refs++;
    window->aggregator->unbuilt++;
}

static void close_window(struct window *window)
{
    struct map *open = &window->aggregator->open;

    map_remove(open, map_get(open, window->key));
    mark_closed(window);
}

/* A stored request is released only when all of its groups have left, and a crash before that would
 * send it again. So groups that share one leave together. */
static void close_group(struct group *group)
{
    struct window *open = group->window;
    bool is_alone = open->groups.next == open->groups.prev;
    struct window *own = is_alone || group->shares_stored
                             ? NULL
                             : window_new(group->aggregator, &open->origin, open->key);

    if (own == NULL) {
        close_window(open);
        return;
    }
    map_remove(&open->by_service, group->slot);
    list_remove(&group->link);
    list_append(&own->groups, &group->link);
    group->window = own;
    own->was_observed = open->was_observed;
    mark_closed(own);
}

/* NULL if the open groups together have no more than `most` bytes. */
static struct group *find_largest(const struct aggregator *aggregator, size_t most)
{
    struct group *largest = NULL;
    size_t total = 0;

    for (struct window **open = NULL; (open = map_next(&aggregator->open, open)) != NULL;) {
        LIST_FOR_EACH (member, &(*open)->groups) {
            struct group *group = GROUP_OF(member);

            total += group->bytes;
            largest = largest == NULL || group->bytes > largest->bytes ? group : largest;
        }
    }
    return total > most ? largest : NULL;
}

static bool is_staged_into(const struct window *window)
{
    LIST_FOR_EACH (member, &window->groups) {
        if (GROUP_OF(member)->stagings > 0) {
            return true;
        }
    }
    return false;
}

enum status windows_enter(struct aggregator *aggregator, const struct origin *origin,
                          struct slice service, struct group **group, struct error *err)
{
    uint8_t key[1 + MAX_TENANT_BYTES];
    struct slice headers = slice_head(origin->headers, MAX_TENANT_BYTES);

    key[0] = (uint8_t)(origin->is_file | origin->beside_cpu << 1);
    if (headers.len > 0) {
        memcpy(key + 1, headers.data, headers.len);
    }
    pthread_mutex_lock(&aggregator->lock);
    enum status refusal = find_refusal(aggregator, headers);
    struct window *window = refusal != STATUS_OK
                                ? NULL
                                : find_window(aggregator, origin, slice_of(key, 1 + headers.len));

    *group = window != NULL ? find_group(window, service) : NULL;
    if (*group != NULL) {
        (*group)->stagings++;
    }
    pthread_mutex_unlock(&aggregator->lock);
    if (refusal != STATUS_OK) {
        return error_set(err, refusal,
                         "the last aggregated window has not been taken by the exporters yet");
    }
    return *group != NULL ? STATUS_OK : error_memory(err, STATUS_NO_MEMORY);
}

void windows_leave(struct group *group, bool is_spent)
{
    struct aggregator *aggregator = group->aggregator;

    SCOPED_LOCK(&aggregator->lock);
    group->stagings--;
    if (is_spent && group->window->state == WINDOW_OPEN) {
        close_group(group);
        aggregate_count_early(aggregator, "memory");
    }
}

bool windows_have_room(const struct aggregator *aggregator)
{
    return aggregator->held_bytes < budget_held_share(aggregator->account.budget);
}

/* Begins each closed window's result, once its last staging has ended. */
static void begin_results(struct aggregator *aggregator)
{
    if (aggregator->unbuilt == 0) {
        return;
    }
    SCOPED_LOCK(&aggregator->lock);
    LIST_FOR_EACH (member, &aggregator->closed) {
        struct window *window = WINDOW_OF(member);

        if (window->state == WINDOW_CLOSED && !is_staged_into(window)) {
            aggregator->unbuilt--;
            result_begin(window);
        }
    }
}

void windows_close_all(struct aggregator *aggregator)
{
    pthread_mutex_lock(&aggregator->lock);
    for (struct window **open; (open = map_next(&aggregator->open, NULL)) != NULL;) {
        close_window(*open);
    }
    pthread_mutex_unlock(&aggregator->lock);
    timer_stop(&aggregator->end_of_window);
    aggregator->open_stored_bytes = 0;
    aggregator->has_waiters = false;
    begin_results(aggregator);
}

/* The other half of the share is for the results that are on their way. */
static void close_largest(struct aggregator *aggregator)
{
    size_t most = budget_held_share(aggregator->account.budget) / 2;

    if (aggregator->held_bytes <= most) {
        return;
    }
    SCOPED_LOCK(&aggregator->lock);
    for (struct group *largest; (largest = find_largest(aggregator, most)) != NULL;) {
        close_group(largest);
        aggregate_count_early(aggregator, "memory");
    }
}

/* Why all windows must close now; NULL if they need not. A sender that waits has no body any more,
 * but its job still takes some memory. */
static const char *reason_to_close_all(const struct aggregator *aggregator)
{
    if (aggregator->store != NULL) {
        return aggregator->open_stored_bytes > aggregator->max_stored_bytes / 2 ? "storage" : NULL;
    }
    if (!aggregator->has_waiters) {
        return NULL;
    }
    struct budget_usage usage = budget_usage(aggregator->account.budget);

    return usage.used[ACCOUNT_BODY] > usage.limit / 4 ? "memory" : NULL;
}

void windows_review(struct aggregator *aggregator)
{
    const char *reason = reason_to_close_all(aggregator);

    if (reason != NULL) {
        aggregate_count_early(aggregator, reason);
    }
    if (reason != NULL || aggregator->is_draining) {
        windows_close_all(aggregator);
        return;
    }
    close_largest(aggregator);
    begin_results(aggregator);
    if (!timer_running(&aggregator->end_of_window)) {
        pthread_mutex_lock(&aggregator->lock);
        if (aggregator->open.count > 0) {
            timer_start(&aggregator->end_of_window, aggregator->settings->window);
        }
        pthread_mutex_unlock(&aggregator->lock);
    }
}
