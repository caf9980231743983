#include "analysis/finest_units.h"

#include "profile/unit.h"

#define BILLION 1000000000

/* Types that differ only beyond this many bytes share their units. */
enum { MAX_TYPE = 256 };

enum measure { MEASURE_TIME, MEASURE_COUNT, MEASURE_OTHER };

struct unit {
    struct slice name;
    enum measure measure;
    int64_t size; /* In billionths of a second or of a count. */
};

struct type_units {
    struct unit finest[MEASURE_OTHER]; /* The size is 0 until one has been seen. */
};

static struct unit unit_of(const struct profiles *profiles, const struct profile *profile)
{
    struct slice name = profiles_string(profiles, profile->sample_type.unit);

    if (unit_nanoseconds(name) > 0) {
        return (struct unit){.name = name, .measure = MEASURE_TIME, .size = unit_nanoseconds(name)};
    }
    return (struct unit){.name = name,
                         .measure = unit_is_count(name) ? MEASURE_COUNT : MEASURE_OTHER,
                         .size = BILLION / unit_parts_of_count(name)};
}

static struct slice type_of(const struct profiles *profiles, const struct profile *profile)
{
    return slice_head(profiles_string(profiles, profile->sample_type.type), MAX_TYPE);
}

void finest_units_note(struct finest_units *units, const struct profiles *profiles)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        struct unit unit = unit_of(profiles, at.profile);
        uint32_t type = text_set_add(&units->types, type_of(profiles, at.profile));

        if (type >= units->len && VECTOR_PUSH(units->types.arena, units) == NULL) {
            return;
        }
        if (unit.measure != MEASURE_OTHER && type < units->len) {
            struct unit *finest = &units->at[type].finest[unit.measure];

            *finest = finest->size == 0 || unit.size < finest->size ? unit : *finest;
        }
    }
}

static void scale_sample(struct sample *sample, int64_t factor, struct arena *arena)
{
    uint32_t len = MAX(sample->values.len, sample->timestamps.len);
    int64_t *scaled = ARENA_ARRAY(arena, int64_t, len);

    if (scaled == NULL) {
        return;
    }
    for (uint32_t i = 0; i < len; i++) {
        int64_t value = i < sample->values.len ? sample->values.at[i] : sample->values.len == 0;

        if (__builtin_mul_overflow(value, factor, &scaled[i])) {
            scaled[i] = value > 0 ? INT64_MAX : INT64_MIN;
        }
    }
    sample->values = (struct amounts){.at = scaled, .len = len};
}

void finest_units_apply(const struct finest_units *units, struct profiles *profiles)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        struct unit unit = unit_of(profiles, at.profile);

        if (unit.measure == MEASURE_OTHER) {
            continue;
        }
        uint32_t type = text_set_find(&units->types, type_of(profiles, at.profile));
        struct unit finest = units->at[type].finest[unit.measure];

        if (slice_equal(unit.name, finest.name)) {
            continue;
        }
        at.profile->sample_type.unit = profiles_add_string(profiles, finest.name);
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            scale_sample(sample, unit.size / finest.size, profiles->arena);
        }
    }
}
