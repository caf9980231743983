#include "receiver/upload_settings.h"

#define MAX_BODY_MIB 2047

static const struct config_key server_parameters_keys[] = {
    {CONFIG_KEY(struct server_parameters, max_connection_idle, CONFIG_DURATION), .initial = "30m",
     .help =
         "A connection is closed gracefully after this long without a call. With 0 it stays open."},
    {CONFIG_KEY(struct server_parameters, max_connection_age, CONFIG_DURATION),
     .help = "A connection is closed gracefully at this age, give or take 10%. 0 means no limit."},
    {CONFIG_KEY(struct server_parameters, max_connection_age_grace, CONFIG_DURATION),
     .help = "How long calls may still run after their connection has reached "
             "`max_connection_age`. 0 means no limit."},
    {CONFIG_KEY(struct server_parameters, time, CONFIG_DURATION),
     .help = "The receiver pings a client after this long without data from it. 0 means 2 h."},
    {CONFIG_KEY(struct server_parameters, timeout, CONFIG_DURATION),
     .help = "The connection is closed if a ping is not answered in this time. 0 means 20 s."},
    {0},
};

static const struct config_key enforcement_keys[] = {
    {CONFIG_KEY(struct enforcement_policy, min_time, CONFIG_DURATION),
     .help = "The shortest time allowed between two pings of a client. A client that pings too "
             "early three times between two responses is disconnected. 0 means 5 min."},
    {CONFIG_KEY(struct enforcement_policy, permit_without_stream, CONFIG_BOOL),
     .help = "Lets a client ping as often as `min_time` allows even while it has no call in "
             "progress. Otherwise such a client may ping only once in 2 h."},
    {0},
};

static const struct config_key keepalive_keys[] = {
    {CONFIG_KEY(struct grpc_keepalive, server_parameters, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(server_parameters_keys),
     .help = "Sets when the receiver pings clients and closes connections."},
    {CONFIG_KEY(struct grpc_keepalive, enforcement_policy, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(enforcement_keys), .help = "Limits how often clients may ping."},
    {0},
};

#define METADATA_HELP                                                                              \
    "Keeps each request's headers, so that `from_context` and `metadata_keys` can use them. This " \
    "key alone forwards none of them."

static const struct config_key grpc_keys[] = {
    CONFIG_EMBED(struct grpc_settings, port, &listen_port_schema),
    {CONFIG_KEY(struct grpc_settings, max_recv_msg_size_mib, CONFIG_INT), .max = MAX_BODY_MIB,
     .help = "The size limit of a request in MiB, before and after decompression. 0 means 64."},
    {CONFIG_KEY(struct grpc_settings, max_concurrent_streams, CONFIG_INT), .max = UINT32_MAX,
     .help = "How many requests may be in progress on one connection. 0 means 256."},
    {CONFIG_KEY(struct grpc_settings, include_metadata, CONFIG_BOOL), .help = METADATA_HELP},
    {CONFIG_KEY(struct grpc_settings, keepalive, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(keepalive_keys),
     .help = "Controls pings, and how long connections stay open."},
    CONFIG_IGNORE("read_buffer_size", "Buffers size themselves."),
    CONFIG_IGNORE("write_buffer_size", "Buffers size themselves."),
    {0},
};

const struct config_schema upload_grpc_schema = {.keys = grpc_keys};

static const struct config_key http_keys[] = {
    CONFIG_EMBED(struct http_settings, server, &http_port_schema),
    {CONFIG_KEY(struct http_settings, max_request_body_size, CONFIG_INT),
     .max = MAX_BODY_MIB * (int64_t)MIB,
     .help =
         "The size limit of a request in bytes, before and after decompression. 0 means 64 MiB."},
    {CONFIG_KEY(struct http_settings, compression_algorithms, CONFIG_STRINGS),
     .initial = "[\"\", gzip, zstd, zlib, snappy, deflate, lz4, x-snappy-framed]",
     .help = "The values of `Content-Encoding` that are accepted. The empty one stands for no "
             "compression."},
    {CONFIG_KEY(struct http_settings, include_metadata, CONFIG_BOOL), .help = METADATA_HELP},
    {0},
};

static void check_http(void *block, struct config_check *check)
{
    struct http_settings *http = block;
    enum compression compression;

    VECTOR_FOR_EACH (name, http->compression_algorithms) {
        if (!compression_from_name(DIALECT_HTTP, slice_from_string(*name), &compression)) {
            config_reject(check, "compression_algorithms", "\"%.50s\" is not supported", *name);
        }
    }
}

const struct config_schema upload_http_schema = {.keys = http_keys, .check = check_http};

bool upload_shares_port(const struct grpc_settings *grpc, const struct http_settings *http)
{
    return grpc->enabled && http->enabled &&
           strcmp(grpc->port.endpoint, http->server.port.endpoint) == 0 &&
           !slice_ends_with(slice_from_string(grpc->port.endpoint), ":0");
}

struct receiver_metadata upload_metadata(const struct grpc_settings *grpc,
                                         const struct http_settings *http)
{
    struct receiver_metadata metadata = {.any_included =
                                             (grpc->enabled && grpc->include_metadata) ||
                                             (http->enabled && http->include_metadata)};

    if (grpc->enabled && !grpc->include_metadata) {
        metadata.lacking = "grpc";
    }
    if (http->enabled && !http->include_metadata) {
        metadata.lacking = metadata.lacking != NULL ? "grpc and http" : "http";
    }
    return metadata;
}

void upload_check_shared_port(const struct grpc_settings *grpc, const struct http_settings *http,
                              struct config_check *check)
{
    if (upload_shares_port(grpc, http) &&
        (grpc->port.tls.enabled || http->server.port.tls.enabled ||
         strcmp(grpc->port.auth.authenticator, http->server.port.auth.authenticator) != 0)) {
        config_reject(check, "http.endpoint",
                      "is also that of grpc; with tls or auth, keep one of the two, which serves "
                      "both protocols");
    }
}
