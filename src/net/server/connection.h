/* Declares what the files of net/server/ share. Nothing else includes this. */
#ifndef NET_SERVER_CONNECTION_H
#define NET_SERVER_CONNECTION_H

#include "base/list.h"
#include "base/number.h"
#include "net/http_connection.h"
#include "net/listener.h"
#include "net/server/server.h"

struct server {
    struct list link;
    struct event_base *loop;
    struct address address;
    struct listener listener;
    struct server_binding *active;  /* Gets the requests; NULL before the first start. */
    struct server_binding *pending; /* The binding that was opened last. */
    unsigned bindings;
    bool stopped;
    struct list connections; /* Ordered by their last request, oldest first. */
};

struct server_connection {
    struct http_connection http;
    struct server *server;
    struct list link;
    struct list exchanges;
    struct peer peer;
    struct buffer first; /* Bytes that do not tell the version yet. */
    enum http_version version;
    struct timer timer;
    int64_t timer_due;
    /* When each of these began; 0 if it has not. */
    int64_t opened, idle_since, head_since, pinged, drain_announced, drained, last_peer_ping;
    double age_jitter; /* From 0 to 1. */
    int ping_strikes;
    bool has_served;
    bool
        lacks_tls; /* It came in clear text to a TLS port, and has no more time than a handshake. */
    /* The start and the bytes of the uploads since the connection was last idle, or last completed
     * a request. */
    int64_t uploading_since;
    size_t uploaded;
    size_t unsent; /* Its share of the output that all peers have left unread. */
};

#define NEVER INT64_MAX

/* When a period ends; never if it has not begun or has no limit. */
static inline int64_t period_end(int64_t since, int64_t limit)
{
    return since != 0 && limit != 0 ? saturating_add(since, limit) : NEVER;
}

/* Unlike MIN, it evaluates each argument once. */
static inline int64_t earlier(int64_t a, int64_t b)
{
    return MIN(a, b);
}

static inline const struct server_limits *
connection_limits(const struct server_connection *connection)
{
    return &connection->server->active->limits;
}

/* connection.c opens, drains and closes connections. */

/* Takes over the socket. */
void server_connection_open(struct server *server, int fd, const struct socket_address *peer);
void server_drain_connections(struct server *server);
/* Drains the connections that connection_is_admitted() turns down. */
void server_drain_unadmitted(struct server *server);
void server_close_connections(struct server *server);
/* Closes a connection that is idle or has only slow uploads, if there is one. */
bool server_evict_connection(struct server *server);
size_t server_connection_count(void);
/* Whether the active binding's current TLS settings would accept the connection, which must have a
 * session. */
bool connection_is_admitted(const struct server_connection *connection);
/* Resets its exchanges, and frees it. */
void connection_close(struct server_connection *connection);

/* timeouts.c keeps their deadlines. */

/* Call after anything that may have brought a deadline nearer. */
void connection_arm_timer(struct server_connection *connection);
/* Lets the open requests finish, and takes no more. The connection must have a session. The call
 * may be repeated. */
void connection_drain(struct server_connection *connection);
/* For the connection's timer, and for its `struct http_handler`. */
void connection_on_timer(void *context);
void connection_on_ping(void *context);
void connection_on_pong(void *context);

/* exchange.c handles their requests. */

/* The time at which the first upload becomes overdue. */
int64_t exchanges_deadline(const struct server_connection *connection);
/* Resets each upload that is overdue. */
void exchanges_expire(struct server_connection *connection, int64_t now);
/* Whether it has requests, none of them complete, and together they come too slowly. */
bool exchanges_are_slow(const struct server_connection *connection, int64_t now);
/* For the `struct http_handler`. */
void *exchange_on_request(void *context, struct http_stream *stream, const struct http_head *head);
void exchange_on_data(void *owner, struct slice bytes);
void exchange_on_end(void *owner, struct http_headers trailers);
void exchange_on_reset(void *owner, enum http_reset code);

#endif
