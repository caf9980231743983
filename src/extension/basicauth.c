
#include "base/text.h"
#include "component/authenticator.h"
#include "component/secret_file.h"

struct client_auth {
    const char *username, *password;
    const char *username_file, *password_file;
};

struct settings {
    struct client_auth client_auth;
};

struct state {
    struct secret_file username, password;
    struct buffer credential;
};

static const struct config_key client_keys[] = {
    {CONFIG_KEY(struct client_auth, username, CONFIG_STRING),
     .help = "The user name that is sent."},
    {CONFIG_KEY(struct client_auth, password, CONFIG_STRING), .secret = true,
     .help = "The password."},
    {CONFIG_KEY(struct client_auth, username_file, CONFIG_STRING),
     .help = "A file that holds the user name. A change takes effect within a second."},
    {CONFIG_KEY(struct client_auth, password_file, CONFIG_STRING),
     .help = "A file that holds the password. A change takes effect within a second."},
    {0},
};

static void check_client(void *block, struct config_check *check)
{
    const struct client_auth *auth = block;

    if ((auth->username[0] == '\0' && auth->username_file[0] == '\0') ||
        strchr(auth->username, ':') != NULL) {
        config_reject(check, "username", "is required, and cannot have a colon");
    }
}

static const struct config_schema client_schema = {
    .size = sizeof(struct client_auth), .keys = client_keys, .check = check_client};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, client_auth, CONFIG_BLOCK), .schema = &client_schema,
     .help = "The credentials that exporters send."},
    CONFIG_REFUSE("htpasswd",
                  "Receivers are protected with `bearertokenauth` or client certificates."),
    {0},
};

static const struct config_schema schema = {.size = sizeof(struct settings), .keys = keys};

static enum status credential(struct component *self, struct slice *value, struct error *err)
{
    const struct client_auth *auth = &((const struct settings *)self->settings)->client_auth;
    struct state *state = self->state;
    SCOPED_BUFFER(plain, SIZE_MAX, NULL);
    struct slice username;
    struct slice password;

    if (secret_file_value(&state->username, auth->username, &username, err) != STATUS_OK ||
        secret_file_value(&state->password, auth->password, &password, err) != STATUS_OK) {
        return err->status;
    }
    buffer_printf(&plain, SLICE_FMT ":" SLICE_FMT, SLICE_ARG(username), SLICE_ARG(password));
    buffer_deinit(&state->credential);
    buffer_append_string(&state->credential, "Basic ");
    base64_encode(buffer_slice(&plain), true, &state->credential);
    *value = buffer_slice(&state->credential);
    return buffer_check(plain.failure != STATUS_OK ? &plain : &state->credential, err);
}

static enum status create(struct component *self, struct error *err)
{
    const struct client_auth *auth = &((const struct settings *)self->settings)->client_auth;
    struct state *state = self->state;
    struct slice first;

    state->username.path = auth->username_file;
    state->password.path = auth->password_file;
    buffer_init(&state->credential, SIZE_MAX, NULL);
    return credential(self, &first, err);
}

static void destroy(struct component *self)
{
    struct state *state = self->state;

    secret_file_deinit(&state->username);
    secret_file_deinit(&state->password);
    buffer_deinit(&state->credential);
}

static const char *header(const struct component *self)
{
    (void)self;
    return "authorization";
}

static const struct authenticator_ops ops = {.header = header, .credential = credential};

const struct component_type basicauth_extension = {
    .kind = KIND_EXTENSION,
    .name = "basicauth",
    .help = "A user and password, which exporters send.",
    .schema = &schema,
    .state_size = sizeof(struct state),
    .create = create,
    .destroy = destroy,
    .authenticator = &ops,
    .roles = (const char *const[]){ROLE_CLIENT_AUTH, NULL},
};
