/* Turns a model into a record, and records into the messages that an exporter sends: merge, split,
 * encode and compress. It runs on a worker. */
#ifndef PIPELINE_EXPORT_ENCODER_H
#define PIPELINE_EXPORT_ENCODER_H

#include "pipeline/export/record.h"
#include "transform/split.h"

/* How one exporter wants its messages. It is plain data, so that a worker can have a copy. */
struct record_options {
    struct encode_options encoding;
    enum compression compression;
    int level;
    struct split_limits limits;
    size_t max_uncut_bytes; /* For the signals that cannot be cut; 0 is no limit. */
};

/* Whether the record can be sent as it is. */
bool record_fits(const struct record *record, const struct record_options *options);

/* Whether a message of these sizes is within the limits. */
bool record_within_limits(const struct record *record, const struct split_limits *limits);

struct record_encoder {
    const struct record_options *options;
    struct meter *meter; /* Pays for the work, and goes on paying for the finished bodies. */
    struct changes *changes;
};

/* The caller owns the body of each record that these functions give. */

/* Encodes a whole valid, compact model, whatever its size. One that is over the limits, or whose
 * messages are not OTLP, is encoded as current protobuf, for record_cut(). It fails with
 * STATUS_TOO_LARGE if cutting it to the limits would multiply it. `size_hint` is about the size to
 * expect, or 0. */
MUST_CHECK enum status record_encode(const struct record_encoder *encoder,
                                     const struct profiles *profiles, size_t size_hint,
                                     struct record *record, struct error *err);

/* For a body that is not decoded. It is used as it came if its compression suits. `plain` is the
 * same bytes, inflated. */
MUST_CHECK enum status record_copy(const struct record_encoder *encoder,
                                   const struct record *received, struct slice plain,
                                   struct record *record, struct error *err);

/* As record_copy(), but with `plain` in place of what came. */
MUST_CHECK enum status record_rewrite(const struct record_encoder *encoder,
                                      const struct record *received, struct slice plain,
                                      struct record *record, struct error *err);

/* Makes one message of several records of profiles. No processor or preset runs again. */
MUST_CHECK enum status records_merge(const struct record_encoder *encoder,
                                     const struct record *sources, size_t count,
                                     struct record *merged, struct error *err);

struct record_piece {
    struct record message;
    struct sample_range range;
    /* How many samples the model had. A v1.7 body can decode to more than its record came with. */
    uint64_t source_samples;
};

/* Gets the pieces in order. `take` returns whether it wants another. */
struct piece_sink {
    bool (*take)(struct piece_sink *sink, const struct record_piece *piece);
};

/* Cuts a range of a valid, compact model into messages that are within the limits, as far as single
 * samples are. */
MUST_CHECK enum status records_encode_pieces(const struct record_encoder *encoder,
                                             const struct profiles *profiles,
                                             struct sample_range range, struct piece_sink *sink,
                                             struct error *err);

/* The same for the model of a record. A record of another signal gives one piece, of which only the
 * compression is new. */
MUST_CHECK enum status record_cut(const struct record_encoder *encoder, const struct record *source,
                                  struct sample_range range, struct piece_sink *sink,
                                  struct error *err);

#endif
