#include "base/utf8.h"
#include "component/setting_values.h"
#include "pipeline/processor.h"
#include "transform/redact.h"

struct rule_settings {
    struct config_strings targets;
    const char *key, *pattern;
    enum redact_action action;
    const char *replacement;

    struct redact_rule rule;
};

struct settings {
    struct config_blocks rules;
    const char *hash_key;

    struct redaction redaction;
};

static const char *const actions[] = {"delete", "hash", "replace", NULL};

static const struct config_key rule_keys[] = {
    {CONFIG_KEY(struct rule_settings, targets, CONFIG_STRINGS),
     .help = "What the rule applies to: any of `attributes`, `files` and `functions`. The default "
             "is all three, or `attributes` if `key` is set."},
    {CONFIG_KEY(struct rule_settings, key, CONFIG_STRING), .protects = true,
     .help = "Limits the rule to attributes whose whole key matches this regular expression, also "
             "inside maps."},
    {CONFIG_KEY(struct rule_settings, pattern, CONFIG_STRING), .protects = true,
     .help = "Limits the rule to texts in which this regular expression is found."},
    {CONFIG_KEY(struct rule_settings, action, CONFIG_CHOICE), .choices = actions, .required = true,
     .help = "`delete` removes an attribute, and turns a name into `[redacted]`. `hash` replaces "
             "the whole text with its SHA-256. `replace` replaces each match."},
    {CONFIG_KEY(struct rule_settings, replacement, CONFIG_STRING),
     .help = "The text that `replace` puts in. `$1` stands for the first group of `pattern`."},
    {0},
};

static unsigned target_named(const char *name)
{
    if (strcmp(name, "attributes") == 0) {
        return REDACT_ATTRIBUTES;
    }
    if (strcmp(name, "files") == 0) {
        return REDACT_FILES;
    }
    return strcmp(name, "functions") == 0 ? REDACT_FUNCTIONS : 0;
}

static unsigned read_targets(const struct rule_settings *settings, struct config_check *check)
{
    unsigned targets = 0;

    VECTOR_FOR_EACH (name, settings->targets) {
        unsigned target = target_named(*name);

        if (target == 0) {
            config_reject(check, "targets",
                          "\"%.50s\" is not one of attributes, files and functions", *name);
        }
        targets |= target;
    }
    if (targets != 0) {
        return targets;
    }
    return settings->key[0] != '\0' ? REDACT_ATTRIBUTES
                                    : REDACT_ATTRIBUTES | REDACT_FILES | REDACT_FUNCTIONS;
}

/* PCRE2 reads a replacement only after a match. An empty first branch makes one, with the same
 * groups. */
static void check_replacement(const struct rule_settings *settings, struct config_check *check)
{
    struct arena *arena = config_arena(check);
    struct slice text = arena_printf(arena, "|%s", settings->pattern);
    const struct regex *pattern;
    struct matcher matcher;
    struct error err;

    if (text.len > 0 &&
        regex_compile((const char *)text.data, false, arena, &pattern, &err) == STATUS_OK) {
        matcher_init(&matcher, arena);
        regex_replace(pattern, SLICE(""), settings->replacement, arena, &matcher);
        if (matcher_check(&matcher, &err) == STATUS_INVALID) {
            config_reject(
                check, "replacement",
                "a `$` must be followed by a group that the pattern has; a plain one is `$$$$`");
        }
    }
}

static void check_rule(void *block, struct config_check *check)
{
    struct rule_settings *settings = block;
    struct redact_rule *rule = &settings->rule;

    *rule = (struct redact_rule){
        .targets = read_targets(settings, check),
        .key = settings->key[0] != '\0' ? check_pattern(check, "key", settings->key, true) : NULL,
        .pattern = settings->pattern[0] != '\0'
                       ? check_pattern(check, "pattern", settings->pattern, false)
                       : NULL,
        .action = settings->action,
        .replacement = settings->replacement};
    if (settings->key[0] == '\0' && settings->pattern[0] == '\0' && settings->targets.len == 0) {
        config_reject(check, NULL, "a rule needs targets, a key or a pattern");
    }
    if (settings->key[0] != '\0' && rule->targets != REDACT_ATTRIBUTES) {
        config_reject(check, "key", "only attributes have keys");
    }
    if ((settings->action != REDACT_REPLACE && settings->replacement[0] != '\0') ||
        !utf8_valid(slice_from_string(settings->replacement))) {
        config_reject(check, "replacement", "goes with the action replace, and must be UTF-8");
    } else if (rule->pattern != NULL) {
        check_replacement(settings, check);
    }
}

static const struct config_schema rule_schema = {
    .size = sizeof(struct rule_settings), .keys = rule_keys, .check = check_rule};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, rules, CONFIG_BLOCKS), .schema = &rule_schema, .required = true,
     .help = "The rules, which are applied in order."},
    {CONFIG_KEY(struct settings, hash_key, CONFIG_STRING), .secret = true, .protects = true,
     .omit_empty = true,
     .help = "Makes `hash` an HMAC, so that short texts cannot be found by trying. If it is given, "
             "it must not be empty."},
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;

    settings->redaction.hash_key = slice_from_string(settings->hash_key);
    if (config_is_set(check, "hash_key") && slice_trim(settings->redaction.hash_key).len == 0) {
        config_reject(check, "hash_key", "is empty; give a key, or leave it out for plain SHA-256");
    }
    BLOCKS_FOR_EACH (struct rule_settings, each, settings->rules) {
        (void)VECTOR_APPEND(config_arena(check), &settings->redaction.rules, each->rule);
    }
}

static const struct config_schema schema = {.size = sizeof(struct settings),
                                            .keys = keys,
                                            .check = check_settings,
                                            .if_unused = "nothing is redacted by it"};

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    (void)request;
    return profiles_redact(profiles, &((const struct settings *)self->settings)->redaction, changes,
                           err);
}

static const struct processor_ops ops = {.process = process};

const struct component_type profile_redact_processor = {
    .kind = KIND_PROCESSOR,
    .name = "profile_redact",
    .help = "Deletes, hashes or rewrites attribute values, file paths and function names, and "
            "drops original payloads.",
    .schema = &schema,
    .signals = SIGNALS_PROFILES,
    .processor = &ops,
};
