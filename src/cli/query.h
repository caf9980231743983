/* Holds what `top` and `diff` share: their flags, the way from requests to one model whose samples
 * can be added up, and the printing of weights. */
#ifndef CLI_QUERY_H
#define CLI_QUERY_H

#include "analysis/functions.h"
#include "cli/requests.h"
#include "cli/symbols.h"

/* The member `query` of a command's options. */
struct query_options {
    const char *from, *type, *limit;
    struct arguments filters, symbols;
    bool json, total;
};

/* clang-format off */
#define QUERY_FLAGS                                                                                \
    {FLAG("type", FLAG_TEXT, query.type), .argument = "TYPE[/UNIT]", .help = INPUT_CHOICE_HELP},   \
    {FLAG("filter", FLAG_PAIRS, query.filters), .argument = "KEY=VALUE",                           \
     .help = "Counts only samples with this attribute, such as service.version=2. Repeatable."},   \
    {FLAG("limit", FLAG_TEXT, query.limit), .argument = "ROWS",                                    \
     .help = "Lists so many functions, or all for 0. The default is 20, or all with --json."},     \
    {FLAG("json", FLAG_SWITCH, query.json), .help = "Prints one line of JSON."},                   \
    SYMBOLS_FLAG(query.symbols),                                                                   \
    {FLAG("from", FLAG_TEXT, query.from), .argument = "FORMAT", .help = INPUT_FROM_HELP}
/* clang-format on */

/* Must not be moved. */
struct query {
    const struct query_options *options;
    bool compares;
    uint32_t limit; /* Of the rows in one list. */
    struct request_reader reader;
    struct symbols symbols;
    struct changes changes;
    struct slice wanted_type; /* What `--type` chooses; may be empty. */
};

/* `compares` has files read with all that they tell of their sampling, and functions named alike in
 * all runs. False once the error has been printed, and then there is nothing to close. */
MUST_CHECK bool query_open(struct query *query, const struct query_options *options, bool compares,
                           struct arena *arena);
void query_close(struct query *query);

/* Names the frames, threads and services of all that was read, and gives each type one unit. */
MUST_CHECK enum status query_prepare(struct query *query, const struct request_list *requests,
                                     struct error *err);

/* The selected samples of some requests, with levels counted and `drop_frames` applied. */
struct query_result {
    struct profiles profiles;
    struct slice default_type; /* TYPE/UNIT; empty if there are no samples. */
};

/* Selects by `--filter` and by the KEY=VALUE pairs of `further`, and leaves the prepared requests
 * as they are. A selection without samples is STATUS_INVALID. */
MUST_CHECK enum status query_select(struct query *query, const struct request_list *requests,
                                    struct arguments further, struct query_result *result,
                                    struct error *err);

/* The TYPE/UNIT that `--type` names, or else the default. STATUS_INVALID if there is none such. */
MUST_CHECK enum status query_choose_type(const struct query *query,
                                         const struct query_result *result, struct slice *type,
                                         struct error *err);

/* One table of all the samples of a type. */
MUST_CHECK enum status query_sum(const struct query *query, const struct query_result *result,
                                 struct slice type, struct function_table *table,
                                 struct error *err);

/* Says on standard error what was repaired and left out. */
void query_print_notes(struct query *query);

/* Prints the line that names the type that is shown, and the model's other types. */
void query_print_type(const struct profiles *profiles, struct slice type);

/* Puts the members `type` and `other_types`. */
void query_put_type(const struct profiles *profiles, struct slice type, struct json_writer *json);

/* Says how many of `count` rows were not listed, if any. */
void query_print_rest(uint32_t count, uint32_t listed);

/* A weight of a TYPE/UNIT for people to read, such as "1.25 s" or "3.00 MiB". */
struct weight_text {
    char text[32];
};

struct weight_text weight_text(int64_t weight, struct slice type);

#endif
