/* Makes stacks for the formats that spell out each frame of each stack. A file has millions, and
 * more different ones than the processor's cache holds. So a frame waits for the end of its stack
 * while its entry is prefetched, and that one entry gives its location. */
#ifndef CODEC_FRAME_STACK_H
#define CODEC_FRAME_STACK_H

#include "profile/builder.h"

/* Starts zeroed but for its first two members, and lives in the builder's scratch arena. */
struct frame_stack {
    struct builder *builder;
    struct frame (*parse)(struct slice name); /* If set, it replaces each new frame. */
    VECTOR(struct waiting_frame) frames;      /* Leaf first. The decoder may lower `len`. */
    VECTOR(uint32_t) locations;
    struct known_frame *table;
    size_t table_len, known; /* The first is 0 or a power of two. */
};

/* Adds a caller. The frame may have only a name, a file, a line, a mapping and an address. */
void frame_stack_add(struct frame_stack *stack, const struct frame *frame);

/* The index of the stack that has been added, which is empty afterwards. */
uint32_t frame_stack_take(struct frame_stack *stack);

#endif
