/* Lets a receiver that fetches its data, and so can wait, keep pace with its pipelines. Loop only.
 */
#ifndef PIPELINE_BACKPRESSURE_H
#define PIPELINE_BACKPRESSURE_H

#include "component/component.h"

/* Whether a queue or a holder that this receiver's data can reach has no room. */
bool backpressure_from_pipelines(const struct component *receiver, enum signal signal);

/* Whether requests hold so much memory that the rest must be left to senders that cannot wait. */
bool backpressure_from_memory(const struct component *receiver);

/* For a receiver that cannot go on before it has its answers: hurries the holders on their way. */
void backpressure_hurry(const struct component *receiver, enum signal signal);

#endif
