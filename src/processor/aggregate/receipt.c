/* Answers a waiting sender, or releases a stored request, once all of its groups have left. */
#include <stdlib.h>

#include "processor/aggregate/aggregator.h"
#include "processor/aggregate/replay.h"

void receipt_unref(struct aggregator *aggregator, struct receipt *receipt)
{
    if (--receipt->pending > 0) {
        return;
    }
    if (receipt->stored != NULL && receipt->is_undelivered) {
        replay_hand_back(aggregator->store, receipt->stored);
    } else if (receipt->stored != NULL) {
        store_remove(aggregator->store, receipt->stored);
    }
    free(receipt);
}

/* Of several failures, the sender hears of one that sending again can overcome. */
static void settle(struct aggregator *aggregator, struct receipt *receipt,
                   const struct job_result *result)
{
    struct submission *waiter = receipt->waiter;
    bool has_failed = result->error.status != STATUS_OK;

    receipt->is_undelivered |= has_failed && job_result_is_temporary(result);
    if (waiter != NULL && has_failed && !job_result_is_temporary(&waiter->result)) {
        waiter->result = *result;
    }
    if (waiter == NULL) {
        receipt_unref(aggregator, receipt);
    } else if (--receipt->pending == 1) { /* The last is the waiter's job. */
        receipt->waiter = NULL;
        waiter->done(waiter);
    }
}

void receipts_settle(struct aggregator *aggregator, struct list *refs,
                     const struct job_result *result)
{
    for (struct list *member; (member = list_pop(refs)) != NULL;) {
        struct receipt_ref *ref = CONTAINER_OF(member, struct receipt_ref, link);

        windows_refund(aggregator, ref->bytes);
        settle(aggregator, ref->receipt, result);
        free(ref);
    }
}
