/* Lets a request wait, without a worker, for what its processors have to fetch.
 *
 * The worker asks the processors right after the repair, when nothing has been counted or changed.
 * If one of them lacks something, the worker drops the model and keeps the body. After the wait the
 * job starts again from that body, and does not ask a second time. */
#ifndef PIPELINE_JOB_WAIT_H
#define PIPELINE_JOB_WAIT_H

#include "pipeline/graph_internal.h"

/* What one processor's `prefetch` returned. */
struct prefetch {
    struct component *processor;
    const void *missing;
};

/* Starts zeroed. */
struct job_wait {
    VECTOR(struct prefetch) prefetches;
    bool is_over;
};

/* On the worker: has the processors of a pipeline start their fetches. `arena` is the job's. */
void job_wait_prefetch(struct job_wait *wait, const struct pipeline *pipeline,
                       const struct request *request, const struct profiles *profiles,
                       struct arena *arena);

static inline bool job_wait_is_pending(const struct job_wait *wait)
{
    return wait->prefetches.len > 0 && !wait->is_over;
}

/* On the loop: ends the wait if the processors are ready, the process is shutting down, or bodies
 * are filling the memory. Returns whether it is over. */
bool job_wait_poll(struct job_wait *wait, const struct graph *graph);

#endif
