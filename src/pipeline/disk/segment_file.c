#include "pipeline/disk/segment_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "pipeline/disk/segment.h"
#include "pipeline/disk/syscalls.h"

#define SCAN_CHUNK (64 * KIB)
#define BLOCK_SIZE (4 * KIB)

const char *segment_file_name(const struct segment_file *file, char name[SEGMENT_NAME_SIZE])
{
    snprintf(name, SEGMENT_NAME_SIZE, "%016" PRIx64 "-%016" PRIx64 ".log", file->number,
             file->salt);
    return name;
}

bool segment_file_parse_name(const char *name, struct segment_file *file)
{
    char expected[SEGMENT_NAME_SIZE];
    char *rest;

    file->number = strtoull(name, &rest, 16);
    file->salt = *rest == '-' ? strtoull(rest + 1, NULL, 16) : 0;
    return strcmp(name, segment_file_name(file, expected)) == 0;
}

bool segment_file_is_removed(const struct segment_file *file)
{
    struct file_facts facts;

    return disk_stat(file->fd, &facts) && facts.deleted;
}

void segment_file_mark_released(const struct segment_file *file, uint64_t offset)
{
    disk_write(file->fd, slice_of(&(uint8_t){SEGMENT_RELEASED}, 1), offset + SEGMENT_STATE_AT);
}

void segment_file_cut_back(const struct segment_file *file, uint64_t offset)
{
    int cause = errno;

    if (!disk_truncate(file->fd, offset)) {
        segment_file_mark_released(file, offset);
    }
    errno = cause;
}

static struct disk_position position_at(const struct segment_file *file, uint64_t offset)
{
    return (struct disk_position){.number = file->number, .salt = file->salt, .offset = offset};
}

bool segment_file_append(struct segment_file *file, enum segment_version version,
                         struct slice metadata, struct slice body, struct disk_position *position)
{
    uint8_t header[SEGMENT_HEADER_LEN];
    uint64_t offset = file->size;

    segment_write_header(header, file->salt, offset, version, metadata, body);
    if (!disk_write(file->fd, slice_of(header, sizeof header), offset) ||
        !disk_write(file->fd, metadata, offset + sizeof header) ||
        !disk_write(file->fd, body, offset + sizeof header + metadata.len)) {
        segment_file_cut_back(file, offset);
        return false;
    }
    *position = position_at(file, offset);
    file->size += segment_record_size(metadata, body);
    file->wanted++;
    return true;
}

/* Here and below, STATUS_MALFORMED means that bytes are wrong or missing. Only that condemns a
 * record. */
static enum status read_bytes(const struct segment_file *file, void *bytes, size_t len,
                              uint64_t offset, struct error *err)
{
    switch (disk_read(file->fd, bytes, len, offset)) {
    case DISK_READ_OK:
        return STATUS_OK;
    case DISK_READ_SHORT:
        return error_set(err, STATUS_MALFORMED, "a record is cut off");
    default:
        error_from_errno(err, "cannot read");
        return STATUS_SYSTEM;
    }
}

static enum status read_header(const struct segment_file *file, uint64_t offset,
                               struct segment_header *header, struct error *err)
{
    uint8_t bytes[SEGMENT_HEADER_LEN];
    enum status status = read_bytes(file, bytes, sizeof bytes, offset, err);

    if (status == STATUS_OK && (!segment_read_header(bytes, file->salt, offset, header) ||
                                header->metadata_len > DISK_MAX_METADATA)) {
        return error_set(err, STATUS_MALFORMED, "a record's header is damaged");
    }
    return status;
}

/* Reads `len` bytes in place of what the buffer holds, and extends the checksum by them. */
static enum status read_part(const struct segment_file *file, uint64_t offset, size_t len,
                             struct buffer *out, uint32_t *checksum, struct error *err)
{
    out->len = 0;
    if (len > 0 && buffer_reserve(out, len) == NULL) {
        return buffer_check(out, err);
    }
    enum status status = read_bytes(file, out->data, len, offset, err);

    if (status == STATUS_OK) {
        out->len = len;
        *checksum = segment_checksum(*checksum, buffer_slice(out));
    }
    return status;
}

/* Checks a record, reading its body `step` bytes at a time. `body` is left with the last of them.
 */
static enum status read_record(const struct segment_file *file, uint64_t offset,
                               const struct segment_header *header, struct buffer *metadata,
                               struct buffer *body, size_t step, struct error *err)
{
    uint32_t checksum = 0;

    offset += SEGMENT_HEADER_LEN;
    enum status status = read_part(file, offset, header->metadata_len, metadata, &checksum, err);

    offset += header->metadata_len;
    for (uint64_t done = 0; status == STATUS_OK && done < header->body_len; done += body->len) {
        status = read_part(file, offset + done, MIN(step, header->body_len - done), body, &checksum,
                           err);
    }
    if (status == STATUS_OK && checksum != header->checksum) {
        return error_set(err, STATUS_MALFORMED, "a record fails its checksum");
    }
    return status;
}

enum status segment_file_read(const struct segment_file *file, uint64_t offset, struct buffer *body,
                              struct error *err)
{
    struct segment_header header;
    enum status status = read_header(file, offset, &header, err);

    if (status != STATUS_OK) {
        return status;
    }
    SCOPED_BUFFER(metadata, SIZE_MAX, NULL);
    return read_record(file, offset, &header, &metadata, body, SIZE_MAX, err);
}

/* Makes one released record of those from `begin` to `end`, and frees the blocks of its body. The
 * new header is synced first, since a hole takes the headers that led past it. */
static uint64_t punch_hole(const struct segment_file *file, uint64_t begin, uint64_t end)
{
    uint64_t first = (begin + SEGMENT_HEADER_LEN + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
    uint64_t last = end / BLOCK_SIZE * BLOCK_SIZE;
    uint8_t header[SEGMENT_HEADER_LEN];

    if (first >= last) {
        return 0;
    }
    segment_write_gap_header(header, file->salt, begin, end - begin - SEGMENT_HEADER_LEN);
    return disk_write(file->fd, slice_of(header, sizeof header), begin) &&
                   disk_sync_file(file->fd) && disk_punch_hole(file->fd, first, last - first)
               ? last - first
               : 0;
}

void segment_file_punch_holes(struct segment_file *file)
{
    uint64_t begin = 0; /* Of the released records just before `offset`. */
    uint64_t offset = 0;
    uint64_t holes = 0;
    struct segment_header header;
    struct error ignored;

    while (offset < file->size && read_header(file, offset, &header, &ignored) == STATUS_OK) {
        uint64_t next =
            offset + SEGMENT_HEADER_LEN + header.metadata_len + MIN(header.body_len, file->size);

        if (!header.released) {
            holes += punch_hole(file, begin, offset);
            begin = next;
        }
        offset = next;
    }
    holes += punch_hole(file, begin, MIN(offset, file->size));
    file->holes = MAX(file->holes, holes);
}

struct scan {
    struct segment_file *file;
    struct disk_recovery *recovery;
    uint64_t offset;
    struct buffer metadata, chunk;
};

/* Moves on to the next intact header, or to the end of the file. */
static enum status skip_damage(struct scan *scan, struct error *err)
{
    const struct segment_file *file = scan->file;
    struct segment_header header;

    for (scan->offset++; scan->offset + SEGMENT_HEADER_LEN <= file->size;) {
        size_t len = (size_t)MIN(SCAN_CHUNK, file->size - scan->offset);

        if (read_part(file, scan->offset, len, &scan->chunk, &(uint32_t){0}, err) != STATUS_OK) {
            return err->status;
        }
        size_t at = segment_find_marker(buffer_slice(&scan->chunk));
        if (at == len) {
            scan->offset += len - (SEGMENT_HEADER_LEN - 1);
            continue;
        }
        scan->offset += at;
        enum status status = read_header(file, scan->offset, &header, err);
        if (status != STATUS_MALFORMED) {
            return status;
        }
        scan->offset++;
    }
    scan->offset = file->size;
    return STATUS_OK;
}

static enum status recover_record(struct scan *scan, const struct segment_header *header,
                                  struct error *err)
{
    struct disk_recovery *recovery = scan->recovery;
    enum status status = read_record(scan->file, scan->offset, header, &scan->metadata,
                                     &scan->chunk, SCAN_CHUNK, err);

    if (status == STATUS_MALFORMED) {
        recovery->damaged++;
        segment_file_mark_released(scan->file, scan->offset);
        return STATUS_OK;
    }
    if (status != STATUS_OK) {
        return status;
    }
    scan->file->wanted++;
    return recovery->found(recovery->context, position_at(scan->file, scan->offset),
                           buffer_slice(&scan->metadata), (size_t)header->body_len, err);
}

static enum status scan_next(struct scan *scan, struct error *err)
{
    struct segment_header header;
    enum status status = read_header(scan->file, scan->offset, &header, err);

    if (status == STATUS_MALFORMED) {
        scan->recovery->damaged++;
        return skip_damage(scan, err);
    }
    if (status != STATUS_OK) {
        return status;
    }
    if (header.version != SEGMENT_VERSION_PLAIN && header.version != SEGMENT_VERSION_TENANT) {
        return error_set(err, STATUS_UNSUPPORTED, "it has format version %d, from a later release",
                         header.version);
    }
    if (!header.released) {
        status = recover_record(scan, &header, err);
    }
    scan->offset +=
        SEGMENT_HEADER_LEN + header.metadata_len + MIN(header.body_len, scan->file->size);
    return status;
}

enum status segment_file_scan(struct segment_file *file, struct disk_recovery *recovery,
                              struct error *err)
{
    struct scan scan = {.file = file, .recovery = recovery};
    enum status status = STATUS_OK;

    buffer_init(&scan.metadata, SIZE_MAX, NULL);
    buffer_init(&scan.chunk, SIZE_MAX, NULL);
    while (status == STATUS_OK && scan.offset < file->size) {
        status = scan_next(&scan, err);
    }
    buffer_deinit(&scan.metadata);
    buffer_deinit(&scan.chunk);
    return status;
}
