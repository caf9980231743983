/* The `health` command serves as the health check of a container, which has no curl. */
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "service/runtime.h"
#include "upstream/upstream.h"

#define DEFAULT_URL "http://localhost:13133/"

struct probe {
    struct client_call call;
    struct runtime runtime;
    struct upstream_settings settings;
    struct upstream upstream;
};

static void on_response(struct client_call *call)
{
    event_base_loopbreak(CONTAINER_OF(call, struct probe, call)->runtime.loop);
}

static enum status ask(struct probe *probe, const char *url, struct arena *arena, struct error *err)
{
    struct client_call *call = &probe->call;

    if (runtime_init(&probe->runtime, err) != STATUS_OK) {
        return err->status;
    }
    if (!config_defaults(&upstream_schema, arena, &probe->settings)) {
        return arena_check(arena, err);
    }
    if (upstream_open_url(&probe->upstream, &probe->runtime, NULL, &probe->settings,
                          slice_from_string(url), (struct client_options){0}, err) != STATUS_OK ||
        upstream_head(&probe->upstream, "GET", probe->upstream.path, (struct http_headers){0},
                      arena, &call->request.head, err) != STATUS_OK) {
        return err->status;
    }
    call->timeout = 3 * SECOND;
    call->done = on_response;
    buffer_init(&call->body, 64 * KIB, NULL);
    client_send(probe->upstream.client, call);
    event_base_dispatch(probe->runtime.loop);
    *err = call->error;
    if (err->status == STATUS_OK && call->status != 200) {
        return error_set(err, STATUS_UNAVAILABLE, "the answer is HTTP %d", call->status);
    }
    return err->status;
}

static int run(const struct invocation *invocation)
{
    static struct probe probe; /* A lookup that hangs may outlast this call. */
    const char *url = invocation->operands.len > 0 ? invocation->operands.at[0] : DEFAULT_URL;
    struct error err;
    bool healthy = ask(&probe, url, invocation->arena, &err) == STATUS_OK;

    if (!healthy) {
        print_error_line("not healthy: %s", err.message);
    }
    client_call_deinit(&probe.call);
    upstream_close(&probe.upstream);
    runtime_deinit(&probe.runtime);
    return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_health = {
    .syntax = {.command = "health",
               .operands = "[URL]",
               .max_operands = 1,
               .summary =
                   "Exits with 0 if the health_check extension at URL, by default " DEFAULT_URL
                   ", answers 200."},
    .brief = "Asks a running relay whether it is healthy.",
    .failure = EXIT_FAILURE,
    .run = run,
};
