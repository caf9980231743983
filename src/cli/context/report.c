#include "cli/context/report.h"

#include <math.h>

#include "base/json_write.h"
#include "base/text.h"
#include "base/utf8.h"

/* A thread's record, by its meaning. The ids are empty if it has no span. */
struct activity {
    char trace_id[33], span_id[17];
    uint8_t flags;
    struct key_values attributes;
};

static struct activity activity_of(const struct thread_report *thread, const struct values *key_map,
                                   struct arena *arena)
{
    struct activity activity = {0};
    struct thread_record record;

    if (!thread_record_parse(thread->record, &record)) {
        return activity;
    }
    if (span_context_valid(&record.span)) {
        hex_encode(slice_of(record.span.trace_id, sizeof record.span.trace_id), activity.trace_id);
        hex_encode(slice_of(record.span.span_id, sizeof record.span.span_id), activity.span_id);
        activity.flags = record.span.flags;
    }
    for (uint32_t i = 0; i < MIN(key_map->len, ARRAY_LEN(record.values)); i++) {
        struct slice key = value_as_string(&key_map->at[i]);

        if (record.values[i].data != NULL && key.len > 0 && utf8_valid(record.values[i])) {
            key_values_set(arena, &activity.attributes, key, value_string(record.values[i]));
        }
    }
    return activity;
}

static void append_lines(const struct key_values *list, struct arena *arena, struct buffer *out)
{
    VECTOR_FOR_EACH (pair, *list) {
        buffer_append_string(out, "  ");
        text_append_printable(out, pair->key);
        buffer_append_string(out, " = ");
        text_append_printable(out, value_text(arena, &pair->value));
        buffer_append_byte(out, '\n');
    }
}

void context_report_text(const struct context_report *report, struct arena *arena,
                         struct buffer *out)
{
    buffer_printf(out, "process %d ", report->foreign.pid);
    text_append_printable(out, slice_from_string(report->foreign.status.name));
    buffer_append_byte(out, '\n');
    append_lines(&report->context.resource, arena, out);
    VECTOR_FOR_EACH (thread, report->threads) {
        struct activity activity = activity_of(thread, &report->context.key_map, arena);

        buffer_printf(out, "thread %d ", thread->id);
        text_append_printable(out, slice_from_string(thread->status.name));
        if (thread->error != NULL) {
            buffer_append_string(out, ": not read");
        } else if (activity.trace_id[0] != '\0') {
            buffer_printf(out, ": trace %s span %s", activity.trace_id, activity.span_id);
        }
        buffer_append_byte(out, '\n');
        append_lines(&activity.attributes, arena, out);
    }
}

static void write_value(const struct value *value, struct arena *arena, struct json_writer *json);

static void write_object(const char *key, const struct key_values *list, struct arena *arena,
                         struct json_writer *json)
{
    json_put_open(json, key, '{');
    VECTOR_FOR_EACH (pair, *list) {
        json_put_key(json, pair->key);
        write_value(&pair->value, arena, json);
    }
    json_put_close(json, '}');
}

static void write_value(const struct value *value, struct arena *arena, struct json_writer *json)
{
    if (value->kind == VALUE_MAP) {
        write_object(NULL, &value->map, arena, json);
    } else if (value->kind == VALUE_ARRAY) {
        json_put_open(json, NULL, '[');
        VECTOR_FOR_EACH (element, value->array) {
            write_value(element, arena, json);
        }
        json_put_close(json, ']');
    } else if (value->kind == VALUE_EMPTY) {
        json_put_raw(json, NULL, SLICE("null"));
    } else if (value->kind == VALUE_BOOL || value->kind == VALUE_INT ||
               (value->kind == VALUE_DOUBLE && isfinite(value->real))) {
        json_put_raw(json, NULL, value_text(arena, value));
    } else {
        json_put_text(json, NULL, value_text(arena, value));
    }
}

static void write_unless_empty(const char *key, struct slice text, struct json_writer *json)
{
    if (text.len > 0) {
        json_put_text(json, key, text);
    }
}

void context_report_json(const struct context_report *report, struct arena *arena,
                         struct buffer *out)
{
    struct json_writer json = {.out = out, .spaced = true};

    json_put_open(&json, NULL, '{');
    json_put_integer(&json, "pid", report->foreign.pid);
    write_unless_empty("schema", report->context.schema, &json);
    write_unless_empty("tls_model", slice_from_string(report->tls_model), &json);
    write_object("resource", &report->context.resource, arena, &json);
    json_put_open(&json, "threads", '[');
    VECTOR_FOR_EACH (thread, report->threads) {
        struct activity activity = activity_of(thread, &report->context.key_map, arena);

        json_put_open(&json, NULL, '{');
        json_put_integer(&json, "id", thread->id);
        json_put_string(&json, "name", thread->status.name);
        write_unless_empty("error", slice_from_string(thread->error), &json);
        if (activity.trace_id[0] != '\0') {
            json_put_string(&json, "trace_id", activity.trace_id);
            json_put_string(&json, "span_id", activity.span_id);
            json_put_count(&json, "trace_flags", activity.flags);
        }
        write_object("attributes", &activity.attributes, arena, &json);
        json_put_close(&json, '}');
    }
    json_put_close(&json, ']');
    json_put_close(&json, '}');
    buffer_append_byte(out, '\n');
}
