#include "pipeline/export/record.h"

#include "base/number.h"

enum tag {
    TAG_SIGNAL = 1,
    TAG_ENCODING,
    TAG_REVISION,
    TAG_COMPRESSION,
    TAG_SAMPLES,
    TAG_PLAIN_SIZE,
    TAG_PARTITION,
    TAG_TRACE_PARENT, /* This and the next are text, as in the headers. */
    TAG_TRACE_STATE,
    TAG_STANDALONE_SIZE,
    TAG_PROFILES,
    TAG_TENANT,
    TAG_ARRIVAL,
    TAG_MIXES_SERVICES,
    TAG_COUNT,
};

enum { FIELD_HEADER_LEN = 3, ENCODING_PROTOBUF = 0, ENCODING_JSON = 1 };

/* A revision is stored as its minor number, 10 for v1.10. */
enum { MINOR_OFFSET = 4 - REVISION_1_4 };

static void write_field(struct buffer *out, enum tag tag, struct slice value)
{
    uint8_t header[FIELD_HEADER_LEN] = {(uint8_t)tag, (uint8_t)value.len,
                                        (uint8_t)(value.len >> 8)};

    buffer_append(out, slice_of(header, sizeof header));
    buffer_append(out, value);
}

static void write_number(struct buffer *out, enum tag tag, uint64_t number)
{
    uint8_t bytes[8];

    store_le64(bytes, number);
    write_field(out, tag, slice_of(bytes, sizeof bytes));
}

void record_write_metadata(const struct record *record, struct buffer *out)
{
    enum revision revision =
        record->revision != REVISION_AUTO ? record->revision : REVISION_CURRENT;

    write_number(out, TAG_SIGNAL, record->signal);
    write_number(out, TAG_ENCODING,
                 record->format == &json_format ? ENCODING_JSON : ENCODING_PROTOBUF);
    write_number(out, TAG_REVISION, (uint64_t)revision + MINOR_OFFSET);
    write_number(out, TAG_COMPRESSION, record->compression);
    write_number(out, TAG_SAMPLES, record->samples);
    write_number(out, TAG_PLAIN_SIZE, record->plain_size);
    write_number(out, TAG_PARTITION, record->partition);
    write_number(out, TAG_STANDALONE_SIZE, record->standalone_size);
    write_number(out, TAG_PROFILES, record->profiles);
    write_number(out, TAG_ARRIVAL, record->arrival);
    if (record->mixes_services) {
        write_number(out, TAG_MIXES_SERVICES, 1);
    }
    if (record->tenant.len > 0) {
        write_field(out, TAG_TENANT, record->tenant);
    }
    if (span_context_valid(&record->trace.context)) {
        char text[TRACEPARENT_SIZE];
        write_field(out, TAG_TRACE_PARENT, traceparent_format(&record->trace.context, text));
        write_field(out, TAG_TRACE_STATE, record->trace.state);
    }
}

static bool take_field(struct slice *rest, uint8_t *tag, struct slice *value)
{
    struct slice header;

    if (!slice_take(rest, FIELD_HEADER_LEN, &header)) {
        return false;
    }
    *tag = header.data[0];
    return slice_take(rest, header.data[1] | (size_t)header.data[2] << 8, value);
}

static bool all_known(const uint64_t numbers[TAG_COUNT])
{
    return numbers[TAG_SIGNAL] < SIGNAL_COUNT && numbers[TAG_ENCODING] <= ENCODING_JSON &&
           numbers[TAG_REVISION] >= REVISION_1_4 + MINOR_OFFSET &&
           numbers[TAG_REVISION] <= REVISION_CURRENT + MINOR_OFFSET &&
           numbers[TAG_COMPRESSION] < COMPRESSION_COUNT;
}

enum status record_read_metadata(struct slice metadata, struct record *record, struct error *err)
{
    uint64_t numbers[TAG_COUNT] = {0};
    struct trace trace = {0};
    struct slice tenant = {0};

    while (metadata.len > 0) {
        uint8_t tag;
        struct slice value;

        if (!take_field(&metadata, &tag, &value)) {
            return error_set(err, STATUS_MALFORMED, "a record's metadata ends inside a field");
        }
        if (tag == TAG_TENANT) {
            tenant = value;
        } else if (tag == TAG_TRACE_STATE) {
            trace.state = value;
        } else if (tag == TAG_TRACE_PARENT && !traceparent_parse(value, &trace.context)) {
            trace.context = (struct span_context){0};
        } else if (tag < TAG_COUNT && value.len == sizeof(uint64_t)) {
            numbers[tag] = load_le64(value.data);
        }
    }
    if (!all_known(numbers)) {
        return error_set(err, STATUS_UNSUPPORTED,
                         "a record has a signal, encoding, revision or compression that this "
                         "release does not know");
    }
    *record = (struct record){
        .signal = (enum signal)numbers[TAG_SIGNAL],
        .format = numbers[TAG_ENCODING] == ENCODING_JSON ? &json_format : &protobuf_format,
        .revision = (enum revision)(numbers[TAG_REVISION] - MINOR_OFFSET),
        .compression = (enum compression)numbers[TAG_COMPRESSION],
        .samples = numbers[TAG_SAMPLES],
        .profiles = numbers[TAG_PROFILES],
        .plain_size = numbers[TAG_PLAIN_SIZE],
        .standalone_size = numbers[TAG_STANDALONE_SIZE] != 0 ? numbers[TAG_STANDALONE_SIZE]
                                                             : numbers[TAG_PLAIN_SIZE],
        .mixes_services = numbers[TAG_MIXES_SERVICES] != 0,
        .partition = numbers[TAG_PARTITION],
        .arrival = numbers[TAG_ARRIVAL],
        .tenant = tenant,
        .trace = trace,
    };
    return STATUS_OK;
}
