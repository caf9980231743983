/* Repairs the tables of the dictionary, other than the attribute table. */
#include "base/utf8.h"
#include "profile/compact/usage.h"
#include "profile/repair/context.h"

static bool zero_entry_is_real(const struct dictionary *dictionary, enum table table)
{
    const struct mapping *mapping = dictionary->mappings.at;
    const struct location *location = dictionary->locations.at;
    const struct function *function = dictionary->functions.at;
    const struct link *link = dictionary->links.at;
    const struct attribute *attribute = dictionary->attributes.at;

    switch (table) {
    case TABLE_MAPPINGS:
        return (mapping->memory_start | mapping->memory_limit | mapping->file_offset |
                mapping->filename | mapping->attributes.len) != 0;
    case TABLE_LOCATIONS:
        return (location->mapping | location->address | location->lines.len |
                location->attributes.len) != 0;
    case TABLE_FUNCTIONS:
        return (function->name | function->system_name | function->filename) != 0 ||
               function->start_line != 0;
    case TABLE_LINKS:
        return !slice_all_zero(link->trace_id) || !slice_all_zero(link->span_id);
    case TABLE_ATTRIBUTES:
        return (attribute->key | attribute->unit) != 0 || attribute->value.kind != VALUE_EMPTY;
    case TABLE_STACKS:
        return dictionary->stacks.at->size > 0;
    default:
        return dictionary->strings.at->len > 0;
    }
}

/* Says whether the table needs another entry: a first one, or one to move its entry 0 to. */
static bool check_zero_entry(struct repair_context *repair, enum table table)
{
    const struct dictionary *dictionary = &repair->profiles->dictionary;
    bool demanded = !repair->old || table == TABLE_STRINGS;
    uint32_t len = repair->sent[table] = dictionary_len(dictionary, table);

    if (len > 0 && demanded && !zero_entry_is_real(dictionary, table)) {
        return false;
    }
    if (demanded && len == 0 && repair->profiles->resources.len > 0) {
        repair_report(repair, RULE_ZERO_ENTRY, FIELD_OF(repair->owner, table_names[table]),
                      "the table is missing");
    } else if (demanded && len > 0) {
        repair_report(repair, RULE_ZERO_ENTRY, ITEM_OF(repair->owner, table_names[table], 0),
                      "the entry is not the zero value");
    }
    repair->moved_zero[table] = len;
    return true;
}

/* A real entry 0 goes to the end, so that no other index changes. */
#define REPAIR_ZERO_ENTRY(repair, table, vector)                      \
    do {                                                              \
        if (check_zero_entry(repair, table) &&                        \
            VECTOR_PUSH((repair)->profiles->arena, vector) != NULL) { \
            (vector)->at[(vector)->len - 1] = (vector)->at[0];        \
            memset((vector)->at, 0, sizeof *(vector)->at);            \
        }                                                             \
    } while (0)

void repair_zero_entries(struct repair_context *repair)
{
    struct dictionary *dictionary = &repair->profiles->dictionary;

    REPAIR_ZERO_ENTRY(repair, TABLE_STRINGS, &dictionary->strings);
    REPAIR_ZERO_ENTRY(repair, TABLE_MAPPINGS, &dictionary->mappings);
    REPAIR_ZERO_ENTRY(repair, TABLE_LOCATIONS, &dictionary->locations);
    REPAIR_ZERO_ENTRY(repair, TABLE_FUNCTIONS, &dictionary->functions);
    REPAIR_ZERO_ENTRY(repair, TABLE_LINKS, &dictionary->links);
    REPAIR_ZERO_ENTRY(repair, TABLE_ATTRIBUTES, &dictionary->attributes);
    REPAIR_ZERO_ENTRY(repair, TABLE_STACKS, &dictionary->stacks);
    repair->inlined = ARENA_ZEROED(&repair->scratch, bool, dictionary->strings.len);
}

void repair_strings(struct repair_context *repair)
{
    struct dictionary *dictionary = &repair->profiles->dictionary;

    for (uint32_t i = 1; i < dictionary->strings.len; i++) {
        if (UNLIKELY(!utf8_valid(dictionary->strings.at[i]))) {
            struct field_path path = repair_entry_path(repair, TABLE_STRINGS, i);
            repair_text(repair, &dictionary->strings.at[i], &path);
        }
    }
}

static uint32_t invalid_function(struct repair_context *repair)
{
    if (repair->invalid_function == 0) {
        struct function function = {
            .name = profiles_add_string(repair->profiles, SLICE("[invalid frame]"))};
        repair->invalid_function = profiles_add_function(repair->profiles, function);
    }
    return repair->invalid_function;
}

static uint32_t invalid_location(struct repair_context *repair)
{
    if (repair->invalid_location == 0) {
        repair->invalid_location =
            profiles_add_named_location(repair->profiles, SLICE("[invalid frame]"));
    }
    return repair->invalid_location;
}

uint32_t repair_invalid_stack(struct repair_context *repair)
{
    if (repair->invalid_stack == 0) {
        uint32_t marker = profiles_add_named_location(repair->profiles, SLICE("[invalid stack]"));

        repair->invalid_stack = profiles_add_frames(
            repair->profiles, (struct indices){.at = &marker, .len = marker != 0});
    }
    return repair->invalid_stack;
}

static void repair_link(struct repair_context *repair, struct link *link,
                        const struct field_path *path)
{
    struct arena *arena = repair->profiles->arena;
    bool sized = link->trace_id.len == TRACE_ID_LEN && link->span_id.len == SPAN_ID_LEN;

    if (!sized && link->trace_id.len + link->span_id.len > 0) {
        repair_report(repair, RULE_LINK_ENCODING, path,
                      "the ids have %zu and %zu bytes, not 16 and 8", link->trace_id.len,
                      link->span_id.len);
        /* Sixteen bytes are a trace id, or beside a span id in hex, may be a short one in hex. */
        bool span_is_hex = link->span_id.len == 2 * SPAN_ID_LEN;
        struct slice trace = link_read_id(arena, link->trace_id, TRACE_ID_LEN,
                                          span_is_hex || link->trace_id.len == 2 * TRACE_ID_LEN);
        link->trace_id =
            trace.len > 0 ? trace : link_read_id(arena, link->trace_id, TRACE_ID_LEN, false);
        link->span_id = link_read_id(arena, link->span_id, SPAN_ID_LEN, span_is_hex);
    } else if (slice_all_zero(link->trace_id) != slice_all_zero(link->span_id)) {
        repair_report(repair, RULE_LINK_ENCODING, path, "just one of the ids is zero");
    }
    if (slice_all_zero(link->trace_id) || slice_all_zero(link->span_id)) {
        *link = (struct link){0};
    }
}

static void repair_links(struct repair_context *repair)
{
    struct dictionary *dictionary = &repair->profiles->dictionary;
    struct link *zero = &dictionary->links.at[0];
    bool filled = zero->trace_id.len == TRACE_ID_LEN && zero->span_id.len == SPAN_ID_LEN;

    if (!filled && repair->profiles->revision >= REVISION_1_10 && !repair->profiles->converted &&
        repair->sent[TABLE_LINKS] > 0 && repair->moved_zero[TABLE_LINKS] == 0) {
        repair_report(repair, RULE_LINK_ZERO_FORM, ITEM_OF(repair->owner, "link_table", 0),
                      "its ids are not 16 and 8 zero bytes");
    }
    *zero = (struct link){0};
    for (uint32_t i = 1; i < dictionary->links.len; i++) {
        struct field_path path = repair_entry_path(repair, TABLE_LINKS, i);
        repair_link(repair, &dictionary->links.at[i], &path);
    }
}

static void repair_lines(struct repair_context *repair, struct lines *lines,
                         const struct field_path *owner)
{
    struct line *repaired = NULL;

    for (uint32_t i = 0; i < lines->len; i++) {
        const struct field_path *path = FIELD_OF(ITEM_OF(owner, "lines", i), "function_index");
        uint32_t function = lines->at[i].function;

        function = repair_in_range(repair, TABLE_FUNCTIONS, function, path)
                       ? repair_follow(repair, TABLE_FUNCTIONS, function)
                       : invalid_function(repair);
        if (function == lines->at[i].function) {
            continue;
        }
        if (repaired == NULL) {
            lines->at = repaired =
                arena_duplicate(repair->profiles->arena, lines->at, lines->len * sizeof *repaired);
        }
        if (repaired == NULL) {
            lines->len = 0;
            return;
        }
        repaired[i].function = function;
    }
}

/* Checks four frames at a time, the last four overlapping, because every frame of an old revision
 * passes through here. */
static bool all_within(struct indices list, uint32_t first, uint32_t end)
{
    typedef uint32_t lanes __attribute__((vector_size(16), aligned(4), may_alias));
    lanes outside = {0};

    if (list.len < 4) {
        for (uint32_t i = 0; i < list.len; i++) {
            outside[0] |= list.at[i] - first >= end - first;
        }
        return outside[0] == 0;
    }
    const uint32_t *last = list.at + list.len - 4;
    for (const uint32_t *at = list.at; at < last; at += 4) {
        outside |= (lanes)(*(const lanes *)at - first >= end - first);
    }
    outside |= (lanes)(*(const lanes *)last - first >= end - first);
    return (outside[0] | outside[1] | outside[2] | outside[3]) == 0;
}

void repair_frames(struct repair_context *repair, struct indices *locations,
                   const struct field_path *owner)
{
    uint32_t first = repair->moved_zero[TABLE_LOCATIONS] != 0;

    if (LIKELY(all_within(*locations, first, repair->sent[TABLE_LOCATIONS]))) {
        return;
    }
    uint32_t *repaired = ARENA_ARRAY(&repair->scratch, uint32_t, locations->len);
    uint32_t len = repaired != NULL ? locations->len : 0;
    for (uint32_t i = 0; i < len; i++) {
        uint32_t index = locations->at[i];
        repaired[i] =
            repair_in_range(repair, TABLE_LOCATIONS, index, ITEM_OF(owner, "location_indices", i))
                ? repair_follow(repair, TABLE_LOCATIONS, index)
                : invalid_location(repair);
    }
    *locations = (struct indices){.at = repaired, .len = len};
}

static void repair_stacks(struct repair_context *repair)
{
    struct dictionary *dictionary = &repair->profiles->dictionary;
    /* A moved entry 0 can be anywhere in a stack. */
    uint32_t sound = repair->moved_zero[TABLE_LOCATIONS] == 0 ? repair->sent[TABLE_LOCATIONS] : 0;
    struct index_list room = {0};

    for (uint32_t i = 1; i < dictionary->stacks.len; i++) {
        struct stack *stack = &dictionary->stacks.at[i];

        if (UNLIKELY(stack->highest >= sound)) {
            struct field_path path = repair_entry_path(repair, TABLE_STACKS, i);
            struct indices frames = stack_unpack(*stack, &repair->scratch, &room);

            repair_frames(repair, &frames, &path);
            *stack = stack_pack(repair->profiles->arena, frames);
        }
    }
}

static bool function_is_sound(const struct repair_context *repair, const struct function *function)
{
    uint32_t strings = repair->sent[TABLE_STRINGS];

    return function->name < strings && function->system_name < strings &&
           function->filename < strings;
}

static bool location_is_sound(struct repair_context *repair, const struct location *location)
{
    bool sound = repair_keeps(repair, TABLE_MAPPINGS, location->mapping);

    for (uint32_t i = 0; i < location->lines.len; i++) {
        sound &= repair_keeps(repair, TABLE_FUNCTIONS, location->lines.at[i].function);
    }
    return sound && attribute_list_is_sound(repair, location->attributes);
}

/* A table's loop adds markers only to the tables that are done. */
void repair_tables(struct repair_context *repair)
{
    struct dictionary *dictionary = &repair->profiles->dictionary;

    repair_links(repair);
    for (uint32_t i = 1; i < dictionary->mappings.len; i++) {
        struct mapping *mapping = &dictionary->mappings.at[i];
        struct field_path path = repair_entry_path(repair, TABLE_MAPPINGS, i);
        repair_string_index(repair, &mapping->filename, FIELD_OF(&path, "filename_strindex"));
        repair_attribute_list(repair, &mapping->attributes, &path);
    }
    for (uint32_t i = 1; i < dictionary->functions.len; i++) {
        struct function *function = &dictionary->functions.at[i];
        if (LIKELY(function_is_sound(repair, function))) {
            continue;
        }
        struct field_path path = repair_entry_path(repair, TABLE_FUNCTIONS, i);
        repair_string_index(repair, &function->name, FIELD_OF(&path, "name_strindex"));
        repair_string_index(repair, &function->system_name,
                            FIELD_OF(&path, "system_name_strindex"));
        repair_string_index(repair, &function->filename, FIELD_OF(&path, "filename_strindex"));
    }
    for (uint32_t i = 1; i < dictionary->locations.len; i++) {
        struct location *location = &dictionary->locations.at[i];
        if (LIKELY(location_is_sound(repair, location))) {
            continue;
        }
        struct field_path path = repair_entry_path(repair, TABLE_LOCATIONS, i);
        repair_optional_index(repair, TABLE_MAPPINGS, &location->mapping,
                              FIELD_OF(&path, "mapping_index"));
        repair_lines(repair, &location->lines, &path);
        repair_attribute_list(repair, &location->attributes, &path);
    }
    repair_stacks(repair);
}

static inline bool line_is_empty(const struct profiles *profiles, const struct line *line)
{
    const struct function *function = &profiles->dictionary.functions.at[line->function];
    return profiles_string(profiles, function->name).len == 0 &&
           profiles_string(profiles, function->system_name).len == 0 &&
           profiles_string(profiles, function->filename).len == 0;
}

static bool has_empty_line(const struct profiles *profiles, struct lines lines)
{
    VECTOR_FOR_EACH (line, lines) {
        if (line_is_empty(profiles, line)) {
            return true;
        }
    }
    return false;
}

static void remove_empty_lines(struct repair_context *repair, struct lines *lines)
{
    struct line *kept = ARENA_ARRAY(repair->profiles->arena, struct line, lines->len);
    uint32_t len = 0;

    for (uint32_t i = 0; kept != NULL && i < lines->len; i++) {
        if (line_is_empty(repair->profiles, &lines->at[i])) {
            struct field_path path =
                repair_entry_path(repair, TABLE_FUNCTIONS, lines->at[i].function);
            repair_report(repair, RULE_FUNCTION_EMPTY, &path,
                          "it is in use, and has no name, system name or file");
        } else {
            kept[len++] = lines->at[i];
        }
    }
    *lines = (struct lines){.at = kept, .len = len};
}

void repair_empty_functions(struct repair_context *repair)
{
    struct dictionary *dictionary = &repair->profiles->dictionary;
    struct usage usage = {0};

    for (uint32_t i = 1; i < dictionary->locations.len; i++) {
        struct lines *lines = &dictionary->locations.at[i].lines;
        if (LIKELY(!has_empty_line(repair->profiles, *lines))) {
            continue;
        }
        if (usage.of[TABLE_LOCATIONS] == NULL &&
            !usage_mark(&usage, repair->profiles, &repair->scratch)) {
            return;
        }
        if (usage.of[TABLE_LOCATIONS][i]) {
            remove_empty_lines(repair, lines);
        }
    }
}
