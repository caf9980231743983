#include "ottl/lexer.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "base/utf8.h"
#include "config/scalar.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

static struct ottl_token bad(const char *at, const char *problem)
{
    return (struct ottl_token){.kind = TOKEN_BAD, .text = slice_of(at, 1), .problem = problem};
}

static struct ottl_token literal(const char *start, const char *end, struct value value)
{
    return (struct ottl_token){
        .kind = TOKEN_LITERAL, .text = slice_of(start, (size_t)(end - start)), .value = value};
}

static bool take_digits(const char **at, int count, int base, uint32_t *number)
{
    for (*number = 0; count > 0; count--, ++*at) {
        int digit = hex_digit_value((uint8_t)(*at)[0]);

        if (digit < 0 || digit >= base) {
            return false;
        }
        *number = *number * (uint32_t)base + (uint32_t)digit;
    }
    return true;
}

/* Reads what follows a backslash, by Go's rules. Returns the bytes written; 0 for a bad escape. */
static size_t take_escape(const char **at, uint8_t *out)
{
    static const char letters[] = "abfnrtv\\\"";
    static const char meanings[] = "\a\b\f\n\r\t\v\\\"";
    char letter = **at;
    const char *known = memchr(letters, letter, sizeof letters - 1);
    uint32_t number;

    if (isdigit((uint8_t)letter)) {
        bool valid = take_digits(at, 3, 8, &number) && number <= UINT8_MAX;
        *out = (uint8_t)number;
        return valid;
    }
    ++*at;
    if (known != NULL) {
        *out = (uint8_t)meanings[known - letters];
        return 1;
    }
    if (letter == 'x' && take_digits(at, 2, 16, &number)) {
        *out = (uint8_t)number;
        return 1;
    }
    if (tolower((uint8_t)letter) == 'u' && take_digits(at, letter == 'u' ? 4 : 8, 16, &number) &&
        number <= 0x10ffff) {
        return utf8_encode(number, out);
    }
    return 0;
}

static struct ottl_token string_token(const char *start, struct arena *arena)
{
    const char *end = start + 1;

    for (; *end != '"'; end += end[0] == '\\' && end[1] != '\0' ? 2 : 1) {
        if (*end == '\0') {
            return bad(start, "the string has no closing quote");
        }
    }
    uint8_t *bytes = arena_alloc(arena, (size_t)(end - start));
    size_t len = 0;

    for (const char *at = start + 1; bytes != NULL && at < end;) {
        const char *first = at++;
        size_t written = 1;

        if (*first != '\\') {
            bytes[len] = (uint8_t)*first;
        } else if ((written = take_escape(&at, bytes + len)) == 0) {
            return bad(first, "unknown escape; write a pattern's backslash twice, as in \\\\d");
        }
        len += written;
    }
    return utf8_valid(slice_of(bytes, len))
               ? literal(start, end + 1, value_string(slice_of(bytes, len)))
               : bad(start, "the string is not UTF-8");
}

static struct ottl_token bytes_token(const char *start, struct arena *arena)
{
    struct slice digits = slice_of(start + 2, strspn(start + 2, HEX_DIGITS));
    uint8_t *bytes = arena_alloc(arena, digits.len / 2);

    if (bytes == NULL || digits.len == 0 || !hex_decode(digits, bytes, digits.len / 2)) {
        return bad(start, "bytes need an even number of hex digits");
    }
    return literal(start, start + 2 + digits.len,
                   (struct value){.kind = VALUE_BYTES, .string = slice_of(bytes, digits.len / 2)});
}

static struct ottl_token number_token(const char *start, struct arena *arena)
{
    size_t digits = strspn(start, DIGITS);
    int64_t integer;
    char *end;

    if (start[digits] == '.') {
        double real = strtod(start, &end);
        return isfinite(real)
                   ? literal(start, end, (struct value){.kind = VALUE_DOUBLE, .real = real})
                   : bad(start, "the number is too large");
    }
    return scalar_to_int(arena_string(arena, slice_of(start, digits)), &integer)
               ? literal(start, start + digits, value_int(integer))
               : bad(start, "the number is no 64-bit integer");
}

static struct ottl_token word_token(const char *start)
{
    const char *end = start;

    while (isalnum((uint8_t)*end) || *end == '_') {
        end++;
    }
    struct slice word = slice_of(start, (size_t)(end - start));

    if (slice_is(word, "true") || slice_is(word, "false")) {
        return literal(start, end, value_bool(slice_is(word, "true")));
    }
    if (slice_is(word, "nil")) {
        return literal(start, end, (struct value){0});
    }
    return (struct ottl_token){.kind = TOKEN_WORD, .text = word};
}

struct ottl_token ottl_next_token(const char *source, struct arena *arena)
{
    const char *at = source + strspn(source, " \t\r\n\f");

    if (*at == '\0') {
        return (struct ottl_token){.kind = TOKEN_END, .text = slice_of(at, 0)};
    }
    if (*at == '"') {
        return string_token(at, arena);
    }
    if (at[0] == '0' && at[1] == 'x') {
        return bytes_token(at, arena);
    }
    if (isdigit((uint8_t)at[*at == '.'])) {
        return number_token(at, arena);
    }
    if (isalpha((uint8_t)*at)) {
        return word_token(at);
    }
    if (strchr("=!<>", *at) != NULL && at[1] == '=') {
        return (struct ottl_token){.kind = TOKEN_SYMBOL, .text = slice_of(at, 2)};
    }
    if (strchr("()[]{},.:=<>+-*/", *at) != NULL) {
        return (struct ottl_token){.kind = TOKEN_SYMBOL, .text = slice_of(at, 1)};
    }
    if (strchr("&|!", *at) != NULL) {
        return bad(at, "unexpected character; the logical operators are and, or and not");
    }
    return bad(at, *at == '\'' ? "a string needs double quotes" : "unexpected character");
}
