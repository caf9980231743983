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

/* What would come of handing a submission over now, from the worst to the best. */
enum chance {
    CHANCE_NONE,     /* Nobody has asked, it has no data, or it can never be taken. */
    CHANCE_FULL,     /* A refusal for now. */
    CHANCE_DOUBTFUL, /* It would wait for room, or the disk may be full. */
    CHANCE_ROOM,
};

struct outlook {
    enum chance chance;
    uint64_t margin;  /* Ranks those that are doubtful: about the bytes that would be left. */
    bool is_promised; /* Within `queue_size` it has room, even if others take that meanwhile. */
};

/* Of a disk log whose records would then have `bytes`. Only the disk's thread knows how much of its
 * segments is spent. */
static inline struct outlook outlook_on_disk(uint64_t bytes, uint64_t max_bytes, bool write_failed)
{
    return (struct outlook){.chance = write_failed || bytes > max_bytes / 2 ? CHANCE_DOUBTFUL
                                                                            : CHANCE_ROOM,
                            .margin = write_failed ? 0 : max_bytes - MIN(bytes, max_bytes)};
}

/* Submissions that follow each other in a job. */
struct submission_range {
    const struct submission *at;
    uint32_t len;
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
    struct submission_range covers; /* Those that have no data but what this one has too. */

    /* Set by the job, if the order matters: see pipeline/job/order.h. */
    struct outlook outlook;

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

/* Whether the worker has left something to hand to a queue or a holder. */
static inline bool submission_has_data(const struct submission *submission)
{
    return submission->record.body != NULL ||
           (submission->staged != NULL && submission->result.error.status == STATUS_OK);
}

#endif
