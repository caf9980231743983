#include "pipeline/queue/health.h"

#include <stdio.h>

#include "config/scalar.h"
#include "pipeline/queue/internal.h"
#include "telemetry/clock.h"

#define WARN_AFTER (30 * SECOND)
#define WARN_AGAIN_AFTER (60 * SECOND)

#define QUEUE_OF(pointer) CONTAINER_OF(pointer, struct sending_queue, health)

static const char *failed_for(const struct queue_health *health, char text[DURATION_TEXT_SIZE])
{
    return duration_format((clock_steady() - health->failing_since) / SECOND * SECOND, text);
}

/* An empty queue after one failure is no news. If it fails again, this comes up again. */
static void warn_if_waiting(void *context)
{
    struct queue_health *health = context;
    const struct sending_queue *queue = QUEUE_OF(health);
    char text[DURATION_TEXT_SIZE];

    if (queue->usage.sizes[SIZER_REQUESTS] == 0) {
        return;
    }
    log_warn(queue_log(queue),
             health->warned ? "The exporter is still failing."
                            : "The exporter has been failing for 30 s.",
             LOG_STRING("data_type", signals[queue->signal].name),
             LOG_STRING("failed_for", failed_for(health, text)),
             LOG_STRING("error", health->last_error),
             LOG_INT("queued_requests", queue->usage.sizes[SIZER_REQUESTS]),
             LOG_INT("queued_items", queue->metrics.queued_items));
    health->warned = true;
    timer_start(&health->timer, WARN_AGAIN_AFTER);
}

void queue_health_init(struct queue_health *health, struct event_base *loop)
{
    timer_init(&health->timer, loop, warn_if_waiting, health);
}

static void note_error(struct queue_health *health, const char *message)
{
    snprintf(health->last_error, sizeof health->last_error, "%s", message);
    health->last_error_time = clock_wall();
}

void queue_health_failed(struct queue_health *health, const char *message)
{
    note_error(health, message);
    if (health->failing_since == 0) {
        health->failing_since = clock_steady();
        timer_start(&health->timer, WARN_AFTER);
    } else if (!timer_running(&health->timer)) {
        warn_if_waiting(health);
    }
}

void queue_health_succeeded(struct queue_health *health, const char *rejection)
{
    const struct sending_queue *queue = QUEUE_OF(health);
    char text[DURATION_TEXT_SIZE];

    health->rejecting = rejection != NULL;
    if (rejection != NULL) {
        note_error(health, rejection);
    }
    if (health->warned) {
        log_warn(queue_log(queue), "The exporter has recovered.",
                 LOG_STRING("data_type", signals[queue->signal].name),
                 LOG_STRING("failed_for", failed_for(health, text)),
                 LOG_INT("queued_items", queue->metrics.queued_items));
    }
    if (health->failing_since != 0) {
        timer_stop(&health->timer);
        health->failing_since = 0;
        health->warned = false;
    }
}
