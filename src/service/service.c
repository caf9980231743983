#include "service/service.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "component/memory_budget.h"
#include "config/scalar.h"
#include "os/timer.h"
#include "pipeline/graph.h"
#include "pipeline/report.h"
#include "service/heap.h"
#include "service/runtime.h"
#include "service/systemd.h"
#include "telemetry/metrics.h"

/* Within the ten seconds that Docker allows. */
#define SHUTDOWN_TIMEOUT (8 * SECOND)
#define POLL_INTERVAL (5 * MILLISECOND)

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

static const struct metric_family reloads = {.name = "profrelay_reloads_total",
                                             .help = "Attempts to load the configuration again.",
                                             .type = METRIC_COUNTER,
                                             .labels = {"outcome"}};
static const struct metric_family reload_failed = {
    .name = "profrelay_last_reload_failed",
    .help = "1 if the latest reload failed, so that an older configuration runs; else 0.",
    .type = METRIC_GAUGE};

/* One configuration and what runs it. */
struct generation {
    struct list link;
    struct settings *settings;
    struct graph *graph;
};

struct service {
    const struct settings_sources *sources;
    struct runtime runtime;
    struct generation *current; /* NULL before the start, and once a shutdown has begun. */
    struct generation *next;    /* Built, but waiting for its components to be ready; or NULL. */
    bool reload_waits;          /* A SIGHUP came during that wait. */
    struct error failure;       /* Of the first start. */
    struct list draining;       /* Oldest first. */
    struct event signals[ARRAY_LEN(handled_signals)];
    struct timer prepare_poll, drain_poll, deadline, watchdog;
    struct heap_trimmer heap;
    int64_t shutdown_timeout;
};

#define GENERATION_OF(member) CONTAINER_OF(member, struct generation, link)

static void generation_free(struct generation *generation)
{
    graph_free(generation->graph);
    settings_free(generation->settings);
    free(generation);
}

static void poll_draining(void *context)
{
    struct service *service = context;

    LIST_FOR_EACH (member, &service->draining) {
        if (graph_poll_drain(GENERATION_OF(member)->graph)) {
            list_remove(member);
            generation_free(GENERATION_OF(member));
        }
    }
    if (!list_empty(&service->draining)) {
        timer_start(&service->drain_poll, POLL_INTERVAL);
    } else if (service->current == NULL) {
        event_base_loopbreak(service->runtime.loop);
    }
}

static void drain_current(struct service *service, bool for_good)
{
    if (service->current != NULL) {
        graph_drain(service->current->graph, for_good);
        list_append(&service->draining, &service->current->link);
        service->current = NULL;
        timer_start(&service->drain_poll, 0);
    }
}

static void finish_reload(const char *failure)
{
    if (failure != NULL) {
        log_error(NULL, "Cannot reload; the old configuration goes on.",
                  LOG_SLICE("error", slice_trim(slice_from_string(failure))));
    }
    metric_add(METRIC(&reloads, failure == NULL ? "done" : "failed"), 1);
    metric_set(METRIC(&reload_failed, NULL), failure != NULL);
    systemd_notify(failure == NULL
                       ? "READY=1\nSTATUS="
                       : "READY=1\nSTATUS=The reload failed; the old configuration goes on.");
}

/* Gives up the next generation. What ran before goes on. */
static void discard_next(struct service *service)
{
    struct error err;

    if (service->current != NULL &&
        telemetry_apply(service->current->settings->telemetry, &err) != STATUS_OK) {
        log_warn(NULL, "Cannot open the former log again.", LOG_STRING("error", err.message));
    }
    timer_stop(&service->prepare_poll);
    generation_free(service->next);
    service->next = NULL;
}

static void fail_to_start(struct service *service, const struct error *err)
{
    if (service->current != NULL) {
        finish_reload(err->message);
    } else {
        service->failure = *err;
        event_base_loopbreak(service->runtime.loop);
    }
}

static void start_next(struct service *service)
{
    struct generation *next = service->next;
    bool is_reload = service->current != NULL;
    size_t limit = graph_memory_limit(next->graph);

    VECTOR_FOR_EACH (warning, next->settings->warnings) {
        log_warn(&(struct log_source){.unlimited = true}, "The configuration has a remark.",
                 LOG_STRING("remark", *warning));
    }
    limit = limit > 0 ? limit : runtime_default_memory_limit();
    budget_set_limit(service->runtime.budget, limit);
    heap_follow_limit(limit);
    graph_start(next->graph);
    drain_current(service, false);
    service->current = next;
    service->next = NULL;
    service->runtime.ready = true;
    log_info(&(struct log_source){.unlimited = true},
             "Everything is ready. Begin running and processing data.");
    if (is_reload) {
        finish_reload(NULL);
    } else {
        systemd_notify("READY=1");
    }
}

static void reload(struct service *service);

static void poll_next(void *context)
{
    struct service *service = context;
    struct error err;
    bool ready;

    if (graph_prepare(service->next->graph, &ready, &err) != STATUS_OK) {
        discard_next(service);
        fail_to_start(service, &err);
    } else if (ready) {
        start_next(service);
    } else {
        timer_start(&service->prepare_poll, POLL_INTERVAL);
        return;
    }
    if (service->reload_waits && service->current != NULL) {
        service->reload_waits = false;
        reload(service);
    }
}

/* Takes over the settings, and starts them as soon as their components are ready. */
static void apply_settings(struct service *service, struct settings *settings)
{
    const struct graph *running = service->current != NULL ? service->current->graph : NULL;
    struct error err;

    service->next = calloc(1, sizeof *service->next);
    if (service->next == NULL) {
        settings_free(settings);
        error_memory(&err, STATUS_NO_MEMORY);
        fail_to_start(service, &err);
        return;
    }
    service->next->settings = settings;
    if (telemetry_apply(settings->telemetry, &err) != STATUS_OK ||
        graph_new(&settings->graph, &service->runtime, running, &service->next->graph, &err) !=
            STATUS_OK) {
        discard_next(service);
        fail_to_start(service, &err);
        return;
    }
    poll_next(service);
}

static void reload(struct service *service)
{
    struct settings *settings;
    SCOPED_BUFFER(errors, 1 * MIB, NULL);

    systemd_notify_reloading();
    log_info(NULL, "Loading the configuration again.");
    if (settings_load(service->sources, &settings, &errors) == STATUS_OK) {
        apply_settings(service, settings);
    } else {
        finish_reload(buffer_string(&errors));
    }
}

static void abort_draining(void *context)
{
    struct service *service = context;

    LIST_FOR_EACH (member, &service->draining) {
        graph_abort(GENERATION_OF(member)->graph);
    }
}

static void shut_down(struct service *service)
{
    systemd_notify("STOPPING=1");
    service->runtime.ready = false;
    if (service->next != NULL) {
        discard_next(service);
    }
    LIST_FOR_EACH (member, &service->draining) {
        graph_drain(GENERATION_OF(member)->graph, true);
    }
    drain_current(service, true);
    timer_start(&service->drain_poll, 0);
    timer_start(&service->deadline, service->shutdown_timeout);
}

static void on_signal(evutil_socket_t number, short events, void *context)
{
    struct service *service = context;
    bool is_stopping = service->current == NULL && service->next == NULL;

    (void)events;
    if (number != SIGHUP && is_stopping) {
        abort_draining(service);
    } else if (number != SIGHUP) {
        log_info(NULL, "Shutting down.", LOG_STRING("signal", sigabbrev_np(number)));
        shut_down(service);
    } else if (service->next != NULL) {
        service->reload_waits = true;
    } else if (!is_stopping) {
        reload(service);
    }
}

static void notify_watchdog(void *context)
{
    struct service *service = context;

    if (systemd_watchdog_interval() > 0) {
        systemd_notify("WATCHDOG=1");
        timer_start(&service->watchdog, systemd_watchdog_interval());
    }
}

static void raise_descriptor_limit(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void run(struct service *service)
{
    heap_trimmer_start(&service->heap, service->runtime.loop, service->runtime.budget);
    notify_watchdog(service);
    event_base_dispatch(service->runtime.loop);
    timer_stop(&service->deadline);
    heap_trimmer_stop(&service->heap);
    timer_stop(&service->watchdog);
    if (service->failure.status == STATUS_OK) {
        log_info(NULL, "Shutdown complete.");
    }
}

static enum status start(struct service *service, struct settings *settings, struct error *err)
{
    struct event_base *loop = service->runtime.loop;

    timer_init(&service->prepare_poll, loop, poll_next, service);
    timer_init(&service->drain_poll, loop, poll_draining, service);
    timer_init(&service->deadline, loop, abort_draining, service);
    timer_init(&service->watchdog, loop, notify_watchdog, service);
    for (size_t i = 0; i < ARRAY_LEN(handled_signals); i++) {
        evsignal_assign(&service->signals[i], loop, handled_signals[i], on_signal, service);
        evsignal_add(&service->signals[i], NULL);
    }
    METRIC_DECLARE(&reloads, "done");
    METRIC_DECLARE(&reloads, "failed");
    METRIC_DECLARE(&reload_failed, NULL);
    report_declare_metrics();
    apply_settings(service, settings);
    if (service->failure.status == STATUS_OK) {
        run(service);
    }
    for (size_t i = 0; i < ARRAY_LEN(handled_signals); i++) {
        evsignal_del(&service->signals[i]);
        signal(handled_signals[i], SIG_IGN);
    }
    *err = service->failure;
    return err->status;
}

static enum status read_shutdown_timeout(int64_t *timeout, struct error *err)
{
    const char *given = getenv("PROFRELAY_SHUTDOWN_TIMEOUT");

    if (given != NULL && !scalar_to_duration(given, timeout)) {
        return error_set(err, STATUS_INVALID,
                         "PROFRELAY_SHUTDOWN_TIMEOUT must be a duration such as 25s");
    }
    return STATUS_OK;
}

enum status service_run(const struct settings_sources *sources, struct settings *settings,
                        struct error *err)
{
    static struct service service; /* Threads that hang may still look at it after we return. */

    service = (struct service){.sources = sources, .shutdown_timeout = SHUTDOWN_TIMEOUT};
    list_init(&service.draining);
    heap_configure();
    raise_descriptor_limit();
    if (runtime_init(&service.runtime, err) != STATUS_OK ||
        read_shutdown_timeout(&service.shutdown_timeout, err) != STATUS_OK) {
        settings_free(settings);
        runtime_deinit(&service.runtime);
        return err->status;
    }
    enum status status = start(&service, settings, err);
    runtime_deinit(&service.runtime);
    return status;
}
