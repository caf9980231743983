/* Prints what `diff` has found, as text or as JSON. */
#ifndef CLI_DIFF_REPORT_H
#define CLI_DIFF_REPORT_H

#include "analysis/comparison.h"
#include "cli/query.h"

struct diff_report {
    struct slice names[SIDE_COUNT];
    struct query_result selected[SIDE_COUNT];
    struct slice type;
    struct function_table tables[SIDE_COUNT];
    struct comparison comparison;
    bool is_gate; /* Whether there was a `--fail-above`, which gives the next two their meaning. */
    double points;
    enum verdict verdict;
};

MUST_CHECK enum status diff_report_print(const struct diff_report *report,
                                         const struct query *query, struct error *err);

#endif
