#include "codec/jfr/metadata.h"

#include "base/hash.h"

/* A name, and the number that it stands for. */
struct word {
    struct slice name;
    int64_t meaning;
};

#define WORD(text, number)                            \
    {                                                 \
        .name = SLICE_INIT(text), .meaning = (number) \
    }

static const struct word roles[] = {
    WORD("startTime", JFR_START_TIME),
    WORD("duration", JFR_DURATION),
    WORD("samplingPeriod", JFR_DURATION),
    WORD("eventThread", JFR_THREAD),
    WORD("sampledThread", JFR_THREAD),
    WORD("stackTrace", JFR_STACK_TRACE),
    WORD("state", JFR_STATE),
    WORD("samples", JFR_SAMPLES),
    WORD("weight", JFR_WEIGHT),
    WORD("tlabSize", JFR_TLAB_SIZE),
    WORD("allocationSize", JFR_SIZE),
    WORD("size", JFR_SIZE),
    WORD("contextId", JFR_CONTEXT_ID),
    WORD("spanId", JFR_SPAN_ID),
    WORD("spanName", JFR_SPAN_NAME),
    WORD("traceIdHi", JFR_TRACE_ID_HIGH),
    WORD("traceIdLo", JFR_TRACE_ID_LOW),
    WORD("id", JFR_ID),
    WORD("value", JFR_VALUE),
    WORD("pid", JFR_PID),
    WORD("cpuInterval", JFR_CPU_INTERVAL),
    WORD("wallInterval", JFR_WALL_INTERVAL),
    WORD("name", JFR_NAME),
    WORD("javaName", JFR_NAME),
    WORD("string", JFR_NAME),
    WORD("description", JFR_NAME),
    WORD("frames", JFR_FRAMES),
    WORD("method", JFR_METHOD),
    WORD("lineNumber", JFR_LINE),
    WORD("type", JFR_TYPE),
    WORD("descriptor", JFR_DESCRIPTOR),
    WORD("osName", JFR_OS_NAME),
    WORD("osThreadId", JFR_OS_THREAD_ID),
    {.meaning = JFR_UNUSED},
};

static const struct word forms[] = {
    WORD("long", JFR_LONG),   WORD("int", JFR_INT),       WORD("short", JFR_INT),
    WORD("char", JFR_INT),    WORD("byte", JFR_BYTE),     WORD("boolean", JFR_BYTE),
    WORD("float", JFR_FLOAT), WORD("double", JFR_DOUBLE), WORD("java.lang.String", JFR_STRING),
    {.meaning = JFR_STRUCT},
};

/* The values of the annotation `Timespan`. */
static const struct word units[] = {
    WORD("NANOSECONDS", 1),
    WORD("MICROSECONDS", 1000),
    WORD("MILLISECONDS", MILLISECOND),
    WORD("SECONDS", SECOND),
    {.meaning = 0},
};

/* The last word has no name, and stands for all others. */
static int64_t meaning_of(const struct word *word, struct slice name)
{
    while (word->name.len > 0 && !slice_equal(word->name, name)) {
        word++;
    }
    return word->meaning;
}

/* The metadata is a table of strings, and then a tree of elements that refer to them. */
struct parser {
    struct jfr_cursor cursor;
    struct arena *arena;
    struct jfr_metadata *metadata;
    VECTOR(struct slice) strings;
};

struct element {
    struct slice tag, name, id, class, value;
    bool is_pooled, is_array;
};

static struct slice take_string(struct parser *parser)
{
    uint64_t index = jfr_varint(&parser->cursor);

    return index < parser->strings.len ? parser->strings.at[index]
                                       : slice_of(NULL, jfr_fail(&parser->cursor));
}

static struct element take_element(struct parser *parser)
{
    struct element element = {.tag = take_string(parser)};

    for (size_t left = jfr_count(&parser->cursor); left > 0 && !parser->cursor.failed; left--) {
        struct slice key = take_string(parser);
        struct slice value = take_string(parser);

        element.name = slice_is(key, "name") ? value : element.name;
        element.id = slice_is(key, "id") ? value : element.id;
        element.class = slice_is(key, "class") ? value : element.class;
        element.value = slice_is(key, "value") ? value : element.value;
        element.is_pooled |= slice_is(key, "constantPool") && slice_is(value, "true");
        element.is_array |= slice_is(key, "dimension") && slice_is(value, "1");
    }
    return element;
}

static uint64_t id_from(struct parser *parser, struct slice text)
{
    uint64_t id;

    return slice_to_u64(text, &id) ? id : jfr_fail(&parser->cursor);
}

/* Adds what an element declares. A field belongs to the latest class, and an annotation to the
 * latest field. */
static void declare(struct parser *parser, const struct element *element, struct slice parent)
{
    struct jfr_metadata *metadata = parser->metadata;

    if (slice_is(element->tag, "class")) {
        struct jfr_type type = {.id = id_from(parser, element->id),
                                .name = element->name,
                                .form = (enum jfr_form)meaning_of(forms, element->name)};

        (void)VECTOR_APPEND(parser->arena, &metadata->types, type);
        return;
    }
    if (metadata->types.len == 0) {
        return;
    }
    struct jfr_type *type = &metadata->types.at[metadata->types.len - 1];

    if (slice_is(element->tag, "field") && type->form == JFR_STRUCT) {
        struct jfr_field field = {.role = (enum jfr_role)meaning_of(roles, element->name),
                                  .is_pooled = element->is_pooled,
                                  .is_array = element->is_array,
                                  .type_id = id_from(parser, element->class)};

        (void)VECTOR_APPEND(parser->arena, &type->fields, field);
    } else if (slice_is(parent, "field") && type->fields.len > 0) {
        struct jfr_field *field = &type->fields.at[type->fields.len - 1];

        field->unit = MAX(field->unit, meaning_of(units, element->value));
    }
}

static void read_tree(struct parser *parser, struct slice parent, unsigned depth)
{
    struct element element = take_element(parser);

    if (depth == JFR_MAX_NESTING || parser->arena->failure != STATUS_OK) {
        jfr_fail(&parser->cursor);
    }
    declare(parser, &element, parent);
    for (size_t left = jfr_count(&parser->cursor); left > 0 && !parser->cursor.failed; left--) {
        read_tree(parser, element.tag, depth + 1);
    }
}

struct sought_type {
    const struct jfr_metadata *metadata;
    uint64_t id;
};

static bool has_id(const void *context, uint32_t index)
{
    const struct sought_type *sought = context;

    return sought->metadata->types.at[index].id == sought->id;
}

const struct jfr_type *jfr_type_of(const struct jfr_metadata *metadata, uint64_t id)
{
    struct sought_type sought = {.metadata = metadata, .id = id};
    uint32_t index = index_set_find(&metadata->by_id, hash_mix(0, id), has_id, &sought);

    return index != INDEX_NONE ? &metadata->types.at[index] : NULL;
}

const struct jfr_type *jfr_type_named(const struct jfr_metadata *metadata, const char *name)
{
    VECTOR_FOR_EACH (type, metadata->types) {
        if (slice_is(type->name, name)) {
            return type;
        }
    }
    return NULL;
}

/* A field of a type that is not declared gets one without fields, which cannot be read. */
static void link_types(struct jfr_metadata *metadata, struct arena *arena)
{
    static const struct jfr_type undeclared = {.form = JFR_STRUCT};

    index_set_init(&metadata->by_id, arena, metadata->types.len);
    for (uint32_t i = 0; i < metadata->types.len; i++) {
        struct sought_type sought = {.metadata = metadata, .id = metadata->types.at[i].id};

        index_set_intern(&metadata->by_id, hash_mix(0, sought.id), has_id, &sought, i);
    }
    VECTOR_FOR_EACH (type, metadata->types) {
        type->is_flat = type->fields.len > 0;
        VECTOR_FOR_EACH (field, type->fields) {
            const struct jfr_type *declared = jfr_type_of(metadata, field->type_id);

            field->type = declared != NULL ? declared : &undeclared;
            field->form = field->is_pooled ? JFR_LONG : field->type->form;
            type->is_flat &= field->form <= JFR_INT && !field->is_array;
            if (type->field_of[field->role] != NULL) {
                field->role = JFR_UNUSED;
            }
            type->field_of[field->role] = field;
        }
    }
}

enum status jfr_metadata_read(struct jfr_metadata *metadata, struct jfr_cursor record,
                              struct arena *arena, struct error *err)
{
    struct parser parser = {.cursor = record, .arena = arena, .metadata = metadata};

    *metadata = (struct jfr_metadata){0};
    if (record.end - record.at > JFR_MAX_METADATA) {
        return error_set(err, STATUS_TOO_LARGE, "the JFR chunk's metadata is larger than %zu MiB",
                         JFR_MAX_METADATA / MIB);
    }
    if (jfr_varint(&parser.cursor) != 0) {
        jfr_fail(&parser.cursor); /* It is a record of another type. */
    }
    jfr_varint(&parser.cursor); /* Its time, duration and id. */
    jfr_varint(&parser.cursor);
    jfr_varint(&parser.cursor);
    for (size_t left = jfr_count(&parser.cursor); left > 0 && !parser.cursor.failed; left--) {
        struct slice text = jfr_string_text(jfr_string(&parser.cursor), arena);

        (void)VECTOR_APPEND(arena, &parser.strings, text);
    }
    read_tree(&parser, SLICE(""), 0);
    link_types(metadata, arena);
    if (arena_check(arena, err) != STATUS_OK) {
        return err->status;
    }
    return parser.cursor.failed
               ? error_set(err, STATUS_MALFORMED, "the JFR chunk's metadata is damaged")
               : STATUS_OK;
}

static void read_fields(struct jfr_cursor *cursor, const struct jfr_type *type, uint64_t *values,
                        unsigned depth);

/* Most of a recording is read here, on a copy of the cursor that can stay in registers. */
ALWAYS_INLINE void read_flat(struct jfr_cursor *cursor, const struct jfr_type *type,
                             uint64_t *values)
{
    struct jfr_cursor copy = *cursor;
    const struct jfr_field *end = type->fields.at + type->fields.len;

    for (const struct jfr_field *field = type->fields.at; field != end && !copy.failed; field++) {
        values[field->role] = jfr_varint(&copy);
    }
    *cursor = copy;
}

static uint64_t read_big_endian(struct jfr_cursor *cursor, size_t len)
{
    uint64_t bits = 0;

    while (len-- > 0) {
        bits = bits << 8 | jfr_byte(cursor);
    }
    return bits;
}

static uint64_t read_one(struct jfr_cursor *cursor, const struct jfr_type *type, enum jfr_form form,
                         unsigned depth)
{
    uint64_t position = (uint64_t)(cursor->end - cursor->at);
    uint64_t unused[JFR_ROLE_COUNT];

    switch (form) {
    case JFR_LONG:
    case JFR_INT:
        return jfr_varint(cursor);
    case JFR_BYTE:
        return jfr_byte(cursor);
    case JFR_FLOAT:
        return read_big_endian(cursor, sizeof(float));
    case JFR_DOUBLE:
        return read_big_endian(cursor, sizeof(double));
    case JFR_STRING:
        jfr_string(cursor);
        break;
    case JFR_STRUCT:
        read_fields(cursor, type, unused, depth + 1);
        break;
    }
    return position;
}

static uint64_t read_field(struct jfr_cursor *cursor, const struct jfr_field *field, unsigned depth)
{
    uint64_t position = (uint64_t)(cursor->end - cursor->at);

    if (!field->is_array) {
        return read_one(cursor, field->type, field->form, depth);
    }
    size_t count = jfr_count(cursor);

    if (field->form == JFR_STRUCT && field->type->is_flat) {
        jfr_skip_varints(cursor, (uint64_t)count * field->type->fields.len);
        return position;
    }
    for (; count > 0 && !cursor->failed; count--) {
        read_one(cursor, field->type, field->form, depth);
    }
    return position;
}

/* Every value takes at least a byte, so the time is linear whatever the types are. */
static void read_fields(struct jfr_cursor *cursor, const struct jfr_type *type, uint64_t *values,
                        unsigned depth)
{
    if (type->fields.len == 0 || depth == JFR_MAX_NESTING) {
        jfr_fail(cursor);
    }
    VECTOR_FOR_EACH (field, type->fields) {
        if (cursor->failed) {
            return;
        }
        values[field->role] = read_field(cursor, field, depth);
    }
}

void jfr_read(struct jfr_cursor *cursor, const struct jfr_type *type, struct jfr_values *values)
{
    values->end = cursor->end;
    if (type->is_flat) {
        read_flat(cursor, type, values->of);
    } else if (type->form == JFR_STRUCT) {
        read_fields(cursor, type, values->of, 0);
    } else {
        values->of[JFR_NAME] = read_one(cursor, type, type->form, 0);
    }
}

struct jfr_cursor jfr_seek(struct jfr_cursor cursor, const struct jfr_type *type,
                           const struct jfr_field *field)
{
    for (const struct jfr_field *before = type->fields.at; before != field; before++) {
        read_field(&cursor, before, 0);
    }
    return cursor;
}
