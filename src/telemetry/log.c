#include "telemetry/log.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/json_write.h"
#include "base/map.h"
#include "base/number.h"
#include "base/text.h"
#include "base/utf8.h"
#include "telemetry/clock.h"

enum {
    MAX_OUTPUTS = 8,
    MAX_SAMPLED = 10,     /* Lines of one sentence in a tick, after its initial ones. */
    MAX_SENTENCES = 512,  /* Messages that the rate limit remembers. */
    MAX_FIELD = 64 * KIB, /* Longer text is cut. */
    MAX_LINE = 4 * MIB,
};

struct logger {
    bool json, caller, capped;
    int64_t tick, initial, thereafter;
    int outputs[MAX_OUTPUTS];
    bool is_journal[MAX_OUTPUTS];
    size_t output_count;
    struct buffer constant_members; /* As JSON. */
};

/* One sentence's use in the current tick. */
struct usage {
    int64_t tick_end;
    int64_t count;
    int64_t suppressed; /* Since it was last written. */
};

static const char *const level_names[] = {"debug", "info", "warn", "error"};

/* The priorities of syslog, as sd-daemon(3) has them at the start of a line. */
static const char *const journal_prefixes[] = {"<7>", "<6>", "<4>", "<3>"};

static _Atomic enum log_level threshold = LEVEL_INFO;

/* Guards the two below, and keeps lines whole. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct logger logger = {.caller = true, .outputs = {STDERR_FILENO}, .output_count = 1};
static struct map sentences;

static void append_field(struct json_writer *json, struct log_field field)
{
    json_put_key(json, slice_from_string(field.key));
    if (field.type == FIELD_INT) {
        json_put_integer(json, NULL, field.integer);
    } else {
        json_put_text(json, NULL, utf8_head(field.text, MAX_FIELD));
    }
}

static void append_fields(struct json_writer *json, const struct log_field *fields)
{
    for (; fields != NULL && fields->type != FIELD_END; fields++) {
        append_field(json, *fields);
    }
}

static void logger_deinit(struct logger *old)
{
    for (size_t i = 0; i < old->output_count; i++) {
        if (old->outputs[i] > STDERR_FILENO) {
            close(old->outputs[i]);
        }
    }
    buffer_deinit(&old->constant_members);
}

static int open_output(const char *path)
{
    if (strcmp(path, "stderr") == 0) {
        return STDERR_FILENO;
    }
    if (strcmp(path, "stdout") == 0) {
        return STDOUT_FILENO;
    }
    path += strncmp(path, "file://", strlen("file://")) == 0 ? strlen("file://") : 0;
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
}

/* Children inherit the variable, so only a descriptor that is the very stream counts. */
static bool is_journal(int fd)
{
    struct stat file;
    char identity[48];

    if (fstat(fd, &file) != 0) {
        return false;
    }
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return slice_is(slice_from_string(getenv("JOURNAL_STREAM")), identity);
}

static enum status logger_init(struct logger *fresh, const struct log_options *options,
                               struct error *err)
{
    *fresh = (struct logger){.json = options->json,
                             .caller = options->caller,
                             .capped = options->capped,
                             .tick = options->tick,
                             .initial = options->initial,
                             .thereafter = options->thereafter};
    buffer_init(&fresh->constant_members, MAX_LINE / 2, NULL);
    if (options->path_count > MAX_OUTPUTS) {
        return error_set(err, STATUS_INVALID, "the log has at most %d outputs", MAX_OUTPUTS);
    }
    for (size_t i = 0; i < options->path_count; i++) {
        int fd = open_output(options->paths[i]);

        if (fd < 0) {
            return error_from_errno(err, "cannot open the log file %s", options->paths[i]);
        }
        fresh->is_journal[fresh->output_count] = is_journal(fd);
        fresh->outputs[fresh->output_count++] = fd;
    }

    struct json_writer members = {.out = &fresh->constant_members, .spaced = !options->json};

    if (options->resource != NULL) {
        json_put_open(&members, "resource", '{');
        append_fields(&members, options->resource);
        json_put_close(&members, '}');
    }
    append_fields(&members, options->fields);
    return buffer_check(members.out, err);
}

enum status log_configure(const struct log_options *options, struct error *err)
{
    struct logger spare;
    enum status status = logger_init(&spare, options, err);

    if (status == STATUS_OK) {
        pthread_mutex_lock(&lock);
        struct logger old = logger;

        logger = spare;
        spare = old;
        threshold = options->level;
        if (sentences.max_count > 0) {
            map_deinit(&sentences);
        }
        map_init(&sentences, sizeof(struct usage), MAX_SENTENCES, NULL);
        pthread_mutex_unlock(&lock);
    }
    logger_deinit(&spare);
    return status;
}

bool log_enabled(enum log_level level)
{
    return level >= atomic_load_explicit(&threshold, memory_order_relaxed);
}

/* Whether the sentence may be written now; if so, how often it was held back before. */
static bool admit(const char *message, int64_t *suppressed)
{
    struct usage *usage = logger.tick > 0 ? map_put(&sentences, slice_from_string(message)) : NULL;

    if (usage == NULL) {
        return true;
    }
    int64_t now = clock_steady();

    if (now >= usage->tick_end) {
        usage->tick_end = saturating_add(now, logger.tick);
        usage->count = 0;
    }
    int64_t excess = ++usage->count - logger.initial;

    if (excess > 0 && (logger.thereafter == 0 || excess % logger.thereafter != 0 ||
                       (logger.capped && excess / logger.thereafter > MAX_SAMPLED))) {
        usage->suppressed++;
        return false;
    }
    *suppressed = usage->suppressed;
    usage->suppressed = 0;
    return true;
}

/* ISO 8601 with milliseconds, in the local zone. */
static void format_time(char *text, size_t size)
{
    uint64_t now = clock_wall();
    time_t seconds = (time_t)(now / SECOND);
    struct tm local;
    char date[32];
    char zone[8] = "Z";

    localtime_r(&seconds, &local);
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &local);
    if (local.tm_gmtoff != 0) {
        strftime(zone, sizeof zone, "%z", &local);
    }
    snprintf(text, size, "%s.%03u%s", date, (unsigned)(now % SECOND / MILLISECOND), zone);
}

/* Everything before the fields. It leaves a JSON object open. */
static void append_head(struct json_writer *object, enum log_level level, const char *file,
                        int line, const char *message)
{
    char time[48];
    char caller[128];
    struct slice path = slice_from_string(file);

    format_time(time, sizeof time);
    slice_strip_prefix(&path, "src/");
    snprintf(caller, sizeof caller, SLICE_FMT ":%d", SLICE_ARG(path), line);
    if (logger.json) {
        json_put_open(object, NULL, '{');
        append_field(object, LOG_STRING("level", level_names[level]));
        append_field(object, LOG_STRING("ts", time));
        if (logger.caller) {
            append_field(object, LOG_STRING("caller", caller));
        }
        append_field(object, LOG_STRING("msg", message));
        return;
    }
    buffer_printf(object->out, "%s\t%s\t", time, level_names[level]);
    if (logger.caller) {
        buffer_printf(object->out, "%s\t", caller);
    }
    text_append_printable(object->out, slice_from_string(message));
    buffer_append_string(object->out, "\t{");
}

static void append_tail(struct json_writer *object, const struct log_source *source,
                        const struct log_field *fields, int64_t suppressed)
{
    if (logger.constant_members.len > 0) {
        json_put_raw(object, NULL, buffer_slice(&logger.constant_members));
    }
    if (source != NULL && source->id != NULL) {
        append_field(object, LOG_STRING("otelcol.component.id", source->id));
        append_field(object, LOG_STRING("otelcol.component.kind", source->kind));
    }
    append_fields(object, fields);
    if (suppressed > 0) {
        append_field(object, LOG_INT("suppressed", suppressed));
    }
    if (object->after_value) {
        json_put_close(object, '}');
    } else if (object->out->failure == STATUS_OK) {
        object->out->len -= strlen("\t{");
    }
    buffer_append_byte(object->out, '\n');
}

/* A log that cannot be written has nowhere to say so. */
static void write_line(int fd, struct slice line)
{
    while (line.len > 0) {
        ssize_t written = write(fd, line.data, line.len);

        if (written < 0 && errno != EINTR) {
            return;
        }
        line = slice_skip(line, (size_t)MAX(written, 0));
    }
}

/* The journal keeps the time itself. A JSON line stays whole, for whatever parses it later. */
static void write_journal_line(int fd, enum log_level level, struct slice line)
{
    if (!logger.json) {
        line = slice_after(line, '\t'); /* The journal has its own time. */
    }
    write_line(fd, slice_from_string(journal_prefixes[level]));
    write_line(fd, line);
}

void log_write(enum log_level level, const struct log_source *source, const char *file, int line,
               const char *message, const struct log_field *fields)
{
    int saved_errno = errno;
    int64_t suppressed = 0;
    struct buffer text;

    buffer_init(&text, MAX_LINE, NULL);
    pthread_mutex_lock(&lock);
    if ((source != NULL && source->unlimited) || admit(message, &suppressed)) {
        struct json_writer object = {.out = &text, .spaced = !logger.json};

        append_head(&object, level, file, line, message);
        append_tail(&object, source, fields, suppressed);
        for (size_t i = 0; i < logger.output_count && text.failure == STATUS_OK; i++) {
            if (logger.is_journal[i]) {
                write_journal_line(logger.outputs[i], level, buffer_slice(&text));
            } else {
                write_line(logger.outputs[i], buffer_slice(&text));
            }
        }
    }
    pthread_mutex_unlock(&lock);
    buffer_deinit(&text);
    errno = saved_errno;
}
