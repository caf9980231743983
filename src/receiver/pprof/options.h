/* Works out how one target is scraped, from the settings or from what discovery says of it. */
#ifndef RECEIVER_PPROF_OPTIONS_H
#define RECEIVER_PPROF_OPTIONS_H

#include "discovery/target_list.h"
#include "receiver/pprof/settings.h"

/* The results point into the settings and the arena. */

MUST_CHECK enum status options_of_listed(const struct pprof_settings *settings,
                                         const struct target_settings *target, struct arena *arena,
                                         struct scrape_options *options, struct error *err);

MUST_CHECK enum status options_of_discovered(const struct pprof_settings *settings,
                                             const struct discovered_target *target,
                                             struct arena *arena, struct scrape_options *options,
                                             struct error *err);

/* The `label` of its options. For a target that has none, as much of its address as is safe to
 * show.
 */
const char *label_of_discovered(const struct pprof_settings *settings,
                                const struct discovered_target *target, struct arena *arena);

/* Whether their requests reach the same service. */
bool options_ask_alike(const struct scrape_options *a, const struct scrape_options *b);

#endif
