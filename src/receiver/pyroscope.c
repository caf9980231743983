/* Receives what Pyroscope's SDKs and Alloy push, on a port of its own. receiver/push_api.h has the
 * protocols. */
#include "receiver/push_api.h"
#include "receiver/upload_ports.h"

#define DEFAULT_ENDPOINT "localhost:4040"

struct protocols {
    struct grpc_settings grpc;
    struct http_settings http;
};

struct settings {
    struct protocols protocols;
};

static const struct config_key grpc_keys[] = {
    PORT_ENDPOINT(struct grpc_settings, port, DEFAULT_ENDPOINT),
    {.type = CONFIG_INLINE, .schema = &upload_grpc_schema},
    {0},
};

static const struct config_key http_keys[] = {
    PORT_ENDPOINT(struct http_settings, server, DEFAULT_ENDPOINT),
    {.type = CONFIG_INLINE, .schema = &upload_http_schema},
    {0},
};

static const struct config_key protocols_keys[] = {
    {CONFIG_KEY(struct protocols, grpc, CONFIG_OPTIONAL), .schema = CONFIG_NESTED(grpc_keys),
     .help = "Listens for gRPC. The port also serves `/ingest` and Connect, with the same TLS, "
             "authenticator and size limit."},
    {CONFIG_KEY(struct protocols, http, CONFIG_OPTIONAL), .schema = CONFIG_NESTED(http_keys),
     .help = "Listens for `/ingest` and Connect. The port also serves gRPC, with the same TLS, "
             "authenticator and size limit."},
    {0},
};

static void check_protocols(void *block, struct config_check *check)
{
    struct protocols *protocols = block;

    protocols->http.enabled |= !protocols->grpc.enabled;
    upload_check_shared_port(&protocols->grpc, &protocols->http, check);
}

static const struct config_schema protocols_schema = {
    .size = sizeof(struct protocols), .keys = protocols_keys, .check = check_protocols};

/* Other receivers of one protocol have their listener's keys at the top, so users write them there.
 */
#define UNDER_HTTP(key)                                                                            \
    {                                                                                              \
        .name = (key), .moved_to = "protocols.http." key, .help = "this key belongs to a protocol" \
    }

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, protocols, CONFIG_BLOCK), .schema = &protocols_schema,
     .help = "The ports to listen on. With neither `grpc` nor `http`, it is `http`."},
    UNDER_HTTP("endpoint"),
    UNDER_HTTP("tls"),
    UNDER_HTTP("auth"),
    UNDER_HTTP("include_metadata"),
    UNDER_HTTP("max_request_body_size"),
    {0},
};

static const struct config_schema schema = {.size = sizeof(struct settings), .keys = keys};

static struct receiver_metadata metadata(const void *block)
{
    const struct settings *settings = block;

    return upload_metadata(&settings->protocols.grpc, &settings->protocols.http);
}

static enum status create(struct component *self, struct error *err)
{
    static const struct upload_api *const apis[] = {&ingest_api, &pusher_api, NULL};
    const struct settings *settings = self->settings;
    struct upload_port model = {
        .apis = apis, .grpc = settings->protocols.grpc, .http = settings->protocols.http};

    return upload_ports_create(self, &model, "Listening for Pyroscope's pushes.", err);
}

const struct component_type pyroscope_receiver = {
    .kind = KIND_RECEIVER,
    .name = "pyroscope",
    .help = "Receives what Pyroscope's SDKs and Alloy push: `/ingest`, and "
            "`push.v1.PusherService/Push` over Connect and gRPC.",
    .schema = &schema,
    .signals = SIGNALS_PROFILES,
    .metadata = metadata,
    .state_size = sizeof(struct upload_ports),
    .create = create,
    .start = upload_ports_start,
    .stop = upload_ports_stop,
    .busy = upload_ports_busy,
    .destroy = upload_ports_destroy,
};
