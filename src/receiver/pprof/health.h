/* Sums up how the pages of a target are doing as the target's health, and logs its changes. A
 * target is down if any page fails, and else left out if the relay is short of something for any.
 * Loop only. */
#ifndef RECEIVER_PPROF_HEALTH_H
#define RECEIVER_PPROF_HEALTH_H

#include "receiver/pprof/scraper.h"

void health_note_failure(struct scraper *scraper, const struct error *failure);

/* The page has answered with a profile. */
void health_note_answer(struct scraper *scraper, enum shortage shortage);

/* Whether the page works was not found out. */
void health_note_shortage(struct scraper *scraper, enum shortage shortage);

#endif
