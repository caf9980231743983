#include "codec/jfr/stacks.h"

#include <ctype.h>

#include "base/hash.h"
#include "base/number.h"

/* A frame as the chunk has it, and what it became. */
struct known_frame {
    uint64_t method;
    uint32_t line, location;
};

/* A chunk has millions of frames and few different ones, so most are recognised by their bytes. */
struct cached_frame {
    uint64_t bytes[2]; /* Padded with zeros. */
    uint32_t len;      /* 0 in an entry that is free. */
    uint32_t location;
};

enum { MAX_CACHED_FRAMES = 1 << 14 };

/* The JVM ends the name of a class that it generates with an address or a hash, and numbers its
 * lambdas. Those differ from run to run, so that no two profiles would compare. */
static struct slice without_run_suffix(struct slice class)
{
    const uint8_t *lambda = memmem(class.data, class.len, "$$Lambda", strlen("$$Lambda"));
    const uint8_t *form = memmem(class.data, class.len, "LambdaForm$", strlen("LambdaForm$"));

    if (lambda != NULL) {
        return slice_head(class, (size_t)(lambda - class.data) + strlen("$$Lambda"));
    }
    for (size_t i = 0; i + 1 < class.len; i++) {
        struct slice rest = slice_skip(class, i + 1);
        bool separates = class.data[i] == '/' || class.data[i] == '.' || class.data[i] == '+';

        if (separates &&
            (slice_starts_with(rest, "0x0") || (form != NULL && isdigit(*rest.data)))) {
            return slice_head(class, i);
        }
    }
    return class;
}

/* "java/util/Map" and "get" give "java.util.Map.get". */
static struct slice java_name(struct arena *arena, struct slice class, struct slice method)
{
    class = without_run_suffix(class);
    size_t len = class.len + 1 + method.len;
    uint8_t *name = arena_alloc(arena, len);

    if (name == NULL) {
        return slice_of(NULL, 0);
    }
    for (size_t i = 0; i < class.len; i++) {
        name[i] = class.data[i] == '/' ? '.' : class.data[i];
    }
    name[class.len] = '.';
    memcpy(name + class.len + 1, method.data, method.len);
    return slice_of(name, len);
}

/* Nothing else adds mappings, so mapping n + 1 has the number n. */
static uint32_t mapping_of(struct jfr_stacks *stacks, struct slice library)
{
    struct profiles *profiles = stacks->builder->profiles;
    uint32_t number = text_set_find(stacks->libraries, library);

    if (library.len == 0 || number != INDEX_NONE) {
        return library.len > 0 ? number + 1 : 0;
    }
    struct slice copy = arena_copy(profiles->arena, library);

    text_set_add(stacks->libraries, copy);
    return profiles_add_mapping(
        profiles, (struct mapping){.filename = builder_string(stacks->builder, copy)});
}

/* async-profiler writes a native function as a method whose class is its library, with a descriptor
 * that no Java method can have. The frame type "Native" does not tell, since the JDK uses it for a
 * Java method that is declared native. */
static struct frame describe_method(struct jfr_stacks *stacks, const struct jfr_constant *method,
                                    struct slice frame_type)
{
    struct arena *arena = stacks->builder->profiles->arena;
    struct jfr_values values = jfr_constant_values(method);
    struct slice class = jfr_text(stacks->chunk, method->type, &values, JFR_TYPE);
    struct slice name = jfr_text(stacks->chunk, method->type, &values, JFR_NAME);
    struct slice descriptor = jfr_text(stacks->chunk, method->type, &values, JFR_DESCRIPTOR);

    if (name.len == 0) {
        return (struct frame){.name = SLICE("[unknown]")};
    }
    if (slice_is(frame_type, "Kernel")) {
        return (struct frame){.name = arena_copy(arena, name), .type = "kernel"};
    }
    if (class.len == 0 || slice_is(frame_type, "C++") || slice_is(descriptor, "()L;")) {
        return (struct frame){.name = arena_copy(arena, name),
                              .mapping = mapping_of(stacks, class),
                              .type = "native"};
    }
    return (struct frame){.name = java_name(arena, class, name), .type = "jvm"};
}

static uint32_t new_location(struct jfr_stacks *stacks, const struct jfr_type *type,
                             const struct jfr_values *values)
{
    struct jfr_chunk *chunk = stacks->chunk;
    struct jfr_constant *method =
        jfr_constant_of(chunk, type->field_of[JFR_METHOD], values->of[JFR_METHOD]);
    struct frame frame = {.name = SLICE("[unknown]")};

    if (method != NULL && method->frame != NULL) {
        frame = *method->frame;
    } else if (method != NULL) {
        frame = describe_method(stacks, method, jfr_text(chunk, type, values, JFR_TYPE));
        method->frame = arena_duplicate(chunk->arena, &frame, sizeof frame);
    }
    frame.line = jfr_number(type, values, JFR_LINE);
    return builder_location(stacks->builder, &frame);
}

struct sought_frame {
    const struct jfr_stacks *stacks;
    struct known_frame frame;
};

static bool is_same_frame(const void *context, uint32_t index)
{
    const struct sought_frame *sought = context;
    const struct known_frame *known = &sought->stacks->frames.at[index];

    return known->method == sought->frame.method && known->line == sought->frame.line;
}

static uint32_t location_of(struct jfr_stacks *stacks, const struct jfr_type *type,
                            const struct jfr_values *values)
{
    struct sought_frame sought = {
        .stacks = stacks,
        .frame = {.method = values->of[JFR_METHOD], .line = (uint32_t)values->of[JFR_LINE]}};
    uint32_t next = stacks->frames.len;

    if (!VECTOR_RESERVE(stacks->chunk->arena, &stacks->frames, 1U)) {
        return 0;
    }
    uint32_t index =
        index_set_intern(&stacks->by_frame, hash_mix(sought.frame.line, sought.frame.method),
                         is_same_frame, &sought, next);

    if (index == next) {
        sought.frame.location = new_location(stacks, type, values);
        stacks->frames.at[stacks->frames.len++] = sought.frame;
    }
    return stacks->frames.at[index].location;
}

/* The bytes of the next `count` varints, if they are within 16 bytes; else `len` is 0. A varint of
 * nine bytes may make them too many. */
static struct cached_frame peek_varints(const struct jfr_cursor *cursor, uint32_t count)
{
    struct cached_frame frame = {0};

    if ((size_t)(cursor->end - cursor->at) < sizeof frame.bytes || count > sizeof frame.bytes) {
        return frame;
    }
    uint64_t low = load_le64(cursor->at);
    uint64_t high = load_le64(cursor->at + sizeof low);
    unsigned __int128 ends = (unsigned __int128)jfr_varint_ends(high) << 64 | jfr_varint_ends(low);

    while (--count > 0) {
        ends &= ends - 1;
    }
    if (ends != 0) {
        unsigned __int128 mask = ends ^ (ends - 1);
        int last_bit = (uint64_t)ends != 0 ? __builtin_ctzll((uint64_t)ends)
                                           : 64 + __builtin_ctzll((uint64_t)(ends >> 64));

        frame.bytes[0] = low & (uint64_t)mask;
        frame.bytes[1] = high & (uint64_t)(mask >> 64);
        frame.len = (uint32_t)last_bit / 8 + 1;
    }
    return frame;
}

static uint32_t read_frame(struct jfr_stacks *stacks, struct jfr_cursor *cursor,
                           const struct jfr_type *type)
{
    struct jfr_values values = {0};

    jfr_read(cursor, type, &values);
    return location_of(stacks, type, &values);
}

static uint32_t read_flat_frame(struct jfr_stacks *stacks, struct jfr_cursor *cursor,
                                const struct jfr_type *type)
{
    const uint8_t *start = cursor->at;
    struct cached_frame frame = peek_varints(cursor, type->fields.len);
    struct cached_frame *cached =
        &stacks->cache[hash_mix(frame.bytes[1], frame.bytes[0]) & (stacks->cache_len - 1)];

    if (frame.len > 0 && cached->len == frame.len && cached->bytes[0] == frame.bytes[0] &&
        cached->bytes[1] == frame.bytes[1]) {
        cursor->at += frame.len;
        return cached->location;
    }
    frame.location = read_frame(stacks, cursor, type);
    if (cursor->at == start + frame.len) {
        *cached = frame;
    }
    return frame.location;
}

static bool open_cache(struct jfr_stacks *stacks)
{
    if (stacks->cache == NULL) {
        stacks->cache_len = 1;
        while (stacks->cache_len < MIN(stacks->chunk->constants.len, MAX_CACHED_FRAMES)) {
            stacks->cache_len *= 2;
        }
        stacks->cache = ARENA_ZEROED(stacks->chunk->arena, struct cached_frame, stacks->cache_len);
    }
    return stacks->cache != NULL;
}

static uint32_t read_stack(struct jfr_stacks *stacks, const struct jfr_constant *trace)
{
    const struct jfr_field *frames = trace->type->field_of[JFR_FRAMES];

    if (frames == NULL || !frames->is_array || frames->form != JFR_STRUCT) {
        return 0;
    }
    struct jfr_cursor cursor = jfr_seek(jfr_cursor_at(trace->bytes, 0), trace->type, frames);
    size_t count = jfr_count(&cursor);
    uint32_t depth = (uint32_t)MIN(count, BUILDER_MAX_DEPTH);

    if (!VECTOR_RESERVE(stacks->chunk->arena, &stacks->locations, depth) || !open_cache(stacks)) {
        return 0;
    }
    for (uint32_t i = 0; i < depth; i++) {
        stacks->locations.at[i] = frames->type->is_flat
                                      ? read_flat_frame(stacks, &cursor, frames->type)
                                      : read_frame(stacks, &cursor, frames->type);
    }
    return builder_stack(stacks->builder,
                         (struct indices){.at = stacks->locations.at, .len = depth});
}

uint32_t jfr_stack(struct jfr_stacks *stacks, struct jfr_constant *trace)
{
    if (trace == NULL) {
        return 0;
    }
    if (!trace->has_stack) {
        stacks->by_frame.arena = stacks->chunk->arena;
        trace->has_stack = true;
        trace->stack = read_stack(stacks, trace);
    }
    return trace->stack;
}
