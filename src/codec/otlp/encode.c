#include "base/number.h"
#include "codec/otlp/common.h"
#include "codec/otlp/encode_tables.h"
#include "codec/otlp/layout.h"
#include "codec/otlp/otlp.h"
#include "codec/protobuf/write.h"
#include "codec/protobuf/write_fast.h"
#include "profile/downgrade.h"

enum { TEMPORALITY_DELTA = 1 };

/* Where a stack's frames are in the `location_indices` of one v1.7 Profile. */
struct stack_range {
    const struct profile *profile;
    uint32_t start, len;
};

struct encoder {
    const struct profiles *profiles;
    const struct legacy_tables *legacy; /* What `profiles` lacks for v1.7; else NULL. */
    const struct layout *layout;
    enum revision revision;
    struct buffer *out;
    struct arena scratch;
    struct stack_range *ranges; /* By stack. */
};

static void write_value_type(const struct encoder *encoder, uint32_t number, struct value_type type)
{
    size_t begin = wire_begin(encoder->out, number);

    wire_put_varint(encoder->out, VALUE_TYPE_TYPE, type.type);
    wire_put_varint(encoder->out, VALUE_TYPE_UNIT, type.unit);
    if (encoder->revision <= REVISION_1_8) {
        wire_put_varint(encoder->out, VALUE_TYPE_TEMPORALITY, TEMPORALITY_DELTA);
    }
    wire_end(encoder->out, begin);
}

static void write_samples(const struct encoder *encoder, const struct profile *profile)
{
    const struct sample_layout layout = encoder->layout->sample;
    struct buffer *out = encoder->out;
    bool is_new = encoder->revision >= REVISION_1_10;

    VECTOR_FOR_EACH (sample, profile->samples) {
        size_t numbers =
            (size_t)sample->attributes.len + sample->values.len + sample->timestamps.len;
        uint8_t *at = buffer_reserve(out, 7 * PUT_FIELD_MAX + numbers * VARINT_MAX_LEN);

        if (at == NULL) {
            return;
        }
        uint8_t *begin = put_begin(at, PROFILE_SAMPLES);

        at = put_varint(begin, layout.stack, sample->stack);
        at = put_indices(at, layout.attributes, sample->attributes.at, sample->attributes.len);
        at = put_varint(at, layout.link, sample->link);
        at =
            put_varints(at, layout.values, (const uint64_t *)sample->values.at, sample->values.len);
        at = put_fixed64s(at, layout.timestamps, sample->timestamps.at, sample->timestamps.len);
        /* One packed field tells the two numberings apart. An empty one means nothing to a
         * decoder, and spares the next relay a guess. */
        if (sample == profile->samples.at &&
            (is_new ? sample->values.len : sample->attributes.len) == 0) {
            at = put_head(at, is_new ? layout.values : layout.attributes, WIRE_BYTES, 0);
        }
        put_commit(out, put_end(begin, at));
    }
}

static void write_old_sample(const struct encoder *encoder, const struct sample *sample,
                             int64_t value, struct timestamps times)
{
    const struct sample_layout *layout = &encoder->layout->sample;
    struct buffer *out = encoder->out;
    size_t begin = wire_begin(out, PROFILE_SAMPLES);

    wire_put_varint(out, layout->start, encoder->ranges[sample->stack].start);
    wire_put_varint(out, layout->length, encoder->ranges[sample->stack].len);
    wire_put_varints(out, layout->values, &(uint64_t){(uint64_t)value}, 1);
    wire_put_indices(out, layout->attributes, sample->attributes.at, sample->attributes.len);
    wire_put_varint(out, layout->link, sample->link);
    wire_put_varints(out, layout->timestamps, times.at, times.len);
    wire_end(out, begin);
}

/* A v1.7 sample has exactly one value, so one with a value for each timestamp becomes several. */
static void write_old_samples(struct encoder *encoder, const struct profile *profile)
{
    uint32_t count = 0;

    /* Each Profile repeats the stacks that it shares: only the output's limit bounds the work. */
    if (encoder->out->failure != STATUS_OK || encoder->scratch.failure != STATUS_OK) {
        return;
    }
    SCOPED_BUFFER(frames, encoder->out->limit, encoder->out->meter);
    VECTOR_FOR_EACH (sample, profile->samples) {
        struct stack stack = encoder->profiles->dictionary.stacks.at[sample->stack];

        if (encoder->ranges[sample->stack].profile != profile && stack.size > 0) {
            encoder->ranges[sample->stack] =
                (struct stack_range){.profile = profile, .start = count, .len = stack_depth(stack)};
            count += encoder->ranges[sample->stack].len;
            buffer_append(&frames, stack_bytes(stack));
        }
        if (sample->values.len == 0 || sample->timestamps.len == 0) {
            write_old_sample(encoder, sample, sample_weight(sample), sample->timestamps);
            continue;
        }
        for (uint32_t i = 0; i < sample->values.len; i++) {
            write_old_sample(encoder, sample, sample->values.at[i],
                             (struct timestamps){.at = sample->timestamps.at + i, .len = 1});
        }
    }
    /* Written even if empty, since its wire type names the revision. */
    wire_put_bytes_always(encoder->out, encoder->layout->profile.location_indices,
                          buffer_slice(&frames));
    arena_fail(&encoder->scratch, frames.failure);
}

static void write_profile(struct encoder *encoder, const struct profile *profile)
{
    const struct profile_layout *layout = &encoder->layout->profile;
    struct buffer *out = encoder->out;
    size_t begin = wire_begin(out, GROUP_MEMBERS);

    write_value_type(encoder, PROFILE_SAMPLE_TYPE, profile->sample_type);
    if (encoder->layout->old) {
        write_old_samples(encoder, profile);
        wire_put_varint(out, layout->time, profile->time);
    } else {
        write_samples(encoder, profile);
        wire_put_fixed64(out, layout->time, profile->time);
    }
    wire_put_varint(out, layout->duration, profile->duration);
    if (profile->period_type.type != 0 || profile->period_type.unit != 0) {
        write_value_type(encoder, layout->period_type, profile->period_type);
    }
    wire_put_varint(out, layout->period, (uint64_t)profile->period);
    wire_put_bytes(out, layout->id, profile->id);
    wire_put_varint(out, layout->dropped, profile->dropped_attributes);
    wire_put_bytes(out, layout->payload_format, profile->payload_format);
    wire_put_bytes(out, layout->payload, profile->payload);
    wire_put_indices(out, layout->attributes, profile->attributes.at, profile->attributes.len);
    wire_end(out, begin);
}

static void write_scope(struct encoder *encoder, const struct scope *scope)
{
    struct buffer *out = encoder->out;
    size_t group = wire_begin(out, GROUP_MEMBERS);
    size_t head = wire_begin(out, GROUP_HEAD);

    wire_put_bytes(out, SCOPE_NAME, scope->name);
    wire_put_bytes(out, SCOPE_VERSION, scope->version);
    otlp_write_key_values(out, SCOPE_ATTRIBUTES, &scope->attributes);
    wire_put_varint(out, SCOPE_DROPPED, scope->dropped_attributes);
    wire_end(out, head);
    VECTOR_FOR_EACH (profile, scope->profiles) {
        write_profile(encoder, profile);
    }
    wire_put_bytes(out, GROUP_SCHEMA_URL, scope->schema_url);
    wire_end(out, group);
}

static void write_request(struct encoder *encoder, struct encode_options options)
{
    struct buffer *out = encoder->out;

    VECTOR_FOR_EACH (resource, encoder->profiles->resources) {
        size_t begin = wire_begin(out, REQUEST_RESOURCES);
        otlp_write_resource(out, GROUP_HEAD, resource);
        VECTOR_FOR_EACH (scope, resource->scopes) {
            write_scope(encoder, scope);
        }
        wire_put_bytes(out, GROUP_SCHEMA_URL, resource->schema_url);
        wire_end(out, begin);
    }
    /* The older specifications want entry 0 of every table to be empty. */
    options.empty_zero_link |= encoder->revision < REVISION_1_10;
    otlp_write_dictionary(out, encoder->layout, &encoder->profiles->dictionary, encoder->legacy,
                          &options);
}

enum status otlp_encode(const struct profiles *profiles, const struct encode_options *options,
                        struct buffer *out, struct changes *changes, struct error *err)
{
    enum revision revision =
        options->revision != REVISION_AUTO ? options->revision : REVISION_CURRENT;
    struct encoder encoder = {
        .profiles = profiles, .layout = otlp_layout(revision), .revision = revision, .out = out};
    struct legacy_tables legacy;
    struct profiles old;

    if (revision < REVISION_OLDEST_WRITABLE) {
        return error_set(err, STATUS_UNSUPPORTED, "%s can be read but not written",
                         revision_names[revision]);
    }
    arena_init_scratch(&encoder.scratch, profiles->arena);
    /* Without a Profile nothing names the revision. The lone zero stack of the current tables makes
     * it valid in the later ones, and is an empty unit in v1.7. */
    if (encoder.layout->old && profiles_next(profiles, &(struct profile_cursor){0})) {
        profiles_downgrade(&old, &legacy, profiles, &encoder.scratch, changes);
        encoder.profiles = &old;
        encoder.legacy = &legacy;
        encoder.ranges =
            ARENA_ZEROED(&encoder.scratch, struct stack_range, profiles->dictionary.stacks.len);
    }
    if (encoder.scratch.failure == STATUS_OK) {
        write_request(&encoder, *options);
    }
    if (profiles_end_pass(profiles, &encoder.scratch, err) != STATUS_OK) {
        return err->status;
    }
    return buffer_check(out, err);
}
