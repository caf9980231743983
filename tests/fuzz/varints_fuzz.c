/* Runs of varints: the vector code is held to the portable code, and to the room that it asks. */
#include <stdlib.h>

#include "base/varint/varint.h"
#include "base/varint/varints.h"
#include "support/fuzz.h"

static void check_write(const uint32_t *values, size_t count)
{
    uint32_t *exact = fuzz_exact_copy(slice_of(values, count * sizeof *values));
    uint8_t *expected = malloc(count * VARINTS_MAX_LEN + 1);

    PROMISE(expected != NULL);
    size_t len = (size_t)(varints_write_portable(expected, exact, count) - expected);
    uint8_t *written = malloc(len + VARINTS_SLACK);

    PROMISE(written != NULL);
    PROMISE(varints_write(written, exact, count) == written + len);
    PROMISE(memcmp(written, expected, len) == 0);
    free(written);
    free(expected);
    free(exact);
}

static void check_wide(struct slice input)
{
    const uint8_t *end = input.data + input.len;

    for (const uint8_t *at = input.data; at != NULL;) {
        uint8_t plain[VARINT_MAX_LEN], wide[VARINT_MAX_LEN];
        uint64_t expected = 0, value = 0;
        const uint8_t *next = varint_read(at, end, &expected);
        size_t len = (size_t)(varint_write(plain, expected) - plain);

        PROMISE(varint_read_wide(at, end, &value) == next && value == expected);
        PROMISE(varint_write_wide(wide, value) == wide + len && memcmp(wide, plain, len) == 0);
        at = next;
    }
}

void fuzz_one(struct slice input)
{
    uint32_t *expected = malloc(MAX(varints_count_portable(input) * sizeof *expected, 1));
    uint32_t *values = malloc((varints_count(input) + VARINTS_BLOCK) * sizeof *values);

    struct slice front = slice_head(input, input.len - MIN(input.len, VARINTS_OVERREAD));

    PROMISE(expected != NULL && values != NULL);
    PROMISE(varints_count(input) == varints_count_portable(input));
    PROMISE(varints_highest(front, input.len - front.len) == varints_highest_portable(front));
    const uint32_t *expected_end = varints_read_portable(input, expected);
    const uint32_t *end = varints_read(input, values);

    PROMISE((end == NULL) == (expected_end == NULL));
    if (end != NULL) {
        size_t count = (size_t)(expected_end - expected);

        PROMISE(end == values + count && memcmp(values, expected, count * sizeof *values) == 0);
        check_write(values, count);
    }
    if (input.len > 0) {
        check_wide(input);
    }
    free(values);
    free(expected);
}
