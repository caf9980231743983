#include <time.h>

#include "base/json_write.h"
#include "component/response_headers.h"
#include "config/scalar.h"
#include "telemetry/clock.h"
#include "telemetry/process.h"

struct response_body {
    bool enabled;
    const char *healthy, *unhealthy;
};

struct settings {
    struct http_port_settings server;
    const char *path;
    struct response_body response_body;
};

static const struct config_key body_keys[] = {
    {CONFIG_KEY(struct response_body, healthy, CONFIG_STRING),
     .help = "The body that is sent with status 200."},
    {CONFIG_KEY(struct response_body, unhealthy, CONFIG_STRING),
     .help = "The body that is sent with status 503."},
    {0},
};

static const struct config_key keys[] = {
    PORT_ENDPOINT(struct settings, server, "localhost:13133"),
    CONFIG_EMBED(struct settings, server, &http_port_schema),
    {CONFIG_KEY(struct settings, path, CONFIG_STRING), .initial = "/",
     .help = "The path that is answered. One that ends in `/` covers all paths below it."},
    {CONFIG_KEY(struct settings, response_body, CONFIG_OPTIONAL),
     .schema = CONFIG_NESTED(body_keys), .help = "Texts in place of the usual JSON."},
    CONFIG_IGNORE("check_collector_pipeline", "It has no effect in the Collector either."),
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    if (((struct settings *)block)->path[0] != '/') {
        config_reject(check, "path", "must start with /");
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static struct slice describe_health(const struct settings *settings, bool ready,
                                    struct buffer *body)
{
    int64_t uptime = process_uptime() / MILLISECOND * MILLISECOND;
    time_t start = (time_t)(((int64_t)clock_wall() - uptime) / SECOND);
    char duration[DURATION_TEXT_SIZE];
    char since[32];
    struct tm date;
    struct json_writer json = {.out = body};

    if (settings->response_body.enabled) {
        return slice_from_string(ready ? settings->response_body.healthy
                                       : settings->response_body.unhealthy);
    }
    strftime(since, sizeof since, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&start, &date));
    json_put_open(&json, NULL, '{');
    json_put_string(&json, "status", ready ? "Server available" : "Server not available");
    json_put_string(&json, "upSince", since);
    json_put_string(&json, "uptime", duration_format(uptime, duration));
    json_put_close(&json, '}');
    return buffer_slice(body);
}

static void on_request(struct server_binding *binding, struct server_exchange *exchange,
                       const struct http_head *head)
{
    const struct listen_port *port = listen_port_of(binding);
    const struct settings *settings = port->component->settings;
    struct slice path = request_path(head);
    bool ready = port->component->runtime->ready;
    struct http_message response = {.head.status = ready ? 200 : 503};
    SCOPED_ARENA(arena, SIZE_MAX, NULL);
    SCOPED_BUFFER(body, SIZE_MAX, NULL);
    struct error err;

    struct header_list headers = response_headers(&settings->server, head, &arena);
    if (is_preflight(&settings->server, head)) {
        response.head.status = 204;
    } else if (listen_port_authenticate(port, head, &err) != STATUS_OK) {
        response.head.status = 401;
    } else if (slice_is(path, settings->path) ||
               (slice_ends_with(slice_from_string(settings->path), "/") &&
                slice_starts_with(path, settings->path))) {
        header_list_add(&arena, &headers, "content-type",
                        settings->response_body.enabled ? SLICE("text/plain; charset=utf-8")
                                                        : SLICE("application/json"));
        response.body = describe_health(settings, ready, &body);
    } else {
        response.head.status = 404;
    }
    response.head.headers = header_list_view(&headers);
    server_exchange_respond(exchange, &response);
}

static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    struct listen_port *port = self->state;

    port->binding = (struct server_binding){.limits = http_port_limits(&settings->server),
                                            .request = on_request};
    return listen_port_open(port, self, &settings->server.port, err);
}

const struct component_type health_check_extension = {
    .kind = KIND_EXTENSION,
    .name = "health_check",
    .help = "Answers 200 while the pipelines run, and 503 once a shutdown has begun.",
    .schema = &schema,
    .state_size = sizeof(struct listen_port),
    .create = create,
    .start = listen_port_component_start,
    .stop = listen_port_component_stop,
    .destroy = listen_port_component_destroy,
};
