/* A consumer is one member of a Kafka consumer group, which reads the topics of one signal. A
 * reload that leaves its settings alone hands it to the new receiver, so the group notices nothing.
 * All calls are on the loop. */
#ifndef RECEIVER_KAFKA_CONSUMER_H
#define RECEIVER_KAFKA_CONSUMER_H

#include "component/component.h"

struct kafka_consumer;

/* Gives a reference to `running` if that suits the receiver's settings, and else to a new consumer.
 * `running` may be NULL. The reference must be released even after a failure, unless it is NULL. */
MUST_CHECK enum status kafka_consumer_acquire(struct component *receiver, enum signal signal,
                                              struct kafka_consumer *running,
                                              struct kafka_consumer **consumer, struct error *err);

/* From now on its records go to this receiver. A new consumer joins its group. */
void kafka_consumer_start(struct kafka_consumer *consumer, struct component *receiver);

/* These two concern only a consumer that no other receiver has taken over. It takes no further
 * record, waits for those that it has, commits, and leaves its group. */
void kafka_consumer_stop(struct kafka_consumer *consumer, const struct component *receiver);
bool kafka_consumer_busy(const struct kafka_consumer *consumer, const struct component *receiver);

/* Fails if its client has stopped, or has had an error of late. */
MUST_CHECK enum status kafka_consumer_check(const struct kafka_consumer *consumer,
                                            struct error *err);

/* If the consumer is still this receiver's, it gives up its unfinished records, and leaves. */
void kafka_consumer_release(struct kafka_consumer *consumer, const struct component *receiver);

#endif
