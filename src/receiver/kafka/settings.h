/* Holds the keys of the `kafka` receiver, and turns them into librdkafka's properties. */
#ifndef RECEIVER_KAFKA_SETTINGS_H
#define RECEIVER_KAFKA_SETTINGS_H

#include "kafka/properties.h"

/* The library fetches no more while it holds this much. */
#define KAFKA_PREFETCH (4 * MIB)

struct subscription_settings {
    struct config_strings topics; /* Never empty after the check. */
    struct config_strings exclude_topics;
    enum kafka_encoding encoding;
};

struct autocommit_settings {
    bool enable;
    int64_t interval;
};

struct header_extraction_settings {
    bool extract_headers;
    struct config_strings headers;
};

struct kafka_receiver_settings {
    struct kafka_settings kafka;
    struct subscription_settings subscriptions[SIGNAL_COUNT];
    const char *group_id;
    const char *group_instance_id;
    struct config_strings group_rebalance_strategies;
    enum { INITIAL_EARLIEST, INITIAL_LATEST } initial_offset;
    int64_t session_timeout, heartbeat_interval;
    int64_t min_fetch_size, max_fetch_size, max_partition_fetch_size;
    int64_t max_fetch_wait;
    struct autocommit_settings autocommit;
    struct header_extraction_settings header_extraction;
};

extern const struct config_schema kafka_receiver_schema;

void kafka_properties_of_consumer(struct buffer *list,
                                  const struct kafka_receiver_settings *settings,
                                  enum signal signal);

#endif
