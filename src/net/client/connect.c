/* Sets up a connection as far as the first byte of HTTP: the socket, a proxy's tunnel, and TLS. */
#include "net/client/connection.h"

/* Less than an exporter's default timeout, so that a silent address leaves time for another. */
#define CONNECT_TIMEOUT (3 * SECOND)
#define HANDSHAKE_TIMEOUT (15 * SECOND)

static void on_early_bytes(void *context, struct slice bytes)
{
    (void)bytes;
    client_connection_abort(context, "the peer spoke out of turn");
}

static void on_early_end(void *context)
{
    client_connection_fail(context, NULL);
}

static void on_early_failure(void *context, const struct error *err)
{
    client_connection_fail(context, err);
}

static const char *server_name(const struct client_options *options)
{
    if (options->server_name != NULL && options->server_name[0] != '\0') {
        return options->server_name;
    }
    return options->address.is_unix ? "localhost" : options->address.host;
}

static void reach_origin(struct client_connection *connection)
{
    static const struct socket_stream_handler handler = {.ready = client_connection_start,
                                                         .read = on_early_bytes,
                                                         .ended = on_early_end,
                                                         .failed = on_early_failure};
    const struct client_options *options = &connection->client->options;

    if (options->tls == NULL) {
        client_connection_start(connection);
        return;
    }
    connection->tls_generation = tls_context_refresh(options->tls);
    socket_stream_set_handler(connection->http.stream, &handler, connection);
    socket_stream_start_tls(connection->http.stream, options->tls, options->versions,
                            server_name(options));
}

static void on_tunnel_reply(void *context, struct slice bytes)
{
    struct client_connection *connection = context;
    struct error err;

    buffer_append(&connection->tunnel_reply, bytes);
    struct slice reply = buffer_slice(&connection->tunnel_reply);
    const uint8_t *end = reply.len > 0 ? memmem(reply.data, reply.len, "\r\n\r\n", 4) : NULL;
    if (end == NULL && connection->tunnel_reply.failure == STATUS_OK) {
        return;
    }
    struct slice status = slice_before(reply, '\r');

    if (end == NULL || !slice_starts_with(status, "HTTP/1.") ||
        !slice_starts_with(slice_skip(status, strlen("HTTP/1.1 ")), "2")) {
        error_format(&err, STATUS_UNAVAILABLE, "the proxy refused the tunnel: " SLICE_FMT,
                     SLICE_ARG(slice_head(status, 100)));
        client_connection_fail(connection, &err);
        return;
    }
    /* An HTTP/2 server speaks first, so its bytes may come along. */
    connection->early = slice_skip(reply, (size_t)(end + 4 - reply.data));
    reach_origin(connection);
}

static void on_connected(void *context)
{
    struct client_connection *connection = context;
    const struct client_options *options = &connection->client->options;
    char text[ADDRESS_TEXT_SIZE];

    timer_start(&connection->timer, HANDSHAKE_TIMEOUT);
    if (!options->has_proxy || client_speaks_to_proxy(options)) {
        reach_origin(connection);
        return;
    }
    SCOPED_BUFFER(request, HTTP_MAX_HEADER_BYTES, NULL);
    address_format(&options->address, text);
    buffer_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", text, text);
    if (options->proxy_authorization.len > 0) {
        buffer_printf(&request, "Proxy-Authorization: " SLICE_FMT "\r\n",
                      SLICE_ARG(options->proxy_authorization));
    }
    buffer_append_string(&request, "\r\n");
    socket_stream_write(connection->http.stream, buffer_slice(&request));
    socket_stream_flush(connection->http.stream);
}

void client_connection_connect(struct client_connection *connection)
{
    static const struct socket_stream_handler handler = {.ready = on_connected,
                                                         .read = on_tunnel_reply,
                                                         .ended = on_early_end,
                                                         .failed = on_early_failure};
    struct error err;

    timer_start(&connection->timer, CONNECT_TIMEOUT);
    connection->http.stream = socket_stream_connect(
        connection->client->loop, &connection->address->socket, &handler, connection);
    if (connection->http.stream == NULL) {
        error_memory(&err, STATUS_NO_MEMORY);
        client_connection_fail(connection, &err);
    }
}
