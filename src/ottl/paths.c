#include "ottl/paths.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/utf8.h"
#include "ottl/values.h"
#include "profile/compact/cache.h"
#include "transform/attributes.h"

#define FIELD(its_context, type, path, member, its_kind, its_source)          \
    {                                                                         \
        .name = #type "." path, .context = (its_context), .kind = (its_kind), \
        .source = (its_source), .offset = offsetof(struct type, member)       \
    }
#define RESOURCE(...) FIELD(OTTL_RESOURCE, resource, __VA_ARGS__)
#define SCOPE(...) FIELD(OTTL_SCOPE, scope, __VA_ARGS__)
#define PROFILE(...) FIELD(OTTL_PROFILE, profile, __VA_ARGS__)

const struct ottl_field ottl_fields[] = {
    RESOURCE("attributes", attributes, VALUE_MAP, SOURCE_KEY_VALUES),
    RESOURCE("dropped_attributes_count", dropped_attributes, VALUE_INT, SOURCE_U32),
    RESOURCE("schema_url", schema_url, VALUE_STRING, SOURCE_SLICE),
    SCOPE("name", name, VALUE_STRING, SOURCE_SLICE),
    SCOPE("version", version, VALUE_STRING, SOURCE_SLICE),
    SCOPE("attributes", attributes, VALUE_MAP, SOURCE_KEY_VALUES),
    SCOPE("dropped_attributes_count", dropped_attributes, VALUE_INT, SOURCE_U32),
    SCOPE("schema_url", schema_url, VALUE_STRING, SOURCE_SLICE),
    PROFILE("attributes", attributes, VALUE_MAP, SOURCE_ATTRIBUTE_TABLE),
    PROFILE("attribute_indices", attributes, VALUE_ARRAY, SOURCE_INDICES),
    PROFILE("dropped_attributes_count", dropped_attributes, VALUE_INT, SOURCE_U32),
    PROFILE("sample", samples.len, VALUE_SAMPLES, SOURCE_SAMPLES),
    PROFILE("sample_type.type", sample_type.type, VALUE_STRING, SOURCE_STRING_TABLE),
    PROFILE("sample_type.unit", sample_type.unit, VALUE_STRING, SOURCE_STRING_TABLE),
    PROFILE("period_type.type", period_type.type, VALUE_STRING, SOURCE_STRING_TABLE),
    PROFILE("period_type.unit", period_type.unit, VALUE_STRING, SOURCE_STRING_TABLE),
    PROFILE("period", period, VALUE_INT, SOURCE_I64),
    PROFILE("time_unix_nano", time, VALUE_INT, SOURCE_U64),
    PROFILE("time", time, VALUE_TIME, SOURCE_U64),
    PROFILE("duration_unix_nano", duration, VALUE_INT, SOURCE_U64),
    PROFILE("duration", duration, VALUE_INT, SOURCE_U64),
    PROFILE("profile_id", id, VALUE_BYTES, SOURCE_ID),
    PROFILE("profile_id.string", id, VALUE_STRING, SOURCE_ID),
    PROFILE("original_payload", payload, VALUE_BYTES, SOURCE_SLICE),
    PROFILE("original_payload_format", payload_format, VALUE_STRING, SOURCE_SLICE),
    {.name = "resource.cache", .context = OTTL_RESOURCE, .kind = VALUE_MAP, .source = SOURCE_CACHE},
    {.name = "scope.cache", .context = OTTL_SCOPE, .kind = VALUE_MAP, .source = SOURCE_CACHE},
    {.name = "profile.cache", .context = OTTL_PROFILE, .kind = VALUE_MAP, .source = SOURCE_CACHE},
    {.name = "otelcol.client.addr", .kind = VALUE_STRING, .source = SOURCE_ADDRESS},
    {.name = "otelcol.client.metadata", .kind = VALUE_MAP, .source = SOURCE_HEADERS},
    {.name = "otelcol.grpc.metadata", .kind = VALUE_MAP, .source = SOURCE_HEADERS},
    {.name = "otelcol.client.auth.attributes", .kind = VALUE_MAP, .source = SOURCE_NOTHING},
    {.name = "request", .kind = VALUE_MAP, .source = SOURCE_FIRST_HEADERS},
    {0},
};

static bool is_changed_in_place(const struct ottl_field *field)
{
    return field->source == SOURCE_KEY_VALUES || field->source == SOURCE_CACHE;
}

struct key_values *ottl_path_own_map(struct ottl_pass *pass, const struct ottl_node *path)
{
    return is_changed_in_place(path->field) && path->indexes.len == 0
               ? ottl_member(pass, path->field)
               : NULL;
}

void ottl_path_drop_empty_key(struct ottl_pass *pass, const struct ottl_node *path)
{
    struct key_values *attributes = ottl_member(pass, path->field);

    KEEP_IF(pair, *attributes, pair->key.len > 0);
}

/* An attribute that has not changed keeps its entry, and so its unit. */
static struct indices map_as_attributes(struct ottl_pass *pass, struct key_values map,
                                        struct indices former)
{
    struct profiles *profiles = pass->profiles;
    struct text_set keys = {.arena = &pass->scratch};
    VECTOR(uint32_t) list = {0};

    VECTOR_FOR_EACH (index, former) {
        text_set_add(&keys, attribute_key(profiles, *index));
    }
    VECTOR_FOR_EACH (pair, map) {
        uint32_t at = text_set_find(&keys, pair->key);
        uint32_t index = at < former.len ? former.at[at] : 0;

        if (index == 0 ||
            !value_equal(&profiles->dictionary.attributes.at[index].value, &pair->value)) {
            index = attributes_add(profiles, pair->key, pair->value);
        }
        if (index != 0) {
            (void)VECTOR_APPEND(profiles->arena, &list, index);
        }
    }
    return (struct indices){.at = list.at, .len = list.len};
}

static struct values indices_as_list(struct arena *arena, struct indices indices)
{
    struct values list = {0};

    VECTOR_FOR_EACH (index, indices) {
        (void)VECTOR_APPEND(arena, &list, value_int(*index));
    }
    return list;
}

/* Each name with the list of its values, or with only the first. */
static struct key_values headers_as_map(struct ottl_pass *pass, bool only_first)
{
    struct ottl_map_builder headers = ottl_begin_map(pass);

    VECTOR_FOR_EACH (header, pass->metadata) {
        uint32_t at = text_set_find(&headers.keys, header->key);
        bool is_known = at < headers.map.len;
        struct value list =
            is_known ? headers.map.at[at].value : (struct value){.kind = VALUE_ARRAY};

        if (only_first && !is_known) {
            ottl_map_put(&headers, header->key, header->value);
        } else if (!only_first && VECTOR_APPEND(headers.arena, &list.array, header->value)) {
            ottl_map_put(&headers, header->key, list);
        }
    }
    return headers.map;
}

/* As in the Collector, a missing id is 16 zeros, or the empty string. */
static struct slice id_as(struct arena *arena, struct slice id, enum value_kind kind)
{
    static const uint8_t zeros[PROFILE_ID_LEN];

    if (kind == VALUE_STRING) {
        return value_text(arena, &(struct value){.kind = VALUE_BYTES, .string = id});
    }
    return id.len > 0 ? id : slice_of(zeros, sizeof zeros);
}

ALWAYS_INLINE struct value get_field(struct ottl_pass *pass, const struct ottl_field *field)
{
    struct arena *arena = pass->profiles->arena;
    const void *member = ottl_member(pass, field);
    struct value value = {.kind = field->kind};

    switch (field->source) {
    case SOURCE_KEY_VALUES:
    case SOURCE_CACHE:
        value.map = *(const struct key_values *)member;
        break;
    case SOURCE_ATTRIBUTE_TABLE:
        value.map = attributes_as_map(pass->profiles, *(const struct indices *)member);
        break;
    case SOURCE_SLICE:
        value.string = *(const struct slice *)member;
        break;
    case SOURCE_STRING_TABLE:
        value.string = profiles_string(pass->profiles, *(const uint32_t *)member);
        break;
    case SOURCE_U32:
    case SOURCE_SAMPLES:
        value.integer = *(const uint32_t *)member;
        break;
    case SOURCE_I64:
    case SOURCE_U64:
        value.integer = *(const int64_t *)member;
        break;
    case SOURCE_ID:
        value.string = id_as(arena, *(const struct slice *)member, field->kind);
        break;
    case SOURCE_INDICES:
        value.array = indices_as_list(arena, *(const struct indices *)member);
        break;
    case SOURCE_ADDRESS:
        /* A sender may be a file, whose path is any bytes. */
        value.string = utf8_repair(arena, pass->client_address);
        break;
    case SOURCE_HEADERS:
    case SOURCE_FIRST_HEADERS:
        value.map = headers_as_map(pass, field->source == SOURCE_FIRST_HEADERS);
        break;
    case SOURCE_NOTHING:
        value.map = (struct key_values){0};
        break;
    }
    return value;
}

static bool set_id(struct ottl_pass *pass, struct slice *id, const struct value *value)
{
    uint8_t bytes[PROFILE_ID_LEN];
    struct slice read = value->string;

    if (value->kind == VALUE_STRING) {
        read = slice_of(bytes, hex_decode(read, bytes, sizeof bytes) ? sizeof bytes : 0);
    }
    if (read.len != PROFILE_ID_LEN || slice_all_zero(read)) {
        return ottl_fail(pass, "a profile id has %d bytes, not all zero", PROFILE_ID_LEN);
    }
    *id = arena_copy(pass->profiles->arena, read);
    return true;
}

static bool set_field(struct ottl_pass *pass, const struct ottl_field *field, struct value value)
{
    void *member = ottl_member(pass, field);

    if (value.kind != field->kind) {
        return ottl_fail(pass, "%s takes %s, not %s", field->name, ottl_kind_name(field->kind),
                         ottl_kind_name(value.kind));
    }
    if ((field->source == SOURCE_U64 && value.integer < 0) ||
        (field->source == SOURCE_U32 && (uint64_t)value.integer > UINT32_MAX)) {
        return ottl_fail(pass, "the number is out of range for %s", field->name);
    }
    switch (field->source) {
    case SOURCE_ATTRIBUTE_TABLE:
        *(struct indices *)member = map_as_attributes(pass, value.map, *(struct indices *)member);
        return true;
    case SOURCE_SLICE:
        *(struct slice *)member = value.string;
        return true;
    case SOURCE_STRING_TABLE:
        *(uint32_t *)member =
            value.string.len > 0 ? compact_cache_add_string(pass->profiles, value.string) : 0;
        return true;
    case SOURCE_U32:
        *(uint32_t *)member = (uint32_t)value.integer;
        return true;
    case SOURCE_I64:
    case SOURCE_U64:
        *(int64_t *)member = value.integer;
        return true;
    case SOURCE_ID:
        return set_id(pass, member, &value);
    default:
        *(struct key_values *)member = ottl_copy_map(pass, value.map);
        return true;
    }
}

static bool check_index(struct ottl_pass *pass, const struct value *container,
                        const struct value *index)
{
    if (container->kind == VALUE_MAP && index->kind == VALUE_STRING) {
        return true;
    }
    if (container->kind != VALUE_ARRAY || index->kind != VALUE_INT) {
        return ottl_fail(pass, "cannot index %s with %s", ottl_kind_name(container->kind),
                         ottl_kind_name(index->kind));
    }
    return (uint64_t)index->integer < container->array.len ||
           ottl_fail(pass, "the index is outside a list of %" PRIu32, container->array.len);
}

/* The names of headers are compared without regard to case. */
static const struct value *find_key(struct ottl_pass *pass, const struct ottl_node *node,
                                    const struct key_values *map, struct slice key)
{
    if (node->field == NULL || node->field->context != OTTL_NO_CONTEXT) {
        ottl_count_visits(pass, map->len, VISIT_KEY);
        return key_values_find(map, key);
    }
    const char *name = arena_string(&pass->scratch, key);

    VECTOR_FOR_EACH (header, *map) {
        if (slice_is_nocase(header->key, name)) {
            return &header->value;
        }
    }
    return NULL;
}

bool ottl_apply_indexes(struct ottl_pass *pass, const struct ottl_node *node, struct value *value)
{
    VECTOR_FOR_EACH (expression, node->indexes) {
        struct value index;

        if (!ottl_evaluate(pass, *expression, &index) || !check_index(pass, value, &index)) {
            return false;
        }
        const struct value *member = value->kind == VALUE_MAP
                                         ? find_key(pass, node, &value->map, index.string)
                                         : &value->array.at[index.integer];
        if (member == NULL) {
            *value = (struct value){0};
            return true;
        }
        *value = *member;
    }
    return true;
}

bool ottl_path_get(struct ottl_pass *pass, const struct ottl_node *path, struct value *value)
{
    *value = get_field(pass, path->field);
    if (path->indexes.len > 0 && !ottl_apply_indexes(pass, path, value)) {
        return false;
    }
    if (path->is_borrowed) {
        return true;
    }
    ottl_count_value(pass, value);
    if (ottl_path_own_map(pass, path) != NULL) {
        value->map = ottl_copy_map(pass, value->map);
    }
    return true;
}

static bool check_members(struct ottl_pass *pass, const struct value *value, uint32_t depth,
                          uint32_t *count)
{
    bool is_list = value->kind == VALUE_ARRAY;
    bool is_container = is_list || value->kind == VALUE_MAP;

    if (value->kind > VALUE_BYTES) {
        return ottl_fail(pass, "an attribute cannot hold %s", ottl_kind_name(value->kind));
    }
    if (++*count > OTTL_MAX_VALUES || (is_container && depth > VALUE_MAX_DEPTH)) {
        return ottl_fail(pass, "a value may have %d members and nest %d deep", OTTL_MAX_VALUES,
                         VALUE_MAX_DEPTH);
    }
    for (uint32_t i = 0; is_container && i < (is_list ? value->array.len : value->map.len); i++) {
        if (!check_members(pass, is_list ? &value->array.at[i] : &value->map.at[i].value, depth + 1,
                           count)) {
            return false;
        }
    }
    return true;
}

bool ottl_check_storable(struct ottl_pass *pass, const struct value *value, uint32_t depth)
{
    uint32_t count = 0;

    return check_members(pass, value, depth, &count);
}

/* Makes `container` a list or map of its own. Nil becomes the smallest that has this index. */
static bool unshare(struct ottl_pass *pass, struct value *container, const struct value *index)
{
    struct arena *arena = pass->profiles->arena;
    struct values *list = &container->array;

    if (container->kind == VALUE_MAP) {
        container->map = ottl_copy_map(pass, container->map);
    } else if (container->kind == VALUE_ARRAY && list->len > 0) {
        list->at = arena_duplicate(arena, list->at, list->len * sizeof *list->at);
        list->cap = list->len;
    } else if (container->kind == VALUE_EMPTY && index->kind == VALUE_STRING) {
        *container = value_map((struct key_values){0});
    } else if (container->kind == VALUE_EMPTY && index->kind == VALUE_INT &&
               (uint64_t)index->integer < OTTL_MAX_VALUES) {
        container->kind = VALUE_ARRAY;
        list->cap = list->len = (uint32_t)index->integer + 1;
        list->at = ARENA_ZEROED(arena, struct value, list->len);
    }
    return ottl_check_memory(pass);
}

/* Stores `value` at the path's indexes from `position` on. A failure changes nothing shared. */
static bool set_member(struct ottl_pass *pass, const struct ottl_node *path, uint32_t position,
                       struct value *container, struct value value)
{
    struct value index;

    if (position == path->indexes.len) {
        *container = value;
        return true;
    }
    if (!ottl_evaluate(pass, path->indexes.at[position], &index) ||
        (position > 0 && !unshare(pass, container, &index)) ||
        !check_index(pass, container, &index)) {
        return false;
    }
    if (container->kind == VALUE_ARRAY) {
        return set_member(pass, path, position + 1, &container->array.at[index.integer], value);
    }
    ottl_count_visits(pass, container->map.len, VISIT_KEY);
    const struct value *found = key_values_find(&container->map, index.string);
    struct value member = found != NULL ? *found : (struct value){0};

    if (!set_member(pass, path, position + 1, &member, value)) {
        return false;
    }
    key_values_set(pass->profiles->arena, &container->map, index.string, member);
    return true;
}

bool ottl_path_set(struct ottl_pass *pass, const struct ottl_node *path, struct value value)
{
    const struct ottl_field *field = path->field;

    if (path->indexes.len == 0) {
        return set_field(pass, field, value);
    }
    struct value whole = get_field(pass, field);

    if (!set_member(pass, path, 0, &whole, value)) {
        return false;
    }
    if (!is_changed_in_place(field)) {
        return set_field(pass, field, whole);
    }
    *(struct key_values *)ottl_member(pass, field) = whole.map;
    return true;
}
