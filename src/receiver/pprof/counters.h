/* Turns Go's cumulative counters into the gain of one interval. It does no I/O.
 *
 * Go counts allocations and contention from the start of a process. Subtracting one answer from the
 * next is exact and leaves no gap, but only if the same process gave both, and an address may have
 * several behind it. If in doubt, the process is asked with `seconds=` for its own difference. */
#ifndef RECEIVER_PPROF_COUNTERS_H
#define RECEIVER_PPROF_COUNTERS_H

#include "transform/delta.h"

enum seconds_support { SECONDS_UNTRIED, SECONDS_WORK, SECONDS_DO_NOT_WORK };

/* What the answers of one page have shown so far. Starts zeroed. */
struct counters {
    struct baseline baseline;
    uint64_t vdso_address; /* Of the process that gave the baseline; 0 if it did not say. */
    bool same_addresses;   /* Different processes have shown the same vDSO address. */
    enum seconds_support seconds;
    unsigned watchful_for; /* For this many answers, another change means several processes. */
    unsigned withheld_for; /* For this many answers, nothing is subtracted. */
    bool was_down;         /* A target on this host was down since the baseline. */
    bool no_room;          /* The baseline's tallies were not kept, so it cannot be subtracted. */
};

enum counters_outcome {
    COUNTERS_SAME_PROCESS,
    COUNTERS_OTHER_PROCESS, /* What was counted since the answer before is not known. */
    COUNTERS_DIFFERENCE,    /* The answer was the process's own difference, and has no levels. */
};

/* Whether the sample type is one that counts from the start. */
bool counts_from_start(struct slice type);

/* Whether the next interval's gain is to be asked for with `seconds=`. */
bool counters_need_seconds(const struct counters *counters);

struct counters_answer {
    struct profiles *profiles;
    bool asked_seconds;
    uint64_t arrival;
    struct arena *arena;           /* For the new baseline. */
    enum counters_outcome outcome; /* The result. */
};

/* Leaves in the answer's cumulative Profiles only what one process is known to have gained, and
 * brings `counters` up to date. The model needs compacting afterwards. */
MUST_CHECK enum status counters_take(struct counters *counters, struct counters_answer *answer,
                                     struct error *err);

#endif
