#include "component/setting_values.h"

#include "base/utf8.h"

const struct regex *check_pattern(struct config_check *check, const char *key, const char *text,
                                  bool whole)
{
    const struct regex *pattern = NULL;
    struct error err;

    if (regex_compile(text, whole, config_arena(check), &pattern, &err) != STATUS_OK) {
        config_reject(check, key, "%s", err.message);
        return NULL;
    }
    return pattern;
}

struct value value_of_setting(struct arena *arena, const struct config_any *any)
{
    struct value value = {.kind = any->kind == ANY_LIST ? VALUE_ARRAY : VALUE_MAP};

    switch (any->kind) {
    case ANY_NULL:
        return (struct value){.kind = VALUE_EMPTY};
    case ANY_STRING:
        return value_string(slice_from_string(any->text));
    case ANY_BOOL:
        return (struct value){.kind = VALUE_BOOL, .boolean = any->boolean};
    case ANY_INT:
        return value_int(any->integer);
    case ANY_DOUBLE:
        return (struct value){.kind = VALUE_DOUBLE, .real = any->real};
    default:
        VECTOR_FOR_EACH (setting, any->members) {
            struct value member = value_of_setting(arena, setting);
            if (any->kind == ANY_LIST) {
                (void)VECTOR_APPEND(arena, &value.array, member);
            } else if (setting->key[0] != '\0') {
                key_values_set(arena, &value.map, slice_from_string(setting->key), member);
            }
        }
        return value;
    }
}

struct key_values check_attributes(struct config_check *check, const char *key,
                                   struct config_pairs pairs)
{
    struct key_values list = {0};

    VECTOR_FOR_EACH (pair, pairs) {
        struct slice name = slice_from_string(pair->name);
        struct slice text = slice_from_string(pair->value);

        if (name.len == 0 || !utf8_valid(name) || !utf8_valid(text)) {
            config_reject(check, key, "a name is empty, or a name or a value is not UTF-8");
        }
        key_values_set(config_arena(check), &list, name, value_string(text));
    }
    return list;
}
