/* An upstream is a server that a component calls. It holds the address, TLS context, proxy, headers
 * and credential. Only the event loop may call it. */
#ifndef UPSTREAM_UPSTREAM_H
#define UPSTREAM_UPSTREAM_H

#include "component/authenticator.h"
#include "component/listen_port.h"
#include "component/response_headers.h"
#include "net/client/client.h"

/* The keys that everything which calls a server has. */
struct upstream_settings {
    struct tls_client_settings tls;
    struct config_pairs headers;
    struct auth_settings auth;
    const char *proxy_url;
};

/* For CONFIG_EMBED. */
extern const struct config_schema upstream_schema;

/* Rejects anything but an http or https URL. */
void check_url(struct config_check *check, const char *key, const char *text);

/* Adds a path to a base URL, before its query. */
struct slice url_with_path(struct arena *arena, const char *base, const char *path);

/* Starts zeroed. */
struct upstream {
    struct arena arena;
    struct runtime *runtime;
    const struct upstream_settings *settings;
    struct client *client;
    struct tls_context *tls;
    struct component *authenticator, *header_setter; /* Each may be NULL. */
    struct tenant_keys tenant;                       /* The header setter's. */
    struct header_list headers;
    struct slice scheme, authority, path; /* The path has the URL's query. */
    const char *bare_path;                /* Without the query, which may hold a secret. */
    struct address address;
    char port[8];
};

/* `component` may be NULL if the settings name no authenticator. The caller gives in `options` all
 * but the proxy, and a TLS context only to share its own; HTTP/2 as the only version means gRPC.
 * Call upstream_close() in any case. */
MUST_CHECK enum status upstream_open(struct upstream *upstream, struct runtime *runtime,
                                     const struct component *component,
                                     const struct upstream_settings *settings, bool secure,
                                     struct client_options options, struct error *err);
/* As upstream_open(), for a URL. Its scheme decides on TLS, and its user and password become a
 * header. */
MUST_CHECK enum status upstream_open_url(struct upstream *upstream, struct runtime *runtime,
                                         const struct component *component,
                                         const struct upstream_settings *settings, struct slice url,
                                         struct client_options options, struct error *err);
void upstream_close(struct upstream *upstream);

/* Builds the head of a request from the credential, the configured headers and the caller's `own`.
 * Where two have one name, the earlier in that order wins. A header with an empty value is left
 * out. */
MUST_CHECK enum status upstream_head(struct upstream *upstream, const char *method,
                                     struct slice path, struct http_headers own,
                                     struct arena *arena, struct http_head *head,
                                     struct error *err);

/* The same for a tenant's data. A header setter then edits the headers. */
MUST_CHECK enum status upstream_head_for(struct upstream *upstream, struct slice tenant,
                                         const char *method, struct slice path,
                                         struct http_headers own, struct arena *arena,
                                         struct http_head *head, struct error *err);

/* For a call whose server did not accept the credential. True if the authenticator will fetch
 * another, so that a later call may succeed. */
bool upstream_renew_credential(const struct upstream *upstream, const struct client_call *call);

/* Overwrites `secret` in `message` with asterisks, also where the message's end has cut it off. */
void hide_secret(char *message, struct slice secret);

/* Servers quote requests in their errors. This overwrites with asterisks whatever `message` has of
 * the URL's query, the configured headers' values and the credentials, also the tenant's. */
void upstream_hide_secrets(const struct upstream *upstream, struct slice tenant, char *message);

#endif
