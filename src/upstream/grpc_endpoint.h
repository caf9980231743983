/* Reads the address of a gRPC server, in the forms of `--to` and of the Collector. */
#ifndef UPSTREAM_GRPC_ENDPOINT_H
#define UPSTREAM_GRPC_ENDPOINT_H

#include "net/address.h"
#include "transform/preset/preset.h"

/* For a grpc:// or grpcs:// URL that has no port. */
#define GRPC_PORT "4317"
#define GRPCS_PORT "443"
#define DEVFILER_PORT "11000"

struct grpc_endpoint {
    struct address address;
    /* What the scheme says. As in the Collector, http:// says nothing. */
    enum { GRPC_TLS_UNSTATED, GRPC_TLS_OFF, GRPC_TLS_ON } tls;
};

/* Takes HOST:PORT or unix:PATH, alone or after grpc://, grpcs://, http://, https://, dns:/// or
 * passthrough:///. The backend decides only the default port. */
MUST_CHECK enum status grpc_endpoint_parse(const char *text, enum backend backend,
                                           struct grpc_endpoint *endpoint, struct error *err);

#endif
