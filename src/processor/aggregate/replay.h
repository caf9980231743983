/* Adds up again the requests that an earlier process has left in the storage, one at a time. */
#ifndef PROCESSOR_AGGREGATE_REPLAY_H
#define PROCESSOR_AGGREGATE_REPLAY_H

#include "processor/aggregate/aggregator.h"

/* On the loop. It holds one of the component's `refs` until nothing is left or the aggregator
 * drains. Then it closes the windows, whose time has run out in that earlier process. */
void replay_start(struct aggregator *aggregator);

#endif
