/* Writes the file that a command line names as its output. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include "codec/format.h"

#define OUTPUT_EXTENSIONS ".pb, .json, .pprof, .folded, .speedscope.json or .html"

/* The format that a file's extension stands for, or NULL. */
const struct format_type *output_format_of(const char *path);

/* Whether two paths lead to one file. */
bool output_is_same_file(const char *path, const char *other);

/* Whether the path is "-", or another name of standard output. */
bool output_is_standard(const char *path);

/* Replaces the file whole or not at all. An error does not name it. */
MUST_CHECK enum status output_write(const char *path, struct slice bytes, struct error *err);

#endif
