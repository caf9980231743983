/* A socket stream reads and writes a non-blocking socket, with or without TLS. All streams belong
 * to the process's one loop, and share one large read buffer.
 *
 * * Handlers are called from the loop, never from within a function below, and any of them may free
 * the stream. No write fails on the spot: `failed` follows instead. */
#ifndef NET_SOCKET_STREAM_H
#define NET_SOCKET_STREAM_H

#include <event2/event.h>

#include "base/blob.h"
#include "net/socket_address.h"
#include "net/tls/context.h"

struct socket_stream;

struct socket_stream_handler {
    /* The connection, or the TLS handshake, is complete. */
    void (*ready)(void *context);
    /* `bytes` is never empty, and is valid until the call returns. */
    void (*read)(void *context, struct slice bytes);
    /* Output that a flush had to leave in the queue has all been written. May be NULL. */
    void (*drained)(void *context);
    /* The peer will send no more. Writing still works. */
    void (*ended)(void *context);
    /* The last call; the stream is of no more use. */
    void (*failed)(void *context, const struct error *err);
};

/* Takes over a connected, non-blocking socket, sets TCP_NODELAY and starts to read.
 * NULL, with the socket closed, if memory is short. */
struct socket_stream *socket_stream_adopt(struct event_base *loop, int fd,
                                          const struct socket_stream_handler *handler,
                                          void *context);

/* `ready` or `failed` follows, with no time limit but the kernel's. NULL if memory is short. */
struct socket_stream *socket_stream_connect(struct event_base *loop,
                                            const struct socket_address *address,
                                            const struct socket_stream_handler *handler,
                                            void *context);

/* Closes at once, and drops what is queued; if nothing is, TLS ends in order. Accepts NULL. */
void socket_stream_free(struct socket_stream *stream);

void socket_stream_set_handler(struct socket_stream *stream,
                               const struct socket_stream_handler *handler, void *context);

/* From here on everything is encrypted; `ready` or `failed` follows. A client gives the `host`
 * that the certificate must name, and a server NULL. */
void socket_stream_start_tls(struct socket_stream *stream, struct tls_context *context,
                             enum alpn offered, const char *host);

/* Starts TLS as a server, from within a `read` whose bytes are the client's first. */
void socket_stream_accept_tls(struct socket_stream *stream, struct tls_context *context,
                              enum alpn offered, struct slice first);

/* What the handshake chose; ALPN_NONE if it chose nothing, and in clear text. */
enum alpn socket_stream_alpn(const struct socket_stream *stream);

/* NULL in clear text. */
struct tls_session *socket_stream_tls(const struct socket_stream *stream);

/* Queues a copy. */
void socket_stream_write(struct socket_stream *stream, struct slice bytes);

/* Queues `bytes`, which lie inside `blob`, by reference. */
void socket_stream_write_blob(struct socket_stream *stream, struct blob *blob, struct slice bytes);

/* Writes what is queued, as a rule in one system call. What the socket does not take is written
 * later, and then `drained` is called. */
void socket_stream_flush(struct socket_stream *stream);

/* The bytes that the socket has not taken yet. */
size_t socket_stream_queued(const struct socket_stream *stream);

/* Whether the peer ended its side in good order before all that we wrote had reached it. */
bool socket_stream_ended_unread(const struct socket_stream *stream);

/* Flushes, then closes the sending half. Reading on until `ended` keeps the kernel from answering
 * late input with a reset, which could cost the peer our last bytes. */
void socket_stream_finish(struct socket_stream *stream);

/* While paused, neither `read` nor `ended` is called. */
void socket_stream_pause(struct socket_stream *stream, bool paused);

#endif
