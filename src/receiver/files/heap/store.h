/* Keeps what was sent of each series of heap dumps, as bytes under the series' id. Each is a file
 * in a folder beside the state file. Only what cannot be written there stays in memory. It blocks.
 */
#ifndef RECEIVER_FILES_HEAP_STORE_H
#define RECEIVER_FILES_HEAP_STORE_H

#include "base/buffer.h"
#include "base/map.h"

enum { SERIES_ID_LEN = 16 };

struct heap_store {
    char *folder;        /* NULL if no state is kept. */
    char *former_folder; /* From before a reload changed the directory, or NULL. It is only read. */
    struct map unwritten; /* Of `struct buffer`, by id. */
};

/* The store must not be moved afterwards. */
void heap_store_init(struct heap_store *store);
void heap_store_deinit(struct heap_store *store);

/* `state_path` may be NULL. If no file is there, all is to be sent again, so the folder is emptied.
 */
MUST_CHECK enum status heap_store_open(struct heap_store *store, const char *state_path,
                                       struct error *err);

/* Makes known to `store` what `former` holds, without I/O. */
void heap_store_take_over(struct heap_store *store, struct heap_store *former);

/* Appends nothing if the series is not known. It fails only on memory. */
MUST_CHECK enum status heap_store_load(struct heap_store *store, const uint8_t id[SERIES_ID_LEN],
                                       struct buffer *content, struct error *err);

/* Beyond the limits, it forgets the series that have been quiet for longest. A failure means that
 * the content may not survive a restart. */
MUST_CHECK enum status heap_store_save(struct heap_store *store, const uint8_t id[SERIES_ID_LEN],
                                       struct slice content, struct error *err);

#endif
