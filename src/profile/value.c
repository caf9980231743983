#include "profile/value.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json_write.h"

static uint64_t scalar_bits(const struct value *value)
{
    uint64_t bits = 0;

    switch (value->kind) {
    case VALUE_BOOL:
        return value->boolean;
    case VALUE_INT:
        return (uint64_t)value->integer;
    case VALUE_STRING_REF:
        return value->string_ref;
    case VALUE_DOUBLE:
        memcpy(&bits, &value->real, sizeof bits);
        return bits;
    default:
        return bits;
    }
}

static bool values_equal(const struct values *a, const struct values *b)
{
    for (uint32_t i = 0; a->len == b->len && i < a->len; i++) {
        if (!value_equal(&a->at[i], &b->at[i])) {
            return false;
        }
    }
    return a->len == b->len;
}

static bool key_values_equal(const struct key_values *a, const struct key_values *b)
{
    for (uint32_t i = 0; a->len == b->len && i < a->len; i++) {
        if (!slice_equal(a->at[i].key, b->at[i].key) || a->at[i].key_ref != b->at[i].key_ref ||
            !value_equal(&a->at[i].value, &b->at[i].value)) {
            return false;
        }
    }
    return a->len == b->len;
}

bool value_equal(const struct value *a, const struct value *b)
{
    if (a->kind != b->kind) {
        return false;
    }
    switch (a->kind) {
    case VALUE_STRING:
    case VALUE_BYTES:
        return slice_equal(a->string, b->string);
    case VALUE_ARRAY:
        return values_equal(&a->array, &b->array);
    case VALUE_MAP:
        return key_values_equal(&a->map, &b->map);
    default:
        return scalar_bits(a) == scalar_bits(b);
    }
}

uint64_t key_values_hash(const struct key_values *list)
{
    uint64_t hash = 0;

    VECTOR_FOR_EACH (pair, *list) {
        hash = hash_mix(hash_mix(hash, hash_bytes(pair->key)), value_hash(&pair->value));
    }
    return hash;
}

uint64_t value_hash(const struct value *value)
{
    uint64_t hash = hash_mix(0, value->kind);

    switch (value->kind) {
    case VALUE_STRING:
    case VALUE_BYTES:
        return hash_mix(hash, hash_bytes(value->string));
    case VALUE_ARRAY:
        VECTOR_FOR_EACH (element, value->array) {
            hash = hash_mix(hash, value_hash(element));
        }
        return hash;
    case VALUE_MAP:
        return hash_mix(hash, key_values_hash(&value->map));
    default:
        return hash_mix(hash, scalar_bits(value));
    }
}

static struct key_value *find_pair(const struct key_values *list, struct slice key)
{
    VECTOR_FOR_EACH (pair, *list) {
        if (slice_equal(pair->key, key)) {
            return pair;
        }
    }
    return NULL;
}

const struct value *key_values_find(const struct key_values *list, struct slice key)
{
    const struct key_value *pair = find_pair(list, key);

    return pair != NULL ? &pair->value : NULL;
}

void key_values_set(struct arena *arena, struct key_values *list, struct slice key,
                    struct value value)
{
    struct key_value *pair = find_pair(list, key);

    if (pair == NULL) {
        pair = VECTOR_PUSH(arena, list);
    }
    if (pair != NULL) {
        *pair = (struct key_value){.key = key, .value = value};
    }
}

bool key_values_remove(struct key_values *list, struct slice key)
{
    struct key_value *pair = find_pair(list, key);

    if (pair != NULL) {
        list->len--;
        memmove(pair, pair + 1, (size_t)(list->at + list->len - pair) * sizeof *pair);
    }
    return pair != NULL;
}

/* Arrays and maps look like JSON, but of the values in them only strings are quoted. */
static void write_nested(struct json_writer *json, const struct value *value)
{
    if (value->kind == VALUE_STRING) {
        json_put_text(json, NULL, value->string);
    } else if (value->kind == VALUE_ARRAY) {
        json_put_open(json, NULL, '[');
        VECTOR_FOR_EACH (element, value->array) {
            write_nested(json, element);
        }
        json_put_close(json, ']');
    } else if (value->kind == VALUE_MAP) {
        json_put_open(json, NULL, '{');
        VECTOR_FOR_EACH (pair, value->map) {
            json_put_key(json, pair->key);
            write_nested(json, &pair->value);
        }
        json_put_close(json, '}');
    } else {
        json_put_raw(json, NULL, SLICE(""));
        value_append_text(json->out, value);
    }
}

void value_append_text(struct buffer *out, const struct value *value)
{
    char digits[32];

    if (value->kind == VALUE_STRING) {
        buffer_append(out, value->string);
    } else if (value->kind == VALUE_BOOL) {
        buffer_append_string(out, value->boolean ? "true" : "false");
    } else if (value->kind == VALUE_INT) {
        buffer_printf(out, "%" PRId64, value->integer);
    } else if (value->kind == VALUE_DOUBLE) {
        snprintf(digits, sizeof digits, "%.15g", value->real);
        buffer_printf(out, strtod(digits, NULL) == value->real ? "%.15g" : "%.17g", value->real);
    } else if (value->kind == VALUE_BYTES) {
        for (size_t i = 0; i < value->string.len; i++) {
            buffer_printf(out, "%02x", value->string.data[i]);
        }
    } else if (value->kind == VALUE_ARRAY || value->kind == VALUE_MAP) {
        write_nested(&(struct json_writer){.out = out}, value);
    }
}

struct slice value_text(struct arena *arena, const struct value *value)
{
    if (value->kind == VALUE_STRING) {
        return value->string;
    }
    SCOPED_BUFFER(text, arena->limit, arena->meter);
    value_append_text(&text, value);
    return buffer_copy(&text, arena);
}
