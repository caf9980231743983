/* Reads the text of `perf script`: a sample type for each event, and a resource for each process
 * whose id it gives. */
#include "codec/format.h"
#include "codec/frame_stack.h"
#include "codec/perf/events.h"
#include "codec/scan.h"
#include "profile/semconv.h"

/* perf may print a few warnings before its samples. */
enum { DETECTED_LINES = 10 };

struct perf_sample {
    struct perf_header header;
    uint32_t stack;
};

struct decoder {
    struct builder builder;
    struct scanner scanner;
    struct findings *findings;
    struct perf_events events;
    struct text_set objects;            /* Mapping n + 1 is of object n. */
    struct frame_stack stack;           /* Of the current sample. */
    VECTOR(struct perf_sample) samples; /* Their types depend on the events of the whole file. */
};

/* A command may start with the mark too, but has no blank after it. */
static bool is_blank_or_comment(struct slice line)
{
    return line.len == 0 || slice_is(line, "#") || slice_starts_with(line, "# ");
}

/* Whether the next line is a frame, and could be no folded stack. */
static bool is_before_frame(struct scanner scanner)
{
    struct slice line;
    struct perf_frame frame;

    return scan_line(&scanner, &line) && perf_parse_frame(line, &frame) &&
           (slice_starts_with(line, "\t ") || slice_starts_with(line, "\tffff") ||
            slice_ends_with(line, ")"));
}

static bool parse_header(struct scanner scanner, struct slice line, struct perf_header *header)
{
    return perf_parse_header(line, header) ||
           (perf_parse_bare_header(line, header) && is_before_frame(scanner));
}

static enum format_match detect(struct slice bytes)
{
    struct scanner scanner = scan_open(format_sniff_text(bytes) ? bytes : SLICE(""));
    struct slice line;

    for (int tried = 0; tried < DETECTED_LINES && scan_line(&scanner, &line);) {
        struct perf_header header;

        if (is_blank_or_comment(line)) {
            continue;
        }
        if (parse_header(scanner, line, &header) &&
            ((header.has_tid && header.has_time && header.event.len > 0) || header.frame.len > 0 ||
             is_before_frame(scanner))) {
            return MATCH_SURE;
        }
        tried++;
    }
    return MATCH_NO;
}

/* perf does not say where an object was loaded. The addresses of a stack are offsets in the file,
 * as if all of it were mapped at 0. That of a frame on the header is the process's own. */
static uint32_t mapping_of(struct decoder *decoder, struct slice object, bool has_offsets)
{
    struct profiles *profiles = decoder->builder.profiles;

    if (object.len == 0) {
        return 0;
    }
    uint32_t mapping = text_set_add(&decoder->objects, object) + 1;

    if (mapping == profiles->dictionary.mappings.len) {
        profiles_add_mapping(profiles,
                             (struct mapping){.filename = builder_string(&decoder->builder, object),
                                              .memory_limit = has_offsets ? UINT64_MAX : 0});
    }
    return mapping;
}

/* Also takes the frame's source position, if that is the next line. */
static void add_frame(struct decoder *decoder, const struct perf_frame *parsed, bool in_stack)
{
    struct frame frame = {.name = parsed->symbol,
                          .mapping = mapping_of(decoder, parsed->object, in_stack),
                          .address = parsed->address};
    struct scanner ahead = decoder->scanner;
    struct perf_header header;
    struct perf_frame next;
    struct slice line;

    if (slice_starts_with(ahead.rest, "  ") && scan_line(&ahead, &line) &&
        !perf_parse_header(line, &header) && !perf_parse_frame(line, &next) &&
        perf_parse_source(line, &frame.file, &frame.line)) {
        decoder->scanner = ahead;
    }
    if (frame.name.len == 0 && frame.mapping == 0) {
        frame.name = SLICE("[unknown]");
    }
    /* So that a caller is later named after its call, and not after what follows that. */
    if (frame.name.len == 0 && decoder->stack.frames.len > 0 && frame.address > 0) {
        frame.address--;
    }
    frame_stack_add(&decoder->stack, &frame);
}

/* Reads up to a blank line or the next header, and stops one frame past the limit. */
static void read_frames(struct decoder *decoder, struct slice on_header)
{
    struct perf_header header;
    struct perf_frame frame;

    /* Before a stack, what stands on the header is the address of some data, from `-F +addr`. */
    if (!slice_starts_with(decoder->scanner.rest, "\t") && perf_parse_frame(on_header, &frame)) {
        add_frame(decoder, &frame, false);
        return;
    }
    while (decoder->stack.frames.len <= BUILDER_MAX_DEPTH) {
        struct scanner ahead = decoder->scanner;
        struct slice line;

        if (!scan_line(&ahead, &line) || is_blank_or_comment(line) ||
            (line.data[0] != '\t' && perf_parse_header(line, &header))) {
            return;
        }
        decoder->scanner = ahead;
        if (perf_parse_frame(line, &frame)) {
            add_frame(decoder, &frame, true);
        } else {
            scan_reject(&decoder->scanner, "a frame", decoder->findings);
        }
    }
}

static enum status read_sample(struct decoder *decoder, const struct perf_header *header,
                               struct error *err)
{
    if (!perf_events_note(&decoder->events, header)) {
        return error_set(err, STATUS_TOO_LARGE, "there are more than the limit of %d events",
                         PERF_MAX_EVENTS);
    }
    read_frames(decoder, header->frame);
    if (decoder->stack.frames.len > BUILDER_MAX_DEPTH) {
        return error_set(err, STATUS_TOO_LARGE,
                         "line %zu: a stack has more than the limit of %d frames",
                         decoder->scanner.line_number, BUILDER_MAX_DEPTH);
    }
    struct perf_sample sample = {.header = *header, .stack = frame_stack_take(&decoder->stack)};

    (void)VECTOR_APPEND(&decoder->builder.scratch, &decoder->samples, sample);
    return STATUS_OK;
}

static enum status read_lines(struct decoder *decoder, struct error *err)
{
    for (struct slice line;
         scan_line(&decoder->scanner, &line) && !builder_failed(&decoder->builder);) {
        struct perf_header header;

        if (is_blank_or_comment(line) || slice_starts_with(line, "PERF_RECORD_")) {
            continue;
        }
        if (!parse_header(decoder->scanner, line, &header)) {
            scan_reject(&decoder->scanner, "the start of a sample", decoder->findings);
        } else if (!slice_starts_with(header.event, "PERF_RECORD_") &&
                   read_sample(decoder, &header, err) != STATUS_OK) {
            return err->status;
        }
    }
    if (decoder->samples.len == 0) {
        return error_set(err, STATUS_MALFORMED, "the text holds no sample of `perf script`");
    }
    return STATUS_OK;
}

/* perf's clock usually starts at boot, so it gives only the duration. */
static void set_times(const struct decoder *decoder, uint64_t end_time)
{
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;

    VECTOR_FOR_EACH (sample, decoder->samples) {
        first = sample->header.has_time ? MIN(first, sample->header.time) : first;
        last = MAX(last, sample->header.time);
    }
    for (struct profile_cursor at = {0}; profiles_next(decoder->builder.profiles, &at);) {
        at.profile->duration = last - MIN(first, last);
        at.profile->time = end_time - MIN(at.profile->duration, end_time);
    }
}

static void add_samples(struct decoder *decoder, bool of_cpu)
{
    struct builder *builder = &decoder->builder;

    for (uint32_t i = 0; i < decoder->samples.len && !builder_failed(builder); i++) {
        const struct perf_header *header = &decoder->samples.at[i].header;

        if (perf_event_of(&decoder->events, header)->counts_samples != of_cpu) {
            continue;
        }
        uint32_t resource = builder_resource(builder, slice_of(&header->pid, sizeof header->pid));
        struct measurement sample = {.stack = decoder->samples.at[i].stack,
                                     .attributes =
                                         builder_thread(builder, header->command, header->tid)};

        if (header->pid != 0) {
            builder_describe(builder, resource, SLICE(KEY_PROCESS_PID), value_int(header->pid));
        }
        perf_events_add(&decoder->events, header, builder, resource, sample);
    }
}

static enum status decode(struct slice text, const struct decode_options *options,
                          struct arena *arena, struct profiles *profiles, struct findings *findings,
                          struct error *err)
{
    struct decoder decoder = {
        .scanner = scan_open(text), .findings = findings, .stack.builder = &decoder.builder};

    builder_init(&decoder.builder, profiles, arena);
    decoder.objects.arena = &decoder.builder.scratch;
    decoder.events.names.arena = &decoder.builder.scratch;
    enum status status = read_lines(&decoder, err);

    if (status == STATUS_OK) {
        perf_events_choose_types(&decoder.events);
        /* The first type is the default one, so CPU goes first, whichever event fired first. */
        add_samples(&decoder, true);
        add_samples(&decoder, false);
        set_times(&decoder, options->end_time);
    }
    return builder_finish(&decoder.builder, status, err);
}

const struct format_type perf_format = {
    .name = "perf", .is_text = true, .detect = detect, .decode = decode};
