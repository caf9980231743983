/* Makes stacks of frames that have addresses. A native profile has millions of frames, and more
 * different ones than the processor's cache holds. So a frame waits for the end of its stack while
 * its entry is prefetched, and that one entry gives its location. */
#ifndef CODEC_NATIVE_STACK_H
#define CODEC_NATIVE_STACK_H

#include "profile/builder.h"

/* Starts zeroed but for `builder`, in whose scratch arena it lives. */
struct native_stack {
    struct builder *builder;
    VECTOR(struct waiting_frame) frames; /* Leaf first. The decoder may lower `len`. */
    VECTOR(uint32_t) locations;
    struct known_address *table;
    size_t table_len, known; /* The first is 0 or a power of two. */
};

/* Adds a caller. The frame may have only a name, a file, a line, a mapping and an address. */
void native_stack_add(struct native_stack *stack, const struct frame *frame);

/* The index of the stack that has been added, which is empty afterwards. */
uint32_t native_stack_take(struct native_stack *stack);

#endif
