/* Carries one request through the pipelines of its receiver. The receiver opens a job, fills in its
 * request and body, and submits it. All calls are on the loop. */
#ifndef PIPELINE_JOB_JOB_H
#define PIPELINE_JOB_JOB_H

#include "component/component.h"
#include "pipeline/request.h"

struct job;

typedef void job_done(void *context, const struct job_result *result);

/* The receiver must have the signal among its `signals`. NULL if memory is short. */
struct job *job_open(struct component *receiver, enum signal signal, size_t body_limit);

/* These three are the receiver's until it submits the job. */
struct request *job_request(struct job *job);
struct arena *job_arena(struct job *job);
/* Charged to the memory budget as it grows: its failure is the refusal to give. */
struct buffer *job_body(struct job *job);

/* `done` is called once, never from within this call. The job is gone after that. */
void job_submit(struct job *job, job_done *done, void *context);

/* Ends the receiver's interest, before submission or after: `done` will not be called. */
void job_abandon(struct job *job);

/* Counts and logs a request that the receiver turns away itself, and makes its answer. Refusals
 * that come as a job's answer have been counted already. */
void job_refuse(struct component *receiver, const struct sender *sender, const struct error *why,
                struct job_result *result);

/* For a receiver's start: makes its counters of requests and refusals appear, at 0. */
void job_declare_metrics(const struct component *receiver, const char *transport);

#endif
