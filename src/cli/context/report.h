/* Holds what `profrelay context` found, and prints it as text or JSON. */
#ifndef CLI_CONTEXT_REPORT_H
#define CLI_CONTEXT_REPORT_H

#include "base/trace_context.h"
#include "procfs/context.h"

struct thread_report {
    pid_t id;
    struct task_status status;
    struct slice record; /* As it was copied, so perhaps not valid. */
    const char *error;   /* NULL, or why it could not be read. */
};

struct context_report {
    struct foreign_process foreign;
    struct process_context context;
    const char *tls_model; /* NULL if no records were looked for. */
    VECTOR(struct thread_report) threads;
};

/* Both functions escape the text that came from the other process. */
void context_report_text(const struct context_report *report, struct arena *arena,
                         struct buffer *out);
void context_report_json(const struct context_report *report, struct arena *arena,
                         struct buffer *out);

#endif
