/* The benchmark's load generator. It sends one file again and again through a relay to its own
 * sink, and prints a line of JSON for each round. The first round is the warm-up. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "cli/flags.h"
#include "cli/terminal.h"
#include "os/file.h"
#include "os/timer.h"
#include "service/runtime.h"
#include "sink.h"
#include "telemetry/clock.h"
#include "upstream/grpc_endpoint.h"
#include "upstream/otlp_client.h"

#define QUIET (100 * MILLISECOND)

enum { MAX_IN_FLIGHT = 64 };

struct options {
    const char *to, *sink, *keep, *compression, *pid, *rounds, *milliseconds, *in_flight, *pause;
    bool http, settle;
};

#define TEXT(name, member, help)                                         \
    {                                                                    \
        name, FLAG_TEXT, offsetof(struct options, member), "VALUE", help \
    }

static const struct flag flags[] = {
    TEXT("to", to, "The relay's HOST:PORT."),
    TEXT("sink", sink, "Where the sink listens, if there is to be one."),
    TEXT("keep", keep, "The folder for what the sink got."),
    TEXT("compression", compression, "gzip or zstd."),
    TEXT("pid", pid, "The process whose CPU time is measured."),
    TEXT("rounds", rounds, "How many, with the warm-up."),
    TEXT("milliseconds", milliseconds, "How long a round starts requests."),
    TEXT("in-flight", in_flight, "Requests at once."),
    TEXT("pause", pause, "Milliseconds between waves of requests. With 0 there are no waves."),
    {"http", FLAG_SWITCH, offsetof(struct options, http), NULL, "HTTP/1.1, not gRPC."},
    {"settle", FLAG_SWITCH, offsetof(struct options, settle), NULL,
     "A round lasts until the sink is quiet."},
    {0},
};

static const struct syntax syntax = {"driver", "FILE", 1, 1, "Loads a relay.", .flags = flags};

struct slot {
    struct attempt attempt;
    int64_t began;
};

static struct {
    struct arena arena;
    struct runtime runtime;
    struct upstream_settings settings;
    struct otlp_target target;
    struct record record;
    struct sink sink;
    struct slot slots[MAX_IN_FLIGHT];
    unsigned in_flight, active;
    uint64_t sent;
    int64_t end, pause;
    struct timer pause_timer;
    VECTOR(int64_t) latencies;
} load;

static void require(enum status status, const struct error *err)
{
    if (status != STATUS_OK) {
        print_error_line("%s", err->message);
        exit(1);
    }
}

static void on_send_result(struct attempt *attempt, const struct send_result *outcome);

static void send_next(struct slot *slot)
{
    load.sent++;
    slot->began = clock_steady();
    slot->attempt = (struct attempt){.record = &load.record, .finish = on_send_result};
    otlp_send(&load.target, &slot->attempt);
}

static void send_wave(void)
{
    for (load.active = 0; load.active < load.in_flight; load.active++) {
        send_next(&load.slots[load.active]);
    }
}

/* The next wave waits until the sink has had the last one for a whole pause. */
static void on_pause_end(void *context)
{
    int64_t now = clock_steady();
    int64_t left = load.sink.last_arrival + load.pause - now;

    (void)context;
    if (load.sink.requests < load.sent || left > 0) {
        timer_start(&load.pause_timer, left > 0 ? left : load.pause);
    } else if (now < load.end) {
        send_wave();
    } else {
        event_base_loopbreak(load.runtime.loop);
    }
}

static void on_send_result(struct attempt *attempt, const struct send_result *outcome)
{
    struct slot *slot = CONTAINER_OF(attempt, struct slot, attempt);
    int64_t now = clock_steady();

    if (outcome->kind != SEND_SENT) {
        print_error_line("%s", outcome->message);
        exit(1);
    }
    (void)VECTOR_APPEND(&load.arena, &load.latencies, now - slot->began);
    if (load.pause == 0 && now < load.end) {
        send_next(slot);
    } else if (--load.active > 0) {
        return;
    } else if (load.pause > 0) {
        timer_start(&load.pause_timer, load.pause);
    } else {
        event_base_loopbreak(load.runtime.loop);
    }
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static int64_t cpu_time(const struct options *options)
{
    struct timespec time = {0};
    clockid_t clock;

    if (clock_getcpuclockid((pid_t)number(options->pid), &clock) == 0) {
        clock_gettime(clock, &time);
    }
    return time.tv_sec * SECOND + time.tv_nsec;
}

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void run_round(const struct options *options)
{
    int64_t cpu = cpu_time(options);
    int64_t start = clock_steady();
    uint64_t bytes = load.sink.bytes;

    load.latencies.len = 0;
    load.end = start + number(options->milliseconds) * MILLISECOND;
    send_wave();
    event_base_dispatch(load.runtime.loop);
    int64_t elapsed = clock_steady() - start;
    for (load.sink.last_arrival = clock_steady();
         options->settle && clock_steady() - load.sink.last_arrival < QUIET;) {
        event_base_loopexit(load.runtime.loop, &(struct timeval){.tv_usec = 10000});
        event_base_dispatch(load.runtime.loop);
    }
    uint32_t count = load.latencies.len;
    qsort(load.latencies.at, count, sizeof *load.latencies.at, ascending);
    printf("{\"requests\": %u, \"cpu\": %" PRId64 ", \"elapsed\": %" PRId64 ", \"p50\": %" PRId64
           ", \"p99\": %" PRId64 ", \"bytes\": %" PRIu64 "}\n",
           count, cpu_time(options) - cpu, elapsed, load.latencies.at[count / 2],
           load.latencies.at[count * 99ULL / 100], load.sink.bytes - bytes);
    fflush(stdout);
}

static void prepare(const struct options *options, const char *path)
{
    struct client_options client = {.versions = ALPN_HTTP2};
    struct buffer plain;
    struct buffer body;
    struct error err = {STATUS_INVALID, "unknown compression, or out of memory"};
    struct grpc_endpoint endpoint;

    buffer_init(&plain, SIZE_MAX, NULL);
    buffer_init(&body, SIZE_MAX, NULL);
    require(compression_from_name(DIALECT_GRPC, slice_from_string(options->compression),
                                  &load.record.compression) &&
                    config_defaults(&upstream_schema, &load.arena, &load.settings)
                ? STATUS_OK
                : STATUS_INVALID,
            &err);
    require(file_read(path, &plain, &err), &err);
    require(format_detect(buffer_slice(&plain), &load.record.format, &err), &err);
    require(compression_deflate(load.record.compression, 0, buffer_slice(&plain), &body, &err),
            &err);
    load.record.body = blob_from_buffer(&body);
    buffer_deinit(&plain);
    require(runtime_init(&load.runtime, &err), &err);
    load.in_flight = (unsigned)MIN(number(options->in_flight), MAX_IN_FLIGHT);
    load.pause = number(options->pause) * MILLISECOND;
    timer_init(&load.pause_timer, load.runtime.loop, on_pause_end, NULL);
    require(options->sink != NULL ? sink_open(&load.sink, load.runtime.loop, options->sink, &err)
                                  : STATUS_OK,
            &err);
    require(grpc_endpoint_parse(options->to, BACKEND_GENERIC, &endpoint, &err), &err);
    client.address = endpoint.address;
    load.target.grpc = !options->http;
    require(options->http
                ? upstream_open_url(&load.target.upstream, &load.runtime, NULL, &load.settings,
                                    arena_printf(&load.arena, "http://%s%s", options->to,
                                                 signals[SIGNAL_PROFILES].http_path),
                                    client, &err)
                : upstream_open(&load.target.upstream, &load.runtime, NULL, &load.settings, false,
                                client, &err),
            &err);
}

int main(int argc, char **argv)
{
    struct options options = {
        .pid = "0", .rounds = "1", .milliseconds = "1000", .in_flight = "4", .pause = "0"};
    struct arguments files = {0};
    struct error err;

    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 256 * MIB);
    arena_init(&load.arena, SIZE_MAX, NULL);
    if (flags_parse(&syntax, argc, argv, &load.arena, &options, &files) != FLAGS_PARSED) {
        flags_print_help(&syntax);
        return 1;
    }
    prepare(&options, files.at[0]);
    for (long round = 0; round < number(options.rounds); round++) {
        run_round(&options);
    }
    require(options.keep != NULL ? sink_save(&load.sink, options.keep, &err) : STATUS_OK, &err);
    return 0;
}
