/* A TLS context holds the certificates and the policy of a client or a server. OpenSSL is not
 * touched until TLS is configured, so a process without it does not pay for its tables. Only the
 * event loop may call it. */
#ifndef NET_TLS_CONTEXT_H
#define NET_TLS_CONTEXT_H

#include "base/error.h"
#include "base/slice.h"
#include "telemetry/log.h"

enum tls_side { TLS_CLIENT, TLS_SERVER };

enum tls_version { TLS_VERSION_DEFAULT, TLS_1_0, TLS_1_1, TLS_1_2, TLS_1_3 };

/* Application protocols, alone or as a set. HTTP/2 is preferred. */
enum alpn { ALPN_NONE = 0, ALPN_HTTP1 = 1, ALPN_HTTP2 = 2, ALPN_ANY_HTTP = 3 };

/* PEM, from a file or given as text. NULL and "" both mean that there is none. */
struct tls_source {
    const char *file;
    const char *text;
};

struct tls_names {
    const char *const *at;
    size_t len;
};

/* Zeroed, these are a client's defaults: TLS 1.2 or later, and the system's roots. */
struct tls_options {
    enum tls_side side;
    struct tls_source certificate; /* With its chain. */
    struct tls_source key;
    /* Whom to trust. A server that has any demands a certificate of each client. */
    struct tls_source authorities;
    bool with_system_authorities; /* As well as `authorities`. */
    bool skip_verify;             /* A client accepts any certificate. */
    enum tls_version min_version, max_version;
    struct tls_names cipher_suites; /* By their IANA names, for TLS 1.2 and older. */
    struct tls_names curves;
    /* A handshake or a request first looks whether the files have changed, at most this
     * often; 0 is never. If the new ones are unusable, the old stay, a warning is logged, and
     * a later handshake tries again. */
    int64_t reload_interval;
    bool reload_authorities; /* Check the file of `authorities` every time. */
};

/* Why a handshake failed. */
enum tls_failure {
    TLS_FAILED_CLEAR_TEXT,  /* The peer does not speak TLS. */
    TLS_FAILED_CERTIFICATE, /* We refuse the peer's certificate, or it has none. */
    TLS_FAILED_REFUSED,     /* The peer sent an alert, as it does if it refuses ours. */
    TLS_FAILED_PROTOCOL,    /* There is no version, cipher or protocol in common. */
    TLS_FAILED_INCOMPLETE,  /* The connection ended, or time ran out. */
    TLS_FAILURE_COUNT
};

/* Counters live for ever, so a copy may outlive its context. */
struct tls_failure_counters {
    struct metric *of[TLS_FAILURE_COUNT];
};

static inline const char *tls_side_name(enum tls_side side)
{
    return side == TLS_SERVER ? "server" : "client";
}

struct tls_context;
struct ssl_st;

/* Reads the files and copies the options. `log` may be NULL, and is copied too. A certificate of
 * our own that has expired is an error, and one near its end a warning. */
MUST_CHECK enum status tls_context_new(const struct tls_options *options,
                                       const struct log_source *log, struct tls_context **context,
                                       struct error *err);

/* Streams that were started with it carry on. Accepts NULL. */
void tls_context_free(struct tls_context *context);

struct tls_failure_counters tls_context_failures(const struct tls_context *context);

/* Reads the files again if that is due. The result names what the context now trusts: no other
 * context has it, nor this one after its next change. */
uint64_t tls_context_refresh(struct tls_context *context);

/* Sets the gauges of all certificates in use, for a reader of the metrics. */
void tls_contexts_refresh_metrics(void);

/* The functions below are for the other files of net/tls/. */

/* Whether a server would still complete this finished handshake: with its version, its cipher suite
 * and the certificate that the client showed, if any. */
bool tls_context_admits(const struct tls_context *context, const struct ssl_st *ssl);

/* OpenSSL's `SSL` for one connection; NULL if memory is short. */
struct ssl_st *tls_context_open(struct tls_context *context, enum alpn offered);

/* The first cause in OpenSSL's error queue, which it empties. */
const char *tls_take_reason(void);

#endif
