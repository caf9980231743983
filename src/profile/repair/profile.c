/* Repairs a Profile and its samples. */
#include <inttypes.h>

#include "base/number.h"
#include "profile/repair/context.h"

/* async-profiler 4.1 keeps the name of its sample type in string 0. */
void repair_sample_type(struct repair_context *repair, struct value_type *type,
                        const struct field_path *path)
{
    type->type = repair_in_range(repair, TABLE_STRINGS, type->type, FIELD_OF(path, "type_strindex"))
                     ? repair_follow(repair, TABLE_STRINGS, type->type)
                     : 0;
    repair_string_index(repair, &type->unit, FIELD_OF(path, "unit_strindex"));
}

static void repair_payload(struct repair_context *repair, struct profile *profile,
                           const struct field_path *owner)
{
    const struct field_path *path = FIELD_OF(owner, "original_payload_format");

    repair_text(repair, &profile->payload_format, path);
    if (profile->payload.len > 0 && profile->payload_format.len == 0) {
        repair_report(repair, RULE_PAYLOAD_FORMAT, path, "the payload has no format");
        profile->payload_format = SLICE("unknown");
    } else if (profile->payload.len == 0 && profile->payload_format.len > 0) {
        repair_report(repair, RULE_PAYLOAD_FORMAT, path, "there is a format, but no payload");
        profile->payload_format.len = 0;
    }
}

static bool references_are_sound(struct repair_context *repair, const struct sample *sample)
{
    return repair_keeps(repair, TABLE_STACKS, sample->stack) &&
           ((sample->link == 0 && !repair->old) ||
            repair_keeps(repair, TABLE_LINKS, sample->link)) &&
           attribute_list_is_sound(repair, sample->attributes);
}

void repair_profile(struct repair_context *repair, struct profile *profile,
                    const struct field_path *path)
{
    const struct field_path *period = FIELD_OF(path, "period_type");

    repair_string_index(repair, &profile->period_type.type, FIELD_OF(period, "type_strindex"));
    repair_string_index(repair, &profile->period_type.unit, FIELD_OF(period, "unit_strindex"));
    repair_attribute_list(repair, &profile->attributes, path);
    repair_payload(repair, profile, path);
    if (profile->id.len != 0 && profile->id.len != PROFILE_ID_LEN) {
        repair_report(repair, RULE_PROFILE_ID, FIELD_OF(path, "profile_id"),
                      "it has %zu bytes, not 16", profile->id.len);
        profile->id.len = 0;
    }
    for (uint32_t i = 0; i < profile->samples.len; i++) {
        struct sample *sample = &profile->samples.at[i];

        if (LIKELY(references_are_sound(repair, sample))) {
            continue;
        }
        const struct field_path *owner = ITEM_OF(path, "samples", i);

        sample->stack =
            repair_in_range(repair, TABLE_STACKS, sample->stack, FIELD_OF(owner, "stack_index"))
                ? repair_follow(repair, TABLE_STACKS, sample->stack)
                : repair_invalid_stack(repair);
        if (sample->link != 0 || repair->old) {
            repair_optional_index(repair, TABLE_LINKS, &sample->link,
                                  FIELD_OF(owner, "link_index"));
        }
        repair_attribute_list(repair, &sample->attributes, owner);
    }
}

/* Makes a sample's numbers of values and of timestamps agree. False if it is to be dropped. */
static bool repair_value_count(struct repair_context *repair, struct sample *sample, bool counts,
                               const struct field_path *path)
{
    uint32_t values = sample->values.len;
    uint32_t times = sample->timestamps.len;

    if (values == 0 && times == 0) {
        repair_report(repair, RULE_SAMPLE_SHAPE, path, "it has no value and no timestamp");
        return false;
    }
    if (values == 0 || times == 0 || values == times) {
        return true;
    }
    bool is_total = values == 1 && sample->values.at[0] == times;
    if (repair->old &&
        is_total) { /* This was correct up to v1.7, where a sample had to have a value. */
        sample->values.len = 0;
        return true;
    }
    repair_report(repair, RULE_SAMPLE_SHAPE, path, "it has %u value%s and %u timestamp%s", values,
                  values == 1 ? "" : "s", times, times == 1 ? "" : "s");
    if (counts && (is_total || (values == 1 && sample->values.at[0] == 1))) {
        sample->values.len = 0;
    } else {
        sample->timestamps.len = 0;
    }
    return true;
}

struct time_span {
    uint64_t first, last;
};

/* No range can end after the very last nanosecond, so that counts as inside one that ends at it. */
static bool is_outside(const struct profile *profile, uint64_t time)
{
    return time < profile->time || MIN(time - profile->time, UINT64_MAX - 1) >= profile->duration;
}

static void note_times(struct repair_context *repair, const struct profile *profile,
                       struct timestamps times, struct time_span *span,
                       const struct field_path *path)
{
    struct time_span own = {.first = UINT64_MAX};

    VECTOR_FOR_EACH (time, times) {
        own = (struct time_span){.first = MIN(own.first, *time), .last = MAX(own.last, *time)};
    }
    span->first = MIN(span->first, own.first);
    span->last = MAX(span->last, own.last);
    if (!is_outside(profile, own.first) && !is_outside(profile, own.last)) {
        return;
    }
    for (uint32_t i = 0; i < times.len; i++) {
        if (is_outside(profile, times.at[i])) {
            repair_report(repair, RULE_TIME_RANGE, ITEM_OF(path, "timestamps_unix_nano", i),
                          "%" PRIu64 " is outside the profile's %" PRIu64 " ns from %" PRIu64,
                          times.at[i], profile->duration, profile->time);
        }
    }
}

static void widen_range(struct profile *profile, struct time_span span)
{
    if (profile->time != 0) {
        span.first = MIN(span.first, profile->time);
        span.last = MAX(span.last, saturating_add_u64(profile->time - 1, profile->duration));
    }
    profile->time = span.first;
    profile->duration = saturating_add_u64(span.last - span.first, 1);
}

/* Validators want all samples of a Profile to have the same fields. So once some have lost their
 * count in favour of their timestamps, values that are all 1 are dropped from the others too. */
static void drop_ones(struct profile *profile)
{
    VECTOR_FOR_EACH (sample, profile->samples) {
        bool all_ones = sample->values.len == sample->timestamps.len;

        for (uint32_t i = 0; all_ones && i < sample->values.len; i++) {
            all_ones = sample->values.at[i] == 1;
        }
        sample->values.len = all_ones ? 0 : sample->values.len;
    }
}

void repair_sample_values(struct repair_context *repair, struct profile *profile,
                          const struct field_path *path)
{
    struct slice unit = profiles_string(repair->profiles, profile->sample_type.unit);
    bool counts = unit.len == 0 || slice_is_nocase(unit, "count") || slice_is(unit, "samples");
    uint64_t outside_before = repair->findings->of[RULE_TIME_RANGE].count;
    struct time_span span = {.first = UINT64_MAX};
    uint32_t kept = 0;
    bool lost_values = false;

    for (uint32_t i = 0; i < profile->samples.len; i++) {
        struct sample *sample = &profile->samples.at[i];

        if (kept == i && sample->values.len > 0 && sample->timestamps.len == 0) {
            kept++;
            continue;
        }
        const struct field_path *owner = ITEM_OF(path, "samples", i);
        bool had_values = sample->values.len > 0;

        if (repair_value_count(repair, sample, counts, owner)) {
            lost_values |= had_values && sample->values.len == 0;
            note_times(repair, profile, sample->timestamps, &span, owner);
            profile->samples.at[kept++] = *sample;
        }
    }
    profile->samples.len = kept;
    if (lost_values) {
        drop_ones(profile);
    }
    if (repair->findings->of[RULE_TIME_RANGE].count > outside_before) {
        widen_range(profile, span);
    }
}
