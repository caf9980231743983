#include "ottl/memo.h"

#include <stdatomic.h>

_Thread_local struct ottl_memo ottl_memos[1 << OTTL_MEMO_BITS];

uint64_t ottl_memo_new_id(void)
{
    static _Atomic uint64_t latest;

    return ++latest;
}

void ottl_memo_put(uint64_t id, struct slice text, bool matches, struct slice replaced)
{
    if (id == 0 || text.len == 0 || text.len + replaced.len > OTTL_MEMO_BYTES) {
        return;
    }
    struct ottl_memo *memo = ottl_memo_slot(id, text);

    *memo = (struct ottl_memo){.id = id,
                               .text_len = (uint8_t)text.len,
                               .replaced_len = (uint8_t)replaced.len,
                               .matches = matches};
    memcpy(memo->bytes, text.data, text.len);
    if (replaced.len > 0) {
        memcpy(memo->bytes + text.len, replaced.data, replaced.len);
    }
}
