/* Prints the output of commands. Results go to standard output, and errors, warnings and progress
 * to standard error. Only the main thread may use it. */
#ifndef CLI_TERMINAL_H
#define CLI_TERMINAL_H

#include "base/buffer.h"
#include "profile/changes.h"
#include "profile/findings.h"

/* Occupies a standard descriptor that is closed, so that no socket or queue file gets its number,
 * and with it the log. Using it still fails. */
void terminal_open(void);

/* Flushes standard output, and fails with the cause if anything printed there was lost. */
MUST_CHECK enum status terminal_close(struct error *err);

PRINTF_LIKE(1, 2) void print_format(const char *format, ...);
/* One line's worth of a peer's text, with control characters escaped. */
void print_text(struct slice text);

enum style { STYLE_PLAIN = 0, STYLE_BOLD = 1, STYLE_RED = 31, STYLE_GREEN = 32, STYLE_YELLOW = 33 };

/* Sets the colour, if standard output is a terminal and NO_COLOR is not set. */
void print_style(enum style style);

/* Each writes one line to standard error, with control characters escaped: "Error: ...",
 * "Warning: ..." and "profrelay: PATH: MESSAGE". */
PRINTF_LIKE(1, 2) void print_error_line(const char *format, ...);
PRINTF_LIKE(1, 2) void print_warning_line(const char *format, ...);
void print_file_error(const char *path, const struct error *err);

/* Prints a buffer and a line break, unless the buffer has failed. Frees it in any case. */
MUST_CHECK enum status print_buffer_line(struct buffer *line, struct error *err);

/* A line on standard error for each broken rule whose repair a user would want to know of. `path`
 * starts each line, and may be NULL. */
void print_repairs(const char *path, const struct findings *findings);

/* A line on standard error for each kind of change. */
void print_changes(const struct changes *changes);

/* On a terminal, and for more than one file, shows a line of progress until more is printed. */
void print_progress(uint32_t done, uint32_t total, const char *path);

#endif
