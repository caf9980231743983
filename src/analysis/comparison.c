#include "analysis/comparison.h"

#include <math.h>

#include "base/text_set.h"

/* The most that the chance of a false alarm may be, for all functions together. */
#define FALSE_ALARM_RATE 0.002
/* So that rounding does not make a rise of just the limit a greater one. */
#define POINTS_TOLERANCE 1e-9

struct amount_pair {
    struct amount of[SIDE_COUNT];
};

/* What a typical sample of this amount weighs; 0 if it has none. */
static double sample_size(struct amount amount)
{
    return amount.weight > 0 ? amount.variance / (double)amount.weight : 0;
}

/* One side may have missed a rare, heavy sample that the other has caught. So its samples are taken
 * to be at least as heavy as those of both sides together. `all` is the whole of that side. */
static double sample_size_on(enum side side, const struct amount_pair *pair, struct amount all)
{
    const struct amount *of = pair->of;
    double weight = (double)of[SIDE_BASE].weight + (double)of[SIDE_NEW].weight;
    double pooled = weight > 0 ? (of[SIDE_BASE].variance + of[SIDE_NEW].variance) / weight : 0;

    return fmax(sample_size(of[side].weight > 0 ? of[side] : all), pooled);
}

static struct share_change describe(const struct amount_pair *own,
                                    const struct function_table tables[SIDE_COUNT])
{
    struct share_change change = {0};
    struct amount_pair rest;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct amount all = tables[side].all;

        change.share[side] = (double)own->of[side].weight / (double)all.weight;
        rest.of[side] = (struct amount){.weight = all.weight - own->of[side].weight,
                                        .variance = all.variance - own->of[side].variance};
    }
    double share = (change.share[SIDE_BASE] + change.share[SIDE_NEW]) / 2;

    /* A share p of the weight W has the variance p(1 - p) size / W, with this mix of sizes. */
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct amount all = tables[side].all;
        double size =
            (1 - share) * sample_size_on(side, own, all) + share * sample_size_on(side, &rest, all);

        change.samples[side] = (double)all.weight / size;
    }
    return change;
}

/* What a cell of a table adds to the statistic G, if it holds `excess` more than `expected`. */
static double deviance(double expected, double excess)
{
    double observed = expected + excess;

    return 2 * ((observed > 0 ? observed * log1p(excess / expected) : 0) - excess);
}

/* The chance that sampling alone moves the share so far in its direction: a one-sided G-test with
 * Yates's correction, of the samples in and outside the function on either side. */
static double chance_of(const struct share_change *change)
{
    double base = change->samples[SIDE_BASE];
    double changed = change->samples[SIDE_NEW];
    double before = change->share[SIDE_BASE];
    double after = change->share[SIDE_NEW];
    double share = (before * base + after * changed) / (base + changed);
    double excess = fabs(after - before) * base * changed / (base + changed) - 0.5;

    if (excess <= 0) {
        return 1;
    }
    excess = copysign(excess, after - before);
    double g = deviance(share * changed, excess) + deviance((1 - share) * changed, -excess) +
               deviance(share * base, -excess) + deviance((1 - share) * base, excess);

    return erfc(sqrt(g / 2)) / 2;
}

/* Bonferroni's correction: each function gets an equal part of the chance of a false alarm. */
static bool is_beyond_noise(const struct comparison *comparison, const struct share_change *change)
{
    return chance_of(change) < FALSE_ALARM_RATE / comparison->len;
}

static int compare_changes(const void *left, const void *right)
{
    const struct share_change *a = left;
    const struct share_change *b = right;
    double difference = share_change_points(b) - share_change_points(a);

    return difference != 0 ? COMPARE(difference, 0) : slice_compare(a->name, b->name);
}

/* Fills `pairs`, which has room for the functions of both tables, by the numbers of `names`. */
static enum status pair_up(const struct function_table tables[SIDE_COUNT], bool by_total,
                           struct text_set *names, struct amount_pair *pairs, struct error *err)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        VECTOR_FOR_EACH (function, tables[side]) {
            struct amount amount = by_total ? function->total : function->self;

            if (function->self.weight < 0) {
                return error_set(err, STATUS_INVALID,
                                 "the weight of " SLICE_FMT " is negative, so it has no share",
                                 SLICE_ARG(function->name));
            }
            if (amount.weight > 0) {
                pairs[text_set_add(names, function->name)].of[side] = amount;
            }
        }
    }
    return arena_check(names->arena, err);
}

enum status comparison_make(const struct function_table tables[SIDE_COUNT], bool by_total,
                            struct arena *arena, struct comparison *comparison, struct error *err)
{
    struct text_set names = {.arena = arena};
    struct amount_pair *pairs = ARENA_ZEROED(arena, struct amount_pair,
                                             (size_t)tables[SIDE_BASE].len + tables[SIDE_NEW].len);

    *comparison = (struct comparison){0};
    if (pairs == NULL) {
        return error_memory(err, arena->failure);
    }
    if (pair_up(tables, by_total, &names, pairs, err) != STATUS_OK) {
        return err->status;
    }
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        comparison->samples[side] = (double)tables[side].all.weight / sample_size(tables[side].all);
    }
    for (uint32_t i = 0; i < names.len; i++) {
        struct share_change change = describe(&pairs[i], tables);

        change.name = names.at[i];
        (void)VECTOR_APPEND(arena, comparison, change);
    }
    VECTOR_FOR_EACH (change, *comparison) {
        change->beyond_noise = is_beyond_noise(comparison, change);
    }
    VECTOR_SORT(*comparison, compare_changes);
    return arena_check(arena, err);
}

static bool rose_above(const struct share_change *change, double points)
{
    return share_change_points(change) > points + POINTS_TOLERANCE;
}

bool share_change_is_regression(const struct share_change *change, double points)
{
    return change->beyond_noise && rose_above(change, points);
}

/* Whether a rise of `points` from the function's share in the base would pass for noise. */
static bool could_hide_rise(const struct comparison *comparison, struct share_change change,
                            double points)
{
    change.share[SIDE_NEW] = change.share[SIDE_BASE] + points / 100;
    return points > 0 && change.share[SIDE_NEW] <= 1 && !is_beyond_noise(comparison, &change);
}

enum verdict comparison_judge(const struct comparison *comparison, double points)
{
    struct share_change unseen = {
        .samples = {comparison->samples[SIDE_BASE], comparison->samples[SIDE_NEW]}};
    bool too_few = could_hide_rise(comparison, unseen, points);

    VECTOR_FOR_EACH (change, *comparison) {
        if (share_change_is_regression(change, points)) {
            return VERDICT_REGRESSION;
        }
        too_few |= rose_above(change, points) || could_hide_rise(comparison, *change, points);
    }
    return too_few ? VERDICT_TOO_FEW_SAMPLES : VERDICT_PASS;
}
