/* Turns the Profiles of a request into addends. */
#include <stdlib.h>

#include "profile/identity.h"
#include "profile/semconv.h"
#include "transform/aggregate/place.h"
#include "transform/aggregate/prefetch.h"
#include "transform/attributes.h"

static const struct change_kind timestamps_dropped = {
    .class = CHANGE_REMOVED,
    .name = "aggregate_timestamps",
    .sentence = "samples lost their timestamps in a sum; their weight stays"};
static const struct change_kind links_dropped = {.class = CHANGE_REMOVED,
                                                 .name = "aggregate_links",
                                                 .sentence =
                                                     "samples lost their link to a span in a sum"};
static const struct change_kind allocations_counted = {
    .class = CHANGE_SHAPED,
    .name = "aggregate_alloc_samples",
    .sentence = "profiles of Pyroscope's Java SDK got the number of their allocations as a type of "
                "its own"};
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
            *verdict = sum_rules_drop(input->rules, attribute_key(profiles, i)) ? DROPPED : KEPT;
        }
        input->is_dropped[i] = *verdict == DROPPED;
    }
    return STATUS_OK;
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
    *added =
        (struct summed_sample){.stack = sample.stack,
                               .link = sample.link,
                               .attributes = intern_copy_indices(&sum->arena, sample.attributes)};
    index_set_intern(&profile->by_identity, hash, same_sample, &probe, profile->samples.len - 1);
    return added;
}

/* A sample in the sum's numbering. Its attributes are in the input's `key`, which may move. */
struct identity {
    uint32_t stack, link, first_attribute, attribute_count;
};

static struct sample sample_of(const struct sum_input *input, struct identity identity)
{
    const uint32_t *attributes =
        identity.attribute_count > 0 ? input->key.at + identity.first_attribute : NULL;

    return (struct sample){.stack = identity.stack,
                           .link = identity.link,
                           .attributes = {.at = attributes, .len = identity.attribute_count}};
}

static void identify_samples(struct sum_input *input, const struct profile *profile,
                             struct identity *identities, uint32_t *hashes)
{
    uint64_t attributes = 0;
    uint64_t links = 0;
    uint64_t timed = 0;

    input->key.len = 0;
    for (uint32_t i = 0; i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];
        struct identity *identity = &identities[i];

        *identity = (struct identity){
            .stack = intern_stack(&input->interner, sample->stack),
            .link = input->rules->drops_links ? 0 : intern_link(&input->interner, sample->link),
            .first_attribute = input->key.len};
        identity->attribute_count = place_attributes(input, sample->attributes).len;
        struct sample placed = sample_of(input, *identity);

        hashes[i] = (uint32_t)sample_hash(&placed);
        attributes += sample->attributes.len - identity->attribute_count;
        links += sample->link != 0 && identity->link == 0;
        timed += sample->timestamps.len > 0;
    }
    changes_add(input->changes, &sum_attributes_dropped, attributes);
    changes_add(input->changes, &links_dropped, links);
    changes_add(input->changes, &timestamps_dropped, timed);
}

static void fill_terms(struct sum *sum, struct sum_input *input, const struct profile *profile,
                       struct addend *addend)
{
    SCRATCH_ARENA(scratch, input->scratch);
    struct identity *identities = ARENA_ARRAY(&scratch, struct identity, addend->len);
    uint32_t *guesses = prefetch_new_guesses(&scratch, addend->len);
    struct summed_profile *summed = addend->profile;

    arena_fail(input->scratch, scratch.failure);
    if (has_failed(sum, input)) {
        return;
    }
    identify_samples(input, profile, identities, guesses);
    prefetch_guess(&summed->by_identity, guesses, addend->len, summed->samples.at, sizeof(void *));
    for (uint32_t i = 0; i < addend->len && !has_failed(sum, input); i++) {
        if (summed->samples.len > 0) {
            prefetch_bytes(slice_of(summed->samples.at[guesses[i + PREFETCH_AHEAD]],
                                    sizeof(struct summed_sample)));
        }
        addend->terms[i] =
            (struct term){.sample = find_sample(sum, summed, sample_of(input, identities[i])),
                          .weight = sample_weight(&profile->samples.at[i])};
    }
}

/* NULL, with the failure in the sum's arena, if memory is short. */
static struct addend *add_addend(struct sum *sum, const struct profile *profile,
                                 struct list *addends)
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
    list_append(addends, &addend->link);
    return addend;
}

/* Two pieces of a snapshot may differ only in what the sum leaves out, such as their threads. */
static uint64_t hash_content(const struct sum_input *input, const struct profile *profile,
                             const struct addend *addend)
{
    const struct attribute *attributes = input->profiles->dictionary.attributes.at;
    uint64_t content = 0;

    for (uint32_t i = 0; i < addend->len; i++) {
        uint64_t left_out = 0;

        VECTOR_FOR_EACH (index, profile->samples.at[i].attributes) {
            left_out += input->is_dropped[*index] ? value_hash(&attributes[*index].value) : 0;
        }
        content += hash_mix(left_out, (uintptr_t)addend->terms[i].sample);
    }
    return content;
}

/* Pyroscope shows how many allocations its Java SDK has recorded, which only the timestamps tell.
 */
static bool has_java_allocations(const struct profiles *profiles, const struct profile_cursor *at)
{
    return at->profile->samples.len > 0 && at->profile->samples.at[0].timestamps.len > 0 &&
           slice_is(profiles_string(profiles, at->profile->sample_type.type), "alloc_space") &&
           slice_is(resource_text(at->resource, "pyroscope_spy"), "javaspy");
}

static void count_allocations(struct sum *sum, struct sum_input *input, const struct place *place,
                              const struct profile *profile, struct list *addends)
{
    const struct addend *bytes = ADDEND_OF(addends->prev);
    struct addend *addend = add_addend(sum, profile, addends);
    struct value_type type = {.type = intern_text(&sum->target, SLICE("alloc_samples")),
                              .unit = intern_text(&sum->target, SLICE("count"))};

    if (addend == NULL) {
        return;
    }
    addend->profile = place_profile(sum, input, place, profile, type);
    for (uint32_t i = 0; i < addend->len && !has_failed(sum, input); i++) {
        const struct summed_sample *same = bytes->terms[i].sample;
        struct sample identity = {
            .stack = same->stack, .link = same->link, .attributes = same->attributes};

        addend->terms[i] = (struct term){.sample = find_sample(sum, addend->profile, identity),
                                         .weight = profile->samples.at[i].timestamps.len};
    }
    changes_add(input->changes, &allocations_counted, 1);
}

static void stage_profile(struct sum *sum, struct sum_input *input, const struct profile_cursor *at,
                          struct place place, struct list *addends)
{
    const struct profiles *profiles = input->profiles;
    const struct profile *profile = at->profile;
    struct addend *addend = add_addend(sum, profile, addends);
    struct value_type type = intern_type(&input->interner, profile->sample_type);

    if (addend == NULL) {
        return;
    }
    if (!is_opaque(profile) &&
        sample_type_is_level(profiles_string(profiles, profile->sample_type.type))) {
        uint64_t process = levels_process_key(input->owner, at->scope);

        addend->series = place_series(sum, input, process, type);
        place.adds_levels = !input->rules->is_partial;
        if (input->rules->is_partial) {
            place.scope = place_scope(sum, input, place.resource, at->scope, (int64_t)process);
        }
    }
    addend->profile = place_profile(sum, input, &place, profile, type);
    fill_terms(sum, input, profile, addend);
    if (has_failed(sum, input)) {
        return;
    }
    if (addend->series != NULL) {
        addend->content = hash_content(input, profile, addend);
    } else if (has_java_allocations(profiles, at)) {
        count_allocations(sum, input, &place, profile, addends);
    }
    changes_add(input->changes, &payloads_dropped, profile->payload.len > 0 && !is_opaque(profile));
}

static void stage_resource(struct sum *sum, struct sum_input *input, struct resource *resource,
                           struct list *addends)
{
    struct profile_cursor at = {.resource = resource};
    struct place place = {.resource = place_resource(sum, input, resource)};

    input->owner = levels_owner(resource, input->sender);
    for (uint32_t i = 0; i < resource->scopes.len && !has_failed(sum, input); i++) {
        at.scope = &resource->scopes.at[i];
        place.scope = place_scope(sum, input, place.resource, at.scope, input->rules->source);
        for (uint32_t j = 0; j < at.scope->profiles.len && !has_failed(sum, input); j++) {
            at.profile = &at.scope->profiles.at[j];
            stage_profile(sum, input, &at, place, addends);
        }
    }
}

enum status sum_stage(struct sum *sum, struct sum_input *input, struct indices resources,
                      struct list *addends, struct error *err)
{
    interner_use(&input->interner, &sum->target);
    if (resources.len == input->profiles->resources.len) {
        prefetch_intern_all(&input->interner);
    }
    for (uint32_t i = 0; i < resources.len && !has_failed(sum, input); i++) {
        stage_resource(sum, input, &input->profiles->resources.at[resources.at[i]], addends);
    }
    arena_fail(&sum->arena, input->scratch->failure);
    return arena_check(&sum->arena, err);
}
