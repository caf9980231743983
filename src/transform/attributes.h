/* Reads and edits single attributes, for enrichment and the presets. */
#ifndef TRANSFORM_ATTRIBUTES_H
#define TRANSFORM_ATTRIBUTES_H

#include "profile/model.h"

/* Appends an attribute to the table and returns its index. Bytes are not copied. */
uint32_t attributes_add(struct profiles *profiles, struct slice key, struct value value);

/* A new list in which `attribute` takes the place of any with the same key, or else is last. */
struct indices attributes_set(struct profiles *profiles, struct indices list, uint32_t attribute);

/* A string's text; empty if the key is absent or holds another kind of value. */
static inline struct slice resource_text(const struct resource *resource, const char *key)
{
    return value_as_string(key_values_find(&resource->attributes, slice_from_string(key)));
}

static inline struct slice attribute_key(const struct profiles *profiles, uint32_t attribute)
{
    return profiles_string(profiles, profiles->dictionary.attributes.at[attribute].key);
}

/* The pairs are in the model's arena. Bytes are not copied. */
static inline struct key_values attributes_as_map(const struct profiles *profiles,
                                                  struct indices list)
{
    struct key_values map = {0};

    VECTOR_FOR_EACH (index, list) {
        struct key_value pair = {.key = attribute_key(profiles, *index),
                                 .value = profiles->dictionary.attributes.at[*index].value};
        (void)VECTOR_APPEND(profiles->arena, &map, pair);
    }
    return map;
}

/* Whether a value says nothing: NULL, unset or the empty string. */
static inline bool value_is_blank(const struct value *value)
{
    return value == NULL || value->kind == VALUE_EMPTY ||
           (value->kind == VALUE_STRING && value->string.len == 0);
}

#endif
