#include "base/text.h"
#include "base/text_set.h"
#include "codec/otlp/encode_tables.h"
#include "codec/otlp/layout.h"
#include "codec/pprof/pprof.h"
#include "codec/protobuf/write.h"
#include "profile/identity.h"
#include "profile/legacy.h"
#include "profile/semconv.h"
#include "profile/totals.h"

static const struct change_kind times_lost = {
    .class = CHANGE_SHAPED,
    .name = "pprof_timestamps",
    .sentence = "samples lost their timestamps, which pprof cannot hold; their weight stays"};
static const struct change_kind attributes_lost = {
    .class = CHANGE_SHAPED,
    .name = "pprof_attributes",
    .sentence = "attributes of locations, and original payloads, were left out, since pprof cannot "
                "hold them"};

static const struct change_kind links_lost = {.class = CHANGE_SHAPED,
                                              .name = "pprof_links",
                                              .sentence =
                                                  "links were left out, since their samples have "
                                                  "another trace_id or span_id as an attribute"};
static const struct change_kind resources_lost = {
    .class = CHANGE_SHAPED,
    .name = "pprof_resources",
    .sentence = "attributes of resources were left out, since pprof can tell several apart only by "
                "a label for the service"};
static const struct change_kind type_renamed = {
    .class = CHANGE_SHAPED,
    .name = "pprof_type_names",
    .sentence = "sample types had their unit added to a name that another has too"};

/* The samples of all Profiles that have one identity in one resource. */
struct row {
    const struct resource *resource;
    const struct sample *sample;
    int64_t *values;
};

struct encoder {
    const struct profiles *profiles;
    struct buffer *out;
    struct arena scratch;
    struct totals columns; /* The default type is the first here, and the last in the file. */
    VECTOR(struct row) rows;
    struct text_set strings; /* They follow the dictionary's. */
    struct slice *labels;    /* By attribute, as they are written; empty until needed. */
    uint32_t service;        /* The string of the name of `service_of`. */
    const struct resource *service_of;
};

struct probe {
    const struct encoder *encoder;
    struct row row;
};

static bool same_row(const void *sought, uint32_t index)
{
    const struct probe *probe = sought;
    const struct row *row = &probe->encoder->rows.at[index];
    return row->resource == probe->row.resource && sample_same(row->sample, probe->row.sample);
}

/* String 0 means "unset", and a label with nothing set is no label. So an empty text, and the
 * missing unit of the number 0, are a second empty string. */
static uint32_t intern_as_set(struct encoder *encoder, struct slice text)
{
    return encoder->profiles->dictionary.strings.len + text_set_add(&encoder->strings, text);
}

static uint32_t intern(struct encoder *encoder, struct slice text)
{
    return text.len > 0 ? intern_as_set(encoder, text) : 0;
}

/* Whether the sample has a trace_id or span_id attribute. Its link is then not written, since one
 * id from each source would make a link that never was. */
static bool has_own_ids(const struct profiles *profiles, const struct sample *sample)
{
    return profiles_find_attribute(profiles, sample->attributes, SLICE("trace_id")) != NULL ||
           profiles_find_attribute(profiles, sample->attributes, SLICE("span_id")) != NULL;
}

static bool spells_id(const struct value *value, struct slice id)
{
    uint8_t bytes[TRACE_ID_LEN];

    return hex_decode(value_as_string(value), bytes, id.len) &&
           slice_equal(slice_of(bytes, id.len), id);
}

static bool loses_link(const struct profiles *profiles, const struct sample *sample)
{
    const struct link *link = &profiles->dictionary.links.at[sample->link];
    struct indices list = sample->attributes;

    return sample->link != 0 && has_own_ids(profiles, sample) &&
           !(spells_id(profiles_find_attribute(profiles, list, SLICE("trace_id")),
                       link->trace_id) &&
             spells_id(profiles_find_attribute(profiles, list, SLICE("span_id")), link->span_id));
}

static void gather_rows(struct encoder *encoder, struct changes *changes)
{
    struct index_set seen = {.arena = &encoder->scratch};
    uint64_t timed = 0;
    uint64_t unlinked = 0;

    for (struct profile_cursor at = {0}; profiles_next(encoder->profiles, &at);) {
        uint32_t column = totals_add_profile(&encoder->columns, encoder->profiles, at.profile);

        changes_add(changes, &attributes_lost, at.profile->payload.len > 0);
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            struct probe probe = {.encoder = encoder,
                                  .row = {.resource = at.resource, .sample = sample}};
            uint32_t index =
                index_set_intern(&seen, hash_mix(sample_hash(sample), at.resource_index), same_row,
                                 &probe, encoder->rows.len);
            if (index == encoder->rows.len) {
                probe.row.values = ARENA_ZEROED(&encoder->scratch, int64_t, encoder->columns.len);
                (void)VECTOR_APPEND(&encoder->scratch, &encoder->rows, probe.row);
            }
            if (encoder->scratch.failure != STATUS_OK) {
                return;
            }
            int64_t *value =
                &encoder->rows.at[index].values[(column > 0 ? column : encoder->columns.len) - 1];
            *value = saturating_add(*value, sample_weight(sample));
            timed += sample->timestamps.len > 0;
            unlinked += loses_link(encoder->profiles, sample);
        }
    }
    changes_add(changes, &times_lost, timed);
    changes_add(changes, &links_lost, unlinked);
    for (uint32_t i = 0;
         encoder->profiles->resources.len > 1 && i < encoder->profiles->resources.len; i++) {
        const struct key_values *list = &encoder->profiles->resources.at[i].attributes;
        changes_add(changes, &resources_lost,
                    list->len - (key_values_find(list, SLICE(KEY_SERVICE_NAME)) != NULL));
    }
}

static void write_text_label(struct buffer *out, uint32_t key, uint32_t text)
{
    size_t begin = wire_begin(out, PPROF_SAMPLE_LABELS);

    wire_put_varint(out, PPROF_LABEL_KEY, key);
    wire_put_varint(out, PPROF_LABEL_STRING, text);
    wire_end(out, begin);
}

static void write_label(struct encoder *encoder, struct buffer *out,
                        const struct attribute *attribute, const struct value *value)
{
    if (value->kind != VALUE_INT) {
        write_text_label(out, attribute->key,
                         intern_as_set(encoder, value_text(&encoder->scratch, value)));
        return;
    }
    bool all_unset = value->integer == 0 && attribute->unit == 0;
    size_t begin = wire_begin(out, PPROF_SAMPLE_LABELS);

    wire_put_varint(out, PPROF_LABEL_KEY, attribute->key);
    wire_put_varint(out, PPROF_LABEL_NUMBER, (uint64_t)value->integer);
    wire_put_varint(out, PPROF_LABEL_UNIT,
                    all_unset ? intern_as_set(encoder, SLICE("")) : attribute->unit);
    wire_end(out, begin);
}

static struct slice labels_of(struct encoder *encoder, uint32_t index)
{
    const struct attribute *attribute = &encoder->profiles->dictionary.attributes.at[index];

    if (encoder->labels[index].len > 0) {
        return encoder->labels[index];
    }
    SCOPED_BUFFER(labels, encoder->out->limit, encoder->out->meter);
    if (attribute->value.kind == VALUE_ARRAY) {
        VECTOR_FOR_EACH (element, attribute->value.array) {
            write_label(encoder, &labels, attribute, element);
        }
    } else {
        write_label(encoder, &labels, attribute, &attribute->value);
    }
    arena_fail(&encoder->scratch, labels.failure);
    if (labels.failure == STATUS_OK && labels.len > 0) {
        encoder->labels[index] = arena_copy(&encoder->scratch, buffer_slice(&labels));
    }
    return encoder->labels[index];
}

static void write_id_label(struct encoder *encoder, struct slice key, struct slice id)
{
    char hex[2 * TRACE_ID_LEN + 1];

    hex_encode(id, hex);
    write_text_label(encoder->out, intern(encoder, key),
                     intern(encoder, arena_copy(&encoder->scratch, slice_from_string(hex))));
}

static void write_service_label(struct encoder *encoder, const struct row *row)
{
    const struct slice key = SLICE(KEY_SERVICE_NAME);

    if (encoder->service_of != row->resource) {
        encoder->service_of = row->resource;
        encoder->service =
            intern(encoder, value_as_string(key_values_find(&row->resource->attributes, key)));
    }
    if (encoder->service != 0 &&
        profiles_find_attribute(encoder->profiles, row->sample->attributes, key) == NULL) {
        write_text_label(encoder->out, intern(encoder, key), encoder->service);
    }
}

static void write_labels(struct encoder *encoder, const struct row *row)
{
    const struct profiles *profiles = encoder->profiles;
    const struct link *link = &profiles->dictionary.links.at[row->sample->link];

    VECTOR_FOR_EACH (index, row->sample->attributes) {
        buffer_append(encoder->out, labels_of(encoder, *index));
    }
    if (row->sample->link != 0 && !has_own_ids(profiles, row->sample)) {
        write_id_label(encoder, SLICE("trace_id"), link->trace_id);
        write_id_label(encoder, SLICE("span_id"), link->span_id);
    }
    if (profiles->resources.len > 1) {
        write_service_label(encoder, row);
    }
}

/* OTLP's samples share a stack or an attribute, and each of pprof's has a copy. So a small request
 * can stand for gigabytes, and the room for those copies is asked for before any is made. */
static enum status reserve_samples(struct encoder *encoder, struct error *err)
{
    const struct dictionary *dictionary = &encoder->profiles->dictionary;
    size_t size = 0;

    VECTOR_FOR_EACH (row, encoder->rows) {
        size += dictionary->stacks.at[row->sample->stack].size;
        VECTOR_FOR_EACH (index, row->sample->attributes) {
            size += labels_of(encoder, *index).len;
        }
        if (arena_check(&encoder->scratch, err) != STATUS_OK) {
            return err->status;
        }
    }
    if (size > encoder->out->limit - encoder->out->len) {
        return error_set(
            err, STATUS_TOO_LARGE,
            "pprof repeats the stack and the labels for each sample, which comes to %zu "
            "bytes or more; the limit is %zu",
            size, encoder->out->limit);
    }
    buffer_reserve(encoder->out, size);
    return buffer_check(encoder->out, err);
}

/* An id is an index plus one where entry 0 can be in use, and the index itself elsewhere. */
static void write_samples(struct encoder *encoder)
{
    struct buffer *out = encoder->out;

    VECTOR_FOR_EACH (row, encoder->rows) {
        size_t begin = wire_begin(out, PPROF_SAMPLES);
        size_t frames = wire_begin(out, PPROF_SAMPLE_LOCATIONS);
        struct stack rest = encoder->profiles->dictionary.stacks.at[row->sample->stack];
        for (uint32_t index; out->failure == STATUS_OK && stack_take_leaf(&rest, &index);) {
            uint8_t bytes[VARINT_MAX_LEN];
            buffer_append(out, slice_of(bytes, (size_t)(varint_write(bytes, index + 1) - bytes)));
        }
        wire_end(out, frames);
        wire_put_varints(out, PPROF_SAMPLE_VALUES, (const uint64_t *)row->values,
                         encoder->columns.len);
        write_labels(encoder, row);
        wire_end(out, begin);
    }
}

static uint32_t string_attribute(struct encoder *encoder, struct indices list, const char *key)
{
    return intern(encoder, profiles_attribute_text(encoder->profiles, list, key));
}

static bool has_flag(const struct encoder *encoder, struct indices list, enum legacy_flag_kind kind)
{
    const struct value *flag =
        profiles_find_attribute(encoder->profiles, list, slice_from_string(legacy_flag_keys[kind]));
    return flag != NULL && flag->kind == VALUE_BOOL && flag->boolean;
}

static void write_mappings(struct encoder *encoder)
{
    const struct dictionary *dictionary = &encoder->profiles->dictionary;
    struct buffer *out = encoder->out;

    for (uint32_t i = 1; i < dictionary->mappings.len; i++) {
        const struct mapping *mapping = &dictionary->mappings.at[i];
        uint32_t build_id = string_attribute(encoder, mapping->attributes, KEY_BUILD_ID_GNU);
        size_t begin = wire_begin(out, PPROF_MAPPINGS);

        wire_put_varint(out, PPROF_ID, i);
        wire_put_varint(out, PPROF_MAPPING_START, mapping->memory_start);
        wire_put_varint(out, PPROF_MAPPING_LIMIT, mapping->memory_limit);
        wire_put_varint(out, PPROF_MAPPING_OFFSET, mapping->file_offset);
        wire_put_varint(out, PPROF_MAPPING_FILENAME, mapping->filename);
        wire_put_varint(out, PPROF_MAPPING_BUILD_ID,
                        build_id != 0
                            ? build_id
                            : string_attribute(encoder, mapping->attributes, KEY_BUILD_ID_GO));
        for (unsigned kind = 0; kind < FLAG_IS_FOLDED; kind++) {
            wire_put_varint(out, PPROF_MAPPING_FIRST_FLAG + kind,
                            has_flag(encoder, mapping->attributes, kind));
        }
        wire_end(out, begin);
    }
}

static void write_frames(struct encoder *encoder, struct changes *changes)
{
    const struct dictionary *dictionary = &encoder->profiles->dictionary;
    struct buffer *out = encoder->out;
    uint64_t lost = 0;

    for (uint32_t i = 0; i < dictionary->locations.len; i++) {
        const struct location *location = &dictionary->locations.at[i];
        bool folded = has_flag(encoder, location->attributes, FLAG_IS_FOLDED);
        size_t begin = wire_begin(out, PPROF_LOCATIONS);

        wire_put_varint(out, PPROF_ID, i + 1);
        wire_put_varint(out, PPROF_LOCATION_MAPPING, location->mapping);
        wire_put_varint(out, PPROF_LOCATION_ADDRESS, location->address);
        otlp_write_lines(out, PPROF_LOCATION_LINES, location->lines);
        wire_put_varint(out, PPROF_LOCATION_IS_FOLDED, folded);
        wire_end(out, begin);
        lost += location->attributes.len - folded;
    }
    changes_add(changes, &attributes_lost, lost);
    for (uint32_t i = 1; i < dictionary->functions.len; i++) {
        const struct function *function = &dictionary->functions.at[i];
        size_t begin = wire_begin(out, PPROF_FUNCTIONS);

        wire_put_varint(out, PPROF_ID, i);
        wire_put_varint(out, PPROF_FUNCTION_NAME,
                        function->name != 0 ? function->name : function->system_name);
        wire_put_varint(out, PPROF_FUNCTION_SYSTEM_NAME, function->system_name);
        wire_put_varint(out, PPROF_FUNCTION_FILENAME, function->filename);
        wire_put_varint(out, PPROF_FUNCTION_START_LINE, (uint64_t)function->start_line);
        wire_end(out, begin);
    }
}

static void write_value_type(struct buffer *out, uint32_t number, uint32_t type, uint32_t unit)
{
    size_t begin = wire_begin(out, number);

    wire_put_varint(out, VALUE_TYPE_TYPE, type);
    wire_put_varint(out, VALUE_TYPE_UNIT, unit);
    wire_end(out, begin);
}

/* The period and the notes are the default Profile's; a single resource's attributes are comments.
 */
static void write_notes(struct encoder *encoder, const struct profile_cursor *shown)
{
    const struct profile *profile = shown->profile;
    const struct value *comments =
        profiles_find_attribute(encoder->profiles, profile->attributes, SLICE(KEY_PPROF_COMMENT));
    struct buffer *out = encoder->out;

    write_value_type(out, PPROF_PERIOD_TYPE, profile->period_type.type, profile->period_type.unit);
    wire_put_varint(out, PPROF_PERIOD, (uint64_t)profile->period);
    wire_put_varint(out, PPROF_DROP_FRAMES,
                    string_attribute(encoder, profile->attributes, KEY_PPROF_DROP_FRAMES));
    wire_put_varint(out, PPROF_KEEP_FRAMES,
                    string_attribute(encoder, profile->attributes, KEY_PPROF_KEEP_FRAMES));
    wire_put_varint(out, PPROF_DOC_URL,
                    string_attribute(encoder, profile->attributes, KEY_PPROF_DOC_URL));
    if (encoder->columns.len > 1) {
        wire_put_varint(out, PPROF_DEFAULT_TYPE, intern(encoder, encoder->columns.at[0].type));
    }
    for (uint32_t i = 0;
         comments != NULL && comments->kind == VALUE_ARRAY && i < comments->array.len; i++) {
        wire_put_varint(out, PPROF_COMMENTS,
                        intern(encoder, value_as_string(&comments->array.at[i])));
    }
    for (uint32_t i = 0;
         encoder->profiles->resources.len == 1 && i < shown->resource->attributes.len; i++) {
        const struct key_value *pair = &shown->resource->attributes.at[i];
        struct slice text = value_text(&encoder->scratch, &pair->value);
        if (!slice_is(text, "unknown_service")) {
            wire_put_varint(out, PPROF_COMMENTS,
                            intern(encoder, arena_printf(&encoder->scratch, SLICE_FMT "=" SLICE_FMT,
                                                         SLICE_ARG(pair->key), SLICE_ARG(text))));
        }
    }
}

/* `go tool pprof` reads no profile in which two sample types have one name. */
static void write_sample_types(struct encoder *encoder, struct changes *changes)
{
    const struct total *shown = &encoder->columns.at[0];
    struct text_set names = {.arena = &encoder->scratch};

    text_set_add(&names, shown->type);
    for (uint32_t i = 1; i < encoder->columns.len; i++) {
        const struct total *column = &encoder->columns.at[i];
        struct slice name = column->type;

        if (text_set_find(&names, name) != INDEX_NONE) {
            name = arena_printf(&encoder->scratch, SLICE_FMT "_" SLICE_FMT, SLICE_ARG(name),
                                SLICE_ARG(column->unit));
            changes_add(changes, &type_renamed, 1);
        }
        text_set_add(&names, name);
        write_value_type(encoder->out, PPROF_SAMPLE_TYPES, intern(encoder, name),
                         intern(encoder, column->unit));
    }
    write_value_type(encoder->out, PPROF_SAMPLE_TYPES, intern(encoder, shown->type),
                     intern(encoder, shown->unit));
}

static void write_header(struct encoder *encoder, const struct profile_cursor *shown,
                         struct changes *changes)
{
    if (shown->profile == NULL) {
        write_value_type(encoder->out, PPROF_SAMPLE_TYPES, intern(encoder, SLICE("samples")),
                         intern(encoder, SLICE("count")));
        return;
    }
    write_sample_types(encoder, changes);
    struct time_range range = profiles_time_range(encoder->profiles);

    wire_put_varint(encoder->out, PPROF_TIME, range.start);
    wire_put_varint(encoder->out, PPROF_DURATION,
                    range.end != 0 ? range.end - range.start : shown->profile->duration);
    write_notes(encoder, shown);
}

static enum status write_profile(struct encoder *encoder, const struct profile_cursor *shown,
                                 struct changes *changes, struct error *err)
{
    const struct profiles *profiles = encoder->profiles;

    if (shown->profile != NULL) {
        totals_add_profile(&encoder->columns, profiles, shown->profile);
    }
    totals_add(&encoder->columns, profiles);
    if (encoder->columns.len > LEGACY_MAX_SAMPLE_TYPES) {
        return error_set(err, STATUS_TOO_LARGE,
                         "there are more than the limit of %d sample types for one pprof profile",
                         LEGACY_MAX_SAMPLE_TYPES);
    }
    gather_rows(encoder, changes);
    if (arena_check(&encoder->scratch, err) != STATUS_OK ||
        reserve_samples(encoder, err) != STATUS_OK) {
        return err->status;
    }
    write_header(encoder, shown, changes);
    write_samples(encoder);
    write_mappings(encoder);
    write_frames(encoder, changes);
    VECTOR_FOR_EACH (string, profiles->dictionary.strings) {
        wire_put_bytes_always(encoder->out, PPROF_STRINGS, *string);
    }
    VECTOR_FOR_EACH (string, encoder->strings) {
        wire_put_bytes_always(encoder->out, PPROF_STRINGS, *string);
    }
    return buffer_check(encoder->out, err);
}

enum status pprof_encode(const struct profiles *profiles, const struct encode_options *options,
                         struct buffer *out, struct changes *changes, struct error *err)
{
    struct encoder encoder = {.profiles = profiles, .out = out};

    arena_init_scratch(&encoder.scratch, profiles->arena);
    encoder.columns.arena = encoder.strings.arena = &encoder.scratch;
    encoder.labels =
        ARENA_ZEROED(&encoder.scratch, struct slice, profiles->dictionary.attributes.len);
    enum status status = write_profile(&encoder, &options->shown, changes, err);
    enum status memory = profiles_end_pass(profiles, &encoder.scratch, err);

    return memory != STATUS_OK ? memory : status;
}
