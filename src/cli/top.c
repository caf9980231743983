#include "cli/commands.h"
#include "cli/query.h"
#include "cli/terminal.h"
#include "profile/semconv.h"

struct options {
    struct query_options query;
    const char *group_by;
};

static const struct flag flags[] = {
    {FLAG("group-by", FLAG_TEXT, group_by), .argument = "KEY",
     .help = "Makes a list for each value of an attribute, or with `thread` for each thread."},
    {FLAG("total", FLAG_SWITCH, query.total),
     .help = "Sorts by total weight, which includes a function's callees."},
    QUERY_FLAGS,
    {0},
};

struct report {
    struct query_result selected;
    struct slice type;
    struct slice group_key;
    struct function_table all;
    struct function_tables groups;
    uint32_t limit;
};

static enum status make_report(struct query *query, const struct request_list *requests,
                               struct report *report, struct error *err)
{
    if (query_prepare(query, requests, err) != STATUS_OK ||
        query_select(query, requests, (struct arguments){0}, &report->selected, err) != STATUS_OK ||
        query_choose_type(query, &report->selected, &report->type, err) != STATUS_OK ||
        query_sum(query, &report->selected, report->type, &report->all, err) != STATUS_OK) {
        return err->status;
    }
    struct function_query grouped = {.sample_type = report->type,
                                     .group_key = report->group_key,
                                     .by_total = query->options->total};

    return report->group_key.len > 0
               ? functions_sum(&report->selected.profiles, grouped, &report->groups, err)
               : STATUS_OK;
}

static void put_table(const struct function_table *table, uint32_t limit, struct json_writer *json)
{
    json_put_open(json, "functions", '[');
    for (uint32_t i = 0; i < MIN(table->len, limit); i++) {
        json_put_open(json, NULL, '{');
        json_put_text(json, "name", table->at[i].name);
        json_put_integer(json, "self", table->at[i].self.weight);
        json_put_integer(json, "total", table->at[i].total.weight);
        json_put_close(json, '}');
    }
    json_put_close(json, ']');
    json_put_integer(json, "total", table->all.weight);
}

static enum status print_json(const struct report *report, struct error *err)
{
    struct buffer line;
    struct json_writer json = {.out = &line};

    buffer_init(&line, INPUT_MAX_SIZE, NULL);
    json_put_open(&json, NULL, '{');
    put_table(&report->all, report->limit, &json);
    query_put_type(&report->selected.profiles, report->type, &json);
    if (report->group_key.len > 0) {
        json_put_open(&json, "groups", '[');
        VECTOR_FOR_EACH (table, report->groups) {
            json_put_open(&json, NULL, '{');
            json_put_text(&json, "name", table->group);
            put_table(table, report->limit, &json);
            json_put_close(&json, '}');
        }
        json_put_close(&json, ']');
    }
    json_put_close(&json, '}');
    return print_buffer_line(&line, err);
}

static double percent_of_all(const struct report *report, struct amount amount)
{
    int64_t all = report->all.all.weight;

    return all != 0 ? 100 * (double)amount.weight / (double)all : 0;
}

static void print_table(const struct report *report, const struct function_table *table)
{
    print_style(STYLE_BOLD);
    print_format("%11s %7s %11s %7s  %s\n", "self", "share", "total", "share", "function");
    print_style(STYLE_PLAIN);
    for (uint32_t i = 0; i < MIN(table->len, report->limit); i++) {
        const struct function_weight *function = &table->at[i];

        print_format("%11s %6.2f%% %11s %6.2f%%  ",
                     weight_text(function->self.weight, report->type).text,
                     percent_of_all(report, function->self),
                     weight_text(function->total.weight, report->type).text,
                     percent_of_all(report, function->total));
        print_text(function->name);
        print_format("\n");
    }
    query_print_rest(table->len, report->limit);
}

static void print_report(const struct report *report)
{
    query_print_type(&report->selected.profiles, report->type);
    print_format("Total: %s\n", weight_text(report->all.all.weight, report->type).text);
    if (report->group_key.len == 0 && report->all.len > 0) {
        print_format("\n");
        print_table(report, &report->all);
    }
    VECTOR_FOR_EACH (table, report->groups) {
        print_format("\n%s", table->group.len > 0 ? "" : "Without ");
        print_text(report->group_key);
        print_format("%s", table->group.len > 0 ? "=" : "");
        print_text(table->group);
        print_format(": %s, %.2f%%\n", weight_text(table->all.weight, report->type).text,
                     percent_of_all(report, table->all));
        print_table(report, table);
    }
}

static bool list_functions(struct query *query, struct arguments paths, const char *group_by)
{
    struct report report = {.group_key = slice_from_string(group_by), .limit = query->limit};
    struct request_list requests = {0};
    struct error err;

    if (slice_is(report.group_key, "thread")) {
        report.group_key = SLICE(KEY_THREAD_NAME);
    }
    VECTOR_FOR_EACH (path, paths) {
        if (!request_reader_add(&query->reader, *path, &requests)) {
            return false;
        }
    }
    if (make_report(query, &requests, &report, &err) != STATUS_OK ||
        (query->options->json && print_json(&report, &err) != STATUS_OK)) {
        print_error_line("%s", err.message);
        return false;
    }
    if (!query->options->json) {
        print_report(&report);
    }
    requests_warn_of_type(&requests, report.type);
    query_print_notes(query);
    return true;
}

static int run(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct query query;

    if (!query_open(&query, &options->query, false, invocation->arena)) {
        return EXIT_TROUBLE;
    }
    bool listed = list_functions(&query, invocation->operands, options->group_by);

    query_close(&query);
    return listed ? 0 : EXIT_TROUBLE;
}

const struct command command_top = {
    .syntax = {.command = "top",
               .operands = "FILE...",
               .min_operands = 1,
               .max_operands = UINT32_MAX,
               .summary = "Adds up profile files and folders of them, and lists the functions by "
                          "their own weight.",
               .flags = flags,
               .notes = "Exits with 0, or with 2 on an error."},
    .brief = "Lists the heaviest functions of profile files.",
    .options_size = sizeof(struct options),
    .failure = EXIT_TROUBLE,
    .run = run,
};
