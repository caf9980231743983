#include "receiver/kafka/settings.h"

#include <stdio.h>

#include "base/vector.h"

#define KEY(member, type) CONFIG_KEY(struct kafka_receiver_settings, member, type)

/* A topic that is made after the start is found only by asking. */
#define LONGEST_METADATA_INTERVAL (5 * SECOND)

#define MAX_SESSION_TIMEOUT (300 * SECOND)

enum { MIN_FETCH = 1024, MAX_FETCH = 64 * 1024 * 1024, MAX_INSTANCE_ID = 200 };

static const char *const initial_offsets[] = {"earliest", "latest", NULL};

static void check_subscription(void *block, struct config_check *check)
{
    const struct subscription_settings *settings = block;

    VECTOR_FOR_EACH (topic, settings->topics) {
        if (**topic != '^' && !kafka_topic_is_valid(slice_from_string(*topic))) {
            config_reject(check, "topics", KAFKA_TOPIC_RULE ", and a pattern starts with ^");
        }
    }
    VECTOR_FOR_EACH (pattern, settings->exclude_topics) {
        if (**pattern == '\0' || strchr(*pattern, ',') != NULL) {
            config_reject(check, "exclude_topics", "a pattern must not be empty, or hold a comma");
        }
    }
}

static const struct config_key subscription_keys[] = {
    {CONFIG_KEY(struct subscription_settings, topics, CONFIG_STRINGS),
     .help = "The topics to read. One that starts with `^` is a regular expression. By default it "
             "is `otlp_profiles`, `otlp_spans`, `otlp_metrics` or `otlp_logs`."},
    {CONFIG_KEY(struct subscription_settings, exclude_topics, CONFIG_STRINGS),
     .help = "Regular expressions for the topics that are not read although they match."},
    {CONFIG_KEY(struct subscription_settings, encoding, CONFIG_CHOICE),
     .choices = kafka_encoding_names, .initial = "otlp_proto",
     .help = "How the records are encoded."},
    {0},
};

static const struct config_schema subscription_schema = {.size =
                                                             sizeof(struct subscription_settings),
                                                         .keys = subscription_keys,
                                                         .check = check_subscription,
                                                         .title = "Kafka topics to read"};

static const struct config_key autocommit_keys[] = {
    {CONFIG_KEY(struct autocommit_settings, enable, CONFIG_BOOL), .initial = "true",
     .help = "Whether offsets are committed once in each `interval`. If not, each delivery is "
             "committed at once."},
    {CONFIG_KEY(struct autocommit_settings, interval, CONFIG_DURATION), .initial = "1s",
     .help = "How often what has been delivered is committed. After a crash, the records of about "
             "this much time are repeated."},
    {0},
};

static const struct config_key header_extraction_keys[] = {
    {CONFIG_KEY(struct header_extraction_settings, extract_headers, CONFIG_BOOL),
     .help = "Copies `headers` to the resources of profiles, each as `kafka.header.NAME`."},
    {CONFIG_KEY(struct header_extraction_settings, headers, CONFIG_STRINGS),
     .help = "The names of those headers."},
    {0},
};

#define SIGNAL_TOPICS(key, signal)                                                 \
    {                                                                              \
        .name = (key), .type = CONFIG_BLOCK, .schema = &subscription_schema,       \
        .offset = offsetof(struct kafka_receiver_settings, subscriptions[signal]), \
        .help = "The topics and the encoding of this signal."                      \
    }

static const struct config_key keys[] = {
    CONFIG_EMBED(struct kafka_receiver_settings, kafka, &kafka_schema),
    SIGNAL_TOPICS("profiles", SIGNAL_PROFILES),
    SIGNAL_TOPICS("traces", SIGNAL_TRACES),
    SIGNAL_TOPICS("metrics", SIGNAL_METRICS),
    SIGNAL_TOPICS("logs", SIGNAL_LOGS),
    {KEY(group_id, CONFIG_STRING), .initial = "otel-collector",
     .help = "The consumer group. Relays in the same group share the partitions."},
    {KEY(group_instance_id, CONFIG_STRING),
     .help = "A name that no other member has. The relay then keeps its partitions through a "
             "restart that is shorter than `session_timeout`."},
    {KEY(group_rebalance_strategies, CONFIG_STRINGS), .initial = "[cooperative-sticky]",
     .help = "How the group shares partitions: `cooperative-sticky` alone, or any of `range` and "
             "`roundrobin`. All members need one in common."},
    {KEY(initial_offset, CONFIG_CHOICE), .choices = initial_offsets, .initial = "earliest",
     .help = "Where to begin in a partition if the group has no offset for it, or Kafka has "
             "deleted that record."},
    {KEY(session_timeout, CONFIG_DURATION), .initial = "10s",
     .help =
         "The group gives a member's partitions to others after this long without a heartbeat."},
    {KEY(heartbeat_interval, CONFIG_DURATION), .initial = "3s",
     .help = "How often the relay sends the group a heartbeat."},
    {KEY(min_fetch_size, CONFIG_INT), .initial = "1", .min = 1, .max = MAX_FETCH,
     .help = "A broker answers a fetch when it has this many bytes, or after `max_fetch_wait`."},
    {KEY(max_fetch_size, CONFIG_INT), .initial = "1048576", .min = MIN_FETCH, .max = MAX_FETCH,
     .help = "The most bytes in one fetch. A record that is larger comes by itself."},
    {KEY(max_partition_fetch_size, CONFIG_INT), .initial = "1048576", .min = MIN_FETCH,
     .max = MAX_FETCH, .help = "The most bytes from each partition in one fetch."},
    {KEY(max_fetch_wait, CONFIG_DURATION), .initial = "250ms",
     .help = "How long a broker waits for `min_fetch_size`."},
    {KEY(autocommit, CONFIG_BLOCK), .schema = CONFIG_NESTED(autocommit_keys),
     .help = "Says when offsets are committed."},
    {KEY(header_extraction, CONFIG_BLOCK), .schema = CONFIG_NESTED(header_extraction_keys),
     .help = "Turns a record's headers into attributes."},
    CONFIG_IGNORE("message_marking", "A record is always marked after its delivery, and one that "
                                     "can never be delivered is counted and skipped."),
    CONFIG_IGNORE("error_backoff", "A record that may yet be delivered is always tried again."),
    CONFIG_IGNORE("partition_processing", "Many records of each partition are processed at once."),
    CONFIG_IGNORE("max_decompress_batch_bytes", "librdkafka decides this."),
    CONFIG_IGNORE("telemetry", "The receiver's metrics are always on."),
    {0},
};

static void check_strategies(struct config_strings strategies, struct config_check *check)
{
    bool is_eager = strategies.len > 0;

    VECTOR_FOR_EACH (name, strategies) {
        is_eager &= strcmp(*name, "range") == 0 || strcmp(*name, "roundrobin") == 0;
    }
    if (!is_eager && (strategies.len != 1 || strcmp(*strategies.at, "cooperative-sticky") != 0)) {
        config_reject(check, "group_rebalance_strategies",
                      "librdkafka takes cooperative-sticky alone, or any of range and roundrobin; "
                      "it has no sticky");
    }
}

/* The group would give each of its partitions to the consumer of only one of the signals. */
static void check_topics_differ(const struct kafka_receiver_settings *settings, enum signal one,
                                enum signal other, struct config_check *check)
{
    VECTOR_FOR_EACH (topic, settings->subscriptions[one].topics) {
        VECTOR_FOR_EACH (other_topic, settings->subscriptions[other].topics) {
            if (strcmp(*topic, *other_topic) == 0) {
                config_reject(check, signals[one].name,
                              "%s are read from the topic %.100s too; give each signal that shares "
                              "a topic a receiver and a group_id of its own",
                              signals[other].name, *topic);
            }
        }
    }
}

static void check_settings(void *block, struct config_check *check)
{
    struct kafka_receiver_settings *settings = block;

    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        struct config_strings *topics = &settings->subscriptions[signal].topics;

        for (enum signal earlier = 0; earlier < signal; earlier++) {
            check_topics_differ(settings, signal, earlier, check);
        }
        if (topics->len == 0) {
            *topics = (struct config_strings){.at = &kafka_default_topics[signal], .len = 1};
        }
    }
    if (settings->group_id[0] == '\0') {
        config_reject(check, "group_id", "must not be empty");
    }
    if (strlen(settings->group_instance_id) > MAX_INSTANCE_ID) {
        config_reject(check, "group_instance_id", "may have at most %d bytes", MAX_INSTANCE_ID);
    }
    check_strategies(settings->group_rebalance_strategies, check);
    kafka_check_duration(check, "session_timeout", settings->session_timeout, SECOND,
                         MAX_SESSION_TIMEOUT);
    kafka_check_duration(check, "heartbeat_interval", settings->heartbeat_interval, MILLISECOND,
                         settings->session_timeout - MILLISECOND);
    kafka_check_duration(check, "max_fetch_wait", settings->max_fetch_wait, MILLISECOND,
                         30 * SECOND);
}

const struct config_schema kafka_receiver_schema = {
    .size = sizeof(struct kafka_receiver_settings), .keys = keys, .check = check_settings};

/* Each signal has a member of its own, and two with one name would shut each other out. */
static void add_instance_id(struct buffer *list, const char *id, enum signal signal)
{
    char text[MAX_INSTANCE_ID + sizeof "-profiles"];

    snprintf(text, sizeof text, "%s-%s", id, signals[signal].name);
    kafka_property(list, "group.instance.id",
                   signal == SIGNAL_PROFILES || id[0] == '\0' ? id : text);
}

void kafka_properties_of_consumer(struct buffer *list,
                                  const struct kafka_receiver_settings *settings,
                                  enum signal signal)
{
    kafka_properties_of_client(list, &settings->kafka);
    kafka_property_ms(list, "topic.metadata.refresh.interval.ms",
                      MIN(settings->kafka.metadata.refresh_interval, LONGEST_METADATA_INTERVAL));
    kafka_property_list(list, "topic.blacklist", settings->subscriptions[signal].exclude_topics);
    kafka_property(list, "group.id", settings->group_id);
    add_instance_id(list, settings->group_instance_id, signal);
    kafka_property_list(list, "partition.assignment.strategy",
                        settings->group_rebalance_strategies);
    kafka_property_ms(list, "session.timeout.ms", settings->session_timeout);
    kafka_property_ms(list, "heartbeat.interval.ms", settings->heartbeat_interval);
    kafka_property(list, "auto.offset.reset", initial_offsets[settings->initial_offset]);
    kafka_property_bool(list, "enable.auto.commit", false);
    kafka_property_bool(list, "enable.auto.offset.store", false);
    kafka_property_bool(list, "enable.partition.eof", true);
    kafka_property_int(list, "queued.max.messages.kbytes", KAFKA_PREFETCH / KIB);
    kafka_property_int(list, "fetch.min.bytes", settings->min_fetch_size);
    kafka_property_int(list, "fetch.max.bytes", settings->max_fetch_size);
    kafka_property_int(list, "message.max.bytes",
                       settings->max_fetch_size); /* It may not be more. */
    kafka_property_int(list, "max.partition.fetch.bytes", settings->max_partition_fetch_size);
    kafka_property_ms(list, "fetch.wait.max.ms", settings->max_fetch_wait);
}
