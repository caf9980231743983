/* Reads and answers uploads that arrive by gRPC. */
#include <stdio.h>

#include "base/text.h"
#include "base/utf8.h"
#include "codec/otlp/response.h"
#include "receiver/upload.h"

#define ACCEPTED_ENCODINGS "identity,gzip,zstd,snappy"

static void reply_success(struct upload *upload, const struct job_result *result)
{
    const struct http_header headers[] = {
        HTTP_HEADER("content-type", SLICE(GRPC_CONTENT_TYPE)),
        HTTP_HEADER("grpc-accept-encoding", SLICE(ACCEPTED_ENCODINGS))};
    const struct http_header trailers[] = {HTTP_HEADER("grpc-status", SLICE("0"))};
    uint8_t prefix[GRPC_PREFIX_LEN] = {0};
    SCOPED_BUFFER(body, SIZE_MAX, NULL);

    buffer_append(&body, slice_of(prefix, sizeof prefix));
    upload->api->respond(upload, result, &body);
    if (body.failure == STATUS_OK) {
        grpc_prefix_write(false, (uint32_t)(body.len - GRPC_PREFIX_LEN), body.data);
    }
    struct http_message response = {
        .head = {.status = 200, .headers = HTTP_HEADERS(headers)},
        .body = body.failure == STATUS_OK ? buffer_slice(&body) : slice_of(prefix, sizeof prefix),
        .trailers = HTTP_HEADERS(trailers)};
    upload_respond(upload, &response, GRPC_OK, NULL);
}

static void write_retry_info(enum grpc_code code, const struct job_result *result,
                             struct buffer *text)
{
    struct rpc_status status = {
        .code = (int)code, .has_retry_info = true, .retry_delay = result->retry_after};
    SCOPED_BUFFER(bytes, SIZE_MAX, NULL);

    memcpy(status.message, result->error.message, sizeof status.message);
    rpc_status_encode(&status, &protobuf_format, &bytes);
    base64_encode(buffer_slice(&bytes), false, text);
}

/* A refusal is one HEADERS frame. Relays halve a request on the words "larger than max". */
static void reply(struct upload *upload, const struct job_result *result)
{
    enum grpc_code code = grpc_code_of_result(result);
    struct slice message =
        slice_trim(utf8_repair(&upload->arena, slice_from_string(result->error.message)));
    char number[4];

    if (code == GRPC_OK) {
        reply_success(upload, result);
        return;
    }
    SCOPED_BUFFER(text, SIZE_MAX, NULL);
    if (result->error.status == STATUS_TOO_LARGE && !slice_contains(message, "larger than max")) {
        buffer_append_string(&text, "larger than max: ");
    }
    grpc_message_escape(message, &text);
    size_t message_len = text.len;
    if (result->retry_after > 0) {
        write_retry_info(code, result, &text);
    }
    snprintf(number, sizeof number, "%u", (unsigned)code % 100);
    const struct http_header headers[] = {
        HTTP_HEADER("content-type", SLICE(GRPC_CONTENT_TYPE)),
        HTTP_HEADER("grpc-accept-encoding", SLICE(ACCEPTED_ENCODINGS)),
        HTTP_HEADER("grpc-status", slice_from_string(number)),
        HTTP_HEADER("grpc-message", slice_head(buffer_slice(&text), message_len)),
        HTTP_HEADER("grpc-status-details-bin", slice_skip(buffer_slice(&text), message_len)),
    };
    struct http_head head = {
        .status = upload->status != 0 ? upload->status : 200,
        .headers = {.at = headers, .len = ARRAY_LEN(headers) - (text.len == message_len)}};
    upload_respond(upload, &(struct http_message){.head = head}, code, result->error.message);
}

static void on_data(void *owner, struct slice bytes)
{
    struct upload *upload = owner;
    struct error err;
    enum status status = grpc_reader_feed(&upload->reader, bytes, job_body(upload->job), &err);

    upload->received += bytes.len;
    if (status == STATUS_NO_MEMORY) {
        upload_check_body(upload);
    } else if (status != STATUS_OK) {
        upload_refuse(upload, status, status == STATUS_MALFORMED ? GRPC_INTERNAL : GRPC_OK, "%s",
                      err.message);
    }
}

static void on_end(void *owner)
{
    struct upload *upload = owner;
    struct error err;

    if (grpc_reader_finish(&upload->reader, &err) != STATUS_OK) {
        upload_refuse(upload, STATUS_MALFORMED, GRPC_INTERNAL, "%s", err.message);
    } else if (upload->reader.compressed && upload->compression == COMPRESSION_NONE) {
        upload_refuse(upload, STATUS_MALFORMED, GRPC_INTERNAL,
                      "compressed flag set with identity or empty encoding");
    } else {
        upload->compression = upload->reader.compressed ? upload->compression : COMPRESSION_NONE;
        upload_submit(upload);
    }
}

void upload_grpc(struct upload *upload, const struct http_head *head)
{
    static const struct server_exchange_handler handler = {
        .data = on_data, .end = on_end, .reset = upload_reset};
    const struct grpc_settings *settings = &upload->port->grpc;
    struct slice type = http_header_value(head->headers, "content-type");
    struct slice encoding = http_header_value(head->headers, "grpc-encoding");
    struct slice limit = http_header_value(head->headers, "grpc-timeout");
    int64_t timeout = -1;
    struct error err;

    upload->reply = reply;
    upload->protobuf = true;
    if (!grpc_is_content_type(type) || !server_exchange_peer(upload->exchange)->multiplexed) {
        upload->status = grpc_is_content_type(type) ? 505 : 415;
        upload_refuse(upload, STATUS_UNSUPPORTED, GRPC_INVALID_ARGUMENT,
                      "gRPC needs HTTP/2 and the content-type application/grpc, not \"" SLICE_FMT
                      "\"",
                      SLICE_ARG(slice_head(type, 100)));
    } else if (!slice_is(head->method, "POST")) {
        upload->status = 405;
        upload_refuse(upload, STATUS_UNSUPPORTED, GRPC_INTERNAL, "the method must be POST");
    } else if (limit.len > 0 && !grpc_timeout_parse(limit, &timeout)) {
        upload->status = 400;
        upload_refuse(upload, STATUS_MALFORMED, GRPC_INTERNAL, "malformed grpc-timeout");
    } else if (listen_port_authenticate(&upload->port->port, head, &err) != STATUS_OK) {
        upload_refuse(upload, err.status, GRPC_OK, "%s", err.message);
    } else if (upload->path == NULL) {
        upload_refuse(upload, STATUS_UNSUPPORTED, GRPC_OK,
                      "unknown service or method, or no pipeline for it: " SLICE_FMT,
                      SLICE_ARG(slice_head(head->path, 200)));
    } else if (!compression_from_name(DIALECT_GRPC, encoding, &upload->compression)) {
        upload_refuse(upload, STATUS_UNSUPPORTED, GRPC_OK,
                      "Decompressor is not installed for grpc-encoding \"" SLICE_FMT "\"",
                      SLICE_ARG(slice_head(encoding, 100)));
    } else {
        upload_open(upload, head, upload->port->grpc_limit, settings->include_metadata, timeout,
                    &handler);
    }
}
