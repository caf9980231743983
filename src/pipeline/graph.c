#include "pipeline/graph.h"

#include <stdlib.h>

#include "pipeline/graph_internal.h"

struct component *graph_find(const struct graph *graph, enum component_kind kind, const char *id)
{
    for (uint32_t i = 0; graph != NULL && i < graph->components.len; i++) {
        struct component *component = &graph->components.at[i];
        if (component->type->kind == kind && !component->destroyed &&
            strcmp(component->id, id) == 0) {
            return component;
        }
    }
    return NULL;
}

static const struct config_strings *ids_of_kind(const struct pipeline_settings *pipeline,
                                                enum component_kind kind)
{
    if (kind == KIND_RECEIVER) {
        return &pipeline->receivers;
    }
    return kind == KIND_PROCESSOR ? &pipeline->processors : &pipeline->exporters;
}

static unsigned signals_of(const struct graph_settings *settings,
                           const struct component_settings *component)
{
    unsigned set = 0;

    VECTOR_FOR_EACH (pipeline, settings->pipelines) {
        VECTOR_FOR_EACH (id, *ids_of_kind(pipeline, component->type->kind)) {
            set |= strcmp(*id, component->id) == 0 ? 1U << pipeline->signal : 0;
        }
    }
    return set;
}

static void destroy(struct component *component)
{
    if (!component->destroyed && component->type->destroy != NULL) {
        component->type->destroy(component);
    }
    if (component->type->state_size > 0) {
        free(component->state);
        component->state = NULL;
    }
    component->destroyed = true;
}

/* Appends a component to the graph. build() has reserved the room, so no other one moves. */
static enum status create(struct graph *graph, const struct graph_settings *settings,
                          const struct component_settings *config, const struct graph *previous,
                          struct error *err)
{
    const struct component_type *type = config->type;
    struct component *component = &graph->components.at[graph->components.len++];

    *component =
        (struct component){.type = type,
                           .id = config->id,
                           .settings = config->settings,
                           .log = {.kind = component_kind_names[type->kind], .id = config->id},
                           .runtime = graph->runtime,
                           .graph = graph,
                           .signals = signals_of(settings, config),
                           .previous = graph_find(previous, type->kind, config->id)};
    component->extensions = graph->components.at;
    while (&component->extensions[component->extension_count] != component &&
           component->extensions[component->extension_count].type->kind == KIND_EXTENSION) {
        component->extension_count++;
    }
    if (type->state_size > 0 && (component->state = calloc(1, type->state_size)) == NULL) {
        component->destroyed = true;
        error_memory(err, STATUS_NO_MEMORY);
    } else if (type->create == NULL || type->create(component, err) == STATUS_OK) {
        return STATUS_OK;
    }
    if (!config->optional) {
        return error_prefix(err, "%s %s", component->log.kind, component->id);
    }
    log_warn(&component->log, "Going on without this extension.",
             LOG_STRING("error", err->message));
    destroy(component);
    return STATUS_OK;
}

/* A holder has one for each pipeline that lists it, and they stand side by side. */
static uint32_t component_count(const struct graph_settings *settings,
                                const struct component_settings *config)
{
    uint32_t count = 0;

    if (config->type->processor == NULL || config->type->processor->holder == NULL) {
        return 1;
    }
    VECTOR_FOR_EACH (pipeline, settings->pipelines) {
        count += ids_include(pipeline->processors, config->id);
    }
    return count;
}

static enum status create_components(struct graph *graph, const struct graph_settings *settings,
                                     const struct graph *previous, struct error *err)
{
    for (enum component_kind kind = 0; kind < KIND_COUNT; kind++) {
        VECTOR_FOR_EACH (config, settings->components) {
            uint32_t count = config->type->kind == kind ? component_count(settings, config) : 0;

            while (count-- > 0) {
                if (create(graph, settings, config, previous, err) != STATUS_OK) {
                    return err->status;
                }
            }
        }
    }
    return STATUS_OK;
}

static enum status build(struct graph *graph, const struct graph_settings *settings,
                         const struct graph *previous, struct error *err)
{
    size_t most_nodes = (size_t)settings->components.len * SIGNAL_COUNT +
                        (previous != NULL ? previous->nodes.len : 0);
    size_t components = 0;

    VECTOR_FOR_EACH (config, settings->components) {
        components += component_count(settings, config);
    }
    /* Each component may be a holder, which adds a part to its pipeline. */
    if (!VECTOR_RESERVE(&graph->arena, &graph->components, components) ||
        !VECTOR_RESERVE(&graph->arena, &graph->pipelines, settings->pipelines.len + components) ||
        !VECTOR_RESERVE(&graph->arena, &graph->nodes, most_nodes)) {
        return arena_check(&graph->arena, err);
    }
    if (create_components(graph, settings, previous, err) != STATUS_OK) {
        return err->status;
    }
    return graph->runtime->is_dry_run ? STATUS_OK : graph_connect(graph, settings, previous, err);
}

enum status graph_new(const struct graph_settings *settings, struct runtime *runtime,
                      const struct graph *previous, struct graph **graph, struct error *err)
{
    *graph = calloc(1, sizeof **graph);
    if (*graph == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    (*graph)->runtime = runtime;
    arena_init(&(*graph)->arena, SIZE_MAX, NULL);
    enum status status = build(*graph, settings, previous, err);
    if (status != STATUS_OK) {
        graph_free(*graph);
        *graph = NULL;
    }
    return status;
}

enum status graph_prepare(struct graph *graph, bool *ready, struct error *err)
{
    *ready = true;
    VECTOR_FOR_EACH (component, graph->components) {
        bool is_ready = component->destroyed || component->type->prepare == NULL;

        if (!is_ready && component->type->prepare(component, &is_ready, err) != STATUS_OK) {
            return error_prefix(err, "%s %s", component->log.kind, component->id);
        }
        *ready &= is_ready;
    }
    return STATUS_OK;
}

void graph_start(struct graph *graph)
{
    graph->phase = GRAPH_RUNNING;
    VECTOR_FOR_EACH (node, graph->nodes) {
        if (node->queue != NULL) {
            sending_queue_bind(node);
        }
    }
    VECTOR_FOR_EACH (component, graph->components) {
        if (!component->destroyed && component->type->start != NULL) {
            component->type->start(component);
        }
        component->previous = NULL;
    }
}

size_t graph_memory_limit(const struct graph *graph)
{
    size_t limit = SIZE_MAX;

    VECTOR_FOR_EACH (pipeline, graph->pipelines) {
        if (pipeline->options.memory_limit > 0) {
            limit = MIN(limit, pipeline->options.memory_limit);
        }
    }
    return limit != SIZE_MAX ? limit : 0;
}

static void stop(struct component *component)
{
    if (!component->stopped && !component->destroyed && component->type->stop != NULL) {
        component->stopped = true;
        component->type->stop(component);
    }
}

static void stop_kind(struct graph *graph, enum component_kind kind)
{
    VECTOR_FOR_EACH (component, graph->components) {
        if (component->type->kind == kind) {
            stop(component);
        }
    }
}

static bool holders_are_busy(const struct graph *graph)
{
    VECTOR_FOR_EACH (component, graph->components) {
        if (holder_of(component) != NULL &&
            (component->refs > 0 || component->type->busy(component))) {
            return true;
        }
    }
    return false;
}

static bool kind_is_busy(const struct graph *graph, enum component_kind kind)
{
    VECTOR_FOR_EACH (component, graph->components) {
        bool at_work = !graph->aborted && !component->destroyed && component->type->busy != NULL &&
                       component->type->busy(component);
        if (component->type->kind == kind && (component->refs > 0 || at_work)) {
            return true;
        }
    }
    return false;
}

static void drain_queues(struct graph *graph)
{
    VECTOR_FOR_EACH (node, graph->nodes) {
        sending_queue_drain(node, graph->shutdown);
    }
}

void graph_drain(struct graph *graph, bool shutdown)
{
    graph->shutdown = shutdown;
    graph->phase = MAX(graph->phase, GRAPH_DRAINING);
    stop_kind(graph, KIND_RECEIVER);
    VECTOR_FOR_EACH (component, graph->components) {
        if (holder_of(component) != NULL) {
            stop(component);
        }
    }
    if (!shutdown) {
        stop_kind(graph, KIND_EXTENSION);
    }
    drain_queues(graph);
}

static bool queues_are_busy(const struct graph *graph)
{
    VECTOR_FOR_EACH (node, graph->nodes) {
        if (sending_queue_busy(node)) {
            return true;
        }
    }
    return false;
}

bool graph_poll_drain(struct graph *graph)
{
    if (graph->phase == GRAPH_DRAINING) {
        if (kind_is_busy(graph, KIND_RECEIVER) || holders_are_busy(graph) ||
            queues_are_busy(graph) || kind_is_busy(graph, KIND_EXPORTER)) {
            return false;
        }
        graph->phase = GRAPH_STOPPING;
        for (enum component_kind kind = KIND_COUNT; kind-- > 0;) {
            stop_kind(graph, kind);
        }
    }
    return !kind_is_busy(graph, KIND_EXPORTER) && !kind_is_busy(graph, KIND_PROCESSOR) &&
           !kind_is_busy(graph, KIND_EXTENSION);
}

void graph_abort(struct graph *graph)
{
    graph->aborted = true;
    VECTOR_FOR_EACH (node, graph->nodes) {
        sending_queue_abort(node);
    }
    VECTOR_FOR_EACH (component, graph->components) {
        if (component->type->kind == KIND_RECEIVER) {
            destroy(component);
        } else if (holder_of(component) != NULL) {
            holder_of(component)->abort(component);
        }
    }
}

void graph_free(struct graph *graph)
{
    if (graph == NULL) {
        return;
    }
    VECTOR_FOR_EACH (node, graph->nodes) {
        sending_queue_release(node);
    }
    for (uint32_t i = graph->components.len; i-- > 0;) {
        destroy(&graph->components.at[i]);
    }
    arena_deinit(&graph->arena);
    free(graph);
}
