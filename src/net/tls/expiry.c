#include "net/tls/expiry.h"

#include <time.h>

#include "telemetry/clock.h"
#include "telemetry/metrics.h"

enum { NOTICE = 14 * 24 * 3600, WARNING_INTERVAL = 3600, DATE_SIZE = 32 };

static const struct metric_family expiry_gauge = {
    .name = "profrelay_tls_certificate_expiry_timestamp_seconds",
    .help = "When a certificate that is in use expires.",
    .type = METRIC_GAUGE,
    .labels = {"component", "side", "use", "file"}};
static const struct metric_family notice_gauge = {
    .name = "profrelay_tls_certificate_notice_seconds",
    .help = "How long before its expiry a certificate counts as near its end.",
    .type = METRIC_GAUGE,
    .labels = {"component", "side", "use", "file"}};

static int64_t seconds_now(void)
{
    return (int64_t)(clock_wall() / SECOND);
}

static const char *format_date(int64_t seconds, char text[DATE_SIZE])
{
    struct tm date;

    strftime(text, DATE_SIZE, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){seconds}, &date));
    return text;
}

/* The rest of the chain only gets a warning, since a peer may know a path around it. */
enum status tls_expiry_check(const SSL_CTX *ssl, const struct tls_source *source, struct error *err)
{
    int64_t end = certificate_validity(SSL_CTX_get0_certificate(ssl)).not_after;
    char date[DATE_SIZE];

    if (end < seconds_now()) {
        return error_set(err, STATUS_INVALID, "the TLS certificate from %s expired at %s",
                         tls_source_name(source), format_date(end, date));
    }
    return STATUS_OK;
}

/* Files that are read again by themselves are renewed by a program, often for a day at a time. Such
 * programs renew with a third or a half of the lifetime left. */
static int64_t notice_for(struct validity validity, const struct tls_options *options)
{
    int64_t lifetime = validity.not_after - validity.not_before;

    return options->reload_interval > 0 ? MIN(NOTICE, lifetime / 5) : NOTICE;
}

/* NULL if all is well. */
static const char *warning_for(struct validity validity, const struct tls_options *options)
{
    int64_t now = seconds_now();

    if (validity.not_after < now) {
        return "A TLS certificate has expired.";
    }
    if (validity.not_before > now) {
        return "A TLS certificate is not valid yet.";
    }
    return validity.not_after - now < notice_for(validity, options)
               ? "A TLS certificate expires soon."
               : NULL;
}

static void warn(struct validity validity, const struct tls_source *source,
                 const struct tls_options *options, const struct log_source *log)
{
    const char *warning = validity.not_after != 0 ? warning_for(validity, options) : NULL;
    char from[DATE_SIZE];
    char until[DATE_SIZE];

    if (warning != NULL) {
        log_warn(log, warning, LOG_STRING("file", tls_source_name(source)),
                 LOG_STRING("not_before", format_date(validity.not_before, from)),
                 LOG_STRING("not_after", format_date(validity.not_after, until)));
    }
}

void tls_expiry_warn(struct tls_expiry *expiry, const struct tls_options *options,
                     const struct log_source *log)
{
    int64_t now = seconds_now();

    if (now < expiry->next_warning) {
        return;
    }
    warn(expiry->identity, &options->certificate, options, log);
    warn(expiry->authorities, &options->authorities, options, log);
    expiry->next_warning = now + WARNING_INTERVAL;
    if (expiry->identity.not_after >= now) {
        expiry->next_warning = MIN(expiry->next_warning, expiry->identity.not_after + 1);
    }
}

void tls_expiry_clear_metrics(void)
{
    metric_family_clear(&expiry_gauge);
    metric_family_clear(&notice_gauge);
}

static void set_gauges(struct validity validity, const char *use, const struct tls_source *source,
                       const struct tls_options *options, const struct log_source *log)
{
    const char *const labels[] = {log->id, tls_side_name(options->side), use, source->file};

    if (validity.not_after != 0) {
        metric_set(metric_series(&expiry_gauge, labels), validity.not_after);
        metric_set(metric_series(&notice_gauge, labels), notice_for(validity, options));
    }
}

void tls_expiry_set_metrics(const struct tls_expiry *expiry, const struct tls_options *options,
                            const struct log_source *log)
{
    set_gauges(expiry->identity, "identity", &options->certificate, options, log);
    set_gauges(expiry->authorities, "authority", &options->authorities, options, log);
}
