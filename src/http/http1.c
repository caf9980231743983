/* Implements HTTP/1.1 on http-parser, with one request at a time. */
#include <stdlib.h>

#include <http_parser.h>

#include "http/protocol.h"

enum {
    /* The rest of a request that was answered early is read and dropped if it is no more than
     * this. Otherwise the connection closes. */
    MAX_DISCARDED = 256 * 1024,
    MAX_HELD = 4 * 1024 * 1024,
    MAX_SENT_HEAD = 1024 * 1024,
};

struct http1_session {
    struct http_session base;
    struct http_stream stream;
    http_parser parser;
    struct buffer held; /* Pipelined requests, from `held_at` on, waiting for their turn. */
    size_t held_at;
    bool reading;         /* Within the peer's message. */
    bool pending;         /* A request has been seen or sent, and its response has not. */
    bool in_name;         /* The last piece of header text was part of a name. */
    bool keep_alive;      /* As the peer's head allows. */
    bool awaits_continue; /* The peer may be holding its body back. */
    bool peer_ended;
    bool finished;
};

static struct http1_session *http1_of(const struct http_session *session)
{
    return CONTAINER_OF(session, struct http1_session, base);
}

static void finish(struct http1_session *self)
{
    self->finished = self->base.draining = true;
}

/* Writes a message whose first line is in `text`. False if memory is short. */
static bool send_message(struct http1_session *self, struct buffer *text,
                         const struct http_message *message, bool with_body)
{
    for (size_t i = 0; i < message->head.headers.len; i++) {
        struct http_header header = message->head.headers.at[i];

        if (http_header_is_sendable(header)) {
            buffer_printf(text, SLICE_FMT ": " SLICE_FMT "\r\n", SLICE_ARG(header.name),
                          SLICE_ARG(header.value));
        }
    }
    if (http_message_states_length(message)) {
        buffer_printf(text, "content-length: %zu\r\n", http_message_body_len(message));
    }
    buffer_append_string(text, "\r\n");

    bool complete = text->failure == STATUS_OK;

    if (complete) {
        http_session_write(&self->base, buffer_slice(text), NULL);
    }
    if (complete && with_body) {
        http_session_write(&self->base, message->body, NULL);
        if (message->blob != NULL) {
            http_session_write(&self->base, message->blob->bytes, message->blob);
        }
    }
    return complete;
}

static bool can_discard_rest(const struct http1_session *self)
{
    if (!self->reading) {
        return true;
    }
    if (self->awaits_continue || (self->parser.flags & F_CHUNKED)) {
        return false;
    }
    return !(self->parser.flags & F_CONTENTLENGTH) || self->parser.content_length <= MAX_DISCARDED;
}

static void respond(struct http_stream *stream, const struct http_message *response)
{
    struct http1_session *self = http1_of(stream->session);
    bool last = !self->keep_alive || self->base.draining || !can_discard_rest(self);
    int status = response->head.status;
    SCOPED_BUFFER(text, MAX_SENT_HEAD, NULL);

    buffer_printf(&text, "HTTP/1.1 %d %s\r\n%s", status, http_status_text(status),
                  last ? "connection: close\r\n" : "");
    if (!send_message(self, &text, response, !stream->bodiless_response) || last) {
        finish(self);
    }
    self->pending = false;
}

static void send_continue(struct http_stream *stream)
{
    struct http1_session *self = http1_of(stream->session);

    if (self->awaits_continue) {
        self->awaits_continue = false;
        http_session_write(&self->base, SLICE("HTTP/1.1 100 Continue\r\n\r\n"), NULL);
    }
}

static struct http_stream *send_request(struct http_session *session,
                                        const struct http_message *request)
{
    struct http1_session *self = http1_of(session);
    const struct http_head *head = &request->head;
    SCOPED_BUFFER(text, MAX_SENT_HEAD, NULL);

    buffer_printf(&text, SLICE_FMT " " SLICE_FMT " HTTP/1.1\r\nhost: " SLICE_FMT "\r\n",
                  SLICE_ARG(head->method), SLICE_ARG(head->path), SLICE_ARG(head->authority));
    self->pending = send_message(self, &text, request, true);
    return self->pending ? &self->stream : NULL;
}

static void cancel(struct http_stream *stream)
{
    finish(http1_of(stream->session));
}

static void fail_session(struct http1_session *self)
{
    finish(self);
    http_stream_deliver_reset(&self->stream, HTTP_RESET_PROTOCOL);
}

/* Ends the session over a message that cannot be read. A server says so, if it still can. */
static void reject(struct http1_session *self, const struct http_message *response)
{
    bool unanswered = self->pending || self->base.in_head || !self->reading;

    fail_session(self);
    if (http_is_server(&self->base) && unanswered) {
        respond(&self->stream, response);
    }
}

static int on_message_begin(http_parser *parser)
{
    struct http1_session *self = parser->data;

    if (!http_is_server(&self->base) && !self->pending) {
        return -1;
    }
    self->reading = self->base.in_head = true;
    self->in_name = false;
    if (http_is_server(&self->base)) {
        self->stream.bodiless_response = false;
        http_fields_begin(&self->base.fields);
        http_fields_add_name(&self->base.fields, SLICE(":path"));
    }
    return 0;
}

static int on_name(http_parser *parser, const char *text, size_t len)
{
    struct http1_session *self = parser->data;

    if (!self->in_name) {
        http_fields_begin(&self->base.fields);
    }
    self->in_name = true;
    http_fields_add_name(&self->base.fields, slice_of(text, len));
    return 0;
}

static int on_value(http_parser *parser, const char *text, size_t len)
{
    struct http1_session *self = parser->data;

    self->in_name = false;
    http_fields_add_value(&self->base.fields, slice_of(text, len));
    return 0;
}

/* RFC 9112, 3.2.2: a server takes the whole URL that is meant for a proxy too. */
static struct slice origin_form(struct slice target)
{
    if (slice_strip_prefix(&target, "http://") || slice_strip_prefix(&target, "https://")) {
        struct slice authority, rest;

        return slice_cut(target, '/', &authority, &rest) ? slice_skip(target, authority.len)
                                                         : SLICE("/");
    }
    return target;
}

/* http-parser lets spaces into a name, and takes "Content-Length : 1" for the length. A proxy in
 * front of us may not, so RFC 9112, 5.1 has a server refuse that. */
static bool has_valid_names(struct http_headers headers)
{
    for (size_t i = 0; i < headers.len; i++) {
        if (!http_header_name_valid(headers.at[i].name)) {
            return false;
        }
    }
    return true;
}

static void begin_request(struct http1_session *self, struct http_head *head, bool is_1_1)
{
    static const struct http_message no_host = {
        .head.status = 400, .body = SLICE_INIT("the request needs exactly one Host header\n")};
    static const struct http_message bad_name = {
        .head.status = 400, .body = SLICE_INIT("a header's name has a space\n")};

    self->pending = true;
    self->keep_alive &= is_1_1;
    self->awaits_continue = is_1_1 && http_header_count(head->headers, "expect") > 0;
    if (!has_valid_names(head->headers)) {
        reject(self, &bad_name);
        return;
    }
    if (is_1_1 && http_header_count(head->headers, "host") != 1) {
        reject(self, &no_host);
        return;
    }
    head->method = slice_from_string(http_method_str(self->parser.method));
    head->path = origin_form(head->path);
    http_stream_deliver_head(&self->stream, head);
}

static bool is_interim(const struct http1_session *self)
{
    return !http_is_server(&self->base) && self->parser.status_code < 200;
}

static int on_headers_complete(http_parser *parser)
{
    struct http1_session *self = parser->data;
    struct http_header storage[HTTP_MAX_HEADERS];
    struct http_head head;
    enum status status = http_fields_finish(&self->base.fields, storage, &head);

    /* We never switch protocols, and the parser would stop here if it thought so. */
    parser->upgrade = 0;
    self->keep_alive = http_should_keep_alive(parser);
    if (status != STATUS_OK) {
        reject(self, http_head_refusal(status));
    } else if (http_is_server(&self->base)) {
        begin_request(self, &head, parser->http_major == 1 && parser->http_minor >= 1);
    } else if (parser->status_code < HTTP_MIN_STATUS) {
        fail_session(self);
    } else if (!is_interim(self)) {
        head.status = (int)parser->status_code;
        http_stream_deliver_head(&self->stream, &head);
    }
    http_fields_clear(&self->base.fields);
    self->base.in_head = false;

    bool skip_body =
        !http_is_server(&self->base) && (self->stream.bodiless_response || is_interim(self) ||
                                         head.status == 204 || head.status == 304);

    return self->finished ? -1 : skip_body;
}

static int on_body(http_parser *parser, const char *bytes, size_t len)
{
    struct http1_session *self = parser->data;

    self->awaits_continue = false;
    http_stream_deliver_data(&self->stream, slice_of(bytes, len));
    return self->finished ? -1 : 0;
}

static int on_message_complete(http_parser *parser)
{
    struct http1_session *self = parser->data;
    struct http_header storage[HTTP_MAX_HEADERS];
    struct http_head trailers;
    enum status status = http_fields_finish(&self->base.fields, storage, &trailers);

    if (status != STATUS_OK) {
        reject(self, http_head_refusal(status));
        return -1;
    }
    self->reading = false;
    if (is_interim(self)) {
        return 0;
    }
    if (http_is_server(&self->base)) {
        http_parser_pause(parser, 1);
    } else {
        self->pending = false;
        self->base.draining |= !self->keep_alive;
    }
    http_stream_deliver_end(&self->stream, trailers.headers);
    http_fields_clear(&self->base.fields);
    return 0;
}

static const http_parser_settings callbacks = {
    .on_message_begin = on_message_begin,
    .on_url = on_value,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body,
    .on_message_complete = on_message_complete,
};

/* Takes bytes off the front. A server stops at the end of a request. */
static enum status parse(struct http1_session *self, struct slice *bytes, struct error *err)
{
    size_t used =
        http_parser_execute(&self->parser, &callbacks, (const char *)bytes->data, bytes->len);
    enum http_errno result = HTTP_PARSER_ERRNO(&self->parser);

    *bytes = slice_skip(*bytes, used);
    if (result == HPE_PAUSED) {
        http_parser_pause(&self->parser, 0);
    }
    if (result == HPE_OK || result == HPE_PAUSED || self->finished) {
        return STATUS_OK;
    }
    error_format(err, STATUS_MALFORMED, "not valid HTTP/1.1: %s",
                 result == HPE_CB_message_begin ? "a response came without a request"
                                                : http_errno_description(result));

    struct http_message malformed = {.head.status = 400, .body = slice_from_string(err->message)};

    reject(self, result == HPE_HEADER_OVERFLOW ? http_head_refusal(STATUS_TOO_LARGE) : &malformed);
    return STATUS_MALFORMED;
}

static bool is_finished(const struct http_session *session)
{
    const struct http1_session *self = http1_of(session);

    if (self->finished) {
        return true;
    }
    if (self->peer_ended && self->held.len == 0) {
        return !self->pending || self->reading || !http_is_server(&self->base);
    }
    return session->draining && !self->pending && !session->in_head;
}

static bool can_parse(const struct http1_session *self)
{
    bool owes_response = http_is_server(&self->base) && self->pending && !self->reading;

    return !owes_response && !is_finished(&self->base);
}

static enum status receive(struct http_session *session, struct slice bytes, struct error *err)
{
    struct http1_session *self = http1_of(session);

    if (self->held.len == 0 && can_parse(self) && parse(self, &bytes, err) != STATUS_OK) {
        return err->status;
    }
    if (!is_finished(session)) {
        buffer_append(&self->held, bytes);
    }
    return buffer_check(&self->held, err);
}

static void receive_eof(struct http_session *session)
{
    struct http1_session *self = http1_of(session);

    if (!http_is_server(&self->base) && self->reading && !self->finished) {
        http_parser_execute(&self->parser, &callbacks, NULL, 0);
    }
    self->peer_ended = true;
}

/* Messages are written as they are made, so this only gives held requests their turn. */
static enum status flush(struct http_session *session, struct error *err)
{
    struct http1_session *self = http1_of(session);

    while (self->held.len > 0 && can_parse(self) && http_session_has_room(session)) {
        struct slice rest = slice_skip(buffer_slice(&self->held), self->held_at);

        if (parse(self, &rest, err) != STATUS_OK) {
            return err->status;
        }
        self->held_at = self->held.len - rest.len;
        if (rest.len == 0) {
            buffer_deinit(&self->held);
            self->held_at = 0;
        }
    }
    return STATUS_OK;
}

static bool wants_read(const struct http_session *session)
{
    return http1_of(session)->held.len == 0;
}

static void abort_session(struct http_session *session, enum http_reset code, const char *reason)
{
    (void)code;
    (void)reason;
    finish(http1_of(session));
}

static size_t capacity(const struct http_session *session)
{
    return http1_of(session)->pending ? 0 : 1;
}

static void free_session(struct http_session *session)
{
    struct http1_session *self = http1_of(session);

    http_stream_deliver_reset(&self->stream, HTTP_RESET_DISCONNECTED);
    buffer_deinit(&self->held);
    free(self);
}

static const struct http_protocol http1 = {
    .free = free_session,
    .receive = receive,
    .receive_eof = receive_eof,
    .flush = flush,
    .wants_read = wants_read,
    .finished = is_finished,
    .abort = abort_session,
    .capacity = capacity,
    .request = send_request,
    .send_continue = send_continue,
    .respond = respond,
    .cancel = cancel,
};

struct http_session *http1_session_new(const struct http_session_options *options)
{
    struct http1_session *self = calloc(1, sizeof *self);

    if (self == NULL) {
        return NULL;
    }
    http_session_init(&self->base, &http1, options);
    self->stream.session = &self->base;
    http_parser_init(&self->parser, options->role == HTTP_SERVER ? HTTP_REQUEST : HTTP_RESPONSE);
    self->parser.data = self;
    buffer_init(&self->held, MAX_HELD, NULL);
    return &self->base;
}
