/* Queues an exporter's requests of one signal, and sends them. All calls are on the loop.
 *
 * A queue belongs to the process. Graphs hold references to it, and it sends through the exporter
 * of the one that bound it last, so a reload hands on whatever is queued. */
#ifndef PIPELINE_QUEUE_SENDING_QUEUE_H
#define PIPELINE_QUEUE_SENDING_QUEUE_H

#include "pipeline/export/submission.h"
#include "pipeline/exporter.h"

/* One exporter of one graph, for one signal. Pipelines that list the same exporter share it. */
struct exporter_node {
    struct component *exporter;
    enum signal signal;
    struct exporter_info info;
    const struct batch_settings *batch; /* NULL if requests are not merged. */
    struct storage_options storage;     /* Its directory is NULL for a queue in memory. */
    struct sending_queue *queue;        /* NULL for an exporter without records. */
    bool inherited; /* It is in no pipeline, and only empties the queue of a former storage. */
};

/* Finds or makes the queue of a node, and opens its disk log. A running graph notices nothing. Two
 * nodes get the same queue if their exporter's id, signal and directory are spelt the same. */
MUST_CHECK enum status sending_queue_acquire(struct exporter_node *node, struct error *err);

/* After a reload changed an exporter's storage, lets `node` send what the queue of the `former`
 * node still holds. Once that queue is bound and empty, it releases itself. */
void sending_queue_inherit(struct exporter_node *node, const struct exporter_node *former);

/* From now on the queue sends through this node. That ends all pauses. */
void sending_queue_bind(struct exporter_node *node);

/* The queue must not be busy for this node. */
void sending_queue_release(struct exporter_node *node);

/* Sends the open batches without waiting for more. `hurry` also cuts backoffs short. A disk queue
 * starts nothing new, since it keeps its records. Does nothing if another node has bound the queue.
 */
void sending_queue_drain(const struct exporter_node *node, bool hurry);

/* Cancels all attempts, and drops and logs what is not on disk. Does nothing if another node has
 * bound the queue. */
void sending_queue_abort(const struct exporter_node *node);

/* Whether the queue still needs this node. */
bool sending_queue_busy(const struct exporter_node *node);

/* How this node's messages are to be made, given what the backend has taught us. */
struct record_options sending_queue_options(const struct exporter_node *node);

/* The times that the preset has given to this queue's profiles. A worker may use them. */
struct profile_times *sending_queue_times(const struct exporter_node *node);

/* Queues the submission's record, or refuses it. */
void sending_queue_enqueue(struct submission *submission);

/* What sending_queue_enqueue() would do now. It changes nothing. */
struct outlook sending_queue_outlook(const struct submission *submission);

/* STATUS_TOO_LARGE if even the empty queue could hardly take the submission's record. */
MUST_CHECK enum status sending_queue_check_size(const struct submission *submission,
                                                struct error *err);

/* Whether the latest call to the backend failed. */
bool sending_queue_is_failing(const struct exporter_node *node);

/* Whether any submission waits for room. */
bool sending_queue_is_blocked(const struct exporter_node *node);

/* Ends a submission that waits for room or for the backend. One that is being written goes on. */
void sending_queue_cancel(struct submission *submission);

/* Counts a submission that the queue did not take as dropped, because another exporter took the
 * request and its sender will not try again. */
void sending_queue_count_declined(const struct submission *submission);

struct queue_status {
    const char *exporter;
    enum signal signal;
    const char *server_address, *server_port; /* May be NULL. */
    bool on_disk, failing, rejecting;
    uint64_t size, capacity, queued_items, sent_items, dropped_items;
    const char *last_error;
    uint64_t last_error_time, last_drop_time; /* By clock_wall(); 0 if there was none. */
};

void sending_queues_visit(const struct runtime *runtime,
                          void (*visit)(void *context, const struct queue_status *status),
                          void *context);

#endif
