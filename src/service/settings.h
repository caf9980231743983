/* Loads and checks a whole configuration. The result is immutable, and loading opens no port. */
#ifndef SERVICE_SETTINGS_H
#define SERVICE_SETTINGS_H

#include "service/sources.h"
#include "service/telemetry_settings.h"

struct settings {
    struct arena arena;
    struct graph_settings graph;
    VECTOR(struct component_settings) defined; /* In use or not. */
    struct config_strings extensions;
    struct telemetry_settings *telemetry;
    struct config_strings warnings; /* For the log, once it is configured. */
};

/* On failure, `errors` holds a line for each problem. */
MUST_CHECK enum status settings_load(const struct settings_sources *sources,
                                     struct settings **settings, struct buffer *errors);
/* Accepts NULL. */
void settings_free(struct settings *settings);

/* The configuration with every default, as a tree that would load to the same. */
struct node settings_describe(const struct settings *settings, bool redact, struct arena *arena);

/* The keys of one member of `service.pipelines`. */
extern const struct config_schema pipeline_schema;

/* "receivers" and so on, by kind. */
extern const char *const section_names[KIND_COUNT];

#endif
