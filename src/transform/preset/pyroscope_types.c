/* The push API lets the sender choose the name that starts a profile type. These are the names and
 * types that Pyroscope's own clients use, and so those that dashboards ask for. */
#include "profile/semconv.h"
#include "profile/unit.h"
#include "transform/attributes.h"
#include "transform/enrich/enrich.h"
#include "transform/levels.h"
#include "transform/preset/steps.h"

static const struct change_kind retyped = {
    .class = CHANGE_SHAPED,
    .name = "pyroscope_push_type",
    .sentence = "profiles were given the sample type and period that Pyroscope's clients use"};

static const struct change_kind unthreaded = {
    .class = CHANGE_SHAPED,
    .name = "pyroscope_push_threads",
    .sentence = "samples lost a thread name that Pyroscope's clients do not send"};

/* What the naming of one scope's Profiles depends on. */
struct naming {
    struct profiles *profiles;
    bool from_java_sdk; /* Pyroscope has types of its own for what that SDK records. */
    bool has_cpu_time, has_wall_time;
};

static struct slice type_of(const struct naming *naming, const struct profile *profile)
{
    return profiles_string(naming->profiles, profile->sample_type.type);
}

static int64_t nanoseconds_in(const struct naming *naming, struct value_type type)
{
    return unit_nanoseconds(profiles_string(naming->profiles, type.unit));
}

static bool has_period_type(const struct naming *naming, const struct profile *profile)
{
    return profiles_string(naming->profiles, profile->period_type.type).len > 0;
}

static void set_default_period(const struct naming *naming, struct profile *profile,
                               const char *type, const char *unit)
{
    if (!has_period_type(naming, profile)) {
        value_type_set(naming->profiles, &profile->period_type, type, unit);
    }
}

static void multiply(struct arena *arena, struct profile *profile, int64_t factor)
{
    int64_t *weights = ARENA_ARRAY(arena, int64_t, profile->samples.len);

    for (uint32_t i = 0; weights != NULL && i < profile->samples.len; i++) {
        struct sample *sample = &profile->samples.at[i];

        weights[i] = MIN(MAX(sample_weight(sample), 0), INT64_MAX / factor) * factor;
        sample->values = (struct amounts){.at = &weights[i], .len = 1};
    }
}

/* Dashboards show time, so counts become time unless another Profile has that. `clock` is "cpu" or
 * "wall". */
static void convert_to_time(const struct naming *naming, struct profile *profile, const char *clock,
                            bool has_time)
{
    int64_t period_unit = nanoseconds_in(naming, profile->period_type);
    int64_t factor = nanoseconds_in(naming, profile->sample_type);
    bool has_period =
        period_unit > 0 && profile->period > 0 && profile->period <= MAX_PERIOD / period_unit;

    profile->period = has_period ? profile->period * period_unit : 0;
    value_type_set(naming->profiles, &profile->period_type, clock, "nanoseconds");
    if (factor == 0 &&
        slice_is(profiles_string(naming->profiles, profile->sample_type.unit), "count")) {
        value_type_set(naming->profiles, &profile->sample_type, "samples", "count");
        factor = has_time ? 0 : profile->period;
    }
    if (factor > 0) {
        value_type_set(naming->profiles, &profile->sample_type, clock, "nanoseconds");
        multiply(naming->profiles->arena, profile, factor);
    }
}

static struct slice name_contention(const struct naming *naming, struct profile *profile,
                                    const char *name)
{
    struct slice measure = slice_skip(type_of(naming, profile), strlen(name) + 1);

    profile->sample_type.type = profiles_add_string(naming->profiles, measure);
    set_default_period(naming, profile, naming->from_java_sdk ? name : "contentions", "count");
    return slice_from_string(name);
}

static bool is_wall(struct slice type)
{
    return slice_is(type, "wall") || slice_is(type, "wall_samples");
}

/* Returns the Profile's name, and gives it the types that go with that. */
static struct slice name_by_type(const struct naming *naming, struct profile *profile)
{
    struct slice type = type_of(naming, profile);
    struct slice period = profiles_string(naming->profiles, profile->period_type.type);
    bool counts = nanoseconds_in(naming, profile->sample_type) == 0;

    if (slice_starts_with(type, "mutex_") || slice_starts_with(type, "block_")) {
        return name_contention(naming, profile, type.data[0] == 'm' ? "mutex" : "block");
    }
    if (slice_is(type, "contentions") || slice_is(type, "delay")) {
        set_default_period(naming, profile, "contentions", "count");
        return SLICE("mutex"); /* Nothing in Go's file tells it from a block profile. */
    }
    if (slice_starts_with(type, "alloc_") || slice_starts_with(type, "inuse_") ||
        slice_is(type, "space") || slice_is(type, "objects")) {
        set_default_period(naming, profile, "space", "bytes");
        return SLICE("memory");
    }
    if (is_wall(type) || (names_cpu(type) && counts && is_wall(period))) {
        convert_to_time(naming, profile, "wall", naming->has_wall_time);
        return SLICE("wall");
    }
    if (names_cpu(type) && is_wall(period)) {
        return SLICE("wall"); /* Node's CPU time is a column of its wall profile. */
    }
    if (names_cpu(type) && (period.len == 0 || names_cpu(period))) {
        convert_to_time(naming, profile, "cpu", naming->has_cpu_time);
        return SLICE("process_cpu");
    }
    return period.len > 0 && slice_is(type, "samples") ? period : type;
}

static void name_profile(const struct naming *naming, struct profile *profile,
                         struct changes *changes)
{
    struct profiles *profiles = naming->profiles;
    struct profile before = *profile;
    struct slice name = profiles_attribute_text(profiles, profile->attributes, KEY_PYROSCOPE_NAME);

    /* A name from the sender vouches for its types, but Go's lock profiles have got a prefix. */
    if (name.len == 0 || slice_starts_with(type_of(naming, profile), "mutex_") ||
        slice_starts_with(type_of(naming, profile), "block_")) {
        name = name_by_type(naming, profile);
    }
    if (!has_period_type(naming, profile)) {
        profile->period_type = profile->sample_type;
    }
    struct value_type fitted = {.type = profiles_add_string(profiles, name)};

    value_type_fit(profiles, &fitted);
    value_type_fit(profiles, &profile->sample_type);
    value_type_fit(profiles, &profile->period_type);
    profile->attributes =
        indices_append(profiles->arena, (struct indices){0},
                       attributes_add(profiles, SLICE(KEY_PYROSCOPE_NAME),
                                      value_string(profiles_string(profiles, fitted.type))));
    changes_add(changes, &retyped,
                before.sample_type.type != profile->sample_type.type ||
                    before.period_type.type != profile->period_type.type);
}

/* Pyroscope has the bytes of JFR's allocation events under one type, and their number under
 * another. Each event is one value of a sample. */
static void split_java_allocations(struct profiles *profiles, struct scope *scope, uint32_t index)
{
    struct profile *bytes = &scope->profiles.at[index];
    struct profile objects = *bytes;
    uint32_t count = bytes->samples.len;
    int64_t *events = ARENA_ARRAY(profiles->arena, int64_t, count);

    objects.id = SLICE("");
    objects.samples.at =
        arena_duplicate(profiles->arena, bytes->samples.at, count * sizeof *bytes->samples.at);
    if (events == NULL || objects.samples.at == NULL) {
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        events[i] = objects.samples.at[i].values.len;
        objects.samples.at[i].values = (struct amounts){.at = &events[i], .len = 1};
    }
    value_type_set(profiles, &bytes->sample_type, "alloc_in_new_tlab_bytes", "bytes");
    value_type_set(profiles, &objects.sample_type, "alloc_in_new_tlab_objects", "count");
    (void)VECTOR_APPEND(profiles->arena, &scope->profiles, objects);
}

/* A sum has lost the events, so `aggregate` has counted them in a Profile of their own. */
static void name_java_allocations(const struct naming *naming, struct scope *scope, uint32_t index)
{
    struct profile *profile = &scope->profiles.at[index];
    bool is_sum = key_values_find(&scope->attributes, SLICE(KEY_AGGREGATOR)) != NULL;
    bool is_bytes = slice_is(type_of(naming, profile), "alloc_space");

    if (is_bytes && !is_sum) {
        split_java_allocations(naming->profiles, scope, index);
    } else if (is_bytes) {
        value_type_set(naming->profiles, &profile->sample_type, "alloc_in_new_tlab_bytes", "bytes");
    } else if (slice_is(type_of(naming, profile), "alloc_samples")) {
        value_type_set(naming->profiles, &profile->sample_type, "alloc_in_new_tlab_objects",
                       "count");
    }
}

/* Each value of a label is a series of its own. Pyroscope has none for the threads in the Java
 * SDK's recordings, and none for a thread without a name. */
static void drop_thread_names(const struct naming *naming, struct profile *profile,
                              struct changes *changes)
{
    struct profiles *profiles = naming->profiles;

    VECTOR_FOR_EACH (sample, profile->samples) {
        struct slice name = profiles_attribute_text(profiles, sample->attributes, KEY_THREAD_NAME);
        struct index_list kept = {0};

        if (name.len == 0 ||
            !(naming->from_java_sdk || slice_is(name, ENRICH_THREAD_NAME_FALLBACK))) {
            continue;
        }
        VECTOR_FOR_EACH (index, sample->attributes) {
            if (!slice_is(attribute_key(profiles, *index), KEY_THREAD_NAME)) {
                (void)VECTOR_APPEND(profiles->arena, &kept, *index);
            }
        }
        sample->attributes = (struct indices){.at = kept.at, .len = kept.len};
        changes_add(changes, &unthreaded, 1);
    }
}

static void name_scope(struct naming naming, struct scope *scope, struct changes *changes)
{
    for (uint32_t i = 0; i < scope->profiles.len; i++) {
        const struct profile *profile = &scope->profiles.at[i];
        bool is_time = nanoseconds_in(&naming, profile->sample_type) > 0;

        naming.has_cpu_time |= is_time && names_cpu(type_of(&naming, profile));
        naming.has_wall_time |= is_time && is_wall(type_of(&naming, profile));
        if (naming.from_java_sdk) {
            name_java_allocations(&naming, scope, i);
        }
    }
    VECTOR_FOR_EACH (profile, scope->profiles) {
        name_profile(&naming, profile, changes);
        drop_thread_names(&naming, profile, changes);
    }
}

static bool is_from_client(const struct profiles *profiles, const struct resource *resource)
{
    bool is_named = false;

    VECTOR_FOR_EACH (scope, resource->scopes) {
        VECTOR_FOR_EACH (profile, scope->profiles) {
            is_named |=
                profiles_attribute_text(profiles, profile->attributes, KEY_PYROSCOPE_NAME).len > 0;
        }
    }
    return is_named || resource_text(resource, "pyroscope_spy").len > 0;
}

const bool *pyroscope_name_profiles(struct profiles *profiles, struct changes *changes)
{
    bool *was_pushed = ARENA_ZEROED(profiles->arena, bool, profiles->resources.len + 1);

    for (uint32_t i = 0; was_pushed != NULL && i < profiles->resources.len; i++) {
        struct resource *resource = &profiles->resources.at[i];
        struct naming naming = {.profiles = profiles,
                                .from_java_sdk =
                                    slice_is(resource_text(resource, "pyroscope_spy"), "javaspy")};

        was_pushed[i] = is_from_client(profiles, resource);
        VECTOR_FOR_EACH (scope, resource->scopes) {
            name_scope(naming, scope, changes);
        }
    }
    return was_pushed;
}
