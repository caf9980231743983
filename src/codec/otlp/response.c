#include "codec/otlp/response.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/utf8.h"
#include "codec/json/load.h"
#include "response.pb-c.h"

#define RETRY_INFO_NAME "/google.rpc.RetryInfo"
#define RETRY_INFO_URL "type.googleapis.com" RETRY_INFO_NAME

enum {
    /* No sensible answer is longer, and both libraries need many times their input in memory. */
    MAX_DECODED_SIZE = 256 * 1024,
    MAX_DELAY_SECONDS = 365 * 24 * 3600,
    MAX_RETRY_INFO_SIZE = 32,
};

static ProtobufCBinaryData binary_of(struct slice bytes)
{
    return (ProtobufCBinaryData){.len = bytes.len, .data = (uint8_t *)bytes.data};
}

static struct slice slice_of_binary(ProtobufCBinaryData binary)
{
    return slice_of(binary.data, binary.len);
}

/* Packs a message whose text field is `text`, which strict readers want to be UTF-8. */
static void pack(const ProtobufCMessage *message, ProtobufCBinaryData *field, const char *text,
                 struct buffer *out)
{
    struct slice bytes = slice_from_string(text);
    SCOPED_ARENA(arena, MIB, NULL);

    *field = binary_of(utf8_valid(bytes) ? bytes : utf8_repair(&arena, bytes));

    uint8_t *end = buffer_reserve(out, protobuf_c_message_get_packed_size(message));

    if (end != NULL) {
        out->len += protobuf_c_message_pack(message, end);
    }
}

void export_response_encode(const struct export_response *response,
                            const struct format_type *format, const char *rejected_field,
                            struct buffer *out)
{
    bool is_partial = response->rejected != 0 || response->message[0] != '\0';

    if (format == &json_format) {
        struct json_writer json = {.out = out};

        json_put_open(&json, NULL, '{');
        if (is_partial) {
            json_put_open(&json, "partialSuccess", '{');
            if (response->rejected != 0) {
                json_put_quoted_integer(&json, rejected_field, response->rejected);
            }
            json_put_string(&json, "errorMessage", response->message);
            json_put_close(&json, '}');
        }
        json_put_close(&json, '}');
    } else if (is_partial) {
        Response__PartialSuccess partial = RESPONSE__PARTIAL_SUCCESS__INIT;
        Response__Export message = RESPONSE__EXPORT__INIT;

        partial.rejected = response->rejected;
        message.partial_success = &partial;
        pack(&message.base, &partial.error_message, response->message, out);
    }
}

static void write_json_status(const struct rpc_status *status, struct json_writer *json)
{
    char delay[48];

    json_put_open(json, NULL, '{');
    json_put_integer(json, "code", status->code);
    json_put_string(json, "message", status->message);
    if (status->has_retry_info) {
        snprintf(delay, sizeof delay, "%lld.%09llds", status->retry_delay / SECOND,
                 status->retry_delay % SECOND);
        json_put_open(json, "details", '[');
        json_put_open(json, NULL, '{');
        json_put_string(json, "@type", RETRY_INFO_URL);
        json_put_string(json, "retryDelay", delay);
        json_put_close(json, '}');
        json_put_close(json, ']');
    }
    json_put_close(json, '}');
}

void rpc_status_encode(const struct rpc_status *status, const struct format_type *format,
                       struct buffer *out)
{
    Response__Status message = RESPONSE__STATUS__INIT;
    Response__Duration delay = RESPONSE__DURATION__INIT;
    Response__RetryInfo retry = RESPONSE__RETRY_INFO__INIT;
    Response__Any detail = RESPONSE__ANY__INIT;
    Response__Any *details[] = {&detail};
    uint8_t packed[MAX_RETRY_INFO_SIZE];

    if (format == &json_format) {
        write_json_status(status, &(struct json_writer){.out = out});
        return;
    }
    if (status->has_retry_info) {
        delay.seconds = status->retry_delay / SECOND;
        delay.nanos = (int32_t)(status->retry_delay % SECOND);
        retry.retry_delay = &delay;
        detail.type_url = binary_of(SLICE(RETRY_INFO_URL));
        detail.value = binary_of(slice_of(packed, response__retry_info__pack(&retry, packed)));
        message.details = details;
        message.n_details = 1;
    }
    message.code = status->code;
    pack(&message.base, &message.message, status->message, out);
}

static void keep_message(struct slice text, char message[ERROR_MESSAGE_SIZE])
{
    slice_to_string(utf8_head(text, ERROR_MESSAGE_SIZE - 1), message, ERROR_MESSAGE_SIZE);
}

static void keep_delay(double seconds, struct rpc_status *status)
{
    status->has_retry_info = true;
    status->retry_delay = seconds > 0 ? (int64_t)(MIN(seconds, MAX_DELAY_SECONDS) * 1e9 + 0.5) : 0;
}

static void *unpack(const ProtobufCMessageDescriptor *descriptor, struct slice bytes)
{
    return bytes.len <= MAX_DECODED_SIZE
               ? protobuf_c_message_unpack(descriptor, NULL, bytes.len, bytes.data)
               : NULL;
}

/* NULL unless the bytes are a JSON object. The caller frees it. */
static json_t *load_object(struct slice bytes)
{
    json_t *document = NULL;
    struct error err;

    if (bytes.len > MAX_DECODED_SIZE || json_load(bytes, SIZE_MAX, &document, &err) != STATUS_OK ||
        !json_is_object(document)) {
        json_decref(document);
        return NULL;
    }
    return document;
}

static json_t *member(const json_t *object, const char *camel_case, const char *snake_case)
{
    json_t *value = json_object_get(object, camel_case);

    return value != NULL ? value : json_object_get(object, snake_case);
}

static int64_t integer_of(const json_t *value)
{
    int64_t quoted;

    return slice_to_i64(json_slice(value), &quoted) ? quoted : json_integer_value(value);
}

static bool read_json_response(struct slice bytes, struct export_response *response)
{
    json_auto_t *root = load_object(bytes);
    json_t *partial = member(root, "partialSuccess", "partial_success");

    for (void *at = json_object_iter(partial); at != NULL;
         at = json_object_iter_next(partial, at)) {
        if (slice_starts_with(slice_from_string(json_object_iter_key(at)), "rejected")) {
            response->rejected = integer_of(json_object_iter_value(at));
        }
    }
    keep_message(json_slice(member(partial, "errorMessage", "error_message")), response->message);
    return root != NULL && (json_object_size(root) == 0 || partial != NULL);
}

static bool read_protobuf_response(struct slice bytes, struct export_response *response)
{
    Response__Export *message = unpack(&response__export__descriptor, bytes);

    if (message == NULL) {
        return false;
    }
    if (message->partial_success != NULL) {
        response->rejected = message->partial_success->rejected;
        keep_message(slice_of_binary(message->partial_success->error_message), response->message);
    }
    response__export__free_unpacked(message, NULL);
    return true;
}

enum status export_response_decode(struct slice bytes, const struct format_type *format,
                                   struct export_response *response, struct error *err)
{
    *response = (struct export_response){0};
    if (bytes.len > 0 && !(format == &json_format ? read_json_response(bytes, response)
                                                  : read_protobuf_response(bytes, response))) {
        return error_set(err, STATUS_MALFORMED, "the answer is not an OTLP response");
    }
    return STATUS_OK;
}

static bool read_json_status(struct slice bytes, struct rpc_status *status)
{
    json_auto_t *root = load_object(bytes);
    json_t *details = json_object_get(root, "details");

    if (root == NULL) {
        return false;
    }
    status->code = (int)(integer_of(json_object_get(root, "code")) & INT32_MAX);
    keep_message(json_text(root, "message"), status->message);
    for (size_t i = 0; i < json_array_size(details); i++) {
        json_t *detail = json_array_get(details, i);
        const char *delay = json_string_value(member(detail, "retryDelay", "retry_delay"));

        if (slice_ends_with(json_text(detail, "@type"), RETRY_INFO_NAME)) {
            keep_delay(delay != NULL ? strtod(delay, NULL) : 0, status);
        }
    }
    return true;
}

static void read_retry_info(struct slice bytes, struct rpc_status *status)
{
    Response__RetryInfo *retry = unpack(&response__retry_info__descriptor, bytes);

    if (retry != NULL) {
        const Response__Duration *delay = retry->retry_delay;

        keep_delay(delay != NULL ? (double)delay->seconds + delay->nanos / 1e9 : 0, status);
        response__retry_info__free_unpacked(retry, NULL);
    }
}

static bool read_protobuf_status(struct slice bytes, struct rpc_status *status)
{
    Response__Status *message = unpack(&response__status__descriptor, bytes);

    if (message == NULL) {
        return false;
    }
    status->code = message->code;
    keep_message(slice_of_binary(message->message), status->message);
    for (size_t i = 0; i < message->n_details; i++) {
        if (slice_ends_with(slice_of_binary(message->details[i]->type_url), RETRY_INFO_NAME)) {
            read_retry_info(slice_of_binary(message->details[i]->value), status);
        }
    }
    response__status__free_unpacked(message, NULL);
    return true;
}

enum status rpc_status_decode(struct slice bytes, const struct format_type *format,
                              struct rpc_status *status, struct error *err)
{
    *status = (struct rpc_status){0};
    if (bytes.len > 0 && !(format == &json_format ? read_json_status(bytes, status)
                                                  : read_protobuf_status(bytes, status))) {
        return error_set(err, STATUS_MALFORMED, "the answer is not a google.rpc.Status");
    }
    return STATUS_OK;
}
