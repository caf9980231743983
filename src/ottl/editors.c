#include "base/utf8.h"
#include "ottl/functions.h"
#include "ottl/paths.h"
#include "ottl/patterns.h"
#include "ottl/values.h"

static bool delete_key(struct ottl_call *call)
{
    uint32_t before = call->map->len;

    KEEP_IF(pair, *call->map, !slice_equal(pair->key, call->arguments[1].string));
    call->unchanged = call->map->len == before;
    return true;
}

static bool delete_matching_keys(struct ottl_call *call)
{
    return ottl_filter_keys(call, false);
}

static bool keep_matching_keys(struct ottl_call *call)
{
    return ottl_filter_keys(call, true);
}

static bool is_listed(struct values keys, struct slice key)
{
    VECTOR_FOR_EACH (listed, keys) {
        if (slice_equal(listed->string, key)) {
            return true;
        }
    }
    return false;
}

static bool keep_keys(struct ottl_call *call)
{
    struct values keys = call->arguments[1].array;
    uint32_t before = call->map->len;

    VECTOR_FOR_EACH (key, keys) {
        if (key->kind != VALUE_STRING) {
            return ottl_fail(call->pass, "a key must be a string, not %s",
                             ottl_kind_name(key->kind));
        }
    }
    ottl_count_visits(call->pass, keys.len, before);
    if (call->pass->visits_left < 0) {
        return true;
    }
    KEEP_IF(pair, *call->map, is_listed(keys, pair->key));
    call->unchanged = call->map->len == before;
    return true;
}

static const char *check_limit(struct ottl_node *const *arguments)
{
    VECTOR_FOR_EACH (key, arguments[2]->value.array) {
        if (key->kind != VALUE_STRING) {
            return "a key must be a string";
        }
    }
    return arguments[1]->value.integer < arguments[2]->value.array.len
               ? "the limit must be at least the number of priority keys"
               : NULL;
}

static bool limit_keys(struct ottl_call *call)
{
    struct values priority = call->arguments[2].array;
    int64_t room = call->arguments[1].integer;

    call->unchanged = call->map->len <= room;
    VECTOR_FOR_EACH (pair, *call->map) {
        room -= is_listed(priority, pair->key);
    }
    KEEP_IF(pair, *call->map, is_listed(priority, pair->key) || room-- > 0);
    return true;
}

static bool merge_maps(struct ottl_call *call)
{
    struct slice strategy = call->arguments[2].string;
    struct ottl_map_builder merged = ottl_begin_map(call->pass);

    if (!ottl_check_storable(call->pass, &call->arguments[1], call->map_depth)) {
        return false;
    }
    call->unchanged = true;
    VECTOR_FOR_EACH (pair, *call->map) {
        ottl_map_put(&merged, pair->key, pair->value);
    }
    VECTOR_FOR_EACH (pair, call->arguments[1].map) {
        bool is_new = text_set_find(&merged.keys, pair->key) == INDEX_NONE;

        if (!slice_is(strategy, is_new ? "update" : "insert")) {
            ottl_map_put(&merged, pair->key, pair->value);
            call->unchanged = false;
        }
    }
    *call->map = merged.map;
    return true;
}

static const char *check_truncate_all(struct ottl_node *const *arguments)
{
    size_t marker = arguments[3] != NULL ? arguments[3]->value.string.len : 0;

    return arguments[1]->value.integer < (int64_t)marker
               ? "the limit must not be negative, nor shorter than the marker"
               : NULL;
}

static bool truncate_all(struct ottl_call *call)
{
    size_t limit = (size_t)call->arguments[1].integer;
    bool utf8_safe = call->arguments[2].kind == VALUE_EMPTY || call->arguments[2].boolean;
    struct slice marker = value_as_string(&call->arguments[3]);

    call->unchanged = true;
    VECTOR_FOR_EACH (pair, *call->map) {
        struct slice text = value_as_string(&pair->value);

        if (text.len > limit) {
            struct buffer cut = ottl_begin_string(call->pass);
            size_t len = limit - marker.len;

            buffer_append(&cut, utf8_safe
                                    ? utf8_head(text, len)
                                    : utf8_repair(&call->pass->scratch, slice_head(text, len)));
            buffer_append(&cut, marker);
            pair->value = ottl_end_string(call->pass, &cut);
            call->unchanged = false;
        }
    }
    return true;
}

static const char *check_function(const struct ottl_node *argument)
{
    if (argument == NULL) {
        return NULL;
    }
    const struct ottl_parameter *parameters = argument->function->parameters;

    return parameters[1].name != NULL || parameters[0].kind > VALUE_STRING
               ? "the function must take one string, as SHA256 does"
               : NULL;
}

static const char *check_replace_pattern(struct ottl_node *const *arguments)
{
    return check_function(arguments[3]);
}

static bool replace_pattern(struct ottl_call *call)
{
    call->result = call->arguments[0];
    call->unchanged = true;
    return call->result.kind != VALUE_STRING ||
           ottl_replace(call, &call->arguments[2], &call->result.string);
}

static bool replace_match(struct ottl_call *call)
{
    const struct value *target = &call->arguments[0];

    call->unchanged = target->kind != VALUE_STRING || !ottl_matches(call, target->string);
    call->result = call->arguments[2];
    return call->unchanged || call->function == NULL ||
           ottl_apply_function(call, &call->arguments[4], &call->result);
}

static const char *check_replace_all_patterns(struct ottl_node *const *arguments)
{
    return check_function(arguments[4]);
}

/* Of keys that become the same, the last one's value stays. */
static bool replace_all_patterns(struct ottl_call *call)
{
    bool in_keys = slice_is(call->arguments[1].string, "key");
    struct ottl_map_builder replaced = ottl_begin_map(call->pass);

    call->unchanged = true;
    VECTOR_FOR_EACH (pair, *call->map) {
        struct key_value copy = *pair;

        if ((in_keys || copy.value.kind == VALUE_STRING) &&
            !ottl_replace(call, &call->arguments[3], in_keys ? &copy.key : &copy.value.string)) {
            return false;
        }
        ottl_map_put(&replaced, copy.key, copy.value);
    }
    *call->map = replaced.map;
    return true;
}

static bool route(struct ottl_call *call)
{
    call->unchanged = true;
    return true;
}

#define EDITED_MAP .name = "target", .type = PARAMETER_EDITED_MAP, .kind = VALUE_MAP
#define FUNCTION .name = "function", .type = PARAMETER_FUNCTION, .is_optional = true

const struct ottl_function ottl_route = {.name = "route", .run = route};

const struct ottl_function ottl_editors[] = {
    {.name = "set", .parameters = {{.name = "target", .type = PARAMETER_TARGET}, {ANY("value")}}},
    {.name = "delete_key",
     .run = delete_key,
     .parameters = {{EDITED_MAP}, {STRING("key")}},
     .conceals = true},
    {.name = "delete_matching_keys",
     .run = delete_matching_keys,
     .parameters = {{EDITED_MAP}, {PATTERN("pattern")}},
     .conceals = true},
    {.name = "keep_keys",
     .run = keep_keys,
     .parameters = {{EDITED_MAP}, {LIST("keys")}},
     .conceals = true},
    {.name = "keep_matching_keys",
     .run = keep_matching_keys,
     .parameters = {{EDITED_MAP}, {PATTERN("pattern")}},
     .conceals = true},
    {.name = "limit",
     .run = limit_keys,
     .parameters = {{EDITED_MAP},
                    {INTEGER("limit"), .is_literal = true},
                    {LIST("priority_keys"), .is_literal = true}},
     .check = check_limit,
     .conceals = true},
    {.name = "merge_maps",
     .run = merge_maps,
     .parameters = {{EDITED_MAP},
                    {.name = "source", .kind = VALUE_MAP},
                    {CHOICE("strategy", "insert", "update", "upsert")}}},
    {.name = "truncate_all",
     .run = truncate_all,
     .parameters = {{EDITED_MAP},
                    {INTEGER("limit"), .is_literal = true},
                    {FLAG("utf8_safe")},
                    {STRING("truncation_marker"), .is_literal = true, .is_optional = true}},
     .check = check_truncate_all},
    {.name = "replace_pattern",
     .run = replace_pattern,
     .parameters = {{.name = "target", .type = PARAMETER_EDITED},
                    {PATTERN("regex_pattern")},
                    {STRING("replacement")},
                    {FUNCTION},
                    {STRING("replacement_format"), .is_optional = true}},
     .check = check_replace_pattern,
     .conceals = true},
    {.name = "replace_match",
     .run = replace_match,
     .parameters = {{.name = "target", .type = PARAMETER_EDITED},
                    {PATTERN("pattern"), .is_glob = true},
                    {STRING("replacement")},
                    {FUNCTION},
                    {STRING("replacement_format"), .is_optional = true}},
     .check = check_replace_pattern,
     .conceals = true},
    {.name = "replace_all_patterns",
     .run = replace_all_patterns,
     .parameters = {{EDITED_MAP},
                    {CHOICE("mode", "key", "value")},
                    {PATTERN("regex_pattern")},
                    {STRING("replacement")},
                    {FUNCTION},
                    {STRING("replacement_format"), .is_optional = true}},
     .check = check_replace_all_patterns,
     .conceals = true},
    {0},
};
