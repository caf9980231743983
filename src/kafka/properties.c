#include "kafka/properties.h"

#include <inttypes.h>
#include <stdio.h>

#include "net/tls/policy.h"
#include "os/file.h"

static void append_text(struct buffer *list, const char *text)
{
    buffer_append(list, slice_of(text, strlen(text) + 1));
}

void kafka_property(struct buffer *list, const char *name, const char *value)
{
    if (value[0] != '\0') {
        append_text(list, name);
        append_text(list, value);
    }
}

void kafka_property_int(struct buffer *list, const char *name, int64_t value)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRId64, value);
    kafka_property(list, name, text);
}

void kafka_property_bool(struct buffer *list, const char *name, bool value)
{
    kafka_property(list, name, value ? "true" : "false");
}

void kafka_property_ms(struct buffer *list, const char *name, int64_t nanoseconds)
{
    kafka_property_int(list, name, (nanoseconds + MILLISECOND - 1) / MILLISECOND);
}

/* `translate` may be NULL, and gives NULL for a value that is to be left out. */
static void add_joined(struct buffer *list, const char *name, struct config_strings values,
                       const char *separator, const char *(*translate)(const char *value))
{
    size_t count = 0;

    VECTOR_FOR_EACH (value, values) {
        const char *text = translate != NULL ? translate(*value) : *value;

        if (text != NULL && count++ == 0) {
            append_text(list, name);
            buffer_append_string(list, text);
        } else if (text != NULL) {
            buffer_printf(list, "%s%s", separator, text);
        }
    }
    if (count > 0) {
        buffer_append_byte(list, '\0');
    }
}

void kafka_property_list(struct buffer *list, const char *name, struct config_strings values)
{
    add_joined(list, name, values, ",", NULL);
}

static void add_tls(struct buffer *list, const struct tls_client_settings *tls)
{
    const struct tls_settings *common = &tls->common;

    kafka_property(list, "ssl.ca.location", common->ca_file);
    kafka_property(list, "ssl.ca.pem", common->ca_pem);
    kafka_property(list, "ssl.certificate.location", common->cert_file);
    kafka_property(list, "ssl.certificate.pem", common->cert_pem);
    kafka_property(list, "ssl.key.location", common->key_file);
    kafka_property(list, "ssl.key.pem", common->key_pem);
    kafka_property_bool(list, "enable.ssl.certificate.verification", !tls->insecure_skip_verify);
    kafka_property(list, "ssl.endpoint.identification.algorithm",
                   tls->insecure_skip_verify ? "none" : "https");
    kafka_property(list, "ssl.cipher.suites", TLS_MODERN_CIPHERS);
    add_joined(list, "ssl.cipher.suites", common->cipher_suites, ":", tls_openssl_cipher_name);
    add_joined(list, "ssl.curves.list", common->curve_preferences, ":", tls_usable_curve_name);
}

void kafka_properties_of_client(struct buffer *list, const struct kafka_settings *settings)
{
    static const char *const protocols[2][2] = {{"plaintext", "ssl"},
                                                {"sasl_plaintext", "sasl_ssl"}};
    const struct sasl_settings *sasl = &settings->auth.sasl;

    kafka_property(list, "client.id", settings->client_id);
    kafka_property(list, "client.rack", settings->rack_id);
    kafka_property_ms(list, "socket.connection.setup.timeout.ms", settings->dial_timeout);
    kafka_property_ms(list, "connections.max.idle.ms", settings->conn_idle_timeout);
    kafka_property_ms(list, "topic.metadata.refresh.interval.ms",
                      settings->metadata.refresh_interval);
    kafka_property_bool(list, "socket.nagle.disable", true);
    kafka_property_bool(list, "socket.keepalive.enable", true);
    kafka_property_bool(list, "log.connection.close", false);
    kafka_property_bool(list, "log.queue", true);
    kafka_property(list, "security.protocol", protocols[sasl->enabled][settings->tls.enabled]);
    if (settings->tls.enabled) {
        add_tls(list, &settings->tls.client);
    }
    if (sasl->enabled) {
        kafka_property(list, "sasl.mechanism", sasl_mechanism_names[sasl->mechanism]);
        kafka_property(list, "sasl.username", sasl->username);
        kafka_property(list, "sasl.password", sasl->password);
    }
}

void kafka_properties_add_sources(struct buffer *list, const struct kafka_settings *settings)
{
    const struct tls_settings *tls = &settings->tls.client.common;
    const char *files[] = {tls->ca_file, tls->cert_file, tls->key_file};

    kafka_property_list(list, "brokers", settings->brokers);
    if (settings->auth.sasl.enabled) {
        kafka_property(list, "token source", settings->auth.sasl.oauthbearer_token_source);
    }
    for (size_t i = 0; settings->tls.enabled && i < ARRAY_LEN(files); i++) {
        struct error err;

        if (files[i][0] != '\0' && file_read(files[i], list, &err) != STATUS_OK) {
            append_text(list, err.message); /* Making the client will report it. */
        }
    }
}

enum status kafka_properties_apply(const struct buffer *list, rd_kafka_conf_t *conf,
                                   struct error *err)
{
    struct slice rest = buffer_slice(list);
    struct slice name;
    struct slice value;
    char why[ERROR_MESSAGE_SIZE / 2];

    if (buffer_check(list, err) != STATUS_OK) {
        return err->status;
    }
    while (slice_next_field(&rest, '\0', &name) && slice_next_field(&rest, '\0', &value)) {
        if (rd_kafka_conf_set(conf, (const char *)name.data, (const char *)value.data, why,
                              sizeof why) != RD_KAFKA_CONF_OK) {
            return error_set(err, STATUS_INVALID, "librdkafka refuses the settings: %s", why);
        }
    }
    return STATUS_OK;
}
