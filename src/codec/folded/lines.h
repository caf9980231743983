/* Takes folded text apart into lines, each of a stack and a weight. */
#ifndef CODEC_FOLDED_LINES_H
#define CODEC_FOLDED_LINES_H

#include "codec/scan.h"

struct folded_line {
    size_t number;
    struct slice processes; /* py-spy's frames `process PID:"COMMAND"` at the root, if any. */
    struct slice frames;    /* The other frames, the root first. */
    struct slice weight;    /* A decimal number of any kind. Empty if the line is no stack. */
};

/* What py-spy says of the process in which a stack was seen. */
struct folded_process {
    int64_t pid;
    int64_t parent_pid; /* 0 if it is not known. */
    struct slice command_line;
};

/* Passes over blank lines and comments. False at the end of the text. */
bool folded_lines_next(struct scanner *lines, struct folded_line *line);

/* The innermost process of a line with these `processes`. Its pid is 0 if they name none. */
struct folded_process folded_process_of(struct slice processes);

/* Whether a line that starts with these frames would not be read as plain frames, but as a comment
 * or as a process. */
bool folded_is_special(struct slice frames);

/* Reads a decimal number of any kind, such as "12", "0.5" or "1e3". */
bool folded_read_number(struct slice word, long double *number);

/* If the last word of `text` is a number and follows a blank, moves it to `number`. The text loses
 * that one blank too. */
bool folded_take_number(struct slice *text, struct slice *number);

#endif
