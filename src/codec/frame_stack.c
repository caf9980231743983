#include "codec/frame_stack.h"

#include "base/hash.h"

enum { MIN_TABLE_LEN = 64 };

/* What a frame has beside its address is compared by a seeded hash, since reading its texts again
 * would be another cache miss. */
struct frame_key {
    uint64_t address, rest;
};

struct waiting_frame {
    struct frame_key key;
    struct frame frame;
};

struct known_frame {
    struct frame_key key;
    uint32_t location; /* 0 in an entry that is free. */
};

static struct frame_key key_of(const struct frame *frame)
{
    uint64_t rest = frame->mapping;

    if (frame->name.len > 0) {
        rest = hash_mix(hash_bytes(frame->name), rest);
    }
    if (frame->file.len > 0 || frame->line != 0) {
        rest = hash_mix(hash_mix(hash_bytes(frame->file), (uint64_t)frame->line), rest);
    }
    return (struct frame_key){.address = frame->address, .rest = rest};
}

static size_t first_slot(const struct frame_stack *stack, struct frame_key key)
{
    return hash_mix(key.rest, key.address) & (stack->table_len - 1);
}

/* The key's entry, or the free one that it is to have. */
static struct known_frame *entry_of(const struct frame_stack *stack, struct frame_key key)
{
    for (size_t slot = first_slot(stack, key);; slot = (slot + 1) & (stack->table_len - 1)) {
        struct known_frame *entry = &stack->table[slot];

        if ((entry->key.address == key.address && entry->key.rest == key.rest) ||
            entry->location == 0) {
            return entry;
        }
    }
}

/* Keeps half of the table free, even if all waiting frames are new. */
static bool make_room(struct frame_stack *stack)
{
    const struct known_frame *old = stack->table;
    size_t old_len = stack->table_len;

    if (LIKELY(stack->known + stack->frames.len < old_len / 2)) {
        return true;
    }
    size_t len = MAX(2 * old_len, MIN_TABLE_LEN);
    struct known_frame *table = ARENA_ZEROED(&stack->builder->scratch, struct known_frame, len);

    if (table == NULL) {
        return false;
    }
    stack->table = table;
    stack->table_len = len;
    for (size_t i = 0; i < old_len; i++) {
        if (old[i].location != 0) {
            *entry_of(stack, old[i].key) = old[i];
        }
    }
    return true;
}

void frame_stack_add(struct frame_stack *stack, const struct frame *frame)
{
    if (!make_room(stack) || !VECTOR_RESERVE(&stack->builder->scratch, &stack->frames, 1U)) {
        return;
    }
    struct frame_key key = key_of(frame);
    const struct known_frame *entry = &stack->table[first_slot(stack, key)];

    __builtin_prefetch(entry);
    __builtin_prefetch(entry + 1);
    stack->frames.at[stack->frames.len++] = (struct waiting_frame){.key = key, .frame = *frame};
}

uint32_t frame_stack_take(struct frame_stack *stack)
{
    uint32_t depth = stack->frames.len;

    stack->frames.len = 0;
    if (!VECTOR_RESERVE(&stack->builder->scratch, &stack->locations, depth)) {
        return 0;
    }
    for (uint32_t i = 0; i < depth; i++) {
        struct waiting_frame *waiting = &stack->frames.at[i];
        struct known_frame *entry = entry_of(stack, waiting->key);

        if (entry->location == 0) {
            if (stack->parse != NULL) {
                waiting->frame = stack->parse(waiting->frame.name);
            }
            entry->key = waiting->key;
            entry->location = builder_location(stack->builder, &waiting->frame);
            stack->known++;
        }
        stack->locations.at[i] = entry->location;
    }
    return builder_stack(stack->builder, (struct indices){.at = stack->locations.at, .len = depth});
}
