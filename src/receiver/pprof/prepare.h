/* Prepares a scraped profile on a worker, before the pipelines see it. */
#ifndef RECEIVER_PPROF_PREPARE_H
#define RECEIVER_PPROF_PREPARE_H

#include "pipeline/request.h"
#include "receiver/pprof/counters.h"
#include "receiver/pprof/settings.h"

/* All of it lives in the job's arena or is static, since a job may outlast its target. */
struct scrape_preparation {
    struct page page;    /* Without its path. */
    struct arena *arena; /* The job's. */
    bool asked_seconds;
    /* For a cumulative page: a copy of the state's counters, which the worker updates. */
    struct counters counters;
    enum counters_outcome outcome;
};

/* A request's `prepare`, whose context is a scrape_preparation. It keeps the page's sample types,
 * takes differences, leaves out what weighs nothing, and names the executable. */
enum status scrape_prepare(const struct request *request, struct profiles *profiles,
                           struct error *err);

#endif
