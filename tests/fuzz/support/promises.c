#include "promises.h"

#include "codec/flamegraph/tree.h"
#include "profile/compact/compact.h"
#include "profile/repair/repair.h"
#include "profile/unit.h"
#include "transform/enrich/enrich.h"
#include "transform/enrich/frame_type.h"
#include "transform/merge.h"
#include "transform/preset/preset.h"
#include "transform/size.h"

/* What an input may grow to. A step that passes it ends the trial, unchecked. */
#define MAX_MEMORY (16 * MIB)
#define NOW 1750000000000000000U

enum { BACKENDS = BACKEND_PARCA + 1 };

static const struct encode_options encodings[] = {
    {.format = &protobuf_format, .revision = REVISION_1_10},
    {.format = &protobuf_format, .revision = REVISION_1_9},
    {.format = &protobuf_format, .revision = REVISION_1_8},
    {.format = &protobuf_format, .revision = REVISION_1_7},
    {.format = &json_format, .revision = REVISION_1_10},
    {.format = &json_format, .revision = REVISION_1_9},
    {.format = &json_format, .revision = REVISION_1_8},
    {.format = &pprof_format},
    {.format = &folded_format},
    {.format = &speedscope_format},
};

struct weight {
    uint64_t total, positive; /* They wrap. */
    uint64_t samples;
    bool huge; /* The relay's sums may have saturated, so that they do not compare. */
};

struct trial {
    struct arena arena;
    size_t variant;
    const char *stage;
    struct weight pieces;
    struct error err;
};

static void add_weight(struct weight *sum, const struct profiles *profiles)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            uint64_t weight = sample->values.len == 0 ? sample->timestamps.len : 0;

            VECTOR_FOR_EACH (value, sample->values) {
                weight += (uint64_t)*value;
                sum->huge |= *value > INT64_MAX >> 20 || *value < INT64_MIN / (1 << 20);
            }
            sum->total += weight;
            sum->positive += (int64_t)weight > 0 ? weight : 0;
            sum->samples++;
        }
    }
}

static struct weight weight_of(const struct profiles *profiles)
{
    struct weight sum = {0};

    add_weight(&sum, profiles);
    return sum;
}

/* A preset rounds each Profile's parts of a count, such as millicounts, to whole ones. With
 * negative values the result depends on their order, so it is not compared. */
static struct weight rounded_weight_of(const struct profiles *profiles)
{
    struct weight sum = weight_of(profiles);

    for (struct profile_cursor at = {0}; !sum.huge && profiles_next(profiles, &at);) {
        uint64_t parts =
            (uint64_t)unit_parts_of_count(profiles_string(profiles, at.profile->sample_type.unit));
        uint64_t total = 0;

        VECTOR_FOR_EACH (sample, at.profile->samples) {
            VECTOR_FOR_EACH (value, sample->values) {
                total += (uint64_t)*value;
                sum.huge |= parts > 1 && *value < 0;
            }
        }
        uint64_t excess = total - (total + parts / 2) / parts;

        sum.total -= excess;
        sum.positive -= excess;
    }
    return sum;
}

static void expect_weight(const struct trial *trial, struct weight before, struct weight after)
{
    if (!before.huge && before.total != after.total) {
        FAIL("%s: the weight went from %jd to %jd", trial->stage, (intmax_t)before.total,
             (intmax_t)after.total);
    }
}

/* False if a limit was met, which is the only failure that a step may have. */
static bool fits(const struct trial *trial, enum status status)
{
    if (status != STATUS_OK && status != STATUS_TOO_LARGE) {
        FAIL("%s: %s", trial->stage, trial->err.message);
    }
    return status == STATUS_OK && trial->arena.failure == STATUS_OK;
}

static bool encode(struct trial *trial, const struct profiles *profiles,
                   const struct encode_options *encoding, struct slice *bytes)
{
    struct changes changes = {0};
    struct buffer out;

    buffer_init(&out, MAX_MEMORY, &fuzz_meter);
    enum status status = profiles_encode(profiles, encoding, &out, &changes, &trial->err);
    *bytes = slice_of(arena_duplicate(&trial->arena, out.data, out.len), out.len);
    buffer_deinit(&out);
    return fits(trial, status);
}

static void expect_same(struct trial *trial, const struct profiles *a, const struct profiles *b,
                        const char *complaint)
{
    struct slice first;
    struct slice second;

    if (encode(trial, a, encodings, &first) && encode(trial, b, encodings, &second) &&
        !slice_equal(first, second)) {
        FAIL("%s: %s", trial->stage, complaint);
    }
}

static void expect_clean(const struct trial *trial, const struct findings *findings,
                         const struct encode_options *encoding)
{
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        const struct finding *finding = &findings->of[rule];

        if (finding->count > 0 && (rules[rule].must || rule == RULE_REVISION_AMBIGUOUS ||
                                   rule == RULE_DUPLICATE || rule == RULE_ORPHAN)) {
            FAIL("%s, as %s %s: %s: %s: %s", trial->stage, encoding->format->name,
                 revision_names[encoding->revision], rules[rule].id, finding->path,
                 finding->message);
        }
    }
}

static void check_encoding(struct trial *trial, const struct profiles *profiles,
                           const struct encode_options *encoding)
{
    struct decode_options stated = {.format = encoding->format};
    bool lossless = encoding->revision == REVISION_CURRENT;
    struct findings findings = {0};
    struct profiles again;
    struct slice bytes;

    if (!encode(trial, profiles, encoding, &bytes) || bytes.len == 0 ||
        !fits(trial,
              profiles_read(bytes, &stated, &trial->arena, &again, &findings, &trial->err))) {
        return;
    }
    expect_clean(trial, &findings, encoding);
    /* These hold one sample type. */
    if (encoding->format != &folded_format && encoding->format != &speedscope_format) {
        expect_weight(trial, weight_of(profiles), weight_of(&again));
    }
    if (lossless) {
        expect_same(trial, profiles, &again, "writing and reading changed it");
    }
    if (lossless && encoding->format == &protobuf_format) {
        PROMISE(size_of_request(profiles) >= bytes.len);
    }
}

/* A flame graph's data goes inside a script element. */
static void check_flame(struct trial *trial, const struct profiles *profiles)
{
    struct flame flame;
    struct buffer out;

    flame_init(&flame, &trial->arena, false);
    if (fits(trial, flame_add(&flame, FLAME_SHOWN, profiles, &trial->err))) {
        buffer_init(&out, MAX_MEMORY, &fuzz_meter);
        flame_write_members(&flame, &(struct json_writer){.out = &out});
        PROMISE(!slice_contains(buffer_slice(&out), "<"));
        buffer_deinit(&out);
    }
}

static void check_output(struct trial *trial, const struct profiles *profiles)
{
    size_t other = trial->variant / BACKENDS % ARRAY_LEN(encodings);

    check_encoding(trial, profiles, &encodings[0]);
    if (other > 0) {
        check_encoding(trial, profiles, &encodings[other]);
    } else {
        check_flame(trial, profiles);
    }
}

static bool clone_of(struct trial *trial, const struct profiles *source, struct profiles *clone)
{
    return fits(trial, profiles_clone(clone, source, &trial->arena, &trial->err));
}

/* The compaction that uses the cache must agree with one that looks at everything. */
static bool compact(struct trial *trial, struct profiles *profiles)
{
    struct profiles afresh;

    if (!clone_of(trial, profiles, &afresh)) {
        return false;
    }
    afresh.cache = NULL;
    if (!fits(trial, profiles_compact(&afresh, &trial->err)) ||
        !fits(trial, profiles_compact(profiles, &trial->err))) {
        return false;
    }
    expect_same(trial, profiles, &afresh, "the short compaction differs from the full one");
    return true;
}

static bool repair(struct trial *trial, struct profiles *profiles, struct findings *findings)
{
    bool comparable = profiles->legacy == NULL;
    struct weight before = weight_of(profiles);

    trial->stage = "repair";
    if (!fits(trial, profiles_repair(profiles, findings, &trial->err)) ||
        !fits(trial, profiles_find_duplicate_samples(profiles, findings, &trial->err))) {
        return false;
    }
    if (comparable && findings->of[RULE_SAMPLE_SHAPE].count == 0) {
        expect_weight(trial, before, weight_of(profiles));
    }
    check_output(trial, profiles);
    return true;
}

static bool enrich(struct trial *trial, struct profiles *profiles)
{
    struct enrich_options options = enrich_defaults(NOW);
    struct weight before = weight_of(profiles);
    struct changes first = {0};
    struct changes second = {0};
    struct profiles twice;

    trial->stage = "enrich";
    if (!fits(trial, profiles_enrich(profiles, &options, &first, &trial->err)) ||
        !compact(trial, profiles)) {
        return false;
    }
    expect_weight(trial, before, weight_of(profiles));
    check_output(trial, profiles);
    VECTOR_FOR_EACH (name, profiles->dictionary.strings) {
        uint8_t type = FRAME_NATIVE;

        frame_types_of_names(name, 1, &type);
        PROMISE(type == frame_type_of_name(*name));
    }
    if (clone_of(trial, profiles, &twice) &&
        fits(trial, profiles_enrich(&twice, &options, &second, &trial->err)) &&
        fits(trial, profiles_compact(&twice, &trial->err))) {
        if (second.len > 0) {
            FAIL("enrich: in a second pass, %s", second.at[0].kind->sentence);
        }
        expect_same(trial, profiles, &twice, "a second pass changed it");
    }
    return true;
}

static bool apply(struct trial *trial, struct profiles *profiles)
{
    enum backend backend = (enum backend)(trial->variant % BACKENDS);
    const struct preset *preset = preset_of(backend);
    struct weight before = rounded_weight_of(profiles);
    struct changes changes = {0};
    struct profiles twice;

    trial->stage = backend_names[backend];
    if (preset->apply == NULL) {
        return true;
    }
    if (!fits(trial, preset->apply(profiles, &(struct preset_options){.now = NOW}, &changes,
                                   &trial->err)) ||
        !compact(trial, profiles)) {
        return false;
    }
    /* Pyroscope takes no negative weight, and devfiler counts events in place of weight. */
    before.total = backend == BACKEND_PYROSCOPE ? before.positive : before.total;
    if (backend != BACKEND_DEVFILER) {
        expect_weight(trial, before, weight_of(profiles));
    }
    check_output(trial, profiles);
    if (clone_of(trial, profiles, &twice) &&
        fits(trial,
             preset->apply(&twice, &(struct preset_options){.now = NOW}, &changes, &trial->err)) &&
        fits(trial, profiles_compact(&twice, &trial->err))) {
        expect_weight(trial, weight_of(profiles), weight_of(&twice));
    }
    return true;
}

static enum status take_piece(void *context, struct split_piece *piece, struct error *err)
{
    struct trial *trial = context;

    add_weight(&trial->pieces, piece->model);
    check_encoding(trial, piece->model, &encodings[0]);
    return arena_check(&trial->arena, err);
}

static void split(struct trial *trial, const struct profiles *profiles)
{
    struct split_limits limits = preset_of((enum backend)(trial->variant % BACKENDS))->limits;
    struct weight before = weight_of(profiles);
    struct changes changes = {0};

    trial->stage = "split";
    if (trial->variant % 5 < 3) {
        limits.request_bytes = size_of_request(profiles) * 2 / 3;
    } else if (trial->variant % 5 == 3 || limits.profile_samples == 0) {
        limits.request_samples = before.samples / 3 + 1;
    } else {
        /* This limit moves the parts in time, so it is only for a preset that drops timestamps. */
        limits.profile_samples = (uint32_t)(before.samples / 3 + 1);
    }
    if (fits(trial, profiles_split(profiles,
                                   &(struct split_options){.limits = limits,
                                                           .range = ALL_SAMPLES,
                                                           .sink = take_piece,
                                                           .context = trial},
                                   &changes, &trial->err))) {
        expect_weight(trial, before, trial->pieces);
        PROMISE(trial->pieces.samples == before.samples);
    }
}

static void merge(struct trial *trial, struct profiles *profiles, const struct profiles *other)
{
    struct weight both = weight_of(profiles);

    trial->stage = "merge";
    add_weight(&both, other);
    if (fits(trial, profiles_merge(profiles, other, &trial->err)) && compact(trial, profiles)) {
        expect_weight(trial, both, weight_of(profiles));
        check_encoding(trial, profiles, &encodings[0]);
    }
}

static void run_trial(struct slice bytes, const struct decode_options *options, size_t variant)
{
    struct trial trial = {.variant = variant};
    struct findings findings = {0};
    struct profiles profiles;
    struct profiles repaired;

    arena_init(&trial.arena, MAX_MEMORY, &fuzz_meter);
    if (profiles_decode(bytes, options, &trial.arena, &profiles, &findings, &trial.err) !=
        STATUS_OK) {
        PROMISE(trial.err.status != STATUS_OK && trial.err.message[0] != '\0');
    } else if (repair(&trial, &profiles, &findings) && clone_of(&trial, &profiles, &repaired) &&
               /* A preset also has to take a model that was not enriched. */
               (variant % 7 == 0 || enrich(&trial, &profiles)) && apply(&trial, &profiles)) {
        split(&trial, &profiles);
        merge(&trial, &profiles, &repaired);
    }
    arena_deinit(&trial.arena);
}

void promises_check(struct slice bytes, struct decode_options options)
{
    size_t count = fuzz_every_variant ? BACKENDS * ARRAY_LEN(encodings) : 1;

    /* A step of 5 meets every preset and encoding soonest, for inputs too large to try all. */
    for (size_t i = 0; i < (bytes.len > 4 * KIB ? MIN(count, 8) : count); i++) {
        run_trial(bytes, &options, bytes.len + i * 5);
    }
}
