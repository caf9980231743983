#include "transform/preset/steps.h"

#include <ctype.h>

#include "profile/unit.h"
#include "transform/enrich/steps.h"

enum { MAX_TYPE_LEN = 256 };

enum status preset_enrich(struct profiles *profiles, uint64_t now, bool shows_frames,
                          struct changes *changes, struct error *err)
{
    static enrich_step *const for_frames[] = {enrich_workloads,     enrich_threads,
                                              enrich_frame_types,   enrich_service_names,
                                              enrich_type_and_time, NULL};
    static enrich_step *const for_labels[] = {enrich_workloads, enrich_threads,
                                              enrich_service_names, enrich_type_and_time, NULL};
    struct enrich_options options =
        shows_frames ? enrich_defaults(now) : (struct enrich_options){.now = now};

    return enrich_run(shows_frames ? for_frames : for_labels, profiles, &options, changes, err);
}

bool value_type_is(const struct profiles *profiles, struct value_type type, const char *name,
                   const char *unit)
{
    return slice_is(profiles_string(profiles, type.type), name) &&
           slice_is(profiles_string(profiles, type.unit), unit);
}

bool value_type_set(struct profiles *profiles, struct value_type *type, const char *name,
                    const char *unit)
{
    if (value_type_is(profiles, *type, name, unit)) {
        return false;
    }
    type->type = profiles_add_string(profiles, slice_from_string(name));
    type->unit = profiles_add_string(profiles, slice_from_string(unit));
    return true;
}

static uint32_t fit_name(struct profiles *profiles, uint32_t string, const char *if_empty)
{
    struct slice name = slice_head(profiles_string(profiles, string), MAX_TYPE_LEN);
    uint8_t *fitted = arena_duplicate(profiles->arena, name.data, name.len);

    for (size_t i = 0; fitted != NULL && i < name.len; i++) {
        fitted[i] = isalpha(fitted[i]) || (i > 0 && isdigit(fitted[i])) ? fitted[i] : '_';
    }
    name =
        name.len == 0 || fitted == NULL ? slice_from_string(if_empty) : slice_of(fitted, name.len);
    return slice_equal(name, profiles_string(profiles, string))
               ? string
               : profiles_add_string(profiles, name);
}

bool value_type_fit(struct profiles *profiles, struct value_type *type)
{
    struct value_type before = *type;

    type->type = fit_name(profiles, type->type, "samples");
    type->unit = fit_name(profiles, type->unit, "count");
    return type->type != before.type || type->unit != before.unit;
}

bool names_cpu(struct slice type)
{
    return slice_is(type, "samples") || slice_is(type, "cpu") || slice_is(type, "itimer") ||
           slice_is(type, "ctimer") || slice_is(type, "perf_events") || slice_is(type, "cpu-clock");
}

bool names_heap(struct slice type)
{
    return (slice_strip_prefix(&type, "alloc_") || slice_strip_prefix(&type, "inuse_")) &&
           (slice_is(type, "space") || slice_is(type, "objects"));
}

const struct value *sole_element(const struct value *value)
{
    return value->kind == VALUE_ARRAY && value->array.len == 1 ? &value->array.at[0] : value;
}

void sum_each_sample(struct profiles *profiles, struct profile *profile, struct sample_sums *sums)
{
    int64_t *weights = ARENA_ARRAY(profiles->arena, int64_t, profile->samples.len);

    for (uint32_t i = 0; weights != NULL && i < profile->samples.len; i++) {
        struct sample *sample = &profile->samples.at[i];

        weights[i] = sample_weight(sample);
        sums->timed += sample->timestamps.len > 0;
        sample->values = (struct amounts){.at = &weights[i], .len = 1};
        sample->timestamps.len = 0;
        if (profiles->dictionary.stacks.at[sample->stack].size > 0) {
            continue;
        }
        if (sums->no_stack == 0) {
            uint32_t location = profiles_add_named_location(profiles, SLICE("[no stack]"));

            sums->no_stack =
                profiles_add_frames(profiles, (struct indices){.at = &location, .len = 1});
        }
        sample->stack = sums->no_stack;
        sums->stackless++;
    }
}

uint64_t name_functions(struct profiles *profiles)
{
    uint64_t count = 0;

    for (uint32_t i = 1; i < profiles->dictionary.functions.len; i++) {
        struct function *function = &profiles->dictionary.functions.at[i];
        if (profiles_string(profiles, function->name).len == 0) {
            function->name = profiles_string(profiles, function->system_name).len > 0
                                 ? function->system_name
                                 : function->filename;
            count++;
        }
    }
    return count;
}

static void divide_values(struct arena *arena, struct profile *profile, int64_t parts)
{
    __int128 rest = parts / 2;

    VECTOR_FOR_EACH (sample, profile->samples) {
        int64_t *values = ARENA_ARRAY(arena, int64_t, sample->values.len);

        for (uint32_t i = 0; values != NULL && i < sample->values.len; i++) {
            rest += sample->values.at[i];
            values[i] = (int64_t)(rest / parts);
            rest %= parts;
        }
        sample->values.at = values != NULL ? values : sample->values.at;
    }
}

void round_parts_of_counts(struct profiles *profiles, struct changes *changes)
{
    static const struct change_kind rounded = {
        .class = CHANGE_SHAPED,
        .name = "whole_counts",
        .sentence = "profiles had their fractions rounded to whole counts, with the same total"};

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        struct value_type *type = &at.profile->sample_type;
        int64_t parts = unit_parts_of_count(profiles_string(profiles, type->unit));

        if (parts > 1) {
            divide_values(profiles->arena, at.profile, parts);
            type->unit = profiles_add_string(profiles, SLICE("count"));
            changes_add(changes, &rounded, 1);
        }
    }
}
