#include <stdlib.h>

#include "cli/commands.h"
#include "cli/diff_report.h"
#include "cli/output.h"
#include "cli/terminal.h"
#include "codec/flamegraph/html.h"
#include "profile/default_type.h"

enum { EXIT_REGRESSION = 1 };

struct options {
    struct query_options query;
    struct arguments selections[SIDE_COUNT];
    const char *fail_above, *html;
};

static const struct flag flags[] = {
    {FLAG("base", FLAG_PAIRS, selections[SIDE_BASE]), .argument = "KEY=VALUE",
     .help = "Selects the base by an attribute, such as service.version=1. Repeatable."},
    {FLAG("new", FLAG_PAIRS, selections[SIDE_NEW]), .argument = "KEY=VALUE",
     .help = "Selects the new side in the same way."},
    {FLAG("fail-above", FLAG_TEXT, fail_above), .argument = "POINTS",
     .help = "Exits with 1 if a share rose by more percentage points, and beyond sampling noise."},
    {FLAG("html", FLAG_TEXT, html), .argument = "FILE",
     .help = "Also writes a differential flame graph."},
    {FLAG("total", FLAG_SWITCH, query.total),
     .help = "Compares total shares, which include a function's callees, in place of its own."},
    QUERY_FLAGS,
    {0},
};

static bool read_options(const struct options *options, struct arguments paths, double *points)
{
    char *end = NULL;

    if (paths.len == 1 &&
        (options->selections[SIDE_BASE].len == 0 || options->selections[SIDE_NEW].len == 0)) {
        print_error_line("diff needs BASE and NEW, or one capture with --base and --new");
        return false;
    }
    if (options->html != NULL && output_is_standard(options->html)) {
        print_error_line("--html needs a file, since the list goes to standard output");
        return false;
    }
    if (options->html != NULL && input_may_be_profile(options->html)) {
        print_error_line("--html would replace %s, which may be a profile", options->html);
        return false;
    }
    if (options->fail_above == NULL) {
        return true;
    }
    *points = strtod(options->fail_above, &end);
    if (end == options->fail_above || (*end != '\0' && strcmp(end, "%") != 0) ||
        !(*points >= 0 && *points <= 100)) {
        print_error_line("--fail-above takes percentage points from 0 to 100, such as 3 or 0.5");
        return false;
    }
    return true;
}

/* Reads a path that both sides name only once, as it may be a pipe. */
static bool read_sides(struct query *query, const char *const paths[SIDE_COUNT],
                       struct request_list *all, struct request_list sides[SIDE_COUNT])
{
    bool is_one = strcmp(paths[SIDE_BASE], paths[SIDE_NEW]) == 0;

    if (!request_reader_add(&query->reader, paths[SIDE_BASE], all)) {
        return false;
    }
    uint32_t base_len = all->len;
    uint32_t new_start = is_one ? 0 : base_len;

    if (!is_one && !request_reader_add(&query->reader, paths[SIDE_NEW], all)) {
        return false;
    }
    sides[SIDE_BASE] = (struct request_list){.at = all->at, .len = base_len};
    sides[SIDE_NEW] = (struct request_list){.at = all->at + new_start, .len = all->len - new_start};
    return true;
}

static struct slice side_name(const char *path, struct arguments selection, struct arena *arena)
{
    struct slice name = slice_from_string(path);

    VECTOR_FOR_EACH (pair, selection) {
        name = arena_printf(arena, SLICE_FMT " %s", SLICE_ARG(name), *pair);
    }
    return name;
}

static enum status blame(const struct diff_report *report, enum side side, struct error *err)
{
    return error_prefix(err, SLICE_FMT, SLICE_ARG(report->names[side]));
}

static bool both_have(const struct diff_report *report, struct slice type)
{
    struct profile_cursor chosen;
    struct error absent;

    return profiles_choose_type(&report->selected[SIDE_BASE].profiles, type, &chosen, &absent) ==
               STATUS_OK &&
           profiles_choose_type(&report->selected[SIDE_NEW].profiles, type, &chosen, &absent) ==
               STATUS_OK;
}

/* Without `--type`, it is the base's default type, or if the new side lacks that, its own. */
static enum status choose_type(const struct query *query, struct diff_report *report,
                               struct error *err)
{
    struct slice types[SIDE_COUNT];

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        if (query_choose_type(query, &report->selected[side], &types[side], err) != STATUS_OK) {
            return blame(report, side, err);
        }
    }
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        if (both_have(report, types[side])) {
            report->type = types[side];
            return STATUS_OK;
        }
    }
    struct slice base = profiles_list_types(&report->selected[SIDE_BASE].profiles);
    struct slice changed = profiles_list_types(&report->selected[SIDE_NEW].profiles);

    return error_set(err, STATUS_INVALID,
                     "--type has to name a sample type of both sides; the base has " SLICE_FMT
                     ", and the new side has " SLICE_FMT,
                     SLICE_ARG(base), SLICE_ARG(changed));
}

static enum status compare(struct query *query, const struct options *options,
                           const struct request_list sides[SIDE_COUNT], struct diff_report *report,
                           struct error *err)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct query_result *selected = &report->selected[side];

        if (query_select(query, &sides[side], options->selections[side], selected, err) !=
            STATUS_OK) {
            return blame(report, side, err);
        }
        if (selected->default_type.len == 0) {
            error_format(err, STATUS_INVALID, "there are no samples to compare");
            return blame(report, side, err);
        }
    }
    if (choose_type(query, report, err) != STATUS_OK) {
        return err->status;
    }
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct function_table *table = &report->tables[side];

        if (query_sum(query, &report->selected[side], report->type, table, err) != STATUS_OK) {
            return blame(report, side, err);
        }
        if (table->all.weight == 0) {
            struct slice types = profiles_list_types(&report->selected[side].profiles);

            error_format(err, STATUS_INVALID,
                         "there is no weight of " SLICE_FMT " to compare; the types are " SLICE_FMT,
                         SLICE_ARG(report->type), SLICE_ARG(types));
            return blame(report, side, err);
        }
    }
    return comparison_make(report->tables, options->query.total, &query->reader.arena,
                           &report->comparison, err);
}

static enum status write_html(struct query *query, const struct diff_report *report,
                              const char *path, struct error *err)
{
    struct flame_source sources[SIDE_COUNT];
    SCOPED_BUFFER(page, INPUT_MAX_SIZE, NULL);

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        sources[side] = (struct flame_source){.profiles = &report->selected[side].profiles,
                                              .name = report->names[side]};
    }
    bool written = flame_html_compare(sources[SIDE_BASE], sources[SIDE_NEW], report->type, &page,
                                      &query->changes, err) == STATUS_OK &&
                   output_write(path, buffer_slice(&page), err) == STATUS_OK;

    return written ? STATUS_OK : error_prefix(err, "%s", path);
}

static int diff(struct query *query, const struct invocation *invocation, double points)
{
    const struct options *options = invocation->options;
    struct arguments operands = invocation->operands;
    const char *paths[SIDE_COUNT] = {operands.at[0], operands.at[operands.len - 1]};
    struct diff_report report = {.is_gate = options->fail_above != NULL, .points = points};
    struct request_list sides[SIDE_COUNT];
    struct request_list all = {0};
    struct error err;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        report.names[side] = side_name(paths[side], options->selections[side], invocation->arena);
    }
    if (!read_sides(query, paths, &all, sides)) {
        return EXIT_TROUBLE;
    }
    if (query_prepare(query, &all, &err) != STATUS_OK ||
        compare(query, options, sides, &report, &err) != STATUS_OK ||
        (options->html != NULL && write_html(query, &report, options->html, &err) != STATUS_OK)) {
        print_error_line("%s", err.message);
        return EXIT_TROUBLE;
    }
    report.verdict = report.is_gate ? comparison_judge(&report.comparison, points) : VERDICT_PASS;
    requests_warn_of_type(&all, report.type);
    query_print_notes(query);
    if (diff_report_print(&report, query, &err) != STATUS_OK) {
        print_error_line("%s", err.message);
        return EXIT_TROUBLE;
    }
    return report.verdict == VERDICT_REGRESSION ? EXIT_REGRESSION : 0;
}

static int run(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct query query;
    double points = 0;

    if (!read_options(options, invocation->operands, &points) ||
        !query_open(&query, &options->query, true, invocation->arena)) {
        return EXIT_TROUBLE;
    }
    int code = diff(&query, invocation, points);

    query_close(&query);
    return code;
}

const struct command command_diff = {
    .syntax = {.command = "diff",
               .operands = "BASE NEW",
               .min_operands = 1,
               .max_operands = 2,
               .summary =
                   "Lists the functions whose share of the weight rose and fell. Each side is a "
                   "file or a folder.\nWith --base and --new, one capture can be both sides:\n\n"
                   "  profrelay diff CAPTURE --base service.version=1 --new service.version=2",
               .flags = flags,
               .notes = "Exits with 0, with 1 if --fail-above finds a regression, and with 2 on "
                        "an error."},
    .brief = "Shows which functions gained and lost, and can fail a CI job.",
    .options_size = sizeof(struct options),
    .failure = EXIT_TROUBLE,
    .run = run,
};
