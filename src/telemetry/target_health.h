/* Lists how each scrape target is doing, for the metrics and the status page. Targets come and go,
 * so their series are made from this list as they are read, and none stays behind. Loop only. */
#ifndef TELEMETRY_TARGET_HEALTH_H
#define TELEMETRY_TARGET_HEALTH_H

#include "base/list.h"
#include "telemetry/metrics.h"

enum target_state {
    TARGET_PENDING, /* No scrape has ended yet. It has no series. */
    TARGET_UP,
    TARGET_DOWN,
    TARGET_LEFT_OUT, /* The relay does not scrape it, or not all of it in every interval. */
};

/* Lives inside its owner, who keeps the names alive. */
struct target_health {
    const char *receiver, *target;
    enum target_state state;
    uint64_t since;     /* When it came into this state, by clock_wall(). */
    const char *reason; /* If left out: "memory", "descriptors", "limit" or "invalid"; else "". */
    char error[256];    /* Why it is not up. It may quote a peer's bytes. */
    unsigned count;     /* 1, unless it stands for all that are left out and not listed. */
    struct list link;
};

/* Adds it to the list, as pending. It must not be moved afterwards. */
void target_health_list(struct target_health *health, const char *receiver, const char *target);

/* Harmless the second time, and on a zeroed one. */
void target_health_unlist(struct target_health *health);

/* `reason` is static. Returns whether the state is another than before. */
bool target_health_set(struct target_health *health, enum target_state state, const char *reason,
                       const char *error);

/* The first target if `health` is NULL; NULL after the last. */
const struct target_health *target_health_next(const struct target_health *health);

/* The part of metrics_visit() for `profrelay_scrape_up` and `profrelay_scrape_left_out`. */
void target_health_visit_metrics(void (*visit)(void *context, const struct metric_reading *reading),
                                 void *context);

#endif
