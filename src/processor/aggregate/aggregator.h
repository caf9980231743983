/* Defines the state that the files of the aggregate processor share.
 *
 * A group is the sum of one service's profiles. A window has the groups of one tenant, and leaves
 * as one request, its result. A request is staged into the groups of an open window on any thread,
 * and is committed on the loop. All else happens on the loop, except that a worker builds results.
 */
#ifndef PROCESSOR_AGGREGATE_AGGREGATOR_H
#define PROCESSOR_AGGREGATE_AGGREGATOR_H

#include <stdatomic.h>

#include "base/backoff.h"
#include "base/map.h"
#include "component/memory_budget.h"
#include "os/timer.h"
#include "pipeline/holder.h"
#include "processor/aggregate/settings.h"
#include "processor/aggregate/store.h"
#include "transform/aggregate/sum.h"
#include "transform/split.h"

/* Stands for a request that must be kept track of until all of its groups have left. */
struct receipt {
    uint32_t pending;              /* Those groups, and the job while it lasts. */
    struct submission *waiter;     /* Its sender waits for the results; or NULL. */
    struct stored_request *stored; /* Or NULL. */
    bool is_undelivered;           /* A result was given up, so the request stays on disk. */
};

/* One receipt in one group's list. */
struct receipt_ref {
    struct list link;
    struct receipt *receipt;
    size_t bytes; /* What it is charged for keeping track of the request. */
};

struct volume {
    uint64_t samples, bytes;
};

struct group {
    struct list link;
    struct window *window;
    struct group **slot; /* In `by_service` of that, while it is open. */
    struct aggregator *aggregator;
    struct meter meter; /* Counts `bytes`, and charges the aggregator's account. */
    atomic_size_t bytes;
    pthread_mutex_t staging; /* For staging into `sum`, and for making it. */
    struct sum *sum;
    uint32_t stagings; /* Requests that are neither committed nor discarded; under the lock. */

    struct list receipts;
    struct volume in;
    uint64_t unkept;    /* The samples of requests without a receipt, which exist nowhere else. */
    bool shares_stored; /* A request on disk also belongs to another group. */
};

enum window_state { WINDOW_OPEN, WINDOW_CLOSED, WINDOW_BUILDING, WINDOW_SENDING, WINDOW_RETRYING };

struct window {
    struct list link;
    struct aggregator *aggregator;
    struct origin origin; /* Without a sender. */
    struct slice key;     /* What the origin's first three members amount to. */
    struct list groups;
    struct map by_service; /* Of `struct group *`, while it is open. */
    enum window_state state;

    bool was_observed;
    enum status refusal; /* Unless that is OK, its tenant's senders get it too. */
    struct list receipts;
    struct volume in, out;
    uint64_t unkept;
    struct task build;
    struct error build_error;
    struct blob *result;
    struct sample_range piece; /* What is being sent of it: all, unless that was too large. */
    uint64_t taken;            /* Of that piece, as in `struct request`. */
    struct timer retry;
    struct backoff backoff;
};

struct aggregator {
    struct component *self;
    const struct aggregate_settings *settings;
    struct arena arena;
    struct sum_rules rules;
    struct config_strings headers;
    struct account account;
    struct store *store; /* NULL without `storage`. */
    uint64_t max_stored_bytes;

    pthread_mutex_t lock;     /* For the next two, their groups, and each window's `refusal`. */
    struct map open;          /* Of `struct window *`, by key. */
    struct list closed;       /* Oldest first. */
    atomic_size_t held_bytes; /* Of all groups and results, and of the results' jobs. */

    struct timer end_of_window;
    uint32_t unbuilt; /* Windows in the state WINDOW_CLOSED. */
    uint64_t open_stored_bytes;
    bool has_waiters; /* In an open window. */
    bool is_replaying, is_draining, is_aborted;
};

#define GROUP_OF(member) CONTAINER_OF(member, struct group, link)
#define WINDOW_OF(member) CONTAINER_OF(member, struct window, link)

/* windows.c */

/* Finds or opens the group of a service, and counts one more staging in it. It fails with
 * STATUS_UNAVAILABLE while the tenant's last result is refused. Any thread may call. */
MUST_CHECK enum status windows_enter(struct aggregator *aggregator, const struct origin *origin,
                                     struct slice service, struct group **group, struct error *err);
/* Ends a staging. A group that `is_spent` has run out of memory, and leaves early. */
void windows_leave(struct group *group, bool is_spent);

/* Whether there is memory for another request. Any thread may call. */
bool windows_have_room(const struct aggregator *aggregator);

/* After any change: closes what must leave early, sends what is ready, and times the rest. */
void windows_review(struct aggregator *aggregator);
void windows_close_all(struct aggregator *aggregator);

/* Gives back memory that has outlived its group. */
void windows_refund(struct aggregator *aggregator, size_t bytes);

/* For result.c. */
void window_free_groups(struct window *window);
void window_free(struct window *window);

/* result.c */

/* Builds and sends the result of a closed window, until it is taken. Then it frees the window. */
void result_begin(struct window *window);
/* Frees a window that waits to try again, although its result has not been taken. */
void result_give_up(struct window *window, const char *why);

/* receipt.c */

void receipt_unref(struct aggregator *aggregator, struct receipt *receipt);

/* Empties a list of `struct receipt_ref`, whose window has this result. */
void receipts_settle(struct aggregator *aggregator, struct list *refs,
                     const struct job_result *result);

#endif
