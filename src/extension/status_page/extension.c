/* Defines the status page's keys, checks who asks, and routes each path. */
#include <stdio.h>

#include "codec/flamegraph/assets.h"
#include "component/listen_port.h"
#include "extension/status_page/overview.h"
#include "extension/status_page/render_queue.h"
#include "extension/status_page/reply.h"
#include "extension/status_page/senders.h"
#include "telemetry/clock.h"

#define IDLE_TIMEOUT (60 * SECOND)
#define MAX_STATUS_SIZE (16 * MIB)

struct settings {
    struct listen_port_settings port;
    struct config_strings allowed_hosts;
    int64_t keep_mib;
    int64_t keep_for;
};

struct state {
    struct listen_port port;
    struct senders *senders;
    struct profile_store store;
    struct render_queue renders;
};

static const struct config_key keys[] = {
    PORT_ENDPOINT(struct settings, port, "localhost:55679"),
    CONFIG_EMBED(struct settings, port, &listen_port_schema),
    {CONFIG_KEY(struct settings, allowed_hosts, CONFIG_STRINGS),
     .help = "Further names, without a port, by which browsers may reach the page."},
    {CONFIG_KEY(struct settings, keep_mib, CONFIG_INT), .initial = "16", .max = 256,
     .help = "The most MiB of profiles that are kept for the flame graph, up to a sixteenth of the "
             "memory budget. With 0, none are kept."},
    {CONFIG_KEY(struct settings, keep_for, CONFIG_DURATION), .initial = "1h",
     .help = "How long a profile is shown, unless newer ones need its room."},
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    const struct settings *settings = block;

    VECTOR_FOR_EACH (host, settings->allowed_hosts) {
        const char *colon = strchr(*host, ':');

        if ((*host)[0] == '\0' || strpbrk(*host, "/*[ ") != NULL ||
            (colon != NULL && colon == strrchr(*host, ':'))) {
            config_reject(check, "allowed_hosts",
                          "\"%.100s\" is not a plain name or address, without scheme, port or *",
                          *host);
        }
    }
    if (settings->keep_for == 0) {
        config_reject(check, "keep_for", "must be more than 0; keep_mib: 0 keeps nothing");
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

/* Against DNS rebinding: a foreign page that points its own name at us still sends that name. It
 * cannot do so with a numeric address, so a listener beyond loopback takes any. The port is left
 * alone, since tunnels and containers change it. */
static bool host_is_ours(const struct settings *settings, struct slice authority)
{
    char text[sizeof "http://" + ADDRESS_TEXT_SIZE] = "http://";
    size_t start = strlen(text);
    struct socket_address literal;
    struct address own;
    struct url url;
    struct error err;

    if (!slice_to_string(authority, text + start, sizeof text - start) ||
        url_parse(slice_from_string(text), &url, &err) != STATUS_OK ||
        !slice_equal(url.authority, authority)) {
        return false;
    }
    struct slice host = slice_from_string(url.address.host);

    if (slice_any(host, slice_is_nocase, settings->allowed_hosts.at, settings->allowed_hosts.len) ||
        host_is_loopback(url.address.host)) {
        return true;
    }
    return address_parse(slice_from_string(settings->port.endpoint), &own, &err) == STATUS_OK &&
           !own.is_unix && !host_is_loopback(own.host) && host.len > 0 &&
           (slice_is_nocase(host, own.host) || address_is_literal(&url.address, &literal));
}

/* Another site's page could not read the answer, but it could have us do the work. */
static bool is_from_another_site(const struct http_head *head)
{
    struct slice site = http_header_value(head->headers, "sec-fetch-site");
    return slice_is(site, "cross-site") || slice_is(site, "same-site");
}

static void serve_status(struct state *state, struct server_exchange *exchange)
{
    int64_t now = clock_steady();
    SCOPED_BUFFER(out, MAX_STATUS_SIZE, NULL);
    struct json_writer json = {.out = &out};
    struct error err;

    json_put_open(&json, NULL, '{');
    overview_write(state->port.component, &json);
    senders_write(state->senders, &json);
    profile_store_write(&state->store, now, &json);
    json_put_close(&json, '}');
    if (buffer_check(&out, &err) == STATUS_OK) {
        reply_send(
            exchange,
            &(struct reply){.status = 200, .type = "application/json", .body = buffer_slice(&out)});
    } else {
        reply_refuse(exchange, 503, err.message);
    }
}

static void serve_file(struct server_exchange *exchange, struct slice path)
{
    struct slice name = slice_is(path, "/") ? SLICE("status.html") : slice_skip(path, 1);
    struct reply reply = {
        .status = 200, .type = "text/html; charset=utf-8", .body = web_file(name)};

    if (slice_ends_with(name, ".js")) {
        reply.type = "text/javascript; charset=utf-8";
    } else if (slice_ends_with(name, ".css")) {
        reply.type = "text/css; charset=utf-8";
    } else if (slice_ends_with(name, ".svg")) {
        reply.type = "image/svg+xml";
    } else if (!slice_is(path, "/")) {
        reply.body.len = 0;
    }
    if (reply.body.len > 0) {
        reply_send(exchange, &reply);
    } else {
        reply_refuse(exchange, 404, "the page is at /, and its data at /api/status");
    }
}

static void on_request(struct server_binding *binding, struct server_exchange *exchange,
                       const struct http_head *head)
{
    struct state *state = CONTAINER_OF(binding, struct state, port.binding);
    struct slice path = request_path(head);
    struct slice parameters = slice_skip(head->path, path.len + 1);
    struct error err;

    if (!host_is_ours(state->port.component->settings, head->authority)) {
        reply_refuse(exchange, 403, "this host name is not among the status page's allowed_hosts");
    } else if (listen_port_authenticate(&state->port, head, &err) != STATUS_OK) {
        reply_refuse(exchange, 401, "the credential is missing or wrong");
    } else if (!slice_is(head->method, "GET") && !slice_is(head->method, "HEAD")) {
        reply_refuse(exchange, 405, "this is the status page; send profiles to a receiver's port");
    } else if (slice_starts_with(path, "/api/") && is_from_another_site(head)) {
        reply_refuse(exchange, 403, "pages of other sites may not ask for this");
    } else if (slice_is(path, "/api/status")) {
        serve_status(state, exchange);
    } else if (slice_is(path, "/api/flame")) {
        render_queue_request(&state->renders, exchange, RENDER_FLAME, parameters);
    } else if (slice_is(path, "/api/profile.otlp")) {
        render_queue_request(&state->renders, exchange, RENDER_OTLP, parameters);
    } else if (slice_is(path, "/api/profile.pprof")) {
        render_queue_request(&state->renders, exchange, RENDER_PPROF, parameters);
    } else {
        serve_file(exchange, path);
    }
}

static void on_part(struct component *self, const struct request *request,
                    const struct observation *seen, const struct profiles *profiles)
{
    struct state *state = self->state;

    if (profiles_sample_count(profiles) > 0) {
        profile_store_offer(&state->store, request, seen, profiles, clock_steady());
    }
}

static void on_observed(struct component *self, const struct request *request,
                        const struct observation *seen, const struct findings *findings,
                        const struct changes *changes)
{
    senders_record(((struct state *)self->state)->senders, request, seen, findings, changes);
}

static void on_retraction(struct component *self, const struct request *request,
                          const struct observation *seen)
{
    struct state *state = self->state;

    profile_store_retract(&state->store, request);
    senders_retract(state->senders, request, seen);
}

static const struct observer_ops observer = {
    .part = on_part, .request = on_observed, .retract = on_retraction};

/* A reload keeps the senders. It forgets the profiles, which the new processors might have
 * redacted. */
static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    const struct component *previous = self->previous;
    struct state *state = self->state;

    profile_store_init(&state->store, self->runtime->budget, (size_t)settings->keep_mib * MIB,
                       settings->keep_for);
    render_queue_init(&state->renders, self, &state->store);
    state->senders = previous != NULL && !previous->destroyed
                         ? senders_ref(((struct state *)previous->state)->senders)
                         : senders_new();
    if (state->senders == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    state->port.binding =
        (struct server_binding){.limits.idle_timeout = IDLE_TIMEOUT, .request = on_request};
    return listen_port_open(&state->port, self, &settings->port, err);
}

static void start(struct component *self)
{
    const struct listen_port_settings *port = &((const struct settings *)self->settings)->port;
    char url[sizeof "https://localhost/" + ADDRESS_TEXT_SIZE];

    listen_port_component_start(self);
    if (port->transport != TRANSPORT_UNIX && strncmp(port->endpoint, "unix:", 5) != 0) {
        snprintf(url, sizeof url, "%s://%s%s/", port->tls.enabled ? "https" : "http",
                 port->endpoint[0] == ':' ? "localhost" : "", port->endpoint);
        log_info(&self->log, "Serving the status page.", LOG_STRING("url", url));
    }
}

static void destroy(struct component *self)
{
    struct state *state = self->state;

    listen_port_close(&state->port);
    render_queue_deinit(&state->renders);
    profile_store_deinit(&state->store);
    senders_unref(state->senders);
}

const struct component_type status_page_extension = {
    .kind = KIND_EXTENSION,
    .name = "status_page",
    .help = "A web page of the senders, their findings, the exporters and a flame graph.",
    .schema = &schema,
    .state_size = sizeof(struct state),
    .create = create,
    .start = start,
    .stop = listen_port_component_stop,
    .destroy = destroy,
    .observer = &observer,
};
