#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/json_write.h"
#include "os/file.h"
#include "pipeline/exporter.h"
#include "profile/frame_name.h"
#include "telemetry/clock.h"

/* For the lines of one request. */
#define MAX_DETAIL (1 * MIB)

enum { MAX_OUTPUTS = 8 };

enum verbosity { VERBOSITY_BASIC, VERBOSITY_NORMAL, VERBOSITY_DETAILED };

struct settings {
    enum verbosity verbosity;
    int64_t sampling_initial, sampling_thereafter;
    bool use_internal_logger;
    struct config_strings output_paths;
};

struct state {
    int outputs[MAX_OUTPUTS];
    size_t output_count;
    _Atomic int64_t second, count;
};

static const char *const verbosities[] = {"basic", "normal", "detailed", NULL};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, verbosity, CONFIG_CHOICE), .choices = verbosities,
     .initial = "basic",
     .help = "`basic` logs a line for each request, `normal` adds one for each profile, and "
             "`detailed` adds one for each sample, up to 1 MiB a request."},
    {CONFIG_KEY(struct settings, sampling_initial, CONFIG_INT), .initial = "2",
     .help = "This many requests are logged in each second before sampling starts."},
    {CONFIG_KEY(struct settings, sampling_thereafter, CONFIG_INT), .initial = "1",
     .help = "Once sampling has started, one request in this many is logged. With 0, none is."},
    {CONFIG_KEY(struct settings, use_internal_logger, CONFIG_BOOL), .initial = "true",
     .help = "Whether the lines go to the process's log."},
    {CONFIG_KEY(struct settings, output_paths, CONFIG_STRINGS), .initial = "[stdout]",
     .help = "Without `use_internal_logger`, the lines go to these: `stdout`, `stderr` or files."},
    CONFIG_IGNORE("sending_queue", "Lines are written at once."),
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    if (((const struct settings *)block)->output_paths.len > MAX_OUTPUTS) {
        config_warn(check, "output_paths", "only the first %d are written to", MAX_OUTPUTS);
    }
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static int open_output(const char *path)
{
    if (strcmp(path, "stdout") == 0) {
        return dup(STDOUT_FILENO);
    }
    if (strcmp(path, "stderr") == 0) {
        return dup(STDERR_FILENO);
    }
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static enum status create(struct component *self, struct error *err)
{
    const struct settings *settings = self->settings;
    struct state *state = self->state;

    for (uint32_t i = 0;
         !settings->use_internal_logger && i < MIN(settings->output_paths.len, MAX_OUTPUTS); i++) {
        const char *path = settings->output_paths.at[i];

        if (self->runtime->is_dry_run) {
            if (log_path_is_file(path) && file_check_writable(path, false, err) != STATUS_OK) {
                return err->status;
            }
            continue;
        }
        int fd = open_output(path);

        if (fd < 0) {
            return error_from_errno(err, "cannot open %s", path);
        }
        state->outputs[state->output_count++] = fd;
    }
    return STATUS_OK;
}

static void destroy(struct component *self)
{
    struct state *state = self->state;

    for (size_t i = 0; i < state->output_count; i++) {
        close(state->outputs[i]);
    }
}

static bool is_sampled(const struct settings *settings, struct state *state)
{
    int64_t second = clock_steady() / SECOND;

    if (atomic_exchange(&state->second, second) != second) {
        state->count = 0;
    }
    int64_t excess = ++state->count - settings->sampling_initial;
    return excess <= 0 ||
           (settings->sampling_thereafter > 0 && excess % settings->sampling_thereafter == 0);
}

static void emit(const struct component *self, const char *message, const struct log_field *fields)
{
    const struct settings *settings = self->settings;
    const struct state *state = self->state;
    SCOPED_BUFFER(line, 8 * MAX_DETAIL, NULL);
    struct json_writer json = {.out = &line, .spaced = true};
    struct error err;

    if (settings->use_internal_logger) {
        log_write(
            LEVEL_INFO,
            &(struct log_source){.kind = self->log.kind, .id = self->log.id, .unlimited = true},
            __FILE__, __LINE__, message, fields);
        return;
    }
    buffer_printf(&line, "%s\t", message);
    json_put_open(&json, NULL, '{');
    for (const struct log_field *field = fields; field->type != FIELD_END; field++) {
        if (field->type == FIELD_TEXT) {
            json_put_text(&json, field->key, field->text);
        } else {
            json_put_integer(&json, field->key, field->integer);
        }
    }
    json_put_close(&json, '}');
    buffer_append_byte(&line, '\n');
    for (size_t i = 0; i < state->output_count; i++) {
        if (file_write_fd(state->outputs[i], buffer_slice(&line), &err) != STATUS_OK) {
            log_warn(&self->log, "Cannot write to an output.",
                     LOG_STRING("path", settings->output_paths.at[i]),
                     LOG_STRING("error", err.message));
        }
    }
}

#define EMIT(self, message, ...) emit(self, message, (struct log_field[]){__VA_ARGS__, {0}})

static void append_pair(struct buffer *text, struct slice key, const struct value *value)
{
    buffer_printf(text, "%s" SLICE_FMT "=", text->len > 0 ? " " : "", SLICE_ARG(key));
    value_append_text(text, value);
}

static size_t show_sample(const struct component *self, const struct profiles *profiles,
                          const struct sample *sample, struct buffer *text, struct arena *scratch)
{
    const struct dictionary *dictionary = &profiles->dictionary;

    text->len = 0;
    VECTOR_FOR_EACH (index, sample->attributes) {
        append_pair(text, profiles_string(profiles, dictionary->attributes.at[*index].key),
                    &dictionary->attributes.at[*index].value);
    }
    size_t attributes = text->len;
    struct stack rest = dictionary->stacks.at[sample->stack];
    for (uint32_t frame; stack_take_leaf(&rest, &frame);) {
        const struct location *location = &dictionary->locations.at[frame];
        buffer_append_string(text, text->len > attributes ? ", " : "");
        buffer_append(text, location->lines.len > 0 ? line_name(profiles, location->lines.at)
                                                    : address_name(profiles, location, scratch));
    }
    EMIT(self, "Sample", LOG_INT("weight", sample_weight(sample)),
         LOG_SLICE("attributes", slice_head(buffer_slice(text), attributes)),
         LOG_SLICE("stack", slice_skip(buffer_slice(text), attributes)));
    return text->len;
}

static void show_details(const struct component *self, const struct profiles *profiles,
                         struct buffer *text)
{
    enum { LINE_COST = 200 };
    bool detailed = ((const struct settings *)self->settings)->verbosity == VERBOSITY_DETAILED;
    SCRATCH_ARENA(scratch, profiles->arena);
    size_t written = 0;

    for (struct profile_cursor at = {0}; written < MAX_DETAIL && profiles_next(profiles, &at);) {
        const struct value_type *type = &at.profile->sample_type;

        text->len = 0;
        VECTOR_FOR_EACH (pair, at.resource->attributes) {
            append_pair(text, pair->key, &pair->value);
        }
        EMIT(self, "Profile", LOG_SLICE("attributes", buffer_slice(text)),
             LOG_SLICE("scope", at.scope->name),
             LOG_SLICE("type", profiles_string(profiles, type->type)),
             LOG_SLICE("unit", profiles_string(profiles, type->unit)),
             LOG_INT("samples", at.profile->samples.len),
             LOG_INT("weight", profile_weight(at.profile)));
        written += text->len + LINE_COST;
        for (uint32_t i = 0; detailed && written < MAX_DETAIL && i < at.profile->samples.len; i++) {
            written +=
                show_sample(self, profiles, &at.profile->samples.at[i], text, &scratch) + LINE_COST;
        }
    }
}

static void show_profiles(const struct component *self, const struct inspection *inspection,
                          struct buffer *text)
{
    const struct profiles *profiles = inspection->profiles;

    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        uint64_t count = inspection->findings->of[rule].count;
        if (count > 0) {
            buffer_printf(text, "%s%s=%" PRIu64, text->len > 0 ? " " : "", rules[rule].id, count);
        }
    }
    size_t findings = text->len;
    VECTOR_FOR_EACH (change, *inspection->changes) {
        buffer_printf(text, "%s%s=%" PRIu64, text->len > findings ? " " : "", change->kind->name,
                      change->count);
    }
    EMIT(self, "Profiles", LOG_INT("resource profiles", profiles->resources.len),
         LOG_INT("sample records", profiles_sample_count(profiles)),
         LOG_INT("bytes", inspection->size),
         LOG_STRING("revision", revision_names[profiles->revision]),
         LOG_SLICE("findings", slice_head(buffer_slice(text), findings)),
         LOG_SLICE("changes", slice_skip(buffer_slice(text), findings)));
    if (((const struct settings *)self->settings)->verbosity != VERBOSITY_BASIC) {
        show_details(self, profiles, text);
    }
}

static void inspect(struct component *self, const struct inspection *inspection)
{
    static const char *const titles[SIGNAL_COUNT] = {
        [SIGNAL_TRACES] = "Traces", [SIGNAL_METRICS] = "Metrics", [SIGNAL_LOGS] = "Logs"};
    const struct settings *settings = self->settings;

    if ((settings->use_internal_logger && !log_enabled(LEVEL_INFO)) ||
        !is_sampled(settings, self->state)) {
        return;
    }
    if (inspection->profiles == NULL) {
        EMIT(self, titles[inspection->request->signal],
             LOG_STRING("signal", signals[inspection->request->signal].name),
             LOG_INT("bytes", inspection->size));
        return;
    }
    SCOPED_BUFFER(text, MAX_DETAIL, NULL);
    show_profiles(self, inspection, &text);
}

static const struct exporter_ops ops = {.inspect = inspect};

const struct component_type debug_exporter = {
    .kind = KIND_EXPORTER,
    .name = "debug",
    .help = "Logs each request, with what was repaired and added.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .state_size = sizeof(struct state),
    .create = create,
    .destroy = destroy,
    .exporter = &ops,
};
