#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define READ_CHUNK (16 * KIB)
#define HUGE_PAGE (2 * MIB)

void file_close(const int *fd)
{
    int cause = errno;

    if (*fd >= 0) {
        close(*fd);
    }
    errno = cause;
}

struct slice file_read_start(int folder, const char *path, void *room, size_t size)
{
    SCOPED_FD(fd, openat(folder, path, O_RDONLY | O_CLOEXEC));
    ssize_t len = fd >= 0 ? read(fd, room, size) : 0;

    return slice_of(room, (size_t)MAX(len, 0));
}

/* Reading a large file costs less than the page faults of the memory that it is read into. */
static void prefer_huge_pages(uint8_t *start, size_t size)
{
    size_t before = -(uintptr_t)start % HUGE_PAGE;

    if (size >= before + HUGE_PAGE) {
        madvise(start + before, (size - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
}

/* Reads as much as the file is said to have straight into the buffer. */
static void read_expected(int fd, size_t size, struct buffer *content)
{
    uint8_t *space = buffer_reserve(content, size);

    if (space != NULL) {
        prefer_huge_pages(space, size);
        ssize_t count = read(fd, space, size);

        content->len += (size_t)MAX(count, 0);
    }
}

enum status file_read_fd(int fd, struct buffer *content, struct error *err)
{
    uint8_t chunk[READ_CHUNK];
    struct stat file;

    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0) {
        read_expected(fd, (size_t)file.st_size, content);
    }
    for (ssize_t count;
         content->failure == STATUS_OK && (count = read(fd, chunk, sizeof chunk)) != 0;) {
        if (count < 0 && errno != EINTR) {
            return error_from_errno(err, "cannot read it");
        }
        buffer_append(content, slice_of(chunk, (size_t)MAX(count, 0)));
    }
    if (content->failure == STATUS_TOO_LARGE) {
        return error_set(err, STATUS_TOO_LARGE, "it is larger than the limit of %zu bytes",
                         content->limit);
    }
    return buffer_check(content, err);
}

enum status file_read(const char *path, struct buffer *content, struct error *err)
{
    SCOPED_FD(fd, open(path, O_RDONLY | O_CLOEXEC));

    return fd >= 0 ? file_read_fd(fd, content, err) : error_from_errno(err, "cannot open it");
}

/* A network file system refuses a lease if its server has granted none, even without a writer. */
static bool is_on_network(int fd)
{
    static const uint32_t types[] = {NFS_SUPER_MAGIC, 0xFF534D42 /* CIFS */, 0xFE534D42 /* SMB2 */};
    struct statfs system = {0};
    bool found = fstatfs(fd, &system) != 0;

    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        found |= (uint32_t)system.f_type == types[i];
    }
    return found;
}

/* Linux refuses a read lease on a file that is open for writing. */
bool file_has_writer(int fd)
{
    /* A writer that comes during the lease raises a signal, and the default one would end us. */
    if (is_on_network(fd) || fcntl(fd, F_SETSIG, SIGURG) != 0) {
        return false;
    }
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0) {
        return errno == EAGAIN;
    }
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

enum status file_write_fd(int fd, struct slice bytes, struct error *err)
{
    while (bytes.len > 0) {
        ssize_t count = write(fd, bytes.data, bytes.len);
        if (count < 0 && errno != EINTR) {
            return error_from_errno(err, "cannot write it");
        }
        bytes = slice_skip(bytes, (size_t)MAX(count, 0));
    }
    return STATUS_OK;
}

enum status file_write_synced(int fd, struct slice bytes, struct error *err)
{
    if (file_write_fd(fd, bytes, err) != STATUS_OK) {
        return err->status;
    }
    return fdatasync(fd) == 0 ? STATUS_OK : error_from_errno(err, "cannot write it");
}

bool file_copy_fd(int source, int target)
{
    ssize_t count = 1;

    while (count > 0) {
        count = sendfile(target, source, NULL, 16 * MIB);
    }
    return count == 0 && fdatasync(target) == 0;
}

static enum status write_and_close(int opened, struct slice content, bool sync, struct error *err)
{
    SCOPED_FD(fd, opened);

    if (fd < 0) {
        return error_from_errno(err, "cannot create it");
    }
    return sync ? file_write_synced(fd, content, err) : file_write_fd(fd, content, err);
}

enum status file_replace(const char *path, struct slice content, struct error *err)
{
    char target[PATH_MAX];
    char temporary[PATH_MAX + 32];
    struct stat old;
    bool exists = stat(path, &old) == 0;

    if (exists && !S_ISREG(old.st_mode)) {
        return write_and_close(open(path, O_WRONLY | O_CLOEXEC), content, false, err);
    }
    path = exists && realpath(path, target) != NULL ? target : path;
    snprintf(temporary, sizeof temporary, "%s.%d.tmp", path, (int)getpid());
    unlink(temporary);
    enum status status = write_and_close(open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                              exists ? old.st_mode & 0777 : 0666),
                                         content, true, err);
    if (status == STATUS_OK && rename(temporary, path) != 0) {
        status = error_from_errno(err, "cannot create it");
    }
    if (status != STATUS_OK) {
        int cause = errno;
        unlink(temporary);
        errno = cause;
    }
    return status;
}

enum status folder_create(const char *path, unsigned mode, struct error *err)
{
    char partial[PATH_MAX];

    if (!slice_to_string(slice_from_string(path), partial, sizeof partial)) {
        return error_set(err, STATUS_INVALID, "the path is too long");
    }
    for (size_t len = 1; len <= strlen(path); len++) {
        if (path[len] != '/' && path[len] != '\0') {
            continue;
        }
        partial[len] = '\0';
        if (access(partial, F_OK) != 0 && mkdir(partial, mode) != 0 && errno != EEXIST) {
            return error_from_errno(err, "cannot create %s", partial);
        }
        partial[len] = path[len];
    }
    return STATUS_OK;
}

static enum status check_parent(const char *path, bool may_create, struct error *err)
{
    char parent[PATH_MAX];

    if (!slice_to_string(slice_from_string(path), parent, sizeof parent)) {
        return error_set(err, STATUS_INVALID, "the path is too long");
    }
    return folder_check_writable(dirname(parent), may_create, err);
}

enum status folder_check_writable(const char *path, bool may_create, struct error *err)
{
    struct stat folder;
    bool exists = stat(path, &folder) == 0;

    if (!exists && errno == ENOENT && may_create && strcmp(path, ".") != 0) {
        return check_parent(path, true, err);
    }
    if (exists && !S_ISDIR(folder.st_mode)) {
        errno = ENOTDIR;
    } else if (exists && access(path, W_OK | X_OK) == 0) {
        return STATUS_OK;
    }
    return error_from_errno(err, "cannot write in the folder %s", path);
}

enum status file_check_writable(const char *path, bool may_create, struct error *err)
{
    struct stat file;

    if (stat(path, &file) != 0) {
        return check_parent(path, may_create, err);
    }
    if (S_ISDIR(file.st_mode)) {
        errno = EISDIR;
    } else if (access(path, W_OK) == 0) {
        return STATUS_OK;
    }
    return error_from_errno(err, "cannot write to %s", path);
}

bool file_mode_parse(const char *text, unsigned *mode)
{
    char *end;
    unsigned long bits = strtoul(text, &end, 8);

    *mode = (unsigned)bits;
    return end != text && *end == '\0' && bits <= 0777;
}
