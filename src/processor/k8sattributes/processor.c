#include "pipeline/processor.h"

#include "discovery/pods.h"
#include "processor/k8sattributes/associate.h"
#include "processor/k8sattributes/pod_targets.h"
#include "processor/k8sattributes/watcher.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"
#include "transform/group_by_workload.h"

static const struct metric_family lookups = {
    .name = "profrelay_k8s_lookups_total",
    .help =
        "Resources whose pod was found (hit), is not known (miss) or is not named (unidentified).",
    .type = METRIC_COUNTER,
    .labels = {"processor", "result"}};

/* By kind; NULL for a kind that is not watched. */
struct state {
    struct object_store *stores[OBJECT_KIND_COUNT];
    struct watcher *watchers[OBJECT_KIND_COUNT];
    bool inherited;   /* The stores are those of the running graph. */
    int64_t deadline; /* Of `wait_for_metadata`, by clock_steady(). */
    struct pod_watch pods;
};

static uint64_t pods_version(const struct component *self)
{
    return store_version(((const struct state *)self->state)->stores[OBJECT_POD]);
}

static void list_pod(void *list, const struct object *pod)
{
    pod_list_targets(pod, list);
}

static void list_targets(const struct component *self, struct target_list *list)
{
    store_visit(((const struct state *)self->state)->stores[OBJECT_POD], list_pod, list);
}

static enum status create(struct component *self, struct error *err)
{
    const struct k8s_settings *settings = self->settings;
    struct state *state = self->state;

    /* What is kept of an object depends on the settings. */
    const struct state *former =
        self->previous != NULL && k8s_settings_equal(settings, self->previous->settings)
            ? self->previous->state
            : NULL;

    state->inherited = former != NULL;
    state->deadline = clock_steady() + settings->wait_for_metadata_timeout;
    for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
        if (!k8s_watches(settings, kind)) {
            continue;
        }
        state->stores[kind] = former != NULL ? store_ref(former->stores[kind]) : store_new();
        if (state->stores[kind] == NULL) {
            return error_memory(err, STATUS_NO_MEMORY);
        }
        if (watcher_new(self, kind, state->stores[kind], &state->watchers[kind], err) !=
            STATUS_OK) {
            return err->status;
        }
    }
    state->pods = (struct pod_watch){.processor = self,
                                     .is_of_one_node = k8s_node(settings)[0] != '\0',
                                     .version = pods_version,
                                     .list_targets = list_targets};
    if (state->stores[OBJECT_POD] != NULL) {
        pod_watch_offer(&state->pods);
    }
    return STATUS_OK;
}

static void start_watchers(struct state *state)
{
    for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
        if (state->watchers[kind] != NULL) {
            watcher_start(state->watchers[kind]);
        }
    }
}

static enum status prepare(struct component *self, bool *ready, struct error *err)
{
    const struct k8s_settings *settings = self->settings;
    struct state *state = self->state;

    *ready = true;
    if (!settings->wait_for_metadata || state->inherited) {
        return STATUS_OK;
    }
    start_watchers(state);
    for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
        if (state->watchers[kind] == NULL || watcher_has_listed(state->watchers[kind])) {
            continue;
        }
        if (clock_steady() >= state->deadline) {
            return error_set(err, STATUS_TIMEOUT,
                             "the %s were not listed within wait_for_metadata_timeout",
                             object_kinds[kind].plural);
        }
        *ready = false;
    }
    return STATUS_OK;
}

static void stop(struct component *self)
{
    struct state *state = self->state;

    for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
        watcher_free(state->watchers[kind]);
        state->watchers[kind] = NULL;
    }
}

static void start(struct component *self)
{
    METRIC_DECLARE(&lookups, self->id, "hit");
    METRIC_DECLARE(&lookups, self->id, "miss");
    METRIC_DECLARE(&lookups, self->id, "unidentified");
    /* A store has one writer. */
    if (self->previous != NULL) {
        stop(self->previous);
    }
    start_watchers(self->state);
}

static void destroy(struct component *self)
{
    struct state *state = self->state;

    stop(self);
    pod_watch_withdraw(&state->pods);
    for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
        store_unref(state->stores[kind]);
    }
}

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    const struct state *state = self->state;
    struct association_tally tally = {0};

    if (profiles_group_by_workload(profiles, changes, err) != STATUS_OK ||
        pods_associate(profiles, request->sender.host, self->settings, state->stores, &tally,
                       err) != STATUS_OK) {
        return err->status;
    }
    metric_add(METRIC(&lookups, self->id, "hit"), tally.hits);
    metric_add(METRIC(&lookups, self->id, "miss"), tally.misses);
    metric_add(METRIC(&lookups, self->id, "unidentified"), tally.unidentified);
    return STATUS_OK;
}

static const struct processor_ops ops = {.process = process};

static enum status check_health(const struct component *self, struct error *err)
{
    const struct watcher *pods = ((const struct state *)self->state)->watchers[OBJECT_POD];

    return pods != NULL ? watcher_check(pods, err) : STATUS_OK;
}

const struct component_type k8sattributes_processor = {
    .kind = KIND_PROCESSOR,
    .name = "k8sattributes",
    .alias = "k8s_attributes",
    .help = "Adds the names of a resource's pod, namespace, workload and container.",
    .schema = &k8s_schema,
    .signals = SIGNALS_ALL,
    .state_size = sizeof(struct state),
    .create = create,
    .prepare = prepare,
    .start = start,
    .stop = stop,
    .destroy = destroy,
    .check_health = check_health,
    .processor = &ops,
};
