/* A submission carries what one request has for one exporter, from the worker to the queue. */
#ifndef PIPELINE_EXPORT_SUBMISSION_H
#define PIPELINE_EXPORT_SUBMISSION_H

#include "pipeline/disk/persistent_queue.h"
#include "pipeline/export/encoder.h"
#include "pipeline/request.h"

enum submission_state {
    SUBMISSION_OUTSIDE,
    SUBMISSION_BLOCKED, /* It waits for room in the queue. */
    SUBMISSION_WRITING, /* It waits for the disk. */
    SUBMISSION_WAITING, /* It waits for the backend. */
};

struct submission {
    /* Set by the job, before the worker runs. */
    const struct request *request;
    const struct pipeline *pipeline;
    const struct exporter_node *node;
    struct record_options options;
    uint64_t partition;
    /* Once for each sending_queue_enqueue(), on the loop, possibly from within that call. */
    void (*done)(struct submission *submission);
    void *owner;
    /* Unless there is storage, it waits for the result whatever `wait_for_result` says, and its
     * calls are retried as those of an acknowledged request are. */
    bool waits;
    /* It `waits`, for room too, and for as long as it takes: see `is_kept` in request.h. */
    bool is_kept;

    /* Set by the worker. The record has no body if there is nothing to queue. */
    struct record record;
    uint64_t items;
    void *staged; /* In place of a record, for a node that is a holder: see pipeline/holder.h. */

    /* Set by the worker if it fails, and else by the queue. */
    struct job_result result;
    bool counted;     /* The queue's metrics have it. */
    bool partly_sent; /* The backend has taken some of it. */

    /* The queue's own. */
    enum submission_state state;
    struct list link;
    struct queue_entry *entry;
    struct disk_write_op write;
    struct buffer tenant, metadata;
    struct span span;
    bool cancelled;
};

#endif
