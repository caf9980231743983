/* Holds all the requests of several profile files, for the commands that add them up. */
#ifndef CLI_REQUESTS_H
#define CLI_REQUESTS_H

#include "cli/input.h"

struct file_request {
    const char *path;
    const struct format_type *format;
    bool took_type; /* It got its sample type from `--type`. */
    struct profiles profiles;
};

struct request_list {
    VECTOR(struct file_request);
};

/* Must not be moved. */
struct request_reader {
    struct arena arena; /* Holds every model. */
    struct decode_options stated;
    struct findings findings;
    VECTOR(struct input *) inputs; /* Open, since the models point into them. */
    size_t bytes;                  /* That they hold. */
};

void request_reader_init(struct request_reader *reader, struct decode_options stated);
void request_reader_deinit(struct request_reader *reader);

/* Appends the repaired requests of a file, or of the profile files in and below a folder, in the
 * order of their names. False once the error has been printed. */
MUST_CHECK bool request_reader_add(struct request_reader *reader, const char *path,
                                   struct request_list *list);

/* As TYPE/UNIT: the default type of the first request that has samples, or empty if none has. Ask
 * before requests_merge(), which may drop that request's Profile of a level. */
struct slice requests_default_type(const struct request_list *list);

/* The type to choose for a `--type` of `stated`. A file that took it may have a finer unit. */
struct slice requests_wanted_type(const struct request_list *list, struct slice stated);

/* Warns of each file that adds nothing to a sum of this TYPE or TYPE/UNIT. */
void requests_warn_of_type(const struct request_list *list, struct slice type);

/* Makes one model of a list that is not empty, and spends the list's models on it. If the result is
 * to be added up, only each process's latest snapshot of a level stays. */
MUST_CHECK enum status requests_merge(const struct request_list *list, bool adds_up,
                                      struct profiles *merged, struct changes *changes,
                                      struct error *err);

/* Gives the Profiles of each sample type the finest of the units in which they measure it, such as
 * nanoseconds for microseconds, so that they can be added up. */
MUST_CHECK enum status requests_unify_units(const struct request_list *list, struct error *err);

#endif
