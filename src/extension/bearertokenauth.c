
#include "base/vector.h"
#include "component/authenticator.h"
#include "component/secret_file.h"
#include "http/message.h"

struct settings {
    const char *token;
    struct config_strings tokens;
    const char *filename;
    const char *header, *scheme;
    bool wait_for_token_file;

    const char *lower_header;
    const char *lines; /* The configured tokens, as a file would have them. */
};

struct state {
    struct secret_file file;
    struct buffer credential;
};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, token, CONFIG_STRING), .secret = true, .help = "The token."},
    {CONFIG_KEY(struct settings, tokens, CONFIG_STRINGS), .secret = true,
     .help = "Several tokens, in place of `token`. A receiver accepts any, and an exporter sends "
             "the first."},
    {CONFIG_KEY(struct settings, filename, CONFIG_STRING),
     .help = "A file with a token as the first word of each line. A change takes effect within a "
             "second. While the file is empty or cannot be read, a receiver lets nobody in, and "
             "an exporter goes on with its last token."},
    {CONFIG_KEY(struct settings, header, CONFIG_STRING), .initial = "Authorization",
     .help = "The header that carries the token."},
    {CONFIG_KEY(struct settings, scheme, CONFIG_STRING), .initial = "Bearer",
     .help = "The word before the token. It may be empty."},
    {CONFIG_KEY(struct settings, wait_for_token_file, CONFIG_BOOL),
     .help = "Lets the relay start before `filename` exists. Until it does, requests are refused "
             "and exports are retried."},
    CONFIG_IGNORE("retry_on_failure", "The file is read again whenever it is needed."),
    {0},
};

static void add_token(struct settings *settings, struct config_check *check, const char *key,
                      const char *text)
{
    struct slice token = slice_trim(slice_from_string(text));

    if (token.len == 0 || !http_header_value_valid(token)) {
        config_reject(check, key, "a token is empty, or has a control character");
    }
    settings->lines =
        arena_format(config_arena(check), "%s" SLICE_FMT "\n", settings->lines, SLICE_ARG(token));
}

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;

    if ((settings->token[0] != '\0') + (settings->tokens.len > 0) > 1 ||
        (settings->token[0] == '\0' && settings->tokens.len == 0 &&
         settings->filename[0] == '\0')) {
        config_reject(check, NULL, "requires one of token, tokens and filename");
    }
    if (!http_header_name_valid(slice_from_string(settings->header)) ||
        !http_header_value_valid(slice_from_string(settings->scheme))) {
        config_reject(check, NULL, "header or scheme cannot be sent in HTTP");
    }
    settings->lower_header =
        (const char *)arena_lower_case(config_arena(check), slice_from_string(settings->header))
            .data;
    settings->lines = "";
    if (settings->token[0] != '\0') {
        add_token(settings, check, "token", settings->token);
    }
    VECTOR_FOR_EACH (token, settings->tokens) {
        add_token(settings, check, "tokens", *token);
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    struct state *state = self->state;

    state->file.path = settings->filename;
    buffer_init(&state->credential, HTTP_MAX_HEADER_BYTES, NULL);
    return settings->filename[0] == '\0' || settings->wait_for_token_file
               ? STATUS_OK
               : secret_file_refresh(&state->file, err);
}

static void destroy(struct component *self)
{
    struct state *state = self->state;

    secret_file_deinit(&state->file);
    buffer_deinit(&state->credential);
}

static struct slice all_tokens(struct component *self)
{
    const struct settings *settings = self->settings;
    struct state *state = self->state;
    struct error err;

    if (settings->filename[0] == '\0') {
        return slice_from_string(settings->lines);
    }
    if (secret_file_refresh(&state->file, &err) != STATUS_OK) {
        log_warn(&self->log, "Cannot read the token file.", LOG_STRING("error", err.message));
    }
    return secret_file_text(&state->file);
}

/* Makes `credential` the header's value for the next token. */
static bool next_credential(struct component *self, struct slice *lines)
{
    const struct settings *settings = self->settings;
    struct buffer *credential = &((struct state *)self->state)->credential;

    for (struct slice token; slice_next_field(lines, '\n', &token);) {
        token = slice_trim(token);
        if (settings->filename[0] != '\0') {
            token = slice_before(slice_before(token, ' '), '\t'); /* A comment may follow. */
        }
        if (token.len > 0 && (settings->filename[0] == '\0' || token.data[0] != '#')) {
            buffer_deinit(credential);
            buffer_printf(credential, "%s%s" SLICE_FMT, settings->scheme,
                          settings->scheme[0] != '\0' ? " " : "", SLICE_ARG(token));
            return credential->failure == STATUS_OK;
        }
    }
    return false;
}

/* The time depends on the length of what was sent, and on nothing in the secret. */
static bool equals_secret(struct slice sent, struct slice secret)
{
    volatile size_t difference = sent.len ^ secret.len;

    for (size_t i = 0; i < sent.len; i++) {
        difference |= (size_t)(sent.data[i] ^ secret.data[i % secret.len]);
    }
    return difference == 0;
}

static enum status verify(struct component *self, struct slice value, struct error *err)
{
    struct state *state = self->state;
    bool known = false;

    if (value.len == 0) {
        return error_set(err, STATUS_UNAUTHENTICATED, "missing or empty authorization header: %s",
                         ((const struct settings *)self->settings)->header);
    }
    struct slice lines = all_tokens(self);

    /* Emptying or deleting the file revokes its tokens. But it may only be in the middle of being
     * rewritten, so the sender is told to keep its data and try again. */
    if (state->file.failed) {
        return error_set(err, STATUS_UNAVAILABLE, "the token file is empty or cannot be read");
    }
    while (next_credential(self, &lines)) {
        known |= equals_secret(value, buffer_slice(&state->credential));
    }
    return known ? STATUS_OK
                 : error_set(err, STATUS_UNAUTHENTICATED,
                             "provided authorization does not match expected scheme or token");
}

static enum status credential(struct component *self, struct slice *value, struct error *err)
{
    struct slice lines = all_tokens(self);

    if (!next_credential(self, &lines)) {
        return error_set(err, STATUS_UNAVAILABLE, "%s has no token yet", self->id);
    }
    *value = buffer_slice(&((struct state *)self->state)->credential);
    return http_header_value_valid(*value)
               ? STATUS_OK
               : error_set(err, STATUS_INVALID, "the token of %s has a control character",
                           self->id);
}

static const char *header(const struct component *self)
{
    return ((const struct settings *)self->settings)->lower_header;
}

static const struct authenticator_ops ops = {
    .header = header, .verify = verify, .credential = credential};

const struct component_type bearertokenauth_extension = {
    .kind = KIND_EXTENSION,
    .name = "bearertokenauth",
    .help = "A fixed token, which receivers demand and exporters send.",
    .schema = &schema,
    .state_size = sizeof(struct state),
    .create = create,
    .destroy = destroy,
    .authenticator = &ops,
    .roles = (const char *const[]){ROLE_SERVER_AUTH, ROLE_CLIENT_AUTH, NULL},
};
