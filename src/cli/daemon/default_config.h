/* Builds from flags the configuration that is used when no file is given. */
#ifndef CLI_DAEMON_DEFAULT_CONFIG_H
#define CLI_DAEMON_DEFAULT_CONFIG_H

#include "cli/flags.h"

struct default_config_options {
    struct arguments to, headers, watch, scrape, symbols;
    const char *listen, *service, *type, *aggregate;
};

bool default_config_options_given(const struct default_config_options *options);

/* Writes the configuration as YAML in `arena`. Without a `--to`, the destinations are taken from
 * PROFRELAY_TO, where spaces separate them. */
MUST_CHECK enum status default_config(const struct default_config_options *options,
                                      struct arena *arena, const char **yaml, struct error *err);

#endif
