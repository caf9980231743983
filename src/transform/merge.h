/* Joins requests into one. */
#ifndef TRANSFORM_MERGE_H
#define TRANSFORM_MERGE_H

#include "transform/copy.h"

/* Appends the resources of `other` and the entries that they use, renumbered, in time linear in
 * `other`. Strings and values stay shared, so `other` and its body must outlive `profiles`.
 * Duplicates are left for profiles_compact(). */
MUST_CHECK enum status profiles_merge(struct profiles *profiles, const struct profiles *other,
                                      struct error *err);

/* The same, with a copier from `source` that may have copied some entries already. */
void merge_resources(struct copier *copier, const struct profiles *source);

#endif
