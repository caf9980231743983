#include "codec/otlp/decode_tables.h"
#include "codec/pprof/ids.h"
#include "codec/pprof/pprof.h"
#include "codec/protobuf/repeated.h"
#include "profile/semconv.h"

#define MISFIT "a sample has %u values for %u sample types"

enum { MAX_FLAT_FIELD = 10, MAX_LABELS = 256 };

/* A message's varints, by field number. */
struct flat {
    uint64_t of[PPROF_FIELDS];
};

struct decoder {
    /* By field number: the part of the file from its first occurrence to its last, and their count.
     */
    struct wire extents[PPROF_FIELDS];
    uint32_t counts[PPROF_FIELDS];
    struct flat header;
    struct profiles *profiles;
    struct findings *findings;
    struct arena scratch;
    struct ids mappings, locations, functions;
    uint32_t strings; /* How many are the file's. */
    struct scope scope;
    struct index_list frames; /* Of the current sample. */
    size_t samples, misfits;  /* All so far, and those without a value for each type. */
    struct wire_fault misfit; /* The first of those. */
};

static struct flat read_flat(struct wire wire, uint32_t numeric_fields)
{
    struct flat flat = {0};

    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number < PPROF_FIELDS && (numeric_fields >> field.number & 1)) {
            flat.of[field.number] = wire_varint(&wire, &field);
        }
    }
    return flat;
}

#define FIELDS_UP_TO(last) ((2U << (last)) - 1)

static uint32_t string_of(const struct decoder *decoder, uint64_t index)
{
    return index < decoder->strings ? (uint32_t)index : NO_ENTRY;
}

/* Empty if the file has no such string. */
static struct slice text_of(const struct decoder *decoder, uint64_t index)
{
    return index < decoder->strings ? profiles_string(decoder->profiles, (uint32_t)index)
                                    : SLICE("");
}

/* Makes a reference to a string, so that the repair checks the index and limits the total of the
 * texts. */
static struct value string_value(const struct decoder *decoder, uint64_t index)
{
    return (struct value){.kind = VALUE_STRING_REF, .string_ref = string_of(decoder, index)};
}

static void add_attribute(struct decoder *decoder, struct indices *list, const char *key,
                          struct value value)
{
    struct profiles *profiles = decoder->profiles;

    struct attribute attribute = {.key = profiles_add_string(profiles, slice_from_string(key)),
                                  .value = value};

    *list = indices_append(profiles->arena, *list, profiles_add_attribute(profiles, attribute));
}

static void add_flag(struct decoder *decoder, struct indices *list, enum legacy_flag_kind kind,
                     uint64_t value)
{
    if (value != 0) {
        add_attribute(decoder, list, legacy_flag_keys[kind], value_bool(true));
    }
}

/* A Go build id has slashes; a GNU one is hex. */
static const char *build_id_key(const struct decoder *decoder, uint64_t index)
{
    return slice_contains(slice_head(text_of(decoder, index), 256), "/") ? KEY_BUILD_ID_GO
                                                                         : KEY_BUILD_ID_GNU;
}

static void read_mapping(struct decoder *decoder, struct wire wire)
{
    struct flat flat = read_flat(wire, FIELDS_UP_TO(MAX_FLAT_FIELD));
    struct mapping mapping = {.memory_start = flat.of[PPROF_MAPPING_START],
                              .memory_limit = flat.of[PPROF_MAPPING_LIMIT],
                              .file_offset = flat.of[PPROF_MAPPING_OFFSET],
                              .filename = string_of(decoder, flat.of[PPROF_MAPPING_FILENAME])};
    uint64_t build_id = flat.of[PPROF_MAPPING_BUILD_ID];

    if (slice_is(text_of(decoder, mapping.filename), "[vdso]")) {
        decoder->profiles->vdso_address = mapping.memory_start;
    }
    if (build_id != 0) {
        add_attribute(decoder, &mapping.attributes, build_id_key(decoder, build_id),
                      string_value(decoder, build_id));
    }
    for (unsigned kind = 0; kind < FLAG_IS_FOLDED; kind++) {
        add_flag(decoder, &mapping.attributes, kind, flat.of[PPROF_MAPPING_FIRST_FLAG + kind]);
    }
    ids_add(&decoder->mappings, &decoder->scratch, flat.of[PPROF_ID]);
    profiles_add_mapping(decoder->profiles, mapping);
}

static void read_function(struct decoder *decoder, struct wire wire)
{
    struct flat flat = read_flat(wire, FIELDS_UP_TO(PPROF_FUNCTION_START_LINE));
    struct function function = {.name = string_of(decoder, flat.of[PPROF_FUNCTION_NAME]),
                                .system_name =
                                    string_of(decoder, flat.of[PPROF_FUNCTION_SYSTEM_NAME]),
                                .filename = string_of(decoder, flat.of[PPROF_FUNCTION_FILENAME]),
                                .start_line = (int64_t)flat.of[PPROF_FUNCTION_START_LINE]};

    ids_add(&decoder->functions, &decoder->scratch, flat.of[PPROF_ID]);
    profiles_add_function(decoder->profiles, function);
}

static void read_location(struct decoder *decoder, struct wire wire)
{
    struct flat flat =
        read_flat(wire, FIELDS_UP_TO(PPROF_LOCATION_IS_FOLDED) & ~(1U << PPROF_LOCATION_LINES));
    struct location location = {.mapping =
                                    ids_find(&decoder->mappings, flat.of[PPROF_LOCATION_MAPPING]),
                                .address = flat.of[PPROF_LOCATION_ADDRESS]};
    VECTOR(struct line) lines = {0};

    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number == PPROF_LOCATION_LINES) {
            struct flat line = read_flat(wire_message(&wire, &field), FIELDS_UP_TO(LINE_COLUMN));
            (void)VECTOR_APPEND(
                decoder->profiles->arena, &lines,
                (struct line){.function = ids_find(&decoder->functions, line.of[LINE_FUNCTION]),
                              .line = (int64_t)line.of[LINE_LINE],
                              .column = (int64_t)line.of[LINE_COLUMN]});
        }
    }
    location.lines = (struct lines){.at = lines.at, .len = lines.len};
    add_flag(decoder, &location.attributes, FLAG_IS_FOLDED, flat.of[PPROF_LOCATION_IS_FOLDED]);
    ids_add(&decoder->locations, &decoder->scratch, flat.of[PPROF_ID]);
    profiles_add_location(decoder->profiles, location);
}

/* Labels with one key become one attribute with an array. */
static void read_label(struct decoder *decoder, struct wire wire, struct index_list *list)
{
    struct profiles *profiles = decoder->profiles;
    struct flat flat = read_flat(wire, FIELDS_UP_TO(PPROF_LABEL_UNIT));
    bool is_text = flat.of[PPROF_LABEL_STRING] != 0;
    struct attribute label = {.key = string_of(decoder, flat.of[PPROF_LABEL_KEY]),
                              .unit = string_of(decoder, flat.of[PPROF_LABEL_UNIT]),
                              .value = is_text ? string_value(decoder, flat.of[PPROF_LABEL_STRING])
                                               : value_int((int64_t)flat.of[PPROF_LABEL_NUMBER])};

    /* Go writes an empty text as a label with nothing set. That cannot be told from a plain 0, and
     * pprof reads neither. */
    if (!is_text && label.value.integer == 0 && label.unit == 0) {
        return;
    }
    for (uint32_t i = 0; i < MIN(list->len, MAX_LABELS); i++) {
        struct attribute *earlier = &profiles->dictionary.attributes.at[list->at[i]];
        if (earlier->key != label.key || list->at[i] == 0) {
            continue;
        }
        if (earlier->value.kind != VALUE_ARRAY) {
            struct value first = earlier->value;
            earlier->value = (struct value){.kind = VALUE_ARRAY};
            (void)VECTOR_APPEND(profiles->arena, &earlier->value.array, first);
        }
        (void)VECTOR_APPEND(profiles->arena, &earlier->value.array, label.value);
        return;
    }
    (void)VECTOR_APPEND(profiles->arena, list, profiles_add_attribute(profiles, label));
}

/* Nothing tells which of the types its values belong to. */
static void reject_sample(struct decoder *decoder, const uint8_t *start, uint32_t values)
{
    struct finding *first = findings_add(decoder->findings, RULE_RECORD);
    uint32_t types = decoder->scope.profiles.len;

    finding_set_path(first, "sample[%zu]", decoder->samples - 1);
    finding_set_message(first, MISFIT, values, types);
    wire_fail(&decoder->misfit, start, MISFIT, values, types);
    decoder->misfits++;
}

static void read_sample(struct decoder *decoder, struct wire wire)
{
    struct arena *arena = decoder->profiles->arena;
    const uint8_t *start = wire.at;
    struct index_list *frames = &decoder->frames;
    struct index_list labels = {0};
    struct number_list values = {0};
    uint64_t id;

    frames->len = 0;
    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number == PPROF_SAMPLE_LOCATIONS) {
            for (struct wire run = wire_varints(&wire, &field); wire_next_varint(&run, &id);) {
                (void)VECTOR_APPEND(arena, frames, ids_find(&decoder->locations, id));
            }
        } else if (field.number == PPROF_SAMPLE_VALUES) {
            repeated_read_varints(&wire, &field, arena, &values);
        } else if (field.number == PPROF_SAMPLE_LABELS) {
            read_label(decoder, wire_message(&wire, &field), &labels);
        }
    }
    decoder->samples++;
    if (values.len != decoder->scope.profiles.len) {
        reject_sample(decoder, start, values.len);
        return;
    }
    struct sample sample = {.stack = profiles_add_frames(decoder->profiles, INDICES_OF(*frames)),
                            .attributes = INDICES_OF(labels)};
    for (uint32_t i = 0; i < values.len; i++) {
        sample.values = (struct amounts){.at = (const int64_t *)&values.at[i], .len = 1};
        (void)VECTOR_APPEND(arena, &decoder->scope.profiles.at[i].samples, sample);
    }
}

/* Lists that grow would leave their copies in the arena. A value takes at least a byte. */
static void reserve_samples(struct decoder *decoder)
{
    struct profiles *profiles = decoder->profiles;
    struct wire samples = decoder->extents[PPROF_SAMPLES];
    size_t count = MIN(decoder->counts[PPROF_SAMPLES],
                       (size_t)(samples.end - samples.at) / MAX(decoder->scope.profiles.len, 1));

    (void)VECTOR_RESERVE(profiles->arena, &profiles->dictionary.stacks, count);
    VECTOR_FOR_EACH (profile, decoder->scope.profiles) {
        (void)LIST_RESERVE(profiles->arena, &profile->samples, count);
    }
}

static struct value_type read_value_type(const struct decoder *decoder, struct wire wire)
{
    struct flat flat = read_flat(wire, FIELDS_UP_TO(VALUE_TYPE_UNIT));
    return (struct value_type){.type = string_of(decoder, flat.of[VALUE_TYPE_TYPE]),
                               .unit = string_of(decoder, flat.of[VALUE_TYPE_UNIT])};
}

static void read_sample_type(struct decoder *decoder, struct wire wire)
{
    if (decoder->scope.profiles.len == LEGACY_MAX_SAMPLE_TYPES) {
        wire_fail(wire.fault, wire.at, "there are more than the limit of %d sample types",
                  LEGACY_MAX_SAMPLE_TYPES);
    } else {
        (void)VECTOR_APPEND(decoder->profiles->arena, &decoder->scope.profiles,
                            (struct profile){.sample_type = read_value_type(decoder, wire)});
    }
}

static void read_string(struct decoder *decoder, struct wire wire)
{
    struct slice text = slice_of(wire.at, (size_t)(wire.end - wire.at));

    if (decoder->strings++ > 0) {
        profiles_add_string(decoder->profiles, text);
    } else if (text.len > 0) {
        wire_fail(wire.fault, wire.at, "the first string is not empty");
    }
}

/* Tables must be read in the order of their references, and a file may have them in any. */
static void locate_fields(struct decoder *decoder, struct wire wire)
{
    const uint32_t numeric = FIELDS_UP_TO(PPROF_DOC_URL) & ~FIELDS_UP_TO(PPROF_STRINGS) &
                             ~(1U << PPROF_PERIOD_TYPE | 1U << PPROF_COMMENTS);

    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number >= PPROF_FIELDS) {
            continue;
        }
        if (decoder->counts[field.number]++ == 0) {
            decoder->extents[field.number] = (struct wire){.at = field.start, .fault = wire.fault};
        }
        decoder->extents[field.number].end = wire.at;
        if (numeric >> field.number & 1) {
            decoder->header.of[field.number] = wire_varint(&wire, &field);
        }
    }
}

static void read_each(struct decoder *decoder, uint32_t number,
                      void (*read)(struct decoder *, struct wire))
{
    struct wire wire = decoder->extents[number];

    for (struct wire_field field;
         wire_next(&wire, &field) && decoder->profiles->arena->failure == STATUS_OK;) {
        if (field.number == number) {
            read(decoder, wire_message(&wire, &field));
        }
    }
}

static struct indices read_notes(struct decoder *decoder)
{
    static const struct {
        uint32_t field;
        const char *key;
    } notes[] = {{.field = PPROF_DROP_FRAMES, .key = KEY_PPROF_DROP_FRAMES},
                 {.field = PPROF_KEEP_FRAMES, .key = KEY_PPROF_KEEP_FRAMES},
                 {.field = PPROF_DOC_URL, .key = KEY_PPROF_DOC_URL}};
    const struct flat *flat = &decoder->header;
    struct wire wire = decoder->extents[PPROF_COMMENTS];
    struct value comments = {.kind = VALUE_ARRAY};
    struct indices list = {0};
    uint64_t index;

    for (struct wire_field field; wire_next(&wire, &field);) {
        for (struct wire run = field.number == PPROF_COMMENTS ? wire_varints(&wire, &field)
                                                              : (struct wire){0};
             wire_next_varint(&run, &index);) {
            (void)VECTOR_APPEND(decoder->profiles->arena, &comments.array,
                                string_value(decoder, index));
        }
    }
    if (comments.array.len > 0) {
        add_attribute(decoder, &list, KEY_PPROF_COMMENT, comments);
    }
    for (size_t i = 0; i < ARRAY_LEN(notes); i++) {
        if (flat->of[notes[i].field] != 0) {
            add_attribute(decoder, &list, notes[i].key,
                          string_value(decoder, flat->of[notes[i].field]));
        }
    }
    return list;
}

/* pprof's default type is the one that it names, or else its last. */
static void move_default_to_front(struct decoder *decoder, struct slice named)
{
    struct profile *types = decoder->scope.profiles.at;
    uint32_t chosen = 0;

    if (decoder->scope.profiles.len == 0) {
        return;
    }
    while (
        chosen + 1 < decoder->scope.profiles.len &&
        (named.len == 0 || !slice_equal(text_of(decoder, types[chosen].sample_type.type), named))) {
        chosen++;
    }
    struct profile profile = types[chosen];

    memmove(&types[1], &types[0], chosen * sizeof *types);
    types[0] = profile;
}

static void read_header(struct decoder *decoder)
{
    const struct flat flat = decoder->header;
    struct wire wire = decoder->extents[PPROF_PERIOD_TYPE];
    struct indices notes = read_notes(decoder);
    struct value_type period_type = {0};

    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number == PPROF_PERIOD_TYPE) {
            period_type = read_value_type(decoder, wire_message(&wire, &field));
        }
    }
    VECTOR_FOR_EACH (profile, decoder->scope.profiles) {
        profile->time = flat.of[PPROF_TIME];
        profile->duration = flat.of[PPROF_DURATION];
        profile->period_type = period_type;
        profile->period = (int64_t)flat.of[PPROF_PERIOD];
        profile->attributes = notes;
    }
    if (flat.of[PPROF_DEFAULT_TYPE] != 0) {
        key_values_set(decoder->profiles->arena, &decoder->scope.attributes,
                       SLICE(KEY_PPROF_DEFAULT_TYPE),
                       string_value(decoder, flat.of[PPROF_DEFAULT_TYPE]));
    }
    move_default_to_front(decoder, text_of(decoder, flat.of[PPROF_DEFAULT_TYPE]));
}

bool pprof_is_concatenated(struct slice bytes)
{
    struct wire_fault ignored = {0};
    struct wire wire = wire_open(bytes, &ignored);
    size_t empty_strings = 0;
    size_t lists_of_types = 0;
    uint32_t previous = 0;

    for (struct wire_field field; wire_next(&wire, &field); previous = field.number) {
        empty_strings += field.number == PPROF_STRINGS && field.value == 0;
        lists_of_types += field.number == PPROF_SAMPLE_TYPES && previous != PPROF_SAMPLE_TYPES;
    }
    return empty_strings > 1 && lists_of_types > 1;
}

static enum status explain_malformed(struct slice bytes, struct error *err)
{
    if (!pprof_is_concatenated(bytes)) {
        return error_prefix(err, "not a pprof profile");
    }
    return error_set(err, STATUS_MALFORMED,
                     "several pprof profiles are joined, which is read only from a file in "
                     "which each is gzipped by itself");
}

enum status pprof_decode(struct slice bytes, const struct decode_options *options,
                         struct arena *arena, struct profiles *profiles, struct findings *findings,
                         struct error *err)
{
    (void)options;
    struct decoder decoder = {.profiles = profiles, .findings = findings};
    struct wire_fault fault = {0};
    struct wire wire = wire_open(bytes, &fault);

    if (profiles_init(profiles, arena, err) != STATUS_OK) {
        return err->status;
    }
    profiles->converted = true;
    arena_init_scratch(&decoder.scratch, arena);
    locate_fields(&decoder, wire);
    read_each(&decoder, PPROF_STRINGS, read_string);
    read_each(&decoder, PPROF_SAMPLE_TYPES, read_sample_type);
    read_each(&decoder, PPROF_MAPPINGS, read_mapping);
    read_each(&decoder, PPROF_FUNCTIONS, read_function);
    ids_number_if_absent(&decoder.functions, "function", findings);
    read_each(&decoder, PPROF_LOCATIONS, read_location);
    ids_number_if_absent(&decoder.locations, "location", findings);
    reserve_samples(&decoder);
    read_each(&decoder, PPROF_SAMPLES, read_sample);
    if (decoder.misfits == decoder.samples && fault.at == NULL) {
        fault = decoder.misfit;
    }
    if (arena->failure == STATUS_OK) {
        read_header(&decoder);
    }
    profiles_add_scope(profiles, decoder.scope);
    if (profiles_end_pass(profiles, &decoder.scratch, err) != STATUS_OK) {
        return err->status;
    }
    if (wire_check(&fault, bytes, err) != STATUS_OK) {
        return explain_malformed(bytes, err);
    }
    if (decoder.strings == 0 || decoder.scope.profiles.len == 0) {
        error_format(err, STATUS_MALFORMED, "it lacks strings or sample types");
        return explain_malformed(bytes, err);
    }
    return STATUS_OK;
}
