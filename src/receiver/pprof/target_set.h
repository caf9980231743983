/* Keeps the targets of one receiver: those of its settings, and those that discovery finds. A
 * target that stays is not disturbed as others come and go. Loop only. */
#ifndef RECEIVER_PPROF_TARGET_SET_H
#define RECEIVER_PPROF_TARGET_SET_H

#include "component/component.h"

struct target_set;

/* `*set` needs target_set_free() even after a failure. */
MUST_CHECK enum status target_set_new(struct component *receiver, struct target_set **set,
                                      struct error *err);

/* Its targets go on from where those of `previous`, which may be NULL, have come to. */
void target_set_start(struct target_set *set, struct target_set *previous);
void target_set_stop(struct target_set *set);

/* Whether a scrape still needs one of its targets. */
bool target_set_busy(const struct target_set *set);

/* Fails while discovery does. */
MUST_CHECK enum status target_set_check(const struct target_set *set, struct error *err);

/* Accepts NULL. */
void target_set_free(struct target_set *set);

#endif
