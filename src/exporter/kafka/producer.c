#include "exporter/kafka/producer.h"

#include <stdio.h>
#include <stdlib.h>

#include "http/grpc.h"
#include "kafka/client.h"

struct kafka_producer {
    struct kafka_client client;
    struct list deliveries;
    struct task ending;
};

/* A record that the library has. It outlasts an attempt that is cancelled. */
struct delivery {
    struct list link;
    struct attempt *attempt; /* NULL once cancelled. */
};

static struct send_result classify(rd_kafka_resp_err_t code)
{
    switch (code) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
        return (struct send_result){.kind = SEND_SENT};
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        return (struct send_result){.kind = SEND_TOO_LARGE, .grpc_code = GRPC_RESOURCE_EXHAUSTED};
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        return (struct send_result){.kind = SEND_PAUSE, .grpc_code = GRPC_PERMISSION_DENIED};
    /* A broker never looks into a value, so none of its refusals is about the data. */
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
        return (struct send_result){.kind = SEND_PAUSE, .grpc_code = GRPC_UNAVAILABLE};
    default:
        return (struct send_result){.kind = SEND_RETRY, .grpc_code = GRPC_UNAVAILABLE};
    }
}

static void on_report(struct kafka_client *client, const rd_kafka_message_t *report)
{
    struct delivery *delivery = report->_private;
    struct attempt *attempt = delivery->attempt;
    struct send_result result = classify(report->err);

    list_remove(&delivery->link);
    free(delivery);
    if (attempt == NULL) {
        return;
    }
    if (result.kind != SEND_SENT) {
        const char *cause = result.kind == SEND_RETRY ? kafka_client_recent_error(client) : NULL;

        snprintf(result.message, sizeof result.message, "topic %.100s: %.80s%s%s",
                 rd_kafka_topic_name(report->rkt), rd_kafka_err2str(report->err),
                 cause != NULL ? ", after: " : "", cause != NULL ? cause : "");
    }
    attempt->finish(attempt, &result);
}

static void on_event(struct kafka_client *client, rd_kafka_event_t *event)
{
    for (const rd_kafka_message_t *report; (report = rd_kafka_event_message_next(event)) != NULL;) {
        on_report(client, report);
    }
}

enum status kafka_producer_new(struct component *exporter, struct kafka_producer **producer,
                               struct error *err)
{
    const struct kafka_exporter_settings *settings = exporter->settings;
    struct kafka_producer *made = calloc(1, sizeof *made);
    SCOPED_BUFFER(properties, SIZE_MAX, NULL);

    if (made == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    made->client = (struct kafka_client){
        .owner = exporter, .settings = &settings->kafka, .on_event = on_event};
    list_init(&made->deliveries);
    kafka_properties_of_producer(&properties, settings);
    enum status status = kafka_client_open(&made->client, RD_KAFKA_PRODUCER, &properties, err);

    if (status != STATUS_OK) {
        kafka_producer_free(made);
        return status;
    }
    *producer = made;
    return STATUS_OK;
}

void kafka_producer_start(struct kafka_producer *producer)
{
    kafka_client_start(&producer->client);
}

bool kafka_producer_is_spent(const struct kafka_producer *producer)
{
    return producer->client.has_failed && list_empty(&producer->deliveries);
}

void kafka_producer_send(struct kafka_producer *producer, struct attempt *attempt,
                         const struct kafka_envelope *envelope)
{
    struct slice value = attempt->record->body->bytes;
    struct slice key = envelope->key.len > 0 ? envelope->key : slice_of(NULL, 0);
    struct delivery *delivery = malloc(sizeof *delivery);
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    struct error err;

    if (delivery != NULL) {
        *delivery = (struct delivery){.attempt = attempt};
        code = rd_kafka_producev(
            producer->client.handle, RD_KAFKA_V_TOPIC(envelope->topic),
            RD_KAFKA_V_KEY(key.data, key.len), RD_KAFKA_V_VALUE((void *)value.data, value.len),
            RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_HEADERS(envelope->headers),
            RD_KAFKA_V_OPAQUE(delivery), RD_KAFKA_V_END);
    }
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        list_append(&producer->deliveries, &delivery->link);
        attempt->transfer = delivery;
        return;
    }
    free(delivery);
    rd_kafka_headers_destroy(envelope->headers);
    error_format(&err, STATUS_UNAVAILABLE, "topic %s: %s", envelope->topic, rd_kafka_err2str(code));
    attempt_end_soon(attempt, producer->client.owner->runtime->loop, classify(code).kind, &err);
}

void kafka_producer_cancel(struct attempt *attempt)
{
    struct delivery *delivery = attempt->transfer;

    timer_stop(&attempt->failing);
    if (delivery != NULL) {
        delivery->attempt = NULL;
    }
}

static void destroy_client(struct task *task)
{
    kafka_client_destroy(&CONTAINER_OF(task, struct kafka_producer, ending)->client, false);
}

static void on_client_destroyed(struct task *task)
{
    struct kafka_producer *producer = CONTAINER_OF(task, struct kafka_producer, ending);

    LIST_FOR_EACH (member, &producer->deliveries) {
        free(CONTAINER_OF(member, struct delivery, link));
    }
    free(producer);
}

void kafka_producer_free(struct kafka_producer *producer)
{
    if (producer == NULL) {
        return;
    }
    struct thread_pool *pool = producer->client.owner->runtime->lookups;

    kafka_client_stop(&producer->client);
    producer->ending = (struct task){.run = destroy_client, .done = on_client_destroyed};
    thread_pool_submit(pool, &producer->ending);
}
