/* A client sends HTTP/1.1 or HTTP/2 requests to one origin, in clear text or over TLS, directly or
 * through a proxy. It resolves the name off the loop and again now and then, takes turns among the
 * addresses, and keeps its connections. Only the event loop may call it. */
#ifndef NET_CLIENT_CLIENT_H
#define NET_CLIENT_CLIENT_H

#include "base/arena.h"
#include "base/list.h"
#include "http/session.h"
#include "net/address.h"
#include "net/tls/context.h"
#include "os/thread_pool.h"
#include "os/timer.h"

/* What the pointers point to must outlive the client. A duration of 0 is no limit. */
struct client_options {
    struct address address;
    struct tls_context *tls; /* NULL for clear text. */
    const char *server_name; /* For TLS, if not the address's host. */
    enum alpn versions;      /* In clear text, HTTP/2 is used only if it is the one choice. */
    bool has_proxy;
    struct address proxy;
    struct slice proxy_authorization;
    bool pick_first;                              /* Stay with one address while it works. */
    bool wait_for_ready;                          /* A call waits out failures to connect. */
    size_t max_connections, max_idle_connections; /* To each address; 0 is no limit. */
    bool close_after_each;
    int64_t idle_timeout;
    int64_t ping_after, ping_timeout;
    bool ping_when_idle;
};

/* Lives inside its owner, who fills in the first group. */
struct client_call {
    struct http_message request; /* What it points to must last until the call is done. */
    int64_t timeout;
    /* Called once, and never from within a function below. It may free the call and the client. */
    void (*done)(struct client_call *call);
    /* If set, gets the body of a 200 as it comes, in place of `body`. False ends the call. */
    bool (*data)(struct client_call *call, struct slice bytes);
    struct buffer body; /* Initialised with its limit; passing that fails the call. */

    /* The result. It lasts until client_call_deinit(). */
    struct error error;    /* Its status is STATUS_OK if a whole response came. */
    enum http_reset reset; /* If the stream was reset. */
    int status;
    struct http_headers headers, trailers;

    struct client *client;
    struct list link;
    struct arena arena;
    struct timer timer;
    struct client_connection *connection;
    struct http_stream *stream;
    int64_t began, sent;
    unsigned resends;
    bool reused, finished;
};

struct client;

/* NULL if memory is short. */
struct client *client_new(struct event_base *loop, struct thread_pool *lookups,
                          const struct client_options *options);
/* Every call must have been ended with client_call_deinit(), or be done. Accepts NULL. */
void client_free(struct client *client);

/* Closes the connections that no call uses or waits for. */
void client_close_idle(struct client *client);

void client_send(struct client *client, struct client_call *call);
/* Cancels the call if it is under way, and frees its result. Harmless on a zeroed call. */
void client_call_deinit(struct client_call *call);

#endif
