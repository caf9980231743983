#include "ottl/attribute.h"

#include "transform/attributes.h"

enum { RECENT_ENTRIES = 8 };

struct value ottl_table_attribute_get(struct ottl_pass *pass, const struct ottl_node *path)
{
    const struct value *found =
        profiles_find_attribute(pass->profiles, pass->profile->attributes, path->key);

    return found != NULL ? *found : (struct value){0};
}

/* A statement gives most profiles one of a few values. Using the table's latest entries again
 * leaves compaction no duplicates, for which it would have to renumber every sample. */
static uint32_t entry_for(struct profiles *profiles, struct slice key, const struct value *value)
{
    const struct attribute *table = profiles->dictionary.attributes.at;
    uint32_t len = profiles->dictionary.attributes.len;
    uint32_t known_key = 0;

    for (uint32_t i = len - 1; i > 0 && len - i <= RECENT_ENTRIES; i--) {
        if (table[i].unit != 0 || !slice_equal(attribute_key(profiles, i), key)) {
            continue;
        }
        if (value_equal(&table[i].value, value)) {
            return i;
        }
        known_key = table[i].key;
    }
    return known_key != 0 ? profiles_add_attribute(
                                profiles, (struct attribute){.key = known_key, .value = *value})
                          : attributes_add(profiles, key, *value);
}

/* An attribute that does not change keeps its entry, and so its unit. */
void ottl_table_attribute_set(struct ottl_pass *pass, const struct ottl_node *path,
                              const struct value *value)
{
    struct profiles *profiles = pass->profiles;
    struct indices *list = &pass->profile->attributes;
    const struct value *former = profiles_find_attribute(profiles, *list, path->key);

    if (former == NULL) {
        *list = indices_append(profiles->arena, *list, entry_for(profiles, path->key, value));
    } else if (!value_equal(former, value)) {
        *list = attributes_set(profiles, *list, entry_for(profiles, path->key, value));
    }
}
