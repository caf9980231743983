#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "codec/json/parse.h"
#include "config/scalar.h"
#include "ottl/functions.h"
#include "ottl/patterns.h"
#include "ottl/time.h"
#include "ottl/values.h"
#include "transform/pseudonym.h"

static bool give(struct ottl_call *call, struct value result)
{
    call->result = result;
    return true;
}

static struct arena *arena_of(const struct ottl_call *call)
{
    return call->pass->profiles->arena;
}

static bool is_map(struct ottl_call *call)
{
    return give(call, value_bool(call->arguments[0].kind == VALUE_MAP));
}

static bool is_string(struct ottl_call *call)
{
    return give(call, value_bool(call->arguments[0].kind == VALUE_STRING));
}

static bool is_match(struct ottl_call *call)
{
    struct slice text;

    if (call->arguments[0].kind == VALUE_EMPTY) {
        return give(call, value_bool(false));
    }
    return ottl_text(call->pass, &call->arguments[0], &text) &&
           give(call, value_bool(ottl_matches(call, text)));
}

static bool has_prefix(struct ottl_call *call)
{
    struct slice prefix = call->arguments[1].string;

    return give(call,
                value_bool(slice_equal(slice_head(call->arguments[0].string, prefix.len), prefix)));
}

static bool length(struct ottl_call *call)
{
    const struct value *value = &call->arguments[0];

    if (value->kind == VALUE_STRING || value->kind == VALUE_BYTES) {
        return give(call, value_int((int64_t)value->string.len));
    }
    if (value->kind == VALUE_ARRAY || value->kind == VALUE_MAP) {
        return give(call, value_int(value->kind == VALUE_MAP ? value->map.len : value->array.len));
    }
    if (value->kind == VALUE_SAMPLES) {
        return give(call, value_int(value->integer));
    }
    return ottl_fail(call->pass, "%s has no length", ottl_kind_name(value->kind));
}

static bool to_string(struct ottl_call *call)
{
    struct slice text;

    return call->arguments[0].kind == VALUE_EMPTY ||
           (ottl_text(call->pass, &call->arguments[0], &text) && give(call, value_string(text)));
}

static bool to_int(struct ottl_call *call)
{
    struct value value = call->arguments[0];
    int64_t integer;

    if (value.kind == VALUE_EMPTY || value.kind == VALUE_INT) {
        return give(call, value);
    }
    if (value.kind == VALUE_BOOL) {
        return give(call, value_int(value.boolean));
    }
    if (value.kind == VALUE_DOUBLE && fabs(value.real) < 0x1p63) {
        return give(call, value_int((int64_t)value.real));
    }
    if (value.kind == VALUE_STRING) {
        if (!slice_starts_with(value.string, "+-")) {
            slice_strip_prefix(&value.string, "+");
        }
        if (slice_to_i64(value.string, &integer)) {
            return give(call, value_int(integer));
        }
    }
    return ottl_fail(call->pass, "Int got %s that is no 64-bit integer",
                     ottl_kind_name(value.kind));
}

static bool part_as_text(struct ottl_pass *pass, const struct value *part, struct slice *text)
{
    *text = part->kind == VALUE_STRING ? part->string : SLICE("<nil>");
    return part->kind <= VALUE_STRING || ottl_text(pass, part, text);
}

static uint8_t *put(uint8_t *at, struct slice text)
{
    return text.len > 0 ? mempcpy(at, text.data, text.len) : at;
}

static bool concat(struct ottl_call *call)
{
    struct values parts = call->arguments[0].array;
    struct slice delimiter = call->arguments[1].string;
    struct slice *texts = ARENA_ARRAY(&call->pass->scratch, struct slice, parts.len);
    size_t len = 0;

    for (uint32_t i = 0; texts != NULL && i < parts.len; i++) {
        if (!part_as_text(call->pass, &parts.at[i], &texts[i])) {
            return false;
        }
        len += (i > 0 ? delimiter.len : 0) + texts[i].len;
    }
    uint8_t *joined = arena_alloc(arena_of(call), len);
    uint8_t *end = joined;

    if (texts == NULL || joined == NULL) {
        return ottl_check_memory(call->pass);
    }
    for (uint32_t i = 0; i < parts.len; i++) {
        end = put(i > 0 ? put(end, delimiter) : end, texts[i]);
    }
    return give(call, value_string(slice_of(joined, len)));
}

/* An empty delimiter splits between characters. */
static bool split(struct ottl_call *call)
{
    struct slice rest = call->arguments[0].string;
    struct slice delimiter = call->arguments[1].string;
    struct values parts = {0};

    while (rest.len > 0) {
        const uint8_t *end = delimiter.len > 0
                                 ? memmem(rest.data, rest.len, delimiter.data, delimiter.len)
                                 : rest.data + MAX(utf8_character_len(rest), 1);
        if (end == NULL) {
            break;
        }
        size_t len = (size_t)(end - rest.data);

        (void)VECTOR_APPEND(arena_of(call), &parts, value_string(slice_head(rest, len)));
        rest = slice_skip(rest, len + delimiter.len);
    }
    if (delimiter.len > 0) {
        (void)VECTOR_APPEND(arena_of(call), &parts, value_string(rest));
    }
    return give(call, (struct value){.kind = VALUE_ARRAY, .array = parts});
}

static bool substring(struct ottl_call *call)
{
    struct slice text = call->arguments[0].string;
    size_t start = (size_t)call->arguments[1].integer;
    size_t len = (size_t)call->arguments[2].integer;

    if (start > text.len || len == 0 || len > text.len - start) {
        return ottl_fail(call->pass, "Substring's range is empty or outside a string of %zu bytes",
                         text.len);
    }
    if (!call->arguments[3].boolean) {
        text = utf8_repair(arena_of(call), slice_of(text.data + start, len));
        return give(call, value_string(text));
    }
    text = slice_skip(utf8_head(text, start + len), start);
    while (text.len > 0 && is_utf8_continuation(text.data[0])) {
        text = slice_skip(text, 1);
    }
    return give(call, value_string(text));
}

static bool is_word_separator(uint8_t byte)
{
    return byte == ' ' || byte == '_' || byte == '-' || byte == '.';
}

/* Words change between letters and digits, and at a capital that does not continue an acronym. */
static bool starts_word(uint8_t before, uint8_t byte, uint8_t after)
{
    if (!isalnum(before) || !isalnum(byte)) {
        return false;
    }
    return !isdigit(before) != !isdigit(byte) ||
           (isupper(byte) && (islower(before) || islower(after)));
}

static void append_snake_case(struct buffer *out, struct slice text)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];

        if (i > 0 && starts_word(text.data[i - 1], byte, i + 1 < text.len ? text.data[i + 1] : 0)) {
            buffer_append_byte(out, '_');
        }
        buffer_append_byte(out, is_word_separator(byte) ? '_' : (uint8_t)tolower(byte));
    }
}

/* Only ASCII letters and digits stay, as in the Collector. */
static void append_camel_case(struct buffer *out, struct slice text)
{
    uint8_t before = ' ';

    for (size_t i = 0; i < text.len; before = text.data[i++]) {
        int byte = text.data[i];

        if (is_word_separator(before) || isdigit(before)) {
            byte = toupper(byte);
        } else if (isupper(before)) {
            byte = tolower(byte);
        }
        if (isalnum(byte)) {
            buffer_append_byte(out, (uint8_t)byte);
        }
    }
}

static bool change_case(struct ottl_call *call, bool upper)
{
    struct slice changed =
        regex_change_case(call->arguments[0].string, upper, &call->pass->matcher);

    return give(call, value_string(arena_copy(arena_of(call), changed)));
}

static bool to_lower_case(struct ottl_call *call)
{
    return change_case(call, false);
}

static bool to_upper_case(struct ottl_call *call)
{
    return change_case(call, true);
}

static bool convert_case(struct ottl_call *call)
{
    struct slice text = call->arguments[0].string;
    struct slice style = call->arguments[1].string;
    struct buffer out = ottl_begin_string(call->pass);

    if (slice_is(style, "snake")) {
        append_snake_case(&out, slice_trim(text));
    } else if (slice_is(style, "camel")) {
        append_camel_case(&out, slice_trim(text));
    } else {
        return change_case(call, slice_is(style, "upper"));
    }
    return give(call, ottl_end_string(call->pass, &out));
}

#define NO_NAMED_GROUP "the pattern needs a named group, such as (?P<name>...)"

static const char *check_extract_patterns(struct ottl_node *const *arguments)
{
    const struct regex *pattern = arguments[1]->pattern;

    return pattern != NULL && regex_name_count(pattern) == 0 ? NO_NAMED_GROUP : NULL;
}

static bool extract_patterns(struct ottl_call *call)
{
    struct slice text = call->arguments[0].string;
    struct matcher *matcher = &call->pass->matcher;
    uint32_t count = regex_name_count(call->pattern);
    struct key_values groups = {0};

    if (count == 0) {
        return ottl_fail(call->pass, NO_NAMED_GROUP);
    }
    count = regex_matches(call->pattern, text, matcher) ? count : 0;
    for (uint32_t i = 0; i < count; i++) {
        /* A pattern that was computed does not outlive the pass. */
        struct slice name =
            arena_copy(arena_of(call), slice_from_string(regex_name(call->pattern, i)));

        key_values_set(arena_of(call), &groups, name,
                       value_string(regex_capture(call->pattern, i, text, matcher)));
    }
    return give(call, value_map(groups));
}

static bool sha256(struct ottl_call *call)
{
    return give(call,
                value_string(pseudonym_of(arena_of(call), SLICE(""), call->arguments[0].string)));
}

/* The parser keeps an integer of 19 characters or more as a string, which then has no quote
 * before it. */
static bool is_long_integer(const struct json_node *node, struct slice source)
{
    size_t offset = (uintptr_t)node->string - (uintptr_t)source.data;

    return offset > 0 && offset < source.len && source.data[offset - 1] != '"';
}

static struct value value_of_json(struct ottl_call *call, struct json_node *node)
{
    struct ottl_map_builder object = ottl_begin_map(call->pass);
    bool parse_ints = call->arguments[1].boolean;
    struct value value = {.kind = VALUE_DOUBLE};

    switch (node->kind) {
    case JSON_IS_BOOL:
        return value_bool(node->boolean);
    case JSON_IS_INTEGER:
        value.real = (double)node->integer;
        return parse_ints ? value_int(node->integer) : value;
    case JSON_IS_REAL:
        value.real = node->real;
        return value;
    case JSON_IS_STRING:
        if (!is_long_integer(node, call->arguments[0].string)) {
            return value_string(json_node_text(node));
        }
        if (parse_ints && slice_to_i64(json_node_text(node), &value.integer)) {
            return value_int(value.integer);
        }
        value.real = strtod(arena_string(&call->pass->scratch, json_node_text(node)), NULL);
        return value;
    case JSON_IS_ARRAY:
        value = (struct value){.kind = VALUE_ARRAY};
        JSON_FOR_EACH (element, node) {
            (void)VECTOR_APPEND(arena_of(call), &value.array, value_of_json(call, element));
        }
        return value;
    case JSON_IS_OBJECT:
        JSON_FOR_EACH_KEY (key, node) {
            ottl_map_put(&object, json_node_text(key), value_of_json(call, key + 1));
        }
        return value_map(object.map);
    default:
        return (struct value){0};
    }
}

static bool parse_json(struct ottl_call *call)
{
    struct json_tree tree;
    struct error why;
    enum status status = json_parse(call->arguments[0].string, false, arena_of(call), &tree, &why);
    bool valid = status == STATUS_OK && tree.root->kind >= JSON_IS_ARRAY;

    if (valid) {
        call->result = value_of_json(call, tree.root);
    } else if (status == STATUS_NO_MEMORY) {
        arena_fail(&call->pass->scratch, status);
    }
    json_tree_deinit(&tree);
    return valid || ottl_fail(call->pass, "ParseJSON got no JSON object or array");
}

static bool duration(struct ottl_call *call)
{
    struct slice text = call->arguments[0].string;
    bool negative = slice_strip_prefix(&text, "-");
    int64_t span;

    if (!scalar_to_duration(arena_string(&call->pass->scratch, text), &span)) {
        return ottl_fail(call->pass, "Duration got no text such as 1m30s");
    }
    return give(call, (struct value){.kind = VALUE_DURATION, .integer = negative ? -span : span});
}

static bool milliseconds(struct ottl_call *call)
{
    return give(call, value_int(call->arguments[0].integer / MILLISECOND));
}

static const char *check_time(struct ottl_node *const *arguments)
{
    if (!ottl_time_format_is_valid(arguments[1]->value.string)) {
        return "the format is empty or too long, or has a directive that is not supported";
    }
    return arguments[3] != NULL && !slice_is(slice_head(arguments[3]->value.string, 2), "en")
               ? "only English locales are supported"
               : NULL;
}

static bool to_time(struct ottl_call *call)
{
    call->result.kind = VALUE_TIME;
    return ottl_parse_time(call->arguments[0].string, call->arguments[1].string,
                           &call->pass->scratch, &call->result.integer) ||
           ottl_fail(call->pass, "Time got a text that does not fit its format");
}

const struct ottl_function ottl_converters[] = {
    {.name = "Concat", .run = concat, .parameters = {{LIST("vals")}, {STRING("delimiter")}}},
    {.name = "ConvertCase",
     .run = convert_case,
     .parameters = {{STRING("target")}, {CHOICE("to_case", "lower", "upper", "snake", "camel")}}},
    {.name = "Duration", .run = duration, .parameters = {{STRING("duration")}}},
    {.name = "ExtractPatterns",
     .run = extract_patterns,
     .parameters = {{STRING("target")}, {PATTERN("pattern")}},
     .check = check_extract_patterns},
    {.name = "HasPrefix",
     .run = has_prefix,
     .parameters = {{STRING("target")}, {STRING("prefix")}}},
    {.name = "Int", .run = to_int, .parameters = {{ANY("target")}}},
    {.name = "IsMap", .run = is_map, .parameters = {{ANY("target"), .is_borrowed = true}}},
    {.name = "IsMatch", .run = is_match, .parameters = {{ANY("target")}, {PATTERN("pattern")}}},
    {.name = "IsString", .run = is_string, .parameters = {{ANY("target")}}},
    {.name = "Len", .run = length, .parameters = {{ANY("target"), .is_borrowed = true}}},
    {.name = "Milliseconds",
     .run = milliseconds,
     .parameters = {{.name = "duration", .kind = VALUE_DURATION}}},
    {.name = "ParseJSON",
     .run = parse_json,
     .parameters = {{STRING("target")}, {FLAG("parse_ints")}}},
    {.name = "SHA256", .run = sha256, .parameters = {{STRING("target")}}, .conceals = true},
    {.name = "Split", .run = split, .parameters = {{STRING("target")}, {STRING("delimiter")}}},
    {.name = "String", .run = to_string, .parameters = {{ANY("target")}}},
    {.name = "Substring",
     .run = substring,
     .parameters =
         {{STRING("target")}, {INTEGER("start")}, {INTEGER("length")}, {FLAG("utf8_safe")}}},
    {.name = "Time",
     .run = to_time,
     .parameters = {{STRING("time")},
                    {STRING("format"), .is_literal = true},
                    {CHOICE("location", "UTC", "Etc/UTC", "GMT", ""), .is_optional = true},
                    {STRING("locale"), .is_literal = true, .is_optional = true}},
     .check = check_time},
    {.name = "ToLowerCase", .run = to_lower_case, .parameters = {{STRING("target")}}},
    {.name = "ToUpperCase", .run = to_upper_case, .parameters = {{STRING("target")}}},
    {0},
};
