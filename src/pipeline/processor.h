/* Declares what a processor implements. One that two pipelines list is still one component. */
#ifndef PIPELINE_PROCESSOR_H
#define PIPELINE_PROCESSOR_H

#include "component/component.h"
#include "pipeline/request.h"

/* What processors such as `batch` set for their whole pipeline. It starts zeroed. */
struct pipeline_options {
    bool strict;
    size_t memory_limit;
    const struct batch_settings *batch;
};

struct processor_ops {
    /* Changes a valid model and keeps it valid. Runs on several workers at once. May be NULL.
     * For traces, metrics and logs, if the type's `signals` have them, the model has only
     * resources: it may edit and remove those. */
    enum status (*process)(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err);
    /* The processor never waits, and its time follows the model's size and the memory that it
     * takes. So it may run on the loop, and run again if the request then proves too large for
     * that. It must bound any other work by itself if `request->is_on_loop`, and fail with
     * STATUS_TOO_LARGE beyond a few milliseconds' worth. */
    bool is_brief;
    /* For processors that only set up their pipeline, while the graph is built. May be NULL. */
    void (*configure)(const struct component *self, struct pipeline_options *options);

    /* For a processor that needs something from a disk or a server; else both are NULL. */

    /* On a worker, before any processor has run: starts to fetch what the model needs. Returns NULL
     * to go on at once, or else a note of what is missing, allocated in `arena`. */
    const void *(*prefetch)(struct component *self, const struct request *request,
                            const struct profiles *profiles, struct arena *arena);
    /* On the loop, while the request waits. It must come true in time for the request's deadline.
     * `process` may be called sooner, and then does without. */
    bool (*is_ready)(struct component *self, const void *missing);

    const struct holder_ops *holder; /* pipeline/holder.h; in place of all the above. */
};

#endif
