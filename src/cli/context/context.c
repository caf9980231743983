/* The `context` command shows the OpenTelemetry context of another process. */
#include <dirent.h>
#include <fcntl.h>

#include "cli/commands.h"
#include "cli/context/report.h"
#include "cli/context/thread_snapshot.h"
#include "cli/terminal.h"
#include "os/file.h"

#define MAX_MEMORY (256 * MIB)

enum { EXIT_NO_CONTEXT = 1 };

struct options {
    bool json;
};

static const struct flag flags[] = {
    {FLAG("json", FLAG_SWITCH, json), .help = "Prints one line of JSON."},
    {0},
};

static enum status list_threads(struct context_report *report, struct arena *arena,
                                struct error *err)
{
    int fd = openat(report->foreign.folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;

    if (folder == NULL) {
        file_close(&fd);
        return foreign_process_fail(&report->foreign, "list the threads", err);
    }
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        struct thread_report thread = {0};
        int64_t id;

        if (slice_to_i64(slice_from_string(entry->d_name), &id) &&
            foreign_process_thread_status(&report->foreign, (pid_t)id, &thread.status)) {
            thread.id = (pid_t)id;
            (void)VECTOR_APPEND(arena, &report->threads, thread);
        }
    }
    closedir(folder);
    return arena_check(arena, err);
}

/* Goes on after a thread that fails, and returns the first such failure. */
static enum status read_records(struct context_report *report, struct arena *arena,
                                struct error *err)
{
    struct tls_slot slot;
    enum status first = tls_slot_find(&report->foreign, &slot, err);

    if (first != STATUS_OK) {
        return first;
    }
    report->tls_model = slot.model;
    VECTOR_FOR_EACH (thread, report->threads) {
        struct error failure;
        enum status status =
            thread_snapshot(&report->foreign, &slot, thread->id, arena, &thread->record, &failure);

        if (status != STATUS_OK && status != STATUS_UNAVAILABLE) {
            thread->error = arena_string(arena, slice_from_string(failure.message));
            if (first == STATUS_OK) {
                first = error_set(err, status, "thread %d: %s", thread->id, thread->error);
            }
        }
    }
    return first;
}

static enum status print(const struct context_report *report, bool json, struct arena *arena,
                         struct error *err)
{
    SCOPED_BUFFER(out, MAX_MEMORY, NULL);

    (json ? context_report_json : context_report_text)(report, arena, &out);
    if (arena_check(arena, err) != STATUS_OK || buffer_check(&out, err) != STATUS_OK) {
        return err->status;
    }
    print_format("%s", buffer_string(&out));
    return STATUS_OK;
}

/* Returns the exit code, with `err` set unless that is 0. */
static int show(struct context_report *report, bool json, struct arena *arena, struct error *err)
{
    const struct foreign_process *foreign = &report->foreign;
    enum status status = STATUS_OK;
    uint64_t address;

    if (context_locate(foreign, &address, err) != STATUS_OK) {
        return EXIT_TROUBLE;
    }
    if (address == 0) {
        error_format(err, STATUS_UNAVAILABLE, "process %d publishes no OpenTelemetry context",
                     foreign->pid);
        return EXIT_NO_CONTEXT;
    }
    if (context_read(foreign, address, arena, &report->context, err) != STATUS_OK ||
        list_threads(report, arena, err) != STATUS_OK) {
        return EXIT_TROUBLE;
    }
    if (process_context_has_records(&report->context)) {
        struct process_context later;
        struct error ignored;

        status = read_records(report, arena, err);
        /* The key map only grows, so one that is read after the records names all their keys. */
        if (context_read(foreign, address, arena, &later, &ignored) == STATUS_OK) {
            report->context = later;
        }
    }
    return print(report, json, arena, err) == STATUS_OK && status == STATUS_OK ? 0 : EXIT_TROUBLE;
}

static int run(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    const char *operand = invocation->operands.at[0];
    struct context_report report = {0};
    struct error err;
    int code = EXIT_TROUBLE;
    int64_t pid;

    if (!slice_to_i64(slice_from_string(operand), &pid) || pid < 1 || pid > INT32_MAX) {
        error_format(&err, STATUS_INVALID, "\"%.50s\" is not a process id", operand);
    } else if (foreign_process_open(&report.foreign, (pid_t)pid, &err) == STATUS_OK) {
        SCOPED_ARENA(arena, MAX_MEMORY, NULL);

        code = show(&report, options->json, &arena, &err);
        foreign_process_close(&report.foreign);
    }
    if (code != 0) {
        print_error_line("%s", err.message);
    }
    return code;
}

const struct command command_context = {
    .syntax = {.command = "context",
               .operands = "PID",
               .min_operands = 1,
               .max_operands = 1,
               .summary =
                   "Shows the resource attributes that a process publishes, and each thread's "
                   "name, trace, span\nand attributes. Each thread is stopped for a moment.",
               .flags = flags,
               .notes = "Exits with 0 if all was read, 1 if the process publishes no context, and "
                        "2 on an error."},
    .brief = "Shows a process's OpenTelemetry context.",
    .options_size = sizeof(struct options),
    .failure = EXIT_TROUBLE,
    .run = run,
};
