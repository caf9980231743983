#include <inttypes.h>

#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/destination.h"
#include "cli/headers.h"
#include "cli/input.h"
#include "cli/symbols.h"
#include "cli/terminal.h"
#include "pipeline/export/encoder.h"
#include "profile/compact/compact.h"
#include "profile/semconv.h"
#include "service/runtime.h"
#include "telemetry/clock.h"
#include "transform/retime.h"
#include "upstream/grpc_endpoint.h"
#include "upstream/otlp_client.h"

#define DEFAULT_URL "grpc://localhost:4317"
#define TIMEOUT (30 * SECOND)

enum { EXIT_REFUSED = 1, THROTTLED_TRIES = 20 };

struct options {
    const char *from, *type, *service, *ca;
    struct arguments to, resource, headers, symbols;
    bool now;
};

static const struct flag flags[] = {
    {FLAG("to", FLAG_LIST, to), .argument = "URL",
     .help = "A grpc, grpcs, http or https URL, or devfiler, pyroscope=URL, pyroscope-push=URL or "
             "parca=URL. The "
             "default is " DEFAULT_URL "."},
    {FLAG("service", FLAG_TEXT, service), .argument = "NAME", .help = "Sets service.name."},
    {FLAG("resource", FLAG_PAIRS, resource), .argument = "KEY=VALUE",
     .help = "Sets a resource attribute. Repeatable."},
    {FLAG("header", FLAG_PAIRS, headers), .argument = "NAME=VALUE",
     .help = "Sends a header. Repeatable."},
    SYMBOLS_FLAG(symbols),
    {FLAG("now", FLAG_SWITCH, now), .help = "Shifts all times to the present."},
    {FLAG("from", FLAG_TEXT, from), .argument = "FORMAT", .help = INPUT_FROM_HELP},
    {FLAG("type", FLAG_TEXT, type), .argument = "TYPE[/UNIT]", .help = INPUT_TYPE_HELP},
    {FLAG("ca", FLAG_TEXT, ca), .argument = "FILE",
     .help = "Trusts the certificate authorities in this PEM file instead of the system's."},
    {0},
};

struct sender_state {
    struct runtime runtime;
    struct upstream_settings upstream;
    struct otlp_target target;
    struct decode_options stated;
    enum backend backend;
    struct key_values resource;
    bool now;
    struct profile_times times;
    const char *path;         /* Of the file that is being sent. */
    bool any_refused;         /* Of that file's requests. */
    struct findings repaired; /* In those of them that were rewritten. */
    struct piece_sink sink;
    struct changes changes;
    struct symbols symbols;
    struct attempt attempt;
    struct send_result result;
};

static enum status read_pairs(struct sender_state *state, const struct options *options,
                              struct arena *arena, struct error *err)
{
    VECTOR(struct config_pair) headers = {0};
    bool valid = utf8_valid(slice_from_string(options->service));
    struct arguments chosen;

    if (headers_for_destination(&options->headers, &options->to, MAX(options->to.len, 1) - 1, arena,
                                &chosen, err) != STATUS_OK) {
        return err->status;
    }
    VECTOR_FOR_EACH (text, chosen) {
        struct config_pair header = flags_split_pair(arena, *text);
        if (!http_header_value_valid(slice_trim(slice_from_string(header.value)))) {
            return error_set(err, STATUS_INVALID, "--header: a value cannot be sent in HTTP");
        }
        (void)VECTOR_APPEND(arena, &headers, header);
    }
    state->upstream.headers = (struct config_pairs){.at = headers.at, .len = headers.len};
    VECTOR_FOR_EACH (text, options->resource) {
        struct config_pair pair = flags_split_pair(arena, *text);
        valid &= utf8_valid(slice_from_string(*text));
        key_values_set(arena, &state->resource, slice_from_string(pair.name),
                       value_string(slice_from_string(pair.value)));
    }
    if (options->service != NULL) {
        key_values_set(arena, &state->resource, SLICE(KEY_SERVICE_NAME),
                       value_string(slice_from_string(options->service)));
    }
    return valid ? arena_check(arena, err)
                 : error_set(err, STATUS_INVALID, "--service and --resource take UTF-8");
}

static enum status read_destination(const struct options *options, struct arena *arena,
                                    struct destination *to, struct error *err)
{
    struct arguments urls = options->to;

    if (destination_parse(urls.len > 0 ? urls.at[urls.len - 1] : DEFAULT_URL, arena, to, err) !=
        STATUS_OK) {
        return err->status;
    }
    if (urls.len > 1) {
        print_warning_line("send has one destination, so only the last --to counts");
    }
    if (options->ca != NULL && !to->tls) {
        print_warning_line("--ca has no effect: only grpcs:// and https:// use TLS");
    }
    return STATUS_OK;
}

static enum status prepare(struct sender_state *state, const struct options *options,
                           struct arena *arena, struct error *err)
{
    struct client_options client = {.versions = ALPN_HTTP2};
    struct upstream *upstream = &state->target.upstream;
    struct destination to;
    struct grpc_endpoint endpoint;

    if (runtime_init(&state->runtime, err) != STATUS_OK ||
        read_destination(options, arena, &to, err) != STATUS_OK) {
        return err->status;
    }
    if (!config_defaults(&upstream_schema, arena, &state->upstream)) {
        return error_memory(err, arena->failure);
    }
    if (read_pairs(state, options, arena, err) != STATUS_OK) {
        return err->status;
    }
    state->upstream.tls.common.ca_file = options->ca != NULL ? options->ca : "";
    state->backend = to.backend;
    state->now = options->now;
    state->target.grpc = to.grpc;
    state->target.timeout = MAX(TIMEOUT, preset_of(to.backend)->timeout);
    if (!to.grpc) {
        const char *path = to.backend == BACKEND_PYROSCOPE_PUSH
                               ? PYROSCOPE_PUSH_PATH
                               : signals[SIGNAL_PROFILES].http_path;
        struct slice url =
            to.whole_url ? slice_from_string(to.endpoint) : url_with_path(arena, to.endpoint, path);

        return upstream_open_url(upstream, &state->runtime, NULL, &state->upstream, url,
                                 (struct client_options){0}, err);
    }
    if (grpc_endpoint_parse(to.endpoint, to.backend, &endpoint, err) != STATUS_OK) {
        return error_prefix(err, "--to");
    }
    client.address = endpoint.address;
    return upstream_open(upstream, &state->runtime, NULL, &state->upstream, to.tls, client, err);
}

static void on_send_result(struct attempt *attempt, const struct send_result *result)
{
    struct sender_state *state = CONTAINER_OF(attempt, struct sender_state, attempt);

    state->result = *result;
    event_base_loopbreak(state->runtime.loop);
}

/* Retries only while the backend reports a rate limit that its preset knows. */
static void send_with_retries(struct sender_state *state, const struct record *record)
{
    const struct preset *preset = preset_of(state->backend);

    for (int tries = 1;; tries++) {
        state->attempt = (struct attempt){.record = record, .finish = on_send_result};
        otlp_send(&state->target, &state->attempt);
        event_base_dispatch(state->runtime.loop);
        struct refusal refusal = {.message = slice_from_string(state->result.message)};
        if (state->result.kind == SEND_SENT || preset->classify == NULL ||
            preset->classify(&refusal) != REFUSAL_RETRY || tries == THROTTLED_TRIES) {
            return;
        }
        event_base_loopexit(state->runtime.loop, &(struct timeval){.tv_usec = 500000});
        event_base_dispatch(state->runtime.loop);
    }
}

/* Frees the record's body. */
static void send_record(struct sender_state *state, const struct record *record)
{
    const struct send_result *result = &state->result;

    send_with_retries(state, record);
    blob_unref(record->body);
    struct refusal refusal = {.message = slice_from_string(result->message)};
    const char *advice = result->kind != SEND_SENT ? preset_advice(state->backend, &refusal) : NULL;
    print_text(slice_from_string(state->path));
    print_format(": %s", result->kind == SEND_SENT ? "OK" : "failed");
    if (result->rejected != 0) {
        print_format(", %" PRId64 " rejected", result->rejected);
    }
    print_format("%s", refusal.message.len > 0 ? ": " : "");
    print_text(refusal.message);
    print_format("%s%s\n", advice != NULL ? " " : "", advice != NULL ? advice : "");
    state->any_refused |= result->kind != SEND_SENT;
}

static bool send_piece(struct piece_sink *sink, const struct record_piece *piece)
{
    send_record(CONTAINER_OF(sink, struct sender_state, sink), &piece->message);
    return true;
}

static enum status apply_flags(struct sender_state *state, struct profiles *profiles,
                               struct error *err)
{
    const struct preset *preset = preset_of(state->backend);
    struct preset_options options = {.now = clock_wall(), .times = &state->times};

    if (symbols_apply(&state->symbols, profiles, &state->changes, err) != STATUS_OK) {
        return err->status;
    }
    if (state->now && profiles_retime(profiles, options.now, err) != STATUS_OK) {
        return err->status;
    }
    VECTOR_FOR_EACH (resource, profiles->resources) {
        VECTOR_FOR_EACH (pair, state->resource) {
            key_values_set(profiles->arena, &resource->attributes, pair->key, pair->value);
        }
    }
    if (preset->apply != NULL &&
        preset->apply(profiles, &options, &state->changes, err) != STATUS_OK) {
        return err->status;
    }
    return profiles_compact(profiles, err);
}

static enum status send_model(struct sender_state *state, const struct record_encoder *encoder,
                              struct profiles *profiles, struct error *err)
{
    struct record record;

    if (apply_flags(state, profiles, err) != STATUS_OK) {
        return err->status;
    }
    if (!profiles_have_content(profiles)) {
        print_text(slice_from_string(state->path));
        print_format(": no samples to send\n");
        return STATUS_OK;
    }
    if (record_encode(encoder, profiles, 0, &record, err) != STATUS_OK) {
        return err->status;
    }
    if (record_fits(&record, encoder->options)) {
        send_record(state, &record);
        return STATUS_OK;
    }
    blob_unref(record.body);
    state->sink.take = send_piece;
    return records_encode_pieces(encoder, profiles, ALL_SAMPLES, &state->sink, err);
}

static enum status send_next(struct sender_state *state, struct input *input, struct arena *arena,
                             struct error *err)
{
    const struct preset *preset = preset_of(state->backend);
    struct record_options options = {
        .encoding = {.format = state->backend == BACKEND_PYROSCOPE_PUSH ? &pyroscope_push_format
                                                                        : &protobuf_format,
                     .revision = REVISION_CURRENT,
                     .empty_zero_link = preset->empty_zero_link,
                     .double_functions = preset->double_functions},
        .compression = COMPRESSION_GZIP,
        .limits = state->backend != BACKEND_GENERIC ? preset->limits : (struct split_limits){0}};
    struct record_encoder encoder = {.options = &options, .changes = &state->changes};
    struct findings findings = {0};
    struct profiles profiles;

    if (input_next(input, arena, &profiles, &findings, err) != STATUS_OK) {
        return err->status;
    }
    input_warn_of_type(input, &profiles);
    const struct format_type *format = input->capture.format;
    bool as_it_is =
        (format == &protobuf_format || (format == &json_format && !state->target.grpc)) &&
        !state->now && state->resource.len == 0 && state->backend == BACKEND_GENERIC &&
        state->stated.revision == REVISION_AUTO && state->symbols.symbolizer == NULL;
    if (!as_it_is) {
        for (size_t rule = 0; rule < RULE_COUNT; rule++) {
            state->repaired.of[rule].count += findings.of[rule].count;
        }
        return send_model(state, &encoder, &profiles, err);
    }
    struct record received = {.signal = SIGNAL_PROFILES, .format = format};
    struct record record;

    if (record_copy(&encoder, &received, input->capture.request, &record, err) != STATUS_OK) {
        return err->status;
    }
    send_record(state, &record);
    return STATUS_OK;
}

static int send_file(struct sender_state *state, const char *path)
{
    struct input input;
    struct error err;
    enum status status = input_open(&input, path, state->stated, &err);

    state->path = path;
    state->any_refused = false;
    state->repaired = (struct findings){0};
    while (status == STATUS_OK && capture_has_next(&input.capture)) {
        SCOPED_ARENA(arena, INPUT_MAX_MEMORY, NULL);

        status = send_next(state, &input, &arena, &err);
    }
    input_close(&input);
    print_repairs(path, &state->repaired);
    if (status != STATUS_OK) {
        print_file_error(path, &err);
        return EXIT_TROUBLE;
    }
    return state->any_refused ? EXIT_REFUSED : 0;
}

static int run(const struct invocation *invocation)
{
    static struct sender_state state; /* A lookup that hangs may outlast this call. */
    const struct options *options = invocation->options;
    struct arguments files = invocation->operands;
    struct error err;
    int worst = 0;

    if (!input_options(options->from, options->type, &state.stated) ||
        !symbols_open(&state.symbols, options->symbols, invocation->arena)) {
        return EXIT_TROUBLE;
    }
    profile_times_init(&state.times);
    if (prepare(&state, options, invocation->arena, &err) != STATUS_OK) {
        print_error_line("%s", err.message);
        worst = EXIT_TROUBLE;
        files.len = 0;
    }
    for (uint32_t i = 0; i < files.len; i++) {
        print_progress(i, files.len, files.at[i]);
        int code = send_file(&state, files.at[i]);
        worst = MAX(worst, code);
    }
    print_changes(&state.changes);
    symbols_warn(&state.symbols);
    symbols_close(&state.symbols);
    profile_times_deinit(&state.times);
    upstream_close(&state.target.upstream);
    runtime_deinit(&state.runtime);
    return worst;
}

const struct command command_send = {
    .syntax =
        {.command = "send",
         .operands = "FILE...",
         .min_operands = 1,
         .max_operands = UINT32_MAX,
         .summary =
             "Sends each request in the files, and prints each answer. OTLP goes as it is, unless "
             "a flag\nchanges it or JSON has to go by gRPC; other formats are converted.",
         .flags = flags,
         .notes = "Exits with 0 if all requests were accepted, 1 if one was not, and 2 if a file "
                  "is unreadable."},
    .brief = "Sends profile files to a relay, a Collector or a backend.",
    .options_size = sizeof(struct options),
    .failure = EXIT_TROUBLE,
    .run = run,
};
