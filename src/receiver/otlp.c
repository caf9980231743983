/* Receives OTLP: the keys, the paths and the responses. receiver/upload.h admits the requests. */
#include "codec/otlp/response.h"
#include "receiver/push_api.h"
#include "receiver/upload_ports.h"

struct otlp_http_settings {
    struct http_settings listener;
    const char *paths[SIGNAL_COUNT];
};

struct protocols {
    struct grpc_settings grpc;
    struct otlp_http_settings http;
};

struct settings {
    struct protocols protocols;
    enum revision revision;
    bool local_senders;
    bool pyroscope;
};

static const struct config_key grpc_keys[] = {
    PORT_ENDPOINT(struct grpc_settings, port, "localhost:4317"),
    {.type = CONFIG_INLINE, .schema = &upload_grpc_schema},
    {0},
};

#define URL_PATH(key, signal, path)                                                      \
    {                                                                                    \
        .name = (key), .type = CONFIG_STRING,                                            \
        .offset = offsetof(struct otlp_http_settings, paths[signal]), .initial = (path), \
        .help = "The path to which this signal is posted."                               \
    }

static const struct config_key http_keys[] = {
    PORT_ENDPOINT(struct otlp_http_settings, listener.server, "localhost:4318"),
    CONFIG_EMBED(struct otlp_http_settings, listener, &upload_http_schema),
    URL_PATH("profiles_url_path", SIGNAL_PROFILES, "/v1development/profiles"),
    URL_PATH("traces_url_path", SIGNAL_TRACES, "/v1/traces"),
    URL_PATH("metrics_url_path", SIGNAL_METRICS, "/v1/metrics"),
    URL_PATH("logs_url_path", SIGNAL_LOGS, "/v1/logs"),
    {0},
};

static void check_http(void *block, struct config_check *check)
{
    struct otlp_http_settings *http = block;

    for (size_t signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (http->paths[signal][0] != '/') {
            http->paths[signal] = arena_format(config_arena(check), "/%s", http->paths[signal]);
        }
    }
}

static const struct config_schema http_schema = {
    .size = sizeof(struct otlp_http_settings), .keys = http_keys, .check = check_http};

static const struct config_key protocols_keys[] = {
    {CONFIG_KEY(struct protocols, grpc, CONFIG_OPTIONAL), .schema = CONFIG_NESTED(grpc_keys),
     .help = "Listens for gRPC. The port also serves OTLP/HTTP, with the same TLS, authenticator "
             "and size limit."},
    {CONFIG_KEY(struct protocols, http, CONFIG_OPTIONAL), .schema = &http_schema,
     .help = "Listens for OTLP/HTTP. The port also serves gRPC, with the same TLS, authenticator "
             "and size limit."},
    {0},
};

static void check_protocols(void *block, struct config_check *check)
{
    const struct protocols *protocols = block;

    if (!protocols->grpc.enabled && !protocols->http.listener.enabled) {
        config_reject(check, NULL, "must have at least one of grpc and http");
    }
    upload_check_shared_port(&protocols->grpc, &protocols->http.listener, check);
}

static const struct config_schema protocols_schema = {
    .size = sizeof(struct protocols), .keys = protocols_keys, .check = check_protocols};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, protocols, CONFIG_BLOCK), .schema = &protocols_schema,
     .help = "The ports to listen on. At least one of `grpc` and `http` must be present."},
    {CONFIG_KEY(struct settings, revision, CONFIG_CHOICE), .choices = revision_names,
     .initial = "auto",
     .help = "Reads protobuf requests as this revision of the profiles schema. Set it for a sender "
             "whose revision cannot be detected."},
    {CONFIG_KEY(struct settings, local_senders, CONFIG_BOOL),
     .help = "Declares that the process ids in profiles that arrive over loopback or a Unix socket "
             "belong to this host. The `process_context` processor needs this."},
    {CONFIG_KEY(struct settings, pyroscope, CONFIG_BOOL),
     .help = "Lets these ports also take the pushes that the `pyroscope` receiver takes. The "
             "built-in configuration sets it."},
    {0},
};

static const struct config_schema schema = {.size = sizeof(struct settings), .keys = keys};

static bool route(struct upload *upload, struct slice path)
{
    const struct component *receiver = upload->port->port.component;
    const struct settings *settings = receiver->settings;

    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        const char *own =
            upload->grpc ? signals[signal].grpc_path : settings->protocols.http.paths[signal];

        if (slice_is(path, own) && (receiver->signals & 1U << signal)) {
            upload->signal = signal;
            upload->path = own;
            return true;
        }
    }
    return false;
}

static const struct format_type *format_of(const struct upload *upload)
{
    return upload->protobuf ? &protobuf_format : &json_format;
}

static enum status check_version(struct http_headers headers, struct error *err)
{
    size_t count = http_header_count(headers, OTLP_VERSION_HEADER);

    if (count > 1) {
        return error_set(err, STATUS_INVALID,
                         OTLP_VERSION_HEADER " must contain exactly one value");
    }
    if (count == 1 && !slice_is(http_header_value(headers, OTLP_VERSION_HEADER), "1")) {
        return error_set(err, STATUS_INVALID,
                         "invalid or unsupported " OTLP_VERSION_HEADER ": supported version is 1");
    }
    return STATUS_OK;
}

static enum status begin(struct upload *upload, const struct http_head *head,
                         struct request *request, struct error *err)
{
    const struct settings *settings = upload->port->port.component->settings;

    if (!upload->protobuf &&
        !http_media_type_is(http_header_value(head->headers, "content-type"), HTTP_JSON_TYPE)) {
        return error_set(err, STATUS_UNSUPPORTED,
                         "unsupported media type, supported: [" HTTP_JSON_TYPE
                         ", " HTTP_PROTOBUF_TYPE "]");
    }
    request->decoding =
        (struct decode_options){.format = format_of(upload),
                                .revision = settings->revision,
                                .tie_break = server_exchange_peer(upload->exchange)->revision};
    return upload->signal == SIGNAL_PROFILES ? check_version(head->headers, err) : STATUS_OK;
}

/* On each connection, only the first warning is sent. */
static void write_success(struct upload *upload, const struct job_result *result,
                          struct buffer *body)
{
    struct peer *peer = server_exchange_peer(upload->exchange);
    struct export_response response = {0};

    if (result->error.message[0] != '\0' && !peer->warned) {
        peer->warned = true;
        memcpy(response.message, result->error.message, sizeof response.message);
    }
    export_response_encode(&response, format_of(upload), signals[upload->signal].rejected_field,
                           body);
}

static const char *respond(struct upload *upload, const struct job_result *result,
                           struct buffer *body)
{
    if (result->error.status == STATUS_OK) {
        write_success(upload, result, body);
    } else {
        struct rpc_status detail = {.code = (int)grpc_code_of_result(result)};

        memcpy(detail.message, result->error.message, sizeof detail.message);
        rpc_status_encode(&detail, format_of(upload), body);
    }
    return upload->protobuf ? HTTP_PROTOBUF_TYPE : HTTP_JSON_TYPE;
}

static const struct upload_api otlp_api = {.route = route, .begin = begin, .respond = respond};

static struct receiver_metadata metadata(const void *block)
{
    const struct settings *settings = block;

    return upload_metadata(&settings->protocols.grpc, &settings->protocols.http.listener);
}

static enum status create(struct component *self, struct error *err)
{
    static const struct upload_api *const alone[] = {&otlp_api, NULL};
    static const struct upload_api *const with_pushes[] = {&otlp_api, &ingest_api, &pusher_api,
                                                           NULL};
    const struct settings *settings = self->settings;
    struct upload_port model = {.apis = settings->pyroscope ? with_pushes : alone,
                                .local_senders = settings->local_senders,
                                .grpc = settings->protocols.grpc,
                                .http = settings->protocols.http.listener};

    return upload_ports_create(self, &model, "Listening for OTLP.", err);
}

const struct component_type otlp_receiver = {
    .kind = KIND_RECEIVER,
    .name = "otlp",
    .help = "Receives OTLP over gRPC and HTTP. It reads profiles of any revision, and relays the "
            "other signals without decoding them.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .metadata = metadata,
    .state_size = sizeof(struct upload_ports),
    .create = create,
    .start = upload_ports_start,
    .stop = upload_ports_stop,
    .busy = upload_ports_busy,
    .destroy = upload_ports_destroy,
};
