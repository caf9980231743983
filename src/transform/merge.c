#include "transform/merge.h"

static void merge_profile(struct copier *copier, struct scope *scope, const struct profile *profile)
{
    struct arena *arena = copier->target->arena;
    struct profile copy = copy_profile(copier, profile);

    if (!VECTOR_RESERVE(arena, &copy.samples, profile->samples.len)) {
        return;
    }
    VECTOR_FOR_EACH (sample, profile->samples) {
        (void)VECTOR_APPEND(arena, &copy.samples, copy_sample(copier, sample));
    }
    (void)VECTOR_APPEND(arena, &scope->profiles, copy);
}

static void merge_resource(struct copier *copier, const struct resource *resource)
{
    struct resource *resource_copy = copy_resource(copier->target, resource);

    if (resource_copy == NULL) {
        return;
    }
    VECTOR_FOR_EACH (scope, resource->scopes) {
        struct scope *scope_copy = copy_scope(copier->target, resource_copy, scope);

        if (scope_copy == NULL) {
            return;
        }
        VECTOR_FOR_EACH (profile, scope->profiles) {
            merge_profile(copier, scope_copy, profile);
        }
    }
}

void merge_resources(struct copier *copier, const struct profiles *source)
{
    VECTOR_FOR_EACH (resource, source->resources) {
        merge_resource(copier, resource);
    }
}

enum status profiles_merge(struct profiles *profiles, const struct profiles *other,
                           struct error *err)
{
    SCRATCH_ARENA(scratch, profiles->arena);
    struct copier copier;

    if (copier_init(&copier, other, profiles, &scratch, err) == STATUS_OK) {
        merge_resources(&copier, other);
    }
    return profiles_end_pass(profiles, &scratch, err);
}
