/* Remembers each thread's recent results of patterns on short texts. A sender repeats the same keys
 * and names in most of its resources and requests. */
#ifndef OTTL_MEMO_H
#define OTTL_MEMO_H

#include "base/slice.h"

enum { OTTL_MEMO_BITS = 7, OTTL_MEMO_BYTES = 117 };

struct ottl_memo {
    uint64_t id; /* 0 in a slot that is free. */
    uint8_t text_len, replaced_len;
    bool matches;
    uint8_t bytes[OTTL_MEMO_BYTES]; /* The text, and then what replaces it. */
};

extern _Thread_local struct ottl_memo ottl_memos[1 << OTTL_MEMO_BITS];

/* For a call whose result depends only on the text. No two are the same, and none is 0. */
uint64_t ottl_memo_new_id(void);

/* A collision costs only a second match, so the length and three bytes will do as a hash. */
ALWAYS_INLINE struct ottl_memo *ottl_memo_slot(uint64_t id, struct slice text)
{
    uint32_t sample = (uint32_t)text.data[0] << 24 | (uint32_t)text.data[text.len / 2] << 16 |
                      (uint32_t)text.data[text.len - 1] << 8;

    return &ottl_memos[(sample + (uint32_t)text.len + (uint32_t)id * 61) * 0x9e3779b9U >>
                       (32 - OTTL_MEMO_BITS)];
}

/* NULL if nothing is remembered. The result lasts until the thread's next ottl_memo_put(). */
ALWAYS_INLINE const struct ottl_memo *ottl_memo_get(uint64_t id, struct slice text)
{
    if (id == 0 || text.len == 0) {
        return NULL;
    }
    const struct ottl_memo *memo = ottl_memo_slot(id, text);

    return memo->id == id && slice_equal(slice_of(memo->bytes, memo->text_len), text) ? memo : NULL;
}

static inline struct slice ottl_memo_replaced(const struct ottl_memo *memo)
{
    return slice_of(memo->bytes + memo->text_len, memo->replaced_len);
}

/* Does nothing with the id 0, or with texts that do not fit. */
void ottl_memo_put(uint64_t id, struct slice text, bool matches, struct slice replaced);

#endif
