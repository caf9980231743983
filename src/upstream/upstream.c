#include "upstream/upstream.h"

#include <stdio.h>

#include "base/text.h"
#include "base/version.h"
#include "http/grpc.h"
#include "upstream/proxy.h"

/* Shorter text would match ordinary words. */
enum { MIN_SECRET_LEN = 8 };

static enum status parse_http_url(struct slice text, struct url *url, struct error *err)
{
    if (!slice_is_nocase(slice_head(text, strlen("http://")), "http://") &&
        !slice_is_nocase(slice_head(text, strlen("https://")), "https://")) {
        return error_set(err, STATUS_INVALID, "a URL must start with http:// or https://");
    }
    return url_parse(text, url, err);
}

void check_url(struct config_check *check, const char *key, const char *text)
{
    struct url url;
    struct error err;

    if (text[0] != '\0' && parse_http_url(slice_from_string(text), &url, &err) != STATUS_OK) {
        config_reject(check, key, "%s", err.message);
    }
}

struct slice url_with_path(struct arena *arena, const char *base, const char *path)
{
    size_t len = strcspn(base, "?#");
    struct slice start = slice_of(base, len);

    slice_strip_suffix(&start, "/");
    return arena_printf(arena, SLICE_FMT "%s%s", SLICE_ARG(start), path, base + len);
}

static void check_settings(void *block, struct config_check *check)
{
    const struct upstream_settings *settings = block;

    check_headers(check, "headers", settings->headers);
    if (settings->proxy_url[0] != '\0' &&
        strncmp(settings->proxy_url, "http://", strlen("http://")) != 0) {
        config_reject(check, "proxy_url", "must start with http://");
    }
    check_url(check, "proxy_url", settings->proxy_url);
}

static const struct config_key keys[] = {
    {CONFIG_KEY(struct upstream_settings, tls, CONFIG_BLOCK), .schema = &tls_client_schema,
     .help = "These settings say how the server's certificate is verified, and which certificate"
             " the relay presents."},
    {CONFIG_KEY(struct upstream_settings, headers, CONFIG_PAIRS), .secret = true,
     .help = "These headers are added to every request. Give a map, or a list of `{name, "
             "value}`."},
    {CONFIG_KEY(struct upstream_settings, auth, CONFIG_BLOCK), .schema = &client_auth_schema,
     .help = "This names the extension that adds a credential to every request."},
    {CONFIG_KEY(struct upstream_settings, proxy_url, CONFIG_STRING),
     .help = "Requests go through the proxy at this `http://` URL. If it is set, `HTTPS_PROXY`, "
             "`HTTP_PROXY` and `NO_PROXY` are ignored."},
    CONFIG_IGNORE("read_buffer_size", "Buffers size themselves."),
    CONFIG_IGNORE("write_buffer_size", "Buffers size themselves."),
    CONFIG_REFUSE("middlewares", "There are no middleware extensions."),
    CONFIG_REFUSE("dialer_middleware", "There are no middleware extensions."),
    {0},
};

const struct config_schema upstream_schema = {.size = sizeof(struct upstream_settings),
                                              .keys = keys,
                                              .check = check_settings,
                                              .title = "Client"};

/* gRPC carries the value of a `-bin` header in base64. One that is base64 already stays. */
static struct slice binary_value(struct arena *arena, struct slice value)
{
    uint8_t *decoded = ARENA_ARRAY(arena, uint8_t, value.len);
    size_t len;

    if (decoded == NULL || (base64_decode(value, decoded, &len) && !slice_contains(value, "-") &&
                            !slice_contains(value, "_"))) {
        return value;
    }
    SCOPED_BUFFER(text, SIZE_MAX, NULL);
    base64_encode(value, false, &text);
    return buffer_copy(&text, arena);
}

static void add_configured_headers(struct upstream *upstream, bool grpc,
                                   const struct log_source *log)
{
    VECTOR_FOR_EACH (header, upstream->settings->headers) {
        struct slice name = slice_from_string(header->name);
        struct slice value = slice_trim(slice_from_string(header->value));
        bool binary = grpc && name.len > strlen("-bin") &&
                      slice_is_nocase(slice_skip(name, name.len - strlen("-bin")), "-bin");

        if (slice_is_nocase(name, "host")) {
            upstream->authority = value;
        } else if (grpc && grpc_header_is_reserved(name)) {
            log_warn(log, "A configured header is gRPC's own, and is left out.",
                     LOG_SLICE("header", name));
        } else {
            header_list_add(&upstream->arena, &upstream->headers, header->name,
                            binary ? binary_value(&upstream->arena, value) : value);
        }
    }
}

static bool is_header_setter(const struct component *extension)
{
    return extension != NULL && extension->type->authenticator->set_headers != NULL;
}

static enum status find_authenticators(struct upstream *upstream, const struct component *component,
                                       struct error *err)
{
    enum status status = component_find_extension(component, upstream->settings->auth.authenticator,
                                                  &upstream->authenticator, err);

    if (!is_header_setter(upstream->authenticator)) {
        return status;
    }
    struct component *setter = upstream->header_setter = upstream->authenticator;
    const struct header_setter_info *info = setter->type->authenticator->describe(setter->settings);

    upstream->tenant = info->tenant;
    status =
        component_find_extension(component, info->additional_auth, &upstream->authenticator, err);
    if (is_header_setter(upstream->authenticator)) {
        return error_set(err, STATUS_INVALID,
                         "%s: additional_auth cannot be a headers_setter; join the two lists",
                         setter->id);
    }
    return status;
}

enum status upstream_open(struct upstream *upstream, struct runtime *runtime,
                          const struct component *component,
                          const struct upstream_settings *settings, bool secure,
                          struct client_options options, struct error *err)
{
    struct tls_options tls = tls_client_options(&settings->tls);
    const struct log_source *log = component != NULL ? &component->log : NULL;
    bool grpc = options.versions == ALPN_HTTP2;
    char text[ADDRESS_TEXT_SIZE];

    *upstream = (struct upstream){.runtime = runtime,
                                  .settings = settings,
                                  .scheme = secure ? SLICE("https") : SLICE("http"),
                                  .address = options.address};
    arena_init(&upstream->arena, SIZE_MAX, NULL);
    snprintf(upstream->port, sizeof upstream->port, "%.0u", options.address.port);
    upstream->authority =
        options.address.is_unix
            ? SLICE("localhost")
            : arena_copy(&upstream->arena,
                         slice_from_string(address_format(&options.address, text)));
    if (!grpc) {
        slice_strip_suffix(&upstream->authority, secure ? ":443" : ":80");
    }
    add_configured_headers(upstream, grpc, log);
    if (component != NULL && find_authenticators(upstream, component, err) != STATUS_OK) {
        return err->status;
    }
    if (secure && options.tls == NULL &&
        tls_context_new(&tls, log, &upstream->tls, err) != STATUS_OK) {
        return err->status;
    }
    if (proxy_choose(settings->proxy_url, secure, &upstream->arena, &options, err) != STATUS_OK) {
        return err->status;
    }
    options.tls = options.tls != NULL ? options.tls : upstream->tls;
    options.server_name = settings->tls.server_name_override;
    upstream->client = client_new(runtime->loop, runtime->lookups, &options);
    return upstream->client != NULL ? arena_check(&upstream->arena, err)
                                    : error_memory(err, STATUS_NO_MEMORY);
}

enum status upstream_open_url(struct upstream *upstream, struct runtime *runtime,
                              const struct component *component,
                              const struct upstream_settings *settings, struct slice url,
                              struct client_options options, struct error *err)
{
    struct url parts;

    if (parse_http_url(url, &parts, err) != STATUS_OK) {
        return err->status;
    }
    bool secure = slice_is_nocase(parts.scheme, "https");
    options.address = parts.address;
    options.versions = secure && options.versions != ALPN_HTTP1 ? ALPN_ANY_HTTP : ALPN_HTTP1;
    if (upstream_open(upstream, runtime, component, settings, secure, options, err) != STATUS_OK) {
        return err->status;
    }
    upstream->path = arena_printf(&upstream->arena, SLICE_FMT SLICE_FMT,
                                  SLICE_ARG(parts.path.len > 0 ? parts.path : SLICE("/")),
                                  SLICE_ARG(parts.query));
    upstream->bare_path = arena_string(&upstream->arena, slice_before(upstream->path, '?'));
    if (parts.userinfo.len > 0 &&
        http_header_count(header_list_view(&upstream->headers), "authorization") == 0) {
        header_list_add(&upstream->arena, &upstream->headers, "authorization",
                        basic_credential(&upstream->arena, parts.userinfo));
    }
    return arena_check(&upstream->arena, err);
}

void upstream_close(struct upstream *upstream)
{
    client_free(upstream->client);
    tls_context_free(upstream->tls);
    arena_deinit(&upstream->arena);
    *upstream = (struct upstream){0};
}

static void add_missing(struct arena *arena, struct header_list *list, struct http_headers more)
{
    struct http_headers given = header_list_view(list);

    for (size_t i = 0; i < more.len; i++) {
        bool replaced = more.at[i].value.len == 0;
        for (size_t j = 0; j < given.len; j++) {
            replaced |= slice_equal(given.at[j].name, more.at[i].name);
        }
        if (!replaced) {
            (void)VECTOR_APPEND(arena, list, more.at[i]);
        }
    }
}

static enum status set_headers(const struct upstream *upstream, struct slice tenant,
                               struct arena *arena, struct header_list *list, struct error *err)
{
    struct component *setter = upstream->header_setter;

    return setter != NULL
               ? setter->type->authenticator->set_headers(setter, tenant, arena, list, err)
               : STATUS_OK;
}

enum status upstream_head_for(struct upstream *upstream, struct slice tenant, const char *method,
                              struct slice path, struct http_headers own, struct arena *arena,
                              struct http_head *head, struct error *err)
{
    const struct http_header defaults[] = {
        HTTP_HEADER("user-agent", slice_from_string(version_user_agent))};
    struct header_list list = {0};
    struct slice credential;

    if (upstream->authenticator != NULL) {
        const struct authenticator_ops *ops = upstream->authenticator->type->authenticator;
        if (ops->credential(upstream->authenticator, &credential, err) != STATUS_OK) {
            return err->status;
        }
        header_list_add(arena, &list, ops->header(upstream->authenticator),
                        arena_copy(arena, credential));
    }
    add_missing(arena, &list, header_list_view(&upstream->headers));
    add_missing(arena, &list, own);
    add_missing(arena, &list, HTTP_HEADERS(defaults));
    if (set_headers(upstream, tenant, arena, &list, err) != STATUS_OK) {
        return err->status;
    }
    *head = (struct http_head){.method = slice_from_string(method),
                               .scheme = upstream->scheme,
                               .authority = upstream->authority,
                               .path = path,
                               .headers = header_list_view(&list)};
    return arena_check(arena, err);
}

enum status upstream_head(struct upstream *upstream, const char *method, struct slice path,
                          struct http_headers own, struct arena *arena, struct http_head *head,
                          struct error *err)
{
    return upstream_head_for(upstream, SLICE(""), method, path, own, arena, head, err);
}

bool upstream_renew_credential(const struct upstream *upstream, const struct client_call *call)
{
    struct component *authenticator = upstream->authenticator;

    if (authenticator == NULL || authenticator->type->authenticator->renew == NULL) {
        return false;
    }
    const struct authenticator_ops *ops = authenticator->type->authenticator;

    ops->renew(authenticator,
               http_header_value(call->request.head.headers, ops->header(authenticator)));
    return true;
}

void hide_secret(char *message, struct slice secret)
{
    size_t left = strlen(message);

    for (char *at = message; left > 0; at++, left--) {
        size_t len = MIN(secret.len, left);

        if (len > 0 && (len == secret.len || len >= MIN_SECRET_LEN) &&
            memcmp(at, secret.data, len) == 0) {
            memset(at, '*', len);
        }
    }
}

static void hide(char *message, struct slice value)
{
    if (value.len >= MIN_SECRET_LEN) {
        hide_secret(message, value);
    }
}

/* A server may quote "Bearer TOKEN" or "key=TOKEN" whole, or the token alone. */
static void hide_with_token(char *message, struct slice secret, char separator)
{
    struct slice name;
    struct slice token;

    hide(message, secret);
    if (slice_cut(secret, separator, &name, &token)) {
        hide(message, token);
    }
}

static void hide_headers(const struct upstream *upstream, struct slice tenant, char *message)
{
    struct header_list sent = {0};
    struct error ignored;
    SCOPED_ARENA(arena, SIZE_MAX, NULL);

    add_missing(&arena, &sent, header_list_view(&upstream->headers));
    (void)set_headers(upstream, upstream->tenant.is_secret ? tenant : SLICE(""), &arena, &sent,
                      &ignored);
    VECTOR_FOR_EACH (header, sent) {
        hide_with_token(message, header->value, ' ');
    }
}

static void hide_credentials(struct component *authenticator, char *message)
{
    const struct authenticator_ops *ops = authenticator->type->authenticator;
    struct slice credential;
    struct error ignored;

    if (ops->credential(authenticator, &credential, &ignored) == STATUS_OK) {
        hide_with_token(message, credential, ' ');
    }
    /* It may have been renewed while the call was under way. */
    if (ops->previous != NULL) {
        hide_with_token(message, ops->previous(authenticator), ' ');
    }
}

void upstream_hide_secrets(const struct upstream *upstream, struct slice tenant, char *message)
{
    struct slice query = slice_after(upstream->path, '?');

    for (struct slice parameter; slice_next_field(&query, '&', &parameter);) {
        hide_with_token(message, parameter, '=');
    }
    hide_headers(upstream, tenant, message);
    if (upstream->authenticator != NULL) {
        hide_credentials(upstream->authenticator, message);
    }
}
