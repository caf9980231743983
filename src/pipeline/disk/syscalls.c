#include "pipeline/disk/syscalls.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"

#define LOCK_POLL (20 * MILLISECOND)

/* A new directory outlasts a power cut only once its parent is synced. */
static bool sync_parent(int fd)
{
    SCOPED_FD(parent, openat(fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    return parent >= 0 && fsync(parent) == 0;
}

static enum status lock(int fd, bool is_new, int64_t timeout, struct error *err)
{
    if (faccessat(fd, ".", W_OK, AT_EACCESS) != 0 || (is_new && !sync_parent(fd))) {
        return error_from_errno(err, "cannot use it");
    }
    for (int64_t waited = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; waited += LOCK_POLL) {
        if (errno != EWOULDBLOCK) {
            return error_from_errno(err, "cannot lock it");
        }
        if (waited >= timeout) {
            return error_set(err, STATUS_UNAVAILABLE, "another process is using it");
        }
        usleep(LOCK_POLL / 1000);
    }
    return STATUS_OK;
}

enum status disk_lock_directory(const char *path, unsigned mode, int64_t lock_timeout, int *fd,
                                struct error *err)
{
    bool is_new = access(path, F_OK) != 0;

    if (is_new && folder_create(path, mode, err) != STATUS_OK) {
        return error_prefix(err, "cannot use it");
    }
    int opened = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0) {
        return error_from_errno(err, "cannot use it");
    }
    if (lock(opened, is_new, lock_timeout, err) != STATUS_OK) {
        close(opened);
        return err->status;
    }
    *fd = opened;
    return STATUS_OK;
}

bool disk_list(int directory, struct arena *arena, struct file_names *names)
{
    struct dirent **entries;
    int count = scandirat(directory, ".", &entries, NULL, alphasort);

    if (count < 0) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        (void)VECTOR_APPEND(arena, names,
                            arena_string(arena, slice_from_string(entries[i]->d_name)));
        free(entries[i]);
    }
    free(entries);
    errno = ENOMEM;
    return arena->failure == STATUS_OK;
}

int disk_open(int directory, const char *name, enum disk_open_mode mode)
{
    return openat(directory, name,
                  O_RDWR | O_CLOEXEC | (mode == DISK_CREATE_EMPTY ? O_CREAT | O_TRUNC : 0), 0600);
}

void disk_close(int fd)
{
    close(fd);
}

bool disk_stat(int fd, struct file_facts *facts)
{
    struct stat status;

    if (fstat(fd, &status) != 0) {
        return false;
    }
    *facts = (struct file_facts){.size = (uint64_t)status.st_size, .deleted = status.st_nlink == 0};
    return true;
}

enum disk_read_result disk_read(int fd, void *bytes, size_t len, uint64_t offset)
{
    for (size_t done = 0; done < len;) {
        ssize_t count = pread(fd, (char *)bytes + done, len - done, (off_t)(offset + done));

        if (count == 0) {
            return DISK_READ_SHORT;
        }
        if (count < 0 && errno != EINTR) {
            return DISK_READ_FAILED;
        }
        done += (size_t)MAX(count, 0);
    }
    return DISK_READ_OK;
}

bool disk_write(int fd, struct slice bytes, uint64_t offset)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t count = pwrite(fd, bytes.data + done, bytes.len - done, (off_t)(offset + done));

        if (count <= 0 && errno != EINTR) {
            return false;
        }
        done += (size_t)MAX(count, 0);
    }
    return true;
}

bool disk_truncate(int fd, uint64_t size)
{
    return ftruncate(fd, (off_t)size) == 0;
}

bool disk_punch_hole(int fd, uint64_t offset, uint64_t len)
{
    return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)len) ==
           0;
}

bool disk_sync_file(int fd)
{
    return fdatasync(fd) == 0;
}

bool disk_sync_directory(int directory)
{
    return fsync(directory) == 0;
}

bool disk_rename(int directory, const char *from, const char *to)
{
    return renameat(directory, from, directory, to) == 0;
}

bool disk_remove(int directory, const char *name)
{
    return unlinkat(directory, name, 0) == 0;
}
