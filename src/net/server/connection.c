#include "net/server/connection.h"

#include <stdlib.h>
#include <unistd.h>

#include "net/tls/session.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

enum { PREFACE_LEN = 24, TLS_HANDSHAKE_RECORD = 0x16 };

/* Answers that peers leave unread are outside the memory budget. Beyond this total, a connection
 * with more than a few of them is closed. */
#define MAX_UNSENT_TOTAL (32 * MIB)
#define HARMLESS_UNSENT (16 * KIB)
/* More than this is one large download, whose owner bounds it. */
#define MAX_COUNTED_UNSENT (2 * MIB)

static size_t connection_count;
static size_t unsent_total;

#define CONNECTION_OF(pointer) CONTAINER_OF(pointer, struct server_connection, http)

size_t server_connection_count(void)
{
    return connection_count;
}

void connection_close(struct server_connection *connection)
{
    http_connection_deinit(&connection->http);
    timer_stop(&connection->timer);
    buffer_deinit(&connection->first);
    list_remove(&connection->link);
    connection_count--;
    unsent_total -= connection->unsent;
    free(connection);
}

static void on_closed(struct http_connection *http, const struct error *err)
{
    struct server_connection *connection = CONNECTION_OF(http);

    if (err != NULL) {
        bool in_handshake = http->session == NULL && connection->peer.secure;
        LOG_AT(in_handshake ? LEVEL_WARN : LEVEL_DEBUG, connection->server->active->log,
               in_handshake ? "A TLS handshake failed." : "A connection failed.",
               LOG_STRING("peer", connection->peer.address.host), LOG_STRING("error", err->message),
               {0});
    }
    connection_close(connection);
}

/* False if the connection may not keep so much. */
static bool count_unsent(struct server_connection *connection)
{
    size_t queued = socket_stream_queued(connection->http.stream);

    unsent_total -= connection->unsent;
    connection->unsent = MIN(queued, MAX_COUNTED_UNSENT);
    unsent_total += connection->unsent;
    return connection->unsent <= HARMLESS_UNSENT || unsent_total <= MAX_UNSENT_TOTAL;
}

static void on_flushed(struct http_connection *http)
{
    struct server_connection *connection = CONNECTION_OF(http);

    if (!count_unsent(connection)) {
        connection_close(connection);
        return;
    }
    if (!http_session_in_head(http->session)) {
        connection->head_since = 0;
    } else if (connection->head_since == 0) {
        connection->head_since = http->last_read;
    }
    if (connection->server->stopped) {
        connection_drain(connection);
    }
    connection_arm_timer(connection);
}

static void start_session(struct server_connection *connection, enum http_version version,
                          struct slice first)
{
    static const struct http_handler handler = {.request = exchange_on_request,
                                                .data = exchange_on_data,
                                                .end = exchange_on_end,
                                                .reset = exchange_on_reset,
                                                .write = http_connection_write,
                                                .ping = connection_on_ping,
                                                .pong = connection_on_pong};
    uint32_t max_streams = connection_limits(connection)->max_streams;

    connection->version = version;
    connection->peer.multiplexed = version == HTTP_2;
    http_connection_start(&connection->http,
                          (struct http_session_options){.version = version,
                                                        .role = HTTP_SERVER,
                                                        .max_streams = max_streams != 0
                                                                           ? max_streams
                                                                           : SERVER_DEFAULT_STREAMS,
                                                        .handler = &handler},
                          first);
}

static void on_handshake(void *context)
{
    struct server_connection *connection = context;

    if (socket_stream_alpn(connection->http.stream) == ALPN_HTTP2) {
        start_session(connection, HTTP_2, slice_of(NULL, 0));
    }
}

static void detect_version(struct server_connection *connection, struct slice bytes)
{
    struct buffer first = connection->first;
    enum http_version version;

    buffer_init(&connection->first, SIZE_MAX, NULL);
    if (first.len > 0 || bytes.len < PREFACE_LEN) {
        buffer_append(&first, bytes);
        bytes = buffer_slice(&first);
    }
    if (first.failure != STATUS_OK || bytes.data[0] == TLS_HANDSHAKE_RECORD) {
        log_warn(connection->server->active->log, "A peer speaks TLS, and this port does not.",
                 LOG_STRING("peer", connection->peer.address.host));
        connection_close(connection);
    } else if (http_version_detect(bytes, &version)) {
        start_session(connection, version, bytes);
    } else {
        connection->first = first;
        return;
    }
    buffer_deinit(&first);
}

/* TLS starts only now, so a probe that merely connects is no failed handshake. A peer in clear text
 * gets a session, which is not admitted: only the answer to a request can tell a gRPC client why.
 */
static void on_first_bytes(void *context, struct slice bytes)
{
    struct server_connection *connection = context;
    const struct server_binding *binding = connection->server->active;
    bool awaits_tls =
        binding->tls != NULL && !connection->peer.secure && connection->first.len == 0;

    if (awaits_tls && bytes.data[0] == TLS_HANDSHAKE_RECORD) {
        connection->peer.secure = true;
        socket_stream_accept_tls(connection->http.stream, binding->tls, ALPN_ANY_HTTP, bytes);
        return;
    }
    if (awaits_tls) {
        connection->lacks_tls = true;
        metric_add(tls_context_failures(binding->tls).of[TLS_FAILED_CLEAR_TEXT], 1);
        log_warn(binding->log, "A peer speaks in clear text, and this port expects TLS.",
                 LOG_STRING("peer", connection->peer.address.host));
    }
    detect_version(connection, bytes);
}

static void on_early_end(void *context)
{
    connection_close(context);
}

static void on_early_failure(void *context, const struct error *err)
{
    on_closed(context, err);
}

void server_connection_open(struct server *server, int fd, const struct socket_address *peer)
{
    static const struct socket_stream_handler handler = {.ready = on_handshake,
                                                         .read = on_first_bytes,
                                                         .ended = on_early_end,
                                                         .failed = on_early_failure};
    struct server_connection *connection = malloc(sizeof *connection);
    int64_t now = clock_steady();

    if (connection == NULL) {
        close(fd);
        return;
    }
    *connection = (struct server_connection){.server = server,
                                             .timer_due = NEVER,
                                             .opened = now,
                                             .age_jitter = random_fraction(),
                                             .idle_since = now,
                                             .head_since = now};
    http_connection_init(&connection->http, server->loop, on_flushed, on_closed);
    timer_init(&connection->timer, server->loop, connection_on_timer, connection);
    buffer_init(&connection->first, SIZE_MAX, NULL);
    list_init(&connection->exchanges);
    list_append(&server->connections, &connection->link);
    address_from_socket(peer, &connection->peer.address);
    connection->peer.local = socket_peer_is_local(fd, peer);
    connection_count++;
    connection->http.stream = socket_stream_adopt(server->loop, fd, &handler, connection);
    if (connection->http.stream == NULL) {
        connection_close(connection);
        return;
    }
    connection_arm_timer(connection);
}

bool connection_is_admitted(const struct server_connection *connection)
{
    struct tls_context *context = connection->server->active->tls;
    struct tls_session *session = socket_stream_tls(connection->http.stream);

    return context == NULL || (session != NULL && tls_session_is_admitted(session, context));
}

static void drain_or_close(struct server_connection *connection)
{
    bool idle_http1 = connection->version == HTTP_1 && connection->idle_since != 0 &&
                      connection->head_since == 0 && connection->http.stalled_since == 0 &&
                      !timer_running(&connection->http.flush);

    if (idle_http1) {
        connection_close(connection);
    } else {
        connection_drain(connection);
    }
}

void server_drain_connections(struct server *server)
{
    LIST_FOR_EACH (member, &server->connections) {
        struct server_connection *connection = CONTAINER_OF(member, struct server_connection, link);

        if (connection->http.session == NULL) {
            connection_arm_timer(connection);
        } else {
            drain_or_close(connection);
        }
    }
}

/* A connection that has no session yet is checked at its first request. */
void server_drain_unadmitted(struct server *server)
{
    LIST_FOR_EACH (member, &server->connections) {
        struct server_connection *connection = CONTAINER_OF(member, struct server_connection, link);

        if (connection->http.session != NULL && !connection_is_admitted(connection)) {
            log_info(server->active->log, "Draining a connection that TLS would no longer let in.",
                     LOG_STRING("peer", connection->peer.address.host));
            drain_or_close(connection);
        }
    }
}

void server_close_connections(struct server *server)
{
    LIST_FOR_EACH (member, &server->connections) {
        connection_close(CONTAINER_OF(member, struct server_connection, link));
    }
}

/* A connection that has only just been opened or answered is about to be used, and so is kept. */
static bool can_evict(const struct server_connection *connection, int64_t now)
{
    return connection->idle_since != 0 ? now - connection->idle_since > 100 * MILLISECOND
                                       : exchanges_are_slow(connection, now);
}

/* A connection that has never been answered is evicted before one that has. */
bool server_evict_connection(struct server *server)
{
    struct server_connection *victim = NULL;
    int64_t now = clock_steady();

    LIST_FOR_EACH (member, &server->connections) {
        struct server_connection *connection = CONTAINER_OF(member, struct server_connection, link);
        if ((victim == NULL || !connection->has_served) && can_evict(connection, now)) {
            victim = connection;
        }
        if (victim != NULL && !victim->has_served) {
            break;
        }
    }
    if (victim != NULL) {
        connection_close(victim);
    }
    return victim != NULL;
}
