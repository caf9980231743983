#include "receiver/files/origin.h"

/* Each new file is compared with all of these. */
enum { MAX_CHANGED_FILES = 1000 };

/* A sent file that has been written to since. */
struct changed_file {
    struct slice path;
    uint64_t modified;
    bool overwritten; /* If not, it may have been, or may only have grown. */
    struct sent_version sent;
};

/* The search for one file's origin. As in an arena, a failure sticks. */
struct search {
    struct origins *origins;
    struct file_record *record;
    struct slice path;
    struct reader *reader;
    struct error failure;
};

void origins_init(struct origins *origins, struct checkpoint *checkpoint, struct arena *arena)
{
    *origins = (struct origins){.checkpoint = checkpoint, .arena = arena};
    map_init(&origins->missing, sizeof(struct sent_version), checkpoint->records.max_count, NULL);
}

void origins_clear(struct origins *origins)
{
    map_deinit(&origins->missing);
    origins->changed.at = NULL;
    origins->changed.len = origins->changed.cap = 0;
    origins->gathered = false;
}

static struct slice time_key(const struct stamp *stamp)
{
    return slice_of(&stamp->modified, sizeof stamp->modified);
}

static bool add_missing(struct origins *origins, const struct file_record *record)
{
    struct sent_version *copy = map_put(&origins->missing, time_key(&record->sent.stamp));

    if (copy != NULL) {
        *copy = record->sent;
    }
    return copy != NULL;
}

static bool add_changed(struct origins *origins, const struct file_record *record, bool overwritten)
{
    struct changed_file file = {.modified = overwritten ? record->sent.stamp.modified
                                                        : record->listed.modified,
                                .overwritten = overwritten,
                                .sent = record->sent};

    if (origins->changed.len == MAX_CHANGED_FILES) {
        return true;
    }
    file.path = arena_copy(origins->arena,
                           slice_before(map_key(&origins->checkpoint->records, record), '\0'));
    return VECTOR_APPEND(origins->arena, &origins->changed, file);
}

static bool add_record(struct origins *origins, const struct file_record *record)
{
    if (!record_has_sent(record)) {
        return true;
    }
    if (record->sent.stamp.inode == INODE_OVERWRITTEN) {
        return add_changed(origins, record, true);
    }
    if (record->missing) {
        return add_missing(origins, record);
    }
    return stamp_equal(record->listed, record->sent.stamp) || add_changed(origins, record, false);
}

static bool gather(struct search *search)
{
    struct origins *origins = search->origins;
    const struct map *records = &origins->checkpoint->records;

    for (const struct file_record *record = map_next(records, NULL);
         record != NULL && !origins->gathered; record = map_next(records, record)) {
        if (!add_record(origins, record)) {
            error_memory(&search->failure, STATUS_NO_MEMORY);
            return false;
        }
    }
    origins->gathered = true;
    return true;
}

static bool starts_with(struct search *search, const struct sent_version *sent)
{
    bool found = false;

    return search->failure.status == STATUS_OK &&
           reader_pass_over(search->reader, sent->progress, &found, &search->failure) ==
               STATUS_OK &&
           found;
}

static bool has_own_time(struct search *search)
{
    bool has_time = false;

    return reader_has_time(search->reader, &has_time, &search->failure) == STATUS_OK && has_time;
}

/* The file was written anew with the very same content. If its profiles have no time but the
 * file's, they are those of another interval. */
static bool repeats_itself(struct search *search)
{
    const struct stamp *now = &search->record->listed;
    const struct sent_version *sent = &search->record->sent;

    return sent->complete && now->size == sent->stamp.size &&
           now->modified != sent->stamp.modified && !search->reader->only_touched &&
           !has_own_time(search);
}

static const struct sent_version *find_replaced(struct search *search)
{
    uint64_t inode = search->record->replaced_inode;
    const struct file_record *earlier =
        inode != 0 ? checkpoint_find_earlier(search->origins->checkpoint, search->path, inode)
                   : NULL;

    if (earlier == NULL || !record_has_sent(earlier) || !starts_with(search, &earlier->sent)) {
        return NULL;
    }
    return earlier->sent.stamp.modified == search->record->listed.modified || has_own_time(search)
               ? &earlier->sent
               : NULL;
}

static const struct sent_version *find_moved(struct search *search)
{
    const struct sent_version *sent =
        map_get(&search->origins->missing, time_key(&search->record->listed));

    return sent != NULL && starts_with(search, sent) ? sent : NULL;
}

/* Reads the changed file now, since the pass comes to it later, or never while it is written. */
static bool has_lost_its_start(struct search *search, const struct changed_file *file)
{
    struct reader reader = {0};
    struct error err;
    bool found = false;
    enum status status =
        reader_open_as_it_is(&reader, (const char *)file->path.data, search->reader->options, &err);

    if (status == STATUS_OK) {
        status = reader_pass_over(&reader, file->sent.progress, &found, &err);
    }
    reader_close(&reader);
    if (status == STATUS_NO_MEMORY) {
        search->failure = err;
    }
    return status == STATUS_MALFORMED || (status == STATUS_OK && !found);
}

static const struct sent_version *find_truncated(struct search *search)
{
    VECTOR_FOR_EACH (file, search->origins->changed) {
        if (file->modified >= search->record->listed.modified &&
            !slice_equal(file->path, search->path) && starts_with(search, &file->sent) &&
            (file->overwritten || has_lost_its_start(search, file))) {
            return &file->sent;
        }
    }
    return NULL;
}

static const struct sent_version *find_origin(struct search *search)
{
    struct file_record *record = search->record;

    if (record_has_sent(record) && starts_with(search, &record->sent)) {
        return repeats_itself(search) ? NULL : &record->sent;
    }
    if (search->failure.status != STATUS_OK || !gather(search)) {
        return NULL;
    }
    if (record_has_sent(record) &&
        !checkpoint_note_overwritten(search->origins->checkpoint, record)) {
        error_memory(&search->failure, STATUS_NO_MEMORY);
        return NULL;
    }
    const struct sent_version *sent = find_replaced(search);
    sent = sent != NULL ? sent : find_moved(search);
    return sent != NULL ? sent : find_truncated(search);
}

enum status origins_pass_over_sent(struct origins *origins, struct file_record *record,
                                   struct reader *reader, struct sent_version *sent,
                                   struct error *err)
{
    struct search search = {.origins = origins,
                            .record = record,
                            .path = map_key(&origins->checkpoint->records, record),
                            .reader = reader};
    const struct sent_version *found = find_origin(&search);

    if (search.failure.status != STATUS_OK) {
        *err = search.failure;
        return err->status;
    }
    *sent = found != NULL ? *found : (struct sent_version){0};
    return found != NULL ? STATUS_OK : reader_rewind(reader, err);
}
