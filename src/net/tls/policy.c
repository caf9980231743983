#include "net/tls/policy.h"

#include <openssl/err.h>

#include "base/buffer.h"

static const struct slice protocol_lists[] = {
    [ALPN_HTTP1] = SLICE_INIT("\x08http/1.1"),
    [ALPN_HTTP2] = SLICE_INIT("\x02h2"),
    [ALPN_ANY_HTTP] = SLICE_INIT("\x02h2\x08http/1.1"),
};

/* The Collector's names, and OpenSSL's. */
static const struct {
    const char *name, *openssl_name;
} known_curves[] = {
    {.name = "X25519MLKEM768", .openssl_name = "X25519MLKEM768"},
    {.name = "X25519", .openssl_name = "X25519"},
    {.name = "P256", .openssl_name = "P-256"},
    {.name = "P384", .openssl_name = "P-384"},
    {.name = "P521", .openssl_name = "P-521"},
};

bool tls_has_cipher_suite(const char *name)
{
    return strcmp(OPENSSL_cipher_name(name), "(NONE)") != 0;
}

const char *tls_openssl_cipher_name(const char *name)
{
    return strstr(name, "_WITH_") != NULL ? OPENSSL_cipher_name(name) : NULL;
}

static const char *openssl_curve_name(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(known_curves); i++) {
        if (strcmp(name, known_curves[i].name) == 0) {
            return known_curves[i].openssl_name;
        }
    }
    return NULL;
}

bool tls_knows_curve(const char *name)
{
    return openssl_curve_name(name) != NULL;
}

/* Only the library that runs can say: its providers bring the curves. */
bool tls_has_curve(const char *name)
{
    SSL_CTX *probe = SSL_CTX_new(TLS_method());
    bool has = probe != NULL && tls_knows_curve(name) &&
               SSL_CTX_set1_groups_list(probe, openssl_curve_name(name)) == 1;

    SSL_CTX_free(probe);
    ERR_clear_error();
    return has;
}

const char *tls_usable_curve_name(const char *name)
{
    return tls_has_curve(name) ? openssl_curve_name(name) : NULL;
}

static bool is_repeated(const struct tls_names *names, size_t index)
{
    for (size_t i = 0; i < index; i++) {
        if (strcmp(names->at[i], names->at[index]) == 0) {
            return true;
        }
    }
    return false;
}

/* OpenSSL's form of a list: its own names, each once, joined by colons. */
static void join(const struct tls_names *names, const char *(*translate)(const char *name),
                 struct buffer *list)
{
    for (size_t i = 0; i < names->len; i++) {
        const char *name = translate(names->at[i]);

        if (name != NULL && !is_repeated(names, i)) {
            buffer_printf(list, "%s%s", list->len > 0 ? ":" : "", name);
        }
    }
}

static bool set_versions(SSL_CTX *ssl, const struct tls_options *options)
{
    static const int numbers[] = {[TLS_1_0] = TLS1_VERSION,
                                  [TLS_1_1] = TLS1_1_VERSION,
                                  [TLS_1_2] = TLS1_2_VERSION,
                                  [TLS_1_3] = TLS1_3_VERSION};
    enum tls_version min =
        options->min_version == TLS_VERSION_DEFAULT ? TLS_1_2 : options->min_version;

    if (min < TLS_1_2) {
        SSL_CTX_set_security_level(ssl, 0); /* The old versions sign with SHA-1. */
    }
    return SSL_CTX_set_min_proto_version(ssl, numbers[min]) == 1 &&
           SSL_CTX_set_max_proto_version(ssl, numbers[options->max_version]) == 1 &&
           SSL_CTX_set_cipher_list(ssl, min < TLS_1_2 ? TLS_MODERN_CIPHERS ":ECDHE+AES"
                                                      : TLS_MODERN_CIPHERS) == 1;
}

static bool set_algorithms(SSL_CTX *ssl, const struct tls_options *options)
{
    SCOPED_BUFFER(ciphers, SIZE_MAX, NULL);
    SCOPED_BUFFER(curves, SIZE_MAX, NULL);

    join(&options->cipher_suites, tls_openssl_cipher_name, &ciphers);
    join(&options->curves, tls_usable_curve_name, &curves);

    bool ok = ciphers.failure == STATUS_OK && curves.failure == STATUS_OK;

    if (ok && options->cipher_suites.len > 0) {
        ok = ciphers.len > 0 ? SSL_CTX_set_cipher_list(ssl, buffer_string(&ciphers)) == 1
                             : SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) == 1;
    }
    if (ok && options->curves.len > 0) {
        ok = curves.len > 0 && SSL_CTX_set1_groups_list(ssl, buffer_string(&curves)) == 1;
    }
    return ok;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
                           const unsigned char *theirs, unsigned their_len, void *context)
{
    const struct slice *ours = SSL_get_app_data(ssl);

    (void)context;
    return SSL_select_next_proto((unsigned char **)chosen, chosen_len, ours->data,
                                 (unsigned)ours->len, theirs, their_len) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

bool tls_policy_apply(SSL_CTX *ssl, const struct tls_options *options)
{
    /* Connections are long, and a resumed session would outlive a withdrawn authority. */
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(ssl, 0);
    SSL_CTX_set_alpn_select_cb(ssl, choose_protocol, NULL);
    return set_versions(ssl, options) && set_algorithms(ssl, options);
}

bool tls_policy_offer(SSL *ssl, enum alpn offered)
{
    const struct slice *protocols = &protocol_lists[offered];

    /* Unlike most of OpenSSL, SSL_set_alpn_protos() returns 0 on success. */
    return SSL_set_app_data(ssl, (void *)protocols) == 1 &&
           SSL_set_alpn_protos(ssl, protocols->data, (unsigned)protocols->len) == 0;
}
