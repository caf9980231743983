#include "symbols/sources.h"

#include <unistd.h>

#include "os/file.h"

enum { MAX_FAILURES = 1024 };

static enum status open_cache(struct sources *sources, const struct runtime *runtime,
                              struct error *err)
{
    const char *directory = sources->settings->cache_directory;

    if (runtime->is_dry_run) {
        return directory[0] != '\0' ? folder_check_writable(directory, true, err) : STATUS_OK;
    }
    return cache_open(&sources->cache, directory, (uint64_t)sources->settings->cache_size_mib * MIB,
                      err);
}

enum status sources_open(struct sources *sources, const struct symbols_settings *settings,
                         struct runtime *runtime, const struct component *component,
                         struct error *err)
{
    sources->settings = settings;
    sources->component = component;
    sources->catalog = (struct catalog){.directories = settings->directories,
                                        .log = component != NULL ? &component->log : NULL,
                                        .cancelled = &sources->closing};
    list_init(&sources->searches);
    map_init(&sources->failures, sizeof(struct failure), MAX_FAILURES, NULL);
    VECTOR_FOR_EACH (directory, settings->directories) {
        if (access(*directory, R_OK) != 0) {
            return error_from_errno(err, "cannot read the folder %s", *directory);
        }
    }
    if (indexer_init(&sources->indexer, settings, &sources->closing, err) != STATUS_OK ||
        open_cache(sources, runtime, err) != STATUS_OK ||
        debuginfod_open(&sources->debuginfod, settings, &sources->cache, runtime, component, err) !=
            STATUS_OK ||
        thread_pool_new(runtime->loop, "symbols", 1, &sources->reading, err) != STATUS_OK) {
        return err->status;
    }
    if (sources->cache.is_temporary && component != NULL) {
        log_info(&component->log, "The usual cache cannot be written, so a temporary one is used.",
                 LOG_STRING("directory", sources->cache.path));
    }
    return thread_pool_new(runtime->loop, "indexer", 1, &sources->indexing, err);
}

void sources_stop(struct sources *sources)
{
    sources->closing = true;
    thread_pool_free(sources->reading);
    thread_pool_free(sources->indexing);
}

void sources_close(struct sources *sources)
{
    debuginfod_close(&sources->debuginfod);
    catalog_deinit(&sources->catalog);
    map_deinit(&sources->failures);
}
