/* Defines the sending queue for the files of this folder. A request goes this way:
 *
 *     enqueue.c      batcher.c            prepare.c           consumer.c, retry.c
 *     (disk) -> (open batch) -> pending -> (disk, worker) -> ready -> sent or dropped
 *                                  ^                                      |
 *                                  +---- too large, or settings changed --+
 *
 * Each tenant has its own `pending`, `ready`, consumers and pause.
 */
#ifndef PIPELINE_QUEUE_INTERNAL_H
#define PIPELINE_QUEUE_INTERNAL_H

#include "base/map.h"
#include "component/memory_budget.h"
#include "os/timer.h"
#include "pipeline/queue/entry.h"
#include "pipeline/queue/health.h"
#include "pipeline/queue/learned_limit.h"
#include "pipeline/queue/sending_queue.h"

struct sending_queue {
    struct list link;
    struct runtime *runtime;
    char *exporter_id;
    char *directory; /* Empty for a queue in memory. */
    enum signal signal;
    unsigned references;
    struct exporter_node *node; /* NULL until it is bound. */
    unsigned generation;        /* Goes up when messages may no longer fit the options. */
    bool draining, hurried, aborted;
    struct timer dispatch_timer, retry_dispatch_timer, release_timer;

    struct queue_metrics metrics;
    struct list entries; /* The unfinished ones, oldest first. */
    struct queue_usage usage;
    uint64_t shown_size; /* This queue's part of the gauge. */
    struct account account;
    size_t message_bytes; /* The part of the account that messages and preparations take. */

    struct persistent_queue *disk; /* NULL for a queue in memory. */
    struct persistent_queue_owner disk_owner;
    struct list started;     /* Entries of which some ranges are finished, and some are not. */
    struct list recovered;   /* Calls for what the disk held, until the queue is bound. */
    uint64_t damaged;        /* Records that were passed over, likewise. */
    int64_t disk_full_until; /* Blocked submissions do not try the disk before this. */
    bool write_failed;       /* The latest one. */

    struct list blocked; /* Submissions that wait for room. */
    struct list batches; /* Oldest first. */
    size_t batch_count;
    struct timer batch_timer;
    struct map tenants;                  /* By their headers. */
    struct list turns;                   /* The same, in the order in which they are served. */
    size_t preparations, consumer_count; /* Of all tenants. */
    size_t in_flight;
    struct list due; /* Consumers that would try now, if fewer calls were in flight. */

    struct learned_limit learned;
    struct queue_health health;
    struct profile_times times;
};

/* Room can come from another queue or a new limit, of which no event tells. */
#define ROOM_POLL (50 * MILLISECOND)

static inline bool queue_on_disk(const struct sending_queue *queue)
{
    return queue->directory[0] != '\0';
}

/* Whether no further attempt is made, because the process ends or the disk keeps the rest. */
static inline bool queue_stopped(const struct sending_queue *queue)
{
    return queue->aborted || (queue->draining && queue_on_disk(queue));
}

static inline const struct log_source *queue_log(const struct sending_queue *queue)
{
    return &queue->node->exporter->log;
}

static inline void queue_dispatch_soon(struct sending_queue *queue)
{
    timer_start(&queue->dispatch_timer, 0);
}

/* sending_queue.c */

/* For an exporter that has none: no queue, one request at a time, and no retry. */
const struct exporter_settings *queue_settings(const struct sending_queue *queue);

/* capacity.c */

uint64_t sizer_measure(enum sizer sizer, const struct record *record);
/* Of all entries, in the sizer's unit. */
uint64_t queue_size(const struct sending_queue *queue);
/* `sign` is 1 for an entry that comes, and -1 for one that goes. */
void queue_resize(struct sending_queue *queue, const struct queue_entry *entry, int sign);
/* Brings the gauge of the size up to date. */
void queue_show_size(struct sending_queue *queue);
/* STATUS_UNAVAILABLE if there is no room for the record now; STATUS_TOO_LARGE if there never is. */
MUST_CHECK enum status queue_check_room(struct sending_queue *queue, const struct record *record,
                                        struct error *err);
/* Whether the record's tenant may not have more, whatever room the queue has. */
bool queue_tenant_is_full(struct sending_queue *queue, const struct record *record);
/* How much more memory messages may take. */
size_t queue_message_room(struct sending_queue *queue);
/* Whether a message of this size may be made now. One message may exceed the room where waiting
 * would free nothing: the queue holds no other, or only ones that wait for a retry. */
bool queue_has_message_room(struct sending_queue *queue, const struct tenant *tenant, size_t bytes);
void queue_charge_messages(struct sending_queue *queue, size_t bytes);
void queue_refund_messages(struct sending_queue *queue, size_t bytes);

/* enqueue.c */

/* Lets blocked submissions in, as far as there is room. */
void queue_unblock(struct sending_queue *queue);
/* Tells a waiting submission how one of its calls ended. `failure` is NULL if it was sent. */
void submission_note_result(struct submission *submission, const struct job_result *failure);
/* Answers a waiting submission, once all its calls have ended. */
void submission_finish(struct submission *submission);

/* recovery.c */

/* Opens the node's disk log, and makes entries and calls for what it holds. */
MUST_CHECK enum status queue_open_disk(struct sending_queue *queue,
                                       const struct exporter_node *node, struct error *err);
/* Counts and logs those, and lets them go on their way. */
void queue_resume_recovered(struct sending_queue *queue);

/* batcher.c */

/* Merges a new call into an open batch, opens one with it, or appends it to `pending`. */
void batcher_add(struct sending_queue *queue, struct queue_call *call);
/* Closes the batches that are due, or all while draining. A timer's callback. */
void batcher_flush(void *context);

/* prepare.c */

/* Begins to make the messages of the tenant's first pending call. False if that has to wait. */
bool queue_prepare_next(struct sending_queue *queue, struct tenant *tenant);

/* consumer.c */

/* Starts all that there are consumers and memory for. A timer's callback. */
void queue_dispatch(void *context);
/* Lets a tenant's consumers that only wait for its pause try again. A timer's callback. */
void consumers_resume(void *context);
/* Ends the wait of every consumer that is not in flight. */
void consumers_wake(struct tenant *tenant);
/* The same, and forgets their failures so far. */
void consumers_start_afresh(struct tenant *tenant);
/* Frees the messages that other tenants hold while they wait for a retry. */
void consumers_free_memory_for(struct sending_queue *queue, const struct tenant *needy);
void consumers_abort(struct tenant *tenant);

#endif
