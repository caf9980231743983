/* Resources, scopes and Profiles are found by a key: a list of numbers, of which the last are the
 * sorted attributes that stay. */
#include "transform/aggregate/place.h"

#include <stdlib.h>

#include "transform/attributes.h"

/* Pyroscope refuses a profile from outside these bounds. Such profiles are summed apart from the
 * others, so that one wrong clock or old file does not cost every replica's data. */
#define MAX_AGE (3600 * SECOND)
#define MAX_LEAD (600 * SECOND)

const struct change_kind sum_attributes_dropped = {
    .class = CHANGE_REMOVED,
    .name = "aggregate_attributes",
    .sentence = "attributes, such as those that name an instance, were left out of a sum"};

static void key_add(struct sum_input *input, uint32_t number)
{
    (void)VECTOR_APPEND(input->scratch, &input->key, number);
}

static void key_add_wide(struct sum_input *input, uint64_t number)
{
    key_add(input, (uint32_t)number);
    key_add(input, (uint32_t)(number >> 32));
}

static int compare_indices(const void *first, const void *second)
{
    uint32_t a = *(const uint32_t *)first;
    uint32_t b = *(const uint32_t *)second;

    return COMPARE(a, b);
}

/* Sorts the attributes that the key has from `first` on, and returns them. */
static struct indices key_sort_attributes(struct sum_input *input, uint32_t first)
{
    uint32_t count = input->key.len - first;
    bool is_sorted = true;

    for (uint32_t i = first + 1; i < input->key.len; i++) {
        is_sorted &= input->key.at[i - 1] < input->key.at[i];
    }
    if (!is_sorted) {
        qsort(input->key.at + first, count, sizeof *input->key.at, compare_indices);
    }
    return (struct indices){.at = count > 0 ? input->key.at + first : NULL, .len = count};
}

static struct indices key_add_pairs(struct sum_input *input, const struct key_values *pairs)
{
    uint32_t first = input->key.len;

    VECTOR_FOR_EACH (pair, *pairs) {
        if (!sum_rules_drop(input->rules, pair->key)) {
            key_add(input, intern_pair(input->interner.target, pair->key, pair->value));
        }
    }
    changes_add(input->changes, &sum_attributes_dropped, pairs->len - (input->key.len - first));
    return key_sort_attributes(input, first);
}

struct indices place_attributes(struct sum_input *input, struct indices attributes)
{
    uint32_t first = input->key.len;

    VECTOR_FOR_EACH (index, attributes) {
        if (!input->is_dropped[*index]) {
            key_add(input, intern_attribute(&input->interner, *index));
        }
    }
    return key_sort_attributes(input, first);
}

/* The key's number in the set, which for a new key is the set's former length. */
static uint32_t key_number(const struct sum_input *input, struct text_set *set)
{
    struct slice key = slice_of(input->key.at, input->key.len * sizeof *input->key.at);
    uint32_t number = text_set_find(set, key);

    return number != INDEX_NONE ? number : text_set_add(set, arena_copy(set->arena, key));
}

/* A copy that lasts as long as the sum. */
static struct slice own_text(struct sum *sum, struct slice text)
{
    uint32_t index = intern_text(&sum->target, text);

    return profiles_string(&sum->target.profiles, index);
}

static struct slices keys_that_stay(struct sum *sum, const struct sum_rules *rules,
                                    struct slices keys)
{
    VECTOR(struct slice) kept = {0};

    VECTOR_FOR_EACH (key, keys) {
        if (!sum_rules_drop(rules, *key)) {
            (void)VECTOR_APPEND(&sum->arena, &kept, own_text(sum, *key));
        }
    }
    return (struct slices){.at = kept.at, .len = kept.len};
}

/* An entity that loses a part of its identity is left out. */
static void copy_entities(struct sum *sum, const struct sum_rules *rules,
                          const struct resource *from, struct resource *to)
{
    VECTOR_FOR_EACH (entity, from->entity_refs) {
        struct entity_ref copy = {.schema_url = own_text(sum, entity->schema_url),
                                  .type = own_text(sum, entity->type),
                                  .id_keys = keys_that_stay(sum, rules, entity->id_keys),
                                  .description_keys =
                                      keys_that_stay(sum, rules, entity->description_keys)};

        if (copy.id_keys.len == entity->id_keys.len) {
            (void)VECTOR_APPEND(&sum->arena, &to->entity_refs, copy);
        }
    }
}

uint32_t place_resource(struct sum *sum, struct sum_input *input, const struct resource *resource)
{
    struct profiles *model = &sum->target.profiles;

    input->key.len = 0;
    key_add(input, intern_text(&sum->target, resource->schema_url));
    struct indices attributes = key_add_pairs(input, &resource->attributes);
    uint32_t number = has_failed(sum, input) ? 0 : key_number(input, &sum->resource_keys);

    if (number == model->resources.len && !has_failed(sum, input)) {
        struct resource added = {.attributes = attributes_as_map(&sum->target.profiles, attributes),
                                 .dropped_attributes = resource->dropped_attributes,
                                 .schema_url = own_text(sum, resource->schema_url)};

        copy_entities(sum, input->rules, resource, &added);
        (void)VECTOR_APPEND(&sum->arena, &model->resources, added);
    }
    return number;
}

uint32_t place_scope(struct sum *sum, struct sum_input *input, uint32_t resource,
                     const struct scope *scope, int64_t source)
{
    struct resource *parent = &sum->target.profiles.resources.at[resource];

    input->key.len = 0;
    key_add(input, resource);
    key_add_wide(input, (uint64_t)source);
    key_add(input, intern_text(&sum->target, scope->name));
    key_add(input, intern_text(&sum->target, scope->version));
    key_add(input, intern_text(&sum->target, scope->schema_url));
    struct indices attributes = key_add_pairs(input, &scope->attributes);
    uint32_t number = has_failed(sum, input) ? 0 : key_number(input, &sum->scope_keys);

    if (number == sum->scopes.len && !has_failed(sum, input)) {
        struct scope added = {.name = own_text(sum, scope->name),
                              .version = own_text(sum, scope->version),
                              .attributes = attributes_as_map(&sum->target.profiles, attributes),
                              .dropped_attributes = scope->dropped_attributes,
                              .schema_url = own_text(sum, scope->schema_url)};

        key_values_set(&sum->arena, &added.attributes, SLICE(KEY_AGGREGATOR), value_int(source));
        (void)VECTOR_APPEND(&sum->arena, &sum->scopes, parent->scopes.len);
        (void)VECTOR_APPEND(&sum->arena, &parent->scopes, added);
    }
    return has_failed(sum, input) ? 0 : sum->scopes.at[number];
}

static enum era era_of(const struct profile *profile, uint64_t now)
{
    if (profile->time > now + MAX_LEAD || profile->duration > now + MAX_LEAD - profile->time) {
        return profile->time != 0 ? ERA_FUTURE : ERA_PRESENT;
    }
    bool is_old = profile->time != 0 && profile->time + profile->duration + MAX_AGE < now;

    return is_old ? ERA_PAST : ERA_PRESENT;
}

/* `shared_time` may be NULL. */
static void add_profile(struct sum *sum, const struct place *place, struct profile head,
                        const struct profile *original, struct time_range *shared_time)
{
    struct summed_profile *added = ARENA_ARRAY(&sum->arena, struct summed_profile, 1);

    head.attributes = intern_copy_indices(&sum->arena, head.attributes);
    if (is_opaque(original)) {
        head.id = arena_copy(&sum->arena, original->id);
        head.payload_format = arena_copy(&sum->arena, original->payload_format);
        head.payload = arena_copy(&sum->arena, original->payload);
    }
    if (added != NULL) {
        *added = (struct summed_profile){.resource = place->resource,
                                         .scope = place->scope,
                                         .head = head,
                                         .by_identity.arena = &sum->arena,
                                         .covered =
                                             shared_time != NULL ? shared_time : &added->own_time};
        (void)VECTOR_APPEND(&sum->arena, &sum->profiles, added);
    }
}

struct summed_profile *place_profile(struct sum *sum, struct sum_input *input,
                                     const struct place *place, const struct profile *profile,
                                     struct value_type sample_type)
{
    struct profile head = {.sample_type = sample_type,
                           .period_type = intern_type(&input->interner, profile->period_type),
                           .period = profile->period,
                           .dropped_attributes = profile->dropped_attributes};
    enum era era = era_of(profile, input->now);

    input->key.len = 0;
    key_add(input, place->resource);
    key_add(input, place->scope);
    key_add(input, head.sample_type.type);
    key_add(input, head.sample_type.unit);
    key_add(input, head.period_type.type);
    key_add(input, head.period_type.unit);
    key_add_wide(input, (uint64_t)head.period);
    key_add(input, era);
    key_add(input, is_opaque(profile) ? sum->profiles.len : INDEX_NONE);
    head.attributes = place_attributes(input, profile->attributes);
    changes_add(input->changes, &sum_attributes_dropped,
                profile->attributes.len - head.attributes.len);
    uint32_t number = has_failed(sum, input) ? 0 : key_number(input, &sum->profile_keys);

    if (number == sum->profiles.len && !has_failed(sum, input)) {
        add_profile(sum, place, head, profile,
                    place->adds_levels ? &sum->levels_covered[era] : NULL);
    }
    return has_failed(sum, input) ? NULL : sum->profiles.at[number];
}

struct level_series *place_series(struct sum *sum, struct sum_input *input, uint64_t process,
                                  struct value_type type)
{
    input->key.len = 0;
    key_add_wide(input, process);
    key_add(input, type.type);
    key_add(input, type.unit);
    uint32_t number = has_failed(sum, input) ? 0 : key_number(input, &sum->series_keys);

    if (number == sum->series.len && !has_failed(sum, input)) {
        struct level_series *added = ARENA_ZEROED(&sum->arena, struct level_series, 1);

        if (added != NULL) {
            list_init(&added->pieces);
            (void)VECTOR_APPEND(&sum->arena, &sum->series, added);
        }
    }
    return has_failed(sum, input) ? NULL : sum->series.at[number];
}
