#include "symbols/debuginfod.h"

#include <stdlib.h>
#include <unistd.h>

#include "os/file.h"
#include "telemetry/clock.h"

/* A server may have to unpack a whole package before it sends the first byte. */
#define MAX_SILENCE (30 * SECOND)
#define MAX_ERROR_BODY (1 * MIB)

enum { SLOTS = 8, MAX_REDIRECTS = 5 };

struct debuginfod_server {
    struct upstream upstream;
    int64_t paused_until;
    struct error failure; /* Why it is paused. */
};

enum status debuginfod_open(struct debuginfod *debuginfod, const struct symbols_settings *settings,
                            const struct cache *cache, struct runtime *runtime,
                            const struct component *component, struct error *err)
{
    const struct debuginfod_settings *servers = settings->servers.at;

    *debuginfod = (struct debuginfod){
        .settings = settings,
        .cache = cache,
        .runtime = runtime,
        .servers = calloc(settings->servers.len + 1, sizeof *debuginfod->servers)};
    list_init(&debuginfod->waiting);
    if (debuginfod->servers == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    for (uint32_t i = 0; i < settings->servers.len; i++) {
        if (upstream_open_url(&debuginfod->servers[i].upstream, runtime, component,
                              &servers[i].upstream, slice_from_string(servers[i].endpoint),
                              (struct client_options){.idle_timeout = MAX_SILENCE},
                              err) != STATUS_OK) {
            return err->status;
        }
    }
    return STATUS_OK;
}

void debuginfod_close(struct debuginfod *debuginfod)
{
    for (uint32_t i = 0; debuginfod->servers != NULL && i < debuginfod->settings->servers.len;
         i++) {
        upstream_close(&debuginfod->servers[i].upstream);
    }
    free(debuginfod->servers);
}

static struct debuginfod_server *server_of(const struct download *download)
{
    return &download->debuginfod->servers[download->server];
}

static void end_call(struct download *download)
{
    timer_stop(&download->timer);
    client_call_deinit(&download->call);
    upstream_close(&download->elsewhere);
}

static void drop_file(struct download *download)
{
    file_close(&download->fd);
    download->fd = -1;
    download->debuginfod->bytes -= download->size;
    download->charged -= download->size;
    download->size = 0;
}

/* `why` is NULL if the server does not have the file. The timer then asks the next one. */
static void pass_over_server(struct download *download, const struct error *why)
{
    const struct upstream *upstream = &server_of(download)->upstream;

    if (why != NULL) {
        download->error = *why;
        upstream_hide_secrets(upstream, SLICE(""), download->error.message);
        error_prefix(&download->error, SLICE_FMT, SLICE_ARG(upstream->authority));
    }
    end_call(download);
    drop_file(download);
    download->server++;
    timer_start(&download->timer, 0);
}

/* A server that has sent nothing at all would fail the other files as well, and as slowly. */
static void fail_call(struct download *download, const char *message)
{
    struct debuginfod_server *server = server_of(download);

    error_format(&server->failure, STATUS_UNAVAILABLE, "%s", message);
    if (download->call.status == 0 && download->redirects == 0) {
        server->paused_until = clock_steady() + DEBUGINFOD_PAUSE;
    }
    pass_over_server(download, &server->failure);
}

static enum status store(struct download *download, struct slice bytes, struct error *err)
{
    struct debuginfod *debuginfod = download->debuginfod;
    uint64_t limit = (uint64_t)debuginfod->settings->max_download_mib * MIB;
    uint64_t stated = 0;
    struct cache_draft draft;

    if (download->size + bytes.len > limit ||
        (slice_to_u64(http_header_value(download->call.headers, "content-length"), &stated) &&
         stated > limit)) {
        return error_set(err, STATUS_TOO_LARGE, "the file is larger than %zu MiB", limit / MIB);
    }
    if (debuginfod->bytes + bytes.len > 2 * limit) {
        return error_set(err, STATUS_UNAVAILABLE, "other downloads take up the room");
    }
    if (download->fd < 0) {
        if (cache_begin(debuginfod->cache, &draft, err) != STATUS_OK) {
            return err->status;
        }
        unlink(draft.path);
        download->fd = draft.fd;
    }
    download->size += bytes.len;
    download->charged += bytes.len;
    debuginfod->bytes += bytes.len;
    return file_write_fd(download->fd, bytes, err);
}

static bool on_data(struct client_call *call, struct slice bytes)
{
    struct download *download = CONTAINER_OF(call, struct download, call);

    timer_start(&download->timer, MAX_SILENCE);
    return store(download, bytes, &download->refusal) == STATUS_OK;
}

static void on_answer(struct client_call *call);

static void send_request(struct download *download, struct upstream *upstream, struct slice path)
{
    struct client_call *call = &download->call;
    struct error err;

    *call = (struct client_call){.timeout = download->debuginfod->settings->download_timeout,
                                 .done = on_answer,
                                 .data = on_data};
    buffer_init(&call->body, MAX_ERROR_BODY, NULL);
    download->refusal.status = STATUS_OK;
    if (upstream_head(upstream, "GET", path, (struct http_headers){0}, &download->arena,
                      &call->request.head, &err) != STATUS_OK) {
        pass_over_server(download, &err);
        return;
    }
    client_send(upstream->client, call);
    timer_start(&download->timer, MAX_SILENCE);
}

/* Another origin gets none of the configured headers and credentials. */
static enum status open_elsewhere(struct download *download, struct slice url, struct error *err)
{
    const struct upstream *server = &server_of(download)->upstream;

    download->anonymous = *server->settings;
    download->anonymous.headers.len = 0;
    download->anonymous.tls.server_name_override = "";
    if (upstream_open_url(&download->elsewhere, download->debuginfod->runtime, NULL,
                          &download->anonymous, url, (struct client_options){0},
                          err) != STATUS_OK) {
        return error_set(err, STATUS_UNAVAILABLE, "it redirects to a URL that cannot be used");
    }
    return server->tls != NULL && download->elsewhere.tls == NULL
               ? error_set(err, STATUS_UNAVAILABLE, "it redirects from https to http")
               : STATUS_OK;
}

static void follow_redirect(struct download *download)
{
    struct upstream *server = &server_of(download)->upstream;
    const struct upstream *from =
        download->elsewhere.client != NULL ? &download->elsewhere : server;
    struct slice location = http_header_value(download->call.headers, "location");
    struct slice url =
        slice_starts_with(location, "/")
            ? arena_printf(&download->arena, SLICE_FMT "://" SLICE_FMT SLICE_FMT,
                           SLICE_ARG(from->scheme), SLICE_ARG(from->authority), SLICE_ARG(location))
            : arena_copy(&download->arena, location);
    struct upstream *to = &download->elsewhere;
    struct error err;

    end_call(download);
    enum status status = ++download->redirects <= MAX_REDIRECTS
                             ? open_elsewhere(download, url, &err)
                             : error_set(&err, STATUS_UNAVAILABLE, "it redirects too often");
    if (status != STATUS_OK) {
        pass_over_server(download, &err);
        return;
    }
    bool is_same_origin =
        slice_equal(to->scheme, server->scheme) && address_equal(&to->address, &server->address);

    send_request(download, is_same_origin ? server : to, to->path);
}

static bool is_redirect(int status)
{
    return (status >= 301 && status <= 303) || status == 307 || status == 308;
}

static void on_answer(struct client_call *call)
{
    struct download *download = CONTAINER_OF(call, struct download, call);
    struct error err;

    if (call->status == 401) {
        upstream_renew_credential(&server_of(download)->upstream, call);
    }
    if (download->refusal.status != STATUS_OK) {
        pass_over_server(download, &download->refusal);
    } else if (call->error.status != STATUS_OK) {
        fail_call(download, call->error.message);
    } else if (is_redirect(call->status)) {
        follow_redirect(download);
    } else if (call->status == 404) {
        pass_over_server(download, NULL);
    } else if (call->status != 200) {
        error_format(&err, STATUS_UNAVAILABLE, "it answered with %d", call->status);
        pass_over_server(download, &err);
    } else if (download->fd < 0) {
        error_format(&err, STATUS_MALFORMED, "the file is empty");
        pass_over_server(download, &err);
    } else {
        end_call(download);
        download->done(download);
    }
}

static void ask_server(struct download *download)
{
    struct debuginfod_server *server = server_of(download);
    struct slice base = slice_before(server->upstream.path, '?');
    struct slice query = slice_after(server->upstream.path, '?');

    if (clock_steady() < server->paused_until) {
        pass_over_server(download, &server->failure);
        return;
    }
    slice_strip_suffix(&base, "/");
    download->redirects = 0;
    send_request(download, &server->upstream,
                 arena_printf(&download->arena, SLICE_FMT "/buildid/%s/%s%s" SLICE_FMT,
                              SLICE_ARG(base), download->build_id, download->kind,
                              query.len > 0 ? "?" : "", SLICE_ARG(query)));
}

/* During a call the timer watches for silence. Between calls it starts the next. */
static void on_timer(void *context)
{
    struct download *download = context;

    if (download->call.client != NULL) {
        fail_call(download, "it sent nothing for 30 s");
    } else if (download->server < download->debuginfod->settings->servers.len) {
        ask_server(download);
    } else {
        download->done(download);
    }
}

void download_init(struct download *download, struct debuginfod *debuginfod,
                   void (*done)(struct download *download))
{
    *download = (struct download){.done = done, .fd = -1, .debuginfod = debuginfod};
    list_init(&download->link);
    timer_init(&download->timer, debuginfod->runtime->loop, on_timer, download);
    arena_init(&download->arena, SIZE_MAX, NULL);
}

static void take_slot(struct download *download)
{
    download->debuginfod->slots_taken += !download->has_slot;
    download->has_slot = true;
    timer_start(&download->timer, 0);
}

void download_start(struct download *download, const char *build_id, const char *kind)
{
    download->build_id = build_id;
    download->kind = kind;
    download->server = 0;
    download->fd = -1;
    download->size = 0;
    download->error.status = STATUS_OK;
    if (download->has_slot || download->debuginfod->slots_taken < SLOTS) {
        take_slot(download);
    } else {
        list_append(&download->debuginfod->waiting, &download->link);
    }
}

void download_deinit(struct download *download)
{
    struct debuginfod *debuginfod = download->debuginfod;

    end_call(download);
    drop_file(download);
    arena_deinit(&download->arena);
    list_remove(&download->link);
    debuginfod->bytes -= download->charged;
    debuginfod->slots_taken -= download->has_slot;
    if (download->has_slot && !list_empty(&debuginfod->waiting)) {
        take_slot(CONTAINER_OF(list_pop(&debuginfod->waiting), struct download, link));
    }
}
