#include "config/manual.h"

#include <ctype.h>
#include <stdio.h>

enum { MAX_PATH_LEN = 256 };

static void add_link(struct manual *manual, const struct config_schema *schema)
{
    size_t known = 0;

    while (known < manual->shared_len && manual->shared[known] != schema) {
        known++;
    }
    if (known == manual->shared_len && known < MANUAL_MAX_SHARED) {
        manual->shared[manual->shared_len++] = schema;
    }
    buffer_printf(manual->out, "See [%s](#", schema->title);
    for (const char *at = schema->title; *at != '\0'; at++) {
        buffer_append_byte(manual->out, *at == ' ' ? '-' : (uint8_t)tolower((uint8_t)*at));
    }
    buffer_append_string(manual->out, ").");
}

void manual_add_meaning(struct buffer *out, const struct config_key *key)
{
    if (key->moved_to != NULL) {
        bool inverted = key->moved_to[0] == '!';
        buffer_printf(out, "%sRead as %s`%s`, with a warning.",
                      key->help == NULL ? "Removed from the Collector. " : "",
                      inverted ? "the opposite of " : "", key->moved_to + inverted);
        return;
    }
    buffer_append_string(out, key->type == CONFIG_IGNORED ? "Ignored, with a warning. " : "");
    buffer_append_string(out, key->type == CONFIG_REFUSED ? "Refused. " : "");
    buffer_append_string(out, key->help != NULL ? key->help : "");
    buffer_append_string(out,
                         key->type == CONFIG_OPTIONAL ? " Off unless the key is present." : "");
    if (key->choices == NULL || key->help_has_choices) {
        return;
    }
    for (size_t i = 0, listed = 0; key->choices[i] != NULL; i++) {
        if (key->choices[i][0] != '\0') {
            buffer_printf(out, "%s`%s`%s", listed++ == 0 ? " One of " : ", ", key->choices[i],
                          key->choices[i + 1] == NULL ? "." : "");
        }
    }
}

static void add_rows(struct manual *manual, const struct config_schema *schema, const char *prefix)
{
    struct buffer *out = manual->out;
    char inner[MAX_PATH_LEN];

    SCHEMA_FOR_EACH (key, schema) {
        bool shared = key->schema != NULL && key->schema->title != NULL;

        if (key->name != NULL) {
            buffer_printf(out, "| `%s%s` | %s", prefix, key->name, key->required ? "required" : "");
            if (key->initial != NULL) {
                buffer_printf(out, "`%s`", key->initial);
            }
            buffer_append_string(out, " | ");
            manual_add_meaning(out, key);
        } else if (shared) {
            buffer_printf(out, "| `%s...` | | Further keys.", prefix);
        }
        if (shared) {
            buffer_append_byte(out, ' ');
            add_link(manual, key->schema);
        }
        buffer_append_string(out, key->name != NULL || shared ? " |\n" : "");
        if (key->schema == NULL || shared) {
            continue;
        }
        if (key->name == NULL) {
            add_rows(manual, key->schema, prefix);
        } else {
            snprintf(inner, sizeof inner, "%s%s%s.", prefix, key->name,
                     key->type == CONFIG_BLOCKS ? "[]" : "");
            add_rows(manual, key->schema, inner);
        }
    }
}

void manual_add_keys(struct manual *manual, const struct config_schema *schema)
{
    if (schema != &config_no_keys) {
        buffer_append_string(manual->out, "\n| Key | Default | Meaning |\n|---|---|---|\n");
        add_rows(manual, schema, "");
    }
}

void manual_add_shared(struct manual *manual)
{
    for (size_t i = 0; i < manual->shared_len; i++) {
        buffer_printf(manual->out, "\n### %s\n", manual->shared[i]->title);
        manual_add_keys(manual, manual->shared[i]);
    }
}
