#include "transform/aggregate/prefetch.h"

#include "profile/compact/equal.h"

uint32_t *prefetch_new_guesses(struct arena *scratch, uint32_t count)
{
    return ARENA_ZEROED(scratch, uint32_t, (size_t)count + PREFETCH_AHEAD);
}

ALWAYS_INLINE bool matches_anything(const void *sought, uint32_t index)
{
    (void)sought, (void)index;
    return true;
}

void prefetch_guess(const struct index_set *set, uint32_t *hashes, uint32_t count,
                    const void *table, size_t entry_size)
{
    if (set->count == 0) {
        memset(hashes, 0, count * sizeof *hashes);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        index_set_prefetch(set, hashes[i]);
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t found = index_set_find(set, hashes[i], matches_anything, NULL);

        hashes[i] = found != INDEX_NONE ? found : 0;
        __builtin_prefetch((const uint8_t *)table + hashes[i] * entry_size);
    }
}

/* Adds none, since some belong to attributes that are left out. */
static void find_strings(struct interner *interner)
{
    const struct slice *strings = interner->source->strings.at;
    const struct slice *known = interner->target->profiles.dictionary.strings.at;
    uint32_t count = interner->source->strings.len;
    uint32_t *guesses = prefetch_new_guesses(interner->scratch, count);

    if (guesses == NULL) {
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        guesses[i] = (uint32_t)hash_string(&strings[i]);
    }
    prefetch_guess(&interner->target->sets[TABLE_STRINGS], guesses, count, known, sizeof *known);
    for (uint32_t i = 1; i < count; i++) {
        prefetch_bytes(known[guesses[i + PREFETCH_AHEAD]]);
        if (same_string(&strings[i], &known[guesses[i]])) {
            interner->tables[TABLE_STRINGS][i] =
                (struct interned){.generation = interner->generation, .index = guesses[i]};
        }
    }
}

static void intern_functions(struct interner *interner)
{
    const struct intern_target *target = interner->target;

    VECTOR_FOR_EACH (function, interner->source->functions) {
        uint32_t name = interner->tables[TABLE_STRINGS][function->name].index;

        __builtin_prefetch(
            &target->profiles.dictionary.functions.at[first_with(&target->function_by_name, name)]);
    }
    for (uint32_t i = 1; i < interner->source->functions.len; i++) {
        intern_function(interner, i);
    }
}

static void intern_locations(struct interner *interner)
{
    const struct intern_target *target = interner->target;
    const struct dictionary *known = &target->profiles.dictionary;
    uint32_t count = interner->source->locations.len;
    uint32_t *guesses = prefetch_new_guesses(interner->scratch, count);

    for (uint32_t i = 1; guesses != NULL && i < count; i++) {
        uint32_t function = lead_of_location(&interner->source->locations.at[i]);

        guesses[i] = first_with(&target->location_by_function,
                                interner->tables[TABLE_FUNCTIONS][function].index);
        prefetch_bytes(slice_of(&known->locations.at[guesses[i]], sizeof(struct location)));
    }
    for (uint32_t i = 1; guesses != NULL && i < count; i++) {
        const struct location *ahead = &known->locations.at[guesses[i + PREFETCH_AHEAD]];

        __builtin_prefetch(ahead->lines.at);
        __builtin_prefetch(ahead->attributes.at);
        intern_location(interner, i);
    }
}

static void intern_stacks(struct interner *interner)
{
    struct intern_target *target = interner->target;
    const struct dictionary *known = &target->profiles.dictionary;
    uint32_t count = interner->source->stacks.len;
    struct stack *stacks = ARENA_ARRAY(interner->scratch, struct stack, count);
    uint32_t *guesses = prefetch_new_guesses(interner->scratch, count);

    if (stacks == NULL || guesses == NULL) {
        return;
    }
    for (uint32_t i = 1; i < count; i++) {
        stacks[i] = interner_renumber_stack(interner, i);
        guesses[i] = (uint32_t)hash_stack(&stacks[i]);
    }
    prefetch_guess(&target->sets[TABLE_STACKS], guesses, count, known->stacks.at, sizeof *stacks);
    for (uint32_t i = 1; i < count; i++) {
        uint32_t index = stacks[i].size > 0 ? guesses[i] : 0;

        prefetch_bytes(stack_bytes(known->stacks.at[guesses[i + PREFETCH_AHEAD]]));
        if (stacks[i].size > 0 && !same_stack(&stacks[i], &known->stacks.at[index])) {
            index = intern_renumbered_stack(target, stacks[i]);
        }
        interner->tables[TABLE_STACKS][i] =
            (struct interned){.generation = interner->generation, .index = index};
    }
}

void prefetch_intern_all(struct interner *interner)
{
    find_strings(interner);
    intern_functions(interner);
    intern_locations(interner);
    intern_stacks(interner);
}
