/* Keeps the deadlines of a server's connection: its timeouts, its pings and the steps of its
 * drain. */
#include "base/number.h"
#include "net/server/connection.h"
#include "telemetry/clock.h"

#define HEAD_TIMEOUT (10 * SECOND)
#define WRITE_TIMEOUT (30 * SECOND)
/* For the answer to the ping of a drain, and for the peer to close after us. */
#define CLOSE_TIMEOUT (1 * SECOND)
#define IDLE_PING_INTERVAL (7200 * SECOND)

enum { MAX_PING_STRIKES = 2 };

static void finish_drain(struct server_connection *connection)
{
    connection->drain_announced = 0;
    connection->drained = clock_steady();
    http_session_drain(connection->http.session);
    http_connection_flush_soon(&connection->http);
}

/* HTTP/2 is given a round trip's notice, so that no request is on its way when we say "no more". */
void connection_drain(struct server_connection *connection)
{
    if (connection->drain_announced != 0 || connection->drained != 0) {
        return;
    }
    if (connection->version == HTTP_1) {
        finish_drain(connection);
        return;
    }
    connection->drain_announced = clock_steady();
    http_session_announce_drain(connection->http.session);
    http_connection_flush_soon(&connection->http);
}

void connection_on_pong(void *context)
{
    struct server_connection *connection = context;

    if (connection->drain_announced != 0) {
        finish_drain(connection);
    }
}

/* gRPC's enforcement policy. */
void connection_on_ping(void *context)
{
    struct server_connection *connection = context;
    const struct server_limits *limits = connection_limits(connection);
    int64_t now = connection->http.last_read;
    int64_t interval = connection->idle_since != 0 && !limits->permit_idle_pings
                           ? IDLE_PING_INTERVAL
                           : limits->min_ping_interval;

    if (limits->min_ping_interval > 0 && connection->last_peer_ping != 0 &&
        now - connection->last_peer_ping < interval &&
        ++connection->ping_strikes > MAX_PING_STRIKES) {
        http_session_abort(connection->http.session, HTTP_RESET_CALM, "too_many_pings");
    }
    connection->last_peer_ping = now;
}

/* Any input shows that the peer is alive. The pong itself may be behind a long upload. */
static bool awaits_pong(const struct server_connection *connection)
{
    return connection->pinged > connection->http.last_read;
}

/* The age varies by 10%, so that connections which came together do not return together. */
static int64_t max_age_deadline(const struct server_connection *connection)
{
    int64_t limit = connection_limits(connection)->max_age;
    int64_t jitter = (int64_t)((double)limit * (connection->age_jitter - 0.5) / 5);

    return period_end(connection->opened, saturating_add(limit, jitter));
}

static int64_t close_deadline(const struct server_connection *connection)
{
    const struct server_limits *limits = connection_limits(connection);
    const struct http_connection *http = &connection->http;
    int64_t head_timeout = limits->head_timeout != 0 ? limits->head_timeout : HEAD_TIMEOUT;
    int64_t due = period_end(connection->lacks_tls ? connection->opened : connection->head_since,
                             head_timeout);

    due = earlier(due,
                  period_end(http->stalled_since,
                             limits->write_timeout != 0 ? limits->write_timeout : WRITE_TIMEOUT));
    if (awaits_pong(connection)) {
        due = earlier(due, period_end(connection->pinged, limits->ping_timeout));
    }
    /* `max_age_grace` applies only to a drain for `max_age`. Any other drain waits for the open
     * requests. */
    int64_t old = max_age_deadline(connection);
    if (connection->drained != 0 && old != NEVER) {
        due = earlier(due, period_end(MAX(connection->drained, old), limits->max_age_grace));
    }
    /* A peer that connected just before we stopped has its first request on the way. */
    if (connection->server->stopped && http->session == NULL) {
        due = earlier(due, connection->opened + CLOSE_TIMEOUT);
    }
    if (http->finishing && http->stalled_since == 0) {
        due = earlier(due, http->last_read + CLOSE_TIMEOUT);
    }
    return due;
}

static int64_t drain_deadline(const struct server_connection *connection)
{
    const struct server_limits *limits = connection_limits(connection);

    if (connection->http.session == NULL || connection->drained != 0) {
        return NEVER;
    }
    if (connection->drain_announced != 0) {
        return connection->drain_announced + CLOSE_TIMEOUT;
    }
    return earlier(period_end(connection->idle_since, limits->idle_timeout),
                   max_age_deadline(connection));
}

static int64_t ping_deadline(const struct server_connection *connection)
{
    bool can_ping = connection->http.session != NULL && connection->version == HTTP_2 &&
                    !awaits_pong(connection);
    return can_ping
               ? period_end(connection->http.last_read, connection_limits(connection)->ping_after)
               : NEVER;
}

/* Activity only moves deadlines away, so the timer is reset only for one that is nearer. */
void connection_arm_timer(struct server_connection *connection)
{
    int64_t due = earlier(close_deadline(connection),
                          earlier(drain_deadline(connection), ping_deadline(connection)));

    due = earlier(due, exchanges_deadline(connection));
    if (due < connection->timer_due) {
        connection->timer_due = due;
        timer_start(&connection->timer, due - clock_steady());
    }
}

void connection_on_timer(void *context)
{
    struct server_connection *connection = context;
    int64_t now = clock_steady();

    connection->timer_due = NEVER;
    if (close_deadline(connection) <= now) {
        connection_close(connection);
        return;
    }
    exchanges_expire(connection, now);
    if (drain_deadline(connection) <= now) {
        if (connection->drain_announced != 0) {
            finish_drain(connection);
        } else {
            connection_drain(connection);
        }
    }
    if (ping_deadline(connection) <= now) {
        connection->pinged = now;
        http_session_ping(connection->http.session);
        http_connection_flush_soon(&connection->http);
    }
    connection_arm_timer(connection);
}
