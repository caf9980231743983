/* Does the part of a job that runs on a worker: it inflates, decodes, repairs, processes and
 * encodes. */
#ifndef PIPELINE_JOB_WORKER_H
#define PIPELINE_JOB_WORKER_H

#include "component/memory_budget.h"
#include "pipeline/job/wait.h"
#include "pipeline/observer.h"
#include "profile/totals.h"

struct job_work {
    struct component *receiver;
    const struct request *request;
    struct buffer *body;                       /* Freed on the way. */
    struct account *account;                   /* The body's. It takes over the records. */
    struct arena *arena;                       /* For what outlasts the worker. */
    VECTOR(const struct pipeline *) pipelines; /* The `reach` of each of the receiver's. */
    VECTOR(struct submission) submissions;     /* For the nodes of those, in order. */

    struct job_result result; /* A refusal of the whole request, or a warning. */
    struct totals totals;
    struct observation observation;
    struct job_wait wait;
    uint32_t steps_counted; /* By a job_process_within() that gave up. */
};

/* Gives each submission its record, or a refusal. If it leaves a wait pending, it has done nothing
 * else, and is called again when the wait is over. */
void job_process(struct job_work *work);

/* As job_process(), but it never waits for memory, and gives up if the request inflates to more
 * than `max_size` or takes more than `max_memory`. It then returns false, and the job is as it was
 * before. */
bool job_process_within(struct job_work *work, size_t max_size, size_t max_memory);

#endif
