
#include "exporter/otlp_common.h"
#include "upstream/grpc_endpoint.h"

#define MIN_PING_INTERVAL (10 * SECOND)
#define NEEDS_TLS "needs TLS; to send a credential in clear text, put it in headers"

enum balancer { BALANCER_ROUND_ROBIN, BALANCER_PICK_FIRST };

struct keepalive {
    int64_t time, timeout;
    bool permit_without_stream;
};

struct settings {
    const char *endpoint;
    const char *compression;
    int64_t timeout;
    const char *user_agent;
    const char *authority;
    enum balancer balancer_name;
    bool wait_for_ready;
    struct keepalive keepalive;
    struct upstream_settings upstream;
    struct exporter_settings common;

    enum compression algorithm;
    struct address address;
    bool secure;
};

static const struct config_key keepalive_keys[] = {
    {CONFIG_KEY(struct keepalive, time, CONFIG_DURATION),
     .help = "The exporter pings the server after this long without data from it. A value below 10 "
             "s counts as 10 s, and 0 turns pings off."},
    {CONFIG_KEY(struct keepalive, timeout, CONFIG_DURATION), .initial = "10s",
     .help = "The connection is closed if a ping is not answered in this time. 0 means 20 s."},
    {CONFIG_KEY(struct keepalive, permit_without_stream, CONFIG_BOOL),
     .help = "Sends pings even while no call is in progress."},
    {0},
};

static const char *const balancers[] = {"round_robin", "pick_first", NULL};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, endpoint, CONFIG_STRING), .required = true,
     .help =
         "The server's address. `grpc://HOST:PORT` is clear text, and `grpcs://HOST:PORT` is TLS; "
         "their default ports are 4317 and 443, or 11000 for devfiler. The Collector's forms work "
         "too: `HOST:PORT`, alone or after `http://`, `https://`, `dns:///` or `passthrough:///`, "
         "and `unix://PATH`. With those, TLS is on unless `tls.insecure` is set."},
    {CONFIG_KEY(struct settings, compression, CONFIG_STRING), .initial = "gzip",
     .help = "How requests are compressed: `gzip`, `zstd`, `snappy` or `none`."},
    {CONFIG_KEY(struct settings, timeout, CONFIG_DURATION), .initial = "5s",
     .help = "The time limit for one attempt to send. 0 means no limit. The default is 2m with "
             "`backend: devfiler`, and 1m with `parca` or `pyroscope`."},
    {CONFIG_KEY(struct settings, user_agent, CONFIG_STRING),
     .help = "Replaces the relay's own `user-agent` header."},
    {CONFIG_KEY(struct settings, authority, CONFIG_STRING),
     .help = "The value of the `:authority` header. By default it is the endpoint."},
    {CONFIG_KEY(struct settings, balancer_name, CONFIG_CHOICE), .choices = balancers,
     .initial = "round_robin",
     .help = "If the host has several addresses, `round_robin` spreads requests over them, and "
             "`pick_first` stays with one while it works."},
    {CONFIG_KEY(struct settings, wait_for_ready, CONFIG_BOOL),
     .help = "An attempt waits for a connection until its timeout, instead of failing at once."},
    {CONFIG_KEY(struct settings, keepalive, CONFIG_BLOCK), .schema = CONFIG_NESTED(keepalive_keys),
     .help = "Detects dead connections with HTTP/2 pings."},
    CONFIG_EMBED(struct settings, upstream, &upstream_schema),
    CONFIG_EMBED(struct settings, common, &exporter_schema),
    {0},
};

/* Whether the block has a key that only someone who counts on TLS would write. */
static bool expects_tls(const struct tls_client_settings *tls)
{
    return tls->common.ca_file[0] != '\0' || tls->common.ca_pem[0] != '\0' ||
           tls->common.cert_file[0] != '\0' || tls->common.cert_pem[0] != '\0' ||
           tls->server_name_override[0] != '\0' || tls->insecure_skip_verify;
}

static void check_endpoint(struct settings *settings, struct config_check *check)
{
    struct tls_client_settings *tls = &settings->upstream.tls;
    struct grpc_endpoint endpoint;
    struct error err;

    if (grpc_endpoint_parse(settings->endpoint, settings->common.backend, &endpoint, &err) !=
        STATUS_OK) {
        config_reject(check, "endpoint", "%s", err.message);
    } else if (endpoint.tls == GRPC_TLS_OFF && expects_tls(tls)) {
        config_reject(check, "tls", "is set, but grpc:// is clear text; write grpcs:// for TLS");
    } else if (endpoint.tls == GRPC_TLS_OFF) {
        if (!tls->insecure && config_is_set(check, "tls.insecure")) {
            config_warn(check, "tls.insecure", "grpc:// is clear text; write grpcs:// for TLS");
        }
        tls->insecure = true;
    }
    settings->address = endpoint.address;
    settings->secure = endpoint.tls == GRPC_TLS_ON || !tls_client_is_off(tls);
}

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;
    struct slice authenticator = slice_from_string(settings->upstream.auth.authenticator);
    int64_t preset_timeout = preset_of(settings->common.backend)->timeout;

    if (preset_timeout > 0 && !config_is_set(check, "timeout")) {
        settings->timeout = preset_timeout;
    }
    settings->algorithm =
        otlp_check_exporter(check, &settings->common, DIALECT_GRPC, settings->compression);
    check_endpoint(settings, check);
    if (!settings->secure && authenticator.len > 0 &&
        !slice_starts_with(authenticator, "headers_setter")) {
        config_reject(check, "auth", NEEDS_TLS);
    }
    if (!http_header_value_valid(slice_from_string(settings->user_agent)) ||
        !http_header_value_valid(slice_from_string(settings->authority))) {
        config_reject(check, NULL, "user_agent and authority cannot have control characters");
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    const struct keepalive *keepalive = &settings->keepalive;
    struct otlp_target *target = self->state;
    struct client_options options = {
        .address = settings->address,
        .versions = ALPN_HTTP2,
        .pick_first = settings->balancer_name == BALANCER_PICK_FIRST,
        .wait_for_ready = settings->wait_for_ready,
        .ping_after = keepalive->time > 0 ? MAX(keepalive->time, MIN_PING_INTERVAL) : 0,
        .ping_timeout = keepalive->timeout > 0 ? keepalive->timeout : 20 * SECOND,
        .ping_when_idle = keepalive->permit_without_stream,
    };

    target->grpc = true;
    target->timeout = settings->timeout;
    enum status status = upstream_open(&target->upstream, self->runtime, self, &settings->upstream,
                                       settings->secure, options, err);
    if (status == STATUS_OK && !settings->secure && target->upstream.authenticator != NULL) {
        return error_set(err, STATUS_INVALID, "additional_auth " NEEDS_TLS);
    }
    if (settings->authority[0] != '\0') {
        target->upstream.authority = slice_from_string(settings->authority);
    }
    if (settings->user_agent[0] != '\0') {
        header_list_add(&target->upstream.arena, &target->upstream.headers, "user-agent",
                        slice_from_string(settings->user_agent));
    }
    return status;
}

static void describe(const struct component *self, enum signal signal, struct exporter_info *info)
{
    const struct settings *settings = self->settings;
    const struct otlp_target *target = self->state;

    (void)signal;
    *info = (struct exporter_info){.settings = &settings->common,
                                   .format = &protobuf_format,
                                   .compression = settings->algorithm,
                                   .tenant = target->upstream.tenant,
                                   .server_address = target->upstream.address.host,
                                   .server_port = target->upstream.port};
}

static const struct exporter_ops ops = {
    .describe = describe, .send = otlp_exporter_send, .cancel = otlp_exporter_cancel};

const struct component_type otlp_grpc_exporter = {
    .kind = KIND_EXPORTER,
    .name = "otlp_grpc",
    .alias = "otlp",
    .help = "Sends OTLP over gRPC.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .state_size = sizeof(struct otlp_target),
    .create = create,
    .destroy = otlp_exporter_destroy,
    .exporter = &ops,
};
