#include "procfs/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "os/file.h"
#include "telemetry/clock.h"

/* Fields of `stat`, as proc(5) numbers them. */
enum { STAT_STATE = 3, STAT_START_TIME = 22, STAT_EXIT_SIGNAL = 38 };

/* The start of a file, as a C string. It is empty if the file cannot be read. */
static struct slice read_start(int folder, const char *name, char *text, size_t size)
{
    text[file_read_start(folder, name, text, size - 1).len] = '\0';
    return slice_from_string(text);
}

static bool read_status(int folder, const char *file, struct task_status *status)
{
    char text[2048];
    struct slice rest = read_start(folder, file, text, sizeof text);
    struct slice name;
    struct slice field;

    /* The name may hold spaces and brackets itself. */
    if (!slice_cut(rest, '(', &field, &rest) || !slice_cut_last(rest, ')', &name, &rest)) {
        return false;
    }
    slice_to_string(name, status->name, sizeof status->name);
    rest = slice_trim(rest);
    for (int number = STAT_STATE; slice_next_field(&rest, ' ', &field); number++) {
        if (number == STAT_START_TIME && !slice_to_u64(field, &status->started)) {
            return false;
        }
        if (number == STAT_EXIT_SIGNAL) {
            status->is_leader = !slice_is(field, "-1");
            return true;
        }
    }
    return false;
}

/* If /proc is of another PID namespace, a folder and a system call mean different processes by one
 * pid. */
static bool proc_has_our_pids(void)
{
    char text[16];
    ssize_t len = readlink("/proc/self", text, sizeof text);
    int64_t pid;

    return len > 0 && slice_to_i64(slice_of(text, (size_t)len), &pid) && pid == getpid();
}

enum status foreign_process_open(struct foreign_process *foreign, pid_t pid, struct error *err)
{
    char path[32];

    if (!proc_has_our_pids()) {
        return error_set(err, STATUS_SYSTEM, "/proc is missing, or is of another PID namespace");
    }
    snprintf(path, sizeof path, "/proc/%d", pid);
    *foreign = (struct foreign_process){.pid = pid,
                                        .folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
    if (foreign->folder < 0 && errno != ENOENT) {
        return error_from_errno(err, "cannot open %s", path);
    }
    if (foreign->folder < 0 || !read_status(foreign->folder, "stat", &foreign->status)) {
        foreign_process_close(foreign);
        return error_set(err, STATUS_UNAVAILABLE,
                         "there is no process %d in this PID namespace, or /proc hides it", pid);
    }
    if (!foreign->status.is_leader) {
        int64_t owner = foreign_process_status_number(foreign, "Tgid:");
        foreign_process_close(foreign);
        return error_set(err, STATUS_UNAVAILABLE, "%d is a thread of process %" PRId64, pid, owner);
    }
    return STATUS_OK;
}

void foreign_process_close(struct foreign_process *foreign)
{
    file_close(&foreign->folder);
    foreign->folder = -1;
}

bool foreign_process_exists(const struct foreign_process *foreign)
{
    return read_status(foreign->folder, "stat", &(struct task_status){0});
}

bool foreign_process_thread_status(const struct foreign_process *foreign, pid_t tid,
                                   struct task_status *status)
{
    char file[32];

    snprintf(file, sizeof file, "task/%d/stat", tid);
    return read_status(foreign->folder, file, status);
}

uint64_t task_started_by(const struct task_status *status)
{
    uint64_t tick = (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
    struct timespec up;

    clock_gettime(CLOCK_BOOTTIME, &up);
    return clock_wall() - (uint64_t)(up.tv_sec * SECOND + up.tv_nsec) +
           (status->started + 1) * tick;
}

enum status foreign_process_read_file(const struct foreign_process *foreign, const char *name,
                                      struct buffer *content, struct error *err)
{
    SCOPED_FD(fd, openat(foreign->folder, name, O_RDONLY | O_CLOEXEC));

    return fd >= 0 ? file_read_fd(fd, content, err)
                   : foreign_process_fail(foreign, "read the files", err);
}

int64_t foreign_process_status_number(const struct foreign_process *foreign, const char *label)
{
    char text[1024];
    struct slice rest = read_start(foreign->folder, "status", text, sizeof text);

    for (struct slice line; slice_next_field(&rest, '\n', &line);) {
        if (slice_starts_with(line, label)) {
            return strtoll((const char *)line.data + strlen(label), NULL, 10);
        }
    }
    return -1;
}

enum status foreign_process_runs(const struct foreign_process *foreign, struct slice path,
                                 bool *runs, struct error *err)
{
    char text[PATH_MAX];
    ssize_t len = readlinkat(foreign->folder, "exe", text, sizeof text);

    if (len < 0) {
        return foreign_process_fail(foreign, "find the executable", err);
    }
    struct slice actual = slice_of(text, (size_t)len);
    slice_strip_suffix(&actual, " (deleted)");
    slice_strip_suffix(&path, " (deleted)");
    *runs = slice_equal(actual, path);
    return STATUS_OK;
}

/* Unlike /proc/PID/mem, this needs no right to the other user's files. */
bool foreign_process_read_memory(const struct foreign_process *foreign, uint64_t address,
                                 void *bytes, size_t len)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed here. */
    struct iovec theirs = {.iov_base = (void *)(uintptr_t)address, .iov_len = len};
    struct iovec ours = {.iov_base = bytes, .iov_len = len};
    ssize_t count = process_vm_readv(foreign->pid, &ours, 1, &theirs, 1, 0);

    if (count >= 0 && (size_t)count != len) {
        errno = EFAULT;
    }
    return count >= 0 && (size_t)count == len;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE NAME" */
static bool parse_mapping(const char *line, struct foreign_process_mapping *mapping)
{
    enum { RANGE, PERMISSIONS, OFFSET, DEVICE, INODE, FIELD_COUNT };
    struct slice rest = slice_trim(slice_from_string(line));
    struct slice fields[FIELD_COUNT];

    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (!slice_next_field(&rest, ' ', &fields[i]) || fields[i].len == 0) {
            return false;
        }
    }
    mapping->start = strtoull(line, NULL, 16);
    mapping->executable = slice_contains(fields[PERMISSIONS], "x");
    mapping->offset = strtoull((const char *)fields[OFFSET].data, NULL, 16);
    mapping->name = slice_trim(rest);
    return slice_to_u64(fields[INODE], &mapping->inode);
}

enum status foreign_process_visit_mappings(const struct foreign_process *foreign,
                                           bool (*visit)(void *,
                                                         const struct foreign_process_mapping *),
                                           void *context, struct error *err)
{
    int fd = openat(foreign->folder, "maps", O_RDONLY | O_CLOEXEC);
    FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;
    struct foreign_process_mapping mapping;
    char *line = NULL;
    size_t size = 0;

    if (file == NULL) {
        file_close(&fd);
        return foreign_process_fail(foreign, "read the mappings", err);
    }
    for (bool more = true; more && getline(&line, &size, file) > 0;) {
        more = !parse_mapping(line, &mapping) || visit(context, &mapping);
    }
    free(line);
    fclose(file);
    return STATUS_OK;
}

/* Names the permission that is missing, by repeating the kernel's checks in its order. */
static const char *missing_permission(const struct foreign_process *foreign)
{
    char scope[8];
    struct stat file;

    read_start(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    if (scope[0] == '3') {
        return "kernel.yama.ptrace_scope is 3, which forbids it to everyone";
    }
    if (foreign_process_status_number(foreign, "Uid:") != geteuid() ||
        foreign_process_status_number(foreign, "Gid:") != getegid()) {
        return "it has another user or group; run as those, or with CAP_SYS_PTRACE";
    }
    if (fstatat(foreign->folder, "stat", &file, 0) == 0 && file.st_uid != geteuid()) {
        return "it is not dumpable, so this needs CAP_SYS_PTRACE";
    }
    if (scope[0] == '1' || scope[0] == '2') {
        return "kernel.yama.ptrace_scope is not 0, so this needs CAP_SYS_PTRACE";
    }
    return "it is privileged or not dumpable, so this needs CAP_SYS_PTRACE; or seccomp or a "
           "security module forbids it";
}

enum status foreign_process_fail(const struct foreign_process *foreign, const char *action,
                                 struct error *err)
{
    if (errno == EPERM || errno == EACCES) {
        return error_set(err, STATUS_UNAUTHENTICATED, "no permission to %s of process %d: %s",
                         action, foreign->pid, missing_permission(foreign));
    }
    if (errno == ESRCH || errno == ENOENT) {
        return error_set(err, STATUS_UNAVAILABLE, "process %d has ended, or is the kernel's",
                         foreign->pid);
    }
    return error_from_errno(err, "cannot %s of process %d", action, foreign->pid);
}
