#include "ottl/visits.h"

/* Most members are strings, which then need no call. */
ALWAYS_INLINE uint64_t count_member(const struct value *value)
{
    return 1 + (value->kind == VALUE_STRING  ? value->string.len / OTTL_BYTES_PER_MEMBER
                : value->kind >= VALUE_ARRAY ? ottl_members_of(value)
                                             : 0);
}

uint64_t ottl_members_of(const struct value *value)
{
    uint64_t members = 0;

    if (value->kind == VALUE_STRING || value->kind == VALUE_BYTES) {
        return value->string.len / OTTL_BYTES_PER_MEMBER;
    }
    if (value->kind == VALUE_ARRAY) {
        VECTOR_FOR_EACH (element, value->array) {
            members += count_member(element);
        }
    } else if (value->kind == VALUE_MAP) {
        VECTOR_FOR_EACH (pair, value->map) {
            members += pair->key.len / OTTL_BYTES_PER_MEMBER + count_member(&pair->value);
        }
    }
    return members;
}
