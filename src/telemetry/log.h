/* Writes the process's log, in the Collector's console or JSON form. Any thread may call. Until it
 * is configured, it writes `info` and above to stderr. An output that is systemd's journal gets
 * each line's priority in place of its time. */
#ifndef TELEMETRY_LOG_H
#define TELEMETRY_LOG_H

#include "base/error.h"
#include "base/slice.h"

enum log_level { LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARN, LEVEL_ERROR };

/* The component that speaks: `otelcol.component.kind` and `otelcol.component.id`. */
struct log_source {
    const char *kind;
    const char *id;
    bool unlimited; /* The log's rate limit is off, as the component has its own. */
};

struct log_field {
    const char *key;
    enum { FIELD_END, FIELD_TEXT, FIELD_INT } type;
    struct slice text;
    int64_t integer;
};

#define LOG_SLICE(name, value) \
    ((struct log_field){.key = (name), .type = FIELD_TEXT, .text = (value)})
#define LOG_STRING(name, value) LOG_SLICE(name, slice_from_string(value))
#define LOG_INT(name, value) \
    ((struct log_field){.key = (name), .type = FIELD_INT, .integer = (int64_t)(value)})

/* log_warn(source, "A fixed sentence.", LOG_STRING("error", err.message), ...).
 * `source` may be NULL. Lines are rate-limited by their sentence, so what varies, and all of a
 * peer's text, goes into fields, which are escaped. */
#define log_debug(source, ...) LOG_AT(LEVEL_DEBUG, source, __VA_ARGS__, {0})
#define log_info(source, ...) LOG_AT(LEVEL_INFO, source, __VA_ARGS__, {0})
#define log_warn(source, ...) LOG_AT(LEVEL_WARN, source, __VA_ARGS__, {0})
#define log_error(source, ...) LOG_AT(LEVEL_ERROR, source, __VA_ARGS__, {0})

#define LOG_AT(level, source, message, ...)                                     \
    (log_enabled(level) ? log_write(level, source, __FILE__, __LINE__, message, \
                                    (struct log_field[]){__VA_ARGS__})          \
                        : (void)0)

struct log_options {
    enum log_level level;
    bool json;
    bool caller;
    const char *const *paths; /* "stderr", "stdout", or a file to append to. */
    size_t path_count;
    /* In each `tick`, a sentence is written `initial` times and then every `thereafter`th time.
     * A `tick` of 0 is no limit. With `capped`, ten lines at most follow the initial ones. */
    int64_t tick, initial, thereafter;
    bool capped;
    /* On every line: the object "resource", and further fields. Each may be NULL. */
    const struct log_field *resource, *fields;
};

/* Opens the files and copies the rest. A failure changes nothing. */
MUST_CHECK enum status log_configure(const struct log_options *options, struct error *err);

/* Whether an entry of `paths` is neither "stdout" nor "stderr". */
static inline bool log_path_is_file(const char *path)
{
    return strcmp(path, "stdout") != 0 && strcmp(path, "stderr") != 0;
}

bool log_enabled(enum log_level level);

/* `fields` ends with a FIELD_END. */
void log_write(enum log_level level, const struct log_source *source, const char *file, int line,
               const char *message, const struct log_field *fields);

#endif
