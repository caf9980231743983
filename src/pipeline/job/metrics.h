/* Counts the requests that receivers accept and refuse, and logs the refusals. */
#ifndef PIPELINE_JOB_METRICS_H
#define PIPELINE_JOB_METRICS_H

#include "pipeline/job/worker.h"

/* Counts a job by its result. A refusal that a retry can overcome is given a delay. */
void job_count(struct job_work *work);

#endif
