#include "support/test.h"

#include "ottl/ottl.h"

struct fixture {
    struct arena arena;
    struct profiles profiles;
    struct scope scope;
    struct ottl compiled;
};

static void begin(struct fixture *fixture, const char *statement)
{
    struct error err;

    *fixture = (struct fixture){.profiles.arena = &fixture->arena};
    arena_init(&fixture->arena, 64 * MIB, NULL);
    assert_ok(ottl_compile(statement, &(struct ottl_options){.is_statement = true}, &fixture->arena,
                           &fixture->compiled, &err));
}

/* One pass, which runs the statement on `count` scopes with this name. */
static enum status run(struct fixture *fixture, const char *name, size_t count, bool is_brief)
{
    struct ottl_pass pass;
    struct error err;

    ottl_pass_begin(&pass, &fixture->profiles, (struct key_values){0}, SLICE(""));
    if (is_brief) {
        ottl_pass_make_brief(&pass);
    }
    pass.scope = &fixture->scope;
    for (size_t i = 0; i < count; i++) {
        fixture->scope.name = slice_from_string(name);
        assert_int_not_equal(ottl_run(&fixture->compiled, &pass), OTTL_ERROR);
    }
    return ottl_pass_end(&pass, false, &err);
}

TEST(a_brief_pass_bounds_even_small_work)
{
    struct fixture fixture;

    begin(&fixture, "set(scope.version, scope.name)");
    assert_ok(run(&fixture, "a", 15000, true));
    assert_int_equal(run(&fixture, "a", 16000, true), STATUS_TOO_LARGE);
    assert_ok(run(&fixture, "a", 16000, false));
    arena_deinit(&fixture.arena);
}

TEST(a_match_that_was_given_up_is_not_remembered)
{
    struct fixture fixture;

    begin(&fixture, "replace_pattern(scope.name, \"^(?:(a+)+b|a+!)\", \"hidden\")");
    assert_int_equal(run(&fixture, "aaaaaaaaaaaa!", 1, true), STATUS_TOO_LARGE);
    assert_ok(run(&fixture, "aaaaaaaaaaaa!", 1, false));
    assert_true(slice_is(fixture.scope.name, "hidden"));
    arena_deinit(&fixture.arena);
}

/* As after a reload, the second statement may well lie where the first did. */
TEST(a_result_is_remembered_only_for_its_statement_and_text)
{
    static const char *const rows[][3] = {
        {"replace_pattern(scope.name, \"b\", \"1\")", "a1-cd", "a1-xd"},
        {"replace_pattern(scope.name, \"b\", \"2\")", "a2-cd", "a2-xd"},
        {"replace_pattern(scope.name, \"x\", \"\")", "ab-cd", "ab-d"},
    };

    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct fixture fixture;

        begin(&fixture, rows[i][0]);
        assert_ok(run(&fixture, "ab-cd", 2, false));
        assert_true(slice_is(fixture.scope.name, rows[i][1]));
        assert_ok(run(&fixture, "ab-xd", 2, false));
        assert_true(slice_is(fixture.scope.name, rows[i][2]));
        arena_deinit(&fixture.arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_brief_pass_bounds_even_small_work),
        cmocka_unit_test(a_match_that_was_given_up_is_not_remembered),
        cmocka_unit_test(a_result_is_remembered_only_for_its_statement_and_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
