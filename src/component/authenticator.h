/* Defines what an extension offers to the components that name it in `auth.authenticator`. */
#ifndef COMPONENT_AUTHENTICATOR_H
#define COMPONENT_AUTHENTICATOR_H

#include "base/arena.h"
#include "component/component.h"

struct header_list;

/* The headers of an incoming request from which an exporter's are made. */
struct tenant_keys {
    struct config_strings names;
    bool is_secret; /* One is a credential, so they may be neither logged nor stored. */
};

struct header_setter_info {
    const char *additional_auth; /* The id of the authenticator that runs first, or empty. */
    struct tenant_keys tenant;
};

/* All run on the loop. */
struct authenticator_ops {
    /* The header that carries the credential, in lower case. */
    const char *(*header)(const struct component *self);
    /* ROLE_SERVER_AUTH: checks the value of the credential's header, which is empty if none was
     * sent. Fails with STATUS_UNAUTHENTICATED, or STATUS_UNAVAILABLE if it cannot tell now. */
    enum status (*verify)(struct component *self, struct slice value, struct error *err);
    /* ROLE_CLIENT_AUTH: the value to send, valid until the next call or turn of the loop.
     * STATUS_UNAUTHENTICATED pauses an exporter, as a backend's 401 does. */
    enum status (*credential)(struct component *self, struct slice *value, struct error *err);

    /* Only an authenticator that fetches its credentials has these two. `renew` hears that a server
     * has refused `value`. `previous` is the value before the present one, or empty. */
    void (*renew)(struct component *self, struct slice value);
    struct slice (*previous)(const struct component *self);

    /* A header setter has these two in place of all the above. It edits the finished headers of
     * a request for `tenant`, which is as in pipeline/export/tenant_headers.h. */
    enum status (*set_headers)(struct component *self, struct slice tenant, struct arena *arena,
                               struct header_list *headers, struct error *err);
    const struct header_setter_info *(*describe)(const void *settings);
};

#endif
