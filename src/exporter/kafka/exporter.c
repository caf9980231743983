/* The `kafka` exporter. It gives each of the queue's messages its topic, key and headers. */
#include "base/utf8.h"
#include "codec/otlp/resources.h"
#include "codec/otlp_json/resources.h"
#include "exporter/kafka/producer.h"
#include "pipeline/export/tenant_headers.h"

static const char *check_signal(const void *block, enum signal signal)
{
    const struct kafka_exporter_settings *settings = block;

    return signal != SIGNAL_PROFILES && settings->topics[signal].encoding == KAFKA_OTLP_JSON
               ? "only profiles are decoded, so only they can be written as otlp_json"
               : NULL;
}

static enum status create(struct component *self, struct error *err)
{
    struct kafka_producer *producer = NULL;
    enum status status = kafka_producer_new(self, &producer, err);

    self->state = producer;
    return status;
}

static void start(struct component *self)
{
    kafka_producer_start(self->state);
}

static void destroy(struct component *self)
{
    kafka_producer_free(self->state);
}

static void describe(const struct component *self, enum signal signal, struct exporter_info *info)
{
    const struct kafka_exporter_settings *settings = self->settings;

    /* The library compresses, since in Kafka that is a matter of the batch and not of the value. */
    *info =
        (struct exporter_info){.settings = &settings->common,
                               .format = kafka_encoding_format(settings->topics[signal].encoding),
                               .one_service = kafka_keys_by_service(settings, signal),
                               .max_message_bytes = settings->max_value_bytes,
                               .tenant = settings->tenant,
                               .span_name = "send",
                               .server_address = settings->kafka.brokers.at[0]};
}

/* The queue has seen to it that all resources have the same one. */
static enum status read_service(const struct record *record, struct arena *arena,
                                struct slice *service, struct error *err)
{
    struct slice body = record->body->bytes;
    struct profiles model;
    enum status status =
        record->format == &json_format
            ? otlp_json_resources_decode(body, signals[record->signal].resources_field, arena,
                                         &model, err)
            : otlp_resources_decode(body, arena, &model, err);

    if (status == STATUS_OK && model.resources.len > 0) {
        *service = resource_service(model.resources.at);
    }
    return status;
}

static void add_header(rd_kafka_headers_t *headers, const char *name, struct slice value)
{
    rd_kafka_header_add(headers, name, -1, value.data, (ssize_t)value.len);
}

static rd_kafka_headers_t *make_headers(const struct kafka_exporter_settings *settings,
                                        const struct attempt *attempt)
{
    rd_kafka_headers_t *headers = rd_kafka_headers_new(0);

    VECTOR_FOR_EACH (header, settings->record_headers) {
        add_header(headers, header->name, slice_from_string(header->value));
    }
    VECTOR_FOR_EACH (name, settings->include_metadata_keys) {
        struct slice value = tenant_headers_find(attempt->tenant, *name);

        if (value.len > 0) {
            add_header(headers, *name, value);
        }
    }
    if (attempt->record->signal == SIGNAL_PROFILES) {
        add_header(headers, KAFKA_WRITER_HEADER, slice_from_string(settings->writer));
    }
    if (settings->signal_header) {
        add_header(headers, KAFKA_SIGNAL_HEADER,
                   slice_from_string(signals[attempt->record->signal].name));
    }
    return headers;
}

static enum status address_record(const struct kafka_exporter_settings *settings,
                                  const struct attempt *attempt, struct arena *arena,
                                  struct kafka_envelope *envelope, struct error *err)
{
    enum signal signal = attempt->record->signal;
    const struct topic_settings *topic = &settings->topics[signal];
    struct slice named = tenant_headers_find(attempt->tenant, topic->topic_from_metadata_key);
    struct slice key = tenant_headers_find(attempt->tenant, topic->message_key_from_metadata_key);

    if (named.len > 0 && !kafka_topic_is_valid(named)) {
        return error_set(err, STATUS_INVALID, "the header %s names no topic: " KAFKA_TOPIC_RULE,
                         topic->topic_from_metadata_key);
    }
    if (kafka_keys_by_service(settings, signal) &&
        read_service(attempt->record, arena, &key, err) != STATUS_OK) {
        return err->status;
    }
    /* The parts of a split profile must reach one gateway, for Pyroscope and for levels. */
    if (key.len == 0 && signal == SIGNAL_PROFILES) {
        key = slice_from_string(settings->writer);
    }
    envelope->topic = named.len > 0 ? arena_string(arena, named) : topic->topic;
    envelope->key = utf8_head(key, KAFKA_MAX_KEY);
    return arena_check(arena, err);
}

/* An idempotent producer stops for good when it can no longer tell what the brokers have. */
static enum status renew_producer(struct component *self, struct error *err)
{
    struct kafka_producer *fresh;

    if (!kafka_producer_is_spent(self->state)) {
        return STATUS_OK;
    }
    if (kafka_producer_new(self, &fresh, err) != STATUS_OK) {
        return err->status;
    }
    kafka_producer_free(self->state);
    kafka_producer_start(fresh);
    self->state = fresh;
    return STATUS_OK;
}

static void send_record(struct component *self, struct attempt *attempt)
{
    struct kafka_envelope envelope;
    SCOPED_ARENA(arena, SIZE_MAX, NULL);
    struct error err;

    if (renew_producer(self, &err) != STATUS_OK) {
        attempt_fail_soon(attempt, self->runtime->loop, &err);
    } else if (address_record(self->settings, attempt, &arena, &envelope, &err) != STATUS_OK) {
        attempt_end_soon(attempt, self->runtime->loop,
                         err.status == STATUS_NO_MEMORY ? SEND_RETRY : SEND_REFUSED, &err);
    } else {
        envelope.headers = make_headers(self->settings, attempt);
        kafka_producer_send(self->state, attempt, &envelope);
    }
}

static void cancel(struct component *self, struct attempt *attempt)
{
    (void)self;
    kafka_producer_cancel(attempt);
}

static const struct exporter_ops ops = {
    .describe = describe, .send = send_record, .cancel = cancel};

const struct component_type kafka_exporter = {
    .kind = KIND_EXPORTER,
    .name = "kafka",
    .help = "Writes OTLP requests to Kafka, with each service's profiles in records of their own.",
    .schema = &kafka_exporter_schema,
    .signals = SIGNALS_ALL,
    .check_signal = check_signal,
    .create = create,
    .start = start,
    .destroy = destroy,
    .exporter = &ops,
};
