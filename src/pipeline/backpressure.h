/* Tells a receiver that fetches its data, and so can wait, when to take no more. Loop only. */
#ifndef PIPELINE_BACKPRESSURE_H
#define PIPELINE_BACKPRESSURE_H

#include "component/component.h"

/* Whether a request waits for room in a queue that this receiver's data can reach. */
bool backpressure_from_queues(const struct component *receiver, enum signal signal);

/* Whether requests hold so much memory that the rest must be left to senders that cannot wait. */
bool backpressure_from_memory(const struct component *receiver);

#endif
