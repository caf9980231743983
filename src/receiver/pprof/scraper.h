/* Runs the cycle of one page of a target: wait, fetch, submit (again, while the pipeline is full),
 * and wait. It is private to this receiver. Loop only. */
#ifndef RECEIVER_PPROF_SCRAPER_H
#define RECEIVER_PPROF_SCRAPER_H

#include "os/timer.h"
#include "receiver/pprof/scrape_state.h"
#include "receiver/pprof/target.h"
#include "telemetry/target_health.h"

struct scraper {
    struct scrape_target *target;
    const struct page *page;
    struct scrape_state *state;
    struct timer timer;
    struct fetch *fetch; /* NULL while it waits. */
    struct job *job;
    struct scrape_preparation *preparation; /* The job's. */
};

struct scrape_target {
    struct component *receiver;
    const struct scrape_options *options;
    struct scrape_target *previous; /* Until the start. */
    struct upstream upstream;
    struct account bodies;
    unsigned fetches; /* Those of which it is the origin. */
    int64_t phase;
    bool stopped;
    struct target_health health;
    struct {
        struct scraper *at;
        uint32_t len;
    } scrapers;
};

/* The scraper must not be moved afterwards. */
void scraper_init(struct scraper *scraper, struct scrape_target *target, const struct page *page,
                  struct scrape_state *state);

/* After a reload, it takes over the previous target's fetch of its page if it can. */
void scraper_start(struct scraper *scraper);

/* Cancels its fetch. A job goes on. */
void scraper_stop(struct scraper *scraper);

#endif
