#include "upstream/otlp_client.h"

#include <stdio.h>
#include <stdlib.h>

#include "http/grpc.h"
#include "telemetry/clock.h"
#include "upstream/otlp_response.h"

enum { MAX_REDIRECTS = 10 };

struct transfer {
    struct client_call call;
    struct otlp_target *target;
    struct attempt *attempt;
    struct arena arena;
    int64_t deadline; /* 0 for none. */
    uint8_t prefix[GRPC_PREFIX_LEN];
    struct upstream *upstream; /* The target's, or `redirected`. */
    struct slice path;
    struct upstream redirected;
    struct upstream_settings redirect_settings;
    int redirects;
};

static void transfer_free(struct transfer *transfer)
{
    client_call_deinit(&transfer->call);
    upstream_close(&transfer->redirected);
    arena_deinit(&transfer->arena);
    free(transfer);
}

static void finish(struct transfer *transfer, const struct send_result *result)
{
    struct attempt *attempt = transfer->attempt;

    transfer_free(transfer);
    attempt->finish(attempt, result);
}

static struct slice http_type(const struct format_type *format)
{
    if (format == &pyroscope_push_format) {
        return SLICE(CONNECT_PROTOBUF_TYPE);
    }
    return format == &json_format ? SLICE(HTTP_JSON_TYPE) : SLICE(HTTP_PROTOBUF_TYPE);
}

static enum status write_head(struct transfer *transfer, int64_t timeout, struct error *err)
{
    const struct attempt *attempt = transfer->attempt;
    const struct record *record = attempt->record;
    bool grpc = transfer->target->grpc;
    bool compressed = record->compression != COMPRESSION_NONE;
    const char *encoding =
        compressed ? compression_name(grpc ? DIALECT_GRPC : DIALECT_HTTP, record->compression) : "";
    bool traced = tracing_propagates() && span_context_valid(&attempt->trace.context);
    char parent[TRACEPARENT_SIZE];
    char limit[GRPC_TIMEOUT_SIZE];
    const struct http_header headers[] = {
        HTTP_HEADER("content-type", grpc ? SLICE(GRPC_CONTENT_TYPE) : http_type(record->format)),
        {.name = grpc ? SLICE("grpc-encoding") : SLICE("content-encoding"),
         .value = slice_from_string(encoding)},
        HTTP_HEADER("te", grpc ? SLICE("trailers") : SLICE("")),
        HTTP_HEADER("grpc-timeout",
                    grpc && timeout > 0
                        ? arena_copy(&transfer->arena, grpc_timeout_format(timeout, limit))
                        : SLICE("")),
        HTTP_HEADER(OTLP_VERSION_HEADER,
                    record->signal == SIGNAL_PROFILES && record->format->is_otlp ? SLICE("1")
                                                                                 : SLICE("")),
        HTTP_HEADER("traceparent",
                    traced ? arena_copy(&transfer->arena,
                                        traceparent_format(&attempt->trace.context, parent))
                           : SLICE("")),
        HTTP_HEADER("tracestate", traced ? attempt->trace.state : SLICE("")),
    };

    return upstream_head_for(transfer->upstream, attempt->tenant, "POST", transfer->path,
                             HTTP_HEADERS(headers), &transfer->arena, &transfer->call.request.head,
                             err);
}

static void on_response(struct client_call *call);

static enum status start_call(struct transfer *transfer, struct error *err)
{
    const struct record *record = transfer->attempt->record;
    struct client_call *call = &transfer->call;

    *call = (struct client_call){
        .request.blob = record->body,
        .timeout = transfer->deadline != 0 ? MAX(transfer->deadline - clock_steady(), 1) : 0,
        .done = on_response};
    buffer_init(&call->body, OTLP_MAX_REPLY, NULL);
    if (transfer->target->grpc) {
        grpc_prefix_write(record->compression != COMPRESSION_NONE,
                          (uint32_t)record->body->bytes.len, transfer->prefix);
        call->request.body = slice_of(transfer->prefix, sizeof transfer->prefix);
    }
    if (write_head(transfer, call->timeout, err) != STATUS_OK) {
        return err->status;
    }
    client_send(transfer->upstream->client, call);
    return STATUS_OK;
}

/* Points the transfer's `upstream` and `path` at the location of a redirect. */
static enum status redirect_to(struct transfer *transfer, struct slice location, struct error *err)
{
    struct upstream *configured = &transfer->target->upstream;
    bool was_secure = transfer->upstream->tls != NULL;
    struct slice folder;
    struct slice file;
    struct url url;

    if (slice_starts_with(location, "//")) {
        location = arena_printf(&transfer->arena, SLICE_FMT ":" SLICE_FMT,
                                SLICE_ARG(transfer->upstream->scheme), SLICE_ARG(location));
    }
    if (slice_starts_with(location, "/") || !slice_contains(location, "://")) {
        slice_cut_last(transfer->path, '/', &folder, &file);
        transfer->path = slice_starts_with(location, "/")
                             ? location
                             : arena_printf(&transfer->arena, SLICE_FMT "/" SLICE_FMT,
                                            SLICE_ARG(folder), SLICE_ARG(location));
        return memchr(location.data, ' ', location.len) == NULL
                   ? STATUS_OK
                   : error_set(err, STATUS_INVALID, "its path has a space");
    }
    if (url_parse(location, &url, err) != STATUS_OK) {
        return err->status;
    }
    bool secure = slice_is_nocase(url.scheme, "https");
    if (was_secure && !secure) {
        return error_set(err, STATUS_INVALID, "it leads from TLS to clear text");
    }
    transfer->path =
        arena_printf(&transfer->arena, SLICE_FMT SLICE_FMT,
                     SLICE_ARG(url.path.len > 0 ? url.path : SLICE("/")), SLICE_ARG(url.query));
    upstream_close(&transfer->redirected);
    transfer->upstream = configured;
    if (secure == (configured->tls != NULL) && address_equal(&url.address, &configured->address)) {
        return STATUS_OK;
    }
    struct tls_settings *tls = &transfer->redirect_settings.tls.common;
    transfer->redirect_settings = (struct upstream_settings){
        .tls = configured->settings->tls, .proxy_url = configured->settings->proxy_url};
    transfer->redirect_settings.tls.server_name_override = tls->cert_file = tls->cert_pem =
        tls->key_file = tls->key_pem = "";
    transfer->upstream = &transfer->redirected;
    return upstream_open_url(&transfer->redirected, configured->runtime, NULL,
                             &transfer->redirect_settings, location, (struct client_options){0},
                             err);
}

/* A redirect that cannot be followed says nothing about the data, so the data is kept. */
static void follow_redirect(struct transfer *transfer)
{
    struct slice location =
        arena_copy(&transfer->arena, http_header_value(transfer->call.headers, "location"));
    struct send_result result = {
        .kind = SEND_PAUSE, .grpc_code = GRPC_UNAVAILABLE, .http_status = transfer->call.status};
    struct error err;

    client_call_deinit(&transfer->call);
    if (location.len == 0 || transfer->redirects++ == MAX_REDIRECTS) {
        error_format(&err, STATUS_INVALID,
                     location.len == 0 ? "it has no location" : "it is the eleventh in a row");
    } else if (redirect_to(transfer, location, &err) == STATUS_OK &&
               start_call(transfer, &err) == STATUS_OK) {
        return;
    }
    snprintf(result.message, sizeof result.message, "HTTP %d: cannot follow the redirect: %.400s",
             result.http_status, err.message);
    finish(transfer, &result);
}

static void on_response(struct client_call *call)
{
    struct transfer *transfer = CONTAINER_OF(call, struct transfer, call);
    struct send_result result;

    if (transfer->target->grpc) {
        otlp_classify_grpc(call, clock_wall(), &result);
    } else if (call->status != 307 && call->status != 308) {
        otlp_classify_http(call, clock_wall(), &result);
    } else {
        follow_redirect(transfer);
        return;
    }
    /* A sender that waits is told to try again, since there will be a new credential. */
    if (result.grpc_code == GRPC_UNAUTHENTICATED &&
        upstream_renew_credential(transfer->upstream, call)) {
        result.grpc_code = GRPC_UNAVAILABLE;
    }
    if (result.message[0] != '\0') {
        upstream_hide_secrets(&transfer->target->upstream, transfer->attempt->tenant,
                              result.message);
    }
    finish(transfer, &result);
}

void otlp_send(struct otlp_target *target, struct attempt *attempt)
{
    struct transfer *transfer = attempt->transfer = calloc(1, sizeof *transfer);
    int64_t deadline = target->timeout > 0 ? clock_steady() + target->timeout : 0;
    struct error err;

    error_memory(&err, STATUS_NO_MEMORY);
    if (transfer != NULL) {
        transfer->target = target;
        transfer->attempt = attempt;
        transfer->deadline =
            deadline == 0 || (attempt->deadline != 0 && attempt->deadline < deadline)
                ? attempt->deadline
                : deadline;
        transfer->upstream = &target->upstream;
        transfer->path = target->grpc
                             ? slice_from_string(signals[attempt->record->signal].grpc_path)
                             : target->upstream.path;
        arena_init(&transfer->arena, SIZE_MAX, NULL);
        if (start_call(transfer, &err) == STATUS_OK) {
            return;
        }
        transfer_free(transfer);
    }
    attempt->transfer = NULL;
    attempt_fail_soon(attempt, target->upstream.runtime->loop, &err);
}

void otlp_cancel(struct attempt *attempt)
{
    timer_stop(&attempt->failing);
    if (attempt->transfer != NULL) {
        transfer_free(attempt->transfer);
    }
}
