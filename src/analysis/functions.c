#include "analysis/functions.h"

#include <stdlib.h>

#include "analysis/sampling.h"
#include "analysis/selection.h"
#include "base/number.h"
#include "profile/default_type.h"
#include "profile/frame_name.h"

struct stack_amount {
    uint32_t stack;
    struct amount amount;
};

struct group {
    VECTOR(struct stack_amount); /* One for each sample, until merge_stacks(). */
    bool variance_is_guess;
};

/* Where a function's sums are, and which stack has last added to its total. */
struct function_state {
    uint32_t table; /* One more than the number of the table that `row` is of. */
    uint32_t row;
    uint64_t stack;
};

struct pass {
    const struct profiles *profiles;
    struct function_query query;
    struct arena scratch;
    VECTOR(struct group) groups; /* By the number of their value. */
    struct text_set names;       /* Numbers the functions. */
    VECTOR(struct function_state) functions;
    struct indices *of_location; /* Its functions, the innermost first; empty until it is known. */
    uint32_t *of_string;         /* One more than the number of the function so named, or 0. */
    uint32_t *position_of_stack; /* In the group that is being merged, if it has the stack. */
    uint32_t tables;             /* How many have been begun, */
    uint64_t stacks, steps;      /* and how many stacks and frames have been visited. */
};

static void amount_add(struct amount *sum, struct amount amount)
{
    sum->weight = saturating_add(sum->weight, amount.weight);
    sum->variance += amount.variance;
}

static void group_profile(struct pass *pass, struct attribute_values *values,
                          const struct profile_cursor *at)
{
    struct sampling sampling = pass->query.needs_variance
                                   ? sampling_of(pass->profiles, at, &pass->scratch)
                                   : (struct sampling){0};

    attribute_values_enter(values, at);
    while (pass->groups.len < values->texts.len) {
        if (VECTOR_PUSH(&pass->scratch, &pass->groups) == NULL) {
            return;
        }
    }
    for (uint32_t i = 0; i < at->profile->samples.len; i++) {
        const struct sample *sample = &at->profile->samples.at[i];
        uint32_t value = values->key.len > 0 ? attribute_values_of(values, sample) : 0;
        struct group *group = &pass->groups.at[value];
        struct amount amount = {.weight = sample_weight(sample)};

        if (pass->query.needs_variance) {
            amount.variance = sampling_variance(&sampling, at->profile, i);
        }
        if (amount.weight != 0) {
            group->variance_is_guess |= sampling.is_guess;
            (void)VECTOR_APPEND(&pass->scratch, group,
                                (struct stack_amount){.stack = sample->stack, .amount = amount});
        }
    }
}

/* Leaves one entry for each stack, so that the frames of each are visited once. */
static void merge_stacks(struct pass *pass, struct group *group)
{
    uint32_t len = 0;

    VECTOR_FOR_EACH (entry, *group) {
        uint32_t *position = &pass->position_of_stack[entry->stack];

        if (*position < len && group->at[*position].stack == entry->stack) {
            amount_add(&group->at[*position].amount, entry->amount);
        } else {
            *position = len;
            group->at[len++] = *entry;
        }
    }
    group->len = len;
}

static uint32_t function_named(struct pass *pass, struct slice name)
{
    uint32_t number = text_set_add(&pass->names, name);

    if (number == pass->functions.len) {
        (void)VECTOR_APPEND(&pass->scratch, &pass->functions, (struct function_state){0});
    }
    return number;
}

/* INDEX_NONE if it has no name. A long name is hashed once, however many lines have it. */
static uint32_t function_of(struct pass *pass, const struct line *line)
{
    uint32_t string = line_name_index(pass->profiles, line);
    struct slice name = profiles_string(pass->profiles, string);

    if (pass->of_string[string] == 0 && name.len > 0) {
        name = pass->query.across_runs ? name_across_runs(name, pass->profiles->arena) : name;
        pass->of_string[string] = function_named(pass, name) + 1;
    }
    return pass->of_string[string] - 1;
}

/* Empty if the arena has failed. */
static struct indices functions_at(struct pass *pass, uint32_t index)
{
    const struct profiles *profiles = pass->profiles;
    const struct location *location = &profiles->dictionary.locations.at[index];

    if (pass->of_location[index].len > 0) {
        return pass->of_location[index];
    }
    uint32_t count = MAX(location->lines.len, 1);
    uint32_t *functions = ARENA_ARRAY(&pass->scratch, uint32_t, count);

    for (uint32_t i = 0; i < count && functions != NULL; i++) {
        functions[i] =
            location->lines.len > 0 ? function_of(pass, &location->lines.at[i]) : INDEX_NONE;
        if (functions[i] == INDEX_NONE) {
            functions[i] = function_named(pass, address_name(profiles, location, profiles->arena));
        }
    }
    if (pass->scratch.failure == STATUS_OK) {
        pass->of_location[index] = (struct indices){.at = functions, .len = count};
    }
    return pass->of_location[index];
}

static void add_frame(struct pass *pass, struct function_table *table, uint32_t function,
                      struct amount amount, bool is_leaf)
{
    struct function_state *state = &pass->functions.at[function];

    if (state->stack == pass->stacks) {
        return; /* Recursion counts once. */
    }
    if (state->table != pass->tables) {
        if (!VECTOR_APPEND(pass->profiles->arena, table,
                           (struct function_weight){.name = pass->names.at[function]})) {
            return;
        }
        *state = (struct function_state){.table = pass->tables, .row = table->len - 1};
    }
    state->stack = pass->stacks;
    amount_add(&table->at[state->row].total, amount);
    if (is_leaf) {
        amount_add(&table->at[state->row].self, amount);
    }
}

static void add_stack(struct pass *pass, struct function_table *table, struct stack_amount entry)
{
    struct stack rest = pass->profiles->dictionary.stacks.at[entry.stack];
    uint64_t first_step = pass->steps;

    pass->stacks++;
    amount_add(&table->all, entry.amount);
    if (rest.size == 0) {
        uint32_t function = function_named(pass, SLICE("[no stack]"));

        if (pass->scratch.failure == STATUS_OK) {
            add_frame(pass, table, function, entry.amount, true);
        }
    }
    for (uint32_t location;
         pass->steps <= FUNCTIONS_MAX_STEPS && stack_take_leaf(&rest, &location);) {
        struct indices functions = functions_at(pass, location);

        VECTOR_FOR_EACH (function, functions) {
            add_frame(pass, table, *function, entry.amount, pass->steps++ == first_step);
        }
    }
}

static int heavier_first(struct amount a, struct amount b)
{
    return (a.weight < b.weight) - (a.weight > b.weight);
}

static int compare_functions(const void *left, const void *right, void *by_total)
{
    const struct function_weight *a = left;
    const struct function_weight *b = right;
    int self = heavier_first(a->self, b->self);
    int total = heavier_first(a->total, b->total);
    int order = self == 0 || (*(const bool *)by_total && total != 0) ? total : self;

    return order != 0 ? order : slice_compare(a->name, b->name);
}

static int compare_tables(const void *left, const void *right)
{
    const struct function_table *a = left;
    const struct function_table *b = right;
    int order = heavier_first(a->all, b->all);

    return order != 0 ? order : slice_compare(a->group, b->group);
}

static struct function_table sum_group(struct pass *pass, struct group *group)
{
    struct function_table table = {.variance_is_guess = group->variance_is_guess};

    pass->tables++;
    merge_stacks(pass, group);
    VECTOR_FOR_EACH (entry, *group) {
        add_stack(pass, &table, *entry);
    }
    if (table.len > 0) {
        qsort_r(table.at, table.len, sizeof *table.at, compare_functions, &pass->query.by_total);
    }
    return table;
}

static void sum_groups(struct pass *pass, struct attribute_values *values,
                       struct function_tables *tables)
{
    const struct profiles *profiles = pass->profiles;

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (profile_has_type(profiles, at.profile, pass->query.sample_type)) {
            group_profile(pass, values, &at);
        }
    }
    for (uint32_t i = 0; i < pass->groups.len; i++) {
        if (pass->groups.at[i].len > 0) {
            struct function_table table = sum_group(pass, &pass->groups.at[i]);

            table.group = arena_copy(profiles->arena, values->texts.at[i]);
            (void)VECTOR_APPEND(profiles->arena, tables, table);
        }
    }
    VECTOR_SORT(*tables, compare_tables);
}

enum status functions_sum(const struct profiles *profiles, struct function_query query,
                          struct function_tables *tables, struct error *err)
{
    const struct dictionary *dictionary = &profiles->dictionary;
    struct pass pass = {.profiles = profiles, .query = query, .names.arena = &pass.scratch};
    struct attribute_values values;

    *tables = (struct function_tables){0};
    arena_init_scratch(&pass.scratch, profiles->arena);
    pass.of_location = ARENA_ZEROED(&pass.scratch, struct indices, dictionary->locations.len);
    pass.of_string = ARENA_ZEROED(&pass.scratch, uint32_t, dictionary->strings.len);
    pass.position_of_stack = ARENA_ZEROED(&pass.scratch, uint32_t, dictionary->stacks.len);
    if (attribute_values_init(&values, profiles, query.group_key, &pass.scratch)) {
        sum_groups(&pass, &values, tables);
    }
    if (profiles_end_pass(profiles, &pass.scratch, err) != STATUS_OK) {
        return err->status;
    }
    if (pass.steps > FUNCTIONS_MAX_STEPS) {
        return error_set(err, STATUS_TOO_LARGE, "the stacks have more than %d frames in all",
                         FUNCTIONS_MAX_STEPS);
    }
    return STATUS_OK;
}
