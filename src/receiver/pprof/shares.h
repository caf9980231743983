/* Keeps all scraping in the process within a share of its descriptors and of its memory budget, so
 * that pushes, exporters and the relay's own pages always have the rest. Loop only. */
#ifndef RECEIVER_PPROF_SHARES_H
#define RECEIVER_PPROF_SHARES_H

#include "component/memory_budget.h"

/* Descriptors: half of the process's limit. */

/* When descriptors are short, the slow kinds cannot take them all. */
enum turn_kind { TURN_BRIEF, TURN_RECORDING, TURN_FAILING, TURN_KINDS };

/* The right to use one connection. It lives inside its owner, who fills in the first group. */
struct turn {
    enum turn_kind kind;
    void (*granted)(struct turn *turn); /* Must not call the functions below. */

    bool held;
    struct list link;
};

/* Counts the pages that are being scraped. `change` is negative for those that no longer are. */
void shares_count_pages(int change);

/* Whether there are more pages than descriptors for them, so that no connection may stay idle. */
bool descriptors_are_short(void);

/* Returns whether the turn is held at once. If not, `granted` is called when it is. */
bool turn_take(struct turn *turn);

/* Gives it back, or stops waiting for it. Harmless the second time. */
void turn_end(struct turn *turn);

/* Memory: a part of the budget for each use. */

enum memory_use {
    USE_BASELINES,
    USE_ANSWERS, /* Those that are arriving, or wait to be accepted. */
    USE_COUNT,
};

/* Its meter charges both the use's part and the budget. It must not be moved while it is open. */
struct share_account {
    struct meter meter;
    struct account account;
    enum memory_use use;
};

void share_account_open(struct share_account *share, struct memory_budget *budget,
                        enum memory_use use);
/* Refunds what is left. */
void share_account_close(struct share_account *share);

/* The size limit of one answer, which leaves room for others beside it. */
size_t shares_largest_answer(struct memory_budget *budget);

/* The right to have a job in the pipelines. The jobs are few, so that a push never waits long for a
 * worker. It lives inside its owner, who fills in the first group. */
struct job_turn {
    struct memory_budget *budget;
    void (*granted)(struct job_turn *turn); /* Must not call the functions below. */

    size_t bytes;
    bool asked, held;
    struct list link;
};

/* Asks for a job of about this size, unless it has asked already. Returns whether the turn is held.
 * If not, `granted` is called when it is, in the order of asking. */
bool job_turn_take(struct job_turn *turn, size_t bytes);

/* Gives it back, or stops waiting for it. Harmless if it has not asked. */
void job_turn_end(struct job_turn *turn);

#endif
