/* Sets the headers of an exporter's requests, from its configuration, from files, or from the
 * headers of the request that brought the data. */
#include <stdlib.h>

#include "component/authenticator.h"
#include "component/response_headers.h"
#include "component/secret_file.h"
#include "pipeline/export/tenant_headers.h"

enum action { INSERT, UPDATE, UPSERT, DELETE };

struct rule {
    const char *key;
    enum action action;
    const char *value, *value_file, *from_context, *from_attribute;
    const char *default_value;
};

struct settings {
    struct config_blocks headers;
    const char *additional_auth;

    struct header_setter_info info;
};

static const char *const actions[] = {"insert", "update", "upsert", "delete", NULL};

static const struct config_key rule_keys[] = {
    {CONFIG_KEY(struct rule, key, CONFIG_STRING), .required = true,
     .help = "The name of the header that is sent."},
    {CONFIG_KEY(struct rule, action, CONFIG_CHOICE), .choices = actions, .initial = "upsert",
     .help = "`insert` sets the header if it is absent, `update` if it is present, and `upsert` "
             "always. `delete` removes it."},
    {CONFIG_KEY(struct rule, value, CONFIG_STRING), .secret = true, .omit_empty = true,
     .help = "The value to set. A header whose value is empty is not sent."},
    {CONFIG_KEY(struct rule, value_file, CONFIG_STRING), .omit_empty = true,
     .help = "A file that holds the value. A change takes effect within a second."},
    {CONFIG_KEY(struct rule, from_context, CONFIG_STRING), .omit_empty = true,
     .help = "Takes the value from this header of the incoming request. The receiver needs "
             "`include_metadata`."},
    {CONFIG_KEY(struct rule, from_attribute, CONFIG_STRING), .omit_empty = true,
     .help = "Names an attribute of the receiver's authenticator. The relay's authenticators have "
             "none, so `default_value` is sent."},
    {CONFIG_KEY(struct rule, default_value, CONFIG_STRING), .secret = true, .omit_empty = true,
     .help = "The value to set if `from_context` or `from_attribute` gives none."},
    {0},
};

static void check_rule(void *block, struct config_check *check)
{
    const struct rule *rule = block;
    int sources = config_is_set(check, "value") + (rule->value_file[0] != '\0') +
                  (rule->from_context[0] != '\0') + (rule->from_attribute[0] != '\0');

    if (!http_header_name_valid(slice_from_string(rule->key))) {
        config_reject(check, "key", "cannot be the name of a header");
    }
    if (rule->action != DELETE && sources != 1) {
        config_reject(check, NULL,
                      "needs exactly one of value, value_file, from_context and from_attribute");
    }
    if (!http_header_value_valid(slice_trim(slice_from_string(rule->value))) ||
        !http_header_value_valid(slice_trim(slice_from_string(rule->default_value)))) {
        config_reject(check, NULL, "a header's value cannot have control characters");
    }
    if (strncmp(rule->from_context, "metadata.", strlen("metadata.")) == 0) {
        config_warn(check, "from_context", "takes a header's bare name, without \"metadata.\"");
    }
    if (rule->from_attribute[0] != '\0') {
        config_warn(check, "from_attribute",
                    "no authenticator here has attributes, so default_value is always sent");
    }
    if (!config_is_set(check, "action")) {
        config_warn(check, NULL, "has no action, so it is an upsert");
    }
}

static const struct config_schema rule_schema = {
    .size = sizeof(struct rule), .keys = rule_keys, .check = check_rule};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, headers, CONFIG_BLOCKS), .schema = &rule_schema,
     .help = "The changes to the headers, which are made in this order."},
    {CONFIG_KEY(struct settings, additional_auth, CONFIG_STRING), .refers_to = ROLE_CLIENT_AUTH,
     .omit_empty = true, .help = "Another authenticator, which adds its credential first."},
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;
    VECTOR(const char *) names = {0};

    if (settings->headers.len == 0) {
        config_reject(check, "headers", "must have at least one entry");
    }
    BLOCKS_FOR_EACH (struct rule, rule, settings->headers) {
        if (rule->action != DELETE && rule->from_context[0] != '\0') {
            (void)VECTOR_APPEND(config_arena(check), &names, rule->from_context);
            settings->info.tenant.is_secret |=
                header_is_credential(rule->from_context) || header_is_credential(rule->key);
        }
    }
    settings->info.tenant.names = (struct config_strings){.at = names.at, .len = names.len};
    settings->info.additional_auth = settings->additional_auth;
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static enum status read_value(struct secret_file *file, struct slice *value, struct error *err)
{
    if (secret_file_value(file, "", value, err) != STATUS_OK) {
        return err->status;
    }
    return http_header_value_valid(*value)
               ? STATUS_OK
               : error_set(err, STATUS_INVALID, "%s cannot be sent as a header's value",
                           file->path);
}

/* The state has a file for each rule. */
static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    const struct rule *rules = settings->headers.at;
    struct secret_file *files = self->state = calloc(settings->headers.len, sizeof *files);
    struct slice value;

    if (files == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    for (uint32_t i = 0; i < settings->headers.len; i++) {
        files[i].path = rules[i].value_file;
        if (files[i].path[0] != '\0' && read_value(&files[i], &value, err) != STATUS_OK) {
            return err->status;
        }
    }
    return STATUS_OK;
}

static void destroy(struct component *self)
{
    const struct settings *settings = self->settings;
    struct secret_file *files = self->state;

    for (uint32_t i = 0; files != NULL && i < settings->headers.len; i++) {
        secret_file_deinit(&files[i]);
    }
    free(files);
}

static struct slice value_of(const struct rule *rule, struct slice tenant)
{
    if (rule->from_context[0] == '\0' && rule->from_attribute[0] == '\0') {
        return slice_from_string(rule->value);
    }
    struct slice value = tenant_headers_find(tenant, rule->from_context);

    return value.len > 0 ? value : slice_from_string(rule->default_value);
}

static void apply_rule(const struct rule *rule, struct slice value, struct arena *arena,
                       struct header_list *headers)
{
    bool present = false;

    VECTOR_FOR_EACH (header, *headers) {
        present |= slice_is_nocase(header->name, rule->key);
    }
    KEEP_IF(header, *headers, rule->action == INSERT || !slice_is_nocase(header->name, rule->key));
    if (value.len > 0 && (rule->action == UPSERT || rule->action == (present ? UPDATE : INSERT))) {
        header_list_add(arena, headers, rule->key, arena_copy(arena, value));
    }
}

static enum status set_headers(struct component *self, struct slice tenant, struct arena *arena,
                               struct header_list *headers, struct error *err)
{
    const struct settings *settings = self->settings;
    const struct rule *rules = settings->headers.at;
    struct secret_file *files = self->state;

    for (uint32_t i = 0; i < settings->headers.len; i++) {
        struct slice value = value_of(&rules[i], tenant);

        if (files[i].path[0] != '\0' && read_value(&files[i], &value, err) != STATUS_OK) {
            return err->status;
        }
        apply_rule(&rules[i], value, arena, headers);
    }
    return STATUS_OK;
}

static const struct header_setter_info *describe(const void *settings)
{
    return &((const struct settings *)settings)->info;
}

static const struct authenticator_ops ops = {.set_headers = set_headers, .describe = describe};

const struct component_type headers_setter_extension = {
    .kind = KIND_EXTENSION,
    .name = "headers_setter",
    .help = "Sets the headers that exporters send, also from those of the incoming request, such "
            "as a tenant's.",
    .schema = &schema,
    .create = create,
    .destroy = destroy,
    .authenticator = &ops,
    .roles = (const char *const[]){ROLE_CLIENT_AUTH, NULL},
};
