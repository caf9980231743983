#include "pipeline/holder.h"

#include "pipeline/graph_internal.h"

/* What is known of the components after a holder. */
struct downstream {
    const struct graph_settings *settings;
    struct arena *arena;
    VECTOR(const char *) headers;
    bool has_secret, has_exporter;
};

const struct holder_ops *holder_of(const struct component *component)
{
    return component->type->processor != NULL ? component->type->processor->holder : NULL;
}

static void add_headers(struct downstream *downstream, struct config_strings names)
{
    VECTOR_FOR_EACH (name, names) {
        (void)VECTOR_APPEND(downstream->arena, &downstream->headers, *name);
    }
}

static void visit_component(struct downstream *downstream, const struct component *component)
{
    VECTOR_FOR_EACH (config, downstream->settings->components) {
        if (config->settings == component->settings) {
            add_headers(downstream, config->headers);
        }
    }
}

static void visit_node(struct downstream *downstream, const struct exporter_node *node)
{
    visit_component(downstream, node->exporter);
    add_headers(downstream, node->info.tenant.names);
    downstream->has_secret |= node->info.tenant.is_secret;
    if (node->batch != NULL) {
        add_headers(downstream, node->batch->partition.metadata_keys);
    }
}

/* Visits all that a request can reach from this pipeline, also by way of further holders. */
static void visit_from(struct downstream *downstream, const struct pipeline *first, bool is_direct)
{
    VECTOR_FOR_EACH (reached, first->reach) {
        const struct pipeline *pipeline = *reached;

        if (pipeline->options.batch != NULL) {
            add_headers(downstream, pipeline->options.batch->partition.metadata_keys);
        }
        VECTOR_FOR_EACH (processor, pipeline->processors) {
            visit_component(downstream, *processor);
        }
        VECTOR_FOR_EACH (connection, pipeline->connections) {
            visit_component(downstream, connection->connector);
        }
        VECTOR_FOR_EACH (node, pipeline->nodes) {
            visit_node(downstream, *node);
        }
        if (pipeline->rest != NULL) {
            visit_from(downstream, pipeline->rest, false);
        } else {
            downstream->has_exporter |= is_direct && pipeline->nodes.len > 0;
        }
    }
}

/* Whether the pipeline's exporters get what enters it, with no edit such as a redaction. */
static bool exports_unedited(const struct pipeline *pipeline)
{
    VECTOR_FOR_EACH (processor, pipeline->processors) {
        if ((*processor)->type->processor->process != NULL) {
            return false;
        }
    }
    return pipeline->rest != NULL ? exports_unedited(pipeline->rest) : pipeline->nodes.len > 0;
}

enum status holder_attach(struct pipeline *pipeline, const struct graph_settings *settings,
                          struct arena *arena, struct error *err)
{
    struct downstream downstream = {.settings = settings, .arena = arena};

    if (pipeline->rest == NULL) {
        return STATUS_OK;
    }
    struct component *holder = pipeline->nodes.at[0]->exporter;

    pipeline->is_unobserved = !exports_unedited(pipeline->rest);
    visit_from(&downstream, pipeline->rest, true);
    struct holder_place place = {
        .pipeline = pipeline->settings->id,
        .headers = {.names = {.at = downstream.headers.at, .len = downstream.headers.len},
                    .is_secret = downstream.has_secret},
        .feeds_only_holders = !downstream.has_exporter};

    if (arena_check(arena, err) != STATUS_OK ||
        holder_of(holder)->attach(holder, &place, err) != STATUS_OK) {
        return error_prefix(err, "processor %s", holder->id);
    }
    return STATUS_OK;
}
