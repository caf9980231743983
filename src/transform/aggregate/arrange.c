#include "transform/aggregate/arrange.h"

#include <stdlib.h>

#include "transform/merge.h"

/* Those whose index is a varint of one byte, beside entry 0. */
enum { SHORT_INDICES = 127 };

struct location_use {
    uint32_t index;
    uint32_t frames;
    struct slice name;
};

static int most_used_first(const void *first, const void *second)
{
    const struct location_use *a = first;
    const struct location_use *b = second;

    return a->frames != b->frames ? COMPARE(b->frames, a->frames) : COMPARE(a->index, b->index);
}

static int by_name(const void *first, const void *second)
{
    const struct location_use *a = first;
    const struct location_use *b = second;
    int order = slice_compare(a->name, b->name);

    return order != 0 ? order : COMPARE(a->index, b->index);
}

/* The most used locations get the short indices. Functions and strings follow the order of their
 * locations, so that names with the same start stand together. */
static void copy_locations(struct copier *copier, struct arena *scratch)
{
    const struct dictionary *tables = copier->source;
    struct location_use *uses = ARENA_ZEROED(scratch, struct location_use, tables->locations.len);
    uint32_t count = tables->locations.len - 1;
    uint32_t most_used = MIN(count, SHORT_INDICES);

    if (uses == NULL) {
        return;
    }
    VECTOR_FOR_EACH (stack, tables->stacks) {
        struct stack rest = *stack;

        for (uint32_t location; stack_take_leaf(&rest, &location);) {
            uses[location].frames++;
        }
    }
    for (uint32_t i = 1; i <= count; i++) {
        struct lines lines = tables->locations.at[i].lines;
        uint32_t function = lines.len > 0 ? lines.at[0].function : 0;

        uses[i].index = i;
        uses[i].name = tables->strings.at[tables->functions.at[function].name];
    }
    qsort(uses + 1, count, sizeof *uses, most_used_first);
    qsort(uses + 1, most_used, sizeof *uses, by_name);
    qsort(uses + 1 + most_used, count - most_used, sizeof *uses, by_name);
    for (uint32_t i = 1; i <= count; i++) {
        copy_location(copier, uses[i].index);
    }
}

static int compare_attributes(const struct sample *a, const struct sample *b)
{
    return slice_compare(slice_of(a->attributes.at, a->attributes.len * sizeof(uint32_t)),
                         slice_of(b->attributes.at, b->attributes.len * sizeof(uint32_t)));
}

/* From the root on, so that a stack mostly repeats the one before it. Among the callees of one
 * path the leaves come last, when the longer stacks have spelt their frames out. */
static int by_callers(const void *first, const void *second, void *copier)
{
    const struct stack *stacks = ((const struct copier *)copier)->source->stacks.at;
    struct stack a = stacks[((const struct sample *)first)->stack];
    struct stack b = stacks[((const struct sample *)second)->stack];
    int order = compare_attributes(first, second);
    uint32_t x;
    uint32_t y;

    while (order == 0 && a.size > 0 && b.size > 0) {
        stack_take_root(&a, &x);
        stack_take_root(&b, &y);
        order = COMPARE(a.size == 0, b.size == 0);
        if (order == 0 && x != y) {
            order = COMPARE(copy_location(copier, x), copy_location(copier, y));
        }
    }
    return order != 0 ? order : COMPARE(a.size, b.size);
}

/* So that a sample differs from the one before it in its stack alone. */
static int by_value(const void *first, const void *second)
{
    const struct sample *a = first;
    const struct sample *b = second;
    int order = compare_attributes(a, b);

    if (order == 0) {
        order = COMPARE(sample_weight(a), sample_weight(b));
    }
    return order != 0 ? order : COMPARE(a->stack, b->stack);
}

enum status profiles_arrange(struct profiles *profiles, struct error *err)
{
    struct profiles source = *profiles;
    struct copier copier;
    SCRATCH_ARENA(scratch, source.arena);

    if (profiles_init(profiles, source.arena, err) != STATUS_OK ||
        copier_init(&copier, &source, profiles, &scratch, err) != STATUS_OK) {
        return profiles_end_pass(profiles, &scratch, err);
    }
    copy_locations(&copier, &scratch);
    for (struct profile_cursor at = {0}; profiles_next(&source, &at);) {
        if (at.profile->samples.len > 1) {
            qsort_r(at.profile->samples.at, at.profile->samples.len, sizeof(struct sample),
                    by_callers, &copier);
        }
    }
    merge_resources(&copier, &source);
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        VECTOR_SORT(at.profile->samples, by_value);
    }
    return profiles_end_pass(profiles, &scratch, err);
}
