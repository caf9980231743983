/* Reads the profile files that a command line names. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "codec/capture.h"

/* The size limit of a file, before and after decompression, and of the output. */
#define INPUT_MAX_SIZE (1024 * MIB)
/* The memory limit of a decoded model. */
#define INPUT_MAX_MEMORY (4096 * MIB)

#define INPUT_FROM_HELP "One of " FORMATS_READ ". By default it is detected from the content."
#define INPUT_TYPE_HELP "Says what a file measures if it does not tell, as folded stacks do not."
#define INPUT_CHOICE_HELP \
    "Chooses the sample type to show, or says what a file measures if it does not tell."

struct input {
    const char *path;
    struct decode_options stated;
    struct buffer bytes;
    struct capture capture; /* Walk it with capture_has_next() and input_next(). */
};

/* Parses the values of `--from` and `--type`, which may be NULL. False once the error has been
 * printed. */
MUST_CHECK bool input_options(const char *from, const char *type, struct decode_options *stated);

/* Whether a regular file is there that may hold a profile, even a broken or unreadable one. Only an
 * empty file, and text that is of no profiler, are known not to. */
bool input_may_be_profile(const char *path);

/* Reads the whole file, or standard input for "-". An error does not name the file. Call
 * input_close() in any case. */
MUST_CHECK enum status input_open(struct input *input, const char *path,
                                  struct decode_options stated, struct error *err);
void input_close(struct input *input);

/* The next request, repaired. It points into `arena`, and lasts beyond the next call. */
MUST_CHECK enum status input_next(struct input *input, struct arena *arena,
                                  struct profiles *profiles, struct findings *findings,
                                  struct error *err);

/* Whether the latest request, `profiles`, got its sample type from `--type`. */
bool input_took_type(const struct input *input, const struct profiles *profiles);

/* Warns, once for each file, if `--type` was given and the request did not take it. */
void input_warn_of_type(const struct input *input, const struct profiles *profiles);

#endif
