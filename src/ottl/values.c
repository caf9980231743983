#include "ottl/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum order { BELOW = 1, SAME = 2, ABOVE = 4, ONLY_EQUAL = 8, UNLIKE = 16 };

#define ORDER_OF(a, b) ((a) < (b) ? BELOW : (a) > (b) ? ABOVE : (a) == (b) ? SAME : UNLIKE)

const char *ottl_kind_name(enum value_kind kind)
{
    static const char *const names[] = {
        [VALUE_EMPTY] = "nil",           [VALUE_STRING] = "a string",    [VALUE_BOOL] = "a boolean",
        [VALUE_INT] = "an integer",      [VALUE_DOUBLE] = "a float",     [VALUE_ARRAY] = "a list",
        [VALUE_MAP] = "a map",           [VALUE_BYTES] = "bytes",        [VALUE_TIME] = "a time",
        [VALUE_DURATION] = "a duration", [VALUE_SAMPLES] = "the samples"};

    return names[kind];
}

static int by_key(const void *a, const void *b)
{
    return slice_compare(((const struct key_value *)a)->key, ((const struct key_value *)b)->key);
}

struct key_values ottl_copy_map(struct ottl_pass *pass, struct key_values map)
{
    struct key_values copy = {0};

    if (map.len > 0 && VECTOR_RESERVE(pass->profiles->arena, &copy, map.len)) {
        memcpy(copy.at, map.at, map.len * sizeof *map.at);
        copy.len = map.len;
    }
    return copy;
}

static struct key_values sorted(struct ottl_pass *pass, struct key_values map)
{
    map = ottl_copy_map(pass, map);
    VECTOR_SORT(map, by_key);
    return map;
}

/* Unlike value_equal(), this ignores the order of a map's keys. */
static bool same_content(struct ottl_pass *pass, const struct value *a, const struct value *b)
{
    bool same = a->kind == b->kind;

    if (same && a->kind == VALUE_ARRAY) {
        same = a->array.len == b->array.len;
        for (uint32_t i = 0; same && i < a->array.len; i++) {
            same = same_content(pass, &a->array.at[i], &b->array.at[i]);
        }
        return same;
    }
    if (same && a->kind == VALUE_MAP) {
        struct key_values left = sorted(pass, a->map);
        struct key_values right = sorted(pass, b->map);

        same = left.len == right.len;
        for (uint32_t i = 0; same && i < left.len; i++) {
            same = slice_equal(left.at[i].key, right.at[i].key) &&
                   same_content(pass, &left.at[i].value, &right.at[i].value);
        }
        return same;
    }
    return same && ottl_compare(pass, a, SLICE("=="), b);
}

static bool is_number(const struct value *value)
{
    return value->kind == VALUE_INT || value->kind == VALUE_DOUBLE;
}

static double as_real(const struct value *number)
{
    return number->kind == VALUE_INT ? (double)number->integer : number->real;
}

static enum order order_of(struct ottl_pass *pass, const struct value *a, const struct value *b)
{
    if (is_number(a) && is_number(b) && (a->kind == VALUE_DOUBLE || b->kind == VALUE_DOUBLE)) {
        return ORDER_OF(as_real(a), as_real(b));
    }
    if (a->kind != b->kind) {
        return UNLIKE;
    }
    switch (a->kind) {
    case VALUE_EMPTY:
        return SAME;
    case VALUE_BOOL:
        return ORDER_OF(a->boolean, b->boolean);
    case VALUE_STRING:
    case VALUE_BYTES: {
        int order = slice_compare(a->string, b->string);
        return ORDER_OF(order, 0);
    }
    case VALUE_ARRAY:
    case VALUE_MAP:
        return same_content(pass, a, b) ? ONLY_EQUAL : UNLIKE;
    default:
        return ORDER_OF(a->integer, b->integer);
    }
}

bool ottl_compare(struct ottl_pass *pass, const struct value *a, struct slice sign,
                  const struct value *b)
{
    enum order order = order_of(pass, a, b);
    bool or_equal = sign.len == 2 && order == SAME;

    switch (sign.data[0]) {
    case '<':
        return order == BELOW || or_equal;
    case '>':
        return order == ABOVE || or_equal;
    default:
        return (order == SAME || order == ONLY_EQUAL) == (sign.data[0] == '=');
    }
}

/* Overflow wraps around, as in Go. */
static int64_t calculate_integers(int64_t a, uint8_t sign, int64_t b)
{
    switch (sign) {
    case '+':
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case '-':
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case '*':
        return (int64_t)((uint64_t)a * (uint64_t)b);
    default:
        return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
    }
}

static double calculate_reals(double a, uint8_t sign, double b)
{
    switch (sign) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    default:
        return a / b;
    }
}

/* VALUE_EMPTY if the operation has no meaning. */
static enum value_kind kind_of_result(const struct value *a, uint8_t sign, const struct value *b)
{
    if (is_number(a) && is_number(b)) {
        return a->kind == b->kind ? a->kind : VALUE_DOUBLE;
    }
    if ((sign == '+' || sign == '-') && b->kind == VALUE_DURATION &&
        (a->kind == VALUE_TIME || a->kind == VALUE_DURATION)) {
        return a->kind;
    }
    if (sign == '+' && a->kind == VALUE_DURATION && b->kind == VALUE_TIME) {
        return VALUE_TIME;
    }
    return sign == '-' && a->kind == VALUE_TIME && b->kind == VALUE_TIME ? VALUE_DURATION
                                                                         : VALUE_EMPTY;
}

bool ottl_calculate(struct ottl_pass *pass, struct value *a, uint8_t sign, const struct value *b)
{
    enum value_kind kind = kind_of_result(a, sign, b);

    if (kind == VALUE_EMPTY) {
        return ottl_fail(pass, "cannot calculate %s %c %s", ottl_kind_name(a->kind), sign,
                         ottl_kind_name(b->kind));
    }
    if (sign == '/' && as_real(b) == 0) {
        return ottl_fail(pass, "division by zero");
    }
    if (kind == VALUE_DOUBLE) {
        a->real = calculate_reals(as_real(a), sign, as_real(b));
    } else {
        a->integer = calculate_integers(a->integer, sign, b->integer);
    }
    a->kind = kind;
    return true;
}

/* The fewest digits that read back the same, with an exponent only where Go's JSON has one. */
static void append_real(struct buffer *out, double real)
{
    char text[32];
    int decimals = -1;

    do {
        snprintf(text, sizeof text, "%.*e", ++decimals, real);
    } while (strtod(text, NULL) != real);

    char *mark = strchr(text, 'e');
    int exponent = (int)strtol(mark + 1, NULL, 10);

    *mark = '\0';
    if (exponent < -6 || exponent > 20) {
        buffer_printf(out, "%se%+03d", text, exponent);
    } else if (exponent <= decimals) {
        buffer_printf(out, "%.*f", decimals - exponent, real);
    } else {
        for (const char *digit = text; digit < mark; digit++) {
            buffer_append(out, slice_of(digit, *digit != '.'));
        }
        buffer_printf(out, "%0*d", exponent - decimals, 0);
    }
}

/* Go escapes other characters than text_append_json(), and a pattern or a hash would tell. */
static void append_json_string(struct buffer *out, struct slice text)
{
    static const char special[] = "\"\\\n\r\t";

    buffer_append_byte(out, '"');
    while (text.len > 0) {
        uint8_t byte = text.data[0];
        const char *known = memchr(special, byte, sizeof special - 1);
        size_t len = 1;

        if (known != NULL) {
            buffer_printf(out, "\\%c", "\"\\nrt"[known - special]);
        } else if (byte < ' ' || byte == '<' || byte == '>' || byte == '&') {
            buffer_printf(out, "\\u%04x", byte);
        } else if (slice_starts_with(text, "\u2028") || slice_starts_with(text, "\u2029")) {
            len = 3;
            buffer_printf(out, "\\u202%x", text.data[2] & 0xfU);
        } else {
            buffer_append_byte(out, byte);
        }
        text = slice_skip(text, len);
    }
    buffer_append_byte(out, '"');
}

static bool append_json(struct ottl_pass *pass, struct buffer *out, const struct value *value);

static bool append_json_list(struct ottl_pass *pass, struct buffer *out, struct values list)
{
    buffer_append_byte(out, '[');
    for (uint32_t i = 0; i < list.len; i++) {
        buffer_append_string(out, i > 0 ? "," : "");
        if (!append_json(pass, out, &list.at[i])) {
            return false;
        }
    }
    buffer_append_byte(out, ']');
    return true;
}

static bool append_json_map(struct ottl_pass *pass, struct buffer *out, struct key_values map)
{
    buffer_append_byte(out, '{');
    for (uint32_t i = 0; i < map.len; i++) {
        buffer_append_string(out, i > 0 ? "," : "");
        append_json_string(out, map.at[i].key);
        buffer_append_byte(out, ':');
        if (!append_json(pass, out, &map.at[i].value)) {
            return false;
        }
    }
    buffer_append_byte(out, '}');
    return true;
}

static bool append_json(struct ottl_pass *pass, struct buffer *out, const struct value *value)
{
    if (value->kind == VALUE_ARRAY) {
        return append_json_list(pass, out, value->array);
    }
    if (value->kind == VALUE_MAP) {
        return append_json_map(pass, out, sorted(pass, value->map));
    }
    if (value->kind == VALUE_EMPTY) {
        buffer_append_string(out, "null");
    } else if (value->kind == VALUE_STRING) {
        append_json_string(out, value->string);
    } else if (value->kind == VALUE_BYTES) {
        buffer_append_byte(out, '"');
        base64_encode(value->string, true, out);
        buffer_append_byte(out, '"');
    } else if (value->kind == VALUE_BOOL) {
        value_append_text(out, value);
    } else if (value->kind == VALUE_INT || value->kind == VALUE_DURATION) {
        buffer_printf(out, "%" PRId64, value->integer);
    } else if (value->kind == VALUE_DOUBLE && isfinite(value->real)) {
        append_real(out, value->real);
    } else {
        return ottl_fail(pass, "%s cannot be written as text",
                         value->kind == VALUE_DOUBLE ? "a float that is not finite"
                                                     : ottl_kind_name(value->kind));
    }
    return true;
}

bool ottl_text(struct ottl_pass *pass, const struct value *value, struct slice *text)
{
    if (value->kind == VALUE_STRING || value->kind == VALUE_BYTES) {
        *text = value_text(pass->profiles->arena, value);
        return true;
    }
    struct buffer buffer = ottl_begin_string(pass);
    bool written = append_json(pass, &buffer, value);

    *text = ottl_end_string(pass, &buffer).string;
    return written;
}

struct buffer ottl_begin_string(const struct ottl_pass *pass)
{
    struct buffer buffer;

    buffer_init(&buffer, pass->scratch.limit, pass->scratch.meter);
    return buffer;
}

struct value ottl_end_string(struct ottl_pass *pass, struct buffer *buffer)
{
    struct slice copy = arena_copy(pass->profiles->arena, buffer_slice(buffer));

    arena_fail(&pass->scratch, buffer->failure);
    buffer_deinit(buffer);
    return value_string(copy);
}

struct ottl_map_builder ottl_begin_map(struct ottl_pass *pass)
{
    return (struct ottl_map_builder){.arena = pass->profiles->arena,
                                     .keys = {.arena = &pass->scratch}};
}

void ottl_map_put(struct ottl_map_builder *builder, struct slice key, struct value value)
{
    uint32_t at = text_set_add(&builder->keys, key);
    struct key_value pair = {.key = key, .value = value};

    if (at < builder->map.len) {
        builder->map.at[at] = pair;
    } else {
        (void)VECTOR_APPEND(builder->arena, &builder->map, pair);
    }
}
