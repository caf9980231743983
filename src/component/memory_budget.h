/* Keeps the process within its memory limit. Any thread may charge the one budget.
 *
 * Bodies, queues and held data together may take half. Of that half, the queues share one half in
 * equal parts, so that a dead backend starves neither the other exporters nor the receivers.
 * Whatever is not taken is working memory. */
#ifndef COMPONENT_MEMORY_BUDGET_H
#define COMPONENT_MEMORY_BUDGET_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"
#include "base/meter.h"

enum account_kind {
    /* A request that is being read, or waits for a worker or for its answer. */
    ACCOUNT_BODY,
    /* One exporter's queue. An empty queue may go past its share, for one large request. */
    ACCOUNT_QUEUE,
    /* A worker's run, opened and closed on that worker. When memory is short the oldest waits
     * for the younger ones, which are refused, so that one request always finishes. */
    ACCOUNT_WORK,
    /* What one processor holds. It is refused as a body is, and keeps to its share by itself. */
    ACCOUNT_HELD,
    ACCOUNT_KINDS,
};

struct budget_usage {
    size_t limit;
    size_t used[ACCOUNT_KINDS];
    uint64_t charges;  /* Since the start, granted or not. */
    uint64_t refusals; /* Charges that were refused as retryable. */
};

struct memory_budget {
    pthread_mutex_t lock;
    pthread_cond_t work_refunded;
    struct budget_usage usage;
    struct list accounts[ACCOUNT_KINDS]; /* The open ones, oldest first. */
    size_t queue_count, holder_count;
    bool oldest_waits;
};

struct account {
    struct meter meter;
    struct memory_budget *budget;
    enum account_kind kind;
    size_t bytes;
    size_t held_elsewhere; /* For ACCOUNT_WORK: the bytes that its request has in other accounts. */
    size_t limit; /* For ACCOUNT_WORK on the loop, which must not wait: its own bound. Else 0. */
    struct list link;
};

void budget_init(struct memory_budget *budget, size_t limit);
void budget_deinit(struct memory_budget *budget);

/* What is charged already stays, even above a lower limit. */
void budget_set_limit(struct memory_budget *budget, size_t limit);

struct budget_usage budget_usage(struct memory_budget *budget);

/* The bytes that each queue may take. At least one queue's account must be open. */
size_t budget_queue_share(struct memory_budget *budget);

/* The same for the accounts of the kind ACCOUNT_HELD. */
size_t budget_held_share(struct memory_budget *budget);

/* The account must not be moved while it is open. */
void account_open(struct account *account, struct memory_budget *budget, enum account_kind kind);

/* Refunds what is left. */
void account_close(struct account *account);

/* Declares a local account that is closed when its block is left, and so after the buffers and
 * arenas that are declared later. */
#define SCOPED_ACCOUNT(name, budget, kind)                       \
    __attribute__((cleanup(account_close))) struct account name; \
    account_open(&(name), budget, kind)

/* The status that a charge of `bytes` would get. Not for ACCOUNT_WORK. */
enum status account_room(struct account *account, size_t bytes);

/* Charges for memory that exists already and only changes hands. */
void account_take_over(struct account *account, size_t bytes);

#endif
