/* Declares what a processor implements that holds data, and sends it on later in requests of its
 * own.
 *
 * Such a holder cuts its pipeline in two. To the part before it, it is the one exporter: a job has
 * a submission for it. To the part after it, it is the one receiver, and opens jobs as those do. So
 * each pipeline that lists it gets a component of its own.
 *
 * Its `stop` comes when the graph begins to drain. Requests may still reach it after that, and it
 * must send those on at once. Even after `abort`, the graph lasts while it has `refs` or is `busy`.
 */
#ifndef PIPELINE_HOLDER_H
#define PIPELINE_HOLDER_H

#include "component/authenticator.h"
#include "pipeline/export/submission.h"
#include "pipeline/graph_settings.h"

/* Where a holder stands. What this points to lasts as long as the graph. */
struct holder_place {
    const char *pipeline;
    struct tenant_keys headers; /* Those that any component after it reads. */
    bool feeds_only_holders;    /* Another holder comes before every exporter. */
};

/* All but `stage` are called on the loop. */
struct holder_ops {
    /* After `create`, and under the same rules. */
    enum status (*attach)(struct component *self, const struct holder_place *place,
                          struct error *err);
    /* On several threads at once: prepares to take a valid, compact model, and sets
     * `submission->staged`. That must have no effect yet, since the job may still be refused. */
    enum status (*stage)(struct component *self, struct submission *submission,
                         const struct profiles *profiles, struct changes *changes,
                         struct error *err);
    /* These three are as sending_queue_outlook(), sending_queue_enqueue() and
     * sending_queue_cancel(). `was_observed` is for the `is_observed` of the request that carries
     * the data on. */
    struct outlook (*outlook)(const struct submission *submission);
    void (*commit)(struct submission *submission, bool was_observed);
    void (*cancel)(struct submission *submission);
    /* When the job ends, if `staged` is set, whether or not `stage` succeeded. `is_lost`
     * says that the holder refused a request whose sender was told OK, since another took it. */
    void (*release)(struct submission *submission, bool is_lost);
    /* Whether it would refuse a request until some of what it has sent on is delivered. */
    bool (*is_full)(const struct component *self);
    /* Sends on at once what a sender is waiting for. */
    void (*hurry)(struct component *self);
    /* The shutdown's deadline has passed: gives up what is still held. */
    void (*abort)(struct component *self);
};

/* NULL unless the component is a holder. */
const struct holder_ops *holder_of(const struct component *component);

/* For the graph, once its pipelines are connected: tells the holder at the end of a pipeline, if
 * there is one, where it stands. */
struct pipeline;
MUST_CHECK enum status holder_attach(struct pipeline *pipeline,
                                     const struct graph_settings *settings, struct arena *arena,
                                     struct error *err);

#endif
