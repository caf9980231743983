#include <sys/stat.h>

#include "component/component.h"
#include "os/file.h"
#include "pipeline/storage.h"

#define DEFAULT_MAX_SIZE (4096ULL * MIB)

struct settings {
    const char *directory;
    bool create_directory;
    const char *directory_permissions;
    int64_t timeout;
    bool fsync;
    int64_t max_size;

    unsigned mode;
};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, directory, CONFIG_STRING),
     .initial = "/var/lib/otelcol/file_storage",
     .help = "The directory in which each queue makes a folder of its own."},
    {CONFIG_KEY(struct settings, create_directory, CONFIG_BOOL),
     .help = "Creates `directory` if it is missing."},
    {CONFIG_KEY(struct settings, directory_permissions, CONFIG_STRING), .initial = "\"0750\"",
     .help = "The mode of new folders, in octal."},
    {CONFIG_KEY(struct settings, timeout, CONFIG_DURATION), .initial = "1s",
     .help = "How long to wait for another process to let go of a queue."},
    {CONFIG_KEY(struct settings, fsync, CONFIG_BOOL), .initial = "true",
     .help = "A request is always synced before it is acknowledged, so `false` only warns."},
    {CONFIG_KEY(struct settings, max_size, CONFIG_INT),
     .help = "The most bytes that one queue's files may take. With 0, the limit is 4 GiB."},
    CONFIG_IGNORE("recreate",
                  "A damaged record costs only itself, so a queue is never started anew."),
    CONFIG_IGNORE("compaction", "A file is removed as soon as its records are sent."),
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;

    if (settings->directory[0] == '\0') {
        config_reject(check, "directory", "must not be empty");
    }
    if (!file_mode_parse(settings->directory_permissions, &settings->mode)) {
        config_reject(check, "directory_permissions", "expected an octal mode such as \"0750\"");
    }
    if (!settings->fsync) {
        config_warn(check, "fsync", "requests are synced all the same");
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    struct stat folder;

    if (self->runtime->is_dry_run) {
        return folder_check_writable(settings->directory, settings->create_directory, err);
    }
    if (settings->create_directory) {
        return folder_create(settings->directory, settings->mode, err);
    }
    return stat(settings->directory, &folder) == 0
               ? STATUS_OK
               : error_from_errno(err,
                                  "the directory %s must exist, unless create_directory is set",
                                  settings->directory);
}

static struct storage_options options(const struct component *self)
{
    const struct settings *settings = self->settings;
    return (struct storage_options){
        .directory = settings->directory,
        .mode = settings->mode,
        .max_bytes = settings->max_size > 0 ? (uint64_t)settings->max_size : DEFAULT_MAX_SIZE,
        .lock_timeout = settings->timeout};
}

static const struct storage_ops ops = {.options = options};

const struct component_type file_storage_extension = {
    .kind = KIND_EXTENSION,
    .name = "file_storage",
    .help = "Keeps the queues that name it in `sending_queue.storage` on disk.",
    .schema = &schema,
    .create = create,
    .storage = &ops,
    .roles = (const char *const[]){ROLE_STORAGE, NULL},
};
