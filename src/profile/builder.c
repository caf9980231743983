#include "profile/builder.h"

#include "base/number.h"
#include "profile/semconv.h"

struct built_sample {
    uint32_t profile;
    struct sample sample;
    int64_t sum; /* Of a sample without times. */
};

/* A recording has millions of timed values. They wait in blocks, which need not move to grow. */
enum { BLOCK_LEN = 1024 };

struct timed_block {
    uint32_t len;
    uint32_t samples[BLOCK_LEN];
    int64_t values[BLOCK_LEN];
    uint64_t times[BLOCK_LEN];
};

struct profile_position {
    uint32_t resource, index;
};

#define KEY_OF(array) slice_of(array, sizeof(array))

void builder_init(struct builder *builder, struct profiles *profiles, struct arena *arena)
{
    struct text_set empty = {.arena = &builder->scratch};
    struct error remembered_by_arena;

    *builder = (struct builder){.profiles = profiles,
                                .strings = empty,
                                .functions = empty,
                                .locations = empty,
                                .stacks = empty,
                                .attributes = empty,
                                .attribute_lists = empty,
                                .resources = empty,
                                .profile_keys = empty,
                                .sample_keys = empty};
    arena_init_scratch(&builder->scratch, arena);
    profiles->converted = profiles_init(profiles, arena, &remembered_by_arena) == STATUS_OK;
}

bool builder_failed(const struct builder *builder)
{
    return builder->scratch.failure != STATUS_OK || builder->profiles->arena->failure != STATUS_OK;
}

/* Finds the number of a key, or adds a copy of the key. True if it was added. */
static bool add_key(struct builder *builder, struct text_set *set, struct slice key,
                    uint32_t *number)
{
    *number = text_set_find(set, key);
    if (*number != INDEX_NONE) {
        return false;
    }
    struct slice copy = arena_copy(&builder->scratch, key);

    *number = builder_failed(builder) ? 0 : text_set_add(set, copy);
    return !builder_failed(builder);
}

/* Only the builder adds to the tables below, so entry n + 1 of each has number n in its set. */
static uint32_t index_of(const struct builder *builder, uint32_t number)
{
    return builder_failed(builder) ? 0 : number + 1;
}

uint32_t builder_string(struct builder *builder, struct slice text)
{
    if (text.len == 0) {
        return 0;
    }
    uint32_t count = builder->strings.len;
    uint32_t number = text_set_add(&builder->strings, text);

    if (builder->strings.len > count) {
        profiles_add_string(builder->profiles, text);
    }
    return index_of(builder, number);
}

uint32_t builder_attribute(struct builder *builder, struct slice key, struct value value)
{
    struct attribute attribute = {.key = builder_string(builder, key), .value = value};
    int64_t content =
        value.kind == VALUE_INT ? value.integer : builder_string(builder, value.string);
    int64_t identity[] = {attribute.key, value.kind, content};
    uint32_t number;

    if (add_key(builder, &builder->attributes, KEY_OF(identity), &number)) {
        profiles_add_attribute(builder->profiles, attribute);
    }
    return index_of(builder, number);
}

static uint32_t function_of(struct builder *builder, const struct frame *frame)
{
    struct function function = {.name = builder_string(builder, frame->name),
                                .system_name = builder_string(builder, frame->system_name),
                                .filename = builder_string(builder, frame->file),
                                .start_line = frame->start_line};
    int64_t identity[] = {function.name, function.system_name, function.filename,
                          function.start_line};
    uint32_t number;

    if (function.name == 0 && function.system_name == 0 && function.filename == 0) {
        return 0;
    }
    if (add_key(builder, &builder->functions, KEY_OF(identity), &number)) {
        profiles_add_function(builder->profiles, function);
    }
    return index_of(builder, number);
}

uint32_t builder_location(struct builder *builder, const struct frame *frame)
{
    struct line line = {
        .function = function_of(builder, frame), .line = frame->line, .column = frame->column};
    uint32_t type = frame->type != NULL
                        ? builder_attribute(builder, SLICE(KEY_FRAME_TYPE),
                                            value_string(slice_from_string(frame->type)))
                        : 0;
    int64_t identity[] = {line.function,           line.line, line.column, frame->mapping,
                          (int64_t)frame->address, type};
    struct location location = {.mapping = frame->mapping, .address = frame->address};
    uint32_t number;

    if (!add_key(builder, &builder->locations, KEY_OF(identity), &number)) {
        return index_of(builder, number);
    }
    if (line.function != 0) {
        location.lines.at = arena_duplicate(builder->profiles->arena, &line, sizeof line);
        location.lines.len = location.lines.at != NULL;
    }
    location.attributes =
        builder_attribute_list(builder, (struct indices){.at = &type, .len = type != 0});
    return profiles_add_location(builder->profiles, location);
}

uint32_t builder_stack(struct builder *builder, struct indices locations)
{
    uint32_t number;

    if (locations.len == 0) {
        return 0;
    }
    if (add_key(builder, &builder->stacks,
                slice_of(locations.at, locations.len * sizeof *locations.at), &number)) {
        profiles_add_frames(builder->profiles, locations);
    }
    return index_of(builder, number);
}

struct indices builder_attribute_list(struct builder *builder, struct indices attributes)
{
    struct text_set *lists = &builder->attribute_lists;
    struct slice bytes = slice_of(attributes.at, attributes.len * sizeof *attributes.at);

    if (attributes.len == 0) {
        return (struct indices){0};
    }
    uint32_t number = text_set_find(lists, bytes);

    if (number == INDEX_NONE) {
        const void *copy = arena_duplicate(builder->profiles->arena, bytes.data, bytes.len);

        number = copy != NULL ? text_set_add(lists, slice_of(copy, bytes.len)) : 0;
    }
    if (builder_failed(builder)) {
        return (struct indices){0};
    }
    return (struct indices){.at = (const void *)lists->at[number].data, .len = attributes.len};
}

struct indices builder_thread(struct builder *builder, struct slice name, int64_t id)
{
    uint32_t list[2];
    uint32_t len = 0;

    if (name.len > 0) {
        list[len++] = builder_attribute(builder, SLICE(KEY_THREAD_NAME), value_string(name));
    }
    if (id != 0) {
        list[len++] = builder_attribute(builder, SLICE(KEY_THREAD_ID), value_int(id));
    }
    return builder_attribute_list(builder, (struct indices){.at = list, .len = len});
}

uint32_t builder_resource(struct builder *builder, struct slice key)
{
    uint32_t number;

    if (add_key(builder, &builder->resources, key, &number)) {
        profiles_add_scope(builder->profiles, (struct scope){0});
    }
    return number;
}

void builder_describe(struct builder *builder, uint32_t resource, struct slice key,
                      struct value value)
{
    struct profiles *profiles = builder->profiles;

    if (!builder_failed(builder)) {
        key_values_set(profiles->arena, &profiles->resources.at[resource].attributes, key, value);
    }
}

uint32_t builder_profile(struct builder *builder, uint32_t resource, struct slice type,
                         struct slice unit)
{
    struct profile profile = {.sample_type = {.type = builder_string(builder, type),
                                              .unit = builder_string(builder, unit)}};
    uint32_t identity[] = {resource, profile.sample_type.type, profile.sample_type.unit};
    uint32_t number;

    if (add_key(builder, &builder->profile_keys, KEY_OF(identity), &number)) {
        struct scope *scope = builder->profiles->resources.at[resource].scopes.at;
        struct profile_position position = {.resource = resource, .index = scope->profiles.len};

        (void)VECTOR_APPEND(&builder->scratch, &builder->positions, position);
        (void)VECTOR_APPEND(builder->profiles->arena, &scope->profiles, profile);
    }
    return number;
}

struct profile *builder_get_profile(struct builder *builder, uint32_t profile)
{
    if (builder_failed(builder)) {
        return NULL;
    }
    struct profile_position position = builder->positions.at[profile];

    return &builder->profiles->resources.at[position.resource]
                .scopes.at->profiles.at[position.index];
}

void builder_set_period(struct builder *builder, uint32_t profile, struct slice type,
                        struct slice unit, int64_t period)
{
    struct value_type period_type = {.type = builder_string(builder, type),
                                     .unit = builder_string(builder, unit)};
    struct profile *found = builder_get_profile(builder, profile);

    if (found != NULL) {
        found->period_type = period_type;
        found->period = period;
    }
}

uint32_t builder_sample(struct builder *builder, const struct measurement *measurement)
{
    uint64_t identity[] = {(uint64_t)measurement->profile << 1 | (measurement->time != 0),
                           (uint64_t)measurement->stack << 32 | measurement->link,
                           (uintptr_t)measurement->attributes.at};
    uint32_t number;

    if (add_key(builder, &builder->sample_keys, KEY_OF(identity), &number)) {
        struct built_sample built = {.profile = measurement->profile,
                                     .sample = {.stack = measurement->stack,
                                                .link = measurement->link,
                                                .attributes = measurement->attributes}};

        (void)VECTOR_APPEND(&builder->scratch, &builder->samples, built);
    }
    return number;
}

/* A block with room, or NULL once memory has run out. */
static struct timed_block *open_block(struct builder *builder)
{
    uint32_t count = builder->timed_blocks.len;

    if (LIKELY(count > 0 && builder->timed_blocks.at[count - 1]->len < BLOCK_LEN)) {
        return builder->timed_blocks.at[count - 1];
    }
    struct timed_block *block = ARENA_ARRAY(&builder->scratch, struct timed_block, 1);

    if (block == NULL || !VECTOR_APPEND(&builder->scratch, &builder->timed_blocks, block)) {
        return NULL;
    }
    block->len = 0;
    return block;
}

void builder_add_to(struct builder *builder, uint32_t sample, int64_t value, uint64_t time)
{
    if (builder_failed(builder)) {
        return;
    }
    if (time == 0) {
        struct built_sample *built = &builder->samples.at[sample];

        built->sum = saturating_add(built->sum, value);
        return;
    }
    struct timed_block *block = open_block(builder);

    if (block != NULL) {
        block->samples[block->len] = sample;
        block->values[block->len] = value;
        block->times[block->len++] = time;
    }
}

void builder_add(struct builder *builder, const struct measurement *measurement)
{
    builder_add_to(builder, builder_sample(builder, measurement), measurement->value,
                   measurement->time);
}

/* A Profile's range includes its start and excludes its end. */
static void cover(struct profile *profile, uint64_t time)
{
    uint64_t start = profile->time != 0 ? MIN(profile->time, time) : time;
    uint64_t end =
        MAX(saturating_add_u64(profile->time, profile->duration), saturating_add_u64(time, 1));

    profile->time = start;
    profile->duration = end - start;
}

static void cover_samples(struct profile *profile, struct timestamps times)
{
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;

    VECTOR_FOR_EACH (time, times) {
        first = MIN(first, *time);
        last = MAX(last, *time);
    }
    if (times.len > 0) {
        cover(profile, first);
        cover(profile, last);
    }
}

/* The timed values, in the order of their samples. Those of sample n end at `ends[n]`. */
struct sorted_values {
    int64_t *values;
    uint64_t *times;
    size_t *ends;
};

/* A counting sort, which keeps the order within a sample. */
static struct sorted_values sort_timed_values(struct builder *builder)
{
    struct sorted_values sorted = {
        .ends = ARENA_ZEROED(&builder->scratch, size_t, (size_t)builder->samples.len + 1)};

    if (sorted.ends == NULL) {
        return sorted;
    }
    VECTOR_FOR_EACH (block, builder->timed_blocks) {
        for (uint32_t i = 0; i < (*block)->len; i++) {
            sorted.ends[(*block)->samples[i] + 1]++;
        }
    }
    for (uint32_t i = 0; i < builder->samples.len; i++) {
        sorted.ends[i + 1] += sorted.ends[i];
    }
    size_t count = sorted.ends[builder->samples.len];

    sorted.values = ARENA_ARRAY(builder->profiles->arena, int64_t, count);
    sorted.times = ARENA_ARRAY(builder->profiles->arena, uint64_t, count);
    if (sorted.values == NULL || sorted.times == NULL) {
        return sorted;
    }
    VECTOR_FOR_EACH (block, builder->timed_blocks) {
        for (uint32_t i = 0; i < (*block)->len; i++) {
            size_t at = sorted.ends[(*block)->samples[i]]++;

            sorted.values[at] = (*block)->values[i];
            sorted.times[at] = (*block)->times[i];
        }
    }
    return sorted;
}

static void append_samples(struct builder *builder)
{
    struct arena *arena = builder->profiles->arena;
    struct sorted_values sorted = sort_timed_values(builder);
    size_t start = 0;

    for (uint32_t i = 0; i < builder->samples.len && !builder_failed(builder); i++) {
        struct built_sample *built = &builder->samples.at[i];
        struct profile *profile = builder_get_profile(builder, built->profile);
        uint32_t count = (uint32_t)(sorted.ends[i] - start);

        if (count > 0) {
            built->sample.values = (struct amounts){.at = sorted.values + start, .len = count};
            built->sample.timestamps =
                (struct timestamps){.at = sorted.times + start, .len = count};
        } else {
            built->sample.values = (struct amounts){
                .at = arena_duplicate(arena, &built->sum, sizeof built->sum), .len = 1};
        }
        start = sorted.ends[i];
        cover_samples(profile, built->sample.timestamps);
        (void)VECTOR_APPEND(arena, &profile->samples, built->sample);
    }
}

enum status builder_finish(struct builder *builder, enum status status, struct error *err)
{
    if (status == STATUS_OK) {
        append_samples(builder);
    }
    enum status memory = profiles_end_pass(builder->profiles, &builder->scratch, err);

    return memory != STATUS_OK ? memory : status;
}
