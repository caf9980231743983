#include "config/value.h"

#include <inttypes.h>
#include <math.h>

#include "base/utf8.h"
#include "config/scalar.h"

/* A year is as good as for ever, and can be added to any time. */
#define MAX_DURATION (365LL * 24 * 3600 * SECOND)

struct field {
    const struct config_key *key;
    const struct node *node;
    const char *path;
    struct problems *problems;
};

static void expected(const struct field *field, const char *what)
{
    static const char *const kinds[] = {[NODE_NULL] = "a single value",
                                        [NODE_SCALAR] = "a single value",
                                        [NODE_LIST] = "a list",
                                        [NODE_MAP] = "a map"};
    const struct node *node = field->node;

    if (node->kind == NODE_SCALAR && !field->key->secret) {
        problem_add(field->problems, node, field->path, "expected %s, not \"%.100s\"", what,
                    node->text);
    } else {
        problem_add(field->problems, node, field->path, "expected %s, not %s", what,
                    kinds[node->kind]);
    }
}

static int64_t decode_int(const struct field *field, const char *text)
{
    const struct config_key *key = field->key;
    int64_t value = 0;
    double real;

    if (text != NULL && !scalar_to_int(text, &value)) {
        if (!scalar_to_double(text, &real) || fabs(real) > 1e18) {
            expected(field, "a whole number");
            return key->min;
        }
        value = (int64_t)real;
        if (real != trunc(real)) {
            problem_warn(field->problems, field->node, field->path, "%s is read as %" PRId64, text,
                         value);
        }
    }
    if (value < key->min) {
        problem_add(field->problems, field->node, field->path, "must be at least %" PRId64,
                    key->min);
    } else if (key->max != 0 && value > key->max) {
        problem_add(field->problems, field->node, field->path, "must be at most %" PRId64,
                    key->max);
    }
    return value;
}

static int64_t decode_duration(const struct field *field, const char *text)
{
    int64_t value = 0;

    if (text == NULL || scalar_to_duration(text, &value)) {
        return MIN(value, MAX_DURATION);
    }
    if (!field->node->plain || !scalar_to_int(text, &value) || value < 0) {
        expected(field, "a duration such as 500ms, 30s or 1h15m");
        return 0;
    }
    if (value > 0 && value < MILLISECOND) {
        problem_warn(field->problems, field->node, field->path,
                     "a bare number is nanoseconds; did you mean %ss?", text);
    }
    return MIN(value, MAX_DURATION);
}

static unsigned decode_choice(const struct field *field, const char *text)
{
    const char *const *choices = field->key->choices;
    struct slice written = slice_trim(slice_from_string(text));

    for (unsigned i = 0; choices[i] != NULL; i++) {
        if (slice_is_nocase(written, choices[i])) {
            return i;
        }
    }
    if (written.len == 0 && !field->key->required) {
        return 0;
    }
    SCOPED_BUFFER(list, ERROR_MESSAGE_SIZE, NULL);
    for (unsigned i = 0; choices[i] != NULL; i++) {
        if (choices[i][0] != '\0') {
            const char *separator = choices[i + 1] == NULL ? " or " : ", ";
            buffer_printf(&list, "%s%s", list.len > 0 ? separator : "", choices[i]);
        }
    }
    expected(field, buffer_string(&list));
    return 0;
}

/* A lone ${...} gives its text here, even if YAML would read that as a list or a map. */
static const char *decode_string(const struct field *field)
{
    if (field->node->text == NULL && field->node->kind != NODE_NULL) {
        expected(field, "text");
    }
    return field->node->text != NULL ? field->node->text : "";
}

static struct config_strings decode_strings(const struct field *field)
{
    const struct node *list = field->node;
    const char **strings = ARENA_ARRAY(field->problems->arena, const char *, list->members.len);

    if (list->kind != NODE_LIST && list->kind != NODE_NULL) {
        expected(field, "a list, such as [a, b]");
    }
    if (list->kind != NODE_LIST || strings == NULL) {
        return (struct config_strings){0};
    }
    for (uint32_t i = 0; i < list->members.len; i++) {
        strings[i] = decode_string(&(struct field){.key = field->key,
                                                   .node = &list->members.at[i],
                                                   .path = field->path,
                                                   .problems = field->problems});
    }
    return (struct config_strings){.at = strings, .len = list->members.len};
}

static struct config_pair decode_pair(const struct field *list, const struct node *item)
{
    static const struct node null;
    struct field field = {
        .key = list->key, .node = item, .path = list->path, .problems = list->problems};

    if (list->node->kind == NODE_MAP) {
        return (struct config_pair){.name = item->key, .value = decode_string(&field)};
    }
    const struct node *name = node_member(item, SLICE("name"));
    const struct node *value = node_member(item, SLICE("value"));
    if (name == NULL || name->text == NULL || item->members.len > 1U + (value != NULL)) {
        problem_add(list->problems, item, list->path, "expected the keys name and value");
        return (struct config_pair){.name = "", .value = ""};
    }
    field.node = value != NULL ? value : &null;
    return (struct config_pair){.name = name->text, .value = decode_string(&field)};
}

static struct config_pairs decode_pairs(const struct field *field)
{
    const struct node *node = field->node;
    struct config_pair *pairs =
        ARENA_ARRAY(field->problems->arena, struct config_pair, node->members.len);

    if (node->kind == NODE_SCALAR) {
        expected(field, "a map");
    }
    for (uint32_t i = 0; pairs != NULL && i < node->members.len; i++) {
        pairs[i] = decode_pair(field, &node->members.at[i]);
    }
    return (struct config_pairs){.at = pairs, .len = pairs != NULL ? node->members.len : 0};
}

static struct config_any decode_any(const struct field *field, const struct node *node)
{
    struct config_any any = {
        .kind = ANY_STRING, .key = node->key, .text = node->text != NULL ? node->text : ""};
    struct config_any *members =
        ARENA_ARRAY(field->problems->arena, struct config_any, node->members.len);

    if (!utf8_valid(slice_from_string(any.text))) {
        problem_add(field->problems, node, field->path, "is not UTF-8");
    }
    if (node->kind == NODE_NULL) {
        any.kind = ANY_NULL;
    } else if (node->kind != NODE_SCALAR) {
        any.kind = node->kind == NODE_LIST ? ANY_LIST : ANY_MAP;
        any.members.at = members;
        for (; members != NULL && any.members.len < node->members.len; any.members.len++) {
            members[any.members.len] = decode_any(field, &node->members.at[any.members.len]);
        }
    } else if (node->plain && scalar_to_bool(any.text, &any.boolean)) {
        any.kind = ANY_BOOL;
    } else if (node->plain && scalar_to_int(any.text, &any.integer)) {
        any.kind = ANY_INT;
    } else if (node->plain && scalar_to_double(any.text, &any.real)) {
        any.kind = ANY_DOUBLE;
    }
    return any;
}

static void decode_scalar(const struct field *field, void *member)
{
    const char *text = field->node->kind == NODE_SCALAR ? field->node->text : NULL;

    if (field->node->kind == NODE_LIST || field->node->kind == NODE_MAP) {
        expected(field, "a single value");
    } else if (field->key->type == CONFIG_BOOL) {
        *(bool *)member = false;
        if (text != NULL && !scalar_to_bool(text, member)) {
            expected(field, "true or false");
        }
    } else if (field->key->type == CONFIG_DOUBLE) {
        *(double *)member = 0;
        if (text != NULL && !scalar_to_double(text, member)) {
            expected(field, "a number");
        }
    } else if (field->key->type == CONFIG_CHOICE) {
        *(unsigned *)member = decode_choice(field, text);
    } else {
        *(int64_t *)member =
            field->key->type == CONFIG_INT ? decode_int(field, text) : decode_duration(field, text);
    }
}

void config_decode_value(const struct config_key *key, const struct node *node, const char *path,
                         void *member, struct problems *problems)
{
    struct field field = {.key = key, .node = node, .path = path, .problems = problems};

    if (key->type == CONFIG_STRING) {
        *(const char **)member = decode_string(&field);
    } else if (key->type == CONFIG_STRINGS) {
        *(struct config_strings *)member = decode_strings(&field);
    } else if (key->type == CONFIG_PAIRS) {
        *(struct config_pairs *)member = decode_pairs(&field);
    } else if (key->type == CONFIG_ANY) {
        *(struct config_any *)member = decode_any(&field, node);
    } else {
        decode_scalar(&field, member);
    }
}

bool config_is_zero(const struct node *node)
{
    bool truth;
    int64_t number;

    if (node->kind == NODE_SCALAR) {
        return node->text[0] == '\0' || (scalar_to_bool(node->text, &truth) && !truth) ||
               (scalar_to_duration(node->text, &number) && number == 0);
    }
    VECTOR_FOR_EACH (member, node->members) {
        if (node->kind == NODE_LIST || !config_is_zero(member)) {
            return false;
        }
    }
    return true;
}
