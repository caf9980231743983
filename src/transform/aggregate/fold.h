/* Folds the call paths that are too light to be seen into their callers. */
#ifndef TRANSFORM_AGGREGATE_FOLD_H
#define TRANSFORM_AGGREGATE_FOLD_H

#include "profile/changes.h"
#include "profile/model.h"

/* The name of the frame that stands for what was folded. */
#define FOLDED_FRAME "[pruned]"

/* In each Profile, cuts a stack where its path from the root first has less than `min_share` of the
 * Profile's weight, and ends it in FOLDED_FRAME. A path is what a flame graph shows as one box: a
 * series of function names, whatever their lines and their samples' attributes. Samples that become
 * equal are summed.
 *
 * The model must be compact, and stays so. Its samples must have a weight and no timestamps. */
MUST_CHECK enum status profiles_fold(struct profiles *profiles, double min_share,
                                     struct changes *changes, struct error *err);

#endif
