/* Declares what an exporter implements: one attempt to deliver one record. The pipeline builds the
 * records, and does the queueing, retrying, splitting and counting. */
#ifndef PIPELINE_EXPORTER_H
#define PIPELINE_EXPORTER_H

#include "component/authenticator.h"
#include "os/timer.h"
#include "pipeline/export/record.h"
#include "pipeline/export/settings.h"
#include "pipeline/request.h"

enum send_result_kind {
    SEND_SENT,
    SEND_RETRY,     /* A failure that may pass. */
    SEND_PAUSE,     /* The destination is at fault, and would answer any request so. */
    SEND_TOO_LARGE, /* The backend's limit on one request; not a quota. */
    SEND_REFUSED,   /* An answer about the data, which another try would not change. */
};

struct send_result {
    enum send_result_kind kind;
    int grpc_code;       /* The backend's code, or the one that stands for what happened. */
    int http_status;     /* 0 over gRPC, and when there was no answer. */
    int64_t retry_after; /* The backend's hint; 0 for none. */
    int64_t rejected;    /* With SEND_SENT, this and `message` are a partial success. */
    bool unrecognised;   /* With SEND_SENT: the answer was not OTLP's, and `message` says what it
                            was. */
    char message[ERROR_MESSAGE_SIZE];
};

struct attempt {
    const struct record *record; /* Valid until the attempt ends; the blob may be kept longer. */
    struct slice tenant;         /* Of all that the record holds; valid as long. */
    struct trace trace;          /* This attempt's span, for the backend to continue. */
    int64_t deadline;            /* The waiting sender's, by clock_steady(); 0 for none. */
    /* The exporter calls this once, on the loop, and never from within `send`. */
    void (*finish)(struct attempt *attempt, const struct send_result *result);
    void *transfer; /* The exporter's own. */

    struct timer failing;
    enum send_result_kind failure_kind;
    struct error failure;
};

/* For a `send` that cannot even begin: has `finish` called with a retryable outcome. `cancel` has
 * to stop the timer `failing`. */
void attempt_fail_soon(struct attempt *attempt, struct event_base *loop, const struct error *err);
/* The same, with an outcome of the caller's choice. */
void attempt_end_soon(struct attempt *attempt, struct event_base *loop, enum send_result_kind kind,
                      const struct error *err);

/* Says how an exporter wants its records, and where it sends them. It starts zeroed. */
struct exporter_info {
    const struct exporter_settings *settings; /* NULL: no queue, retry, preset or size limit. */
    const struct format_type *format;
    enum compression compression;
    int level;
    bool relays_json;         /* It can send the JSON of a signal that is not decoded. */
    bool one_service;         /* A message may hold the profiles of one service only. */
    size_t max_message_bytes; /* Of any signal, whatever the settings say; 0 is no limit. */
    struct tenant_keys tenant;
    const char *span_name; /* Of an attempt, if that is neither HTTP nor gRPC. */
    /* Metric labels; NULL where there is none. */
    const char *server_address, *server_port, *url_path;
};

/* What an exporter that sends nothing, such as `debug`, is shown of a request. */
struct inspection {
    const struct request *request;
    size_t size; /* Of the inflated body. */
    /* NULL for the signals that are not decoded. */
    const struct profiles *profiles;
    const struct findings *findings;
    const struct changes *changes;
};

/* An exporter has the first three, or `inspect`, or (to discard) none. */
struct exporter_ops {
    /* Called after `create`, once for each of its signals. */
    void (*describe)(const struct component *self, enum signal signal, struct exporter_info *info);
    /* On the loop. A record may have been queued under other settings, so its own format and
     * compression count. */
    void (*send)(struct component *self, struct attempt *attempt);
    /* Ends an attempt at once, without a call to `finish`. */
    void (*cancel)(struct component *self, struct attempt *attempt);
    /* On several workers at once. */
    void (*inspect)(struct component *self, const struct inspection *inspection);
};

#endif
