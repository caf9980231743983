#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/output.h"
#include "cli/requests.h"
#include "cli/symbols.h"
#include "cli/terminal.h"
#include "codec/compression/compression.h"
#include "profile/compact/compact.h"
#include "profile/default_type.h"
#include "profile/frame_name.h"
#include "profile/totals.h"
#include "telemetry/clock.h"
#include "transform/drop_frames.h"
#include "transform/enrich/enrich.h"
#include "transform/preset/preset.h"

struct options {
    const char *to, *output, *from, *type, *backend;
    bool raw;
    struct arguments symbols;
};

static const struct flag flags[] = {
    {FLAG("to", FLAG_TEXT, to), .argument = "FORMAT",
     .help = "One of " FORMATS_WRITTEN ". By default the extension of OUT decides."},
    {FLAG("output", FLAG_TEXT, output), .argument = "OUT",
     .help =
         "Names the output, which is replaced even if it is a profile. All operands are inputs."},
    {FLAG("from", FLAG_TEXT, from), .argument = "FORMAT", .help = INPUT_FROM_HELP},
    {FLAG("type", FLAG_TEXT, type), .argument = "TYPE[/UNIT]", .help = INPUT_CHOICE_HELP},
    {FLAG("backend", FLAG_TEXT, backend), .argument = "NAME",
     .help = "Also applies the preset for devfiler, pyroscope or parca."},
    SYMBOLS_FLAG(symbols),
    {FLAG("raw", FLAG_SWITCH, raw), .help = "Repairs the profiles, but does not enrich them."},
    {0},
};

struct conversion {
    struct arguments inputs;
    const char *output;
    struct request_reader reader;
    struct encode_options encoding;
    enum backend backend;
    bool raw;
    struct changes changes;
    struct symbols symbols;
    struct slice default_type; /* TYPE/UNIT, of the first request that has samples. */
    struct slice type_note;    /* Names the type that is shown, if we chose among several. */
};

static bool read_format(const char *to, struct conversion *conversion)
{
    struct encode_options *encoding = &conversion->encoding;

    encoding->format = to != NULL ? format_from_name(to, &encoding->revision)
                                  : output_format_of(conversion->output);
    if (encoding->format == NULL || encoding->format->encode == NULL ||
        (encoding->revision != REVISION_AUTO && encoding->revision < REVISION_OLDEST_WRITABLE)) {
        print_error_line("convert needs --to with " FORMATS_WRITTEN "%s",
                         to == NULL ? "; or an output that ends in " OUTPUT_EXTENSIONS : "");
        return false;
    }
    return true;
}

static bool have_same_extension(const char *path, const char *other)
{
    const char *dot = strrchr(path, '.');

    return dot != NULL && strchr(dot, '/') == NULL &&
           slice_ends_with(slice_from_string(other), dot);
}

/* Whether OUT holds a profile that this command line cannot have left there, and that does not look
 * like the output of another: we do not write its format, or it is named as an input would be. */
static bool holds_other_format(const struct conversion *conversion)
{
    struct input old;
    struct error unread;
    bool is_read =
        input_open(&old, conversion->output, (struct decode_options){0}, &unread) == STATUS_OK &&
        capture_next(&old.capture, &unread) == STATUS_OK;
    const struct format_type *format = old.capture.format;

    input_close(&old);
    return is_read && format != conversion->encoding.format &&
           (format->encode == NULL || format == output_format_of(conversion->output) ||
            have_same_extension(conversion->output, conversion->inputs.at[0]));
}

/* In `convert *.pprof`, the last input stands in the place of the output. Only the plain
 * `convert IN OUT --to FORMAT` is taken at its word, so that it can be run again. */
static bool output_may_be_forgotten(const struct conversion *conversion, bool has_to)
{
    if (output_is_standard(conversion->output) || !input_may_be_profile(conversion->output)) {
        return false;
    }
    return !has_to || conversion->reader.inputs.len > 1 ||
           (!output_is_same_file(conversion->output, conversion->inputs.at[0]) &&
            holds_other_format(conversion));
}

static bool read_paths(const struct options *options, struct arguments operands,
                       struct conversion *conversion)
{
    conversion->output = options->output != NULL ? options->output : operands.at[--operands.len];
    conversion->inputs = operands;
    if (operands.len == 0) {
        print_error_line("profrelay convert needs IN OUT; see --help");
        return false;
    }
    return read_format(options->to, conversion);
}

/* Needs the inputs read, since a folder may stand for several. */
static bool may_write_output(const struct options *options, const struct conversion *conversion)
{
    if (options->output == NULL && output_may_be_forgotten(conversion, options->to != NULL)) {
        print_error_line("%s exists and may be an input. Add an output after it, or to replace it, "
                         "write --output before it",
                         conversion->output);
        return false;
    }
    VECTOR_FOR_EACH (input, conversion->reader.inputs) {
        if (conversion->reader.inputs.len > 1 &&
            output_is_same_file((*input)->path, conversion->output)) {
            print_error_line("%s is both the output and one of several inputs", (*input)->path);
            return false;
        }
    }
    return true;
}

static bool read_options(const struct options *options, struct conversion *conversion,
                         struct decode_options *stated)
{
    struct encode_options *encoding = &conversion->encoding;

    if (options->backend != NULL &&
        (!backend_from_name(slice_from_string(options->backend), &conversion->backend) ||
         conversion->backend == BACKEND_PYROSCOPE_PUSH)) {
        print_error_line("--backend takes generic, devfiler, pyroscope or parca");
        return false;
    }
    encoding->empty_zero_link = preset_of(conversion->backend)->empty_zero_link;
    encoding->base64_ids = preset_of(conversion->backend)->base64_ids;
    encoding->double_functions = preset_of(conversion->backend)->double_functions;
    conversion->raw = options->raw;
    bool is_known = input_options(options->from, options->type, stated);

    stated->adds_up = encoding->format->adds_up && options->backend == NULL;
    return is_known;
}

/* `--type` names the type of a file that does not tell, and else chooses the one to show. */
static enum status settle_type(struct conversion *conversion, const struct request_list *requests,
                               struct error *err)
{
    struct slice stated = conversion->reader.stated.sample_type;
    bool any_took = false;

    VECTOR_FOR_EACH (request, *requests) {
        any_took |= request->took_type;
    }
    if (stated.len > 0 && !any_took && !conversion->encoding.format->adds_up) {
        struct slice types = profiles_list_types(&requests->at[0].profiles);

        return error_set(err, STATUS_INVALID,
                         "the file says that it has " SLICE_FMT
                         ", so --type goes with --to pprof, folded, speedscope or html",
                         SLICE_ARG(types));
    }
    conversion->encoding.sample_type = requests_wanted_type(requests, stated);
    conversion->default_type = requests_default_type(requests);
    return STATUS_OK;
}

static enum status merge(struct conversion *conversion, const struct request_list *requests,
                         struct profiles *merged, struct error *err)
{
    bool adds_up = conversion->encoding.format->adds_up;

    if ((adds_up && requests_unify_units(requests, err) != STATUS_OK) ||
        settle_type(conversion, requests, err) != STATUS_OK) {
        return err->status;
    }
    return requests_merge(requests, adds_up, merged, &conversion->changes, err);
}

static enum status note_type(struct conversion *conversion, const struct profiles *profiles,
                             struct error *err)
{
    struct totals types = {.arena = profiles->arena};
    struct profile_cursor shown;

    if (profiles_choose_type(profiles, conversion->encoding.sample_type, &shown, err) !=
        STATUS_OK) {
        return err->status;
    }
    totals_add(&types, profiles);
    if (types.len > 1) {
        struct slice name = profiles_string(profiles, shown.profile->sample_type.type);
        struct slice all = profiles_list_types(profiles);

        conversion->type_note = arena_printf(
            profiles->arena, "the stacks are of " SLICE_FMT "; --type chooses among " SLICE_FMT,
            SLICE_ARG(name), SLICE_ARG(all));
    }
    return STATUS_OK;
}

static enum status prepare_to_show(struct conversion *conversion, struct profiles *profiles,
                                   struct error *err)
{
    struct encode_options *encoding = &conversion->encoding;
    struct profile_cursor shown;
    struct error renamed; /* Enrichment or a preset may have renamed the type. That is no error. */

    if (!encoding->format->adds_up) {
        return STATUS_OK;
    }
    if (encoding->sample_type.len == 0 &&
        profiles_choose_type(profiles, conversion->default_type, &shown, &renamed) == STATUS_OK) {
        encoding->sample_type = conversion->default_type;
    }
    /* pprof carries one `drop_frames` for all its samples. */
    if (encoding->format == &pprof_format && !profiles_differ_in_drop_frames(profiles)) {
        return STATUS_OK;
    }
    if (profiles_drop_frames(profiles, &conversion->changes, err) != STATUS_OK) {
        return err->status;
    }
    bool holds_one = encoding->format == &folded_format || encoding->format == &speedscope_format;

    return holds_one && conversion->reader.stated.sample_type.len == 0
               ? note_type(conversion, profiles, err)
               : STATUS_OK;
}

/* pprof is gzipped, as its own tools write it: some of its readers take nothing else. */
static enum status encode(struct conversion *conversion, const struct profiles *profiles,
                          struct buffer *out, struct error *err)
{
    const struct encode_options *encoding = &conversion->encoding;

    if (encoding->format != &pprof_format) {
        if (profiles_encode(profiles, encoding, out, &conversion->changes, err) != STATUS_OK) {
            return err->status;
        }
        buffer_append_string(out, encoding->format == &json_format ? "\n" : "");
        return buffer_check(out, err);
    }
    SCOPED_BUFFER(plain, INPUT_MAX_SIZE, NULL);
    bool encoded =
        profiles_encode(profiles, encoding, &plain, &conversion->changes, err) == STATUS_OK &&
        compression_deflate(COMPRESSION_GZIP, 0, buffer_slice(&plain), out, err) == STATUS_OK;
    return encoded ? buffer_check(out, err) : err->status;
}

static enum status transform(struct conversion *conversion, const struct request_list *requests,
                             struct buffer *out, struct error *err)
{
    const struct preset *preset = preset_of(conversion->backend);
    struct enrich_options enrich = enrich_defaults(clock_wall());
    struct profiles profiles;
    struct changes *changes = &conversion->changes;

    /* speedscope shows each thread apart, and needs no name for it. */
    if (conversion->encoding.format == &speedscope_format) {
        enrich.thread_name_fallback = SLICE("");
    }
    if (merge(conversion, requests, &profiles, err) != STATUS_OK ||
        symbols_apply(&conversion->symbols, &profiles, changes, err) != STATUS_OK) {
        return err->status;
    }
    if (!conversion->raw && profiles_enrich(&profiles, &enrich, changes, err) != STATUS_OK) {
        return err->status;
    }
    if (preset->apply != NULL &&
        preset->apply(&profiles, &(struct preset_options){.now = enrich.now}, changes, err) !=
            STATUS_OK) {
        return err->status;
    }
    if (profiles_compact(&profiles, err) != STATUS_OK ||
        prepare_to_show(conversion, &profiles, err) != STATUS_OK) {
        return err->status;
    }
    return encode(conversion, &profiles, out, err);
}

static void summarise(struct conversion *conversion)
{
    print_repairs(NULL, &conversion->reader.findings);
    print_changes(&conversion->changes);
    symbols_warn(&conversion->symbols);
    if (conversion->type_note.len > 0) {
        print_warning_line(SLICE_FMT, SLICE_ARG(conversion->type_note));
    }
}

/* What an HTML file says that it was made from. */
static struct slice source_name(struct arguments inputs, struct arena *arena)
{
    struct slice first = strcmp(inputs.at[0], "-") == 0
                             ? SLICE("standard input")
                             : file_base_name(slice_from_string(inputs.at[0]));

    first = first.len > 0 ? first : slice_from_string(inputs.at[0]);
    return inputs.len == 1
               ? first
               : arena_printf(arena, SLICE_FMT " and %u more", SLICE_ARG(first), inputs.len - 1);
}

static int convert(const struct options *options, struct conversion *conversion)
{
    struct arguments inputs = conversion->inputs;
    struct request_list requests = {0};
    struct error err;
    int code = EXIT_TROUBLE;

    VECTOR_FOR_EACH (path, inputs) {
        if (!request_reader_add(&conversion->reader, *path, &requests)) {
            return EXIT_TROUBLE;
        }
    }
    if (!may_write_output(options, conversion)) {
        return EXIT_TROUBLE;
    }
    conversion->encoding.source = source_name(inputs, &conversion->reader.arena);
    SCOPED_BUFFER(result, INPUT_MAX_SIZE, NULL);
    if (transform(conversion, &requests, &result, &err) != STATUS_OK) {
        print_file_error(inputs.len == 1 ? inputs.at[0] : conversion->output, &err);
    } else if (output_write(conversion->output, buffer_slice(&result), &err) != STATUS_OK) {
        print_file_error(conversion->output, &err);
    } else {
        summarise(conversion);
        code = 0;
    }
    return code;
}

static int run(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    struct conversion conversion = {0};
    struct decode_options stated;

    if (!read_paths(options, invocation->operands, &conversion) ||
        !read_options(options, &conversion, &stated) ||
        !symbols_open(&conversion.symbols, options->symbols, invocation->arena)) {
        return EXIT_TROUBLE;
    }
    request_reader_init(&conversion.reader, stated);
    int code = convert(options, &conversion);

    symbols_close(&conversion.symbols);
    request_reader_deinit(&conversion.reader);
    return code;
}

const struct command command_convert = {
    .syntax = {.command = "convert",
               .operands = "IN... OUT",
               .min_operands = 1,
               .max_operands = UINT32_MAX,
               .summary = "Repairs and enriches profile files and folders of them, and writes them "
                          "as one file.\n"
                          "OUT ends in " OUTPUT_EXTENSIONS ", which is a flame graph.\n"
                          "\"-\" is standard input or output.",
               .flags = flags,
               .notes = "Exits with 0, or with 2 on an error."},
    .brief = "Merges profile files, and converts them to another revision or format.",
    .options_size = sizeof(struct options),
    .failure = EXIT_TROUBLE,
    .run = run,
};
