/* Defines the keys of the aggregate processor. */
#ifndef PROCESSOR_AGGREGATE_SETTINGS_H
#define PROCESSOR_AGGREGATE_SETTINGS_H

#include "config/schema.h"

struct aggregate_settings {
    int64_t window;
    double min_share;
    struct config_strings keep_attributes, drop_attributes;
    bool drop_links;
    struct config_strings metadata_keys;
    const char *storage;
};

extern const struct config_schema aggregate_schema;

#endif
