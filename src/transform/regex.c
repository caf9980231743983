#include "transform/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/utf8.h"
#include "transform/re2_syntax.h"

enum { HEAP_LIMIT_KIB = 4096, GROUP_NUMBER_LEN = 2 };

/* PCRE2's limit starts anew at each position where a match may begin, and overlooks a run of
 * repeated characters. So on a long text even `\w+@` is quadratic, and we count the steps
 * ourselves. */
enum {
    LONG_TEXT = 256,
    /* Seconds of work. `\w*token\w*` takes half a million steps on a mangled name of 500 bytes. */
    STEPS_ANYWAY = 250000000,
    STEPS_PER_BYTE = 128,
    CHARACTERS_PER_STEP = 8,
};

/* Counting doubles a match's cost. An anchored pattern has only one position to begin at, so on a
 * short text a brief matcher lets PCRE2's limit count, and charges all that it allows. */
enum { BRIEF_STEPS = 100000, BRIEF_STEPS_PER_MATCH = 64, BRIEF_STEPS_PER_BYTE = 8 };

struct regex {
    pcre2_code *code;
    pcre2_code *counted; /* With a callout before each item; NULL if that makes it too large. */
    uint32_t options, group_count, name_count, name_size;
    PCRE2_SPTR names; /* Each is a group's number and then its name. */
};

/* PCRE2 wants malloc's alignment, which is twice the arena's. */
static void *allocate(size_t size, void *arena)
{
    uint8_t *piece = arena_alloc(arena, size + ARENA_ALIGN);
    return piece != NULL ? piece + (uintptr_t)piece % (2 * ARENA_ALIGN) : NULL;
}

static void release(void *piece, void *arena)
{
    (void)piece;
    (void)arena;
}

enum status regex_compile(const char *text, bool whole, struct arena *arena,
                          const struct regex **pattern, struct error *err)
{
    pcre2_general_context *memory = pcre2_general_context_create(allocate, release, arena);
    pcre2_compile_context *context = memory != NULL ? pcre2_compile_context_create(memory) : NULL;
    struct regex *compiled = ARENA_ZEROED(arena, struct regex, 1);
    uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C |
                       PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX | PCRE2_DUPNAMES |
                       (whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOTALL : 0);
    PCRE2_UCHAR why[128];
    PCRE2_SIZE offset;
    PCRE2_SPTR source = (PCRE2_SPTR)re2_to_pcre2(text, arena);
    int code;

    if (context == NULL || compiled == NULL || source == NULL) {
        return error_memory(err, arena->failure);
    }
    compiled->code = pcre2_compile(source, PCRE2_ZERO_TERMINATED, options, &code, &offset, context);
    if (compiled->code == NULL) {
        pcre2_get_error_message(code, why, sizeof why);
        return error_set(err, STATUS_INVALID, "not a regular expression: %s, at character %zu", why,
                         MIN(offset, strlen(text)));
    }
    pcre2_pattern_info(compiled->code, PCRE2_INFO_ALLOPTIONS, &compiled->options);
    pcre2_pattern_info(compiled->code, PCRE2_INFO_CAPTURECOUNT, &compiled->group_count);
    pcre2_pattern_info(compiled->code, PCRE2_INFO_NAMECOUNT, &compiled->name_count);
    pcre2_pattern_info(compiled->code, PCRE2_INFO_NAMEENTRYSIZE, &compiled->name_size);
    pcre2_pattern_info(compiled->code, PCRE2_INFO_NAMETABLE, &compiled->names);
    compiled->counted = pcre2_compile(source, PCRE2_ZERO_TERMINATED, options | PCRE2_AUTO_CALLOUT,
                                      &code, &offset, context);
    *pattern = compiled;
    return compiled->group_count < REGEX_MAX_GROUPS
               ? STATUS_OK
               : error_set(err, STATUS_INVALID, "a pattern may have %d groups",
                           REGEX_MAX_GROUPS - 1);
}

static int count_step(pcre2_callout_block *block, void *context)
{
    struct matcher *matcher = context;
    size_t passed = block->current_position - MIN(matcher->position, block->current_position);

    matcher->position = block->current_position;
    matcher->steps_left -= 1 + (int64_t)(passed / CHARACTERS_PER_STEP);
    return matcher->steps_left >= 0 ? 0 : PCRE2_ERROR_MATCHLIMIT;
}

static const pcre2_code *brief_code_for(const struct regex *pattern, struct slice text, size_t from,
                                        struct matcher *matcher)
{
    bool is_counted = text.len > LONG_TEXT || !(pattern->options & PCRE2_ANCHORED);
    size_t steps = is_counted ? 1 + (text.len - from) / CHARACTERS_PER_STEP
                              : BRIEF_STEPS_PER_MATCH + BRIEF_STEPS_PER_BYTE * text.len;

    matcher->position = from;
    matcher->steps_left -= (int64_t)steps;
    pcre2_set_match_limit(matcher->limits, is_counted ? BRIEF_STEPS : (uint32_t)steps);
    return matcher->steps_left < 0 ? NULL : is_counted ? pattern->counted : pattern->code;
}

/* Readies the matcher for one search of `text`. NULL, which PCRE2 refuses, if it has no steps left
 * for one. */
static const pcre2_code *code_for(const struct regex *pattern, struct slice text, size_t from,
                                  struct matcher *matcher)
{
    if (matcher->is_brief) {
        return brief_code_for(pattern, text, from, matcher);
    }
    if (text.len <= LONG_TEXT || pattern->counted == NULL) {
        return pattern->code;
    }
    matcher->position = from;
    if (from == 0) {
        matcher->steps_left += STEPS_PER_BYTE * (int64_t)text.len;
    } else {
        /* Each further search checks that the rest is UTF-8. */
        matcher->steps_left -= (int64_t)((text.len - from) / CHARACTERS_PER_STEP);
    }
    return pattern->counted;
}

void matcher_init(struct matcher *matcher, struct arena *scratch)
{
    *matcher = (struct matcher){.arena = scratch, .steps_left = STEPS_ANYWAY};
}

/* Many matchers are never used, so the first search allocates. False after any failure. */
static bool prepare(struct matcher *matcher)
{
    if (matcher->data != NULL || matcher->failure.status != STATUS_OK) {
        return matcher->failure.status == STATUS_OK;
    }
    pcre2_general_context *memory = pcre2_general_context_create(allocate, release, matcher->arena);

    if (memory != NULL) {
        matcher->limits = pcre2_match_context_create(memory);
        matcher->data = pcre2_match_data_create(REGEX_MAX_GROUPS, memory);
    }
    if (matcher->limits == NULL || matcher->data == NULL) {
        error_memory(&matcher->failure, matcher->arena->failure);
        return false;
    }
    pcre2_set_match_limit(matcher->limits, REGEX_MATCH_LIMIT);
    pcre2_set_callout(matcher->limits, count_step, matcher);
    pcre2_set_heap_limit(matcher->limits, HEAP_LIMIT_KIB);
    return true;
}

void matcher_make_brief(struct matcher *matcher)
{
    matcher->is_brief = true;
    matcher->steps_left = BRIEF_STEPS;
}

static void fail(struct matcher *matcher, int code)
{
    PCRE2_UCHAR why[128];

    pcre2_get_error_message(code, why, sizeof why);
    if (matcher->arena->failure != STATUS_OK) {
        error_memory(&matcher->failure, matcher->arena->failure);
    } else {
        error_format(&matcher->failure, matcher->is_brief ? STATUS_TOO_LARGE : STATUS_INVALID,
                     "a configured pattern cannot be applied: %s", why);
    }
}

static PCRE2_SPTR subject(struct slice text)
{
    return text.len > 0 ? text.data : (PCRE2_SPTR) "";
}

bool regex_search(const struct regex *pattern, struct slice text, size_t from,
                  struct matcher *matcher, struct regex_span *match)
{
    if (!prepare(matcher)) {
        return false;
    }
    int result = pcre2_match(code_for(pattern, text, from, matcher), subject(text), text.len, from,
                             0, matcher->data, matcher->limits);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH) {
        fail(matcher, result);
    }
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(matcher->data);

    *match = (struct regex_span){.start = span[0], .end = span[1]};
    return result >= 0;
}

bool regex_matches(const struct regex *pattern, struct slice text, struct matcher *matcher)
{
    return regex_search(pattern, text, 0, matcher, &(struct regex_span){0});
}

static struct slice substitute(const struct regex *pattern, struct slice text,
                               const char *replacement, uint32_t syntax, struct arena *arena,
                               struct matcher *matcher)
{
    const uint32_t options = syntax | PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH |
                             PCRE2_SUBSTITUTE_UNSET_EMPTY;
    PCRE2_SIZE len = text.len + strlen(replacement) + 1;

    /* A first try that lacks room says how much it needs. */
    for (int tries = 0; prepare(matcher); tries++) {
        uint8_t *result = arena_alloc(arena, len);
        int code =
            result == NULL
                ? PCRE2_ERROR_NOMEMORY
                : pcre2_substitute(code_for(pattern, text, 0, matcher), subject(text), text.len, 0,
                                   options, matcher->data, matcher->limits, (PCRE2_SPTR)replacement,
                                   PCRE2_ZERO_TERMINATED, result, &len);

        if (code >= 0) {
            return utf8_valid(slice_of(result, len)) ? slice_of(result, len)
                                                     : utf8_repair(arena, slice_of(result, len));
        }
        if (result == NULL) {
            error_memory(&matcher->failure, arena->failure);
        } else if (code != PCRE2_ERROR_NOMEMORY || tries > 0) {
            fail(matcher, code);
        }
    }
    return slice_of(NULL, 0);
}

struct slice regex_replace(const struct regex *pattern, struct slice text, const char *replacement,
                           struct arena *arena, struct matcher *matcher)
{
    return substitute(pattern, text, replacement, 0, arena, matcher);
}

struct slice regex_change_case(struct slice text, bool upper, struct matcher *matcher)
{
    if (matcher->everything == NULL &&
        regex_compile(".+", true, matcher->arena, &matcher->everything, &matcher->failure) !=
            STATUS_OK) {
        return slice_of(NULL, 0);
    }
    return substitute(matcher->everything, text, upper ? "\\U$0" : "\\L$0",
                      PCRE2_SUBSTITUTE_EXTENDED, matcher->arena, matcher);
}

bool regex_has_groups(const struct regex *pattern)
{
    return pattern->group_count > 0;
}

uint32_t regex_name_count(const struct regex *pattern)
{
    return pattern->name_count;
}

const char *regex_name(const struct regex *pattern, uint32_t position)
{
    return (const char *)pattern->names + position * pattern->name_size + GROUP_NUMBER_LEN;
}

static struct slice caught(uint64_t group, struct slice text, const struct matcher *matcher)
{
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(matcher->data) + 2 * group;

    return span[0] != PCRE2_UNSET && span[1] > span[0]
               ? slice_of(text.data + span[0], span[1] - span[0])
               : slice_of(NULL, 0);
}

struct slice regex_capture(const struct regex *pattern, uint32_t position, struct slice text,
                           const struct matcher *matcher)
{
    return caught(pattern->names[position * pattern->name_size + 1], text, matcher);
}

struct slice regex_group(const struct regex *pattern, struct slice name, struct slice text,
                         const struct matcher *matcher)
{
    struct slice found = slice_of(NULL, 0);
    uint64_t number;

    if (slice_to_u64(name, &number)) {
        return number <= pattern->group_count ? caught(number, text, matcher) : found;
    }
    /* Groups may share a name. */
    for (uint32_t i = 0; found.len == 0 && i < pattern->name_count; i++) {
        if (slice_is(name, regex_name(pattern, i))) {
            found = regex_capture(pattern, i, text, matcher);
        }
    }
    return found;
}
