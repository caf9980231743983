#include "receiver/push_ingest.h"

#include <time.h>

#include "codec/json/parse.h"
#include "codec/pyroscope/jfr_labels.h"
#include "codec/pyroscope/series.h"
#include "http/multipart.h"
#include "http/query.h"
#include "profile/repair/repair.h"
#include "receiver/push_decode.h"
#include "transform/delta.h"
#include "transform/levels.h"

enum { DEFAULT_SAMPLE_RATE = 100 };

/* 1973, in nanoseconds. An earlier time is in a larger unit. */
#define EARLIEST_TIME (100000000 * (uint64_t)SECOND)

/* How far an SDK's rounding of `from` and `until` may leave a profile's own time outside them. */
#define RANGE_SLACK (60 * (uint64_t)SECOND)

/* Pyroscope reads eight digits as YYYYMMDD. As seconds they would be before 1974. */
static bool read_date(struct slice text, uint64_t *number)
{
    if (text.len != strlen("YYYYMMDD")) {
        return true;
    }
    struct tm date = {.tm_year = (int)(*number / 10000) - 1900,
                      .tm_mon = (int)(*number / 100 % 100) - 1,
                      .tm_mday = (int)(*number % 100)};
    struct tm normalised = date;
    time_t seconds = timegm(&normalised);

    *number = (uint64_t)seconds;
    return seconds >= 0 && normalised.tm_mon == date.tm_mon && normalised.tm_mday == date.tm_mday;
}

/* The SDKs count in seconds or in nanoseconds, and only the size of the number tells which. */
static enum status read_time(struct slice target, const char *name, struct arena *arena,
                             uint64_t *time, struct error *err)
{
    struct slice text = query_value(target, name, arena);

    if (text.len == 0 || slice_starts_with(text, "now")) {
        return STATUS_OK;
    }
    bool is_number = slice_to_u64(text, time) && read_date(text, time);

    for (int unit = 0; is_number && unit < 3 && *time < EARLIEST_TIME / 10; unit++) {
        *time *= 1000;
    }
    if (!is_number || *time > INT64_MAX) {
        return error_set(err, STATUS_INVALID,
                         "`%s` is not a Unix time or a date as YYYYMMDD: \"" SLICE_FMT "\"", name,
                         SLICE_ARG(slice_head(text, 50)));
    }
    return STATUS_OK;
}

static enum status read_period(struct slice rate, int64_t *period, struct error *err)
{
    long double hertz = 0;

    if (rate.len > 0 && (!slice_to_whole(rate, &hertz) || hertz < 0 || hertz > SECOND)) {
        return error_set(err, STATUS_INVALID,
                         "`sampleRate` is not a whole number of samples a second: \"" SLICE_FMT
                         "\"",
                         SLICE_ARG(slice_head(rate, 50)));
    }
    *period = SECOND / (hertz > 0 ? (int64_t)hertz : DEFAULT_SAMPLE_RATE);
    return STATUS_OK;
}

static enum status read_format(const char *name, struct ingest *ingest, struct error *err)
{
    struct decode_options options = {0};

    ingest->is_lines = strcmp(name, "lines") == 0;
    if (ingest->is_lines || strcmp(name, "collapsed") == 0 || strcmp(name, "groups") == 0) {
        name = "folded";
    }
    if (name[0] != '\0' && !decode_options_from_name(name, &options)) {
        return error_set(err, STATUS_INVALID,
                         "the format \"%.50s\" is not supported; these are: lines, " FORMATS_READ,
                         name);
    }
    ingest->format = options.format;
    return STATUS_OK;
}

static enum status read_name(struct slice name, struct arena *arena, struct ingest *ingest,
                             struct error *err)
{
    if (series_parse_name(name, arena, &ingest->application, &ingest->tags, err) != STATUS_OK) {
        return err->status == STATUS_MALFORMED ? error_prefix(err, "`name`") : err->status;
    }
    if (ingest->application.len == 0 && !key_values_find(&ingest->tags, SLICE(LABEL_SERVICE))) {
        return error_set(err, STATUS_INVALID,
                         "the query needs the application's `name`, as in name=shop{env=prod}");
    }
    return STATUS_OK;
}

enum status ingest_read_head(const struct http_head *head, struct arena *arena,
                             struct ingest *ingest, struct error *err)
{
    struct slice type = http_header_value(head->headers, "content-type");
    struct slice target = head->path;
    struct slice spy = query_value(target, "spyName", arena);

    if (read_name(query_value(target, "name", arena), arena, ingest, err) != STATUS_OK ||
        read_format(arena_string(arena, query_value(target, "format", arena)), ingest, err) !=
            STATUS_OK ||
        read_time(target, "from", arena, &ingest->from, err) != STATUS_OK ||
        read_time(target, "until", arena, &ingest->until, err) != STATUS_OK ||
        read_period(query_value(target, "sampleRate", arena), &ingest->period, err) != STATUS_OK) {
        return err->status;
    }
    if (spy.len > 0) {
        key_values_set(arena, &ingest->tags, SLICE("pyroscope_spy"), value_string(spy));
    }
    if (http_media_type_is(type, MULTIPART_FORM_TYPE)) {
        ingest->form_type = arena_copy(arena, type);
    }
    ingest->units = query_value(target, "units", arena);
    ingest->is_average = slice_is(query_value(target, "aggregationType", arena), "average");
    return arena_check(arena, err);
}

/* The parts of a body, inflated. Those that it lacks are empty. */
struct parts {
    struct slice profile, previous, type_config, jfr_labels;
};

static size_t count_profiles(const struct multipart *form)
{
    size_t count = 0;

    for (size_t i = 0; i < form->len; i++) {
        count += slice_is(form->at[i].name, "profile") || slice_is(form->at[i].name, "jfr");
    }
    return count;
}

static enum status read_parts(const struct ingest *ingest, struct slice body, struct arena *arena,
                              struct parts *parts, struct error *err)
{
    const struct {
        const char *name;
        struct slice *content;
    } known[] = {{.name = "profile", .content = &parts->profile},
                 {.name = "jfr", .content = &parts->profile},
                 {.name = "prev_profile", .content = &parts->previous},
                 {.name = "sample_type_config", .content = &parts->type_config},
                 {.name = "labels", .content = &parts->jfr_labels}};
    size_t room = ingest->inflated_limit;
    struct multipart form;

    if (ingest->form_type.len == 0) {
        parts->profile = body;
        return push_inflate(&parts->profile, &room, arena, err);
    }
    if (multipart_parse(ingest->form_type, body, &form, err) != STATUS_OK) {
        return err->status;
    }
    size_t count = count_profiles(&form);

    if (count != 1) {
        return error_set(err, STATUS_MALFORMED, "the form has %s part named `profile` or `jfr`",
                         count == 0 ? "no" : "more than one");
    }
    for (size_t i = 0; i < ARRAY_LEN(known); i++) {
        const struct slice *content = multipart_find(&form, known[i].name);

        if (content == NULL) {
            continue;
        }
        *known[i].content = *content;
        if (push_inflate(known[i].content, &room, arena, err) != STATUS_OK) {
            return error_prefix(err, "the part `%s`", known[i].name);
        }
    }
    return STATUS_OK;
}

static enum status add_counts(struct slice *lines, struct arena *arena, struct error *err)
{
    SCOPED_BUFFER(folded, SIZE_MAX, arena->meter);

    for (struct slice line; slice_next_field(lines, '\n', &line);) {
        if (slice_trim(line).len > 0) {
            buffer_append(&folded, slice_trim(line));
            buffer_append_string(&folded, " 1\n");
        }
    }
    *lines = buffer_copy(&folded, arena);
    return arena_check(arena, err);
}

/* Stacks in text do not say what they measure. The application's name may end in that. */
static const struct text_type {
    const char *suffix;
    const char *units; /* With `is_average`, what the query says of it where the name does not. */
    bool is_average;
    const char *sample_type; /* NULL for samples that are counted at `sampleRate`. */
} text_types[] = {
    {.suffix = ".cpu"},
    {.suffix = ".itimer"},
    {.suffix = ".wall"},
    {.suffix = ".inuse_objects",
     .units = "objects",
     .is_average = true,
     .sample_type = "inuse_objects/count"},
    {.suffix = ".inuse_space",
     .units = "bytes",
     .is_average = true,
     .sample_type = "inuse_space/bytes"},
    {.suffix = ".alloc_objects", .units = "objects", .sample_type = "alloc_objects/count"},
    {.suffix = ".alloc_space", .units = "bytes", .sample_type = "alloc_space/bytes"},
    {.suffix = ".goroutines", .units = "goroutines", .sample_type = "goroutines/count"},
    {.suffix = ".mutex_count", .units = "lock_samples", .sample_type = "mutex_contentions/count"},
    {.suffix = ".mutex_duration",
     .units = "lock_nanoseconds",
     .sample_type = "mutex_delay/nanoseconds"},
    {.suffix = ".block_count", .sample_type = "block_contentions/count"},
    {.suffix = ".block_duration", .sample_type = "block_delay/nanoseconds"},
    {.suffix = ".lock_count", .sample_type = "block_contentions/count"},
    {.suffix = ".lock_duration", .sample_type = "block_delay/nanoseconds"},
    {.suffix = ".alloc_in_new_tlab_objects", .sample_type = "alloc_in_new_tlab_objects/count"},
    {.suffix = ".alloc_in_new_tlab_bytes", .sample_type = "alloc_in_new_tlab_bytes/bytes"},
    {.suffix = ".alloc_outside_tlab_objects", .sample_type = "alloc_outside_tlab_objects/count"},
    {.suffix = ".alloc_outside_tlab_bytes", .sample_type = "alloc_outside_tlab_bytes/bytes"},
    {.suffix = ".exceptions", .sample_type = "exceptions/count"},
};

/* Takes the type's suffix off `application`. */
static const struct text_type *take_text_type(const struct ingest *ingest,
                                              struct slice *application)
{
    const struct text_type *end = text_types + ARRAY_LEN(text_types);

    for (const struct text_type *type = text_types; type < end; type++) {
        if (slice_strip_suffix(application, type->suffix)) {
            return type;
        }
    }
    for (const struct text_type *type = text_types; type < end; type++) {
        if (type->units != NULL && slice_is(ingest->units, type->units) &&
            (!type->is_average || ingest->is_average)) {
            return type;
        }
    }
    return &text_types[0];
}

static void cpu_to_wall(struct profiles *profiles, struct value_type *measure)
{
    if (slice_is(profiles_string(profiles, measure->type), "cpu")) {
        measure->type = profiles_add_string(profiles, SLICE("wall"));
    }
}

static void count_wall_time(struct profiles *profiles)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        cpu_to_wall(profiles, &at.profile->sample_type);
        cpu_to_wall(profiles, &at.profile->period_type);
    }
}

/* The `__name__` that the display names in a `sample_type_config` stand for, where the sample types
 * cannot tell it. Otherwise empty. */
static enum status read_type_config(struct slice text, struct arena *arena, struct slice *name,
                                    struct error *err)
{
    static const char *const names[] = {"mutex", "block", "goroutines"};
    struct json_tree tree;
    enum status status = json_parse(text, false, arena, &tree, err);

    JSON_FOR_EACH_KEY (type, status == STATUS_OK ? tree.root : NULL) {
        JSON_FOR_EACH_KEY (key, type + 1) {
            for (size_t i = 0; i < ARRAY_LEN(names); i++) {
                if (slice_is(json_node_text(key), "display-name") &&
                    slice_starts_with(json_node_text(key + 1), names[i])) {
                    *name = slice_from_string(names[i]);
                }
            }
        }
    }
    json_tree_deinit(&tree);
    return status == STATUS_OK ? status : error_prefix(err, "the part `sample_type_config`");
}

static enum status apply_labels(const struct ingest *ingest, struct slice application,
                                struct slice type_config, struct profiles *profiles,
                                struct error *err)
{
    struct arena *arena = profiles->arena;
    struct key_values labels = {0};
    struct slice name = {0};

    if (type_config.len > 0 && read_type_config(type_config, arena, &name, err) != STATUS_OK) {
        return err->status;
    }
    key_values_set(arena, &labels, SLICE(LABEL_SERVICE), value_string(application));
    VECTOR_FOR_EACH (tag, ingest->tags) {
        key_values_set(arena, &labels, tag->key, tag->value);
    }
    key_values_set(arena, &labels, SLICE(LABEL_NAME), value_string(name));
    push_apply_labels(profiles, &labels);
    return STATUS_OK;
}

static bool is_cumulative(struct slice sample_type)
{
    return !sample_type_is_level(sample_type);
}

/* Old SDKs send what a process has counted since its start, and beside it what they sent last. */
static enum status subtract_previous(struct profiles *profiles, struct slice bytes,
                                     struct findings *findings, struct error *err)
{
    struct subtraction subtraction = {
        .is_cumulative = is_cumulative, .now = 1, .arena = profiles->arena};
    struct profiles previous;

    if (profiles_read(bytes, &(struct decode_options){.format = &pprof_format}, profiles->arena,
                      &previous, findings, err) != STATUS_OK ||
        profiles_subtract(&previous, &subtraction, err) != STATUS_OK) {
        return error_prefix(err, "the part `prev_profile`");
    }
    subtraction.before = subtraction.after;
    return profiles_subtract(profiles, &subtraction, err);
}

/* A profile's own time counts, unless it has none or has it in the wrong unit. One without a
 * duration, such as Go's heap, has the time of its end, and so takes the whole range. */
static void apply_range(const struct ingest *ingest, struct profile *profile)
{
    uint64_t range =
        ingest->from != 0 && ingest->until > ingest->from ? ingest->until - ingest->from : 0;
    bool is_in_range =
        profile->time + RANGE_SLACK >= ingest->from && profile->time <= ingest->until + RANGE_SLACK;

    if (profile->samples.len > 0 && profile->samples.at[0].timestamps.len > 0) {
        return;
    }
    if (profile->time < EARLIEST_TIME) {
        profile->duration = range > 0 || profile->time != 0 ? range : profile->duration;
        profile->time = ingest->from != 0 ? ingest->from : ingest->until;
    } else if (profile->duration == 0 && range > 0) {
        profile->duration = range;
        profile->time = is_in_range ? ingest->from : profile->time;
    }
}

/* Folded stacks are the protocol's default, so text that is nothing else is refused as that. */
static const struct format_type *find_format(const struct ingest *ingest, struct slice profile)
{
    const struct format_type *format = ingest->format;
    struct error unknown;

    if (format == NULL && format_detect(profile, &format, &unknown) != STATUS_OK) {
        return &folded_format;
    }
    /* Any bytes that are not text pass for OTLP. */
    return format == &protobuf_format && ingest->format == NULL ? &pprof_format : format;
}

static enum status decode_profile(const struct parts *parts, const struct decode_options *options,
                                  struct profiles *profiles, struct findings *findings,
                                  struct error *err)
{
    struct arena *arena = profiles->arena;
    struct jfr_labels labels;
    struct jfr_options jfr = {
        .labels = &labels, .period = options->period, .event_key = "jfr_event"};

    if (options->format != &jfr_format) {
        return profiles_decode(parts->profile, options, arena, profiles, findings, err);
    }
    if (jfr_labels_read(parts->jfr_labels, arena, &labels, err) != STATUS_OK) {
        return error_prefix(err, "the part `labels`");
    }
    return jfr_decode(parts->profile, &jfr, arena, profiles, findings, err);
}

static enum status read_profile(const struct ingest *ingest, struct parts *parts,
                                struct profiles *profiles, struct findings *findings,
                                struct error *err)
{
    struct arena *arena = profiles->arena;
    struct slice application = ingest->application;
    struct decode_options options = {.format = find_format(ingest, parts->profile),
                                     .period = ingest->period,
                                     .end_time = ingest->until};
    const struct text_type *type =
        options.format->is_text ? take_text_type(ingest, &application) : &text_types[0];

    if (type->sample_type != NULL) {
        options.sample_type = slice_from_string(type->sample_type);
        options.period = 0;
    }
    if ((ingest->is_lines && add_counts(&parts->profile, arena, err) != STATUS_OK) ||
        decode_profile(parts, &options, profiles, findings, err) != STATUS_OK ||
        profiles_repair(profiles, findings, err) != STATUS_OK ||
        (parts->previous.len > 0 &&
         subtract_previous(profiles, parts->previous, findings, err) != STATUS_OK)) {
        return err->status;
    }
    if (strcmp(type->suffix, ".wall") == 0) {
        count_wall_time(profiles);
    }
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        apply_range(ingest, at.profile);
    }
    return apply_labels(ingest, application, parts->type_config, profiles, err);
}

static enum status decode(struct slice body, const struct decode_options *options,
                          struct arena *arena, struct profiles *profiles, struct findings *findings,
                          struct error *err)
{
    const struct ingest *ingest = options->context;
    struct parts parts = {0};

    if (profiles_init(profiles, arena, err) != STATUS_OK ||
        read_parts(ingest, body, arena, &parts, err) != STATUS_OK ||
        (parts.profile.len > 0 &&
         read_profile(ingest, &parts, profiles, findings, err) != STATUS_OK)) {
        return err->status;
    }
    return push_finish(profiles, err);
}

const struct format_type ingest_format = {.name = "pyroscope", .decode = decode};
