#include "service/tenant_sources.h"

#include "component/authenticator.h"
#include "pipeline/connector.h"

static bool reads_context(const struct graph_settings *graph, const char *extension)
{
    VECTOR_FOR_EACH (component, graph->components) {
        const struct authenticator_ops *ops = component->type->authenticator;

        if (ops != NULL && ops->describe != NULL && strcmp(component->id, extension) == 0) {
            return ops->describe(component->settings)->tenant.names.len > 0;
        }
    }
    return false;
}

/* Marks this pipeline, and those that lead to it. */
static void mark_sources(const struct graph_settings *graph, uint32_t index, bool *marked)
{
    if (marked[index]) {
        return;
    }
    marked[index] = true;
    VECTOR_FOR_EACH (component, graph->components) {
        for (uint32_t i = 0; component->type->kind == KIND_CONNECTOR && i < graph->pipelines.len;
             i++) {
            if (pipelines_connected(&graph->pipelines.at[i], component->id,
                                    &graph->pipelines.at[index])) {
                mark_sources(graph, i, marked);
            }
        }
    }
}

static bool is_in_marked(const struct graph_settings *graph, const bool *marked,
                         const char *receiver)
{
    for (uint32_t i = 0; i < graph->pipelines.len; i++) {
        if (marked[i] && ids_include(graph->pipelines.at[i].receivers, receiver)) {
            return true;
        }
    }
    return false;
}

/* A key that reads headers. */
struct header_reader {
    const char *name;
    const struct node *at; /* May be NULL. */
    const char *path;
};

/* `exporter` may be a connector. */
static void check_exporter(const struct graph_settings *graph, const char *exporter,
                           struct header_reader reader, struct problems *problems)
{
    bool *marked = ARENA_ZEROED(problems->arena, bool, graph->pipelines.len);
    struct slice lacking = {0};
    bool any_included = false;

    if (marked == NULL) {
        return;
    }
    for (uint32_t i = 0; i < graph->pipelines.len; i++) {
        if (ids_include(graph->pipelines.at[i].exporters, exporter)) {
            mark_sources(graph, i, marked);
        }
    }
    VECTOR_FOR_EACH (receiver, graph->components) {
        if (receiver->type->metadata == NULL || !is_in_marked(graph, marked, receiver->id)) {
            continue;
        }
        struct receiver_metadata metadata = receiver->type->metadata(receiver->settings);

        any_included |= metadata.any_included;
        if (metadata.lacking != NULL) {
            lacking = arena_printf(problems->arena, SLICE_FMT "%s%.100s (%s)", SLICE_ARG(lacking),
                                   lacking.len > 0 ? ", " : "", receiver->id, metadata.lacking);
        }
    }
    if (lacking.len > 0) {
        (any_included ? problem_warn : problem_add)(
            problems, reader.at, reader.path,
            "%s finds no header in what these receivers take, which makes it all one "
            "tenant's: " SLICE_FMT "; give those protocols `include_metadata: true`",
            reader.name, SLICE_ARG(lacking));
    }
}

static void check_connectors(const struct graph_settings *graph, struct problems *problems)
{
    VECTOR_FOR_EACH (component, graph->components) {
        const struct connector_ops *ops = component->type->connector;

        if (ops != NULL && ops->reads_headers(component->settings)) {
            struct header_reader reader = {
                .name = "a route",
                .path = config_path(problems->arena, "connectors", component->id)};

            check_exporter(graph, component->id, reader, problems);
        }
    }
}

/* For those that read headers themselves, and not through an extension. */
static void check_exporters(const struct graph_settings *graph, struct problems *problems)
{
    VECTOR_FOR_EACH (component, graph->components) {
        if (component->type->kind == KIND_EXPORTER && component->headers.len > 0) {
            struct header_reader reader = {
                .name = "the exporter",
                .path = config_path(problems->arena, "exporters", component->id)};

            check_exporter(graph, component->id, reader, problems);
        }
    }
}

void tenant_sources_check(const struct graph_settings *graph, const struct config_decoder *decoder)
{
    check_connectors(graph, decoder->problems);
    check_exporters(graph, decoder->problems);
    VECTOR_FOR_EACH (reference, decoder->references) {
        if (!reads_context(graph, reference->id)) {
            continue;
        }
        VECTOR_FOR_EACH (component, graph->components) {
            struct slice path = arena_printf(decoder->problems->arena,
                                             "exporters::%s::auth::authenticator", component->id);

            if (component->type->kind == KIND_EXPORTER && slice_is(path, reference->path)) {
                struct header_reader reader = {
                    .name = "from_context", .at = &reference->at, .path = reference->path};

                check_exporter(graph, component->id, reader, decoder->problems);
            }
        }
    }
}
