/* A heap profile has a line of totals, and a line for each stack:
 *
 *     heap profile: 3: 96 [5: 160] @ KIND
 *     3: 96 [5: 160] @ 0x401305 0x401402
 *
 * Go follows each stack with comments that name its frames. */
#include "codec/gperftools/gperftools.h"
#include "codec/gperftools/heap_dump.h"

static bool take_header(struct scanner *scanner, struct heap_counts *totals, struct slice *kind)
{
    return scan_literal(&scanner->rest, GPERFTOOLS_HEAP_HEADER) && scan_line(scanner, kind) &&
           heap_counts_take(kind, totals) && scan_literal(kind, "@");
}

bool gperftools_is_heap(struct slice text)
{
    struct scanner scanner = scan_open(text);
    struct heap_counts totals;
    struct slice kind;

    return take_header(&scanner, &totals, &kind);
}

/* In tcmalloc's samples of the live heap, the brackets only repeat what is in use. */
static enum status read_header(struct heap_dump *dump, struct error *err)
{
    struct heap_counts totals;
    struct slice kind;

    if (!take_header(&dump->scanner, &totals, &kind)) {
        return error_set(err, STATUS_MALFORMED,
                         "not a gperftools profile: line 1 is not `heap profile:` and its totals");
    }
    dump->objects_left = totals.of[INUSE_OBJECTS];
    if (scan_literal(&kind, "heapprofile")) {
        dump->has_allocations = true;
        return STATUS_OK;
    }
    /* Go writes twice its rate. */
    if (scan_literal(&kind, "heap/") && scan_decimal(&kind, &dump->rate)) {
        dump->rate /= 2;
        dump->has_allocations = true;
        return STATUS_OK;
    }
    if (scan_literal(&kind, "growth") ||
        ((scan_literal(&kind, "heap_v2/") || scan_literal(&kind, "heapz_v2/")) &&
         scan_decimal(&kind, &dump->rate))) {
        return STATUS_OK;
    }
    return error_set(err, STATUS_MALFORMED, "line 1 names an unknown kind of heap profile");
}

/* `# 0x4a5b2c main.grow+0x2c /src/main.go:12`, with tabs between the parts. */
static bool parse_go_frame(struct slice line, struct frame *frame)
{
    struct slice offset;
    struct slice number;

    *frame = (struct frame){0};
    if (!scan_literal(&line, "#") || !slice_starts_with(slice_trim(line), "0x") ||
        !scan_hex(&line, &frame->address)) {
        return false;
    }
    slice_cut(slice_trim(line), '\t', &frame->name, &line);
    slice_cut_last(frame->name, '+', &frame->name, &offset);
    if (slice_cut_last(slice_trim(line), ':', &frame->file, &number)) {
        scan_decimal(&number, &frame->line);
    }
    return true;
}

/* Go's comments take the place of the addresses, and leave out its allocator's frames. */
static void read_go_frames(struct heap_dump *dump)
{
    struct scanner ahead = dump->scanner;
    struct slice line;
    struct frame frame;

    for (uint32_t depth = 0;
         depth <= BUILDER_MAX_DEPTH && scan_line(&ahead, &line) && parse_go_frame(line, &frame);
         depth++) {
        dump->stack.frames.len = MIN(dump->stack.frames.len, depth);
        frame_stack_add(&dump->stack, &frame);
        dump->scanner = ahead;
    }
}

static enum status read_lines(struct heap_dump *dump, struct findings *findings, struct error *err)
{
    enum status status = read_header(dump, err);

    for (struct slice line; status == STATUS_OK && scan_line(&dump->scanner, &line);) {
        struct heap_counts counts;

        if (line.len == 0 || scan_literal(&line, "#")) {
            continue;
        }
        if (!heap_counts_take(&line, &counts) || !scan_literal(&line, "@") ||
            !heap_dump_read_stack(dump, line)) {
            scan_reject(&dump->scanner, "four counts, `@` and addresses", findings);
            continue;
        }
        read_go_frames(dump);
        status = heap_dump_add(dump, &counts, err);
    }
    heap_dump_check_end(dump, findings);
    return status;
}

enum status gperftools_decode_heap(struct slice bytes, const struct decode_options *options,
                                   struct arena *arena, struct profiles *profiles,
                                   struct findings *findings, struct error *err)
{
    struct heap_dump dump;

    (void)options;
    heap_dump_open(&dump, bytes, profiles, arena);
    return builder_finish(&dump.builder, read_lines(&dump, findings, err), err);
}
