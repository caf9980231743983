/* Scrapes one service: it schedules each of its pages, and tracks its health. Loop only. */
#ifndef RECEIVER_PPROF_TARGET_H
#define RECEIVER_PPROF_TARGET_H

#include "component/component.h"
#include "receiver/pprof/settings.h"

#define LEFT_OUT_SENTENCE "A target is left out."

struct scrape_target;

/* The options must outlive it, and so must `tls`. If that is NULL, it makes its own when it needs
 * one. `*target` needs scrape_target_free() even after a failure. */
MUST_CHECK enum status scrape_target_new(struct component *receiver,
                                         const struct scrape_options *options,
                                         struct tls_context *tls, struct scrape_target **target,
                                         struct error *err);

/* The first scrape is put off by `delay`, and every later one by `phase` as well. It goes on from
 * where `previous`, which may be NULL, has come to, and stops that. If both are asked alike, it
 * takes over the fetches too. */
void scrape_target_start(struct scrape_target *target, struct scrape_target *previous,
                         int64_t delay, int64_t phase);

/* Cancels the fetches. A profile that is in a job goes on. Harmless the second time. */
void scrape_target_stop(struct scrape_target *target);

/* Whether it has a job, or a later target has a fetch that still runs on this one's connections. */
bool scrape_target_busy(const struct scrape_target *target);

/* Abandons any jobs. If it is busy, the later target must have been stopped. Accepts NULL. */
void scrape_target_free(struct scrape_target *target);

#endif
