/* Tracks whether a queue's calls succeed, and warns while they fail for long and when they recover.
 */
#ifndef PIPELINE_QUEUE_HEALTH_H
#define PIPELINE_QUEUE_HEALTH_H

#include "base/error.h"
#include "os/timer.h"

/* It lives in a `struct sending_queue`, as `health`. */
struct queue_health {
    int64_t failing_since; /* By clock_steady(); 0 after a success. */
    bool warned;
    bool rejecting; /* The latest success was not one for all the data. */
    struct timer timer;
    char last_error[ERROR_MESSAGE_SIZE];
    uint64_t last_error_time; /* By clock_wall(). */
    const char *advice_given;
};

void queue_health_init(struct queue_health *health, struct event_base *loop);
void queue_health_failed(struct queue_health *health, const char *message);
/* `rejection` is NULL, or says why the data may not have been taken after all. */
void queue_health_succeeded(struct queue_health *health, const char *rejection);

#endif
