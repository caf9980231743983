/* Decides in which order a job hands its submissions to their queues.
 *
 * Once a queue has taken some of a request, its sender must be told OK, or a retry would send that
 * twice. A refusal by another queue is then a loss, unless a queue that took the request has the
 * same data. So a part that is in doubt, and that no other queue has, goes first. */
#ifndef PIPELINE_JOB_ORDER_H
#define PIPELINE_JOB_ORDER_H

#include "pipeline/job/worker.h"

/* Sets each submission's `outlook` and `turn`, if the pipelines have divided the request. Returns
 * the first turn. */
enum turn job_order_submissions(struct job_work *work);

/* Once `turn` has ended: refuses the whole request if no submission has been taken so far, and a
 * retry can overcome the refusal of one. */
bool job_refuse_early(struct job_work *work, enum turn turn);

#endif
