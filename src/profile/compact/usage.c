#include "profile/compact/usage.h"

#include "profile/compact/cache.h"

static void mark_list(bool *restrict used, struct indices list)
{
    for (uint32_t i = 0; i < list.len; i++) {
        used[list.at[i]] = true;
    }
}

static void mark_profile(struct usage *usage, const struct profile *profile)
{
    bool *strings = usage->of[TABLE_STRINGS];

    strings[profile->sample_type.type] = strings[profile->sample_type.unit] = true;
    strings[profile->period_type.type] = strings[profile->period_type.unit] = true;
    mark_list(usage->of[TABLE_ATTRIBUTES], profile->attributes);
    VECTOR_FOR_EACH (sample, profile->samples) {
        usage->of[TABLE_STACKS][sample->stack] = true;
        usage->of[TABLE_LINKS][sample->link] = true;
        mark_list(usage->of[TABLE_ATTRIBUTES], sample->attributes);
    }
}

struct frame_marker {
    bool *used; /* By location. */
    uint32_t len;
    uint32_t marked; /* All locations before this one are marked. */
    struct arena *scratch;
    struct index_list room;
};

static void mark_all_frames(struct frame_marker *marker, struct stack stack)
{
    bool *used = marker->used;

    mark_list(used, stack_unpack(stack, marker->scratch, &marker->room));
    const bool *gap = memchr(used + marker->marked, false, marker->len - marker->marked);

    marker->marked = gap != NULL ? (uint32_t)(gap - used) : marker->len;
}

/* Producers number locations as they meet them. So most stacks bring none that is new, and the
 * others bring the next few, near their leaf: the rest need not be read. */
static void mark_stack(struct frame_marker *marker, struct stack stack)
{
    struct stack rest = stack;

    for (uint32_t frame; stack.highest >= marker->marked && stack_take_leaf(&rest, &frame);) {
        if (frame > marker->marked) {
            mark_all_frames(marker, stack);
            return;
        }
        marker->used[frame] = true;
        marker->marked += frame == marker->marked;
    }
}

static void mark_locations(struct usage *usage, const struct profiles *profiles,
                           struct arena *scratch)
{
    const struct dictionary *dictionary = &profiles->dictionary;
    struct frame_marker marker = {.used = usage->of[TABLE_LOCATIONS],
                                  .len = dictionary->locations.len,
                                  .marked = 1,
                                  .scratch = scratch};
    uint32_t first = 1;

    /* The cached stacks used every cached location. */
    if (compact_cache_holds(profiles->cache, TABLE_STACKS, dictionary->stacks.at,
                            dictionary->stacks.len, usage->of[TABLE_STACKS])) {
        marker.marked = MIN(profiles->cache->of[TABLE_LOCATIONS].len, marker.len);
        memset(marker.used, true, marker.marked);
        first = profiles->cache->of[TABLE_STACKS].len;
    }
    for (uint32_t i = first; i < dictionary->stacks.len; i++) {
        /* The few stacks that must be read have left the cache by now. */
        const struct stack *ahead = &dictionary->stacks.at[MIN(i + 16, dictionary->stacks.len - 1)];

        __builtin_prefetch(ahead->packed);
        if (usage->of[TABLE_STACKS][i]) {
            mark_stack(&marker, dictionary->stacks.at[i]);
        }
    }
}

static void mark_from_locations(struct usage *usage, const struct dictionary *dictionary)
{
    for (uint32_t i = 1; i < dictionary->locations.len; i++) {
        const struct location *location = &dictionary->locations.at[i];
        if (!usage->of[TABLE_LOCATIONS][i]) {
            continue;
        }
        usage->of[TABLE_MAPPINGS][location->mapping] = true;
        mark_list(usage->of[TABLE_ATTRIBUTES], location->attributes);
        VECTOR_FOR_EACH (line, location->lines) {
            usage->of[TABLE_FUNCTIONS][line->function] = true;
        }
    }
}

static void mark_names(struct usage *usage, const struct dictionary *dictionary)
{
    bool *strings = usage->of[TABLE_STRINGS];

    for (uint32_t i = 1; i < dictionary->functions.len; i++) {
        const struct function *function = &dictionary->functions.at[i];
        if (usage->of[TABLE_FUNCTIONS][i]) {
            strings[function->name] = strings[function->system_name] = true;
            strings[function->filename] = true;
        }
    }
    for (uint32_t i = 1; i < dictionary->mappings.len; i++) {
        if (usage->of[TABLE_MAPPINGS][i]) {
            strings[dictionary->mappings.at[i].filename] = true;
            mark_list(usage->of[TABLE_ATTRIBUTES], dictionary->mappings.at[i].attributes);
        }
    }
    for (uint32_t i = 1; i < dictionary->attributes.len; i++) {
        const struct attribute *attribute = &dictionary->attributes.at[i];
        if (usage->of[TABLE_ATTRIBUTES][i]) {
            strings[attribute->key] = strings[attribute->unit] = true;
        }
    }
}

bool usage_mark(struct usage *usage, const struct profiles *profiles, struct arena *scratch)
{
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        usage->of[table] =
            ARENA_ZEROED(scratch, bool, dictionary_len(&profiles->dictionary, table));
        if (usage->of[table] == NULL) {
            return false;
        }
        usage->of[table][0] = true;
    }
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        mark_profile(usage, at.profile);
    }
    mark_locations(usage, profiles, scratch);
    mark_from_locations(usage, &profiles->dictionary);
    mark_names(usage, &profiles->dictionary);
    return scratch->failure == STATUS_OK;
}
