#include "pipeline/backpressure.h"

#include "component/memory_budget.h"
#include "pipeline/graph_internal.h"

static bool reaches_blocked_queue(const struct pipeline *pipeline)
{
    VECTOR_FOR_EACH (reached, pipeline->reach) {
        VECTOR_FOR_EACH (node, (*reached)->nodes) {
            if (sending_queue_is_blocked(*node)) {
                return true;
            }
        }
        if ((*reached)->rest != NULL && reaches_blocked_queue((*reached)->rest)) {
            return true;
        }
    }
    return false;
}

bool backpressure_from_queues(const struct component *receiver, enum signal signal)
{
    VECTOR_FOR_EACH (pipeline, receiver->graph->pipelines) {
        if (pipeline_has_receiver(pipeline, receiver, signal) && reaches_blocked_queue(pipeline)) {
            return true;
        }
    }
    return false;
}

/* Bodies and queues may take half of the budget. `aggregate` ends its window early when the bodies
 * of those that wait for it pass a quarter, so that pause is a short one. */
bool backpressure_from_memory(const struct component *receiver)
{
    struct budget_usage usage = budget_usage(receiver->runtime->budget);

    return usage.used[ACCOUNT_BODY] > usage.limit / 4 ||
           usage.used[ACCOUNT_BODY] + usage.used[ACCOUNT_QUEUE] > usage.limit / 8 * 3;
}
