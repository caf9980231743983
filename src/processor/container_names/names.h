/* Maps the ids of containers to their names. Any thread may look one up; all else is for the loop.
 */
#ifndef PROCESSOR_CONTAINER_NAMES_NAMES_H
#define PROCESSOR_CONTAINER_NAMES_NAMES_H

#include "base/arena.h"
#include "base/map.h"

/* Beyond NAMES_MAX_COUNT, the least recently used name is forgotten. */
enum { NAMES_MAX_COUNT = 16384, NAMES_MAX_LEN = 255 };

/* As shared_map_new(). */
struct shared_map *names_new(void);

/* Takes the answer to GET /containers/json. A container is forgotten once the lists have lacked
 * it for `grace`. A failure changes nothing. */
MUST_CHECK enum status names_update(struct shared_map *names, struct slice json, int64_t now,
                                    int64_t grace, struct error *err);

static inline size_t names_count(const struct shared_map *names)
{
    return names->map.count;
}

/* A copy in `arena`; empty if the container is not known. */
struct slice names_find(struct shared_map *names, struct slice id, struct arena *arena);

#endif
