#include "receiver/upload.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/utf8.h"
#include "telemetry/clock.h"

/* The Collector's words. */
#define MEMORY_REFUSAL "data refused due to high memory usage"

enum { MAX_USER_AGENT = 200 };

/* The requests whose bodies are being read, oldest first. All receivers share the memory. */
static struct list uploads = {.prev = &uploads, .next = &uploads};

static const char *span_name(struct upload *upload)
{
    if (upload->path == NULL) {
        return "POST";
    }
    return upload->grpc ? upload->path + 1 : arena_format(&upload->arena, "POST %s", upload->path);
}

static void upload_free(struct upload *upload, int status, enum grpc_code code, const char *error)
{
    bool grpc = upload->grpc;

    span_end(&upload->span,
             ((struct span_ending){.kind = SPAN_SERVER, .name = span_name(upload), .error = error}),
             LOG_STRING("receiver", upload->port->port.component->id),
             LOG_SLICE("client.address", upload->sender.host),
             LOG_STRING("rpc.system.name", grpc ? "grpc" : NULL),
             grpc ? LOG_STRING("rpc.response.status_code", grpc_code_name(code))
                  : LOG_INT("http.response.status_code", status),
             LOG_INT("bytes", upload->received));
    if (upload->job != NULL) {
        job_abandon(upload->job);
    }
    list_remove(&upload->link);
    timer_stop(&upload->deadline);
    arena_deinit(&upload->arena);
    free(upload);
}

void upload_respond(struct upload *upload, const struct http_message *response, enum grpc_code code,
                    const char *error)
{
    server_exchange_respond(upload->exchange, response);
    upload_free(upload, response->head.status, code, error);
}

void upload_reset(void *owner)
{
    upload_free(owner, 0, GRPC_CANCELLED, "the sender left, or was too slow");
}

void upload_refuse(struct upload *upload, enum status status, enum grpc_code grpc_code,
                   const char *format, ...)
{
    struct error why = {.status = status};
    struct job_result result;
    va_list args;

    va_start(args, format);
    vsnprintf(why.message, sizeof why.message, format, args);
    va_end(args);
    job_refuse(upload->port->port.component, &upload->sender, &why, &result);
    result.grpc_code = (int)grpc_code;
    result.retryable |= status == STATUS_TIMEOUT;
    upload->reply(upload, &result);
}

/* Frees memory: an upload holds as much as it has announced or sent, however slow it is. */
static void refuse_slow_uploads(void)
{
    int64_t now = clock_steady();

    LIST_FOR_EACH (member, &uploads) {
        struct upload *upload = CONTAINER_OF(member, struct upload, link);
        int64_t age = now - upload->began;

        if (age < UPLOAD_GRACE) {
            return;
        }
        if (upload_is_slow(upload->received, age)) {
            upload_refuse(upload, STATUS_NO_MEMORY, GRPC_OK,
                          MEMORY_REFUSAL ": the upload is too slow for the memory that it holds");
        }
    }
}

bool upload_check_body(struct upload *upload)
{
    const struct buffer *body = job_body(upload->job);
    enum status failure =
        body->failure != STATUS_OK ? body->failure : job_arena(upload->job)->failure;

    if (failure == STATUS_TOO_LARGE) {
        upload_refuse(upload, failure, GRPC_OK,
                      "the request is larger than max: the receiver takes %zu bytes, and at most "
                      "half the memory limit",
                      body->limit);
    } else if (failure != STATUS_OK) {
        upload_refuse(upload, STATUS_NO_MEMORY, GRPC_OK, MEMORY_REFUSAL);
        refuse_slow_uploads();
    }
    return failure == STATUS_OK;
}

/* Two parents, or one that is invalid, start a new trace. Lines of `tracestate` are joined. */
static struct trace read_trace(const struct http_head *head, struct arena *arena)
{
    struct trace trace = {0};

    if (!tracing_propagates() || http_header_count(head->headers, "traceparent") != 1 ||
        !traceparent_parse(http_header_value(head->headers, "traceparent"), &trace.context)) {
        return (struct trace){0};
    }
    for (size_t i = 0; i < head->headers.len && trace.state.len <= TRACESTATE_MAX_LEN; i++) {
        if (slice_is(head->headers.at[i].name, "tracestate")) {
            trace.state =
                arena_printf(arena, SLICE_FMT "%s" SLICE_FMT, SLICE_ARG(trace.state),
                             trace.state.len > 0 ? "," : "", SLICE_ARG(head->headers.at[i].value));
        }
    }
    trace.state.len = tracestate_valid(trace.state) ? trace.state.len : 0;
    return trace;
}

static void describe_request(struct upload *upload, const struct http_head *head,
                             bool with_metadata)
{
    const struct peer *peer = server_exchange_peer(upload->exchange);
    struct request *described = job_request(upload->job);
    struct arena *arena = job_arena(upload->job);

    described->sender = (struct sender){
        .transport = upload->sender.transport,
        .host = arena_copy(arena, upload->sender.host),
        .user_agent = arena_copy(
            arena, utf8_head(http_header_value(head->headers, "user-agent"), MAX_USER_AGENT)),
        .local = upload->port->local_senders && peer->local};
    described->trace = (struct trace){.context = upload->span.trace.context,
                                      .state = arena_copy(arena, upload->span.trace.state)};
    for (size_t i = 0; with_metadata && i < head->headers.len; i++) {
        struct key_value pair = {.key = arena_copy(arena, head->headers.at[i].name),
                                 .value =
                                     value_string(utf8_repair(arena, head->headers.at[i].value))};
        (void)VECTOR_APPEND(arena, &described->metadata, pair);
    }
}

static void on_deadline(void *context)
{
    upload_refuse(context, STATUS_TIMEOUT, GRPC_OK, "context deadline exceeded");
}

bool upload_open(struct upload *upload, const struct http_head *head, size_t limit,
                 bool with_metadata, int64_t timeout, const struct server_exchange_handler *handler)
{
    struct component *receiver = upload->port->port.component;
    struct trace parent = read_trace(head, &upload->arena);
    struct error err;

    upload->span = span_continue(&parent);
    if (timeout == 0) {
        on_deadline(upload);
        return false;
    }
    upload->job = job_open(receiver, upload->signal, limit > 0 ? limit : DEFAULT_BODY_LIMIT);
    if (upload->job == NULL) {
        upload_refuse(upload, STATUS_NO_MEMORY, GRPC_OK, MEMORY_REFUSAL);
        return false;
    }
    describe_request(upload, head, with_metadata);
    if (upload->api->begin(upload, head, job_request(upload->job), &err) != STATUS_OK) {
        /* A head that could not be copied may look malformed, so memory is checked first. */
        if (upload_check_body(upload)) {
            upload_refuse(upload, err.status, GRPC_OK, "%s", err.message);
        }
        return false;
    }
    if (timeout > 0) {
        job_request(upload->job)->deadline = saturating_add(upload->began, timeout);
        timer_init(&upload->deadline, receiver->runtime->loop, on_deadline, upload);
        timer_start(&upload->deadline, MIN(timeout, 3600 * SECOND));
    }
    server_exchange_attach(upload->exchange, handler, upload);
    list_append(&uploads, &upload->link);
    return upload_check_body(upload);
}

static void on_job_result(void *context, const struct job_result *result)
{
    struct upload *upload = context;

    upload->job = NULL;
    if (result->revision != REVISION_AUTO) {
        server_exchange_peer(upload->exchange)->revision = result->revision;
    }
    upload->reply(upload, result);
}

void upload_submit(struct upload *upload)
{
    list_remove(&upload->link);
    timer_stop(&upload->deadline);
    job_request(upload->job)->compression = upload->compression;
    job_submit(upload->job, on_job_result, upload);
}

enum grpc_code grpc_code_of_result(const struct job_result *result)
{
    static const enum grpc_code usual[] = {
        [STATUS_OK] = GRPC_OK,
        [STATUS_MALFORMED] = GRPC_INVALID_ARGUMENT,
        [STATUS_INVALID] = GRPC_INVALID_ARGUMENT,
        [STATUS_UNSUPPORTED] = GRPC_UNIMPLEMENTED,
        [STATUS_TOO_LARGE] = GRPC_RESOURCE_EXHAUSTED,
        [STATUS_NO_MEMORY] = GRPC_UNAVAILABLE,
        [STATUS_UNAVAILABLE] = GRPC_UNAVAILABLE,
        [STATUS_TIMEOUT] = GRPC_DEADLINE_EXCEEDED,
        [STATUS_UNAUTHENTICATED] = GRPC_UNAUTHENTICATED,
        [STATUS_SYSTEM] = GRPC_INTERNAL,
    };
    enum status status = result->error.status;
    enum grpc_code code =
        result->grpc_code != 0 && status != STATUS_OK && status != STATUS_TOO_LARGE
            ? (enum grpc_code)result->grpc_code
            : usual[status];

    if (code == GRPC_OK || grpc_code_retryable(code, result->retryable) == result->retryable) {
        return code;
    }
    return result->retryable ? GRPC_UNAVAILABLE : GRPC_INTERNAL;
}

static void route(struct upload *upload, struct slice path)
{
    upload->api = upload->port->apis[0];
    for (const struct upload_api *const *api = upload->port->apis; *api != NULL; api++) {
        if ((*api)->route(upload, path)) {
            upload->api = *api;
            return;
        }
    }
}

/* Anything with gRPC's type or on one of OTLP's gRPC paths is answered as gRPC. */
static bool is_grpc(const struct http_head *head)
{
    return grpc_is_content_type(http_header_value(head->headers, "content-type")) ||
           slice_starts_with(head->path, "/opentelemetry.proto.");
}

void upload_begin(struct server_binding *binding, struct server_exchange *exchange,
                  const struct http_head *head)
{
    struct upload *upload = calloc(1, sizeof *upload);
    bool grpc = is_grpc(head);

    if (upload == NULL) {
        server_exchange_reply(exchange, 503, "text/plain", SLICE("out of memory\n"));
        return;
    }
    upload->port = CONTAINER_OF(listen_port_of(binding), struct upload_port, port);
    upload->exchange = exchange;
    upload->grpc = grpc;
    upload->began = clock_steady();
    upload->sender =
        (struct sender){.transport = grpc ? "grpc" : "http",
                        .host = slice_from_string(server_exchange_peer(exchange)->address.host)};
    list_init(&upload->link);
    arena_init(&upload->arena, SIZE_MAX, NULL);
    route(upload, grpc ? head->path : request_path(head));
    (grpc ? upload_grpc : upload_http)(upload, head);
}
