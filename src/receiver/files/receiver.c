/* The `files` receiver. It takes turns between a step of the scan, off the loop, and a job, so
 * one request is under way at a time and a crash repeats at most that one. */
#include <stdlib.h>

#include "os/file.h"
#include "os/timer.h"
#include "pipeline/job/job.h"
#include "receiver/files/file_time.h"
#include "receiver/files/path_attributes.h"
#include "receiver/files/scan.h"
#include "receiver/files/state_directory.h"
#include "telemetry/clock.h"

struct watcher {
    struct component *component; /* NULL once destroyed; the running step then frees the rest. */
    struct scan scan;
    struct file_times times;
    struct timer poll;
    struct task step;
    struct job *job;
    struct error problem; /* Why the latest step could not see all files, or STATUS_OK. */
    bool scanning;        /* It has the checkpoint, and a step or a job is under way. */
};

static void watcher_free(struct watcher *watcher)
{
    if (watcher->scanning) {
        watcher->scan.checkpoint->in_use = false;
    }
    scan_deinit(&watcher->scan);
    checkpoint_unref(watcher->scan.checkpoint);
    free(watcher);
}

static void on_job_result(void *context, const struct job_result *result)
{
    struct watcher *watcher = context;

    watcher->job = NULL;
    watcher->scan.result = *result;
    thread_pool_submit(watcher->component->runtime->blocking, &watcher->step);
}

/* It lives in the job's arena. */
struct preparation {
    uint64_t file_time;
    struct baseline sent; /* What earlier heap dumps of the same process have counted. */
};

static enum status prepare(const struct request *request, struct profiles *profiles,
                           struct error *err)
{
    const struct preparation *preparation = request->prepare_context;

    /* The clock of a file server may run ahead of ours. */
    profiles_use_file_time(profiles, MIN(preparation->file_time, request->arrival));
    return preparation->sent.len > 0 ? allocations_subtract(profiles, preparation->sent, err)
                                     : STATUS_OK;
}

static enum status fill_job(struct job *job, struct watcher *watcher, struct sender sender,
                            struct error *err)
{
    const struct files_settings *settings = watcher->component->settings;
    const struct scan *scan = &watcher->scan;
    struct request *request = job_request(job);
    struct preparation preparation = {
        .file_time = file_times_next(&watcher->times, scan->file->stamp.modified),
        .sent = allocations_baseline(&scan->dump.sent, job_arena(job))};

    request->is_kept = settings->policy.after == CLEANUP_KEEP;
    request->is_serial = true;
    request->sender = sender;
    request->sender.host = arena_copy(job_arena(job), sender.host);
    request->decoding = settings->policy.decoding;
    request->decoding.format = scan->reader.capture.format;
    if (scan->reader.capture.jfr_settings != NULL) {
        request->decoding.jfr_settings = arena_duplicate(
            job_arena(job), scan->reader.capture.jfr_settings, sizeof(struct jfr_settings));
    }
    request->decoding.end_time = MIN(scan->file->stamp.modified, clock_wall());
    request->prepare = prepare;
    request->prepare_context = arena_duplicate(job_arena(job), &preparation, sizeof preparation);
    buffer_append(job_body(job), scan->reader.request);
    if (buffer_check(job_body(job), err) != STATUS_OK) {
        return err->status;
    }
    return path_attributes(settings, sender.host, job_arena(job), &request->resource, err);
}

static void submit(struct watcher *watcher)
{
    struct component *self = watcher->component;
    struct scan *scan = &watcher->scan;
    struct sender sender = {.transport = FILES_TRANSPORT,
                            .host = slice_from_string(scan->file->path)};
    struct job *job = job_open(self, SIGNAL_PROFILES, scan->reader.options.chunk_limit);
    struct error err;
    enum status status =
        job != NULL ? fill_job(job, watcher, sender, &err) : error_memory(&err, STATUS_NO_MEMORY);

    reader_release_request(&scan->reader);
    if (status == STATUS_OK) {
        watcher->job = job;
        job_submit(job, on_job_result, watcher);
        return;
    }
    if (job != NULL) {
        job_abandon(job);
    }
    struct job_result refusal;
    job_refuse(self, &sender, &err, &refusal);
    on_job_result(watcher, &refusal);
}

static void run_step(struct task *task)
{
    scan_step(&CONTAINER_OF(task, struct watcher, step)->scan);
}

static void on_step_done(struct task *task)
{
    struct watcher *watcher = CONTAINER_OF(task, struct watcher, step);

    watcher->problem = watcher->scan.listing_problem;
    if (watcher->component == NULL) {
        watcher_free(watcher);
    } else if (watcher->scan.file != NULL) {
        submit(watcher);
    } else {
        const struct files_settings *settings = watcher->component->settings;
        watcher->scanning = watcher->scan.checkpoint->in_use = false;
        if (!watcher->scan.stopping) {
            timer_start(&watcher->poll, MAX(settings->poll_interval, watcher->scan.pause));
        }
    }
}

static void on_poll(void *context)
{
    struct watcher *watcher = context;
    const struct files_settings *settings = watcher->component->settings;

    /* After a reload, the receiver before this one may still be waiting for an answer. */
    if (!checkpoint_catch_up(watcher->scan.checkpoint)) {
        timer_start(&watcher->poll, settings->poll_interval);
        return;
    }
    watcher->scanning = watcher->scan.checkpoint->in_use = true;
    thread_pool_submit(watcher->component->runtime->blocking, &watcher->step);
}

static enum status acquire_checkpoint(struct component *self, struct checkpoint **checkpoint,
                                      struct error *err)
{
    const char *directory = ((const struct files_settings *)self->settings)->state_directory;

    if (self->previous == NULL) {
        return checkpoint_open(self, checkpoint, err);
    }
    const struct files_settings *before = self->previous->settings;
    struct checkpoint *former = ((struct watcher *)self->previous->state)->scan.checkpoint;

    if (strcmp(before->state_directory, directory) == 0) {
        *checkpoint = former;
    } else if (checkpoint_open(self, checkpoint, err) == STATUS_OK) {
        (*checkpoint)->former = former;
    } else {
        return err->status;
    }
    former->references++;
    return STATUS_OK;
}

/* A folder that cannot be listed stops no start, since a profiler may yet make it. */
static enum status check_folders(const struct component *self, struct error *err)
{
    const struct files_settings *settings = self->settings;
    const char *state = settings->state_directory;
    struct listing listing;
    SCOPED_ARENA(arena, SIZE_MAX, NULL);

    listing_make(&listing, &settings->policy, &arena);
    if (listing.problem.status != STATUS_OK) {
        log_warn(&self->log, "Cannot see all files.", LOG_STRING("error", listing.problem.message));
    }
    if (settings->policy.after == CLEANUP_MOVE &&
        folder_check_writable(settings->policy.move_to, true, err) != STATUS_OK) {
        log_warn(&self->log, "Cannot move files.", LOG_STRING("error", err->message));
    }
    return state[0] != '\0' && strcmp(state, STATE_DIRECTORY_NONE) != 0
               ? folder_check_writable(state, true, err)
               : STATUS_OK;
}

static enum status create(struct component *self, struct error *err)
{
    struct checkpoint *checkpoint = NULL;

    if (self->runtime->is_dry_run) {
        return check_folders(self, err);
    }
    if (acquire_checkpoint(self, &checkpoint, err) != STATUS_OK) {
        return err->status;
    }
    struct watcher *watcher = calloc(1, sizeof *watcher);
    if (watcher == NULL) {
        checkpoint_unref(checkpoint);
        return error_memory(err, STATUS_NO_MEMORY);
    }
    self->state = watcher;
    watcher->component = self;
    watcher->step = (struct task){.run = run_step, .done = on_step_done};
    timer_init(&watcher->poll, self->runtime->loop, on_poll, watcher);
    return scan_init(&watcher->scan, self, checkpoint, err);
}

static void start(struct component *self)
{
    const struct files_settings *settings = self->settings;
    struct watcher *watcher = self->state;

    VECTOR_FOR_EACH (entry, settings->policy.include) {
        log_info(&self->log, "Watching for files.", LOG_STRING("include", *entry));
    }
    job_declare_metrics(self, FILES_TRANSPORT);
    timer_start(&watcher->poll, 0);
}

static void stop(struct component *self)
{
    struct watcher *watcher = self->state;

    watcher->scan.stopping = true;
    timer_stop(&watcher->poll);
}

static bool busy(const struct component *self)
{
    return ((const struct watcher *)self->state)->scanning;
}

static void destroy(struct component *self)
{
    struct watcher *watcher = self->state;

    if (watcher == NULL) {
        return;
    }
    stop(self);
    self->state = NULL;
    watcher->component = NULL;
    if (watcher->job != NULL) {
        job_abandon(watcher->job);
    }
    if (watcher->job != NULL || !watcher->scanning) {
        watcher_free(watcher);
    }
}

static enum status check_health(const struct component *self, struct error *err)
{
    *err = ((const struct watcher *)self->state)->problem;
    return err->status;
}

const struct component_type files_receiver = {
    .kind = KIND_RECEIVER,
    .name = "files",
    .help = "Reads profile files of any format as they appear.",
    .schema = &files_schema,
    .signals = 1U << SIGNAL_PROFILES,
    .create = create,
    .start = start,
    .stop = stop,
    .busy = busy,
    .destroy = destroy,
    .check_health = check_health,
};
