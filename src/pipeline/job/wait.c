#include "pipeline/job/wait.h"

#include "component/memory_budget.h"

static bool has_asked(const struct job_wait *wait, const struct component *processor)
{
    VECTOR_FOR_EACH (prefetch, wait->prefetches) {
        if (prefetch->processor == processor) {
            return true;
        }
    }
    return false;
}

void job_wait_prefetch(struct job_wait *wait, const struct pipeline *pipeline,
                       const struct request *request, const struct profiles *profiles,
                       struct arena *arena)
{
    VECTOR_FOR_EACH (processor, pipeline->processors) {
        const struct processor_ops *ops = (*processor)->type->processor;

        if (ops->prefetch == NULL || wait->is_over || has_asked(wait, *processor)) {
            continue;
        }
        struct prefetch prefetch = {.processor = *processor,
                                    .missing = ops->prefetch(*processor, request, profiles, arena)};
        if (prefetch.missing != NULL) {
            (void)VECTOR_APPEND(arena, &wait->prefetches, prefetch);
        }
    }
}

static bool processors_are_ready(const struct job_wait *wait)
{
    VECTOR_FOR_EACH (prefetch, wait->prefetches) {
        if (!prefetch->processor->type->processor->is_ready(prefetch->processor,
                                                            prefetch->missing)) {
            return false;
        }
    }
    return true;
}

/* Queues may take a quarter of the limit, and bodies are refused once both have half of it. */
static bool bodies_pile_up(struct memory_budget *budget)
{
    struct budget_usage usage = budget_usage(budget);

    return usage.used[ACCOUNT_BODY] > usage.limit / 8;
}

bool job_wait_poll(struct job_wait *wait, const struct graph *graph)
{
    wait->is_over =
        graph->shutdown || bodies_pile_up(graph->runtime->budget) || processors_are_ready(wait);
    return wait->is_over;
}
