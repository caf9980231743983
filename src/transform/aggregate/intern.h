/* Gathers the dictionary entries of many models in one model that outlives them. Each entry is kept
 * once, with a copy of its bytes. Failures are left in that model's arena, and it stays valid. */
#ifndef TRANSFORM_AGGREGATE_INTERN_H
#define TRANSFORM_AGGREGATE_INTERN_H

#include "base/index_set.h"
#include "profile/model.h"

struct intern_target {
    struct profiles profiles;
    bool keeps_addresses; /* Otherwise those of a file move to where the first model had it. */
    struct index_set sets[TABLE_COUNT];
    /* The first function of each name, and the first location of each function, or 0. Most have no
     * other, and so are found without a hash. */
    struct index_list function_by_name, location_by_function;
};

static inline uint32_t first_with(const struct index_list *firsts, uint32_t lead)
{
    return lead < firsts->len ? firsts->at[lead] : 0;
}

MUST_CHECK enum status intern_target_init(struct intern_target *target, struct arena *arena,
                                          struct error *err);

/* Each returns the index of the target's equal entry, which it adds if there is none. */
uint32_t intern_text(struct intern_target *target, struct slice text);
uint32_t intern_pair(struct intern_target *target, struct slice key, struct value value);

/* Empty if the arena fails. */
struct indices intern_copy_indices(struct arena *arena, struct indices list);

/* The target's index of a source's entry, if its generation is the interner's. */
struct interned {
    uint32_t generation;
    uint32_t index;
};

/* Finds the entries of one valid model in a target, each at most once. */
struct interner {
    const struct dictionary *source;
    struct intern_target *target;
    struct arena *scratch;
    uint32_t generation;                  /* What was found in an earlier target is forgotten. */
    struct interned *tables[TABLE_COUNT]; /* By the source's indices. */
    struct index_list frames, attributes; /* Of the entry that is being looked for. */
    VECTOR(struct line) lines;
};

/* Its own memory, and any failure to get that, is in `scratch`. Check that before going on. */
void interner_init(struct interner *interner, const struct profiles *source, struct arena *scratch);

/* Chooses the target, in constant time. */
void interner_use(struct interner *interner, struct intern_target *target);

/* Each takes an index of the source, and returns one of the target. */
uint32_t intern_string(struct interner *interner, uint32_t index);
struct value_type intern_type(struct interner *interner, struct value_type type);
uint32_t intern_attribute(struct interner *interner, uint32_t index);
uint32_t intern_function(struct interner *interner, uint32_t index);
uint32_t intern_location(struct interner *interner, uint32_t index);
uint32_t intern_link(struct interner *interner, uint32_t index);
uint32_t intern_stack(struct interner *interner, uint32_t index);

/* The two steps of intern_stack(). The first one's result is in the scratch arena, and the second
 * takes no empty stack. */
struct stack interner_renumber_stack(struct interner *interner, uint32_t index);
uint32_t intern_renumbered_stack(struct intern_target *target, struct stack stack);

#endif
