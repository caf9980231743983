#include "pipeline/export/settings.h"

#include "component/component.h"

static const char *const sizer_names[] = {"requests", "items", "bytes", NULL};

static void check_retry(void *block, struct config_check *check)
{
    const struct retry_settings *retry = block;

    if (!retry->enabled) {
        return;
    }
    if (!(retry->randomization_factor >= 0 && retry->randomization_factor <= 1)) {
        config_reject(check, "randomization_factor", "must be from 0 to 1");
    }
    if (!(retry->multiplier >= 0)) {
        config_reject(check, "multiplier", "must not be negative");
    }
    if (retry->max_elapsed_time > 0 && retry->max_elapsed_time < retry->initial_interval) {
        config_reject(check, "max_elapsed_time",
                      "must not be less than initial_interval, or nothing is ever retried");
    }
}

static const struct config_key retry_keys[] = {
    {CONFIG_KEY(struct retry_settings, enabled, CONFIG_BOOL), .initial = "true",
     .help = "Whether a call that fails for a temporary reason is sent again."},
    {CONFIG_KEY(struct retry_settings, initial_interval, CONFIG_DURATION), .initial = "5s",
     .help = "The wait before the first retry."},
    {CONFIG_KEY(struct retry_settings, multiplier, CONFIG_DOUBLE), .initial = "1.5",
     .help = "Each wait is this many times as long as the one before. With 0, all equal "
             "`initial_interval`."},
    {CONFIG_KEY(struct retry_settings, randomization_factor, CONFIG_DOUBLE), .initial = "0.5",
     .help = "A wait varies at random by up to this share of itself."},
    {CONFIG_KEY(struct retry_settings, max_interval, CONFIG_DURATION), .initial = "30s",
     .help = "The longest wait between retries, unless the backend asks for a longer one."},
    {CONFIG_KEY(struct retry_settings, max_elapsed_time, CONFIG_DURATION), .initial = "5m",
     .help = "A request is dropped this long after its first attempt, or never if this is 0. With "
             "`sending_queue.storage` the default is 0."},
    {0},
};

static const struct config_schema retry_schema = {
    .size = sizeof(struct retry_settings), .keys = retry_keys, .check = check_retry};

static const struct config_key partition_keys[] = {
    {CONFIG_KEY(struct partition_settings, metadata_keys, CONFIG_STRINGS),
     .help = "Requests merge only if these headers are equal. The receiver needs "
             "`include_metadata`."},
    {CONFIG_KEY(struct partition_settings, cache_size, CONFIG_INT), .initial = "10000", .min = 1,
     .help = "The most batches that may be open. One more makes the oldest leave early."},
    CONFIG_IGNORE("idle_timeout", "A partition is forgotten as soon as its batch is sent."),
    {0},
};

static const struct config_schema partition_schema = {.size = sizeof(struct partition_settings),
                                                      .keys = partition_keys};

static void check_batch(void *block, struct config_check *check)
{
    const struct batch_settings *batch = block;

    if (!batch->enabled) {
        return;
    }
    if (batch->sizer == SIZER_REQUESTS) {
        config_reject(check, "sizer", "must be items or bytes");
    }
    if (batch->flush_timeout == 0) {
        config_reject(check, "flush_timeout", "must be above 0");
    }
    if (batch->max_size > 0 && batch->max_size < batch->min_size) {
        config_reject(check, "max_size", "must be 0, or at least min_size (%lld)",
                      (long long)batch->min_size);
    }
}

static const struct config_key batch_keys[] = {
    {CONFIG_KEY(struct batch_settings, flush_timeout, CONFIG_DURATION), .initial = "200ms",
     .help = "A batch is sent this long after it was begun, whatever its size."},
    {CONFIG_KEY(struct batch_settings, min_size, CONFIG_INT), .initial = "8192",
     .help = "A batch is sent as soon as it has this size."},
    {CONFIG_KEY(struct batch_settings, max_size, CONFIG_INT),
     .help = "A batch above this size is split. With 0, only `max_request_bytes` splits it."},
    {CONFIG_KEY(struct batch_settings, sizer, CONFIG_CHOICE), .choices = sizer_names,
     .initial = "items",
     .help = "The unit of `min_size` and `max_size`: `items` (samples) or uncompressed `bytes`. "
             "If only the queue has a `sizer`, the batch uses that one."},
    {CONFIG_KEY(struct batch_settings, partition, CONFIG_BLOCK), .schema = &partition_schema,
     .help = "Keeps requests with different headers in different batches."},
    {0},
};

static const struct config_schema batch_schema = {
    .size = sizeof(struct batch_settings), .keys = batch_keys, .check = check_batch};

static bool batch_has_sizes(const struct config_check *check)
{
    return config_is_set(check, "batch.min_size") || config_is_set(check, "batch.max_size") ||
           config_is_set(check, "batch.flush_timeout");
}

static void check_queue(void *block, struct config_check *check)
{
    struct queue_settings *queue = block;

    if (queue->sizer != SIZER_REQUESTS && batch_has_sizes(check) &&
        !config_is_set(check, "batch.sizer")) {
        queue->batch.sizer = queue->sizer;
    }
    if (!queue->enabled) {
        return;
    }
    if (queue->num_consumers == 0) {
        config_reject(check, "num_consumers", "must be above 0");
    }
    if (queue->queue_size == 0) {
        config_reject(check, "queue_size", "must be above 0");
    }
    if (queue->storage[0] != '\0' && queue->wait_for_result) {
        config_reject(check, "wait_for_result", "cannot be combined with storage");
    }
    if (queue->batch.enabled && queue->batch.sizer == queue->sizer &&
        queue->batch.min_size > queue->queue_size) {
        config_reject(check, "batch.min_size", "must not be more than queue_size");
    }
}

static const struct config_key queue_keys[] = {
    {CONFIG_KEY(struct queue_settings, enabled, CONFIG_BOOL), .initial = "true",
     .help = "Whether requests are queued. If not, each sender waits for the backend's answer."},
    {CONFIG_KEY(struct queue_settings, num_consumers, CONFIG_INT), .initial = "10",
     .help = "How many calls to the backend may be in flight. A call that waits for a retry counts "
             "too, but only against its own tenant."},
    {CONFIG_KEY(struct queue_settings, queue_size, CONFIG_INT), .initial = "1000",
     .help =
         "How much the queue holds, counting what is in flight. The memory budget limits it too."},
    {CONFIG_KEY(struct queue_settings, sizer, CONFIG_CHOICE), .choices = sizer_names,
     .initial = "requests",
     .help = "The unit of `queue_size`. Items are samples, and bytes are uncompressed."},
    {CONFIG_KEY(struct queue_settings, block_on_overflow, CONFIG_BOOL),
     .help = "When the queue is full, the sender waits for room instead of being refused."},
    {CONFIG_KEY(struct queue_settings, wait_for_result, CONFIG_BOOL),
     .help = "Makes each sender wait for the last attempt, and gives it the backend's answer."},
    {CONFIG_KEY(struct queue_settings, storage, CONFIG_STRING), .refers_to = ROLE_STORAGE,
     .help = "The `file_storage` extension that keeps this queue on disk."},
    {CONFIG_KEY(struct queue_settings, batch, CONFIG_OPTIONAL), .schema = &batch_schema,
     .help = "Merges small requests of profiles into larger ones."},
    {0},
};

static const struct config_schema queue_schema = {
    .size = sizeof(struct queue_settings), .keys = queue_keys, .check = check_queue};

static void check_exporter(void *block, struct config_check *check)
{
    struct exporter_settings *exporter = block;

    /* The storage's `max_size` bounds a disk queue, so there is no reason to give up. */
    if (exporter->sending_queue.enabled && exporter->sending_queue.storage[0] != '\0' &&
        !config_is_set(check, "retry_on_failure.max_elapsed_time")) {
        exporter->retry_on_failure.max_elapsed_time = 0;
    }
    if (exporter->revision != REVISION_AUTO && exporter->revision < REVISION_OLDEST_WRITABLE) {
        config_reject(check, "revision", "%s can be read but not written; the oldest is %s",
                      revision_names[exporter->revision], revision_names[REVISION_OLDEST_WRITABLE]);
    }
}

static const struct config_key exporter_keys[] = {
    {CONFIG_KEY(struct exporter_settings, backend, CONFIG_CHOICE), .choices = backend_names,
     .initial = "generic",
     .help = "The kind of backend. The relay adapts profiles so that this backend shows them "
             "correctly."},
    {CONFIG_KEY(struct exporter_settings, sample_types, CONFIG_STRINGS),
     .help = "The sample types that are sent, each as `TYPE` or `TYPE/UNIT`. Without this key the "
             "preset chooses: `devfiler` prefers CPU time, and the others send every type."},
    {CONFIG_KEY(struct exporter_settings, revision, CONFIG_CHOICE), .choices = revision_names,
     .initial = "v1.10", .help_has_choices = true,
     .help = "The revision of OTLP profiles that is sent: `v1.7`, `v1.8`, `v1.9` or `v1.10`."},
    {CONFIG_KEY(struct exporter_settings, max_request_bytes, CONFIG_INT),
     .help =
         "Requests of profiles that are larger, uncompressed, are split. With 0 the `backend` "
         "decides: 12 MiB for `devfiler`, 1.5 MiB for `pyroscope-push`, and 4 MiB for the others."},
    {CONFIG_KEY(struct exporter_settings, max_bytes_per_second, CONFIG_INT),
     .help = "The most uncompressed bytes that are sent in a second, for each tenant. With 0 the "
             "`backend` decides: 3 MiB for `pyroscope` and `pyroscope-push`, and no limit for the "
             "others."},
    {CONFIG_KEY(struct exporter_settings, retry_on_failure, CONFIG_BLOCK), .schema = &retry_schema,
     .help = "Says when and for how long a failed call is sent again."},
    {CONFIG_KEY(struct exporter_settings, sending_queue, CONFIG_BLOCK), .schema = &queue_schema,
     .help = "The queue in which requests wait for the backend."},
    {0},
};

const struct config_schema exporter_schema = {.size = sizeof(struct exporter_settings),
                                              .keys = exporter_keys,
                                              .check = check_exporter,
                                              .title = "Delivery"};

static const struct config_key compression_params_keys[] = {
    {CONFIG_KEY(struct compression_params, level, CONFIG_INT), .min = -2, .max = 22,
     .help = "The level of compression. With 0 or less, the relay chooses a fast one."},
    {0},
};

const struct config_schema compression_params_schema = {.size = sizeof(struct compression_params),
                                                        .keys = compression_params_keys};
