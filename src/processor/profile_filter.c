#include "component/setting_values.h"
#include "pipeline/processor.h"
#include "transform/filter.h"

struct rule_settings {
    struct config_pairs resource, profile, sample;
    const char *sample_type;

    struct {
        VECTOR(struct filter_condition);
    } conditions;
};

struct settings {
    struct config_blocks keep, drop;

    struct filter filter;
};

static const struct config_key rule_keys[] = {
    {CONFIG_KEY(struct rule_settings, resource, CONFIG_PAIRS), .protects = true,
     .help = "Resource attributes, each with a regular expression for its whole value."},
    {CONFIG_KEY(struct rule_settings, profile, CONFIG_PAIRS), .protects = true,
     .help = "Attributes of the profile, each with a regular expression for its whole value."},
    {CONFIG_KEY(struct rule_settings, sample, CONFIG_PAIRS), .protects = true,
     .help = "Attributes of the sample, each with a regular expression for its whole value."},
    {CONFIG_KEY(struct rule_settings, sample_type, CONFIG_STRING), .protects = true,
     .help = "A regular expression for all of `TYPE` or of `TYPE/UNIT`."},
    {0},
};

static void add_condition(struct config_check *check, struct rule_settings *rule,
                          enum filter_level level, const char *key, const char *pattern)
{
    (void)VECTOR_APPEND(config_arena(check), &rule->conditions,
                        (struct filter_condition){
                            .level = level,
                            .key = key,
                            .pattern = check_pattern(check, rule_keys[level].name, pattern, true)});
}

static void check_rule(void *block, struct config_check *check)
{
    struct rule_settings *rule = block;

    VECTOR_FOR_EACH (pair, rule->resource) {
        add_condition(check, rule, FILTER_RESOURCE, pair->name, pair->value);
    }
    VECTOR_FOR_EACH (pair, rule->profile) {
        add_condition(check, rule, FILTER_PROFILE, pair->name, pair->value);
    }
    VECTOR_FOR_EACH (pair, rule->sample) {
        add_condition(check, rule, FILTER_SAMPLE, pair->name, pair->value);
    }
    if (rule->sample_type[0] != '\0') {
        add_condition(check, rule, FILTER_SAMPLE_TYPE, NULL, rule->sample_type);
    }
    if (rule->conditions.len == 0) {
        config_reject(check, NULL, "a rule needs a condition");
    }
}

static const struct config_schema rule_schema = {.size = sizeof(struct rule_settings),
                                                 .keys = rule_keys,
                                                 .check = check_rule,
                                                 .title = "Filter rule"};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, keep, CONFIG_BLOCKS), .schema = &rule_schema, .protects = true,
     .help = "If there are rules here, a sample is kept only if it meets all conditions of one of "
             "them."},
    {CONFIG_KEY(struct settings, drop, CONFIG_BLOCKS), .schema = &rule_schema, .protects = true,
     .help = "A sample that meets all conditions of one of these rules is dropped."},
    {0},
};

static void add_rules(struct arena *arena, struct filter *filter, struct filter_rules *list,
                      struct config_blocks blocks)
{
    BLOCKS_FOR_EACH (struct rule_settings, rule, blocks) {
        uint64_t bits = 0;
        VECTOR_FOR_EACH (condition, rule->conditions) {
            bits |= 1ULL << filter->conditions.len % FILTER_MAX_CONDITIONS;
            (void)VECTOR_APPEND(arena, &filter->conditions, *condition);
        }
        (void)VECTOR_APPEND(arena, list, bits);
    }
}

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;
    struct filter *filter = &settings->filter;

    add_rules(config_arena(check), filter, &filter->keep, settings->keep);
    add_rules(config_arena(check), filter, &filter->drop, settings->drop);
    if (filter->conditions.len == 0 || filter->conditions.len > FILTER_MAX_CONDITIONS) {
        config_reject(check, NULL, "needs from 1 to %d conditions, under keep or drop",
                      FILTER_MAX_CONDITIONS);
    }
}

static const struct config_schema schema = {.size = sizeof(struct settings),
                                            .keys = keys,
                                            .check = check_settings,
                                            .if_unused = "nothing is dropped by it"};

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    (void)request;
    return profiles_filter(profiles, &((const struct settings *)self->settings)->filter, changes,
                           err);
}

static const struct processor_ops ops = {.process = process};

const struct component_type profile_filter_processor = {
    .kind = KIND_PROCESSOR,
    .name = "profile_filter",
    .help = "Keeps or drops resources, profiles and samples. A request that loses any also loses "
            "its original payloads.",
    .schema = &schema,
    .signals = SIGNALS_PROFILES,
    .processor = &ops,
};
