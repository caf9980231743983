#include "exporter/kafka/settings.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/number.h"
#include "exporter/otlp_common.h"
#include "pipeline/export/tenant_headers.h"

#define KEY(member, type) CONFIG_KEY(struct kafka_exporter_settings, member, type)
#define PRODUCER(member, type) CONFIG_KEY(struct producer_settings, member, type)

/* For the framing of a record and its batch, the key, and the headers that the exporter adds. */
#define RECORD_OVERHEAD KIB
#define HEADER_OVERHEAD 10

/* Only records that are smaller than this share a batch. A broker refuses a batch as a whole, and
 * the queue would take that for an answer about each record's size. */
#define BATCH_BYTES (16 * KIB)

enum { MAX_COMPRESSION_LEVEL = 12 };

static const char *const acks_names[] = {"all", "-1", "0", "1", NULL};
static const char *const compression_names[] = {"none", "gzip", "snappy", "lz4", "zstd", NULL};
static const char *const profiles_keys[] = {"service", "writer", NULL};
static const char *const hasher_names[] = {"sarama_compat", "murmur2", NULL};

static void check_topic(void *block, struct config_check *check)
{
    const struct topic_settings *settings = block;

    if (settings->topic[0] != '\0' && !kafka_topic_is_valid(slice_from_string(settings->topic))) {
        config_reject(check, "topic", KAFKA_TOPIC_RULE);
    }
}

static const struct config_key topic_keys[] = {
    {CONFIG_KEY(struct topic_settings, topic, CONFIG_STRING),
     .help = "The topic to write to. By default it is `otlp_profiles`, `otlp_spans`, "
             "`otlp_metrics` or `otlp_logs`."},
    {CONFIG_KEY(struct topic_settings, encoding, CONFIG_CHOICE), .choices = kafka_encoding_names,
     .initial = "otlp_proto", .help = "How a record is encoded. Only profiles can be JSON."},
    {CONFIG_KEY(struct topic_settings, topic_from_metadata_key, CONFIG_STRING),
     .help = "A request that has this header goes to the topic that the header names."},
    {CONFIG_KEY(struct topic_settings, message_key_from_metadata_key, CONFIG_STRING),
     .help = "The header whose value is a record's key, instead of its service."},
    {0},
};

static const struct config_schema topic_schema = {.size = sizeof(struct topic_settings),
                                                  .keys = topic_keys,
                                                  .check = check_topic,
                                                  .title = "Kafka topic to write"};

static const struct config_key producer_keys[] = {
    {PRODUCER(max_message_bytes, CONFIG_INT), .initial = "1000000", .min = 16384, .max = 1000000000,
     .help = "The largest record, before compression. Profiles are split to fit."},
    {PRODUCER(required_acks, CONFIG_CHOICE), .choices = acks_names, .initial = "all",
     .help = "How many replicas must have a record before it counts as sent. -1 means all, and "
             "only then is the producer idempotent."},
    {PRODUCER(compression, CONFIG_CHOICE), .choices = compression_names, .initial = "none",
     .help = "How records are compressed."},
    {PRODUCER(compression_params, CONFIG_BLOCK), .schema = &compression_params_schema,
     .help = "Sets the compression level, up to 12."},
    {PRODUCER(linger, CONFIG_DURATION), .initial = "10ms",
     .help = "How long a small record waits for others of its partition."},
    {PRODUCER(flush_max_messages, CONFIG_INT), .initial = "10000", .min = 1, .max = 1000000,
     .help = "The most records in one batch."},
    {PRODUCER(allow_auto_topic_creation, CONFIG_BOOL), .initial = "true",
     .help = "Lets the broker create a topic that is missing, if it is set up to."},
    CONFIG_IGNORE("max_broker_write_bytes", "`max_message_bytes` bounds each write."),
    CONFIG_IGNORE("max_inflight_requests_per_broker",
                  "`sending_queue.num_consumers` bounds what is in flight."),
    {0},
};

static const struct config_key sticky_key_keys[] = {
    {CONFIG_KEY(struct sticky_key_settings, hasher, CONFIG_CHOICE), .choices = hasher_names,
     .initial = "sarama_compat",
     .help = "The hash of the key: FNV-1a, or murmur2 as in Kafka's Java client."},
    {0},
};

static const struct config_key partitioner_keys[] = {
    {CONFIG_KEY(struct partitioner_settings, sticky_key, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(sticky_key_keys),
     .help = "The default: records with the same key go to the same partition."},
    {CONFIG_KEY(struct partitioner_settings, round_robin, CONFIG_OPTIONAL),
     .schema = &config_no_keys,
     .help = "Spreads records at random instead, and does not split requests by service."},
    CONFIG_IGNORE("least_backup", "librdkafka has no such partitioner."),
    CONFIG_REFUSE("extension", "No extension chooses partitions."),
    {0},
};

#define SIGNAL_TOPIC(key, signal)                                           \
    {                                                                       \
        .name = (key), .type = CONFIG_BLOCK, .schema = &topic_schema,       \
        .offset = offsetof(struct kafka_exporter_settings, topics[signal]), \
        .help = "The topic and the encoding of this signal."                \
    }

#define UNDECODED "Traces, metrics and logs are relayed undecoded."

static const struct config_key keys[] = {
    CONFIG_EMBED(struct kafka_exporter_settings, kafka, &kafka_schema),
    SIGNAL_TOPIC("profiles", SIGNAL_PROFILES),
    SIGNAL_TOPIC("traces", SIGNAL_TRACES),
    SIGNAL_TOPIC("metrics", SIGNAL_METRICS),
    SIGNAL_TOPIC("logs", SIGNAL_LOGS),
    {KEY(timeout, CONFIG_DURATION), .initial = "30s",
     .help = "The time limit for one attempt to send. 0 means no limit. The next attempt may "
             "store the record a second time."},
    {KEY(producer, CONFIG_BLOCK), .schema = CONFIG_NESTED(producer_keys),
     .help = "Says how records are written."},
    {KEY(record_partitioner, CONFIG_BLOCK), .schema = CONFIG_NESTED(partitioner_keys),
     .help = "Says which partition gets a record."},
    {KEY(partition_profiles_by, CONFIG_CHOICE), .choices = profiles_keys, .initial = "service",
     .help = "What chooses the partition of a record of profiles: its service, or the relay that "
             "writes it. `writer` spreads a service that is too large for one gateway."},
    {KEY(include_metadata_keys, CONFIG_STRINGS),
     .help = "The headers of a request that its records get too, such as the tenant's. The "
             "receiver needs `include_metadata`."},
    {KEY(record_headers, CONFIG_PAIRS), .secret = true, .help = "Headers for every record."},
    {KEY(signal_header, CONFIG_BOOL),
     .help = "Names each record's signal in the header `" KAFKA_SIGNAL_HEADER "`."},
    CONFIG_EMBED(struct kafka_exporter_settings, common, &exporter_schema),
    CONFIG_REFUSE("topic_from_attribute",
                  "Use the `routing` connector, with an exporter for each topic."),
    CONFIG_REFUSE("partition_traces_by_id", UNDECODED),
    CONFIG_REFUSE("partition_metrics_by_resource_attributes", UNDECODED),
    CONFIG_REFUSE("partition_logs_by_resource_attributes", UNDECODED),
    CONFIG_REFUSE("partition_logs_by_trace_id", UNDECODED),
    {0},
};

struct names {
    VECTOR(const char *);
};

static void add_name(struct arena *arena, struct names *names, const char *name)
{
    VECTOR_FOR_EACH (known, *names) {
        if (slice_is_nocase(slice_from_string(*known), name)) {
            return;
        }
    }
    if (name[0] != '\0') {
        (void)VECTOR_APPEND(arena, names, name);
    }
}

/* Also removes the repeats from `include_metadata_keys`, which come first in the result. */
static struct tenant_keys collect_tenant_keys(struct kafka_exporter_settings *settings,
                                              struct arena *arena)
{
    struct names names = {0};
    bool is_secret = false;

    VECTOR_FOR_EACH (name, settings->include_metadata_keys) {
        add_name(arena, &names, *name);
        is_secret |= header_is_credential(*name);
    }
    settings->include_metadata_keys = (struct config_strings){.at = names.at, .len = names.len};
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        add_name(arena, &names, settings->topics[signal].topic_from_metadata_key);
        add_name(arena, &names, settings->topics[signal].message_key_from_metadata_key);
    }
    return (struct tenant_keys){.names = {.at = names.at, .len = names.len},
                                .is_secret = is_secret};
}

static size_t overhead_of(const struct kafka_exporter_settings *settings)
{
    size_t passed_on = settings->include_metadata_keys.len;
    size_t bytes =
        RECORD_OVERHEAD + (passed_on > 0 ? MAX_TENANT_BYTES + passed_on * HEADER_OVERHEAD : 0);

    VECTOR_FOR_EACH (header, settings->record_headers) {
        bytes += strlen(header->name) + strlen(header->value) + HEADER_OVERHEAD;
    }
    return bytes;
}

/* A hash, since the host's name may be among what the pipeline redacts. */
static void name_writer(char writer[KAFKA_WRITER_LEN + 1])
{
    char host[HOST_NAME_MAX + 1] = "";
    uint8_t digest[16];

    (void)gethostname(host, sizeof host - 1);
    hash_stable_128(slice_from_string(host), digest);
    snprintf(writer, KAFKA_WRITER_LEN + 1, "%016" PRIx64, load_le64(digest));
}

static void check_settings(void *block, struct config_check *check)
{
    struct kafka_exporter_settings *settings = block;
    const struct producer_settings *producer = &settings->producer;

    otlp_check_exporter(check, &settings->common, DIALECT_GRPC, "none");
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        struct topic_settings *topic = &settings->topics[signal];

        topic->topic = topic->topic[0] != '\0' ? topic->topic : kafka_default_topics[signal];
    }
    name_writer(settings->writer);
    settings->tenant = collect_tenant_keys(settings, config_arena(check));
    VECTOR_FOR_EACH (name, settings->tenant.names) {
        config_note_header(check, *name);
    }
    if (overhead_of(settings) * 3 / 2 > (size_t)producer->max_message_bytes) {
        config_reject(check, "producer.max_message_bytes", "leaves too little beside the headers");
    }
    settings->max_value_bytes = (size_t)producer->max_message_bytes - overhead_of(settings);
    if (producer->compression_params.level > MAX_COMPRESSION_LEVEL) {
        config_reject(check, "producer.compression_params.level", "librdkafka takes at most %d",
                      MAX_COMPRESSION_LEVEL);
    }
    kafka_check_duration(check, "producer.linger", producer->linger, 0, 60 * SECOND);
    if (settings->timeout != 0) {
        kafka_check_duration(check, "timeout", settings->timeout,
                             producer->linger + 2 * MILLISECOND, 3600 * SECOND);
    }
}

const struct config_schema kafka_exporter_schema = {
    .size = sizeof(struct kafka_exporter_settings), .keys = keys, .check = check_settings};

bool kafka_keys_by_service(const struct kafka_exporter_settings *settings, enum signal signal)
{
    return signal == SIGNAL_PROFILES && settings->partition_profiles_by == KEY_BY_SERVICE &&
           !settings->record_partitioner.round_robin.enabled &&
           settings->topics[signal].message_key_from_metadata_key[0] == '\0';
}

static const char *partitioner_name(const struct partitioner_settings *partitioner)
{
    if (partitioner->round_robin.enabled) {
        return "random";
    }
    return partitioner->sticky_key.hasher == HASHER_MURMUR2 ? "murmur2_random" : "fnv1a_random";
}

void kafka_properties_of_producer(struct buffer *list,
                                  const struct kafka_exporter_settings *settings)
{
    const struct producer_settings *producer = &settings->producer;

    kafka_properties_of_client(list, &settings->kafka);
    kafka_property(list, "acks", acks_names[producer->required_acks]);
    kafka_property_bool(list, "enable.idempotence", producer->required_acks <= ACKS_MINUS_ONE);
    kafka_property_ms(list, "message.timeout.ms", settings->timeout);
    kafka_property_int(list, "message.max.bytes", producer->max_message_bytes);
    kafka_property_int(list, "batch.size", BATCH_BYTES);
    kafka_property_int(list, "batch.num.messages", producer->flush_max_messages);
    kafka_property_ms(list, "linger.ms", producer->linger);
    kafka_property(list, "compression.type", compression_names[producer->compression]);
    if (producer->compression_params.level > 0) {
        kafka_property_int(list, "compression.level", producer->compression_params.level);
    }
    kafka_property_bool(list, "allow.auto.create.topics", producer->allow_auto_topic_creation);
    kafka_property(list, "partitioner", partitioner_name(&settings->record_partitioner));
    kafka_property_int(list, "sticky.partitioning.linger.ms", 0);
}
