#include "procfs/context_cache.h"

#include "telemetry/clock.h"

struct location {
    uint64_t address;
    int64_t absent_until; /* By clock_steady(). */
};

struct shared_map *context_cache_new(void)
{
    return shared_map_new(sizeof(struct location), CONTEXT_CACHE_ENTRIES);
}

enum status context_cache_read(struct shared_map *cache, const struct foreign_process *foreign,
                               struct arena *arena, struct process_context *context,
                               struct error *err)
{
    const uint64_t identity[] = {(uint64_t)foreign->pid, foreign->status.started};
    struct slice key = slice_of(identity, sizeof identity);
    struct location location = {0};

    shared_map_get(cache, key, &location);

    /* After an exec the address means nothing, and the search starts again. */
    if (location.address != 0 &&
        context_read(foreign, location.address, arena, context, err) == STATUS_OK) {
        return STATUS_OK;
    }
    *context = (struct process_context){0};
    if (location.address == 0 && clock_steady() < location.absent_until) {
        return STATUS_OK;
    }
    if (context_locate(foreign, &location.address, err) != STATUS_OK) {
        return err->status;
    }
    location.absent_until = clock_steady() + CONTEXT_CACHE_ABSENCE;
    shared_map_put(cache, key, &location);
    return location.address != 0 ? context_read(foreign, location.address, arena, context, err)
                                 : STATUS_OK;
}
