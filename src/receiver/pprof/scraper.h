/* Runs the cycle of one page of a target: wait, take a turn, fetch, submit (again, while the
 * pipeline is full), and wait. It is private to this receiver. Loop only. */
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
    struct job_turn job_turn;
};

struct scrape_target {
    struct component *receiver;
    const struct scrape_options *options;
    struct upstream upstream;
    struct share_account answers;
    unsigned fetches; /* Those of which it is the origin. */
    int64_t phase;
    bool stopped;
    struct target_health health;
    struct list link; /* While it runs. */
    struct {
        struct scraper *at;
        uint32_t len;
    } scrapers;
};

/* Makes the counters of a receiver's scrapes appear, at 0. */
void scraper_declare_metrics(const struct component *receiver);

/* The scraper must not be moved afterwards. */
void scraper_init(struct scraper *scraper, struct scrape_target *target, const struct page *page,
                  struct scrape_state *state);

/* Abandons its job. It must not be running. */
void scraper_deinit(struct scraper *scraper);

/* It takes over the state of `previous`, which may be NULL, and if it can the fetch too. */
void scraper_start(struct scraper *scraper, struct scraper *previous, int64_t delay);

/* Cancels its fetch. A job goes on. */
void scraper_stop(struct scraper *scraper);

#endif
