#include "os/file.h"

#include <stdlib.h>

#include "exporter/rotating_file.h"
#include "http/grpc.h"
#include "os/thread_pool.h"
#include "pipeline/exporter.h"

enum file_format { FILE_JSON, FILE_PROTO };
enum file_compression { FILE_PLAIN, FILE_ZSTD };

struct settings {
    const char *path;
    enum file_format format;
    enum file_compression compression;
    struct compression_params compression_params;
    int64_t flush_interval;
    const char *file_permissions, *directory_permissions;
    bool append, create_directory;
    struct rotation rotation;

    struct rotating_file_options options;
};

/* One write on a blocking thread. It owns all that it needs, as it may outlast a shutdown. */
struct write_task {
    struct task task;
    struct rotating_file *file;
    struct rotating_file_options options;
    struct blob *body;
    enum framing framing;
    struct attempt *attempt; /* NULL once cancelled. */
    struct error err;
};

static const struct config_key rotation_keys[] = {
    {CONFIG_KEY(struct rotation, max_megabytes, CONFIG_INT), .max = INT32_MAX,
     .help = "The size in MiB at which the file becomes a backup and a new one is started. 0 means "
             "100."},
    {CONFIG_KEY(struct rotation, max_days, CONFIG_INT),
     .help = "At each rotation, backups older than this many days are removed. With 0, age does "
             "not matter."},
    {CONFIG_KEY(struct rotation, max_backups, CONFIG_INT), .initial = "100",
     .help = "How many backups are kept. 0 keeps all."},
    {CONFIG_KEY(struct rotation, localtime, CONFIG_BOOL),
     .help = "Puts local time in the names of backups, instead of UTC."},
    {0},
};

static const char *const formats[] = {"json", "proto", NULL};
static const char *const compressions[] = {"", "zstd", NULL};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, path, CONFIG_STRING), .required = true,
     .help = "The file to write. If it has content when the relay starts, it is renamed to "
             "`NAME-TIME.EXTENSION`, unless `append` or `rotation` is set. A reload does not "
             "rename it. If it is deleted or moved, a new one is started."},
    {CONFIG_KEY(struct settings, format, CONFIG_CHOICE), .choices = formats, .initial = "json",
     .help = "`json` writes one request on each line. `proto` writes each request after its "
             "length, which takes four big-endian bytes."},
    {CONFIG_KEY(struct settings, compression, CONFIG_CHOICE), .choices = compressions,
     .help = "Compresses each request on its own. In both formats, each is then written after its "
             "length."},
    {CONFIG_KEY(struct settings, compression_params, CONFIG_BLOCK),
     .schema = &compression_params_schema, .help = "Sets the compression level."},
    {CONFIG_KEY(struct settings, append, CONFIG_BOOL),
     .help = "Appends after the last whole request of an existing file. A file in another format "
             "is renamed first."},
    {CONFIG_KEY(struct settings, flush_interval, CONFIG_DURATION), .initial = "1s",
     .help = "Has no effect, since each request is written before it is acknowledged."},
    {CONFIG_KEY(struct settings, rotation, CONFIG_OPTIONAL), .schema = CONFIG_NESTED(rotation_keys),
     .help = "Starts a new file at a size limit, and keeps the earlier ones as backups."},
    {CONFIG_KEY(struct settings, file_permissions, CONFIG_STRING), .initial = "\"0600\"",
     .help = "The file's mode, in octal."},
    {CONFIG_KEY(struct settings, create_directory, CONFIG_BOOL),
     .help = "Creates the file's directory if it is missing."},
    {CONFIG_KEY(struct settings, directory_permissions, CONFIG_STRING), .initial = "\"0755\"",
     .help = "The mode of a directory that `create_directory` creates, in octal."},
    CONFIG_REFUSE("encoding", "There are no encoding extensions; use `format`."),
    CONFIG_REFUSE("group_by", "One exporter writes one file."),
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;

    settings->options =
        (struct rotating_file_options){.rotation = settings->rotation,
                                       .append = settings->append,
                                       .create_directory = settings->create_directory};
    if (!file_mode_parse(settings->file_permissions, &settings->options.file_mode)) {
        config_reject(check, "file_permissions", "expected an octal mode such as \"0640\"");
    }
    if (settings->append && settings->rotation.enabled) {
        config_reject(check, "append", "cannot be combined with rotation, which appends anyway");
    }
    if (!file_mode_parse(settings->directory_permissions, &settings->options.directory_mode)) {
        config_reject(check, "directory_permissions", "expected an octal mode such as \"0755\"");
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static const char *check_signal(const void *block, enum signal signal)
{
    return signal != SIGNAL_PROFILES && ((const struct settings *)block)->format == FILE_JSON
               ? "this signal is relayed undecoded and cannot be written as JSON; set format: proto"
               : NULL;
}

static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    struct rotating_file *file = NULL;

    if (self->runtime->is_dry_run) {
        return file_check_writable(settings->path, settings->options.create_directory, err);
    }
    enum status status = rotating_file_open(settings->path, &settings->options, &file, err);

    self->state = file;
    return status;
}

static void start(struct component *self)
{
    const struct settings *settings = self->settings;

    rotating_file_begin(self->state, &settings->options);
}

static void destroy(struct component *self)
{
    rotating_file_unref(self->state);
}

static void describe(const struct component *self, enum signal signal, struct exporter_info *info)
{
    const struct settings *settings = self->settings;

    (void)signal;
    info->format = settings->format == FILE_JSON ? &json_format : &protobuf_format;
    info->compression = settings->compression == FILE_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_NONE;
    info->level = (int)MAX(settings->compression_params.level, 0);
}

static void write_record(struct task *task)
{
    struct write_task *write_task = CONTAINER_OF(task, struct write_task, task);

    write_task->err.status =
        rotating_file_append(write_task->file, &write_task->options, write_task->framing,
                             write_task->body->bytes, &write_task->err);
}

static void on_written(struct task *task)
{
    struct write_task *write_task = CONTAINER_OF(task, struct write_task, task);
    struct attempt *attempt = write_task->attempt;
    struct send_result result = {.kind = SEND_SENT};

    if (write_task->err.status != STATUS_OK) {
        result = (struct send_result){.kind = SEND_RETRY, .grpc_code = GRPC_UNAVAILABLE};
        memcpy(result.message, write_task->err.message, sizeof result.message);
    }
    rotating_file_unref(write_task->file);
    blob_unref(write_task->body);
    free(write_task);
    if (attempt != NULL) {
        attempt->finish(attempt, &result);
    }
}

static void send_record(struct component *self, struct attempt *attempt)
{
    const struct record *record = attempt->record;
    struct write_task *write_task = attempt->transfer = malloc(sizeof *write_task);
    struct error err;

    if (write_task == NULL) {
        error_memory(&err, STATUS_NO_MEMORY);
        attempt_fail_soon(attempt, self->runtime->loop, &err);
        return;
    }
    bool is_line = record->format == &json_format && record->compression == COMPRESSION_NONE;
    *write_task = (struct write_task){.task = {.run = write_record, .done = on_written},
                                      .file = rotating_file_ref(self->state),
                                      .options = ((const struct settings *)self->settings)->options,
                                      .body = blob_ref(record->body),
                                      .framing = is_line ? FRAMING_LINES : FRAMING_PREFIXED,
                                      .attempt = attempt};
    thread_pool_submit(self->runtime->blocking, &write_task->task);
}

static void cancel(struct component *self, struct attempt *attempt)
{
    (void)self;
    timer_stop(&attempt->failing);
    if (attempt->transfer != NULL) {
        ((struct write_task *)attempt->transfer)->attempt = NULL;
    }
}

static const struct exporter_ops ops = {
    .describe = describe, .send = send_record, .cancel = cancel};

const struct component_type file_exporter = {
    .kind = KIND_EXPORTER,
    .name = "file",
    .help = "Records requests in a file that `check`, `convert` and `send` read.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .check_signal = check_signal,
    .create = create,
    .start = start,
    .destroy = destroy,
    .exporter = &ops,
};
