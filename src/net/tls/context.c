#include "net/tls/context.h"

#include <stdlib.h>
#include <sys/stat.h>

#include <openssl/err.h>

#include "base/arena.h"
#include "base/hash.h"
#include "base/list.h"
#include "net/tls/expiry.h"
#include "net/tls/policy.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

#define MAX_OPTIONS_SIZE (16 * MIB)
#define RELOAD_RETRY_INTERVAL (1 * SECOND)

static const struct metric_family handshake_failures = {
    .name = "profrelay_tls_handshake_failures_total",
    .help = "TLS handshakes that failed.",
    .type = METRIC_COUNTER,
    .labels = {"component", "side", "reason"}};

/* Oldest first, so that after a reload the newer certificate's gauge is set last. */
static struct list contexts = {.prev = &contexts, .next = &contexts};

struct tls_context {
    struct list link;
    SSL_CTX *ssl;
    struct tls_expiry expiry;
    struct tls_failure_counters failures;
    struct arena arena; /* Holds the strings of `options` and `log`. */
    struct tls_options options;
    struct log_source log;
    uint64_t generation; /* Changes whenever `ssl` is replaced. */
    int64_t next_check;
    int64_t next_retry; /* After a failed reload, whose cause need not be in the files; else 0. */
    uint64_t identity_stamp, authorities_stamp; /* Of the files as they were last read. */
};

const char *tls_take_reason(void)
{
    unsigned long code = ERR_get_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);

    ERR_clear_error();
    return reason != NULL ? reason : "OpenSSL gives no reason";
}

static enum status set_trust(SSL_CTX *ssl, const struct tls_options *options,
                             struct validity *validity, struct error *err)
{
    bool has_own = tls_source_is_set(&options->authorities);

    if (options->side == TLS_SERVER ? !has_own : options->skip_verify) {
        return STATUS_OK;
    }
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    /* Whatever is listed is an anchor, even an intermediate or the peer's own certificate. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
    if ((!has_own || options->with_system_authorities) &&
        SSL_CTX_set_default_verify_paths(ssl) != 1) {
        return error_set(err, STATUS_SYSTEM, "cannot load the system's TLS authorities: %s",
                         tls_take_reason());
    }
    return has_own ? tls_pem_trust(ssl, options->side, &options->authorities, validity, err)
                   : STATUS_OK;
}

static enum status configure(SSL_CTX *ssl, const struct tls_options *options,
                             struct tls_expiry *expiry, struct error *err)
{
    if (ssl == NULL || !tls_policy_apply(ssl, options)) {
        return error_set(err, STATUS_INVALID, "cannot set up TLS: %s", tls_take_reason());
    }
    /* tls_session_encrypt() may repeat a write from another address. */
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    if ((options->side == TLS_SERVER || tls_source_is_set(&options->certificate)) &&
        (tls_pem_use_identity(ssl, &options->certificate, &options->key, &expiry->identity, err) !=
             STATUS_OK ||
         tls_expiry_check(ssl, &options->certificate, err) != STATUS_OK)) {
        return err->status;
    }
    return set_trust(ssl, options, &expiry->authorities, err);
}

/* Changes when the file is rewritten or replaced, through a symbolic link too. */
static uint64_t stamp_file(uint64_t stamp, const char *path)
{
    struct stat file;

    if (stat(path, &file) != 0) {
        return stamp;
    }
    stamp = hash_mix(hash_mix(stamp, file.st_ino), (uint64_t)file.st_size);
    return hash_mix(stamp, (uint64_t)(file.st_ctim.tv_sec * SECOND + file.st_ctim.tv_nsec));
}

static uint64_t stamp_identity(const struct tls_options *options)
{
    return stamp_file(stamp_file(0, options->certificate.file), options->key.file);
}

/* A failure leaves the context as it was, but for the stamps. */
static enum status load(struct tls_context *context, struct error *err)
{
    static uint64_t generations;
    const struct tls_options *options = &context->options;
    SSL_CTX *ssl =
        SSL_CTX_new(options->side == TLS_SERVER ? TLS_server_method() : TLS_client_method());
    struct tls_expiry expiry = {0};

    context->identity_stamp = stamp_identity(options);
    context->authorities_stamp = stamp_file(0, options->authorities.file);

    if (configure(ssl, options, &expiry, err) != STATUS_OK) {
        SSL_CTX_free(ssl);
        return err->status;
    }
    SSL_CTX_free(context->ssl);
    context->ssl = ssl;
    context->expiry = expiry;
    context->generation = ++generations;
    return STATUS_OK;
}

static bool files_changed(struct tls_context *context)
{
    const struct tls_options *options = &context->options;
    int64_t now = clock_steady();
    bool due = options->reload_interval > 0 && now >= context->next_check;

    if (due) {
        context->next_check = now + options->reload_interval;
    }
    return (due && stamp_identity(options) != context->identity_stamp) ||
           ((due || options->reload_authorities) &&
            stamp_file(0, options->authorities.file) != context->authorities_stamp);
}

static void own_string(struct arena *arena, const char **string)
{
    *string = arena_string(arena, slice_from_string(*string));
}

static void own_source(struct arena *arena, struct tls_source *source)
{
    own_string(arena, &source->file);
    own_string(arena, &source->text);
}

static void own_names(struct arena *arena, struct tls_names *names)
{
    const char **copies = ARENA_ARRAY(arena, const char *, names->len);

    for (size_t i = 0; copies != NULL && i < names->len; i++) {
        copies[i] = arena_string(arena, slice_from_string(names->at[i]));
    }
    names->at = copies;
}

static void declare_failures(struct tls_context *context)
{
    static const char *const reasons[] = {
        [TLS_FAILED_CLEAR_TEXT] = "clear_text", [TLS_FAILED_CERTIFICATE] = "certificate",
        [TLS_FAILED_REFUSED] = "refused",       [TLS_FAILED_PROTOCOL] = "protocol",
        [TLS_FAILED_INCOMPLETE] = "incomplete",
    };

    for (size_t i = 0; i < TLS_FAILURE_COUNT; i++) {
        context->failures.of[i] = METRIC(&handshake_failures, context->log.id,
                                         tls_side_name(context->options.side), reasons[i]);
    }
}

enum status tls_context_new(const struct tls_options *options, const struct log_source *log,
                            struct tls_context **context, struct error *err)
{
    struct tls_context *created = calloc(1, sizeof *created);

    if (created == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    struct arena *arena = &created->arena;

    list_append(&contexts, &created->link);
    arena_init(arena, MAX_OPTIONS_SIZE, NULL);
    created->options = *options;
    own_source(arena, &created->options.certificate);
    own_source(arena, &created->options.key);
    own_source(arena, &created->options.authorities);
    own_names(arena, &created->options.cipher_suites);
    own_names(arena, &created->options.curves);
    if (log != NULL) {
        created->log = *log;
        own_string(arena, &created->log.kind);
        own_string(arena, &created->log.id);
    }
    if (arena_check(arena, err) != STATUS_OK || load(created, err) != STATUS_OK) {
        tls_context_free(created);
        return err->status;
    }
    declare_failures(created);
    tls_expiry_warn(&created->expiry, &created->options, &created->log);
    *context = created;
    return STATUS_OK;
}

void tls_context_free(struct tls_context *context)
{
    if (context != NULL) {
        list_remove(&context->link);
        SSL_CTX_free(context->ssl);
        arena_deinit(&context->arena);
        free(context);
    }
}

static void reload(struct tls_context *context)
{
    const struct log_source *log = context->log.id != NULL ? &context->log : NULL;
    struct error err;

    if (load(context, &err) == STATUS_OK) {
        context->next_retry = 0;
        log_info(log, "Reloaded the TLS certificates.");
    } else {
        context->next_retry = clock_steady() + RELOAD_RETRY_INTERVAL;
        log_warn(log, "The changed TLS certificates are unusable; keeping the old ones.",
                 LOG_STRING("error", err.message));
    }
}

uint64_t tls_context_refresh(struct tls_context *context)
{
    if (files_changed(context) ||
        (context->next_retry != 0 && clock_steady() >= context->next_retry)) {
        reload(context);
    }
    tls_expiry_warn(&context->expiry, &context->options, &context->log);
    return context->generation;
}

struct tls_failure_counters tls_context_failures(const struct tls_context *context)
{
    return context->failures;
}

/* A client that keeps its connection has no other occasion to find a renewed certificate. */
void tls_contexts_refresh_metrics(void)
{
    tls_expiry_clear_metrics();
    LIST_FOR_EACH (member, &contexts) {
        struct tls_context *context = CONTAINER_OF(member, struct tls_context, link);

        tls_context_refresh(context);
        tls_expiry_set_metrics(&context->expiry, &context->options, &context->log);
    }
}

static bool allows_version(SSL_CTX *rules, int version)
{
    long max = SSL_CTX_get_max_proto_version(rules);

    return version >= SSL_CTX_get_min_proto_version(rules) && (max == 0 || version <= max);
}

static bool allows_cipher(const SSL_CTX *rules, const SSL_CIPHER *cipher)
{
    const STACK_OF(SSL_CIPHER) *allowed = SSL_CTX_get_ciphers(rules);

    for (int i = 0; i < sk_SSL_CIPHER_num(allowed); i++) {
        if (SSL_CIPHER_get_id(sk_SSL_CIPHER_value(allowed, i)) == SSL_CIPHER_get_id(cipher)) {
            return true;
        }
    }
    return false;
}

static bool trusts_client(SSL_CTX *rules, const SSL *ssl)
{
    X509 *certificate = SSL_get0_peer_certificate(ssl);

    if (SSL_CTX_get_verify_mode(rules) == SSL_VERIFY_NONE) {
        return true;
    }
    X509_STORE_CTX *check = certificate != NULL ? X509_STORE_CTX_new() : NULL;
    bool trusted =
        check != NULL &&
        X509_STORE_CTX_init(check, SSL_CTX_get_cert_store(rules), certificate,
                            SSL_get_peer_cert_chain(ssl)) == 1 &&
        X509_STORE_CTX_set_default(check, "ssl_client") == 1 &&
        X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(check), SSL_CTX_get0_param(rules)) == 1 &&
        X509_verify_cert(check) == 1;

    X509_STORE_CTX_free(check);
    ERR_clear_error();
    return trusted;
}

bool tls_context_admits(const struct tls_context *context, const SSL *ssl)
{
    return allows_version(context->ssl, SSL_version(ssl)) &&
           allows_cipher(context->ssl, SSL_get_current_cipher(ssl)) &&
           trusts_client(context->ssl, ssl);
}

SSL *tls_context_open(struct tls_context *context, enum alpn offered)
{
    SSL *ssl = SSL_new(context->ssl);

    if (ssl != NULL && !tls_policy_offer(ssl, offered)) {
        SSL_free(ssl);
        return NULL;
    }
    return ssl;
}
