#include "config/print.h"

#include <ctype.h>

#include "base/json_write.h"
#include "config/scalar.h"

static bool needs_no_quotes(const char *text)
{
    static const char *const words[] = {"true", "false", "null", "yes", "no",
                                        "on",   "off",   "y",    "n"};
    size_t len = strlen(text);
    int64_t duration;

    if (SLICE_ANY(slice_of(text, len), slice_is_nocase, words)) {
        return false;
    }
    for (size_t i = 0; i < len; i++) {
        if (!isalnum((uint8_t)text[i]) && strchr("_./-:", text[i]) == NULL) {
            return false;
        }
    }
    return len > 0 && text[len - 1] != ':' &&
           (isalpha((uint8_t)text[0]) || text[0] == '/' ||
            (len > 1 && scalar_to_duration(text, &duration)));
}

/* A value's dollar signs are doubled, so that loading does not expand them again. */
static void print_quoted(const char *text, bool is_value, struct json_writer *json)
{
    SCOPED_BUFFER(escaped, 2 * CONFIG_MAX_SIZE, NULL);

    for (const char *at = text; *at != '\0'; at++) {
        buffer_append(&escaped, is_value && at[0] == '$' && (at[1] == '{' || at[1] == '$')
                                    ? SLICE("$$")
                                    : slice_of(at, 1));
    }
    json_put_text(json, NULL, buffer_slice(&escaped));
}

static void print_yaml_text(const char *text, bool is_value, struct buffer *out)
{
    if (needs_no_quotes(text)) {
        buffer_append_string(out, text);
        return;
    }
    print_quoted(text, is_value, &(struct json_writer){.out = out});
}

static void print_yaml_members(const struct node *node, int indent, bool line_begun,
                               struct buffer *out)
{
    VECTOR_FOR_EACH (member, node->members) {
        buffer_printf(out, "%*s", line_begun && member == node->members.at ? 0 : indent, "");
        if (node->kind == NODE_MAP) {
            print_yaml_text(member->key, false, out);
            buffer_append_string(out, member->members.len > 0 ? ":\n" : ": ");
        } else {
            buffer_append_string(out, "- ");
        }
        if (member->members.len > 0) {
            print_yaml_members(member, indent + 2, node->kind == NODE_LIST, out);
            continue;
        }
        if (member->kind == NODE_SCALAR && !member->plain) {
            print_yaml_text(member->text, true, out);
        } else {
            config_print_json(member, out);
        }
        buffer_append_byte(out, '\n');
    }
}

void config_print_yaml(const struct node *root, struct buffer *out)
{
    print_yaml_members(root, 0, false, out);
}

static void print_json(const struct node *node, struct json_writer *json)
{
    if (node->kind == NODE_NULL || node->plain) {
        json_put_raw(json, NULL, slice_from_string(node->kind == NODE_NULL ? "null" : node->text));
        return;
    }
    if (node->kind == NODE_SCALAR) {
        print_quoted(node->text, true, json);
        return;
    }
    json_put_open(json, NULL, node->kind == NODE_MAP ? '{' : '[');
    VECTOR_FOR_EACH (member, node->members) {
        if (node->kind == NODE_MAP) {
            json_put_key(json, slice_from_string(member->key));
        }
        print_json(member, json);
    }
    json_put_close(json, node->kind == NODE_MAP ? '}' : ']');
}

void config_print_json(const struct node *root, struct buffer *out)
{
    print_json(root, &(struct json_writer){.out = out});
}
