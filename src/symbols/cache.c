#include "symbols/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "os/file.h"

static bool is_private(const char *path)
{
    struct stat folder;

    return lstat(path, &folder) == 0 && S_ISDIR(folder.st_mode) && folder.st_uid == geteuid() &&
           (folder.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

/* A temporary folder may be cleared away at any time, and another user may then take its name. */
static bool is_trusted(const struct cache *cache)
{
    return !cache->is_temporary || is_private(cache->path);
}

static enum status use_folder(struct cache *cache, const char *base, const char *below,
                              struct error *err)
{
    if ((size_t)snprintf(cache->path, sizeof cache->path, "%s%s", base, below) >=
        sizeof cache->path) {
        return error_set(err, STATUS_INVALID, "the folder's path is too long");
    }
    if (folder_create(cache->path, 0700, err) != STATUS_OK) {
        return err->status;
    }
    return access(cache->path, R_OK | W_OK | X_OK) == 0
               ? STATUS_OK
               : error_from_errno(err, "cannot use %s", cache->path);
}

static enum status use_default_folder(struct cache *cache, struct error *err)
{
    static const struct {
        const char *variable, *below;
    } defaults[] = {{.variable = "CACHE_DIRECTORY", .below = "/symbols"},
                    {.variable = "XDG_CACHE_HOME", .below = "/profrelay/symbols"},
                    {.variable = "HOME", .below = "/.cache/profrelay/symbols"}};

    for (size_t i = 0; i < ARRAY_LEN(defaults); i++) {
        const char *base = getenv(defaults[i].variable);

        if (base != NULL && base[0] != '\0') {
            return use_folder(cache, base, defaults[i].below, err);
        }
    }
    return error_set(err, STATUS_INVALID,
                     "none of CACHE_DIRECTORY, XDG_CACHE_HOME and HOME is set");
}

/* The name is fixed, so that the next run finds the indexes and keeps them within the limit. So
 * another user could have made the folder, to plant false names in it. */
static enum status use_temporary_folder(struct cache *cache, struct error *err)
{
    const char *base = getenv("TMPDIR");
    char below[48];

    snprintf(below, sizeof below, "/profrelay-symbols-%u", geteuid());
    if (use_folder(cache, base != NULL && base[0] != '\0' ? base : P_tmpdir, below, err) !=
        STATUS_OK) {
        return err->status;
    }
    return is_private(cache->path)
               ? STATUS_OK
               : error_set(err, STATUS_INVALID, "%s is not this user's alone", cache->path);
}

enum status cache_open(struct cache *cache, const char *directory, uint64_t max_bytes,
                       struct error *err)
{
    struct error usual;

    cache->max_bytes = max_bytes;
    if (directory[0] != '\0') {
        return use_folder(cache, directory, "", err) == STATUS_OK
                   ? STATUS_OK
                   : error_prefix(err, "cache_directory");
    }
    if (use_default_folder(cache, &usual) == STATUS_OK) {
        return STATUS_OK;
    }
    cache->is_temporary = true;
    return use_temporary_folder(cache, err) == STATUS_OK
               ? STATUS_OK
               : error_prefix(
                     err, "set CACHE_DIRECTORY to a writable folder for the cache of symbols: %s",
                     usual.message);
}

static const char *path_of(const struct cache *cache, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%.*s", cache->path, CACHE_NAME_SIZE - 1, name);
    return path;
}

struct cached_index *cached_index_ref(struct cached_index *cached)
{
    if (cached != NULL) {
        cached->refs++;
    }
    return cached;
}

void cached_index_unref(struct cached_index *cached)
{
    if (cached != NULL && --cached->refs == 0) {
        munmap((void *)cached->bytes.data, cached->bytes.len);
        free(cached);
    }
}

static enum status map_index(int fd, const char *name, struct cached_index **mapped,
                             struct error *err)
{
    struct stat file;
    void *bytes = fstat(fd, &file) == 0
                      ? mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED, fd, 0)
                      : MAP_FAILED;

    if (bytes == MAP_FAILED) {
        return error_from_errno(err, "cannot map the index");
    }
    struct cached_index *cached = malloc(sizeof *cached);
    if (cached == NULL) {
        munmap(bytes, (size_t)file.st_size);
        return error_memory(err, STATUS_NO_MEMORY);
    }
    *cached = (struct cached_index){
        .bytes = slice_of(bytes, (size_t)file.st_size), .file = file, .refs = 1};
    slice_to_string(slice_from_string(name), cached->name, sizeof cached->name);
    if (symbol_index_open(&cached->index, cached->bytes, err) != STATUS_OK) {
        cached_index_unref(cached);
        return err->status;
    }
    *mapped = cached;
    return STATUS_OK;
}

struct cached_index *cache_load(const struct cache *cache, const char *name)
{
    struct cached_index *cached = NULL;
    char path[PATH_MAX];
    struct error err;
    SCOPED_FD(fd, is_trusted(cache)
                      ? open(path_of(cache, name, path), O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                      : -1);

    if (fd >= 0 && map_index(fd, name, &cached, &err) != STATUS_OK) {
        unlink(path);
    }
    return cached;
}

/* The time of the last use is the file's access time, which few mounts keep up by themselves. A
 * file that was removed or replaced stays as it was for those who have mapped it. */
bool cache_touch(const struct cache *cache, const struct cached_index *cached)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}};
    char path[PATH_MAX];
    struct stat now;

    if (stat(path_of(cache, cached->name, path), &now) != 0 || now.st_ino != cached->file.st_ino) {
        return true;
    }
    if (now.st_atime != time(NULL)) {
        utimensat(AT_FDCWD, path, times, 0);
    }
    return now.st_size == cached->file.st_size &&
           memcmp(&now.st_mtim, &cached->file.st_mtim, sizeof now.st_mtim) == 0;
}

/* A draft that a crash leaves behind has the suffix too, and so is evicted in its turn. */
enum status cache_begin(const struct cache *cache, struct cache_draft *draft, struct error *err)
{
    if (folder_create(cache->path, 0700, err) != STATUS_OK) {
        return err->status;
    }
    if (!is_trusted(cache)) {
        return error_set(err, STATUS_SYSTEM, "%s is not this user's alone", cache->path);
    }
    path_of(cache, "draft-XXXXXX" CACHE_SUFFIX, draft->path);
    draft->fd = mkostemps(draft->path, strlen(CACHE_SUFFIX), O_CLOEXEC);
    return draft->fd >= 0 ? STATUS_OK : error_from_errno(err, "cannot write in %s", cache->path);
}

void cache_discard(struct cache_draft *draft)
{
    unlink(draft->path);
    close(draft->fd);
}

struct stored {
    const char *name;
    uint64_t size;
    time_t used;
};

static int compare_stored(const void *left, const void *right)
{
    const struct stored *a = left;
    const struct stored *b = right;

    return COMPARE(a->used, b->used);
}

static void evict(const struct cache *cache, const char *kept)
{
    DIR *folder = opendir(cache->path);
    SCOPED_ARENA(arena, SIZE_MAX, NULL);
    VECTOR(struct stored) others = {0};
    uint64_t total = 0;
    struct stat file;

    if (folder == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        struct slice name = slice_from_string(entry->d_name);

        if (!slice_ends_with(name, CACHE_SUFFIX) ||
            fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) != 0) {
            continue;
        }
        total += (uint64_t)file.st_size;
        if (!slice_is(name, kept)) {
            (void)VECTOR_APPEND(&arena, &others,
                                (struct stored){.name = arena_string(&arena, name),
                                                .size = (uint64_t)file.st_size,
                                                .used = file.st_atime});
        }
    }
    VECTOR_SORT(others, compare_stored);
    for (uint32_t i = 0; i < others.len && total > cache->max_bytes; i++) {
        unlinkat(dirfd(folder), others.at[i].name, 0);
        total -= others.at[i].size;
    }
    closedir(folder);
}

/* There is no sync: what a crash tears fails its checksum, and is built again. */
enum status cache_commit(const struct cache *cache, struct cache_draft *draft, const char *name,
                         struct cached_index **cached, struct error *err)
{
    char path[PATH_MAX];
    enum status status = map_index(draft->fd, name, cached, err);

    if (status == STATUS_OK && rename(draft->path, path_of(cache, name, path)) == 0) {
        close(draft->fd);
        evict(cache, name);
    } else {
        cache_discard(draft);
    }
    return status;
}
