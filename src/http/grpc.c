#include "http/grpc.h"

#include <stdio.h>

#include "base/number.h"
#include "base/text.h"

static const struct {
    const char *name;
    int http_status;
} codes[GRPC_CODE_COUNT] = {
    [GRPC_OK] = {.name = "OK", .http_status = 200},
    [GRPC_CANCELLED] = {.name = "CANCELLED", .http_status = 503},
    [GRPC_UNKNOWN] = {.name = "UNKNOWN", .http_status = 500},
    [GRPC_INVALID_ARGUMENT] = {.name = "INVALID_ARGUMENT", .http_status = 400},
    [GRPC_DEADLINE_EXCEEDED] = {.name = "DEADLINE_EXCEEDED", .http_status = 503},
    [GRPC_NOT_FOUND] = {.name = "NOT_FOUND", .http_status = 404},
    [GRPC_ALREADY_EXISTS] = {.name = "ALREADY_EXISTS", .http_status = 500},
    [GRPC_PERMISSION_DENIED] = {.name = "PERMISSION_DENIED", .http_status = 403},
    [GRPC_RESOURCE_EXHAUSTED] = {.name = "RESOURCE_EXHAUSTED", .http_status = 413},
    [GRPC_FAILED_PRECONDITION] = {.name = "FAILED_PRECONDITION", .http_status = 500},
    [GRPC_ABORTED] = {.name = "ABORTED", .http_status = 503},
    [GRPC_OUT_OF_RANGE] = {.name = "OUT_OF_RANGE", .http_status = 503},
    [GRPC_UNIMPLEMENTED] = {.name = "UNIMPLEMENTED", .http_status = 404},
    [GRPC_INTERNAL] = {.name = "INTERNAL", .http_status = 500},
    [GRPC_UNAVAILABLE] = {.name = "UNAVAILABLE", .http_status = 503},
    [GRPC_DATA_LOSS] = {.name = "DATA_LOSS", .http_status = 503},
    [GRPC_UNAUTHENTICATED] = {.name = "UNAUTHENTICATED", .http_status = 401},
};

static enum grpc_code known(uint64_t code)
{
    return code < GRPC_CODE_COUNT ? (enum grpc_code)code : GRPC_UNKNOWN;
}

const char *grpc_code_name(enum grpc_code code)
{
    return codes[known(code)].name;
}

enum grpc_code grpc_code_parse(struct slice text)
{
    uint64_t code;

    return slice_to_u64(text, &code) ? known(code) : GRPC_UNKNOWN;
}

enum grpc_code grpc_code_from_http(int status)
{
    switch (status) {
    case 400:
        return GRPC_INTERNAL;
    case 401:
        return GRPC_UNAUTHENTICATED;
    case 403:
        return GRPC_PERMISSION_DENIED;
    case 404:
        return GRPC_UNIMPLEMENTED;
    case 429:
    case 502:
    case 503:
    case 504:
        return GRPC_UNAVAILABLE;
    default:
        return GRPC_UNKNOWN;
    }
}

enum grpc_code grpc_code_from_reset(enum http_reset code)
{
    switch (code) {
    case HTTP_RESET_REFUSED:
    case HTTP_RESET_DISCONNECTED:
        return GRPC_UNAVAILABLE;
    case HTTP_RESET_CANCEL:
        return GRPC_CANCELLED;
    case HTTP_RESET_CALM:
        return GRPC_RESOURCE_EXHAUSTED;
    case HTTP_RESET_SECURITY:
        return GRPC_PERMISSION_DENIED;
    default:
        return GRPC_INTERNAL;
    }
}

int grpc_code_to_http(enum grpc_code code, bool has_retry_info)
{
    return code == GRPC_RESOURCE_EXHAUSTED && has_retry_info ? 429 : codes[known(code)].http_status;
}

bool grpc_code_retryable(enum grpc_code code, bool has_retry_info)
{
    int status = grpc_code_to_http(code, has_retry_info);

    return status == 429 || status == 503;
}

bool grpc_is_content_type(struct slice content_type)
{
    size_t len = strlen(GRPC_CONTENT_TYPE);
    struct slice rest = slice_skip(content_type, len);

    return slice_is_nocase(slice_head(content_type, len), GRPC_CONTENT_TYPE) &&
           (rest.len == 0 || rest.data[0] == '+' || rest.data[0] == ';');
}

bool grpc_header_is_reserved(struct slice name)
{
    static const char *const reserved[] = {
        "content-type",      "te",          "grpc-encoding", "grpc-timeout",
        "grpc-message-type", "grpc-status", "grpc-message"};

    return SLICE_ANY(name, slice_is_nocase, reserved);
}

enum { TIMEOUT_MAX_DIGITS = 8, TIMEOUT_MAX_AMOUNT = 99999999 };

static const struct {
    char letter;
    int64_t size;
} units[] = {
    {.letter = 'n', .size = 1},           {.letter = 'u', .size = 1000},
    {.letter = 'm', .size = MILLISECOND}, {.letter = 'S', .size = SECOND},
    {.letter = 'M', .size = 60 * SECOND}, {.letter = 'H', .size = 3600 * SECOND},
};

bool grpc_timeout_parse(struct slice text, int64_t *timeout)
{
    uint64_t amount;

    if (text.len < 2 || text.len > TIMEOUT_MAX_DIGITS + 1 ||
        !slice_to_u64(slice_head(text, text.len - 1), &amount)) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        if (units[i].letter == (char)text.data[text.len - 1]) {
            if (__builtin_mul_overflow(amount, units[i].size, timeout)) {
                *timeout = INT64_MAX;
            }
            return true;
        }
    }
    return false;
}

struct slice grpc_timeout_format(int64_t timeout, char text[GRPC_TIMEOUT_SIZE])
{
    size_t unit = 0;

    /* The loop ends within the table, since any 64-bit time is fewer hours than the limit. */
    while (timeout / units[unit].size >= TIMEOUT_MAX_AMOUNT) {
        unit++;
    }
    int64_t amount = timeout > 0 ? (timeout - 1) / units[unit].size + 1 : 0;

    snprintf(text, GRPC_TIMEOUT_SIZE, "%u%c", (unsigned)amount % (TIMEOUT_MAX_AMOUNT + 1),
             units[unit].letter);
    return slice_from_string(text);
}

void grpc_message_escape(struct slice message, struct buffer *out)
{
    for (size_t i = 0; i < message.len; i++) {
        uint8_t byte = message.data[i];

        if (byte < ' ' || byte > '~' || byte == '%') {
            buffer_printf(out, "%%%02X", byte);
        } else {
            buffer_append_byte(out, byte);
        }
    }
}

void grpc_message_unescape(struct slice text, struct buffer *out)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.data[i];
        uint8_t decoded;

        if (byte == '%' && hex_decode(slice_head(slice_skip(text, i + 1), 2), &decoded, 1)) {
            byte = decoded;
            i += 2;
        }
        buffer_append_byte(out, byte);
    }
}

void grpc_prefix_write(bool compressed, uint32_t len, uint8_t prefix[GRPC_PREFIX_LEN])
{
    prefix[0] = compressed;
    store_be32(prefix + 1, len);
}

static enum status begin_message(struct grpc_reader *reader, struct buffer *message,
                                 struct error *err)
{
    if (reader->prefix[0] > 1) {
        return error_set(err, STATUS_MALFORMED, "unknown gRPC compression flag %d",
                         reader->prefix[0]);
    }
    reader->compressed = reader->prefix[0] == 1;
    reader->remaining = load_be32(reader->prefix + 1);
    if (reader->remaining > message->limit) {
        /* Senders that split their requests look for these words. */
        return error_set(err, STATUS_TOO_LARGE, "received message larger than max (%zu vs. %zu)",
                         reader->remaining, message->limit);
    }
    buffer_reserve(message, reader->remaining);
    return buffer_check(message, err);
}

enum status grpc_reader_feed(struct grpc_reader *reader, struct slice bytes, struct buffer *message,
                             struct error *err)
{
    while (reader->prefix_len < GRPC_PREFIX_LEN && bytes.len > 0) {
        reader->prefix[reader->prefix_len++] = bytes.data[0];
        bytes = slice_skip(bytes, 1);
        if (reader->prefix_len == GRPC_PREFIX_LEN &&
            begin_message(reader, message, err) != STATUS_OK) {
            return err->status;
        }
    }
    if (bytes.len > reader->remaining) {
        return error_set(err, STATUS_MALFORMED, "the call holds more than one gRPC message");
    }
    buffer_append(message, bytes);
    reader->remaining -= bytes.len;
    return buffer_check(message, err);
}

enum status grpc_reader_finish(const struct grpc_reader *reader, struct error *err)
{
    if (reader->prefix_len == 0) {
        return error_set(err, STATUS_MALFORMED, "the call holds no gRPC message");
    }
    if (reader->prefix_len < GRPC_PREFIX_LEN) {
        return error_set(err, STATUS_MALFORMED, "the call ends inside the gRPC prefix");
    }
    if (reader->remaining > 0) {
        return error_set(err, STATUS_MALFORMED, "the gRPC message ends %zu bytes early",
                         reader->remaining);
    }
    return STATUS_OK;
}
