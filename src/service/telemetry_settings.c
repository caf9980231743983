#include "service/telemetry_settings.h"

#include <inttypes.h>

#include "extension/metrics_endpoint.h"
#include "service/own_resource.h"

#define NO_ZAP "It is a setting of the Collector's logging library."

struct prometheus {
    const char *host;
    int64_t port;
    bool without_scope_info, without_type_suffix, without_units;
};

static const char *const log_levels[] = {"info",   "debug", "warn",  "error", "warning",
                                         "dpanic", "panic", "fatal", NULL};
static const enum log_level log_level_values[] = {LEVEL_INFO,  LEVEL_DEBUG, LEVEL_WARN,
                                                  LEVEL_ERROR, LEVEL_WARN,  LEVEL_ERROR,
                                                  LEVEL_ERROR, LEVEL_ERROR};
static const char *const encodings[] = {"console", "json", NULL};
static const char *const metric_levels[] = {"none", "basic", "normal", "detailed", NULL};

static const struct config_key sampling_keys[] = {
    {CONFIG_KEY(struct log_sampling, enabled, CONFIG_BOOL), .initial = "true",
     .help = "Whether repetitions of a message are limited."},
    {CONFIG_KEY(struct log_sampling, tick, CONFIG_DURATION), .initial = "10s",
     .help = "The period over which repetitions of a message are counted."},
    {CONFIG_KEY(struct log_sampling, initial, CONFIG_INT), .initial = "10",
     .help = "How many times a message is logged in each period before sampling begins."},
    {CONFIG_KEY(struct log_sampling, thereafter, CONFIG_INT), .initial = "100",
     .help = "After `initial` repetitions in a period, a message is logged once in this many "
             "times. Unless `tick`, `initial` or `thereafter` is set, at most ten such lines "
             "follow in a period."},
    {0},
};

/* One in a hundred of very many lines is still too many, so the default has a cap. A configured
 * rate is kept exactly. */
static void check_sampling(void *block, struct config_check *check)
{
    ((struct log_sampling *)block)->customized = config_is_set(check, "tick") ||
                                                 config_is_set(check, "initial") ||
                                                 config_is_set(check, "thereafter");
}

static const struct config_schema sampling_schema = {
    .size = sizeof(struct log_sampling), .keys = sampling_keys, .check = check_sampling};

static const struct config_key log_keys[] = {
    {CONFIG_KEY(struct log_settings, level, CONFIG_CHOICE), .choices = log_levels,
     .initial = "info", .help = "The lowest severity that is logged."},
    {CONFIG_KEY(struct log_settings, encoding, CONFIG_CHOICE), .choices = encodings,
     .initial = "console", .help = "The format of log lines."},
    {CONFIG_KEY(struct log_settings, output_paths, CONFIG_STRINGS), .initial = "[stderr]",
     .help = "Where the log is written: `stderr`, `stdout` or paths of files. A reload reopens the "
             "files."},
    {CONFIG_KEY(struct log_settings, disable_caller, CONFIG_BOOL),
     .help = "Leaves out the source file and line."},
    {CONFIG_KEY(struct log_settings, disable_zap_resource, CONFIG_BOOL),
     .help = "Leaves the object `resource` out of JSON lines. Console lines never have it."},
    {CONFIG_KEY(struct log_settings, initial_fields, CONFIG_PAIRS),
     .help = "Fields that are added to every line."},
    {CONFIG_KEY(struct log_settings, sampling, CONFIG_BLOCK), .schema = &sampling_schema,
     .help = "Limits how often the same message is logged."},
    CONFIG_IGNORE("error_output_paths", NO_ZAP),
    CONFIG_IGNORE("development", NO_ZAP),
    CONFIG_IGNORE("disable_stacktrace", NO_ZAP),
    CONFIG_REFUSE("processors", "The log is not exported by OTLP."),
    {0},
};

static const struct config_key prometheus_keys[] = {
    {CONFIG_KEY(struct prometheus, host, CONFIG_STRING), .initial = "localhost",
     .help = "The host on which `/metrics` is served."},
    {CONFIG_KEY(struct prometheus, port, CONFIG_INT), .initial = "8888", .max = UINT16_MAX,
     .help = "The port on which `/metrics` is served."},
    {CONFIG_KEY(struct prometheus, without_scope_info, CONFIG_BOOL), .initial = "true",
     .help = "Has no effect, since scope labels are never written."},
    {CONFIG_KEY(struct prometheus, without_type_suffix, CONFIG_BOOL), .initial = "true",
     .help = "Leaves `_total` off the names of the counters that the Collector also has."},
    {CONFIG_KEY(struct prometheus, without_units, CONFIG_BOOL), .initial = "true",
     .help = "Leaves units off the names of the metrics that the Collector also has."},
    CONFIG_IGNORE("with_resource_constant_labels", "The resource is in `target_info`."),
    {0},
};

/* A reader is `pull: {exporter: {prometheus: ...}}`. Each level has one key, so all three share
 * one struct. */
static const struct config_key pull_exporter_keys[] = {
    {.name = "prometheus",
     .type = CONFIG_BLOCK,
     .schema = CONFIG_NESTED(prometheus_keys),
     .help = "Serves the metrics in Prometheus's text format."},
    {0}};

static const struct config_key pull_keys[] = {
    {.name = "exporter",
     .type = CONFIG_BLOCK,
     .schema = CONFIG_NESTED(pull_exporter_keys),
     .help = "Sets the format in which the metrics are served."},
    {0}};

static const struct config_key reader_keys[] = {
    {.name = "pull",
     .type = CONFIG_BLOCK,
     .schema = CONFIG_NESTED(pull_keys),
     .help = "Serves the metrics at an endpoint that can be scraped."},
    CONFIG_REFUSE("periodic", "Metrics are scraped, not pushed."),
    {0},
};

static const struct config_schema reader_schema = {.size = sizeof(struct prometheus),
                                                   .keys = reader_keys};

static const struct config_key metrics_keys[] = {
    {CONFIG_KEY(struct metrics_settings, level, CONFIG_CHOICE), .choices = metric_levels,
     .initial = "normal",
     .help = "`none` serves no metrics, and every other level serves all of them."},
    {CONFIG_KEY(struct metrics_settings, readers, CONFIG_BLOCKS), .schema = &reader_schema,
     .help = "The endpoints that serve the metrics. By default there is one, at `localhost:8888`."},
    {CONFIG_KEY(struct metrics_settings, address, CONFIG_STRING),
     .help = "Removed from the Collector. Read as a reader's host and port, with a warning."},
    CONFIG_REFUSE("views", "Metrics cannot be renamed or left out."),
    {0},
};

static void check_metrics(void *block, struct config_check *check)
{
    struct metrics_settings *metrics = block;
    struct prometheus *reader = ARENA_ZEROED(config_arena(check), struct prometheus, 1);
    struct address address;
    struct error err;

    if (config_is_set(check, "readers") && metrics->address[0] == '\0') {
        return;
    }
    if (reader == NULL || !config_defaults(&reader_schema, config_arena(check), reader)) {
        return;
    }
    if (metrics->address[0] != '\0') {
        if (metrics->readers.len > 0 ||
            address_parse(slice_from_string(metrics->address), &address, &err) != STATUS_OK ||
            address.is_unix) {
            config_reject(check, "address", "expected HOST:PORT, and no readers beside it");
            return;
        }
        config_warn(check, "address",
                    "the Collector has removed this key; it is read as a Prometheus reader");
        reader->host = arena_string(config_arena(check), slice_from_string(address.host));
        reader->port = address.port;
        metrics->address = "";
    }
    metrics->readers = (struct config_blocks){.at = reader, .len = 1};
}

static const struct config_schema metrics_schema = {
    .size = sizeof(struct metrics_settings), .keys = metrics_keys, .check = check_metrics};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct telemetry_settings, logs, CONFIG_BLOCK), .schema = CONFIG_NESTED(log_keys),
     .help = "Configures the relay's own log."},
    {CONFIG_KEY(struct telemetry_settings, metrics, CONFIG_BLOCK), .schema = &metrics_schema,
     .help = "Configures the relay's own metrics."},
    {CONFIG_KEY(struct telemetry_settings, traces, CONFIG_BLOCK), .schema = &trace_schema,
     .help = "Configures the relay's own traces."},
    {CONFIG_KEY(struct telemetry_settings, resource, CONFIG_ANY),
     .help = "The resource attributes that describe the relay itself, either as `attributes: "
             "[{name, value}]` or as a map. A null value removes an attribute. "
             "`OTEL_RESOURCE_ATTRIBUTES` adds further ones."},
    {0},
};

static void check_telemetry(void *block, struct config_check *check)
{
    struct telemetry_settings *settings = block;

    settings->attributes = own_resource_read(&settings->resource, check);
}

const struct config_schema telemetry_schema = {
    .size = sizeof(struct telemetry_settings), .keys = keys, .check = check_telemetry};

static bool same_label(const char *a, const char *b)
{
    while (*a != '\0' && *b != '\0' &&
           prometheus_name_character(*a) == prometheus_name_character(*b)) {
        a++;
        b++;
    }
    return *a == '\0' && *b == '\0';
}

static struct prometheus_style style_of(const struct prometheus *reader,
                                        const struct key_values *attributes, struct arena *arena)
{
    VECTOR(struct prometheus_label) labels = {0};

    VECTOR_FOR_EACH (pair, *attributes) {
        struct prometheus_label label = {.name = arena_string(arena, pair->key),
                                         .value =
                                             arena_string(arena, value_text(arena, &pair->value))};
        bool taken = false;

        VECTOR_FOR_EACH (earlier, labels) {
            taken |= same_label(earlier->name, label.name);
        }
        if (!taken) {
            (void)VECTOR_APPEND(arena, &labels, label);
        }
    }
    return (struct prometheus_style){.without_type_suffix = reader->without_type_suffix,
                                     .without_units = reader->without_units,
                                     .target = labels.at,
                                     .target_len = labels.len};
}

void telemetry_add_extensions(struct telemetry_settings *settings, bool optional,
                              struct arena *arena, struct graph_settings *graph)
{
    for (uint32_t i = 0; settings->metrics.level != 0 && i < settings->metrics.readers.len; i++) {
        const struct prometheus *reader =
            &((const struct prometheus *)settings->metrics.readers.at)[i];
        struct metrics_endpoint_settings *endpoint =
            ARENA_ZEROED(arena, struct metrics_endpoint_settings, 1);
        bool needs_brackets = strchr(reader->host, ':') != NULL && reader->host[0] != '[';

        if (endpoint != NULL && config_defaults(&listen_port_schema, arena, &endpoint->port)) {
            endpoint->port.endpoint =
                arena_format(arena, needs_brackets ? "[%s]:%" PRId64 : "%s:%" PRId64, reader->host,
                             reader->port);
            endpoint->style = style_of(reader, &settings->attributes, arena);
            struct component_settings extension = {.type = &metrics_endpoint_extension,
                                                   .id = "service::telemetry::metrics",
                                                   .settings = endpoint,
                                                   .optional = optional};
            (void)VECTOR_APPEND(arena, &graph->components, extension);
        }
    }
    if (settings->traces.tracing.enabled) {
        settings->traces.export.resource = settings->attributes;
        (void)VECTOR_APPEND(arena, &graph->components,
                            (struct component_settings){.type = &span_export_extension,
                                                        .id = "service::telemetry::traces",
                                                        .settings = &settings->traces.export});
    }
}

enum status telemetry_apply(const struct telemetry_settings *settings, struct error *err)
{
    const struct log_settings *logs = &settings->logs;
    SCOPED_ARENA(arena, SIZE_MAX, NULL);

    struct log_field *resource =
        ARENA_ZEROED(&arena, struct log_field, settings->attributes.len + 1);
    struct log_field *fields = ARENA_ZEROED(&arena, struct log_field, logs->initial_fields.len + 1);
    for (uint32_t i = 0; resource != NULL && i < settings->attributes.len; i++) {
        resource[i] = LOG_SLICE(arena_string(&arena, settings->attributes.at[i].key),
                                value_text(&arena, &settings->attributes.at[i].value));
    }
    for (uint32_t i = 0; fields != NULL && i < logs->initial_fields.len; i++) {
        fields[i] = LOG_STRING(logs->initial_fields.at[i].name, logs->initial_fields.at[i].value);
    }
    struct log_options options = {
        .level = log_level_values[logs->level],
        .json = logs->encoding != 0,
        .caller = !logs->disable_caller,
        .paths = logs->output_paths.at,
        .path_count = logs->output_paths.len,
        .tick = logs->sampling.enabled ? logs->sampling.tick : 0,
        .initial = logs->sampling.initial,
        .thereafter = logs->sampling.thereafter,
        .capped = !logs->sampling.customized,
        .resource = logs->encoding != 0 && !logs->disable_zap_resource ? resource : NULL,
        .fields = fields};
    if (log_configure(&options, err) != STATUS_OK) {
        return err->status;
    }
    tracing_configure(&settings->traces.tracing);
    own_resource_publish(&settings->attributes);
    return STATUS_OK;
}
