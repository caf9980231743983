#include "receiver/pprof/response.h"

#include "codec/compression/compression.h"
#include "codec/format.h"

enum { MAX_QUOTED = 200 };

/* Go says in plain text why it refuses, as in "cpu profiling already in use". */
static enum status explain_status(const struct client_call *call, struct slice type,
                                  struct error *err)
{
    struct slice text =
        http_media_type_is(type, "text/plain") ? buffer_slice(&call->body) : SLICE("");
    struct slice line = slice_before(slice_head(text, MAX_QUOTED), '\n');

    return error_set(err, STATUS_UNAVAILABLE, "the answer is HTTP %d%s" SLICE_FMT "%s",
                     call->status, line.len > 0 ? ": " : "", SLICE_ARG(line),
                     call->status == 404 ? " (is net/http/pprof served there?)" : "");
}

enum status response_check(const struct client_call *call, struct error *err)
{
    struct slice type = http_header_value(call->headers, "content-type");
    struct slice body = buffer_slice(&call->body);
    const struct format_type *format;

    if (call->error.status != STATUS_OK) {
        *err = call->error;
        return err->status;
    }
    if (call->status != 200) {
        return explain_status(call, type, err);
    }
    if (body.len == 0) {
        return error_set(err, STATUS_MALFORMED, "the answer is empty");
    }
    if (http_media_type_is(type, "text/html") || slice_starts_with(slice_trim(body), "<")) {
        return error_set(err, STATUS_MALFORMED, "the answer is an HTML page, not a pprof profile");
    }
    if (compression_detect(body) == COMPRESSION_NONE &&
        (format_detect(body, &format, err) != STATUS_OK || format != &pprof_format)) {
        return error_set(err, STATUS_MALFORMED, "the answer is not a pprof profile");
    }
    return STATUS_OK;
}
