#include "receiver/files/state_directory.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/file.h"

#define STATE_SUFFIX ".state"

enum { CONFIGURED_FOLDER_MODE = 0750, DEFAULT_FOLDER_MODE = 0700, WORD_BYTES = 8 };

struct candidate {
    const char *path;
    unsigned shared_words;
    time_t modified;
};

struct candidates {
    VECTOR(struct candidate);
};

static void add_word(struct buffer *owner, struct slice text)
{
    uint8_t hash[16];
    char word[2 * WORD_BYTES + 1];

    hash_stable_128(text, hash);
    hex_encode(slice_of(hash, WORD_BYTES), word);
    buffer_printf(owner, "%s%s", owner->len > 0 ? " " : "", word);
}

static void add_command(struct buffer *owner, const char *working_directory)
{
    SCOPED_BUFFER(command, SIZE_MAX, NULL);
    struct error ignored;

    buffer_append_string(&command, working_directory);
    if (file_read("/proc/self/cmdline", &command, &ignored) == STATUS_OK) {
        add_word(owner, buffer_slice(&command));
    }
}

/* A link may lead elsewhere at the next start, and one folder has many spellings, so an entry
 * counts both as it is written and as it resolves. */
static void add_entry(struct buffer *owner, const char *entry, const char *working_directory,
                      struct arena *arena)
{
    struct slice written = entry[0] == '/' ? slice_from_string(entry)
                                           : arena_printf(arena, "%s/%s", working_directory, entry);
    char resolved[PATH_MAX];

    slice_strip_suffix(&written, "/");
    add_word(owner, written);
    if (realpath(entry, resolved) != NULL && !slice_is(written, resolved)) {
        add_word(owner, slice_from_string(resolved));
    }
}

const char *state_owner(struct config_strings include, struct arena *arena)
{
    char room[PATH_MAX];
    const char *working_directory = getcwd(room, sizeof room) != NULL ? room : "";
    SCOPED_BUFFER(owner, SIZE_MAX, NULL);

    add_command(&owner, working_directory);
    VECTOR_FOR_EACH (entry, include) {
        add_entry(&owner, *entry, working_directory, arena);
    }
    return (const char *)buffer_copy(&owner, arena).data;
}

/* NULL if the environment names none. */
static const char *default_directory(struct arena *arena)
{
    struct slice of_service = slice_from_string(getenv("STATE_DIRECTORY"));
    const char *of_user = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    struct slice first;

    /* systemd separates several by colons. */
    if (slice_next_field(&of_service, ':', &first) && first.len > 0) {
        return arena_format(arena, SLICE_FMT "/files", SLICE_ARG(first));
    }
    /* The XDG specification has a relative path ignored. */
    if (of_user != NULL && of_user[0] == '/') {
        return arena_format(arena, "%s/profrelay/files", of_user);
    }
    return home != NULL && home[0] == '/'
               ? arena_format(arena, "%s/.local/state/profrelay/files", home)
               : NULL;
}

static unsigned count_shared_words(struct slice words, const char *others)
{
    unsigned count = 0;

    for (struct slice word; slice_next_field(&words, ' ', &word);) {
        count += memmem(others, strlen(others), word.data, word.len) != NULL;
    }
    return count;
}

static int best_first(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    if (a->shared_words != b->shared_words) {
        return a->shared_words > b->shared_words ? -1 : 1;
    }
    return (a->modified < b->modified) - (a->modified > b->modified);
}

/* Whether it is NAME.NUMBER.state. */
static bool is_state_of(const char *name, struct slice file)
{
    uint64_t number;

    return slice_strip_prefix(&file, name) && slice_strip_prefix(&file, ".") &&
           slice_strip_suffix(&file, STATE_SUFFIX) && slice_to_u64(file, &number);
}

static struct candidates find_candidates(const char *directory, const char *name, const char *owner,
                                         struct arena *arena)
{
    struct candidates found = {0};
    DIR *folder = opendir(directory);

    if (folder == NULL) {
        return found;
    }
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (!is_state_of(name, slice_from_string(entry->d_name))) {
            continue;
        }
        const char *path = arena_format(arena, "%s/%s", directory, entry->d_name);
        unsigned shared = count_shared_words(state_file_read_owner(path, arena), owner);
        struct stat file;

        if (shared > 0 && stat(path, &file) == 0) {
            (void)VECTOR_APPEND(arena, &found,
                                (struct candidate){.path = path,
                                                   .shared_words = shared,
                                                   .modified = file.st_mtime});
        }
    }
    closedir(folder);
    VECTOR_SORT(found, best_first);
    return found;
}

static enum status open_default(struct state_file *state, const char *name, const char *owner,
                                struct arena *arena, struct error *err)
{
    const char *directory = default_directory(arena);
    enum status status = STATUS_UNAVAILABLE;

    if (directory == NULL) {
        return error_set(err, STATUS_SYSTEM,
                         "none of STATE_DIRECTORY, XDG_STATE_HOME and HOME is set");
    }
    struct candidates candidates = find_candidates(directory, name, owner, arena);
    for (uint32_t i = 0; status == STATUS_UNAVAILABLE && i < candidates.len; i++) {
        status = state_file_open(state, candidates.at[i].path, DEFAULT_FOLDER_MODE, err);
    }
    for (unsigned number = 1; status == STATUS_UNAVAILABLE; number++) {
        const char *path = arena_format(arena, "%s/%s.%u" STATE_SUFFIX, directory, name, number);

        if (arena_check(arena, err) != STATUS_OK) {
            return err->status;
        }
        if (access(path, F_OK) != 0) {
            status = state_file_open(state, path, DEFAULT_FOLDER_MODE, err);
        }
    }
    return status;
}

/* The id, as a part of a file's name. */
static const char *name_of(const char *id, struct arena *arena)
{
    char *name = arena_duplicate(arena, id, strlen(id) + 1);

    for (char *at = name; at != NULL && (at = strchr(at, '/')) != NULL;) {
        *at = '_';
    }
    return name != NULL ? name : "";
}

static enum status open_state(const struct component *receiver, struct state_file *state,
                              struct arena *arena, struct error *err)
{
    const struct files_settings *settings = receiver->settings;
    const char *name = name_of(receiver->id, arena);
    const char *owner = state_owner(settings->policy.include, arena);
    /* The dot keeps it out of the listing, should the directory be a watched one. */
    const char *configured =
        arena_format(arena, "%s/.receiver_%s", settings->state_directory, name);

    if (arena_check(arena, err) != STATUS_OK) {
        return err->status;
    }
    if (settings->state_directory[0] != '\0') {
        return state_file_open(state, configured, CONFIGURED_FOLDER_MODE, err);
    }
    enum status status = open_default(state, name, owner, arena, err);
    if (status != STATUS_SYSTEM) {
        return status;
    }
    log_warn(&receiver->log,
             "Cannot keep a state, so a restart sends all files again; set state_directory.",
             LOG_STRING("error", err->message));
    return STATUS_OK;
}

enum status state_directory_open(const struct component *receiver, struct state_file *state,
                                 struct error *err)
{
    const struct files_settings *settings = receiver->settings;

    if (strcmp(settings->state_directory, STATE_DIRECTORY_NONE) == 0) {
        return STATUS_OK;
    }
    SCOPED_ARENA(arena, SIZE_MAX, NULL);
    return open_state(receiver, state, &arena, err);
}
