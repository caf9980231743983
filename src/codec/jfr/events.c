#include "codec/jfr/events.h"

#include "codec/jfr/samples.h"

enum event_kind {
    EXECUTION,
    NATIVE_METHOD,
    TIMED_EXECUTION,
    WALL_CLOCK,
    ALLOCATION,
    ALLOCATION_ESTIMATE,
    SCALED_ALLOCATION,
    LIVE_OBJECT,
    MONITOR_ENTER,
    PARK,
};

/* Sleeping and Object.wait() are no contention, and are not read. */
static const struct {
    const char *name;
    enum event_kind kind;
} events[] = {
    {.name = "jdk.ExecutionSample", .kind = EXECUTION},
    {.name = "jdk.NativeMethodSample", .kind = NATIVE_METHOD},
    {.name = "jdk.CPUTimeSample", .kind = TIMED_EXECUTION},
    {.name = "jdk.ObjectAllocationInNewTLAB", .kind = ALLOCATION},
    {.name = "jdk.ObjectAllocationOutsideTLAB", .kind = ALLOCATION},
    {.name = "jdk.ObjectAllocationSample", .kind = ALLOCATION_ESTIMATE},
    {.name = "jdk.JavaMonitorEnter", .kind = MONITOR_ENTER},
    {.name = "jdk.ThreadPark", .kind = PARK},
    {.name = "profiler.WallClockSample", .kind = WALL_CLOCK},
    {.name = "profiler.LiveObject", .kind = LIVE_OBJECT},
    {.name = "datadog.ExecutionSample", .kind = EXECUTION},
    {.name = "datadog.MethodSample", .kind = WALL_CLOCK},
    {.name = "datadog.ObjectSample", .kind = SCALED_ALLOCATION},
};

/* One of `events` that the chunk declares. */
struct event_type {
    uint64_t id;
    const struct jfr_type *type;
    enum event_kind kind;
    struct jfr_values values; /* Of the latest event. */
};

struct reader {
    struct jfr_chunk *chunk;
    const struct jfr_settings *settings;
    struct jfr_samples samples;
    VECTOR(struct event_type) types;
};

static struct event_type *event_type_of(const struct reader *reader, uint64_t id)
{
    VECTOR_FOR_EACH (event, reader->types) {
        if (event->id == id) {
            return event;
        }
    }
    return NULL;
}

static bool samples_wall_alone(const struct jfr_settings *settings)
{
    return strcmp(settings->event, "wall") == 0;
}

static void add(struct reader *reader, const struct event_type *event, enum jfr_measure measure,
                int64_t value)
{
    jfr_samples_add(&reader->samples, event->type, &event->values, measure, value);
}

/* An event may stand for several samples of a thread that did not move. */
static int64_t sample_count(const struct event_type *event)
{
    enum jfr_role role = event->type->field_of[JFR_SAMPLES] != NULL ? JFR_SAMPLES : JFR_WEIGHT;

    return event->type->field_of[role] != NULL ? jfr_number(event->type, &event->values, role) : 1;
}

static void add_wall(struct reader *reader, const struct event_type *event, int64_t count)
{
    int64_t period = jfr_wall_period(reader->settings);

    if (period > 0) {
        add(reader, event, JFR_WALL_TIME, jfr_round((double)count * (double)period));
    } else {
        add(reader, event, JFR_WALL_SAMPLES, count);
    }
}

/* async-profiler writes wall-clock samples as execution samples before version 4, and with
 * `nobatch`. Where it takes both kinds, those of CPU time have no thread state. */
static bool is_wall_sample(struct reader *reader, const struct event_type *event)
{
    if (reader->settings->wall_period == 0 || samples_wall_alone(reader->settings)) {
        return samples_wall_alone(reader->settings);
    }
    return slice_starts_with(event->type->name, "jdk.") &&
           !slice_is(jfr_text(reader->chunk, event->type, &event->values, JFR_STATE),
                     "STATE_DEFAULT");
}

static void add_execution(struct reader *reader, const struct event_type *event)
{
    const struct jfr_settings *settings = reader->settings;

    if (is_wall_sample(reader, event)) {
        add_wall(reader, event, sample_count(event));
    } else if (settings->event[0] != '\0') {
        add(reader, event, JFR_COUNTER, MAX(settings->period, 1));
    } else {
        add(reader, event, JFR_CPU_SAMPLES, sample_count(event));
    }
}

/* The object that opens a thread-local allocation buffer (TLAB) stands for all that will fill it.
 */
static int64_t allocated_bytes(const struct event_type *event)
{
    int64_t buffer = jfr_number(event->type, &event->values, JFR_TLAB_SIZE);

    return buffer > 0 ? buffer : jfr_number(event->type, &event->values, JFR_SIZE);
}

/* Datadog's weight is the number of objects that the sampled one stands for. */
static int64_t scaled_bytes(const struct event_type *event)
{
    const struct jfr_field *field = event->type->field_of[JFR_WEIGHT];
    uint32_t bits = (uint32_t)event->values.of[JFR_WEIGHT];
    float weight = 1;

    if (field != NULL && field->form == JFR_FLOAT) {
        memcpy(&weight, &bits, sizeof weight);
    }
    return jfr_round((double)allocated_bytes(event) * weight);
}

static void add_event(struct reader *reader, const struct event_type *event)
{
    struct jfr_chunk *chunk = reader->chunk;
    const struct jfr_type *type = event->type;
    const struct jfr_values *values = &event->values;

    switch (event->kind) {
    case EXECUTION:
        add_execution(reader, event);
        break;
    case NATIVE_METHOD:
        add(reader, event, JFR_NATIVE_SAMPLES, 1);
        break;
    case TIMED_EXECUTION:
        add(reader, event, JFR_CPU_TIME, jfr_timespan(chunk, type, values, JFR_DURATION));
        break;
    case WALL_CLOCK:
        add_wall(reader, event, sample_count(event));
        break;
    case ALLOCATION:
        add(reader, event, JFR_ALLOCATED, allocated_bytes(event));
        break;
    case ALLOCATION_ESTIMATE:
        add(reader, event, JFR_ALLOCATED, jfr_number(type, values, JFR_WEIGHT));
        break;
    case SCALED_ALLOCATION:
        add(reader, event, JFR_ALLOCATED, scaled_bytes(event));
        break;
    case LIVE_OBJECT:
        add(reader, event, JFR_IN_USE, allocated_bytes(event));
        break;
    case MONITOR_ENTER:
        add(reader, event, JFR_MUTEX_DELAY, jfr_timespan(chunk, type, values, JFR_DURATION));
        add(reader, event, JFR_MUTEX_CONTENTIONS, 1);
        break;
    case PARK:
        add(reader, event, JFR_BLOCK_DELAY, jfr_timespan(chunk, type, values, JFR_DURATION));
        add(reader, event, JFR_BLOCK_CONTENTIONS, 1);
        break;
    }
}

static void find_event_types(struct reader *reader)
{
    for (size_t i = 0; i < ARRAY_LEN(events); i++) {
        const struct jfr_type *type = jfr_type_named(&reader->chunk->metadata, events[i].name);

        if (type != NULL) {
            struct event_type event = {.id = type->id, .type = type, .kind = events[i].kind};

            (void)VECTOR_APPEND(reader->chunk->arena, &reader->types, event);
        }
    }
}

/* The JDK can record the same allocations in two ways, of which the TLAB events are the finer. */
static bool has_tlab_events(const struct reader *reader)
{
    struct jfr_cursor records = jfr_chunk_records(reader->chunk);

    for (struct jfr_cursor record; jfr_next_record(&records, &record);) {
        const struct event_type *event = event_type_of(reader, jfr_varint(&record));

        if (event != NULL && event->kind == ALLOCATION) {
            return true;
        }
    }
    return false;
}

uint64_t jfr_events_read(struct jfr_chunk *chunk, const struct jfr_settings *settings,
                         struct jfr_contexts *contexts, uint32_t resource)
{
    struct reader reader = {.chunk = chunk, .settings = settings};
    struct jfr_cursor records = jfr_chunk_records(chunk);
    uint64_t damaged = 0;

    jfr_samples_init(&reader.samples, chunk, settings, contexts, resource);
    find_event_types(&reader);
    bool skips_estimates = jfr_type_named(&chunk->metadata, "jdk.ObjectAllocationSample") != NULL &&
                           has_tlab_events(&reader);

    for (struct jfr_cursor record; jfr_next_record(&records, &record);) {
        struct event_type *event = event_type_of(&reader, jfr_varint(&record));

        if (event == NULL || (event->kind == ALLOCATION_ESTIMATE && skips_estimates)) {
            continue;
        }
        jfr_read(&record, event->type, &event->values);
        if (record.failed) {
            damaged++;
        } else if (chunk->arena->failure == STATUS_OK) {
            add_event(&reader, event);
        }
    }
    jfr_samples_flush(&reader.samples);
    return damaged + records.failed;
}
