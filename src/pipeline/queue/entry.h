/* A sending queue holds entries, and the calls that deliver them.
 *
 * An entry is one whole request. It alone is stored, acknowledged and counted in the queue's size,
 * and it never changes. A call is one message to the backend, for either several whole entries of
 * one tenant, or one range of one entry's samples. It alone is merged, cut and retried, and it is
 * never stored.
 *
 * Every sample that is not yet sent or dropped belongs to exactly one call. An entry is finished
 * when its last call is. */
#ifndef PIPELINE_QUEUE_ENTRY_H
#define PIPELINE_QUEUE_ENTRY_H

#include "pipeline/export/submission.h"
#include "pipeline/queue/metrics.h"
#include "pipeline/queue/tenant.h"

struct queue_entry {
    struct list link; /* In the queue's `entries`. */
    struct tenant *tenant;
    struct record record;        /* In a disk queue it has no body. */
    struct stored_record stored; /* Of a queue in memory, only its `body_len` is set. */
    /* The calls whose `entry` this is, in the order of their ranges. */
    struct list calls;
    struct queue_entry *next_merged; /* The next whole entry in the same call. */
    struct list started_link;        /* In the queue's `started`, once a range is finished. */
    uint64_t finished_bytes;         /* The size of the messages for those ranges. */
    struct submission *waiter;       /* The one whose answer waits for the backend's, or NULL. */
    bool orphaned;                   /* The sender that waited has gone, unanswered. */
    bool is_kept;                    /* That sender has the data too, and can wait for ever. */
    uint8_t trace_state[];
};

struct queue_call {
    struct list link; /* In its tenant's `pending` or `ready`, unless someone is working on it. */
    struct list entry_link;
    struct queue_entry *entry; /* The first, if it has several. */
    struct sample_range range;
    uint64_t items; /* Its part of the items that its entries came with. */
    bool pending;
    int64_t first_attempt; /* Of a call that has made way for others during a pause; else 0. */

    struct record message; /* It has no body until the call is prepared. */
    size_t charged;        /* For that body, unless it is the entry's own. */
    unsigned generation;   /* The queue's, when the message was made. */

    /* What the next preparation has to know. */
    size_t memory_needed;                   /* At least; 0 if none has been tried. */
    int64_t short_since;                    /* When one first lacked working memory; else 0. */
    uint64_t refused_size, refused_samples; /* Of a message that the backend found too large. */
};

#define CALL_OF(member) CONTAINER_OF(member, struct queue_call, link)
#define SIBLING_OF(member) CONTAINER_OF(member, struct queue_call, entry_link)

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is a declarator. */
#define CALL_FOR_EACH_ENTRY(each, call) \
    for (struct queue_entry *each = (call)->entry; each != NULL; each = each->next_merged)
/* NOLINTEND(bugprone-macro-parentheses) */

/* What an entry for this record and its first call take of the memory budget. */
size_t entry_memory(const struct record *record, bool on_disk);

/* Makes an entry, with one call for all of it that is in no list yet, and counts it in the queue's
 * size and memory. A queue in memory takes a reference to the body. NULL if memory is short. */
struct queue_call *entry_new(struct sending_queue *queue, const struct record *record,
                             size_t body_len);

/* Frees an entry that the disk has let go of. */
void entry_free(struct sending_queue *queue, struct queue_entry *entry);

/* Gives `call`'s entry one more call, which comes just before `call` among its ranges and is in no
 * list. NULL if memory is short. */
struct queue_call *call_insert_before(struct sending_queue *queue, struct queue_call *call,
                                      struct sample_range range, uint64_t items);

/* Frees a call whose samples another call has taken over. */
void call_free(struct sending_queue *queue, struct queue_call *call);

/* Adds the one entry of `other` to `call`, after `last`, and frees `other`. */
void call_merge(struct sending_queue *queue, struct queue_call *call, struct queue_entry *last,
                struct queue_call *other);

/* Moves the second half of the entries of a merged call to a new pending call. It does nothing if
 * memory is short, so the cause comes up again. */
void call_halve_entries(struct sending_queue *queue, struct queue_call *call);

/* Gives the call a message, whose body it takes over, and appends it to `ready`. */
void call_make_ready(struct sending_queue *queue, struct queue_call *call,
                     const struct record *message, unsigned generation);

/* Discards any message of the call, and appends it to `pending`. */
void call_append_pending(struct sending_queue *queue, struct queue_call *call);

/* Discards the call's message, and puts it at the front of `pending`. It may be joined with pending
 * neighbours of its range, so that their record is decoded once for all, and is then gone. */
void call_put_back(struct sending_queue *queue, struct queue_call *call);

/* These two end a call. They count its items, and finish the entries that have no other call. */
void call_sent(struct sending_queue *queue, struct queue_call *call);
void call_dropped(struct sending_queue *queue, struct queue_call *call, enum drop_reason reason,
                  const struct job_result *failure);

/* Frees a call, and the entries that have no other, without counting or releasing them. */
void call_forget(struct sending_queue *queue, struct queue_call *call);

/* Whether all its entries have senders that still have the data, and want an answer soon. */
bool call_is_awaited(const struct queue_call *call);
/* Whether all its entries are kept by their senders. */
bool call_is_kept(const struct queue_call *call);
/* Whether all its entries are orphaned. */
bool call_is_orphaned(const struct queue_call *call);

#endif
