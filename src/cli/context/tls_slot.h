/* Finds where each thread of another process keeps the TLS variable `otel_thread_ctx_v1`.
 * The ELF tables are read from its memory, so deleted files and other mount namespaces do not
 * matter. For 64-bit processes on x86-64 and AArch64. */
#ifndef CLI_CONTEXT_TLS_SLOT_H
#define CLI_CONTEXT_TLS_SLOT_H

#include "procfs/process.h"

#define TLS_SLOT_SYMBOL "otel_thread_ctx_v1"

struct tls_slot {
    const char *model; /* "executable", "initial-exec", "tlsdesc" or "general-dynamic". */
    uint64_t module;   /* Its index in the thread's DTV; 0 in static TLS. */
    uint64_t offset;   /* In the module's block, or else from the thread pointer. It may wrap. */
    bool musl;
};

/* STATUS_UNSUPPORTED if no loaded file exports the variable in a way that readers can follow. */
MUST_CHECK enum status tls_slot_find(const struct foreign_process *foreign, struct tls_slot *slot,
                                     struct error *err);

/* The variable's address in a stopped thread; 0 if the thread has never touched its block. */
uint64_t tls_slot_address(const struct foreign_process *foreign, const struct tls_slot *slot,
                          uint64_t thread_pointer);

#endif
