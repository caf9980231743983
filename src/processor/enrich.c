#include "transform/enrich/enrich.h"

#include "base/utf8.h"
#include "pipeline/processor.h"
#include "transform/enrich/thread_cache.h"

struct enrich_settings {
    const char *thread_name_fallback;
    const char *service_name;
};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct enrich_settings, thread_name_fallback, CONFIG_STRING),
     .initial = ENRICH_THREAD_NAME_FALLBACK,
     .help = "The thread name of samples that give none; \"\" leaves it unset."},
    {CONFIG_KEY(struct enrich_settings, service_name, CONFIG_STRING),
     .help = "The service name of resources that have none; \"\" takes the name of the workload, "
             "the container or the executable."},
    {0},
};

/* Both names go into requests as they are, and may come from a flag or the environment. */
static void check_settings(void *data, struct config_check *check)
{
    const struct enrich_settings *settings = data;

    if (!utf8_valid(slice_from_string(settings->thread_name_fallback))) {
        config_reject(check, "thread_name_fallback", "is not UTF-8");
    }
    if (!utf8_valid(slice_from_string(settings->service_name))) {
        config_reject(check, "service_name", "is not UTF-8");
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct enrich_settings),
    .keys = keys,
    .check = check_settings,
};

static enum status create(struct component *self, struct error *err)
{
    self->state =
        self->previous != NULL ? shared_map_ref(self->previous->state) : thread_cache_new();
    return self->state != NULL ? STATUS_OK : error_memory(err, STATUS_NO_MEMORY);
}

static void destroy(struct component *self)
{
    shared_map_unref(self->state);
}

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    const struct enrich_settings *settings = self->settings;
    struct enrich_options options = {
        .thread_name_fallback = slice_from_string(settings->thread_name_fallback),
        .service_name = slice_from_string(settings->service_name),
        .now = request->arrival,
        .thread_cache = self->state,
    };

    return profiles_enrich(profiles, &options, changes, err);
}

static const struct processor_ops ops = {.process = process, .is_brief = true};

const struct component_type enrich_processor = {
    .kind = KIND_PROCESSOR,
    .name = "enrich",
    .help = "Adds missing thread names, frame types, service names, sample types and times.",
    .schema = &schema,
    .signals = SIGNALS_PROFILES,
    .create = create,
    .destroy = destroy,
    .processor = &ops,
};
