/* Pyroscope turns each Profile into pprof, names it after its period type, and accepts or refuses
 * it by itself. By the push API it gets the same, but pprof and the name are our work. */
#include "base/hash.h"
#include "profile/frame_name.h"
#include "profile/semconv.h"
#include "profile/unit.h"
#include "transform/attributes.h"
#include "transform/preset/steps.h"
#include "transform/prune.h"
#include "transform/size.h"

enum { MAX_DEPTH = 1000, MAX_STANDALONE_BYTES = 1 * MIB, MAX_PROFILE_SAMPLES = 16000 };

/* Parts repeat what their samples share, so together they are larger than their Profile. A proxy
 * that finds requests too large can have each part cut into SPARE_PARTS more. */
enum { PART_GROWTH = 4, SPARE_PARTS = 32, MAX_PARTS = 2048 };

static const struct change_kind summed = {
    .class = CHANGE_SHAPED,
    .name = "pyroscope_timestamps",
    .sentence = "samples lost their timestamps, which Pyroscope does not read; their weight stays"};
static const struct change_kind weightless = {.class = CHANGE_SHAPED,
                                              .name = "pyroscope_weightless_samples",
                                              .sentence =
                                                  "samples of no weight, or less, were left out"};
static const struct change_kind named = {
    .class = CHANGE_SHAPED,
    .name = "pyroscope_frame_names",
    .sentence =
        "nameless frames and empty stacks were given a name, without which Pyroscope hides them"};
static const struct change_kind too_deep = {
    .class = CHANGE_SHAPED,
    .name = "pyroscope_deep_stacks",
    .sentence = "stacks have more than 1000 frames, of which Pyroscope keeps the outermost"};
static const struct change_kind retyped = {
    .class = CHANGE_SHAPED,
    .name = "pyroscope_profile_type",
    .sentence = "profiles were given the sample type and period that Pyroscope names them by"};
static const struct change_kind moved = {
    .class = CHANGE_SHAPED,
    .name = "pyroscope_time",
    .sentence =
        "profiles were moved by milliseconds, so that Pyroscope does not take them for duplicates"};
static const struct change_kind payload_dropped = {
    .class = CHANGE_SHAPED,
    .name = "pyroscope_payload",
    .sentence = "original payloads were left out, which Pyroscope does not read"};

/* Gives the frames of location 0 a name. In a packed stack, a zero byte is always the frame 0. */
static void replace_zero_location(struct profiles *profiles, struct stack *stack, uint32_t *unknown)
{
    struct index_list frames = {0};

    if (stack->size == 0 || memchr(stack->packed, 0, stack->size) == NULL) {
        return;
    }
    *unknown = *unknown != 0 ? *unknown : profiles_add_named_location(profiles, SLICE("[unknown]"));
    struct indices unpacked = stack_unpack(*stack, profiles->arena, &frames);

    VECTOR_FOR_EACH (frame, frames) {
        *frame = *frame != 0 ? *frame : *unknown;
    }
    *stack = stack_pack(profiles->arena, unpacked);
}

static void name_frames(struct profiles *profiles, struct changes *changes)
{
    struct dictionary *dictionary = &profiles->dictionary;
    uint64_t count = name_functions(profiles);
    uint64_t deep = 0;
    uint32_t unknown = 0;

    for (uint32_t i = 1; i < dictionary->locations.len; i++) {
        struct location *location = &dictionary->locations.at[i];
        if (location->lines.len == 0) {
            location->lines =
                profiles_named_line(profiles, address_name(profiles, location, profiles->arena));
            count++;
        }
    }
    VECTOR_FOR_EACH (stack, dictionary->stacks) {
        replace_zero_location(profiles, stack, &unknown);
        deep += stack_depth(*stack) > MAX_DEPTH;
    }
    changes_add(changes, &named, count + (unknown != 0));
    changes_add(changes, &too_deep, deep);
}

static void drop_weightless(struct profile *profile, struct changes *changes)
{
    uint32_t before = profile->samples.len;

    KEEP_IF(sample, profile->samples, sample_weight(sample) > 0);
    changes_add(changes, &weightless, before - profile->samples.len);
}

static bool counts_cpu_periods(const struct profiles *profiles, const struct profile *profile)
{
    struct slice period = profiles_string(profiles, profile->period_type.type);
    int64_t scale = unit_nanoseconds(profiles_string(profiles, profile->period_type.unit));

    return names_cpu(profiles_string(profiles, profile->sample_type.type)) &&
           slice_is(profiles_string(profiles, profile->sample_type.unit), "count") &&
           profile->period > 0 && (period.len == 0 || names_cpu(period)) && scale > 0 &&
           profile->period <= INT64_MAX / scale;
}

/* Only samples/count with a period in cpu/nanoseconds is shown as process_cpu, times its period. */
static void retype(struct profiles *profiles, struct profile *profile, bool scope_counts_cpu,
                   struct changes *changes)
{
    struct value_type *type = &profile->sample_type;
    struct profile before = *profile;
    bool counts = counts_cpu_periods(profiles, profile);
    int64_t scale = unit_nanoseconds(
        profiles_string(profiles, counts ? profile->period_type.unit : type->unit));

    if (value_type_is(profiles, *type, "off_cpu", "nanoseconds") && profile->period == 0) {
        return;
    }
    if (counts ||
        (!scope_counts_cpu && names_cpu(profiles_string(profiles, type->type)) && scale > 0)) {
        value_type_set(profiles, type, "samples", "count");
        value_type_set(profiles, &profile->period_type, "cpu", "nanoseconds");
        profile->period = (counts ? profile->period : 1) * scale;
    } else if (profile->period <= 0 ||
               profiles_string(profiles, profile->period_type.type).len == 0) {
        profile->period_type = *type;
        profile->period = 1;
    }
    value_type_fit(profiles, type);
    value_type_fit(profiles, &profile->period_type);
    changes_add(changes, &retyped,
                before.period != profile->period ||
                    memcmp(&before.sample_type, type, sizeof *type) != 0 ||
                    memcmp(&before.period_type, &profile->period_type, sizeof *type) != 0);
}

/* Labels are a set of texts, in whose names a dot is an underscore. */
static uint64_t labels_hash(const struct key_values *list, struct arena *scratch)
{
    uint64_t sum = 0;

    VECTOR_FOR_EACH (pair, *list) {
        uint64_t hash = hash_bytes(value_text(scratch, &pair->value));
        for (size_t i = 0; i < pair->key.len; i++) {
            hash = hash_mix(hash, pair->key.data[i] == '.' ? '_' : pair->key.data[i]);
        }
        sum += value_is_blank(&pair->value) ? 0 : hash;
    }
    return sum;
}

/* How many milliseconds a Profile and its parts take if it is cut into so many halves; see split.h.
 */
static uint32_t milliseconds_for(const struct profile *profile, uint64_t parts)
{
    uint32_t halves = 1;

    while (halves < MIN(MIN(parts, profile->samples.len), MAX_PARTS)) {
        halves *= 2;
    }
    return 2 * halves - 1;
}

/* An estimate from above of the parts that the limits make of a Profile. `shared_bytes` is the size
 * of all else that it may need: its resource, its scope and the whole dictionary. */
static uint64_t most_parts(const struct profile *profile, size_t shared_bytes, size_t request_bytes)
{
    size_t bytes = shared_bytes + size_of_profile(profile);

    VECTOR_FOR_EACH (sample, profile->samples) {
        bytes += size_of_sample(sample);
    }
    return PART_GROWTH * bytes / limit_tighter(MAX_STANDALONE_BYTES, request_bytes) +
           profile->samples.len / MAX_PROFILE_SAMPLES + 1;
}

static void claim_unique_time(const struct profiles *profiles, struct profile *profile,
                              uint64_t labels, uint64_t parts, struct profile_times *times,
                              struct changes *changes)
{
    uint64_t type = hash_mix(hash_bytes(profiles_string(profiles, profile->sample_type.type)),
                             hash_bytes(profiles_string(profiles, profile->sample_type.unit)));

    type = hash_mix(type, hash_bytes(profiles_string(profiles, profile->period_type.type)));
    type = hash_mix(type, hash_bytes(profiles_attribute_text(profiles, profile->attributes,
                                                             KEY_PYROSCOPE_NAME)));
    struct time_claim claim = {.series = hash_mix(labels, type),
                               .time = profile->time,
                               .needed = milliseconds_for(profile, parts),
                               .wanted = milliseconds_for(profile, parts * SPARE_PARTS)};

    if (profile->samples.len > 0 && !profile_times_claim(times, &claim)) {
        arena_fail(profiles->arena, STATUS_NO_MEMORY);
    }
    changes_add(changes, &moved, claim.time != profile->time);
    profile->time = claim.time;
}

static enum status adapt_profiles(struct profiles *profiles, bool for_push,
                                  const struct preset_options *options, struct changes *changes,
                                  struct error *err)
{
    SCRATCH_ARENA(scratch, profiles->arena);
    struct profile_times own_times;
    struct profile_times *times = options->times != NULL ? options->times : &own_times;
    size_t dictionary_bytes = size_of_entries(&profiles->dictionary, &(struct dictionary_mark){0});
    struct sample_sums sums = {0};

    profile_times_init(&own_times);
    VECTOR_FOR_EACH (resource, profiles->resources) {
        uint64_t resource_labels = labels_hash(&resource->attributes, &scratch);
        VECTOR_FOR_EACH (scope, resource->scopes) {
            uint64_t labels = resource_labels + labels_hash(&scope->attributes, &scratch);
            size_t shared_bytes =
                dictionary_bytes + size_of_resource(resource) + size_of_scope(scope);
            bool counts_cpu = false;

            VECTOR_FOR_EACH (profile, scope->profiles) {
                counts_cpu |= profile->samples.len > 0 && counts_cpu_periods(profiles, profile);
            }
            VECTOR_FOR_EACH (profile, scope->profiles) {
                drop_weightless(profile, changes);
                sum_each_sample(profiles, profile, &sums);
                if (!for_push) {
                    retype(profiles, profile, counts_cpu, changes);
                }
                claim_unique_time(profiles, profile, labels,
                                  most_parts(profile, shared_bytes, options->request_bytes), times,
                                  changes);
            }
        }
    }
    changes_add(changes, &summed, sums.timed);
    changes_add(changes, &named, sums.no_stack != 0);
    profile_times_deinit(&own_times);
    return profiles_end_pass(profiles, &scratch, err);
}

static enum status apply(struct profiles *profiles, bool for_push,
                         const struct preset_options *options, struct changes *changes,
                         struct error *err)
{
    const bool *was_pushed = NULL;

    if (preset_enrich(profiles, options->now, false, changes, err) != STATUS_OK) {
        return err->status;
    }
    round_parts_of_counts(profiles, changes);
    pyroscope_fit_period_and_time(profiles, options->now, changes);
    if (for_push) {
        was_pushed = pyroscope_name_profiles(profiles, changes);
    } else {
        pyroscope_name_heaps(profiles, changes);
    }
    if (arena_check(profiles->arena, err) != STATUS_OK ||
        pyroscope_fit_labels(profiles, was_pushed, changes, err) != STATUS_OK) {
        return err->status;
    }
    name_frames(profiles, changes);
    changes_add(changes, &payload_dropped, prune_payloads(profiles));
    enum status status = adapt_profiles(profiles, for_push, options, changes, err);
    prune_empty_profiles(profiles);
    return status;
}

static enum status apply_for_otlp(struct profiles *profiles, const struct preset_options *options,
                                  struct changes *changes, struct error *err)
{
    return apply(profiles, false, options, changes, err);
}

static enum status apply_for_push(struct profiles *profiles, const struct preset_options *options,
                                  struct changes *changes, struct error *err)
{
    return apply(profiles, true, options, changes, err);
}

/* Pyroscope's rate limit comes without a hint, which by OTLP's rules would make it final. One
 * message can have the errors of several Profiles, and those that met the rate limit may yet
 * pass. */
static enum refusal_class classify(const struct refusal *refusal)
{
    if (slice_contains(refusal->message, "rate limit")) {
        return REFUSAL_RETRY;
    }
    return slice_contains(refusal->message, "outside of ingestion window") ? REFUSAL_TOO_OLD
                                                                           : REFUSAL_USUAL;
}

/* Pyroscope's default rate limit is 4 MiB/s. A request that meets it is stored in part, and that
 * part counts twice after the retry, so we stay below it. */
#define BYTES_PER_SECOND (3 * MIB)

/* Pyroscope charges each Profile, with its own copy of the symbols, to an allowance of at most 2
 * MiB. A request above that would never pass whole, however often it is repeated. It works on 256
 * Profiles of a request at a time, and each such group waits for a flush. */
const struct preset pyroscope_preset = {
    .apply = apply_for_otlp,
    .limits = {.request_bytes = 4 * MIB,
               .request_profiles = 256,
               .standalone_bytes = MAX_STANDALONE_BYTES,
               .profile_samples = MAX_PROFILE_SAMPLES},
    .bytes_per_second = BYTES_PER_SECOND,
    .timeout = 60 * SECOND, /* A busy server stores what has timed out, and the retry beside it. */
    .base64_ids = true,
    .gzip_only = true,
    .classify = classify,
};

/* Here the allowance is charged with the body itself, in which each sample has a copy of its stack.
 */
const struct preset pyroscope_push_preset = {
    .apply = apply_for_push,
    .limits = {.request_bytes = 3 * MAX_STANDALONE_BYTES / 2,
               .request_profiles = 256,
               .standalone_bytes = MAX_STANDALONE_BYTES,
               .profile_samples = MAX_PROFILE_SAMPLES},
    .bytes_per_second = BYTES_PER_SECOND,
    .gzip_only = true,
    .classify = classify,
};
