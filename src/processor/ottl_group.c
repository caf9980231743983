#include "processor/ottl_group.h"

static bool read_context(const char *name, enum ottl_context *context)
{
    for (*context = OTTL_NO_CONTEXT; *context <= OTTL_PROFILE; ++*context) {
        if (slice_is_nocase(slice_from_string(name), ottl_context_names[*context])) {
            return true;
        }
    }
    return false;
}

static enum ottl_context innermost(struct ottl_list list, enum ottl_context context)
{
    VECTOR_FOR_EACH (compiled, list) {
        context = MAX(context, compiled->context);
    }
    return context;
}

void ottl_group_check(void *group, struct config_check *check)
{
    struct ottl_group *self = group;
    struct ottl_options options = {0};

    if (!read_context(self->context, &options.context)) {
        config_reject(check, "context", "expected resource, scope or profile, not \"%.100s\"",
                      self->context);
        return;
    }
    self->compiled_conditions = check_ottl(check, "conditions", self->conditions, &options);
    options.is_statement = true;
    self->compiled_statements = check_ottl(check, "statements", self->statements, &options);
    self->innermost =
        innermost(self->compiled_statements, innermost(self->compiled_conditions, OTTL_RESOURCE));
}

static struct ottl_list compile_or_refuse(struct ottl_group *group, struct config_strings texts,
                                          const struct ottl_options *options, struct arena *arena)
{
    struct ottl_list list = {0};

    for (uint32_t i = 0; i < texts.len && group->refusal == NULL; i++) {
        struct ottl compiled;
        struct error err;

        if (ottl_compile(texts.at[i], options, arena, &compiled, &err) == STATUS_OK) {
            (void)VECTOR_APPEND(arena, &list, compiled);
        } else {
            group->refusal = arena_string(arena, slice_from_string(err.message));
        }
    }
    return list;
}

void ottl_group_check_resource_only(void *group, struct config_check *check)
{
    struct ottl_group *self = group;
    struct arena *arena = config_arena(check);
    struct ottl_options options = {.resource_only = true};

    if (!read_context(self->context, &options.context) || options.context > OTTL_RESOURCE) {
        self->refusal = arena_format(
            arena, "the context \"%.100s\" is not supported: " OTTL_ONLY_RESOURCE, self->context);
    }
    self->compiled_conditions = compile_or_refuse(self, self->conditions, &options, arena);
    options.is_statement = true;
    self->compiled_statements = compile_or_refuse(self, self->statements, &options, arena);
    self->innermost = OTTL_RESOURCE;
}

const char *ottl_groups_refusal(struct config_blocks groups)
{
    BLOCKS_FOR_EACH (struct ottl_group, group, groups) {
        if (group->refusal != NULL) {
            return group->refusal;
        }
    }
    return NULL;
}

enum ottl_result ottl_group_matches(const struct ottl_group *group, enum ottl_context context,
                                    struct ottl_pass *pass, enum error_mode mode,
                                    const struct log_source *log)
{
    VECTOR_FOR_EACH (condition, group->compiled_conditions) {
        if (context != OTTL_NO_CONTEXT && condition->context != context) {
            continue;
        }
        enum ottl_result result =
            ottl_run_in_mode(condition, pass, ottl_group_mode(group, mode), log);

        if (result != OTTL_FALSE) {
            return result;
        }
    }
    return OTTL_FALSE;
}

void ottl_group_begin_pass(struct ottl_pass *pass, struct profiles *profiles,
                           const struct request *request)
{
    ottl_pass_begin(pass, profiles, request->metadata, request->sender.host);
    if (request->is_on_loop) {
        ottl_pass_make_brief(pass);
    }
}
