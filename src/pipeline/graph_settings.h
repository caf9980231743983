/* Describes what a graph is built from: the components in use and the pipelines, all checked. */
#ifndef PIPELINE_GRAPH_SETTINGS_H
#define PIPELINE_GRAPH_SETTINGS_H

#include "base/slice.h"
#include "base/vector.h"
#include "component/component.h"

struct component_settings {
    const struct component_type *type;
    const char *id;
    const void *settings;
    struct config_strings headers; /* Those of a request that these settings read. */
    bool optional; /* If `create` fails, warn and go on without it. Extensions only. */
};

struct pipeline_settings {
    const char *id;
    enum signal signal;
    struct config_strings receivers, processors,
        exporters; /* Connectors stand among the first and last. */
};

struct graph_settings {
    /* Those that a pipeline or `service.extensions` lists, and the extensions that
     * `service.telemetry` stands for. */
    VECTOR(struct component_settings) components;
    VECTOR(struct pipeline_settings) pipelines;
};

static inline bool ids_include(struct config_strings ids, const char *id)
{
    return slice_any(slice_from_string(id), slice_is, ids.at, ids.len);
}

/* Whether this connector leads from the one pipeline to the other. */
static inline bool pipelines_connected(const struct pipeline_settings *from, const char *connector,
                                       const struct pipeline_settings *to)
{
    return from->signal == to->signal && ids_include(from->exporters, connector) &&
           ids_include(to->receivers, connector);
}

#endif
