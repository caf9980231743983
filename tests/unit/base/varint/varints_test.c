#include "support/test.h"

#include "base/varint/varints.h"

#include <stdlib.h>

#include "base/varint/varint.h"

enum { MAX_COUNT = 70, ROUNDS = 20000 };

static uint32_t draw(unsigned *seed, unsigned most_bits)
{
    uint32_t bits = (uint32_t)rand_r(seed) << 16 ^ (uint32_t)rand_r(seed);

    return bits >> (31 - (unsigned)rand_r(seed) % most_bits);
}

/* The blocks are exactly as large as the contract says, so that ASan sees any overrun. */
static void assert_reads_alike(const uint8_t *bytes, size_t len)
{
    uint8_t *copy = memcpy(malloc(len + 1), bytes, len);
    struct slice run = slice_of(copy, len);
    uint32_t *values = malloc((varints_count(run) + VARINTS_BLOCK) * sizeof *values);
    uint32_t expected[MAX_COUNT * VARINTS_MAX_LEN];
    uint32_t *end = varints_read(run, values);
    uint32_t *expected_end = varints_read_portable(run, expected);

    assert_int_equal(end == NULL, expected_end == NULL);
    if (end != NULL && expected_end != NULL) {
        assert_int_equal(end - values, varints_count_portable(run));
        assert_int_equal(end - values, expected_end - expected);
        assert_memory_equal(values, expected, (size_t)(end - values) * sizeof *values);
    }
    free(values);
    free(copy);
}

/* What follows the run is all continuation bytes, which must not be taken for a part of it. */
static uint32_t highest_of(const void *bytes, size_t len)
{
    uint8_t *copy = malloc(len + VARINTS_OVERREAD);

    require(copy != NULL);
    memcpy(memset(copy, 0xff, len + VARINTS_OVERREAD), bytes, len);
    uint32_t highest = varints_highest(slice_of(copy, len), VARINTS_OVERREAD);

    assert_int_equal(highest, varints_highest_portable(slice_of(copy, len)));
    free(copy);
    return highest;
}

TEST(highest_takes_only_shortest_varints_of_up_to_four_bytes)
{
    assert_int_equal(highest_of("", 0), 0);
    assert_int_equal(highest_of("\x00\x7f\x00", 3), 127);
    assert_int_equal(highest_of("\xff\x01\x80\x02\x7f", 5), 256);
    assert_int_equal(highest_of("\x01\xff\xff\xff\x7f", 5), (1 << 28) - 1);
    assert_int_equal(highest_of("\x80\x80\x80\x80\x01", 5), VARINTS_IRREGULAR);
    assert_int_equal(highest_of("\x01\x81\x00", 3), VARINTS_IRREGULAR);
    assert_int_equal(highest_of("\x01\x81", 2), VARINTS_IRREGULAR);
}

TEST(known_bytes)
{
    static const uint32_t values[] = {0, 127, 128, 300, 16383, 16384, 2097151, 1};
    static const char bytes[] = "\x00\x7f\x80\x01\xac\x02\xff\x7f\x80\x80\x01\xff\xff\x7f\x01";
    uint8_t written[8 * VARINTS_MAX_LEN + VARINTS_SLACK];
    uint32_t read[8 + VARINTS_BLOCK];

    assert_int_equal(varints_write(written, values, 8) - written, sizeof bytes - 1);
    assert_memory_equal(written, bytes, sizeof bytes - 1);
    assert_ptr_equal(varints_read(slice_of(bytes, sizeof bytes - 1), read), read + 8);
    assert_memory_equal(read, values, sizeof values);
}

TEST(vectors_agree_with_the_portable_path)
{
    unsigned seed = 1;

    for (unsigned round = 0; round < ROUNDS; round++) {
        size_t count = 1 + round % MAX_COUNT;
        uint32_t values[MAX_COUNT];
        uint32_t highest = 0;
        uint8_t expected[MAX_COUNT * VARINTS_MAX_LEN];
        uint8_t *bytes = malloc(count * VARINTS_MAX_LEN + VARINTS_SLACK);

        for (size_t i = 0; i < count; i++) {
            values[i] = draw(&seed, round % 3 == 0 ? 32 : 21);
            highest = MAX(highest, values[i]);
        }
        size_t len = (size_t)(varints_write_portable(expected, values, count) - expected);
        assert_int_equal(varints_write(bytes, values, count) - bytes, len);
        assert_memory_equal(bytes, expected, len);
        assert_reads_alike(bytes, len);
        assert_int_equal(highest_of(bytes, len), highest < 1 << 28 ? highest : VARINTS_IRREGULAR);
        expected[(size_t)rand_r(&seed) % len] ^= 0x80;
        assert_reads_alike(expected, len);
        highest_of(expected, len);
        free(bytes);
    }
}

TEST(wide_varints_agree_with_plain_ones_at_every_length)
{
    for (unsigned i = 0; i < 64 * 3; i++) {
        const uint64_t around[] = {(1ULL << i / 3) - 1, 1ULL << i / 3,
                                   0x9e3779b97f4a7c15U >> i / 3};
        uint64_t value = around[i % 3];
        uint8_t plain[2 * VARINT_MAX_LEN], wide[VARINT_MAX_LEN];
        uint64_t read = 0;

        memset(plain, 0xff, sizeof plain);
        uint8_t *end = varint_write(plain, value);

        assert_int_equal(varint_write_wide(wide, value) - wide, end - plain);
        assert_memory_equal(wide, plain, (size_t)(end - plain));
        assert_ptr_equal(varint_read_wide(plain, plain + sizeof plain, &read), end);
        assert_int_equal(read, value);
        assert_null(varint_read_wide(plain, end - 1, &read));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(highest_takes_only_shortest_varints_of_up_to_four_bytes),
        cmocka_unit_test(known_bytes),
        cmocka_unit_test(vectors_agree_with_the_portable_path),
        cmocka_unit_test(wide_varints_agree_with_plain_ones_at_every_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
