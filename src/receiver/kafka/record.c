/* Makes a job of each record, and acts on its result. */
#include <inttypes.h>

#include "base/utf8.h"
#include "pipeline/job/job.h"
#include "receiver/kafka/internal.h"

#define MAX_RECORD (64 * MIB)
#define RETRY_DELAY SECOND

static const struct sender kafka_sender = {.transport = "kafka"};

static const struct metric_family records_total = {
    .name = "profrelay_kafka_records_total",
    .help = "Kafka records that were delivered, skipped as unreadable or refused, or will be "
            "retried.",
    .type = METRIC_COUNTER,
    .labels = {"receiver", "topic", "outcome"}};

static void count(const struct partition *partition, const char *outcome, uint64_t records)
{
    metric_add(
        METRIC(&records_total, partition->consumer->client.owner->id, partition->topic, outcome),
        (int64_t)records);
}

void records_begin_counting(const struct partition *partition)
{
    count(partition, "delivered", 0);
    count(partition, "skipped", 0);
    count(partition, "retried", 0);
    job_declare_metrics(partition->consumer->client.owner, kafka_sender.transport);
}

static struct partition *partition_of(const struct unfinished_record *record)
{
    return CONTAINER_OF(record->offsets, struct partition, offsets);
}

static void conclude(struct unfinished_record *record, const struct job_result *result)
{
    struct partition *partition = partition_of(record);
    struct kafka_consumer *consumer = partition->consumer;
    bool is_delivered = result->error.status == STATUS_OK;

    if (!is_delivered && job_result_is_temporary(result)) {
        count(partition, "retried", 1);
        offsets_fail(record);
        intake_retry_after(consumer, MAX(result->retry_after, RETRY_DELAY));
        return;
    }
    if (!is_delivered) {
        log_error(&consumer->client.owner->log, "Skipped a Kafka record that cannot be delivered.",
                  LOG_STRING("error", result->error.message), LOG_STRING("topic", partition->topic),
                  LOG_INT("partition", partition->number), LOG_INT("offset", record->offset));
    }
    count(partition, is_delivered ? "delivered" : "skipped", 1);
    offsets_finish(record);
    group_commit_soon(consumer);
}

static void forget_job(struct unfinished_record *record)
{
    struct partition *partition = partition_of(record);

    record->job = NULL;
    partition->jobs--;
    partition->consumer->jobs--;
}

static void on_job_result(void *context, const struct job_result *result)
{
    struct unfinished_record *record = context;

    timer_start(&partition_of(record)->consumer->intake_timer, 0);
    forget_job(record);
    conclude(record, result);
}

void records_abandon(struct partition *partition)
{
    LIST_FOR_EACH (member, &partition->offsets.unfinished) {
        struct job *job = UNFINISHED_OF(member)->job;

        if (job != NULL) {
            forget_job(UNFINISHED_OF(member));
            job_abandon(job);
        }
    }
    offsets_deinit(&partition->offsets);
    offsets_init(&partition->offsets);
}

static void add_pair(struct arena *arena, struct key_values *list, struct slice key,
                     struct slice value)
{
    (void)VECTOR_APPEND(arena, list, (struct key_value){.key = key, .value = value_string(value)});
}

static struct key_values read_metadata(const rd_kafka_message_t *message, struct arena *arena)
{
    struct key_values metadata = {0};
    rd_kafka_headers_t *headers;
    const char *name;
    const void *value;
    size_t len;

    add_pair(arena, &metadata, SLICE("kafka.topic"),
             arena_copy(arena, slice_from_string(rd_kafka_topic_name(message->rkt))));
    add_pair(arena, &metadata, SLICE("kafka.partition"),
             arena_printf(arena, "%" PRId32, message->partition));
    add_pair(arena, &metadata, SLICE("kafka.offset"),
             arena_printf(arena, "%" PRId64, message->offset));
    if (rd_kafka_message_headers(message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) {
        return metadata;
    }
    for (size_t i = 0;
         rd_kafka_header_get_all(headers, i, &name, &value, &len) == RD_KAFKA_RESP_ERR_NO_ERROR;
         i++) {
        add_pair(arena, &metadata,
                 arena_lower_case(arena, utf8_repair(arena, slice_from_string(name))),
                 utf8_repair(arena, slice_of(value, len)));
    }
    return metadata;
}

static void extract_headers(struct request *request, struct config_strings names,
                            struct arena *arena)
{
    VECTOR_FOR_EACH (name, names) {
        const struct value *value =
            key_values_find(&request->metadata,
                            arena_lower_case(arena, utf8_repair(arena, slice_from_string(*name))));

        if (value != NULL) {
            add_pair(arena, &request->resource, arena_printf(arena, "kafka.header.%s", *name),
                     value->string);
        }
    }
}

static struct slice writer_of(const struct request *request)
{
    const struct value *writer = key_values_find(&request->metadata, SLICE(KAFKA_WRITER_HEADER));

    return writer != NULL ? utf8_head(writer->string, KAFKA_WRITER_LEN) : SLICE("");
}

static enum status fill_job(struct job *job, const struct kafka_consumer *consumer,
                            const rd_kafka_message_t *message, struct error *err)
{
    const struct kafka_receiver_settings *settings = consumer_settings(consumer);
    struct request *request = job_request(job);

    request->is_kept = true;
    request->sender = kafka_sender;
    request->decoding.format =
        kafka_encoding_format(settings->subscriptions[consumer->signal].encoding);
    request->metadata = read_metadata(message, job_arena(job));
    request->sender.source = writer_of(request);
    if (settings->header_extraction.extract_headers) {
        extract_headers(request, settings->header_extraction.headers, job_arena(job));
    }
    buffer_append(job_body(job), slice_of(message->payload, message->len));
    return buffer_check(job_body(job), err) == STATUS_OK ? arena_check(job_arena(job), err)
                                                         : err->status;
}

static void submit(struct unfinished_record *record, const rd_kafka_message_t *message)
{
    struct partition *partition = partition_of(record);
    struct kafka_consumer *consumer = partition->consumer;
    struct job *job = job_open(consumer->client.owner, consumer->signal, MAX_RECORD);
    struct job_result refusal;
    struct error err;
    enum status status =
        job != NULL ? fill_job(job, consumer, message, &err) : error_memory(&err, STATUS_NO_MEMORY);

    if (status == STATUS_OK) {
        record->job = job;
        partition->jobs++;
        consumer->jobs++;
        job_submit(job, on_job_result, record);
        return;
    }
    if (job != NULL) {
        job_abandon(job);
    }
    job_refuse(consumer->client.owner, &kafka_sender, &err, &refusal);
    conclude(record, &refusal);
}

/* Signals can share a topic if each record says which it has. */
static bool is_of_other_signal(const rd_kafka_message_t *message, enum signal signal)
{
    rd_kafka_headers_t *headers;
    const void *value;
    size_t len;

    return rd_kafka_message_headers(message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR &&
           rd_kafka_header_get_last(headers, KAFKA_SIGNAL_HEADER, &value, &len) ==
               RD_KAFKA_RESP_ERR_NO_ERROR &&
           !slice_is(slice_of(value, len), signals[signal].name);
}

/* Compaction and transactions leave gaps too, but not before the partition's start. */
static uint64_t deleted_unread(const struct partition *partition, int64_t offset)
{
    int64_t frontier = partition->offsets.frontier;
    int64_t expected = frontier != NO_OFFSET ? frontier : partition->committed;
    int64_t start = NO_OFFSET;
    int64_t end = NO_OFFSET;

    if (expected == NO_OFFSET || offset <= expected) {
        return 0;
    }
    rd_kafka_get_watermark_offsets(partition->consumer->client.handle, partition->topic,
                                   partition->number, &start, &end);
    return start > expected ? (uint64_t)(offset - expected) : 0;
}

static void move_to(struct partition *partition, int64_t offset)
{
    struct kafka_consumer *consumer = partition->consumer;

    if (offset < partition->offsets.fetched) {
        log_warn(&consumer->client.owner->log, "A partition has lost records, and is read anew.",
                 LOG_STRING("topic", partition->topic), LOG_INT("partition", partition->number),
                 LOG_INT("offset", offset));
        records_abandon(partition);
    }
    /* Without an offset, a successor would begin at `initial_offset`, which may be later. */
    if (partition->offsets.fetched == NO_OFFSET) {
        timer_start(&consumer->commit_timer, 0);
    }
    uint64_t lost = deleted_unread(partition, offset);

    lost += offsets_skip_to(&partition->offsets, offset);
    if (lost > 0) {
        count(partition, "skipped", lost);
        log_error(&consumer->client.owner->log, "Kafka deleted records before their delivery.",
                  LOG_STRING("topic", partition->topic), LOG_INT("partition", partition->number),
                  LOG_INT("records", lost));
    }
}

void record_receive(struct partition *partition, const rd_kafka_message_t *message)
{
    struct kafka_consumer *consumer = partition->consumer;

    move_to(partition, message->offset);
    group_commit_soon(consumer);
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        return;
    }
    struct unfinished_record *record = offsets_take(&partition->offsets);

    if (record != NULL && is_of_other_signal(message, consumer->signal)) {
        count(partition, "other_signal", 1);
        offsets_finish(record);
    } else if (record != NULL) {
        submit(record, message);
    } else if (partition->offsets.must_seek) {
        intake_retry_after(consumer, RETRY_DELAY);
    }
}
