/* Changes resources, scopes and profiles with OTTL statements. */
#include "pipeline/processor.h"
#include "processor/ottl_group.h"
#include "transform/prune.h"

struct settings {
    enum error_mode error_mode;
    struct config_blocks groups[SIGNAL_COUNT];
};

static const struct change_kind edited = {.class = CHANGE_REMOVED,
                                          .name = "transform_edits",
                                          .sentence = "edits were made by OTTL statements"};
static const struct change_kind payloads_dropped = {
    .class = CHANGE_REMOVED,
    .name = "transform_payloads",
    .sentence = "original payloads were dropped, since they may hold a deleted or replaced value"};

static const struct config_key group_keys[] = {
    {CONFIG_KEY(struct ottl_group, statements, CONFIG_STRINGS),
     .help = "The statements that run on each item, in order."},
    {CONFIG_KEY(struct ottl_group, conditions, CONFIG_STRINGS),
     .help = "If there are any, the statements run only on an item that meets one of them."},
    OTTL_GROUP_KEYS,
    {CONFIG_KEY(struct ottl_group, shared_cache, CONFIG_BOOL),
     .help = "The groups of one context that set this share one `cache` for the whole request."},
    {0},
};

static const struct config_schema profile_group = {.size = sizeof(struct ottl_group),
                                                   .keys = group_keys,
                                                   .check = ottl_group_check,
                                                   .strings_key = "statements"};

static const struct config_schema resource_group = {.size = sizeof(struct ottl_group),
                                                    .keys = group_keys,
                                                    .check = ottl_group_check_resource_only,
                                                    .strings_key = "statements",
                                                    .title = "Statements for other signals"};

#define GROUPS(key, signal, its_schema)                                                        \
    .name = (key), .type = CONFIG_BLOCKS, .offset = offsetof(struct settings, groups[signal]), \
    .schema = &(its_schema)

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, error_mode, CONFIG_CHOICE), .choices = error_mode_names,
     .initial = "ignore",
     .help = "What follows a statement that ends in an error. `ignore` logs it and runs the next "
             "one, `silent` also leaves out the log line, and `propagate` refuses the request."},
    {GROUPS("profile_statements", SIGNAL_PROFILES, profile_group),
     .help = "A list of statements, which form one group, or a list of groups. Each group visits "
             "the whole request before the next one starts."},
    {GROUPS("trace_statements", SIGNAL_TRACES, resource_group),
     .help = "Statements for the resources of traces."},
    {GROUPS("metric_statements", SIGNAL_METRICS, resource_group),
     .help = "Statements for the resources of metrics."},
    {GROUPS("log_statements", SIGNAL_LOGS, resource_group),
     .help = "Statements for the resources of logs."},
    CONFIG_IGNORE("flatten", "It concerns log records, which are not decoded."),
    CONFIG_IGNORE("flatten_data", "It concerns log records, which are not decoded."),
    {0},
};

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .if_unused = "it changes and deletes nothing"};

static const char *check_signal(const void *settings, enum signal signal)
{
    return ottl_groups_refusal(((const struct settings *)settings)->groups[signal]);
}

/* Each of these functions returns false on an error that propagates. */

static bool run_on_item(const struct component *self, const struct ottl_group *group,
                        struct ottl_pass *pass)
{
    const struct settings *settings = self->settings;
    enum error_mode mode = ottl_group_mode(group, settings->error_mode);

    if (!group->shared_cache) {
        pass->cache.len = 0;
    }
    enum ottl_result applies =
        group->conditions.len > 0
            ? ottl_group_matches(group, OTTL_NO_CONTEXT, pass, mode, &self->log)
            : OTTL_TRUE;

    if (applies != OTTL_TRUE) {
        return applies == OTTL_FALSE;
    }
    VECTOR_FOR_EACH (statement, group->compiled_statements) {
        if (ottl_run_in_mode(statement, pass, mode, &self->log) == OTTL_ERROR) {
            return false;
        }
    }
    return true;
}

static bool run_on_scope(const struct component *self, const struct ottl_group *group,
                         struct ottl_pass *pass)
{
    if (group->innermost == OTTL_SCOPE) {
        return run_on_item(self, group, pass);
    }
    VECTOR_FOR_EACH (profile, pass->scope->profiles) {
        pass->profile = profile;
        if (!run_on_item(self, group, pass)) {
            return false;
        }
    }
    return true;
}

static bool run_on_resource(const struct component *self, const struct ottl_group *group,
                            struct ottl_pass *pass)
{
    if (group->innermost == OTTL_RESOURCE) {
        return run_on_item(self, group, pass);
    }
    VECTOR_FOR_EACH (scope, pass->resource->scopes) {
        pass->scope = scope;
        if (!run_on_scope(self, group, pass)) {
            return false;
        }
    }
    return true;
}

static bool run_groups(const struct component *self, struct config_blocks groups,
                       struct ottl_pass *pass)
{
    struct key_values shared_caches[OTTL_PROFILE + 1] = {0};

    BLOCKS_FOR_EACH (struct ottl_group, group, groups) {
        pass->cache =
            group->shared_cache ? shared_caches[group->innermost] : (struct key_values){0};
        VECTOR_FOR_EACH (resource, pass->profiles->resources) {
            pass->resource = resource;
            if (!run_on_resource(self, group, pass)) {
                return false;
            }
        }
        if (group->shared_cache) {
            shared_caches[group->innermost] = pass->cache;
        }
    }
    return true;
}

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    const struct settings *settings = self->settings;
    struct ottl_pass pass;

    ottl_group_begin_pass(&pass, profiles, request);
    bool failed = !run_groups(self, settings->groups[request->signal], &pass);

    changes_add(changes, &edited, pass.edits);
    if (pass.concealed) {
        changes_add(changes, &payloads_dropped, prune_payloads(profiles));
    }
    return ottl_pass_end(&pass, failed, err);
}

static const struct processor_ops ops = {.process = process, .is_brief = true};

const struct component_type transform_processor = {
    .kind = KIND_PROCESSOR,
    .name = "transform",
    .help = "Changes resources, scopes and profiles with [OTTL](ottl.md) statements.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .check_signal = check_signal,
    .processor = &ops,
};
