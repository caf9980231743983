/* Holds the keys that the Kafka receiver and exporter share: where the brokers are, and how to log
 * in. */
#ifndef KAFKA_SETTINGS_H
#define KAFKA_SETTINGS_H

#include "codec/format.h"
#include "component/signal.h"
#include "component/tls_settings.h"

enum sasl_mechanism { SASL_PLAIN, SASL_SCRAM_SHA_256, SASL_SCRAM_SHA_512, SASL_OAUTHBEARER };

extern const char *const sasl_mechanism_names[];

struct sasl_settings {
    bool enabled;
    enum sasl_mechanism mechanism;
    const char *username, *password;
    const char *oauthbearer_token_source;
};

struct kafka_auth_settings {
    struct sasl_settings sasl;
};

struct kafka_tls_settings {
    bool enabled; /* False after the check if the block asks for clear text. */
    struct tls_client_settings client;
};

struct kafka_metadata_settings {
    int64_t refresh_interval;
};

struct kafka_settings {
    struct config_strings brokers;
    const char *client_id;
    const char *rack_id;
    int64_t dial_timeout;
    int64_t conn_idle_timeout;
    struct kafka_metadata_settings metadata;
    struct kafka_tls_settings tls;
    struct kafka_auth_settings auth;
};

/* For a CONFIG_INLINE key. */
extern const struct config_schema kafka_schema;

enum kafka_encoding { KAFKA_OTLP_PROTO, KAFKA_OTLP_JSON };

extern const char *const kafka_encoding_names[];

const struct format_type *kafka_encoding_format(enum kafka_encoding encoding);

/* The topic of a signal whose settings name none. */
extern const char *const kafka_default_topics[SIGNAL_COUNT];

/* Whether Kafka allows a topic of this name. */
bool kafka_topic_is_valid(struct slice name);

#define KAFKA_TOPIC_RULE "a topic's name has 1 to 249 letters, digits, dots, dashes and underscores"

/* The header in which a record names its signal. */
#define KAFKA_SIGNAL_HEADER "otelcol.signal"

/* The header in which a record of profiles tells the relay that wrote it from others, as an address
 * would. */
#define KAFKA_WRITER_HEADER "profrelay.writer"

enum { KAFKA_WRITER_LEN = 16 };

/* Rejects a duration that librdkafka would, so that the error names our key. */
void kafka_check_duration(struct config_check *check, const char *key, int64_t value, int64_t min,
                          int64_t max);

#endif
