#include <inttypes.h>

#include "base/json_write.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/symbols.h"
#include "cli/terminal.h"
#include "profile/repair/repair.h"
#include "telemetry/clock.h"
#include "transform/enrich/enrich.h"
#include "transform/levels.h"

struct options {
    bool json;
    const char *from, *type;
    struct arguments symbols;
};

static const struct flag flags[] = {
    {FLAG("json", FLAG_SWITCH, json), .help = "Prints a line of JSON for each file."},
    {FLAG("from", FLAG_TEXT, from), .argument = "FORMAT", .help = INPUT_FROM_HELP},
    {FLAG("type", FLAG_TEXT, type), .argument = "TYPE[/UNIT]", .help = INPUT_TYPE_HELP},
    SYMBOLS_FLAG(symbols),
    {0},
};

/* What was found in all the requests of one file. */
struct report {
    const char *revision;
    uint64_t requests, samples;
    struct levels levels;
    struct totals totals; /* Of `levels`, once all requests are read. */
    struct findings findings;
    struct changes additions;
    struct symbols *symbols;
};

static enum status check_request(struct input *input, struct report *report, struct arena *arena,
                                 struct error *err)
{
    struct enrich_options enrich = enrich_defaults(clock_wall());
    struct profiles profiles;

    if (input_next(input, arena, &profiles, &report->findings, err) != STATUS_OK) {
        return err->status;
    }
    input_warn_of_type(input, &profiles);
    const struct format_type *format = input->capture.format;
    report->revision = !format->is_otlp ? format->name : revision_names[profiles.revision];
    report->requests++;
    report->samples += profiles_sample_count(&profiles);
    levels_note(&report->levels, &profiles, 0);
    if (profiles_find_duplicate_samples(&profiles, &report->findings, err) != STATUS_OK ||
        symbols_apply(report->symbols, &profiles, &report->additions, err) != STATUS_OK) {
        return err->status;
    }
    return profiles_enrich(&profiles, &enrich, &report->additions, err);
}

static void write_findings(const struct findings *findings, struct json_writer *json)
{
    json_put_open(json, "findings", '[');
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        const struct finding *finding = &findings->of[rule];

        if (finding->count > 0) {
            json_put_open(json, NULL, '{');
            json_put_string(json, "rule", rules[rule].id);
            json_put_string(json, "level", rules[rule].must ? "must" : "should");
            json_put_count(json, "count", finding->count);
            json_put_string(json, "path", finding->path);
            json_put_string(json, "message", finding->message);
            json_put_close(json, '}');
        }
    }
    json_put_close(json, ']');
}

static void print_json(const char *path, const struct report *report, struct arena *arena)
{
    SCOPED_BUFFER(line, SIZE_MAX, NULL);
    struct json_writer json = {.out = &line};

    json_put_open(&json, NULL, '{');
    json_put_string(&json, "file", path);
    json_put_string(&json, "revision", report->revision);
    json_put_count(&json, "samples", report->samples);
    json_put_open(&json, "totals", '{');
    VECTOR_FOR_EACH (total, report->totals) {
        json_put_key(&json, arena_printf(arena, SLICE_FMT "/" SLICE_FMT, SLICE_ARG(total->type),
                                         SLICE_ARG(total->unit)));
        json_put_integer(&json, NULL, total->weight);
    }
    json_put_close(&json, '}');
    write_findings(&report->findings, &json);
    symbols_write_json(report->symbols, &json);
    json_put_close(&json, '}');
    print_format("%s\n", buffer_string(&line));
}

static void print_findings(const struct findings *findings, bool must)
{
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        const struct finding *finding = &findings->of[rule];

        if (finding->count == 0 || rules[rule].must != must) {
            continue;
        }
        print_style(must ? STYLE_RED : STYLE_YELLOW);
        print_format("  %-6s %s", must ? "MUST" : "should", rules[rule].id);
        print_style(STYLE_PLAIN);
        print_format(", %" PRIu64 " time%s\n         %s %s: ", finding->count,
                     finding->count == 1 ? "" : "s", finding->count == 1 ? "at" : "first at",
                     finding->path);
        print_text(slice_from_string(finding->message));
        print_format("\n         %s\n", rules[rule].repair);
    }
}

static void print_report(const char *path, const struct report *report, bool broken)
{
    print_style(STYLE_BOLD);
    print_text(slice_from_string(path));
    print_style(STYLE_PLAIN);
    print_format(": %s, %" PRIu64 " sample%s", report->revision, report->samples,
                 report->samples == 1 ? "" : "s");
    if (report->requests > 1) {
        print_format(" in %" PRIu64 " requests", report->requests);
    }
    print_style(broken ? STYLE_RED : STYLE_GREEN);
    print_format(", %s\n", broken ? "needs repair" : "valid");
    print_style(STYLE_PLAIN);
    VECTOR_FOR_EACH (total, report->totals) {
        print_format("  total  %" PRId64 " ", total->weight);
        print_text(total->type.len + total->unit.len > 0 ? total->type : SLICE("(no sample type)"));
        print_format("%s", total->unit.len > 0 ? "/" : "");
        print_text(total->unit);
        print_format(
            "%s\n", sample_type_is_level(total->type) ? ", by each process's latest snapshot" : "");
    }
    print_findings(&report->findings, true);
    print_findings(&report->findings, false);
    VECTOR_FOR_EACH (change, report->additions) {
        print_format("  adds   %s: %" PRIu64 " %s\n", change->kind->name, change->count,
                     change->kind->sentence);
    }
    symbols_print(report->symbols);
}

static enum status check_requests(struct input *input, struct report *report, struct error *err)
{
    while (capture_has_next(&input->capture)) {
        SCOPED_ARENA(arena, INPUT_MAX_MEMORY, NULL);

        if (check_request(input, report, &arena, err) != STATUS_OK) {
            return err->status;
        }
    }
    report->totals = *levels_totals(&report->levels);
    return STATUS_OK;
}

static int check_file(const char *path, struct decode_options stated, bool json,
                      struct symbols *symbols)
{
    SCOPED_ARENA(arena, SIZE_MAX, NULL);
    struct report report = {.symbols = symbols};
    struct input input;
    struct error err;
    int code = EXIT_TROUBLE;

    levels_init(&report.levels, &arena);
    if (input_open(&input, path, stated, &err) != STATUS_OK ||
        check_requests(&input, &report, &err) != STATUS_OK ||
        arena_check(&arena, &err) != STATUS_OK) {
        print_file_error(path, &err);
    } else {
        code = findings_check_musts(&report.findings, &err) != STATUS_OK;
        if (json) {
            print_json(path, &report, &arena);
        } else {
            print_report(path, &report, code != 0);
        }
    }
    input_close(&input);
    symbols_forget(symbols);
    return code;
}

static int run(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct arguments files = invocation->operands;
    struct decode_options stated;
    struct symbols symbols = {0};
    int worst = 0;

    if (!input_options(options->from, options->type, &stated) ||
        !symbols_open(&symbols, options->symbols, invocation->arena)) {
        return EXIT_TROUBLE;
    }
    for (uint32_t i = 0; i < files.len; i++) {
        print_progress(i, files.len, files.at[i]);
        int code = check_file(files.at[i], stated, options->json, &symbols);
        worst = MAX(worst, code);
    }
    symbols_close(&symbols);
    return worst;
}

const struct command command_check = {
    .syntax =
        {.command = "check",
         .operands = "FILE...",
         .min_operands = 1,
         .max_operands = UINT32_MAX,
         .summary = "Shows each file's revision, its totals, the rules that it breaks and what a "
                    "relay would add.",
         .flags = flags,
         .notes =
             "Exits with 0 if no \"must\" is broken, 1 if one is, and 2 if a file is unreadable."},
    .brief = "Shows a profile file's revision, totals and faults.",
    .options_size = sizeof(struct options),
    .failure = EXIT_TROUBLE,
    .run = run,
};
