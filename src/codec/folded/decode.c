#include "codec/folded/folded.h"
#include "codec/folded/frames.h"
#include "codec/frame_stack.h"
#include "codec/weights.h"

/* A profiler may print a few lines of its own before its stacks. */
enum { DETECTED_LINES = 10 };

struct decoder {
    struct builder builder;
    struct weights weights;
    int64_t period;
    struct frame_stack stack;
};

/* Whether one of the first lines is a stack and a number. */
static bool starts_with_stacks(struct slice text)
{
    struct scanner lines = scan_open(text);
    struct folded_line line;

    for (int i = 0; i < DETECTED_LINES && folded_lines_next(&lines, &line); i++) {
        /* Prose may end in a number too, so after a line that is no stack, more must show. */
        if (line.weight.len > 0 &&
            (i == 0 || line.processes.len > 0 || slice_contains(line.frames, ";"))) {
            return true;
        }
    }
    return false;
}

/* Whether it looks like difffolded.pl's `root;leaf BEFORE AFTER`: every line ends in two numbers.
 * That has each stack once, so `worker 1 20` and then `worker 2 5` are frames with numbers. */
static bool looks_differential(struct slice text)
{
    struct scanner lines = scan_open(text);
    struct slice previous = {0};
    struct slice count;

    for (struct folded_line line; folded_lines_next(&lines, &line);) {
        if (line.weight.len == 0) {
            continue;
        }
        if (!folded_take_number(&line.frames, &count) ||
            slice_equal(slice_trim(line.frames), previous)) {
            return false;
        }
        previous = slice_trim(line.frames);
    }
    return previous.len > 0;
}

/* A frame without a name stays a frame, or its weight would pass for its caller's own. */
static struct frame parse_frame(struct slice name)
{
    return folded_frame_of(slice_trim(name).len > 0 ? name : SLICE("[unknown]"));
}

/* Sets the measurement's stack and thread. False if the stack is too deep. */
static bool read_stack(struct decoder *decoder, struct slice padded,
                       struct measurement *measurement)
{
    struct slice text = slice_trim(padded);
    struct slice root;
    struct slice callees;

    /* A semicolon at either end separates nothing, unless a blank leaf follows it. */
    if (slice_ends_with(padded, ";")) {
        slice_strip_suffix(&text, ";");
    }
    slice_strip_prefix(&text, ";");
    slice_cut(text, ';', &root, &callees);
    if (folded_read_thread(&decoder->builder, root, &measurement->attributes)) {
        text = callees;
    }
    for (bool more = text.len > 0 && !slice_is(text, FOLDED_NO_STACK); more;) {
        struct slice callers;
        struct slice name;

        if (decoder->stack.frames.len == BUILDER_MAX_DEPTH) {
            return false;
        }
        more = slice_cut_last(text, ';', &callers, &name);
        frame_stack_add(&decoder->stack, &(struct frame){.name = more ? name : text});
        text = callers;
    }
    measurement->stack = frame_stack_take(&decoder->stack);
    return true;
}

static uint32_t profile_of(struct decoder *decoder, struct slice processes)
{
    uint32_t resource =
        folded_process_resource(&decoder->builder, processes, folded_process_of(processes));

    return weights_profile(&decoder->weights, &decoder->builder, resource, decoder->period);
}

static bool read_weight(const struct folded_line *line, long double *weight)
{
    return folded_read_number(line->weight, weight) && weight_fits(*weight);
}

/* The first pass. A line that is left out is never quoted, since it may be part of a command line.
 */
static enum status note_weights(struct decoder *decoder, struct slice text,
                                struct findings *findings, struct error *err)
{
    struct scanner lines = scan_open(text);
    size_t first_stray = 0;
    size_t stacks = 0;

    for (struct folded_line line; folded_lines_next(&lines, &line);) {
        long double weight;

        if (read_weight(&line, &weight)) {
            weights_note(&decoder->weights, weight);
            stacks++;
            continue;
        }
        struct finding *first = findings_add(findings, RULE_FOLDED_LINE);

        finding_set_path(first, "line %zu", line.number);
        finding_set_message(first, "line %zu %s", line.number,
                            line.weight.len > 0 ? "has a weight that does not fit 64 bits"
                                                : "is not a stack, a space and a number");
        first_stray = first_stray != 0 ? first_stray : line.number;
    }
    if (stacks == 0 && first_stray != 0) {
        return error_set(err, STATUS_MALFORMED,
                         "not folded stacks: line %zu does not end in a space and a number that "
                         "fits 64 bits",
                         first_stray);
    }
    weights_refine(&decoder->weights, decoder->period, findings);
    if (stacks == 0) {
        profile_of(decoder, SLICE(""));
    }
    return STATUS_OK;
}

static enum status read_samples(struct decoder *decoder, struct slice text, struct error *err)
{
    struct scanner lines = scan_open(text);

    for (struct folded_line line;
         !builder_failed(&decoder->builder) && folded_lines_next(&lines, &line);) {
        long double weight;

        if (!read_weight(&line, &weight)) {
            continue;
        }
        struct measurement measurement = {.profile = profile_of(decoder, line.processes),
                                          .value = weights_convert(&decoder->weights, weight)};

        if (!read_stack(decoder, line.frames, &measurement)) {
            return error_set(err, STATUS_TOO_LARGE,
                             "the stack in line %zu is deeper than the limit of %d", line.number,
                             BUILDER_MAX_DEPTH);
        }
        builder_add(&decoder->builder, &measurement);
    }
    return STATUS_OK;
}

/* The result has no time, and one resource, or one for each process that py-spy names. Only a
 * line's last word is its weight. A line that has none is left out, with a finding. */
static enum status folded_decode(struct slice text, const struct decode_options *options,
                                 struct arena *arena, struct profiles *profiles,
                                 struct findings *findings, struct error *err)
{
    struct decoder decoder = {.weights = weights_of_type(options->sample_type),
                              .period = options->period,
                              .stack = {.builder = &decoder.builder, .parse = parse_frame}};

    builder_init(&decoder.builder, profiles, arena);
    bool is_read = note_weights(&decoder, text, findings, err) == STATUS_OK &&
                   read_samples(&decoder, text, err) == STATUS_OK;

    if (is_read && looks_differential(text)) {
        struct finding *first = findings_add(findings, RULE_FOLDED_COUNTS);

        finding_set_path(first, "the text");
        finding_set_message(first, "every line ends in two numbers, as in a differential profile");
    }
    return builder_finish(&decoder.builder, is_read ? STATUS_OK : err->status, err);
}

static enum format_match detect(struct slice bytes)
{
    return format_sniff_text(bytes) && starts_with_stacks(bytes) ? MATCH_LIKELY : MATCH_NO;
}

const struct format_type folded_format = {
    .name = "folded",
    .is_text = true,
    .lacks_type = true,
    .adds_up = true,
    .detect = detect,
    .decode = folded_decode,
    .encode = folded_encode,
};
