#include "upstream/otlp_response.h"

#include <stdio.h>
#include <time.h>

#include "base/text.h"
#include "codec/otlp/response.h"
#include "http/grpc.h"

/* A backend cannot put a request off for longer than this at a time. */
#define MAX_RETRY_AFTER (24 * 3600 * SECOND)

/* The body, inflated into `spare` if need be; empty if it cannot be read. */
static struct slice plain_body(struct slice body, enum compression_dialect dialect,
                               struct slice encoding, struct buffer *spare)
{
    enum compression compression;
    struct error ignored;

    if (!compression_from_name(dialect, encoding, &compression)) {
        return slice_of(NULL, 0);
    }
    if (compression == COMPRESSION_NONE) {
        return body;
    }
    return compression_inflate(compression, body, spare, &ignored) == STATUS_OK
               ? buffer_slice(spare)
               : slice_of(NULL, 0);
}

/* The backend has said that it took the request. With a body that we cannot read it still counts as
 * sent, since a retry could count it twice. `format` is NULL for a type that OTLP does not
 * use. */
static void read_success(const struct client_call *call, struct slice body,
                         const struct format_type *format, struct send_result *result)
{
    struct export_response response;
    struct error ignored;

    result->kind = SEND_SENT;
    if (format != NULL && export_response_decode(body, format, &response, &ignored) == STATUS_OK) {
        result->rejected = response.rejected;
        memcpy(result->message, response.message, sizeof result->message);
    } else if (call->body.len > 0) {
        result->unrecognised = true;
        snprintf(result->message, sizeof result->message,
                 "HTTP %d with a body that is no OTLP answer (" SLICE_FMT
                 "); is this the right address?",
                 call->status,
                 SLICE_ARG(slice_head(http_header_value(call->headers, "content-type"), 100)));
    }
}

/* Only a few statuses speak of the data. The others come from the wrong port, a proxy or a check of
 * credentials, and would meet any request. */
static enum send_result_kind kind_of_status(int status)
{
    switch (status) {
    case 400:
    case 409:
    case 422:
    case 500:
        return SEND_REFUSED;
    case 413:
        return SEND_TOO_LARGE;
    case 429:
        return SEND_RETRY;
    case 501:
        return SEND_PAUSE;
    default:
        return status >= 500 ? SEND_RETRY : SEND_PAUSE;
    }
}

/* The words of grpc-go, grpc-core, connect-go, grpc-java, tonic and Go's HTTP server for their
 * limit on one message. Their codes alone could also mean a quota. */
static bool says_too_large(struct slice message)
{
    static const char *const phrases[] = {"larger than max",
                                          "larger than configured max",
                                          "exceeds maximum size",
                                          "message length too large",
                                          "exceeded while decompressing message",
                                          "request body too large"};

    return SLICE_ANY(message, slice_contains, phrases);
}

static enum grpc_code code_of_failure(const struct client_call *call)
{
    if (call->error.status == STATUS_TIMEOUT) {
        return GRPC_DEADLINE_EXCEEDED;
    }
    return call->reset != HTTP_RESET_NONE ? grpc_code_from_reset(call->reset) : GRPC_UNAVAILABLE;
}

static void classify_failure(const struct client_call *call, struct send_result *result)
{
    memcpy(result->message, call->error.message, sizeof result->message);
    /* OTLP forbids another try: the backend may well have taken the data. */
    if (call->error.status == STATUS_TOO_LARGE && call->status == 200) {
        result->kind = SEND_REFUSED;
        result->grpc_code = GRPC_RESOURCE_EXHAUSTED;
        return;
    }
    /* A reset says nothing about the data, so it is worth another try whatever its code. */
    result->kind = SEND_RETRY;
    result->grpc_code = (int)code_of_failure(call);
}

static bool read_retry_info(struct slice encoded, struct send_result *result)
{
    uint8_t bytes[HTTP_MAX_HEADER_BYTES];
    struct rpc_status status;
    struct error ignored;
    size_t len;

    if (encoded.len > sizeof bytes || !base64_decode(encoded, bytes, &len) ||
        rpc_status_decode(slice_of(bytes, len), &protobuf_format, &status, &ignored) != STATUS_OK) {
        return false;
    }
    result->retry_after = MIN(status.retry_delay, MAX_RETRY_AFTER);
    return status.has_retry_info;
}

/* RFC 9110, 5.6.7: a recipient takes the two obsolete forms too. */
static bool read_date(struct slice value, struct tm *date)
{
    static const char *const forms[] = {"%a, %d %b %Y %H:%M:%S", "%a, %d-%b-%y %H:%M:%S",
                                        "%a %b %d %H:%M:%S %Y"};
    char text[64];

    if (!slice_to_string(value, text, sizeof text)) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        *date = (struct tm){0};
        if (strptime(text, forms[i], date) != NULL) {
            return true;
        }
    }
    return false;
}

static int64_t read_retry_after(const struct client_call *call, uint64_t now)
{
    struct slice value = http_header_value(call->headers, "retry-after");
    struct tm date;
    uint64_t seconds;

    if (slice_to_u64(value, &seconds)) {
        return (int64_t)MIN(seconds, MAX_RETRY_AFTER / SECOND) * SECOND;
    }
    if (!read_date(value, &date)) {
        return 0;
    }
    int64_t ahead = timegm(&date) - (int64_t)(now / SECOND);
    return MIN(MAX(ahead, 0), MAX_RETRY_AFTER / SECOND) * SECOND;
}

static enum send_result_kind kind_of_code(enum grpc_code code, struct slice message,
                                          bool has_retry_info)
{
    if ((code == GRPC_RESOURCE_EXHAUSTED && says_too_large(message)) ||
        (code == GRPC_OUT_OF_RANGE &&
         (says_too_large(message) || slice_contains(message, "too large")))) {
        return SEND_TOO_LARGE;
    }
    if (code == GRPC_UNAUTHENTICATED || code == GRPC_PERMISSION_DENIED ||
        code == GRPC_UNIMPLEMENTED) {
        return SEND_PAUSE;
    }
    return grpc_code_retryable(code, has_retry_info) ? SEND_RETRY : SEND_REFUSED;
}

static void classify_grpc_refusal(struct http_headers status_fields, struct buffer *text,
                                  struct send_result *result)
{
    enum grpc_code code = (enum grpc_code)result->grpc_code;
    bool has_retry_info =
        read_retry_info(http_header_value(status_fields, "grpc-status-details-bin"), result);

    grpc_message_unescape(http_header_value(status_fields, "grpc-message"), text);
    snprintf(result->message, sizeof result->message, "%s: " SLICE_FMT, grpc_code_name(code),
             SLICE_ARG(buffer_slice(text)));
    result->kind = kind_of_code(code, buffer_slice(text), has_retry_info);
}

/* A proxy or a server that is overloaded, draining or checking credentials answers in plain HTTP on
 * the right port too. */
static const char *hint_for_status(int status)
{
    if (kind_of_status(status) == SEND_RETRY) {
        return "the server, or a proxy before it, takes no requests just now";
    }
    return status == 401 || status == 403 || status == 407
               ? "the server, or a proxy before it, does not accept the credentials"
               : "is this a gRPC port?";
}

/* Without a gRPC status, no gRPC server has seen the data, so it is never dropped as refused. */
static void classify_without_grpc_status(const struct client_call *call, uint64_t now,
                                         struct send_result *result)
{
    enum send_result_kind kind = kind_of_status(call->status);
    enum grpc_code code = grpc_code_from_http(call->status);

    result->kind = kind != SEND_REFUSED ? kind : SEND_PAUSE;
    result->grpc_code =
        (int)(code == GRPC_UNKNOWN || code == GRPC_INTERNAL ? GRPC_UNAVAILABLE : code);
    result->retry_after = read_retry_after(call, now);
    snprintf(result->message, sizeof result->message, "%s: HTTP %d without a gRPC status; %s",
             grpc_code_name(result->grpc_code), call->status, hint_for_status(call->status));
}

void otlp_classify_grpc(const struct client_call *call, uint64_t now, struct send_result *result)
{
    struct http_headers status_fields =
        http_header_count(call->trailers, "grpc-status") > 0 ? call->trailers : call->headers;
    struct slice status = http_header_value(status_fields, "grpc-status");
    struct slice body = buffer_slice(&call->body);

    *result = (struct send_result){0};
    if (call->error.status != STATUS_OK && status.len == 0) {
        classify_failure(call, result);
        return;
    }
    if (status.len == 0) {
        classify_without_grpc_status(call, now, result);
        return;
    }
    SCOPED_BUFFER(spare, OTLP_MAX_REPLY, NULL);
    result->grpc_code = (int)grpc_code_parse(status);
    if (result->grpc_code == GRPC_OK) {
        struct slice encoding = body.len > 0 && body.data[0] == 1
                                    ? http_header_value(call->headers, "grpc-encoding")
                                    : SLICE("");
        read_success(call,
                     plain_body(slice_skip(body, GRPC_PREFIX_LEN), DIALECT_GRPC, encoding, &spare),
                     &protobuf_format, result);
    } else {
        classify_grpc_refusal(status_fields, &spare, result);
    }
}

/* An empty body is no web page, whatever its type: some frameworks call everything text/html. */
static bool is_web_page(const struct client_call *call, struct slice body)
{
    struct slice type = http_header_value(call->headers, "content-type");
    struct slice start = slice_trim(slice_head(body, 256));

    return (call->body.len > 0 && (http_media_type_is(type, "text/html") ||
                                   http_media_type_is(type, "application/xhtml+xml"))) ||
           slice_is_nocase(slice_head(start, strlen("<!doctype html")), "<!doctype html") ||
           slice_is_nocase(slice_head(start, strlen("<html")), "<html");
}

static enum send_result_kind kind_of_refusal(const struct client_call *call, struct slice body)
{
    /* The Collector says "too large" with a 400. */
    if (call->status == 400 && says_too_large(body)) {
        return SEND_TOO_LARGE;
    }
    /* Go and nginx answer clear text on a TLS port with a 400. */
    if (call->status == 400 &&
        (slice_contains(body, "to an HTTPS server") || slice_contains(body, "to HTTPS port"))) {
        return SEND_PAUSE;
    }
    /* An OTLP server refuses with a status message, so a page is a proxy's own answer. */
    if (kind_of_status(call->status) == SEND_REFUSED && is_web_page(call, body)) {
        return call->status == 500 ? SEND_RETRY : SEND_PAUSE;
    }
    return kind_of_status(call->status);
}

static enum grpc_code code_of_refusal(int status, enum send_result_kind kind)
{
    if (status == 429 || kind == SEND_TOO_LARGE) {
        return GRPC_RESOURCE_EXHAUSTED;
    }
    if (status == 400) {
        return GRPC_INVALID_ARGUMENT;
    }
    return kind == SEND_RETRY ? GRPC_UNAVAILABLE : grpc_code_from_http(status);
}

static void classify_http_refusal(const struct client_call *call, struct slice body,
                                  const struct format_type *format, uint64_t now,
                                  struct send_result *result)
{
    int status = call->status;
    struct rpc_status detail;
    struct error ignored;

    if (format != NULL && rpc_status_decode(body, format, &detail, &ignored) == STATUS_OK &&
        detail.message[0] != '\0') {
        body = slice_from_string(detail.message);
    }
    snprintf(result->message, sizeof result->message, "HTTP %d: " SLICE_FMT, status,
             SLICE_ARG(body.len > 0 ? slice_trim(slice_head(body, 400))
                                    : slice_from_string(http_status_text(status))));
    result->kind = kind_of_refusal(call, body);
    result->grpc_code = (int)code_of_refusal(status, result->kind);
    if (result->kind == SEND_RETRY || result->kind == SEND_PAUSE) {
        result->retry_after = read_retry_after(call, now);
    }
}

/* The location's query is left out, since a login page's may hold a token. */
static void classify_redirect(const struct client_call *call, struct send_result *result)
{
    struct slice location = slice_before(http_header_value(call->headers, "location"), '?');

    result->kind = SEND_PAUSE;
    result->grpc_code = GRPC_UNAVAILABLE;
    snprintf(result->message, sizeof result->message,
             "HTTP %d: a redirect to \"" SLICE_FMT
             "\" is not a delivery; only 307 and 308 are followed",
             call->status, SLICE_ARG(slice_head(location, 300)));
}

/* NULL for a content type that OTLP does not use. Pyroscope's answer to a push is an empty message.
 */
static const struct format_type *format_of(struct slice content_type)
{
    if (http_media_type_is(content_type, HTTP_PROTOBUF_TYPE) ||
        http_media_type_is(content_type, CONNECT_PROTOBUF_TYPE)) {
        return &protobuf_format;
    }
    return http_media_type_is(content_type, HTTP_JSON_TYPE) ? &json_format : NULL;
}

void otlp_classify_http(const struct client_call *call, uint64_t now, struct send_result *result)
{
    const struct format_type *format = format_of(http_header_value(call->headers, "content-type"));

    *result = (struct send_result){.http_status = call->status};
    if (call->status == 0) {
        classify_failure(call, result);
        return;
    }
    SCOPED_BUFFER(spare, OTLP_MAX_REPLY, NULL);
    struct slice body = plain_body(buffer_slice(&call->body), DIALECT_HTTP,
                                   http_header_value(call->headers, "content-encoding"), &spare);
    if (call->status / 100 == 2 && is_web_page(call, body)) {
        result->kind = SEND_PAUSE;
        result->grpc_code = GRPC_UNAVAILABLE;
        snprintf(result->message, sizeof result->message,
                 "HTTP %d with a web page is not a delivery; is this the right address?",
                 call->status);
    } else if (call->status / 100 == 2) {
        read_success(call, body, format, result);
    } else if (call->status / 100 == 3) {
        classify_redirect(call, result);
    } else {
        classify_http_refusal(call, body, format, now, result);
    }
}
