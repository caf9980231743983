/* `file_sd_configs`. A source is one glob. It is polled, since that also sees a replaced link, as
 * in a ConfigMap's volume, and works on a network file system. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "discovery/source.h"
#include "discovery/target_groups.h"
#include "os/file.h"
#include "telemetry/clock.h"

#define MAX_POLL (500 * MILLISECOND)

enum {
    MAX_FILES = 10000,
    /* Half of a YAML file is often valid, so files are read once they have stopped changing. Those
     * that never do are read after this many polls. */
    MAX_UNSETTLED_POLLS = 4,
};

struct file_sd_settings {
    struct config_strings files;
    int64_t refresh_interval;
};

struct file_source {
    struct source source;
    int64_t refresh_interval;
    int64_t read_at;                   /* By clock_steady(); 0 before the first time. */
    uint64_t stamp_read, stamp_polled; /* Of the files, when they were last read and looked at. */
    unsigned unsettled_polls;
};

/* Changes whenever a file comes, goes or is written. */
static uint64_t stamp_of(const glob_t *files)
{
    uint64_t stamp = 1;

    for (size_t i = 0; i < files->gl_pathc; i++) {
        struct stat file = {0};

        stat(files->gl_pathv[i], &file);
        stamp = hash_mix(stamp, hash_bytes(slice_from_string(files->gl_pathv[i])));
        stamp = hash_mix(hash_mix(stamp, file.st_ino), (uint64_t)file.st_size);
        stamp = hash_mix(stamp, (uint64_t)(file.st_ctim.tv_sec * SECOND + file.st_ctim.tv_nsec));
    }
    return stamp;
}

/* STATUS_UNAVAILABLE while YAML is being written. Half of a JSON file is never valid. */
static enum status read_text(const char *path, bool is_json, struct buffer *text, struct error *err)
{
    SCOPED_FD(fd, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat file;

    if (fd < 0) {
        return error_from_errno(err, "cannot open it");
    }
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) {
        return error_set(err, STATUS_INVALID, "it is not a regular file");
    }
    if ((size_t)file.st_size > TARGET_GROUPS_MAX_TEXT) {
        return error_set(err, STATUS_TOO_LARGE, "larger than the limit of %zu MiB",
                         TARGET_GROUPS_MAX_TEXT / MIB);
    }
    if (!is_json && file_has_writer(fd)) {
        return error_set(err, STATUS_UNAVAILABLE, "it is open for writing");
    }
    return file_read_fd(fd, text, err);
}

static enum status read_file(const char *path, struct target_list *list, struct error *err)
{
    struct slice name = slice_from_string(path);
    bool is_json = slice_ends_with(name, ".json");
    SCOPED_BUFFER(text, 2 * TARGET_GROUPS_MAX_TEXT, NULL);

    if (read_text(path, is_json, &text, err) != STATUS_OK) {
        return err->status;
    }
    return is_json ? target_groups_read_json(buffer_slice(&text), name, list, err)
                   : target_groups_read_yaml(buffer_slice(&text), name, list, err);
}

/* A file that cannot be read keeps the targets that it had, and costs the others nothing. Returns
 * false if it is worth reading them again although they have not changed. */
static bool read_files(struct source *source, const glob_t *files)
{
    bool conclusive = true;
    struct error err;

    source->found = target_list_new();
    source->outcome.status = target_list_check(source->found, &source->outcome);
    for (size_t i = 0; source->found != NULL && i < files->gl_pathc; i++) {
        const char *path = files->gl_pathv[i];

        if (read_file(path, source->found, &err) != STATUS_OK) {
            conclusive &= err.status != STATUS_UNAVAILABLE && err.status != STATUS_SYSTEM;
            target_list_copy_file(source->found, source->list, slice_from_string(path));
            source->outcome = err;
            error_prefix(&source->outcome, "%s", path);
        }
    }
    return conclusive && source->found != NULL;
}

static bool is_due(struct file_source *self, uint64_t stamp)
{
    bool settled = stamp == self->stamp_polled;
    bool is_first = self->stamp_polled == 0 && self->source.list == NULL;

    self->stamp_polled = stamp;
    if (stamp == self->stamp_read) {
        return clock_steady() - self->read_at >= self->refresh_interval;
    }
    return is_first || settled || ++self->unsettled_polls >= MAX_UNSETTLED_POLLS;
}

static int is_fatal(const char *folder, int error)
{
    (void)folder;
    return error != ENOENT && error != ENOTDIR;
}

static void run(struct source *source)
{
    struct file_source *self = (struct file_source *)source;
    glob_t files = {0};
    int result = glob(source->name, 0, is_fatal, &files);

    if (result != 0 && result != GLOB_NOMATCH) {
        error_format(&source->outcome, STATUS_SYSTEM, "a folder cannot be listed");
        self->stamp_read = 0;
    } else if (files.gl_pathc > MAX_FILES) {
        error_format(&source->outcome, STATUS_TOO_LARGE, "more than the limit of %d files",
                     MAX_FILES);
        self->stamp_read = 0;
    } else if (is_due(self, stamp_of(&files))) {
        if (files.gl_pathc == 0 && self->stamp_polled != self->stamp_read) {
            log_warn(NULL, "There is no file of targets; waiting for one.",
                     LOG_STRING("files", source->name));
        }
        self->stamp_read = read_files(source, &files) ? self->stamp_polled : 0;
        self->read_at = clock_steady();
        self->unsettled_polls = 0;
    }
    globfree(&files);
}

static const struct source_type file_type = {
    .mechanism = "file", .size = sizeof(struct file_source), .run = run};

static enum status add_sources(struct discovery *discovery, const void *block, struct error *err)
{
    const struct file_sd_settings *settings = block;

    VECTOR_FOR_EACH (pattern, settings->files) {
        struct file_source *self =
            source_add(discovery, &file_type, slice_from_string(*pattern),
                       MIN(settings->refresh_interval / MAX_UNSETTLED_POLLS, MAX_POLL));

        if (self == NULL) {
            return error_memory(err, STATUS_NO_MEMORY);
        }
        self->source.pool = discovery->receiver->runtime->blocking;
        self->refresh_interval = settings->refresh_interval;
    }
    return STATUS_OK;
}

static void check_settings(void *block, struct config_check *check)
{
    const struct file_sd_settings *settings = block;

    VECTOR_FOR_EACH (pattern, settings->files) {
        struct slice name = slice_from_string(*pattern);

        /* A wider glob would also match the temporary file of an editor or a generator. */
        if (!slice_ends_with(name, ".json") && !slice_ends_with(name, ".yaml") &&
            !slice_ends_with(name, ".yml")) {
            config_reject(check, "files", "\"%s\" must end in .json, .yaml or .yml", *pattern);
        }
    }
    if (settings->files.len == 0) {
        config_reject(check, "files", "needs at least one file");
    }
    check_refresh_interval(check, settings->refresh_interval);
}

static const struct config_key keys[] = {
    {CONFIG_KEY(struct file_sd_settings, files, CONFIG_STRINGS), .required = true,
     .help = "Paths or globs that end in `.json`, `.yaml` or `.yml`. A file is read again when it "
             "changes."},
    {CONFIG_KEY(struct file_sd_settings, refresh_interval, CONFIG_DURATION), .initial = "5m",
     .help = "How often the files are read even if they seem unchanged."},
    {0},
};

const struct mechanism file_sd = {
    .schema = {.size = sizeof(struct file_sd_settings), .keys = keys, .check = check_settings},
    .add = add_sources};
