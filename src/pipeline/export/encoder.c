#include "pipeline/export/encoder.h"

#include "base/hash.h"
#include "base/number.h"
#include "profile/compact/compact.h"
#include "transform/merge.h"

#define MAX_PLAIN_SIZE (1024 * MIB)

static bool is_within(uint64_t size, uint64_t limit)
{
    return limit == 0 || size <= limit;
}

bool record_within_limits(const struct record *record, const struct split_limits *limits)
{
    return is_within(record->plain_size, limits->request_bytes) &&
           is_within(record->samples, limits->request_samples) &&
           is_within(record->profiles, limits->request_profiles) &&
           is_within(record->standalone_size, limits->standalone_bytes) &&
           is_within(record->samples, limits->profile_samples) &&
           !(limits->one_service && record->mixes_services);
}

bool record_fits(const struct record *record, const struct record_options *options)
{
    if (record->compression != options->compression) {
        return false;
    }
    return record->signal != SIGNAL_PROFILES || (record->format == options->encoding.format &&
                                                 record->revision == options->encoding.revision &&
                                                 record_within_limits(record, &options->limits));
}

/* Makes the buffer's bytes the record's body. The caller still frees the buffer. */
static enum status take_body(const struct record_encoder *encoder, struct buffer *bytes,
                             struct record *record, struct error *err)
{
    struct blob *body = blob_from_buffer(bytes);

    if (body == NULL) {
        return error_memory(err, bytes->failure);
    }
    enum status status = meter_charge(encoder->meter, body->bytes.len);

    if (status != STATUS_OK) {
        blob_unref(body);
        return error_memory(err, status);
    }
    record->body = body;
    record->compression = encoder->options->compression;
    return STATUS_OK;
}

static enum status compress_body(const struct record_encoder *encoder, struct slice plain,
                                 struct record *record, struct error *err)
{
    const struct record_options *options = encoder->options;
    SCOPED_BUFFER(body, SIZE_MAX, encoder->meter);

    if (compression_deflate(options->compression, options->level, plain, &body, err) != STATUS_OK) {
        return err->status;
    }
    return take_body(encoder, &body, record, err);
}

static uint64_t count_profiles(const struct profiles *profiles)
{
    uint64_t count = 0;

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        count++;
    }
    return count;
}

/* The partition keeps a batch to one service. */
static void note_services(const struct profiles *profiles, struct record *record)
{
    struct slice first = resource_service(profiles->resources.at);
    uint8_t digest[16];

    VECTOR_FOR_EACH (resource, profiles->resources) {
        record->mixes_services |= !slice_equal(resource_service(resource), first);
    }
    hash_stable_128(first, digest);
    record->partition = load_le64(digest);
}

static enum status encode(const struct record_encoder *encoder, const struct profiles *profiles,
                          size_t size_hint, struct record *record, struct error *err)
{
    const struct record_options *options = encoder->options;
    SCOPED_BUFFER(plain, MAX_PLAIN_SIZE, encoder->meter);

    buffer_reserve(&plain, size_hint + size_hint / 8 + KIB);
    enum status status =
        profiles_encode(profiles, &options->encoding, &plain, encoder->changes, err);

    *record = (struct record){.signal = SIGNAL_PROFILES,
                              .format = options->encoding.format,
                              .revision = options->encoding.revision,
                              .samples = profiles_sample_count(profiles),
                              .profiles = count_profiles(profiles),
                              .plain_size = plain.len,
                              .standalone_size = plain.len};
    if (options->limits.one_service && profiles->resources.len > 0) {
        note_services(profiles, record);
    }
    if (status == STATUS_OK) {
        status = options->compression == COMPRESSION_NONE
                     ? take_body(encoder, &plain, record, err)
                     : compress_body(encoder, buffer_slice(&plain), record, err);
    }
    return status;
}

static void discard_body(const struct record_encoder *encoder, struct record *record)
{
    meter_refund(encoder->meter, record_body_size(record));
    blob_unref(record->body);
    record->body = NULL;
}

/* JSON and older revisions can take many times the memory to read that the request took when it
 * came, so a record that has to be read again is stored as current protobuf. */
static enum status encode_for_cutting(const struct record_encoder *encoder,
                                      const struct profiles *profiles, struct record *record,
                                      struct error *err)
{
    struct record_options options = *encoder->options;
    struct record_encoder current = {
        .options = &options, .meter = encoder->meter, .changes = encoder->changes};

    if (record->format == &protobuf_format && record->revision == REVISION_CURRENT) {
        return STATUS_OK;
    }
    discard_body(encoder, record);
    options.encoding.format = &protobuf_format;
    options.encoding.revision = REVISION_CURRENT;
    return encode(&current, profiles, 0, record, err);
}

static enum status encode_whole(const struct record_encoder *encoder,
                                const struct profiles *profiles, size_t size_hint,
                                struct record *record, struct error *err)
{
    const struct split_limits *limits = &encoder->options->limits;
    struct changes earlier_changes = *encoder->changes;
    uint64_t total;

    if (encode(encoder, profiles, size_hint, record, err) != STATUS_OK) {
        return err->status;
    }
    bool is_within_limits = record_within_limits(record, limits);
    if (is_within_limits && (limits->standalone_bytes == 0 || record->profiles <= 1)) {
        return STATUS_OK;
    }
    if (!is_within_limits) {
        *encoder->changes = earlier_changes; /* The pieces will count their own. */
        if (encode_for_cutting(encoder, profiles, record, err) != STATUS_OK) {
            return err->status;
        }
    }
    if (profiles_split_size(profiles, limits, &total, err) != STATUS_OK) {
        discard_body(encoder, record);
        return err->status;
    }
    record->standalone_size = total;
    return STATUS_OK;
}

/* A queue holds only OTLP, since it must be able to merge and cut its records. */
enum status record_encode(const struct record_encoder *encoder, const struct profiles *profiles,
                          size_t size_hint, struct record *record, struct error *err)
{
    struct record_options options = *encoder->options;
    struct record_encoder as_otlp = {
        .options = &options, .meter = encoder->meter, .changes = encoder->changes};
    struct profiles model = *profiles;

    if (options.limits.one_service && profiles_group_by_service(&model, err) != STATUS_OK) {
        return err->status;
    }
    if (!options.encoding.format->is_otlp) {
        options.encoding =
            (struct encode_options){.format = &protobuf_format, .revision = REVISION_CURRENT};
    }
    return encode_whole(&as_otlp, &model, size_hint, record, err);
}

/* The sender is told now, since the queue could only drop what it had acknowledged. */
static enum status check_uncut_size(const struct record_encoder *encoder, struct slice plain,
                                    struct error *err)
{
    size_t limit = encoder->options->max_uncut_bytes;

    if (is_within(plain.len, limit)) {
        return STATUS_OK;
    }
    return error_set(err, STATUS_TOO_LARGE,
                     "the request has %zu bytes, the exporter can send %zu in one message, and "
                     "only profiles can be split",
                     plain.len, limit);
}

enum status record_rewrite(const struct record_encoder *encoder, const struct record *received,
                           struct slice plain, struct record *record, struct error *err)
{
    if (check_uncut_size(encoder, plain, err) != STATUS_OK) {
        return err->status;
    }
    *record = *received;
    record->body = NULL;
    record->plain_size = plain.len;
    return compress_body(encoder, plain, record, err);
}

enum status record_copy(const struct record_encoder *encoder, const struct record *received,
                        struct slice plain, struct record *record, struct error *err)
{
    /* Block snappy also stands for framed data that came under that name, so it is made anew. */
    if (received->compression != encoder->options->compression ||
        received->compression == COMPRESSION_SNAPPY_BLOCK) {
        return record_rewrite(encoder, received, plain, record, err);
    }
    if (check_uncut_size(encoder, plain, err) != STATUS_OK) {
        return err->status;
    }
    *record = *received;
    blob_ref(received->body);
    return STATUS_OK;
}

/* `plain` points into `inflated`, which must be zeroed, or into a record that is not compressed. */
static enum status inflate_body(const struct record *record, struct meter *meter,
                                struct buffer *inflated, struct slice *plain, struct error *err)
{
    *plain = record->body->bytes;
    if (record->compression == COMPRESSION_NONE) {
        return STATUS_OK;
    }
    buffer_init(inflated, record->plain_size, meter);
    enum status status = compression_inflate(record->compression, *plain, inflated, err);

    *plain = buffer_slice(inflated);
    return status;
}

static enum status decode(const struct record *record, struct buffer *inflated, struct arena *arena,
                          struct profiles *profiles, struct error *err)
{
    struct decode_options options = {.format = record->format, .revision = record->revision};
    struct findings findings = {0};
    struct slice plain;

    if (inflate_body(record, arena->meter, inflated, &plain, err) != STATUS_OK) {
        return err->status;
    }
    return profiles_read(plain, &options, arena, profiles, &findings, err);
}

static enum status decode_and_merge(const struct record *sources, size_t count,
                                    struct buffer *inflated, struct arena *arena,
                                    struct profiles *merged, struct error *err)
{
    if (decode(&sources[0], &inflated[0], arena, merged, err) != STATUS_OK) {
        return err->status;
    }
    for (size_t i = 1; i < count; i++) {
        struct profiles next;

        if (decode(&sources[i], &inflated[i], arena, &next, err) != STATUS_OK ||
            profiles_merge(merged, &next, err) != STATUS_OK) {
            return err->status;
        }
    }
    return profiles_compact(merged, err);
}

enum status records_merge(const struct record_encoder *encoder, const struct record *sources,
                          size_t count, struct record *merged, struct error *err)
{
    struct profiles profiles;
    SCOPED_ARENA(arena, SIZE_MAX, encoder->meter);

    struct buffer *inflated = ARENA_ZEROED(&arena, struct buffer, count);
    enum status status = inflated != NULL
                             ? decode_and_merge(sources, count, inflated, &arena, &profiles, err)
                             : error_memory(err, arena.failure);

    if (status == STATUS_OK) {
        status = encode(encoder, &profiles, sources[0].plain_size, merged, err);
    }
    merged->standalone_size = 0;
    for (size_t i = 0; inflated != NULL && i < count; i++) {
        merged->standalone_size += sources[i].standalone_size;
        buffer_deinit(&inflated[i]);
    }
    return status;
}

struct cutting {
    const struct record_encoder *encoder;
    struct piece_sink *sink;
    struct split_options split; /* Its range is what is left to do. */
    uint64_t source_samples;
    bool start_again;
};

/* The split goes by the size in the current revision's protobuf. JSON and older revisions can be
 * larger, so after a piece that proves too large it starts again from there, with a lower limit. */
static enum status encode_piece(void *context, struct split_piece *piece, struct error *err)
{
    struct cutting *cutting = context;
    const struct record_encoder *encoder = cutting->encoder;
    size_t limit = encoder->options->limits.request_bytes;
    struct record_piece result = {.range = piece->range, .source_samples = cutting->source_samples};

    if (encode(encoder, piece->model, piece->bytes, &result.message, err) != STATUS_OK) {
        return err->status;
    }
    if (result.message.samples > 1 && !is_within(result.message.plain_size, limit)) {
        double scale = 0.9 * (double)limit / (double)result.message.plain_size;

        cutting->split.limits.request_bytes = MAX((size_t)((double)piece->bytes * scale), 1);
        cutting->start_again = piece->stop = true;
        discard_body(encoder, &result.message);
        return STATUS_OK;
    }
    result.message.standalone_size = piece->bytes;
    cutting->split.range.begin = piece->range.end;
    piece->stop = !cutting->sink->take(cutting->sink, &result);
    return STATUS_OK;
}

enum status records_encode_pieces(const struct record_encoder *encoder,
                                  const struct profiles *profiles, struct sample_range range,
                                  struct piece_sink *sink, struct error *err)
{
    struct cutting cutting = {
        .encoder = encoder,
        .sink = sink,
        .split = {.limits = encoder->options->limits,
                  .range = range,
                  .sink = encode_piece,
                  .context = &cutting},
        .source_samples = profiles_sample_count(profiles),
    };
    enum status status;

    do {
        struct split_options options = cutting.split;

        cutting.start_again = false;
        status = profiles_split(profiles, &options, encoder->changes, err);
    } while (status == STATUS_OK && cutting.start_again);
    return status;
}

static enum status recompress(const struct record_encoder *encoder, const struct record *source,
                              struct buffer *inflated, struct piece_sink *sink, struct error *err)
{
    struct record_piece piece = {.message = *source, .range = ALL_SAMPLES};
    struct slice plain;

    if (inflate_body(source, encoder->meter, inflated, &plain, err) != STATUS_OK ||
        compress_body(encoder, plain, &piece.message, err) != STATUS_OK) {
        return err->status;
    }
    sink->take(sink, &piece);
    return STATUS_OK;
}

enum status record_cut(const struct record_encoder *encoder, const struct record *source,
                       struct sample_range range, struct piece_sink *sink, struct error *err)
{
    struct buffer inflated = {0};
    struct profiles profiles;
    SCOPED_ARENA(arena, SIZE_MAX, encoder->meter);
    enum status status;

    if (source->signal != SIGNAL_PROFILES) {
        status = recompress(encoder, source, &inflated, sink, err);
    } else if ((status = decode(source, &inflated, &arena, &profiles, err)) == STATUS_OK) {
        status = records_encode_pieces(encoder, &profiles, range, sink, err);
    }
    buffer_deinit(&inflated);
    return status;
}
