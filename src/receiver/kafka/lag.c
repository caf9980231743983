/* Keeps the gauge of each partition's lag. A fetch tells where a partition ends, but a consumer
 * that is paused does not fetch, so the brokers are asked as well. */
#include <inttypes.h>
#include <stdio.h>

#include "receiver/kafka/internal.h"

#define QUERY_INTERVAL (5 * SECOND)

enum { QUERY_TIMEOUT_MS = 1000 };

static const struct metric_family offset_lag = {
    .name = "otelcol_kafka_receiver_offset_lag",
    .help = "Records of a partition from the oldest that is not yet delivered to the newest.",
    .type = METRIC_GAUGE,
    .labels = {"receiver", "topic", "partition"}};

void lag_show(struct partition *partition)
{
    const struct kafka_client *client = &partition->consumer->client;
    int64_t position = MAX(offsets_committable(&partition->offsets), partition->committed);
    int64_t start = NO_OFFSET;
    int64_t end = NO_OFFSET;
    char number[16];

    rd_kafka_get_watermark_offsets(client->handle, partition->topic, partition->number, &start,
                                   &end);
    end = MAX(end, partition->end);
    position = MAX(MAX(position, start), 0);
    snprintf(number, sizeof number, "%" PRId32, partition->number);
    partition->lag = METRIC(&offset_lag, client->owner->id, partition->topic, number);
    metric_set(partition->lag, MAX(end - position, 0));
}

static void forget_offsets(rd_kafka_topic_partition_list_t *list)
{
    for (int i = 0; i < list->cnt; i++) {
        list->elems[i].offset = NO_OFFSET;
    }
}

static void ask_brokers(struct task *task)
{
    struct kafka_consumer *consumer = CONTAINER_OF(task, struct kafka_consumer, lag_query);
    rd_kafka_t *handle = consumer->client.handle;

    if (rd_kafka_offsets_for_times(handle, consumer->ends, QUERY_TIMEOUT_MS) !=
        RD_KAFKA_RESP_ERR_NO_ERROR) {
        forget_offsets(consumer->ends);
    }
    if (consumer->commits->cnt > 0 &&
        rd_kafka_committed(handle, consumer->commits, QUERY_TIMEOUT_MS) !=
            RD_KAFKA_RESP_ERR_NO_ERROR) {
        forget_offsets(consumer->commits);
    }
}

static int64_t offset_in(rd_kafka_topic_partition_list_t *list, const struct partition *partition,
                         int64_t otherwise)
{
    const rd_kafka_topic_partition_t *found =
        rd_kafka_topic_partition_list_find(list, partition->topic, partition->number);

    return found != NULL && found->offset >= 0 ? found->offset : otherwise;
}

static void on_answered(struct task *task)
{
    struct kafka_consumer *consumer = CONTAINER_OF(task, struct kafka_consumer, lag_query);

    LIST_FOR_EACH (member, &consumer->partitions) {
        struct partition *partition = PARTITION_OF(member);

        partition->end = offset_in(consumer->ends, partition, partition->end);
        if (partition->committed == NO_OFFSET) {
            partition->committed = offset_in(consumer->commits, partition, NO_OFFSET);
        }
        lag_show(partition);
    }
    rd_kafka_topic_partition_list_destroy(consumer->ends);
    rd_kafka_topic_partition_list_destroy(consumer->commits);
    consumer->ends = consumer->commits = NULL;
    consumer->answered = consumer->asked;
    if (consumer->state == CONSUMER_CLOSING) {
        consumer_close_handle(consumer);
    } else {
        timer_start(&consumer->lag_timer,
                    consumer->answered == consumer->assignments ? QUERY_INTERVAL : 0);
    }
    consumer_unref(consumer);
}

void lag_query(void *context)
{
    struct kafka_consumer *consumer = context;

    if (consumer->ends != NULL) {
        return;
    }
    if (list_empty(&consumer->partitions)) {
        consumer->answered = consumer->assignments;
        return;
    }
    consumer->ends = rd_kafka_topic_partition_list_new(0);
    consumer->commits = rd_kafka_topic_partition_list_new(0);
    LIST_FOR_EACH (member, &consumer->partitions) {
        const struct partition *partition = PARTITION_OF(member);

        rd_kafka_topic_partition_list_add(consumer->ends, partition->topic, partition->number)
            ->offset = RD_KAFKA_OFFSET_END;
        if (partition->committed == NO_OFFSET) {
            rd_kafka_topic_partition_list_add(consumer->commits, partition->topic,
                                              partition->number);
        }
    }
    consumer->asked = consumer->assignments;
    consumer->references++;
    consumer->lag_query = (struct task){.run = ask_brokers, .done = on_answered};
    thread_pool_submit(consumer->runtime->lookups, &consumer->lag_query);
}
