/* Defines the keys of `oauth2client`, which are the Collector's. */
#ifndef EXTENSION_OAUTH2CLIENT_SETTINGS_H
#define EXTENSION_OAUTH2CLIENT_SETTINGS_H

#include "upstream/upstream.h"

struct oauth2_settings {
    const char *client_id, *client_id_file;
    const char *client_secret, *client_secret_file;
    const char *token_url;
    struct config_strings scopes;
    struct config_any endpoint_params; /* A map of single values and of lists of them. */
    const char *grant_type;
    struct upstream_settings upstream; /* Only `tls` is a key. */
    int64_t timeout, expiry_buffer;
};

extern const struct config_schema oauth2_schema;

#endif
