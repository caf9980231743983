/* Copies the record (OTEP 4947) of a thread of another process, which has to stand still for that.
 * This is the only user of ptrace, and the daemon never calls it. */
#ifndef CLI_CONTEXT_THREAD_SNAPSHOT_H
#define CLI_CONTEXT_THREAD_SNAPSHOT_H

#include "base/arena.h"
#include "cli/context/tls_slot.h"

/* The bytes are in `arena`, and empty if the thread has no record. Whatever happens, the thread
 * runs again and loses no signal. STATUS_UNAVAILABLE if it has ended, and STATUS_TIMEOUT if it
 * does not stop within a second. */
MUST_CHECK enum status thread_snapshot(const struct foreign_process *foreign,
                                       const struct tls_slot *slot, pid_t tid, struct arena *arena,
                                       struct slice *record, struct error *err);

#endif
