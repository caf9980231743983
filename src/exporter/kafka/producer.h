/* Writes records to Kafka, and ends the attempt of each when the brokers have reported on it. */
#ifndef EXPORTER_KAFKA_PRODUCER_H
#define EXPORTER_KAFKA_PRODUCER_H

#include "exporter/kafka/settings.h"
#include "pipeline/exporter.h"

struct kafka_producer;

/* Where a record goes, and what goes with it. */
struct kafka_envelope {
    const char *topic;
    struct slice key; /* Empty for none. */
    rd_kafka_headers_t *headers;
};

MUST_CHECK enum status kafka_producer_new(struct component *exporter,
                                          struct kafka_producer **producer, struct error *err);
void kafka_producer_start(struct kafka_producer *producer);

/* Whether it has failed for good and has no attempt left, so that a new one should replace it. */
bool kafka_producer_is_spent(const struct kafka_producer *producer);

/* Takes over the headers, and copies the rest. */
void kafka_producer_send(struct kafka_producer *producer, struct attempt *attempt,
                         const struct kafka_envelope *envelope);

/* Ends the attempt without a call to `finish`. The record may still be written. */
void kafka_producer_cancel(struct attempt *attempt);

/* It must have no attempt. Accepts NULL. */
void kafka_producer_free(struct kafka_producer *producer);

#endif
