/* Tries whether a configuration would start, as far as files decide that. It changes nothing, so a
 * daemon with the same ports and folders may be running. */
#ifndef SERVICE_DRY_RUN_H
#define SERVICE_DRY_RUN_H

#include "service/settings.h"

/* Gives the error with which a start would end, and logs the warnings to stderr. */
MUST_CHECK enum status service_dry_run(const struct settings *settings, struct error *err);

#endif
