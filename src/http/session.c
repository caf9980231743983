#include "http/session.h"

#include "http/protocol.h"

bool http_version_detect(struct slice first_bytes, enum http_version *version)
{
    /* No HTTP/1.1 request starts as the HTTP/2 preface does: the method is reserved. */
    struct slice preface = SLICE("PRI ");
    size_t len = MIN(first_bytes.len, preface.len);
    bool matches = slice_equal(slice_head(first_bytes, len), slice_head(preface, len));

    *version = matches ? HTTP_2 : HTTP_1;
    return !matches || len == preface.len;
}

struct http_session *http_session_new(const struct http_session_options *options)
{
    return options->version == HTTP_2 ? http2_session_new(options) : http1_session_new(options);
}

void http_session_init(struct http_session *session, const struct http_protocol *protocol,
                       const struct http_session_options *options)
{
    session->protocol = protocol;
    session->options = *options;
    http_fields_init(&session->fields);
}

void http_session_free(struct http_session *session)
{
    if (session != NULL) {
        session->draining = true;
        http_fields_deinit(&session->fields);
        session->protocol->free(session);
    }
}

enum status http_session_receive(struct http_session *session, struct slice bytes,
                                 struct error *err)
{
    return bytes.len > 0 ? session->protocol->receive(session, bytes, err) : STATUS_OK;
}

void http_session_receive_eof(struct http_session *session)
{
    session->draining |= session->options.role == HTTP_CLIENT;
    session->protocol->receive_eof(session);
}

enum status http_session_flush(struct http_session *session, size_t room, struct error *err)
{
    session->room = room;
    session->written = 0;
    session->wants_write = false;
    return session->protocol->flush(session, err);
}

void http_session_write(struct http_session *session, struct slice bytes, struct blob *blob)
{
    if (bytes.len > 0) {
        session->written += bytes.len;
        session->options.handler->write(session->options.context, bytes, blob);
    }
}

bool http_session_has_room(struct http_session *session)
{
    session->wants_write = session->written >= session->room;
    return !session->wants_write;
}

bool http_session_wants_write(const struct http_session *session)
{
    return session->wants_write;
}

bool http_session_wants_read(const struct http_session *session)
{
    return session->protocol->wants_read == NULL || session->protocol->wants_read(session);
}

bool http_session_finished(const struct http_session *session)
{
    return session->protocol->finished(session);
}

bool http_session_in_head(const struct http_session *session)
{
    return session->in_head;
}

void http_session_announce_drain(struct http_session *session)
{
    if (session->protocol->announce_drain != NULL) {
        session->protocol->announce_drain(session);
    }
}

void http_session_drain(struct http_session *session)
{
    if (!session->draining && session->protocol->drain != NULL) {
        session->protocol->drain(session);
    }
    session->draining = true;
}

void http_session_abort(struct http_session *session, enum http_reset code, const char *reason)
{
    session->draining = true;
    session->protocol->abort(session, code, reason);
}

void http_session_ping(struct http_session *session)
{
    if (session->protocol->ping != NULL) {
        session->protocol->ping(session);
    }
}

size_t http_session_capacity(const struct http_session *session)
{
    return session->draining ? 0 : session->protocol->capacity(session);
}

bool http_session_draining(const struct http_session *session)
{
    return session->draining;
}

enum status http_session_request(struct http_session *session, const struct http_message *request,
                                 void *owner, struct http_stream **stream, struct error *err)
{
    if (http_session_capacity(session) == 0) {
        return error_set(err, STATUS_UNAVAILABLE, "the connection takes no more requests");
    }
    *stream = session->protocol->request(session, request);
    if (*stream == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    (*stream)->owner = owner;
    (*stream)->attached = true;
    (*stream)->bodiless_response =
        slice_is(request->head.method, "HEAD") || slice_is(request->head.method, "CONNECT");
    return STATUS_OK;
}

void http_stream_continue(struct http_stream *stream)
{
    stream->session->protocol->send_continue(stream);
}

void http_stream_respond(struct http_stream *stream, const struct http_message *response)
{
    stream->attached = false;
    stream->session->protocol->respond(stream, response);
}

void http_stream_cancel(struct http_stream *stream)
{
    stream->attached = false;
    stream->session->protocol->cancel(stream);
}

void http_stream_deliver_head(struct http_stream *stream, const struct http_head *head)
{
    const struct http_session_options *options = &stream->session->options;

    if (options->role == HTTP_SERVER) {
        stream->attached = true;
        stream->bodiless_response = slice_is(head->method, "HEAD");
        stream->owner = options->handler->request(options->context, stream, head);
    } else if (stream->attached) {
        options->handler->response(stream->owner, head);
    }
}

void http_stream_deliver_data(struct http_stream *stream, struct slice bytes)
{
    if (stream->attached && bytes.len > 0) {
        stream->session->options.handler->data(stream->owner, bytes);
    }
}

void http_stream_deliver_end(struct http_stream *stream, struct http_headers trailers)
{
    const struct http_session_options *options = &stream->session->options;

    if (stream->attached) {
        stream->attached = options->role == HTTP_SERVER;
        options->handler->end(stream->owner, trailers);
    }
}

void http_stream_deliver_reset(struct http_stream *stream, enum http_reset code)
{
    if (stream->attached) {
        stream->attached = false;
        stream->session->options.handler->reset(stream->owner, code);
    }
}

const struct http_message *http_head_refusal(enum status failure)
{
    static const struct http_message too_large = {
        .head.status = 431,
        .body = SLICE_INIT("the request's headers are too many or too large\n"),
    };
    static const struct http_message no_memory = {
        .head.status = 503,
        .body = SLICE_INIT("memory is short\n"),
    };

    return failure == STATUS_TOO_LARGE ? &too_large : &no_memory;
}

bool http_header_is_sendable(struct http_header header)
{
    static const char *const reserved[] = {"connection", "content-length",   "host",
                                           "keep-alive", "proxy-connection", "transfer-encoding",
                                           "upgrade"};

    return !SLICE_ANY(header.name, slice_is_nocase, reserved) &&
           http_header_name_valid(header.name) && http_header_value_valid(header.value);
}

size_t http_message_body_len(const struct http_message *message)
{
    return message->body.len + (message->blob != NULL ? message->blob->bytes.len : 0);
}

bool http_message_states_length(const struct http_message *message)
{
    const struct http_head *head = &message->head;

    if (head->status == 0) {
        return http_message_body_len(message) > 0 || slice_is(head->method, "POST");
    }
    return head->status != 204 && head->status != 304;
}
