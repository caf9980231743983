/* Finds scrape targets in files, in DNS, at HTTP endpoints and among Kubernetes pods, under
 * Prometheus's keys. Each of these sources keeps its last good list while it fails. Loop only. */
#ifndef DISCOVERY_DISCOVERY_H
#define DISCOVERY_DISCOVERY_H

#include "component/component.h"
#include "discovery/target_list.h"
#include "os/timer.h"

struct discovery_settings {
    struct config_blocks file_sd_configs, dns_sd_configs, http_sd_configs, kubernetes_sd_configs;
};

/* For CONFIG_EMBED. */
extern const struct config_schema discovery_schema;

/* Lives inside its owner. */
struct discovery {
    struct component *receiver;
    struct list sources;
    struct timer changed; /* Tells the owner. */
};

bool discovery_is_configured(const struct discovery_settings *settings);

/* Asks no source yet. Later, `changed` is called whenever the targets may be others. Call
 * discovery_close() in any case. */
MUST_CHECK enum status discovery_open(struct discovery *discovery, struct component *receiver,
                                      const struct discovery_settings *settings,
                                      void (*changed)(void *context), void *context,
                                      struct error *err);

/* A source that `previous`, which may be NULL, has too starts with that one's list. */
void discovery_start(struct discovery *discovery, const struct discovery *previous);

/* Harmless the second time. */
void discovery_close(struct discovery *discovery);

/* Fails with the cause of the first source whose latest refresh has failed. */
MUST_CHECK enum status discovery_check(const struct discovery *discovery, struct error *err);

/* Visits the targets of all sources, in the order of the configuration. One may come twice. They
 * last until the loop's next callback. */
void discovery_visit(const struct discovery *discovery,
                     void (*visit)(void *context, const struct discovered_target *target),
                     void *context);

#endif
