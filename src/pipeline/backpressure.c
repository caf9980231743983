#include "pipeline/backpressure.h"

#include "component/memory_budget.h"
#include "pipeline/graph_internal.h"

typedef bool node_visitor(const struct exporter_node *node);

/* These two stop at the first node for which `visit` returns true, and say whether there was one.
 */

static bool visit_from(const struct pipeline *pipeline, node_visitor *visit)
{
    VECTOR_FOR_EACH (reached, pipeline->reach) {
        VECTOR_FOR_EACH (node, (*reached)->nodes) {
            if (visit(*node)) {
                return true;
            }
        }
        if ((*reached)->rest != NULL && visit_from((*reached)->rest, visit)) {
            return true;
        }
    }
    return false;
}

static bool visit_nodes(const struct component *receiver, enum signal signal, node_visitor *visit)
{
    VECTOR_FOR_EACH (pipeline, receiver->graph->pipelines) {
        if (pipeline_has_receiver(pipeline, receiver, signal) && visit_from(pipeline, visit)) {
            return true;
        }
    }
    return false;
}

static bool is_full(const struct exporter_node *node)
{
    const struct holder_ops *holder = holder_of(node->exporter);

    return holder != NULL ? holder->is_full(node->exporter) : sending_queue_is_blocked(node);
}

bool backpressure_from_pipelines(const struct component *receiver, enum signal signal)
{
    return visit_nodes(receiver, signal, is_full);
}

/* Bodies and queues may take half of the budget. `aggregate` ends its window early when the bodies
 * of those that wait for it pass a quarter, so that pause is a short one. */
bool backpressure_from_memory(const struct component *receiver)
{
    struct budget_usage usage = budget_usage(receiver->runtime->budget);

    return usage.used[ACCOUNT_BODY] > usage.limit / 4 ||
           usage.used[ACCOUNT_BODY] + usage.used[ACCOUNT_QUEUE] > usage.limit / 8 * 3;
}

static bool hurry(const struct exporter_node *node)
{
    if (holder_of(node->exporter) != NULL) {
        holder_of(node->exporter)->hurry(node->exporter);
    }
    return false;
}

void backpressure_hurry(const struct component *receiver, enum signal signal)
{
    visit_nodes(receiver, signal, hurry);
}
