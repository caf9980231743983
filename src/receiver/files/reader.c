#include "receiver/files/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/hash.h"
#include "codec/jfr/header.h"
#include "os/file.h"
#include "receiver/files/file_time.h"

static bool is_unchanged_and_closed(int fd, struct stamp stamp, struct file_status *file)
{
    return file_status_of_fd(fd, file) && stamp_equal(file->stamp, stamp) && !file_has_writer(fd);
}

static enum status being_written(struct error *err)
{
    return error_set(err, STATUS_UNAVAILABLE, "it is being written");
}

static enum status open_capture(struct reader *reader, struct error *err)
{
    capture_close(&reader->capture);
    reader->progress = (struct progress){0};
    return capture_open(&reader->capture, buffer_slice(&reader->bytes),
                        reader->options.decoding.format, reader->options.limit,
                        reader->options.meter, err);
}

/* A recording is read while it is written only if a further chunk has begun. One that looks whole
 * waits as any file does, since it may be a copy that was given its full size first. */
static enum status open_recording(struct reader *reader, bool is_at_rest, struct error *err)
{
    struct recording *recording = &reader->recording;

    reader->capture.format = &jfr_format;
    reader->capture.jfr_settings = &recording->earlier;
    if (recording_open(recording, reader->options.chunk_limit, reader->options.meter, err) !=
        STATUS_OK) {
        return err->status;
    }
    if (!is_at_rest) {
        reader->ending = ENDING_GROWS;
        return recording->rest.status == STATUS_UNAVAILABLE ? STATUS_OK : being_written(err);
    }
    reader->ending = recording->rest.status == STATUS_OK ? ENDING_COMPLETE : ENDING_CUT_OFF;
    return recording->chunks.len > 0
               ? STATUS_OK
               : error_set(err, STATUS_MALFORMED, "%s", recording->rest.message);
}

static bool may_be_recording(const struct reader *reader)
{
    const struct format_type *stated = reader->options.decoding.format;

    return stated == NULL || stated == &jfr_format;
}

static enum status read_whole(struct reader *reader, int fd, struct stamp stamp, struct error *err)
{
    struct file_status file;
    enum status status = file_read_fd(fd, &reader->bytes, err);

    if (!is_unchanged_and_closed(fd, stamp, &file)) {
        return being_written(err);
    }
    if (status != STATUS_OK || open_capture(reader, err) != STATUS_OK) {
        return err->status;
    }
    struct slice inflated = reader->capture.rest;

    if (!may_be_recording(reader) || !jfr_has_magic(inflated)) {
        return STATUS_OK;
    }
    reader->recording = (struct recording){.fd = -1, .inflated = inflated, .size = inflated.len};
    reader->capture.rest.len = 0;
    return open_recording(reader, true, err);
}

/* -1 after an error. */
static int open_path(struct reader *reader, const char *path, struct reader_options options,
                     struct error *err)
{
    /* The path may have become a link or a pipe since it was listed. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

    if (fd < 0 && errno == ENOENT) {
        error_format(err, STATUS_UNAVAILABLE, "it is gone");
    } else if (fd < 0) {
        error_from_errno(err, "cannot open it");
    }
    *reader = (struct reader){.options = options};
    buffer_init(&reader->bytes, options.limit, options.meter);
    return fd;
}

enum status reader_open(struct reader *reader, struct listed_file file,
                        struct reader_options options, struct error *err)
{
    int fd = open_path(reader, file.path, options, err);
    struct file_status now = {0};

    if (fd < 0) {
        return err->status;
    }
    bool is_at_rest = is_unchanged_and_closed(fd, file.stamp, &now) && options.is_settled;

    /* Writing leaves the time of access alone. But a new file has both times alike too, and only
     * its birth tells it from the file that had its inode. */
    reader->only_touched = now.accessed == file.stamp.modified && file.stamp.born != 0;
    if (now.stamp.size > 0 && may_be_recording(reader) && recording_detect(fd)) {
        reader->recording = (struct recording){.fd = fd, .size = now.stamp.size};
        return open_recording(reader, is_at_rest, err);
    }
    enum status status = is_at_rest ? read_whole(reader, fd, file.stamp, err) : being_written(err);

    close(fd);
    return status;
}

enum status reader_open_as_it_is(struct reader *reader, const char *path,
                                 struct reader_options options, struct error *err)
{
    SCOPED_FD(fd, open_path(reader, path, options, err));

    if (fd < 0 || file_read_fd(fd, &reader->bytes, err) != STATUS_OK) {
        return err->status;
    }
    return open_capture(reader, err);
}

enum status reader_rewind(struct reader *reader, struct error *err)
{
    reader->new_lines = slice_of(NULL, 0);
    return reader->capture.count > 0 ? open_capture(reader, err) : STATUS_OK;
}

static struct progress progress_after(struct progress before, struct slice request)
{
    struct progress after = {.requests = before.requests + 1, .length = request.len};
    uint8_t chain[2][sizeof after.hash];

    memcpy(chain[0], before.hash, sizeof chain[0]);
    hash_stable_128(request, chain[1]);
    hash_stable_128(slice_of(chain, sizeof chain), after.hash);
    return after;
}

static bool has_hash(struct progress progress, const uint8_t *hash)
{
    return memcmp(progress.hash, hash, sizeof progress.hash) == 0;
}

/* Whether the file is folded stacks that start with the whole lines of `sent`. */
static bool find_new_lines(struct reader *reader, struct progress sent)
{
    struct slice rest = reader->capture.request;
    struct slice old;

    if (reader->capture.format != &folded_format || reader->capture.prefixed ||
        sent.requests != 1 || !slice_take(&rest, sent.length, &old)) {
        return false;
    }
    bool between_lines = slice_ends_with(old, "\n") || slice_starts_with(rest, "\n") ||
                         slice_starts_with(rest, "\r\n");
    if (!between_lines || !has_hash(progress_after((struct progress){0}, old), sent.hash)) {
        return false;
    }
    reader->new_lines = slice_trim(rest).len > 0 ? rest : slice_of(NULL, 0);
    return true;
}

enum status reader_pass_over(struct reader *reader, struct progress sent, bool *found,
                             struct error *err)
{
    struct error problem;

    reader->new_lines = slice_of(NULL, 0);
    if (reader->capture.count > sent.requests && reader_rewind(reader, err) != STATUS_OK) {
        return err->status;
    }
    while (reader->progress.requests < sent.requests && reader_has_next(reader)) {
        if (reader_next(reader, &problem) == STATUS_NO_MEMORY) {
            *err = problem;
            return err->status;
        }
    }
    *found = reader->progress.requests == sent.requests &&
             (has_hash(reader->progress, sent.hash) || find_new_lines(reader, sent));
    return STATUS_OK;
}

enum status reader_has_time(const struct reader *reader, bool *has_time, struct error *err)
{
    struct decode_options decoding = reader->options.decoding;
    struct findings findings = {0};
    struct profiles profiles;
    struct error problem;

    decoding.format = reader->capture.format;
    /* Times of a monotonic clock tell two recordings apart too, wherever they are anchored. */
    decoding.end_time = INT64_MAX;
    SCOPED_ARENA(arena, SIZE_MAX, reader->options.meter);
    enum status status =
        profiles_read(reader->capture.request, &decoding, &arena, &profiles, &findings, &problem);
    *has_time = status != STATUS_OK || profiles_have_times(&profiles);
    return status == STATUS_NO_MEMORY ? error_memory(err, status) : STATUS_OK;
}

void reader_skip_sent_chunks(struct reader *reader)
{
    struct recording *recording = &reader->recording;

    while (recording->next < recording->chunks.len &&
           recording->chunks.at[recording->next].is_sent) {
        recording->next++;
    }
    if (recording->next > 0) {
        reader->progress =
            (struct progress){.requests = recording->next, .length = PROGRESS_IN_CHUNKS};
        memcpy(reader->progress.hash, recording->chunks.at[recording->next - 1].hash,
               sizeof reader->progress.hash);
    }
}

enum status reader_next(struct reader *reader, struct error *err)
{
    if (reader_has_recording(reader)) {
        enum status status = recording_next(&reader->recording, err);

        reader->request = buffer_slice(&reader->recording.chunk);
        reader_skip_sent_chunks(reader);
        return status;
    }
    if (reader->new_lines.len > 0) {
        reader->request = reader->new_lines;
        reader->new_lines = slice_of(NULL, 0);
        return STATUS_OK;
    }
    if (capture_next(&reader->capture, err) != STATUS_OK) {
        return capture_blame(&reader->capture, err);
    }
    reader->request = reader->capture.request;
    reader->progress = progress_after(reader->progress, reader->request);
    return STATUS_OK;
}

void reader_release_request(struct reader *reader)
{
    if (reader_has_next(reader)) {
        buffer_deinit(&reader->recording.chunk);
    } else {
        reader_close(reader);
    }
}

void reader_close(struct reader *reader)
{
    recording_close(&reader->recording);
    capture_close(&reader->capture);
    buffer_deinit(&reader->bytes);
    *reader = (struct reader){.progress = reader->progress, .ending = reader->ending};
}
