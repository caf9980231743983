#include "processor/k8sattributes/api.h"

#include "codec/json/load.h"
#include "http/query.h"
#include "telemetry/clock.h"

#define REQUEST_TIMEOUT (60 * SECOND)
#define MAX_TARGET (64 * KIB)

/* Asks for objects without their spec and status, or else for whole ones. */
#define ONLY_METADATA(suffix) \
    HTTP_JSON_TYPE ";as=PartialObjectMetadata" suffix ";g=meta.k8s.io;v=v1," HTTP_JSON_TYPE

/* A watch lasts from one to two times this, so that relays do not all return at once. */
enum { WATCH_SECONDS = 300 };

static void append_selector(struct buffer *out, const struct selector *selector)
{
    buffer_append_string(out, selector->op == OP_DOES_NOT_EXIST ? "%21" : "");
    query_escape(slice_from_string(selector->key), out);
    if (selector->op <= OP_NOT_EQUALS) {
        buffer_append_string(out, selector->op == OP_EQUALS ? "%3D" : "%21%3D");
        query_escape(slice_from_string(selector->value), out);
    }
}

/* `extra` may be NULL. */
static void append_selectors(struct buffer *out, const char *parameter, struct config_blocks blocks,
                             const struct selector *extra)
{
    const struct selector *selectors = blocks.at;
    uint32_t count = blocks.len + (extra != NULL);

    for (uint32_t i = 0; i < count; i++) {
        buffer_append_string(out, i == 0 ? parameter : "%2C");
        append_selector(out, i < blocks.len ? &selectors[i] : extra);
    }
    buffer_append_string(out, count > 0 ? "&" : "");
}

static enum status select_objects(struct api *api, const struct k8s_settings *settings,
                                  struct error *err)
{
    const struct pod_filter *filter = &settings->filter;
    const struct object_kind_info *kind = &object_kinds[api->kind];
    struct selector node = {.key = "spec.nodeName", .value = k8s_node(settings), .op = OP_EQUALS};

    if (filter->node_from_env_var[0] != '\0' && node.value[0] == '\0') {
        return error_set(err, STATUS_INVALID, "filter.node_from_env_var: %s is not set",
                         filter->node_from_env_var);
    }
    SCOPED_BUFFER(path, SIZE_MAX, NULL);
    buffer_append_string(&path, kind->group);
    if (filter->namespace[0] != '\0' && !kind->is_global) {
        buffer_append_string(&path, "/namespaces/");
        query_escape(slice_from_string(filter->namespace), &path);
    }
    buffer_printf(&path, "/%s?", kind->plural);
    if (api->kind == OBJECT_POD) {
        append_selectors(&path, "fieldSelector=", filter->fields,
                         node.value[0] != '\0' ? &node : NULL);
        append_selectors(&path, "labelSelector=", filter->labels, NULL);
    } else if (api->kind == OBJECT_NODE && node.value[0] != '\0') {
        node.key = "metadata.name";
        append_selectors(&path, "fieldSelector=", (struct config_blocks){0}, &node);
    }
    api->objects = buffer_copy(&path, &api->arena);
    return arena_check(&api->arena, err);
}

enum status api_open(struct api *api, const struct component *component, enum object_kind kind,
                     struct error *err)
{
    const struct k8s_settings *settings = component->settings;
    /* A watch may be silent for minutes, so only a ping shows that its server has vanished. */
    struct client_options options = {
        .pick_first = true, .ping_after = 30 * SECOND, .ping_timeout = 15 * SECOND};

    api->kind = kind;
    arena_init(&api->arena, SIZE_MAX, NULL);
    arena_init(&api->request, SIZE_MAX, NULL);
    if (select_objects(api, settings, err) != STATUS_OK ||
        api_access_find(settings, &api->arena, &api->access, err) != STATUS_OK) {
        return err->status;
    }
    api->token.path = api->access.token_file;
    if (api->token.path[0] != '\0' && secret_file_refresh(&api->token, err) != STATUS_OK) {
        return err->status;
    }
    if (upstream_open_url(&api->upstream, component->runtime, component, &api->access.upstream,
                          slice_from_string(api->access.url), options, err) != STATUS_OK) {
        return error_prefix(err, "the API server");
    }
    api->prefix = api->upstream.path;
    slice_strip_suffix(&api->prefix, "/");
    return STATUS_OK;
}

void api_close(struct api *api)
{
    client_call_deinit(&api->call);
    upstream_close(&api->upstream);
    secret_file_deinit(&api->token);
    arena_deinit(&api->request);
    arena_deinit(&api->arena);
}

static enum status get(struct api *api, const struct buffer *target, struct slice accept,
                       int64_t timeout, struct error *err)
{
    struct arena *arena = &api->request;
    struct slice token;

    client_call_deinit(&api->call);
    arena_deinit(arena);
    /* If the file cannot be read just now, the server decides whether the old token still holds. */
    if (buffer_check(target, err) != STATUS_OK ||
        secret_file_value(&api->token, api->access.token, &token, err) != STATUS_OK) {
        return err->status;
    }
    struct slice path = arena_printf(arena, SLICE_FMT SLICE_FMT, SLICE_ARG(api->prefix),
                                     SLICE_ARG(buffer_slice(target)));
    const struct http_header headers[] = {
        HTTP_HEADER("accept", accept),
        HTTP_HEADER("authorization",
                    token.len > 0 ? arena_printf(arena, "Bearer " SLICE_FMT, SLICE_ARG(token))
                                  : token),
    };
    if (!http_header_value_valid(token)) {
        return error_set(err, STATUS_INVALID, "the token has characters that a header cannot hold");
    }
    if (upstream_head(&api->upstream, "GET", path, HTTP_HEADERS(headers), arena,
                      &api->call.request.head, err) != STATUS_OK) {
        return err->status;
    }
    api->call.timeout = timeout;
    buffer_init(&api->call.body, API_MAX_ANSWER, NULL);
    client_send(api->upstream.client, &api->call);
    return STATUS_OK;
}

enum status api_get_system_namespace(struct api *api, struct error *err)
{
    SCOPED_BUFFER(target, MAX_TARGET, NULL);

    buffer_append_string(&target, "/api/v1/namespaces/kube-system");
    return get(api, &target, SLICE(HTTP_JSON_TYPE), REQUEST_TIMEOUT, err);
}

enum status api_list(struct api *api, bool from_cache, unsigned limit, struct slice next,
                     struct error *err)
{
    SCOPED_BUFFER(target, MAX_TARGET, NULL);

    buffer_printf(&target, SLICE_FMT "limit=%u", SLICE_ARG(api->objects), limit);
    if (next.len > 0) {
        buffer_append_string(&target, "&continue=");
        query_escape(next, &target);
    } else if (from_cache) {
        buffer_append_string(&target, "&resourceVersion=0");
    }
    return get(api, &target,
               api->kind == OBJECT_POD ? SLICE(HTTP_JSON_TYPE) : SLICE(ONLY_METADATA("List")),
               REQUEST_TIMEOUT, err);
}

enum status api_watch(struct api *api, struct slice version, struct error *err)
{
    SCOPED_BUFFER(target, MAX_TARGET, NULL);
    int seconds = (int)(WATCH_SECONDS * (1 + random_fraction()));

    buffer_append(&target, api->objects);
    buffer_printf(
        &target, "watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=", seconds);
    query_escape(version, &target);
    return get(api, &target,
               api->kind == OBJECT_POD ? SLICE(HTTP_JSON_TYPE) : SLICE(ONLY_METADATA("")),
               seconds * SECOND + REQUEST_TIMEOUT, err);
}

enum status api_outcome(const struct api *api, struct error *err)
{
    const struct client_call *call = &api->call;
    json_auto_t *refusal = NULL;

    if (call->error.status != STATUS_OK || call->status == 200) {
        *err = call->error;
        return err->status;
    }
    struct slice message = json_load(buffer_slice(&call->body), MIB, &refusal, err) == STATUS_OK
                               ? json_text(refusal, "message")
                               : slice_from_string(http_status_text(call->status));

    return error_set(err, STATUS_UNAVAILABLE, "HTTP %d: " SLICE_FMT, call->status,
                     SLICE_ARG(message));
}
