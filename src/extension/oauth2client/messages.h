/* Writes the request for an access token and reads the answer, as in RFC 6749, 4.4 and 5. */
#ifndef EXTENSION_OAUTH2CLIENT_MESSAGES_H
#define EXTENSION_OAUTH2CLIENT_MESSAGES_H

#include "extension/oauth2client/settings.h"

enum {
    OAUTH2_MAX_ANSWER = 1024 * 1024,
    OAUTH2_MAX_TOKEN = 32 * 1024,
};

struct token_request {
    const struct oauth2_settings *settings;
    struct slice client_id, client_secret;
    bool secret_in_body; /* Else it goes into the header. */

    /* token_request_encode() fills these. */
    struct slice authorization; /* Empty with `secret_in_body`. */
    struct slice body;
    struct slice encoded_secret;
};

struct access_token {
    struct slice credential; /* The value of the `authorization` header. */
    int64_t lifetime;        /* 0 if the server does not say. */
};

MUST_CHECK enum status token_request_encode(struct token_request *request, struct arena *arena,
                                            struct error *err);

/* `call` has a whole response. Fails with STATUS_UNAUTHENTICATED if the server
 * refuses the client. An error quotes only the server's `error` and `error_description`,
 * without the request's secrets. */
MUST_CHECK enum status token_answer_decode(const struct token_request *request,
                                           const struct client_call *call, struct arena *arena,
                                           struct access_token *token, struct error *err);

#endif
