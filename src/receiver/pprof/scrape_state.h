/* Keeps what one scrape of a page leaves for the next. A reload hands it on. Loop only. */
#ifndef RECEIVER_PPROF_SCRAPE_STATE_H
#define RECEIVER_PPROF_SCRAPE_STATE_H

#include "receiver/pprof/counters.h"
#include "receiver/pprof/shares.h"

/* What keeps the relay from scraping a page in full. */
enum shortage { SHORT_OF_NOTHING, SHORT_OF_DESCRIPTORS, SHORT_OF_ANSWERS, SHORT_OF_BASELINES };

struct scrape_state {
    /* As of the latest scrape that the pipeline accepted, but for the baseline's tallies. */
    struct counters counters;
    int64_t first_due; /* The first scrape's time by clock_steady(); 0 before the start. */
    int64_t due;       /* The next scrape's time; 0 before the first. */
    bool totals_due; /* The latest scrape asked for a difference, so a plain one follows at once. */
    bool failing;
    enum shortage shortage;
    bool in_job; /* The counters are about to change. */

    unsigned references;
    uint8_t
        *packed; /* The tallies, which are most of a target's memory: each a key and a varint. */
    struct share_account share;
};

/* NULL if memory is short. */
struct scrape_state *scrape_state_new(struct memory_budget *budget);

/* Accepts NULL. */
void scrape_state_unref(struct scrape_state *state);

/* Copies the counters. If memory is short, they have `no_room` afterwards. */
void scrape_state_keep(struct scrape_state *state, const struct counters *counters);

/* The counters with their tallies. The arena must be checked before they are used. */
struct counters scrape_state_counters(const struct scrape_state *state, struct arena *arena);

#endif
