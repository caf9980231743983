/* Reads certificates and keys into an OpenSSL context. An error names the file. */
#ifndef NET_TLS_PEM_H
#define NET_TLS_PEM_H

#include <openssl/ssl.h>

#include "net/tls/context.h"

/* Seconds since 1970. Both are 0 where there is no certificate. */
struct validity {
    int64_t not_before, not_after;
};

struct validity certificate_validity(const X509 *certificate);

bool tls_source_is_set(const struct tls_source *source);
/* For a message: the file, or words for a text. */
const char *tls_source_name(const struct tls_source *source);

/* Makes a chain and its key the context's own. `validity` is that of the certificate that ends
 * first. */
MUST_CHECK enum status tls_pem_use_identity(SSL_CTX *ssl, const struct tls_source *certificate,
                                            const struct tls_source *key, struct validity *validity,
                                            struct error *err);

/* Trusts every certificate in the source. A server also names them to its clients. `validity` is
 * that of the one that ends last, since bundles keep authorities that have been replaced. */
MUST_CHECK enum status tls_pem_trust(SSL_CTX *ssl, enum tls_side side,
                                     const struct tls_source *authorities,
                                     struct validity *validity, struct error *err);

#endif
