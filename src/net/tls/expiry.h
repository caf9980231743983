/* Judges the dates of a context's certificates, and shows them in the log and the metrics. */
#ifndef NET_TLS_EXPIRY_H
#define NET_TLS_EXPIRY_H

#include "net/tls/pem.h"

struct tls_expiry {
    struct validity identity, authorities;
    int64_t next_warning; /* Seconds since 1970. */
};

/* Fails if the certificate that `ssl` would show has expired. */
MUST_CHECK enum status tls_expiry_check(const SSL_CTX *ssl, const struct tls_source *source,
                                        struct error *err);

/* Warns of what is near its end or past it, at most once an hour. */
void tls_expiry_warn(struct tls_expiry *expiry, const struct tls_options *options,
                     const struct log_source *log);

/* The gauges are cleared, and then set for each context. */
void tls_expiry_clear_metrics(void);
void tls_expiry_set_metrics(const struct tls_expiry *expiry, const struct tls_options *options,
                            const struct log_source *log);

#endif
