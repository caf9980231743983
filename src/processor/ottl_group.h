/* Holds what `transform` and `filter` share: a group of OTTL with its context and error mode. */
#ifndef PROCESSOR_OTTL_GROUP_H
#define PROCESSOR_OTTL_GROUP_H

#include "component/ottl_settings.h"
#include "pipeline/request.h"

struct ottl_group {
    const char *context;
    enum error_mode error_mode;
    struct config_strings conditions, statements;
    bool shared_cache;

    struct ottl_list compiled_conditions, compiled_statements;
    enum ottl_context innermost; /* The context that was given, or that its paths need. */
    const char *refusal;         /* Why a pipeline cannot run it, or NULL. */
};

/* The entries for the keys that the groups of both processors have. */
#define OTTL_GROUP_KEYS                                                                          \
    {CONFIG_KEY(struct ottl_group, context, CONFIG_STRING),                                      \
     .help = "`resource`, `scope` or `profile`; for other signals, only `resource`. Paths may "  \
             "then leave out that prefix. By default it is the innermost that the paths name."}, \
    {                                                                                            \
        CONFIG_KEY(struct ottl_group, error_mode, CONFIG_CHOICE),                                \
            .choices = error_mode_names, .help = "Overrides the processor's `error_mode`."       \
    }

/* A schema's `check` for a group of profiles. */
void ottl_group_check(void *group, struct config_check *check);

/* The same for a group of traces, metrics or logs. A Collector's file may have any OTTL there, so a
 * fault only sets `refusal`, which matters once a pipeline of that signal lists the processor. */
void ottl_group_check_resource_only(void *group, struct config_check *check);

/* The first refusal in a list of groups, or NULL. */
const char *ottl_groups_refusal(struct config_blocks groups);

/* Whether any of the group's conditions holds. With a `context`, only those of that context
 * count. `mode` is the processor's. */
enum ottl_result ottl_group_matches(const struct ottl_group *group, enum ottl_context context,
                                    struct ottl_pass *pass, enum error_mode mode,
                                    const struct log_source *log);

/* The group's own mode, or else the processor's. */
static inline enum error_mode ottl_group_mode(const struct ottl_group *group, enum error_mode mode)
{
    return group->error_mode != ERROR_MODE_UNSET ? group->error_mode : mode;
}

void ottl_group_begin_pass(struct ottl_pass *pass, struct profiles *profiles,
                           const struct request *request);

#endif
