/* Opens the address on which a component listens, with its TLS and its authenticator. */
#ifndef COMPONENT_LISTEN_PORT_H
#define COMPONENT_LISTEN_PORT_H

#include "component/component.h"
#include "component/listen_port_settings.h"
#include "net/server/server.h"

/* Starts zeroed; the owner sets the binding's `request` and `limits`. */
struct listen_port {
    struct server_binding binding;
    struct component *component;
    struct component *authenticator; /* May be NULL. */
};

static inline struct listen_port *listen_port_of(struct server_binding *binding)
{
    return CONTAINER_OF(binding, struct listen_port, binding);
}

/* Call listen_port_close() in any case. */
MUST_CHECK enum status listen_port_open(struct listen_port *port, struct component *component,
                                        const struct listen_port_settings *settings,
                                        struct error *err);
void listen_port_close(struct listen_port *port);

/* STATUS_UNAUTHENTICATED unless the request has the credential that the port asks for, if any. */
MUST_CHECK enum status listen_port_authenticate(const struct listen_port *port,
                                                const struct http_head *head, struct error *err);

/* The life cycle of an extension whose state starts with its one `struct listen_port`. */
void listen_port_component_start(struct component *self);
void listen_port_component_stop(struct component *self);
void listen_port_component_destroy(struct component *self);

#endif
