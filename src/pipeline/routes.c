#include "pipeline/routes.h"

#include "transform/prune.h"

static const struct change_kind payloads_dropped = {
    .class = CHANGE_REMOVED,
    .name = "divided_payloads",
    .sentence = "original payloads were dropped, since they may hold another pipeline's profile"};

static uint32_t profile_count(const struct resource *resource)
{
    uint32_t count = 0;

    VECTOR_FOR_EACH (scope, resource->scopes) {
        count += scope->profiles.len;
    }
    return count;
}

enum status routes_init(struct routes *routes, const struct profiles *profiles,
                        uint32_t pipeline_count, struct arena *arena, struct error *err)
{
    *routes = (struct routes){.arena = arena,
                              .chosen = ARENA_ZEROED(arena, bool *, pipeline_count),
                              .pipeline_count = pipeline_count};
    VECTOR_FOR_EACH (resource, profiles->resources) {
        routes->item_count += MAX(profile_count(resource), 1);
    }
    routes->claimed = ARENA_ZEROED(arena, bool, routes->item_count);
    return arena_check(arena, err);
}

void routes_add(struct routes *routes, uint32_t pipeline, uint32_t item)
{
    bool **chosen = &routes->chosen[pipeline];

    if (*chosen == NULL) {
        *chosen = ARENA_ZEROED(routes->arena, bool, routes->item_count);
    }
    if (*chosen != NULL) {
        (*chosen)[item] = true;
    }
}

static bool is_proper_subset(const bool *part, const bool *other, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (part[i] && !other[i]) {
            return false;
        }
    }
    return memcmp(part, other, count) != 0;
}

bool routes_claim(struct routes *routes, const bool *chosen)
{
    for (uint32_t i = 0; i < routes->pipeline_count; i++) {
        if (routes->chosen[i] != NULL &&
            is_proper_subset(chosen, routes->chosen[i], routes->item_count)) {
            return false;
        }
    }
    for (uint32_t i = 0; i < routes->item_count; i++) {
        if (chosen[i] && routes->claimed[i]) {
            return false;
        }
    }
    for (uint32_t i = 0; i < routes->item_count; i++) {
        routes->claimed[i] |= chosen[i];
    }
    return true;
}

struct selection {
    const bool *next; /* Whether the next item is chosen. */
    uint64_t payloads;
};

static bool keeps_scope(struct selection *selection, struct scope *scope)
{
    uint32_t before = scope->profiles.len;

    KEEP_IF(profile, scope->profiles, *selection->next++);
    if (scope->profiles.len < before) {
        selection->payloads += prune_scope_payloads(scope);
    }
    return scope->profiles.len > 0;
}

static bool keeps_resource(struct selection *selection, struct resource *resource)
{
    if (profile_count(resource) == 0) {
        return *selection->next++;
    }
    KEEP_IF(scope, resource->scopes, keeps_scope(selection, scope));
    return resource->scopes.len > 0;
}

void routes_keep(struct profiles *profiles, const bool *chosen, struct changes *changes)
{
    struct selection selection = {.next = chosen};

    KEEP_IF(resource, profiles->resources, keeps_resource(&selection, resource));
    changes_add(changes, &payloads_dropped, selection.payloads);
}
