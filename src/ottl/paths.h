/* Reads and writes what a path names in the item that a pass is at.
 *
 * The attributes of a resource or scope, and the cache, are changed in place. Every value in them
 * may be shared, so a nested list or map is copied before it is changed. */
#ifndef OTTL_PATHS_H
#define OTTL_PATHS_H

#include "ottl/visits.h"

/* How a field is kept. */
enum ottl_source {
    SOURCE_KEY_VALUES,
    SOURCE_CACHE,
    SOURCE_ATTRIBUTE_TABLE,
    SOURCE_SLICE,
    SOURCE_STRING_TABLE,
    SOURCE_U32,
    SOURCE_I64,
    SOURCE_U64,
    SOURCE_ID,
    /* Those from here on are read-only. */
    SOURCE_INDICES,
    SOURCE_SAMPLES,
    SOURCE_ADDRESS,
    SOURCE_HEADERS,
    SOURCE_FIRST_HEADERS,
    SOURCE_NOTHING,
};

struct ottl_field {
    const char *name;
    enum ottl_context context;
    enum value_kind kind;
    enum ottl_source source;
    size_t offset; /* In the struct of its context. */
};

/* Ends with an entry of zeros. */
extern const struct ottl_field ottl_fields[];

static inline bool ottl_field_has_attributes(const struct ottl_field *field)
{
    return field->source <= SOURCE_ATTRIBUTE_TABLE;
}

static inline bool ottl_field_is_writable(const struct ottl_field *field)
{
    return field->source < SOURCE_INDICES;
}

/* The field in the item that the pass is at. */
static inline void *ottl_member(struct ottl_pass *pass, const struct ottl_field *field)
{
    if (field->source == SOURCE_CACHE) {
        return &pass->cache;
    }
    char *item = field->context == OTTL_RESOURCE  ? (char *)pass->resource
                 : field->context == OTTL_PROFILE ? (char *)pass->profile
                 : field->context == OTTL_SCOPE   ? (char *)pass->scope
                                                  : (char *)pass;
    return item + field->offset;
}

/* Replaces `value` with its member at the node's indexes. A missing key gives nil. */
MUST_CHECK bool ottl_apply_indexes(struct ottl_pass *pass, const struct ottl_node *node,
                                   struct value *value);

/* Later writes do not change the result, unless the path is borrowed. */
MUST_CHECK bool ottl_path_get(struct ottl_pass *pass, const struct ottl_node *path,
                              struct value *value);

/* Creates the maps and lists on the way that are missing. */
MUST_CHECK bool ottl_path_set(struct ottl_pass *pass, const struct ottl_node *path,
                              struct value value);

/* The model's or the cache's own map, if the path names a whole one that is changed in place. */
struct key_values *ottl_path_own_map(struct ottl_pass *pass, const struct ottl_node *path);

/* Whether an attribute can hold the value at a path of `depth` indexes. */
MUST_CHECK bool ottl_check_storable(struct ottl_pass *pass, const struct value *value,
                                    uint32_t depth);

/* OTLP has no attribute without a key. `path` starts at a field of SOURCE_KEY_VALUES. */
void ottl_path_drop_empty_key(struct ottl_pass *pass, const struct ottl_node *path);

#endif
