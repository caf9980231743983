/* Adds up the weight of each function. Functions are told apart by their names, and an inlined call
 * counts as any other. */
#ifndef ANALYSIS_FUNCTIONS_H
#define ANALYSIS_FUNCTIONS_H

#include "profile/model.h"

/* The frames of all stacks together, where a stack counts once in each group that has it. */
enum { FUNCTIONS_MAX_STEPS = 500 * 1000 * 1000 };

struct amount {
    int64_t weight;
    double variance; /* See analysis/sampling.h. */
};

struct function_weight {
    struct slice name;
    struct amount self;  /* Of the samples in which it is the leaf. */
    struct amount total; /* Of those that have it anywhere, however often. */
};

struct function_table {
    struct slice group; /* The value that its samples share; empty for those without one. */
    struct amount all;
    bool variance_is_guess;
    VECTOR(struct function_weight); /* Those that have weight, the heaviest first. */
};

struct function_tables {
    VECTOR(struct function_table); /* The heaviest first. */
};

struct function_query {
    struct slice sample_type; /* TYPE/UNIT */
    struct slice group_key;   /* An attribute's key, or empty for one table of all samples. */
    bool needs_variance;      /* Otherwise it is left 0. */
    bool across_runs;         /* Name the functions by name_across_runs(). */
    bool by_total;            /* Sort by the total weight, and not by the own. */
};

/* Makes a table for each group that has samples in a valid model. Levels must have been counted
 * (transform/levels.h). The tables live in the model's arena. */
MUST_CHECK enum status functions_sum(const struct profiles *profiles, struct function_query query,
                                     struct function_tables *tables, struct error *err);

#endif
