#include "net/tls/session.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "telemetry/metrics.h"

struct tls_session {
    SSL *ssl;
    struct slice input; /* During tls_session_decrypt(). */
    struct evbuffer *wire;
    uint64_t admitted_by; /* The latest result of tls_context_refresh() that it has passed. */
    struct tls_failure_counters failures;
    bool established;
    /* It has had data, or its failure is counted. In TLS 1.3, a client learns that its certificate
     * is refused only after its own part of the handshake. */
    bool settled;
    bool awaits_input; /* Before it can encrypt again. */
};

static int read_input(BIO *bio, char *bytes, size_t size, size_t *len)
{
    struct tls_session *session = BIO_get_data(bio);

    BIO_clear_retry_flags(bio);
    *len = MIN(size, session->input.len);
    if (*len == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(bytes, session->input.data, *len);
    session->input = slice_skip(session->input, *len);
    return 1;
}

static int write_wire(BIO *bio, const char *bytes, size_t size, size_t *len)
{
    struct tls_session *session = BIO_get_data(bio);

    /* With the last read's flag still set, OpenSSL would take a failure for a wait for input. */
    BIO_clear_retry_flags(bio);
    *len = size;
    return evbuffer_add(session->wire, bytes, size) == 0;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static bool attach_filter(struct tls_session *session)
{
    static BIO_METHOD *method;

    if (method == NULL) {
        method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "stream");
        if (method == NULL) {
            return false;
        }
        BIO_meth_set_read_ex(method, read_input);
        BIO_meth_set_write_ex(method, write_wire);
        BIO_meth_set_ctrl(method, control);
    }
    BIO *bio = BIO_new(method);

    if (bio == NULL) {
        return false;
    }
    BIO_set_data(bio, session);
    SSL_set_bio(session->ssl, bio, bio);
    return true;
}

static bool expect_host(SSL *ssl, const char *host)
{
    char name[256];
    struct slice text = slice_from_string(host);
    struct in6_addr parsed;

    /* RFC 6066, section 3: the server name is never an IP address, and has no final dot. */
    if (inet_pton(AF_INET, host, &parsed) == 1 || inet_pton(AF_INET6, host, &parsed) == 1) {
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host) == 1;
    }
    slice_strip_suffix(&text, ".");
    SSL_set_hostflags(ssl,
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    return text.len > 0 && slice_to_string(text, name, sizeof name) &&
           SSL_set1_host(ssl, name) == 1 && SSL_set_tlsext_host_name(ssl, name) == 1;
}

static void count_failure(struct tls_session *session, enum tls_failure failure)
{
    if (!session->settled && (!session->established || failure == TLS_FAILED_REFUSED)) {
        metric_add(session->failures.of[failure], 1);
    }
    session->settled = true;
}

static enum tls_failure failure_of(int code)
{
    switch (code) {
    case SSL_R_WRONG_VERSION_NUMBER:
        return TLS_FAILED_CLEAR_TEXT;
    case SSL_R_CERTIFICATE_VERIFY_FAILED:
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
        return TLS_FAILED_CERTIFICATE;
    default:
        return code >= SSL_AD_REASON_OFFSET ? TLS_FAILED_REFUSED : TLS_FAILED_PROTOCOL;
    }
}

/* Classifies an OpenSSL call that did not succeed. Wanting more input is no failure. */
static enum status check_result(struct tls_session *session, int result, struct error *err)
{
    int kind = SSL_get_error(session->ssl, result);

    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_ZERO_RETURN) {
        return STATUS_OK;
    }
    /* The errors of lower layers come first in OpenSSL's queue, and that of TLS itself last. */
    unsigned long last = ERR_peek_last_error();
    int code = ERR_GET_LIB(last) == ERR_LIB_SSL ? ERR_GET_REASON(last) : 0;
    const char *reason = tls_take_reason();

    count_failure(session, failure_of(code));
    if (code == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        return error_set(err, STATUS_UNAUTHENTICATED, "TLS: the peer's certificate is refused: %s",
                         X509_verify_cert_error_string(SSL_get_verify_result(session->ssl)));
    }
    if (!session->established && code == SSL_R_WRONG_VERSION_NUMBER) {
        return error_set(err, STATUS_MALFORMED, "TLS: the peer speaks in clear text");
    }
    return error_set(err, STATUS_UNAVAILABLE, "TLS: %s", reason);
}

static enum status handshake(struct tls_session *session, struct error *err)
{
    int result = SSL_do_handshake(session->ssl);

    session->established = result == 1;
    return session->established ? STATUS_OK : check_result(session, result, err);
}

static enum status begin(struct tls_session *session, const char *host, struct error *err)
{
    if (session->ssl == NULL || !attach_filter(session)) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (host == NULL) {
        SSL_set_accept_state(session->ssl);
        return STATUS_OK;
    }
    if (!expect_host(session->ssl, host)) {
        return error_set(err, STATUS_INVALID, "TLS: \"%s\" cannot be a server's name", host);
    }
    SSL_set_connect_state(session->ssl);
    return handshake(session, err);
}

enum status tls_session_new(struct tls_context *context, enum alpn offered, const char *host,
                            struct evbuffer *wire, struct tls_session **session, struct error *err)
{
    struct tls_session *created = calloc(1, sizeof *created);

    if (created == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    ERR_clear_error();
    created->wire = wire;
    created->failures = tls_context_failures(context);
    created->admitted_by = tls_context_refresh(context);
    created->ssl = tls_context_open(context, offered);

    if (begin(created, host, err) != STATUS_OK) {
        ERR_clear_error();
        tls_session_free(created);
        return err->status;
    }
    *session = created;
    return STATUS_OK;
}

void tls_session_free(struct tls_session *session)
{
    if (session != NULL) {
        count_failure(session, TLS_FAILED_INCOMPLETE);
        SSL_free(session->ssl);
        free(session);
    }
}

enum status tls_session_decrypt(struct tls_session *session, struct slice input, uint8_t *plain,
                                size_t *len, struct error *err)
{
    size_t room = *len;
    size_t step;

    *len = 0;
    session->input = input;
    session->awaits_input = false;
    ERR_clear_error();

    enum status status = session->established ? STATUS_OK : handshake(session, err);

    if (session->established) {
        while (SSL_read_ex(session->ssl, plain + *len, room - *len, &step) == 1) {
            *len += step;
        }
        session->settled |= *len > 0;
        status = check_result(session, 0, err);
    }
    session->input = (struct slice){0};
    return status;
}

enum status tls_session_encrypt(struct tls_session *session, struct evbuffer *plain,
                                struct error *err)
{
    size_t len = MIN(evbuffer_get_length(plain), TLS_RECORD_SIZE);
    const uint8_t *record = evbuffer_pullup(plain, (ev_ssize_t)len);
    size_t written;

    if (record == NULL) {
        return error_set(err, STATUS_UNAVAILABLE, "%s", strerror(ENOMEM));
    }
    ERR_clear_error();
    if (SSL_write_ex(session->ssl, record, len, &written) == 1) {
        evbuffer_drain(plain, written);
        return STATUS_OK;
    }
    /* In TLS 1.3, OpenSSL does not write while it holds part of a message, such as a ticket. */
    if (SSL_get_error(session->ssl, 0) == SSL_ERROR_WANT_READ) {
        session->awaits_input = true;
        return STATUS_OK;
    }
    return error_set(err, STATUS_UNAVAILABLE, "TLS: %s", tls_take_reason());
}

void tls_session_close(struct tls_session *session)
{
    if (session->established && SSL_shutdown(session->ssl) < 0) {
        ERR_clear_error();
    }
}

bool tls_session_established(const struct tls_session *session)
{
    return session->established;
}

bool tls_session_is_admitted(struct tls_session *session, struct tls_context *context)
{
    uint64_t generation = tls_context_refresh(context);

    if (session->admitted_by != generation && tls_context_admits(context, session->ssl)) {
        session->admitted_by = generation;
    }
    return session->admitted_by == generation;
}

bool tls_session_can_encrypt(const struct tls_session *session)
{
    return session->established && !session->awaits_input;
}

bool tls_session_peer_closed(const struct tls_session *session)
{
    return (SSL_get_shutdown(session->ssl) & SSL_RECEIVED_SHUTDOWN) != 0;
}

enum alpn tls_session_alpn(const struct tls_session *session)
{
    const unsigned char *name;
    unsigned len;

    SSL_get0_alpn_selected(session->ssl, &name, &len);
    if (len == 0) {
        return ALPN_NONE;
    }
    return slice_is(slice_of(name, len), "h2") ? ALPN_HTTP2 : ALPN_HTTP1;
}
