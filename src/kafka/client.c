#include "kafka/client.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <syslog.h>

#include "component/authenticator.h"
#include "os/file.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

/* A consumer that is not polled leaves its group, however quiet its topics are. */
#define TICK SECOND

/* The library repeats an error every 30 s. */
#define RECENT (45 * SECOND)

/* An extension does not tell when its token expires, so the library is made to ask often. */
#define TOKEN_LIFETIME (30 * SECOND)

enum { FIRST_WITH_SOUND_SCRAM = 0x020601ff };

/* Kafka's numbers for these requests. */
enum { JOIN_GROUP = 11, SYNC_GROUP = 14 };

static enum status find_token_source(const struct kafka_client *client, struct component **source,
                                     struct error *err)
{
    const struct sasl_settings *sasl = &client->settings->auth.sasl;

    if (component_find_extension(client->owner, sasl->enabled ? sasl->oauthbearer_token_source : "",
                                 source, err) != STATUS_OK) {
        return err->status;
    }
    if (*source != NULL && (*source)->type->authenticator->credential == NULL) {
        return error_set(err, STATUS_INVALID, "the extension %s provides no token", (*source)->id);
    }
    return STATUS_OK;
}

static enum status set_token(struct kafka_client *client, struct error *err)
{
    int64_t expiry = ((int64_t)clock_wall() + TOKEN_LIFETIME) / MILLISECOND;
    struct component *source;
    struct slice value;
    char why[ERROR_MESSAGE_SIZE];

    if (find_token_source(client, &source, err) != STATUS_OK ||
        source->type->authenticator->credential(source, &value, err) != STATUS_OK) {
        return err->status;
    }
    slice_strip_prefix(&value, "Bearer ");
    SCOPED_BUFFER(token, SIZE_MAX, NULL);
    buffer_append(&token, value);
    rd_kafka_resp_err_t code = rd_kafka_oauthbearer_set_token(
        client->handle, buffer_string(&token), expiry, "profrelay", NULL, 0, why, sizeof why);

    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? STATUS_OK
                                              : error_set(err, STATUS_INVALID, "%s", why);
}

static void refresh_token(struct kafka_client *client)
{
    struct error err;

    client->wants_token = set_token(client, &err) != STATUS_OK;
    if (client->wants_token) {
        error_prefix(&err, "there is no token for Kafka");
        client->last_error = err;
        client->last_error_time = clock_steady();
    }
}

static const char *advice_for(const struct kafka_client *client, rd_kafka_resp_err_t code)
{
    enum sasl_mechanism mechanism = client->settings->auth.sasl.mechanism;

    if (code != RD_KAFKA_RESP_ERR__AUTHENTICATION || rd_kafka_version() >= FIRST_WITH_SOUND_SCRAM ||
        (mechanism != SASL_SCRAM_SHA_256 && mechanism != SASL_SCRAM_SHA_512)) {
        return "";
    }
    return "; Kafka 4 refuses the SCRAM of librdkafka before 2.6.1 whatever the password, so use "
           "PLAIN over TLS or a newer library";
}

/* The library gives OpenSSL's reason only in words. */
static enum tls_failure tls_failure_of(const char *message)
{
    if (strstr(message, "certificate verify failed") != NULL) {
        return TLS_FAILED_CERTIFICATE;
    }
    return strstr(message, " alert ") != NULL ? TLS_FAILED_REFUSED : TLS_FAILED_INCOMPLETE;
}

static void on_error(struct kafka_client *client, rd_kafka_event_t *event)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);

    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        return; /* The error of each has come already, and says more. */
    }
    if (code == RD_KAFKA_RESP_ERR__SSL && client->tls != NULL) {
        enum tls_failure failure = tls_failure_of(rd_kafka_event_error_string(event));

        metric_add(tls_context_failures(client->tls).of[failure], 1);
    }
    error_format(&client->last_error, STATUS_UNAVAILABLE, "%.300s%s",
                 rd_kafka_event_error_string(event), advice_for(client, code));
    client->last_error_time = clock_steady();
    if (rd_kafka_event_error_is_fatal(event)) {
        client->has_failed = true;
        log_error(&client->owner->log, "The Kafka client has stopped.",
                  LOG_STRING("error", client->last_error.message));
    } else {
        log_warn(&client->owner->log, "The Kafka client has an error; still trying.",
                 LOG_STRING("error", client->last_error.message));
    }
}

static void on_log(const struct kafka_client *client, rd_kafka_event_t *event)
{
    const char *facility;
    const char *text;
    int level;

    if (rd_kafka_event_log(event, &facility, &text, &level) != 0) {
        return;
    }
    /* What is worse than a warning comes as an error too. */
    LOG_AT(level == LOG_WARNING ? LEVEL_INFO : LEVEL_DEBUG, &client->owner->log,
           "The Kafka client has a remark.", LOG_STRING("remark", text), {0});
}

static void serve(void *context)
{
    struct kafka_client *client = context;

    timer_start(&client->tick, TICK);
    for (rd_kafka_event_t *event; (event = rd_kafka_queue_poll(client->events, 0)) != NULL;) {
        switch (rd_kafka_event_type(event)) {
        case RD_KAFKA_EVENT_ERROR:
            on_error(client, event);
            client->on_event(client, event);
            break;
        case RD_KAFKA_EVENT_LOG:
            on_log(client, event);
            break;
        case RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH:
            client->wants_token = true;
            break;
        default:
            client->on_event(client, event);
        }
        rd_kafka_event_destroy(event);
    }
    if (client->wants_token) {
        refresh_token(client);
    }
    if (client->on_served != NULL) {
        client->on_served(client);
    }
}

static void on_wake(evutil_socket_t fd, short what, void *context)
{
    eventfd_t count;

    (void)what;
    eventfd_read(fd, &count);
    serve(context);
}

static rd_kafka_resp_err_t on_request(rd_kafka_t *handle, int fd, const char *broker,
                                      int32_t broker_id, int16_t kind, int16_t version, int32_t id,
                                      size_t size, void *is_joining)
{
    (void)handle, (void)fd, (void)broker, (void)broker_id, (void)version, (void)id, (void)size;
    if (kind == JOIN_GROUP) {
        atomic_store((atomic_bool *)is_joining, true);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_response(rd_kafka_t *handle, int fd, const char *broker,
                                       int32_t broker_id, int16_t kind, int16_t version, int32_t id,
                                       size_t size, int64_t rtt, rd_kafka_resp_err_t code,
                                       void *is_joining)
{
    (void)handle, (void)fd, (void)broker, (void)broker_id, (void)version, (void)id, (void)size;
    (void)rtt, (void)code;
    if (kind == SYNC_GROUP) {
        atomic_store((atomic_bool *)is_joining, false);
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* No event tells when a cooperative rebalance begins. */
static rd_kafka_resp_err_t
watch_joins(rd_kafka_t *handle, const rd_kafka_conf_t *conf, void *is_joining,
            char *why /* NOLINT(readability-non-const-parameter): the library's signature. */,
            size_t why_size)
{
    (void)conf, (void)why, (void)why_size;
    rd_kafka_interceptor_add_on_request_sent(handle, "profrelay", on_request, is_joining);
    return rd_kafka_interceptor_add_on_response_received(handle, "profrelay", on_response,
                                                         is_joining);
}

static enum status make_handle(struct kafka_client *client, rd_kafka_type_t type,
                               const struct buffer *properties, struct error *err)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    char why[ERROR_MESSAGE_SIZE / 2];

    rd_kafka_conf_set_events(
        conf, RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_LOG | RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH |
                  (type == RD_KAFKA_PRODUCER ? RD_KAFKA_EVENT_DR : RD_KAFKA_EVENT_REBALANCE));
    rd_kafka_conf_interceptor_add_on_new(conf, "profrelay", watch_joins, client->is_joining);
    if (kafka_properties_apply(properties, conf, err) != STATUS_OK) {
        rd_kafka_conf_destroy(conf);
        return err->status;
    }
    client->handle = rd_kafka_new(type, conf, why, sizeof why);
    if (client->handle == NULL) {
        rd_kafka_conf_destroy(conf);
        return error_set(err, STATUS_INVALID, "cannot make a Kafka client: %s", why);
    }
    return STATUS_OK;
}

/* Accepts NULL. */
static void forward(rd_kafka_queue_t *queue, rd_kafka_queue_t *target)
{
    if (queue != NULL) {
        rd_kafka_queue_forward(queue, target);
        rd_kafka_queue_destroy(queue);
    }
}

static enum status load_certificates(struct kafka_client *client, struct error *err)
{
    struct tls_options options = tls_client_options(&client->settings->tls.client);

    return client->settings->tls.enabled
               ? tls_context_new(&options, &client->owner->log, &client->tls, err)
               : STATUS_OK;
}

enum status kafka_client_open(struct kafka_client *client, rd_kafka_type_t type,
                              const struct buffer *properties, struct error *err)
{
    struct event_base *loop = client->owner->runtime->loop;
    struct component *token_source;

    client->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    event_assign(&client->wake, loop, client->wake_fd, EV_READ | EV_PERSIST, on_wake, client);
    timer_init(&client->tick, loop, serve, client);
    client->is_joining = calloc(1, sizeof *client->is_joining);
    if (client->wake_fd < 0 || client->is_joining == NULL) {
        return error_from_errno(err, "cannot make a Kafka client");
    }
    if (find_token_source(client, &token_source, err) != STATUS_OK ||
        load_certificates(client, err) != STATUS_OK ||
        make_handle(client, type, properties, err) != STATUS_OK) {
        return err->status;
    }
    client->events = rd_kafka_queue_new(client->handle);
    forward(rd_kafka_queue_get_main(client->handle), client->events);
    forward(rd_kafka_queue_get_consumer(client->handle), client->events);
    rd_kafka_set_log_queue(client->handle, client->events);
    kafka_client_watch(client, client->events);
    return STATUS_OK;
}

void kafka_client_watch(struct kafka_client *client, rd_kafka_queue_t *queue)
{
    static const eventfd_t one = 1;

    rd_kafka_queue_io_event_enable(queue, client->wake_fd, &one, sizeof one);
}

void kafka_client_start(struct kafka_client *client)
{
    VECTOR_FOR_EACH (broker, client->settings->brokers) {
        rd_kafka_brokers_add(client->handle, *broker);
    }
    event_add(&client->wake, NULL);
    timer_start(&client->tick, 0);
}

const char *kafka_client_recent_error(const struct kafka_client *client)
{
    return client->last_error_time != 0 && clock_steady() - client->last_error_time < RECENT
               ? client->last_error.message
               : NULL;
}

void kafka_client_stop(struct kafka_client *client)
{
    event_del(&client->wake);
    timer_stop(&client->tick);
    tls_context_free(client->tls);
    client->tls = NULL;
    client->owner = NULL;
    client->settings = NULL;
}

void kafka_client_destroy(struct kafka_client *client, bool leave_handle)
{
    if (client->handle != NULL) {
        rd_kafka_queue_io_event_enable(client->events, -1, NULL, 0);
        rd_kafka_queue_destroy(client->events);
    }
    if (client->handle != NULL && !leave_handle) {
        rd_kafka_destroy_flags(client->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    }
    if (!leave_handle) {
        free(client->is_joining);
    }
    file_close(&client->wake_fd);
}
