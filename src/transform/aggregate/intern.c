#include "transform/aggregate/intern.h"

#include "profile/compact/equal.h"

/* An entry that is looked for in a table. */
struct probe {
    const void *entry;
    const uint8_t *table;
    size_t entry_size;
    bool (*same)(const void *first, const void *second);
};

#define PROBE(vector, sought, same_entry)                   \
    (&(struct probe){.entry = (sought),                     \
                     .table = (const uint8_t *)(vector).at, \
                     .entry_size = sizeof *(vector).at,     \
                     .same = (same_entry)})

ALWAYS_INLINE bool matches(const void *sought, uint32_t index)
{
    const struct probe *probe = sought;

    return probe->same(probe->entry, probe->table + index * probe->entry_size);
}

static bool matches_nothing(const void *sought, uint32_t index)
{
    (void)sought, (void)index;
    return false;
}

/* Makes a new entry findable, and returns its index. */
static uint32_t enter(struct intern_target *target, enum table table, uint64_t hash, uint32_t index)
{
    return index_set_intern(&target->sets[table], hash, matches_nothing, NULL, index);
}

static void note_first(struct arena *arena, struct index_list *firsts, uint32_t lead,
                       uint32_t index)
{
    while (lead >= firsts->len) {
        if (!VECTOR_APPEND(arena, firsts, 0)) {
            return;
        }
    }
    firsts->at[lead] = firsts->at[lead] != 0 ? firsts->at[lead] : index;
}

enum status intern_target_init(struct intern_target *target, struct arena *arena, struct error *err)
{
    const struct dictionary *tables = &target->profiles.dictionary;

    *target = (struct intern_target){0};
    for (size_t table = 0; table < TABLE_COUNT; table++) {
        target->sets[table].arena = arena;
    }
    if (profiles_init(&target->profiles, arena, err) != STATUS_OK) {
        return err->status;
    }
    enter(target, TABLE_STRINGS, hash_string(tables->strings.at), 0);
    return arena_check(arena, err);
}

uint32_t intern_text(struct intern_target *target, struct slice text)
{
    struct profiles *profiles = &target->profiles;
    uint64_t hash = hash_string(&text);
    uint32_t found = index_set_find(&target->sets[TABLE_STRINGS], hash, matches,
                                    PROBE(profiles->dictionary.strings, &text, same_string));

    if (found != INDEX_NONE) {
        return found;
    }
    return enter(target, TABLE_STRINGS, hash,
                 profiles_add_string(profiles, arena_copy(profiles->arena, text)));
}

static struct value copy_value(struct arena *arena, const struct value *value)
{
    struct value copy = {.kind = value->kind};

    if (value->kind == VALUE_STRING || value->kind == VALUE_BYTES) {
        copy.string = arena_copy(arena, value->string);
    } else if (value->kind == VALUE_ARRAY) {
        copy.array = (struct values){0};
        VECTOR_FOR_EACH (element, value->array) {
            (void)VECTOR_APPEND(arena, &copy.array, copy_value(arena, element));
        }
    } else if (value->kind == VALUE_MAP) {
        copy.map = (struct key_values){0};
        VECTOR_FOR_EACH (pair, value->map) {
            struct key_value member = {.key = arena_copy(arena, pair->key),
                                       .value = copy_value(arena, &pair->value)};

            (void)VECTOR_APPEND(arena, &copy.map, member);
        }
    } else {
        copy = *value;
    }
    return copy;
}

/* Its key and unit are the target's already. */
static uint32_t find_or_add_attribute(struct intern_target *target, struct attribute attribute)
{
    struct profiles *profiles = &target->profiles;
    uint64_t hash = hash_attribute(&attribute);
    uint32_t found =
        index_set_find(&target->sets[TABLE_ATTRIBUTES], hash, matches,
                       PROBE(profiles->dictionary.attributes, &attribute, same_attribute));

    if (found != INDEX_NONE) {
        return found;
    }
    attribute.value = copy_value(profiles->arena, &attribute.value);
    return enter(target, TABLE_ATTRIBUTES, hash, profiles_add_attribute(profiles, attribute));
}

uint32_t intern_pair(struct intern_target *target, struct slice key, struct value value)
{
    return find_or_add_attribute(
        target, (struct attribute){.key = intern_text(target, key), .value = value});
}

void interner_init(struct interner *interner, const struct profiles *source, struct arena *scratch)
{
    *interner = (struct interner){.source = &source->dictionary, .scratch = scratch};
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        interner->tables[table] =
            ARENA_ZEROED(scratch, struct interned, dictionary_len(interner->source, table));
    }
}

void interner_use(struct interner *interner, struct intern_target *target)
{
    interner->target = target;
    interner->generation++;
}

/* Finds the source's entry in the target, or adds it there. */
typedef uint32_t entry_finder(struct interner *interner, uint32_t index);

ALWAYS_INLINE uint32_t intern(struct interner *interner, enum table table, entry_finder *find,
                              uint32_t index)
{
    struct interned *known = &interner->tables[table][index];

    if (UNLIKELY(known->generation != interner->generation)) {
        *known = (struct interned){.generation = interner->generation,
                                   .index = index != 0 ? find(interner, index) : 0};
    }
    return known->index;
}

static uint32_t find_string(struct interner *interner, uint32_t index)
{
    return intern_text(interner->target, interner->source->strings.at[index]);
}

uint32_t intern_string(struct interner *interner, uint32_t index)
{
    return intern(interner, TABLE_STRINGS, find_string, index);
}

static uint32_t find_attribute(struct interner *interner, uint32_t index)
{
    struct attribute attribute = interner->source->attributes.at[index];

    attribute.key = intern_string(interner, attribute.key);
    attribute.unit = intern_string(interner, attribute.unit);
    return find_or_add_attribute(interner->target, attribute);
}

uint32_t intern_attribute(struct interner *interner, uint32_t index)
{
    return intern(interner, TABLE_ATTRIBUTES, find_attribute, index);
}

/* The result lasts until the next call. */
static struct indices intern_attributes(struct interner *interner, struct indices list)
{
    interner->attributes.len = 0;
    VECTOR_FOR_EACH (index, list) {
        (void)VECTOR_APPEND(interner->scratch, &interner->attributes,
                            intern_attribute(interner, *index));
    }
    return INDICES_OF(interner->attributes);
}

struct indices intern_copy_indices(struct arena *arena, struct indices list)
{
    list.at = arena_duplicate(arena, list.at, list.len * sizeof *list.at);
    return list.at != NULL ? list : (struct indices){0};
}

/* Whether two mappings are the same part of the same file, wherever each process has loaded it. */
static bool same_file_part(const void *first, const void *second)
{
    const struct mapping *a = first;
    struct mapping b = *(const struct mapping *)second;

    if (a->filename != 0) {
        b.memory_limit += a->memory_start - b.memory_start;
        b.memory_start = a->memory_start;
    }
    return same_mapping(a, &b);
}

static uint64_t hash_file_part(struct mapping mapping)
{
    if (mapping.filename != 0) {
        mapping.memory_limit -= mapping.memory_start;
        mapping.memory_start = 0;
    }
    return hash_mapping(&mapping);
}

static uint32_t find_mapping(struct interner *interner, uint32_t index)
{
    struct profiles *profiles = &interner->target->profiles;
    struct mapping mapping = interner->source->mappings.at[index];

    mapping.filename = intern_string(interner, mapping.filename);
    mapping.attributes = intern_attributes(interner, mapping.attributes);
    bool is_exact = interner->target->keeps_addresses;
    uint64_t hash = is_exact ? hash_mapping(&mapping) : hash_file_part(mapping);
    uint32_t found = index_set_find(
        &interner->target->sets[TABLE_MAPPINGS], hash, matches,
        PROBE(profiles->dictionary.mappings, &mapping, is_exact ? same_mapping : same_file_part));

    if (found != INDEX_NONE) {
        return found;
    }
    mapping.attributes = intern_copy_indices(profiles->arena, mapping.attributes);
    return enter(interner->target, TABLE_MAPPINGS, hash, profiles_add_mapping(profiles, mapping));
}

static uint32_t find_function(struct interner *interner, uint32_t index)
{
    struct intern_target *target = interner->target;
    struct profiles *profiles = &target->profiles;
    struct function function = interner->source->functions.at[index];

    function.name = intern(interner, TABLE_STRINGS, find_string, function.name);
    function.system_name = intern(interner, TABLE_STRINGS, find_string, function.system_name);
    function.filename = intern(interner, TABLE_STRINGS, find_string, function.filename);
    uint32_t found = first_with(&target->function_by_name, function.name);

    if (same_function(&function, &profiles->dictionary.functions.at[found])) {
        return found;
    }
    uint64_t hash = hash_function(&function);

    found = index_set_find(&target->sets[TABLE_FUNCTIONS], hash, matches,
                           PROBE(profiles->dictionary.functions, &function, same_function));
    if (found == INDEX_NONE) {
        found = enter(target, TABLE_FUNCTIONS, hash, profiles_add_function(profiles, function));
        note_first(profiles->arena, &target->function_by_name, function.name, found);
    }
    return found;
}

uint32_t intern_function(struct interner *interner, uint32_t index)
{
    return intern(interner, TABLE_FUNCTIONS, find_function, index);
}

/* The result lasts until the next call. */
static struct lines intern_lines(struct interner *interner, struct lines lines)
{
    interner->lines.len = 0;
    VECTOR_FOR_EACH (line, lines) {
        struct line copy = *line;

        copy.function = intern(interner, TABLE_FUNCTIONS, find_function, line->function);
        (void)VECTOR_APPEND(interner->scratch, &interner->lines, copy);
    }
    return (struct lines){.at = interner->lines.at, .len = interner->lines.len};
}

/* Each process loads a file at a random address. As in pprof's merge, an address moves to where the
 * first one had the file, or no two replicas would have a native frame in common. */
static void move_to_target_mapping(struct interner *interner, struct location *location)
{
    const struct mapping *from = &interner->source->mappings.at[location->mapping];

    location->mapping = intern(interner, TABLE_MAPPINGS, find_mapping, location->mapping);
    const struct mapping *to =
        &interner->target->profiles.dictionary.mappings.at[location->mapping];

    if (location->address != 0 && location->address >= from->memory_start &&
        location->address <= from->memory_limit) {
        location->address += to->memory_start - from->memory_start;
    }
}

static uint32_t add_location(struct intern_target *target, struct location location, uint64_t hash)
{
    struct arena *arena = target->profiles.arena;

    location.attributes = intern_copy_indices(arena, location.attributes);
    location.lines.at =
        arena_duplicate(arena, location.lines.at, location.lines.len * sizeof *location.lines.at);
    location.lines.len = location.lines.at != NULL ? location.lines.len : 0;
    uint32_t index = profiles_add_location(&target->profiles, location);

    note_first(arena, &target->location_by_function, lead_of_location(&location), index);
    return enter(target, TABLE_LOCATIONS, hash, index);
}

static uint32_t find_location(struct interner *interner, uint32_t index)
{
    struct intern_target *target = interner->target;
    const struct dictionary *tables = &target->profiles.dictionary;
    struct location location = interner->source->locations.at[index];

    if (location.mapping != 0) {
        move_to_target_mapping(interner, &location);
    }
    location.lines = intern_lines(interner, location.lines);
    location.attributes = intern_attributes(interner, location.attributes);
    uint32_t found = first_with(&target->location_by_function, lead_of_location(&location));

    if (same_location(&location, &tables->locations.at[found])) {
        return found;
    }
    uint64_t hash = hash_location(&location);

    found = index_set_find(&target->sets[TABLE_LOCATIONS], hash, matches,
                           PROBE(tables->locations, &location, same_location));
    return found != INDEX_NONE ? found : add_location(target, location, hash);
}

uint32_t intern_location(struct interner *interner, uint32_t index)
{
    return intern(interner, TABLE_LOCATIONS, find_location, index);
}

static uint32_t find_link(struct interner *interner, uint32_t index)
{
    struct profiles *profiles = &interner->target->profiles;
    struct link link = interner->source->links.at[index];
    uint64_t hash = hash_link(&link);
    uint32_t found = index_set_find(&interner->target->sets[TABLE_LINKS], hash, matches,
                                    PROBE(profiles->dictionary.links, &link, same_link));

    if (found != INDEX_NONE) {
        return found;
    }
    link.trace_id = arena_copy(profiles->arena, link.trace_id);
    link.span_id = arena_copy(profiles->arena, link.span_id);
    return enter(interner->target, TABLE_LINKS, hash, profiles_add_link(profiles, link));
}

uint32_t intern_link(struct interner *interner, uint32_t index)
{
    return intern(interner, TABLE_LINKS, find_link, index);
}

uint32_t intern_renumbered_stack(struct intern_target *target, struct stack stack)
{
    struct profiles *profiles = &target->profiles;
    uint64_t hash = hash_stack(&stack);
    uint32_t found = index_set_find(&target->sets[TABLE_STACKS], hash, matches,
                                    PROBE(profiles->dictionary.stacks, &stack, same_stack));

    if (found != INDEX_NONE) {
        return found;
    }
    stack.packed = arena_duplicate(profiles->arena, stack.packed, stack.size);
    if (stack.packed == NULL) {
        return 0;
    }
    return enter(target, TABLE_STACKS, hash, profiles_add_stack(profiles, stack));
}

struct stack interner_renumber_stack(struct interner *interner, uint32_t index)
{
    struct arena *scratch = interner->scratch;
    struct indices frames =
        stack_unpack(interner->source->stacks.at[index], scratch, &interner->frames);
    /* Copies, since the loop's stores might otherwise change them for all that the compiler knows.
     */
    const struct interned *known = interner->tables[TABLE_LOCATIONS];
    uint32_t generation = interner->generation;

    VECTOR_FOR_EACH (frame, interner->frames) {
        *frame = LIKELY(known[*frame].generation == generation)
                     ? known[*frame].index
                     : intern(interner, TABLE_LOCATIONS, find_location, *frame);
    }
    return stack_pack(scratch, frames);
}

static uint32_t find_stack(struct interner *interner, uint32_t index)
{
    struct stack stack = interner_renumber_stack(interner, index);

    if (stack.size == 0) {
        return 0;
    }
    uint32_t found = intern_renumbered_stack(interner->target, stack);

    arena_shorten(interner->scratch, (void *)stack.packed, stack.size, 0);
    return found;
}

uint32_t intern_stack(struct interner *interner, uint32_t index)
{
    return intern(interner, TABLE_STACKS, find_stack, index);
}

struct value_type intern_type(struct interner *interner, struct value_type type)
{
    type.type = intern_string(interner, type.type);
    type.unit = intern_string(interner, type.unit);
    return type;
}
