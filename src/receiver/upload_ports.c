#include "receiver/upload_ports.h"

static int64_t or_default(int64_t duration, int64_t fallback)
{
    return duration != 0 ? duration : fallback;
}

static struct server_limits grpc_limits(const struct grpc_settings *grpc)
{
    const struct server_parameters *ours = &grpc->keepalive.server_parameters;
    const struct enforcement_policy *theirs = &grpc->keepalive.enforcement_policy;

    return (struct server_limits){
        .max_streams = (uint32_t)grpc->max_concurrent_streams,
        .idle_timeout = ours->max_connection_idle,
        .max_age = ours->max_connection_age,
        .max_age_grace = ours->max_connection_age_grace,
        .ping_after = or_default(ours->time, 7200 * SECOND),
        .ping_timeout = or_default(ours->timeout, 20 * SECOND),
        .min_ping_interval = or_default(theirs->min_time, 300 * SECOND),
        .permit_idle_pings = theirs->permit_without_stream,
    };
}

static enum status open_port(struct component *self, const struct upload_port *model, bool for_grpc,
                             struct error *err)
{
    struct upload_ports *state = self->state;
    struct upload_port *port = &state->ports[state->len++];

    *port = *model;
    port->port.binding.request = upload_begin;
    port->port.binding.limits =
        for_grpc ? grpc_limits(&port->grpc) : http_port_limits(&port->http.server);
    if (!for_grpc) {
        port->grpc.include_metadata = port->http.include_metadata;
    } else if (!upload_shares_port(&model->grpc, &model->http)) {
        port->http.max_request_body_size = port->grpc.max_recv_msg_size_mib * (int64_t)MIB;
        port->http.include_metadata = port->grpc.include_metadata;
        port->http.server.cors = (struct cors_settings){0};
    }
    port->grpc_limit = for_grpc ? (size_t)port->grpc.max_recv_msg_size_mib * MIB
                                : (size_t)port->http.max_request_body_size;
    return listen_port_open(&port->port, self,
                            for_grpc ? &port->grpc.port : &port->http.server.port, err);
}

enum status upload_ports_create(struct component *self, const struct upload_port *model,
                                const char *announcement, struct error *err)
{
    struct upload_ports *state = self->state;

    state->announcement = announcement;
    if (model->grpc.enabled && open_port(self, model, true, err) != STATUS_OK) {
        return err->status;
    }
    bool needs_http_port = model->http.enabled && !upload_shares_port(&model->grpc, &model->http);
    return needs_http_port ? open_port(self, model, false, err) : STATUS_OK;
}

void upload_ports_start(struct component *self)
{
    struct upload_ports *state = self->state;

    job_declare_metrics(self, "grpc");
    job_declare_metrics(self, "http");
    for (size_t i = 0; i < state->len; i++) {
        struct upload_port *port = &state->ports[i];

        server_binding_start(&port->port.binding);
        log_info(&self->log, state->announcement,
                 LOG_STRING("endpoint", i == 0 && port->grpc.enabled
                                            ? port->grpc.port.endpoint
                                            : port->http.server.port.endpoint));
    }
}

void upload_ports_stop(struct component *self)
{
    struct upload_ports *state = self->state;

    for (size_t i = 0; i < state->len; i++) {
        server_binding_stop(&state->ports[i].port.binding);
    }
}

bool upload_ports_busy(const struct component *self)
{
    const struct upload_ports *state = self->state;
    return server_binding_busy(&state->ports[0].port.binding) ||
           server_binding_busy(&state->ports[1].port.binding);
}

void upload_ports_destroy(struct component *self)
{
    struct upload_ports *state = self->state;

    for (size_t i = 0; i < state->len; i++) {
        listen_port_close(&state->ports[i].port);
    }
}
