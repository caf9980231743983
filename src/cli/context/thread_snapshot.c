#include "cli/context/thread_snapshot.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>

#include "base/trace_context.h"
#include "telemetry/clock.h"

#define STOP_TIMEOUT (1 * SECOND)
#define STOP_POLL (MILLISECOND / 20)

struct snapshot {
    const struct foreign_process *foreign;
    const struct tls_slot *slot;
    pid_t tid;
    struct arena *arena;
    struct slice *record;
    struct error *err;
    enum status status;
};

static bool read_thread_pointer(pid_t tid, uint64_t *pointer)
{
#if defined(__x86_64__)
    struct user_regs_struct registers = {0};
    bool read = ptrace(PTRACE_GETREGS, tid, NULL, &registers) == 0;

    *pointer = registers.fs_base;
    return read;
#elif defined(__aarch64__)
    return ptrace(PTRACE_GETREGSET, tid, (long)NT_ARM_TLS,
                  &(struct iovec){.iov_base = pointer, .iov_len = sizeof *pointer}) == 0;
#else
    (void)tid;
    (void)pointer;
    errno = ENOTSUP;
    return false;
#endif
}

static enum status copy_record(const struct snapshot *snapshot)
{
    const struct foreign_process *foreign = snapshot->foreign;
    uint8_t head[THREAD_RECORD_HEAD];
    uint64_t thread_pointer;
    uint64_t address;
    uint16_t attributes_size;

    if (!read_thread_pointer(snapshot->tid, &thread_pointer)) {
        return foreign_process_fail(foreign, "read the registers", snapshot->err);
    }
    uint64_t slot = tls_slot_address(foreign, snapshot->slot, thread_pointer);
    if (slot == 0 || !foreign_process_read_memory(foreign, slot, &address, sizeof address) ||
        address == 0 || !foreign_process_read_memory(foreign, address, head, sizeof head)) {
        return STATUS_OK;
    }
    memcpy(&attributes_size, head + sizeof head - sizeof attributes_size, sizeof attributes_size);
    size_t size = sizeof head + attributes_size;
    void *copy = arena_alloc(snapshot->arena, size);
    if (copy != NULL && foreign_process_read_memory(foreign, address, copy, size)) {
        *snapshot->record = slice_of(copy, size);
    }
    return arena_check(snapshot->arena, snapshot->err);
}

/* A thread in an uninterruptible sleep may take for ever. */
static enum status await_stop(pid_t tid, int *state, struct error *err)
{
    int64_t deadline = clock_steady() + STOP_TIMEOUT;
    pid_t changed;

    while ((changed = waitpid(tid, state, __WALL | WNOHANG)) == 0) {
        if (clock_steady() > deadline) {
            return error_set(err, STATUS_TIMEOUT, "the thread did not stop within a second");
        }
        nanosleep(&(struct timespec){.tv_nsec = STOP_POLL}, NULL);
    }
    return changed == tid && WIFSTOPPED(*state)
               ? STATUS_OK
               : error_set(err, STATUS_UNAVAILABLE, "the thread has ended");
}

static enum status explain_refusal(const struct snapshot *snapshot)
{
    int cause = errno;
    int64_t tracer = foreign_process_status_number(snapshot->foreign, "TracerPid:");

    if (cause == EPERM && tracer > 0) {
        return error_set(snapshot->err, STATUS_SYSTEM, "process %" PRId64 " is already tracing it",
                         tracer);
    }
    /* A thread that is just ending refuses in the same way. */
    bool alive =
        foreign_process_thread_status(snapshot->foreign, snapshot->tid, &(struct task_status){0});
    errno = alive ? cause : ESRCH;
    return foreign_process_fail(snapshot->foreign, "stop the threads", snapshot->err);
}

static enum status stop_and_copy(const struct snapshot *snapshot)
{
    int state = 0;

    if (ptrace(PTRACE_SEIZE, snapshot->tid, NULL, NULL) != 0 ||
        ptrace(PTRACE_INTERRUPT, snapshot->tid, NULL, NULL) != 0) {
        return explain_refusal(snapshot);
    }
    if (await_stop(snapshot->tid, &state, snapshot->err) != STATUS_OK) {
        return snapshot->err->status;
    }
    enum status status = copy_record(snapshot);
    /* If a signal stopped the thread before we did, that signal must still be delivered. */
    long signal = state >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(state);
    ptrace(PTRACE_DETACH, snapshot->tid, NULL, signal);
    return status;
}

static void *run_tracer(void *context)
{
    struct snapshot *snapshot = context;

    snapshot->status = stop_and_copy(snapshot);
    return NULL;
}

/* The tracer is a thread of its own: a tracee that never stopped cannot be detached, but the kernel
 * lets it go when its tracer ends. */
enum status thread_snapshot(const struct foreign_process *foreign, const struct tls_slot *slot,
                            pid_t tid, struct arena *arena, struct slice *record, struct error *err)
{
    struct snapshot snapshot = {
        .foreign = foreign, .slot = slot, .tid = tid, .arena = arena, .record = record, .err = err};
    pthread_t tracer;
    sigset_t all;
    sigset_t before;

    *record = slice_of(NULL, 0);
    /* Ctrl-Z must not suspend us while we hold the thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    errno = pthread_create(&tracer, NULL, run_tracer, &snapshot);
    if (errno != 0) {
        snapshot.status = error_from_errno(err, "cannot start a thread");
    } else {
        pthread_join(tracer, NULL);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return snapshot.status;
}
