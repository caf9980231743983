#include "component/listen_port.h"

#include "component/authenticator.h"

enum status listen_port_open(struct listen_port *port, struct component *component,
                             const struct listen_port_settings *settings, struct error *err)
{
    static const int families[] = {[TRANSPORT_TCP] = AF_UNSPEC,
                                   [TRANSPORT_TCP4] = AF_INET,
                                   [TRANSPORT_TCP6] = AF_INET6,
                                   [TRANSPORT_UNIX] = AF_UNSPEC};
    struct address address;

    port->component = component;
    port->binding.generation = component->graph;
    port->binding.log = &component->log;
    if (listen_port_address(settings, &address, err) != STATUS_OK ||
        component_find_extension(component, settings->auth.authenticator, &port->authenticator,
                                 err) != STATUS_OK ||
        tls_server_context(&settings->tls, &component->log, &port->binding.tls, err) != STATUS_OK) {
        return err->status;
    }
    if (component->runtime->is_dry_run) {
        return STATUS_OK;
    }
    return server_binding_open(&port->binding, component->runtime->loop, &address,
                               families[settings->transport], err);
}

void listen_port_close(struct listen_port *port)
{
    server_binding_close(&port->binding);
    tls_context_free(port->binding.tls);
    port->binding.tls = NULL;
}

enum status listen_port_authenticate(const struct listen_port *port, const struct http_head *head,
                                     struct error *err)
{
    struct component *authenticator = port->authenticator;

    if (authenticator == NULL) {
        return STATUS_OK;
    }
    const struct authenticator_ops *ops = authenticator->type->authenticator;
    return ops->verify(authenticator, http_header_value(head->headers, ops->header(authenticator)),
                       err);
}

void listen_port_component_start(struct component *self)
{
    server_binding_start(self->state);
}

void listen_port_component_stop(struct component *self)
{
    server_binding_stop(self->state);
}

void listen_port_component_destroy(struct component *self)
{
    listen_port_close(self->state);
}
