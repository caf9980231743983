#include "extension/oauth2client/settings.h"

#define DEFAULT_TIMEOUT (10 * SECOND)
#define ONLY_FOR_JWT "It belongs to the `jwt-bearer` grant, which the relay lacks."

static const struct config_key keys[] = {
    {CONFIG_KEY(struct oauth2_settings, token_url, CONFIG_STRING), .required = true,
     .help = "The URL at which the token server issues tokens."},
    {CONFIG_KEY(struct oauth2_settings, client_id, CONFIG_STRING),
     .help = "The name under which the token server knows the relay."},
    {CONFIG_KEY(struct oauth2_settings, client_id_file, CONFIG_STRING),
     .help = "A file that holds the id, in place of `client_id`. It is read for each new token."},
    {CONFIG_KEY(struct oauth2_settings, client_secret, CONFIG_STRING), .secret = true,
     .help = "The secret that goes with the id."},
    {CONFIG_KEY(struct oauth2_settings, client_secret_file, CONFIG_STRING),
     .help = "A file that holds the secret, in place of `client_secret`. It is read for each new "
             "token."},
    {CONFIG_KEY(struct oauth2_settings, scopes, CONFIG_STRINGS),
     .help = "The permissions to ask for."},
    {CONFIG_KEY(struct oauth2_settings, endpoint_params, CONFIG_ANY), .secret = true,
     .help = "Further parameters of the request for a token, as in `{audience: profiles}`. A value "
             "may be a list."},
    {CONFIG_KEY(struct oauth2_settings, grant_type, CONFIG_STRING), .initial = "client_credentials",
     .help = "No other value is supported."},
    {.name = "tls",
     .type = CONFIG_BLOCK,
     .offset = offsetof(struct oauth2_settings, upstream.tls),
     .schema = &tls_client_schema,
     .help = "These settings say how the token server's certificate is verified, and which "
             "certificate the relay presents."},
    {CONFIG_KEY(struct oauth2_settings, timeout, CONFIG_DURATION), .initial = "10s",
     .help = "The time limit for one request for a token. 0 means 10 s."},
    {CONFIG_KEY(struct oauth2_settings, expiry_buffer, CONFIG_DURATION), .initial = "5m",
     .help = "A token is renewed this long before it expires: at least 10 s, and at most half of "
             "its life."},
    CONFIG_REFUSE("client_certificate_key", ONLY_FOR_JWT),
    CONFIG_REFUSE("client_certificate_key_file", ONLY_FOR_JWT),
    CONFIG_REFUSE("client_certificate_key_id", ONLY_FOR_JWT),
    CONFIG_REFUSE("signature_algorithm", ONLY_FOR_JWT),
    CONFIG_REFUSE("iss", ONLY_FOR_JWT),
    CONFIG_REFUSE("claims", ONLY_FOR_JWT),
    CONFIG_REFUSE("audience", ONLY_FOR_JWT " Put an audience into `endpoint_params`."),
    {0},
};

static bool is_flat(const struct config_any *param)
{
    VECTOR_FOR_EACH (member, param->members) {
        if (member->kind == ANY_LIST || member->kind == ANY_MAP) {
            return false;
        }
    }
    return param->kind != ANY_MAP;
}

static void check_params(const struct oauth2_settings *settings, struct config_check *check)
{
    const struct config_any *params = &settings->endpoint_params;

    if (params->kind != ANY_NULL && params->kind != ANY_MAP) {
        config_reject(check, "endpoint_params", "expected a map");
        return;
    }
    VECTOR_FOR_EACH (param, params->members) {
        if (!is_flat(param)) {
            config_reject(check, "endpoint_params", "\"%.100s\" must be text or a list of texts",
                          param->key);
        } else if (strcmp(param->key, "scope") == 0 && settings->scopes.len > 0) {
            config_reject(check, "endpoint_params", "cannot have a scope if `scopes` is set");
        }
    }
}

static void check_token_url(const char *text, struct config_check *check)
{
    struct url url;
    struct error err;

    check_url(check, "token_url", text);
    if (url_parse(slice_from_string(text), &url, &err) == STATUS_OK &&
        slice_is_nocase(url.scheme, "http") && !host_is_loopback(url.address.host)) {
        config_warn(check, "token_url", "the secret is sent in clear text; use https://");
    }
}

static void check_settings(void *block, struct config_check *check)
{
    struct oauth2_settings *settings = block;

    if (settings->grant_type[0] != '\0' &&
        strcmp(settings->grant_type, "client_credentials") != 0) {
        config_reject(check, "grant_type", "only client_credentials is supported");
    }
    if (settings->client_id[0] == '\0' && settings->client_id_file[0] == '\0') {
        config_reject(check, NULL, "requires client_id or client_id_file");
    }
    if (settings->client_secret[0] == '\0' && settings->client_secret_file[0] == '\0') {
        config_reject(check, NULL, "requires client_secret or client_secret_file");
    }
    check_token_url(settings->token_url, check);
    check_params(settings, check);
    settings->upstream.proxy_url = settings->upstream.auth.authenticator = "";
    if (settings->timeout == 0) {
        settings->timeout = DEFAULT_TIMEOUT;
    }
}

const struct config_schema oauth2_schema = {
    .size = sizeof(struct oauth2_settings), .keys = keys, .check = check_settings};
