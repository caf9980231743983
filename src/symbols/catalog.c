#include "symbols/catalog.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"
#include "profile/frame_name.h"
#include "telemetry/clock.h"

/* Of each configured folder, with all that is below it. */
enum { MAX_FILES = 500000 };

/* A list is used for this many times as long as it took to make, so scans take 2% of a CPU. */
enum { REST_FACTOR = 50 };

struct catalog_entry {
    const char *path, *gnu, *go, *htlhash;
    struct slice name;
    uint32_t directory;
    off_t size;
};

int open_regular_file(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode)
               ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
               : -1;
}

static void add_file(struct catalog *catalog, const char *path, uint32_t directory)
{
    struct arena *arena = &catalog->arena;
    SCOPED_FD(fd, open_regular_file(path));
    struct file_ids ids;

    if (fd >= 0 && file_ids_read(&ids, fd)) {
        struct catalog_entry entry = {.path = arena_string(arena, slice_from_string(path)),
                                      .gnu = arena_string(arena, slice_from_string(ids.gnu)),
                                      .go = arena_string(arena, slice_from_string(ids.go)),
                                      .htlhash =
                                          arena_string(arena, slice_from_string(ids.htlhash)),
                                      .directory = directory,
                                      .size = lseek(fd, 0, SEEK_END)};

        entry.name = file_base_name(slice_from_string(entry.path));
        (void)VECTOR_APPEND(arena, &catalog->entries, entry);
    }
}

/* Follows links to files, as libraries are known by those, but not links to folders. */
static void scan_directory(struct catalog *catalog, uint32_t directory)
{
    char *roots[] = {(char *)catalog->directories.at[directory], NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    unsigned count = 0;

    if (walk == NULL) {
        return;
    }
    for (FTSENT *entry; !*catalog->cancelled && (entry = fts_read(walk)) != NULL;) {
        if (++count > MAX_FILES) {
            log_warn(catalog->log, "A folder of symbols has too many files; the rest are left out.",
                     LOG_STRING("directory", roots[0]), LOG_INT("limit", MAX_FILES));
            break;
        }
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL) {
            add_file(catalog, entry->fts_path, directory);
        }
    }
    fts_close(walk);
}

/* Of two files of one program, the larger is likelier to have the debug information. */
static int compare_entries(const void *left, const void *right)
{
    const struct catalog_entry *a = left;
    const struct catalog_entry *b = right;

    if (a->directory != b->directory) {
        return a->directory < b->directory ? -1 : 1;
    }
    if (a->size != b->size) {
        return a->size > b->size ? -1 : 1;
    }
    return strcmp(a->path, b->path);
}

static void refresh(struct catalog *catalog)
{
    int64_t began = clock_steady();

    if (began < catalog->fresh_until) {
        return;
    }
    catalog_deinit(catalog);
    arena_init(&catalog->arena, SIZE_MAX, NULL);
    for (uint32_t i = 0; i < catalog->directories.len; i++) {
        scan_directory(catalog, i);
    }
    VECTOR_SORT(catalog->entries, compare_entries);
    catalog->fresh_until = began + (clock_steady() - began) * REST_FACTOR;
}

void catalog_deinit(struct catalog *catalog)
{
    arena_deinit(&catalog->arena);
    memset(&catalog->entries, 0, sizeof catalog->entries);
}

static bool is_same_id(const char *wanted, const char *found)
{
    return wanted[0] != '\0' && strcmp(wanted, found) == 0;
}

static bool has_name(const struct catalog_entry *entry, const char *name)
{
    struct slice stem = entry->name;

    return name[0] != '\0' &&
           (slice_is(stem, name) || (slice_strip_suffix(&stem, ".debug") && slice_is(stem, name)));
}

static bool matches(const struct catalog_entry *entry, const struct file_ids *ids)
{
    if (ids->gnu[0] != '\0' && entry->gnu[0] != '\0') {
        return strcmp(ids->gnu, entry->gnu) == 0;
    }
    return is_same_id(ids->go, entry->go) || is_same_id(ids->htlhash, entry->htlhash) ||
           (ids->gnu[0] == '\0' && has_name(entry, ids->name));
}

static bool are_different_programs(const struct catalog_entry *a, const struct catalog_entry *b)
{
    return strcmp(a->gnu, b->gnu) != 0 || (a->gnu[0] == '\0' && slice_equal(a->name, b->name) &&
                                           strcmp(a->htlhash, b->htlhash) != 0);
}

static const struct catalog_entry *first_match(const struct catalog *catalog,
                                               const struct file_ids *ids)
{
    VECTOR_FOR_EACH (entry, catalog->entries) {
        if (matches(entry, ids)) {
            return entry;
        }
    }
    return NULL;
}

bool catalog_find(struct catalog *catalog, struct file_ids *ids, struct arena *arena,
                  struct paths *found)
{
    refresh(catalog);
    const struct catalog_entry *first = first_match(catalog, ids);

    if (first == NULL) {
        return true;
    }
    VECTOR_FOR_EACH (entry, catalog->entries) {
        if (entry->directory == first->directory && has_name(entry, ids->name) &&
            are_different_programs(entry, first)) {
            return false;
        }
    }
    if (ids->gnu[0] == '\0') {
        build_id_copy(slice_from_string(first->gnu), ids->gnu, sizeof ids->gnu);
    }
    VECTOR_FOR_EACH (entry, catalog->entries) {
        bool is_namesake = ids->name[0] != '\0' && ids->gnu[0] == '\0';

        if (matches(entry, ids) && (!is_namesake || entry->directory == first->directory)) {
            (void)VECTOR_APPEND(arena, found, arena_string(arena, slice_from_string(entry->path)));
        }
    }
    return true;
}
