#include "support/test.h"

#include <stdlib.h>

#include "receiver/kafka/offsets.h"

static struct unfinished_record *fetch(struct offsets *offsets, int64_t offset)
{
    assert_int_equal(offsets_skip_to(offsets, offset), 0);
    return offsets_take(offsets);
}

TEST(the_first_record_fixes_the_place_before_it_is_finished)
{
    struct offsets offsets;

    offsets_init(&offsets);
    assert_int_equal(offsets_committable(&offsets), NO_OFFSET);
    assert_int_equal(offsets_seek(&offsets), NO_OFFSET);
    struct unfinished_record *record = fetch(&offsets, 70);

    assert_int_equal(offsets_committable(&offsets), 70);
    offsets_finish(record);
    assert_int_equal(offsets_committable(&offsets), 71);
    offsets_deinit(&offsets);
}

TEST(a_failed_record_that_kafka_has_deleted_stops_holding_up_the_commit)
{
    struct offsets offsets;

    offsets_init(&offsets);
    offsets_fail(fetch(&offsets, 0));
    assert_int_equal(offsets_seek(&offsets), 0);
    assert_int_equal(offsets_skip_to(&offsets, 9), 1);
    assert_int_equal(offsets_committable(&offsets), 9);
    offsets_deinit(&offsets);
}

enum { RECORDS = 200, STRIDE = 3 }; /* A compacted partition has gaps between its offsets. */

/* Fetches, finishes and fails records in a random order. */
static void play(unsigned seed)
{
    struct unfinished_record *running[RECORDS] = {0};
    bool finished[RECORDS + 1] = {0};
    struct offsets offsets;
    int64_t next = 0;
    int64_t first_unfinished = 0;

    offsets_init(&offsets);
    while (first_unfinished < RECORDS) {
        int index = rand_r(&seed) % RECORDS;

        if (offsets.must_seek) {
            next = (offsets_seek(&offsets) + STRIDE - 1) / STRIDE;
        }
        if (next < RECORDS && rand_r(&seed) % 4 == 0) {
            struct unfinished_record *record = fetch(&offsets, next * STRIDE);

            assert_int_equal(record != NULL, running[next] == NULL && !finished[next]);
            running[next] = record != NULL ? record : running[next];
            next++;
        } else if (running[index] != NULL) {
            finished[index] = rand_r(&seed) % 3 != 0;
            (finished[index] ? offsets_finish : offsets_fail)(running[index]);
            running[index] = NULL;
        }
        while (finished[first_unfinished]) {
            first_unfinished++;
        }
        assert_true(offsets_committable(&offsets) <= first_unfinished * STRIDE);
        assert_true(offsets_committable(&offsets) > (first_unfinished - 1) * STRIDE);
    }
    offsets_deinit(&offsets);
}

TEST(each_record_is_finished_once_and_none_is_committed_early)
{
    for (unsigned seed = 0; seed < 100; seed++) {
        play(seed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_record_fixes_the_place_before_it_is_finished),
        cmocka_unit_test(a_failed_record_that_kafka_has_deleted_stops_holding_up_the_commit),
        cmocka_unit_test(each_record_is_finished_once_and_none_is_committed_early),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
