#include "exporter/framing.h"

#include <unistd.h>

#include "base/number.h"
#include "base/utf8.h"
#include "codec/capture.h"
#include "codec/json/parse.h"
#include "os/file.h"

#define READ_CHUNK (16 * KIB)
#define MAX_LINE (1024 * MIB)

/* A length below 128 MiB starts with a byte below this, and no text or protobuf message does. */
enum { FIRST_TAG = 8 };

static enum status read_at(int fd, off_t offset, uint8_t *bytes, size_t len, struct error *err)
{
    ssize_t count = pread(fd, bytes, len, offset);

    if (count < 0) {
        return error_from_errno(err, "cannot read it");
    }
    return (size_t)count == len ? STATUS_OK
                                : error_set(err, STATUS_UNAVAILABLE, "another process has cut it");
}

static enum status find_last_message(int fd, off_t size, struct capture_end *end, struct error *err)
{
    uint8_t prefix[CAPTURE_PREFIX_LEN];

    for (end->whole_len = 0; size - end->whole_len >= CAPTURE_PREFIX_LEN;) {
        if (read_at(fd, end->whole_len, prefix, sizeof prefix, err) != STATUS_OK) {
            return err->status;
        }
        /* No record is empty. A power cut can leave zeros where the last ones should be. */
        off_t len = load_be32(prefix);
        if (len == 0 || len > size - end->whole_len - CAPTURE_PREFIX_LEN) {
            break;
        }
        end->whole_len += CAPTURE_PREFIX_LEN + len;
    }
    return STATUS_OK;
}

/* Where the text after the last line break starts. */
static enum status find_last_line(int fd, off_t size, off_t *start, struct error *err)
{
    uint8_t chunk[READ_CHUNK];

    for (*start = size; *start > 0;) {
        size_t len = MIN((size_t)*start, sizeof chunk);

        *start -= (off_t)len;
        if (read_at(fd, *start, chunk, len, err) != STATUS_OK) {
            return err->status;
        }
        const uint8_t *newline = memrchr(chunk, '\n', len);
        if (newline != NULL) {
            *start += newline + 1 - chunk;
            break;
        }
    }
    return STATUS_OK;
}

static enum status examine_last_line(int fd, off_t size, struct capture_end *end, struct error *err)
{
    off_t start;

    if (find_last_line(fd, size, &start, err) != STATUS_OK) {
        return err->status;
    }
    size_t len = (size_t)(size - start);
    SCOPED_BUFFER(line, MAX_LINE, NULL);
    uint8_t *bytes = buffer_reserve(&line, len + 1);
    enum status status =
        bytes != NULL ? read_at(fd, start, bytes, len, err) : error_memory(err, line.failure);
    if (status == STATUS_OK) {
        /* A document that does not end takes in the line break after it too. */
        bytes[len] = '\n';
        end->lacks_newline = json_document_len(slice_of(bytes, len + 1)) <= len;
        end->whole_len = end->lacks_newline ? size : start;
    }
    return status;
}

enum status framing_find_end(int fd, off_t size, struct capture_end *end, struct error *err)
{
    uint8_t first[sizeof UTF8_BOM] = {0};
    struct slice start = slice_of(first, MIN((size_t)size, sizeof first));

    *end = (struct capture_end){.framing = FRAMING_UNKNOWN, .whole_len = size};
    if (read_at(fd, 0, first, start.len, err) != STATUS_OK) {
        return err->status;
    }
    if (first[0] < FIRST_TAG) {
        end->framing = FRAMING_PREFIXED;
        return find_last_message(fd, size, end, err);
    }
    slice_strip_prefix(&start, UTF8_BOM);
    if (slice_starts_with(start, "{")) {
        end->framing = FRAMING_LINES;
        return examine_last_line(fd, size, end, err);
    }
    return STATUS_OK;
}

enum status framing_write(int fd, enum framing framing, struct slice record, struct error *err)
{
    uint8_t prefix[CAPTURE_PREFIX_LEN];
    bool is_line = framing == FRAMING_LINES;

    store_be32(prefix, (uint32_t)record.len);
    if (file_write_fd(fd, is_line ? record : slice_of(prefix, sizeof prefix), err) != STATUS_OK) {
        return err->status;
    }
    return file_write_fd(fd, is_line ? SLICE("\n") : record, err);
}
