#include "codec/gperftools/heap_dump.h"

#include <math.h>

#include "base/number.h"

static const struct {
    struct slice type, unit;
} types[HEAP_TYPES] = {
    [INUSE_SPACE] = {.type = SLICE_INIT("inuse_space"), .unit = SLICE_INIT("bytes")},
    [INUSE_OBJECTS] = {.type = SLICE_INIT("inuse_objects"), .unit = SLICE_INIT("count")},
    [ALLOC_SPACE] = {.type = SLICE_INIT("alloc_space"), .unit = SLICE_INIT("bytes")},
    [ALLOC_OBJECTS] = {.type = SLICE_INIT("alloc_objects"), .unit = SLICE_INIT("count")},
};

static uint32_t profile_of(struct heap_dump *dump, enum heap_type type)
{
    /* The dump's only resource has the position 0. */
    uint32_t profile = builder_profile(&dump->builder, 0, types[type].type, types[type].unit);

    builder_set_period(&dump->builder, profile, SLICE("space"), SLICE("bytes"), MAX(dump->rate, 1));
    return profile;
}

size_t heap_dump_len(struct slice text, const char *header)
{
    struct scanner scanner = scan_open(text);

    for (struct slice line; scan_line(&scanner, &line);) {
        if (slice_starts_with(scanner.rest, header)) {
            break;
        }
    }
    return text.len - scanner.rest.len;
}

void heap_dump_open(struct heap_dump *dump, struct slice text, struct profiles *profiles,
                    struct arena *arena)
{
    struct scanner ahead = scan_open(text);

    *dump = (struct heap_dump){.scanner = ahead, .stack.builder = &dump->builder};
    builder_init(&dump->builder, profiles, arena);
    builder_resource(&dump->builder, SLICE(""));
    profile_of(dump, INUSE_SPACE);
    profile_of(dump, INUSE_OBJECTS);
    for (struct slice line; scan_line(&ahead, &line);) {
        if (slice_is(line, "MAPPED_LIBRARIES:") || slice_is(line, "--- Memory map: ---")) {
            dump->scanner.rest.len = (size_t)(line.data - dump->scanner.rest.data);
            dump->map = memory_map_read(&dump->builder, ahead.rest);
            return;
        }
    }
}

static bool take_pair(struct slice *rest, int64_t *objects, int64_t *bytes)
{
    return scan_decimal(rest, objects) && scan_literal(rest, ":") && scan_decimal(rest, bytes);
}

bool heap_counts_take(struct slice *rest, struct heap_counts *counts)
{
    return take_pair(rest, &counts->of[INUSE_OBJECTS], &counts->of[INUSE_SPACE]) &&
           scan_literal(rest, "[") &&
           take_pair(rest, &counts->of[ALLOC_OBJECTS], &counts->of[ALLOC_SPACE]) &&
           scan_literal(rest, "]");
}

bool heap_dump_read_stack(struct heap_dump *dump, struct slice addresses)
{
    dump->stack.frames.len = 0;
    while (addresses.len > 0 && dump->stack.frames.len <= BUILDER_MAX_DEPTH) {
        uint64_t address;

        if (!scan_hex(&addresses, &address)) {
            return false;
        }
        address = call_site(address);
        struct memory_region region = memory_map_find(&dump->map, address);

        if (region.is_allocator && dump->stack.frames.len == 0 && addresses.len > 0) {
            continue;
        }
        frame_stack_add(&dump->stack,
                        &(struct frame){.mapping = region.mapping, .address = address});
    }
    return true;
}

/* An allocation of n bytes is sampled with the probability 1 - exp(-n / rate). */
static int64_t scale_up(struct heap_dump *dump, const struct heap_counts *counts,
                        enum heap_type type)
{
    enum heap_type space = type < ALLOC_SPACE ? INUSE_SPACE : ALLOC_SPACE;
    double bytes = (double)counts->of[space];
    double objects = (double)counts->of[space + 1];

    if (dump->rate <= 1 || bytes == 0 || objects == 0) {
        return counts->of[type];
    }
    double probability = -expm1(-bytes / objects / (double)dump->rate);
    double whole;
    double fraction = modf((double)counts->of[type] / probability + dump->fractions[type], &whole);

    dump->fractions[type] = dump->carries_fractions ? fraction : 0;
    return whole < (double)INT64_MAX ? (int64_t)whole : INT64_MAX;
}

enum status heap_dump_add(struct heap_dump *dump, const struct heap_counts *counts,
                          struct error *err)
{
    if (dump->stack.frames.len > BUILDER_MAX_DEPTH) {
        return error_set(err, STATUS_TOO_LARGE,
                         "line %zu: a stack has more than the limit of %d frames",
                         dump->scanner.line_number, BUILDER_MAX_DEPTH);
    }
    uint32_t stack = frame_stack_take(&dump->stack);

    dump->objects_left = saturating_add(dump->objects_left, -MAX(counts->of[INUSE_OBJECTS], 0));
    for (enum heap_type type = 0; type < (dump->has_allocations ? HEAP_TYPES : ALLOC_SPACE);
         type++) {
        struct measurement measurement = {.profile = profile_of(dump, type),
                                          .stack = stack,
                                          .value = scale_up(dump, counts, type)};

        if (measurement.value != 0) {
            builder_add(&dump->builder, &measurement);
        }
    }
    return arena_check(&dump->builder.scratch, err);
}

/* A busy program's totals may be ahead of its stacks, so a dump that reaches its map is whole. */
void heap_dump_check_end(const struct heap_dump *dump, struct findings *findings)
{
    if (dump->objects_left <= 0 || dump->map.len > 0) {
        return;
    }
    struct finding *first = findings_add(findings, RULE_RECORD);

    finding_set_path(first, "line %zu", dump->scanner.line_number);
    finding_set_message(first, "the file is cut off, and lacks stacks that its totals count");
}
