/* Parca stores a row for each value of a sample, under the profile type
 * SCOPE:TYPE:UNIT:PERIOD_TYPE:PERIOD_UNIT. It makes labels of strings alone, and refuses a whole
 * request over one Profile or attribute. */
#include <ctype.h>

#include "transform/attributes.h"
#include "transform/copy.h"
#include "transform/levels.h"
#include "transform/preset/steps.h"
#include "transform/prune.h"

static const struct change_kind emptied = {.class = CHANGE_SHAPED,
                                           .name = "parca_empty_profiles",
                                           .sentence = "profiles without samples were left out"};
static const struct change_kind summed = {.class = CHANGE_SHAPED,
                                          .name = "parca_timestamps",
                                          .sentence =
                                              "samples lost their timestamps, each of which Parca "
                                              "would store with a whole stack; their weight stays"};
static const struct change_kind stack_added = {
    .class = CHANGE_SHAPED,
    .name = "parca_empty_stacks",
    .sentence = "samples were given the frame [no stack], without which Parca loses their weight"};
static const struct change_kind function_named = {
    .class = CHANGE_SHAPED,
    .name = "parca_function_names",
    .sentence = "nameless functions were named after their system name or their file"};
static const struct change_kind period_added = {
    .class = CHANGE_SHAPED,
    .name = "parca_period",
    .sentence = "profiles were given the period 1, with their sample type as their period type"};
static const struct change_kind duration_removed = {
    .class = CHANGE_SHAPED,
    .name = "parca_levels",
    .sentence = "profiles of a level lost their duration, with which Parca would show a rate"};
static const struct change_kind type_fitted = {
    .class = CHANGE_SHAPED,
    .name = "parca_type_names",
    .sentence = "profiles had a type or unit respelt, so that Parca can query it"};
static const struct change_kind scope_named = {
    .class = CHANGE_SHAPED,
    .name = "parca_scope_name",
    .sentence = "scopes were given a name that Parca can query, since it names profiles by them"};
static const struct change_kind stringified = {
    .class = CHANGE_SHAPED,
    .name = "parca_label_values",
    .sentence = "numbers, booleans and arrays of one element in attributes became text"};
static const struct change_kind valueless = {
    .class = CHANGE_SHAPED,
    .name = "parca_empty_attributes",
    .sentence = "attributes without a value were left out, for which Parca refuses a request"};

struct pass {
    struct profiles *profiles;
    struct changes *changes;
    struct sample_sums sums;
    uint64_t stringified, valueless;
};

static void stringify(struct pass *pass, struct value *value)
{
    const struct value *element = sole_element(value);
    bool is_text = element->kind == VALUE_STRING;
    bool is_scalar =
        element->kind == VALUE_INT || element->kind == VALUE_BOOL || element->kind == VALUE_DOUBLE;

    if (is_scalar || (is_text && element != value)) {
        *value = value_string(value_text(pass->profiles->arena, element));
        pass->stringified++;
    }
}

static void stringify_pairs(struct pass *pass, struct key_values *list)
{
    uint32_t kept = 0;

    VECTOR_FOR_EACH (pair, *list) {
        if (pair->value.kind != VALUE_EMPTY) {
            stringify(pass, &pair->value);
            list->at[kept++] = *pair;
        }
    }
    pass->valueless += list->len - kept;
    list->len = kept;
}

/* A measurement stays a number, which Parca ignores: as a label, each of its values would make a
 * series. It has a unit, or as the size of an allocation in a Go heap, a unit for its key. */
static void stringify_labels(struct pass *pass, struct indices list)
{
    struct profiles *profiles = pass->profiles;

    VECTOR_FOR_EACH (index, list) {
        struct attribute *attribute = &profiles->dictionary.attributes.at[*index];

        if (profiles_string(profiles, attribute->unit).len == 0 &&
            !slice_is(attribute_key(profiles, *index), "bytes")) {
            stringify(pass, &attribute->value);
        }
    }
}

static enum status drop_valueless_attributes(struct pass *pass, struct error *err)
{
    const struct dictionary *dictionary = &pass->profiles->dictionary;
    SCRATCH_ARENA(scratch, pass->profiles->arena);
    uint64_t count = 0;

    bool *gone = ARENA_ZEROED(&scratch, bool, dictionary->attributes.len);

    for (uint32_t i = 1; gone != NULL && i < dictionary->attributes.len; i++) {
        gone[i] = dictionary->attributes.at[i].value.kind == VALUE_EMPTY;
        count += gone[i];
    }
    if (count > 0) {
        prune_attributes(pass->profiles, gone);
    }
    pass->valueless += count;
    return profiles_end_pass(pass->profiles, &scratch, err);
}

/* A query multiplies samples/count by the period, and gives the product the period's type. */
static bool has_usable_period(const struct profiles *profiles, const struct profile *profile)
{
    int64_t least = value_type_is(profiles, profile->sample_type, "samples", "count") ? 1 : 0;

    return profile->period >= least && profiles_string(profiles, profile->period_type.type).len > 0;
}

static void adapt_profile(struct pass *pass, struct profile *profile)
{
    struct profiles *profiles = pass->profiles;
    bool fitted = value_type_fit(profiles, &profile->sample_type);

    if (!has_usable_period(profiles, profile)) {
        profile->period_type = profile->sample_type;
        profile->period = 1;
        changes_add(pass->changes, &period_added, 1);
    }
    fitted |= value_type_fit(profiles, &profile->period_type);
    changes_add(pass->changes, &type_fitted, fitted);
    stringify_labels(pass, profile->attributes);
    VECTOR_FOR_EACH (sample, profile->samples) {
        stringify_labels(pass, sample->attributes);
    }
    sum_each_sample(profiles, profile, &pass->sums);
    if (profile->duration != 0 &&
        sample_type_is_level(profiles_string(profiles, profile->sample_type.type))) {
        profile->duration = 0;
        changes_add(pass->changes, &duration_removed, 1);
    }
}

/* A scope's default name depends on its Profile alone, or a type would be split by what it happened
 * to come with. CPU and heap profiles get the names that they have when Parca scrapes them
 * itself. */
static struct slice default_scope_name(const struct profiles *profiles,
                                       const struct profile *profile)
{
    struct slice type = profiles_string(profiles, profile->sample_type.type);

    if (names_heap(type)) {
        return SLICE("memory");
    }
    if (names_cpu(type) && slice_is(profiles_string(profiles, profile->period_type.type), "cpu")) {
        return SLICE("process_cpu");
    }
    return type;
}

/* Leaves the scope its first Profile, and appends a copy of the scope for each of the others. */
static void name_by_profiles(struct profiles *profiles, struct resource *resource, uint32_t index)
{
    const struct scope whole = resource->scopes.at[index];

    for (uint32_t i = 0; i < whole.profiles.len; i++) {
        struct scope *scope =
            i == 0 ? &resource->scopes.at[index] : copy_scope(profiles, resource, &whole);

        if (scope == NULL) {
            return;
        }
        scope->name = default_scope_name(profiles, &whole.profiles.at[i]);
        scope->profiles.at = &whole.profiles.at[i];
        scope->profiles.len = scope->profiles.cap = 1;
    }
}

static void name_scopes(struct pass *pass, struct resource *resource)
{
    for (uint32_t i = 0; i < resource->scopes.len; i++) {
        struct slice name = resource->scopes.at[i].name;

        if (name.len == 0) {
            name_by_profiles(pass->profiles, resource, i);
            changes_add(pass->changes, &scope_named, 1);
        } else if (isdigit(name.data[0])) {
            /* Parca replaces the other characters that a query cannot hold, but not this one. */
            resource->scopes.at[i].name =
                arena_printf(pass->profiles->arena, "_" SLICE_FMT, SLICE_ARG(name));
            changes_add(pass->changes, &scope_named, 1);
        }
    }
}

static enum status apply(struct profiles *profiles, const struct preset_options *options,
                         struct changes *changes, struct error *err)
{
    struct pass pass = {.profiles = profiles, .changes = changes};

    if (preset_enrich(profiles, options->now, false, changes, err) != STATUS_OK ||
        drop_valueless_attributes(&pass, err) != STATUS_OK) {
        return err->status;
    }
    round_parts_of_counts(profiles, changes);
    changes_add(changes, &function_named, name_functions(profiles));
    changes_add(changes, &emptied, prune_empty_profiles(profiles));
    VECTOR_FOR_EACH (resource, profiles->resources) {
        stringify_pairs(&pass, &resource->attributes);
        VECTOR_FOR_EACH (scope, resource->scopes) {
            stringify_pairs(&pass, &scope->attributes);
            VECTOR_FOR_EACH (profile, scope->profiles) {
                adapt_profile(&pass, profile);
            }
        }
        name_scopes(&pass, resource);
    }
    changes_add(changes, &summed, pass.sums.timed);
    changes_add(changes, &stack_added, pass.sums.stackless);
    changes_add(changes, &stringified, pass.stringified);
    changes_add(changes, &valueless, pass.valueless);
    return arena_check(profiles->arena, err);
}

/* Parca 0.22 to 0.28 give a line that names function i the function i-1. Over HTTP, Parca answers
 * 200 with its web page and stores nothing. It takes seconds for a large request, and would count a
 * retried one twice. */
const struct preset parca_preset = {
    .apply = apply,
    .limits = {.request_bytes = 4 * MIB},
    .timeout = 60 * SECOND,
    .empty_zero_link = true,
    .double_functions = true,
    .gzip_only = true,
    .grpc_only = true,
};
