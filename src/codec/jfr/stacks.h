/* Turns a chunk's stack traces into stacks of the model, each once. */
#ifndef CODEC_JFR_STACKS_H
#define CODEC_JFR_STACKS_H

#include "codec/jfr/chunk.h"
#include "profile/builder.h"

/* Starts zeroed but for its first three members, and lives in the chunk's arena. */
struct jfr_stacks {
    struct jfr_chunk *chunk;
    struct builder *builder;
    struct text_set *libraries; /* It lasts for the whole recording. */
    VECTOR(struct known_frame) frames;
    struct index_set by_frame;
    struct cached_frame *cache;
    uint32_t cache_len;         /* A power of two. */
    VECTOR(uint32_t) locations; /* Of the stack that is being read. */
};

/* The index of the stack, or 0 if `trace` is NULL. A stack keeps the BUILDER_MAX_DEPTH frames that
 * are nearest to its leaf. */
uint32_t jfr_stack(struct jfr_stacks *stacks, struct jfr_constant *trace);

#endif
