/* Finds what has been sent of the allocations in a watched heap dump, which counts them from the
 * start of its process. It blocks.
 *
 * Addresses and file names sort dumps into series. A series may still have several processes, such
 * as one before and after a restart, so the counts have the last word. */
#ifndef RECEIVER_FILES_HEAP_DUMP_H
#define RECEIVER_FILES_HEAP_DUMP_H

#include "receiver/files/heap/allocations.h"
#include "receiver/files/heap/store.h"
#include "receiver/files/reader.h"

/* Starts zeroed. */
struct watched_dump {
    struct allocations sent; /* Empty for a process's first dump, and for what is no heap dump. */

    struct arena arena;
    struct buffer before, after; /* What the store holds of the series, and is to hold. */
    uint8_t series[SERIES_ID_LEN];
};

/* Looks at the reader's latest request, in place of the one before. It fails only on memory. */
MUST_CHECK enum status watched_dump_open(struct watched_dump *dump, const struct reader *reader,
                                         const struct listed_file *file, struct heap_store *store,
                                         struct error *err);

/* Call this once the request has been accepted. It fails as heap_store_save() does. */
MUST_CHECK enum status watched_dump_commit(const struct watched_dump *dump,
                                           struct heap_store *store, struct error *err);

void watched_dump_close(struct watched_dump *dump);

#endif
