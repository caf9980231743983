#include "receiver/files/state_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "telemetry/clock.h"

#define HEADER_1 "profrelay files 1\n"
#define HEADER_2 "profrelay files 2\nfor "
#define MAX_STATE_SIZE (1024 * MIB)
#define MAX_OWNER_SIZE (16 * KIB)
#define RESERVED_SIZE (256 * KIB) /* About a thousand lines. */
#define REWRITE_RETRY (10 * SECOND)

enum { SPARE_LINES = 1000, MAX_LINE_WITHOUT_KEY = 200 };

static bool errno_is_full_volume(void)
{
    return errno == ENOSPC || errno == EDQUOT;
}

static const char *folder_of(const struct state_file *state, char folder[PATH_MAX])
{
    slice_to_string(slice_from_string(state->path), folder, PATH_MAX);
    return dirname(folder);
}

static enum status take_lock(struct state_file *state, struct error *err)
{
    char path[PATH_MAX + sizeof ".lock"];

    if (folder_create(folder_of(state, path), state->folder_mode, err) != STATUS_OK) {
        return err->status;
    }
    snprintf(path, sizeof path, "%s.lock", state->path);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0640);
    if (fd < 0) {
        return error_from_errno(err, "cannot create %s", path);
    }
    if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        file_close(&fd);
        return errno == EWOULDBLOCK
                   ? error_set(err, STATUS_UNAVAILABLE, "another process is using %s", state->path)
                   : error_from_errno(err, "cannot lock %s", path);
    }
    state->lock = fd;
    return STATUS_OK;
}

enum status state_file_open(struct state_file *state, const char *path, unsigned folder_mode,
                            struct error *err)
{
    if (strlen(path) >= PATH_MAX) {
        return error_set(err, STATUS_INVALID, "the path of the state directory is too long");
    }
    *state = (struct state_file){.path = strdup(path), .folder_mode = folder_mode, .lock = -1};
    if (state->path == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    enum status status = take_lock(state, err);
    if (status == STATUS_OK || (status == STATUS_SYSTEM && errno_is_full_volume())) {
        return STATUS_OK;
    }
    state_file_close(state);
    return status;
}

void state_file_close(struct state_file *state)
{
    file_close(&state->lock);
    free(state->path);
    free(state->owner);
    *state = STATE_FILE_NONE;
}

static void format_line(struct buffer *out, struct slice key, const struct sent_version *sent)
{
    char hash[2 * sizeof sent->progress.hash + 1];
    char name[2 * RECORD_MAX_KEY + 1];

    hex_encode(slice_of(sent->progress.hash, sizeof sent->progress.hash), hash);
    hex_encode(slice_head(key, RECORD_MAX_KEY), name);
    buffer_printf(out, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %d %" PRIu64 " %s %s",
                  sent->stamp.inode, sent->stamp.size, sent->stamp.modified, sent->complete,
                  sent->progress.requests, hash, name);
    buffer_printf(out, " %" PRIu64 " %" PRIu64 " %" PRIu64 " %d\n", sent->stamp.born,
                  sent->stamp.changed, sent->progress.length, sent->has_refusals);
}

static bool take_number(struct slice *line, uint64_t *number)
{
    struct slice field;

    return slice_next_field(line, ' ', &field) && slice_to_u64(field, number);
}

static bool take_flag(struct slice *line, bool *flag)
{
    uint64_t number = 0;
    bool taken = take_number(line, &number);

    *flag = number != 0;
    return taken;
}

/* Leaves the key in hex. */
static bool parse_line(struct slice line, struct sent_version *sent, struct slice *key)
{
    struct progress *progress = &sent->progress;
    struct stamp *stamp = &sent->stamp;
    struct slice hash;

    *sent = (struct sent_version){0};
    if (!take_number(&line, &stamp->inode) || !take_number(&line, &stamp->size) ||
        !take_number(&line, &stamp->modified) || !take_flag(&line, &sent->complete) ||
        !take_number(&line, &progress->requests) || !slice_next_field(&line, ' ', &hash) ||
        !hex_decode(hash, progress->hash, sizeof progress->hash) ||
        !slice_next_field(&line, ' ', key)) {
        return false;
    }
    if (line.len == 0) {
        progress->length = stamp->size; /* It counts only for folded stacks, which fill a file. */
        return true;
    }
    return take_number(&line, &stamp->born) && take_number(&line, &stamp->changed) &&
           take_number(&line, &progress->length) && take_flag(&line, &sent->has_refusals);
}

/* A damaged line costs only itself: its file is sent again. False if memory is short. */
static bool load_line(struct map *records, struct slice line)
{
    uint8_t key[RECORD_MAX_KEY];
    struct sent_version sent;
    struct slice hex;

    if (!parse_line(line, &sent, &hex) || hex.len / 2 > sizeof key ||
        !hex_decode(hex, key, hex.len / 2)) {
        return true;
    }
    struct file_record *record = map_put(records, slice_of(key, hex.len / 2));
    if (record == NULL) {
        return false;
    }
    int64_t now = clock_steady();
    *record = (struct file_record){
        .sent = sent, .listed = sent.stamp, .changed_at = now, .listed_at = now};
    if (!record_has_sent(record)) {
        map_remove(records, record);
    }
    return true;
}

static enum status load_text(struct state_file *state, struct map *records, struct slice text,
                             struct error *err)
{
    if (!slice_starts_with(text, HEADER_1) && !slice_starts_with(text, HEADER_2)) {
        return error_set(err, STATUS_MALFORMED,
                         "this version did not write it; remove it to send all files again");
    }
    state->ends_in_line = slice_ends_with(text, "\n");
    for (struct slice line; slice_cut(text, '\n', &line, &text); state->lines++) {
        if (!load_line(records, line)) {
            return error_memory(err, STATUS_NO_MEMORY);
        }
    }
    return STATUS_OK;
}

enum status state_file_load(struct state_file *state, struct map *records, struct error *err)
{
    if (state->path == NULL || (access(state->path, F_OK) != 0 && errno == ENOENT)) {
        return STATUS_OK;
    }
    SCOPED_BUFFER(text, MAX_STATE_SIZE, NULL);
    bool loaded = file_read(state->path, &text, err) == STATUS_OK &&
                  load_text(state, records, buffer_slice(&text), err) == STATUS_OK;
    return loaded ? STATUS_OK : error_prefix(err, "state file %s", state->path);
}

struct slice state_file_read_owner(const char *path, struct arena *arena)
{
    uint8_t start[MAX_OWNER_SIZE];
    struct slice text = file_read_start(AT_FDCWD, path, start, sizeof start);

    return arena_copy(arena,
                      slice_strip_prefix(&text, HEADER_2) ? slice_before(text, '\n') : SLICE(""));
}

void state_file_set_owner(struct state_file *state, const char *owner)
{
    char *copy = strdup(owner);

    if (copy != NULL) {
        free(state->owner);
        state->owner = copy;
    }
    state->stale = true;
}

/* The lines that follow are only as durable as the new file's name. */
static enum status sync_folder(const struct state_file *state, struct error *err)
{
    char folder[PATH_MAX];
    SCOPED_FD(fd, open(folder_of(state, folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    return fd >= 0 && fsync(fd) == 0 ? STATUS_OK
                                     : error_from_errno(err, "cannot sync its directory");
}

static enum status rewrite(struct state_file *state, const struct map *records, struct error *err)
{
    SCOPED_BUFFER(text, MAX_STATE_SIZE, NULL);
    size_t lines = 0;

    buffer_printf(&text, HEADER_2 "%s\n", state->owner != NULL ? state->owner : "");
    for (const struct file_record *record = map_next(records, NULL); record != NULL;
         record = map_next(records, record)) {
        if (record_has_sent(record)) {
            format_line(&text, map_key(records, record), &record->sent);
            lines++;
        }
    }
    bool written = buffer_check(&text, err) == STATUS_OK &&
                   file_replace(state->path, buffer_slice(&text), err) == STATUS_OK &&
                   sync_folder(state, err) == STATUS_OK;
    if (!written) {
        return err->status;
    }
    state->lines = lines;
    state->stale = false;
    state->ends_in_line = true;
    state_file_reserve(state, "");
    return STATUS_OK;
}

static enum status append_text(struct state_file *state, struct slice text, struct error *err)
{
    SCOPED_FD(fd, open(state->path, O_WRONLY | O_APPEND | O_CLOEXEC));

    if (fd < 0) {
        return error_from_errno(err, "cannot open it");
    }
    enum status status = file_write_synced(fd, text, err);
    state->ends_in_line = status == STATUS_OK;
    return status;
}

/* Visits `only`, or if that is NULL every record. */
static struct file_record *next_record(const struct map *records, struct file_record *only,
                                       const struct file_record *previous)
{
    if (only == NULL) {
        return map_next(records, previous);
    }
    return previous == NULL ? only : NULL;
}

static enum status append(struct state_file *state, const struct map *records,
                          struct file_record *only, struct error *err)
{
    SCOPED_BUFFER(text, MAX_STATE_SIZE, NULL);
    size_t lines = 0;

    /* The mark keeps the start of a torn line from passing for a whole one. */
    buffer_append_string(&text, state->ends_in_line ? "" : "!\n");
    for (const struct file_record *record = NULL;
         (record = next_record(records, only, record)) != NULL;) {
        if (record->unsaved) {
            format_line(&text, map_key(records, record), &record->sent);
            lines++;
        }
    }
    bool written = buffer_check(&text, err) == STATUS_OK &&
                   (lines == 0 || append_text(state, buffer_slice(&text), err) == STATUS_OK);
    state->lines += written ? lines : 0;
    return written ? STATUS_OK : err->status;
}

static enum status store(struct state_file *state, const struct map *records,
                         struct file_record *only, struct error *err)
{
    if (state->lock < 0 && take_lock(state, err) != STATUS_OK) {
        return err->status;
    }
    if (access(state->path, F_OK) != 0) {
        char folder[PATH_MAX];
        return folder_create(folder_of(state, folder), state->folder_mode, err) == STATUS_OK
                   ? rewrite(state, records, err)
                   : err->status;
    }
    if ((state->stale || state->lines > 2 * records->count + SPARE_LINES) &&
        clock_steady() >= state->rewrite_at) {
        if (rewrite(state, records, err) == STATUS_OK) {
            return STATUS_OK;
        }
        /* A full volume has no room for a second copy, but the reserve takes more lines. */
        state->rewrite_at = clock_steady() + REWRITE_RETRY;
    }
    return append(state, records, only, err);
}

enum status state_file_store(struct state_file *state, struct map *records,
                             struct file_record *record, struct error *err)
{
    enum status status = state->path != NULL ? store(state, records, record, err) : STATUS_OK;

    state->volume_full = status == STATUS_SYSTEM && errno_is_full_volume();
    if (status != STATUS_OK) {
        return error_prefix(err, "state file %s", state->path);
    }
    for (struct file_record *saved = NULL; (saved = next_record(records, record, saved)) != NULL;) {
        saved->unsaved = false;
    }
    return STATUS_OK;
}

bool state_file_reserve(struct state_file *state, const char *path)
{
    SCOPED_FD(fd, state->path != NULL ? open(state->path, O_WRONLY | O_CLOEXEC) : -1);

    if (fd < 0) {
        return !state->volume_full;
    }
    off_t end = lseek(fd, 0, SEEK_END);
    off_t line = MAX_LINE_WITHOUT_KEY + 2 * (off_t)strlen(path);
    bool has_room = fallocate(fd, FALLOC_FL_KEEP_SIZE, end, RESERVED_SIZE) == 0 ||
                    fallocate(fd, FALLOC_FL_KEEP_SIZE, end, line) == 0 || !errno_is_full_volume();
    return has_room && !state->volume_full;
}
