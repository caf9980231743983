/* Reads V8's .cpuprofile. Its samples include idle time, so they measure wall time. */
#include "base/number.h"
#include "codec/v8/nodes.h"

/* A clock that shows over 30 years, in nanoseconds, counts from 1970 and not from a boot. */
#define UNIX_TIMES (1000000000 * SECOND)

/* The times of the samples, in nanoseconds of the profiler's clock. */
struct timeline {
    int64_t start, end;
    VECTOR(int64_t) times; /* They never go back, and lie from `start` to `end`. */
};

/* V8 writes microseconds. What is no number, or is over 100 years, is 0. */
static int64_t nanoseconds_of(const struct json_node *node)
{
    long double microseconds = 0;

    json_node_number(node, &microseconds);
    return microseconds > -4e15L && microseconds < 4e15L ? (int64_t)(microseconds * 1000) : 0;
}

/* Samples can be out of order. One that is earlier than the one before it weighs nothing, so that
 * no time counts twice. */
static void add_time(struct timeline *timeline, int64_t time, struct arena *scratch)
{
    timeline->end = MAX(timeline->end, time);
    (void)VECTOR_APPEND(scratch, &timeline->times, timeline->end);
}

/* The older layout has `timestamps` in place of `timeDeltas`. Its `startTime` and `endTime` are
 * seconds, often whole ones, and so too coarse to use. */
static struct timeline read_timeline(struct json_node *document, struct arena *scratch)
{
    struct json_node *stamps = json_node_member(document, "timestamps");
    struct json_node *deltas = json_node_member(document, "timeDeltas");
    struct json_node *start = deltas != NULL ? json_node_member(document, "startTime")
                                             : json_node_first(stamps, JSON_IS_ARRAY);
    int64_t time = MAX(nanoseconds_of(start), 0);
    struct timeline timeline = {.start = time, .end = time};

    if (deltas == NULL) {
        JSON_FOR_EACH (stamp, stamps) {
            add_time(&timeline, nanoseconds_of(stamp), scratch);
        }
        return timeline;
    }
    JSON_FOR_EACH (delta, deltas) {
        time = saturating_add(time, nanoseconds_of(delta));
        add_time(&timeline, time, scratch);
    }
    timeline.end = MAX(timeline.end, nanoseconds_of(json_node_member(document, "endTime")));
    return timeline;
}

/* The Unix time of the timeline's start; 0 if it is not known. */
static uint64_t anchor(const struct timeline *timeline, uint64_t end_time)
{
    uint64_t duration = (uint64_t)(timeline->end - timeline->start);

    if (timeline->start >= UNIX_TIMES) {
        return (uint64_t)timeline->start;
    }
    return timeline->times.len > 0 && end_time > duration ? end_time - duration : 0;
}

/* The file has no sampling period, so the mean time between its samples stands for it. */
static int64_t mean_period(const struct timeline *timeline)
{
    uint32_t count = timeline->times.len;

    return count > 0 ? (timeline->times.at[count - 1] - timeline->start) / count : 0;
}

/* Only the period's type tells a backend that the counted samples are not of CPU time. */
static uint32_t add_profile(struct builder *builder, struct slice type, struct slice unit,
                            const struct timeline *timeline, uint64_t start)
{
    uint32_t number = builder_profile(builder, builder_resource(builder, SLICE("")), type, unit);
    struct profile *profile = builder_get_profile(builder, number);

    builder_set_period(builder, number, SLICE("wall"), SLICE("nanoseconds"), mean_period(timeline));
    if (profile != NULL) {
        profile->time = start;
        profile->duration = (uint64_t)(timeline->end - timeline->start);
    }
    return number;
}

/* Each sample weighs the time since the one before it. */
static enum status read_listed(struct v8_decoder *decoder, struct json_node *samples,
                               const struct timeline *timeline, struct error *err)
{
    struct builder *builder = &decoder->builder;
    uint64_t start = anchor(timeline, decoder->options->end_time);
    bool has_wall = timeline->times.len > 0;
    uint32_t wall =
        has_wall ? add_profile(builder, SLICE("wall"), SLICE("nanoseconds"), timeline, start) : 0;
    uint32_t counts = add_profile(builder, SLICE("samples"), SLICE("count"), timeline, start);
    int64_t previous = timeline->start;
    uint32_t index = 0;

    JSON_FOR_EACH (id, samples) {
        uint32_t node = v8_find_node(decoder, id);
        int64_t time = index < timeline->times.len ? timeline->times.at[index] : previous;
        struct measurement measurement = {
            .profile = counts,
            .value = 1,
            .time = start != 0 ? start + (uint64_t)(time - timeline->start) : 0};

        if (node == 0 || (has_wall && index >= timeline->times.len)) {
            json_report_entry(decoder->findings, "samples", index,
                              node == 0 ? "no node has this id" : "it has no time");
        }
        if (call_tree_stack(&decoder->tree, node, &measurement.stack, err) != STATUS_OK) {
            return err->status;
        }
        builder_add(builder, &measurement);
        if (has_wall) {
            measurement.profile = wall;
            measurement.value = time - previous;
            builder_add(builder, &measurement);
        }
        previous = time;
        index++;
    }
    return STATUS_OK;
}

/* A profile may have been recorded without its list of samples. It then has only `hitCount`. */
static enum status read_samples(struct v8_decoder *decoder, struct json_node *document,
                                struct error *err)
{
    struct json_node *samples = json_node_member(document, "samples");
    struct timeline timeline = read_timeline(document, &decoder->builder.scratch);

    if (json_node_member(json_node_member(document, "head"), "selfSize") != NULL) {
        return error_set(err, STATUS_MALFORMED, "it is a V8 heap profile, not a CPU profile");
    }
    if (json_node_first(samples, JSON_IS_ARRAY) != NULL) {
        return read_listed(decoder, samples, &timeline, err);
    }
    uint32_t counts =
        add_profile(&decoder->builder, SLICE("samples"), SLICE("count"), &timeline, 0);

    return v8_add_node_weights(decoder, counts, "hitCount", err);
}

static enum status decode(struct slice text, const struct decode_options *options,
                          struct arena *arena, struct profiles *profiles, struct findings *findings,
                          struct error *err)
{
    return v8_decode(read_samples, text, options, arena, profiles, findings, err);
}

static enum format_match detect(struct slice bytes)
{
    bool has_tree = json_document_has(bytes, "nodes") ||
                    (json_document_has(bytes, "head") && !slice_contains(bytes, "\"selfSize\""));

    return has_tree && slice_contains(bytes, "\"functionName\"") ? MATCH_SURE : MATCH_NO;
}

const struct format_type cpuprofile_format = {.name = "cpuprofile",
                                              .is_text = true,
                                              .detect = detect,
                                              .decode = decode,
                                              .next_len = json_document_len};
