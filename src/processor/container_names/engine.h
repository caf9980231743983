/* Keeps the names up to date from a Docker or Podman socket. It lists the containers at an
 * interval, and soon after the engine reports a new or renamed one. Loop only. */
#ifndef PROCESSOR_CONTAINER_NAMES_ENGINE_H
#define PROCESSOR_CONTAINER_NAMES_ENGINE_H

#include "processor/container_names/names.h"
#include "upstream/upstream.h"

struct engine_settings {
    const char *endpoint;
    int64_t refresh_interval, grace_period;
    struct address address;
};

/* Starts zeroed but for `names`. */
struct engine {
    struct shared_map *names;
    const struct component *component;
    const struct engine_settings *settings;
    struct arena arena;
    struct upstream_settings upstream_settings;
    struct upstream upstream;
    struct http_head list_head, events_head;
    struct client_call list, events;
    struct timer timer; /* For the next list; stopped while one is under way. */
    int64_t listed_at;  /* When the last one ended. */
    int64_t retry_pause;
    bool started;
    bool stale; /* Something has happened since the last list began. */
};

/* The component's settings are the above. Call engine_close() in any case. */
MUST_CHECK enum status engine_open(struct engine *engine, const struct component *component,
                                   struct error *err);
void engine_start(struct engine *engine);
/* Harmless the second time. It leaves the names. */
void engine_close(struct engine *engine);

#endif
