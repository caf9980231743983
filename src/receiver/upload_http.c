/* Reads and answers uploads that arrive by HTTP. */
#include <inttypes.h>

#include "receiver/upload.h"

static int status_of(const struct upload *upload, const struct job_result *result)
{
    if (upload->status != 0) {
        return upload->status;
    }
    if (result->error.status == STATUS_TOO_LARGE) {
        return 413;
    }
    return result->error.status == STATUS_UNSUPPORTED
               ? 415
               : grpc_code_to_http(grpc_code_of_result(result), result->retryable);
}

static void reply(struct upload *upload, const struct job_result *result)
{
    struct arena *arena = &upload->arena;
    int status = status_of(upload, result);
    SCOPED_BUFFER(body, SIZE_MAX, NULL);

    header_list_add(arena, &upload->headers, "content-type",
                    slice_from_string(upload->api->respond(upload, result, &body)));
    if (result->retry_after > 0) {
        header_list_add(arena, &upload->headers, "retry-after",
                        arena_printf(arena, "%" PRId64,
                                     (int64_t)((result->retry_after + SECOND - 1) / SECOND)));
    }
    if (status == 401 || status == 405) {
        header_list_add(arena, &upload->headers, status == 401 ? "www-authenticate" : "allow",
                        status == 401 ? SLICE("Bearer") : SLICE("POST"));
    }
    struct http_message response = {
        .head = {.status = status, .headers = header_list_view(&upload->headers)},
        .body = buffer_slice(&body)};
    upload_respond(upload, &response, grpc_code_of_result(result),
                   status >= 500 ? result->error.message : NULL);
}

static void on_data(void *owner, struct slice bytes)
{
    struct upload *upload = owner;

    upload->received += bytes.len;
    buffer_append(job_body(upload->job), bytes);
    upload_check_body(upload);
}

static void on_end(void *owner)
{
    upload_submit(owner);
}

static bool find_compression(struct upload *upload, const struct http_head *head)
{
    struct slice name = http_header_value(head->headers, "content-encoding");
    bool allowed = false;

    VECTOR_FOR_EACH (listed, upload->port->http.compression_algorithms) {
        bool is_plain = **listed == '\0';

        allowed |=
            slice_is_nocase(name, *listed) || (is_plain && slice_is_nocase(name, "identity"));
    }
    return allowed && http_header_count(head->headers, "content-encoding") <= 1 &&
           compression_from_name(DIALECT_HTTP, name, &upload->compression);
}

/* The memory is taken before the sender is told to go on. */
static void begin_upload(struct upload *upload, const struct http_head *head, bool expects_continue)
{
    static const struct server_exchange_handler handler = {
        .data = on_data, .end = on_end, .reset = upload_reset};
    const struct http_settings *settings = &upload->port->http;

    if (!upload_open(upload, head, (size_t)settings->max_request_body_size,
                     settings->include_metadata, -1, &handler)) {
        return;
    }
    if (head->content_length > 0) {
        buffer_reserve(job_body(upload->job), (size_t)head->content_length);
    }
    if (upload_check_body(upload) && expects_continue) {
        server_exchange_continue(upload->exchange);
    }
}

void upload_http(struct upload *upload, const struct http_head *head)
{
    const struct http_port_settings *server = &upload->port->http.server;
    struct slice type = http_header_value(head->headers, "content-type");
    struct slice expectation = http_header_value(head->headers, "expect");
    struct error err;

    upload->reply = reply;
    upload->protobuf = http_media_type_is(type, HTTP_PROTOBUF_TYPE);
    upload->headers = response_headers(server, head, &upload->arena);
    if (is_preflight(server, head)) {
        struct http_head empty = {.status = 204, .headers = header_list_view(&upload->headers)};
        upload_respond(upload, &(struct http_message){.head = empty}, GRPC_OK, NULL);
    } else if (listen_port_authenticate(&upload->port->port, head, &err) != STATUS_OK) {
        upload_refuse(upload, err.status, GRPC_OK, "%s", err.message);
    } else if (upload->path == NULL) {
        upload->status = 404;
        upload_refuse(upload, STATUS_UNSUPPORTED, GRPC_OK, "no pipeline has the path " SLICE_FMT,
                      SLICE_ARG(slice_head(request_path(head), 200)));
    } else if (!slice_is(head->method, "POST")) {
        upload->status = 405;
        upload_refuse(upload, STATUS_UNSUPPORTED, GRPC_OK, "method not allowed, supported: [POST]");
    } else if (!find_compression(upload, head)) {
        upload_refuse(
            upload, STATUS_INVALID, GRPC_OK, "unsupported Content-Encoding: " SLICE_FMT,
            SLICE_ARG(slice_head(http_header_value(head->headers, "content-encoding"), 100)));
    } else if (expectation.len > 0 && !slice_is_nocase(expectation, "100-continue")) {
        upload->status = 417;
        upload_refuse(upload, STATUS_INVALID, GRPC_OK,
                      "the only expectation that can be met is 100-continue");
    } else {
        begin_upload(upload, head, expectation.len > 0);
    }
}
