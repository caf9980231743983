/* Reads and writes whole files. The calls block. After STATUS_SYSTEM, errno has the cause. */
#ifndef OS_FILE_H
#define OS_FILE_H

#include "base/buffer.h"

/* Closes the descriptor unless it is negative, and leaves errno as it was. */
void file_close(const int *fd);

/* Declares a descriptor that is closed when its block is left, after a return value is computed. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator. */
#define SCOPED_FD(name, opened) __attribute__((cleanup(file_close))) const int name = (opened)

/* What one read gives of the start of a file, in `room`; empty if it cannot be read. A relative
 * path starts at `folder`, which may be AT_FDCWD. */
struct slice file_read_start(int folder, const char *path, void *room, size_t size);

/* Appends the file to `content`. Fails with STATUS_TOO_LARGE past the buffer's limit. An error does
 * not name the file. */
MUST_CHECK enum status file_read(const char *path, struct buffer *content, struct error *err);
MUST_CHECK enum status file_read_fd(int fd, struct buffer *content, struct error *err);

/* Whether any process has the file open for writing. Linux tells only of a local file, and only its
 * owner or a process with CAP_LEASE; otherwise this is false. */
bool file_has_writer(int fd);

MUST_CHECK enum status file_write_fd(int fd, struct slice bytes, struct error *err);

/* Writes, and waits until the data is on disk. */
MUST_CHECK enum status file_write_synced(int fd, struct slice bytes, struct error *err);

/* Copies from the source's position to its end, and syncs. False with errno. */
MUST_CHECK bool file_copy_fd(int source, int target);

/* Leaves the old file or the whole new one, even after a crash. What is not a regular file, such
 * as /dev/null or a pipe, is written in place. */
MUST_CHECK enum status file_replace(const char *path, struct slice content, struct error *err);

/* Creates a folder and its parents, as `mkdir -p` does. */
MUST_CHECK enum status folder_create(const char *path, unsigned mode, struct error *err);

/* These two change nothing. They tell whether this user could write in a folder, which `may_create`
 * allows to be missing with its parents; and the same for a file and its folder. */
MUST_CHECK enum status folder_check_writable(const char *path, bool may_create, struct error *err);
MUST_CHECK enum status file_check_writable(const char *path, bool may_create, struct error *err);

/* Parses permissions in octal digits, such as "0750". */
MUST_CHECK bool file_mode_parse(const char *text, unsigned *mode);

#endif
