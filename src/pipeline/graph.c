#include "pipeline/graph.h"

#include <limits.h>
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

static struct exporter_node *find_node(const struct graph *graph, const char *exporter,
                                       enum signal signal)
{
    VECTOR_FOR_EACH (node, graph->nodes) {
        if (node->signal == signal && strcmp(node->exporter->id, exporter) == 0) {
            return node;
        }
    }
    return NULL;
}

/* The directory is resolved, so that a reload which spells it anew finds the same queue. */
static struct storage_options storage_of(struct graph *graph, const struct queue_settings *queue)
{
    const struct component *storage =
        queue->enabled ? graph_find(graph, KIND_EXTENSION, queue->storage) : NULL;
    char resolved[PATH_MAX];

    if (storage == NULL) {
        return (struct storage_options){0};
    }
    struct storage_options options = storage->type->storage->options(storage);
    if (realpath(options.directory, resolved) != NULL) {
        options.directory = arena_string(&graph->arena, slice_from_string(resolved));
    }
    return options;
}

/* Finds or appends an exporter's node for a signal. build() has reserved the room. */
static struct exporter_node *node_for(struct graph *graph, struct component *exporter,
                                      enum signal signal)
{
    struct exporter_node *node = find_node(graph, exporter->id, signal);

    if (node != NULL) {
        return node;
    }
    node = &graph->nodes.at[graph->nodes.len++];
    *node = (struct exporter_node){.exporter = exporter, .signal = signal};
    if (exporter->type->exporter->describe != NULL) {
        exporter->type->exporter->describe(exporter, signal, &node->info);
    }
    const struct exporter_settings *settings = node->info.settings;
    if (settings == NULL) {
        return node;
    }
    node->storage = storage_of(graph, &settings->sending_queue);
    if (signal == SIGNAL_PROFILES && settings->sending_queue.batch.enabled) {
        node->batch = &settings->sending_queue.batch;
    }
    return node;
}

static void add_exporters(struct graph *graph, struct pipeline *pipeline)
{
    struct arena *arena = &graph->arena;

    VECTOR_FOR_EACH (id, pipeline->settings->exporters) {
        struct component *exporter = graph_find(graph, KIND_EXPORTER, *id);
        struct connection connection = {.connector = graph_find(graph, KIND_CONNECTOR, *id)};

        if (exporter != NULL) {
            (void)VECTOR_APPEND(arena, &pipeline->nodes,
                                node_for(graph, exporter, pipeline->settings->signal));
        } else {
            (void)VECTOR_APPEND(arena, &pipeline->connections, connection);
        }
    }
}

/* The next component of this holder that stands in no pipeline yet. build() has made enough. */
static struct component *unplaced_holder(const struct graph *graph, struct component *holder)
{
    VECTOR_FOR_EACH (pipeline, graph->pipelines) {
        holder += pipeline->follows_holder && pipeline->receivers.len > 0 &&
                  pipeline->receivers.at[0] == holder;
    }
    return holder;
}

/* Ends a pipeline in a holder, and returns the part after it. build() has reserved the room. */
static struct pipeline *cut_pipeline(struct graph *graph, struct pipeline *pipeline,
                                     struct component *holder)
{
    struct exporter_node node = {.exporter = holder, .signal = pipeline->settings->signal};
    struct exporter_node *own = arena_duplicate(&graph->arena, &node, sizeof node);

    if (own != NULL) {
        (void)VECTOR_APPEND(&graph->arena, &pipeline->nodes, own);
    }
    pipeline->rest = &graph->pipelines.at[graph->pipelines.len++];
    *pipeline->rest = (struct pipeline){
        .settings = pipeline->settings, .options = pipeline->options, .follows_holder = true};
    (void)VECTOR_APPEND(&graph->arena, &pipeline->rest->receivers, holder);
    return pipeline->rest;
}

static void add_pipeline(struct graph *graph, const struct pipeline_settings *settings)
{
    struct arena *arena = &graph->arena;
    struct pipeline *pipeline = &graph->pipelines.at[graph->pipelines.len++];

    *pipeline = (struct pipeline){.settings = settings};
    VECTOR_FOR_EACH (id, settings->receivers) {
        (void)VECTOR_APPEND(arena, &pipeline->receivers, graph_find(graph, KIND_RECEIVER, *id));
    }
    VECTOR_FOR_EACH (id, settings->processors) {
        const struct component *processor = graph_find(graph, KIND_PROCESSOR, *id);

        if (processor->type->processor->configure != NULL) {
            processor->type->processor->configure(processor, &pipeline->options);
        }
    }
    VECTOR_FOR_EACH (id, settings->processors) {
        struct component *processor = graph_find(graph, KIND_PROCESSOR, *id);

        if (holder_of(processor) != NULL) {
            pipeline = cut_pipeline(graph, pipeline, unplaced_holder(graph, processor));
        } else {
            (void)VECTOR_APPEND(arena, &pipeline->processors, processor);
        }
    }
    add_exporters(graph, pipeline);
}

/* Finds where a pipeline's connectors lead. Loading has refused cycles. */
static void connect_pipeline(struct graph *graph, struct pipeline *pipeline)
{
    struct arena *arena = &graph->arena;

    if (pipeline->reach.len > 0 || !VECTOR_APPEND(arena, &pipeline->reach, pipeline)) {
        return;
    }
    pipeline->submission_count = pipeline->nodes.len;
    VECTOR_FOR_EACH (connection, pipeline->connections) {
        VECTOR_FOR_EACH (next, graph->pipelines) {
            if (next->follows_holder ||
                !pipelines_connected(pipeline->settings, connection->connector->id,
                                     next->settings)) {
                continue;
            }
            connect_pipeline(graph, next);
            (void)VECTOR_APPEND(arena, &connection->pipelines, next);
            VECTOR_FOR_EACH (reached, next->reach) {
                (void)VECTOR_APPEND(arena, &pipeline->reach, *reached);
            }
            pipeline->submission_count += next->submission_count;
        }
    }
}

/* A `batch` processor also serves the pipelines behind its own, unless they have one. */
static void spread_batch(struct pipeline *pipeline)
{
    VECTOR_FOR_EACH (node, pipeline->nodes) {
        if ((*node)->batch == NULL && (*node)->signal == SIGNAL_PROFILES &&
            (*node)->info.settings != NULL) {
            (*node)->batch = pipeline->options.batch;
        }
    }
    if (pipeline->rest != NULL && pipeline->rest->options.batch == NULL) {
        pipeline->rest->options.batch = pipeline->options.batch;
        spread_batch(pipeline->rest);
    }
    VECTOR_FOR_EACH (connection, pipeline->connections) {
        VECTOR_FOR_EACH (next, connection->pipelines) {
            if ((*next)->options.batch == NULL) {
                (*next)->options.batch = pipeline->options.batch;
                spread_batch(*next);
            }
        }
    }
}

/* What a disk queue has acknowledged must not be given up sooner because the storage is gone. */
static void keep_retry_settings(struct graph *graph, struct exporter_node *added,
                                const struct exporter_node *former)
{
    struct exporter_settings *settings = ARENA_ARRAY(&graph->arena, struct exporter_settings, 1);

    if (settings != NULL && (former->inherited || former->storage.directory != NULL) &&
        added->storage.directory == NULL) {
        *settings = *added->info.settings;
        settings->retry_on_failure = former->info.settings->retry_on_failure;
        added->info.settings = settings;
    }
}

/* An exporter whose storage has changed gets a second node, for the queue that it had. */
static void inherit_queues(struct graph *graph, const struct graph *previous)
{
    VECTOR_FOR_EACH (former, previous->nodes) {
        const struct exporter_node *node = find_node(graph, former->exporter->id, former->signal);

        if (node != NULL && former->queue != NULL && former->queue != node->queue) {
            struct exporter_node *added = &graph->nodes.at[graph->nodes.len++];

            *added = *node;
            keep_retry_settings(graph, added, former);
            sending_queue_inherit(added, former);
        }
    }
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

static enum status add_pipelines(struct graph *graph, const struct graph_settings *settings,
                                 struct error *err)
{
    VECTOR_FOR_EACH (pipeline, settings->pipelines) {
        add_pipeline(graph, pipeline);
    }
    VECTOR_FOR_EACH (pipeline, graph->pipelines) {
        connect_pipeline(graph, pipeline);
        spread_batch(pipeline);
    }
    VECTOR_FOR_EACH (pipeline, graph->pipelines) {
        if (arena_check(&graph->arena, err) != STATUS_OK ||
            holder_attach(pipeline, settings, &graph->arena, err) != STATUS_OK) {
            return err->status;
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
    if (graph->runtime->is_dry_run) {
        return STATUS_OK;
    }
    if (add_pipelines(graph, settings, err) != STATUS_OK) {
        return err->status;
    }
    VECTOR_FOR_EACH (node, graph->nodes) {
        if (node->exporter->type->exporter->send != NULL &&
            sending_queue_acquire(node, err) != STATUS_OK) {
            return error_prefix(err, "exporter %s", node->exporter->id);
        }
    }
    if (previous != NULL) {
        inherit_queues(graph, previous);
    }
    return arena_check(&graph->arena, err);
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
