#include "codec/jfr/settings.h"

#include "codec/jfr/chunk.h"

/* What async-profiler means by an interval of 0. */
#define DEFAULT_CPU_INTERVAL (10 * MILLISECOND)
#define DEFAULT_WALL_INTERVAL (50 * MILLISECOND)

/* Reads "20 ms" as the JDK writes it. 0 for anything else, such as "everyChunk". */
static int64_t parse_period(struct slice text)
{
    static const struct {
        const char *suffix;
        int64_t nanoseconds;
    } units[] = {{"ns", 1}, {"us", 1000}, {"ms", MILLISECOND}, {"s", SECOND}, {"m", 60 * SECOND}};
    int64_t count;

    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        if (slice_strip_suffix(&text, units[i].suffix) && slice_to_i64(slice_trim(text), &count)) {
            return jfr_round((double)count * (double)units[i].nanoseconds);
        }
    }
    return 0;
}

static void set_event(struct jfr_settings *settings, struct slice event)
{
    bool is_cpu = slice_is(event, "cpu") || slice_is(event, "cpu-clock") ||
                  slice_is(event, "itimer") || slice_is(event, "ctimer");

    slice_to_string(is_cpu ? SLICE("") : event, settings->event, sizeof settings->event);
    settings->wall_period = 0; /* A new run of the profiler begins. */
}

static void set_interval(struct jfr_settings *settings, struct slice name, int64_t interval)
{
    if (slice_is(name, "wall")) {
        settings->wall_period = interval > 0 ? interval : DEFAULT_WALL_INTERVAL;
    } else if (slice_is(name, "interval")) {
        int64_t usual = settings->event[0] == '\0'             ? DEFAULT_CPU_INTERVAL
                        : strcmp(settings->event, "wall") == 0 ? DEFAULT_WALL_INTERVAL
                                                               : 0;

        settings->period = interval > 0 ? interval : usual;
    }
}

static void read_active_setting(struct jfr_settings *settings, struct jfr_chunk *chunk,
                                const struct jfr_type *type, const struct jfr_values *values)
{
    const struct jfr_type *subject = jfr_type_of(&chunk->metadata, values->of[JFR_ID]);
    struct slice name = jfr_text(chunk, type, values, JFR_NAME);
    struct slice value = jfr_text(chunk, type, values, JFR_VALUE);
    int64_t number = slice_is(name, "period") ? parse_period(value) : 0;

    if (subject == NULL) {
        return;
    }
    if (slice_is(subject->name, "jdk.ActiveRecording") && slice_is(name, "event")) {
        set_event(settings, value);
        slice_to_string(value, settings->stated_event, sizeof settings->stated_event);
    } else if (slice_is(subject->name, "jdk.NativeMethodSample") && number > 0) {
        settings->native_period = number;
    } else if (slice_is(subject->name, "jdk.ExecutionSample")) {
        if (number > 0) {
            set_event(settings, SLICE("cpu"));
            settings->period = number;
        } else if (slice_to_i64(value, &number) && number >= 0) {
            set_interval(settings, name, number);
        }
    }
}

void jfr_settings_read(struct jfr_settings *settings, struct jfr_chunk *chunk)
{
    const struct jfr_type *setting = jfr_type_named(&chunk->metadata, "jdk.ActiveSetting");
    const struct jfr_type *jvm = jfr_type_named(&chunk->metadata, "jdk.JVMInformation");
    const struct jfr_type *datadog =
        jfr_type_named(&chunk->metadata, "datadog.DatadogProfilerConfig");
    struct jfr_cursor records = jfr_chunk_records(chunk);

    for (struct jfr_cursor record; jfr_next_record(&records, &record);) {
        uint64_t id = jfr_varint(&record);
        const struct jfr_type *type = setting != NULL && id == setting->id   ? setting
                                      : jvm != NULL && id == jvm->id         ? jvm
                                      : datadog != NULL && id == datadog->id ? datadog
                                                                             : NULL;
        if (type == NULL) {
            continue;
        }
        struct jfr_values values = {0};

        jfr_read(&record, type, &values);
        if (record.failed) {
            continue;
        }
        if (type == setting) {
            read_active_setting(settings, chunk, type, &values);
        } else if (type == jvm) {
            settings->pid = jfr_number(type, &values, JFR_PID);
        } else {
            settings->period = jfr_timespan(chunk, type, &values, JFR_CPU_INTERVAL);
            settings->wall_period = jfr_timespan(chunk, type, &values, JFR_WALL_INTERVAL);
        }
    }
}

enum status jfr_settings_carry(struct jfr_settings *settings, struct slice bytes,
                               struct meter *meter, struct error *err)
{
    struct jfr_chunk chunk;
    SCOPED_ARENA(arena, SIZE_MAX, meter);

    if (jfr_chunk_open(&chunk, bytes, &arena, err) != STATUS_OK) {
        return err->status;
    }
    jfr_settings_read(settings, &chunk);
    return arena_check(&arena, err);
}
