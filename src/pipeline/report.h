/* Tells the operator what was found in a request and what was done to it: every case in a
 * counter, and each kind now and then in the log. Any thread may call. */
#ifndef PIPELINE_REPORT_H
#define PIPELINE_REPORT_H

#include "component/component.h"
#include "pipeline/request.h"

/* Makes the counters of findings appear, at 0. */
void report_declare_metrics(void);

void report_findings(const struct component *receiver, const struct sender *sender,
                     const struct findings *findings);

/* `source` may be NULL. */
void report_changes(const struct log_source *source, const struct changes *changes);

/* Notes the time for each service that the resources name. */
void report_services(const struct profiles *profiles, uint64_t arrival);

/* Items that an exporter without a queue has been shown. */
void report_inspected(const struct component *exporter, uint64_t samples);

void report_processed(const struct component *processor, uint64_t samples_in, uint64_t samples_out);

#endif
