#include "profile/compact/cache.h"

#include "base/hash.h"

bool compact_cache_holds(const struct compact_cache *cache, enum table table, const void *entries,
                         uint32_t len, const bool *used)
{
    const struct compact_cache_table *old = cache != NULL ? &cache->of[table] : NULL;

    return old != NULL && len >= old->len && memchr(used, false, old->len) == NULL &&
           hash_bytes(slice_of(entries, old->size)) == old->hash;
}

struct text_probe {
    const struct profiles *profiles;
    struct slice text;
};

/* The table may have changed since it was cached. */
static bool has_text(const void *sought, uint32_t index)
{
    const struct text_probe *probe = sought;

    return index < probe->profiles->dictionary.strings.len &&
           slice_equal(profiles_string(probe->profiles, index), probe->text);
}

uint32_t compact_cache_add_string(struct profiles *profiles, struct slice text)
{
    struct text_probe probe = {.profiles = profiles, .text = text};
    uint32_t index = profiles->cache != NULL
                         ? index_set_find(&profiles->cache->of[TABLE_STRINGS].set, hash_bytes(text),
                                          has_text, &probe)
                         : INDEX_NONE;

    return index != INDEX_NONE ? index : profiles_add_string(profiles, text);
}
