#include "extension/metrics_endpoint.h"

#include "component/memory_budget.h"
#include "pipeline/queue/metrics.h"

static const struct metric_family memory_limit = {
    .name = "profrelay_memory_limit_bytes", .help = "The memory budget.", .type = METRIC_GAUGE};
static const struct metric_family memory_used = {.name = "profrelay_memory_used_bytes",
                                                 .help = "What is charged to the memory budget.",
                                                 .type = METRIC_GAUGE,
                                                 .labels = {"use"}};

static void note_budget(struct memory_budget *budget)
{
    static const char *const uses[ACCOUNT_KINDS] = {"requests", "queues", "work", "held"};
    struct budget_usage usage = budget_usage(budget);

    metric_set(METRIC(&memory_limit, NULL), (int64_t)usage.limit);
    for (size_t kind = 0; kind < ACCOUNT_KINDS; kind++) {
        metric_set(METRIC(&memory_used, uses[kind]), (int64_t)usage.used[kind]);
    }
}

static void on_request(struct server_binding *binding, struct server_exchange *exchange,
                       const struct http_head *head)
{
    const struct component *self = listen_port_of(binding)->component;

    if (!slice_is(request_path(head), "/metrics")) {
        server_exchange_reply(exchange, 404, "text/plain", SLICE("The metrics are at /metrics.\n"));
        return;
    }
    note_budget(self->runtime->budget);
    queue_metrics_refresh(self->runtime);
    tls_contexts_refresh_metrics();
    SCOPED_BUFFER(text, SIZE_MAX, NULL);
    prometheus_render(&((const struct metrics_endpoint_settings *)self->settings)->style, &text);
    server_exchange_reply(exchange, text.failure == STATUS_OK ? 200 : 503, PROMETHEUS_CONTENT_TYPE,
                          buffer_slice(&text));
}

static enum status create(struct component *self, struct error *err)
{
    const struct metrics_endpoint_settings *settings = self->settings;
    struct listen_port *port = self->state;

    port->binding =
        (struct server_binding){.limits.idle_timeout = 300 * SECOND, .request = on_request};
    return listen_port_open(port, self, &settings->port, err);
}

const struct component_type metrics_endpoint_extension = {
    .kind = KIND_EXTENSION,
    .name = "metrics",
    .state_size = sizeof(struct listen_port),
    .create = create,
    .start = listen_port_component_start,
    .stop = listen_port_component_stop,
    .destroy = listen_port_component_destroy,
};
