/* Defines the pipelines and exporter nodes of a running graph, for the files of this folder. */
#ifndef PIPELINE_GRAPH_INTERNAL_H
#define PIPELINE_GRAPH_INTERNAL_H

#include "pipeline/graph_settings.h"
#include "pipeline/holder.h"
#include "pipeline/processor.h"
#include "pipeline/queue/sending_queue.h"

/* A connector among a pipeline's exporters, and the pipelines that it leads to. */
struct connection {
    struct component *connector;
    VECTOR(struct pipeline *) pipelines;
};

struct pipeline {
    const struct pipeline_settings *settings;
    VECTOR(struct component *) receivers, processors;
    VECTOR(struct exporter_node *) nodes;
    VECTOR(struct connection) connections;
    struct pipeline_options options;

    /* If a holder has cut the pipeline here, the part after it. The holder is then the one node. */
    struct pipeline *rest;
    bool follows_holder; /* This is such a part, and the holder its one receiver. */
    bool is_unobserved;  /* What reaches its holder is yet to be edited, or has no exporter. */

    /* This pipeline, and then the `reach` of each that it leads to. A job has a submission for each
     * node of these, in this order, so an exporter at the end of two ways has two. */
    VECTOR(const struct pipeline *) reach;
    uint32_t submission_count;
};

enum graph_phase { GRAPH_BUILT, GRAPH_RUNNING, GRAPH_DRAINING, GRAPH_STOPPING };

struct graph {
    struct arena arena;
    struct runtime *runtime;
    VECTOR(struct component) components; /* By kind, in the order of creation. */
    VECTOR(struct pipeline) pipelines;
    VECTOR(struct exporter_node) nodes;
    enum graph_phase phase;
    bool shutdown; /* It drains because the process ends, and not for a reload. */
    bool aborted;
};

/* Joins the graph's components into pipelines, and gives each exporter its queues. The room for the
 * pipelines and nodes must be reserved. `previous` may be NULL. */
MUST_CHECK enum status graph_connect(struct graph *graph, const struct graph_settings *settings,
                                     const struct graph *previous, struct error *err);

static inline bool pipeline_has_receiver(const struct pipeline *pipeline,
                                         const struct component *receiver, enum signal signal)
{
    for (uint32_t i = 0; pipeline->settings->signal == signal && i < pipeline->receivers.len; i++) {
        if (pipeline->receivers.at[i] == receiver) {
            return true;
        }
    }
    return false;
}

#endif
