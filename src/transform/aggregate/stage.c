/* Finds the place in a sum of each Profile and sample of a request.
 *
 * Resources, scopes and Profiles are found by a key: a list of numbers, of which the last are the
 * sorted attributes that stay. */
#include <stdlib.h>

#include "profile/identity.h"
#include "profile/semconv.h"
#include "transform/aggregate/sum_internal.h"
#include "transform/attributes.h"
#include "transform/levels.h"

/* Pyroscope refuses a profile from outside these bounds. Such profiles are summed apart from the
 * others, so that one wrong clock or old file does not cost every replica's data. */
#define MAX_AGE (3600 * SECOND)
#define MAX_LEAD (600 * SECOND)

enum era { ERA_PRESENT, ERA_PAST, ERA_FUTURE };

static const struct change_kind attributes_dropped = {
    .class = CHANGE_REMOVED,
    .name = "aggregate_attributes",
    .sentence = "attributes, such as those that name an instance, were left out of a sum"};
static const struct change_kind timestamps_dropped = {
    .class = CHANGE_REMOVED,
    .name = "aggregate_timestamps",
    .sentence = "samples lost their timestamps in a sum; their weight stays"};
static const struct change_kind links_dropped = {.class = CHANGE_REMOVED,
                                                 .name = "aggregate_links",
                                                 .sentence =
                                                     "samples lost their link to a span in a sum"};
static const struct change_kind payloads_dropped = {
    .class = CHANGE_REMOVED,
    .name = "aggregate_payloads",
    .sentence = "original payloads were left out, since a sum has no one original"};

enum status sum_input_prepare(struct sum_input *input, struct error *err)
{
    const struct profiles *profiles = input->profiles;
    uint32_t count = profiles->dictionary.attributes.len;
    enum { UNKNOWN, KEPT, DROPPED };
    uint8_t *by_key = ARENA_ZEROED(input->scratch, uint8_t, profiles->dictionary.strings.len);

    interner_init(&input->interner, profiles, input->scratch);
    input->is_dropped = ARENA_ZEROED(input->scratch, bool, count);
    if (arena_check(input->scratch, err) != STATUS_OK) {
        return err->status;
    }
    for (uint32_t i = 1; i < count; i++) {
        uint8_t *verdict = &by_key[profiles->dictionary.attributes.at[i].key];

        if (*verdict == UNKNOWN) {
            struct slice key = attribute_key(profiles, i);

            *verdict = slice_is(key, KEY_LEVEL_SOURCE) || sum_rules_drop(input->rules, key)
                           ? DROPPED
                           : KEPT;
        }
        input->is_dropped[i] = *verdict == DROPPED;
    }
    return STATUS_OK;
}

static bool has_failed(const struct sum *sum, const struct sum_input *input)
{
    return sum->arena.failure != STATUS_OK || input->scratch->failure != STATUS_OK;
}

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
    changes_add(input->changes, &attributes_dropped, pairs->len - (input->key.len - first));
    return key_sort_attributes(input, first);
}

static void key_add_attributes(struct sum_input *input, struct indices attributes)
{
    VECTOR_FOR_EACH (index, attributes) {
        if (!input->is_dropped[*index]) {
            key_add(input, intern_attribute(&input->interner, *index));
        }
    }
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

static struct indices own_indices(struct sum *sum, struct indices list)
{
    list.at = arena_duplicate(&sum->arena, list.at, list.len * sizeof *list.at);
    return list.at != NULL ? list : (struct indices){0};
}

static struct key_values pairs_of(struct sum *sum, struct indices attributes)
{
    const struct profiles *model = &sum->target.profiles;
    struct key_values pairs = {0};

    VECTOR_FOR_EACH (index, attributes) {
        struct key_value pair = {.key = attribute_key(model, *index),
                                 .value = model->dictionary.attributes.at[*index].value};

        (void)VECTOR_APPEND(&sum->arena, &pairs, pair);
    }
    return pairs;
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

static uint32_t find_resource(struct sum *sum, struct sum_input *input,
                              const struct resource *resource)
{
    struct profiles *model = &sum->target.profiles;

    input->key.len = 0;
    key_add(input, intern_text(&sum->target, resource->schema_url));
    struct indices attributes = key_add_pairs(input, &resource->attributes);
    uint32_t number = has_failed(sum, input) ? 0 : key_number(input, &sum->resource_keys);

    if (number == model->resources.len && !has_failed(sum, input)) {
        struct resource added = {.attributes = pairs_of(sum, attributes),
                                 .dropped_attributes = resource->dropped_attributes,
                                 .schema_url = own_text(sum, resource->schema_url)};

        copy_entities(sum, input->rules, resource, &added);
        (void)VECTOR_APPEND(&sum->arena, &model->resources, added);
    }
    return number;
}

/* Where in the sum a request's Profiles go, and whose they are. */
struct place {
    struct level_owner owner;
    uint32_t resource, scope;
};

/* Returns its position in its resource. */
static uint32_t find_scope(struct sum *sum, struct sum_input *input, uint32_t resource,
                           const struct scope *scope)
{
    struct resource *parent = &sum->target.profiles.resources.at[resource];

    input->key.len = 0;
    key_add(input, resource);
    key_add(input, intern_text(&sum->target, scope->name));
    key_add(input, intern_text(&sum->target, scope->version));
    key_add(input, intern_text(&sum->target, scope->schema_url));
    struct indices attributes = key_add_pairs(input, &scope->attributes);
    uint32_t number = has_failed(sum, input) ? 0 : key_number(input, &sum->scope_keys);

    if (number == sum->scopes.len && !has_failed(sum, input)) {
        struct scope added = {.name = own_text(sum, scope->name),
                              .version = own_text(sum, scope->version),
                              .attributes = pairs_of(sum, attributes),
                              .dropped_attributes = scope->dropped_attributes,
                              .schema_url = own_text(sum, scope->schema_url)};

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

static struct value_type intern_type(struct interner *interner, struct value_type type)
{
    type.type = intern_string(interner, type.type);
    type.unit = intern_string(interner, type.unit);
    return type;
}

/* A Profile that has nothing but its original payload cannot be summed, and passes as it is. */
static bool is_opaque(const struct profile *profile)
{
    return profile->samples.len == 0 && profile->payload.len > 0;
}

static void add_profile(struct sum *sum, const struct place *place, struct profile head,
                        const struct profile *original)
{
    struct summed_profile *added = ARENA_ARRAY(&sum->arena, struct summed_profile, 1);

    head.attributes = own_indices(sum, head.attributes);
    if (is_opaque(original)) {
        head.id = arena_copy(&sum->arena, original->id);
        head.payload_format = arena_copy(&sum->arena, original->payload_format);
        head.payload = arena_copy(&sum->arena, original->payload);
    }
    if (added != NULL) {
        *added = (struct summed_profile){.resource = place->resource,
                                         .scope = place->scope,
                                         .head = head,
                                         .by_identity.arena = &sum->arena};
        (void)VECTOR_APPEND(&sum->arena, &sum->profiles, added);
    }
}

/* `source` is an attribute to add, or 0. NULL if memory is short. */
static struct summed_profile *find_profile(struct sum *sum, struct sum_input *input,
                                           const struct place *place, const struct profile *profile,
                                           uint32_t source)
{
    struct profile head = {.sample_type = intern_type(&input->interner, profile->sample_type),
                           .period_type = intern_type(&input->interner, profile->period_type),
                           .period = profile->period,
                           .dropped_attributes = profile->dropped_attributes};

    input->key.len = 0;
    key_add(input, place->resource);
    key_add(input, place->scope);
    key_add(input, head.sample_type.type);
    key_add(input, head.sample_type.unit);
    key_add(input, head.period_type.type);
    key_add(input, head.period_type.unit);
    key_add_wide(input, (uint64_t)head.period);
    key_add(input, era_of(profile, input->now));
    key_add(input, is_opaque(profile) ? sum->profiles.len : INDEX_NONE);
    uint32_t first = input->key.len;

    key_add_attributes(input, profile->attributes);
    changes_add(input->changes, &attributes_dropped,
                profile->attributes.len - (input->key.len - first));
    if (source != 0) {
        key_add(input, source);
    }
    head.attributes = key_sort_attributes(input, first);
    uint32_t number = has_failed(sum, input) ? 0 : key_number(input, &sum->profile_keys);

    if (number == sum->profiles.len && !has_failed(sum, input)) {
        add_profile(sum, place, head, profile);
    }
    return has_failed(sum, input) ? NULL : sum->profiles.at[number];
}

/* NULL if memory is short. */
static struct level_series *find_series(struct sum *sum, struct sum_input *input, uint64_t process,
                                        struct value_type type)
{
    input->key.len = 0;
    key_add_wide(input, process);
    key_add(input, intern_string(&input->interner, type.type));
    key_add(input, intern_string(&input->interner, type.unit));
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

struct sample_probe {
    const struct summed_profile *profile;
    struct sample sample;
};

static bool same_sample(const void *sought, uint32_t index)
{
    const struct sample_probe *probe = sought;
    const struct summed_sample *known = probe->profile->samples.at[index];

    return known->stack == probe->sample.stack && known->link == probe->sample.link &&
           indices_equal(known->attributes, probe->sample.attributes);
}

/* `sample` is in the sum's numbering. NULL if memory is short. */
static struct summed_sample *find_sample(struct sum *sum, struct summed_profile *profile,
                                         struct sample sample)
{
    const struct sample_probe probe = {.profile = profile, .sample = sample};
    uint64_t hash = sample_hash(&sample);
    uint32_t found = index_set_find(&profile->by_identity, hash, same_sample, &probe);

    if (found != INDEX_NONE) {
        return profile->samples.at[found];
    }
    struct summed_sample *added = ARENA_ARRAY(&sum->arena, struct summed_sample, 1);

    if (added == NULL || !VECTOR_APPEND(&sum->arena, &profile->samples, added)) {
        return NULL;
    }
    *added = (struct summed_sample){.stack = sample.stack,
                                    .link = sample.link,
                                    .attributes = own_indices(sum, sample.attributes)};
    index_set_intern(&profile->by_identity, hash, same_sample, &probe, profile->samples.len - 1);
    return added;
}

static void fill_terms(struct sum *sum, struct sum_input *input, const struct profile *profile,
                       struct addend *addend)
{
    uint64_t attributes = 0;
    uint64_t links = 0;
    uint64_t timed = 0;

    for (uint32_t i = 0; i < addend->len && !has_failed(sum, input); i++) {
        const struct sample *sample = &profile->samples.at[i];
        struct sample identity = {
            .stack = intern_stack(&input->interner, sample->stack),
            .link = input->rules->drops_links ? 0 : intern_link(&input->interner, sample->link)};

        input->key.len = 0;
        key_add_attributes(input, sample->attributes);
        identity.attributes = key_sort_attributes(input, 0);
        addend->terms[i] = (struct term){.sample = find_sample(sum, addend->profile, identity),
                                         .weight = sample_weight(sample)};
        addend->content += hash_mix(0, (uintptr_t)addend->terms[i].sample);
        attributes += sample->attributes.len - identity.attributes.len;
        links += sample->link != 0 && identity.link == 0;
        timed += sample->timestamps.len > 0;
    }
    changes_add(input->changes, &attributes_dropped, attributes);
    changes_add(input->changes, &links_dropped, links);
    changes_add(input->changes, &timestamps_dropped, timed);
}

/* NULL, with the failure in the sum's arena, if memory is short. */
static struct addend *addend_new(struct sum *sum, const struct profile *profile)
{
    size_t size = addend_size(profile->samples.len);
    enum status status = meter_charge(sum->arena.meter, size);
    struct addend *addend = status == STATUS_OK ? malloc(size) : NULL;

    if (addend == NULL) {
        meter_refund(sum->arena.meter, status == STATUS_OK ? size : 0);
        arena_fail(&sum->arena, status == STATUS_OK ? STATUS_NO_MEMORY : status);
        return NULL;
    }
    *addend = (struct addend){
        .time = profile->time, .duration = profile->duration, .len = profile->samples.len};
    return addend;
}

static void stage_profile(struct sum *sum, struct sum_input *input, const struct place *place,
                          const struct profile *profile, struct list *addends)
{
    const struct profiles *profiles = input->profiles;
    struct addend *addend = addend_new(sum, profile);
    uint32_t source = 0;

    if (addend == NULL) {
        return;
    }
    list_append(addends, &addend->link);
    if (!is_opaque(profile) &&
        sample_type_is_level(profiles_string(profiles, profile->sample_type.type))) {
        uint64_t process = levels_process_key(place->owner, profiles, profile);

        addend->series = find_series(sum, input, process, profile->sample_type);
        source = intern_pair(
            &sum->target, SLICE(KEY_LEVEL_SOURCE),
            value_int(input->rules->is_partial ? (int64_t)process : input->rules->source));
    }
    addend->profile = find_profile(sum, input, place, profile, source);
    fill_terms(sum, input, profile, addend);
    changes_add(input->changes, &payloads_dropped, profile->payload.len > 0 && !is_opaque(profile));
}

static void stage_resource(struct sum *sum, struct sum_input *input,
                           const struct resource *resource, struct list *addends)
{
    struct place place = {.owner = levels_owner(input->profiles, resource, input->sender),
                          .resource = find_resource(sum, input, resource)};

    for (uint32_t i = 0; i < resource->scopes.len && !has_failed(sum, input); i++) {
        const struct scope *scope = &resource->scopes.at[i];

        place.scope = find_scope(sum, input, place.resource, scope);
        for (uint32_t j = 0; j < scope->profiles.len && !has_failed(sum, input); j++) {
            stage_profile(sum, input, &place, &scope->profiles.at[j], addends);
        }
    }
}

enum status sum_stage(struct sum *sum, struct sum_input *input, struct indices resources,
                      struct list *addends, struct error *err)
{
    interner_use(&input->interner, &sum->target);
    for (uint32_t i = 0; i < resources.len && !has_failed(sum, input); i++) {
        stage_resource(sum, input, &input->profiles->resources.at[resources.at[i]], addends);
    }
    arena_fail(&sum->arena, input->scratch->failure);
    return arena_check(&sum->arena, err);
}
