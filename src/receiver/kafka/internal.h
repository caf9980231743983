/* Defines the consumer for the files of this folder. consumer.c has its life, group.c its
 * partitions and commits, intake.c decides when to take records, record.c makes a job of each, and
 * lag.c measures how far it is behind. */
#ifndef RECEIVER_KAFKA_INTERNAL_H
#define RECEIVER_KAFKA_INTERNAL_H

#include "component/memory_budget.h"
#include "kafka/client.h"
#include "receiver/kafka/consumer.h"
#include "receiver/kafka/offsets.h"
#include "receiver/kafka/settings.h"
#include "telemetry/metrics.h"

struct partition {
    struct list link;
    struct kafka_consumer *consumer;
    int32_t number;
    struct offsets offsets;
    size_t jobs;
    int64_t committed, end; /* As the brokers last said, or NO_OFFSET. */
    struct metric *lag;
    char topic[];
};

#define PARTITION_OF(member) CONTAINER_OF(member, struct partition, link)

enum consumer_state {
    CONSUMER_NEW,
    CONSUMER_RUNNING,
    CONSUMER_DRAINING, /* It waits for its jobs. */
    CONSUMER_CLOSING,  /* It leaves its group, off the loop, and has no receiver. */
    CONSUMER_CLOSED,
};

struct kafka_consumer {
    struct kafka_client client; /* Its owner is the receiver that gets the records. */
    struct runtime *runtime;
    enum signal signal;
    struct buffer identity; /* All of the settings that the handle was made from. */
    unsigned references;    /* Of receivers and tasks. */
    enum consumer_state state;
    const struct component *last_receiver; /* Only for comparing. */
    int64_t close_deadline;
    struct task closing;

    struct list partitions;
    size_t jobs;
    unsigned assignments;
    rd_kafka_topic_partition_list_t *revoked; /* To give up when their jobs have ended; or NULL. */
    struct timer revoke_timer, commit_timer;

    rd_kafka_queue_t *records;
    struct account prefetch;
    struct timer intake_timer;
    int64_t paused_until;
    bool must_seek;       /* Some partition must. */
    size_t backlog_bytes; /* Taken since `records` was last empty. */
    size_t round_bytes;   /* Given to the workers since they last caught up. */
    struct task round_end;

    struct timer lag_timer;
    struct task lag_query;
    rd_kafka_topic_partition_list_t *ends, *commits; /* That task's; NULL unless it runs. */
    unsigned asked, answered; /* The `assignments` at the start of the last such task, and of the
                                 last to end. */
};

static inline const struct kafka_receiver_settings *
consumer_settings(const struct kafka_consumer *consumer)
{
    return consumer->client.owner->settings;
}

/* consumer.c */

void consumer_unref(struct kafka_consumer *consumer);
void consumer_count_errors(const struct kafka_consumer *consumer, int64_t count);
/* Does what may have waited for a job's end, or for an event. A timer's callback. */
void consumer_proceed(void *context);
/* For a closing consumer, once no other task uses the handle. */
void consumer_close_handle(struct kafka_consumer *consumer);

/* group.c */

/* NULL if the consumer does not have it. */
struct partition *group_find(const struct kafka_consumer *consumer, const char *topic,
                             int32_t number);
void group_on_event(struct kafka_client *client, rd_kafka_event_t *event);
/* Has a commit follow within `autocommit.interval`. */
void group_commit_soon(struct kafka_consumer *consumer);
/* Whether a commit must wait for the end of a rebalance. */
bool group_defers_commits(const struct kafka_consumer *consumer);
/* These two are timers' callbacks. The second gives up the revoked partitions, jobs or not. */
void group_commit(void *context);
void group_finish_revoking(void *context);
bool group_has_revoked_jobs(const struct kafka_consumer *consumer);
/* Commits, and forgets every partition. */
void group_give_up_all(struct kafka_consumer *consumer);

/* intake.c */

/* Takes as many records as the pipelines have room for. */
void intake_run(struct kafka_consumer *consumer);
/* Takes no record for this long, and then fetches those that have failed again. */
void intake_retry_after(struct kafka_consumer *consumer, int64_t wait);

/* record.c */

/* For a record, or for the note that the partition has no further one. */
void record_receive(struct partition *partition, const rd_kafka_message_t *message);
/* Abandons the partition's jobs, and leaves its offsets as they were before its first fetch. */
void records_abandon(struct partition *partition);
/* Makes the topic's counters appear. */
void records_begin_counting(const struct partition *partition);

/* lag.c */

void lag_show(struct partition *partition);
/* Asks the brokers where the partitions end. A timer's callback. */
void lag_query(void *context);

#endif
