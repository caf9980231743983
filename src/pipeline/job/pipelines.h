/* Takes a job's model through its pipelines, on the worker: their processors, their connectors and
 * the encoding for each exporter. */
#ifndef PIPELINE_JOB_PIPELINES_H
#define PIPELINE_JOB_PIPELINES_H

#include "pipeline/job/worker.h"

/* The most memory that one model may take. As a rule the memory budget refuses it sooner. */
#define MAX_MODEL_SIZE (2048 * MIB)

/* The state of one call of job_process(). */
struct run {
    struct job_work *work;
    const struct request *request;
    struct account account;
    struct slice plain;
    struct findings findings;
    struct record received; /* Of traces, metrics or logs: the request as it came. */
    bool observed;          /* The observers have seen the part at hand. */
    struct changes changes; /* Those on the way to what they saw. */
    uint32_t steps_counted;
    bool gives_up; /* It has passed the bounds of job_process_within(). */
};

/* The span of one step of the work. */
struct span run_begin_step(const struct run *run);
struct span_ending run_step_ending(const char *name, enum status status, const struct error *err);

/* Whether a step that ended with `status` is to be counted and logged. A job that starts again
 * after job_process_within() passes over the steps that it has counted already. */
bool run_counts_step(struct run *run, enum status status);

/* Gives each submission its record, a refusal, or nothing. `repaired` may be changed. Of traces,
 * metrics or logs it has only the resources, and not even those unless a pipeline reads them. */
void run_pipelines(struct run *run, const struct profiles *repaired);

#endif
