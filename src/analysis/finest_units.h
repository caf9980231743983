/* Brings the Profiles of one sample type to one unit, so that they can be added up. One file may
 * give CPU time in microseconds and another in nanoseconds, or counts and thousandths of them.
 *
 * That takes two passes over the models: the first notes each one, and the second converts it. */
#ifndef ANALYSIS_FINEST_UNITS_H
#define ANALYSIS_FINEST_UNITS_H

#include "base/text_set.h"
#include "profile/model.h"

/* Starts zeroed but for `types.arena`, which holds its failures: check that between the passes. */
struct finest_units {
    struct text_set types;
    VECTOR(struct type_units); /* By type. */
};

/* The model must be valid, and outlive `units`. */
void finest_units_note(struct finest_units *units, const struct profiles *profiles);

/* Converts a model that has been noted. Failures are left in its arena. */
void finest_units_apply(const struct finest_units *units, struct profiles *profiles);

#endif
