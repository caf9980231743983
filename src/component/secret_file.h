/* Reads a credential from a small file, and again when it may have changed. Loop only. */
#ifndef COMPONENT_SECRET_FILE_H
#define COMPONENT_SECRET_FILE_H

#include "base/buffer.h"

/* Starts zeroed but for `path`. */
struct secret_file {
    const char *path;
    struct buffer text;
    int64_t read_at;
    bool failed; /* The last reading. */
};

/* Reads it, unless that succeeded in the last second. It fails for as long as the file cannot be
 * read, is empty or has a NUL inside its text. The old text then stays, which may still be sent but
 * must let nobody in. */
enum status secret_file_refresh(struct secret_file *file, struct error *err);
void secret_file_deinit(struct secret_file *file);

/* The text, without a BOM, the white space around it and NULs at its end. */
struct slice secret_file_text(const struct secret_file *file);

/* For a credential that is sent: the file's last good text, or `configured` if the path is empty.
 */
MUST_CHECK enum status secret_file_value(struct secret_file *file, const char *configured,
                                         struct slice *value, struct error *err);

#endif
