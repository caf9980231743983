#include "net/socket_stream.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <event2/event_struct.h>

#include "net/tls/session.h"
#include "os/file.h"

#define READ_SIZE (256 * KIB)
/* How far encryption runs ahead of the socket, and so the most that a body is ever copied. */
#define MAX_CIPHERTEXT (256 * KIB)

enum { MAX_VECTORS = 256 };

struct socket_stream {
    int fd;
    struct event readable, writable;
    const struct socket_stream_handler *handler;
    void *context;

    struct evbuffer *wire;  /* For the socket. */
    struct evbuffer *plain; /* Waiting to be encrypted. NULL until TLS starts. */
    struct tls_session *tls;

    /* A failure waits here for the loop, if it came up within a caller's call. */
    struct error *failure;
    bool connecting;
    bool blocked; /* The socket is full, and `writable` is watching it. */
    bool owes_drained;
    bool paused;
    bool ended, ended_unread;
    bool finishing, finished;
    bool broken;
    bool in_event; /* A handler is running, so freeing must wait. */
    bool freed;    /* A handler has asked to free the stream. */
};

static void destroy(struct socket_stream *stream)
{
    event_del(&stream->readable);
    event_del(&stream->writable);
    file_close(&stream->fd);
    tls_session_free(stream->tls);
    evbuffer_free(stream->wire);
    if (stream->plain != NULL) {
        evbuffer_free(stream->plain);
    }
    free(stream->failure);
    free(stream);
}

static void fail(struct socket_stream *stream, const struct error *err)
{
    if (stream->broken) {
        return;
    }
    stream->broken = true;
    stream->failure = malloc(sizeof *err);
    if (stream->failure != NULL) {
        *stream->failure = *err;
    }
    event_del(&stream->readable);
    event_del(&stream->writable);
    event_active(&stream->writable, EV_TIMEOUT, 0);
}

static void fail_with_errno(struct socket_stream *stream, int number)
{
    struct error err;

    error_format(&err, STATUS_UNAVAILABLE, "%s", strerror(number));
    fail(stream, &err);
}

static bool is_live(const struct socket_stream *stream)
{
    return !stream->broken && !stream->freed;
}

static void watch(struct socket_stream *stream, struct event *event, bool wanted)
{
    if (!stream->broken && (wanted ? event_add(event, NULL) : event_del(event)) != 0) {
        fail_with_errno(stream, ENOMEM);
    }
}

static void watch_input(struct socket_stream *stream)
{
    watch(stream, &stream->readable, !stream->connecting && !stream->paused && !stream->ended);
}

static bool in_handshake(const struct socket_stream *stream)
{
    return stream->tls != NULL && !tls_session_established(stream->tls);
}

static void encrypt_some(struct socket_stream *stream)
{
    struct error err;

    while (stream->tls != NULL && !stream->broken && tls_session_can_encrypt(stream->tls) &&
           evbuffer_get_length(stream->plain) > 0 &&
           evbuffer_get_length(stream->wire) < MAX_CIPHERTEXT) {
        if (tls_session_encrypt(stream->tls, stream->plain, &err) != STATUS_OK) {
            fail(stream, &err);
        }
    }
}

/* Whether the socket took all that it was offered. errno is EAGAIN if it is merely full. */
static bool send_some(struct socket_stream *stream)
{
    struct iovec vectors[MAX_VECTORS];
    int count = evbuffer_peek(stream->wire, -1, NULL, vectors, MAX_VECTORS);
    struct msghdr message = {.msg_iov = vectors, .msg_iovlen = (size_t)MIN(count, MAX_VECTORS)};
    ssize_t sent = sendmsg(stream->fd, &message, MSG_NOSIGNAL);
    size_t offered = 0;

    if (sent < 0) {
        return false;
    }
    for (size_t i = 0; i < message.msg_iovlen; i++) {
        offered += vectors[i].iov_len;
    }
    evbuffer_drain(stream->wire, (size_t)sent);
    errno = EAGAIN;
    return (size_t)sent == offered;
}

static void send_all(struct socket_stream *stream)
{
    bool full = false;

    for (encrypt_some(stream); !full && !stream->broken; encrypt_some(stream)) {
        if (evbuffer_get_length(stream->wire) == 0) {
            break;
        }
        if (!send_some(stream)) {
            full = true;
            /* A peer that has hung up may have said why. Reading finds that, then the end. */
            bool hung_up = errno == EPIPE || errno == ECONNRESET;

            if (hung_up && !stream->paused && !stream->ended) {
                event_active(&stream->readable, EV_READ, 0);
            } else if (errno != EAGAIN) {
                fail_with_errno(stream, errno);
            }
        }
    }
    if (full != stream->blocked) {
        stream->blocked = full;
        watch(stream, &stream->writable, full);
    }
}

/* Queues TLS's close_notify, once and only after all other output. Returns whether it did. */
static bool queue_close_notify(struct socket_stream *stream)
{
    if (stream->tls == NULL || socket_stream_queued(stream) > 0 || stream->finished ||
        stream->broken) {
        return false;
    }
    stream->finished = true;
    tls_session_close(stream->tls);
    return true;
}

static void push_output(struct socket_stream *stream)
{
    send_all(stream);
    if (stream->finishing && queue_close_notify(stream)) {
        send_all(stream);
    }
    if (stream->finishing && socket_stream_queued(stream) == 0) {
        shutdown(stream->fd, SHUT_WR);
    }
}

static void report_drained(struct socket_stream *stream)
{
    if (is_live(stream) && stream->owes_drained && socket_stream_queued(stream) == 0) {
        stream->owes_drained = false;
        if (stream->handler->drained != NULL) {
            stream->handler->drained(stream->context);
        }
    }
}

static void report_end(struct socket_stream *stream)
{
    struct error err;

    if (in_handshake(stream)) {
        error_format(&err, STATUS_UNAVAILABLE, "TLS: the peer hung up during the handshake");
        fail(stream, &err);
        return;
    }
    int unacknowledged = 0;

    ioctl(stream->fd, TIOCOUTQ, &unacknowledged);
    stream->ended_unread = unacknowledged > 0 || socket_stream_queued(stream) > 0;
    stream->ended = true;
    watch_input(stream);
    stream->handler->ended(stream->context);
}

static void receive_tls(struct socket_stream *stream, struct slice input)
{
    static uint8_t plain[READ_SIZE + TLS_RECORD_SIZE];
    size_t len = sizeof plain;
    struct error err;
    bool was_in_handshake = in_handshake(stream);
    bool was_held_up = !tls_session_can_encrypt(stream->tls);
    enum status status = tls_session_decrypt(stream->tls, input, plain, &len, &err);

    if (was_in_handshake && !in_handshake(stream)) {
        stream->handler->ready(stream->context);
    }
    if (len > 0 && is_live(stream)) {
        stream->handler->read(stream->context, slice_of(plain, len));
    }
    if (is_live(stream) && status != STATUS_OK) {
        send_some(stream); /* The alert that tells the peer why. */
        fail(stream, &err);
    }
    if (is_live(stream) && !stream->blocked &&
        (was_held_up || evbuffer_get_length(stream->wire) > 0)) {
        push_output(stream);
        report_drained(stream);
    }
    if (is_live(stream) && !stream->paused && tls_session_peer_closed(stream->tls)) {
        report_end(stream);
    }
}

static void receive(struct socket_stream *stream)
{
    static uint8_t input[READ_SIZE];
    ssize_t len = stream->tls != NULL && tls_session_peer_closed(stream->tls)
                      ? 0
                      : recv(stream->fd, input, sizeof input, 0);

    if (len < 0) {
        if (errno != EAGAIN) {
            fail_with_errno(stream, errno);
        }
    } else if (len == 0) {
        report_end(stream);
    } else if (stream->tls != NULL) {
        receive_tls(stream, slice_of(input, (size_t)len));
    } else {
        stream->handler->read(stream->context, slice_of(input, (size_t)len));
    }
}

static void finish_connecting(struct socket_stream *stream)
{
    int failure = 0;
    socklen_t len = sizeof failure;

    if (getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &failure, &len) != 0 || failure != 0) {
        fail_with_errno(stream, failure != 0 ? failure : errno);
        return;
    }
    stream->connecting = false;
    watch_input(stream);
    push_output(stream);
    if (is_live(stream)) {
        stream->handler->ready(stream->context);
    }
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
    static const struct error no_memory = {.status = STATUS_NO_MEMORY,
                                           .message = "memory is short"};
    struct socket_stream *stream = context;

    (void)fd;
    stream->in_event = true;
    if (stream->broken) {
        stream->handler->failed(stream->context,
                                stream->failure != NULL ? stream->failure : &no_memory);
    } else if (stream->connecting) {
        finish_connecting(stream);
    } else if (what & EV_READ) {
        receive(stream);
    } else {
        push_output(stream);
        report_drained(stream);
    }
    stream->in_event = false;
    if (stream->freed) {
        destroy(stream);
    }
}

static struct socket_stream *create(struct event_base *loop, int fd,
                                    const struct socket_stream_handler *handler, void *context)
{
    struct socket_stream *stream = calloc(1, sizeof *stream);
    const int on = 1;

    if (stream == NULL || (stream->wire = evbuffer_new()) == NULL) {
        free(stream);
        close(fd);
        return NULL;
    }
    stream->fd = fd;
    socket_stream_set_handler(stream, handler, context);
    event_assign(&stream->readable, loop, fd, EV_READ | EV_PERSIST, on_event, stream);
    event_assign(&stream->writable, loop, fd, EV_WRITE | EV_PERSIST, on_event, stream);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* This fails on a Unix socket. */
    return stream;
}

struct socket_stream *socket_stream_adopt(struct event_base *loop, int fd,
                                          const struct socket_stream_handler *handler,
                                          void *context)
{
    struct socket_stream *stream = create(loop, fd, handler, context);

    if (stream != NULL) {
        watch_input(stream);
    }
    return stream;
}

struct socket_stream *socket_stream_connect(struct event_base *loop,
                                            const struct socket_address *address,
                                            const struct socket_stream_handler *handler,
                                            void *context)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int failure = fd < 0 || connect(fd, &address->any, address->len) != 0 ? errno : 0;
    struct socket_stream *stream = create(loop, fd, handler, context);

    if (stream == NULL) {
        return NULL;
    }
    if (failure != 0 && failure != EINPROGRESS) {
        fail_with_errno(stream, failure);
    }
    stream->connecting = stream->blocked = true;
    watch(stream, &stream->writable, true);
    return stream;
}

void socket_stream_free(struct socket_stream *stream)
{
    if (stream == NULL) {
        return;
    }
    if (queue_close_notify(stream)) {
        send_some(stream);
    }
    if (stream->in_event) {
        stream->freed = true;
    } else {
        destroy(stream);
    }
}

void socket_stream_set_handler(struct socket_stream *stream,
                               const struct socket_stream_handler *handler, void *context)
{
    stream->handler = handler;
    stream->context = context;
}

void socket_stream_start_tls(struct socket_stream *stream, struct tls_context *context,
                             enum alpn offered, const char *host)
{
    struct error err;

    stream->plain = evbuffer_new();
    if (stream->plain == NULL) {
        fail_with_errno(stream, ENOMEM);
    } else if (tls_session_new(context, offered, host, stream->wire, &stream->tls, &err) !=
               STATUS_OK) {
        fail(stream, &err);
    } else if (!stream->blocked) {
        push_output(stream);
    }
}

void socket_stream_accept_tls(struct socket_stream *stream, struct tls_context *context,
                              enum alpn offered, struct slice first)
{
    socket_stream_start_tls(stream, context, offered, NULL);
    if (is_live(stream)) {
        receive_tls(stream, first);
    }
}

enum alpn socket_stream_alpn(const struct socket_stream *stream)
{
    return stream->tls != NULL ? tls_session_alpn(stream->tls) : ALPN_NONE;
}

struct tls_session *socket_stream_tls(const struct socket_stream *stream)
{
    return stream->tls;
}

static struct evbuffer *write_buffer(const struct socket_stream *stream)
{
    return stream->tls != NULL ? stream->plain : stream->wire;
}

/* This avoids evbuffer_add(), which after a reference allocates as much as was referred to: a
 * megabyte for the nine bytes of the next frame's header. */
void socket_stream_write(struct socket_stream *stream, struct slice bytes)
{
    struct evbuffer_iovec space;

    if (bytes.len == 0) {
        return;
    }
    if (evbuffer_reserve_space(write_buffer(stream), (ev_ssize_t)bytes.len, &space, 1) != 1) {
        fail_with_errno(stream, ENOMEM);
        return;
    }
    memcpy(space.iov_base, bytes.data, bytes.len);
    space.iov_len = bytes.len;
    evbuffer_commit_space(write_buffer(stream), &space, 1);
}

static void release_blob(const void *data, size_t len, void *blob)
{
    (void)data, (void)len;
    blob_unref(blob);
}

void socket_stream_write_blob(struct socket_stream *stream, struct blob *blob, struct slice bytes)
{
    if (evbuffer_add_reference(write_buffer(stream), bytes.data, bytes.len, release_blob, blob) !=
        0) {
        fail_with_errno(stream, ENOMEM);
        return;
    }
    blob_ref(blob);
}

void socket_stream_flush(struct socket_stream *stream)
{
    if (!stream->blocked) {
        push_output(stream);
    }
    stream->owes_drained = socket_stream_queued(stream) > 0;
}

size_t socket_stream_queued(const struct socket_stream *stream)
{
    return evbuffer_get_length(stream->wire) +
           (stream->tls != NULL ? evbuffer_get_length(stream->plain) : 0);
}

bool socket_stream_ended_unread(const struct socket_stream *stream)
{
    return stream->ended_unread;
}

void socket_stream_finish(struct socket_stream *stream)
{
    stream->finishing = true;
    socket_stream_flush(stream);
}

void socket_stream_pause(struct socket_stream *stream, bool paused)
{
    if (paused == stream->paused) {
        return;
    }
    stream->paused = paused;
    watch_input(stream);
    /* A close_notify that came with the last data leaves nothing for the socket to signal. */
    if (!paused && !stream->broken && !stream->ended && stream->tls != NULL &&
        tls_session_peer_closed(stream->tls)) {
        event_active(&stream->readable, EV_READ, 0);
    }
}
