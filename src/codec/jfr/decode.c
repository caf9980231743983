#include "codec/jfr/events.h"
#include "codec/jfr/jfr.h"
#include "codec/jfr/samples.h"
#include "profile/semconv.h"

struct decoder {
    struct builder builder;
    struct jfr_contexts contexts;
    struct jfr_settings settings;
    const struct jfr_options *options;
    struct findings *findings;
};

/* A Profile has one period, so chunks with other settings get a resource of their own. */
static uint32_t resource_of(struct decoder *decoder, const struct jfr_settings *settings)
{
    struct builder *builder = &decoder->builder;
    uint32_t resource = builder_resource(builder, slice_of(settings, sizeof *settings));

    if (settings->pid > 0) {
        builder_describe(builder, resource, SLICE(KEY_PROCESS_PID), value_int(settings->pid));
    }
    if (decoder->options->event_key != NULL && settings->stated_event[0] != '\0') {
        builder_describe(builder, resource, slice_from_string(decoder->options->event_key),
                         value_string(arena_copy(builder->profiles->arena,
                                                 slice_from_string(settings->stated_event))));
    }
    return resource;
}

static void read_open_chunk(struct decoder *decoder, struct jfr_chunk *chunk)
{
    uint64_t damaged = !jfr_chunk_index_constants(chunk);

    jfr_settings_read(&decoder->settings, chunk);
    struct jfr_settings settings = decoder->settings;

    if (settings.period == 0 && settings.event[0] == '\0') {
        settings.period = decoder->options->period;
    }
    damaged +=
        jfr_events_read(chunk, &settings, &decoder->contexts, resource_of(decoder, &settings));
    while (damaged-- > 0) {
        struct finding *first = findings_add(decoder->findings, RULE_JFR_RECORD);

        finding_set_path(first, "the chunk");
        finding_set_message(first, "a record does not fit its size or its type");
    }
}

static enum status read_chunk(struct decoder *decoder, struct slice bytes, struct error *err)
{
    struct jfr_chunk chunk;
    SCRATCH_ARENA(arena, decoder->builder.profiles->arena);
    enum status status = jfr_chunk_open(&chunk, bytes, &arena, err);

    if (status == STATUS_OK) {
        read_open_chunk(decoder, &chunk);
        status = arena_check(&arena, err);
    }
    /* To wait would not help: these are all the bytes that there are. */
    if (status == STATUS_UNAVAILABLE) {
        status = err->status = STATUS_MALFORMED;
    }
    return status;
}

static enum status read_chunks(struct decoder *decoder, struct slice bytes, bool has_others,
                               struct error *err)
{
    do {
        size_t len = jfr_chunk_len(bytes);
        enum status status = read_chunk(decoder, bytes, err);

        if (status == STATUS_MALFORMED) {
            struct finding *first = findings_add(decoder->findings, RULE_JFR_CHUNK);

            finding_set_path(first, "the recording");
            finding_set_message(first, "%s", err->message);
        } else if (status != STATUS_OK) {
            return status;
        }
        has_others |= status == STATUS_OK;
        bytes = slice_skip(bytes, len > 0 ? len : bytes.len);
    } while (bytes.len > 0);
    return has_others ? STATUS_OK : STATUS_MALFORMED;
}

enum status jfr_decode(struct slice bytes, const struct jfr_options *options, struct arena *arena,
                       struct profiles *profiles, struct findings *findings, struct error *err)
{
    struct decoder decoder = {.options = options, .findings = findings};

    if (options->earlier != NULL) {
        decoder.settings = *options->earlier;
    }
    builder_init(&decoder.builder, profiles, arena);
    jfr_contexts_init(&decoder.contexts, &decoder.builder, options);
    enum status status = read_chunks(&decoder, bytes, options->earlier != NULL, err);

    status = builder_finish(&decoder.builder, status, err);
    if (status == STATUS_OK) {
        jfr_order_profiles(profiles);
    }
    return status;
}

static enum status decode(struct slice bytes, const struct decode_options *options,
                          struct arena *arena, struct profiles *profiles, struct findings *findings,
                          struct error *err)
{
    struct jfr_options jfr = {
        .period = options->period, .earlier = options->jfr_settings, .adds_up = options->adds_up};

    return jfr_decode(bytes, &jfr, arena, profiles, findings, err);
}

static enum format_match detect(struct slice bytes)
{
    return jfr_has_magic(bytes) ? MATCH_SURE : MATCH_NO;
}

/* What follows the last whole chunk goes with it, so that the decoder reports it. */
static size_t next_len(struct slice bytes)
{
    size_t len = jfr_chunk_len(bytes);

    return jfr_chunk_len(slice_skip(bytes, len)) > 0 ? len : bytes.len;
}

const struct format_type jfr_format = {
    .name = "jfr", .detect = detect, .decode = decode, .next_len = next_len};
