#include "pipeline/holder.h"

#include "pipeline/graph_internal.h"

struct survey {
    const struct graph_settings *settings;
    struct arena *arena;
    VECTOR(const char *) headers;
    bool has_secret, has_exporter;
};

const struct holder_ops *holder_of(const struct component *component)
{
    return component->type->processor != NULL ? component->type->processor->holder : NULL;
}

static void add_headers(struct survey *survey, struct config_strings names)
{
    VECTOR_FOR_EACH (name, names) {
        (void)VECTOR_APPEND(survey->arena, &survey->headers, *name);
    }
}

static void survey_component(struct survey *survey, const struct component *component)
{
    VECTOR_FOR_EACH (config, survey->settings->components) {
        if (config->settings == component->settings) {
            add_headers(survey, config->headers);
        }
    }
}

static void survey_node(struct survey *survey, const struct exporter_node *node)
{
    survey_component(survey, node->exporter);
    add_headers(survey, node->info.tenant.names);
    survey->has_secret |= node->info.tenant.is_secret;
    if (node->batch != NULL) {
        add_headers(survey, node->batch->partition.metadata_keys);
    }
}

/* Visits all that a request can reach from this pipeline, also by way of further holders. */
static void survey_from(struct survey *survey, const struct pipeline *first, bool is_direct)
{
    VECTOR_FOR_EACH (reached, first->reach) {
        const struct pipeline *pipeline = *reached;

        if (pipeline->options.batch != NULL) {
            add_headers(survey, pipeline->options.batch->partition.metadata_keys);
        }
        VECTOR_FOR_EACH (processor, pipeline->processors) {
            survey_component(survey, *processor);
        }
        VECTOR_FOR_EACH (connection, pipeline->connections) {
            survey_component(survey, connection->connector);
        }
        VECTOR_FOR_EACH (node, pipeline->nodes) {
            survey_node(survey, *node);
        }
        if (pipeline->rest != NULL) {
            survey_from(survey, pipeline->rest, false);
        } else {
            survey->has_exporter |= is_direct && pipeline->nodes.len > 0;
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
    struct survey survey = {.settings = settings, .arena = arena};

    if (pipeline->rest == NULL) {
        return STATUS_OK;
    }
    struct component *holder = pipeline->nodes.at[0]->exporter;

    pipeline->is_unobserved = !exports_unedited(pipeline->rest);
    survey_from(&survey, pipeline->rest, true);
    struct holder_place place = {
        .pipeline = pipeline->settings->id,
        .headers = {.names = {.at = survey.headers.at, .len = survey.headers.len},
                    .is_secret = survey.has_secret},
        .feeds_only_holders = !survey.has_exporter};

    if (arena_check(arena, err) != STATUS_OK ||
        holder_of(holder)->attach(holder, &place, err) != STATUS_OK) {
        return error_prefix(err, "processor %s", holder->id);
    }
    return STATUS_OK;
}
