#include "codec/flamegraph/tree.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/utf8.h"
#include "profile/default_type.h"
#include "profile/frame_name.h"
#include "profile/semconv.h"

struct pair_probe {
    const struct flame_pairs *pairs;
    uint64_t pair;
};

static uint32_t first_of(uint64_t pair)
{
    return (uint32_t)(pair >> 32);
}

static uint32_t second_of(uint64_t pair)
{
    return (uint32_t)pair;
}

static bool same_pair(const void *sought, uint32_t index)
{
    const struct pair_probe *probe = sought;
    return probe->pairs->at[index] == probe->pair;
}

static uint32_t find_pair(const struct flame_pairs *pairs, uint32_t first, uint32_t second)
{
    struct pair_probe probe = {.pairs = pairs, .pair = (uint64_t)first << 32 | second};
    return index_set_find(&pairs->index, hash_mix(0, probe.pair), same_pair, &probe);
}

/* 0 once the arena has failed. */
static uint32_t add_pair(struct flame *flame, struct flame_pairs *pairs, uint32_t first,
                         uint32_t second)
{
    struct pair_probe probe = {.pairs = pairs, .pair = (uint64_t)first << 32 | second};

    if (flame->arena->failure != STATUS_OK || !VECTOR_RESERVE(flame->arena, pairs, 1U)) {
        return 0;
    }
    pairs->index.arena = flame->arena;
    uint32_t number =
        index_set_intern(&pairs->index, hash_mix(0, probe.pair), same_pair, &probe, pairs->len);
    if (number == pairs->len) {
        pairs->at[pairs->len++] = probe.pair;
    }
    return number;
}

static uint32_t add_text(struct flame *flame, struct slice text)
{
    text = utf8_head(text, FLAME_MAX_NAME);
    uint32_t number = text_set_find(&flame->texts, text);
    return number != INDEX_NONE ? number
                                : text_set_add(&flame->texts, arena_copy(flame->arena, text));
}

void flame_init(struct flame *flame, struct arena *arena, bool compares)
{
    *flame = (struct flame){.arena = arena, .texts.arena = arena, .compares = compares};
    add_text(flame, SLICE(""));
    add_pair(flame, &flame->frames, 0, 0);
    add_pair(flame, &flame->nodes, INDEX_NONE, 0);
}

struct slice flame_service_name(const struct resource *resource)
{
    struct slice name =
        value_as_string(key_values_find(&resource->attributes, SLICE(KEY_SERVICE_NAME)));
    return name.len > 0 ? utf8_head(name, FLAME_MAX_SERVICE) : SLICE("unknown_service");
}

/* A request that is being added. Each table entry is converted once, when a sample first needs it.
 */
struct input {
    struct flame *flame;
    enum flame_side side;
    const struct profiles *profiles;
    struct arena scratch;
    struct indices *frames; /* By location, the caller first; empty until it is known. */
    uint32_t *nodes;        /* By stack; one more than the node, and 0 until it is known. */
    uint32_t *threads;      /* By attribute: the text, if it names a thread. */
};

static struct indices frames_of(struct input *input, uint32_t index)
{
    const struct profiles *profiles = input->profiles;
    const struct location *location = &profiles->dictionary.locations.at[index];
    struct flame *flame = input->flame;

    if (input->frames[index].len > 0) {
        return input->frames[index];
    }
    uint32_t count = MAX(location->lines.len, 1);
    uint32_t *frames = ARENA_ARRAY(&input->scratch, uint32_t, count);
    if (frames == NULL) {
        return (struct indices){0};
    }
    uint32_t type =
        add_text(flame, profiles_attribute_text(profiles, location->attributes, KEY_FRAME_TYPE));
    for (uint32_t i = 0; i < count; i++) {
        struct slice name = location->lines.len > 0
                                ? line_name(profiles, &location->lines.at[count - 1 - i])
                                : SLICE("");
        name = name.len > 0 ? name : address_name(profiles, location, &input->scratch);
        if (flame->compares) {
            name = name_across_runs(utf8_head(name, FLAME_MAX_NAME), &input->scratch);
        }
        frames[i] = add_pair(flame, &flame->frames, add_text(flame, name), type);
    }
    return input->frames[index] = (struct indices){.at = frames, .len = count};
}

static uint32_t add_stack(struct input *input, struct stack stack)
{
    struct flame *flame = input->flame;
    uint32_t node = 0;
    uint32_t depth = 0;

    for (uint32_t location; stack_take_root(&stack, &location);) {
        struct indices frames = frames_of(input, location);

        VECTOR_FOR_EACH (frame, frames) {
            uint32_t callee =
                flame->nodes.len < FLAME_MAX_NODES ? 0 : find_pair(&flame->nodes, node, *frame);
            if (callee == INDEX_NONE || ++depth > FLAME_MAX_DEPTH ||
                ++flame->steps > FLAME_MAX_STEPS) {
                flame->stacks_cut++;
                return node;
            }
            node = callee != 0 ? callee : add_pair(flame, &flame->nodes, node, *frame);
        }
    }
    return node;
}

static void name_threads(struct input *input)
{
    const struct profiles *profiles = input->profiles;

    for (uint32_t i = 0; i < profiles->dictionary.attributes.len; i++) {
        const struct attribute *attribute = &profiles->dictionary.attributes.at[i];
        struct slice key = profiles_string(profiles, attribute->key);

        if (slice_is(key, KEY_THREAD_NAME)) {
            input->threads[i] = add_text(input->flame, value_as_string(&attribute->value));
        } else if (slice_is(key, KEY_THREAD_ID) && attribute->value.kind == VALUE_INT) {
            input->threads[i] =
                add_text(input->flame, arena_printf(&input->scratch, "thread %" PRId64,
                                                    attribute->value.integer));
        }
    }
}

/* A name, which is a string, wins over an id. */
static uint32_t thread_of(const struct input *input, const struct sample *sample)
{
    uint32_t thread = 0;

    VECTOR_FOR_EACH (index, sample->attributes) {
        if (input->threads[*index] != 0 &&
            (thread == 0 ||
             input->profiles->dictionary.attributes.at[*index].value.kind == VALUE_STRING)) {
            thread = input->threads[*index];
        }
    }
    return thread;
}

static uint32_t add_series(struct flame *flame, uint32_t service, const struct profiles *profiles,
                           const struct profile *profile)
{
    uint32_t name = add_text(flame, profiles_string(profiles, profile->sample_type.type));
    uint32_t unit = add_text(flame, profiles_string(profiles, profile->sample_type.unit));

    return add_pair(flame, &flame->series, service, add_pair(flame, &flame->types, name, unit));
}

void flame_lead_with(struct flame *flame, const struct profiles *profiles, struct profile_cursor at)
{
    if (at.profile != NULL && at.profile->samples.len > 0) {
        add_series(flame, add_text(flame, flame_service_name(at.resource)), profiles, at.profile);
    }
}

static void add_profile(struct input *input, uint32_t service, const struct profile *profile)
{
    const struct profiles *profiles = input->profiles;
    struct flame *flame = input->flame;
    uint32_t series = add_series(flame, service, profiles, profile);

    VECTOR_FOR_EACH (sample, profile->samples) {
        uint32_t *known = &input->nodes[sample->stack];

        if (*known == 0) {
            *known = add_stack(input, profiles->dictionary.stacks.at[sample->stack]) + 1;
        }
        uint32_t lane = add_pair(flame, &flame->lanes, series, thread_of(input, sample));
        uint32_t row = add_pair(flame, &flame->rows, lane, *known - 1);

        if (flame->arena->failure != STATUS_OK ||
            (row == flame->weights.len &&
             !VECTOR_APPEND(flame->arena, &flame->weights, (struct flame_weights){0}))) {
            return;
        }
        int64_t *weight = &flame->weights.at[row].of[input->side];

        *weight = saturating_add(*weight, sample_weight(sample));
    }
}

enum status flame_add(struct flame *flame, enum flame_side side, const struct profiles *profiles,
                      struct error *err)
{
    const struct dictionary *dictionary = &profiles->dictionary;
    struct input input = {.flame = flame, .side = side, .profiles = profiles};
    const struct resource *resource = NULL;
    uint32_t service = 0;

    arena_init_scratch(&input.scratch, flame->arena);
    input.frames = ARENA_ZEROED(&input.scratch, struct indices, dictionary->locations.len);
    input.nodes = ARENA_ZEROED(&input.scratch, uint32_t, dictionary->stacks.len);
    input.threads = ARENA_ZEROED(&input.scratch, uint32_t, dictionary->attributes.len);
    if (input.frames != NULL && input.nodes != NULL && input.threads != NULL) {
        name_threads(&input);
        flame_lead_with(flame, profiles, profiles_default_type(profiles));
        for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
            if (at.resource != resource) {
                resource = at.resource;
                service = add_text(flame, flame_service_name(resource));
            }
            if (at.profile->samples.len > 0) {
                add_profile(&input, service, at.profile);
            }
        }
    }
    arena_fail(flame->arena, input.scratch.failure);
    arena_deinit(&input.scratch);
    return arena_check(flame->arena, err);
}

static void write_column(struct json_writer *json, const char *name,
                         const struct flame_pairs *pairs, uint32_t (*half)(uint64_t pair))
{
    json_put_open(json, name, '[');
    VECTOR_FOR_EACH (pair, *pairs) {
        uint32_t number = half(*pair);
        json_put_count(json, NULL, number != INDEX_NONE ? number : 0);
    }
    json_put_close(json, ']');
}

static void write_table(struct json_writer *json, const char *name, const struct flame_pairs *pairs,
                        const char *first, const char *second)
{
    json_put_open(json, name, '{');
    write_column(json, first, pairs, first_of);
    write_column(json, second, pairs, second_of);
    json_put_close(json, '}');
}

static void write_weights(struct json_writer *json, const char *name, const struct flame *flame,
                          enum flame_side side)
{
    json_put_open(json, name, '[');
    VECTOR_FOR_EACH (weights, flame->weights) {
        json_put_integer(json, NULL, weights->of[side]);
    }
    json_put_close(json, ']');
}

void flame_write_members(const struct flame *flame, struct json_writer *json)
{
    json_put_count(json, "stacks_cut", flame->stacks_cut);
    json_put_open(json, "texts", '[');
    VECTOR_FOR_EACH (text, flame->texts) {
        json_put_text(json, NULL, *text);
    }
    json_put_close(json, ']');
    write_table(json, "frames", &flame->frames, "name", "type");
    write_table(json, "nodes", &flame->nodes, "caller", "frame");
    write_table(json, "types", &flame->types, "name", "unit");
    write_table(json, "series", &flame->series, "service", "type");
    write_table(json, "lanes", &flame->lanes, "series", "thread");
    write_table(json, "rows", &flame->rows, "lane", "node");
    write_weights(json, "weights", flame, FLAME_SHOWN);
    if (flame->compares) {
        write_weights(json, "base_weights", flame, FLAME_BASE);
    }
}
