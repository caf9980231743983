#include "cli/input.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/terminal.h"
#include "codec/unreadable.h"
#include "codec/weights.h"
#include "os/file.h"
#include "profile/default_type.h"
#include "telemetry/clock.h"

bool input_options(const char *from, const char *type, struct decode_options *stated)
{
    *stated = (struct decode_options){.sample_type = slice_from_string(type)};
    if (type != NULL && !weights_type_is_valid(stated->sample_type)) {
        print_error_line("--type takes TYPE or TYPE/UNIT in at most 256 bytes, such as wall/count");
        return false;
    }
    if (from != NULL && !decode_options_from_name(from, stated)) {
        print_error_line("--from takes " FORMATS_READ);
        return false;
    }
    return true;
}

bool input_may_be_profile(const char *path)
{
    const struct format_type *format;
    uint8_t bytes[16 * KIB];
    struct stat file;
    struct error err;

    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || file.st_size == 0) {
        return false;
    }
    struct slice head = file_read_start(AT_FDCWD, path, bytes, sizeof bytes);

    return head.len == 0 || !format_sniff_text(head) ||
           format_detect(head, &format, &err) == STATUS_OK ||
           (unreadable_advice(head) != NULL && bytes[0] != '<');
}

/* A recording ended when its file was last written, or for a pipe just now. */
static uint64_t end_time_of(const char *path)
{
    struct stat file;
    int result = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &file) : stat(path, &file);
    uint64_t now = clock_wall();

    if (result != 0 || !S_ISREG(file.st_mode) || file.st_mtim.tv_sec < 0) {
        return now;
    }
    return MIN(now, (uint64_t)file.st_mtim.tv_sec * SECOND + (uint64_t)file.st_mtim.tv_nsec);
}

enum status input_open(struct input *input, const char *path, struct decode_options stated,
                       struct error *err)
{
    *input = (struct input){.path = path, .stated = stated};
    buffer_init(&input->bytes, INPUT_MAX_SIZE, NULL);
    enum status status = strcmp(path, "-") == 0 ? file_read_fd(STDIN_FILENO, &input->bytes, err)
                                                : file_read(path, &input->bytes, err);
    if (status != STATUS_OK) {
        return status;
    }
    input->stated.end_time = end_time_of(path);
    return capture_open(&input->capture, buffer_slice(&input->bytes), stated.format, INPUT_MAX_SIZE,
                        NULL, err);
}

void input_close(struct input *input)
{
    capture_close(&input->capture);
    buffer_deinit(&input->bytes);
}

enum status input_next(struct input *input, struct arena *arena, struct profiles *profiles,
                       struct findings *findings, struct error *err)
{
    struct capture *capture = &input->capture;

    if (capture_next(capture, err) != STATUS_OK) {
        return capture_blame(capture, err);
    }
    if (capture->torn > 0) {
        print_warning_line("%s: passed over %" PRIu64 " torn request(s) before request %" PRIu64,
                           input->path, capture->torn, capture->count);
    }
    struct decode_options options = input->stated;

    options.format = capture->format;
    options.jfr_settings = capture->jfr_settings;
    struct slice bytes = capture->prefixed || capture->gzip_members
                             ? arena_copy(arena, capture->request)
                             : capture->request;
    if (profiles_read(bytes, &options, arena, profiles, findings, err) != STATUS_OK) {
        return capture_blame(capture, err);
    }
    /* A file cut between its two top-level fields, or `{}`, would otherwise pass for whole. */
    if (capture->count == 1 && !capture_has_next(capture) && !capture->prefixed &&
        profiles->resources.len == 0) {
        return error_set(err, STATUS_MALFORMED,
                         "truncated, or not a profile: it has no resource_profiles");
    }
    return STATUS_OK;
}

bool input_took_type(const struct input *input, const struct profiles *profiles)
{
    struct profile_cursor chosen;
    struct error absent;

    return input->stated.sample_type.len > 0 && input->capture.format->lacks_type &&
           profiles_choose_type(profiles, weights_of_type(input->stated.sample_type).type, &chosen,
                                &absent) == STATUS_OK;
}

void input_warn_of_type(const struct input *input, const struct profiles *profiles)
{
    if (input->stated.sample_type.len > 0 && input->capture.count == 1 &&
        !input_took_type(input, profiles)) {
        struct slice types = profiles_list_types(profiles);

        print_warning_line("%s: --type has no effect, since the file says that it has " SLICE_FMT,
                           input->path, SLICE_ARG(types));
    }
}
