/* Reads what the heap dumps of gperftools, Go and jemalloc share: counts of sampled allocations,
 * stacks of return addresses, and a memory map at the end. */
#ifndef CODEC_GPERFTOOLS_HEAP_DUMP_H
#define CODEC_GPERFTOOLS_HEAP_DUMP_H

#include "codec/frame_stack.h"
#include "codec/gperftools/memory_map.h"
#include "codec/scan.h"

/* The first is the default type. Each kind of bytes is followed by its objects. */
enum heap_type { INUSE_SPACE, INUSE_OBJECTS, ALLOC_SPACE, ALLOC_OBJECTS, HEAP_TYPES };

struct heap_counts {
    int64_t of[HEAP_TYPES];
};

struct heap_dump {
    struct builder builder;
    struct scanner scanner; /* It ends before the memory map. */
    struct memory_map map;
    struct frame_stack stack; /* The current stack, leaf first. */

    /* The decoder sets these before it adds counts. */
    int64_t rate;         /* The mean bytes between samples; 0 if every allocation is counted. */
    bool has_allocations; /* The counts in brackets are all allocations so far. */
    /* jeprof rounds only the total, and pprof each stack. Our totals are the same as theirs. */
    bool carries_fractions;

    double fractions[HEAP_TYPES];
    int64_t objects_left; /* Of those in use by the dump's totals, which the decoder sets. */
};

/* Of joined dumps, the length of the first. The next starts a line with `header`. */
size_t heap_dump_len(struct slice text, const char *header);

/* End with builder_finish() in any case. */
void heap_dump_open(struct heap_dump *dump, struct slice text, struct profiles *profiles,
                    struct arena *arena);

/* Takes `OBJECTS: BYTES [OBJECTS: BYTES]` off the front of a line. */
bool heap_counts_take(struct slice *rest, struct heap_counts *counts);

/* Makes a list of return addresses the current stack, without the frames of the allocator's shared
 * library at its leaf. It stops one frame past BUILDER_MAX_DEPTH. False if it is no such list. */
bool heap_dump_read_stack(struct heap_dump *dump, struct slice addresses);

/* Adds the counts to the current stack, scaled up to what was allocated in all. */
MUST_CHECK enum status heap_dump_add(struct heap_dump *dump, const struct heap_counts *counts,
                                     struct error *err);

/* Reports a dump that ends before it has listed what its totals count. */
void heap_dump_check_end(const struct heap_dump *dump, struct findings *findings);

#endif
