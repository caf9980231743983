#include "analysis/selection.h"

bool attribute_values_init(struct attribute_values *values, const struct profiles *profiles,
                           struct slice key, struct arena *arena)
{
    const struct dictionary *dictionary = &profiles->dictionary;

    *values = (struct attribute_values){
        .key = key,
        .texts.arena = arena,
        .of_attribute = ARENA_ZEROED(arena, uint32_t, dictionary->attributes.len)};
    text_set_add(&values->texts, SLICE(""));
    for (uint32_t i = 1; i < dictionary->attributes.len && values->of_attribute != NULL; i++) {
        const struct attribute *attribute = &dictionary->attributes.at[i];

        if (slice_equal(profiles_string(profiles, attribute->key), key)) {
            values->of_attribute[i] =
                text_set_add(&values->texts, value_text(arena, &attribute->value));
        }
    }
    return arena->failure == STATUS_OK;
}

static uint32_t in_pairs(struct attribute_values *values, const struct key_values *pairs,
                         uint32_t inherited)
{
    const struct value *value = key_values_find(pairs, values->key);

    return value != NULL ? text_set_add(&values->texts, value_text(values->texts.arena, value))
                         : inherited;
}

static uint32_t in_list(const struct attribute_values *values, struct indices list,
                        uint32_t inherited)
{
    VECTOR_FOR_EACH (index, list) {
        if (values->of_attribute[*index] != 0) {
            return values->of_attribute[*index];
        }
    }
    return inherited;
}

void attribute_values_enter(struct attribute_values *values, const struct profile_cursor *at)
{
    if (at->resource != values->resource) {
        values->resource = at->resource;
        values->of_resource = in_pairs(values, &at->resource->attributes, 0);
    }
    if (at->scope != values->scope) {
        values->scope = at->scope;
        values->of_scope = in_pairs(values, &at->scope->attributes, values->of_resource);
    }
    values->of_profile = in_list(values, at->profile->attributes, values->of_scope);
}

uint32_t attribute_values_of(const struct attribute_values *values, const struct sample *sample)
{
    return in_list(values, sample->attributes, values->of_profile);
}

static bool is_selected(const struct selection *selection, const struct attribute_values *values,
                        uint32_t value)
{
    VECTOR_FOR_EACH (condition, *selection) {
        if (slice_equal(condition->key, values->key) &&
            slice_equal(condition->value, values->texts.at[value])) {
            return true;
        }
    }
    return false;
}

/* False if the Profile has to go. */
static bool select_in_profile(const struct selection *selection, struct attribute_values *values,
                              struct profile_cursor at)
{
    attribute_values_enter(values, &at);
    KEEP_IF(sample, at.profile->samples,
            is_selected(selection, values, attribute_values_of(values, sample)));
    return at.profile->samples.len > 0 || values->of_profile == 0 ||
           is_selected(selection, values, values->of_profile);
}

static void select_in_resource(const struct selection *selection, struct attribute_values *values,
                               struct resource *resource)
{
    VECTOR_FOR_EACH (scope, resource->scopes) {
        KEEP_IF(profile, scope->profiles,
                select_in_profile(selection, values,
                                  (struct profile_cursor){
                                      .resource = resource, .scope = scope, .profile = profile}));
    }
}

enum status profiles_select_samples(struct profiles *profiles, const struct selection *selection,
                                    struct error *err)
{
    struct attribute_values values;
    SCRATCH_ARENA(scratch, profiles->arena);

    VECTOR_FOR_EACH (condition, *selection) {
        if (!attribute_values_init(&values, profiles, condition->key, &scratch)) {
            break;
        }
        VECTOR_FOR_EACH (resource, profiles->resources) {
            select_in_resource(selection, &values, resource);
        }
    }
    return profiles_end_pass(profiles, &scratch, err);
}
