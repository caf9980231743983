/* Serves HTTP/1.1 and HTTP/2 on one address, in clear text or over TLS. Only the event loop may
 * call it.
 *
 * * A server outlives a configuration. Each configuration that wants an address holds a `binding`
 * of its server, and the one that started last gets the requests; so a reload closes neither the
 * listening socket nor a connection that its TLS settings would still let in. */
#ifndef NET_SERVER_SERVER_H
#define NET_SERVER_SERVER_H

#include "http/message.h"
#include "net/socket_address.h"
#include "net/tls/context.h"
#include "os/timer.h"

/* The limit of connections is for the whole process, which also keeps a quarter of its descriptors
 * for other work. At the limit, a new connection replaces one that is idle or has only slow
 * uploads. */
enum { SERVER_MAX_CONNECTIONS = 16384, SERVER_DEFAULT_STREAMS = 256 };

/* While others lack the memory or the connection that an upload holds, it must have come at this
 * rate, once it has had a moment to get going. */
#define MIN_UPLOAD_RATE (256 * KIB)
#define UPLOAD_GRACE (1 * SECOND)

static inline bool upload_is_slow(size_t received, int64_t age)
{
    return received < MIN_UPLOAD_RATE * (size_t)(MAX(age, 0) / SECOND);
}

/* One request, from its head until it is answered or reset. */
struct server_exchange;

/* What the other arguments point to lasts for the call. */
struct server_exchange_handler {
    void (*data)(void *owner, struct slice bytes);
    void (*end)(void *owner);
    /* The peer has gone, or was too slow. The exchange is over, and takes no answer. */
    void (*reset)(void *owner);
};

/* Lasts as long as a connection. */
struct peer {
    struct address address;
    bool secure, multiplexed; /* TLS; HTTP/2. */
    bool local;               /* On loopback, or on a Unix socket and with our process ids. */
    /* These belong to the active binding, and start as zero. */
    unsigned revision;
    bool warned;
};

/* A duration of 0 is no limit, unless a default is named. */
struct server_limits {
    uint32_t max_streams;  /* 0: SERVER_DEFAULT_STREAMS. */
    int64_t head_timeout;  /* For a handshake and for a request's head. 0: 10 s. */
    int64_t read_timeout;  /* For a whole request. Whatever it is, 30 s of silence end an upload. */
    int64_t write_timeout; /* For a peer that takes no output. 0: 30 s. */
    int64_t idle_timeout;
    int64_t max_age, max_age_grace; /* The age varies by 10% either way. */
    int64_t ping_after, ping_timeout;
    /* How often a peer may ping, if it is not 0; without calls, only if that is permitted. */
    int64_t min_ping_interval;
    bool permit_idle_pings;
    bool close_after_each; /* Close an HTTP/1.1 connection after each request. */
};

/* Lives inside its owner, who fills in the first group. */
struct server_binding {
    const void *generation;  /* One configuration cannot hold an address twice. */
    struct tls_context *tls; /* NULL for clear text. */
    struct server_limits limits;
    const struct log_source *log;
    /* Must answer, or else call server_exchange_attach(). */
    void (*request)(struct server_binding *binding, struct server_exchange *exchange,
                    const struct http_head *head);

    struct server *server;
};

/* Binds the address, unless a server has it already. */
MUST_CHECK enum status server_binding_open(struct server_binding *binding, struct event_base *loop,
                                           const struct address *address, int family,
                                           struct error *err);
void server_binding_start(struct server_binding *binding);
/* Unless a later binding has started: stops listening, and drains the connections. */
void server_binding_stop(struct server_binding *binding);
/* Whether connections are still draining. */
bool server_binding_busy(const struct server_binding *binding);
/* Closes what is left. Harmless on a binding that was never opened. */
void server_binding_close(struct server_binding *binding);

void server_exchange_attach(struct server_exchange *exchange,
                            const struct server_exchange_handler *handler, void *owner);
struct peer *server_exchange_peer(struct server_exchange *exchange);
/* Answers `Expect: 100-continue`. */
void server_exchange_continue(struct server_exchange *exchange);
/* Ends the exchange, whether or not its request has been read. */
void server_exchange_respond(struct server_exchange *exchange, const struct http_message *response);
/* As server_exchange_respond(), for a body of one content type. */
void server_exchange_reply(struct server_exchange *exchange, int status, const char *content_type,
                           struct slice body);

/* Lowers the limit of connections by this many, which scraping may use. At most half of all. */
void server_leave_descriptors(size_t count);

/* The path of a request, without its query. */
struct slice request_path(const struct http_head *head);

#endif
