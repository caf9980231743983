#include "support/test.h"

#include "support/caps.h"
#include "transform/regex.h"

enum { BRIEF = -1 };

/* All but `spare` of the steps that every request has are spent already, unless it is BRIEF. */
static enum status match_letters(const char *expression, size_t letters, int64_t spare)
{
    struct arena arena;
    const struct regex *pattern;
    struct matcher matcher;
    struct error err;

    arena_init(&arena, SIZE_MAX, NULL);
    char *text = arena_alloc(&arena, letters + 2);
    require(text != NULL);
    memset(text, 'a', letters);
    text[letters] = '!';
    text[letters + 1] = '@';
    assert_ok(regex_compile(expression, false, &arena, &pattern, &err));
    matcher_init(&matcher, &arena);
    matcher.steps_left -= 250000000 - spare;
    if (spare == BRIEF) {
        matcher_make_brief(&matcher);
    }
    assert_false(regex_matches(pattern, slice_of(text, letters + 2), &matcher));
    enum status status = matcher_check(&matcher, &err);

    arena_deinit(&arena);
    return status;
}

/* Each letter doubles the ways to fail, and each way takes two or three steps. */
TEST(a_match_may_take_a_million_steps)
{
    assert_ok(match_letters("^(a+)+$", 18, 0));
    assert_int_not_equal(match_letters("^(a+)+$", 20, 0), STATUS_OK);
}

/* From each of n letters the search passes the rest of them: n * n / 16 steps. */
TEST(a_long_text_may_take_128_steps_a_byte_and_the_spare_ones)
{
    assert_ok(match_letters("[a-z]+@", 9000, 4000000));
    assert_int_not_equal(match_letters("[a-z]+@", 9200, 4000000), STATUS_OK);
    assert_int_not_equal(match_letters("[a-z]+@", MIB, 0), STATUS_OK);
    assert_ok(match_letters("a(secret|token|key)?@", MIB, 0));
}

TEST(a_brief_matcher_bounds_short_texts_too)
{
    assert_ok(match_letters("^a+?$", 200, BRIEF));
    assert_ok(match_letters("[a-z]+@", 200, BRIEF));
    assert_int_equal(match_letters("^(a+)+$", 12, BRIEF), STATUS_TOO_LARGE);
    assert_int_equal(match_letters("a+?a+?a+?@", 200, BRIEF), STATUS_TOO_LARGE);
    assert_int_equal(match_letters("^b", MIB, BRIEF), STATUS_TOO_LARGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_match_may_take_a_million_steps),
        cmocka_unit_test(a_long_text_may_take_128_steps_a_byte_and_the_spare_ones),
        cmocka_unit_test(a_brief_matcher_bounds_short_texts_too),
    };

    cap_memory_and_time(64 * MIB, 120);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
