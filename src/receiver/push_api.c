#include "receiver/push_api.h"

#include "base/json_write.h"
#include "base/text.h"
#include "receiver/push_decode.h"
#include "receiver/push_ingest.h"

#define CONNECT_PROTOBUF_TYPE "application/proto"

static bool route_to(struct upload *upload, struct slice path, const char *own)
{
    if (!slice_is(path, own) || !(upload->port->port.component->signals & SIGNALS_PROFILES)) {
        return false;
    }
    upload->signal = SIGNAL_PROFILES;
    upload->path = own;
    return true;
}

/* The SDKs send each kind of profile in a request of its own, and all of them send CPU or wall time
 * unless they are told not to. */
static enum status set_decoding(struct upload *upload, const struct format_type *format,
                                const void *context, struct error *err)
{
    struct request *request = job_request(upload->job);

    request->decoding = (struct decode_options){.format = format, .context = context};
    request->beside_cpu = true;
    return arena_check(job_arena(upload->job), err);
}

static bool ingest_route(struct upload *upload, struct slice path)
{
    /* An SDK that appends "/ingest" to an address which ends in a slash sends two. */
    return !upload->grpc &&
           route_to(upload, slice_skip(path, slice_starts_with(path, "//")), "/ingest");
}

static enum status ingest_begin(struct upload *upload, const struct http_head *head,
                                struct request *request, struct error *err)
{
    struct arena *arena = job_arena(upload->job);
    struct ingest *ingest = ARENA_ZEROED(arena, struct ingest, 1);

    if (ingest == NULL) {
        return arena_check(arena, err);
    }
    if (ingest_read_head(head, arena, ingest, err) != STATUS_OK) {
        return err->status;
    }
    ingest->inflated_limit = request->inflated_limit;
    return set_decoding(upload, &ingest_format, ingest, err);
}

/* Go's SDK takes nothing but a 200 for success. */
static const char *ingest_respond(struct upload *upload, const struct job_result *result,
                                  struct buffer *body)
{
    (void)upload;
    if (result->error.status != STATUS_OK) {
        text_append_printable(body, slice_from_string(result->error.message));
        buffer_append_byte(body, '\n');
    }
    return "text/plain; charset=utf-8";
}

const struct upload_api ingest_api = {
    .route = ingest_route, .begin = ingest_begin, .respond = ingest_respond};

static bool pusher_route(struct upload *upload, struct slice path)
{
    return route_to(upload, path, "/push.v1.PusherService/Push");
}

static enum status pusher_begin(struct upload *upload, const struct http_head *head,
                                struct request *request, struct error *err)
{
    struct slice type = http_header_value(head->headers, "content-type");

    upload->protobuf |= http_media_type_is(type, CONNECT_PROTOBUF_TYPE);
    if (!upload->protobuf && !http_media_type_is(type, HTTP_JSON_TYPE)) {
        return error_set(err, STATUS_UNSUPPORTED,
                         "unsupported media type, supported: [" HTTP_JSON_TYPE
                         ", " CONNECT_PROTOBUF_TYPE "]");
    }
    struct push_request push = {.is_json = !upload->protobuf,
                                .inflated_limit = request->inflated_limit};

    return set_decoding(upload, &push_request_format,
                        arena_duplicate(job_arena(upload->job), &push, sizeof push), err);
}

/* Connect's codes are gRPC's, in lower case. */
static void write_connect_error(const struct job_result *result, struct buffer *body)
{
    struct json_writer json = {.out = body};
    SCOPED_ARENA(arena, SIZE_MAX, NULL);
    struct slice code = slice_from_string(grpc_code_name(grpc_code_of_result(result)));

    json_put_open(&json, NULL, '{');
    json_put_text(&json, "code", arena_lower_case(&arena, code));
    json_put_string(&json, "message", result->error.message);
    json_put_close(&json, '}');
}

/* A PushResponse has no fields. */
static const char *pusher_respond(struct upload *upload, const struct job_result *result,
                                  struct buffer *body)
{
    if (result->error.status != STATUS_OK) {
        write_connect_error(result, body);
    } else if (upload->protobuf) {
        return CONNECT_PROTOBUF_TYPE;
    } else {
        buffer_append_string(body, "{}");
    }
    return HTTP_JSON_TYPE;
}

const struct upload_api pusher_api = {
    .route = pusher_route, .begin = pusher_begin, .respond = pusher_respond};
