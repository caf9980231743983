/* A CPU profile is a run of the profiled machine's words, and then the text of its memory map:
 *
 *     0 3 0 PERIOD 0           the header, with the period in microseconds
 *     COUNT DEPTH ADDRESS...   a record for each stack, with the leaf first
 *     0 1 0                    the trailer */
#include <inttypes.h>

#include "codec/frame_stack.h"
#include "codec/gperftools/gperftools.h"
#include "codec/gperftools/memory_map.h"

enum { HEADER_WORDS = 5, NANOS_PER_MICRO = 1000 };

struct words {
    struct slice rest;
    size_t size;
    bool big_endian;
};

struct record {
    uint64_t count, depth;
    struct words addresses;
};

struct decoder {
    struct builder builder;
    struct memory_map map;
    int64_t period;
    uint32_t samples, cpu;
    struct frame_stack stack;
};

static bool take_word(struct words *words, uint64_t *value)
{
    struct slice bytes;

    if (!slice_take(&words->rest, words->size, &bytes)) {
        return false;
    }
    *value = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        *value = *value << 8 | bytes.data[words->big_endian ? i : bytes.len - 1 - i];
    }
    return true;
}

static bool take_header(struct words *words, int64_t *period)
{
    uint64_t header[HEADER_WORDS];

    for (size_t i = 0; i < HEADER_WORDS; i++) {
        if (!take_word(words, &header[i])) {
            return false;
        }
    }
    return header[0] == 0 && header[1] == 3 && header[2] == 0 && header[4] == 0 &&
           !__builtin_mul_overflow(header[3], NANOS_PER_MICRO, period) && *period > 0;
}

/* Only the header tells the size and the byte order of the words. */
static bool open_words(struct slice bytes, struct words *words, int64_t *period)
{
    static const struct words layouts[] = {
        {.size = 8}, {.size = 4}, {.size = 8, .big_endian = true}, {.size = 4, .big_endian = true}};

    for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
        *words = layouts[i];
        words->rest = bytes;
        if (take_header(words, period)) {
            return true;
        }
    }
    return false;
}

bool gperftools_is_cpu(struct slice bytes)
{
    struct words words;
    int64_t period;

    return open_words(bytes, &words, &period);
}

/* False if the file ends first. */
static bool take_record(struct words *words, struct record *record)
{
    record->addresses = *words;
    return take_word(words, &record->count) && take_word(words, &record->depth) &&
           record->depth <= words->rest.len / words->size &&
           slice_take(&words->rest, record->depth * words->size, &record->addresses.rest);
}

static bool is_trailer(const struct record *record)
{
    return record->count == 0 && record->depth == 1 && slice_all_zero(record->addresses.rest);
}

/* Leaves `words` at the memory map. False if there is no trailer, as after a program was killed.
 * `records` counts the whole ones. */
static bool skip_records(struct words *words, size_t *records)
{
    for (struct record record; take_record(words, &record); ++*records) {
        if (is_trailer(&record)) {
            return true;
        }
    }
    return false;
}

/* The memory map has no zero byte, and the next profile starts with one. */
size_t gperftools_cpu_len(struct slice bytes)
{
    struct words words;
    int64_t period;
    size_t records = 0;

    if (!open_words(bytes, &words, &period) || !skip_records(&words, &records)) {
        return bytes.len;
    }
    return bytes.len - words.rest.len + slice_before(words.rest, '\0').len;
}

static struct slice find_memory_map(struct words words, struct findings *findings)
{
    size_t records = 0;

    if (skip_records(&words, &records)) {
        return words.rest;
    }
    struct finding *first = findings_add(findings, RULE_RECORD);

    finding_set_path(first, "record %zu", records + 1);
    finding_set_message(first, "the file is cut off, and lacks the mappings of its addresses");
    return SLICE("");
}

static uint32_t read_stack(struct decoder *decoder, struct words addresses)
{
    uint64_t leaf = 0;
    uint64_t address;

    for (size_t i = 0; take_word(&addresses, &address); i++) {
        /* The leaf comes from the signal's context, and some unwinders then give it again. */
        if (i == 1 && address == leaf) {
            continue;
        }
        leaf = i == 0 ? address : leaf;
        address = i == 0 ? address : call_site(address);
        uint32_t mapping = memory_map_find(&decoder->map, address).mapping;

        frame_stack_add(&decoder->stack, &(struct frame){.mapping = mapping, .address = address});
    }
    return frame_stack_take(&decoder->stack);
}

static enum status read_records(struct decoder *decoder, struct words words, struct error *err)
{
    struct builder *builder = &decoder->builder;

    for (struct record record;
         take_record(&words, &record) && !is_trailer(&record) && !builder_failed(builder);) {
        int64_t nanos;

        if (record.depth > BUILDER_MAX_DEPTH) {
            return error_set(err, STATUS_TOO_LARGE, "a stack has more than the limit of %d frames",
                             BUILDER_MAX_DEPTH);
        }
        if (__builtin_mul_overflow(record.count, decoder->period, &nanos)) {
            return error_set(err, STATUS_MALFORMED,
                             "the time of %" PRIu64 " samples does not fit 64 bits", record.count);
        }
        uint32_t stack = read_stack(decoder, record.addresses);

        builder_add(builder, &(struct measurement){.profile = decoder->samples,
                                                   .stack = stack,
                                                   .value = (int64_t)record.count});
        builder_add(builder,
                    &(struct measurement){.profile = decoder->cpu, .stack = stack, .value = nanos});
    }
    return STATUS_OK;
}

static uint32_t add_profile(struct decoder *decoder, struct slice type, struct slice unit)
{
    struct builder *builder = &decoder->builder;
    uint32_t number = builder_profile(builder, builder_resource(builder, SLICE("")), type, unit);

    builder_set_period(builder, number, SLICE("cpu"), SLICE("nanoseconds"), decoder->period);
    return number;
}

enum status gperftools_decode_cpu(struct slice bytes, const struct decode_options *options,
                                  struct arena *arena, struct profiles *profiles,
                                  struct findings *findings, struct error *err)
{
    struct decoder decoder = {.stack.builder = &decoder.builder};
    struct words words;

    (void)options;
    if (!open_words(bytes, &words, &decoder.period)) {
        return error_set(err, STATUS_MALFORMED, "not a gperftools profile: it lacks the header");
    }
    builder_init(&decoder.builder, profiles, arena);
    decoder.map = memory_map_read(&decoder.builder, find_memory_map(words, findings));
    decoder.samples = add_profile(&decoder, SLICE("samples"), SLICE("count"));
    decoder.cpu = add_profile(&decoder, SLICE("cpu"), SLICE("nanoseconds"));
    return builder_finish(&decoder.builder, read_records(&decoder, words, err), err);
}
