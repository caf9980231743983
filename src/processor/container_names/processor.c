#include "pipeline/processor.h"

#include "processor/container_names/engine.h"
#include "profile/semconv.h"
#include "telemetry/metrics.h"
#include "transform/attributes.h"
#include "transform/group_by_workload.h"

static const struct metric_family lookups = {
    .name = "profrelay_container_lookups_total",
    .help = "Resources whose container's name was found (hit) or is not known (miss).",
    .type = METRIC_COUNTER,
    .labels = {"processor", "result"}};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct engine_settings, endpoint, CONFIG_STRING), .required = true,
     .help = "The engine's socket, such as `unix:///var/run/docker.sock`."},
    {CONFIG_KEY(struct engine_settings, refresh_interval, CONFIG_DURATION), .initial = "30s",
     .help = "How often the containers are listed when the engine reports no event; at least 1s."},
    {CONFIG_KEY(struct engine_settings, grace_period, CONFIG_DURATION), .initial = "2m",
     .help = "How long, at least, a removed container's name stays known."},
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    struct engine_settings *settings = block;
    struct slice endpoint = slice_from_string(settings->endpoint);
    struct error err;

    if (!slice_starts_with(endpoint, "unix:")) {
        config_reject(check, "endpoint", "must be a Unix socket: unix:///PATH");
    } else if (address_parse(endpoint, &settings->address, &err) != STATUS_OK) {
        config_reject(check, "endpoint", "%s", err.message);
    }
    if (settings->refresh_interval < SECOND) {
        config_reject(check, "refresh_interval", "must be at least 1s");
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct engine_settings), .keys = keys, .check = check_settings};

static enum status create(struct component *self, struct error *err)
{
    struct engine *engine = self->state;
    const struct engine *running = self->previous != NULL ? self->previous->state : NULL;

    engine->names = running != NULL ? shared_map_ref(running->names) : names_new();
    return engine->names != NULL ? engine_open(engine, self, err)
                                 : error_memory(err, STATUS_NO_MEMORY);
}

static void stop(struct component *self)
{
    engine_close(self->state);
}

static void start(struct component *self)
{
    if (self->previous != NULL) {
        stop(self->previous);
    }
    METRIC_DECLARE(&lookups, self->id, "hit");
    METRIC_DECLARE(&lookups, self->id, "miss");
    engine_start(self->state);
}

static void destroy(struct component *self)
{
    stop(self);
    shared_map_unref(((struct engine *)self->state)->names);
}

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    const struct engine *engine = self->state;
    int64_t hits = 0;
    int64_t misses = 0;

    (void)request;
    if (profiles_group_by_workload(profiles, changes, err) != STATUS_OK) {
        return err->status;
    }
    VECTOR_FOR_EACH (resource, profiles->resources) {
        struct slice id = resource_text(resource, KEY_CONTAINER_ID);

        if (id.len == 0 ||
            !value_is_blank(key_values_find(&resource->attributes, SLICE(KEY_CONTAINER_NAME)))) {
            continue;
        }
        struct slice name = names_find(engine->names, container_id_in(id), profiles->arena);

        if (name.len == 0) {
            misses++;
            continue;
        }
        key_values_set(profiles->arena, &resource->attributes, SLICE(KEY_CONTAINER_NAME),
                       value_string(name));
        hits++;
    }
    metric_add(METRIC(&lookups, self->id, "hit"), hits);
    metric_add(METRIC(&lookups, self->id, "miss"), misses);
    return arena_check(profiles->arena, err);
}

static const struct processor_ops ops = {.process = process};

const struct component_type container_names_processor = {
    .kind = KIND_PROCESSOR,
    .name = "container_names",
    .help = "Sets `container.name` from `container.id`, by asking Docker or Podman.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .state_size = sizeof(struct engine),
    .create = create,
    .start = start,
    .stop = stop,
    .destroy = destroy,
    .processor = &ops,
};
