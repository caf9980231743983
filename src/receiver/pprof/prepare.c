#include "receiver/pprof/prepare.h"

#include "profile/compact/compact.h"
#include "profile/semconv.h"
#include "transform/levels.h"

/* In pprof the first mapping is the program, and `enrich` names a service after that. The repair
 * has dropped the mapping if no sample is in it, and a library may then be first. */
static void name_executable(const struct request *request, struct profiles *profiles)
{
    const struct dictionary *tables = &profiles->dictionary;
    struct slice folder;
    struct slice name;

    if (tables->mappings.len < 2 ||
        key_values_find(&request->resource, SLICE(KEY_EXECUTABLE_NAME)) ||
        !slice_cut_last(profiles_string(profiles, tables->mappings.at[1].filename), '/', &folder,
                        &name) ||
        name.len == 0 || slice_ends_with(name, ".so") || slice_contains(name, ".so.")) {
        return;
    }
    VECTOR_FOR_EACH (resource, profiles->resources) {
        key_values_set(profiles->arena, &resource->attributes, SLICE(KEY_EXECUTABLE_NAME),
                       value_string(name));
    }
}

/* Go lists every stack that ever allocated, with zeros for what is no longer in use. A level that
 * is all zero keeps one sample, or the snapshot before it would still count as the latest. */
static void drop_weightless(struct profile *profile, bool is_level)
{
    uint32_t kept = 0;

    VECTOR_FOR_EACH (sample, profile->samples) {
        if (sample_weight(sample) != 0) {
            profile->samples.at[kept++] = *sample;
        }
    }
    profile->samples.len = kept == 0 && is_level ? MIN(profile->samples.len, 1) : kept;
}

/* Returns whether it changed anything. */
static bool select_types(struct profiles *profiles, struct scope *scope,
                         const struct scrape_preparation *preparation)
{
    const struct page *page = &preparation->page;
    bool changed = page->time == TIME_WALL || page->qualifier[0] != '\0';
    uint32_t kept = 0;

    VECTOR_FOR_EACH (profile, scope->profiles) {
        struct slice type = profiles_string(profiles, profile->sample_type.type);
        uint32_t samples = profile->samples.len;

        drop_weightless(profile, sample_type_is_level(type));
        changed |= profile->samples.len != samples;
        if (profile->samples.len == 0 || !slice_starts_with(type, page->only) ||
            (preparation->outcome == COUNTERS_DIFFERENCE && !counts_from_start(type))) {
            continue;
        }
        if (page->time == TIME_WALL) {
            profile->sample_type.type = profiles_add_string(profiles, SLICE("wall"));
        } else if (page->qualifier[0] != '\0') {
            profile->sample_type.type =
                profiles_add_string(profiles, arena_printf(profiles->arena, "%s" SLICE_FMT,
                                                           page->qualifier, SLICE_ARG(type)));
        }
        scope->profiles.at[kept++] = *profile;
    }
    changed |= scope->profiles.len != kept;
    scope->profiles.len = kept;
    return changed;
}

enum status scrape_prepare(const struct request *request, struct profiles *profiles,
                           struct error *err)
{
    struct scrape_preparation *preparation = request->prepare_context;
    struct counters_answer answer = {.profiles = profiles,
                                     .asked_seconds = preparation->asked_seconds,
                                     .arrival = request->arrival,
                                     .arena = preparation->arena};
    bool changed = preparation->page.cumulative;

    name_executable(request, profiles);
    if (preparation->page.cumulative &&
        counters_take(&preparation->counters, &answer, err) != STATUS_OK) {
        return err->status;
    }
    preparation->outcome = answer.outcome;
    VECTOR_FOR_EACH (resource, profiles->resources) {
        VECTOR_FOR_EACH (scope, resource->scopes) {
            changed |= select_types(profiles, scope, preparation);
        }
    }
    if (arena_check(profiles->arena, err) != STATUS_OK) {
        return err->status;
    }
    return changed ? profiles_compact(profiles, err) : STATUS_OK;
}
