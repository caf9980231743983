#include "telemetry/prometheus.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "telemetry/clock.h"
#include "telemetry/metrics.h"
#include "telemetry/process.h"
#include "telemetry/service_times.h"

struct page {
    const struct prometheus_style *style;
    struct buffer *out;
    const struct metric_family *family; /* The family that is being written. */
    char name[128];                     /* That family's name, with suffixes. */
};

static const struct metric_family target_info = {
    .name = "target_info", .help = "The resource of this process.", .type = METRIC_GAUGE};

static void begin_family(struct page *page, const struct metric_family *family, const char *unit)
{
    bool counter = family->type == METRIC_COUNTER;
    bool add_total = counter && !page->style->without_type_suffix &&
                     !slice_ends_with(slice_from_string(family->name), "_total");

    page->family = family;
    snprintf(page->name, sizeof page->name, "%s%s%s", family->name,
             unit != NULL && !page->style->without_units ? unit : "", add_total ? "_total" : "");
    buffer_printf(page->out, "# HELP %s %s\n# TYPE %s %s\n", page->name, family->help, page->name,
                  counter ? "counter" : "gauge");
}

char prometheus_name_character(char character)
{
    return isalnum((unsigned char)character) ? character : (char)'_';
}

static void append_label(struct buffer *out, const struct prometheus_label *label)
{
    if (isdigit((unsigned char)label->name[0])) {
        buffer_append_string(out, "key_");
    }
    for (const char *at = label->name; *at != '\0'; at++) {
        buffer_append_byte(out, (uint8_t)prometheus_name_character(*at));
    }
    buffer_append_string(out, "=\"");
    for (const char *at = label->value; *at != '\0'; at++) {
        if (*at == '\\' || *at == '"' || *at == '\n') {
            buffer_append_byte(out, '\\');
        }
        buffer_append_byte(out, *at == '\n' ? 'n' : (uint8_t)*at);
    }
    buffer_append_byte(out, '"');
}

static void append_series(struct page *page, const struct prometheus_label *labels, size_t count,
                          int64_t value)
{
    bool any = false;

    buffer_append_string(page->out, page->name);
    for (size_t i = 0; i < count; i++) {
        if (labels[i].value[0] != '\0') {
            buffer_append_byte(page->out, any ? ',' : '{');
            append_label(page->out, &labels[i]);
            any = true;
        }
    }
    buffer_printf(page->out, "%s %" PRId64 "\n", any ? "}" : "", value);
}

static void append_reading(void *context, const struct metric_reading *reading)
{
    static const struct prometheus_label overflow = {.name = "otel_metric_overflow",
                                                     .value = "true"};
    struct page *page = context;
    struct prometheus_label labels[METRIC_MAX_LABELS];

    if (reading->family != page->family) {
        begin_family(page, reading->family, NULL);
    }
    if (reading->values == NULL) {
        append_series(page, &overflow, 1, reading->value);
        return;
    }
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++) {
        labels[i] = (struct prometheus_label){.name = reading->family->labels[i],
                                              .value = reading->values[i]};
    }
    append_series(page, labels, METRIC_MAX_LABELS, reading->value);
}

static void append_process_usage(struct page *page, struct process_usage usage)
{
    const struct {
        struct metric_family family;
        const char *unit; /* NULL if the name has it. */
        double value;
    } metrics[] = {
        {.family = {.name = "otelcol_process_uptime",
                    .help = "Seconds since the process started.",
                    .type = METRIC_COUNTER},
         .unit = "_seconds",
         .value = usage.uptime_seconds},
        {.family = {.name = "otelcol_process_cpu_seconds",
                    .help = "User and system CPU time.",
                    .type = METRIC_COUNTER},
         .value = usage.cpu_seconds},
        {.family = {.name = "otelcol_process_memory_rss",
                    .help = "Resident memory in bytes.",
                    .type = METRIC_GAUGE},
         .unit = "_bytes",
         .value = usage.resident_bytes},
        {.family = {.name = "otelcol_process_runtime_heap_alloc_bytes",
                    .help = "Heap memory in use.",
                    .type = METRIC_GAUGE},
         .value = usage.heap_bytes},
        {.family = {.name = "otelcol_process_runtime_total_sys_memory_bytes",
                    .help = "Heap memory taken from the kernel.",
                    .type = METRIC_GAUGE},
         .value = usage.system_bytes},
    };

    for (size_t i = 0; i < ARRAY_LEN(metrics); i++) {
        begin_family(page, &metrics[i].family, metrics[i].unit);
        buffer_printf(page->out, "%s %.15g\n", page->name, metrics[i].value);
    }
    page->family = NULL; /* It points into `metrics`. */
}

void prometheus_render(const struct prometheus_style *style, struct buffer *out)
{
    struct page page = {.style = style, .out = out};
    struct process_usage usage = process_usage_now();

    metrics_visit(append_reading, &page);
    service_times_visit(clock_wall(), append_reading, &page);
    append_process_usage(&page, usage);
    begin_family(&page, &target_info, NULL);
    append_series(&page, style->target, style->target_len, 1);
}
