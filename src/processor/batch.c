#include "pipeline/export/settings.h"
#include "pipeline/processor.h"

struct settings {
    int64_t timeout;
    int64_t send_batch_size, send_batch_max_size;
    struct config_strings metadata_keys;
    int64_t metadata_cardinality_limit;

    struct batch_settings batch;
};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, timeout, CONFIG_DURATION), .initial = "200ms",
     .help = "A batch is sent this long after it was begun; with 0, at once."},
    {CONFIG_KEY(struct settings, send_batch_size, CONFIG_INT), .initial = "8192",
     .help = "A batch is sent as soon as it has this many samples."},
    {CONFIG_KEY(struct settings, send_batch_max_size, CONFIG_INT),
     .help = "A batch with more samples than this is split. With 0, there is no limit."},
    {CONFIG_KEY(struct settings, metadata_keys, CONFIG_STRINGS),
     .help =
         "Requests merge only if these headers are equal. The receiver needs `include_metadata`."},
    {CONFIG_KEY(struct settings, metadata_cardinality_limit, CONFIG_INT), .initial = "1000",
     .help = "With more batches open than this, the oldest is sent early."},
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;

    if (settings->send_batch_max_size > 0 &&
        settings->send_batch_max_size < settings->send_batch_size) {
        config_reject(check, "send_batch_max_size", "must be 0, or at least send_batch_size");
    }
    settings->batch = (struct batch_settings){
        .enabled = true,
        .flush_timeout = settings->timeout,
        .min_size = settings->timeout > 0 ? settings->send_batch_size : 0,
        .max_size = settings->send_batch_max_size,
        .sizer = SIZER_ITEMS,
        .partition = {.metadata_keys = settings->metadata_keys,
                      .cache_size = settings->metadata_cardinality_limit > 0
                                        ? settings->metadata_cardinality_limit
                                        : 10000}};
}

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static void configure(const struct component *self, struct pipeline_options *options)
{
    options->batch = &((const struct settings *)self->settings)->batch;
}

static const struct processor_ops ops = {.configure = configure, .is_brief = true};

const struct component_type batch_processor = {
    .kind = KIND_PROCESSOR,
    .name = "batch",
    .help = "Merges small requests of profiles, by turning on `sending_queue.batch` for the "
            "pipeline's OTLP exporters that lack it. Other signals are not merged.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .processor = &ops,
};
