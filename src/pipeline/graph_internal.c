#include "pipeline/graph_internal.h"

#include <limits.h>
#include <stdlib.h>

#include "pipeline/graph.h"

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

/* Finds or appends an exporter's node for a signal. graph_new() has reserved the room. */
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

/* The next component of this holder that stands in no pipeline yet. graph_new() has made enough. */
static struct component *unplaced_holder(const struct graph *graph, struct component *holder)
{
    VECTOR_FOR_EACH (pipeline, graph->pipelines) {
        holder += pipeline->follows_holder && pipeline->receivers.len > 0 &&
                  pipeline->receivers.at[0] == holder;
    }
    return holder;
}

/* Ends a pipeline in a holder, and returns the part after it. graph_new() has reserved the room. */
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

enum status graph_connect(struct graph *graph, const struct graph_settings *settings,
                          const struct graph *previous, struct error *err)
{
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
