/* Passes each request of a connection from its HTTP session to the server's active binding. */
#include <stdlib.h>

#include "http/grpc.h"
#include "net/server/connection.h"
#include "telemetry/clock.h"

#define SILENCE_TIMEOUT (30 * SECOND)

struct server_exchange {
    struct server_connection *connection;
    struct list link;
    struct http_stream *stream;
    const struct server_exchange_handler *handler;
    void *owner;
    int64_t began, last_data; /* 0 once the request is complete. */
    bool *answered;           /* Set while the binding handles the head. */
};

static void exchange_free(struct server_exchange *exchange)
{
    struct server_connection *connection = exchange->connection;

    if (exchange->answered != NULL) {
        *exchange->answered = true;
    }
    list_remove(&exchange->link);
    free(exchange);
    if (list_empty(&connection->exchanges)) {
        connection->idle_since = clock_steady();
    }
}

static void restart_upload_clock(struct server_connection *connection)
{
    connection->uploading_since = connection->http.last_read;
    connection->uploaded = 0;
}

/* The sender is to keep its data, which the customary 400 would have it drop. */
static void refuse_clear_text(struct http_stream *stream, const struct http_head *head)
{
    const struct slice why = SLICE("this port expects TLS, and got clear text");
    const struct http_header grpc[] = {HTTP_HEADER("content-type", SLICE("application/grpc")),
                                       HTTP_HEADER("grpc-status", SLICE("14")), /* UNAVAILABLE */
                                       HTTP_HEADER("grpc-message", why)};
    const struct http_header text = HTTP_HEADER("content-type", SLICE("text/plain"));
    struct http_message answer = {.head = {.status = 503, .headers = {.at = &text, .len = 1}},
                                  .body = why};

    if (grpc_is_content_type(http_header_value(head->headers, "content-type"))) {
        answer = (struct http_message){
            .head = {.status = 200, .headers = {.at = grpc, .len = ARRAY_LEN(grpc)}}};
    }
    http_stream_respond(stream, &answer);
}

void *exchange_on_request(void *context, struct http_stream *stream, const struct http_head *head)
{
    struct server_connection *connection = context;
    struct server_binding *active = connection->server->active;
    struct server_exchange *exchange = malloc(sizeof *exchange);
    int64_t now = connection->http.last_read;
    bool answered = false;

    /* TLS may have been turned on, or an authority withdrawn, since this connection was made. */
    if (exchange == NULL || !connection_is_admitted(connection)) {
        free(exchange);
        http_session_drain(connection->http.session);
        if (connection->lacks_tls) {
            refuse_clear_text(stream, head);
        } else {
            http_stream_respond(stream, &(struct http_message){.head.status = 503});
        }
        return NULL;
    }
    *exchange = (struct server_exchange){.connection = connection,
                                         .stream = stream,
                                         .began = now,
                                         .last_data = now,
                                         .answered = &answered};
    list_append(&connection->exchanges, &exchange->link);
    list_remove(&connection->link);
    list_append(&connection->server->connections, &connection->link);
    if (connection->idle_since != 0) {
        restart_upload_clock(connection);
    }
    connection->head_since = connection->idle_since = 0;
    if (active->limits.close_after_each && connection->version == HTTP_1) {
        http_session_drain(connection->http.session);
    }
    active->request(active, exchange, head);
    if (answered) {
        return NULL;
    }
    exchange->answered = NULL;
    return exchange;
}

void exchange_on_data(void *owner, struct slice bytes)
{
    struct server_exchange *exchange = owner;

    exchange->last_data = exchange->connection->http.last_read;
    exchange->connection->uploaded += bytes.len;
    if (exchange->handler->data != NULL) {
        exchange->handler->data(exchange->owner, bytes);
    }
}

void exchange_on_end(void *owner, struct http_headers trailers)
{
    struct server_exchange *exchange = owner;

    (void)trailers;
    exchange->began = exchange->last_data = 0;
    restart_upload_clock(exchange->connection);
    if (exchange->handler->end != NULL) {
        exchange->handler->end(exchange->owner);
    }
}

void exchange_on_reset(void *owner, enum http_reset code)
{
    struct server_exchange *exchange = owner;

    (void)code;
    exchange->handler->reset(exchange->owner);
    exchange_free(exchange);
}

static int64_t exchange_deadline(const struct server_exchange *exchange)
{
    return earlier(
        period_end(exchange->began, connection_limits(exchange->connection)->read_timeout),
        period_end(exchange->last_data, SILENCE_TIMEOUT));
}

int64_t exchanges_deadline(const struct server_connection *connection)
{
    int64_t due = NEVER;

    LIST_FOR_EACH (member, &connection->exchanges) {
        due = earlier(due, exchange_deadline(CONTAINER_OF(member, struct server_exchange, link)));
    }
    return due;
}

void exchanges_expire(struct server_connection *connection, int64_t now)
{
    LIST_FOR_EACH (member, &connection->exchanges) {
        struct server_exchange *exchange = CONTAINER_OF(member, struct server_exchange, link);
        if (exchange_deadline(exchange) <= now) {
            http_stream_cancel(exchange->stream);
            exchange_on_reset(exchange, HTTP_RESET_CANCEL);
            http_connection_flush_soon(&connection->http);
        }
    }
}

bool exchanges_are_slow(const struct server_connection *connection, int64_t now)
{
    if (list_empty(&connection->exchanges) ||
        !upload_is_slow(connection->uploaded, now - connection->uploading_since)) {
        return false;
    }
    LIST_FOR_EACH (member, &connection->exchanges) {
        if (CONTAINER_OF(member, struct server_exchange, link)->began == 0) {
            return false;
        }
    }
    return true;
}

void server_exchange_attach(struct server_exchange *exchange,
                            const struct server_exchange_handler *handler, void *owner)
{
    exchange->handler = handler;
    exchange->owner = owner;
}

struct peer *server_exchange_peer(struct server_exchange *exchange)
{
    return &exchange->connection->peer;
}

void server_exchange_continue(struct server_exchange *exchange)
{
    http_stream_continue(exchange->stream);
    http_connection_flush_soon(&exchange->connection->http);
}

void server_exchange_respond(struct server_exchange *exchange, const struct http_message *response)
{
    struct server_connection *connection = exchange->connection;

    http_stream_respond(exchange->stream, response);
    connection->has_served = true;
    connection->ping_strikes = 0;
    connection->last_peer_ping = 0;
    exchange_free(exchange);
    http_connection_flush_soon(&connection->http);
}

void server_exchange_reply(struct server_exchange *exchange, int status, const char *content_type,
                           struct slice body)
{
    const struct http_header headers[] = {
        HTTP_HEADER("content-type", slice_from_string(content_type)),
        HTTP_HEADER("x-content-type-options", SLICE("nosniff"))};

    server_exchange_respond(
        exchange, &(struct http_message){
                      .head = {.status = status, .headers = HTTP_HEADERS(headers)}, .body = body});
}

struct slice request_path(const struct http_head *head)
{
    return slice_before(head->path, '?');
}
