#include "profile/repair/repair.h"

#include "profile/compact/compact.h"
#include "profile/identity.h"
#include "profile/repair/upgrade.h"

/* After a failure the model may be invalid, and no further step must look at it. */
static bool can_continue(const struct repair_context *repair)
{
    return repair->scratch.failure == STATUS_OK && repair->profiles->arena->failure == STATUS_OK;
}

static void repair_init(struct repair_context *repair, struct profiles *profiles,
                        struct findings *findings, const struct field_path *owner)
{
    *repair = (struct repair_context){.profiles = profiles,
                                      .findings = findings,
                                      .owner = owner,
                                      .old = profiles->legacy != NULL &&
                                             profiles->revision <= REVISION_1_7};
    arena_init_scratch(&repair->scratch, profiles->arena);
}

static bool repair_dictionary(struct repair_context *repair, const struct legacy_tables *tables)
{
    upgrade_attribute_values(repair->profiles, tables);
    repair_zero_entries(repair);
    if (can_continue(repair)) {
        repair_strings(repair);
        repair_attribute_table(repair);
    }
    if (can_continue(repair)) {
        upgrade_attribute_keys(repair, tables);
        repair_index_keys(repair);
    }
    if (can_continue(repair)) {
        repair_tables(repair);
        upgrade_flags(repair, tables);
    }
    return can_continue(repair);
}

static enum status repair_finish(struct repair_context *repair, struct error *err)
{
    struct profiles *profiles = repair->profiles;
    char owner[sizeof repair->findings->of[0].path];
    struct compact_audit audit = {.findings = repair->findings,
                                  .owner = owner,
                                  .inlined = repair->inlined,
                                  .zero_is_ours = repair->old};
    enum status status = STATUS_OK;

    field_path_format(repair->owner, owner, sizeof owner);
    memcpy(audit.sent, repair->sent, sizeof audit.sent);
    if (can_continue(repair)) {
        repair_empty_functions(repair);
    }
    if (can_continue(repair)) {
        status = profiles_compact_audited(profiles, profiles->converted ? NULL : &audit, err);
    }
    profiles->legacy = NULL;
    profiles->converted = false;
    enum status memory = profiles_end_pass(profiles, &repair->scratch, err);
    if (repair->excess != NULL) {
        return error_set(err, STATUS_TOO_LARGE, "%s", repair->excess);
    }
    return status != STATUS_OK ? status : memory;
}

/* Up to v1.5 a Profile has its own tables, so it is repaired as a request of its own. */
static void repair_self_contained(struct repair_context *outer, struct scope *scope,
                                  struct profile profile, struct legacy_profile *legacy,
                                  const struct field_path *path)
{
    struct arena *arena = outer->profiles->arena;
    struct scope own_scope = {0};
    struct resource resource = {.scopes = {.at = &own_scope, .len = 1}};
    struct profiles own = {.arena = arena,
                           .revision = outer->profiles->revision,
                           .resources = {.at = &resource, .len = 1},
                           .dictionary = legacy->dictionary,
                           .legacy = outer->profiles->legacy};
    struct repair_context repair;
    struct error err;

    repair_init(&repair, &own, outer->findings, path);
    repair.inlined_bytes = outer->inlined_bytes;
    if (repair_dictionary(&repair, &legacy->tables)) {
        upgrade_profile(&repair, &own_scope, profile, legacy, path);
    }
    outer->inlined_bytes = repair.inlined_bytes;
    if (repair_finish(&repair, &err) != STATUS_OK) {
        outer->excess = repair.excess != NULL ? repair.excess : outer->excess;
        arena_fail(arena, err.status);
        return;
    }
    upgrade_join_tables(outer->profiles, &own, &outer->scratch);
    VECTOR_FOR_EACH (upgraded, own_scope.profiles) {
        (void)VECTOR_APPEND(arena, &scope->profiles, *upgraded);
    }
    VECTOR_FOR_EACH (pair, own_scope.attributes) {
        key_values_set(arena, &scope->attributes, pair->key, pair->value);
    }
}

/* `legacy` is that of the next Profile, and moves on. */
static void upgrade_profiles(struct repair_context *repair, struct scope *scope,
                             struct legacy_profile **legacy, const struct field_path *owner)
{
    struct scope sent = *scope;

    memset(&scope->profiles, 0, sizeof scope->profiles);
    for (uint32_t i = 0; i < sent.profiles.len && can_continue(repair); i++) {
        const struct field_path *path = ITEM_OF(owner, "profiles", i);
        if (repair->profiles->revision <= REVISION_1_5) {
            repair_self_contained(repair, scope, sent.profiles.at[i], (*legacy)++, path);
        } else {
            upgrade_profile(repair, scope, sent.profiles.at[i], (*legacy)++, path);
        }
    }
}

static void repair_scope(struct repair_context *repair, struct scope *scope,
                         struct legacy_profile **legacy, const struct field_path *owner)
{
    const struct field_path *path = FIELD_OF(owner, "scope");

    repair_text(repair, &scope->name, FIELD_OF(path, "name"));
    repair_text(repair, &scope->version, FIELD_OF(path, "version"));
    repair_text(repair, &scope->schema_url, FIELD_OF(owner, "schema_url"));
    repair_key_values(repair, &scope->attributes, path, "attributes");
    if (*legacy != NULL) {
        upgrade_profiles(repair, scope, legacy, owner);
        return;
    }
    for (uint32_t i = 0; i < scope->profiles.len; i++) {
        struct profile *profile = &scope->profiles.at[i];
        const struct field_path *item = ITEM_OF(owner, "profiles", i);
        repair_sample_type(repair, &profile->sample_type, FIELD_OF(item, "sample_type"));
        repair_profile(repair, profile, item);
        repair_sample_values(repair, profile, item);
    }
}

static void repair_texts(struct repair_context *repair, struct slices *texts,
                         const struct field_path *owner, const char *name)
{
    struct slice *copy =
        arena_duplicate(repair->profiles->arena, texts->at, texts->len * sizeof *copy);

    *texts = (struct slices){.at = copy, .len = copy != NULL ? texts->len : 0};
    for (uint32_t i = 0; i < texts->len; i++) {
        repair_text(repair, &copy[i], ITEM_OF(owner, name, i));
    }
}

static void repair_resource(struct repair_context *repair, struct resource *resource,
                            const struct field_path *owner)
{
    const struct field_path *path = FIELD_OF(owner, "resource");

    repair_text(repair, &resource->schema_url, FIELD_OF(owner, "schema_url"));
    repair_key_values(repair, &resource->attributes, path, "attributes");
    for (uint32_t i = 0; i < resource->entity_refs.len; i++) {
        struct entity_ref *entity = &resource->entity_refs.at[i];
        const struct field_path *item = ITEM_OF(path, "entity_refs", i);
        repair_text(repair, &entity->schema_url, FIELD_OF(item, "schema_url"));
        repair_text(repair, &entity->type, FIELD_OF(item, "type"));
        repair_texts(repair, &entity->id_keys, item, "id_keys");
        repair_texts(repair, &entity->description_keys, item, "description_keys");
    }
}

enum status profiles_repair(struct profiles *profiles, struct findings *findings, struct error *err)
{
    static const struct legacy none;
    const struct legacy *legacy = profiles->legacy != NULL ? profiles->legacy : &none;
    struct legacy_profile *next = legacy->profiles.at;
    const struct field_path *dictionary = FIELD_OF(NULL, "dictionary");
    struct repair_context repair;

    if (profiles->legacy != NULL && profiles->revision <= REVISION_1_5) {
        profiles_add_string(profiles, (struct slice){0});
    }
    repair_init(&repair, profiles, findings, dictionary);
    repair_dictionary(&repair, &legacy->tables);
    for (uint32_t i = 0; can_continue(&repair) && i < profiles->resources.len; i++) {
        struct resource *resource = &profiles->resources.at[i];
        const struct field_path *path = ITEM_OF(NULL, "resource_profiles", i);

        repair_resource(&repair, resource, path);
        for (uint32_t j = 0; j < resource->scopes.len; j++) {
            repair_scope(&repair, &resource->scopes.at[j], &next,
                         ITEM_OF(path, "scope_profiles", j));
        }
    }
    return repair_finish(&repair, err);
}

struct sample_probe {
    const struct sample *samples;
    const struct sample *sample;
};

static bool same_sample(const void *sought, uint32_t index)
{
    const struct sample_probe *probe = sought;
    return sample_same(&probe->samples[index], probe->sample);
}

enum status profiles_find_duplicate_samples(const struct profiles *profiles,
                                            struct findings *findings, struct error *err)
{
    SCRATCH_ARENA(scratch, profiles->arena);

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        struct index_set seen = {.arena = &scratch};

        for (uint32_t i = 0; i < at.profile->samples.len; i++) {
            struct sample_probe probe = {.samples = at.profile->samples.at,
                                         .sample = &at.profile->samples.at[i]};
            uint32_t original =
                index_set_intern(&seen, sample_hash(probe.sample), same_sample, &probe, i);
            struct finding *first =
                original != i ? findings_add(findings, RULE_SAMPLE_DUPLICATE) : NULL;

            finding_set_path(first,
                             "resource_profiles[%u].scope_profiles[%u].profiles[%u].samples[%u]",
                             at.resource_index, at.scope_index, at.profile_index, i);
            finding_set_message(first, "it has the stack, attributes and link of sample %u",
                                original);
        }
    }
    return profiles_end_pass(profiles, &scratch, err);
}
