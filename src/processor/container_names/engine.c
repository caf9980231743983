#include "processor/container_names/engine.h"

#include "telemetry/clock.h"
#include "telemetry/metrics.h"

/* Without a version in the path, an engine uses its own. */
#define LIST_PATH "/containers/json?all=true"
/* {"type":["container"],"event":["create","start","rename"]} */
#define EVENTS_PATH                                            \
    "/events?filters=%7B%22type%22%3A%5B%22container%22%5D%2C" \
    "%22event%22%3A%5B%22create%22%2C%22start%22%2C%22rename%22%5D%7D"

#define MAX_LIST (16 * MIB)
#define LIST_TIMEOUT (30 * SECOND)
#define MIN_PAUSE SECOND /* Between lists, however many events come. */

static const struct metric_family containers_known = {.name = "profrelay_containers",
                                                      .help = "Containers whose names are known.",
                                                      .type = METRIC_GAUGE,
                                                      .labels = {"processor"}};
static const struct metric_family failures = {.name = "profrelay_container_engine_failures_total",
                                              .help = "Lists of containers that failed.",
                                              .type = METRIC_COUNTER,
                                              .labels = {"processor"}};

static void list_soon(struct engine *engine)
{
    if (!engine->stale && timer_running(&engine->timer)) {
        timer_start(&engine->timer, engine->listed_at + MIN_PAUSE - clock_steady());
    }
    engine->stale = true;
}

/* Engines word their events differently, and their lists alike: an event only prompts a list. */
static bool on_event(struct client_call *call, struct slice bytes)
{
    (void)bytes;
    list_soon(CONTAINER_OF(call, struct engine, events));
    return true;
}

/* The next list asks for events again. */
static void on_events_end(struct client_call *call)
{
    bool had_lasted = call->status == 200 && clock_steady() - call->began > MIN_PAUSE;

    client_call_deinit(call);
    if (had_lasted) {
        list_soon(CONTAINER_OF(call, struct engine, events));
    }
}

static enum status take_list(struct engine *engine, struct error *err)
{
    const struct client_call *call = &engine->list;

    if (call->error.status != STATUS_OK) {
        *err = call->error;
        return err->status;
    }
    if (call->status != 200) {
        return error_set(err, STATUS_UNAVAILABLE, "HTTP %d: " SLICE_FMT, call->status,
                         SLICE_ARG(slice_trim(slice_head(buffer_slice(&call->body), 200))));
    }
    return names_update(engine->names, buffer_slice(&call->body), clock_steady(),
                        engine->settings->grace_period, err);
}

static struct metric *gauge_of(const struct engine *engine)
{
    return METRIC(&containers_known, engine->component->id);
}

static void on_list(struct client_call *call)
{
    struct engine *engine = CONTAINER_OF(call, struct engine, list);
    const struct component *component = engine->component;
    int64_t pause = engine->stale ? MIN_PAUSE : engine->settings->refresh_interval;
    struct error err;

    if (take_list(engine, &err) == STATUS_OK) {
        metric_set(gauge_of(engine), (int64_t)names_count(engine->names));
        engine->retry_pause = MIN_PAUSE;
    } else {
        metric_add(METRIC(&failures, component->id), 1);
        log_warn(&component->log, "Cannot list the containers; the known names stay in use.",
                 LOG_STRING("error", err.message));
        pause = engine->retry_pause;
        engine->retry_pause += MIN(pause, engine->settings->refresh_interval - pause);
    }
    client_call_deinit(call);
    engine->listed_at = clock_steady();
    timer_start(&engine->timer, pause);
}

static void refresh(void *context)
{
    struct engine *engine = context;

    if (engine->events.done == NULL) {
        engine->events = (struct client_call){
            .request.head = engine->events_head, .data = on_event, .done = on_events_end};
        buffer_init(&engine->events.body, 64 * KIB, NULL);
        client_send(engine->upstream.client, &engine->events);
    }
    engine->stale = false;
    engine->list = (struct client_call){
        .request.head = engine->list_head, .timeout = LIST_TIMEOUT, .done = on_list};
    buffer_init(&engine->list.body, MAX_LIST, NULL);
    client_send(engine->upstream.client, &engine->list);
}

enum status engine_open(struct engine *engine, const struct component *component, struct error *err)
{
    const struct engine_settings *settings = component->settings;
    struct client_options options = {.address = settings->address, .versions = ALPN_HTTP1};
    const struct http_headers none = {0};

    engine->component = component;
    engine->settings = settings;
    engine->retry_pause = MIN_PAUSE;
    arena_init(&engine->arena, SIZE_MAX, NULL);
    timer_init(&engine->timer, component->runtime->loop, refresh, engine);
    if (!config_defaults(&upstream_schema, &engine->arena, &engine->upstream_settings)) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (upstream_open(&engine->upstream, component->runtime, NULL, &engine->upstream_settings,
                      false, options, err) != STATUS_OK ||
        upstream_head(&engine->upstream, "GET", SLICE(LIST_PATH), none, &engine->arena,
                      &engine->list_head, err) != STATUS_OK) {
        return err->status;
    }
    return upstream_head(&engine->upstream, "GET", SLICE(EVENTS_PATH), none, &engine->arena,
                         &engine->events_head, err);
}

void engine_start(struct engine *engine)
{
    engine->started = true;
    METRIC_DECLARE(&failures, engine->component->id);
    metric_set(gauge_of(engine), (int64_t)names_count(engine->names));
    refresh(engine);
}

void engine_close(struct engine *engine)
{
    if (engine->started) {
        metric_hide(gauge_of(engine));
    }
    engine->started = false;
    timer_stop(&engine->timer);
    client_call_deinit(&engine->list);
    client_call_deinit(&engine->events);
    upstream_close(&engine->upstream);
    arena_deinit(&engine->arena);
}
