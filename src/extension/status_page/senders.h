/* Records who sent what, and what was wrong with it. Any thread may call. */
#ifndef EXTENSION_STATUS_PAGE_SENDERS_H
#define EXTENSION_STATUS_PAGE_SENDERS_H

#include "base/json_write.h"
#include "pipeline/observer.h"

/* Beyond this, a new sender replaces the one that has been silent longest. */
enum { SENDERS_MAX = 256 };

/* NULL if memory is short. A reload shares them, by reference; that is for the loop only. */
struct senders *senders_new(void);
struct senders *senders_ref(struct senders *senders);
void senders_unref(struct senders *senders); /* Accepts NULL. */

/* A sender is a service and its source: a peer's address, a scrape target or a watched folder. */
void senders_record(struct senders *senders, const struct request *request,
                    const struct observation *seen, const struct findings *findings,
                    const struct changes *changes);

/* Takes a request that was recorded out of the throughput, and counts it as refused. */
void senders_retract(struct senders *senders, const struct request *request,
                     const struct observation *seen);

/* Writes the members "throughput" and "senders". */
void senders_write(struct senders *senders, struct json_writer *out);

#endif
