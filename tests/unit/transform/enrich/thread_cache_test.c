#include "support/test.h"

#include "support/caps.h"
#include "transform/enrich/thread_cache.h"

TEST(the_thread_that_was_seen_longest_ago_is_forgotten)
{
    struct shared_map *cache = thread_cache_new();
    struct arena arena;

    require(cache != NULL);
    arena_init(&arena, SIZE_MAX, NULL);
    for (int64_t id = 0; id < 16384; id++) {
        thread_cache_put(cache, &(struct thread_key){.id = id}, SLICE("name"));
    }
    assert_slice(thread_cache_get(cache, &(struct thread_key){.id = 0}, &arena), "name");
    thread_cache_put(cache, &(struct thread_key){.id = 16384}, SLICE("name"));
    for (int64_t id = 0; id <= 16384; id++) {
        assert_slice(thread_cache_get(cache, &(struct thread_key){.id = id}, &arena),
                     id == 1 ? "" : "name");
    }
    arena_deinit(&arena);
    shared_map_unref(cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_thread_that_was_seen_longest_ago_is_forgotten),
    };

    cap_memory_and_time(64 * MIB, 120);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
