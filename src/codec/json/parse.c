/* Each parse_ function takes a pointer to the start of its part. It returns a pointer past the
 * part, or NULL once it has filled the error. */
#include "codec/json/parse.h"

#include <math.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "codec/json/string.h"

enum {
    LONG_INTEGER_LEN = 19, /* Any shorter one fits an int64_t. */
    QUOTED_LEN = 20,       /* Of the text in an error. */
};

struct parser {
    const uint8_t *start, *end;
    struct json_options options;
    struct arena *arena;
    struct json_tree *tree;
    struct error *err;
};

__attribute__((cold)) static const uint8_t *refuse(const struct parser *parser, const uint8_t *at,
                                                   const char *cause)
{
    struct slice near = utf8_head(slice_of(at, (size_t)(parser->end - at)), QUOTED_LEN);
    size_t line = 1;
    size_t column = 1;

    for (const uint8_t *byte = parser->start; byte < at; byte++) {
        bool starts_character = (*byte & 0xc0) != 0x80;
        line += *byte == '\n';
        column = *byte == '\n' ? 1 : column + starts_character;
    }
    near = slice_trim(slice_before(near, '\n'));
    if (at == parser->end) {
        error_format(parser->err, STATUS_MALFORMED, "the text is cut short: %s", cause);
    } else if (near.len == 0 || near.data[0] == '\0') {
        error_format(parser->err, STATUS_MALFORMED, "%s, at the byte 0x%02x", cause, *at);
    } else {
        error_format(parser->err, STATUS_MALFORMED, "%s, near '" SLICE_FMT "'", cause,
                     SLICE_ARG(near));
    }
    error_prefix(parser->err, "invalid JSON in line %zu, column %zu", line, column);
    return NULL;
}

/* Returns NUL at the end of the text, since no token has one. */
static uint8_t peek(const struct parser *parser, const uint8_t *at)
{
    return at < parser->end ? *at : '\0';
}

ALWAYS_INLINE const uint8_t *skip_space(const struct parser *parser, const uint8_t *at)
{
    while (at < parser->end && UNLIKELY(*at <= ' ') &&
           (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) {
        at++;
    }
    return at;
}

static size_t node_count(const struct parser *parser)
{
    return parser->tree->nodes.len / sizeof(struct json_node);
}

/* The pointer is valid until the next node is added. */
static struct json_node *node_at(const struct parser *parser, size_t index)
{
    return (struct json_node *)(void *)parser->tree->nodes.data + index;
}

ALWAYS_INLINE struct json_node *add_node(const struct parser *parser)
{
    struct buffer *nodes = &parser->tree->nodes;
    struct json_node *node = (void *)buffer_reserve(nodes, sizeof *node);

    if (node == NULL) {
        error_memory(parser->err, nodes->failure);
        return NULL;
    }
    nodes->len += sizeof *node;
    return node;
}

static struct json_node string_node(struct slice text)
{
    return (struct json_node){
        .kind = JSON_IS_STRING, .string = text.data, .len = (uint32_t)text.len};
}

/* Parses a string with escapes or bytes beyond ASCII. `first` is the byte after the quote. */
static const uint8_t *parse_rich_string(const struct parser *parser, const uint8_t *first,
                                        struct json_node *node)
{
    const uint8_t *at = first;
    bool repaired;

    while (peek(parser, at = json_skip_plain(at, parser->end)) != '"') {
        if (at == parser->end) {
            return refuse(parser, at, "expected the end of a string");
        }
        if (*at < ' ') {
            return refuse(parser, at, "a string has a control character that is not escaped");
        }
        size_t len = *at == '\\' ? json_escape_len(slice_of(at, (size_t)(parser->end - at))) : 1;
        if (len == 0) {
            return refuse(parser, at, "a string has an invalid escape");
        }
        at += len;
    }
    *node =
        string_node(json_unescape(slice_of(first, (size_t)(at - first)), parser->arena, &repaired));
    parser->tree->bad_strings += repaired;
    return at + 1;
}

ALWAYS_INLINE const uint8_t *parse_string(const struct parser *parser, const uint8_t *quote,
                                          struct json_node *node)
{
    const uint8_t *first = quote + 1;
    const uint8_t *stop = json_skip_plain(first, parser->end);

    if (UNLIKELY(peek(parser, stop) != '"')) {
        return parse_rich_string(parser, first, node);
    }
    *node = string_node(slice_of(first, (size_t)(stop - first)));
    return stop + 1;
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static const uint8_t *parse_digits(const struct parser *parser, const uint8_t *at)
{
    if (!is_digit(peek(parser, at))) {
        return refuse(parser, at, "expected a digit");
    }
    while (is_digit(peek(parser, at))) {
        at++;
    }
    return at;
}

/* The whole part runs from `first` to `at`. */
static const uint8_t *parse_real(const struct parser *parser, const uint8_t *first,
                                 const uint8_t *at, struct json_node *node)
{
    if (*at == '.') {
        at = parse_digits(parser, at + 1);
    }
    if (at != NULL && (peek(parser, at) == 'e' || peek(parser, at) == 'E')) {
        bool has_sign = peek(parser, at + 1) == '+' || peek(parser, at + 1) == '-';
        at = parse_digits(parser, at + 1 + has_sign);
    }
    if (at == NULL) {
        return NULL;
    }
    const char *text = arena_string(parser->arena, slice_of(first, (size_t)(at - first)));
    *node = (struct json_node){.kind = JSON_IS_REAL, .real = strtod(text, NULL)};
    return isinf(node->real) ? refuse(parser, first, "a number is too large") : at;
}

ALWAYS_INLINE const uint8_t *parse_number(const struct parser *parser, const uint8_t *first,
                                          struct json_node *node)
{
    const uint8_t *digits = first + (*first == '-');
    const uint8_t *at = digits;
    uint64_t magnitude = 0;
    uint8_t next;

    for (; is_digit(next = peek(parser, at)); at++) {
        magnitude = magnitude * 10 + (next - (unsigned)'0');
    }
    bool is_real = next == '.' || next == 'e' || next == 'E';

    if (at == digits) {
        return refuse(parser, at, "expected a digit");
    }
    if (!is_real && at - first >= LONG_INTEGER_LEN) {
        *node = string_node(slice_of(first, (size_t)(at - first)));
        return at;
    }
    if (*digits == '0' && at - digits > 1) {
        return refuse(parser, first, "a number starts with 0");
    }
    if (is_real) {
        return parse_real(parser, first, at, node);
    }
    *node = (struct json_node){.kind = JSON_IS_INTEGER,
                               .integer = (int64_t)(digits == first ? magnitude : 0 - magnitude)};
    return at;
}

static const uint8_t *parse_word(const struct parser *parser, const uint8_t *at,
                                 struct json_node *node)
{
    static const struct {
        const char *text;
        struct json_node node;
    } words[] = {
        {.text = "null", .node = {.kind = JSON_IS_NULL}},
        {.text = "true", .node = {.kind = JSON_IS_BOOL, .boolean = true}},
        {.text = "false", .node = {.kind = JSON_IS_BOOL, .boolean = false}},
    };

    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (slice_starts_with(slice_of(at, (size_t)(parser->end - at)), words[i].text)) {
            *node = words[i].node;
            return at + strlen(words[i].text);
        }
    }
    return refuse(parser, at, "expected a value");
}

/* Parses a key, its colon and the space after that. */
ALWAYS_INLINE const uint8_t *parse_key(const struct parser *parser, const uint8_t *quote)
{
    if (peek(parser, quote) != '"') {
        return refuse(parser, quote, "expected a key in double quotes");
    }
    struct json_node *node = add_node(parser);
    const uint8_t *at = node != NULL ? parse_string(parser, quote, node) : NULL;

    if (at == NULL) {
        return NULL;
    }
    struct slice key = json_node_text(node);

    if (key.data != quote + 1 && key.len > 0 && memchr(key.data, '\0', key.len) != NULL) {
        return refuse(parser, quote, "a key has a NUL in it");
    }
    if (parser->options.camel_keys && key.len > 0 && memchr(key.data, '_', key.len) != NULL) {
        *node = string_node(json_camel_case(key, parser->arena));
    }
    at = skip_space(parser, at);
    return peek(parser, at) == ':' ? skip_space(parser, at + 1)
                                   : refuse(parser, at, "expected ':'");
}

static const uint8_t *parse_container(const struct parser *parser, const uint8_t *at, int depth);

/* `depth` counts the containers around the value. */
ALWAYS_INLINE const uint8_t *parse_value(const struct parser *parser, const uint8_t *at, int depth)
{
    struct json_node *node = add_node(parser);
    uint8_t first = peek(parser, at);

    if (node == NULL) {
        return NULL;
    }
    if (first == '"') {
        return parse_string(parser, at, node);
    }
    if (is_digit(first) || first == '-') {
        return parse_number(parser, at, node);
    }
    return first == '{' || first == '[' ? parse_container(parser, at, depth + 1)
                                        : parse_word(parser, at, node);
}

/* The container's node must be the last one that was added. */
static const uint8_t *parse_container(const struct parser *parser, const uint8_t *at, int depth)
{
    bool is_object = *at == '{';
    uint8_t closer = is_object ? '}' : ']';
    size_t first_child = node_count(parser);
    uint32_t len = 0;

    if (depth > parser->options.max_depth) {
        error_format(parser->err, STATUS_MALFORMED,
                     "the JSON is nested deeper than the limit of %d", parser->options.max_depth);
        return NULL;
    }
    at = skip_space(parser, at + 1);
    for (bool more = peek(parser, at) != closer; more; len++) {
        at = is_object ? parse_key(parser, at) : at;
        at = at != NULL ? parse_value(parser, at, depth) : NULL;
        if (at == NULL) {
            return NULL;
        }
        at = skip_space(parser, at);
        more = peek(parser, at) == ',';
        at = more ? skip_space(parser, at + 1) : at;
    }
    if (peek(parser, at) != closer) {
        return refuse(parser, at, is_object ? "expected ',' or '}'" : "expected ',' or ']'");
    }
    *node_at(parser, first_child - 1) =
        (struct json_node){.kind = is_object ? JSON_IS_OBJECT : JSON_IS_ARRAY,
                           .descendants = node_count(parser) - first_child,
                           .len = len};
    return at + 1;
}

enum status json_parse(struct slice text, bool camel_keys, struct arena *arena,
                       struct json_tree *tree, struct error *err)
{
    struct json_options options = {
        .camel_keys = camel_keys, .max_size = JSON_MAX_SIZE, .max_depth = JSON_MAX_DEPTH};

    return json_parse_with(text, options, arena, tree, err);
}

enum status json_parse_with(struct slice text, struct json_options options, struct arena *arena,
                            struct json_tree *tree, struct error *err)
{
    *tree = (struct json_tree){0};
    buffer_init(&tree->nodes, arena->limit, arena->meter);
    if (text.len > options.max_size) {
        return error_set(err, STATUS_TOO_LARGE, "the JSON has %zu bytes; the limit is %zu",
                         text.len, options.max_size);
    }
    slice_strip_prefix(&text, UTF8_BOM);
    if (slice_trim(text).len == 0) {
        return error_set(err, STATUS_MALFORMED, "the JSON is empty");
    }
    const struct parser parser = {.start = text.data,
                                  .end = text.data + text.len,
                                  .options = options,
                                  .arena = arena,
                                  .tree = tree,
                                  .err = err};
    const uint8_t *at = parse_value(&parser, skip_space(&parser, text.data), 0);

    if (at != NULL && (at = skip_space(&parser, at)) != parser.end) {
        at = refuse(&parser, at, "more text follows the document");
    }
    if (at == NULL) {
        return err->status;
    }
    tree->root = node_at(&parser, 0);
    return arena_check(arena, err);
}

void json_tree_deinit(struct json_tree *tree)
{
    buffer_deinit(&tree->nodes);
    tree->root = NULL;
}

size_t json_document_len(struct slice text)
{
    size_t depth = 0;
    bool in_string = false;

    for (size_t at = 0; at < text.len; at++) {
        uint8_t byte = text.data[at];
        if (byte == '"') {
            in_string = !in_string;
        } else if (in_string) {
            at += byte == '\\';
        } else if (byte == '{' || byte == '[') {
            depth++;
        } else if ((byte == '}' || byte == ']') && depth-- <= 1) {
            return at + 1;
        }
        if (in_string && at < text.len) {
            at =
                (size_t)(json_skip_plain(text.data + at + 1, text.data + text.len) - text.data) - 1;
        }
    }
    return text.len;
}
