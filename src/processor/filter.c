/* Drops the resources, scopes and profiles that meet an OTTL condition. */
#include "pipeline/processor.h"
#include "processor/ottl_group.h"
#include "transform/prune.h"

/* The older form of one signal's conditions, with a key for each context. */
struct by_context {
    struct config_strings resource, profile;
    struct config_any unsupported[4]; /* In the order of their keys, which follow `resource`. */
};

struct settings {
    enum error_mode error_mode;
    struct config_blocks groups[SIGNAL_COUNT];
    struct by_context older[SIGNAL_COUNT];
    struct config_any spans;

    struct config_blocks in_force[SIGNAL_COUNT]; /* The groups of whichever form is used. */
};

static const struct change_kind dropped = {
    .class = CHANGE_REMOVED,
    .name = "filter_items",
    .sentence = "resources, scopes or profiles met a filter's condition"};
static const struct change_kind payloads_dropped = {
    .class = CHANGE_REMOVED,
    .name = "filter_payloads",
    .sentence = "original payloads were dropped, since they may hold a dropped profile"};

static const struct config_key group_keys[] = {
    {CONFIG_KEY(struct ottl_group, conditions, CONFIG_STRINGS),
     .help = "An item that meets any of them is dropped."},
    OTTL_GROUP_KEYS,
    {0},
};

static const struct config_schema profile_group = {.size = sizeof(struct ottl_group),
                                                   .keys = group_keys,
                                                   .check = ottl_group_check,
                                                   .strings_key = "conditions"};

static const struct config_schema resource_group = {.size = sizeof(struct ottl_group),
                                                    .keys = group_keys,
                                                    .check = ottl_group_check_resource_only,
                                                    .strings_key = "conditions",
                                                    .title = "Conditions for other signals"};

#define NOT_DECODED "Refused if a pipeline of this signal lists the processor."
#define RESOURCE_KEY                                             \
    {                                                            \
        CONFIG_KEY(struct by_context, resource, CONFIG_STRINGS), \
            .help = "Conditions in the context `resource`."      \
    }
#define UNSUPPORTED(key, position)                                                        \
    {                                                                                     \
        .name = (key), .type = CONFIG_ANY,                                                \
        .offset = offsetof(struct by_context, unsupported[position]), .help = NOT_DECODED \
    }

static const struct config_key older_keys[SIGNAL_COUNT][6] = {
    [SIGNAL_PROFILES] = {RESOURCE_KEY,
                         {CONFIG_KEY(struct by_context, profile, CONFIG_STRINGS),
                          .help = "Conditions in the context `profile`."}},
    [SIGNAL_TRACES] = {RESOURCE_KEY, UNSUPPORTED("span", 0), UNSUPPORTED("spanevent", 1)},
    [SIGNAL_METRICS] = {RESOURCE_KEY, UNSUPPORTED("metric", 0), UNSUPPORTED("datapoint", 1),
                        UNSUPPORTED("include", 2), UNSUPPORTED("exclude", 3)},
    [SIGNAL_LOGS] = {RESOURCE_KEY, UNSUPPORTED("log_record", 0), UNSUPPORTED("include", 1),
                     UNSUPPORTED("exclude", 2)},
};

#define GROUPS(key, signal, its_schema)                                                        \
    .name = (key), .type = CONFIG_BLOCKS, .offset = offsetof(struct settings, groups[signal]), \
    .schema = &(its_schema)
#define OLDER(key, signal)                                                                   \
    .name = (key), .type = CONFIG_BLOCK, .offset = offsetof(struct settings, older[signal]), \
    .schema = CONFIG_NESTED(older_keys[signal])

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, error_mode, CONFIG_CHOICE), .choices = error_mode_names,
     .initial = "ignore",
     .help = "What follows a condition that ends in an error. `ignore` logs it and drops nothing, "
             "`silent` also leaves out the log line, and `propagate` refuses the request."},
    {GROUPS("profile_conditions", SIGNAL_PROFILES, profile_group),
     .help = "A list of conditions, or a list of groups."},
    {GROUPS("trace_conditions", SIGNAL_TRACES, resource_group),
     .help = "Conditions for the resources of traces."},
    {GROUPS("metric_conditions", SIGNAL_METRICS, resource_group),
     .help = "Conditions for the resources of metrics."},
    {GROUPS("log_conditions", SIGNAL_LOGS, resource_group),
     .help = "Conditions for the resources of logs."},
    {OLDER("profiles", SIGNAL_PROFILES), .help = "The older form of `profile_conditions`."},
    {OLDER("traces", SIGNAL_TRACES), .help = "The older form of `trace_conditions`."},
    {OLDER("metrics", SIGNAL_METRICS), .help = "The older form of `metric_conditions`."},
    {OLDER("logs", SIGNAL_LOGS), .help = "The older form of `log_conditions`."},
    {CONFIG_KEY(struct settings, spans, CONFIG_ANY),
     .help = "Refused if a pipeline of traces lists the processor."},
    {0},
};

static const char *refuse_older_keys(const struct by_context *older, enum signal signal,
                                     struct arena *arena)
{
    for (size_t i = 0; i < ARRAY_LEN(older->unsupported); i++) {
        if (older->unsupported[i].members.len > 0) {
            return arena_format(arena, "%s.%s is not supported: " OTTL_ONLY_RESOURCE,
                                signals[signal].name, older_keys[signal][i + 1].name);
        }
    }
    return NULL;
}

/* The older form as a list of one group, which is empty if that form is not used. */
static struct config_blocks older_group(const struct by_context *older, enum signal signal,
                                        struct config_check *check)
{
    struct arena *arena = config_arena(check);
    struct ottl_group group = {.context = "resource",
                               .conditions = older->resource,
                               .refusal = refuse_older_keys(older, signal, arena)};

    if (older->resource.len + older->profile.len == 0 && group.refusal == NULL) {
        return (struct config_blocks){0};
    }
    if (signal != SIGNAL_PROFILES) {
        ottl_group_check_resource_only(&group, check);
    } else {
        struct ottl_list inner = check_ottl(check, "profiles.profile", older->profile,
                                            &(struct ottl_options){.context = OTTL_PROFILE});

        group.compiled_conditions = check_ottl(check, "profiles.resource", older->resource,
                                               &(struct ottl_options){.context = OTTL_RESOURCE});
        VECTOR_FOR_EACH (condition, inner) {
            (void)VECTOR_APPEND(arena, &group.compiled_conditions, *condition);
        }
    }
    const void *copy = arena_duplicate(arena, &group, sizeof group);
    return (struct config_blocks){.at = copy, .len = copy != NULL};
}

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;

    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        struct config_blocks older = older_group(&settings->older[signal], signal, check);
        const char *plural = signals[signal].name;

        if (older.len > 0 && settings->groups[signal].len > 0) {
            config_reject(check, plural, "this older form cannot stand beside %.*s_conditions",
                          (int)strlen(plural) - 1, plural);
        }
        settings->in_force[signal] = older.len > 0 ? older : settings->groups[signal];
    }
}

static const struct config_schema schema = {.size = sizeof(struct settings),
                                            .keys = keys,
                                            .check = check_settings,
                                            .if_unused = "it drops nothing"};

static const char *check_signal(const void *block, enum signal signal)
{
    const struct settings *settings = block;

    return signal == SIGNAL_TRACES && settings->spans.members.len > 0
               ? "spans is not supported: " OTTL_ONLY_RESOURCE
               : ottl_groups_refusal(settings->in_force[signal]);
}

struct pass {
    const struct component *self;
    struct config_blocks groups;
    struct ottl_pass ottl;
    bool failed; /* With an error that propagates. */
    uint64_t dropped, payloads;
};

static bool is_dropped(struct pass *pass, enum ottl_context context)
{
    const struct settings *settings = pass->self->settings;
    const struct ottl_group *groups = pass->groups.at;

    for (uint32_t i = 0; i < pass->groups.len && !pass->failed; i++) {
        enum ottl_result result = ottl_group_matches(&groups[i], context, &pass->ottl,
                                                     settings->error_mode, &pass->self->log);
        if (result == OTTL_TRUE) {
            pass->dropped++;
            return true;
        }
        pass->failed = result == OTTL_ERROR;
    }
    return false;
}

static bool keeps_profile(struct pass *pass, struct profile *profile)
{
    pass->ottl.profile = profile;
    return !is_dropped(pass, OTTL_PROFILE);
}

static bool keeps_scope(struct pass *pass, struct scope *scope)
{
    uint32_t before = scope->profiles.len;

    pass->ottl.scope = scope;
    if (is_dropped(pass, OTTL_SCOPE)) {
        return false;
    }
    KEEP_IF(profile, scope->profiles, keeps_profile(pass, profile));
    if (scope->profiles.len == before) {
        return true;
    }
    pass->payloads += prune_scope_payloads(scope);
    return scope->profiles.len > 0;
}

static bool keeps_resource(struct pass *pass, struct resource *resource)
{
    uint32_t before = resource->scopes.len;

    pass->ottl.resource = resource;
    if (is_dropped(pass, OTTL_RESOURCE)) {
        return false;
    }
    KEEP_IF(scope, resource->scopes, keeps_scope(pass, scope));
    return resource->scopes.len > 0 || before == 0;
}

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    const struct settings *settings = self->settings;
    struct pass pass = {.self = self, .groups = settings->in_force[request->signal]};

    ottl_group_begin_pass(&pass.ottl, profiles, request);
    KEEP_IF(resource, profiles->resources, keeps_resource(&pass, resource));
    changes_add(changes, &dropped, pass.dropped);
    changes_add(changes, &payloads_dropped, pass.payloads);
    return ottl_pass_end(&pass.ottl, pass.failed, err);
}

static const struct processor_ops ops = {.process = process, .is_brief = true};

const struct component_type filter_processor = {
    .kind = KIND_PROCESSOR,
    .name = "filter",
    .help = "Drops the resources, scopes and profiles that meet an [OTTL](ottl.md) condition.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .check_signal = check_signal,
    .processor = &ops,
};
