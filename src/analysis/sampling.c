#include "analysis/sampling.h"

#include <math.h>
#include <stdlib.h>

#include "profile/unit.h"

/* How far from a Profile, in its scope, we look for another of the same samples. */
enum { MAX_NEIGHBOURS = 32 };

/* A greater count is more likely of cycles, nanoseconds or bytes, as in the folded stacks of perf.
 * At 100 Hz, so many samples take eleven days. */
#define MAX_PLAUSIBLE_SAMPLES 1e8

struct names {
    struct slice type, unit;
};

static struct names names_of(const struct profiles *profiles, struct value_type type)
{
    return (struct names){.type = profiles_string(profiles, type.type),
                          .unit = profiles_string(profiles, type.unit)};
}

/* The period in the unit of the weights; 0 if it is of another kind. */
static double period_of(const struct profiles *profiles, const struct profile *profile)
{
    struct slice unit = names_of(profiles, profile->sample_type).unit;
    struct slice period_unit = names_of(profiles, profile->period_type).unit;
    double period = (double)MAX(profile->period, 0);

    if (unit_nanoseconds(unit) == 0) {
        return slice_equal(unit, period_unit) ? period : 0;
    }
    double nanoseconds = period * (double)unit_nanoseconds(period_unit);

    /* Datadog's .NET profiler writes 1 ns in place of its period. */
    return nanoseconds > 1 ? nanoseconds / (double)unit_nanoseconds(unit) : 0;
}

static bool has_events(const struct profile *profile)
{
    VECTOR_FOR_EACH (sample, profile->samples) {
        if (sample->timestamps.len == 0) {
            return false;
        }
    }
    return true;
}

/* Whether `other` has the same stacks, and a weight wherever `profile` has one. */
static bool has_same_samples(const struct profile *profile, const struct profile *other)
{
    if (other == profile || other->samples.len != profile->samples.len) {
        return false;
    }
    for (uint32_t i = 0; i < profile->samples.len; i++) {
        const struct sample *ours = &profile->samples.at[i];
        const struct sample *theirs = &other->samples.at[i];

        if (ours->stack != theirs->stack ||
            (sample_weight(ours) != 0 && sample_weight(theirs) <= 0)) {
            return false;
        }
    }
    return true;
}

/* The weight of one sample in `other`, if that type tells how often `own` was sampled; else 0. */
static double counter_interval(const struct profiles *profiles, struct names own,
                               const struct profile *other)
{
    struct names names = names_of(profiles, other->sample_type);

    if (slice_is(names.unit, "count")) {
        return slice_contains(names.type, "sample") || slice_ends_with(names.type, "contentions") ||
               slice_equal(names.type, own.type);
    }
    /* Objects are sampled by their bytes, and both are then scaled up. */
    bool is_their_space = slice_strip_suffix(&own.type, "objects") &&
                          slice_strip_suffix(&names.type, "space") &&
                          slice_equal(names.type, own.type);

    return is_their_space ? period_of(profiles, other) : 0;
}

static struct sampling find_counter(const struct profiles *profiles,
                                    const struct profile_cursor *at)
{
    struct names own = names_of(profiles, at->profile->sample_type);
    size_t index = (size_t)(at->profile - at->scope->profiles.at);
    size_t end = MIN(index + MAX_NEIGHBOURS, at->scope->profiles.len);

    for (size_t i = index - MIN(index, MAX_NEIGHBOURS); i < end; i++) {
        const struct profile *other = &at->scope->profiles.at[i];
        double interval = counter_interval(profiles, own, other);

        if (interval > 0 && has_same_samples(at->profile, other)) {
            return (struct sampling){.interval = interval, .counter = other};
        }
    }
    return (struct sampling){0};
}

static int compare_weights(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;

    return COMPARE(a, b);
}

/* Most stacks of a real profile were seen only once or twice, so a light one weighs about one
 * sample. The lower quartile is safe from a few that are much lighter. */
static double light_weight(const struct profile *profile, struct arena *arena)
{
    int64_t *weights = ARENA_ARRAY(arena, int64_t, profile->samples.len);
    size_t len = 0;

    for (uint32_t i = 0; i < profile->samples.len && weights != NULL; i++) {
        weights[len] = sample_weight(&profile->samples.at[i]);
        len += weights[len] > 0;
    }
    if (len == 0) {
        return 1;
    }
    qsort(weights, len, sizeof *weights, compare_weights);
    size_t quartile = (len - 1) / 4;

    return (double)weights[quartile];
}

struct sampling sampling_of(const struct profiles *profiles, const struct profile_cursor *at,
                            struct arena *scratch)
{
    const struct profile *profile = at->profile;
    struct names own = names_of(profiles, profile->sample_type);
    struct sampling counted = {.interval = (double)unit_parts_of_count(own.unit)};
    bool may_be_samples =
        unit_is_count(own.unit) && !slice_ends_with(own.type, "objects") &&
        (double)profile_weight(profile) / counted.interval <= MAX_PLAUSIBLE_SAMPLES;
    double period = period_of(profiles, profile);

    if (may_be_samples && slice_contains(own.type, "sample")) {
        return counted;
    }
    if (has_events(profile)) {
        return (struct sampling){.interval = period, .has_events = true};
    }
    struct sampling by_counter = find_counter(profiles, at);

    if (by_counter.counter != NULL) {
        return by_counter;
    }
    if (may_be_samples && period == 0) {
        return counted;
    }
    double light = light_weight(profile, scratch);

    /* Some producers state a period that many of their stacks weigh less than. */
    if (period > 0 && period <= 2 * light) {
        return (struct sampling){.interval = period};
    }
    return (struct sampling){.interval = light, .is_guess = true};
}

/* An event that weighs a multiple of the period stands for so many samples. */
static double variance_of_events(const struct sample *sample, double period)
{
    double variance = sample->values.len == 0 ? sample->timestamps.len : 0;

    VECTOR_FOR_EACH (value, sample->values) {
        double weight = fabs((double)*value);

        variance += weight * (period > 1 && fmod(weight, period) == 0 ? period : weight);
    }
    return variance;
}

double sampling_variance(const struct sampling *sampling, const struct profile *profile,
                         uint32_t index)
{
    const struct sample *sample = &profile->samples.at[index];

    if (sampling->has_events) {
        return variance_of_events(sample, sampling->interval);
    }
    double weight = fabs((double)sample_weight(sample));
    double counted = sampling->counter != NULL
                         ? (double)sample_weight(&sampling->counter->samples.at[index])
                         : weight;

    return weight * weight / fmax(fmin(counted / sampling->interval, weight), 1);
}
