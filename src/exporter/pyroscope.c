/* Sends profiles by Pyroscope's push API, as Connect requests. */

#include "exporter/otlp_common.h"

struct settings {
    const char *endpoint;
    const char *compression;
    int64_t timeout;
    struct upstream_settings upstream;
    struct exporter_settings common;

    enum compression algorithm;
};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, endpoint, CONFIG_STRING), .required = true,
     .help = "Pyroscope's URL, such as `http://localhost:4040`, to which the API's path is added."},
    {CONFIG_KEY(struct settings, compression, CONFIG_STRING), .initial = "gzip",
     .help = "How requests are compressed: `gzip` or `none`."},
    {CONFIG_KEY(struct settings, timeout, CONFIG_DURATION), .initial = "30s",
     .help = "The time limit for one attempt to send. 0 means no limit."},
    CONFIG_EMBED(struct settings, upstream, &upstream_schema),
    CONFIG_EMBED(struct settings, common, &exporter_schema),
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;

    if (settings->common.backend == BACKEND_DEVFILER || settings->common.backend == BACKEND_PARCA) {
        config_reject(check, "backend", "this exporter sends only to Pyroscope");
    }
    settings->common.backend = BACKEND_PYROSCOPE_PUSH;
    settings->algorithm =
        exporter_check_preset(check, &settings->common, DIALECT_HTTP, settings->compression);
    check_url(check, "endpoint", settings->endpoint);
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    struct otlp_target *target = self->state;
    struct client_options options = {.versions = ALPN_ANY_HTTP, .idle_timeout = 90 * SECOND};
    SCOPED_ARENA(scratch, SIZE_MAX, NULL);

    target->timeout = settings->timeout;
    struct slice url = strstr(settings->endpoint, PYROSCOPE_PUSH_PATH) != NULL
                           ? slice_from_string(settings->endpoint)
                           : url_with_path(&scratch, settings->endpoint, PYROSCOPE_PUSH_PATH);
    return upstream_open_url(&target->upstream, self->runtime, self, &settings->upstream, url,
                             options, err);
}

static void describe(const struct component *self, enum signal signal, struct exporter_info *info)
{
    const struct settings *settings = self->settings;
    const struct otlp_target *target = self->state;

    (void)signal;
    *info = (struct exporter_info){.settings = &settings->common,
                                   .format = &pyroscope_push_format,
                                   .compression = settings->algorithm,
                                   .tenant = target->upstream.tenant,
                                   .server_address = target->upstream.address.host,
                                   .server_port = target->upstream.port,
                                   .url_path = target->upstream.bare_path};
}

static const struct exporter_ops ops = {
    .describe = describe, .send = otlp_exporter_send, .cancel = otlp_exporter_cancel};

const struct component_type pyroscope_exporter = {
    .kind = KIND_EXPORTER,
    .name = "pyroscope",
    .help =
        "Sends profiles by Pyroscope's push API, under its usual profile types. Its `backend` is "
        "always `pyroscope-push`.",
    .schema = &schema,
    .signals = 1U << SIGNAL_PROFILES,
    .state_size = sizeof(struct otlp_target),
    .create = create,
    .destroy = otlp_exporter_destroy,
    .exporter = &ops,
};
