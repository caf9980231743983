#include "transform/sample_key.h"

#include "base/hash.h"
#include "base/number.h"

/* Modulo a power of two, some pairs of deep stacks would collide under every factor. */
#define PRIME ((UINT64_C(1) << 61) - 1)

/* A run of frames, as a polynomial modulo PRIME. Runs join to the same value however the frames are
 * grouped into locations, which Go does not do alike in every profile. */
struct frames_hash {
    uint64_t value, scale;
};

/* `a * b + c` modulo PRIME. All three are below it, and 2^61 leaves 1. */
static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c)
{
    unsigned __int128 whole = (unsigned __int128)a * b + c;
    uint64_t sum = ((uint64_t)whole & PRIME) + (uint64_t)(whole >> 61);

    return sum >= PRIME ? sum - PRIME : sum;
}

static uint64_t hash_stable(struct slice bytes)
{
    uint8_t digest[16];

    hash_stable_128(bytes, digest);
    return load_le64(digest);
}

static uint64_t mix(const struct sample_keys *keys, uint64_t hash, uint64_t word)
{
    return keys->is_stable ? hash_stable(slice_of((uint64_t[]){hash, word}, 2 * sizeof word))
                           : hash_mix(hash, word);
}

/* The polynomial's factor comes from the hash seed, so that a sender cannot know it. */
static struct frames_hash one_frame(const struct sample_keys *keys, uint64_t name, uint64_t place)
{
    return (struct frames_hash){.value = mix(keys, name, place) % PRIME,
                                .scale = mix(keys, 0, 0) % PRIME};
}

static struct frames_hash join(struct frames_hash left, struct frames_hash right)
{
    return (struct frames_hash){.value = multiply_add(left.value, right.scale, right.value),
                                .scale = multiply_add(left.scale, right.scale, 0)};
}

static struct frames_hash hash_location(const struct sample_keys *keys,
                                        const struct dictionary *tables,
                                        const struct location *location)
{
    struct frames_hash hash = {.value = 0, .scale = 1};

    VECTOR_FOR_EACH (line, location->lines) {
        uint32_t name = tables->functions.at[line->function].name;
        hash = join(hash, one_frame(keys, keys->of_string[name], (uint64_t)line->line));
    }
    return location->lines.len > 0 ? hash : one_frame(keys, 0, location->address);
}

static bool hash_tables(struct sample_keys *keys, const struct profiles *profiles,
                        struct arena *arena)
{
    const struct dictionary *tables = &profiles->dictionary;
    struct frames_hash *of_location =
        ARENA_ZEROED(arena, struct frames_hash, tables->locations.len);

    keys->of_string = ARENA_ZEROED(arena, uint64_t, tables->strings.len);
    keys->of_attribute = ARENA_ZEROED(arena, uint64_t, tables->attributes.len);
    keys->of_stack = ARENA_ZEROED(arena, uint64_t, tables->stacks.len);
    if (arena->failure != STATUS_OK) {
        return false;
    }
    for (uint32_t i = 0; i < tables->strings.len; i++) {
        keys->of_string[i] = (keys->is_stable ? hash_stable : hash_bytes)(tables->strings.at[i]);
    }
    for (uint32_t i = 0; i < tables->attributes.len; i++) {
        const struct attribute *attribute = &tables->attributes.at[i];
        uint64_t value = keys->is_stable ? hash_stable(value_text(arena, &attribute->value))
                                         : value_hash(&attribute->value);

        keys->of_attribute[i] = mix(keys, keys->of_string[attribute->key], value);
    }
    for (uint32_t i = 0; i < tables->locations.len; i++) {
        of_location[i] = hash_location(keys, tables, &tables->locations.at[i]);
    }
    for (uint32_t i = 0; i < tables->stacks.len; i++) {
        struct frames_hash hash = {.value = 0, .scale = 1};
        struct stack rest = tables->stacks.at[i];
        for (uint32_t location; stack_take_leaf(&rest, &location);) {
            hash = join(hash, of_location[location]);
        }
        keys->of_stack[i] = hash.value;
    }
    return arena->failure == STATUS_OK;
}

bool sample_keys_init(struct sample_keys *keys, const struct profiles *profiles,
                      struct arena *arena)
{
    keys->is_stable = false;
    return hash_tables(keys, profiles, arena);
}

bool sample_keys_init_stable(struct sample_keys *keys, const struct profiles *profiles,
                             struct arena *arena)
{
    keys->is_stable = true;
    return hash_tables(keys, profiles, arena);
}

uint64_t sample_key(const struct sample_keys *keys, const struct profile *profile,
                    const struct sample *sample)
{
    uint64_t attributes = 0; /* A sum, since their order means nothing. */

    VECTOR_FOR_EACH (attribute, sample->attributes) {
        attributes += keys->of_attribute[*attribute];
    }
    uint64_t type = mix(keys, keys->of_string[profile->sample_type.type],
                        keys->of_string[profile->sample_type.unit]);
    return mix(keys, mix(keys, type, keys->of_stack[sample->stack]), attributes);
}
