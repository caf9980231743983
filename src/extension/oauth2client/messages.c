#include "extension/oauth2client/messages.h"

#include <stdlib.h>

#include "base/text.h"
#include "codec/json/load.h"
#include "http/query.h"

#define MAX_LIFETIME_SECONDS (365.0 * 24 * 3600)

/* The values of one of `endpoint_params`. */
static struct config_members values_of(const struct config_any *param)
{
    return param->kind == ANY_LIST ? param->members
                                   : (struct config_members){.at = param, .len = 1};
}

static void add_param(struct buffer *form, const char *name, struct slice value)
{
    buffer_append_string(form, form->len > 0 ? "&" : "");
    query_escape(slice_from_string(name), form);
    buffer_append_byte(form, '=');
    query_escape(value, form);
}

static void write_form(const struct token_request *request, struct buffer *form)
{
    const struct oauth2_settings *settings = request->settings;
    bool has_grant_type = false;

    VECTOR_FOR_EACH (param, settings->endpoint_params.members) {
        struct config_members values = values_of(param);

        has_grant_type |= strcmp(param->key, "grant_type") == 0;
        VECTOR_FOR_EACH (value, values) {
            add_param(form, param->key, slice_from_string(value->text));
        }
    }
    /* As in the Collector, a parameter may give the grant a name of the server's own. */
    if (!has_grant_type) {
        add_param(form, "grant_type", SLICE("client_credentials"));
    }
    VECTOR_FOR_EACH (scope, settings->scopes) {
        buffer_append_string(form, scope == settings->scopes.at ? "&scope=" : "+");
        query_escape(slice_from_string(*scope), form);
    }
    if (request->secret_in_body) {
        add_param(form, "client_id", request->client_id);
        add_param(form, "client_secret", request->client_secret);
    }
}

enum status token_request_encode(struct token_request *request, struct arena *arena,
                                 struct error *err)
{
    SCOPED_BUFFER(text, SIZE_MAX, NULL);

    /* RFC 6749, 2.3.1: the id and the secret are form-encoded even inside the header. */
    query_escape(request->client_id, &text);
    buffer_append_byte(&text, ':');
    size_t secret_at = text.len;
    query_escape(request->client_secret, &text);
    struct slice pair = arena_copy(arena, buffer_slice(&text));
    request->encoded_secret = slice_skip(pair, secret_at);

    text.len = 0;
    if (!request->secret_in_body) {
        buffer_append_string(&text, "Basic ");
        base64_encode(pair, true, &text);
    }
    request->authorization = arena_copy(arena, buffer_slice(&text));

    text.len = 0;
    write_form(request, &text);
    request->body = buffer_copy(&text, arena);
    return arena_check(arena, err);
}

static void hide_request(const struct token_request *request, char *message)
{
    hide_secret(message, request->client_secret);
    hide_secret(message, request->encoded_secret);
    hide_secret(message, slice_skip(request->authorization, strlen("Basic ")));
    VECTOR_FOR_EACH (param, request->settings->endpoint_params.members) {
        struct config_members values = values_of(param);

        VECTOR_FOR_EACH (value, values) {
            hide_secret(message, slice_from_string(value->text));
        }
    }
}

static enum status explain_refusal(const struct token_request *request, int status,
                                   const json_t *answer, struct error *err)
{
    struct slice code = json_text(answer, "error");
    struct slice description = json_text(answer, "error_description");
    bool is_about_client = status != 429 && status / 100 != 3 && status / 100 != 5;

    error_format(err, is_about_client ? STATUS_UNAUTHENTICATED : STATUS_UNAVAILABLE,
                 SLICE_FMT "%s" SLICE_FMT,
                 SLICE_ARG(code.len > 0 ? code : slice_from_string(http_status_text(status))),
                 description.len > 0 ? ": " : "", SLICE_ARG(description));
    hide_request(request, err->message);
    return error_prefix(err, "HTTP %d%s", status,
                        status / 100 == 3 ? ", a redirect, which is not followed" : "");
}

/* Some servers put the number in quotes. */
static int64_t read_lifetime(const json_t *expires_in)
{
    double seconds = json_is_string(expires_in) ? strtod(json_string_value(expires_in), NULL)
                                                : json_number_value(expires_in);

    return seconds > 0 ? (int64_t)(MIN(seconds, MAX_LIFETIME_SECONDS) * SECOND) : 0;
}

static enum status read_token(const json_t *answer, struct arena *arena, struct access_token *token,
                              struct error *err)
{
    struct slice value = json_text(answer, "access_token");
    struct slice type = json_text(answer, "token_type");

    if (value.len == 0) {
        return error_set(err, STATUS_MALFORMED,
                         "the answer is not JSON with an access_token; is token_url right?");
    }
    if (type.len + value.len > OAUTH2_MAX_TOKEN) {
        return error_set(err, STATUS_TOO_LARGE, "the token is larger than the limit of %d KiB",
                         OAUTH2_MAX_TOKEN / 1024);
    }
    if (!http_header_value_valid(type) || !http_header_value_valid(value)) {
        return error_set(err, STATUS_MALFORMED, "the token has a control character");
    }
    /* Token servers write the type in any case, but many backends know only this one. */
    if (type.len == 0 || slice_is_nocase(type, "bearer")) {
        type = SLICE("Bearer");
    }
    token->credential =
        arena_printf(arena, SLICE_FMT " " SLICE_FMT, SLICE_ARG(type), SLICE_ARG(value));
    token->lifetime = read_lifetime(json_object_get(answer, "expires_in"));
    return arena_check(arena, err);
}

enum status token_answer_decode(const struct token_request *request, const struct client_call *call,
                                struct arena *arena, struct access_token *token, struct error *err)
{
    json_auto_t *answer = NULL;
    struct error ignored; /* The parser's message quotes the text, which may hold a token. */
    bool is_json =
        json_load(buffer_slice(&call->body), OAUTH2_MAX_ANSWER, &answer, &ignored) == STATUS_OK;
    bool is_refusal = call->status / 100 != 2 || (is_json && json_text(answer, "error").len > 0);

    return is_refusal ? explain_refusal(request, call->status, answer, err)
                      : read_token(answer, arena, token, err);
}
