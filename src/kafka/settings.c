#include "kafka/settings.h"

#include <ctype.h>

#include "component/component.h"
#include "config/scalar.h"
#include "net/address.h"

#define DAY (86400 * SECOND)

enum { MAX_TOPIC_LEN = 249 };

const char *const sasl_mechanism_names[] = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512",
                                            "OAUTHBEARER", NULL};
const char *const kafka_encoding_names[] = {"otlp_proto", "otlp_json", NULL};

const struct format_type *kafka_encoding_format(enum kafka_encoding encoding)
{
    return encoding == KAFKA_OTLP_JSON ? &json_format : &protobuf_format;
}

const char *const kafka_default_topics[SIGNAL_COUNT] = {[SIGNAL_PROFILES] = "otlp_profiles",
                                                        [SIGNAL_TRACES] = "otlp_spans",
                                                        [SIGNAL_METRICS] = "otlp_metrics",
                                                        [SIGNAL_LOGS] = "otlp_logs"};

bool kafka_topic_is_valid(struct slice name)
{
    for (size_t i = 0; i < name.len; i++) {
        uint8_t byte = name.data[i];

        if (!isalnum(byte) && byte != '.' && byte != '-' && byte != '_') {
            return false;
        }
    }
    return name.len > 0 && name.len <= MAX_TOPIC_LEN && !slice_is(name, ".") &&
           !slice_is(name, "..");
}

void kafka_check_duration(struct config_check *check, const char *key, int64_t value, int64_t min,
                          int64_t max)
{
    char min_text[DURATION_TEXT_SIZE];
    char max_text[DURATION_TEXT_SIZE];

    if (value < min || value > max) {
        config_reject(check, key, "must be from %s to %s", duration_format(min, min_text),
                      duration_format(max, max_text));
    }
}

static void check_sasl(void *block, struct config_check *check)
{
    const struct sasl_settings *sasl = block;
    bool uses_token = sasl->mechanism == SASL_OAUTHBEARER;

    if (!sasl->enabled) {
        return;
    }
    if (uses_token != (sasl->oauthbearer_token_source[0] != '\0')) {
        config_reject(check, "oauthbearer_token_source",
                      "must be set for the mechanism OAUTHBEARER, and for no other");
    }
    if (!uses_token && (sasl->username[0] == '\0' || sasl->password[0] == '\0')) {
        config_reject(check, NULL, "%s needs a username and a password",
                      sasl_mechanism_names[sasl->mechanism]);
    }
}

static const struct config_key sasl_keys[] = {
    {CONFIG_KEY(struct sasl_settings, mechanism, CONFIG_CHOICE), .choices = sasl_mechanism_names,
     .initial = "PLAIN",
     .help = "How the relay logs in. For SCRAM with Kafka 4, librdkafka must be 2.6.1 or later."},
    {CONFIG_KEY(struct sasl_settings, username, CONFIG_STRING),
     .help = "The user, for PLAIN and SCRAM."},
    {CONFIG_KEY(struct sasl_settings, password, CONFIG_STRING), .secret = true,
     .help = "That user's password."},
    {CONFIG_KEY(struct sasl_settings, oauthbearer_token_source, CONFIG_STRING),
     .refers_to = ROLE_CLIENT_AUTH,
     .help = "For OAUTHBEARER, the extension that provides the bearer token."},
    CONFIG_REFUSE("aws_msk", "librdkafka cannot sign in with AWS IAM."),
    {0},
};

static const struct config_schema sasl_schema = {
    .size = sizeof(struct sasl_settings), .keys = sasl_keys, .check = check_sasl};

static const struct config_key auth_keys[] = {
    {CONFIG_KEY(struct kafka_auth_settings, sasl, CONFIG_OPTIONAL), .schema = &sasl_schema,
     .help = "Logs in to the brokers with SASL."},
    CONFIG_REFUSE("kerberos", "librdkafka gets Kerberos tickets by running a shell, which the "
                              "relay does not allow."),
    {0},
};

static void refuse_tls_key(struct config_check *check, const char *key, bool is_used)
{
    if (is_used) {
        config_reject(check, key, "not supported for Kafka, since librdkafka has no such setting");
    }
}

static void check_tls(void *block, struct config_check *check)
{
    struct kafka_tls_settings *tls = block;
    const struct tls_settings *common = &tls->client.common;

    tls->enabled &= !tls_client_is_off(&tls->client);
    refuse_tls_key(check, "server_name_override", tls->client.server_name_override[0] != '\0');
    refuse_tls_key(check, "min_version",
                   common->min_version != TLS_1_2 && common->min_version != TLS_VERSION_DEFAULT);
    refuse_tls_key(check, "max_version",
                   common->max_version != TLS_1_3 && common->max_version != TLS_VERSION_DEFAULT);
    refuse_tls_key(check, "reload_interval", common->reload_interval != 0);
    refuse_tls_key(check, "include_system_ca_certs_pool",
                   common->include_system_ca_certs_pool &&
                       (common->ca_file[0] != '\0' || common->ca_pem[0] != '\0'));
}

static const struct config_key tls_keys[] = {
    CONFIG_EMBED(struct kafka_tls_settings, client, &tls_client_schema),
    {0},
};

static const struct config_schema tls_schema = {
    .size = sizeof(struct kafka_tls_settings), .keys = tls_keys, .check = check_tls};

static const struct config_key metadata_keys[] = {
    {CONFIG_KEY(struct kafka_metadata_settings, refresh_interval, CONFIG_DURATION),
     .initial = "10m",
     .help = "How often the brokers are asked for new topics and partitions. A receiver asks at "
             "least every 5 s."},
    CONFIG_IGNORE("full", "Only the topics in use are asked for."),
    CONFIG_IGNORE("retry", "A request for metadata is repeated until it succeeds."),
    {0},
};

static void check_broker(struct config_check *check, const char *text)
{
    struct address address;
    struct error err;

    if (strpbrk(text, ",/ ") != NULL ||
        address_parse(slice_from_string(text), &address, &err) != STATUS_OK || address.is_unix ||
        address.host[0] == '\0' || address.port == 0) {
        config_reject(check, "brokers", "each entry must be one HOST:PORT, such as kafka:9092");
    }
}

static void check_settings(void *block, struct config_check *check)
{
    const struct kafka_settings *kafka = block;
    const struct sasl_settings *sasl = &kafka->auth.sasl;

    if (kafka->brokers.len == 0) {
        config_reject(check, "brokers", "must name at least one broker");
    }
    VECTOR_FOR_EACH (broker, kafka->brokers) {
        check_broker(check, *broker);
    }
    kafka_check_duration(check, "dial_timeout", kafka->dial_timeout, SECOND, DAY);
    kafka_check_duration(check, "conn_idle_timeout", kafka->conn_idle_timeout, 0, DAY);
    kafka_check_duration(check, "metadata.refresh_interval", kafka->metadata.refresh_interval,
                         MILLISECOND, 3600 * SECOND);
    if (sasl->enabled && !kafka->tls.enabled &&
        (sasl->mechanism == SASL_PLAIN || sasl->mechanism == SASL_OAUTHBEARER)) {
        config_warn(check, "auth.sasl", "without `tls`, the credential is sent in clear text");
    }
}

static const struct config_key keys[] = {
    {CONFIG_KEY(struct kafka_settings, brokers, CONFIG_STRINGS), .initial = "[localhost:9092]",
     .help = "Some of the cluster's brokers, each as `HOST:PORT`. The relay learns the others from "
             "them."},
    {CONFIG_KEY(struct kafka_settings, client_id, CONFIG_STRING), .initial = "otel-collector",
     .help = "The name by which the brokers' logs and quotas know the relay."},
    {CONFIG_KEY(struct kafka_settings, rack_id, CONFIG_STRING),
     .help = "The relay's rack or zone, so that a receiver can read from a replica there."},
    {CONFIG_KEY(struct kafka_settings, dial_timeout, CONFIG_DURATION), .initial = "10s",
     .help = "The time limit for connecting to a broker and logging in."},
    {CONFIG_KEY(struct kafka_settings, conn_idle_timeout, CONFIG_DURATION), .initial = "9m",
     .help = "A connection is closed after this long without a request. With 0 it stays open."},
    {CONFIG_KEY(struct kafka_settings, metadata, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(metadata_keys), .help = "Says how the relay learns of the cluster."},
    {CONFIG_KEY(struct kafka_settings, tls, CONFIG_OPTIONAL), .schema = &tls_schema,
     .help = "Encrypts the connections. Without this block they are in clear text."},
    {CONFIG_KEY(struct kafka_settings, auth, CONFIG_BLOCK), .schema = CONFIG_NESTED(auth_keys),
     .help = "Says how the relay logs in."},
    CONFIG_IGNORE("protocol_version", "The version is agreed with each broker."),
    CONFIG_IGNORE("use_leader_epoch", "librdkafka decides this."),
    CONFIG_IGNORE("resolve_canonical_bootstrap_servers_only",
                  "Brokers are used as they are named."),
    {0},
};

const struct config_schema kafka_schema = {.size = sizeof(struct kafka_settings),
                                           .keys = keys,
                                           .check = check_settings,
                                           .title = "Kafka client"};
