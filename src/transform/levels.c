#include "transform/levels.h"

#include "base/hash.h"
#include "base/number.h"
#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/sample_key.h"

static const struct change_kind earlier_dropped = {
    .class = CHANGE_SHAPED,
    .name = "earlier_levels",
    .sentence =
        "snapshots of a level, such as the memory in use, gave way to their process's latest"};

/* When a snapshot was taken. Those without a time are in the order of their requests. */
struct moment {
    uint64_t time;
    uint32_t request;
};

struct snapshot {
    uint64_t series_key;  /* Of its process and sample type. */
    uint64_t content_key; /* Of its series, moment and stacks. */
    struct moment moment;
    uint32_t total; /* Its sample type's index in the totals. */
    int64_t weight;
    /* `series` is the first snapshot with this series_key, and holds `latest` for all of them.
     * `original` is the first with this content_key, and holds `last_copy`. */
    uint32_t series, original;
    struct moment latest;
    uint32_t last_copy;
};

bool sample_type_is_level(struct slice type)
{
    /* Go's own come first. The others are the live heap, as Node.js's and Datadog's profilers name
     * it. */
    static const char *const names[] = {"goroutine",    "goroutines",        "goroutineleak",
                                        "threadcreate", "objects",           "space",
                                        "heap-space",   "heap-live-samples", "heap-live-size"};

    return SLICE_ANY(type, slice_is, names) || slice_starts_with(type, "inuse_") ||
           slice_starts_with(type, "inuse-");
}

static bool is_level(const struct profiles *profiles, const struct profile *profile)
{
    return sample_type_is_level(profiles_string(profiles, profile->sample_type.type));
}

bool profiles_have_levels(const struct profiles *profiles)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (is_level(profiles, at.profile)) {
            return true;
        }
    }
    return false;
}

static bool has_attribute(const struct resource *resource, const char *key)
{
    return !value_is_blank(key_values_find(&resource->attributes, slice_from_string(key)));
}

static bool is_identifying(struct slice key)
{
    static const char *const keys[] = {
        KEY_SERVICE_NAMESPACE, KEY_SERVICE_NAME, KEY_SERVICE_INSTANCE_ID, KEY_HOST_ID,
        KEY_HOST_NAME,         KEY_CONTAINER_ID, KEY_PROCESS_PID};

    return SLICE_ANY(key, slice_is, keys);
}

/* A resource that names its instance or container may change its other attributes and stay the same
 * process. For any other resource, all that is known of it has to agree. */
static uint64_t process_key(const struct resource *resource, uint64_t sender)
{
    bool named = has_attribute(resource, KEY_SERVICE_INSTANCE_ID) ||
                 has_attribute(resource, KEY_CONTAINER_ID);
    bool has_host = named || has_attribute(resource, KEY_HOST_ID) ||
                    has_attribute(resource, KEY_HOST_NAME) ||
                    has_attribute(resource, KEY_K8S_POD_UID);
    uint64_t sum = has_host ? 0 : sender; /* A sum, since the order of attributes means nothing. */

    VECTOR_FOR_EACH (pair, resource->attributes) {
        if (!named || is_identifying(pair->key)) {
            sum += hash_mix(hash_bytes(pair->key), value_hash(&pair->value));
        }
    }
    return sum;
}

struct level_owner levels_owner(const struct resource *resource, uint64_t sender)
{
    return (struct level_owner){.with_sender = process_key(resource, sender),
                                .without_sender = process_key(resource, 0)};
}

uint64_t levels_process_key(struct level_owner owner, const struct scope *scope)
{
    const struct value *source = key_values_find(&scope->attributes, SLICE(KEY_AGGREGATOR));

    return source != NULL ? owner.without_sender + value_hash(source) : owner.with_sender;
}

static bool is_before(struct moment a, struct moment b)
{
    return a.time != b.time ? a.time < b.time : a.request < b.request;
}

/* same_series() and same_content() compare with the newest snapshot's key. */

static bool same_series(const void *sought, uint32_t index)
{
    const struct levels *levels = sought;
    const struct snapshot *all = levels->snapshots.at;

    return all[index].series_key == all[levels->snapshots.len - 1].series_key;
}

static bool same_content(const void *sought, uint32_t index)
{
    const struct levels *levels = sought;
    const struct snapshot *all = levels->snapshots.at;

    return all[index].content_key == all[levels->snapshots.len - 1].content_key;
}

static void add_snapshot(struct levels *levels, struct snapshot snapshot)
{
    uint32_t number = levels->snapshots.len;

    if (!VECTOR_APPEND(levels->arena, &levels->snapshots, snapshot)) {
        return;
    }
    struct snapshot *all = levels->snapshots.at;
    uint32_t series =
        index_set_intern(&levels->by_series, snapshot.series_key, same_series, levels, number);
    uint32_t original =
        index_set_intern(&levels->by_content, snapshot.content_key, same_content, levels, number);

    all[number].series = series;
    all[number].original = original;
    all[original].last_copy = number;
    if (is_before(all[series].latest, snapshot.moment)) {
        all[series].latest = snapshot.moment;
    }
}

/* Profiles of one moment with different stacks are the pieces of a snapshot that was split, and
 * all count. Those with the same stacks are a snapshot that was sent again. */
static bool counts(const struct levels *levels, uint32_t number)
{
    const struct snapshot *all = levels->snapshots.at;

    return !is_before(all[number].moment, all[all[number].series].latest) &&
           all[all[number].original].last_copy == number;
}

static struct snapshot describe(const struct levels *levels, const struct sample_keys *keys,
                                const struct profile *profile, uint64_t process, uint32_t total)
{
    struct snapshot snapshot = {
        .series_key = hash_mix(process, total),
        .moment = {.time = profile->time, .request = profile->time == 0 ? levels->requests : 0},
        .total = total,
        .weight = profile_weight(profile),
    };

    snapshot.content_key =
        hash_mix(hash_mix(snapshot.series_key, snapshot.moment.time), snapshot.moment.request);
    VECTOR_FOR_EACH (sample, profile->samples) {
        snapshot.content_key += sample_key(keys, profile, sample);
    }
    return snapshot;
}

void levels_init(struct levels *levels, struct arena *arena)
{
    *levels = (struct levels){
        .arena = arena, .totals.arena = arena, .by_series.arena = arena, .by_content.arena = arena};
}

static void note_profiles(struct levels *levels, const struct profiles *profiles,
                          const struct sample_keys *keys, uint64_t sender)
{
    const struct resource *resource = NULL;
    struct level_owner owner = {0};

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        uint32_t total = totals_add_profile(&levels->totals, profiles, at.profile);

        if (at.resource != resource) {
            resource = at.resource;
            owner = levels_owner(resource, sender + profiles->vdso_address);
        }
        if (total != INDEX_NONE && is_level(profiles, at.profile)) {
            uint64_t process = levels_process_key(owner, at.scope);

            add_snapshot(levels, describe(levels, keys, at.profile, process, total));
        }
    }
}

uint32_t levels_note(struct levels *levels, const struct profiles *profiles, uint64_t sender)
{
    uint32_t first = levels->snapshots.len;
    struct sample_keys keys;

    levels->requests++;
    SCRATCH_ARENA(scratch, levels->arena);
    if (!profiles_have_levels(profiles)) {
        totals_add(&levels->totals, profiles);
    } else if (sample_keys_init(&keys, profiles, &scratch)) {
        note_profiles(levels, profiles, &keys, sender);
    } else {
        arena_fail(levels->arena, scratch.failure);
    }
    return first;
}

/* `next` is the number of the next snapshot, and moves on. False if the scope is left empty. */
static bool drop_from_scope(const struct levels *levels, uint32_t *next,
                            const struct profiles *profiles, struct scope *scope,
                            struct changes *changes)
{
    uint32_t before = scope->profiles.len;

    KEEP_IF(profile, scope->profiles, !is_level(profiles, profile) || counts(levels, (*next)++));
    changes_add(changes, &earlier_dropped, before - scope->profiles.len);
    return scope->profiles.len > 0 || before == 0;
}

/* False if the resource is left empty. */
static bool drop_from_resource(const struct levels *levels, uint32_t *next,
                               const struct profiles *profiles, struct resource *resource,
                               struct changes *changes)
{
    uint32_t before = resource->scopes.len;

    KEEP_IF(scope, resource->scopes, drop_from_scope(levels, next, profiles, scope, changes));
    return resource->scopes.len > 0 || before == 0;
}

void levels_drop_earlier(const struct levels *levels, uint32_t noted, struct profiles *profiles,
                         struct changes *changes)
{
    KEEP_IF(resource, profiles->resources,
            drop_from_resource(levels, &noted, profiles, resource, changes));
}

const struct totals *levels_totals(struct levels *levels)
{
    VECTOR_FOR_EACH (snapshot, levels->snapshots) {
        levels->totals.at[snapshot->total].weight = 0;
    }
    for (uint32_t i = 0; i < levels->snapshots.len; i++) {
        const struct snapshot *snapshot = &levels->snapshots.at[i];
        int64_t *weight = &levels->totals.at[snapshot->total].weight;

        *weight = saturating_add(*weight, counts(levels, i) ? snapshot->weight : 0);
    }
    return &levels->totals;
}
