#include "transform/prune.h"

struct indices prune_list(struct arena *arena, struct indices list, const bool *gone)
{
    uint32_t len = 0;

    VECTOR_FOR_EACH (index, list) {
        len += !gone[*index];
    }
    if (len == list.len) {
        return list;
    }
    uint32_t *kept = ARENA_ARRAY(arena, uint32_t, len);
    len = 0;
    VECTOR_FOR_EACH (index, list) {
        if (kept != NULL && !gone[*index]) {
            kept[len++] = *index;
        }
    }
    return (struct indices){.at = kept, .len = len};
}

void prune_attributes(struct profiles *profiles, const bool *gone)
{
    struct arena *arena = profiles->arena;

    VECTOR_FOR_EACH (mapping, profiles->dictionary.mappings) {
        mapping->attributes = prune_list(arena, mapping->attributes, gone);
    }
    VECTOR_FOR_EACH (location, profiles->dictionary.locations) {
        location->attributes = prune_list(arena, location->attributes, gone);
    }
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        at.profile->attributes = prune_list(arena, at.profile->attributes, gone);
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            sample->attributes = prune_list(arena, sample->attributes, gone);
        }
    }
}

static struct slices without_keys(struct arena *arena, struct slices keys,
                                  const struct text_set *gone)
{
    struct slice *kept = ARENA_ARRAY(arena, struct slice, keys.len);
    uint32_t len = 0;

    for (uint32_t i = 0; kept != NULL && i < keys.len; i++) {
        if (text_set_find(gone, keys.at[i]) == INDEX_NONE) {
            kept[len++] = keys.at[i];
        }
    }
    return (struct slices){.at = kept, .len = len};
}

void prune_entity_refs(struct arena *arena, struct resource *resource, const struct text_set *gone)
{
    uint32_t kept = 0;

    if (gone->len == 0) {
        return;
    }
    VECTOR_FOR_EACH (entity, resource->entity_refs) {
        if (without_keys(arena, entity->id_keys, gone).len == entity->id_keys.len) {
            entity->description_keys = without_keys(arena, entity->description_keys, gone);
            resource->entity_refs.at[kept++] = *entity;
        }
    }
    resource->entity_refs.len = kept;
}

uint64_t prune_empty_profiles(struct profiles *profiles)
{
    uint64_t removed = 0;

    VECTOR_FOR_EACH (resource, profiles->resources) {
        VECTOR_FOR_EACH (scope, resource->scopes) {
            uint32_t before = scope->profiles.len;

            KEEP_IF(profile, scope->profiles, profile->samples.len > 0);
            removed += before - scope->profiles.len;
        }
        KEEP_IF(scope, resource->scopes, scope->profiles.len > 0);
    }
    KEEP_IF(resource, profiles->resources, resource->scopes.len > 0);
    return removed;
}

uint64_t prune_scope_payloads(struct scope *scope)
{
    uint64_t removed = 0;

    VECTOR_FOR_EACH (profile, scope->profiles) {
        removed += profile->payload.len > 0;
        profile->payload = profile->payload_format = slice_of(NULL, 0);
    }
    return removed;
}

uint64_t prune_payloads(struct profiles *profiles)
{
    uint64_t removed = 0;

    VECTOR_FOR_EACH (resource, profiles->resources) {
        VECTOR_FOR_EACH (scope, resource->scopes) {
            removed += prune_scope_payloads(scope);
        }
    }
    return removed;
}
