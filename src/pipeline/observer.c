#include "pipeline/observer.h"

#include "pipeline/graph_internal.h"

static bool is_observer(const struct component *component)
{
    return component->type->observer != NULL && !component->destroyed;
}

struct slice observation_service(const struct observation *seen)
{
    return slice_of(seen->service, seen->has_several_services ? 0 : seen->service_len);
}

static void add_part(struct observation *seen, const struct profiles *profiles)
{
    seen->parts++;
    seen->resources += profiles->resources.len;
    seen->samples += profiles_sample_count(profiles);
    seen->revision = profiles->revision;
    for (uint32_t i = 0; i < profiles->resources.len && !seen->has_several_services; i++) {
        struct slice name = flame_service_name(&profiles->resources.at[i]);

        if (seen->service_len == 0) {
            memcpy(seen->service, name.data, name.len);
            seen->service_len = (uint8_t)name.len;
        } else if (!slice_equal(name, observation_service(seen))) {
            seen->has_several_services = true;
        }
    }
}

void observe_part(const struct component *receiver, const struct request *request,
                  struct observation *seen, const struct profiles *profiles)
{
    bool is_added = false;

    VECTOR_FOR_EACH (component, receiver->graph->components) {
        if (!is_observer(component)) {
            continue;
        }
        if (!is_added) {
            add_part(seen, profiles);
            is_added = true;
        }
        component->type->observer->part(component, request, seen, profiles);
    }
}

void observe_request(const struct component *receiver, const struct request *request,
                     const struct observation *seen, const struct findings *findings,
                     const struct changes *changes)
{
    VECTOR_FOR_EACH (component, receiver->graph->components) {
        if (seen->parts > 0 && is_observer(component)) {
            component->type->observer->request(component, request, seen, findings, changes);
        }
    }
}

void observe_retraction(const struct component *receiver, const struct request *request,
                        const struct observation *seen)
{
    VECTOR_FOR_EACH (component, receiver->graph->components) {
        if (seen->parts > 0 && is_observer(component)) {
            component->type->observer->retract(component, request, seen);
        }
    }
}
