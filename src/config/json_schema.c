#include "config/json_schema.h"

#include <ctype.h>

#include "config/manual.h"
#include "config/scalar.h"
#include "config/yaml.h"

/* Patterns for the texts that config/scalar.c reads. JSON Schema has no flag to ignore case. */
#define FALSE_TEXT "[Ff][Aa][Ll][Ss][Ee]"
#define BOOL_TEXT "[Tt][Rr][Uu][Ee]|" FALSE_TEXT
#define PREFIXED_TEXT "0[boxX][0-9a-fA-F_]+"
#define NUMBER_TEXT "[-+]?(" PREFIXED_TEXT "|[0-9.][0-9_.]*([eE][-+]?[0-9]+)?)"
#define UNIT_TEXT "(ns|us|\xc2\xb5s|\xce\xbcs|ms|s|m|h)"
/* Of bare numbers, a YAML parser leaves as text those whose spelling it does not know. */
#define DURATION_TEXT "[+]?(0|([0-9.]+" UNIT_TEXT ")+|" PREFIXED_TEXT "|[0-9]+_[0-9_]*)"
#define ZERO_TEXT FALSE_TEXT "|[+]?(0|([0.]+" UNIT_TEXT ")+)|"

/* A reference may stand for a value of any type, and `pattern` applies only to text. */
#define REFERENCE "[$][{]"
#define WHOLE_OR_REFERENCE(pattern) "^\\s*(" pattern ")\\s*$|" REFERENCE
/* The part of an id after its slash. A double colon would begin a path. */
#define ID_NAME "(:?[^: ])+:?"

#define ZERO_DEFINITION "zero"

/* Any key may also be left empty. */
static json_t *typed(const char *type, const char *pattern)
{
    return json_pack("{s:[sss], s:s}", "type", type, "string", "null", "pattern", pattern);
}

static json_t *with(json_t *schema, const char *keyword, json_t *value)
{
    if (value != NULL) {
        json_object_set_new(schema, keyword, value);
    }
    return schema;
}

static json_t *text(void)
{
    return json_pack("{s:[ssss]}", "type", "string", "number", "boolean", "null");
}

static json_t *list_of(json_t *item)
{
    return with(typed("array", REFERENCE), "items", item);
}

static json_t *zero(void)
{
    return json_pack("{s:s}", "$ref", "#/definitions/" ZERO_DEFINITION);
}

json_t *json_schema_definitions(void)
{
    json_t *map =
        with(typed("object", WHOLE_OR_REFERENCE(ZERO_TEXT)), "additionalProperties", zero());

    return json_pack("{s:{s:[{s:[b,i,[]]}, o]}}", ZERO_DEFINITION, "anyOf", "enum", false, 0, map);
}

static void append_literal(struct buffer *pattern, const char *literal, bool any_case)
{
    for (const uint8_t *at = (const uint8_t *)literal; *at != '\0'; at++) {
        if (any_case && isalpha(*at)) {
            buffer_printf(pattern, "[%c%c]", toupper(*at), tolower(*at));
        } else {
            buffer_printf(pattern, "%s%c", strchr("\\^$.|?*+()[]{}", *at) != NULL ? "\\" : "", *at);
        }
    }
}

json_t *json_schema_map(json_t *properties, const char *help, struct arena *arena)
{
    json_t *schema = with(typed("object", REFERENCE), "description", json_string(help));
    json_t *patterns = json_object();
    SCOPED_BUFFER(names, SIZE_MAX, NULL);
    const char *name;
    json_t *property;

    json_object_foreach (properties, name, property) {
        buffer_append_string(&names, names.len > 0 ? "|" : "");
        append_literal(&names, name, false);
    }
    /* Of a key that is a path, such as `tls::insecure`, only the first part is checked. */
    struct slice path = arena_printf(arena, "^(%s)(/.+)?::", buffer_string(&names));
    json_object_set_new(patterns, (const char *)path.data, json_object());
    with(schema, "properties", properties);
    with(schema, "patternProperties", patterns);
    return with(schema, "additionalProperties", json_false());
}

json_t *json_schema_map_of_ids(json_t *properties, const char *help, struct arena *arena)
{
    json_t *schema = json_schema_map(properties, help, arena);
    json_t *patterns = json_object_get(schema, "patternProperties");
    const char *name;
    json_t *property;

    json_object_foreach (json_object_get(schema, "properties"), name, property) {
        json_object_set(patterns, arena_format(arena, "^%s/" ID_NAME "$", name), property);
    }
    return schema;
}

/* What a YAML parser makes of the tree. */
static json_t *json_of(const struct node *node)
{
    bool truth;
    int64_t integer;
    double real;

    if (node->kind == NODE_LIST || node->kind == NODE_MAP) {
        json_t *json = node->kind == NODE_LIST ? json_array() : json_object();

        VECTOR_FOR_EACH (member, node->members) {
            if (node->kind == NODE_LIST) {
                json_array_append_new(json, json_of(member));
            } else {
                json_object_set_new(json, member->key, json_of(member));
            }
        }
        return json;
    }
    if (node->kind == NODE_NULL) {
        return json_null();
    }
    if (node->plain && scalar_to_bool(node->text, &truth)) {
        return json_boolean(truth);
    }
    if (node->plain && scalar_to_int(node->text, &integer)) {
        return json_integer(integer);
    }
    return node->plain && scalar_to_double(node->text, &real) ? json_real(real)
                                                              : json_string(node->text);
}

static json_t *json_of_yaml(const char *yaml, struct arena *arena)
{
    struct node node = config_parse_value(slice_from_string(yaml), &(struct node){0}, arena);

    return json_of(&node);
}

/* Editors offer the values of `enum`, and the pattern takes their other spellings. */
static json_t *choice_of(const struct config_key *key, struct arena *arena)
{
    json_t *values = json_array();
    SCOPED_BUFFER(words, SIZE_MAX, NULL);

    for (const char *const *choice = key->choices; *choice != NULL; choice++) {
        if (**choice != '\0') {
            json_array_append_new(values, json_of_yaml(*choice, arena));
            append_literal(&words, *choice, true);
            buffer_append_byte(&words, '|');
        }
    }
    struct slice pattern = arena_printf(arena, WHOLE_OR_REFERENCE("%s"), buffer_string(&words));

    return json_pack("{s:[{s:o}, {s:[ss], s:s}]}", "anyOf", "enum", values, "type", "string",
                     "null", "pattern", (const char *)pattern.data);
}

static json_t *pairs(struct arena *arena)
{
    json_t *pair =
        json_schema_map(json_pack("{s:o, s:o}", "name", text(), "value", text()), NULL, arena);
    json_t *schema = list_of(with(pair, "required", json_pack("[s]", "name")));

    json_array_insert_new(json_object_get(schema, "type"), 0, json_string("object"));
    return with(schema, "additionalProperties", text());
}

/* `required` may be NULL. */
static void add_keys(const struct config_schema *schema, json_t *properties, json_t *required,
                     struct arena *arena)
{
    SCHEMA_FOR_EACH (key, schema) {
        if (key->type == CONFIG_INLINE) {
            add_keys(key->schema, properties, required, arena);
            continue;
        }
        json_object_set_new(properties, key->name, json_schema_of_key(key, arena));
        if (required != NULL && key->required && key->schema == NULL) {
            json_array_append_new(required, json_string(key->name));
        }
    }
}

/* No key is required, since another `--config` or a `--set` may add it. */
json_t *json_schema_of_block(const struct config_schema *schema, const char *help,
                             struct arena *arena)
{
    json_t *properties = json_object();

    add_keys(schema, properties, NULL, arena);
    return json_schema_map(properties, help, arena);
}

static json_t *optional_block(const struct config_schema *schema, struct arena *arena)
{
    static const struct config_key enabled = {.name = "enabled",
                                              .type = CONFIG_BOOL,
                                              .initial = "true",
                                              .help = "`false` turns this block off."};
    json_t *properties = json_pack("{s:o}", enabled.name, json_schema_of_key(&enabled, arena));

    add_keys(schema, properties, NULL, arena);
    return json_schema_map(properties, NULL, arena);
}

/* Lists are never merged, so a block in one must have its required keys. */
static json_t *listed_block(const struct config_schema *schema, struct arena *arena)
{
    json_t *properties = json_object();
    json_t *required = json_array();

    add_keys(schema, properties, required, arena);
    json_t *block = with(json_schema_map(properties, NULL, arena), "required", required);

    if (schema->strings_key != NULL) {
        json_object_del(block, "pattern");
    }
    return block;
}

static json_t *value_of(const struct config_key *key, struct arena *arena)
{
    switch (key->type) {
    case CONFIG_BOOL:
        return typed("boolean", WHOLE_OR_REFERENCE(BOOL_TEXT));
    case CONFIG_INT:
        return with(with(typed("number", WHOLE_OR_REFERENCE(NUMBER_TEXT)), "minimum",
                         json_integer(key->min)),
                    "maximum", key->max != 0 ? json_integer(key->max) : NULL);
    case CONFIG_DOUBLE:
        return typed("number", WHOLE_OR_REFERENCE(NUMBER_TEXT));
    case CONFIG_DURATION:
        return with(typed("integer", WHOLE_OR_REFERENCE(DURATION_TEXT)), "minimum",
                    json_integer(0));
    case CONFIG_STRING:
        return text();
    case CONFIG_CHOICE:
        return choice_of(key, arena);
    case CONFIG_STRINGS:
        return list_of(text());
    case CONFIG_PAIRS:
        return pairs(arena);
    case CONFIG_BLOCK:
    case CONFIG_INLINE:
        return json_schema_of_block(key->schema, NULL, arena);
    case CONFIG_OPTIONAL:
        return optional_block(key->schema, arena);
    case CONFIG_BLOCKS:
        return list_of(listed_block(key->schema, arena));
    case CONFIG_REFUSED:
        return json_pack("{s:[o]}", "allOf", zero());
    case CONFIG_ANY:
    case CONFIG_IGNORED:
        break;
    }
    return json_object();
}

json_t *json_schema_of_key(const struct config_key *key, struct arena *arena)
{
    json_t *schema = key->moved_to == NULL ? value_of(key, arena) : json_object();
    SCOPED_BUFFER(meaning, SIZE_MAX, NULL);

    buffer_append_string(&meaning, key->required ? "Required. " : "");
    manual_add_meaning(&meaning, key);
    with(schema, "description", json_string(buffer_string(&meaning)));
    return with(schema, "default", key->initial != NULL ? json_of_yaml(key->initial, arena) : NULL);
}
