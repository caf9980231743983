#include "config/decode.h"

#include <stdarg.h>
#include <stdio.h>

#include "config/scalar.h"
#include "config/suggest.h"
#include "config/value.h"
#include "config/yaml.h"

struct config_check {
    struct config_decoder *decoder;
    const struct node *node; /* The block as written; if it was not, a null at its parent. */
    const char *path;
};

const struct config_schema config_no_keys = {.size = 1, .keys = (const struct config_key[]){{0}}};

static const struct config_key enabled_key = {.name = "enabled", .type = CONFIG_BOOL};

static void decode_block(const struct config_check *block, const struct config_schema *schema,
                         void *settings, bool optional);

static void *member_of(void *settings, const struct config_key *key)
{
    return (char *)settings + key->offset;
}

static bool is_block(const struct config_key *key)
{
    return key->type == CONFIG_BLOCK || key->type == CONFIG_OPTIONAL || key->type == CONFIG_INLINE;
}

bool config_expect_map(struct problems *problems, const struct node *node, const char *path)
{
    if (node->kind != NODE_MAP && node->kind != NODE_NULL) {
        problem_add(problems, node, path, "expected a map of keys, not %s",
                    node->kind == NODE_LIST ? "a list" : "a single value");
    }
    return node->kind == NODE_MAP || node->kind == NODE_NULL;
}

static void set_defaults(const struct config_schema *schema, void *settings,
                         struct problems *problems)
{
    SCHEMA_FOR_EACH (key, schema) {
        if (is_block(key)) {
            set_defaults(key->schema, member_of(settings, key), problems);
        } else if (key->initial != NULL) {
            struct node node = config_parse_value(slice_from_string(key->initial),
                                                  &(struct node){0}, problems->arena);
            config_decode_value(key, &node, key->name, member_of(settings, key), problems);
        } else if (key->type == CONFIG_STRING && key->moved_to == NULL) {
            *(const char **)member_of(settings, key) = "";
        }
    }
}

/* Finds a key, in inline blocks too, and offers every name that it passes to `suggestion`. */
static const struct config_key *find_key(const struct config_schema *schema, const char *name,
                                         struct suggestion *suggestion)
{
    SCHEMA_FOR_EACH (key, schema) {
        if (key->type == CONFIG_INLINE) {
            const struct config_key *found = find_key(key->schema, name, suggestion);
            if (found != NULL) {
                return found;
            }
        } else if (strcmp(key->name, name) == 0) {
            return key;
        } else if (key->moved_to == NULL) {
            suggestion_offer(suggestion, key->name);
        }
    }
    return NULL;
}

/* Moves the value of a removed key to its successor, unless the file sets that one too. */
static struct node move_key(const struct config_check *block, struct node map,
                            const struct config_key *key, struct node value)
{
    struct problems *problems = block->decoder->problems;
    const char *target = key->moved_to + (key->moved_to[0] == '!');
    struct node moved = node_new(NODE_MAP, &map);
    bool truth;

    problem_warn(problems, &value, config_path(problems->arena, block->path, key->name),
                 "%s; it is read as %s%s",
                 key->help != NULL ? key->help : "the Collector has removed this key",
                 key->moved_to[0] == '!' ? "the opposite of " : "", target);
    if (key->moved_to[0] == '!' && value.kind == NODE_SCALAR &&
        scalar_to_bool(value.text, &truth)) {
        value.text = truth ? "false" : "true";
    }
    value = node_nest(problems->arena, slice_from_string(target), ".", value);
    node_add(problems->arena, &moved, value.key, value);
    return node_merge(problems->arena, moved, map);
}

/* Reports the keys that the schema lacks, and returns the map with the removed ones moved. */
static struct node review_keys(const struct config_check *block, const struct config_schema *schema,
                               bool optional)
{
    struct problems *problems = block->decoder->problems;
    struct node map = *block->node;

    VECTOR_FOR_EACH (member, block->node->members) {
        struct suggestion suggestion = suggestion_for(slice_from_string(member->key));
        const struct config_key *key = find_key(schema, member->key, &suggestion);

        if (key != NULL && key->moved_to != NULL) {
            map = move_key(block, map, key, *member);
        } else if (key == NULL && !(optional && strcmp(member->key, enabled_key.name) == 0)) {
            problem_add(problems, member, block->path, "unknown key \"%.100s\"%s", member->key,
                        suggestion_text(&suggestion, problems->arena));
        }
    }
    return map;
}

/* The list of one block that a list of strings stands for; any other node as it is. */
static struct node as_blocks(struct arena *arena, const struct node *node, const char *strings_key)
{
    if (strings_key == NULL || node->kind != NODE_LIST || node->members.len == 0 ||
        node->members.at[0].kind != NODE_SCALAR) {
        return *node;
    }
    struct node block = node_new(NODE_MAP, node);
    struct node list = node_new(NODE_LIST, node);

    node_add(arena, &block, strings_key, *node);
    node_add(arena, &list, NULL, block);
    return list;
}

static struct config_blocks decode_blocks(const struct config_check *list,
                                          const struct config_schema *schema)
{
    struct problems *problems = list->decoder->problems;
    uint32_t len = list->node->kind == NODE_LIST ? list->node->members.len : 0;
    char *blocks = arena_alloc_zeroed(problems->arena, len, schema->size);

    if (list->node->kind != NODE_LIST && list->node->kind != NODE_NULL) {
        problem_add(problems, list->node, list->path, "expected a list");
    }
    for (uint32_t i = 0; blocks != NULL && i < len; i++) {
        struct config_check item = {.decoder = list->decoder,
                                    .node = &list->node->members.at[i],
                                    .path = arena_format(problems->arena, "%s[%u]", list->path, i)};
        set_defaults(schema, blocks + i * schema->size, problems);
        decode_block(&item, schema, blocks + i * schema->size, false);
    }
    return (struct config_blocks){.at = blocks, .len = blocks != NULL ? len : 0};
}

static bool has_empty_reference(const struct node *node)
{
    VECTOR_FOR_EACH (member, node->members) {
        if (member->has_empty_reference) {
            return true;
        }
    }
    return node->has_empty_reference;
}

static void decode_given(const struct config_check *given, const struct config_key *key,
                         void *member)
{
    struct problems *problems = given->decoder->problems;

    if (key->protects && has_empty_reference(given->node)) {
        problem_add(problems, given->node, given->path,
                    "a variable or file that it names is unset or empty, which would switch this "
                    "protection off");
    } else if (key->type == CONFIG_IGNORED) {
        problem_warn(problems, given->node, given->path, "ignored. %s", key->help);
    } else if (key->type == CONFIG_REFUSED) {
        if (!config_is_zero(given->node)) {
            problem_add(problems, given->node, given->path, "not supported. %s", key->help);
        }
    } else if (key->type == CONFIG_BLOCKS) {
        struct node list = as_blocks(problems->arena, given->node, key->schema->strings_key);

        *(struct config_blocks *)member = decode_blocks(
            &(struct config_check){.decoder = given->decoder, .node = &list, .path = given->path},
            key->schema);
    } else if (is_block(key)) {
        decode_block(given, key->schema, member, key->type == CONFIG_OPTIONAL);
    } else {
        config_decode_value(key, given->node, given->path, member, problems);
    }
    if (key->refers_to != NULL && given->node->text != NULL && given->node->text[0] != '\0') {
        (void)VECTOR_APPEND(problems->arena, &given->decoder->references,
                            (struct config_reference){.id = given->node->text,
                                                      .role = key->refers_to,
                                                      .path = given->path,
                                                      .at = *given->node});
    }
}

static bool is_empty(const struct config_key *key, const struct node *node)
{
    return node->kind == NODE_NULL || (key->type != CONFIG_ANY && node->members.len == 0 &&
                                       slice_from_string(node->text).len == 0);
}

static void decode_keys(const struct config_check *block, const struct config_schema *schema,
                        void *settings)
{
    struct problems *problems = block->decoder->problems;
    const struct node absent = node_new(NODE_NULL, block->node);
    unsigned problems_before = problems->count;

    SCHEMA_FOR_EACH (key, schema) {
        const struct node *node =
            key->name != NULL ? node_member(block->node, slice_from_string(key->name)) : NULL;
        struct config_check given = {.decoder = block->decoder,
                                     .node = node != NULL ? node : &absent,
                                     .path = config_path(problems->arena, block->path, key->name)};

        if (key->type == CONFIG_INLINE) {
            decode_keys(block, key->schema, member_of(settings, key));
        } else if (key->required && is_empty(key, given.node)) {
            problem_add(problems, given.node, block->path, "requires a non-empty \"%s\"",
                        key->name);
        } else if (key->moved_to == NULL && (node != NULL || key->type == CONFIG_BLOCK)) {
            decode_given(&given, key, member_of(settings, key));
        }
    }
    if (schema->check != NULL && problems->count == problems_before &&
        problems->arena->failure == STATUS_OK) {
        struct config_check check = *block;
        schema->check(settings, &check);
    }
}

static void decode_block(const struct config_check *block, const struct config_schema *schema,
                         void *settings, bool optional)
{
    struct problems *problems = block->decoder->problems;
    const struct node *enabled = node_member(block->node, SLICE("enabled"));

    if (!config_expect_map(problems, block->node, block->path)) {
        return;
    }
    struct node map = review_keys(block, schema, optional);
    if (optional) {
        *(bool *)settings = true;
        if (enabled != NULL) {
            config_decode_value(&enabled_key, enabled,
                                config_path(problems->arena, block->path, "enabled"), settings,
                                problems);
        }
    }
    if (!optional || *(bool *)settings) {
        decode_keys(
            &(struct config_check){.decoder = block->decoder, .node = &map, .path = block->path},
            schema, settings);
    }
}

void *config_decode(struct config_decoder *decoder, const struct config_schema *schema,
                    const struct node *node, const char *path)
{
    void *settings = arena_alloc_zeroed(decoder->problems->arena, 1, schema->size);

    if (settings != NULL) {
        set_defaults(schema, settings, decoder->problems);
        struct config_check block = {.decoder = decoder, .node = node, .path = path};
        decode_block(&block, schema, settings, false);
    }
    return settings;
}

bool config_defaults(const struct config_schema *schema, struct arena *arena, void *settings)
{
    struct buffer unread;
    struct problems problems = {.arena = arena, .errors = &unread};

    buffer_init(&unread, 0, NULL);
    memset(settings, 0, schema->size);
    set_defaults(schema, settings, &problems);
    return arena->failure == STATUS_OK;
}

PRINTF_LIKE(4, 0)
static void report(struct config_check *check, bool fatal, const char *key, const char *format,
                   va_list args)
{
    struct problems *problems = check->decoder->problems;
    const struct node *at = node_at(check->node, key);
    const char *path = check->path;
    struct slice rest = slice_from_string(key);
    char message[ERROR_MESSAGE_SIZE];

    for (struct slice part; slice_next_field(&rest, '.', &part);) {
        path = config_path(problems->arena, path, arena_string(problems->arena, part));
    }
    vsnprintf(message, sizeof message, format, args);
    (fatal ? problem_add : problem_warn)(problems, at != NULL ? at : check->node, path, "%s",
                                         message);
}

void config_reject(struct config_check *check, const char *key, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(check, true, key, format, args);
    va_end(args);
}

void config_warn(struct config_check *check, const char *key, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report(check, false, key, format, args);
    va_end(args);
}

bool config_is_set(const struct config_check *check, const char *key)
{
    return node_at(check->node, key) != NULL;
}

void config_note_header(struct config_check *check, const char *name)
{
    (void)VECTOR_APPEND(config_arena(check), &check->decoder->headers, name);
}

struct arena *config_arena(struct config_check *check)
{
    return check->decoder->problems->arena;
}
