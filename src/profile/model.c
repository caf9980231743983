#include "profile/model.h"

#include "base/number.h"
#include "base/text.h"

/* Gives a vector, which is a bitwise copy of another, elements of its own. */
#define UNSHARE(arena, vector)                                                                  \
    ((vector)->at = arena_duplicate(arena, (vector)->at, (vector)->len * sizeof *(vector)->at), \
     (vector)->cap = (vector)->len = (vector)->at != NULL ? (vector)->len : 0)

#define ADD(profiles, table, entry)                                         \
    (VECTOR_APPEND((profiles)->arena, &(profiles)->dictionary.table, entry) \
         ? (profiles)->dictionary.table.len - 1                             \
         : 0)

static const uint8_t zeros[TRACE_ID_LEN];
const struct link link_of_zeros = {.trace_id = {.data = zeros, .len = TRACE_ID_LEN},
                                   .span_id = {.data = zeros, .len = SPAN_ID_LEN}};

const char *const table_names[TABLE_COUNT] = {"mapping_table", "location_table", "function_table",
                                              "link_table",    "string_table",   "attribute_table",
                                              "stack_table"};

uint32_t dictionary_len(const struct dictionary *dictionary, enum table table)
{
    const uint32_t lens[TABLE_COUNT] = {dictionary->mappings.len,  dictionary->locations.len,
                                        dictionary->functions.len, dictionary->links.len,
                                        dictionary->strings.len,   dictionary->attributes.len,
                                        dictionary->stacks.len};
    return lens[table];
}

enum status profiles_init(struct profiles *profiles, struct arena *arena, struct error *err)
{
    *profiles = (struct profiles){.arena = arena, .revision = REVISION_CURRENT};
    profiles_add_string(profiles, (struct slice){0});
    profiles_add_mapping(profiles, (struct mapping){0});
    profiles_add_function(profiles, (struct function){0});
    profiles_add_location(profiles, (struct location){0});
    profiles_add_link(profiles, (struct link){0});
    profiles_add_attribute(profiles, (struct attribute){0});
    profiles_add_stack(profiles, (struct stack){0});
    return arena_check(arena, err);
}

static void unshare_resource(struct arena *arena, struct resource *resource)
{
    UNSHARE(arena, &resource->attributes);
    UNSHARE(arena, &resource->entity_refs);
    UNSHARE(arena, &resource->scopes);
    VECTOR_FOR_EACH (scope, resource->scopes) {
        UNSHARE(arena, &scope->attributes);
        UNSHARE(arena, &scope->profiles);
        VECTOR_FOR_EACH (profile, scope->profiles) {
            UNSHARE(arena, &profile->samples);
        }
    }
}

enum status profiles_clone(struct profiles *clone, const struct profiles *source,
                           struct arena *arena, struct error *err)
{
    struct dictionary *dictionary = &clone->dictionary;

    *clone = *source;
    clone->arena = arena;
    UNSHARE(arena, &dictionary->mappings);
    UNSHARE(arena, &dictionary->locations);
    UNSHARE(arena, &dictionary->functions);
    UNSHARE(arena, &dictionary->links);
    UNSHARE(arena, &dictionary->strings);
    UNSHARE(arena, &dictionary->attributes);
    UNSHARE(arena, &dictionary->stacks);
    UNSHARE(arena, &clone->resources);
    VECTOR_FOR_EACH (resource, clone->resources) {
        unshare_resource(arena, resource);
    }
    return arena_check(arena, err);
}

enum status profiles_end_pass(const struct profiles *profiles, struct arena *scratch,
                              struct error *err)
{
    enum status status = arena_check(scratch, err);

    arena_deinit(scratch);
    return status != STATUS_OK ? status : arena_check(profiles->arena, err);
}

uint32_t profiles_add_string(struct profiles *profiles, struct slice string)
{
    return ADD(profiles, strings, string);
}

uint32_t profiles_add_mapping(struct profiles *profiles, struct mapping mapping)
{
    return ADD(profiles, mappings, mapping);
}

uint32_t profiles_add_function(struct profiles *profiles, struct function function)
{
    return ADD(profiles, functions, function);
}

uint32_t profiles_add_location(struct profiles *profiles, struct location location)
{
    return ADD(profiles, locations, location);
}

uint32_t profiles_add_link(struct profiles *profiles, struct link link)
{
    return ADD(profiles, links, link);
}

uint32_t profiles_add_attribute(struct profiles *profiles, struct attribute attribute)
{
    return ADD(profiles, attributes, attribute);
}

uint32_t profiles_add_stack(struct profiles *profiles, struct stack stack)
{
    return ADD(profiles, stacks, stack);
}

uint32_t profiles_add_frames(struct profiles *profiles, struct indices frames)
{
    return profiles_add_stack(profiles, stack_pack(profiles->arena, frames));
}

struct lines profiles_named_line(struct profiles *profiles, struct slice name)
{
    struct function function = {.name = profiles_add_string(profiles, name)};
    struct line line = {.function = profiles_add_function(profiles, function)};
    const struct line *copy = arena_duplicate(profiles->arena, &line, sizeof line);

    return (struct lines){.at = copy, .len = copy != NULL};
}

uint32_t profiles_add_named_location(struct profiles *profiles, struct slice name)
{
    return profiles_add_location(profiles,
                                 (struct location){.lines = profiles_named_line(profiles, name)});
}

struct slice link_read_id(struct arena *arena, struct slice id, size_t len, bool is_hex)
{
    size_t given = is_hex ? id.len / 2 : id.len;
    uint8_t *bytes =
        given == len || given == SPAN_ID_LEN ? ARENA_ZEROED(arena, uint8_t, len) : NULL;

    if (bytes == NULL || (is_hex && !hex_decode(id, bytes + len - given, given))) {
        return slice_of(NULL, 0);
    }
    if (!is_hex) {
        memcpy(bytes + len - given, id.data, given);
    }
    return slice_of(bytes, len);
}

struct indices indices_append(struct arena *arena, struct indices list, uint32_t index)
{
    uint32_t *longer = index != 0 ? ARENA_ARRAY(arena, uint32_t, (size_t)list.len + 1) : NULL;

    if (longer == NULL) {
        return list;
    }
    for (uint32_t i = 0; i < list.len; i++) {
        longer[i] = list.at[i];
    }
    longer[list.len] = index;
    return (struct indices){.at = longer, .len = list.len + 1};
}

const struct value *profiles_find_attribute(const struct profiles *profiles, struct indices list,
                                            struct slice key)
{
    VECTOR_FOR_EACH (index, list) {
        const struct attribute *attribute = &profiles->dictionary.attributes.at[*index];

        if (slice_equal(profiles_string(profiles, attribute->key), key)) {
            return &attribute->value;
        }
    }
    return NULL;
}

struct slice profiles_attribute_text(const struct profiles *profiles, struct indices list,
                                     const char *key)
{
    return value_as_string(profiles_find_attribute(profiles, list, slice_from_string(key)));
}

int64_t sample_weight(const struct sample *sample)
{
    int64_t sum = 0;

    VECTOR_FOR_EACH (value, sample->values) {
        sum = saturating_add(sum, *value);
    }
    return sample->values.len > 0 ? sum : sample->timestamps.len;
}

int64_t profile_weight(const struct profile *profile)
{
    int64_t sum = 0;

    VECTOR_FOR_EACH (sample, profile->samples) {
        sum = saturating_add(sum, sample_weight(sample));
    }
    return sum;
}

uint64_t profiles_sample_count(const struct profiles *profiles)
{
    uint64_t count = 0;

    VECTOR_FOR_EACH (resource, profiles->resources) {
        VECTOR_FOR_EACH (scope, resource->scopes) {
            VECTOR_FOR_EACH (profile, scope->profiles) {
                count += profile->samples.len;
            }
        }
    }
    return count;
}

struct time_range profiles_time_range(const struct profiles *profiles)
{
    struct time_range range = {0};

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (at.profile->time != 0) {
            range.start = range.start != 0 ? MIN(range.start, at.profile->time) : at.profile->time;
            range.end = MAX(range.end, saturating_add_u64(at.profile->time, at.profile->duration));
        }
    }
    return range;
}

/* A Profile is two pointers away from its resource. With more resources than the cache holds, a
 * pass would wait for each in turn. Unless this is inlined, gcc drops it as having no effect. */
ALWAYS_INLINE void prefetch_resources(const struct profiles *profiles, size_t index)
{
    enum { NEAR = 8, FAR = 16 };

    if (index + FAR >= profiles->resources.len) {
        return;
    }
    const struct resource *near = &profiles->resources.at[index + NEAR];
    const struct resource *far = &profiles->resources.at[index + FAR];

    if (far->scopes.len > 0) {
        __builtin_prefetch(&far->scopes.at->profiles.len);
    }
    if (near->scopes.len > 0 && near->scopes.at->profiles.len > 0) {
        __builtin_prefetch(&near->scopes.at->profiles.at->samples.len);
    }
}

bool profiles_next(const struct profiles *profiles, struct profile_cursor *cursor)
{
    if (cursor->profile != NULL) {
        cursor->profile_index++;
    }
    while (cursor->resource_index < profiles->resources.len) {
        cursor->resource = &profiles->resources.at[cursor->resource_index];
        while (cursor->scope_index < cursor->resource->scopes.len) {
            cursor->scope = &cursor->resource->scopes.at[cursor->scope_index];
            if (cursor->profile_index < cursor->scope->profiles.len) {
                cursor->profile = &cursor->scope->profiles.at[cursor->profile_index];
                return true;
            }
            cursor->scope_index++;
            cursor->profile_index = 0;
        }
        prefetch_resources(profiles, ++cursor->resource_index);
        cursor->scope_index = 0;
    }
    return false;
}

void profiles_add_scope(struct profiles *profiles, struct scope scope)
{
    struct resource *resource = VECTOR_PUSH(profiles->arena, &profiles->resources);

    if (resource != NULL) {
        (void)VECTOR_APPEND(profiles->arena, &resource->scopes, scope);
    }
}

bool profiles_have_content(const struct profiles *profiles)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (at.profile->samples.len > 0 || at.profile->payload.len > 0) {
            return true;
        }
    }
    return false;
}
