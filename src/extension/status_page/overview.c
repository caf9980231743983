#include "extension/status_page/overview.h"

#include "base/version.h"
#include "component/listen_port.h"
#include "component/memory_budget.h"
#include "pipeline/graph_internal.h"
#include "pipeline/queue/metrics.h"
#include "pipeline/queue/sending_queue.h"
#include "pipeline/refusals.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"
#include "telemetry/process.h"
#include "telemetry/target_health.h"

/* Of each state. The others are only counted. */
enum { MAX_LISTED_TARGETS = 100 };

static bool takes_pyroscope(const struct component *receiver)
{
    const struct config_schema *schema = receiver->type->schema;

    SCHEMA_FOR_EACH (key, schema) {
        if (key->type == CONFIG_BOOL && strcmp(key->name, "pyroscope") == 0) {
            return *(const bool *)((const char *)receiver->settings + key->offset);
        }
    }
    return strcmp(receiver->type->name, "pyroscope") == 0;
}

static void write_listener(const struct component *receiver, const char *protocol,
                           const struct listen_port_settings *port, struct json_writer *out)
{
    struct slice endpoint = slice_from_string(port->endpoint);

    json_put_open(out, NULL, '{');
    json_put_string(out, "receiver", receiver->id);
    json_put_string(out, "protocol", protocol);
    json_put_bool(out, "unix",
                  slice_strip_prefix(&endpoint, "unix:") || port->transport == TRANSPORT_UNIX);
    json_put_text(out, "endpoint", endpoint);
    json_put_bool(out, "otlp", strcmp(receiver->type->name, "otlp") == 0);
    json_put_bool(out, "pyroscope", takes_pyroscope(receiver));
    json_put_bool(out, "tls", port->tls.enabled);
    json_put_bool(out, "auth", port->auth.authenticator[0] != '\0');
    json_put_close(out, '}');
}

/* Components do not know each other's settings, but every listener has the same schema. */
static void find_listeners(const struct component *receiver, const struct config_schema *schema,
                           const char *name, const void *block, struct json_writer *out)
{
    if (schema == &listen_port_schema) {
        write_listener(receiver, name, block, out);
        return;
    }
    SCHEMA_FOR_EACH (key, schema) {
        const void *member = (const char *)block + key->offset;

        if (key->type == CONFIG_INLINE || key->type == CONFIG_BLOCK ||
            (key->type == CONFIG_OPTIONAL && *(const bool *)member)) {
            find_listeners(receiver, key->schema, key->name != NULL ? key->name : name, member,
                           out);
        }
    }
}

static void write_queue(void *context, const struct queue_status *status)
{
    struct json_writer *out = context;

    json_put_open(out, NULL, '{');
    json_put_string(out, "id", status->exporter);
    json_put_string(out, "signal", signals[status->signal].name);
    json_put_string(out, "state", status->failing ? "failing" : "ok");
    json_put_bool(out, "rejecting", status->rejecting);
    json_put_string(out, "address", status->server_address);
    json_put_string(out, "port", status->server_port);
    json_put_count(out, "sent", status->sent_items);
    json_put_count(out, "dropped", status->dropped_items);
    json_put_count(out, "last_drop", status->last_drop_time / MILLISECOND);
    json_put_open(out, "queue", '{');
    json_put_bool(out, "on_disk", status->on_disk);
    json_put_count(out, "size", status->size);
    json_put_count(out, "capacity", status->capacity);
    json_put_count(out, "items", status->queued_items);
    json_put_close(out, '}');
    if (status->last_error_time != 0) {
        json_put_open(out, "last_error", '{');
        json_put_string(out, "message", status->last_error);
        json_put_count(out, "time", status->last_error_time / MILLISECOND);
        json_put_close(out, '}');
    }
    json_put_close(out, '}');
}

static void write_exporters(const struct component *self, struct json_writer *out)
{
    json_put_open(out, "exporters", '[');
    sending_queues_visit(self->runtime, write_queue, out);
    VECTOR_FOR_EACH (node, self->graph->nodes) {
        if (node->queue == NULL && !node->inherited && node->signal == SIGNAL_PROFILES) {
            const char *id = node->exporter->id;

            json_put_open(out, NULL, '{');
            json_put_string(out, "id", id);
            json_put_string(out, "signal", signals[node->signal].name);
            json_put_string(out, "state", "local");
            json_put_count(out, "sent",
                           (uint64_t)metric_value(METRIC(&exporter_sent_samples, id, "", "", "")));
            json_put_close(out, '}');
        }
    }
    json_put_close(out, ']');
}

static void write_target(const struct target_health *health, struct json_writer *out)
{
    json_put_open(out, NULL, '{');
    json_put_string(out, "receiver", health->receiver);
    json_put_string(out, "target", health->target);
    json_put_count(out, "since", health->since / MILLISECOND);
    json_put_string(out, "error", health->error);
    json_put_close(out, '}');
}

static void write_targets_in(enum target_state state, const char *key, struct json_writer *out)
{
    uint64_t count = 0;
    unsigned listed = 0;

    json_put_open(out, key, '{');
    json_put_open(out, "listed", '[');
    for (const struct target_health *health = NULL;
         (health = target_health_next(health)) != NULL;) {
        if (health->state != state || health->count == 0) {
            continue;
        }
        count += health->count;
        if (listed++ < MAX_LISTED_TARGETS) {
            write_target(health, out);
        }
    }
    json_put_close(out, ']');
    json_put_count(out, "count", count);
    json_put_close(out, '}');
}

static void write_targets(struct json_writer *out)
{
    json_put_open(out, "targets", '{');
    write_targets_in(TARGET_DOWN, "down", out);
    write_targets_in(TARGET_LEFT_OUT, "left_out", out);
    write_targets_in(TARGET_PENDING, "pending", out);
    write_targets_in(TARGET_UP, "up", out);
    json_put_close(out, '}');
}

static void write_faults(const struct component *self, struct json_writer *out)
{
    json_put_open(out, "faults", '[');
    VECTOR_FOR_EACH (component, self->graph->components) {
        struct error err;

        if (component->type->check_health != NULL && !component->destroyed &&
            component->type->check_health(component, &err) != STATUS_OK) {
            json_put_open(out, NULL, '{');
            json_put_string(out, "kind", component_kind_names[component->type->kind]);
            json_put_string(out, "component", component->id);
            json_put_string(out, "message", err.message);
            json_put_close(out, '}');
        }
    }
    json_put_close(out, ']');
}

struct family_writer {
    const char *family;
    struct json_writer *out;
};

static void write_reading(void *context, const struct metric_reading *reading)
{
    const struct family_writer *writer = context;
    const char *const *labels = reading->family->labels;

    if (strcmp(reading->family->name, writer->family) != 0 ||
        (reading->family->type == METRIC_COUNTER && reading->value == 0)) {
        return;
    }
    json_put_open(writer->out, NULL, '{');
    for (size_t i = 0; i < METRIC_MAX_LABELS && labels[i] != NULL; i++) {
        json_put_string(writer->out, labels[i],
                        reading->values != NULL ? reading->values[i] : "<other>");
    }
    json_put_count(writer->out, "value", (uint64_t)reading->value);
    json_put_close(writer->out, '}');
}

static void write_family(const char *key, const char *family, struct json_writer *out)
{
    json_put_open(out, key, '[');
    metrics_visit(write_reading, &(struct family_writer){.family = family, .out = out});
    json_put_close(out, ']');
}

void overview_write(const struct component *self, struct json_writer *out)
{
    struct budget_usage usage = budget_usage(self->runtime->budget);

    json_put_string(out, "version", version_number);
    json_put_count(out, "now", clock_wall() / MILLISECOND);
    json_put_count(out, "uptime_seconds", (uint64_t)(process_uptime() / SECOND));
    json_put_bool(out, "ready", self->runtime->ready);
    json_put_open(out, "memory", '{');
    json_put_count(out, "used",
                   usage.used[ACCOUNT_BODY] + usage.used[ACCOUNT_QUEUE] + usage.used[ACCOUNT_WORK] +
                       usage.used[ACCOUNT_HELD]);
    json_put_count(out, "limit", usage.limit);
    json_put_close(out, '}');
    json_put_open(out, "listeners", '[');
    VECTOR_FOR_EACH (component, self->graph->components) {
        if (component->type->kind == KIND_RECEIVER &&
            (component->signals & SIGNALS_PROFILES) != 0) {
            find_listeners(component, component->type->schema, "", component->settings, out);
        }
    }
    json_put_close(out, ']');
    write_exporters(self, out);
    write_family("accepted", "profrelay_requests_total", out);
    write_family("refused", "profrelay_refusals_total", out);
    refusals_write(out);
    write_targets(out);
    write_faults(self, out);
    write_family("reload_failed", "profrelay_last_reload_failed", out);
    write_family("failed_handshakes", "profrelay_tls_handshake_failures_total", out);
    write_family("rejected", "profrelay_exporter_rejected_total", out);
    write_family("scrape_targets", "profrelay_scrape_up", out);
    write_family("symbolized_weight", "profrelay_symbolize_weight_total", out);
    write_family("unnamed_weight", "profrelay_symbolize_unnamed_weight_total", out);
    json_put_open(out, "aggregate", '{');
    write_family("samples_in", "profrelay_aggregate_samples_in_total", out);
    write_family("samples_out", "profrelay_aggregate_samples_out_total", out);
    write_family("bytes_in", "profrelay_aggregate_bytes_in_total", out);
    write_family("bytes_out", "profrelay_aggregate_bytes_out_total", out);
    write_family("dropped_samples", "profrelay_aggregate_dropped_samples_total", out);
    json_put_close(out, '}');
}
