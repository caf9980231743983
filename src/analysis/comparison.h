/* Compares the shares that functions have in two profiles, and tells a change from sampling noise.
 * docs/comparing.md gives the method. */
#ifndef ANALYSIS_COMPARISON_H
#define ANALYSIS_COMPARISON_H

#include "analysis/functions.h"

enum side { SIDE_BASE, SIDE_NEW, SIDE_COUNT };

struct share_change {
    struct slice name;
    double share[SIDE_COUNT];   /* From 0 to 1. */
    double samples[SIDE_COUNT]; /* So many samples of equal weight would make it as certain. */
    bool beyond_noise;
};

struct comparison {
    VECTOR(struct share_change); /* Each function that has a share, the greatest gain first. */
    double samples[SIDE_COUNT];  /* As in a share_change, for a function like the whole. */
};

/* Compares own weights, or total ones. Each table must have weight. A negative weight, which has no
 * share, is STATUS_INVALID. The result lives in `arena`, and shares the tables' names. */
MUST_CHECK enum status comparison_make(const struct function_table tables[SIDE_COUNT],
                                       bool by_total, struct arena *arena,
                                       struct comparison *comparison, struct error *err);

/* In percentage points; negative for a loss. */
static inline double share_change_points(const struct share_change *change)
{
    return 100 * (change->share[SIDE_NEW] - change->share[SIDE_BASE]);
}

/* Whether the share rose by more than `points`, and beyond noise. */
bool share_change_is_regression(const struct share_change *change, double points);

enum verdict {
    VERDICT_PASS,
    VERDICT_TOO_FEW_SAMPLES, /* No regression, but noise could hide one. */
    VERDICT_REGRESSION,
};

enum verdict comparison_judge(const struct comparison *comparison, double points);

#endif
