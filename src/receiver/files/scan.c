#include "receiver/files/scan.h"

#include "http/grpc.h"
#include "pipeline/refusals.h"
#include "receiver/files/cleanup.h"
#include "receiver/files/state_directory.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

#define FIRST_RETRY (1 * SECOND)
#define NEVER INT64_MAX

enum {
    MAX_DOUBLINGS = 3,
    /* Bodies get half of the budget, and a file may be there four times: as read, inflated, as an
     * inflated message, and in its job. */
    FILES_IN_BUDGET = 8,
    /* A JFR chunk is there twice, so it may have a little under a quarter. By default that is
     * enough for async-profiler, which ends a chunk once it has passed 100 MiB. */
    CHUNK_PERCENT_OF_BUDGET = 23,
};

static const struct metric_family files_total = {.name = "profrelay_files_total",
                                                 .help =
                                                     "Files that were sent, or found unreadable.",
                                                 .type = METRIC_COUNTER,
                                                 .labels = {"receiver", "outcome"}};

enum status scan_init(struct scan *scan, const struct component *receiver,
                      struct checkpoint *checkpoint, struct error *err)
{
    METRIC_DECLARE(&files_total, receiver->id, "sent");
    METRIC_DECLARE(&files_total, receiver->id, "unreadable");
    const struct files_settings *settings = receiver->settings;

    *scan = (struct scan){.checkpoint = checkpoint, .log = receiver->log};
    arena_init(&scan->lasting, SIZE_MAX, NULL);
    arena_init(&scan->scratch, SIZE_MAX, NULL);
    origins_init(&scan->origins, checkpoint, &scan->scratch);
    sent_chunks_init(&scan->sent_chunks, checkpoint);
    account_open(&scan->account, receiver->runtime->budget, ACCOUNT_BODY);
    scan->policy = file_policy_copy(&settings->policy, &scan->lasting);
    scan->owner = state_owner(settings->policy.include, &scan->lasting);
    scan->log.id = arena_string(&scan->lasting, slice_from_string(receiver->id));
    return arena_check(&scan->lasting, err);
}

void scan_deinit(struct scan *scan)
{
    reader_close(&scan->reader);
    watched_dump_close(&scan->dump);
    origins_clear(&scan->origins);
    sent_chunks_clear(&scan->sent_chunks);
    account_close(&scan->account);
    arena_deinit(&scan->scratch);
    arena_deinit(&scan->lasting);
}

/* Whether there is a problem that differs from the one before. */
static bool is_new_problem(struct error *known, const struct error *problem)
{
    bool differs = known->status == STATUS_OK || strcmp(known->message, problem->message) != 0;

    *known = *problem;
    return differs && problem->status != STATUS_OK;
}

static void store(struct scan *scan, struct file_record *record)
{
    struct error err = {0};

    err.status =
        state_file_store(&scan->checkpoint->state, &scan->checkpoint->records, record, &err);
    if (is_new_problem(&scan->state_problem, &err)) {
        log_error(&scan->log, "Cannot record what was sent; a restart may send it again.",
                  LOG_STRING("error", err.message));
    }
}

/* What is sent and cannot be recorded would be sent again after a restart, and a file that is kept
 * loses nothing by waiting. One that is cleared away needs no record, and may even make room. */
static bool may_send(struct scan *scan, const struct listed_file *file)
{
    struct state_file *state = &scan->checkpoint->state;
    bool waits = !state_file_reserve(state, file->path) && scan->policy.after == CLEANUP_KEEP;

    if (waits && !scan->waits_for_room) {
        log_warn(&scan->log, "The volume of the state is full; files wait until it has room.",
                 LOG_STRING("path", state->path));
    }
    scan->waits_for_room = waits;
    scan->pause = waits ? FIRST_RETRY : scan->pause;
    return !waits;
}

static struct file_record *record_of(struct scan *scan, const struct listed_file *file)
{
    return map_get(&scan->checkpoint->records, slice_from_string(file->path));
}

static void postpone(struct file_record *record)
{
    record->retry_at = clock_steady() + (FIRST_RETRY << MIN(record->failures, MAX_DOUBLINGS));
    record->failures++;
}

static void count_unreadable(struct scan *scan, struct file_record *record)
{
    if (!record->reported) {
        metric_add(METRIC(&files_total, scan->log.id, "unreadable"), 1);
    }
    record->reported = true;
}

/* Bad content is not read again until it changes. What the system refused may pass. */
static void skip_file(struct scan *scan, struct file_record *record, enum status status)
{
    count_unreadable(scan, record);
    record->retry_at = NEVER;
    if (status == STATUS_SYSTEM) {
        postpone(record);
    }
}

static void note_refusal(const struct scan *scan, const struct listed_file *file,
                         const struct error *why)
{
    struct sender sender = {.transport = FILES_TRANSPORT, .host = slice_from_string(file->path)};

    refusals_note(scan->log.id, &sender, why);
}

static void on_read_failure(struct scan *scan, const struct listed_file *file,
                            struct file_record *record, const struct error *err)
{
    if (err->status == STATUS_UNAVAILABLE) {
        if (record->failures == 0) {
            log_info(&scan->log, "Waiting for a file.", LOG_STRING("file", file->path),
                     LOG_STRING("reason", err->message));
        }
        record->failures = 1;
    } else if (err->status == STATUS_NO_MEMORY) {
        postpone(record);
        scan->pause = FIRST_RETRY;
    } else {
        if (!record->reported) {
            log_warn(&scan->log, "Cannot read a file; it stays where it is.",
                     LOG_STRING("file", file->path), LOG_STRING("error", err->message));
            note_refusal(scan, file, err);
        }
        skip_file(scan, record, err->status);
    }
}

static void clean_up(struct scan *scan, const struct listed_file *file, struct file_record *record)
{
    bool has_other_links = false;
    struct error err;

    if (scan->policy.after == CLEANUP_KEEP || record->sent.has_refusals) {
        return;
    }
    if (cleanup_file(*file, &scan->policy, &has_other_links, &err) == STATUS_OK) {
        /* Another link may be watched too, and is then known by this record. So are a recording's
         * chunks, which the next dump may hold again. */
        if (!has_other_links && record->sent.progress.length != PROGRESS_IN_CHUNKS) {
            *record = (struct file_record){.unsaved = true, .listed_at = record->listed_at};
            store(scan, record);
        }
    } else if (err.status != STATUS_UNAVAILABLE) {
        if (!record->reported) {
            log_warn(&scan->log, "A file was sent, but cannot be cleared away.",
                     LOG_STRING("file", file->path), LOG_STRING("error", err.message));
        }
        record->reported = true;
        postpone(record);
    }
}

/* Records that all up to the reader's position has been accepted. True if the file has more. */
static bool commit(struct scan *scan, const struct listed_file *file, struct file_record *record)
{
    bool has_more = reader_has_next(&scan->reader);
    bool complete = !has_more && scan->reader.ending == ENDING_COMPLETE;

    record_set_sent(record, (struct sent_version){.stamp = file->stamp,
                                                  .progress = scan->reader.progress,
                                                  .complete = complete,
                                                  .has_refusals = scan->has_refusals});
    record->replaced_inode = 0;
    record->failures = 0;
    store(scan, record);
    sent_chunks_add(&scan->sent_chunks, record->sent.progress);
    if (complete) {
        record->reported = false;
        clean_up(scan, file, record);
    } else if (!has_more && scan->reader.ending == ENDING_CUT_OFF) {
        log_warn(&scan->log, "A JFR recording ends inside a chunk; its whole chunks were sent.",
                 LOG_STRING("file", file->path));
        record->retry_at = NEVER;
    }
    return has_more;
}

static bool take_request(struct scan *scan, const struct listed_file *file,
                         struct file_record *record)
{
    struct error err;

    while (reader_next(&scan->reader, &err) != STATUS_OK) {
        if (!is_fault_of_chunk(err.status) || !reader_has_next(&scan->reader)) {
            on_read_failure(scan, file, record, &err);
            return false;
        }
        log_warn(&scan->log, "Passed over a chunk of a JFR recording.",
                 LOG_STRING("file", file->path), LOG_STRING("error", err.message));
        note_refusal(scan, file, &err);
        count_unreadable(scan, record);
        scan->has_refusals = true;
    }
    if (scan->reader.capture.torn > 0) {
        log_warn(&scan->log, "Passed over a torn request in a file.",
                 LOG_STRING("file", file->path), LOG_INT("count", scan->reader.capture.torn));
    }
    if (watched_dump_open(&scan->dump, &scan->reader, file, &scan->checkpoint->heaps, &err) !=
        STATUS_OK) {
        on_read_failure(scan, file, record, &err);
        return false;
    }
    return true;
}

static bool is_settled(const struct scan *scan, const struct file_record *record)
{
    return record->listed_at - record->changed_at >= scan->policy.settle_time;
}

static enum status pass_over_sent(struct scan *scan, struct file_record *record, struct error *err)
{
    struct reader *reader = &scan->reader;
    struct sent_version sent = {0};
    enum status status;

    if (reader_has_recording(reader)) {
        status = sent_chunks_pass_over(&scan->sent_chunks, record, reader, err);
        sent = record->sent;
    } else {
        status = origins_pass_over_sent(&scan->origins, record, reader, &sent, err);
    }
    scan->has_refusals = sent.has_refusals;
    return status;
}

/* Leaves the reader at the first request that has not been sent. */
static enum status open_file(struct scan *scan, const struct listed_file *file,
                             struct file_record *record, struct error *err)
{
    size_t budget = budget_usage(scan->account.budget).limit;
    size_t max_bytes = (size_t)scan->policy.max_file_bytes;
    struct reader_options options = {.decoding = scan->policy.decoding,
                                     .limit = MIN(max_bytes, budget / FILES_IN_BUDGET),
                                     .chunk_limit =
                                         MIN(2 * max_bytes, budget / 100 * CHUNK_PERCENT_OF_BUDGET),
                                     .is_settled = is_settled(scan, record),
                                     .meter = &scan->account.meter};

    if (reader_open(&scan->reader, *file, options, err) != STATUS_OK ||
        pass_over_sent(scan, record, err) != STATUS_OK) {
        return err->status;
    }
    /* The file's next line in the state replaces the only one about what it held before. */
    struct file_record *overwritten =
        checkpoint_find_earlier(scan->checkpoint, slice_from_string(file->path), INODE_OVERWRITTEN);
    if (overwritten != NULL && overwritten->unsaved) {
        store(scan, overwritten);
    }
    return STATUS_OK;
}

/* After a refusal of the data, the next request may be accepted. Other refusals would recur. */
static bool is_about_the_data(const struct job_result *refusal)
{
    return refusal->grpc_code == 0 || refusal->grpc_code == GRPC_INVALID_ARGUMENT;
}

/* Like continue_file(), returns whether the reader now holds a request to submit. */

static bool begin_file(struct scan *scan, const struct listed_file *file)
{
    struct file_record *record = record_of(scan, file);
    int64_t now = clock_steady();
    struct error err;

    if (record == NULL || now < record->retry_at) {
        return false;
    }
    if (record->sent.complete && stamp_equal(record->sent.stamp, file->stamp)) {
        clean_up(scan, file, record);
        return false;
    }
    /* The JVM and others create their file at the start, and write it when they exit. */
    if (file->stamp.size == 0) {
        return false;
    }
    /* A recording may never settle. To look into other files so early would change their time of
     * access, which tells a touched file from a written one. */
    if ((!is_settled(scan, record) && !slice_ends_with(slice_from_string(file->path), ".jfr")) ||
        !may_send(scan, file)) {
        return false;
    }
    if (open_file(scan, file, record, &err) != STATUS_OK) {
        if (is_settled(scan, record)) {
            on_read_failure(scan, file, record, &err);
        }
        return false;
    }
    if (reader_has_next(&scan->reader)) {
        return take_request(scan, file, record);
    }
    return scan->reader.ending != ENDING_GROWS && commit(scan, file, record);
}

static bool continue_file(struct scan *scan, const struct listed_file *file)
{
    struct file_record *record = record_of(scan, file);
    const struct job_result *result = &scan->result;
    struct error err;

    if (result->error.status == STATUS_OK) {
        /* First, so that a dump that a crash repeats has gained nothing. */
        if (watched_dump_commit(&scan->dump, &scan->checkpoint->heaps, &err) != STATUS_OK) {
            log_warn(&scan->log, "Cannot record a heap dump; its allocations may be sent again.",
                     LOG_STRING("file", file->path), LOG_STRING("error", err.message));
        }
        if (!commit(scan, file, record)) {
            metric_add(METRIC(&files_total, scan->log.id, "sent"),
                       !scan->has_refusals && scan->reader.ending != ENDING_GROWS);
            return false;
        }
    } else if (job_result_is_temporary(result)) {
        postpone(record);
        scan->pause = MAX(result->retry_after, FIRST_RETRY);
        return false;
    } else if (is_about_the_data(result) && reader_has_next(&scan->reader)) {
        /* It is passed over for good only once a later request is accepted. */
        count_unreadable(scan, record);
        scan->has_refusals = true;
    } else {
        skip_file(scan, record, STATUS_INVALID); /* The job has logged why, with the path. */
        return false;
    }
    return !scan->stopping && may_send(scan, file) && take_request(scan, file, record);
}

/* A new configuration may read what the one before could not. */
static void reset_retry_times(struct checkpoint *checkpoint)
{
    for (struct file_record *record = map_next(&checkpoint->records, NULL); record != NULL;
         record = map_next(&checkpoint->records, record)) {
        record->retry_at = 0;
    }
}

static void begin_pass(struct scan *scan)
{
    struct listing *listing = &scan->listing;

    if (!scan->has_run) {
        reset_retry_times(scan->checkpoint);
        state_file_set_owner(&scan->checkpoint->state, scan->owner);
    }
    scan->under_way = scan->has_run = true;
    scan->position = 0;
    scan->pause = 0;
    listing_make(listing, &scan->policy, &scan->scratch);
    if (arena_check(&scan->scratch, &listing->problem) != STATUS_OK ||
        checkpoint_update(scan->checkpoint, listing, clock_steady(), &scan->scratch,
                          &listing->problem) != STATUS_OK) {
        listing->len = 0;
    }
    if (is_new_problem(&scan->listing_problem, &listing->problem)) {
        log_warn(&scan->log, "Cannot see all files; still watching.",
                 LOG_STRING("error", listing->problem.message));
    }
    store(scan, NULL);
}

void scan_step(struct scan *scan)
{
    if (!scan->under_way) {
        begin_pass(scan);
    } else if (continue_file(scan, scan->file)) {
        return;
    }
    reader_close(&scan->reader);
    while (scan->position < scan->listing.len && scan->pause == 0 && !scan->stopping) {
        scan->file = &scan->listing.at[scan->position++];
        if (begin_file(scan, scan->file)) {
            return;
        }
        reader_close(&scan->reader);
    }
    watched_dump_close(&scan->dump);
    scan->file = NULL;
    scan->under_way = false;
    origins_clear(&scan->origins);
    sent_chunks_clear(&scan->sent_chunks);
    arena_deinit(&scan->scratch);
}
