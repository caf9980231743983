/* A record is one encoded request, with what is needed to send, merge or split it. A queue holds
 * one for each request that it took, and the messages that it sends are records too. */
#ifndef PIPELINE_EXPORT_RECORD_H
#define PIPELINE_EXPORT_RECORD_H

#include "base/blob.h"
#include "codec/compression/compression.h"
#include "codec/format.h"
#include "component/signal.h"
#include "telemetry/span.h"

struct record {
    enum signal signal;
    const struct format_type *format; /* Of a queued one, &protobuf_format or &json_format. */
    enum revision revision;
    enum compression compression;
    uint64_t samples;    /* 0 for the signals that are not decoded. */
    uint64_t profiles;   /* Likewise, and in records that are older than this field. */
    uint64_t plain_size; /* Of the body before compression. */
    /* What `standalone_bytes` in split.h limits. Where no such limit was set, it is `plain_size`.
     */
    uint64_t standalone_size;
    bool mixes_services; /* Found out only for an exporter that has the limit `one_service`. */
    uint64_t partition;  /* Records merge only where this is equal. */
    uint64_t arrival;    /* By clock_wall(); 0 in records that are older than this field. */
    struct slice tenant; /* See tenant_headers.h. */
    struct trace trace;  /* The span under which it was queued. */
    struct blob *body;
};

static inline size_t record_body_size(const struct record *record)
{
    return record->body != NULL ? record->body->bytes.len : 0;
}

/* What the balancing counters count: samples, or one request of a signal that is not decoded. */
static inline uint64_t record_items(const struct record *record)
{
    return record->signal == SIGNAL_PROFILES ? record->samples : 1;
}

/* All but the body, as the disk queue stores it: fields of a tag byte, a 16-bit length and a
 * value, little-endian. A reader skips the tags that it does not know. */
void record_write_metadata(const struct record *record, struct buffer *out);

/* Leaves `body` NULL, and the tenant and the trace state pointing into `metadata`. */
MUST_CHECK enum status record_read_metadata(struct slice metadata, struct record *record,
                                            struct error *err);

#endif
