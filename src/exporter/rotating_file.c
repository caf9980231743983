#include "exporter/rotating_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"
#include "codec/capture.h"
#include "os/file.h"
#include "telemetry/clock.h"
#include "telemetry/log.h"

enum { DEFAULT_MEGABYTES = 100 };

struct rotating_file {
    unsigned references;
    struct list link;
    bool begun;

    pthread_mutex_t lock; /* Guards the next three fields. */
    int fd;
    unsigned mode;        /* As it was last set; 0 if it has not been. */
    enum framing framing; /* Known only while the file is known to end in a whole record. */

    char path[];
};

static struct list open_files = {.prev = &open_files, .next = &open_files};

static bool is_one_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_same_file(const char *path, const char *other)
{
    struct stat one;
    struct stat two;

    return strcmp(path, other) == 0 ||
           (stat(path, &one) == 0 && stat(other, &two) == 0 && is_one_file(&one, &two));
}

/* A link such as /dev/stdout, a pipe or a device is not ours to rename or to restrict. */
static bool is_plain_file(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0 && S_ISREG(info.st_mode);
}

/* After a failure, the file that was open stays so. */
static enum status open_file(struct rotating_file *file,
                             const struct rotating_file_options *options, struct error *err)
{
    char folder[PATH_MAX];

    slice_to_string(slice_from_string(file->path), folder, sizeof folder);
    if (options->create_directory &&
        folder_create(dirname(folder), options->directory_mode, err) != STATUS_OK) {
        return err->status;
    }
    int fd = open(file->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, options->file_mode);
    if (fd < 0) {
        return error_from_errno(err, "cannot open it");
    }
    file_close(&file->fd);
    file->fd = fd;
    file->mode = 0;
    file->framing = FRAMING_UNKNOWN;
    return STATUS_OK;
}

enum status rotating_file_open(const char *path, const struct rotating_file_options *options,
                               struct rotating_file **file, struct error *err)
{
    LIST_FOR_EACH (member, &open_files) {
        struct rotating_file *other = CONTAINER_OF(member, struct rotating_file, link);

        if (is_same_file(path, other->path)) {
            *file = rotating_file_ref(other);
            return STATUS_OK;
        }
    }
    size_t size = strlen(path) + 1;
    struct rotating_file *opened = malloc(sizeof *opened + size);
    if (opened == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    *opened = (struct rotating_file){.references = 1, .lock = PTHREAD_MUTEX_INITIALIZER, .fd = -1};
    memcpy(opened->path, path, size);
    if (open_file(opened, options, err) != STATUS_OK) {
        free(opened);
        return error_prefix(err, "%s", path);
    }
    list_append(&open_files, &opened->link);
    *file = opened;
    return STATUS_OK;
}

struct rotating_file *rotating_file_ref(struct rotating_file *file)
{
    file->references++;
    return file;
}

void rotating_file_unref(struct rotating_file *file)
{
    if (file != NULL && --file->references == 0) {
        list_remove(&file->link);
        close(file->fd);
        free(file);
    }
}

/* Negative for a pipe or a terminal. */
static off_t size_of(const struct rotating_file *file)
{
    return lseek(file->fd, 0, SEEK_END);
}

/* The mode that open() takes applies only to a new file, and is narrowed by the umask. */
static void set_mode(struct rotating_file *file, unsigned mode)
{
    if (file->mode != mode && is_plain_file(file->path) && fchmod(file->fd, mode) != 0) {
        log_warn(NULL, "Cannot set the permissions of a capture.", LOG_STRING("file", file->path),
                 LOG_STRING("error", strerrordesc_np(errno)));
    }
    file->mode = mode;
}

static enum status rotate(struct rotating_file *file, const struct rotating_file_options *options,
                          struct error *err)
{
    char name[BACKUP_NAME_SIZE];

    if (backups_next_name(file->path, &options->rotation, name, err) != STATUS_OK) {
        return err->status;
    }
    if (rename(file->path, name) != 0) {
        return error_from_errno(err, "cannot rename it");
    }
    log_info(NULL, "Moved a capture aside.", LOG_STRING("file", name));
    if (options->rotation.enabled) {
        backups_prune(file->path, &options->rotation);
    }
    if (open_file(file, options, err) != STATUS_OK) {
        return err->status;
    }
    set_mode(file, options->file_mode);
    return STATUS_OK;
}

void rotating_file_begin(struct rotating_file *file, const struct rotating_file_options *options)
{
    struct error err;

    /* Nobody has appended before the first user begins, so this needs no lock. */
    if (file->begun) {
        return;
    }
    file->begun = true;
    set_mode(file, options->file_mode);
    if (!options->append && !options->rotation.enabled && is_plain_file(file->path) &&
        size_of(file) > 0 && rotate(file, options, &err) != STATUS_OK) {
        log_warn(NULL, "Cannot move a capture aside; appending to it.",
                 LOG_STRING("file", file->path), LOG_STRING("error", err.message));
    }
}

/* Writing to a file that was deleted succeeds, and nobody can ever read it. */
static enum status follow_path(struct rotating_file *file,
                               const struct rotating_file_options *options, struct error *err)
{
    struct stat ours;
    struct stat named;

    if (fstat(file->fd, &ours) != 0 || !S_ISREG(ours.st_mode) ||
        (stat(file->path, &named) == 0 && is_one_file(&ours, &named))) {
        return STATUS_OK;
    }
    if (open_file(file, options, err) != STATUS_OK) {
        return err->status;
    }
    log_info(NULL, "A capture was deleted or moved; writing a new one.",
             LOG_STRING("file", file->path));
    return STATUS_OK;
}

/* Lengths cannot tell a torn message from one that whole messages were written after, as version
 * 0.1.0 did. So the bytes are kept, in a file that is no backup. */
static enum status save_end(const struct rotating_file *file,
                            const struct rotating_file_options *options, int source, off_t start,
                            struct error *err)
{
    char name[BACKUP_NAME_SIZE];

    snprintf(name, sizeof name, "%s.torn-%" PRIu64, file->path, clock_wall());
    SCOPED_FD(fd, open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, options->file_mode));
    if (fd < 0) {
        return error_from_errno(err, "cannot create %s", name);
    }
    enum status status = STATUS_OK;
    if (lseek(source, start, SEEK_SET) < 0 || !file_copy_fd(source, fd)) {
        status = error_from_errno(err, "cannot write %s", name);
        unlink(name);
    }
    return status;
}

static enum status repair_end(struct rotating_file *file,
                              const struct rotating_file_options *options, enum framing framing,
                              int source, struct error *err)
{
    off_t size = size_of(file);
    struct capture_end end;

    if (framing_find_end(source, size, &end, err) != STATUS_OK) {
        return err->status;
    }
    if (end.framing != framing) {
        return is_plain_file(file->path) ? rotate(file, options, err) : STATUS_OK;
    }
    if (end.whole_len == size) {
        return end.lacks_newline ? file_write_fd(file->fd, SLICE("\n"), err) : STATUS_OK;
    }
    if (framing == FRAMING_PREFIXED &&
        save_end(file, options, source, end.whole_len, err) != STATUS_OK) {
        return err->status;
    }
    if (ftruncate(file->fd, end.whole_len) != 0) {
        return error_from_errno(err, "cannot remove its torn end");
    }
    log_warn(NULL, "Removed a torn request from the end of a capture.",
             LOG_STRING("file", file->path), LOG_INT("bytes", size - end.whole_len));
    return STATUS_OK;
}

/* Makes the file one that a reader can follow up to the next record of this framing. */
static enum status prepare_end(struct rotating_file *file,
                               const struct rotating_file_options *options, enum framing framing,
                               struct error *err)
{
    if (file->framing == framing || size_of(file) <= 0) {
        return STATUS_OK;
    }
    SCOPED_FD(source, open(file->path, O_RDONLY | O_CLOEXEC));
    if (source < 0) {
        /* Such as the standard output that a service manager has opened for us. */
        return errno == EACCES ? STATUS_OK : error_from_errno(err, "cannot read it");
    }
    return repair_end(file, options, framing, source, err);
}

static bool is_full(const struct rotating_file *file, const struct rotation *rotation, size_t more)
{
    int64_t megabytes = rotation->max_megabytes > 0 ? rotation->max_megabytes : DEFAULT_MEGABYTES;
    off_t size = rotation->enabled ? size_of(file) : 0;

    return size > 0 && (size_t)size + more > (size_t)megabytes * MIB;
}

static enum status append(struct rotating_file *file, const struct rotating_file_options *options,
                          enum framing framing, struct slice record, struct error *err)
{
    size_t len = record.len + (framing == FRAMING_LINES ? strlen("\n") : CAPTURE_PREFIX_LEN);

    if (follow_path(file, options, err) != STATUS_OK) {
        return err->status;
    }
    set_mode(file, options->file_mode);
    if (prepare_end(file, options, framing, err) != STATUS_OK ||
        (is_full(file, &options->rotation, len) && rotate(file, options, err) != STATUS_OK)) {
        return err->status;
    }
    off_t size = size_of(file);
    enum status status = framing_write(file->fd, framing, record, err);
    bool ends_whole = status == STATUS_OK || ftruncate(file->fd, size) == 0;
    file->framing = ends_whole ? framing : FRAMING_UNKNOWN;
    return status;
}

enum status rotating_file_append(struct rotating_file *file,
                                 const struct rotating_file_options *options, enum framing framing,
                                 struct slice record, struct error *err)
{
    pthread_mutex_lock(&file->lock);
    enum status status = append(file, options, framing, record, err);
    pthread_mutex_unlock(&file->lock);
    return status == STATUS_OK ? STATUS_OK : error_prefix(err, "%s", file->path);
}
