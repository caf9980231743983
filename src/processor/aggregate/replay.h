/* Adds up again the requests that an earlier process or graph has left in the storage, one by one.
 */
#ifndef PROCESSOR_AGGREGATE_REPLAY_H
#define PROCESSOR_AGGREGATE_REPLAY_H

#include "processor/aggregate/aggregator.h"

/* On the loop. It holds one of the component's `refs` until nothing is left or the aggregator
 * drains. Then it closes the windows, whose time has run out before. */
void replay_start(struct aggregator *aggregator);

/* Takes over a request that is still on disk, for the store's reader or the next start. */
void replay_hand_back(struct store *store, struct stored_request *request);

#endif
