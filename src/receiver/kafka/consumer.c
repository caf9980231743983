#include "receiver/kafka/consumer.h"

#include <stdlib.h>

#include "pipeline/backpressure.h"
#include "receiver/kafka/internal.h"
#include "telemetry/clock.h"

/* How long a shutdown waits for the last commit, and for the leaving of the group. */
#define CLOSE_PATIENCE (2 * SECOND)
#define CLOSE_LIMIT (30 * SECOND)

/* A prefetch that took more of a small budget would leave no room for the jobs. */
enum { PREFETCH_FRACTION = 16 };

enum { CLOSE_POLL_MS = 20 };

static const struct metric_family errors_total = {
    .name = "profrelay_kafka_errors_total",
    .help = "Failures of a receiver to connect, log in or fetch.",
    .type = METRIC_COUNTER,
    .labels = {"receiver"}};

void consumer_count_errors(const struct kafka_consumer *consumer, int64_t count)
{
    metric_add(METRIC(&errors_total, consumer->client.owner->id), count);
}

void consumer_unref(struct kafka_consumer *consumer)
{
    if (--consumer->references == 0) {
        buffer_deinit(&consumer->identity);
        free(consumer);
    }
}

static bool has_joined(rd_kafka_t *handle)
{
    char *id = rd_kafka_memberid(handle);
    bool joined = id != NULL && id[0] != '\0';

    rd_kafka_mem_free(handle, id);
    return joined;
}

/* Returns whether the library has finished closing. */
static bool leave_group(const struct kafka_client *client)
{
    int64_t deadline = clock_steady() + CLOSE_LIMIT;
    rd_kafka_error_t *error = rd_kafka_consumer_close_queue(client->handle, client->events);

    if (error != NULL) {
        rd_kafka_error_destroy(error);
        return true; /* It has failed for good, and so is in no group. */
    }
    while (!rd_kafka_consumer_closed(client->handle) && clock_steady() < deadline) {
        rd_kafka_event_t *event = rd_kafka_queue_poll(client->events, CLOSE_POLL_MS);

        if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_REBALANCE) {
            rd_kafka_assign(client->handle, NULL);
        }
        rd_kafka_event_destroy(event);
    }
    return rd_kafka_consumer_closed(client->handle);
}

/* Before 2.3, librdkafka aborts the process when it destroys a cooperative-sticky consumer that has
 * joined its group but never had an assignment. Such a handle is closed, and left. */
static void close_handle(struct task *task)
{
    struct kafka_consumer *consumer = CONTAINER_OF(task, struct kafka_consumer, closing);
    bool may_destroy = true;

    if (consumer->last_receiver != NULL) {
        may_destroy = consumer->assignments > 0 || !has_joined(consumer->client.handle);
        may_destroy &= leave_group(&consumer->client);
    }
    if (consumer->records != NULL) {
        rd_kafka_queue_io_event_enable(consumer->records, -1, NULL, 0);
        rd_kafka_queue_destroy(consumer->records);
    }
    kafka_client_destroy(&consumer->client, !may_destroy);
}

static void on_closed(struct task *task)
{
    struct kafka_consumer *consumer = CONTAINER_OF(task, struct kafka_consumer, closing);

    consumer->state = CONSUMER_CLOSED;
    consumer_unref(consumer);
}

void consumer_close_handle(struct kafka_consumer *consumer)
{
    consumer->references++;
    consumer->closing = (struct task){.run = close_handle, .done = on_closed};
    thread_pool_submit(consumer->runtime->lookups, &consumer->closing);
}

static void begin_closing(struct kafka_consumer *consumer)
{
    group_give_up_all(consumer);
    consumer->state = CONSUMER_CLOSING;
    consumer->close_deadline = clock_steady() + CLOSE_PATIENCE;
    timer_stop(&consumer->revoke_timer);
    timer_stop(&consumer->commit_timer);
    timer_stop(&consumer->intake_timer);
    timer_stop(&consumer->lag_timer);
    account_close(&consumer->prefetch);
    kafka_client_stop(&consumer->client);
    if (consumer->ends == NULL) {
        consumer_close_handle(consumer);
    }
}

void consumer_proceed(void *context)
{
    struct kafka_consumer *consumer = context;

    if (consumer->revoked != NULL && group_has_revoked_jobs(consumer)) {
        backpressure_hurry(consumer->client.owner, consumer->signal);
    } else if (consumer->revoked != NULL) {
        group_finish_revoking(consumer);
    }
    if (consumer->state == CONSUMER_DRAINING && consumer->jobs == 0 &&
        !group_defers_commits(consumer)) {
        begin_closing(consumer);
    } else if (consumer->state == CONSUMER_RUNNING && consumer->revoked == NULL) {
        intake_run(consumer);
    }
}

static void on_served(struct kafka_client *client)
{
    consumer_proceed(CONTAINER_OF(client, struct kafka_consumer, client));
}

static struct kafka_consumer *consumer_new(struct component *receiver, enum signal signal)
{
    const struct kafka_receiver_settings *settings = receiver->settings;
    struct event_base *loop = receiver->runtime->loop;
    struct kafka_consumer *consumer = malloc(sizeof *consumer);

    if (consumer == NULL) {
        return NULL;
    }
    *consumer = (struct kafka_consumer){.client = {.owner = receiver,
                                                   .settings = &settings->kafka,
                                                   .on_event = group_on_event,
                                                   .on_served = on_served},
                                        .runtime = receiver->runtime,
                                        .signal = signal,
                                        .references = 1};
    list_init(&consumer->partitions);
    timer_init(&consumer->revoke_timer, loop, group_finish_revoking, consumer);
    timer_init(&consumer->commit_timer, loop, group_commit, consumer);
    timer_init(&consumer->intake_timer, loop, consumer_proceed, consumer);
    timer_init(&consumer->lag_timer, loop, lag_query, consumer);
    account_open(&consumer->prefetch, receiver->runtime->budget, ACCOUNT_BODY);
    return consumer;
}

static enum status open_handle(struct kafka_consumer *consumer, struct error *err)
{
    SCOPED_BUFFER(properties, SIZE_MAX, NULL);

    kafka_properties_of_consumer(&properties, consumer_settings(consumer), consumer->signal);
    enum status status = kafka_client_open(&consumer->client, RD_KAFKA_CONSUMER, &properties, err);

    if (status == STATUS_OK) {
        consumer->records = rd_kafka_queue_new(consumer->client.handle);
        kafka_client_watch(&consumer->client, consumer->records);
    }
    return status;
}

enum status kafka_consumer_acquire(struct component *receiver, enum signal signal,
                                   struct kafka_consumer *running, struct kafka_consumer **consumer,
                                   struct error *err)
{
    const struct kafka_receiver_settings *settings = receiver->settings;
    struct buffer identity;

    buffer_init(&identity, 16 * MIB, NULL);
    kafka_properties_of_consumer(&identity, settings, signal);
    kafka_property_list(&identity, "topics", settings->subscriptions[signal].topics);
    kafka_properties_add_sources(&identity, &settings->kafka);
    if (running != NULL && !running->client.has_failed && identity.failure == STATUS_OK &&
        slice_equal(buffer_slice(&identity), buffer_slice(&running->identity))) {
        buffer_deinit(&identity);
        running->references++;
        *consumer = running;
        return STATUS_OK;
    }
    *consumer = consumer_new(receiver, signal);
    if (*consumer == NULL) {
        buffer_deinit(&identity);
        return error_memory(err, STATUS_NO_MEMORY);
    }
    (*consumer)->identity = identity;
    return open_handle(*consumer, err);
}

static void subscribe(struct kafka_consumer *consumer)
{
    const struct log_source *log = &consumer->client.owner->log;
    const struct kafka_receiver_settings *settings = consumer_settings(consumer);
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);

    VECTOR_FOR_EACH (topic, settings->subscriptions[consumer->signal].topics) {
        rd_kafka_topic_partition_list_add(list, *topic, RD_KAFKA_PARTITION_UA);
        log_info(log, "Reading from Kafka.", LOG_STRING("topic", *topic),
                 LOG_STRING("group_id", settings->group_id));
    }
    rd_kafka_resp_err_t code = rd_kafka_subscribe(consumer->client.handle, list);

    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
        log_error(log, "Cannot subscribe to the topics.",
                  LOG_STRING("error", rd_kafka_err2str(code)));
    }
    rd_kafka_topic_partition_list_destroy(list);
}

/* The library holds its prefetch, and one fetch more, whether the budget agrees or not. */
static void charge_prefetch(struct kafka_consumer *consumer)
{
    size_t bytes = KAFKA_PREFETCH + (size_t)consumer_settings(consumer)->max_fetch_size;
    size_t limit = budget_usage(consumer->runtime->budget).limit;

    meter_refund(&consumer->prefetch.meter, consumer->prefetch.bytes);
    account_take_over(&consumer->prefetch, MIN(bytes, limit / PREFETCH_FRACTION));
}

void kafka_consumer_start(struct kafka_consumer *consumer, struct component *receiver)
{
    consumer->last_receiver = consumer->client.owner = receiver;
    consumer->client.settings = &consumer_settings(consumer)->kafka;
    charge_prefetch(consumer);
    consumer_count_errors(consumer, 0);
    if (consumer->state == CONSUMER_NEW) {
        consumer->state = CONSUMER_RUNNING;
        kafka_client_start(&consumer->client);
        subscribe(consumer);
    }
}

void kafka_consumer_stop(struct kafka_consumer *consumer, const struct component *receiver)
{
    if (consumer->client.owner == receiver) {
        consumer->state = CONSUMER_DRAINING;
        consumer_proceed(consumer);
    }
}

enum status kafka_consumer_check(const struct kafka_consumer *consumer, struct error *err)
{
    const struct kafka_client *client = &consumer->client;

    if (!client->has_failed && kafka_client_recent_error(client) == NULL) {
        return STATUS_OK;
    }
    *err = client->last_error;
    return error_prefix(err, "cannot read from Kafka");
}

bool kafka_consumer_busy(const struct kafka_consumer *consumer, const struct component *receiver)
{
    return consumer->last_receiver == receiver &&
           (consumer->state == CONSUMER_DRAINING ||
            (consumer->state == CONSUMER_CLOSING && clock_steady() < consumer->close_deadline));
}

void kafka_consumer_release(struct kafka_consumer *consumer, const struct component *receiver)
{
    if (consumer->client.owner == receiver) {
        begin_closing(consumer);
    }
    consumer_unref(consumer);
}
