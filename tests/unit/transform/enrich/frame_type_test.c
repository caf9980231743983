#include "support/test.h"

#include "transform/enrich/frame_type.h"

#include <stdio.h>

struct example {
    const char *text;
    enum frame_type type;
};

static void check(enum frame_type (*classify)(struct slice), const struct example *example)
{
    for (; example->text != NULL; example++) {
        enum frame_type type = classify(slice_from_string(example->text));

        if (type != example->type) {
            fail_msg("%s has type %d, not %d", example->text, type, example->type);
        }
    }
}

TEST(a_source_file_tells_its_runtime)
{
    static const struct example examples[] = {
        {"node:internal/timers", FRAME_V8JS},
        {"<frozen importlib._bootstrap>", FRAME_CPYTHON},
        {"build.groovy", FRAME_JVM},
        {"asm_amd64.s", FRAME_LIKE_ASSEMBLY},
        {"a.cargo", FRAME_UNKNOWN},
        {"go", FRAME_UNKNOWN},
        {"", FRAME_UNKNOWN},
        {0},
    };

    check(frame_type_of_source, examples);
}

TEST(the_mark_of_a_kernel_function_is_also_that_of_an_allocated_class)
{
    static const struct example examples[] = {
        {"do_syscall_64_[k]", FRAME_KERNEL},
        {"tcp_sendmsg.part.0_[k]", FRAME_KERNEL},
        {"byte[]_[k]", FRAME_JVM},
        {"shop.Cart$1_[k]", FRAME_JVM},
        {"java/lang/String_[k]", FRAME_JVM},
        {"Cart_[k]", FRAME_LIKE_CLASS},
        {0},
    };

    check(frame_type_of_name, examples);
}

TEST(a_dotted_name_tells_its_runtime_or_leaves_it_open)
{
    static const struct example examples[] = {
        {"net/http.(*conn).serve", FRAME_GO},    {"runtime.mallocgc", FRAME_GO},
        {"example.com/shop/cart.Add", FRAME_GO}, {"int java.util.Random.next(int)", FRAME_JVM},
        {"shop.Cart.<init>", FRAME_JVM},         {"handle (server.py:12)", FRAME_CPYTHON},
        {"unlink.part.0", FRAME_NATIVE},         {"shop.Cart.add", FRAME_LIKE_METHOD},
        {"net/http.serve", FRAME_LIKE_FUNCTION}, {0},
    };

    check(frame_type_of_name, examples);
}

TEST(a_profilers_notation_tells_the_runtime)
{
    static const struct example examples[] = {
        {"Shop.Web!CartController.<Add>d__3.MoveNext", FRAME_DOTNET},
        {"shop!Program.Main(class System.String[])", FRAME_DOTNET},
        {"void [Shop] Shop.Cart::Add(int32)[OptimizedTier1]", FRAME_DOTNET},
        {"System.Threading.Thread.StartCallback", FRAME_DOTNET},
        {"cart.rs:40 - shop::cart::total", FRAME_RUST},
        {"<shop::Cart as core::fmt::Debug>::fmt", FRAME_RUST},
        {"<frozen runpy>:_run_code:88", FRAME_CPYTHON},
        {"/srv/shop/app.py:main:30", FRAME_CPYTHON},
        {"py::total:/srv/shop/cart.py", FRAME_CPYTHON},
        {"total (cart.py)", FRAME_CPYTHON},
        {"./shop.js:priceCart:4", FRAME_V8JS},
        {"node:internal/timers:listOnTimeout:5", FRAME_V8JS},
        {"JS:*run_[j]", FRAME_V8JS},
        {"total - lib/cart.rb:7", FRAME_RUBY},
        {"Shop::Cart#save!", FRAME_RUBY},
        {"Ljava/lang/String;::hashCode", FRAME_JVM},
        {"libshop.so.Java_com_example_Cart_sum", FRAME_NATIVE},
        {0},
    };

    check(frame_type_of_name, examples);
}

TEST(a_name_that_only_resembles_a_notation_is_not_taken_for_it)
{
    static const struct example examples[] = {
        {"node::Start(int, char**)", FRAME_NATIVE},
        {"Function::Call", FRAME_NATIVE},
        {"ntdll!RtlUserThreadStart", FRAME_NATIVE},
        {"Cart::operator!=(Cart const&) [clone .cold]", FRAME_NATIVE},
        {"Cart::add()::{lambda(int)#1}::operator()", FRAME_NATIVE},
        {"Shop.go:12", FRAME_LIKE_METHOD},
        {"shop::cart::total", FRAME_LIKE_PATH},
        {"Shop.Cart.Add", FRAME_LIKE_MANAGED},
        {0},
    };

    check(frame_type_of_name, examples);
}

TEST(the_cache_gives_each_name_its_own_type_although_names_share_slots)
{
    static const char *const forms[] = {"shop/Cart.add", "Cart::add", "main.add", "cart.py:"};

    enum { COUNT = 100 };

    for (unsigned first = 0; first < 200000; first += COUNT) {
        char texts[COUNT][32];
        struct slice names[COUNT];
        uint8_t types[COUNT];

        for (unsigned i = 0; i < COUNT; i++) {
            snprintf(texts[i], sizeof texts[i], "%s%u", forms[i % 4], (first + i) % 60000);
            names[i] = slice_from_string(texts[i]);
            types[i] = i % 7 == 0 ? FRAME_UNKNOWN : FRAME_NATIVE;
        }
        frame_types_of_names(names, COUNT, types);
        for (unsigned i = 0; i < COUNT; i++) {
            assert_int_equal(types[i], i % 7 == 0 ? FRAME_UNKNOWN : frame_type_of_name(names[i]));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_source_file_tells_its_runtime),
        cmocka_unit_test(the_mark_of_a_kernel_function_is_also_that_of_an_allocated_class),
        cmocka_unit_test(a_dotted_name_tells_its_runtime_or_leaves_it_open),
        cmocka_unit_test(a_profilers_notation_tells_the_runtime),
        cmocka_unit_test(a_name_that_only_resembles_a_notation_is_not_taken_for_it),
        cmocka_unit_test(the_cache_gives_each_name_its_own_type_although_names_share_slots),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
