/* Shows an extension, such as the status page, each request of profiles.
 *
 * It sees what the first pipeline with an exporter makes of a request, so never what that has
 * redacted. Where a connector divides the request, it sees each part in that way. */
#ifndef PIPELINE_OBSERVER_H
#define PIPELINE_OBSERVER_H

#include "codec/flamegraph/tree.h"
#include "component/component.h"
#include "pipeline/request.h"

/* Sums up the parts of one request that were shown. It starts zeroed. */
struct observation {
    uint32_t parts, resources;
    uint64_t samples;
    size_t size; /* Of the inflated body. */
    enum revision revision;
    bool has_several_services;
    uint8_t service_len;
    uint8_t service[FLAME_MAX_SERVICE];
};

struct observer_ops {
    /* For each part, once `seen` includes it. On several workers at once. */
    void (*part)(struct component *self, const struct request *request,
                 const struct observation *seen, const struct profiles *profiles);
    /* After the last part, on the same worker. */
    void (*request)(struct component *self, const struct request *request,
                    const struct observation *seen, const struct findings *findings,
                    const struct changes *changes);
    /* On the loop: the request was refused after all, as by a full queue. */
    void (*retract)(struct component *self, const struct request *request,
                    const struct observation *seen);
};

/* The one service that a request is about; empty if it has several, as a host profiler's has. */
struct slice observation_service(const struct observation *seen);

/* Each calls its operation on all observers in the receiver's graph. The last two do nothing if no
 * part was shown. */
void observe_part(const struct component *receiver, const struct request *request,
                  struct observation *seen, const struct profiles *profiles);
void observe_request(const struct component *receiver, const struct request *request,
                     const struct observation *seen, const struct findings *findings,
                     const struct changes *changes);
void observe_retraction(const struct component *receiver, const struct request *request,
                        const struct observation *seen);

#endif
