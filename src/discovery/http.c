/* `http_sd_configs`. A source is one URL, which answers with target groups in JSON. */
#include "base/hash.h"
#include "base/text.h"
#include "component/secret_file.h"
#include "discovery/source.h"
#include "discovery/target_groups.h"
#include "upstream/upstream.h"

#define TIMEOUT (30 * SECOND)

struct basic_auth {
    const char *username, *password, *password_file;
};

struct authorization {
    const char *type, *credentials, *credentials_file;
};

struct tls_config {
    const char *ca_file, *cert_file, *key_file, *server_name;
    bool insecure_skip_verify;
};

struct http_sd_settings {
    const char *url;
    int64_t refresh_interval;
    struct upstream_settings client;
    struct basic_auth basic_auth;
    struct authorization authorization;
    struct tls_config tls_config;
};

struct http_source {
    struct source source;
    const struct http_sd_settings *settings;
    struct upstream_settings client; /* With `tls_config`. */
    struct upstream upstream;
    struct secret_file secret;
    struct arena head;
    struct client_call call;
};

static enum status read_answer(const struct client_call *call, struct target_list *list,
                               struct error *err)
{
    if (call->error.status != STATUS_OK) {
        *err = call->error;
        return err->status;
    }
    if (call->status != 200) {
        return error_set(err, STATUS_UNAVAILABLE, "the answer is HTTP %d", call->status);
    }
    return target_list_check(list, err) == STATUS_OK
               ? target_groups_read_json(buffer_slice(&call->body), SLICE(""), list, err)
               : err->status;
}

static void on_answer(struct client_call *call)
{
    struct http_source *self = CONTAINER_OF(call, struct http_source, call);
    struct source *source = &self->source;
    struct target_list *list = target_list_new();

    if (call->status == 401) {
        upstream_renew_credential(&self->upstream, call);
    }
    source->outcome.status = read_answer(call, list, &source->outcome);
    if (source->outcome.status == STATUS_OK) {
        source->found = list;
    } else {
        upstream_hide_secrets(&self->upstream, SLICE(""), source->outcome.message);
        target_list_unref(list);
    }
    client_call_deinit(call);
    source_refreshed(source);
}

/* The value of the header `authorization`; empty if there is none. */
static enum status read_credential(struct http_source *self, struct slice *value, struct error *err)
{
    const struct basic_auth *basic = &self->settings->basic_auth;
    const struct authorization *other = &self->settings->authorization;
    bool is_basic = basic->username[0] != '\0';
    struct arena *arena = &self->head;
    SCOPED_BUFFER(encoded, SIZE_MAX, NULL);

    if (secret_file_value(&self->secret, is_basic ? basic->password : other->credentials, value,
                          err) != STATUS_OK) {
        return err->status;
    }
    if (is_basic) {
        base64_encode(arena_printf(arena, "%s:" SLICE_FMT, basic->username, SLICE_ARG(*value)),
                      true, &encoded);
        *value = arena_printf(arena, "Basic %s", buffer_string(&encoded));
    } else if (value->len > 0) {
        *value = arena_printf(arena, "%s " SLICE_FMT, other->type, SLICE_ARG(*value));
    }
    return http_header_value_valid(*value)
               ? STATUS_OK
               : error_set(err, STATUS_INVALID,
                           "the credentials have characters that a header cannot hold");
}

static enum status send_request(struct http_source *self, struct error *err)
{
    struct slice credential;

    arena_deinit(&self->head);
    if (read_credential(self, &credential, err) != STATUS_OK) {
        return err->status;
    }
    const struct http_header headers[] = {
        HTTP_HEADER("authorization", credential),
        HTTP_HEADER("accept", SLICE(HTTP_JSON_TYPE)),
        HTTP_HEADER("x-prometheus-refresh-interval-seconds",
                    arena_printf(&self->head, "%g", (double)self->source.interval / SECOND)),
    };

    if (upstream_head(&self->upstream, "GET", self->upstream.path, HTTP_HEADERS(headers),
                      &self->head, &self->call.request.head, err) != STATUS_OK) {
        return err->status;
    }
    self->call.timeout = TIMEOUT;
    self->call.done = on_answer;
    buffer_init(&self->call.body, TARGET_GROUPS_MAX_TEXT, NULL);
    client_send(self->upstream.client, &self->call);
    return STATUS_OK;
}

static void refresh(struct source *source)
{
    if (send_request((struct http_source *)source, &source->outcome) != STATUS_OK) {
        source_refreshed(source);
    }
}

static void deinit(struct source *source)
{
    struct http_source *self = (struct http_source *)source;

    client_call_deinit(&self->call);
    upstream_close(&self->upstream);
    secret_file_deinit(&self->secret);
    arena_deinit(&self->head);
}

static const struct source_type http_type = {
    .mechanism = "http", .size = sizeof(struct http_source), .refresh = refresh, .deinit = deinit};

static const char *either(const char *preferred, const char *otherwise)
{
    return preferred[0] != '\0' ? preferred : otherwise;
}

static void apply_tls_config(const struct tls_config *config, struct tls_client_settings *tls)
{
    tls->common.ca_file = either(config->ca_file, tls->common.ca_file);
    tls->common.cert_file = either(config->cert_file, tls->common.cert_file);
    tls->common.key_file = either(config->key_file, tls->common.key_file);
    tls->server_name_override = either(config->server_name, tls->server_name_override);
    tls->insecure_skip_verify |= config->insecure_skip_verify;
}

static enum status add_source(struct discovery *discovery, const void *block, struct error *err)
{
    const struct http_sd_settings *settings = block;
    struct component *receiver = discovery->receiver;
    struct slice text = slice_from_string(settings->url);
    struct url url;

    if (url_parse(text, &url, err) != STATUS_OK) {
        return err->status;
    }
    /* In the text, the path follows the authority. */
    struct slice name = slice_of(url.authority.data, url.authority.len + url.path.len);
    struct http_source *self = source_add(discovery, &http_type, name, settings->refresh_interval);

    if (self == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    self->source.variant = hash_bytes(url.query);
    self->settings = settings;
    self->client = settings->client;
    apply_tls_config(&settings->tls_config, &self->client.tls);
    arena_init(&self->head, SIZE_MAX, NULL);
    self->secret.path =
        either(settings->basic_auth.password_file, settings->authorization.credentials_file);
    if (self->secret.path[0] != '\0' && secret_file_refresh(&self->secret, err) != STATUS_OK) {
        return err->status;
    }
    return upstream_open_url(&self->upstream, receiver->runtime, receiver, &self->client, text,
                             (struct client_options){0}, err);
}

static void check_settings(void *block, struct config_check *check)
{
    const struct http_sd_settings *settings = block;
    const struct basic_auth *basic = &settings->basic_auth;
    const struct authorization *other = &settings->authorization;
    bool is_basic = basic->username[0] != '\0';

    if (settings->url[0] == '\0') {
        config_reject(check, "url", "expected a URL such as http://localhost:8080/targets");
    }
    if (!is_basic && either(basic->password, basic->password_file)[0] != '\0') {
        config_reject(check, "basic_auth", "needs a `username`");
    }
    if (is_basic && either(other->credentials, other->credentials_file)[0] != '\0') {
        config_reject(check, NULL, "takes only one of `basic_auth` and `authorization`");
    }
    check_url(check, "url", settings->url);
    check_refresh_interval(check, settings->refresh_interval);
}

static const struct config_key basic_auth_keys[] = {
    {CONFIG_KEY(struct basic_auth, username, CONFIG_STRING), .help = "The user's name."},
    {CONFIG_KEY(struct basic_auth, password, CONFIG_STRING), .secret = true,
     .help = "The user's password."},
    {CONFIG_KEY(struct basic_auth, password_file, CONFIG_STRING),
     .help = "A file with the password, in place of `password`. It is read for each request."},
    {0},
};

static const struct config_key authorization_keys[] = {
    {CONFIG_KEY(struct authorization, type, CONFIG_STRING), .initial = "Bearer",
     .help = "The word before the credentials."},
    {CONFIG_KEY(struct authorization, credentials, CONFIG_STRING), .secret = true,
     .help = "The token."},
    {CONFIG_KEY(struct authorization, credentials_file, CONFIG_STRING),
     .help = "A file with the token, in place of `credentials`. It is read for each request."},
    {0},
};

static const struct config_key tls_config_keys[] = {
    {CONFIG_KEY(struct tls_config, ca_file, CONFIG_STRING), .help = "As `tls.ca_file`."},
    {CONFIG_KEY(struct tls_config, cert_file, CONFIG_STRING), .help = "As `tls.cert_file`."},
    {CONFIG_KEY(struct tls_config, key_file, CONFIG_STRING), .help = "As `tls.key_file`."},
    {CONFIG_KEY(struct tls_config, server_name, CONFIG_STRING),
     .help = "As `tls.server_name_override`."},
    {CONFIG_KEY(struct tls_config, insecure_skip_verify, CONFIG_BOOL),
     .help = "As `tls.insecure_skip_verify`."},
    {0},
};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct http_sd_settings, url, CONFIG_STRING), .required = true,
     .help = "The URL of the list."},
    {CONFIG_KEY(struct http_sd_settings, refresh_interval, CONFIG_DURATION), .initial = "1m",
     .help = "How often the list is fetched."},
    {CONFIG_KEY(struct http_sd_settings, basic_auth, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(basic_auth_keys), .help = "Sends a user's name and password."},
    {CONFIG_KEY(struct http_sd_settings, authorization, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(authorization_keys), .help = "Sends a token."},
    {CONFIG_KEY(struct http_sd_settings, tls_config, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(tls_config_keys), .help = "Prometheus's names for keys of `tls`."},
    CONFIG_EMBED(struct http_sd_settings, client, &upstream_schema),
    CONFIG_IGNORE("follow_redirects", "Redirects are not followed."),
    CONFIG_IGNORE("enable_http2", "The server chooses the version."),
    CONFIG_REFUSE("oauth2", "Name an extension `oauth2client` in `auth`."),
    {0},
};

const struct mechanism http_sd = {
    .schema = {.size = sizeof(struct http_sd_settings), .keys = keys, .check = check_settings},
    .add = add_source};
