#include "support/test.h"

#include <stdio.h>

#include "analysis/comparison.h"
#include "support/random.h"

enum { PAIRS = 1000, MAX_FUNCTIONS = 200 };

struct distribution {
    uint32_t functions;
    uint32_t samples[SIDE_COUNT];
    bool is_skewed;      /* Otherwise all functions are equally likely. */
    bool has_heavy_tail; /* Otherwise each sample weighs the same. */
    uint32_t slowdown;   /* The per cent of the new side's samples that go to function 0 besides. */
};

static char names[MAX_FUNCTIONS][8];

static struct function_table draw(const struct distribution *from, enum side side, uint64_t *seed,
                                  struct function_weight *rows)
{
    struct function_table table = {.at = rows, .len = from->functions};

    for (uint32_t i = 0; i < from->functions; i++) {
        snprintf(names[i], sizeof names[i], "f%u", i % MAX_FUNCTIONS);
        rows[i] = (struct function_weight){.name = slice_from_string(names[i])};
    }
    for (uint32_t i = 0; i < from->samples[side]; i++) {
        uint32_t function = random_below(seed, from->functions);
        int64_t weight = from->has_heavy_tail ? 1000000 / (1 + random_below(seed, 1000)) : 1;

        function = from->is_skewed ? random_below(seed, function + 1) : function;
        function = side == SIDE_NEW && random_below(seed, 100) < from->slowdown ? 0 : function;
        rows[function].self.weight += weight;
        rows[function].self.variance += (double)(weight * weight);
        table.all.weight += weight;
        table.all.variance += (double)(weight * weight);
    }
    return table;
}

static unsigned count_alarms(struct distribution from, double points)
{
    static struct function_weight rows[SIDE_COUNT][MAX_FUNCTIONS];
    uint64_t seed = 28;
    unsigned alarms = 0;

    for (int pair = 0; pair < PAIRS; pair++) {
        struct function_table tables[SIDE_COUNT];
        struct comparison comparison;
        struct arena arena;
        struct error err;

        for (enum side side = 0; side < SIDE_COUNT; side++) {
            tables[side] = draw(&from, side, &seed, rows[side]);
        }
        arena_init(&arena, SIZE_MAX, NULL);
        assert_ok(comparison_make(tables, false, &arena, &comparison, &err));
        alarms += comparison_judge(&comparison, points) == VERDICT_REGRESSION;
        arena_deinit(&arena);
    }
    print_message("%u alarms in %d pairs\n", alarms, PAIRS);
    return alarms;
}

/* A limit of 0 points leaves it all to the test for noise. */
TEST(pairs_from_one_distribution_raise_under_one_per_cent_of_alarms)
{
    static const struct distribution cases[] = {
        {.functions = 2, .samples = {20, 20}},
        {.functions = 2, .samples = {2000, 2000}},
        {.functions = 20, .samples = {1000, 1000}},
        {.functions = 200, .samples = {1000, 1000}, .is_skewed = true},
        {.functions = 50, .samples = {5000, 30}, .is_skewed = true},
        {.functions = 50, .samples = {30, 5000}, .is_skewed = true},
        {.functions = 20, .samples = {1000, 1000}, .has_heavy_tail = true},
        {.functions = 5, .samples = {50, 3000}, .has_heavy_tail = true},
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_in_range(count_alarms(cases[i], 0), 0, PAIRS / 100 - 1);
    }
}

TEST(a_true_rise_of_twice_the_limit_is_found)
{
    struct distribution slower = {
        .functions = 50, .samples = {3000, 3000}, .is_skewed = true, .slowdown = 7};

    assert_in_range(count_alarms(slower, 3), PAIRS * 99 / 100, PAIRS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pairs_from_one_distribution_raise_under_one_per_cent_of_alarms),
        cmocka_unit_test(a_true_rise_of_twice_the_limit_is_found),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
