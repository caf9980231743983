#include "pipeline/processor.h"

#include <pthread.h>

#include "codec/otlp/common.h"
#include "os/lock.h"
#include "processor/resource_detection/detection.h"

/* The conventions that the detectors' names follow. */
#define SCHEMA_URL "https://opentelemetry.io/schemas/1.43.0"

#define REFRESH_POLL (20 * MILLISECOND)

static const struct change_kind detected = {.class = CHANGE_ADDED,
                                            .name = "detected_attributes",
                                            .sentence =
                                                "detected attributes were set on resources"};

struct state {
    struct detection detections[DETECTOR_COUNT]; /* Of the listed detectors, during a round. */
    bool detecting, has_detected;
    struct timer refresh;

    /* Each detector's latest result, as a Resource message. Workers read them under the lock. */
    pthread_mutex_t lock;
    struct buffer results[DETECTOR_COUNT];
};

/* A detector that fails keeps its earlier result. */
static enum status take_result(struct component *self, uint32_t index, struct error *err)
{
    enum { RESOURCE_ATTRIBUTES = 1 };
    struct state *state = self->state;
    const struct detection *detection = &state->detections[index];
    const char *name = detection->settings->detector->name;
    struct buffer result;

    if (detection->error.status != STATUS_OK && detection_is_required(detection)) {
        *err = detection->error;
        return error_prefix(err, "detector %s", name);
    }
    if (detection->error.status != STATUS_OK) {
        if (!state->has_detected || state->results[index].len > 0) {
            log_info(&self->log, "A detector found nothing.", LOG_STRING("detector", name),
                     LOG_STRING("reason", detection->error.message));
        }
        return STATUS_OK;
    }
    buffer_init(&result, SIZE_MAX, NULL);
    otlp_write_key_values(&result, RESOURCE_ATTRIBUTES, &detection->found);
    if (buffer_check(&result, err) != STATUS_OK) {
        buffer_deinit(&result);
        return err->status;
    }
    SCOPED_LOCK(&state->lock);
    buffer_deinit(&state->results[index]);
    state->results[index] = result;
    return STATUS_OK;
}

/* Starts a round of all detectors side by side, unless one is under way, and ends it if it can. */
static enum status poll_round(struct component *self, bool *ended, struct error *err)
{
    const struct detection_settings *settings = self->settings;
    struct state *state = self->state;
    enum status status = STATUS_OK;

    *ended = true;
    for (uint32_t i = 0; i < settings->listed.len; i++) {
        if (!state->detecting) {
            detection_start(&state->detections[i], self, settings->listed.at[i]);
        }
        *ended &= !state->detections[i].waiting;
    }
    state->detecting = !*ended;
    for (uint32_t i = 0; *ended && i < settings->listed.len; i++) {
        status = take_result(self, i, err) != STATUS_OK ? err->status : status;
        detection_deinit(&state->detections[i]);
    }
    state->has_detected |= *ended;
    return status;
}

static void refresh(void *context)
{
    struct component *self = context;
    const struct detection_settings *settings = self->settings;
    struct state *state = self->state;
    struct error err;
    bool ended;

    if (poll_round(self, &ended, &err) != STATUS_OK) {
        log_warn(&self->log, "Cannot detect again; the known attributes stay in use.",
                 LOG_STRING("error", err.message));
    }
    timer_start(&state->refresh, ended ? settings->refresh_interval : REFRESH_POLL);
}

static enum status create(struct component *self, struct error *err)
{
    struct state *state = self->state;

    (void)err;
    pthread_mutex_init(&state->lock, NULL);
    timer_init(&state->refresh, self->runtime->loop, refresh, self);
    return STATUS_OK;
}

static enum status prepare(struct component *self, bool *ready, struct error *err)
{
    *ready = ((const struct state *)self->state)->has_detected;
    return *ready ? STATUS_OK : poll_round(self, ready, err);
}

static void start(struct component *self)
{
    const struct detection_settings *settings = self->settings;
    struct state *state = self->state;

    if (settings->refresh_interval > 0) {
        timer_start(&state->refresh, settings->refresh_interval);
    }
}

static void destroy(struct component *self)
{
    struct state *state = self->state;

    timer_stop(&state->refresh);
    for (size_t i = 0; i < DETECTOR_COUNT; i++) {
        detection_deinit(&state->detections[i]);
        buffer_deinit(&state->results[i]);
    }
    pthread_mutex_destroy(&state->lock);
}

/* A copy of what all detectors have found. Of two with one key, the earlier keeps it. */
static struct resource read_results(const struct component *self, struct arena *arena)
{
    const struct detection_settings *settings = self->settings;
    struct state *state = self->state;
    struct resource all = {0};

    for (uint32_t i = 0; i < settings->listed.len; i++) {
        struct wire_fault fault = {0};
        struct resource one = {0};

        pthread_mutex_lock(&state->lock);
        struct slice message = arena_copy(arena, buffer_slice(&state->results[i]));
        pthread_mutex_unlock(&state->lock);
        otlp_read_resource(wire_open(message, &fault), arena, &one);
        VECTOR_FOR_EACH (pair, one.attributes) {
            if (key_values_find(&all.attributes, pair->key) == NULL) {
                (void)VECTOR_APPEND(arena, &all.attributes, *pair);
            }
        }
        if (message.len > 0 && settings->listed.at[i]->detector != &env_detector) {
            all.schema_url = SLICE(SCHEMA_URL);
        }
    }
    return all;
}

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    const struct detection_settings *settings = self->settings;
    struct resource found = read_results(self, profiles->arena);
    uint64_t count = 0;

    (void)request;
    VECTOR_FOR_EACH (resource, profiles->resources) {
        VECTOR_FOR_EACH (pair, found.attributes) {
            if (settings->override || key_values_find(&resource->attributes, pair->key) == NULL) {
                key_values_set(profiles->arena, &resource->attributes, pair->key, pair->value);
                count++;
            }
        }
        if (resource->schema_url.len == 0) {
            resource->schema_url = found.schema_url;
        }
    }
    changes_add(changes, &detected, count);
    return arena_check(profiles->arena, err);
}

static const struct processor_ops ops = {.process = process, .is_brief = true};

const struct component_type resource_detection_processor = {
    .kind = KIND_PROCESSOR,
    .name = "resource_detection",
    .alias = "resourcedetection",
    .help = "Gives every resource the [attributes of the machine](resource-detection.md) that the "
            "relay runs on.",
    .schema = &detection_schema,
    .signals = SIGNALS_ALL,
    .state_size = sizeof(struct state),
    .create = create,
    .prepare = prepare,
    .start = start,
    .destroy = destroy,
    .processor = &ops,
};
