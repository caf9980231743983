
#include "exporter/otlp_common.h"

enum encoding { ENCODING_PROTO, ENCODING_JSON };

struct keepalive {
    bool enabled;
    int64_t idle_conn_timeout, max_idle_conns, max_idle_conns_per_host;
};

struct settings {
    const char *endpoint;
    const char *endpoints[SIGNAL_COUNT];
    enum encoding encoding;
    const char *compression;
    struct compression_params compression_params;
    int64_t timeout;
    int64_t max_conns_per_host;
    struct keepalive keepalive;
    bool force_attempt_http2;
    int64_t http2_read_idle_timeout, http2_ping_timeout;
    struct upstream_settings upstream;
    struct exporter_settings common;

    enum compression algorithm;
};

struct state {
    struct otlp_target targets[SIGNAL_COUNT];
};

static const struct config_key keepalive_keys[] = {
    {CONFIG_KEY(struct keepalive, enabled, CONFIG_BOOL), .initial = "true",
     .help = "Whether an HTTP/1.1 connection is reused for further requests."},
    {CONFIG_KEY(struct keepalive, idle_conn_timeout, CONFIG_DURATION), .initial = "90s",
     .help = "A connection is closed after this long without a request. With 0 it stays open."},
    {CONFIG_KEY(struct keepalive, max_idle_conns, CONFIG_INT), .initial = "100",
     .help = "How many idle connections are kept. 0 means no limit."},
    {CONFIG_KEY(struct keepalive, max_idle_conns_per_host, CONFIG_INT),
     .help = "Also limits the idle connections. If `max_idle_conns` is set too, the lower limit "
             "applies."},
    {0},
};

static const char *const encodings[] = {"proto", "json", NULL};

#define SIGNAL_ENDPOINT(key, signal)                                                       \
    {                                                                                      \
        .name = (key), .type = CONFIG_STRING,                                              \
        .offset = offsetof(struct settings, endpoints[signal]),                            \
        .help = "The whole URL for this signal, instead of `endpoint` and the usual path." \
    }

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, endpoint, CONFIG_STRING),
     .help = "The base URL, to which each signal's path is added. TLS is used if it starts with "
             "`https://`."},
    SIGNAL_ENDPOINT("profiles_endpoint", SIGNAL_PROFILES),
    SIGNAL_ENDPOINT("traces_endpoint", SIGNAL_TRACES),
    SIGNAL_ENDPOINT("metrics_endpoint", SIGNAL_METRICS),
    SIGNAL_ENDPOINT("logs_endpoint", SIGNAL_LOGS),
    {CONFIG_KEY(struct settings, encoding, CONFIG_CHOICE), .choices = encodings, .initial = "proto",
     .help =
         "The encoding of profiles. Other signals are sent in the encoding in which they arrived."},
    {CONFIG_KEY(struct settings, compression, CONFIG_STRING), .initial = "gzip",
     .help = "How requests are compressed: `gzip`, `zstd`, `snappy`, `x-snappy-framed`, `zlib`, "
             "`deflate`, `lz4` or `none`."},
    {CONFIG_KEY(struct settings, compression_params, CONFIG_BLOCK),
     .schema = &compression_params_schema, .help = "Sets the compression level."},
    {CONFIG_KEY(struct settings, timeout, CONFIG_DURATION), .initial = "30s",
     .help = "The time limit for one attempt to send. 0 means no limit."},
    {CONFIG_KEY(struct settings, max_conns_per_host, CONFIG_INT),
     .help = "The largest number of connections to one address. 0 means no limit."},
    {CONFIG_KEY(struct settings, keepalive, CONFIG_BLOCK), .schema = CONFIG_NESTED(keepalive_keys),
     .help = "Controls how connections are kept open between requests."},
    {CONFIG_KEY(struct settings, force_attempt_http2, CONFIG_BOOL), .initial = "true",
     .help = "Whether HTTP/2 is offered under TLS. Clear text is always HTTP/1.1."},
    {CONFIG_KEY(struct settings, http2_read_idle_timeout, CONFIG_DURATION),
     .help = "On HTTP/2, the exporter pings the server after this long without data from it. 0 "
             "turns pings off."},
    {CONFIG_KEY(struct settings, http2_ping_timeout, CONFIG_DURATION),
     .help = "The connection is closed if a ping is not answered in this time. 0 means 15 s."},
    CONFIG_REFUSE("cookies", "Cookies are not kept."),
    CONFIG_MOVED("max_idle_conns", "keepalive.max_idle_conns"),
    CONFIG_MOVED("max_idle_conns_per_host", "keepalive.max_idle_conns_per_host"),
    CONFIG_MOVED("idle_conn_timeout", "keepalive.idle_conn_timeout"),
    CONFIG_MOVED("disable_keep_alives", "!keepalive.enabled"),
    CONFIG_EMBED(struct settings, upstream, &upstream_schema),
    CONFIG_EMBED(struct settings, common, &exporter_schema),
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;
    bool has_any = settings->endpoint[0] != '\0';

    settings->algorithm =
        otlp_check_exporter(check, &settings->common, DIALECT_HTTP, settings->compression);
    if (strncasecmp(settings->endpoint, "grpc", strlen("grpc")) == 0 &&
        strstr(settings->endpoint, "://") != NULL) {
        config_reject(check, "endpoint", "grpc:// and grpcs:// need the exporter otlp_grpc");
    } else {
        check_url(check, "endpoint", settings->endpoint);
    }
    for (size_t signal = 0; signal < SIGNAL_COUNT; signal++) {
        check_url(check, keys[1 + signal].name, settings->endpoints[signal]);
        has_any |= settings->endpoints[signal][0] != '\0';
    }
    if (!has_any) {
        config_reject(check, NULL, "requires a non-empty \"endpoint\"");
    }
    if (settings->encoding == ENCODING_JSON && settings->common.revision == REVISION_1_7) {
        config_reject(check, "encoding", "JSON is written for v1.8 and later");
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static const char *check_signal(const void *block, enum signal signal)
{
    const struct settings *settings = block;
    return settings->endpoint[0] == '\0' && settings->endpoints[signal][0] == '\0'
               ? "it has no endpoint for this signal"
               : NULL;
}

static struct slice url_for(const struct settings *settings, enum signal signal,
                            struct arena *arena)
{
    return settings->endpoints[signal][0] != '\0'
               ? slice_from_string(settings->endpoints[signal])
               : url_with_path(arena, settings->endpoint, signals[signal].http_path);
}

static struct client_options options_for(const struct settings *settings)
{
    size_t total = (size_t)settings->keepalive.max_idle_conns;
    size_t each = (size_t)settings->keepalive.max_idle_conns_per_host;

    return (struct client_options){
        .versions = settings->force_attempt_http2 ? ALPN_ANY_HTTP : ALPN_HTTP1,
        .max_connections = (size_t)settings->max_conns_per_host,
        .max_idle_connections = total == 0 || (each != 0 && each < total) ? each : total,
        .close_after_each = !settings->keepalive.enabled,
        .idle_timeout = settings->keepalive.idle_conn_timeout,
        .ping_after = settings->http2_read_idle_timeout,
        .ping_timeout =
            settings->http2_ping_timeout > 0 ? settings->http2_ping_timeout : 15 * SECOND,
        .ping_when_idle = true,
    };
}

static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    struct state *state = self->state;
    SCOPED_ARENA(scratch, SIZE_MAX, NULL);

    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        state->targets[signal].timeout = settings->timeout;
        if ((self->signals & 1U << signal) != 0 &&
            upstream_open_url(&state->targets[signal].upstream, self->runtime, self,
                              &settings->upstream, url_for(settings, signal, &scratch),
                              options_for(settings), err) != STATUS_OK) {
            return err->status;
        }
    }
    return STATUS_OK;
}

static void destroy(struct component *self)
{
    struct state *state = self->state;

    for (size_t signal = 0; signal < SIGNAL_COUNT; signal++) {
        upstream_close(&state->targets[signal].upstream);
    }
}

static void describe(const struct component *self, enum signal signal, struct exporter_info *info)
{
    const struct settings *settings = self->settings;
    const struct state *state = self->state;
    const struct upstream *upstream = &state->targets[signal].upstream;

    *info = (struct exporter_info){.settings = &settings->common,
                                   .format = settings->encoding == ENCODING_JSON ? &json_format
                                                                                 : &protobuf_format,
                                   .compression = settings->algorithm,
                                   .level = (int)MAX(settings->compression_params.level, 0),
                                   .relays_json = true,
                                   .tenant = upstream->tenant,
                                   .server_address = upstream->address.host,
                                   .server_port = upstream->port,
                                   .url_path = upstream->bare_path};
}

static void send_record(struct component *self, struct attempt *attempt)
{
    otlp_send(&((struct state *)self->state)->targets[attempt->record->signal], attempt);
}

static const struct exporter_ops ops = {
    .describe = describe, .send = send_record, .cancel = otlp_exporter_cancel};

const struct component_type otlp_http_exporter = {
    .kind = KIND_EXPORTER,
    .name = "otlp_http",
    .alias = "otlphttp",
    .help = "Sends OTLP over HTTP, as protobuf or JSON.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .check_signal = check_signal,
    .state_size = sizeof(struct state),
    .create = create,
    .destroy = destroy,
    .exporter = &ops,
};
