/* An HTTP connection joins a socket stream to an HTTP session. It passes bytes between them and
 * gathers output into few writes. As a server, it stops reading while the peer does not read. The
 * connections of the server and the client each embed one. */
#ifndef NET_HTTP_CONNECTION_H
#define NET_HTTP_CONNECTION_H

#include "http/session.h"
#include "net/socket_stream.h"
#include "os/timer.h"

struct http_connection {
    struct socket_stream *stream;
    struct http_session *session; /* NULL until the version is known. */
    int64_t last_read;            /* By clock_steady(). */
    int64_t stalled_since;        /* While output waits for the peer; else 0. */
    /* Runs after each round of input and output. Neither this nor `closed` runs inside the
     * session. */
    void (*flushed)(struct http_connection *http);
    /* The owner must call http_connection_deinit(). `err` is NULL if the session simply
     * finished. */
    void (*closed)(struct http_connection *http, const struct error *err);

    enum http_role role;
    struct timer flush;
    size_t last_queued;
    bool peer_spoke, finishing, peer_ended;
};

/* The connection must not be moved afterwards. */
void http_connection_init(struct http_connection *http, struct event_base *loop,
                          void (*flushed)(struct http_connection *),
                          void (*closed)(struct http_connection *, const struct error *));
/* Resets the session's open streams, and closes the socket. */
void http_connection_deinit(struct http_connection *http);

/* Starts a session on `http->stream`, and takes over the stream's handler. The session's context is
 * `http`, and its `write` must be http_connection_write(). `first` holds bytes that were read
 * already. The connection may be closed when this returns. */
void http_connection_start(struct http_connection *http, struct http_session_options options,
                           struct slice first);

void http_connection_write(void *context, struct slice bytes, struct blob *blob);

/* Call after anything that gives the session something to send. */
void http_connection_flush_soon(struct http_connection *http);

#endif
