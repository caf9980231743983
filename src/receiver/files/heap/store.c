#include "receiver/files/heap/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"

#define MAX_UNWRITTEN_SIZE (32 * MIB)

enum { MAX_SERIES = 1000, FOLDER_MODE = 0750 };

static void release(void *content)
{
    buffer_deinit(content);
}

void heap_store_init(struct heap_store *store)
{
    *store = (struct heap_store){0};
    map_init(&store->unwritten, sizeof(struct buffer), MAX_SERIES, release);
}

void heap_store_deinit(struct heap_store *store)
{
    map_deinit(&store->unwritten);
    free(store->folder);
    free(store->former_folder);
}

static bool is_older(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec < b.tv_sec : a.tv_nsec < b.tv_nsec;
}

/* Deletes every file, or else the oldest one if the folder is full. */
static void clear_folder(const char *path, bool all)
{
    DIR *folder = opendir(path);
    struct timespec oldest_time = {0};
    char oldest[NAME_MAX + 1] = "";
    size_t count = 0;
    struct stat file;

    if (folder == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(file.st_mode)) {
            continue;
        }
        if (all) {
            unlinkat(dirfd(folder), entry->d_name, 0);
        } else if (count++ == 0 || is_older(file.st_mtim, oldest_time)) {
            oldest_time = file.st_mtim;
            slice_to_string(slice_from_string(entry->d_name), oldest, sizeof oldest);
        }
    }
    if (count >= MAX_SERIES) {
        unlinkat(dirfd(folder), oldest, 0);
    }
    closedir(folder);
}

enum status heap_store_open(struct heap_store *store, const char *state_path, struct error *err)
{
    if (state_path == NULL) {
        return STATUS_OK;
    }
    if (asprintf(&store->folder, "%s.heaps", state_path) < 0) {
        store->folder = NULL;
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (access(state_path, F_OK) != 0) {
        clear_folder(store->folder, true);
    }
    return STATUS_OK;
}

static bool keep_in_memory(struct heap_store *store, struct slice id, struct slice content)
{
    struct map *unwritten = &store->unwritten;
    struct buffer *kept = map_put(unwritten, id);
    size_t size = 0;

    if (kept == NULL) {
        return false;
    }
    buffer_deinit(kept);
    buffer_init(kept, SIZE_MAX, NULL);
    buffer_append(kept, content);
    for (const struct buffer *one = NULL; (one = map_next(unwritten, one)) != NULL;) {
        size += one->cap;
    }
    while (size > MAX_UNWRITTEN_SIZE && unwritten->count > 1) {
        struct buffer *oldest = map_next(unwritten, NULL);

        size -= oldest->cap;
        map_remove(unwritten, oldest);
    }
    return kept->failure == STATUS_OK;
}

void heap_store_take_over(struct heap_store *store, struct heap_store *former)
{
    char **folder = former->folder != NULL ? &former->folder : &former->former_folder;

    for (const struct buffer *one = NULL; (one = map_next(&former->unwritten, one)) != NULL;) {
        keep_in_memory(store, map_key(&former->unwritten, one), buffer_slice(one));
    }
    store->former_folder = *folder;
    *folder = NULL;
}

static bool path_of(const char *folder, const uint8_t id[SERIES_ID_LEN], char path[PATH_MAX])
{
    char name[2 * SERIES_ID_LEN + 1];

    hex_encode(slice_of(id, SERIES_ID_LEN), name);
    return folder != NULL && snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool is_in(const char *folder, const uint8_t id[SERIES_ID_LEN], char path[PATH_MAX])
{
    return path_of(folder, id, path) && access(path, F_OK) == 0;
}

enum status heap_store_load(struct heap_store *store, const uint8_t id[SERIES_ID_LEN],
                            struct buffer *content, struct error *err)
{
    const struct buffer *kept = map_get(&store->unwritten, slice_of(id, SERIES_ID_LEN));
    char path[PATH_MAX];

    if (kept != NULL) {
        buffer_append(content, buffer_slice(kept));
    } else if ((is_in(store->folder, id, path) || is_in(store->former_folder, id, path)) &&
               file_read(path, content, err) != STATUS_OK) {
        content->len = 0;
    }
    return buffer_check(content, err);
}

enum status heap_store_save(struct heap_store *store, const uint8_t id[SERIES_ID_LEN],
                            struct slice content, struct error *err)
{
    struct slice key = slice_of(id, SERIES_ID_LEN);
    char path[PATH_MAX];

    if (!path_of(store->folder, id, path)) {
        return keep_in_memory(store, key, content) ? STATUS_OK
                                                   : error_memory(err, STATUS_NO_MEMORY);
    }
    if (access(path, F_OK) != 0) {
        clear_folder(store->folder, false);
    }
    if (folder_create(store->folder, FOLDER_MODE, err) != STATUS_OK ||
        file_replace(path, content, err) != STATUS_OK) {
        keep_in_memory(store, key, content);
        return error_prefix(err, "%s", path);
    }
    struct buffer *outdated = map_get(&store->unwritten, key);

    if (outdated != NULL) {
        map_remove(&store->unwritten, outdated);
    }
    return STATUS_OK;
}
