#include "cli/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "base/vector.h"

enum { MAX_LINE = 8192, MAX_PROGRESS_NAME = 60 };

static int output_errno; /* Of the first failure: stdio remembers only that there was one. */
static bool progress_is_shown;

void terminal_open(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0) {
            /* It gets the lowest free number, and can be neither read nor written. */
            (void)open("/", O_PATH);
        }
    }
}

static void note_output(int result)
{
    if (result < 0 && output_errno == 0) {
        output_errno = errno;
    }
}

static void clear_progress(void)
{
    if (progress_is_shown) {
        fputs("\r\033[K", stderr);
    }
    progress_is_shown = false;
}

/* Keeps the order of the two streams where they go to one place. */
static void turn_to_stderr(void)
{
    clear_progress();
    note_output(fflush(stdout));
}

enum status terminal_close(struct error *err)
{
    turn_to_stderr();
    errno = output_errno;
    return errno != 0 ? error_from_errno(err, "cannot write to standard output") : STATUS_OK;
}

void print_format(const char *format, ...)
{
    va_list args;

    clear_progress();
    va_start(args, format);
    note_output(vprintf(format, args));
    va_end(args);
}

void print_text(struct slice text)
{
    SCOPED_BUFFER(safe, SIZE_MAX, NULL);

    text_append_printable(&safe, text);
    print_format("%s", buffer_string(&safe));
}

void print_style(enum style style)
{
    const char *refused = getenv("NO_COLOR");

    if (isatty(STDOUT_FILENO) && (refused == NULL || refused[0] == '\0')) {
        print_format("\033[%dm", style);
    }
}

PRINTF_LIKE(2, 0) static void print_labelled(const char *label, const char *format, va_list args)
{
    char message[MAX_LINE];

    vsnprintf(message, sizeof message, format, args);
    SCOPED_BUFFER(safe, SIZE_MAX, NULL);

    text_append_printable(&safe, slice_from_string(message));
    turn_to_stderr();
    fprintf(stderr, "%s: %s\n", label, buffer_string(&safe));
}

void print_error_line(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_labelled("Error", format, args);
    va_end(args);
}

void print_warning_line(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_labelled("Warning", format, args);
    va_end(args);
}

void print_file_error(const char *path, const struct error *err)
{
    SCOPED_BUFFER(safe, SIZE_MAX, NULL);

    text_append_printable(&safe, slice_from_string(path));
    buffer_append_string(&safe, ": ");
    text_append_printable(&safe, slice_from_string(err->message));
    turn_to_stderr();
    fprintf(stderr, "profrelay: %s\n", buffer_string(&safe));
}

enum status print_buffer_line(struct buffer *line, struct error *err)
{
    const char *text = buffer_string(line);
    enum status status = buffer_check(line, err);

    if (status == STATUS_OK) {
        print_format("%s\n", text);
    }
    buffer_deinit(line);
    return status;
}

/* Repairs of the other "should" rules change no meaning, so they are not mentioned. */
static bool is_worth_noting(enum rule rule)
{
    return rules[rule].must || rule == RULE_REVISION_AMBIGUOUS || rule == RULE_UNKNOWN_FIELD ||
           rule == RULE_FOLDED_COUNTS || rule == RULE_JFR_CHUNK || rule == RULE_WEIGHT_FRACTION;
}

void print_repairs(const char *path, const struct findings *findings)
{
    SCOPED_BUFFER(safe, SIZE_MAX, NULL);

    text_append_printable(&safe, slice_from_string(path));
    buffer_append_string(&safe, path != NULL ? ": " : "");
    turn_to_stderr();
    for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
        uint64_t count = findings->of[rule].count;

        if (count > 0 && is_worth_noting(rule)) {
            fprintf(stderr, "%s%s %s (%" PRIu64 "): %s\n", buffer_string(&safe),
                    rules[rule].must ? "repaired" : "noted", rules[rule].id, count,
                    rules[rule].repair);
        }
    }
}

void print_changes(const struct changes *changes)
{
    turn_to_stderr();
    VECTOR_FOR_EACH (change, *changes) {
        fprintf(stderr, "%" PRIu64 " %s\n", change->count, change->kind->sentence);
    }
}

void print_progress(uint32_t done, uint32_t total, const char *path)
{
    struct slice name = slice_from_string(path);

    if (total > 1 && isatty(STDERR_FILENO)) {
        SCOPED_BUFFER(safe, SIZE_MAX, NULL);

        text_append_printable(&safe, slice_skip(name, name.len - MIN(name.len, MAX_PROGRESS_NAME)));
        turn_to_stderr();
        fprintf(stderr, "[%u/%u] %s", done + 1, total, buffer_string(&safe));
        progress_is_shown = true;
    }
}
