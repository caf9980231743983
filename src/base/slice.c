#include "base/slice.h"

#include <math.h>
#include <stdlib.h>

bool slice_contains(struct slice slice, const char *part)
{
    size_t len = strlen(part);

    return len == 0 || (slice.len >= len && memmem(slice.data, slice.len, part, len) != NULL);
}

bool slice_all_zero(struct slice slice)
{
    for (size_t i = 0; i < slice.len; i++) {
        if (slice.data[i] != 0) {
            return false;
        }
    }
    return true;
}

bool slice_strip_prefix(struct slice *slice, const char *prefix)
{
    if (!slice_starts_with(*slice, prefix)) {
        return false;
    }
    *slice = slice_skip(*slice, strlen(prefix));
    return true;
}

bool slice_strip_suffix(struct slice *slice, const char *suffix)
{
    if (!slice_ends_with(*slice, suffix)) {
        return false;
    }
    slice->len -= strlen(suffix);
    return true;
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

struct slice slice_trim(struct slice slice)
{
    while (slice.len > 0 && is_blank(slice.data[slice.len - 1])) {
        slice.len--;
    }
    while (slice.len > 0 && is_blank(slice.data[0])) {
        slice = slice_skip(slice, 1);
    }
    return slice;
}

bool slice_next_field(struct slice *rest, char separator, struct slice *field)
{
    if (rest->len == 0) {
        return false;
    }
    slice_cut(*rest, separator, field, rest);
    return true;
}

bool slice_to_u64(struct slice slice, uint64_t *value)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < slice.len; i++) {
        unsigned digit = (unsigned)slice.data[i] - '0';

        if (digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, digit, &sum)) {
            return false;
        }
    }
    *value = sum;
    return slice.len > 0;
}

bool slice_to_i64(struct slice slice, int64_t *value)
{
    bool negative = slice_strip_prefix(&slice, "-");
    uint64_t magnitude;

    if (!slice_to_u64(slice, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative) {
        return false;
    }
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

bool slice_to_string(struct slice slice, char *string, size_t size)
{
    size_t len = MIN(slice.len, size - 1);

    if (len > 0) {
        memcpy(string, slice.data, len);
    }
    string[len] = '\0';
    return len == slice.len;
}

/* Every such number is exact in a long double, whose mantissa has at least 64 bits wherever this
 * builds. */
bool slice_to_whole(struct slice slice, long double *value)
{
    char text[64];
    char *end;

    if (slice.len == 0 || !slice_to_string(slice, text, sizeof text) ||
        strspn(text, "0123456789+-.eE") != slice.len) {
        return false;
    }
    *value = strtold(text, &end);
    return *end == '\0' && *value == truncl(*value) && *value >= INT64_MIN && *value <= UINT64_MAX;
}
