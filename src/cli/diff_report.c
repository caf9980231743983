#include "cli/diff_report.h"

#include <math.h>

#include "cli/terminal.h"

static bool is_regression(const struct diff_report *report, const struct share_change *change)
{
    return report->is_gate && share_change_is_regression(change, report->points);
}

/* How many gains and losses are listed. The first `gains` changes are, and the last `losses`. */
struct listed {
    uint32_t gains, losses;
    uint32_t changed; /* How many there are of both. */
};

/* Lists the greatest changes of either kind, and every regression whatever the limit. */
static struct listed choose_listed(const struct diff_report *report, uint32_t limit)
{
    const struct comparison *all = &report->comparison;
    struct listed listed = {0};

    for (uint32_t i = 0; i < all->len; i++) {
        listed.changed += share_change_points(&all->at[i]) != 0;
        listed.gains = is_regression(report, &all->at[i]) ? i + 1 : listed.gains;
    }
    while (listed.gains + listed.losses < MIN(limit, listed.changed)) {
        double gain = share_change_points(&all->at[listed.gains]);
        double loss = -share_change_points(&all->at[all->len - 1 - listed.losses]);

        ++*(gain >= loss ? &listed.gains : &listed.losses);
    }
    return listed;
}

static void put_side(const struct diff_report *report, enum side side, struct json_writer *json)
{
    json_put_open(json, side == SIDE_BASE ? "base" : "new", '{');
    json_put_text(json, "name", report->names[side]);
    json_put_integer(json, "total", report->tables[side].all.weight);
    json_put_real(json, "samples", round(report->comparison.samples[side]));
    json_put_close(json, '}');
}

static void put_change(const struct diff_report *report, const struct share_change *change,
                       struct json_writer *json)
{
    json_put_open(json, NULL, '{');
    json_put_text(json, "name", change->name);
    json_put_real(json, "base", 100 * change->share[SIDE_BASE]);
    json_put_real(json, "new", 100 * change->share[SIDE_NEW]);
    json_put_real(json, "change", share_change_points(change));
    json_put_bool(json, "beyond_noise", change->beyond_noise);
    if (report->is_gate) {
        json_put_bool(json, "regression", is_regression(report, change));
    }
    json_put_close(json, '}');
}

static enum status print_json(const struct diff_report *report, uint32_t limit, struct error *err)
{
    static const char *const verdicts[] = {[VERDICT_PASS] = "pass",
                                           [VERDICT_TOO_FEW_SAMPLES] = "too_few_samples",
                                           [VERDICT_REGRESSION] = "regression"};
    const struct comparison *all = &report->comparison;
    struct listed listed = choose_listed(report, limit);
    struct buffer line;
    struct json_writer json = {.out = &line};

    buffer_init(&line, INPUT_MAX_SIZE, NULL);
    json_put_open(&json, NULL, '{');
    json_put_open(&json, "functions", '[');
    for (uint32_t i = 0; i < all->len; i++) {
        if (limit >= all->len || i < listed.gains || i >= all->len - listed.losses) {
            put_change(report, &all->at[i], &json);
        }
    }
    json_put_close(&json, ']');
    put_side(report, SIDE_BASE, &json);
    put_side(report, SIDE_NEW, &json);
    query_put_type(&report->selected[SIDE_NEW].profiles, report->type, &json);
    if (report->is_gate) {
        json_put_string(&json, "verdict", verdicts[report->verdict]);
    }
    json_put_close(&json, '}');
    return print_buffer_line(&line, err);
}

static void print_side(const struct diff_report *report, enum side side)
{
    const struct function_table *table = &report->tables[side];
    double samples = round(report->comparison.samples[side]);

    print_format("%s", side == SIDE_BASE ? "Base:  " : "New:   ");
    print_text(report->names[side]);
    print_format(", %s", weight_text(table->all.weight, report->type).text);
    if (samples < (double)table->all.weight) {
        print_format(" from about %.0f sample%s%s", samples, samples == 1 ? "" : "s",
                     table->variance_is_guess ? " (a guess, as the file does not tell)" : "");
    } else if (slice_ends_with(report->type, "/count")) {
        print_format(" sample%s", samples == 1 ? "" : "s");
    }
    print_format("\n");
}

static void print_change(const struct share_change *change)
{
    double points = share_change_points(change);

    print_format("%6.2f%% %6.2f%% ", 100 * change->share[SIDE_BASE], 100 * change->share[SIDE_NEW]);
    if (change->beyond_noise) {
        print_style(points > 0 ? STYLE_RED : STYLE_GREEN);
    }
    print_format("%+7.2f %c", points, change->beyond_noise ? '*' : ' ');
    print_style(STYLE_PLAIN);
    print_format(" ");
    print_text(change->name);
    print_format("\n");
}

static void print_heading(const char *what)
{
    print_style(STYLE_BOLD);
    print_format("\n%7s %7s %7s   %s\n", "base", "new", "points", what);
    print_style(STYLE_PLAIN);
}

static void print_lists(const struct diff_report *report, const struct query *query)
{
    const struct comparison *all = &report->comparison;
    struct listed listed = choose_listed(report, query->limit);
    bool by_total = query->options->total;

    if (listed.changed == 0) {
        print_format("\nNo share has changed.\n");
        return;
    }
    if (listed.gains > 0) {
        print_heading(by_total ? "gained in total share" : "gained in own share");
    }
    for (uint32_t i = 0; i < listed.gains; i++) {
        print_change(&all->at[i]);
    }
    if (listed.losses > 0) {
        print_heading(by_total ? "lost in total share" : "lost in own share");
    }
    for (uint32_t i = 0; i < listed.losses; i++) {
        print_change(&all->at[all->len - 1 - i]);
    }
    query_print_rest(listed.changed, listed.gains + listed.losses);
    print_format("\nA * marks a change that is more than sampling noise.\n");
}

static void print_verdict(const struct diff_report *report)
{
    if (report->verdict == VERDICT_PASS) {
        print_format("Passed: no share rose by more than %g points.\n", report->points);
    } else if (report->verdict == VERDICT_TOO_FEW_SAMPLES) {
        print_format("Passed, but there are too few samples to tell a rise of %g points from "
                     "noise. Record for longer.\n",
                     report->points);
    }
    VECTOR_FOR_EACH (change, report->comparison) {
        if (is_regression(report, change)) {
            print_format("Regression: ");
            print_text(change->name);
            print_format(" rose by %.2f points, and the limit is %g.\n",
                         share_change_points(change), report->points);
        }
    }
}

enum status diff_report_print(const struct diff_report *report, const struct query *query,
                              struct error *err)
{
    if (query->options->json) {
        return print_json(report, query->limit, err);
    }
    query_print_type(&report->selected[SIDE_NEW].profiles, report->type);
    print_side(report, SIDE_BASE);
    print_side(report, SIDE_NEW);
    print_lists(report, query);
    if (report->is_gate) {
        print_verdict(report);
    }
    return STATUS_OK;
}
