/* Knows the units of time and of counts that sample types have. */
#ifndef PROFILE_UNIT_H
#define PROFILE_UNIT_H

#include "base/slice.h"

/* The length of a unit such as "milliseconds" or "ms"; 0 if it is no unit of time. */
int64_t unit_nanoseconds(struct slice unit);

/* How many of a unit such as "millicount" make one count; 1 if it is no part of a count. */
int64_t unit_parts_of_count(struct slice unit);

/* Whether it is "count", or such a part of one. */
static inline bool unit_is_count(struct slice unit)
{
    return slice_is(unit, "count") || unit_parts_of_count(unit) > 1;
}

#endif
