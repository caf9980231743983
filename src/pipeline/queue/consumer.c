#include "pipeline/queue/consumer.h"

#include <stdio.h>
#include <stdlib.h>

#include "http/grpc.h"
#include "telemetry/clock.h"

/* Calls may run this far ahead of `max_bytes_per_second`. */
#define RATE_BURST (200 * MILLISECOND)

#define CONSUMER_OF(member) CONTAINER_OF(member, struct consumer, link)

/* A merged call starts a trace of its own, which links to those of its entries. */
static void end_span(struct consumer *consumer, uint64_t sent, const struct job_result *failure)
{
    const struct queue_call *call = consumer->call;
    const struct exporter_node *node = consumer->queue->node;
    struct span_context links[SPAN_MAX_LINKS];
    size_t count = 0;
    char name[128];

    CALL_FOR_EACH_ENTRY (entry, call) {
        if (count < SPAN_MAX_LINKS && call->entry->next_merged != NULL &&
            span_context_valid(&entry->record.trace.context)) {
            links[count++] = entry->record.trace.context;
        }
    }
    snprintf(name, sizeof name, "exporter/%.100s/%s", node->exporter->id,
             signals[node->signal].name);
    span_end(&consumer->span,
             ((struct span_ending){.kind = SPAN_INTERNAL,
                                   .name = name,
                                   .error = failure != NULL ? failure->error.message : NULL,
                                   .links = links,
                                   .link_count = count}),
             LOG_STRING("exporter", node->exporter->id),
             LOG_STRING("data_type", signals[node->signal].name), LOG_INT("items.sent", sent),
             LOG_INT("items.failed", failure != NULL ? call->items : 0));
}

/* Frees the consumer, and returns its call. */
static struct queue_call *consumer_end(struct consumer *consumer, uint64_t sent,
                                       const struct job_result *failure)
{
    struct sending_queue *queue = consumer->queue;
    struct queue_call *call = consumer->call;

    if (consumer->span.start != 0) {
        end_span(consumer, sent, failure);
    }
    timer_stop(&consumer->timer);
    list_remove(&consumer->link);
    list_remove(&consumer->due_link);
    consumer->tenant->consumer_count--;
    queue->consumer_count--;
    metric_add(queue->metrics.in_flight, -1);
    free(consumer);
    return call;
}

void consumer_sent(struct consumer *consumer)
{
    struct sending_queue *queue = consumer->queue;

    call_sent(queue, consumer_end(consumer, consumer->call->items, NULL));
}

void consumer_drop(struct consumer *consumer, enum drop_reason reason,
                   const struct job_result *failure)
{
    struct sending_queue *queue = consumer->queue;

    call_dropped(queue, consumer_end(consumer, 0, failure), reason, failure);
}

void consumer_put_back(struct consumer *consumer)
{
    struct sending_queue *queue = consumer->queue;

    call_put_back(queue, consumer_end(consumer, 0, NULL));
}

void consumer_make_way(struct consumer *consumer)
{
    struct sending_queue *queue = consumer->queue;

    consumer->call->first_attempt = consumer->first_attempt;
    call_append_pending(queue, consumer_end(consumer, 0, NULL));
}

int64_t consumer_deadline(const struct consumer *consumer)
{
    const struct queue_entry *entry = consumer->call->entry;

    return entry->waiter != NULL && entry->next_merged == NULL ? entry->waiter->request->deadline
                                                               : 0;
}

static const char *attempt_span_name(const struct exporter_node *node)
{
    if (node->info.span_name != NULL) {
        return node->info.span_name;
    }
    if (node->info.url_path != NULL) {
        return "HTTP POST";
    }
    return node->info.server_address != NULL ? signals[node->signal].grpc_path + 1 : "write";
}

static void end_attempt(struct consumer *consumer, const struct send_result *result)
{
    static const char *const names[] = {[SEND_SENT] = "sent",
                                        [SEND_RETRY] = "retry",
                                        [SEND_PAUSE] = "retry",
                                        [SEND_TOO_LARGE] = "too_large",
                                        [SEND_REFUSED] = "refused"};
    const struct exporter_node *node = consumer->queue->node;
    const struct record *message = &consumer->call->message;

    consumer->exporter->refs--;
    consumer->queue->in_flight--;
    queue_dispatch_soon(consumer->queue);
    consumer->state = CONSUMER_BACKING_OFF;
    span_end(&consumer->attempt_span,
             ((struct span_ending){.kind = SPAN_CLIENT,
                                   .name = attempt_span_name(node),
                                   .error = result->kind != SEND_SENT ? result->message : NULL}),
             LOG_STRING("server.address", node->info.server_address),
             LOG_INT("attempt", consumer->attempts), LOG_INT("samples", message->samples),
             LOG_INT("bytes", message->body->bytes.len), LOG_STRING("outcome", names[result->kind]),
             result->http_status != 0
                 ? LOG_INT("http.response.status_code", result->http_status)
                 : LOG_STRING("rpc.response.status_code", grpc_code_name(result->grpc_code)));
}

static void on_send_result(struct attempt *attempt, const struct send_result *result)
{
    struct consumer *consumer = CONTAINER_OF(attempt, struct consumer, attempt);

    end_attempt(consumer, result);
    consumer_handle_result(consumer, result);
}

static int64_t bytes_per_second(const struct sending_queue *queue)
{
    const struct exporter_settings *settings = queue_settings(queue);

    return settings->max_bytes_per_second > 0 ? settings->max_bytes_per_second
                                              : preset_of(settings->backend)->bytes_per_second;
}

static void charge_rate(const struct consumer *consumer)
{
    const struct record *message = &consumer->call->message;
    int64_t rate = bytes_per_second(consumer->queue);
    int64_t *used_until = &consumer->tenant->rate_used_until;

    if (rate > 0) {
        *used_until = MAX(*used_until, clock_steady()) +
                      (int64_t)MAX(message->plain_size, message->standalone_size) * SECOND / rate;
    }
}

/* How long the next call must wait for `max_bytes_per_second`. */
static int64_t rate_delay(const struct tenant *tenant)
{
    return tenant->rate_used_until != 0 ? tenant->rate_used_until - RATE_BURST - clock_steady() : 0;
}

static void begin_attempt(struct consumer *consumer)
{
    charge_rate(consumer);
    timer_stop(&consumer->timer);
    if (consumer->first_attempt == 0) {
        consumer->first_attempt = clock_steady();
    }
    consumer->state = CONSUMER_IN_FLIGHT;
    consumer->queue->in_flight++;
    consumer->attempts++;
    consumer->attempt_span = span_start(&consumer->span.trace);
    consumer->attempt = (struct attempt){.record = &consumer->call->message,
                                         .tenant = consumer->tenant->headers,
                                         .trace = consumer->attempt_span.trace,
                                         .deadline = consumer_deadline(consumer),
                                         .finish = on_send_result};
    consumer->exporter = consumer->queue->node->exporter;
    consumer->exporter->refs++;
    consumer->exporter->type->exporter->send(consumer->exporter, &consumer->attempt);
}

/* Whether a reload or a learned limit has come since the message was made, and it no longer fits.
 */
static bool is_stale(const struct sending_queue *queue, const struct queue_call *call)
{
    if (call->generation == queue->generation) {
        return false;
    }
    struct record_options options = sending_queue_options(queue->node);

    return !record_fits(&call->message, &options);
}

/* Without a queue each sender has an attempt of its own, and the memory budget is the bound. */
static size_t max_consumers(const struct sending_queue *queue)
{
    const struct queue_settings *settings = &queue_settings(queue)->sending_queue;

    return settings->enabled ? (size_t)settings->num_consumers : SIZE_MAX;
}

static void consumer_advance(void *context)
{
    static const struct job_result sender_left = {
        .error = {.status = STATUS_UNAVAILABLE,
                  .message = "the sender that waited for the result has gone"},
        .retryable = true};
    struct consumer *consumer = context;
    struct sending_queue *queue = consumer->queue;
    int64_t delay = rate_delay(consumer->tenant);

    list_remove(&consumer->due_link);
    if (queue_stopped(queue) || is_stale(queue, consumer->call)) {
        consumer_put_back(consumer);
    } else if (call_is_orphaned(consumer->call)) {
        consumer_drop(consumer, DROP_SENDER_LEFT, &sender_left);
    } else if (queue->in_flight >= max_consumers(queue)) {
        consumer->state = CONSUMER_DUE;
        list_append(&queue->due, &consumer->due_link);
    } else if (delay > 0) {
        consumer->state = CONSUMER_BACKING_OFF;
        timer_start(&consumer->timer, delay);
    } else if (consumer_pass_pause(consumer)) {
        begin_attempt(consumer);
    }
}

/* Gives the tenant's first ready call to a new consumer. False if memory is short. */
static bool start_consumer(struct sending_queue *queue, struct tenant *tenant)
{
    struct consumer *consumer = calloc(1, sizeof *consumer);

    if (consumer == NULL) {
        return false;
    }
    consumer->queue = queue;
    consumer->tenant = tenant;
    list_init(&consumer->due_link);
    consumer->call = CALL_OF(list_pop(&tenant->ready));
    const struct queue_entry *entry = consumer->call->entry;

    consumer->span = span_start(entry->next_merged == NULL ? &entry->record.trace : NULL);
    timer_init(&consumer->timer, queue->runtime->loop, consumer_advance, consumer);
    consumer->first_attempt = consumer->call->first_attempt;
    consumer->call->first_attempt = 0;
    /* The first in the list is the next probe, and a call that has never failed makes the best. */
    if (tenant->pause.active && consumer->first_attempt == 0) {
        list_prepend(&tenant->consumers, &consumer->link);
    } else {
        list_append(&tenant->consumers, &consumer->link);
    }
    tenant->consumer_count++;
    queue->consumer_count++;
    metric_add(queue->metrics.in_flight, 1);
    consumer_advance(consumer);
    return true;
}

static void drop_at_shutdown(struct sending_queue *queue, struct list *calls)
{
    static const struct job_result failure = {
        .error = {.status = STATUS_UNAVAILABLE, .message = "the relay is shutting down"},
        .retryable = true};

    for (struct list *member; (member = list_pop(calls)) != NULL;) {
        call_dropped(queue, CALL_OF(member), DROP_SHUTDOWN, &failure);
    }
}

/* Starts one thing for the tenant, if it can. Messages are made only for a consumer that is free
 * and has no ready call to take, so that they follow the latest settings and take little memory. */
static bool serve_tenant(struct sending_queue *queue, struct tenant *tenant)
{
    size_t limit = max_consumers(queue);
    bool started;

    if (!list_empty(&tenant->ready) && tenant->consumer_count < limit) {
        started = start_consumer(queue, tenant);
    } else if (!list_empty(&tenant->pending) &&
               tenant->consumer_count + tenant->preparations < limit &&
               queue->in_flight + queue->preparations < limit) {
        started = queue_prepare_next(queue, tenant);
    } else {
        return false;
    }
    if (!started) {
        timer_start(&queue->retry_dispatch_timer, ROOM_POLL);
    }
    return started;
}

/* Serves the first tenant that can start something. It then goes behind the others. */
static bool serve_next_tenant(struct sending_queue *queue)
{
    LIST_FOR_EACH (member, &queue->turns) {
        if (serve_tenant(queue, TENANT_OF(member))) {
            list_remove(member);
            list_append(&queue->turns, member);
            return true;
        }
    }
    return false;
}

void queue_dispatch(void *context)
{
    struct sending_queue *queue = context;

    queue_unblock(queue);
    if (queue->aborted && !queue_on_disk(queue)) {
        LIST_FOR_EACH (member, &queue->turns) {
            drop_at_shutdown(queue, &TENANT_OF(member)->ready);
            drop_at_shutdown(queue, &TENANT_OF(member)->pending);
        }
    }
    while (!queue_stopped(queue) && queue->in_flight < max_consumers(queue)) {
        if (!list_empty(&queue->due)) {
            consumer_advance(CONTAINER_OF(list_pop(&queue->due), struct consumer, due_link));
        } else if (!serve_next_tenant(queue)) {
            break;
        }
    }
    /* What this round has done or found is no reason for another one at once. */
    timer_stop(&queue->dispatch_timer);
}

void consumers_resume(void *context)
{
    struct tenant *tenant = context;

    LIST_FOR_EACH (member, &tenant->consumers) {
        if (CONSUMER_OF(member)->state == CONSUMER_PAUSED) {
            timer_start(&CONSUMER_OF(member)->timer, 0);
        }
    }
}

void consumers_wake(struct tenant *tenant)
{
    tenant->prepare_after = 0;
    LIST_FOR_EACH (member, &tenant->consumers) {
        if (CONSUMER_OF(member)->state != CONSUMER_IN_FLIGHT) {
            timer_start(&CONSUMER_OF(member)->timer, 0);
        }
    }
}

/* The calls lose their own backoffs, so the tenant waits before it makes their messages again. */
static void free_waiting_messages(struct sending_queue *queue, struct tenant *tenant)
{
    size_t count = tenant->consumer_count;

    LIST_FOR_EACH (member, &tenant->consumers) {
        struct consumer *consumer = CONSUMER_OF(member);

        if (consumer->state == CONSUMER_BACKING_OFF || consumer->state == CONSUMER_PAUSED) {
            consumer_make_way(consumer);
        }
    }
    if (tenant->consumer_count == count) {
        return;
    }
    while (!list_empty(&tenant->ready)) {
        struct list *last = tenant->ready.prev;

        list_remove(last);
        call_put_back(queue, CALL_OF(last));
    }
    tenant->prepare_after =
        MAX(tenant->pause.until,
            clock_steady() + queue_settings(queue)->retry_on_failure.initial_interval);
}

void consumers_free_memory_for(struct sending_queue *queue, const struct tenant *needy)
{
    LIST_FOR_EACH (member, &queue->turns) {
        if (TENANT_OF(member) != needy) {
            free_waiting_messages(queue, TENANT_OF(member));
        }
    }
}

static void forget_first_attempts(struct list *calls)
{
    LIST_FOR_EACH (member, calls) {
        CALL_OF(member)->first_attempt = 0;
    }
}

void consumers_start_afresh(struct tenant *tenant)
{
    forget_first_attempts(&tenant->pending);
    forget_first_attempts(&tenant->ready);
    LIST_FOR_EACH (member, &tenant->consumers) {
        CONSUMER_OF(member)->backoff = (struct backoff){0};
        CONSUMER_OF(member)->first_attempt = 0;
    }
    consumers_wake(tenant);
}

void consumers_abort(struct tenant *tenant)
{
    static const struct send_result cancelled = {
        .kind = SEND_RETRY, .grpc_code = GRPC_CANCELLED, .message = "shutting down"};

    tenant->pause.probe = NULL;
    LIST_FOR_EACH (member, &tenant->consumers) {
        struct consumer *consumer = CONSUMER_OF(member);

        if (consumer->state == CONSUMER_IN_FLIGHT) {
            consumer->exporter->type->exporter->cancel(consumer->exporter, &consumer->attempt);
            end_attempt(consumer, &cancelled);
        }
        consumer_put_back(consumer);
    }
}
