/* Adds up the profiles of a window of time, across the replicas of each service. */
#include "pipeline/processor.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"
#include "pipeline/export/tenant_headers.h"
#include "processor/aggregate/metrics.h"
#include "processor/aggregate/replay.h"
#include "processor/aggregate/staging.h"

/* What a submission has, from `stage` to `release`. */
struct staged {
    struct staging staging;
    struct submission *submission;
    bool was_observed;
    /* With `storage`. */
    struct buffer body;
    struct stored_request *stored;
    struct disk_write_op write;
};

static bool sender_waits(const struct aggregator *aggregator, const struct request *request)
{
    return aggregator->store == NULL && request->is_kept && !request->is_serial;
}

static uint64_t sender_hash(const struct sender *sender, const struct profiles *profiles)
{
    uint8_t digest[16];

    hash_stable_128(sender_place(sender), digest);
    return load_le64(digest) + profiles->vdso_address;
}

static enum status prepare_record(struct staged *staged, const struct origin *origin,
                                  const struct profiles *profiles, struct error *err)
{
    SCOPED_BUFFER(metadata, DISK_MAX_METADATA, NULL);

    if (stored_request_encode(origin, profiles, &metadata, &staged->body, err) != STATUS_OK) {
        return err->status;
    }
    buffer_shrink(&staged->body);
    staged->stored = stored_request_new(buffer_slice(&metadata), staged->body.len);
    return staged->stored != NULL ? STATUS_OK : error_memory(err, STATUS_NO_MEMORY);
}

static enum status stage_request(struct staged *staged, const struct origin *origin,
                                 const struct profiles *profiles, struct changes *changes,
                                 struct error *err)
{
    const struct aggregator *aggregator = staged->staging.aggregator;
    bool is_stored = aggregator->store != NULL;
    bool is_tracked = is_stored || sender_waits(aggregator, staged->submission->request);

    if (staging_begin(&staged->staging, origin, profiles, is_tracked, changes, err) != STATUS_OK) {
        return err->status;
    }
    return is_stored ? prepare_record(staged, origin, profiles, err) : STATUS_OK;
}

static enum status stage(struct component *self, struct submission *submission,
                         const struct profiles *profiles, struct changes *changes,
                         struct error *err)
{
    struct aggregator *aggregator = self->state;
    const struct request *request = submission->request;
    struct staged *staged = submission->staged = malloc(sizeof *staged);
    struct buffer headers;

    if (staged == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    *staged = (struct staged){.staging.aggregator = aggregator, .submission = submission};
    buffer_init(&staged->body, SIZE_MAX, &aggregator->account.meter);
    enum status status =
        tenant_headers_select(&request->metadata, aggregator->headers, &headers, err);
    const struct origin origin = {.headers = buffer_slice(&headers),
                                  .is_file = strcmp(request->sender.transport, "file") == 0,
                                  .beside_cpu = request->beside_cpu,
                                  .sender = sender_hash(&request->sender, profiles)};

    if (status == STATUS_OK) {
        status = stage_request(staged, &origin, profiles, changes, err);
    }
    buffer_deinit(&headers);
    return status;
}

static struct outlook outlook(const struct submission *submission)
{
    const struct staged *staged = submission->staged;
    const struct aggregator *aggregator = staged->staging.aggregator;
    const struct store *store = aggregator->store;

    return store != NULL ? outlook_on_disk(store->bytes + store->writing_bytes + staged->body.len,
                                           aggregator->max_stored_bytes, store->write_failed)
                         : (struct outlook){.chance = CHANCE_ROOM};
}

static void refuse_unwritten(struct staged *staged, const struct error *cause)
{
    struct aggregator *aggregator = staged->staging.aggregator;
    struct job_result *result = &staged->submission->result;

    log_warn(&aggregator->self->log, "Cannot write to the storage.",
             LOG_STRING("error", cause->message));
    if (cause->status == STATUS_TOO_LARGE) {
        error_format(&result->error, STATUS_TOO_LARGE,
                     "the request is larger than the whole storage");
        return;
    }
    error_format(&result->error, STATUS_UNAVAILABLE, "the storage takes no more");
    result->retryable = true;
    if (aggregator->open_stored_bytes > 0) {
        aggregate_count_early(aggregator, "storage");
        windows_close_all(aggregator);
    }
}

static void on_written(struct disk_write_op *write)
{
    struct staged *staged = CONTAINER_OF(write, struct staged, write);
    struct store *store = staged->staging.aggregator->store;

    store->writing_bytes -= staged->body.len;
    store->write_failed = write->error.status != STATUS_OK;
    if (write->error.status == STATUS_OK) {
        store->bytes += staged->body.len;
        staged->staging.receipt->stored = staged->stored;
        staged->stored = NULL;
        staging_commit(&staged->staging, staged->was_observed);
        windows_review(staged->staging.aggregator);
    } else {
        refuse_unwritten(staged, &write->error);
    }
    buffer_deinit(&staged->body);
    staged->submission->done(staged->submission);
}

static void write_record(struct staged *staged)
{
    struct store *store = staged->staging.aggregator->store;

    store->writing_bytes += staged->body.len;
    staged->write = (struct disk_write_op){.version = SEGMENT_VERSION_PLAIN,
                                           .metadata = staged->stored->metadata,
                                           .body = buffer_slice(&staged->body),
                                           .stored = &staged->stored->record,
                                           .done = on_written};
    persistent_queue_write(store->queue, &staged->write);
}

static void commit(struct submission *submission, bool was_observed)
{
    struct staged *staged = submission->staged;
    struct aggregator *aggregator = staged->staging.aggregator;
    bool waits = sender_waits(aggregator, submission->request);

    if (aggregator->store != NULL) {
        staged->was_observed = was_observed;
        write_record(staged);
        return;
    }
    staging_commit(&staged->staging, was_observed);
    aggregator->has_waiters |= waits;
    windows_review(aggregator);
    if (waits) {
        staged->staging.receipt->waiter = submission;
    } else {
        submission->done(submission);
    }
}

/* The data stays in its sum. A request that is being written goes on. */
static void cancel(struct submission *submission)
{
    struct receipt *receipt = ((struct staged *)submission->staged)->staging.receipt;

    if (receipt != NULL && receipt->waiter != NULL) {
        receipt->waiter = NULL;
        submission->result = (struct job_result){.retryable = true};
        error_format(&submission->result.error, STATUS_TIMEOUT,
                     "the sender left before the end of the window");
        submission->done(submission);
    }
}

static void release(struct submission *submission, bool is_lost)
{
    struct staged *staged = submission->staged;
    struct aggregator *aggregator = staged->staging.aggregator;

    if (is_lost) {
        aggregate_count_dropped(aggregator, "declined", submission->items);
        log_error(&aggregator->self->log,
                  "Cannot take a request that another pipeline took. Dropping data.",
                  LOG_STRING("error", submission->result.error.message),
                  LOG_INT("dropped_items", submission->items));
    }
    staging_end(&staged->staging);
    buffer_deinit(&staged->body);
    free(staged->stored);
    free(staged);
}

/* A quarter of the storage is left for the requests that are on their way to it. */
static bool is_full(const struct component *self)
{
    const struct aggregator *aggregator = self->state;
    const struct store *store = aggregator->store;

    return self->refs > 0 &&
           (!windows_have_room(aggregator) ||
            (store != NULL && store->bytes > aggregator->max_stored_bytes / 4 * 3));
}

static void hurry(struct component *self)
{
    struct aggregator *aggregator = self->state;

    if (aggregator->has_waiters) {
        windows_close_all(aggregator);
    }
}

static void on_end_of_window(void *context)
{
    windows_close_all(context);
}

static enum status create(struct component *self, struct error *err)
{
    const struct aggregate_settings *settings = self->settings;
    struct aggregator *aggregator = self->state;

    (void)err;
    aggregator->self = self;
    aggregator->settings = settings;
    aggregator->rules = (struct sum_rules){
        .drop = {.at = settings->drop_attributes.at, .len = settings->drop_attributes.len},
        .keep = {.at = settings->keep_attributes.at, .len = settings->keep_attributes.len},
        .drops_links = settings->drop_links};
    arena_init(&aggregator->arena, SIZE_MAX, NULL);
    account_open(&aggregator->account, self->runtime->budget, ACCOUNT_HELD);
    pthread_mutex_init(&aggregator->lock, NULL);
    map_init(&aggregator->open, sizeof(struct window *), SIZE_MAX, NULL);
    list_init(&aggregator->closed);
    timer_init(&aggregator->end_of_window, self->runtime->loop, on_end_of_window, aggregator);
    return STATUS_OK;
}

/* The headers that tell tenants apart, each once. */
static struct config_strings list_headers(struct aggregator *aggregator,
                                          struct config_strings read_later)
{
    static const char *const usual[] = {"x-scope-orgid"};
    const struct config_strings lists[] = {
        {.at = usual, .len = ARRAY_LEN(usual)}, aggregator->settings->metadata_keys, read_later};
    VECTOR(const char *) names = {0};

    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        VECTOR_FOR_EACH (name, lists[i]) {
            if (!slice_any(slice_from_string(*name), slice_is_nocase, names.at, names.len)) {
                (void)VECTOR_APPEND(&aggregator->arena, &names, *name);
            }
        }
    }
    return (struct config_strings){.at = names.at, .len = names.len};
}

static enum status open_store(struct aggregator *aggregator, const struct holder_place *place,
                              struct error *err)
{
    struct component *extension;
    bool has_secret = place->headers.is_secret;

    if (component_find_extension(aggregator->self, aggregator->settings->storage, &extension,
                                 err) != STATUS_OK) {
        return err->status;
    }
    if (extension == NULL) {
        return STATUS_OK;
    }
    VECTOR_FOR_EACH (name, aggregator->headers) {
        has_secret |= header_is_credential(*name);
    }
    if (has_secret) {
        return error_set(err, STATUS_INVALID,
                         "it would have to store a sender's credential, which `metadata_keys` or a "
                         "later component names; credentials are never written to disk, so remove "
                         "that or `storage`");
    }
    struct storage_options storage = extension->type->storage->options(extension);

    aggregator->max_stored_bytes = storage.max_bytes;
    return store_acquire(aggregator->self, place->pipeline, &storage, &aggregator->store, err);
}

static enum status attach(struct component *self, const struct holder_place *place,
                          struct error *err)
{
    struct aggregator *aggregator = self->state;

    aggregator->headers = list_headers(aggregator, place->headers.names);
    aggregator->rules.is_partial = place->feeds_only_holders;
    /* The hash is seeded, so it outlasts a reload but no restart. A replayed window may start when
     * one that was sent did, and hold more: Pyroscope must not take it for a duplicate. */
    aggregator->rules.source = (uint32_t)hash_bytes(slice_from_string(place->pipeline));
    if (arena_check(&aggregator->arena, err) != STATUS_OK) {
        return err->status;
    }
    return open_store(aggregator, place, err);
}

static void start(struct component *self)
{
    struct aggregator *aggregator = self->state;

    aggregate_count_nothing(aggregator);
    if (aggregator->store != NULL) {
        persistent_queue_set_max_bytes(aggregator->store->queue, aggregator->max_stored_bytes);
        aggregator->store->reader = aggregator;
        replay_start(aggregator);
    }
}

static void stop(struct component *self)
{
    struct aggregator *aggregator = self->state;

    aggregator->is_draining = true;
    windows_close_all(aggregator);
}

/* The results that are being built or sent come to an end by themselves. */
static void abort_held(struct component *self)
{
    struct aggregator *aggregator = self->state;

    aggregator->is_aborted = true;
    LIST_FOR_EACH (member, &aggregator->closed) {
        if (WINDOW_OF(member)->state == WINDOW_RETRYING) {
            result_give_up(WINDOW_OF(member), "the shutdown deadline has passed");
        }
    }
}

static bool busy(const struct component *self)
{
    const struct store *store = ((const struct aggregator *)self->state)->store;

    return store != NULL && persistent_queue_busy(store->queue);
}

static void destroy(struct component *self)
{
    struct aggregator *aggregator = self->state;

    timer_stop(&aggregator->end_of_window);
    if (aggregator->store != NULL && aggregator->store->reader == aggregator) {
        aggregator->store->reader = NULL;
    }
    store_release(aggregator->store);
    map_deinit(&aggregator->open);
    pthread_mutex_destroy(&aggregator->lock);
    account_close(&aggregator->account);
    arena_deinit(&aggregator->arena);
}

static const struct holder_ops holder = {.attach = attach,
                                         .stage = stage,
                                         .outlook = outlook,
                                         .commit = commit,
                                         .cancel = cancel,
                                         .release = release,
                                         .is_full = is_full,
                                         .hurry = hurry,
                                         .abort = abort_held};

static const struct processor_ops ops = {.holder = &holder};

const struct component_type aggregate_processor = {
    .kind = KIND_PROCESSOR,
    .name = "aggregate",
    .help = "Adds up the profiles of a service's replicas over a window of time, so that the "
            "backend gets fewer bytes.",
    .schema = &aggregate_schema,
    .signals = SIGNALS_PROFILES,
    .state_size = sizeof(struct aggregator),
    .create = create,
    .start = start,
    .stop = stop,
    .busy = busy,
    .destroy = destroy,
    .processor = &ops,
};
