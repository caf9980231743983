#include "codec/call_tree.h"
#include "codec/speedscope/names.h"
#include "codec/speedscope/speedscope.h"
#include "codec/weights.h"
#include "profile/unit.h"

/* What a profile's `unit` measures. */
enum measure { MEASURE_NONE, MEASURE_TIME, MEASURE_BYTES, MEASURE_COUNT };

struct decoder {
    const struct decode_options *options;
    struct findings *findings;
    struct builder builder;
    struct shared_frames frames;
    struct weights weights[MEASURE_COUNT];
    struct index_list stack; /* Of the current sample. */
    struct call_tree tree;   /* Of the evented profiles. */
    struct text_set calls;   /* Entry n is the parent and the location of the tree's node n + 1. */
    long double period; /* What each sample of a time has weighed; -1 once two have differed. */
};

/* One entry of `profiles`. */
struct source {
    struct json_node *json;
    size_t index;
    bool is_evented;
    enum measure measure;
    long double factor; /* From its unit to nanoseconds; else 1. */

    /* The profile's name gives these, and then the frames that are no code. */
    struct indices thread;
    struct folded_process process;
};

static enum measure measure_of(struct slice unit)
{
    if (unit_nanoseconds(unit) != 0) {
        return MEASURE_TIME;
    }
    return slice_is(unit, "bytes") ? MEASURE_BYTES : MEASURE_NONE;
}

static struct source source_of(struct json_node *profile, size_t index)
{
    struct slice unit = json_node_text(json_node_member(profile, "unit"));

    return (struct source){
        .json = profile,
        .index = index,
        .is_evented = slice_is(json_node_text(json_node_member(profile, "type")), "evented"),
        .measure = measure_of(unit),
        .factor = MAX(unit_nanoseconds(unit), 1)};
}

/* A weight or a point in time, in the unit of the source's measure. Older releases of dotnet-trace
 * put some in quotes. */
static bool read_amount(const struct source *source, const struct json_node *node,
                        long double *amount)
{
    long double number;
    bool is_number = node != NULL && (json_node_number(node, &number) ||
                                      folded_read_number(json_node_text(node), &number));

    if (!is_number || !weight_fits(number * source->factor)) {
        return false;
    }
    *amount = number * source->factor;
    return true;
}

/* The location of a frame, by its index. If it is a process or a thread, `source` takes that. */
static uint32_t enter_frame(struct decoder *decoder, struct source *source,
                            const struct json_node *index)
{
    int64_t number = json_node_integer(index, -1);

    if (number < 0 || number >= decoder->frames.len) {
        json_report_entry(decoder->findings, "profiles", source->index,
                          "it names a frame that is not in shared.frames");
        return builder_location(&decoder->builder,
                                &(struct frame){.name = SLICE("[invalid frame]")});
    }
    const struct shared_frame *frame = &decoder->frames.at[number];
    int64_t outer_pid = source->process.pid;

    if (frame->process.pid != 0 && frame->process.pid != outer_pid) {
        source->process = frame->process;
        source->process.parent_pid = outer_pid;
    }
    if (frame->thread.len > 0) {
        source->thread = frame->thread;
    }
    return frame->location;
}

static void add_measurement(struct decoder *decoder, const struct source *source, uint32_t stack,
                            long double amount)
{
    struct builder *builder = &decoder->builder;
    struct weights *weights = &decoder->weights[source->measure];
    int64_t key[] = {source->process.pid, source->process.parent_pid};
    uint32_t resource =
        folded_process_resource(builder, slice_of(key, sizeof key), source->process);
    struct measurement measurement = {
        .profile = weights_profile(weights, builder, resource, decoder->options->period),
        .stack = stack,
        .attributes = source->thread,
        .value = weights_convert(weights, amount)};

    builder_add(builder, &measurement);
    if (source->measure == MEASURE_TIME && amount > 0) {
        bool is_regular =
            !source->is_evented && (decoder->period == 0 || decoder->period == amount);

        decoder->period = is_regular ? amount : -1;
    }
}

/* `source` is a copy, since a sample's process and thread are its own. */
static enum status read_sample(struct decoder *decoder, struct source source,
                               struct json_node *sample, long double amount, struct error *err)
{
    uint32_t len = json_node_is(sample, JSON_IS_ARRAY) ? sample->len : 0;

    if (len > BUILDER_MAX_DEPTH) {
        return error_set(err, STATUS_TOO_LARGE, "a stack is deeper than the limit of %d",
                         BUILDER_MAX_DEPTH);
    }
    if (!VECTOR_RESERVE(&decoder->builder.scratch, &decoder->stack, len + 1)) {
        return arena_check(&decoder->builder.scratch, err);
    }
    /* The root comes first here, so the stack is filled from its end. */
    uint32_t *leaf = decoder->stack.at + len;
    uint32_t depth = 0;

    JSON_FOR_EACH (index, sample) {
        uint32_t location = enter_frame(decoder, &source, index);

        if (location != 0) {
            *--leaf = location;
            depth++;
        }
    }
    uint32_t stack = builder_stack(&decoder->builder, (struct indices){.at = leaf, .len = depth});

    add_measurement(decoder, &source, stack, amount);
    return STATUS_OK;
}

static enum status read_sampled(struct decoder *decoder, const struct source *source,
                                struct error *err)
{
    struct json_node *samples = json_node_member(source->json, "samples");
    struct json_node *weights = json_node_member(source->json, "weights");
    struct json_node *weight = json_node_first(weights, JSON_IS_ARRAY);
    bool is_whole = json_node_is(samples, JSON_IS_ARRAY);

    JSON_FOR_EACH (sample, samples) {
        long double amount;

        is_whole &= json_node_is(sample, JSON_IS_ARRAY);
        if (!read_amount(source, weight, &amount)) {
            is_whole = false;
        } else if (read_sample(decoder, *source, sample, amount, err) != STATUS_OK) {
            return err->status;
        }
        weight = weight != NULL ? json_node_next(weights, weight) : NULL;
    }
    if (!is_whole || weight != NULL) {
        json_report_entry(decoder->findings, "profiles", source->index,
                          "it does not have a list of frames and a weight for each sample");
    }
    return STATUS_OK;
}

static uint32_t callee_of(struct decoder *decoder, uint32_t caller, uint32_t location)
{
    uint32_t call[] = {caller, location};
    uint32_t number = text_set_find(&decoder->calls, slice_of(call, sizeof call));

    if (number != INDEX_NONE) {
        return number + 1;
    }
    uint32_t node = call_tree_add(&decoder->tree, caller, location);

    if (node != 0) {
        text_set_add(&decoder->calls,
                     arena_copy(&decoder->builder.scratch, slice_of(call, sizeof call)));
    }
    return node;
}

/* The node that is open after an event. A wrong close still ends the innermost frame, so that two
 * closes in the wrong order leave the right frames open. */
static uint32_t apply_event(struct decoder *decoder, struct source *source, struct json_node *event,
                            uint32_t node)
{
    struct slice type = json_node_text(json_node_member(event, "type"));
    uint32_t location = enter_frame(decoder, source, json_node_member(event, "frame"));
    const struct call_node *open = &decoder->tree.nodes.at[node];

    if (slice_is(type, "O")) {
        return callee_of(decoder, node, location);
    }
    if (!slice_is(type, "C") || open->location != location) {
        json_report_entry(decoder->findings, "profiles", source->index,
                          "an event neither opens a frame nor closes the innermost one");
    }
    return slice_is(type, "C") ? open->parent : node;
}

/* Gives the time from `now` to `until` to the open frames, if there are any. */
static enum status pass_time(struct decoder *decoder, const struct source *source, uint32_t node,
                             long double *now, long double until, struct error *err)
{
    uint32_t stack;

    if (node != 0 && until > *now) {
        if (call_tree_stack(&decoder->tree, node, &stack, err) != STATUS_OK) {
            return err->status;
        }
        add_measurement(decoder, source, stack, until - *now);
    }
    *now = MAX(*now, until);
    return STATUS_OK;
}

static enum status read_evented(struct decoder *decoder, struct source *source, struct error *err)
{
    long double now = INT64_MIN;
    long double at;
    uint32_t node = 0;

    JSON_FOR_EACH (event, json_node_member(source->json, "events")) {
        if (builder_failed(&decoder->builder)) {
            return STATUS_OK;
        }
        if (!read_amount(source, json_node_member(event, "at"), &at) || at < now) {
            json_report_entry(decoder->findings, "profiles", source->index,
                              "an event has no time, or is earlier than the one before it");
            at = now;
        }
        if (pass_time(decoder, source, node, &now, at, err) != STATUS_OK) {
            return err->status;
        }
        /* Before the first time, nothing can be measured. */
        node = now > INT64_MIN ? apply_event(decoder, source, event, node) : 0;
    }
    if (!read_amount(source, json_node_member(source->json, "endValue"), &at)) {
        return STATUS_OK;
    }
    return pass_time(decoder, source, node, &now, at, err);
}

static void note_amount(struct weights *weights, const struct source *source,
                        const struct json_node *node)
{
    long double amount;

    if (read_amount(source, node, &amount)) {
        weights_note(weights, amount);
    }
}

static void note_amounts(struct weights *weights, const struct source *source)
{
    JSON_FOR_EACH (weight, json_node_member(source->json, "weights")) {
        note_amount(weights, source, weight);
    }
    JSON_FOR_EACH (event, json_node_member(source->json, "events")) {
        note_amount(weights, source, json_node_member(event, "at"));
    }
}

static struct slice stated_type(const struct decoder *decoder, struct json_node *document)
{
    struct slice name = json_node_text(json_node_member(document, "name"));
    bool is_ours =
        slice_is(json_node_text(json_node_member(document, "exporter")), SPEEDSCOPE_EXPORTER);

    return is_ours && weights_type_is_valid(name) ? name : decoder->options->sample_type;
}

/* A file gives units but no types. Sampled time is taken for CPU time, as py-spy records it by
 * default, and the time between events for wall time. A stated type counts if all profiles have one
 * measure, and if its unit can be of that measure. */
static void choose_types(struct decoder *decoder, struct json_node *document,
                         struct json_node *profiles)
{
    struct slice stated = stated_type(decoder, document);
    struct weights *weights = decoder->weights;
    struct source first = source_of(json_node_first(profiles, JSON_IS_ARRAY), 0);
    struct weights wanted = weights_of_type(stated);
    bool applies = stated.len > 0 &&
                   (first.measure == MEASURE_NONE || first.measure == measure_of(wanted.unit));

    weights[MEASURE_NONE] = weights_of_type(SLICE("samples"));
    weights[MEASURE_TIME] = weights_of_type(SLICE("cpu"));
    weights[MEASURE_BYTES] = weights_of_type(SLICE("alloc_space"));
    JSON_FOR_EACH (profile, profiles) {
        struct source source = source_of(profile, 0);

        applies &= source.measure == first.measure;
        if (source.is_evented && source.measure == MEASURE_TIME) {
            weights[MEASURE_TIME].type = SLICE("wall");
        }
        note_amounts(&weights[source.measure], &source);
    }
    if (applies) {
        weights[first.measure].type = wanted.type;
        weights[MEASURE_NONE].unit = wanted.unit;
    }
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        weights_refine(&weights[measure], decoder->options->period, decoder->findings);
    }
}

static enum status read_document(struct decoder *decoder, struct json_node *document,
                                 struct error *err)
{
    struct json_node *frames = json_node_member(json_node_member(document, "shared"), "frames");
    struct json_node *profiles = json_node_member(document, "profiles");
    struct builder *builder = &decoder->builder;
    size_t index = 0;

    if (!json_node_is(frames, JSON_IS_ARRAY) || !json_node_is(profiles, JSON_IS_ARRAY)) {
        return error_set(err, STATUS_MALFORMED,
                         "not a speedscope file: it lacks `shared.frames` or `profiles`");
    }
    decoder->frames = speedscope_read_frames(builder, frames);
    choose_types(decoder, document, profiles);
    JSON_FOR_EACH (profile, profiles) {
        struct source source = source_of(profile, index++);

        source.thread = speedscope_read_title(
            builder, json_node_text(json_node_member(profile, "name")), profiles->len > 1);
        enum status status = source.is_evented ? read_evented(decoder, &source, err)
                                               : read_sampled(decoder, &source, err);

        if (status != STATUS_OK) {
            return status;
        }
    }
    if (builder->profiles->resources.len == 0) {
        enum measure measure = source_of(json_node_first(profiles, JSON_IS_ARRAY), 0).measure;

        weights_profile(&decoder->weights[measure], builder, builder_resource(builder, SLICE("")),
                        0);
    }
    return STATUS_OK;
}

/* The samples of a stack have been added up, so only a period can still tell their number. */
static void infer_period(struct profiles *profiles, int64_t period)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (at.profile->period == 0 &&
            unit_nanoseconds(profiles_string(profiles, at.profile->sample_type.unit)) == 1) {
            at.profile->period_type = at.profile->sample_type;
            at.profile->period = period;
        }
    }
}

static enum status decode(struct slice text, const struct decode_options *options,
                          struct arena *arena, struct profiles *profiles, struct findings *findings,
                          struct error *err)
{
    struct decoder decoder = {
        .options = options, .findings = findings, .calls.arena = &decoder.builder.scratch};
    struct json_tree json;

    builder_init(&decoder.builder, profiles, arena);
    call_tree_init(&decoder.tree, &decoder.builder, text.len);
    bool is_read = json_document_parse(text, arena, &json, findings, err) == STATUS_OK &&
                   read_document(&decoder, json.root, err) == STATUS_OK;

    json_tree_deinit(&json);
    if (builder_finish(&decoder.builder, is_read ? STATUS_OK : err->status, err) != STATUS_OK) {
        return err->status;
    }
    if (options->infers_period && decoder.period > 0) {
        infer_period(profiles, (int64_t)decoder.period);
    }
    return STATUS_OK;
}

/* `$schema` may be missing, and the members after it may have been cut off. */
static enum format_match detect(struct slice bytes)
{
    return json_document_has(bytes, "profiles") &&
                   (json_document_has(bytes, "shared") || slice_contains(bytes, "speedscope.app"))
               ? MATCH_SURE
               : MATCH_NO;
}

const struct format_type speedscope_format = {
    .name = "speedscope",
    .is_text = true,
    .lacks_type = true,
    .adds_up = true,
    .detect = detect,
    .decode = decode,
    .next_len = json_document_len,
    .encode = speedscope_encode,
};
