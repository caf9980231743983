#include "config/yaml.h"

#include <yaml.h>

#include "base/utf8.h"

#define NO_BREAK_SPACE "\xc2\xa0"

struct anchor {
    const char *name;
    struct node node;
    size_t nodes;
    int height;
};

struct parser {
    yaml_parser_t yaml;
    yaml_event_t event; /* The next one. */
    struct slice text;
    const char *source;
    const struct node *origin; /* If set, the position of every node. */
    struct problems *problems;
    struct arena *arena;
    VECTOR(struct anchor) anchors;
    size_t nodes;
    int deepest;
    bool failed;
};

static struct node position(const struct parser *parser, yaml_mark_t mark)
{
    if (parser->origin != NULL) {
        return node_new(NODE_NULL, parser->origin);
    }
    return (struct node){.source = parser->source, .line = (unsigned)mark.line + 1};
}

static void fail(struct parser *parser, const struct node *at, const char *problem,
                 const char *detail)
{
    /* A failed arena gives empty texts, whose faults are not the file's. */
    if (!parser->failed && parser->arena->failure == STATUS_OK) {
        problem_add(parser->problems, at, NULL, "%s%s", problem, detail);
    }
    parser->failed = true;
}

static const char *hint_for_line(struct slice text, size_t number)
{
    struct slice line = {0};
    struct slice previous = {0};

    for (size_t i = 0; i <= number && slice_next_field(&text, '\n', &line); i++) {
        previous = i < number ? line : previous;
    }
    if (slice_contains(line, NO_BREAK_SPACE) || slice_contains(previous, NO_BREAK_SPACE)) {
        return " (this line or the one before has a no-break space, which YAML takes for text)";
    }
    if (slice_contains(line, "\t")) {
        return " (the line has a tab; YAML is indented with spaces)";
    }
    if (slice_contains(line, "[:") ||
        (slice_contains(line, "${") && (slice_contains(line, "[") || slice_contains(line, " {")))) {
        return " (put a value with ${...} or an IPv6 address in quotes)";
    }
    return "";
}

/* libyaml gives the offset of a bad byte, and no line. */
static void fail_to_read(struct parser *parser)
{
    struct slice before = slice_head(parser->text, parser->yaml.problem_offset);
    struct node at = position(parser, (yaml_mark_t){0});

    if (parser->yaml.encoding != YAML_UTF8_ENCODING) {
        at.line = 0;
        fail(parser, &at, "not UTF-16 text: ", parser->yaml.problem);
    } else if (looks_like_utf16(parser->text)) {
        fail(parser, &at, "the text is UTF-16 without a byte order mark; save it as UTF-8", "");
    } else {
        for (size_t i = 0; i < before.len; i++) {
            at.line += before.data[i] == '\n';
        }
        fail(parser, &at, "not UTF-8 text: ", parser->yaml.problem);
    }
}

static void advance(struct parser *parser)
{
    yaml_event_delete(&parser->event);
    if (parser->failed || yaml_parser_parse(&parser->yaml, &parser->event)) {
        return;
    }
    struct node at = position(parser, parser->yaml.problem_mark);
    if (parser->yaml.error == YAML_READER_ERROR) {
        fail_to_read(parser);
    } else {
        fail(parser, &at, parser->yaml.problem != NULL ? parser->yaml.problem : "out of memory",
             hint_for_line(parser->text, parser->yaml.problem_mark.line));
    }
}

static struct node read_node(struct parser *parser, int depth);

static void read_scalar(struct parser *parser, struct node *node)
{
    static const char *const nulls[] = {"", "~", "null", "Null", "NULL"};
    struct slice text = slice_of(parser->event.data.scalar.value, parser->event.data.scalar.length);
    const char *tag = (const char *)parser->event.data.scalar.tag;

    node->kind = NODE_SCALAR;
    node->text = arena_string(parser->arena, text);
    node->plain = tag != NULL ? strcmp(tag, YAML_STR_TAG) != 0
                              : parser->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    if (memchr(text.data, '\0', text.len) != NULL) {
        fail(parser, node, "a value has a NUL character", "");
    }
    if (node->plain && SLICE_ANY(text, slice_is, nulls)) {
        *node = node_new(NODE_NULL, node);
    }
}

static struct node read_alias(struct parser *parser, struct node at, int depth)
{
    const char *name = (const char *)parser->event.data.alias.anchor;

    for (uint32_t i = parser->anchors.len; i-- > 0;) {
        const struct anchor *anchor = &parser->anchors.at[i];
        if (strcmp(anchor->name, name) == 0) {
            parser->nodes += anchor->nodes - 1; /* The alias itself has been counted. */
            parser->deepest = MAX(parser->deepest, depth + anchor->height);
            return anchor->node;
        }
    }
    fail(parser, &at, "no finished anchor has the name ", name);
    return at;
}

/* Applies a `<<` merge key. The merge is shallow, and the map's own keys win. */
static void merge_into(struct parser *parser, struct node *map, const struct node *more)
{
    if (more->kind != NODE_MAP) {
        fail(parser, more, "<< takes a map, or a list of maps", "");
        return;
    }
    VECTOR_FOR_EACH (member, more->members) {
        if (map->members.len <= CONFIG_MAX_KEYS &&
            node_member(map, slice_from_string(member->key)) == NULL) {
            node_add(parser->arena, map, member->key, *member);
        }
    }
}

static void check_keys(struct parser *parser, const struct node *map, const struct node *at)
{
    if (map->kind == NODE_MAP && map->members.len > CONFIG_MAX_KEYS) {
        fail(parser, at, "a map has more than the limit of 4096 keys", "");
    }
}

/* `written` has the map's keys as the text spells them: `a` and `a::b` merge, in either order.
 * So does `a::b` with itself, which configurations in use may rely on. */
static void add_member(struct parser *parser, struct node *map, struct node *written,
                       const struct node *key, struct node value)
{
    if (node_member(written, slice_from_string(key->text)) == NULL) {
        node_add(parser->arena, written, key->text, (struct node){0});
        check_keys(parser, written, key);
    } else if (strstr(key->text, "::") != NULL) {
        problem_warn(parser->problems, key, NULL,
                     "this key is here twice, and the later value counts: %s", key->text);
    } else {
        fail(parser, key, "this key is here twice: ", key->text);
        return;
    }
    value.line = key->line;
    struct node member = node_nest(parser->arena, slice_from_string(key->text), "::", value);
    struct node *earlier = (struct node *)node_member(map, slice_from_string(member.key));

    if (earlier == NULL) {
        node_add(parser->arena, map, member.key, member);
    } else {
        *earlier = node_merge(parser->arena, *earlier, member);
        check_keys(parser, earlier, key);
    }
}

static void read_map(struct parser *parser, struct node *map, int depth)
{
    struct node merges = {.kind = NODE_LIST};
    struct node written = {.kind = NODE_MAP};

    map->kind = NODE_MAP;
    for (advance(parser); !parser->failed && parser->event.type != YAML_MAPPING_END_EVENT;) {
        struct node key = read_node(parser, depth + 1);
        struct node value = read_node(parser, depth + 1);

        if (key.kind != NODE_SCALAR) {
            fail(parser, &key, "a key must be text", "");
        } else if (key.plain && slice_starts_with(slice_from_string(key.text), NO_BREAK_SPACE)) {
            fail(parser, &key, "the line is indented with a no-break space; use plain spaces", "");
        } else if (!key.plain || strcmp(key.text, "<<") != 0) {
            add_member(parser, map, &written, &key, value);
        } else if (value.kind == NODE_LIST) {
            VECTOR_FOR_EACH (more, value.members) {
                node_add(parser->arena, &merges, NULL, *more);
            }
        } else {
            node_add(parser->arena, &merges, NULL, value);
        }
    }
    VECTOR_FOR_EACH (more, merges.members) {
        merge_into(parser, map, more);
    }
    check_keys(parser, map, map);
}

static void read_list(struct parser *parser, struct node *list, int depth)
{
    list->kind = NODE_LIST;
    for (advance(parser); !parser->failed && parser->event.type != YAML_SEQUENCE_END_EVENT;) {
        node_add(parser->arena, list, NULL, read_node(parser, depth + 1));
    }
}

static const yaml_char_t *anchor_of(const yaml_event_t *event)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return event->data.scalar.anchor;
    case YAML_MAPPING_START_EVENT:
        return event->data.mapping_start.anchor;
    case YAML_SEQUENCE_START_EVENT:
        return event->data.sequence_start.anchor;
    default:
        return NULL;
    }
}

static void check_limits(struct parser *parser, const struct node *at)
{
    if (parser->deepest > CONFIG_MAX_DEPTH) {
        fail(parser, at, "nested deeper than the limit of 32", "");
    } else if (parser->nodes > CONFIG_MAX_NODES || parser->anchors.len > CONFIG_MAX_KEYS) {
        fail(parser, at, "more than the limit of 100000 values, or of 4096 anchors", "");
    }
}

static struct node read_node(struct parser *parser, int depth)
{
    struct node node = position(parser, parser->event.start_mark);
    const char *name = (const char *)anchor_of(&parser->event);
    const char *anchor = name != NULL ? arena_string(parser->arena, slice_from_string(name)) : NULL;
    size_t nodes_before = parser->nodes++;
    int deepest_before = parser->deepest;

    parser->deepest = depth;
    check_limits(parser, &node);
    if (parser->failed) {
        return node;
    }
    if (parser->event.type == YAML_SCALAR_EVENT) {
        read_scalar(parser, &node);
    } else if (parser->event.type == YAML_ALIAS_EVENT) {
        node = read_alias(parser, node, depth);
    } else if (parser->event.type == YAML_MAPPING_START_EVENT) {
        read_map(parser, &node, depth);
    } else {
        read_list(parser, &node, depth);
    }
    if (anchor != NULL) {
        (void)VECTOR_APPEND(parser->arena, &parser->anchors,
                            (struct anchor){.name = anchor,
                                            .node = node,
                                            .nodes = parser->nodes - nodes_before,
                                            .height = parser->deepest - depth});
    }
    parser->deepest = MAX(parser->deepest, deepest_before);
    check_limits(parser, &node);
    advance(parser);
    return node;
}

static struct node read_stream(struct parser *parser)
{
    struct node root = position(parser, (yaml_mark_t){0});

    advance(parser);
    advance(parser);
    if (parser->event.type == YAML_DOCUMENT_START_EVENT) {
        advance(parser);
        root = read_node(parser, 0);
        advance(parser);
    }
    if (!parser->failed && parser->event.type == YAML_DOCUMENT_START_EVENT) {
        struct node at = position(parser, parser->event.start_mark);
        problem_warn(parser->problems, &at, NULL, "only the first YAML document is read");
    }
    return root;
}

static bool parse(struct parser *parser, struct node *root)
{
    *root = position(parser, (yaml_mark_t){0});
    if (parser->text.len > CONFIG_MAX_SIZE) {
        fail(parser, root, "larger than the limit of 1 MiB", "");
        return false;
    }
    if (!yaml_parser_initialize(&parser->yaml)) {
        fail(parser, root, "out of memory", "");
        return false;
    }
    yaml_parser_set_input_string(&parser->yaml,
                                 parser->text.len > 0 ? parser->text.data : (const uint8_t *)"",
                                 parser->text.len);
    *root = read_stream(parser);
    yaml_event_delete(&parser->event);
    yaml_parser_delete(&parser->yaml);
    return !parser->failed;
}

bool config_parse_yaml(struct slice text, const char *source, struct problems *problems,
                       struct node *root)
{
    struct parser parser = {
        .text = text, .source = source, .problems = problems, .arena = problems->arena};
    return parse(&parser, root);
}

struct node config_parse_value(struct slice text, const struct node *origin, struct arena *arena)
{
    struct buffer unread;
    struct problems problems = {.arena = arena, .errors = &unread};
    struct parser parser = {.text = text, .origin = origin, .problems = &problems, .arena = arena};
    struct node node;

    buffer_init(&unread, 0, NULL);
    if (!parse(&parser, &node)) {
        node = (struct node){.kind = NODE_SCALAR,
                             .text = arena_string(arena, text),
                             .source = origin->source,
                             .line = origin->line};
    }
    return node;
}
