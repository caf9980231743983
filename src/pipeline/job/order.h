/* Decides in which order a job hands its submissions to their queues.
 *
 * Once a queue has taken some of a request, its sender must be told OK, or a retry would send that
 * twice. A refusal by another queue is then a loss, unless a queue that took the request has the
 * same data. So of the parts that no better queue has, the one that is most in doubt goes first,
 * and alone. */
#ifndef PIPELINE_JOB_ORDER_H
#define PIPELINE_JOB_ORDER_H

#include "pipeline/job/worker.h"

/* Sets the `outlook` of the submissions whose order matters. Returns the one that must go first, or
 * NULL. */
struct submission *job_order_submissions(struct job_work *work);

/* Once all has been handed over: a refusal that a retry can overcome, of data that no other queue
 * has taken, or of a piece (see `is_piece`). NULL if there is none. */
const struct job_result *job_find_missing_part(const struct job_work *work);

#endif
