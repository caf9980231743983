#include "support/request.h"

#include "profile/frame_name.h"

static void only_what_differs_between_runs_is_left_out(void **state)
{
    static const char *const cases[][2] = {
        {"a/Shop$$Lambda$7.0x00007f0fb00e9e00.apply", "a/Shop$$Lambda.apply"},
        {"a.Shop$$Lambda/0x000000080012.<init>", "a.Shop$$Lambda.<init>"},
        {"a.Shop$$Lambda$12+0x00007f.1831932724.run(int)", "a.Shop$$Lambda.run(int)"},
        {"Shop$$Lambda$12/1831932724", "Shop$$Lambda"},
        {"LambdaForm$DMH.0x00007f.invokeStatic", "LambdaForm$DMH.invokeStatic"},
        {"LambdaForm$NamedFunction.resolve", "LambdaForm$NamedFunction.resolve"},
        {"Shop$$Lambda.", "Shop$$Lambda."},
        {"Shop$1.lambda$main$0", "Shop$1.lambda$main$0"},
        {"libz.so.1+0x2a", "libz.so.1+0x2a"},
        {"", ""},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_true(slice_is(name_across_runs(slice_from_string(cases[i][0]), &request_arena),
                             cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_differs_between_runs_is_left_out),
    };

    return cmocka_run_group_tests(tests, request_setup, request_teardown);
}
