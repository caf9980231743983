#include "config/expand.h"

#include <ctype.h>

#include "base/utf8.h"
#include "config/yaml.h"

/* A result is expanded again, so a variable can refer to itself. */
enum { MAX_ROUNDS = 16, MAX_LOOKUPS = 10000 };

struct expander {
    const struct config_providers *providers;
    struct problems *problems;
    const struct node *at;
    unsigned lookups;
    bool failed;
    bool has_empty_reference; /* In the present scalar. */
};

static void expand_text(struct expander *expander, struct slice text, struct buffer *out,
                        int round);

static void fail(struct expander *expander, struct slice reference, const char *problem)
{
    if (!expander->failed) {
        problem_add(expander->problems, expander->at, expander->at->key, "${" SLICE_FMT "}: %s",
                    SLICE_ARG(slice_head(reference, 100)), problem);
    }
    expander->failed = true;
}

/* The length of the reference that `text` starts with; 0 if it starts with none. */
static size_t reference_len(struct slice text)
{
    size_t depth = 0;

    for (size_t at = 1; slice_starts_with(text, "${") && at < text.len; at++) {
        depth += text.data[at] == '{';
        if (text.data[at] == '}' && --depth == 0) {
            return at + 1;
        }
    }
    return 0;
}

static bool is_variable_name(struct slice name)
{
    for (size_t i = 0; i < name.len; i++) {
        if (name.data[i] != '_' && !isalpha(name.data[i]) && (i == 0 || !isdigit(name.data[i]))) {
            return false;
        }
    }
    return name.len > 0;
}

static void look_up_variable(struct expander *expander, struct slice reference, bool has_scheme,
                             struct buffer *out, int round)
{
    struct slice name;
    struct slice fallback = {0};
    bool has_fallback = slice_cut(reference, ':', &name, &fallback);

    if (!is_variable_name(name) ||
        (has_fallback && (!has_scheme || !slice_strip_prefix(&fallback, "-")))) {
        fail(expander, name, "write ${env:NAME}, ${env:NAME:-DEFAULT} or ${file:PATH}");
        return;
    }
    const char *value =
        expander->providers->variable(arena_string(expander->problems->arena, name));
    if (value == NULL && !has_fallback) {
        problem_warn(expander->problems, expander->at, expander->at->key,
                     "the variable " SLICE_FMT " is not set", SLICE_ARG(name));
    }
    expander->has_empty_reference |= !has_fallback && slice_trim(slice_from_string(value)).len == 0;
    expand_text(expander, value != NULL ? slice_from_string(value) : fallback, out, round + 1);
}

static void look_up_file(struct expander *expander, struct slice reference, struct buffer *out,
                         int round)
{
    SCOPED_BUFFER(path, CONFIG_MAX_SIZE, NULL);
    SCOPED_BUFFER(content, CONFIG_MAX_SIZE, NULL);
    struct error err;

    expand_text(expander, slice_skip(reference, strlen("file:")), &path, round + 1);
    if (expander->providers->read_file(buffer_string(&path), &content, &err) != STATUS_OK) {
        fail(expander, reference, err.message);
    } else if (looks_like_utf16(buffer_slice(&content))) {
        fail(expander, reference, SAVED_AS_UTF16);
    } else {
        expander->has_empty_reference |= slice_trim(buffer_slice(&content)).len == 0;
        expand_text(expander, buffer_slice(&content), out, round + 1);
    }
}

static void look_up(struct expander *expander, struct slice reference, struct buffer *out,
                    int round)
{
    if (round == MAX_ROUNDS) {
        fail(expander, SLICE("..."),
             "references lead to further references without end, or over 16 deep");
    } else if (++expander->lookups > MAX_LOOKUPS) {
        fail(expander, SLICE("..."), "there are more than the limit of 10000 references");
    } else if (slice_starts_with(reference, "file:")) {
        look_up_file(expander, reference, out, round);
    } else {
        bool has_scheme = slice_strip_prefix(&reference, "env:");
        look_up_variable(expander, reference, has_scheme, out, round);
    }
}

static void expand_text(struct expander *expander, struct slice text, struct buffer *out, int round)
{
    while (text.len > 0 && !expander->failed) {
        size_t len = reference_len(text);

        if (len > 0) {
            look_up(expander, slice_of(text.data + 2, len - 3), out, round);
        } else if (slice_starts_with(text, "${")) { /* It never closes, so the rest is text. */
            buffer_append(out, text);
            len = text.len;
        } else {
            buffer_append_byte(out, text.data[0]);
            len = slice_starts_with(text, "$$") ? 2 : 1;
        }
        text = slice_skip(text, len);
    }
}

static struct node expand_scalar(struct expander *expander, struct node node)
{
    struct arena *arena = expander->problems->arena;
    struct slice written = slice_from_string(node.text);
    SCOPED_BUFFER(text, CONFIG_MAX_SIZE, NULL);

    expander->at = &node;
    expander->failed = expander->has_empty_reference = false;
    expand_text(expander, written, &text, 0);
    if (text.failure != STATUS_OK || (text.len > 0 && memchr(text.data, '\0', text.len) != NULL)) {
        fail(expander, SLICE("..."),
             "the value is larger than the limit of 1 MiB, or has a NUL character");
    }
    expander->at = NULL;
    struct node expanded = node;
    expanded.plain = false;
    if (reference_len(written) == written.len) {
        expanded = config_parse_value(buffer_slice(&text), &node, arena);
    }
    expanded.text = arena_string(arena, buffer_slice(&text));
    expanded.has_empty_reference = expander->has_empty_reference;
    return expanded;
}

static struct node expand_node(struct expander *expander, struct node node)
{
    /* Aliases can repeat a long text so often that only scanning it would take minutes. */
    if (expander->problems->arena->failure != STATUS_OK) {
        return node;
    }
    if (node.kind == NODE_SCALAR) {
        return strchr(node.text, '$') != NULL ? expand_scalar(expander, node) : node;
    }
    struct node copy = node_new(node.kind, &node);
    VECTOR_FOR_EACH (member, node.members) {
        node_add(expander->problems->arena, &copy, member->key, expand_node(expander, *member));
    }
    return copy;
}

struct node config_expand(struct node root, const struct config_providers *providers,
                          struct problems *problems)
{
    struct expander expander = {.providers = providers, .problems = problems};
    return expand_node(&expander, root);
}
