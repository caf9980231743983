#include "receiver/files/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "os/file.h"
#include "telemetry/clock.h"

enum { FOLDER_MODE = 0750 };

/* Creates an empty file, so that a later rename replaces nobody else's. -1 with errno. */
static int claim_name(const char *folder, const char *path, mode_t mode, char target[PATH_MAX])
{
    const char *name = basename(path);
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    char suffix[32] = "";
    int fd = -1;

    for (int attempt = 0; attempt < 2 && fd < 0; attempt++) {
        if (snprintf(target, PATH_MAX, "%s/%s%s", folder, name, suffix) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        fd = open(target, flags, mode);
        snprintf(suffix, sizeof suffix, ".%" PRIu64, clock_wall());
    }
    return fd;
}

/* For a move to another file system. False with errno. */
static bool copy_to(int target, const char *path)
{
    SCOPED_FD(source, open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));

    return source >= 0 && file_copy_fd(source, target);
}

static enum status move(const char *path, mode_t mode, const char *folder, struct error *err)
{
    char target[PATH_MAX];
    enum status status = STATUS_OK;

    if (folder_create(folder, FOLDER_MODE, err) != STATUS_OK) {
        return err->status;
    }
    SCOPED_FD(fd, claim_name(folder, path, mode, target));
    if (fd < 0) {
        return error_from_errno(err, "cannot move it to %s", folder);
    }
    if (rename(path, target) != 0 && (errno != EXDEV || !copy_to(fd, path) || unlink(path) != 0)) {
        status = error_from_errno(err, "cannot move it to %s", folder);
        unlink(target);
    }
    return status;
}

enum status cleanup_file(struct listed_file file, const struct file_policy *policy,
                         bool *has_other_links, struct error *err)
{
    struct file_status now;

    if (!file_status_of_path(file.path, &now) || !stamp_equal(now.stamp, file.stamp)) {
        return error_set(err, STATUS_UNAVAILABLE, "it has changed");
    }
    *has_other_links = now.links > 1;
    if (policy->after == CLEANUP_MOVE) {
        return move(file.path, now.mode & 0666, policy->move_to, err);
    }
    return unlink(file.path) == 0 ? STATUS_OK : error_from_errno(err, "cannot delete it");
}
