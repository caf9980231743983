/* Orders a model so that its encoding compresses well. */
#ifndef TRANSFORM_AGGREGATE_ARRANGE_H
#define TRANSFORM_AGGREGATE_ARRANGE_H

#include "profile/model.h"

/* Renumbers the entries of a compact model and sorts its samples. The meaning stays the same. It
 * fails only on memory, and the model is then of no use. */
MUST_CHECK enum status profiles_arrange(struct profiles *profiles, struct error *err);

#endif
