/* JFR's numbers, strings and records, at their boundaries. */
#include "support/test.h"

#include "codec/jfr/cursor.h"

#define NINE_BYTES "\xff\xff\xff\xff\xff\xff\xff\xff\xff"

static struct jfr_cursor on(struct slice bytes)
{
    return jfr_cursor_at(bytes, 0);
}

TEST(the_ninth_byte_of_a_varint_has_eight_bits)
{
    struct jfr_cursor cursor = on(SLICE("\x7f\x80\x01" NINE_BYTES "\x80"));

    assert_int_equal(jfr_varint(&cursor), 127);
    assert_int_equal(jfr_varint(&cursor), 128);
    assert_int_equal(jfr_varint(&cursor), UINT64_MAX);
    assert_false(cursor.failed);
    assert_int_equal(jfr_varint(&cursor), 0);
    assert_true(cursor.failed);
}

TEST(skipping_varints_ends_where_reading_them_does)
{
    const struct slice all = SLICE("\1\2\x83\4" NINE_BYTES "\5" NINE_BYTES NINE_BYTES
                                   "\1\1\1\1\1\1\1\1\1\x80\x80\x80\x80\x80\x80\x80\1\x81\2\3");

    for (size_t start = 0; start < all.len; start++) {
        for (size_t len = 1; start + len <= all.len; len++) {
            struct jfr_cursor read = on(slice_of(all.data + start, len));

            for (uint64_t count = 0; count < 24; count++, jfr_varint(&read)) {
                struct jfr_cursor skipped = on(slice_of(all.data + start, len));

                jfr_skip_varints(&skipped, count);
                assert_ptr_equal(skipped.at, read.at);
                assert_int_equal(skipped.failed, read.failed);
            }
        }
    }
}

TEST(a_record_has_a_type_and_fits_its_chunk)
{
    const struct slice bad[] = {SLICE("\0x"), SLICE("\1x"), SLICE("\3x"), SLICE("\x82")};
    struct jfr_cursor records = on(SLICE("\2x"));
    struct jfr_cursor record = {0};

    assert_true(jfr_next_record(&records, &record));
    assert_int_equal(jfr_varint(&record), 'x');
    assert_false(jfr_next_record(&records, &record));
    assert_false(records.failed);
    for (size_t i = 0; i < ARRAY_LEN(bad); i++) {
        records = on(bad[i]);
        assert_false(jfr_next_record(&records, &record));
        assert_true(records.failed);
    }
}

TEST(every_encoding_of_a_string_gives_utf8)
{
    const struct slice written[] = {
        SLICE("\3\x08\xc3\xa9\xed\xa0\xbd\xed\xb8\x80"), /* Java's UTF-8, with two surrogates. */
        SLICE("\4\3\xe9\1\xbd\xb0\3\x80\xbc\3"),         /* UTF-16. */
        SLICE("\5\1\xe9"),                               /* Latin-1. */
        SLICE("\1"),
    };
    const char *const expected[] = {"é\U0001F600", "é\U0001F600", "é", ""};
    struct arena arena;

    arena_init(&arena, SIZE_MAX, NULL);
    for (size_t i = 0; i < ARRAY_LEN(written); i++) {
        struct jfr_cursor cursor = on(written[i]);

        assert_slice(jfr_string_text(jfr_string(&cursor), &arena), expected[i]);
        assert_ptr_equal(cursor.at, cursor.end);
        assert_false(cursor.failed);
    }
    arena_deinit(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ninth_byte_of_a_varint_has_eight_bits),
        cmocka_unit_test(skipping_varints_ends_where_reading_them_does),
        cmocka_unit_test(a_record_has_a_type_and_fits_its_chunk),
        cmocka_unit_test(every_encoding_of_a_string_gives_utf8),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
