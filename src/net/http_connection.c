#include "net/http_connection.h"

#include "telemetry/clock.h"

/* Large bodies are queued by reference, so this bounds little memory and many system calls. */
#define HIGH_WATER (1 * MIB)
#define MIN_SHARED_PIECE (2 * KIB)

/* The start of the record with which some TLS servers answer clear text. */
#define TLS_ALERT "\x15\x03"

void http_connection_write(void *context, struct slice bytes, struct blob *blob)
{
    struct http_connection *http = context;

    if (blob != NULL && bytes.len >= MIN_SHARED_PIECE) {
        socket_stream_write_blob(http->stream, blob, bytes);
    } else {
        socket_stream_write(http->stream, bytes);
    }
}

static void note_progress(struct http_connection *http)
{
    size_t queued = socket_stream_queued(http->stream);

    if (queued == 0 || http->stalled_since == 0 || queued < http->last_queued) {
        http->stalled_since = queued > 0 ? clock_steady() : 0;
    }
    http->last_queued = queued;
}

/* A client reads on: the answer may come early, and be why its upload stalls (RFC 9112, 9.5). */
static bool must_pause(const struct http_connection *http)
{
    return http->role == HTTP_SERVER && !http->finishing &&
           (!http_session_wants_read(http->session) ||
            socket_stream_queued(http->stream) > 4 * HIGH_WATER);
}

static void flush(void *context)
{
    struct http_connection *http = context;
    struct error err;

    timer_stop(&http->flush);
    do {
        size_t queued = socket_stream_queued(http->stream);
        if (!http->finishing &&
            http_session_flush(http->session, HIGH_WATER - MIN(queued, HIGH_WATER), &err) !=
                STATUS_OK) {
            http->closed(http, &err);
            return;
        }
        socket_stream_flush(http->stream);
    } while (!http->finishing && socket_stream_queued(http->stream) == 0 &&
             http_session_wants_write(http->session));
    note_progress(http);
    if (!http->finishing && http_session_finished(http->session)) {
        http->finishing = true;
        http->last_read = clock_steady();
        socket_stream_finish(http->stream);
    }
    if (http->finishing && http->peer_ended && socket_stream_queued(http->stream) == 0) {
        http->closed(http, NULL);
        return;
    }
    socket_stream_pause(http->stream, must_pause(http));
    http->flushed(http);
}

void http_connection_flush_soon(struct http_connection *http)
{
    if (http->session != NULL) {
        timer_start(&http->flush, 0);
    }
}

static void on_read(void *context, struct slice bytes)
{
    struct http_connection *http = context;
    struct error err;
    struct error ignored;

    if (http->finishing) {
        return;
    }
    if (!http->peer_spoke && http->role == HTTP_CLIENT && slice_starts_with(bytes, TLS_ALERT)) {
        error_format(&err, STATUS_UNAVAILABLE, "the peer expects TLS, and got clear text");
        http->closed(http, &err);
        return;
    }
    http->peer_spoke = true;
    http->last_read = clock_steady();
    if (http_session_receive(http->session, bytes, &err) == STATUS_OK) {
        flush(http);
        return;
    }
    if (http_session_flush(http->session, HIGH_WATER, &ignored) == STATUS_OK) {
        socket_stream_flush(http->stream);
    }
    http->closed(http, &err);
}

static void on_ended(void *context)
{
    struct http_connection *http = context;

    http->peer_ended = true;
    if (!http->finishing) {
        http_session_receive_eof(http->session);
    }
    flush(http);
}

static void on_failed(void *context, const struct error *err)
{
    struct http_connection *http = context;
    http->closed(http, err);
}

void http_connection_init(struct http_connection *http, struct event_base *loop,
                          void (*flushed)(struct http_connection *),
                          void (*closed)(struct http_connection *, const struct error *))
{
    *http =
        (struct http_connection){.flushed = flushed, .closed = closed, .last_read = clock_steady()};
    timer_init(&http->flush, loop, flush, http);
}

void http_connection_start(struct http_connection *http, struct http_session_options options,
                           struct slice first)
{
    static const struct socket_stream_handler handler = {
        .read = on_read, .drained = flush, .ended = on_ended, .failed = on_failed};
    struct error err;

    options.context = http;
    http->role = options.role;
    http->session = http_session_new(&options);
    socket_stream_set_handler(http->stream, &handler, http);
    if (http->session == NULL) {
        error_memory(&err, STATUS_NO_MEMORY);
        http->closed(http, &err);
    } else if (first.len > 0) {
        on_read(http, first);
    } else {
        flush(http);
    }
}

void http_connection_deinit(struct http_connection *http)
{
    struct http_session *session = http->session;

    http->session = NULL;
    http_session_free(session);
    timer_stop(&http->flush);
    socket_stream_free(http->stream);
    http->stream = NULL;
}
