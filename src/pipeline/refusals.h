/* Remembers who was refused lately, when and why, for the status page. Like the metrics, it belongs
 * to the process. Any thread may call. */
#ifndef PIPELINE_REFUSALS_H
#define PIPELINE_REFUSALS_H

#include "base/json_write.h"
#include "pipeline/request.h"

/* There is an entry for each receiver, sender and reason. Beyond this, a new one replaces the one
 * whose last refusal is longest ago. */
enum { REFUSALS_MAX = 64 };

void refusals_note(const char *receiver, const struct sender *sender, const struct error *why);

/* Writes the member "refusals", oldest first. */
void refusals_write(struct json_writer *out);

#endif
