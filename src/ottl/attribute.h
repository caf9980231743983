/* Reads and writes a path that has a `key`, such as `resource.attributes["host.name"]`. Most paths
 * are of that kind, so they go straight to their attribute. */
#ifndef OTTL_ATTRIBUTE_H
#define OTTL_ATTRIBUTE_H

#include "ottl/paths.h"

/* For a field of SOURCE_ATTRIBUTE_TABLE. */
struct value ottl_table_attribute_get(struct ottl_pass *pass, const struct ottl_node *path);
void ottl_table_attribute_set(struct ottl_pass *pass, const struct ottl_node *path,
                              const struct value *value);

ALWAYS_INLINE struct value *ottl_find_attribute(struct ottl_pass *pass, struct key_values *map,
                                                struct slice key)
{
    ottl_count_visits(pass, map->len, VISIT_KEY);
    VECTOR_FOR_EACH (pair, *map) {
        if (slice_equal(pair->key, key)) {
            return &pair->value;
        }
    }
    return NULL;
}

/* A missing key gives nil. */
ALWAYS_INLINE struct value ottl_attribute_get(struct ottl_pass *pass, const struct ottl_node *path)
{
    if (path->field->source == SOURCE_ATTRIBUTE_TABLE) {
        return ottl_table_attribute_get(pass, path);
    }
    const struct value *found =
        ottl_find_attribute(pass, ottl_member(pass, path->field), path->key);

    return found != NULL ? *found : (struct value){0};
}

/* The value must be storable. */
ALWAYS_INLINE void ottl_attribute_set(struct ottl_pass *pass, const struct ottl_node *path,
                                      const struct value *value)
{
    if (path->field->source == SOURCE_ATTRIBUTE_TABLE) {
        ottl_table_attribute_set(pass, path, value);
        return;
    }
    struct key_values *map = ottl_member(pass, path->field);
    struct value *found = ottl_find_attribute(pass, map, path->key);

    if (found != NULL) {
        *found = *value;
    } else if (VECTOR_RESERVE(pass->profiles->arena, map, 1U)) {
        map->at[map->len++] = (struct key_value){.key = path->key, .value = *value};
    }
}

#endif
