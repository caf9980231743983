/* Takes fetched records as fast as the pipelines have room for them. To pause is to leave them in
 * the library's queue, which stops fetching when it is full, and keeps the place in the group. */
#include "pipeline/backpressure.h"
#include "receiver/kafka/internal.h"
#include "telemetry/clock.h"

/* Room can come from another receiver's requests, of which no event tells. */
#define ROOM_POLL (50 * MILLISECOND)

/* Records go to the workers in rounds of this size, each counted as at least the smallest. */
#define ROUND_BYTES (2 * MIB)
#define SMALLEST_RECORD (32 * KIB)

static void seek(struct kafka_consumer *consumer)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);

    LIST_FOR_EACH (member, &consumer->partitions) {
        struct partition *partition = PARTITION_OF(member);
        int64_t offset =
            partition->offsets.must_seek ? offsets_seek(&partition->offsets) : NO_OFFSET;

        if (offset != NO_OFFSET) {
            rd_kafka_topic_partition_list_add(list, partition->topic, partition->number)->offset =
                offset;
        }
    }
    if (list->cnt > 0) {
        rd_kafka_error_destroy(rd_kafka_seek_partitions(consumer->client.handle, list, 0));
    }
    rd_kafka_topic_partition_list_destroy(list);
    consumer->must_seek = false;
}

/* Once its queue has been full, the library looks only every second whether to fetch again. A seek
 * to where a partition is anyway wakes it. */
static void on_queue_empty(struct kafka_consumer *consumer)
{
    if (consumer->backlog_bytes >= KAFKA_PREFETCH) {
        LIST_FOR_EACH (member, &consumer->partitions) {
            PARTITION_OF(member)->offsets.must_seek = true;
        }
        seek(consumer);
    }
    consumer->backlog_bytes = 0;
}

/* A new partition waits for its committed offset, which tells whether Kafka has deleted records. */
static bool must_pause(const struct kafka_consumer *consumer)
{
    const struct component *receiver = consumer->client.owner;

    return consumer->answered != consumer->assignments ||
           (consumer->paused_until != 0 && clock_steady() < consumer->paused_until) ||
           backpressure_from_pipelines(receiver, consumer->signal) ||
           (consumer->jobs > 0 && backpressure_from_memory(receiver));
}

static void do_nothing(struct task *task)
{
    (void)task;
}

static void on_round_end(struct task *task)
{
    struct kafka_consumer *consumer = CONTAINER_OF(task, struct kafka_consumer, round_end);

    consumer->round_bytes = 0;
    consumer_proceed(consumer);
    consumer_unref(consumer);
}

/* The workers take tasks in order, so when this one is done they have begun all of the round. The
 * number of jobs would not tell, since a job may wait long for its answer. */
static void end_round(struct kafka_consumer *consumer)
{
    consumer->references++;
    consumer->round_end = (struct task){.run = do_nothing, .done = on_round_end, .brief = true};
    thread_pool_submit(consumer->runtime->workers, &consumer->round_end);
}

static void take(struct kafka_consumer *consumer, const rd_kafka_message_t *message)
{
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR &&
        message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        log_warn(&consumer->client.owner->log, "Cannot fetch records; still trying.",
                 LOG_STRING("error", rd_kafka_message_errstr(message)));
        consumer_count_errors(consumer, 1);
        return;
    }
    struct partition *partition =
        group_find(consumer, rd_kafka_topic_name(message->rkt), message->partition);

    if (partition != NULL) {
        record_receive(partition, message);
    }
    consumer->backlog_bytes += message->len;
    consumer->round_bytes += MAX(message->len, SMALLEST_RECORD);
    if (consumer->round_bytes >= ROUND_BYTES) {
        end_round(consumer);
    }
}

void intake_run(struct kafka_consumer *consumer)
{
    while (consumer->round_bytes < ROUND_BYTES) {
        if (must_pause(consumer)) {
            timer_start(&consumer->intake_timer, ROOM_POLL);
            return;
        }
        consumer->paused_until = 0;
        if (consumer->must_seek) {
            seek(consumer);
        }
        rd_kafka_message_t *message = rd_kafka_consume_queue(consumer->records, 0);

        if (message == NULL) {
            on_queue_empty(consumer);
            return;
        }
        take(consumer, message);
        rd_kafka_message_destroy(message);
    }
}

void intake_retry_after(struct kafka_consumer *consumer, int64_t wait)
{
    consumer->must_seek = true;
    consumer->paused_until = MAX(consumer->paused_until, clock_steady() + wait);
}
