#include "upstream/grpc_endpoint.h"

#include <stdio.h>

/* Takes any scheme off the front. Returns its default port, or NULL if a port must be written. */
static const char *take_scheme(struct slice *text, struct grpc_endpoint *endpoint)
{
    static const struct {
        const char *prefix, *port;
        unsigned tls;
    } schemes[] = {
        {.prefix = "grpc://", .tls = GRPC_TLS_OFF, .port = GRPC_PORT},
        {.prefix = "grpcs://", .tls = GRPC_TLS_ON, .port = GRPCS_PORT},
        {.prefix = "https://", .tls = GRPC_TLS_ON},
        {.prefix = "http://"},
        {.prefix = "dns:///"},
        {.prefix = "passthrough:///"},
    };

    for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
        size_t len = strlen(schemes[i].prefix);

        if (slice_is_nocase(slice_head(*text, len), schemes[i].prefix)) {
            *text = slice_skip(*text, len);
            endpoint->tls = schemes[i].tls;
            return schemes[i].port;
        }
    }
    return NULL;
}

enum status grpc_endpoint_parse(const char *text, enum backend backend,
                                struct grpc_endpoint *endpoint, struct error *err)
{
    struct address *address = &endpoint->address;
    struct slice rest = slice_from_string(text);
    char with_port[2 * ADDRESS_TEXT_SIZE];

    *endpoint = (struct grpc_endpoint){0};
    const char *port = take_scheme(&rest, endpoint);

    if (slice_starts_with(rest, "unix:")) {
        return address_parse(rest, address, err);
    }
    slice_strip_suffix(&rest, "/");
    if (slice_contains(rest, "/") || slice_contains(rest, "@")) {
        return error_set(err, STATUS_INVALID,
                         "a gRPC endpoint is a host and a port, with no path or user; a URL "
                         "needs otlp_http");
    }
    if (rest.len == 0) {
        return error_set(err, STATUS_INVALID, "the URL has no host");
    }
    if (port != NULL && (!slice_contains(rest, ":") || slice_ends_with(rest, "]"))) {
        snprintf(with_port, sizeof with_port, SLICE_FMT ":%s", SLICE_ARG(rest),
                 backend == BACKEND_DEVFILER ? DEVFILER_PORT : port);
        rest = slice_from_string(with_port);
    }
    if (address_parse(rest, address, err) != STATUS_OK) {
        return err->status;
    }
    if (address->host[0] == '\0') {
        slice_to_string(SLICE("localhost"), address->host, sizeof address->host);
    }
    return address->port != 0 ? STATUS_OK : error_set(err, STATUS_INVALID, "the port is 0");
}
