#include "pipeline/disk/disk_log.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/list.h"
#include "pipeline/disk/progress_file.h"
#include "pipeline/disk/segment_file.h"
#include "pipeline/disk/syscalls.h"
#include "telemetry/clock.h"

/* A segment is freed only as a whole, so `max_size` must have room for several. */
#define MAX_SEGMENT_SIZE (16 * MIB)

enum { SEGMENTS_PER_CAP = 8 };

struct segment {
    struct list link;
    struct segment_file file;
    bool is_punched; /* No record has been released since its holes were made. */
};

struct disk_log {
    char path[PATH_MAX];
    unsigned mode;
    int directory; /* It holds the lock; -1 until then. */
    uint64_t max_bytes, bytes;
    struct list segments; /* Oldest first. */
    uint64_t next_number;
    /* The segment that gets new records. This process made it, so it has no torn end. */
    struct segment *writing;
    uint64_t synced_size, unsynced_records;
    bool directory_unsynced;
    struct segment *reading; /* The only other segment that may be open. */
};

#define SEGMENT_OF(member) CONTAINER_OF(member, struct segment, link)

static void close_segment(struct disk_log *log, struct segment *segment)
{
    if (segment != NULL && segment->file.fd >= 0) {
        disk_close(segment->file.fd);
        segment->file.fd = -1;
        log->reading = log->reading == segment ? NULL : log->reading;
        log->writing = log->writing == segment ? NULL : log->writing;
    }
}

static void remove_if_done(struct disk_log *log, struct segment *segment)
{
    char name[SEGMENT_NAME_SIZE];

    if (segment->file.wanted == 0) {
        close_segment(log, segment);
        disk_remove(log->directory, segment_file_name(&segment->file, name));
        log->bytes -= segment->file.size - segment->file.holes;
        list_remove(&segment->link);
        free(segment);
    }
}

static struct segment *find_segment(const struct disk_log *log, struct disk_position position)
{
    LIST_FOR_EACH (member, &log->segments) {
        const struct segment_file *file = &SEGMENT_OF(member)->file;

        if (file->number == position.number && file->salt == position.salt) {
            return SEGMENT_OF(member);
        }
    }
    return NULL;
}

static bool open_segment(struct disk_log *log, struct segment *segment)
{
    char name[SEGMENT_NAME_SIZE];

    if (segment->file.fd < 0) {
        close_segment(log, log->reading);
        segment->file.fd =
            disk_open(log->directory, segment_file_name(&segment->file, name), DISK_EXISTING);
        log->reading = segment->file.fd >= 0 ? segment : NULL;
    }
    return segment->file.fd >= 0;
}

static struct segment *add_segment(struct disk_log *log, uint64_t number, uint64_t salt)
{
    struct segment *segment = malloc(sizeof *segment);

    if (segment != NULL) {
        segment->file = (struct segment_file){.number = number, .salt = salt, .fd = -1};
        segment->is_punched = false;
        list_append(&log->segments, &segment->link);
        log->next_number = number + 1;
    }
    return segment;
}

static enum status recover_segment(struct disk_log *log, const char *name,
                                   struct disk_recovery *recovery, struct error *err)
{
    struct segment_file named;
    struct file_facts facts;

    if (!segment_file_parse_name(name, &named)) {
        return STATUS_OK;
    }
    struct segment *segment = add_segment(log, named.number, named.salt);
    if (segment == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (!open_segment(log, segment) || !disk_stat(segment->file.fd, &facts)) {
        return error_from_errno(err, "cannot open %s", name);
    }
    segment->file.size = facts.size;
    log->bytes += segment->file.size;
    if (segment_file_scan(&segment->file, recovery, err) != STATUS_OK) {
        return error_prefix(err, "%s", name);
    }
    remove_if_done(log, segment);
    return STATUS_OK;
}

static enum status recover_segments(struct disk_log *log, struct disk_recovery *recovery,
                                    struct error *err)
{
    struct file_names names = {0};
    enum status status = STATUS_OK;
    SCOPED_ARENA(arena, SIZE_MAX, NULL);

    if (!disk_list(log->directory, &arena, &names)) {
        status = error_from_errno(err, "cannot list it");
    }
    for (uint32_t i = 0; status == STATUS_OK && i < names.len; i++) {
        status = recover_segment(log, names.at[i], recovery, err);
    }
    return status;
}

static enum status recover(struct disk_log *log, const struct storage_options *storage,
                           const char *name, struct disk_recovery *recovery, struct error *err)
{
    if (snprintf(log->path, sizeof log->path, "%s/%s", storage->directory, name) >= PATH_MAX) {
        return error_set(err, STATUS_INVALID, "the path is too long");
    }
    if (disk_lock_directory(log->path, log->mode, storage->lock_timeout, &log->directory, err) !=
        STATUS_OK) {
        return err->status;
    }
    if (recovery->progress != NULL &&
        progress_file_read(log->directory, recovery->progress, err) != STATUS_OK) {
        return err->status;
    }
    return recover_segments(log, recovery, err);
}

enum status disk_log_open(const struct storage_options *storage, const char *name,
                          struct disk_recovery *recovery, struct disk_log **log, struct error *err)
{
    struct disk_log *opened = malloc(sizeof *opened);

    if (opened == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    *opened =
        (struct disk_log){.mode = storage->mode, .directory = -1, .max_bytes = storage->max_bytes};
    list_init(&opened->segments);
    if (recover(opened, storage, name, recovery, err) != STATUS_OK) {
        disk_log_close(opened);
        return error_prefix(err, "disk queue %s/%s", storage->directory, name);
    }
    *log = opened;
    return STATUS_OK;
}

void disk_log_close(struct disk_log *log)
{
    if (log == NULL) {
        return;
    }
    if (log->writing != NULL) {
        remove_if_done(log, log->writing);
    }
    for (struct list *member; (member = list_pop(&log->segments)) != NULL;) {
        close_segment(log, SEGMENT_OF(member));
        free(SEGMENT_OF(member));
    }
    if (log->directory >= 0) {
        disk_close(log->directory);
    }
    free(log);
}

void disk_log_set_max_bytes(struct disk_log *log, uint64_t max_bytes)
{
    log->max_bytes = max_bytes;
}

static void end_writing(struct disk_log *log)
{
    struct segment *segment = log->writing;

    if (segment != NULL) {
        close_segment(log, segment);
        log->writing = NULL;
        remove_if_done(log, segment);
    }
}

static enum status create_file(struct disk_log *log, struct segment_file *file, struct error *err)
{
    char name[SEGMENT_NAME_SIZE];

    file->fd = disk_open(log->directory, segment_file_name(file, name), DISK_CREATE_EMPTY);
    if (file->fd < 0 && errno == ENOENT) {
        int deleted = log->directory;

        if (disk_lock_directory(log->path, log->mode, 0, &log->directory, err) != STATUS_OK) {
            return error_prefix(err, "its folder has been deleted");
        }
        disk_close(deleted);
        log_warn(NULL, "The disk queue's folder was deleted, and has been made again.",
                 LOG_STRING("path", log->path));
        file->fd = disk_open(log->directory, name, DISK_CREATE_EMPTY);
    }
    return file->fd >= 0 ? STATUS_OK : error_from_errno(err, "cannot create a segment");
}

static enum status begin_segment(struct disk_log *log, struct error *err)
{
    uint64_t salt;

    random_fill(&salt, sizeof salt);
    struct segment *segment = add_segment(log, log->next_number, salt);
    if (segment == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (create_file(log, &segment->file, err) != STATUS_OK) {
        remove_if_done(log, segment);
        return err->status = STATUS_UNAVAILABLE;
    }
    log->writing = segment;
    log->synced_size = 0;
    log->directory_unsynced = true;
    return STATUS_OK;
}

/* A few records of a tenant that is paused for long would keep every segment, and so fill the log.
 * The oldest segment is left alone, since it is the next to go when records leave in order. */
static void punch_holes(struct disk_log *log, uint64_t needed)
{
    LIST_FOR_EACH (member, &log->segments) {
        struct segment *segment = SEGMENT_OF(member);

        if (log->bytes + needed > log->max_bytes && member != log->segments.next &&
            segment != log->writing && !segment->is_punched && open_segment(log, segment)) {
            log->bytes += segment->file.holes;
            segment_file_punch_holes(&segment->file);
            log->bytes -= segment->file.holes;
            segment->is_punched = true;
        }
    }
}

/* Begins a new segment only between syncs, so that each sync has one file to answer for. */
static enum status choose_segment(struct disk_log *log, uint64_t needed, struct error *err)
{
    uint64_t full = MIN(MAX_SEGMENT_SIZE, log->max_bytes / SEGMENTS_PER_CAP);

    if (log->writing != NULL && log->unsynced_records == 0 &&
        (log->writing->file.size >= full || log->bytes + needed > log->max_bytes ||
         segment_file_is_removed(&log->writing->file))) {
        end_writing(log);
    }
    if (log->bytes + needed > log->max_bytes) {
        punch_holes(log, needed);
    }
    if (log->bytes + needed > log->max_bytes) {
        return error_set(err, STATUS_UNAVAILABLE,
                         "it has reached its max_size of %" PRIu64 " bytes", log->max_bytes);
    }
    return log->writing != NULL ? STATUS_OK : begin_segment(log, err);
}

enum status disk_log_append(struct disk_log *log, enum segment_version version,
                            struct slice metadata, struct slice body,
                            struct disk_position *position, struct error *err)
{
    uint64_t needed = segment_record_size(metadata, body);

    if (needed > log->max_bytes) {
        return error_set(err, STATUS_TOO_LARGE, "%" PRIu64 " bytes are more than its max_size",
                         needed);
    }
    enum status status = choose_segment(log, needed, err);
    if (status != STATUS_OK) {
        return status;
    }
    if (!segment_file_append(&log->writing->file, version, metadata, body, position)) {
        error_from_errno(err, "cannot write");
        if (log->unsynced_records == 0) {
            end_writing(log);
        }
        return err->status = STATUS_UNAVAILABLE;
    }
    log->bytes += needed;
    log->unsynced_records++;
    return STATUS_OK;
}

/* After a failed sync the segment is given up: a second sync could succeed with the data lost. */
enum status disk_log_sync(struct disk_log *log, struct error *err)
{
    struct segment *segment = log->writing;
    uint64_t records = log->unsynced_records;

    log->unsynced_records = 0;
    if (records == 0) {
        return STATUS_OK;
    }
    if (disk_sync_file(segment->file.fd) &&
        (!log->directory_unsynced || disk_sync_directory(log->directory))) {
        log->synced_size = segment->file.size;
        log->directory_unsynced = false;
        return STATUS_OK;
    }
    error_from_errno(err, "cannot sync");
    segment_file_cut_back(&segment->file, log->synced_size);
    segment->file.wanted -= records;
    end_writing(log);
    return err->status = STATUS_UNAVAILABLE;
}

enum status disk_log_read(struct disk_log *log, struct disk_position position, struct buffer *body,
                          struct error *err)
{
    struct segment *segment = find_segment(log, position);

    if (segment != NULL && open_segment(log, segment)) {
        return segment_file_read(&segment->file, position.offset, body, err);
    }
    return segment == NULL || errno == ENOENT
               ? error_set(err, STATUS_MALFORMED, "a record's segment is gone")
               : error_from_errno(err, "cannot open a segment");
}

/* The segment that is being written stays, even if it is empty: making one costs two syncs. */
void disk_log_release(struct disk_log *log, struct disk_position position)
{
    struct segment *segment = find_segment(log, position);

    if (segment == NULL) {
        return;
    }
    if (--segment->file.wanted == 0 && segment != log->writing) {
        remove_if_done(log, segment);
    } else if (open_segment(log, segment)) {
        segment_file_mark_released(&segment->file, position.offset);
        segment->is_punched = false;
    }
}

enum status disk_log_save_progress(struct disk_log *log, struct slice progress, bool sync,
                                   struct error *err)
{
    return progress_file_write(log->directory, progress, sync, err);
}
