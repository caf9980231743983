#include "net/tls/pem.h"

#include <time.h>

#include <openssl/err.h>

static int64_t seconds_of(const ASN1_TIME *time)
{
    struct tm date;

    return ASN1_TIME_to_tm(time, &date) == 1 ? timegm(&date) : 0;
}

struct validity certificate_validity(const X509 *certificate)
{
    return (struct validity){.not_before = seconds_of(X509_get0_notBefore(certificate)),
                             .not_after = seconds_of(X509_get0_notAfter(certificate))};
}

static bool is_file(const struct tls_source *source)
{
    return source->file != NULL && source->file[0] != '\0';
}

bool tls_source_is_set(const struct tls_source *source)
{
    return is_file(source) || (source->text != NULL && source->text[0] != '\0');
}

const char *tls_source_name(const struct tls_source *source)
{
    return is_file(source) ? source->file : "its PEM text";
}

static BIO *open_source(const struct tls_source *source)
{
    return is_file(source) ? BIO_new_file(source->file, "re")
                           : BIO_new_mem_buf(source->text != NULL ? source->text : "", -1);
}

static enum status refuse(const struct tls_source *source, const char *what, const char *reason,
                          struct error *err)
{
    ERR_clear_error();
    return error_set(err, STATUS_INVALID, "cannot load the TLS %s from %s: %s", what,
                     tls_source_name(source), reason);
}

/* Without a passphrase callback, OpenSSL would ask at the terminal. */
static int no_passphrase(char *passphrase, int size, int writing, void *context)
{
    (void)passphrase;
    (void)size;
    (void)writing;
    (void)context;
    return -1;
}

typedef bool certificate_use(SSL_CTX *ssl, X509 *certificate, size_t position,
                             struct validity *validity);

static enum status read_certificates(SSL_CTX *ssl, const struct tls_source *source,
                                     const char *what, certificate_use *use,
                                     struct validity *validity, struct error *err)
{
    BIO *bio = open_source(source);
    size_t count = 0;

    for (bool more = bio != NULL; more; count += more) {
        X509 *certificate = PEM_read_bio_X509(bio, NULL, no_passphrase, NULL);

        more = certificate != NULL && use(ssl, certificate, count, validity);
        X509_free(certificate);
    }
    BIO_free(bio);

    /* The reader reports the end of its input as this error. */
    unsigned long last = ERR_peek_last_error();

    if (ERR_GET_LIB(last) != ERR_LIB_PEM || ERR_GET_REASON(last) != PEM_R_NO_START_LINE) {
        return refuse(source, what, tls_take_reason(), err);
    }
    ERR_clear_error();
    return count > 0 ? STATUS_OK : refuse(source, what, "it holds no PEM certificate", err);
}

static bool add_to_chain(SSL_CTX *ssl, X509 *certificate, size_t position,
                         struct validity *validity)
{
    struct validity own = certificate_validity(certificate);

    *validity = position == 0 || own.not_after < validity->not_after ? own : *validity;
    return position == 0 ? SSL_CTX_use_certificate(ssl, certificate) == 1
                         : SSL_CTX_add1_chain_cert(ssl, certificate) == 1;
}

static enum status use_key(SSL_CTX *ssl, const struct tls_source *source, struct error *err)
{
    BIO *bio = open_source(source);

    if (bio == NULL) {
        return refuse(source, "key", tls_take_reason(), err);
    }
    EVP_PKEY *key = PEM_read_bio_PrivateKey(bio, NULL, no_passphrase, NULL);
    const char *problem = NULL;

    if (key == NULL) {
        problem = "it holds no PEM private key without a passphrase";
    } else if (SSL_CTX_use_PrivateKey(ssl, key) != 1 || SSL_CTX_check_private_key(ssl) != 1) {
        problem = "it does not belong to the certificate";
    }
    EVP_PKEY_free(key);
    BIO_free(bio);
    return problem == NULL ? STATUS_OK : refuse(source, "key", problem, err);
}

enum status tls_pem_use_identity(SSL_CTX *ssl, const struct tls_source *certificate,
                                 const struct tls_source *key, struct validity *validity,
                                 struct error *err)
{
    if (read_certificates(ssl, certificate, "certificate", add_to_chain, validity, err) !=
        STATUS_OK) {
        return err->status;
    }
    return use_key(ssl, key, err);
}

static bool trust(SSL_CTX *ssl, X509 *certificate, size_t position, struct validity *validity)
{
    struct validity own = certificate_validity(certificate);

    *validity = position == 0 || own.not_after > validity->not_after ? own : *validity;
    return X509_STORE_add_cert(SSL_CTX_get_cert_store(ssl), certificate) == 1;
}

static bool trust_and_name(SSL_CTX *ssl, X509 *certificate, size_t position,
                           struct validity *validity)
{
    return trust(ssl, certificate, position, validity) &&
           SSL_CTX_add_client_CA(ssl, certificate) == 1;
}

enum status tls_pem_trust(SSL_CTX *ssl, enum tls_side side, const struct tls_source *authorities,
                          struct validity *validity, struct error *err)
{
    return read_certificates(ssl, authorities, "authorities",
                             side == TLS_SERVER ? trust_and_name : trust, validity, err);
}
