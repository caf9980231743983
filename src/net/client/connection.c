#include "net/client/connection.h"

#include <errno.h>
#include <stdlib.h>

#include "base/number.h"
#include "telemetry/clock.h"

#define WRITE_TIMEOUT (60 * SECOND)

enum { MAX_RESENDS = 3 };

#define CONNECTION_OF(pointer) CONTAINER_OF(pointer, struct client_connection, http)

void client_connection_close(struct client_connection *connection)
{
    http_connection_deinit(&connection->http);
    timer_stop(&connection->timer);
    buffer_deinit(&connection->tunnel_reply);
    list_remove(&connection->link);
    free(connection);
}

void client_connection_fail(struct client_connection *connection, const struct error *err)
{
    struct client *client = connection->client;
    char text[ADDRESS_TEXT_SIZE];

    /* What the peer said in a GOAWAY tells more than the way in which it then hung up. */
    if (connection->failure.status == STATUS_OK && err != NULL) {
        connection->failure = *err;
    } else if (connection->failure.status == STATUS_OK) {
        error_format(&connection->failure, STATUS_UNAVAILABLE, "the peer closed the connection");
    }
    /* A peer that greets us and says GOAWAY would otherwise be dialled again without a pause. */
    if (!connection->ready || (!connection->used && !list_empty(&connection->address->calls))) {
        error_prefix(&connection->failure, "%s",
                     address_format(client->options.has_proxy ? &client->options.proxy
                                                              : &client->options.address,
                                    text));
        client_address_failed(client, connection->address, &connection->failure);
    }
    client_connection_close(connection);
    client_dispatch_soon(client);
}

/* Most TLS servers hang up on clear text without a word, so that much is all we can know. */
static void on_closed(struct http_connection *http, const struct error *err)
{
    struct client_connection *connection = CONNECTION_OF(http);
    bool hung_up = err != NULL ? strcmp(err->message, strerror(ECONNRESET)) == 0 : http->peer_ended;
    struct error silent;

    if (hung_up && !http->peer_spoke && connection->client->options.tls == NULL) {
        error_format(&silent, STATUS_UNAVAILABLE,
                     "the peer closed the connection without a word; "
                     "it may expect TLS, and got clear text");
        err = &silent;
    }
    client_connection_fail(connection, err);
}

void client_connection_abort(struct client_connection *connection, const char *why)
{
    struct error err;

    error_format(&err, STATUS_UNAVAILABLE, "%s", why);
    client_connection_fail(connection, &err);
}

static void detach(struct client_call *call)
{
    struct client_connection *connection = call->connection;

    call->connection = NULL;
    call->stream = NULL;
    list_remove(&call->link);
    if (list_empty(&connection->calls)) {
        connection->idle_since = clock_steady();
    }
    client_dispatch_soon(connection->client);
}

void client_connection_cancel(struct client_call *call)
{
    struct client_connection *connection = call->connection;

    if (connection == NULL) {
        return;
    }
    http_stream_cancel(call->stream);
    /* Silence all through a call suggests a connection that is dead without our knowing. */
    if (call->error.status == STATUS_TIMEOUT && connection->http.last_read <= call->sent) {
        http_session_drain(connection->http.session);
        if (connection->version == HTTP_1) {
            client_address_silent(connection->client, connection->address, &call->error);
        }
    }
    http_connection_flush_soon(&connection->http);
    detach(call);
}

static struct http_headers copy_headers(struct arena *arena, struct http_headers headers)
{
    struct http_header *copy = ARENA_ARRAY(arena, struct http_header, headers.len);

    for (size_t i = 0; copy != NULL && i < headers.len; i++) {
        copy[i] = (struct http_header){.name = arena_copy(arena, headers.at[i].name),
                                       .value = arena_copy(arena, headers.at[i].value)};
    }
    return (struct http_headers){.at = copy, .len = copy != NULL ? headers.len : 0};
}

static void on_response(void *owner, const struct http_head *head)
{
    struct client_call *call = owner;

    call->connection->address->failed_at = 0;
    call->connection->address->silent = false;
    call->status = head->status;
    call->headers = copy_headers(&call->arena, head->headers);
}

static void on_data(void *owner, struct slice bytes)
{
    struct client_call *call = owner;

    if (call->data != NULL && call->status == 200) {
        if (call->data(call, bytes)) {
            return;
        }
        error_format(&call->error, STATUS_MALFORMED, "the answer is of no use");
    } else {
        buffer_append(&call->body, bytes);
        if (buffer_check(&call->body, &call->error) == STATUS_OK) {
            return;
        }
        if (call->body.failure == STATUS_TOO_LARGE) {
            error_format(&call->error, STATUS_TOO_LARGE,
                         "the answer is larger than the limit of %zu bytes", call->body.limit);
        }
    }
    client_connection_cancel(call);
    client_finish_call(call);
}

static void on_end(void *owner, struct http_headers trailers)
{
    struct client_call *call = owner;

    call->trailers = copy_headers(&call->arena, trailers);
    call->error.status = arena_check(&call->arena, &call->error);
    detach(call);
    client_finish_call(call);
}

/* An HTTP/1.1 server may close a kept connection just as a request sets out. The request is
 * repeated only if that does no harm: it is a GET, or the server cannot have read all of it. */
static bool may_send_again(const struct client_call *call, enum http_reset code)
{
    const struct client_connection *connection = call->connection;

    if (code == HTTP_RESET_DISCONNECTED && connection->version == HTTP_1 && call->reused) {
        return slice_is(call->request.head.method, "GET") ||
               socket_stream_ended_unread(connection->http.stream);
    }
    return code == HTTP_RESET_REFUSED;
}

static void on_reset(void *owner, enum http_reset code)
{
    struct client_call *call = owner;
    struct client_connection *connection = call->connection;
    bool unprocessed = may_send_again(call, code);

    detach(call);
    if (unprocessed && call->status == 0 && call->resends++ < MAX_RESENDS) {
        client_requeue(call);
        return;
    }
    call->reset = code;
    if (code == HTTP_RESET_DISCONNECTED) {
        error_format(&call->error, STATUS_UNAVAILABLE, "the connection was lost: %.400s",
                     connection->failure.message);
    } else {
        error_format(&call->error, STATUS_UNAVAILABLE, "the stream was reset with code %d",
                     (int)code);
    }
    client_finish_call(call);
}

static void on_ready(void *context)
{
    struct client_connection *connection = context;

    if (!connection->ready) {
        connection->ready = true;
        connection->idle_since = clock_steady();
        if (!connection->address->silent) {
            connection->address->failed_at = 0;
        }
    }
    client_dispatch_soon(connection->client);
}

static void slow_pings(struct client_options *options)
{
    if (options->ping_after != 0) {
        options->ping_after = saturating_add(options->ping_after, options->ping_after);
        log_warn(NULL, "A backend finds our pings too frequent; doubling their interval.",
                 LOG_STRING("host", options->address.host));
    }
}

static void on_goaway(void *context, enum http_reset code, struct slice reason)
{
    struct client_connection *connection = context;

    connection->client->suspect = true;
    if (code != HTTP_RESET_NONE && connection->failure.status == STATUS_OK) {
        error_format(&connection->failure, STATUS_UNAVAILABLE,
                     "the peer sent GOAWAY with code %d%s" SLICE_FMT, (int)code,
                     reason.len > 0 ? ": " : "", SLICE_ARG(slice_head(reason, 200)));
        if (slice_is(reason, "too_many_pings")) {
            slow_pings(&connection->client->options);
        }
    }
    client_dispatch_soon(connection->client);
}

static bool exceeds_idle_limit(const struct client_connection *connection)
{
    size_t limit = connection->client->options.max_idle_connections;
    size_t idle = 0;

    if (limit == 0 || connection->idle_since == 0 || !list_empty(&connection->address->calls) ||
        !list_empty(&connection->client->calls)) {
        return false;
    }
    LIST_FOR_EACH (member, &connection->address->connections) {
        idle += CONTAINER_OF(member, struct client_connection, link)->idle_since != 0;
    }
    return idle > limit;
}

static void on_flushed(struct http_connection *http)
{
    struct client_connection *connection = CONNECTION_OF(http);

    if (http->finishing || exceeds_idle_limit(connection)) {
        on_closed(http, NULL);
    }
}

static bool sends_pings(const struct client_connection *connection)
{
    return connection->version == HTTP_2 && connection->client->options.ping_after != 0;
}

/* The time until the earliest deadline that it has or may yet get, but at least a second. Waking
 * thousands of scrape connections every second would cost more than their traffic does. */
static int64_t next_check(const struct client_connection *connection, int64_t now)
{
    int64_t idle_timeout = connection->client->options.idle_timeout;
    int64_t stalled = connection->http.stalled_since;
    int64_t idle = connection->idle_since;
    int64_t wait = WRITE_TIMEOUT - (stalled != 0 ? now - stalled : 0);

    if (idle_timeout != 0) {
        wait = MIN(wait, idle_timeout - (idle != 0 ? now - idle : 0));
    }
    return sends_pings(connection) ? SECOND : MAX(wait, SECOND);
}

static void on_timer(void *context)
{
    struct client_connection *connection = context;
    const struct client_options *options = &connection->client->options;
    struct http_connection *http = &connection->http;
    int64_t now = clock_steady();
    bool idle = connection->idle_since != 0;
    /* Any input shows that the peer is alive. Our ping may be behind a long upload. */
    bool awaits_pong = connection->pinged > http->last_read;

    if (!connection->ready) {
        client_connection_abort(connection, "timed out while connecting");
    } else if ((awaits_pong && now - connection->pinged > options->ping_timeout) ||
               (http->stalled_since != 0 && now - http->stalled_since > WRITE_TIMEOUT)) {
        client_connection_abort(connection, "the peer has stopped answering");
    } else if (idle && options->idle_timeout != 0 &&
               now - connection->idle_since > options->idle_timeout) {
        on_closed(http, NULL);
    } else {
        if (sends_pings(connection) && !awaits_pong && (!idle || options->ping_when_idle) &&
            now - http->last_read > options->ping_after) {
            connection->pinged = now;
            http_session_ping(http->session);
            http_connection_flush_soon(http);
        }
        timer_start(&connection->timer, next_check(connection, now));
    }
}

void client_connection_start(void *context)
{
    static const struct http_handler handler = {.response = on_response,
                                                .data = on_data,
                                                .end = on_end,
                                                .reset = on_reset,
                                                .write = http_connection_write,
                                                .ready = on_ready,
                                                .goaway = on_goaway};
    struct client_connection *connection = context;

    connection->version = connection->client->options.versions == ALPN_HTTP2 ||
                                  socket_stream_alpn(connection->http.stream) == ALPN_HTTP2
                              ? HTTP_2
                              : HTTP_1;
    if (connection->version == HTTP_1) {
        on_ready(connection);
    }
    http_connection_start(
        &connection->http,
        (struct http_session_options){
            .version = connection->version, .role = HTTP_CLIENT, .handler = &handler},
        connection->client->options.tls == NULL ? connection->early : slice_of(NULL, 0));
}

void client_connect(struct client *client, struct client_address *address)
{
    struct client_connection *connection = malloc(sizeof *connection);
    struct error err;

    if (connection == NULL) {
        error_memory(&err, STATUS_NO_MEMORY);
        client_address_failed(client, address, &err);
        return;
    }
    *connection = (struct client_connection){.client = client, .address = address};
    http_connection_init(&connection->http, client->loop, on_flushed, on_closed);
    timer_init(&connection->timer, client->loop, on_timer, connection);
    buffer_init(&connection->tunnel_reply, HTTP_MAX_HEADER_BYTES, NULL);
    list_init(&connection->calls);
    list_append(&address->connections, &connection->link);
    client_connection_connect(connection);
}

size_t client_connection_capacity(const struct client_connection *connection)
{
    return connection->ready && !connection->http.finishing
               ? http_session_capacity(connection->http.session)
               : 0;
}

/* A proxy that sees the request needs the whole URL, and its own credential. */
static void rewrite_for_proxy(struct client_call *call, struct slice authorization,
                              struct http_head *head)
{
    struct http_header *headers =
        ARENA_ARRAY(&call->arena, struct http_header, head->headers.len + 1);

    head->path = arena_printf(&call->arena, "http://" SLICE_FMT SLICE_FMT,
                              SLICE_ARG(head->authority), SLICE_ARG(head->path));
    if (headers != NULL && authorization.len > 0) {
        for (size_t i = 0; i < head->headers.len; i++) {
            headers[i] = head->headers.at[i];
        }
        headers[head->headers.len] = HTTP_HEADER("proxy-authorization", authorization);
        head->headers = (struct http_headers){.at = headers, .len = head->headers.len + 1};
    }
}

void client_connection_send(struct client_connection *connection, struct client_call *call)
{
    const struct client_options *options = &connection->client->options;
    struct http_message request = call->request;

    if (client_speaks_to_proxy(options)) {
        rewrite_for_proxy(call, options->proxy_authorization, &request.head);
    }
    if (http_session_request(connection->http.session, &request, call, &call->stream,
                             &call->error) != STATUS_OK) {
        call->stream = NULL;
        client_finish_call(call);
        return;
    }
    if (!connection->used) {
        timer_start(&connection->timer, SECOND);
    }
    if (options->close_after_each && connection->version == HTTP_1) {
        http_session_drain(connection->http.session);
    }
    call->connection = connection;
    call->sent = clock_steady();
    call->reused = connection->used;
    connection->used = true;
    connection->idle_since = 0;
    list_append(&connection->calls, &call->link);
    http_connection_flush_soon(&connection->http);
}
