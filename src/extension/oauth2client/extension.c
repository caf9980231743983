/* Fetches access tokens by OAuth 2.0's client-credentials flow. It fetches at the start and ahead
 * of each expiry, so no request ever waits for the token server. */

#include "base/backoff.h"
#include "component/secret_file.h"
#include "extension/oauth2client/messages.h"
#include "telemetry/clock.h"

#define MAX_START_WAIT (3 * SECOND)
#define MIN_EXPIRY_BUFFER (10 * SECOND)
#define MIN_RENEWAL_WAIT (500 * MILLISECOND)

static const struct backoff_settings backoff_settings = {.initial_interval = 500 * MILLISECOND,
                                                         .multiplier = 2,
                                                         .randomization_factor = 0.25,
                                                         .max_interval = 15 * SECOND};

struct state {
    struct component *self;
    struct upstream upstream;
    struct secret_file id_file, secret_file;
    struct slice identity; /* Equal for two extensions that ask for the same token. */

    /* A fetch is one call, or two if the server refuses the first way of sending the secret. */
    struct timer next_fetch;
    struct arena arena;
    struct token_request request;
    struct client_call call;
    bool is_fetching, is_second_call;
    int64_t fetch_began, first_fetch_began;
    struct error failure; /* Of the last fetch; STATUS_OK if it brought a token. */
    struct backoff after_failure, after_refusal;

    struct buffer credential, previous;
    int64_t expires_at;
    bool was_refused; /* By a backend, so its renewal is arranged. */
};

static void end_call(struct state *state)
{
    client_call_deinit(&state->call);
    arena_deinit(&state->arena);
    arena_init(&state->arena, SIZE_MAX, NULL);
}

static void end_fetch(struct state *state)
{
    end_call(state);
    state->is_fetching = false;
}

static void fail_fetch(struct state *state, const struct error *err)
{
    end_fetch(state);
    /* The next fetch begins as this one did. */
    if (state->is_second_call) {
        state->request.secret_in_body = !state->request.secret_in_body;
    }
    if (!state->is_second_call || strcmp(err->message, state->failure.message) == 0) {
        state->failure = *err;
    } else {
        struct error first = state->failure;

        error_format(&state->failure, err->status, "%.240s; and with the secret in the %s, %.200s",
                     first.message, state->request.secret_in_body ? "header" : "body",
                     err->message);
    }
    upstream_hide_secrets(&state->upstream, SLICE(""), state->failure.message);
    log_warn(&state->self->log, "Cannot get an access token. Will try again.",
             LOG_SLICE("server", state->upstream.authority),
             LOG_STRING("error", state->failure.message));
    timer_start(&state->next_fetch,
                backoff_next(&state->after_failure, &backoff_settings, random_fraction()));
}

static void take_token(struct state *state, const struct access_token *token)
{
    const struct oauth2_settings *settings = state->self->settings;
    int64_t margin = MIN(MAX(settings->expiry_buffer, MIN_EXPIRY_BUFFER), token->lifetime / 2);
    struct error err;

    buffer_deinit(&state->previous);
    state->previous = state->credential;
    buffer_init(&state->credential, SIZE_MAX, NULL);
    buffer_append(&state->credential, token->credential);
    if (buffer_check(&state->credential, &err) != STATUS_OK) {
        fail_fetch(state, &err);
        return;
    }
    state->expires_at = token->lifetime > 0 ? state->fetch_began + token->lifetime : INT64_MAX;
    if (token->lifetime > 0) {
        timer_start(&state->next_fetch,
                    MAX(state->expires_at - margin - clock_steady(), MIN_RENEWAL_WAIT));
    }
    if (state->after_failure.interval > 0) {
        log_info(&state->self->log, "Got an access token again.",
                 LOG_SLICE("server", state->upstream.authority));
    }
    state->was_refused = false;
    state->failure.status = STATUS_OK;
    state->after_failure = (struct backoff){0};
    end_fetch(state);
}

static enum status read_client(struct state *state, struct error *err)
{
    const struct oauth2_settings *settings = state->self->settings;
    struct token_request *request = &state->request;

    if (secret_file_value(&state->id_file, settings->client_id, &request->client_id, err) !=
        STATUS_OK) {
        return err->status;
    }
    return secret_file_value(&state->secret_file, settings->client_secret, &request->client_secret,
                             err);
}

static enum status write_request(struct state *state, struct error *err)
{
    if (read_client(state, err) != STATUS_OK ||
        token_request_encode(&state->request, &state->arena, err) != STATUS_OK) {
        return err->status;
    }
    const struct http_header headers[] = {
        HTTP_HEADER("content-type", SLICE("application/x-www-form-urlencoded")),
        HTTP_HEADER("accept", SLICE(HTTP_JSON_TYPE)),
        HTTP_HEADER("authorization", state->request.authorization),
    };

    state->call.request.body = state->request.body;
    return upstream_head(&state->upstream, "POST", state->upstream.path, HTTP_HEADERS(headers),
                         &state->arena, &state->call.request.head, err);
}

static void on_answer(struct client_call *call);

static void start_call(struct state *state)
{
    const struct oauth2_settings *settings = state->self->settings;
    struct error err;

    state->call = (struct client_call){.timeout = settings->timeout, .done = on_answer};
    buffer_init(&state->call.body, OAUTH2_MAX_ANSWER, NULL);
    if (write_request(state, &err) != STATUS_OK) {
        fail_fetch(state, &err);
        return;
    }
    client_send(state->upstream.client, &state->call);
}

static void on_answer(struct client_call *call)
{
    struct state *state = CONTAINER_OF(call, struct state, call);
    struct access_token token;
    struct error err = call->error;

    if (err.status == STATUS_OK &&
        token_answer_decode(&state->request, call, &state->arena, &token, &err) == STATUS_OK) {
        take_token(state, &token);
        return;
    }
    if (state->is_second_call || err.status != STATUS_UNAUTHENTICATED) {
        fail_fetch(state, &err);
        return;
    }
    /* Some servers take the secret only in the header and some only in the body, and their refusals
     * do not say so. */
    state->failure = err;
    state->is_second_call = true;
    state->request.secret_in_body = !state->request.secret_in_body;
    end_call(state);
    start_call(state);
}

static void fetch(void *context)
{
    struct state *state = context;

    state->is_fetching = true;
    state->is_second_call = false;
    state->fetch_began = clock_steady();
    start_call(state);
}

/* A reload while the token server is away must not cost a token that is still good. */
static enum status inherit_token(struct state *state, struct error *err)
{
    const struct state *running =
        state->self->previous != NULL ? state->self->previous->state : NULL;
    struct token_request request = state->request;
    struct arena *arena = &state->upstream.arena;

    request.secret_in_body = true;
    if (token_request_encode(&request, arena, err) != STATUS_OK) {
        return err->status;
    }
    state->identity =
        arena_printf(arena, "%s " SLICE_FMT, request.settings->token_url, SLICE_ARG(request.body));
    buffer_init(&state->credential, SIZE_MAX, NULL);
    if (running != NULL && slice_equal(running->identity, state->identity)) {
        buffer_append(&state->credential, buffer_slice(&running->credential));
        state->expires_at = running->expires_at;
        state->request.secret_in_body = running->request.secret_in_body;
    }
    return arena_check(arena, err);
}

static enum status create(struct component *self, struct error *err)
{
    const struct oauth2_settings *settings = self->settings;
    /* Tokens are needed seldom, and an idle connection may have been cut in silence. */
    struct client_options options = {.versions = ALPN_HTTP1, .close_after_each = true};
    struct state *state = self->state;

    state->self = self;
    state->request.settings = settings;
    state->id_file.path = settings->client_id_file;
    state->secret_file.path = settings->client_secret_file;
    arena_init(&state->arena, SIZE_MAX, NULL);
    timer_init(&state->next_fetch, self->runtime->loop, fetch, state);
    if (read_client(state, err) != STATUS_OK ||
        upstream_open_url(&state->upstream, self->runtime, self, &settings->upstream,
                          slice_from_string(settings->token_url), options, err) != STATUS_OK) {
        return err->status;
    }
    return inherit_token(state, err);
}

/* The first requests should find a token, but a token server that is away must not keep the relay
 * from taking data. */
static enum status prepare(struct component *self, bool *ready, struct error *err)
{
    struct state *state = self->state;

    (void)err;
    if (state->first_fetch_began == 0) {
        state->first_fetch_began = clock_steady();
        fetch(state);
    }
    *ready = !state->is_fetching || clock_steady() - state->first_fetch_began >= MAX_START_WAIT;
    return STATUS_OK;
}

static void destroy(struct component *self)
{
    struct state *state = self->state;

    timer_stop(&state->next_fetch);
    client_call_deinit(&state->call);
    upstream_close(&state->upstream);
    arena_deinit(&state->arena);
    secret_file_deinit(&state->id_file);
    secret_file_deinit(&state->secret_file);
    buffer_deinit(&state->credential);
    buffer_deinit(&state->previous);
}

static const char *header(const struct component *self)
{
    (void)self;
    return "authorization";
}

static enum status credential(struct component *self, struct slice *value, struct error *err)
{
    const struct state *state = self->state;

    if (state->credential.len == 0 || clock_steady() >= state->expires_at) {
        return error_set(err, STATUS_UNAUTHENTICATED, "%s has no access token: %s", self->id,
                         state->failure.status != STATUS_OK
                             ? state->failure.message
                             : "the token server has not answered yet");
    }
    *value = buffer_slice(&state->credential);
    return STATUS_OK;
}

/* The token stays in use until there is another, since other servers may accept it. A server that
 * refuses every token makes the renewals ever rarer, and cannot flood the token server. */
static void renew(struct component *self, struct slice value)
{
    struct state *state = self->state;

    if (state->is_fetching || state->failure.status != STATUS_OK || state->was_refused ||
        !slice_equal(value, buffer_slice(&state->credential))) {
        return;
    }
    int64_t wait = backoff_next(&state->after_refusal, &backoff_settings, random_fraction());
    int64_t half_life = (state->expires_at - state->fetch_began) / 2;

    state->was_refused = true;
    timer_start(&state->next_fetch, state->fetch_began + MIN(wait, half_life) - clock_steady());
}

static struct slice previous(const struct component *self)
{
    return buffer_slice(&((const struct state *)self->state)->previous);
}

static const struct authenticator_ops ops = {
    .header = header, .credential = credential, .renew = renew, .previous = previous};

const struct component_type oauth2client_extension = {
    .kind = KIND_EXTENSION,
    .name = "oauth2client",
    .help = "Access tokens from an OAuth 2.0 server, which exporters and other clients send. See "
            "[OAuth 2.0](oauth2.md).",
    .schema = &oauth2_schema,
    .state_size = sizeof(struct state),
    .create = create,
    .prepare = prepare,
    .destroy = destroy,
    .authenticator = &ops,
    .roles = (const char *const[]){ROLE_CLIENT_AUTH, NULL},
};
