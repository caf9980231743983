/* Follows what the group assigns to a consumer and revokes, and commits its offsets. */
#include <stdlib.h>

#include "receiver/kafka/internal.h"

/* The next owner of a partition repeats whatever is not committed, so the jobs get time to end:
 * enough for a slow backend, and well within the five minutes that the group waits. */
#define REVOKE_PATIENCE (90 * SECOND)

#define COMMIT_RETRY SECOND
#define JOIN_POLL (100 * MILLISECOND)

struct partition *group_find(const struct kafka_consumer *consumer, const char *topic,
                             int32_t number)
{
    LIST_FOR_EACH (member, &consumer->partitions) {
        struct partition *partition = PARTITION_OF(member);

        if (partition->number == number && strcmp(partition->topic, topic) == 0) {
            return partition;
        }
    }
    return NULL;
}

/* A commit would reach the broker after the join, but with the generation from before it. The
 * library takes its refusal for the loss of every partition, whose records would then be repeated.
 */
bool group_defers_commits(const struct kafka_consumer *consumer)
{
    return !list_empty(&consumer->partitions) && atomic_load(consumer->client.is_joining);
}

void group_commit(void *context)
{
    struct kafka_consumer *consumer = context;

    if (group_defers_commits(consumer)) {
        timer_start(&consumer->commit_timer, JOIN_POLL);
        return;
    }
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(0);

    LIST_FOR_EACH (member, &consumer->partitions) {
        struct partition *partition = PARTITION_OF(member);
        int64_t offset = offsets_committable(&partition->offsets);

        if (offset != NO_OFFSET && offset != partition->committed) {
            rd_kafka_topic_partition_list_add(list, partition->topic, partition->number)->offset =
                offset;
        }
    }
    if (list->cnt > 0) {
        rd_kafka_commit_queue(consumer->client.handle, list, consumer->client.events, NULL, NULL);
    }
    rd_kafka_topic_partition_list_destroy(list);
}

void group_commit_soon(struct kafka_consumer *consumer)
{
    const struct autocommit_settings *autocommit = &consumer_settings(consumer)->autocommit;

    if (!timer_running(&consumer->commit_timer)) {
        timer_start(&consumer->commit_timer, autocommit->enable ? autocommit->interval : 0);
    }
}

static void on_committed(struct kafka_consumer *consumer, rd_kafka_event_t *event)
{
    const rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(event);
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    rd_kafka_resp_err_t failure = code;

    for (int i = 0; code == RD_KAFKA_RESP_ERR_NO_ERROR && list != NULL && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *result = &list->elems[i];
        struct partition *partition = group_find(consumer, result->topic, result->partition);

        if (result->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
            failure = result->err;
        } else if (partition != NULL) {
            partition->committed = result->offset;
            lag_show(partition);
        }
    }
    if (failure != RD_KAFKA_RESP_ERR_NO_ERROR) {
        log_warn(&consumer->client.owner->log, "Cannot commit offsets; still trying.",
                 LOG_STRING("error", rd_kafka_err2str(failure)));
        timer_start(&consumer->commit_timer, COMMIT_RETRY);
    }
}

/* Its records go to a queue of their own, which can wait while the events are served. */
static bool add_partition(struct kafka_consumer *consumer, const rd_kafka_topic_partition_t *given)
{
    size_t size = strlen(given->topic) + 1;
    struct partition *partition = malloc(sizeof *partition + size);

    if (partition == NULL) {
        return false;
    }
    *partition = (struct partition){
        .consumer = consumer, .number = given->partition, .committed = NO_OFFSET, .end = NO_OFFSET};
    memcpy(partition->topic, given->topic, size);
    offsets_init(&partition->offsets);
    list_append(&consumer->partitions, &partition->link);
    records_begin_counting(partition);
    rd_kafka_queue_t *queue =
        rd_kafka_queue_get_partition(consumer->client.handle, given->topic, given->partition);

    if (queue != NULL) {
        rd_kafka_queue_forward(queue, consumer->records);
        rd_kafka_queue_destroy(queue);
    }
    return queue != NULL;
}

static void remove_partition(struct partition *partition)
{
    records_abandon(partition);
    if (partition->lag != NULL) {
        metric_hide(partition->lag);
    }
    list_remove(&partition->link);
    free(partition);
}

/* Tells the library that the consumer is ready for the change. */
static void acknowledge(struct kafka_consumer *consumer, rd_kafka_topic_partition_list_t *list,
                        bool is_assigned)
{
    rd_kafka_t *handle = consumer->client.handle;
    const char *protocol = rd_kafka_rebalance_protocol(handle);

    if (protocol != NULL && strcmp(protocol, "COOPERATIVE") == 0) {
        rd_kafka_error_destroy(is_assigned ? rd_kafka_incremental_assign(handle, list)
                                           : rd_kafka_incremental_unassign(handle, list));
    } else {
        rd_kafka_assign(handle, is_assigned ? list : NULL);
    }
    /* A rebalance pauses every partition, which undoes a seek that has brought no record yet. */
    LIST_FOR_EACH (member, &consumer->partitions) {
        PARTITION_OF(member)->offsets.must_seek = consumer->must_seek = true;
    }
    if (list->cnt > 0) {
        log_info(&consumer->client.owner->log,
                 is_assigned ? "The group has assigned partitions." : "Gave up partitions.",
                 LOG_STRING("data_type", signals[consumer->signal].name),
                 LOG_INT("partitions", list->cnt));
    }
}

static void on_assigned(struct kafka_consumer *consumer, rd_kafka_topic_partition_list_t *list)
{
    consumer->assignments++;
    for (const rd_kafka_topic_partition_t *given = list->elems; given < list->elems + list->cnt;
         given++) {
        if (!add_partition(consumer, given)) {
            log_error(&consumer->client.owner->log, "Cannot read a partition, for lack of memory.",
                      LOG_STRING("topic", given->topic), LOG_INT("partition", given->partition));
        }
    }
    acknowledge(consumer, list, true);
    timer_start(&consumer->lag_timer, 0);
}

static bool is_revoked(const struct partition *partition)
{
    return rd_kafka_topic_partition_list_find(partition->consumer->revoked, partition->topic,
                                              partition->number) != NULL;
}

bool group_has_revoked_jobs(const struct kafka_consumer *consumer)
{
    LIST_FOR_EACH (member, &consumer->partitions) {
        if (PARTITION_OF(member)->jobs > 0 && is_revoked(PARTITION_OF(member))) {
            return !rd_kafka_assignment_lost(consumer->client.handle);
        }
    }
    return false;
}

/* The library lets the commit end before it lets the partitions go. */
void group_finish_revoking(void *context)
{
    struct kafka_consumer *consumer = context;

    if (!rd_kafka_assignment_lost(consumer->client.handle)) {
        group_commit(consumer);
    }
    acknowledge(consumer, consumer->revoked, false);
    LIST_FOR_EACH (member, &consumer->partitions) {
        if (is_revoked(PARTITION_OF(member))) {
            remove_partition(PARTITION_OF(member));
        }
    }
    rd_kafka_topic_partition_list_destroy(consumer->revoked);
    consumer->revoked = NULL;
    timer_stop(&consumer->revoke_timer);
}

void group_give_up_all(struct kafka_consumer *consumer)
{
    if (consumer->revoked != NULL) {
        group_finish_revoking(consumer);
    }
    group_commit(consumer);
    LIST_FOR_EACH (member, &consumer->partitions) {
        remove_partition(PARTITION_OF(member));
    }
}

static void on_rebalance(struct kafka_consumer *consumer, rd_kafka_event_t *event)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(event);

    if (consumer->revoked != NULL) {
        group_finish_revoking(consumer);
    }
    if (rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        on_assigned(consumer, list);
    } else {
        consumer->revoked = rd_kafka_topic_partition_list_copy(list);
        timer_start(&consumer->revoke_timer, REVOKE_PATIENCE);
    }
}

void group_on_event(struct kafka_client *client, rd_kafka_event_t *event)
{
    struct kafka_consumer *consumer = CONTAINER_OF(client, struct kafka_consumer, client);

    if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_REBALANCE) {
        on_rebalance(consumer, event);
    } else if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_OFFSET_COMMIT) {
        on_committed(consumer, event);
    } else if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR) {
        consumer_count_errors(consumer, 1);
    }
}
