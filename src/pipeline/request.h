/* Describes one request as its receiver sees it, and the result that its sender is told. */
#ifndef PIPELINE_REQUEST_H
#define PIPELINE_REQUEST_H

#include <stdatomic.h>

#include "codec/compression/compression.h"
#include "codec/format.h"
#include "component/signal.h"
#include "telemetry/span.h"

struct sender {
    const char *transport; /* "grpc", "http" and so on; static. */
    struct slice host;     /* The peer's address without its port; empty if it has none. */
    struct slice source;   /* Tells apart the senders of one host, as a URL does; may be empty. */
    struct slice user_agent;
    bool local; /* It shares our host and our process ids, as far as we can tell. */
};

/* What tells where a sender's processes run: the address of a peer that pushes, or the writer of a
 * Kafka record. Empty for any other sender. */
static inline struct slice sender_place(const struct sender *sender)
{
    if (strcmp(sender->transport, "grpc") == 0 || strcmp(sender->transport, "http") == 0) {
        return sender->host;
    }
    return strcmp(sender->transport, "kafka") == 0 ? sender->source : SLICE("");
}

/* What it points to lives in the job's arena, or in the receiver's settings. */
struct request {
    enum signal signal;
    struct sender sender;
    struct decode_options decoding;
    enum compression compression;
    size_t inflated_limit;
    struct key_values resource; /* For the resources that lack these keys. */
    bool beside_cpu;            /* The source sends its CPU or wall time in other requests. */
    /* On the worker, after the repair; may be NULL. It keeps the model valid and compact. */
    enum status (*prepare)(const struct request *request, struct profiles *profiles,
                           struct error *err);
    void *prepare_context;
    struct key_values metadata; /* Headers, named in lower case, if `include_metadata` is on. */
    struct trace trace;         /* The receiver's span. */
    /* The sender keeps the data and can wait. It is told OK only once every exporter has it at its
     * backend or on disk, or has been refused for good. Until then the queues neither turn it away
     * for lack of room nor give it up, unless they are draining. */
    bool is_kept;
    /* The sender of a kept request sends no other before its answer. So as not to hold it up, the
     * answer waits for the backend's only if there is one exporter, which does not batch. */
    bool is_serial;
    /* For a sender that repeats the same request to the same graph; else NULL. The job notes here
     * which of the first 64 exporters have taken it, and passes those over the next time.
     * So the parts of a divided request need not wait for each other. */
    uint64_t *taken;
    /* The sender can send it in pieces, so it is refused whole if it is too large for any queue. */
    bool can_be_cut;
    /* One piece fills that queue for the next, so a full queue is waited for unless it is failing.
     */
    bool is_piece;
    /* For a sender with a share of the memory; else NULL. While the job waits for its queues, it
     * counts its records here too. */
    atomic_size_t *held_bytes;
    int64_t deadline; /* By clock_steady(); 0 for none. */
    bool is_observed; /* The observers have seen its data already, before a holder took it. */
    bool is_on_loop;  /* Set by the job while the loop processes it: see pipeline/processor.h. */
    uint64_t arrival; /* By clock_wall(); set by the job. */
};

struct job_result {
    /* STATUS_OK, or why not. With STATUS_OK, a message is a warning for `partial_success`. */
    struct error error;
    int grpc_code;  /* A backend's own code, when its refusal is relayed; else 0. */
    bool retryable; /* Of a refusal. */
    /* The backend's refusal says nothing about the data, although its code asks for no retry. */
    bool destination_at_fault;
    int64_t retry_after;    /* The delay to ask of the sender; 0 for none. */
    enum revision revision; /* What the request proved to be; REVISION_AUTO if nothing did. */
};

/* Of a refusal: whether the same request may be taken later. */
static inline bool job_result_is_temporary(const struct job_result *result)
{
    return result->retryable || result->destination_at_fault;
}

#endif
