/* Runs one librdkafka handle from the event loop. The library's threads do the networking, and tell
 * of all else by events, which are served here. */
#ifndef KAFKA_CLIENT_H
#define KAFKA_CLIENT_H

#include <stdatomic.h>

#include "component/component.h"
#include "kafka/properties.h"
#include "os/timer.h"

/* Starts zeroed but for the first four members, and must not be moved. */
struct kafka_client {
    /* A reload may replace these two by others that give the same properties. */
    struct component *owner;
    const struct kafka_settings *settings;
    /* Gets the events that are not logs or requests for a token. It only borrows them. */
    void (*on_event)(struct kafka_client *client, rd_kafka_event_t *event);
    /* Follows each round of events, and so runs at least once a second. May be NULL. */
    void (*on_served)(struct kafka_client *client);

    rd_kafka_t *handle;
    rd_kafka_queue_t *events;
    bool has_failed; /* For good: only a new handle would work. */
    /* From a request to join the group until the assignment's arrival. The library's threads set
     * it, so it lasts as long as the handle. */
    atomic_bool *is_joining;

    /* The library makes its own connections. This judges and shows the same certificates. */
    struct tls_context *tls;
    int wake_fd;
    struct event wake;
    struct timer tick;
    bool wants_token;
    struct error last_error;
    int64_t last_error_time;
};

/* Makes the handle, which connects to nothing yet. kafka_client_destroy() follows in any case. */
MUST_CHECK enum status kafka_client_open(struct kafka_client *client, rd_kafka_type_t type,
                                         const struct buffer *properties, struct error *err);

/* Has `on_served` run soon after this further queue of the handle stops being empty. */
void kafka_client_watch(struct kafka_client *client, rd_kafka_queue_t *queue);

/* Connects, and begins to serve events. */
void kafka_client_start(struct kafka_client *client);

/* Why a connection has failed of late, or NULL. */
const char *kafka_client_recent_error(const struct kafka_client *client);

/* Serves no further event, and forgets the owner. */
void kafka_client_stop(struct kafka_client *client);

/* For a client that is stopped, and whose other queues are destroyed. It waits for the library's
 * threads, which may be waiting for a name server, so it belongs on the pool for lookups. With
 * `leave_handle`, those threads idle on until the process ends. */
void kafka_client_destroy(struct kafka_client *client, bool leave_handle);

#endif
