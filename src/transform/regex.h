/* Matches regular expressions with PCRE2, and limits the work of each match. Where RE2, which the
 * Collector uses, reads a pattern differently, RE2's reading holds. */
#ifndef TRANSFORM_REGEX_H
#define TRANSFORM_REGEX_H

#include "base/arena.h"

enum { REGEX_MATCH_LIMIT = 1000000, REGEX_MAX_GROUPS = 32 };

/* Immutable, so that any thread may match. It lives in the arena that it was compiled in. */
struct regex;

/* With `whole`, it has to match all of a text. */
MUST_CHECK enum status regex_compile(const char *text, bool whole, struct arena *arena,
                                     const struct regex **pattern, struct error *err);

/* One thread's means of matching, for one pass. As in an arena, a failure sticks. */
struct matcher {
    struct arena *arena;
    struct pcre2_real_match_context_8 *limits;
    struct pcre2_real_match_data_8 *data;
    int64_t steps_left; /* For long texts, of all matches together. */
    bool is_brief;
    size_t position;
    const struct regex *everything; /* For regex_change_case(), from its first call on. */
    struct error failure;
};

/* A matcher must not be moved. It is freed with `scratch`. */
void matcher_init(struct matcher *matcher, struct arena *scratch);

/* Leaves a new matcher only a few milliseconds' work, for texts of any length. Passing that is
 * STATUS_TOO_LARGE. */
void matcher_make_brief(struct matcher *matcher);

/* False on a failure too, so check that before trusting "no match". */
bool regex_matches(const struct regex *pattern, struct slice text, struct matcher *matcher);

struct regex_span {
    size_t start, end;
};

/* As regex_matches(), for the first match that starts at `from` or later. */
bool regex_search(const struct regex *pattern, struct slice text, size_t from,
                  struct matcher *matcher, struct regex_span *match);

/* What the group with this name or number has caught in the latest match of `text`. Empty if there
 * is no such group. */
struct slice regex_group(const struct regex *pattern, struct slice name, struct slice text,
                         const struct matcher *matcher);

/* The text in upper or lower case, by PCRE2's Unicode tables. It lives in the matcher's arena. */
struct slice regex_change_case(struct slice text, bool upper, struct matcher *matcher);

/* A copy in `arena` with each match replaced. `$1` and `${name}` stand for groups. */
struct slice regex_replace(const struct regex *pattern, struct slice text, const char *replacement,
                           struct arena *arena, struct matcher *matcher);

bool regex_has_groups(const struct regex *pattern);

/* The pattern's named groups, and what one has caught in the latest match of `text`. */
uint32_t regex_name_count(const struct regex *pattern);
const char *regex_name(const struct regex *pattern, uint32_t position);
struct slice regex_capture(const struct regex *pattern, uint32_t position, struct slice text,
                           const struct matcher *matcher);

MUST_CHECK static inline enum status matcher_check(const struct matcher *matcher, struct error *err)
{
    if (matcher->failure.status != STATUS_OK) {
        *err = matcher->failure;
    }
    return matcher->failure.status;
}

#endif
