#include "processor/k8sattributes/watcher.h"

#include <stdlib.h>

#include "base/backoff.h"
#include "processor/k8sattributes/api.h"
#include "processor/k8sattributes/pod_parse.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

/* A page is parsed on the loop, so it is kept small. */
enum { PAGE_SIZE = 100, IDENTIFIER_SIZE = 128 };

#define MAX_EVENT (4 * MIB)
#define MAX_TREE (16 * API_MAX_ANSWER)
#define TICK SECOND

static const struct backoff_settings pauses = {.initial_interval = 200 * MILLISECOND,
                                               .multiplier = 2,
                                               .randomization_factor = 0.5,
                                               .max_interval = 20 * SECOND};

static const struct metric_family pods_known = {
    .name = "profrelay_k8s_pods",
    .help = "Pods that are known, deleted ones in their grace period included.",
    .type = METRIC_GAUGE,
    .labels = {"processor"}};
static const struct metric_family watch_open = {.name = "profrelay_k8s_watching",
                                                .help = "1 while a watch on pods is open.",
                                                .type = METRIC_GAUGE,
                                                .labels = {"processor"}};
static const struct metric_family lists_done = {.name = "profrelay_k8s_lists_total",
                                                .help = "Complete lists of pods.",
                                                .type = METRIC_COUNTER,
                                                .labels = {"processor"}};
static const struct metric_family api_failures = {.name = "profrelay_k8s_api_failures_total",
                                                  .help = "Requests to the API server that failed.",
                                                  .type = METRIC_COUNTER,
                                                  .labels = {"processor"}};
static const struct metric_family left_out = {
    .name = "profrelay_k8s_left_out_total",
    .help = "Updates of objects, and fields of them, that were unreadable or beyond a limit.",
    .type = METRIC_COUNTER,
    .labels = {"processor", "what"}};

struct watcher {
    const struct component *component;
    const struct k8s_settings *settings;
    enum object_kind kind;
    struct object_store *store;
    struct api api;
    struct timer pause, tick;
    struct backoff backoff;
    unsigned page_size;
    char cluster_uid[IDENTIFIER_SIZE];
    char version[IDENTIFIER_SIZE]; /* Where a watch resumes; empty if a list must come first. */
    struct buffer line;            /* The start of an event. */
    struct error stream_error;     /* Why we ended the watch. */
    struct error failure;          /* The latest since a watch was open, or STATUS_OK. */
    bool expired, has_listed;
};

static struct watcher *owner_of(struct client_call *call)
{
    return CONTAINER_OF(call, struct watcher, api.call);
}

static void resume_later(struct watcher *watcher)
{
    client_call_deinit(&watcher->api.call);
    timer_start(&watcher->pause, backoff_next(&watcher->backoff, &pauses, random_fraction()));
}

static void fail(struct watcher *watcher, const struct error *err)
{
    metric_add(METRIC(&api_failures, watcher->component->id), 1);
    watcher->failure = *err;
    if (watcher->kind == OBJECT_POD) {
        log_warn(&watcher->component->log, "Cannot follow the pods; the known ones stay in use.",
                 LOG_STRING("error", err->message));
    } else {
        log_warn(&watcher->component->log,
                 "Cannot follow a kind of object; the known ones stay in use.",
                 LOG_STRING("kind", object_kinds[watcher->kind].plural),
                 LOG_STRING("error", err->message));
    }
    resume_later(watcher);
}

/* An object that cannot be kept costs only itself. */
static void take_object(struct watcher *watcher, const json_t *json)
{
    const char *id = watcher->component->id;
    struct parsed_object parsed;
    SCOPED_ARENA(arena, API_MAX_ANSWER, NULL);
    struct error err;

    enum status status =
        watcher->kind == OBJECT_POD
            ? pod_parse(json, watcher->settings, slice_from_string(watcher->cluster_uid), &arena,
                        &parsed, &err)
            : object_parse(json, watcher->kind, watcher->settings, &arena, &parsed, &err);
    if (status == STATUS_OK && !store_put(watcher->store, &parsed.object)) {
        status = error_set(&err, STATUS_TOO_LARGE, "no room within %zu MiB; narrow the filter",
                           STORE_MAX_BYTES / MIB);
    }
    if (status != STATUS_OK) {
        metric_add(METRIC(&left_out, id, object_kind_names[watcher->kind]), 1);
        log_warn(&watcher->component->log, "An object is left out.",
                 LOG_STRING("error", err.message),
                 LOG_SLICE(object_kind_names[watcher->kind],
                           json_text(json_object_get(json, "metadata"), "name")));
    } else if (parsed.left_out > 0) {
        metric_add(METRIC(&left_out, id, "field"), parsed.left_out);
    }
}

static enum status take_version(struct watcher *watcher, const json_t *metadata, struct error *err)
{
    struct slice version = json_text(metadata, "resourceVersion");

    if (version.len == 0 || !slice_to_string(version, watcher->version, sizeof watcher->version)) {
        watcher->version[0] = '\0';
        return error_set(err, STATUS_MALFORMED, "the answer has no usable resourceVersion");
    }
    return STATUS_OK;
}

static enum status take_event(struct watcher *watcher, const json_t *event, struct error *err)
{
    const json_t *object = json_object_get(event, "object");
    const json_t *metadata = json_object_get(object, "metadata");
    struct slice type = json_text(event, "type");

    if (slice_is(type, "ERROR")) {
        watcher->expired = json_integer_value(json_object_get(object, "code")) == 410;
        return error_set(err, STATUS_UNAVAILABLE, "the watch ended with: " SLICE_FMT,
                         SLICE_ARG(json_text(object, "message")));
    }
    if (slice_is(type, "ADDED") || slice_is(type, "MODIFIED")) {
        take_object(watcher, object);
    } else if (slice_is(type, "DELETED")) {
        store_delete(watcher->store, json_text(metadata, "uid"), clock_steady());
    }
    return take_version(watcher, metadata, err);
}

static enum status take_line(struct watcher *watcher, struct error *err)
{
    struct slice line = slice_trim(buffer_slice(&watcher->line));
    json_auto_t *event = NULL;

    if (line.len == 0) {
        return STATUS_OK;
    }
    return json_load(line, MAX_TREE, &event, err) == STATUS_OK ? take_event(watcher, event, err)
                                                               : err->status;
}

/* One event a line. */
static bool on_watch_data(struct client_call *call, struct slice bytes)
{
    struct watcher *watcher = owner_of(call);

    while (bytes.len > 0) {
        struct slice part;
        struct slice rest = {0};
        bool complete = slice_cut(bytes, '\n', &part, &rest);

        buffer_append(&watcher->line, part);
        if (watcher->line.failure != STATUS_OK) {
            error_format(&watcher->stream_error, STATUS_TOO_LARGE,
                         "an event does not fit into %zu MiB", MAX_EVENT / MIB);
            return false;
        }
        if (complete && take_line(watcher, &watcher->stream_error) != STATUS_OK) {
            return false;
        }
        if (complete) {
            buffer_deinit(&watcher->line);
        }
        bytes = rest;
    }
    return true;
}

static void on_watch_done(struct client_call *call)
{
    struct watcher *watcher = owner_of(call);
    struct error err = watcher->stream_error;
    bool expired = watcher->expired || call->status == 410;

    buffer_deinit(&watcher->line);
    /* 504 is also what a server says of a version from before its data was restored. */
    if (err.status != STATUS_OK || expired || call->status == 400 || call->status == 504) {
        watcher->version[0] = '\0';
    }
    /* Only a watch that has lasted proves the server well: one that ends at once must not spin. */
    if (call->status == 200 && clock_steady() - call->began > TICK) {
        watcher->backoff = (struct backoff){0};
    }
    if (expired || (err.status == STATUS_OK && api_outcome(&watcher->api, &err) == STATUS_OK)) {
        resume_later(watcher);
    } else {
        fail(watcher, &err);
    }
}

static enum status watch(struct watcher *watcher, struct error *err)
{
    enum status status = api_watch(&watcher->api, slice_from_string(watcher->version), err);

    watcher->stream_error.status = STATUS_OK;
    watcher->expired = false;
    watcher->api.call.data = on_watch_data;
    watcher->api.call.done = on_watch_done;
    return status;
}

static void on_page(struct client_call *call);

static enum status ask_for_page(struct watcher *watcher, struct slice next, struct error *err)
{
    /* A later list must not go back in time, and one that was too large needs its pages. */
    bool from_cache = !watcher->has_listed && watcher->page_size == PAGE_SIZE;
    enum status status = api_list(&watcher->api, from_cache, watcher->page_size, next, err);

    if (next.len == 0) {
        store_begin_list(watcher->store);
    }
    watcher->api.call.done = on_page;
    return status;
}

static enum status take_page(struct watcher *watcher, const json_t *page, struct error *err)
{
    const json_t *items = json_object_get(page, "items");
    const json_t *metadata = json_object_get(page, "metadata");
    struct slice next = json_text(metadata, "continue");
    struct slice kind = json_text(page, "kind");

    if (!slice_strip_suffix(&kind, "List") || !(slice_is(kind, object_kinds[watcher->kind].kind) ||
                                                slice_is(kind, "PartialObjectMetadata"))) {
        return error_set(err, STATUS_MALFORMED, "the answer is not a list of %s",
                         object_kinds[watcher->kind].plural);
    }
    for (size_t i = 0; i < json_array_size(items); i++) {
        take_object(watcher, json_array_get(items, i));
    }
    if (next.len > 0) {
        return ask_for_page(watcher, next, err);
    }
    if (take_version(watcher, metadata, err) != STATUS_OK) {
        return err->status;
    }
    store_end_list(watcher->store, clock_steady());
    watcher->has_listed = true;
    if (watcher->kind == OBJECT_POD) {
        metric_add(METRIC(&lists_done, watcher->component->id), 1);
        log_info(&watcher->component->log, "Listed the pods.",
                 LOG_INT("known", store_count(watcher->store)));
    }
    return watch(watcher, err);
}

static enum status read_answer(const struct watcher *watcher, json_t **answer, struct error *err)
{
    return api_outcome(&watcher->api, err) == STATUS_OK
               ? json_load(buffer_slice(&watcher->api.call.body), MAX_TREE, answer, err)
               : err->status;
}

/* After any failure, an expired `continue` included, the list starts over. */
static void on_page(struct client_call *call)
{
    struct watcher *watcher = owner_of(call);
    json_auto_t *page = NULL;
    struct error err;

    if (read_answer(watcher, &page, &err) != STATUS_OK ||
        take_page(watcher, page, &err) != STATUS_OK) {
        if (err.status == STATUS_TOO_LARGE) {
            watcher->page_size = MAX(watcher->page_size / 4, 1);
        }
        fail(watcher, &err);
    }
}

/* By convention, a cluster's uid is that of its namespace kube-system. */
static void on_system_namespace(struct client_call *call)
{
    struct watcher *watcher = owner_of(call);
    json_auto_t *namespace = NULL;
    struct error err;

    enum status status = read_answer(watcher, &namespace, &err);
    if (status == STATUS_OK) {
        slice_to_string(json_text(json_object_get(namespace, "metadata"), "uid"),
                        watcher->cluster_uid, sizeof watcher->cluster_uid);
    } else if (call->status == 403 || call->status == 404) {
        log_warn(&watcher->component->log, "Going on without " KEY_K8S_CLUSTER_UID ".",
                 LOG_STRING("error", err.message));
        status = STATUS_OK;
    }
    if (status != STATUS_OK || ask_for_page(watcher, SLICE(""), &err) != STATUS_OK) {
        fail(watcher, &err);
    }
}

static void resume(void *context)
{
    struct watcher *watcher = context;
    struct error err;
    enum status status;

    if (watcher->version[0] != '\0') {
        status = watch(watcher, &err);
    } else if (watcher->kind == OBJECT_POD && watcher->cluster_uid[0] == '\0' &&
               k8s_extracts(watcher->settings, SLICE(KEY_K8S_CLUSTER_UID))) {
        status = api_get_system_namespace(&watcher->api, &err);
        watcher->api.call.done = on_system_namespace;
    } else {
        status = ask_for_page(watcher, SLICE(""), &err);
    }
    if (status != STATUS_OK) {
        fail(watcher, &err);
    }
}

static void on_tick(void *context)
{
    struct watcher *watcher = context;
    const struct client_call *call = &watcher->api.call;
    const char *id = watcher->component->id;
    bool is_watching = call->data != NULL && call->status == 200;

    if (is_watching) {
        watcher->failure.status = STATUS_OK;
    }
    store_expire(watcher->store, clock_steady() - watcher->settings->pod_delete_grace_period);
    if (watcher->kind == OBJECT_POD) {
        metric_set(METRIC(&pods_known, id), (int64_t)store_count(watcher->store));
        metric_set(METRIC(&watch_open, id), is_watching);
    }
    timer_start(&watcher->tick, TICK);
}

enum status watcher_new(const struct component *component, enum object_kind kind,
                        struct object_store *store, struct watcher **watcher, struct error *err)
{
    struct watcher *made = calloc(1, sizeof *made);

    *watcher = made;
    if (made == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    made->component = component;
    made->settings = component->settings;
    made->kind = kind;
    made->store = store;
    made->page_size = PAGE_SIZE;
    buffer_init(&made->line, MAX_EVENT, NULL);
    timer_init(&made->pause, component->runtime->loop, resume, made);
    timer_init(&made->tick, component->runtime->loop, on_tick, made);
    return api_open(&made->api, component, kind, err);
}

void watcher_start(struct watcher *watcher)
{
    const char *id = watcher->component->id;

    METRIC_DECLARE(&lists_done, id);
    METRIC_DECLARE(&api_failures, id);
    METRIC_DECLARE(&left_out, id, object_kind_names[watcher->kind]);
    METRIC_DECLARE(&left_out, id, "field");
    if (!timer_running(&watcher->tick)) {
        on_tick(watcher);
        resume(watcher);
    }
}

bool watcher_has_listed(const struct watcher *watcher)
{
    return watcher->has_listed;
}

enum status watcher_check(const struct watcher *watcher, struct error *err)
{
    if (watcher->failure.status == STATUS_OK) {
        return STATUS_OK;
    }
    *err = watcher->failure;
    return error_prefix(err, "cannot follow the %s", object_kinds[watcher->kind].plural);
}

void watcher_free(struct watcher *watcher)
{
    if (watcher != NULL) {
        if (watcher->kind == OBJECT_POD && timer_running(&watcher->tick)) {
            metric_hide(METRIC(&pods_known, watcher->component->id));
            metric_hide(METRIC(&watch_open, watcher->component->id));
        }
        timer_stop(&watcher->pause);
        timer_stop(&watcher->tick);
        api_close(&watcher->api);
        buffer_deinit(&watcher->line);
        free(watcher);
    }
}
