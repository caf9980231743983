#include "receiver/files/checkpoint.h"

#include <stdlib.h>

#include "base/number.h"
#include "receiver/files/state_directory.h"

/* A file that is out of sight for a while must not be sent again. */
#define MEMORY_OF_MISSING (3600 * SECOND)

enum status checkpoint_open(const struct component *receiver, struct checkpoint **checkpoint,
                            struct error *err)
{
    struct checkpoint *opened = malloc(sizeof *opened);

    if (opened == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    *opened = (struct checkpoint){.state = STATE_FILE_NONE, .references = 1};
    /* With room for two listings, only a missing file's record can be evicted. */
    map_init(&opened->records, sizeof(struct file_record), 2 * (size_t)LISTING_MAX_FILES, NULL);
    heap_store_init(&opened->heaps);
    if (state_directory_open(receiver, &opened->state, err) != STATUS_OK ||
        state_file_load(&opened->state, &opened->records, err) != STATUS_OK ||
        heap_store_open(&opened->heaps, opened->state.path, err) != STATUS_OK) {
        checkpoint_unref(opened);
        return err->status;
    }
    if (opened->state.path != NULL) {
        log_info(&receiver->log, "Keeping a state of what was sent.",
                 LOG_STRING("path", opened->state.path),
                 LOG_INT("known_files", opened->records.count));
    }
    *checkpoint = opened;
    return STATUS_OK;
}

void checkpoint_unref(struct checkpoint *checkpoint)
{
    if (checkpoint == NULL || --checkpoint->references > 0) {
        return;
    }
    state_file_close(&checkpoint->state);
    heap_store_deinit(&checkpoint->heaps);
    checkpoint_unref(checkpoint->former);
    map_deinit(&checkpoint->records);
    free(checkpoint);
}

bool checkpoint_catch_up(struct checkpoint *checkpoint)
{
    struct checkpoint *former = checkpoint->former;

    if (checkpoint->in_use || former == NULL) {
        return !checkpoint->in_use;
    }
    if (!checkpoint_catch_up(former)) {
        return false;
    }
    for (const struct file_record *record = map_next(&former->records, NULL); record != NULL;
         record = map_next(&former->records, record)) {
        if (record_has_sent(record)) {
            struct file_record *copy =
                map_put(&checkpoint->records, map_key(&former->records, record));
            if (copy == NULL) {
                return false;
            }
            *copy = *record;
            copy->unsaved = true;
        }
    }
    heap_store_take_over(&checkpoint->heaps, &former->heaps);
    checkpoint->former = NULL;
    checkpoint_unref(former);
    return true;
}

static struct slice earlier_key(struct slice path, uint64_t inode, uint8_t key[RECORD_MAX_KEY])
{
    path = slice_head(path, PATH_MAX);
    memcpy(key, path.data, path.len);
    key[path.len] = '\0';
    store_le64(key + path.len + 1, inode);
    return slice_of(key, path.len + 1 + sizeof inode);
}

struct file_record *checkpoint_find_earlier(struct checkpoint *checkpoint, struct slice path,
                                            uint64_t inode)
{
    uint8_t key[RECORD_MAX_KEY];

    return map_get(&checkpoint->records, earlier_key(path, inode, key));
}

/* Frees the record for its path's new content, and keeps what was sent under this stamp. */
static bool set_sent_aside(struct checkpoint *checkpoint, struct file_record *record,
                           struct stamp stamp)
{
    uint8_t key[RECORD_MAX_KEY];
    struct file_record *earlier = map_put(
        &checkpoint->records, earlier_key(map_key(&checkpoint->records, record), stamp.inode, key));

    if (earlier == NULL) {
        return false;
    }
    *earlier = (struct file_record){
        .sent = record->sent, .unsaved = true, .listed_at = record->listed_at, .missing = true};
    earlier->sent.stamp = stamp;
    record_set_sent(record, (struct sent_version){0});
    return true;
}

bool checkpoint_note_overwritten(struct checkpoint *checkpoint, struct file_record *record)
{
    return set_sent_aside(
        checkpoint, record,
        (struct stamp){.inode = INODE_OVERWRITTEN, .modified = record->listed.modified});
}

/* Whether two versions may be of one file; the content is compared later. A new file often gets the
 * inode of one that was just deleted. Where the file system has no birth time to tell them apart, a
 * file that has left its path must be unchanged or longer. */
static bool is_same_file(struct stamp before, struct stamp now, bool has_left)
{
    if (before.inode != now.inode) {
        return false;
    }
    if (before.born != 0 && now.born != 0) {
        return before.born == now.born;
    }
    return !has_left || before.modified == now.modified || before.size < now.size;
}

static bool note_version(struct checkpoint *checkpoint, const struct listed_file *file, int64_t now)
{
    struct file_record *record = map_put(&checkpoint->records, slice_from_string(file->path));

    if (record == NULL) {
        return false;
    }
    struct stamp before = record->sent.stamp;
    record->listed = file->stamp;
    if (record_has_sent(record) && !is_same_file(before, file->stamp, record->missing)) {
        record->replaced_inode =
            record->missing && before.modified != file->stamp.modified ? 0 : before.inode;
        if (!set_sent_aside(checkpoint, record, before)) {
            return false;
        }
    } else if (record_has_sent(record) && file->stamp.size == 0) {
        if (!checkpoint_note_overwritten(checkpoint, record)) {
            return false;
        }
    }
    *record = (struct file_record){.sent = record->sent,
                                   .unsaved = record->unsaved,
                                   .listed = file->stamp,
                                   .replaced_inode = record->replaced_inode,
                                   .changed_at = now,
                                   .listed_at = now};
    return true;
}

static struct slice inode_key(const struct stamp *stamp)
{
    return slice_of(&stamp->inode, sizeof stamp->inode);
}

/* Fills a map from the inode to the record, for the sent files that are not under their name. */
static bool index_missing(struct checkpoint *checkpoint, int64_t now, struct map *missing)
{
    for (struct file_record *record = map_next(&checkpoint->records, NULL); record != NULL;
         record = map_next(&checkpoint->records, record)) {
        if (record->listed_at != now && record_has_sent(record)) {
            struct file_record **entry = map_put(missing, inode_key(&record->sent.stamp));
            if (entry == NULL) {
                return false;
            }
            *entry = record;
        }
    }
    return true;
}

static void follow_rename(struct file_record *record, struct map *missing)
{
    struct file_record **source = map_get(missing, inode_key(&record->listed));

    if (!record_has_sent(record) && source != NULL && record_has_sent(*source) &&
        is_same_file((*source)->sent.stamp, record->listed, true)) {
        record_set_sent(record, (*source)->sent);
        record_set_sent(*source, (struct sent_version){0});
    }
}

/* A stamp from a state of version 1 has only these three parts. */
static void complete_old_stamp(struct file_record *record)
{
    struct stamp *old = &record->sent.stamp;

    if (record_has_sent(record) && old->changed == 0 && old->inode == record->listed.inode &&
        old->size == record->listed.size && old->modified == record->listed.modified) {
        *old = record->listed;
    }
}

/* While no file is in sight, or a folder cannot be listed, a volume may be away. */
static void note_missing(struct checkpoint *checkpoint, const struct listing *listing, int64_t now)
{
    bool sees_all = listing->len > 0 && listing->problem.status == STATUS_OK;
    struct file_record *next = map_next(&checkpoint->records, NULL);

    for (struct file_record *record = next; record != NULL; record = next) {
        next = map_next(&checkpoint->records, record);
        record->missing = record->listed_at != now;
        if (record->missing && ((!record_has_sent(record) && !record->unsaved) ||
                                (sees_all && now - record->listed_at > MEMORY_OF_MISSING))) {
            map_remove(&checkpoint->records, record);
        }
    }
}

enum status checkpoint_update(struct checkpoint *checkpoint, const struct listing *listing,
                              int64_t now, struct arena *scratch, struct error *err)
{
    VECTOR(const struct listed_file *) changed = {0};
    struct map missing;

    VECTOR_FOR_EACH (file, *listing) {
        struct file_record *record = map_get(&checkpoint->records, slice_from_string(file->path));
        if (record != NULL && !record->missing && stamp_equal(record->listed, file->stamp)) {
            record->listed_at = now;
        } else {
            (void)VECTOR_APPEND(scratch, &changed, file);
        }
    }
    bool fits = scratch->failure == STATUS_OK;
    for (uint32_t i = 0; fits && i < changed.len; i++) {
        fits = note_version(checkpoint, changed.at[i], now);
    }
    map_init(&missing, sizeof(struct file_record *), checkpoint->records.max_count, NULL);
    fits = fits && (changed.len == 0 || index_missing(checkpoint, now, &missing));
    for (uint32_t i = 0; i < changed.len; i++) {
        struct file_record *record =
            map_get(&checkpoint->records, slice_from_string(changed.at[i]->path));

        if (record != NULL && fits) {
            follow_rename(record, &missing);
            complete_old_stamp(record);
        } else if (record != NULL) {
            record->listed = (struct stamp){0}; /* The next update takes it up again. */
        }
    }
    map_deinit(&missing);
    if (fits && !listing->cut) {
        note_missing(checkpoint, listing, now);
    }
    return fits ? STATUS_OK : error_memory(err, STATUS_NO_MEMORY);
}
