/* Makes one pass over the watched files: chooses what to read next, and acts on the result of each
 * job. It has copies of all that it needs, so that a step may outlast the receiver. */
#ifndef RECEIVER_FILES_SCAN_H
#define RECEIVER_FILES_SCAN_H

#include <stdatomic.h>

#include "component/component.h"
#include "component/memory_budget.h"
#include "pipeline/request.h"
#include "receiver/files/heap/dump.h"
#include "receiver/files/origin.h"
#include "receiver/files/sent_chunks.h"

#define FILES_TRANSPORT "file"

struct scan {
    /* After a step: the file whose request is `reader.request`; NULL if the pass is over.
     * The caller calls reader_release_request() once it has copied that. */
    const struct listed_file *file;
    struct reader reader;
    struct watched_dump dump; /* Of that request, if it is a heap dump. */
    struct job_result result; /* Of that request; the caller sets it before the next step. */
    int64_t pause;            /* At the end of a pass: what the pipeline asked for, or 0. */
    atomic_bool stopping;     /* Any thread may set it: the next step offers nothing more. */

    struct file_policy policy;
    struct checkpoint *checkpoint;
    const char *owner; /* Of the state. */
    struct log_source log;
    struct account account;
    struct arena lasting, scratch;
    struct listing listing;
    struct origins origins;
    struct sent_chunks sent_chunks;
    uint32_t position;
    bool has_refusals; /* In the present file. */
    bool under_way, has_run, waits_for_room;
    struct error listing_problem, state_problem; /* As last logged. */
};

/* On the loop. The scan must not be moved, and needs scan_deinit() even after a failure. */
MUST_CHECK enum status scan_init(struct scan *scan, const struct component *receiver,
                                 struct checkpoint *checkpoint, struct error *err);
void scan_deinit(struct scan *scan);

/* Begins a pass, or acts on `result`, and goes on to the next request. It blocks. Nobody else may
 * use the checkpoint during a pass. */
void scan_step(struct scan *scan);

#endif
