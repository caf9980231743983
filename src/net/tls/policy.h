/* Sets what TLS may negotiate: versions, cipher suites, curves and application protocols. */
#ifndef NET_TLS_POLICY_H
#define NET_TLS_POLICY_H

#include <openssl/ssl.h>

#include "net/tls/context.h"

/* Forward secrecy and authenticated encryption: what HTTP/2 allows (RFC 9113, section 9.2.2). */
#define TLS_MODERN_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

/* Whether OpenSSL has a cipher suite of this IANA name. */
bool tls_has_cipher_suite(const char *name);

/* Whether the name is one of X25519MLKEM768, X25519, P256, P384 and P521. */
bool tls_knows_curve(const char *name);
/* Whether OpenSSL has the curve too. X25519MLKEM768 came with OpenSSL 3.5. */
bool tls_has_curve(const char *name);

/* These give OpenSSL's names. NULL for a curve that it lacks, and for the suites of TLS 1.3, which
 * are all sound and always on. */
const char *tls_openssl_cipher_name(const char *name);
const char *tls_usable_curve_name(const char *name);

/* Leaves out the curves that OpenSSL lacks, and fails if that leaves none. The cause of a failure,
 * here and in tls_policy_offer(), is in OpenSSL's error queue. */
MUST_CHECK bool tls_policy_apply(SSL_CTX *ssl, const struct tls_options *options);
/* `offered` is not ALPN_NONE. A server refuses a client that offers only others. */
MUST_CHECK bool tls_policy_offer(SSL *ssl, enum alpn offered);

#endif
