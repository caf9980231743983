/* Counts a pass's work on large values, which would otherwise be quadratic in a request's size. */
#ifndef OTTL_VISITS_H
#define OTTL_VISITS_H

#include "ottl/node.h"

/* What a member costs when a key is looked for, and when all of its value is used. */
enum { VISIT_KEY = 1, VISIT_WHOLE = 64 };

static inline void ottl_count_visits(struct ottl_pass *pass, uint64_t members, uint32_t cost)
{
    if (members > pass->free_members) {
        pass->visits_left -= (int64_t)((members - pass->free_members) * cost);
    }
}

/* Nested ones included. Long text counts as members too. */
uint64_t ottl_members_of(const struct value *value);

/* For a value that is read, and may then be used as a whole. */
static inline void ottl_count_value(struct ottl_pass *pass, const struct value *value)
{
    if (value->kind >= VALUE_ARRAY ||
        (value->kind == VALUE_STRING && value->string.len >= OTTL_BYTES_PER_MEMBER)) {
        ottl_count_visits(pass, ottl_members_of(value), VISIT_WHOLE);
    }
}

#endif
