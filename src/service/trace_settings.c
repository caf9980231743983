/* `service.telemetry.traces`, which follows OpenTelemetry's declarative configuration. */
#include "service/own_resource.h"
#include "service/telemetry_settings.h"
#include "upstream/grpc_endpoint.h"

struct otlp {
    unsigned protocol;
    const char *endpoint;
    struct config_pairs headers;
    unsigned compression;
    int64_t timeout;
    bool insecure;
    const char *certificate, *client_certificate, *client_key;
};

struct exporter {
    struct otlp otlp;
};

struct span_processor {
    bool enabled;
    struct exporter exporter;
    int64_t schedule_delay;
};

struct processor_choice {
    struct span_processor batch, simple;
};

static const char *const protocols[] = {"grpc", "http/protobuf", "grpc/protobuf", NULL};
static const char *const compressions[] = {"none", "gzip", NULL};
static const char *const levels[] = {"none", "basic", "normal", "detailed", NULL};

static const struct config_key otlp_keys[] = {
    {CONFIG_KEY(struct otlp, protocol, CONFIG_CHOICE), .choices = protocols,
     .initial = "http/protobuf", .help = "How spans are sent."},
    {CONFIG_KEY(struct otlp, endpoint, CONFIG_STRING), .required = true,
     .help = "Where spans are sent: a URL or `HOST:PORT`. For HTTP, `/v1/traces` is added if there "
             "is no path."},
    {CONFIG_KEY(struct otlp, headers, CONFIG_PAIRS), .secret = true,
     .help = "Headers to send, besides those of `OTEL_EXPORTER_OTLP_HEADERS`."},
    {CONFIG_KEY(struct otlp, compression, CONFIG_CHOICE), .choices = compressions,
     .initial = "none", .help = "How each batch is compressed."},
    {CONFIG_KEY(struct otlp, timeout, CONFIG_INT), .initial = "10000", .max = INT32_MAX,
     .help = "The time limit for sending one batch, in milliseconds."},
    {CONFIG_KEY(struct otlp, insecure, CONFIG_BOOL),
     .help = "Uses clear text instead of TLS if the endpoint has no scheme."},
    {CONFIG_KEY(struct otlp, certificate, CONFIG_STRING),
     .help = "A PEM file of the certificate authorities to trust."},
    {CONFIG_KEY(struct otlp, client_certificate, CONFIG_STRING),
     .help = "A PEM file of the certificate that the relay presents."},
    {CONFIG_KEY(struct otlp, client_key, CONFIG_STRING),
     .help = "A PEM file of the private key of `client_certificate`."},
    {0},
};

static const struct config_key trace_exporter_keys[] = {
    {CONFIG_KEY(struct exporter, otlp, CONFIG_BLOCK), .schema = CONFIG_NESTED(otlp_keys),
     .help = "Sends the spans to an OTLP endpoint."},
    CONFIG_REFUSE("console", "Spans leave by OTLP only."),
    {0},
};

static const struct config_key processor_keys[] = {
    {CONFIG_KEY(struct span_processor, exporter, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(trace_exporter_keys), .help = "Sets where spans are sent."},
    {CONFIG_KEY(struct span_processor, schedule_delay, CONFIG_INT), .initial = "5000",
     .max = INT32_MAX,
     .help = "The time between two batches, in milliseconds. A batch is sent earlier if the buffer "
             "fills."},
    CONFIG_IGNORE("export_timeout", "The exporter's `timeout` counts."),
    CONFIG_IGNORE("max_queue_size", "Spans wait in a buffer of 2 MiB."),
    CONFIG_IGNORE("max_export_batch_size", "A batch is what that buffer holds."),
    {0},
};

static const struct config_schema processor_schema = {
    .size = sizeof(struct span_processor), .keys = processor_keys, .title = "Span processor"};

static const struct config_key choice_keys[] = {
    {CONFIG_KEY(struct processor_choice, batch, CONFIG_OPTIONAL), .schema = &processor_schema,
     .help = "Sends spans in batches."},
    {CONFIG_KEY(struct processor_choice, simple, CONFIG_OPTIONAL), .schema = &processor_schema,
     .help = "Sends each span within 100 ms."},
    {0},
};

static const struct config_schema choice_schema = {.size = sizeof(struct processor_choice),
                                                   .keys = choice_keys};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct trace_settings, level, CONFIG_CHOICE), .choices = levels, .initial = "basic",
     .help = "`none` turns tracing off, and every other level records all spans."},
    {CONFIG_KEY(struct trace_settings, processors, CONFIG_BLOCKS), .schema = &choice_schema,
     .help = "Takes one entry, either `batch` or `simple`, which turns tracing on."},
    {CONFIG_KEY(struct trace_settings, propagators, CONFIG_STRINGS), .initial = "[tracecontext]",
     .help = "With `tracecontext`, the W3C headers `traceparent` and `tracestate` are read and "
             "sent. Other values are ignored."},
    {CONFIG_KEY(struct trace_settings, sampler, CONFIG_ANY),
     .help = "Chooses the traces to record: `always_on`, `always_off` or `trace_id_ratio_based: "
             "{ratio}`, alone or as `parent_based: {root}`. By default a span is recorded if its "
             "parent is, or if it has none."},
    {0},
};

static const struct config_any *only_member(const struct config_any *map, const char *key)
{
    return map != NULL && map->kind == ANY_MAP && map->members.len == 1 &&
                   strcmp(map->members.at->key, key) == 0
               ? map->members.at
               : NULL;
}

static bool read_sampler(const struct config_any *sampler, struct tracing *tracing)
{
    const struct config_any *parent_based = only_member(sampler, "parent_based");

    tracing->ratio = 1;
    tracing->follows_parent = sampler->kind == ANY_NULL || parent_based != NULL;
    if (sampler->kind == ANY_NULL || (parent_based != NULL && parent_based->members.len == 0)) {
        return true;
    }
    sampler = parent_based != NULL ? only_member(parent_based, "root") : sampler;
    const struct config_any *ratio =
        only_member(only_member(sampler, "trace_id_ratio_based"), "ratio");
    if (ratio != NULL && (ratio->kind == ANY_DOUBLE || ratio->kind == ANY_INT)) {
        tracing->ratio = ratio->kind == ANY_INT ? (double)ratio->integer : ratio->real;
        return tracing->ratio >= 0 && tracing->ratio <= 1;
    }
    tracing->ratio = only_member(sampler, "always_on") != NULL;
    return tracing->ratio > 0 || only_member(sampler, "always_off") != NULL;
}

static struct config_pairs with_environment(struct config_pairs configured, struct arena *arena)
{
    struct config_pairs more = environment_pairs("OTEL_EXPORTER_OTLP_HEADERS", arena);
    VECTOR(struct config_pair) headers = {0};

    VECTOR_FOR_EACH (pair, configured) {
        (void)VECTOR_APPEND(arena, &headers, *pair);
    }
    VECTOR_FOR_EACH (pair, more) {
        bool given = false;
        VECTOR_FOR_EACH (own, configured) {
            given |= slice_is_nocase(slice_from_string(own->name), pair->name);
        }
        if (!given) {
            (void)VECTOR_APPEND(arena, &headers, *pair);
        }
    }
    return (struct config_pairs){.at = headers.at, .len = headers.len};
}

static void read_exporter(const struct otlp *otlp, struct span_export_settings *export,
                          struct config_check *check)
{
    struct arena *arena = config_arena(check);
    struct slice endpoint = slice_from_string(otlp->endpoint);
    const char *scheme = otlp->insecure ? "http://" : "https://";
    struct error err;
    struct url url = {0};
    struct grpc_endpoint grpc;

    if (!config_defaults(&upstream_schema, arena, &export->upstream)) {
        return;
    }
    export->upstream.headers = with_environment(otlp->headers, arena);
    export->upstream.tls.common.ca_file = otlp->certificate;
    export->upstream.tls.common.cert_file = otlp->client_certificate;
    export->upstream.tls.common.key_file = otlp->client_key;
    export->grpc = strcmp(protocols[otlp->protocol], "http/protobuf") != 0;
    export->compression = otlp->compression != 0 ? COMPRESSION_GZIP : COMPRESSION_NONE;
    export->timeout = otlp->timeout * MILLISECOND;
    check_headers(check, "processors", export->upstream.headers);
    slice_strip_suffix(&endpoint, "/");
    endpoint = arena_printf(arena, "%s" SLICE_FMT, slice_contains(endpoint, "://") ? "" : scheme,
                            SLICE_ARG(endpoint));
    if ((export->grpc
             ? grpc_endpoint_parse((const char *)endpoint.data, BACKEND_GENERIC, &grpc, &err)
             : url_parse(endpoint, &url, &err)) != STATUS_OK) {
        config_reject(check, "processors", "the exporter's endpoint: %s", err.message);
    } else if (export->grpc) {
        export->address = grpc.address;
        export->secure = grpc.tls == GRPC_TLS_ON;
    } else {
        const char *path =
            url.path.len + url.query.len == 0 ? signals[SIGNAL_TRACES].http_path : "";
        export->url = arena_format(arena, SLICE_FMT "%s", SLICE_ARG(endpoint), path);
        check_url(check, "processors", export->url);
    }
}

static void check_settings(void *block, struct config_check *check)
{
    struct trace_settings *settings = block;
    const struct processor_choice *choice = settings->processors.at;

    VECTOR_FOR_EACH (name, settings->propagators) {
        if (strcmp(*name, "tracecontext") == 0) {
            settings->tracing.propagates = true;
        } else {
            config_warn(check, "propagators", "\"%.50s\" is ignored; only tracecontext is known",
                        *name);
        }
    }
    if (!read_sampler(&settings->sampler, &settings->tracing)) {
        config_reject(check, "sampler",
                      "expected always_on, always_off or trace_id_ratio_based with a ratio from 0 "
                      "to 1, alone or as the root of parent_based");
    }
    if (settings->processors.len == 0) {
        return;
    }
    if (settings->processors.len > 1 || choice->batch.enabled == choice->simple.enabled) {
        config_reject(check, "processors", "takes one entry, either batch or simple");
        return;
    }
    settings->tracing.enabled = settings->level != 0;
    settings->export.delay = choice->batch.enabled ? choice->batch.schedule_delay * MILLISECOND : 0;
    read_exporter(choice->batch.enabled ? &choice->batch.exporter.otlp
                                        : &choice->simple.exporter.otlp,
                  &settings->export, check);
}

const struct config_schema trace_schema = {
    .size = sizeof(struct trace_settings), .keys = keys, .check = check_settings};
