/* Remembers where processes keep their context, since finding that is slow. The context itself is
 * read anew each time, so neither an update nor an exec leaves anything stale. Any thread may use
 * it. */
#ifndef PROCFS_CONTEXT_CACHE_H
#define PROCFS_CONTEXT_CACHE_H

#include "base/map.h"
#include "procfs/context.h"

enum { CONTEXT_CACHE_ENTRIES = 4096 }; /* Past this, the least recently used is evicted. */

/* For this long, a process that had no context is taken to have none. */
#define CONTEXT_CACHE_ABSENCE (5 * SECOND)

/* As shared_map_new(). */
struct shared_map *context_cache_new(void);

/* As context_read(). A process that publishes nothing gives an empty context. */
MUST_CHECK enum status context_cache_read(struct shared_map *cache,
                                          const struct foreign_process *foreign,
                                          struct arena *arena, struct process_context *context,
                                          struct error *err);

#endif
