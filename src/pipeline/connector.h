/* Declares what a connector implements. A connector is an exporter of some pipelines and a receiver
 * of others of the same signal. One without these operations passes each request to them all. */
#ifndef PIPELINE_CONNECTOR_H
#define PIPELINE_CONNECTOR_H

#include "component/component.h"
#include "pipeline/request.h"

/* The most pipelines that a request may pass from one pipeline on, counted once for each way. */
enum { CONNECTOR_MAX_REACH = 1024 };

/* Which items of a request go to which pipelines. An item is a Profile, or a resource that has
 * none, and items are numbered in the model's order. */
struct routes;

/* Sends an item to the pipeline at this position in the connector's `pipelines`. An item that is
 * added twice goes there once. */
void routes_add(struct routes *routes, uint32_t pipeline, uint32_t item);

struct connector_ops {
    /* The ids of the pipelines that these settings can send to, each once. */
    struct config_strings (*pipelines)(const void *settings);
    /* Whether the request's headers decide where it goes. */
    bool (*reads_headers)(const void *settings);
    /* Runs on several workers at once. It may change the model as a processor does, but must not
     * add or remove an item. */
    enum status (*route)(struct component *self, const struct request *request,
                         struct profiles *profiles, struct routes *routes, struct changes *changes,
                         struct error *err);
};

#endif
