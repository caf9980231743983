#include "codec/jfr/samples.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"

static const struct {
    const char *type, *unit;
} measures[JFR_MEASURE_COUNT] = {
    [JFR_CPU_TIME] = {"cpu", "nanoseconds"},
    [JFR_CPU_SAMPLES] = {"samples", "count"},
    [JFR_COUNTER] = {NULL, "count"},
    [JFR_WALL_TIME] = {"wall", "nanoseconds"},
    [JFR_WALL_SAMPLES] = {"wall_samples", "count"},
    [JFR_ALLOCATED] = {"alloc_space", "bytes"},
    [JFR_IN_USE] = {"inuse_space", "bytes"},
    [JFR_MUTEX_DELAY] = {"mutex_delay", "nanoseconds"},
    [JFR_MUTEX_CONTENTIONS] = {"mutex_contentions", "count"},
    [JFR_BLOCK_DELAY] = {"block_delay", "nanoseconds"},
    [JFR_BLOCK_CONTENTIONS] = {"block_contentions", "count"},
    [JFR_NATIVE_SAMPLES] = {"native_samples", "count"},
};

enum { MIN_TABLE_LEN = 4 * JFR_QUEUE_LEN, MAX_TABLE_LEN = 1 << 18 };

struct known_sample {
    struct jfr_sample_key key; /* Its type is NULL in an entry that is free. */
    uint32_t sample;
    int64_t sum; /* Of the events that keep no time. */
};

static uint64_t hash_of(struct jfr_sample_key key)
{
    return hash_mix(hash_mix(key.measure + key.type->id, key.thread), key.stack);
}

/* The key's entry, or the free one that it is to have. */
ALWAYS_INLINE struct known_sample *entry_of(const struct jfr_samples *samples,
                                            struct jfr_sample_key key, uint64_t hash)
{
    for (;; hash++) {
        struct known_sample *entry = &samples->table[hash & (samples->table_len - 1)];

        if (entry->key.type == NULL ||
            (entry->key.stack == key.stack && entry->key.thread == key.thread &&
             entry->key.type == key.type && entry->key.measure == key.measure)) {
            return entry;
        }
    }
}

static void add_sums(struct jfr_samples *samples)
{
    for (size_t i = 0; i < samples->table_len; i++) {
        if (samples->table[i].sum != 0) {
            builder_add_to(samples->stacks.builder, samples->table[i].sample, samples->table[i].sum,
                           0);
        }
    }
}

/* Keeps half of the table free, even if all events of the next queue are new. At its largest, the
 * table starts again. */
static void make_room(struct jfr_samples *samples)
{
    const struct known_sample *old = samples->table;
    size_t old_len = samples->table_len;

    if (samples->known + JFR_QUEUE_LEN <= old_len / 2) {
        return;
    }
    if (old_len == MAX_TABLE_LEN) {
        add_sums(samples);
        memset(samples->table, 0, old_len * sizeof *old);
        samples->known = 0;
        return;
    }
    size_t len = MAX(2 * old_len, MIN_TABLE_LEN);
    struct known_sample *table = ARENA_ZEROED(samples->chunk->arena, struct known_sample, len);

    if (table == NULL) {
        return;
    }
    samples->table = table;
    samples->table_len = len;
    for (size_t i = 0; i < old_len; i++) {
        if (old[i].key.type != NULL) {
            *entry_of(samples, old[i].key, hash_of(old[i].key)) = old[i];
        }
    }
}

void jfr_samples_init(struct jfr_samples *samples, struct jfr_chunk *chunk,
                      const struct jfr_settings *settings, struct jfr_contexts *contexts,
                      uint32_t resource)
{
    *samples = (struct jfr_samples){
        .chunk = chunk,
        .settings = settings,
        .contexts = contexts,
        .stacks = {.chunk = chunk, .builder = contexts->builder, .libraries = &contexts->libraries},
        .resource = resource};
    make_room(samples);
}

static void set_period(struct builder *builder, uint32_t profile, struct slice type, int64_t period)
{
    if (period > 0) {
        builder_set_period(builder, profile, type, SLICE("nanoseconds"), period);
    }
}

static uint32_t open_profile(struct jfr_samples *samples, enum jfr_measure measure)
{
    struct builder *builder = samples->stacks.builder;
    const struct jfr_settings *settings = samples->settings;
    const struct jfr_header *header = &samples->chunk->header;
    struct slice type = measure == JFR_COUNTER
                            ? arena_printf(builder->profiles->arena, "%s", settings->event)
                            : slice_from_string(measures[measure].type);
    uint32_t number = builder_profile(builder, samples->resource, type,
                                      slice_from_string(measures[measure].unit));
    struct profile *profile = builder_get_profile(builder, number);

    if (profile == NULL) {
        return number;
    }
    uint64_t end = MAX(saturating_add_u64(profile->time, profile->duration),
                       saturating_add_u64(header->start, header->duration));

    profile->time = profile->time != 0 ? MIN(profile->time, header->start) : header->start;
    profile->duration = end - profile->time;
    if (measure == JFR_CPU_SAMPLES) {
        set_period(builder, number, SLICE("cpu"), settings->period);
    } else if (measure == JFR_WALL_TIME) {
        set_period(builder, number, SLICE("wall"), jfr_wall_period(settings));
    } else if (measure == JFR_NATIVE_SAMPLES) {
        set_period(builder, number, SLICE("wall"), settings->native_period);
    }
    return number;
}

static uint64_t time_of(const struct jfr_chunk *chunk, const struct jfr_values *event)
{
    int64_t start = (int64_t)MIN(chunk->header.start, INT64_MAX / 2);
    int64_t time = start + jfr_since_start(chunk, event->of[JFR_START_TIME]);

    return (uint64_t)MAX(time, 1);
}

/* What is in use is a level, of the moment at which the chunk ended. */
static bool is_timed(const struct jfr_samples *samples, enum jfr_measure measure)
{
    return measure != JFR_IN_USE && !samples->contexts->options->adds_up;
}

static uint32_t find_sample(struct jfr_samples *samples, const struct jfr_type *type,
                            const struct jfr_values *event, enum jfr_measure measure)
{
    if (builder_failed(samples->stacks.builder)) {
        return 0;
    }
    if (!samples->has_profile[measure]) {
        samples->has_profile[measure] = true;
        samples->profiles[measure] = open_profile(samples, measure);
    }
    struct jfr_constant *trace = jfr_constant_of(samples->chunk, type->field_of[JFR_STACK_TRACE],
                                                 event->of[JFR_STACK_TRACE]);
    struct measurement measurement = {.profile = samples->profiles[measure],
                                      .stack = jfr_stack(&samples->stacks, trace),
                                      .time = is_timed(samples, measure)};

    jfr_context_apply(samples->contexts, samples->chunk, type, event, &measurement);
    return builder_sample(samples->stacks.builder, &measurement);
}

static void empty_queue(struct jfr_samples *samples)
{
    for (size_t i = 0; i < samples->queued; i++) {
        const struct jfr_queued_event *event = &samples->queue[i];
        struct jfr_sample_key key = event->key;
        struct known_sample *entry = entry_of(samples, key, event->hash);

        if (entry->key.type == NULL) {
            struct jfr_values keys = {
                .of = {[JFR_STACK_TRACE] = key.stack, [JFR_THREAD] = key.thread}};

            entry->key = key;
            entry->sample = find_sample(samples, key.type, &keys, key.measure);
            samples->known++;
        }
        if (event->time != 0) {
            builder_add_to(samples->stacks.builder, entry->sample, event->value, event->time);
        } else {
            entry->sum = saturating_add(entry->sum, event->value);
        }
    }
    samples->queued = 0;
    make_room(samples);
}

void jfr_samples_flush(struct jfr_samples *samples)
{
    empty_queue(samples);
    add_sums(samples);
}

void jfr_samples_add(struct jfr_samples *samples, const struct jfr_type *type,
                     const struct jfr_values *event, enum jfr_measure measure, int64_t value)
{
    uint64_t time = is_timed(samples, measure) ? time_of(samples->chunk, event) : 0;

    if (jfr_has_context(event)) {
        empty_queue(samples);
        builder_add_to(samples->stacks.builder, find_sample(samples, type, event, measure), value,
                       time);
        return;
    }
    struct jfr_sample_key key = {.type = type,
                                 .stack = event->of[JFR_STACK_TRACE],
                                 .thread = event->of[JFR_THREAD],
                                 .measure = measure};
    uint64_t hash = hash_of(key);
    const struct known_sample *entry = &samples->table[hash & (samples->table_len - 1)];

    __builtin_prefetch(entry);
    __builtin_prefetch(entry + 1);
    samples->queue[samples->queued++] =
        (struct jfr_queued_event){.key = key, .hash = hash, .value = value, .time = time};
    if (samples->queued == JFR_QUEUE_LEN) {
        empty_queue(samples);
    }
}

int jfr_type_rank(struct slice type)
{
    for (int measure = 0; measure < JFR_MEASURE_COUNT; measure++) {
        if (slice_is(type, measures[measure].type)) {
            return measure;
        }
    }
    return JFR_COUNTER;
}

static int compare_profiles(const void *a, const void *b, void *profiles)
{
    const struct profile *first = a;
    const struct profile *second = b;

    return jfr_type_rank(profiles_string(profiles, first->sample_type.type)) -
           jfr_type_rank(profiles_string(profiles, second->sample_type.type));
}

void jfr_order_profiles(struct profiles *profiles)
{
    VECTOR_FOR_EACH (resource, profiles->resources) {
        struct scope *scope = resource->scopes.at;

        if (scope->profiles.len > 1) {
            qsort_r(scope->profiles.at, scope->profiles.len, sizeof *scope->profiles.at,
                    compare_profiles, profiles);
        }
    }
}
