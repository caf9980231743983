#include "telemetry/target_health.h"

#include "base/utf8.h"
#include "telemetry/clock.h"

static const struct metric_family scrape_up = {
    .name = "profrelay_scrape_up",
    .help = "1 if the latest scrape of each of a target's profiles worked, else 0.",
    .type = METRIC_GAUGE,
    .labels = {"receiver", "target"}};
static const struct metric_family scrape_left_out = {
    .name = "profrelay_scrape_left_out",
    .help = "Targets that the relay does not scrape, or not in full, and why.",
    .type = METRIC_GAUGE,
    .labels = {"receiver", "target", "reason"}};

static struct list targets = {.prev = &targets, .next = &targets};

void target_health_list(struct target_health *health, const char *receiver, const char *target)
{
    *health = (struct target_health){
        .receiver = receiver, .target = target, .since = clock_wall(), .reason = "", .count = 1};
    list_append(&targets, &health->link);
}

void target_health_unlist(struct target_health *health)
{
    if (health->link.next != NULL) {
        list_remove(&health->link);
    }
}

bool target_health_set(struct target_health *health, enum target_state state, const char *reason,
                       const char *error)
{
    bool changed = health->state != state;

    health->state = state;
    health->since = changed ? clock_wall() : health->since;
    health->reason = reason;
    slice_to_string(utf8_head(slice_from_string(error), sizeof health->error - 1), health->error,
                    sizeof health->error);
    return changed;
}

const struct target_health *target_health_next(const struct target_health *health)
{
    struct list *next = health != NULL ? health->link.next : targets.next;

    return next != &targets ? CONTAINER_OF(next, struct target_health, link) : NULL;
}

void target_health_visit_metrics(void (*visit)(void *context, const struct metric_reading *reading),
                                 void *context)
{
    for (const struct target_health *at = NULL; (at = target_health_next(at)) != NULL;) {
        const char *values[METRIC_MAX_LABELS] = {at->receiver, at->target, "", ""};

        if (at->state != TARGET_PENDING) {
            visit(context, &(struct metric_reading){.family = &scrape_up,
                                                    .values = values,
                                                    .value = at->state == TARGET_UP});
        }
    }
    for (const struct target_health *at = NULL; (at = target_health_next(at)) != NULL;) {
        const char *values[METRIC_MAX_LABELS] = {at->receiver, at->target, at->reason, ""};

        if (at->state == TARGET_LEFT_OUT) {
            visit(context, &(struct metric_reading){
                               .family = &scrape_left_out, .values = values, .value = at->count});
        }
    }
}
