/* Keeps the names up to date from a Docker or Podman socket. It lists the containers at an
 * interval, and soon after the engine reports a new or renamed one. Loop only. */
#ifndef PROCESSOR_CONTAINER_NAMES_ENGINE_H
#define PROCESSOR_CONTAINER_NAMES_ENGINE_H

#include "component/component.h"
#include "net/address.h"
#include "processor/container_names/names.h"

struct engine_settings {
    const char *endpoint;
    int64_t refresh_interval, grace_period;
    struct address address;
};

struct engine;

/* The component, whose settings are the above, and the names must outlive it. Call engine_free()
 * in any case. */
MUST_CHECK enum status engine_new(const struct component *component, struct shared_map *names,
                                  struct engine **engine, struct error *err);
void engine_start(struct engine *engine);
/* Accepts NULL. */
void engine_free(struct engine *engine);

#endif
