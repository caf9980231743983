#include "transform/copy.h"

struct copied {
    uint32_t generation;
    uint32_t index;
};

/* Appends a copy of the source's entry to the target, and returns its index there. */
typedef uint32_t entry_appender(struct copier *copier, uint32_t index);

static inline uint32_t copy_entry(struct copier *copier, struct copied *table, entry_appender *copy,
                                  uint32_t index)
{
    if (index != 0 && table[index].generation != copier->generation) {
        table[index] =
            (struct copied){.generation = copier->generation, .index = copy(copier, index)};
    }
    return table[index].index;
}

static inline struct indices copy_list(struct copier *copier, struct copied *table,
                                       entry_appender *copy, struct indices list)
{
    uint32_t *at = list.len > 0 ? ARENA_ARRAY(copier->target->arena, uint32_t, list.len) : NULL;

    if (at == NULL) {
        return (struct indices){0};
    }
    for (uint32_t i = 0; i < list.len; i++) {
        at[i] = copy_entry(copier, table, copy, list.at[i]);
    }
    return (struct indices){.at = at, .len = list.len};
}

static uint32_t append_string(struct copier *copier, uint32_t index)
{
    return profiles_add_string(copier->target, copier->source->strings.at[index]);
}

static uint32_t copy_string(struct copier *copier, uint32_t index)
{
    return copy_entry(copier, copier->strings, append_string, index);
}

static uint32_t append_attribute(struct copier *copier, uint32_t index)
{
    struct attribute attribute = copier->source->attributes.at[index];

    attribute.key = copy_string(copier, attribute.key);
    attribute.unit = copy_string(copier, attribute.unit);
    return profiles_add_attribute(copier->target, attribute);
}

static struct indices copy_attributes(struct copier *copier, struct indices list)
{
    return copy_list(copier, copier->attributes, append_attribute, list);
}

static uint32_t append_mapping(struct copier *copier, uint32_t index)
{
    struct mapping mapping = copier->source->mappings.at[index];

    mapping.filename = copy_string(copier, mapping.filename);
    mapping.attributes = copy_attributes(copier, mapping.attributes);
    return profiles_add_mapping(copier->target, mapping);
}

static uint32_t append_function(struct copier *copier, uint32_t index)
{
    struct function function = copier->source->functions.at[index];

    function.name = copy_string(copier, function.name);
    function.system_name = copy_string(copier, function.system_name);
    function.filename = copy_string(copier, function.filename);
    return profiles_add_function(copier->target, function);
}

static struct lines copy_lines(struct copier *copier, struct lines lines)
{
    struct line *at = ARENA_ARRAY(copier->target->arena, struct line, lines.len);

    if (at == NULL) {
        return (struct lines){0};
    }
    for (uint32_t i = 0; i < lines.len; i++) {
        at[i] = lines.at[i];
        at[i].function = copy_entry(copier, copier->functions, append_function, at[i].function);
    }
    return (struct lines){.at = at, .len = lines.len};
}

static uint32_t append_location(struct copier *copier, uint32_t index)
{
    struct location location = copier->source->locations.at[index];

    location.mapping = copy_entry(copier, copier->mappings, append_mapping, location.mapping);
    location.lines = copy_lines(copier, location.lines);
    location.attributes = copy_attributes(copier, location.attributes);
    return profiles_add_location(copier->target, location);
}

uint32_t copy_location(struct copier *copier, uint32_t index)
{
    return copy_entry(copier, copier->locations, append_location, index);
}

static uint32_t append_stack(struct copier *copier, uint32_t index)
{
    struct indices frames =
        stack_unpack(copier->source->stacks.at[index], copier->target->arena, &copier->frames);

    VECTOR_FOR_EACH (frame, copier->frames) {
        *frame = copy_location(copier, *frame);
    }
    return profiles_add_frames(copier->target, frames);
}

static uint32_t append_link(struct copier *copier, uint32_t index)
{
    return profiles_add_link(copier->target, copier->source->links.at[index]);
}

static struct stack largest_stack(const struct dictionary *tables)
{
    struct stack largest = {0};

    VECTOR_FOR_EACH (stack, tables->stacks) {
        largest = stack->size > largest.size ? *stack : largest;
    }
    return largest;
}

enum status copier_init(struct copier *copier, const struct profiles *source,
                        struct profiles *target, struct arena *scratch, struct error *err)
{
    const struct dictionary *tables = &source->dictionary;

    *copier = (struct copier){.source = tables, .target = target, .generation = 1};
    copier->mappings = ARENA_ZEROED(scratch, struct copied, tables->mappings.len);
    copier->locations = ARENA_ZEROED(scratch, struct copied, tables->locations.len);
    copier->functions = ARENA_ZEROED(scratch, struct copied, tables->functions.len);
    copier->links = ARENA_ZEROED(scratch, struct copied, tables->links.len);
    copier->strings = ARENA_ZEROED(scratch, struct copied, tables->strings.len);
    copier->attributes = ARENA_ZEROED(scratch, struct copied, tables->attributes.len);
    copier->stacks = ARENA_ZEROED(scratch, struct copied, tables->stacks.len);
    /* With room for the largest, no later stack needs memory to be unpacked. */
    stack_unpack(largest_stack(tables), scratch, &copier->frames);
    return arena_check(scratch, err);
}

void copier_restart(struct copier *copier)
{
    copier->generation++;
}

static struct value_type copy_value_type(struct copier *copier, struct value_type type)
{
    type.type = copy_string(copier, type.type);
    type.unit = copy_string(copier, type.unit);
    return type;
}

struct profile copy_profile(struct copier *copier, const struct profile *profile)
{
    struct profile copy = *profile;

    memset(&copy.samples, 0, sizeof copy.samples);
    copy.sample_type = copy_value_type(copier, profile->sample_type);
    copy.period_type = copy_value_type(copier, profile->period_type);
    copy.attributes = copy_attributes(copier, profile->attributes);
    return copy;
}

struct sample copy_sample(struct copier *copier, const struct sample *sample)
{
    struct sample copy = *sample;

    copy.stack = copy_entry(copier, copier->stacks, append_stack, sample->stack);
    copy.link = copy_entry(copier, copier->links, append_link, sample->link);
    copy.attributes = copy_attributes(copier, sample->attributes);
    return copy;
}

static struct key_values copy_key_values(struct arena *arena, const struct key_values *list)
{
    struct key_values copy = {0};

    VECTOR_FOR_EACH (pair, *list) {
        (void)VECTOR_APPEND(arena, &copy, *pair);
    }
    return copy;
}

struct resource *copy_resource(struct profiles *target, const struct resource *resource)
{
    struct resource *copy = VECTOR_PUSH(target->arena, &target->resources);

    if (copy != NULL) {
        copy->attributes = copy_key_values(target->arena, &resource->attributes);
        copy->dropped_attributes = resource->dropped_attributes;
        copy->schema_url = resource->schema_url;
        VECTOR_FOR_EACH (reference, resource->entity_refs) {
            (void)VECTOR_APPEND(target->arena, &copy->entity_refs, *reference);
        }
    }
    return copy;
}

struct scope *copy_scope(struct profiles *target, struct resource *parent,
                         const struct scope *scope)
{
    struct scope *copy = VECTOR_PUSH(target->arena, &parent->scopes);

    if (copy != NULL) {
        *copy = *scope;
        copy->attributes = copy_key_values(target->arena, &scope->attributes);
        memset(&copy->profiles, 0, sizeof copy->profiles);
    }
    return copy;
}
