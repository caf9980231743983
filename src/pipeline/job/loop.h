/* Decides which jobs run on the event loop. Handing a small job to a sleeping worker, and back,
 * costs a fifth to a quarter of its CPU time.
 *
 * Nothing else happens while the loop runs a job, so that work is bounded three times over: by the
 * request's size, by the memory that it may take, which its time follows, and by a share of the
 * loop's time. A job that passes one of the first two starts again on a worker. */
#ifndef PIPELINE_JOB_LOOP_H
#define PIPELINE_JOB_LOOP_H

#include "pipeline/job/worker.h"

#define LOOP_MAX_REQUEST (256 * KIB) /* Inflated. */
#define LOOP_MAX_MEMORY (4 * MIB)

/* Whether the job is small, has only steps that neither wait nor multiply it, and would have to
 * wake a worker. */
bool job_suits_loop(const struct job_work *work);

/* Calls job_process() within the bounds. False leaves the job as it was, for a worker. */
bool job_process_on_loop(struct job_work *work);

#endif
