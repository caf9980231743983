#include "profile/default_type.h"

#include "profile/semconv.h"
#include "profile/totals.h"

enum { MAX_LISTED = 16 };

static struct profile_cursor first_with_samples(const struct profiles *profiles)
{
    struct profile_cursor first = {0};

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (at.profile->samples.len > 0) {
            return at;
        }
        first = first.profile != NULL ? first : at;
    }
    return first;
}

struct profile_cursor profiles_default_type(const struct profiles *profiles)
{
    struct profile_cursor first = first_with_samples(profiles);

    if (first.profile == NULL) {
        return first;
    }
    struct slice named =
        value_as_string(key_values_find(&first.scope->attributes, SLICE(KEY_PPROF_DEFAULT_TYPE)));
    struct profile_cursor at = first;

    do {
        if (at.profile->samples.len > 0 &&
            slice_equal(profiles_string(profiles, at.profile->sample_type.type), named)) {
            return at;
        }
    } while (named.len > 0 && profiles_next(profiles, &at) && at.scope == first.scope);
    return first;
}

bool profile_has_type(const struct profiles *profiles, const struct profile *profile,
                      struct slice wanted)
{
    struct slice type = profiles_string(profiles, profile->sample_type.type);
    struct slice rest = slice_skip(wanted, type.len);

    return slice_equal(slice_head(wanted, type.len), type) &&
           (rest.len == 0 ||
            (slice_strip_prefix(&rest, "/") &&
             slice_equal(rest, profiles_string(profiles, profile->sample_type.unit))));
}

enum status profiles_choose_type(const struct profiles *profiles, struct slice wanted,
                                 struct profile_cursor *chosen, struct error *err)
{
    if (wanted.len == 0) {
        *chosen = profiles_default_type(profiles);
        return STATUS_OK;
    }
    for (*chosen = (struct profile_cursor){0}; profiles_next(profiles, chosen);) {
        if (profile_has_type(profiles, chosen->profile, wanted)) {
            return STATUS_OK;
        }
    }
    struct slice types = profiles_list_types(profiles);

    return error_set(err, STATUS_INVALID,
                     "there is no sample type " SLICE_FMT "; the types are " SLICE_FMT,
                     SLICE_ARG(wanted), SLICE_ARG(types));
}

struct slice profile_type_name(const struct profiles *profiles, const struct profile *profile)
{
    struct slice type = profiles_string(profiles, profile->sample_type.type);
    struct slice unit = profiles_string(profiles, profile->sample_type.unit);

    return arena_printf(profiles->arena, SLICE_FMT "/" SLICE_FMT, SLICE_ARG(type), SLICE_ARG(unit));
}

struct slice profiles_list_types(const struct profiles *profiles)
{
    struct totals types = {.arena = profiles->arena};
    struct slice list = {0};

    totals_add(&types, profiles);
    for (uint32_t i = 0; i < MIN(types.len, MAX_LISTED); i++) {
        list = arena_printf(profiles->arena, SLICE_FMT "%s" SLICE_FMT "/" SLICE_FMT "%s",
                            SLICE_ARG(list), i > 0 ? ", " : "", SLICE_ARG(types.at[i].type),
                            SLICE_ARG(types.at[i].unit),
                            i + 1 == MAX_LISTED && types.len > MAX_LISTED ? " and more" : "");
    }
    return list;
}
