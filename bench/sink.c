#include "sink.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "http/grpc.h"
#include "os/file.h"
#include "telemetry/clock.h"

struct kept {
    struct blob *body;
    uint64_t count;
    char encoding[32];
};

struct upload {
    struct sink *sink;
    struct server_exchange *exchange;
    struct buffer body;
    bool grpc;
    char encoding[32];
};

static void on_data(void *owner, struct slice bytes)
{
    buffer_append(&((struct upload *)owner)->body, bytes);
}

static void on_reset(void *owner)
{
    buffer_deinit(&((struct upload *)owner)->body);
    free(owner);
}

static void keep(struct upload *upload)
{
    struct slice message =
        slice_skip(buffer_slice(&upload->body), upload->grpc ? GRPC_PREFIX_LEN : 0);
    uint64_t hash = hash_bytes(message);
    struct kept *kept = map_put(&upload->sink->bodies, slice_of(&hash, sizeof hash));

    upload->sink->requests++;
    upload->sink->bytes += message.len;
    upload->sink->last_arrival = clock_steady();
    if (kept != NULL && kept->count++ == 0) {
        kept->body = blob_copy(message);
        memcpy(kept->encoding, upload->encoding, sizeof kept->encoding);
    }
}

static void on_end(void *owner)
{
    static const uint8_t empty[GRPC_PREFIX_LEN];
    const struct http_header headers[] = {HTTP_HEADER("content-type", SLICE(GRPC_CONTENT_TYPE))};
    const struct http_header trailers[] = {HTTP_HEADER("grpc-status", SLICE("0"))};
    struct upload *upload = owner;

    keep(upload);
    if (upload->grpc) {
        server_exchange_respond(
            upload->exchange,
            &(struct http_message){{.status = 200, .headers = HTTP_HEADERS(headers)},
                                   slice_of(empty, sizeof empty),
                                   .trailers = HTTP_HEADERS(trailers)});
    } else {
        server_exchange_reply(upload->exchange, 200, "application/x-protobuf", SLICE(""));
    }
    on_reset(upload);
}

static void on_request(struct server_binding *binding, struct server_exchange *exchange,
                       const struct http_head *head)
{
    static const struct server_exchange_handler handler = {on_data, on_end, on_reset};
    struct upload *upload = calloc(1, sizeof *upload);

    if (upload == NULL) {
        abort();
    }
    upload->sink = CONTAINER_OF(binding, struct sink, binding);
    upload->exchange = exchange;
    upload->grpc = grpc_is_content_type(http_header_value(head->headers, "content-type"));
    slice_to_string(
        http_header_value(head->headers, upload->grpc ? "grpc-encoding" : "content-encoding"),
        upload->encoding, sizeof upload->encoding);
    buffer_init(&upload->body, SIZE_MAX, NULL);
    server_exchange_attach(exchange, &handler, upload);
}

enum status sink_open(struct sink *sink, struct event_base *loop, const char *address,
                      struct error *err)
{
    struct address parsed;

    *sink = (struct sink){.binding = {.generation = sink, .request = on_request}};
    map_init(&sink->bodies, sizeof(struct kept), SIZE_MAX, NULL);
    if (address_parse(slice_from_string(address), &parsed, err) != STATUS_OK ||
        server_binding_open(&sink->binding, loop, &parsed, AF_UNSPEC, err) != STATUS_OK) {
        return err->status;
    }
    server_binding_start(&sink->binding);
    return STATUS_OK;
}

enum status sink_save(struct sink *sink, const char *folder, struct error *err)
{
    enum status status = STATUS_OK;
    char path[PATH_MAX];
    unsigned number = 0;

    for (struct kept *kept = NULL;
         status == STATUS_OK && (kept = map_next(&sink->bodies, kept)) != NULL;) {
        snprintf(path, sizeof path, "%s/%u.%" PRIu64 ".%s", folder, number++, kept->count,
                 kept->encoding);
        status = kept->body != NULL ? file_replace(path, kept->body->bytes, err)
                                    : error_memory(err, STATUS_NO_MEMORY);
    }
    return status;
}
