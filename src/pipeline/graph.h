/* Builds, starts and drains a graph: the running components of one configuration, and the
 * pipelines that join them. All calls are on the loop. */
#ifndef PIPELINE_GRAPH_H
#define PIPELINE_GRAPH_H

#include "pipeline/graph_settings.h"

/* Creates every component, and leaves a running graph undisturbed. `previous` may be NULL. The
 * settings must outlive the graph. */
MUST_CHECK enum status graph_new(const struct graph_settings *settings, struct runtime *runtime,
                                 const struct graph *previous, struct graph **graph,
                                 struct error *err);
/* Call it until it sets `ready` or fails. Only a graph that is ready may start. */
MUST_CHECK enum status graph_prepare(struct graph *graph, bool *ready, struct error *err);
void graph_start(struct graph *graph);

/* The smallest memory limit that a pipeline asks for; 0 if none does. */
size_t graph_memory_limit(const struct graph *graph);

/* Takes no new work. `shutdown` says that no other graph takes over: queues then cut their
 * backoffs short, and extensions serve until the end. It may be called again with `shutdown` set.
 */
void graph_drain(struct graph *graph, bool shutdown);
/* Once the receivers and queues of a draining graph are idle, stops its other components. Returns
 * whether the whole graph is idle. */
bool graph_poll_drain(struct graph *graph);
/* Gives up the work in hand. Go on calling graph_poll_drain(), which then waits only for
 * workers and disks. */
void graph_abort(struct graph *graph);
/* It must be idle, or never have started. Accepts NULL. */
void graph_free(struct graph *graph);

/* NULL if the graph has none; an empty id finds none. Extensions are created before the other
 * kinds, and destroyed after them. */
struct component *graph_find(const struct graph *graph, enum component_kind kind, const char *id);

#endif
