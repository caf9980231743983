#include "cli/symbols.h"

#include <inttypes.h>

#include "base/number.h"
#include "cli/terminal.h"
#include "service/runtime.h"

enum { MAX_LISTED = 20 };

static enum status open_symbolizer(struct symbols *symbols, struct arguments sources,
                                   struct arena *arena, struct error *err)
{
    struct symbols_settings *settings = &symbols->settings;
    VECTOR(struct debuginfod_settings) servers = {0};
    VECTOR(const char *) directories = {0};
    struct debuginfod_settings server;

    if (!config_defaults(&symbols_schema, arena, settings) ||
        !config_defaults(&debuginfod_schema, arena, &server)) {
        return error_memory(err, arena->failure);
    }
    VECTOR_FOR_EACH (source, sources) {
        server.endpoint = *source;
        (void)(symbols_is_url(*source) ? VECTOR_APPEND(arena, &servers, server)
                                       : VECTOR_APPEND(arena, &directories, *source));
    }
    settings->directories = (struct config_strings){.at = directories.at, .len = directories.len};
    settings->servers = (struct config_blocks){.at = servers.at, .len = servers.len};
    settings->wait = INT64_MAX;
    symbols->runtime = ARENA_ZEROED(arena, struct runtime, 1);
    if (arena_check(arena, err) != STATUS_OK || runtime_init(symbols->runtime, err) != STATUS_OK) {
        return err->status;
    }
    return symbolizer_new(settings, symbols->runtime, NULL, &symbols->symbolizer, err);
}

bool symbols_open(struct symbols *symbols, struct arguments sources, struct arena *arena)
{
    struct error err;

    symbols_forget(symbols);
    if (sources.len > 0 && open_symbolizer(symbols, sources, arena, &err) != STATUS_OK) {
        print_error_line("--symbols: %s", err.message);
        symbols_close(symbols);
        return false;
    }
    return true;
}

void symbols_close(struct symbols *symbols)
{
    symbolizer_free(symbols->symbolizer);
    if (symbols->runtime != NULL) {
        runtime_deinit(symbols->runtime);
    }
    arena_deinit(&symbols->arena);
}

void symbols_forget(struct symbols *symbols)
{
    arena_deinit(&symbols->arena);
    arena_init(&symbols->arena, SIZE_MAX, NULL);
    symbols->keys = (struct text_set){.arena = &symbols->arena};
    symbols->report = (struct symbolize_report){0};
}

static void add_report(struct symbols *symbols, const struct symbolize_report *report)
{
    struct symbolize_report *sum = &symbols->report;
    struct arena *arena = &symbols->arena;

    if (sum->weight == 0) {
        sum->type = arena_copy(arena, report->type);
        sum->unit = arena_copy(arena, report->unit);
    }
    bool counts = slice_equal(sum->type, report->type) && slice_equal(sum->unit, report->unit);

    sum->weight = saturating_add(sum->weight, counts ? report->weight : 0);
    VECTOR_FOR_EACH (file, report->files) {
        struct slice key = arena_printf(arena, SLICE_FMT "/" SLICE_FMT, SLICE_ARG(file->name),
                                        SLICE_ARG(file->build_id));
        uint32_t number = text_set_add(&symbols->keys, key);

        if (number == sum->files.len) {
            (void)VECTOR_APPEND(
                arena, &sum->files,
                (struct unnamed_file){.name = arena_copy(arena, file->name),
                                      .build_id = arena_copy(arena, file->build_id)});
        }
        if (arena->failure == STATUS_OK) {
            struct unnamed_file *known = &sum->files.at[number];

            known->reason = file->reason;
            known->frames += file->frames;
            known->weight = saturating_add(known->weight, counts ? file->weight : 0);
        }
    }
}

enum status symbols_apply(struct symbols *symbols, struct profiles *profiles,
                          struct changes *changes, struct error *err)
{
    struct symbolize_report report;

    if (symbols->symbolizer != NULL) {
        struct awaited awaited = symbolize_prefetch(symbols->symbolizer, profiles, profiles->arena);

        while (!symbolize_is_ready(symbols->symbolizer, &awaited)) {
            event_base_loop(symbols->runtime->loop, EVLOOP_ONCE);
        }
    }
    if (profiles_symbolize(profiles, symbols->symbolizer, &report, changes, err) != STATUS_OK) {
        return err->status;
    }
    add_report(symbols, &report);
    return arena_check(&symbols->arena, err);
}

static int compare_files(const void *left, const void *right)
{
    const struct unnamed_file *a = left;
    const struct unnamed_file *b = right;

    return COMPARE(b->weight, a->weight);
}

/* The keys then number the files no longer, so only symbols_forget() may follow. */
static const struct symbolize_report *sorted_report(struct symbols *symbols)
{
    struct symbolize_report *report = &symbols->report;

    VECTOR_SORT(report->files, compare_files);
    return report;
}

static double share_of(const struct symbolize_report *report, const struct unnamed_file *file)
{
    return report->weight > 0 ? (double)file->weight / (double)report->weight : 0;
}

static void list_files(struct symbols *symbols, void (*print)(struct slice line))
{
    const struct symbolize_report *report = sorted_report(symbols);

    for (uint32_t i = 0; i < MIN(report->files.len, MAX_LISTED); i++) {
        const struct unnamed_file *file = &report->files.at[i];
        const char *detail = file->reason.detail;

        print(arena_printf(
            &symbols->arena, SLICE_FMT "%s" SLICE_FMT "%s, in %.1f%% of " SLICE_FMT ": %s%s%s",
            SLICE_ARG(file->name), file->build_id.len > 0 ? " (" : "", SLICE_ARG(file->build_id),
            file->build_id.len > 0 ? ")" : "", 100 * share_of(report, file),
            SLICE_ARG(report->type), outcomes[file->reason.outcome].text,
            detail[0] != '\0' ? ": " : "", detail));
    }
    if (report->files.len > MAX_LISTED) {
        print(arena_printf(&symbols->arena, "%" PRIu32 " more files, which check --json lists",
                           report->files.len - MAX_LISTED));
    }
}

static void print_in_check(struct slice line)
{
    print_format("  bare   ");
    print_text(line);
    print_format("\n");
}

void symbols_print(struct symbols *symbols)
{
    list_files(symbols, print_in_check);
    if (symbols->symbolizer == NULL && symbols->report.files.len > 0) {
        print_format("         --symbols DIR|URL says where to look for their names.\n");
    }
}

static void print_as_warning(struct slice line)
{
    print_warning_line("frames stay bare in " SLICE_FMT, SLICE_ARG(line));
}

void symbols_warn(struct symbols *symbols)
{
    if (symbols->symbolizer != NULL) {
        list_files(symbols, print_as_warning);
    }
}

void symbols_write_json(struct symbols *symbols, struct json_writer *json)
{
    const struct symbolize_report *report = sorted_report(symbols);

    if (report->files.len == 0) {
        return;
    }
    json_put_open(json, "unnamed", '[');
    VECTOR_FOR_EACH (file, report->files) {
        json_put_open(json, NULL, '{');
        json_put_text(json, "file", file->name);
        json_put_text(json, "build_id", file->build_id);
        json_put_string(json, "reason", outcomes[file->reason.outcome].label);
        json_put_string(json, "detail", file->reason.detail);
        json_put_count(json, "frames", file->frames);
        json_put_real(json, "share", share_of(report, file));
        json_put_close(json, '}');
    }
    json_put_close(json, ']');
}
