/* Holds the keys of the `kafka` exporter, and turns them into librdkafka's properties. */
#ifndef EXPORTER_KAFKA_SETTINGS_H
#define EXPORTER_KAFKA_SETTINGS_H

#include "component/authenticator.h"
#include "kafka/properties.h"
#include "pipeline/export/settings.h"

/* A longer key is cut. */
enum { KAFKA_MAX_KEY = 256 };

struct topic_settings {
    const char *topic; /* Never empty after the check. */
    const char *topic_from_metadata_key;
    const char *message_key_from_metadata_key;
    enum kafka_encoding encoding;
};

enum required_acks { ACKS_ALL, ACKS_MINUS_ONE, ACKS_NONE, ACKS_LEADER };

struct producer_settings {
    int64_t max_message_bytes;
    enum required_acks required_acks;
    unsigned compression;
    struct compression_params compression_params;
    int64_t linger;
    int64_t flush_max_messages;
    bool allow_auto_topic_creation;
};

enum hasher { HASHER_SARAMA_COMPAT, HASHER_MURMUR2 };

struct sticky_key_settings {
    enum hasher hasher;
};

struct spreading_settings {
    bool enabled;
};

struct partitioner_settings {
    struct sticky_key_settings sticky_key;
    struct spreading_settings round_robin;
};

enum profiles_key { KEY_BY_SERVICE, KEY_BY_WRITER };

struct kafka_exporter_settings {
    struct kafka_settings kafka;
    struct topic_settings topics[SIGNAL_COUNT];
    int64_t timeout;
    struct producer_settings producer;
    struct partitioner_settings record_partitioner;
    enum profiles_key partition_profiles_by;
    struct config_strings include_metadata_keys;
    struct config_pairs record_headers;
    bool signal_header;
    struct exporter_settings common;

    struct tenant_keys tenant; /* Every header that a record's topic, key or headers come from. */
    size_t max_value_bytes;    /* What `max_message_bytes` leaves beside the key and headers. */
    char writer[KAFKA_WRITER_LEN + 1];
};

extern const struct config_schema kafka_exporter_schema;

/* Whether a record of this signal has its service as its key. */
bool kafka_keys_by_service(const struct kafka_exporter_settings *settings, enum signal signal);

void kafka_properties_of_producer(struct buffer *list,
                                  const struct kafka_exporter_settings *settings);

#endif
