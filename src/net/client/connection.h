/* Declares what the files of net/client/ share: client.c chooses an address, connect.c connects to
 * it, and connection.c sends calls over the connection. Nothing else includes this. */
#ifndef NET_CLIENT_CONNECTION_H
#define NET_CLIENT_CONNECTION_H

#include "net/client/client.h"
#include "net/http_connection.h"

/* One of the origin's addresses. */
struct client_address {
    struct list link;
    struct socket_address socket;
    struct list connections;
    struct list calls; /* The calls that wait for a connection to it. */
    int64_t failed_at; /* When it last failed; 0 once it has worked. */
    int64_t pause;     /* Before it is tried again while others work. */
    bool listed;       /* The latest lookup returned it. */
    /* It took a connection and never answered, so only an answer shows that it works again. */
    bool silent;
    struct client_call probe; /* The request that tests a silent address. */
};

struct client {
    struct event_base *loop;
    struct thread_pool *lookups;
    struct client_options options;
    struct list addresses; /* The next in turn first. */
    struct list calls;     /* The calls that have no address yet. */
    struct timer dispatch;
    struct lookup *lookup;
    int64_t looked_up;
    bool suspect; /* An address has failed since the last lookup. */
    struct error last_failure;
};

struct client_connection {
    struct http_connection http;
    struct client *client;
    struct client_address *address;
    struct list link;
    struct list calls;
    struct timer timer;
    struct buffer tunnel_reply;
    struct slice early; /* The bytes that followed the proxy's reply. */
    enum http_version version;
    uint64_t tls_generation; /* Of the certificates with which its handshake began. */
    bool ready, used;
    int64_t idle_since, pinged;
    struct error failure;
};

/* Whether requests go to the proxy as they are, and not through a tunnel. */
static inline bool client_speaks_to_proxy(const struct client_options *options)
{
    return options->has_proxy && options->tls == NULL && options->versions != ALPN_HTTP2;
}

/* Defined in connect.c. It leads to client_connection_start() or client_connection_fail(). */
void client_connection_connect(struct client_connection *connection);

/* Defined in connection.c. A failure to connect is reported to client_address_failed(). */
void client_connect(struct client *client, struct client_address *address);
/* Begins HTTP on a connection that has reached the origin. */
void client_connection_start(void *context);
void client_connection_close(struct client_connection *connection);
/* client_connection_fail() and client_connection_abort() close the connection and tell its calls
 * why. `err` is NULL if the peer simply hung up. */
void client_connection_fail(struct client_connection *connection, const struct error *err);
void client_connection_abort(struct client_connection *connection, const char *why);
size_t client_connection_capacity(const struct client_connection *connection);
void client_connection_send(struct client_connection *connection, struct client_call *call);
/* Takes the call off its stream. */
void client_connection_cancel(struct client_call *call);

/* Defined in client.c. */
void client_dispatch_soon(struct client *client);
void client_address_failed(struct client *client, struct client_address *address,
                           const struct error *err);
/* Reports that an HTTP/1.1 call got no byte before its timeout. With HTTP/2, the handshake finds
 * such an address. */
void client_address_silent(struct client *client, struct client_address *address,
                           const struct error *err);
/* Has `done` called soon, with whatever `call->error` says. */
void client_finish_call(struct client_call *call);
void client_requeue(struct client_call *call);

#endif
