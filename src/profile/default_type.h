/* Chooses the sample type to show where only one can be shown. */
#ifndef PROFILE_DEFAULT_TYPE_H
#define PROFILE_DEFAULT_TYPE_H

#include "profile/model.h"

/* A Profile of the default type, in the first scope that has samples: of the type that the scope
 * names, or else the first. A Profile without samples is chosen only if all are so. The cursor's
 * `profile` is NULL if the model has none. */
struct profile_cursor profiles_default_type(const struct profiles *profiles);

/* Whether `wanted` is the Profile's TYPE or TYPE/UNIT. A type may have a slash of its own, as
 * perf's `cpu/cycles/` does. */
bool profile_has_type(const struct profiles *profiles, const struct profile *profile,
                      struct slice wanted);

/* The first Profile of the type that a user gave as TYPE or TYPE/UNIT. If `wanted` is empty, it is
 * profiles_default_type(). STATUS_INVALID, with a list of the model's types, if there is no such
 * type. */
MUST_CHECK enum status profiles_choose_type(const struct profiles *profiles, struct slice wanted,
                                            struct profile_cursor *chosen, struct error *err);

/* The Profile's TYPE/UNIT, in the model's arena. */
struct slice profile_type_name(const struct profiles *profiles, const struct profile *profile);

/* The model's types as "TYPE/UNIT, TYPE/UNIT", in its arena. A long list is cut. */
struct slice profiles_list_types(const struct profiles *profiles);

#endif
