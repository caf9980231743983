#include "codec/folded/lines.h"

#include <stdlib.h>

#define PROCESS "process "
#define AFTER_COMMAND "\";"

enum { MAX_PID_DIGITS = 10 };

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

static struct slice trim_end(struct slice text)
{
    struct slice trimmed = slice_trim(text);

    return trimmed.len > 0 ? slice_head(text, (size_t)(trimmed.data - text.data) + trimmed.len)
                           : trimmed;
}

bool folded_read_number(struct slice word, long double *number)
{
    char text[64];
    char *end;
    int64_t whole;

    if (slice_to_i64(word, &whole)) {
        *number = whole;
        return true;
    }
    if (word.len == 0 || !slice_to_string(word, text, sizeof text) ||
        strspn(text, "0123456789+-.eE") != word.len) {
        return false;
    }
    *number = strtold(text, &end);
    return *end == '\0';
}

bool folded_take_number(struct slice *text, struct slice *number)
{
    struct slice line = trim_end(*text);
    size_t start = line.len;
    long double value;

    while (start > 0 && !is_blank(line.data[start - 1])) {
        start--;
    }
    if (start == 0 || !folded_read_number(slice_skip(line, start), &value)) {
        return false;
    }
    *number = slice_skip(line, start);
    *text = slice_head(line, start - 1);
    return true;
}

/* Ruby has frames such as `#<Class:Invoice>.total`. So a line that ends in a number is a comment
 * only if its mark is followed by a blank or by another mark. */
static bool starts_comment(struct slice line)
{
    return slice_strip_prefix(&line, "#") &&
           (line.len == 0 || is_blank(line.data[0]) || line.data[0] == '#');
}

/* Takes `process PID:"` off the front of the text. */
static bool take_process_start(struct slice *text, int64_t *pid)
{
    struct slice rest = *text;
    struct slice digits;
    struct slice ignored;

    if (!slice_strip_prefix(&rest, PROCESS) ||
        !slice_cut(slice_head(rest, MAX_PID_DIGITS + 1), ':', &digits, &ignored) ||
        !slice_to_i64(digits, pid)) {
        return false;
    }
    rest = slice_skip(rest, digits.len);
    if (!slice_strip_prefix(&rest, ":\"")) {
        return false;
    }
    *text = rest;
    return true;
}

static bool starts_with_process(struct slice line)
{
    int64_t pid;

    line = slice_trim(line);
    return take_process_start(&line, &pid);
}

bool folded_is_special(struct slice frames)
{
    return starts_comment(frames) || starts_with_process(frames);
}

/* py-spy escapes nothing, so a command line may hold quotes and semicolons. It is taken to reach to
 * the last quote that could end it, so that no part of it is left among the frames. */
static bool cut_after_processes(struct slice stack, struct slice *processes, struct slice *frames)
{
    for (size_t end = stack.len; end > 0; end--) {
        if (stack.data[end - 1] == '"' && (end == stack.len || stack.data[end] == ';')) {
            *processes = slice_head(stack, end);
            *frames = slice_skip(stack, end + 1);
            return true;
        }
    }
    return false;
}

/* Whether the line ends as py-spy's do: after the processes come no frames, or a thread's, or
 * frames of the form `function (file:line)`. */
static bool ends_process_line(struct slice line)
{
    struct slice weight;
    struct slice processes;
    struct slice frames;

    return folded_take_number(&line, &weight) && cut_after_processes(line, &processes, &frames) &&
           (frames.len == 0 || slice_starts_with(frames, "thread (") ||
            slice_ends_with(frames, ")"));
}

/* A command line may hold line breaks too, as that of `python -c` often does. */
static struct slice join_continuation(struct scanner *lines, struct slice first)
{
    struct scanner ahead = *lines;
    struct slice last = first;

    while (!ends_process_line(last)) {
        if (!scan_line(&ahead, &last) || starts_with_process(last)) {
            return first;
        }
    }
    *lines = ahead;
    return slice_of(first.data, (size_t)(last.data - first.data) + last.len);
}

static struct folded_line read_process_line(struct scanner *lines, struct slice text)
{
    const struct folded_line no_stack = {.number = lines->line_number};
    struct folded_line line = no_stack;

    text = join_continuation(lines, text);
    return folded_take_number(&text, &line.weight) &&
                   cut_after_processes(slice_trim(text), &line.processes, &line.frames)
               ? line
               : no_stack;
}

bool folded_lines_next(struct scanner *lines, struct folded_line *line)
{
    for (struct slice text; scan_line(lines, &text);) {
        struct slice trimmed = slice_trim(text);

        *line = (struct folded_line){.number = lines->line_number, .frames = text};
        if (trimmed.len == 0 || starts_comment(trimmed)) {
            continue;
        }
        if (starts_with_process(trimmed)) {
            *line = read_process_line(lines, text);
            return true;
        }
        if (folded_take_number(&line->frames, &line->weight) || trimmed.data[0] != '#') {
            return true;
        }
    }
    return false;
}

struct folded_process folded_process_of(struct slice processes)
{
    struct folded_process process = {0};
    struct slice rest = processes;

    while (rest.len > 0) {
        int64_t pid;

        if (take_process_start(&rest, &pid)) {
            process = (struct folded_process){
                .pid = pid, .parent_pid = process.pid, .command_line = rest};
        }
        while (rest.len > 0 && !slice_strip_prefix(&rest, AFTER_COMMAND)) {
            rest = slice_skip(rest, 1);
        }
    }
    slice_strip_suffix(&process.command_line, "\"");
    return process;
}
