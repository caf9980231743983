#include "cli/requests.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "analysis/finest_units.h"
#include "cli/terminal.h"
#include "codec/jfr/jfr.h"
#include "codec/weights.h"
#include "profile/default_type.h"
#include "transform/levels.h"
#include "transform/merge.h"

void request_reader_init(struct request_reader *reader, struct decode_options stated)
{
    *reader = (struct request_reader){.stated = stated};
    arena_init(&reader->arena, INPUT_MAX_MEMORY, NULL);
}

void request_reader_deinit(struct request_reader *reader)
{
    VECTOR_FOR_EACH (input, reader->inputs) {
        input_close(*input);
    }
    arena_deinit(&reader->arena);
}

static enum status read_file(struct request_reader *reader, const char *path,
                             struct request_list *list, struct error *err)
{
    struct arena *arena = &reader->arena;
    struct input *input = ARENA_ZEROED(arena, struct input, 1);

    if (input == NULL || !VECTOR_APPEND(arena, &reader->inputs, input)) {
        return error_memory(err, arena->failure);
    }
    if (input_open(input, path, reader->stated, err) != STATUS_OK) {
        return err->status;
    }
    reader->bytes += input->bytes.len + input->capture.file.len;
    if (reader->bytes > INPUT_MAX_MEMORY) {
        return error_set(err, STATUS_TOO_LARGE, "the files have more than %zu bytes together",
                         (size_t)INPUT_MAX_MEMORY);
    }
    do {
        struct file_request next = {.path = path};

        if (input_next(input, arena, &next.profiles, &reader->findings, err) != STATUS_OK) {
            return err->status;
        }
        next.format = input->capture.format;
        next.took_type = input_took_type(input, &next.profiles);
        (void)VECTOR_APPEND(arena, list, next);
    } while (capture_has_next(&input->capture));
    return arena_check(arena, err);
}

static bool add_file(struct request_reader *reader, const char *path, struct request_list *list)
{
    struct error err;

    if (read_file(reader, path, list, &err) != STATUS_OK) {
        print_file_error(path, &err);
        return false;
    }
    return true;
}

static bool add_folder(struct request_reader *reader, const char *path, struct request_list *list);

/* A link to a folder is not followed, since it could lead in a circle. */
static bool add_entry(struct request_reader *reader, const char *path, struct request_list *list)
{
    struct stat entry;

    if (lstat(path, &entry) == 0 && S_ISDIR(entry.st_mode)) {
        return add_folder(reader, path, list);
    }
    if (!input_may_be_profile(path)) {
        print_warning_line("%s is left out, as it is not a profile", path);
        return true;
    }
    return add_file(reader, path, list);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool add_folder(struct request_reader *reader, const char *path, struct request_list *list)
{
    const char *slash = slice_ends_with(slice_from_string(path), "/") ? "" : "/";
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, versionsort);
    bool fine = true;
    struct error err;

    if (count < 0) {
        error_from_errno(&err, "cannot list it");
        print_file_error(path, &err);
        return false;
    }
    for (int i = 0; i < count; i++) {
        struct slice below =
            arena_printf(&reader->arena, "%s%s%s", path, slash, entries[i]->d_name);

        fine = fine && add_entry(reader, (const char *)below.data, list);
        free(entries[i]);
    }
    free(entries);
    return fine;
}

bool request_reader_add(struct request_reader *reader, const char *path, struct request_list *list)
{
    uint32_t before = list->len;
    struct stat named;

    if (strcmp(path, "-") == 0 || stat(path, &named) != 0 || !S_ISDIR(named.st_mode)) {
        return add_file(reader, path, list);
    }
    if (!add_folder(reader, path, list)) {
        return false;
    }
    if (list->len == before) {
        print_error_line("the folder %s has no profile", path);
    }
    return list->len > before;
}

struct slice requests_default_type(const struct request_list *list)
{
    struct slice found = {0};
    int found_rank = 0;

    VECTOR_FOR_EACH (request, *list) {
        const struct profiles *profiles = &request->profiles;
        const struct profile *profile = profiles_default_type(profiles).profile;

        if (profile == NULL || profile->samples.len == 0) {
            continue;
        }
        /* The first chunk of a recording may lack the type that JFR prefers. */
        int rank = request->format == &jfr_format
                       ? jfr_type_rank(profiles_string(profiles, profile->sample_type.type))
                       : found_rank;

        if (found.len == 0 || rank < found_rank) {
            found = profile_type_name(profiles, profile);
            found_rank = rank;
        }
    }
    return found;
}

struct slice requests_wanted_type(const struct request_list *list, struct slice stated)
{
    VECTOR_FOR_EACH (request, *list) {
        if (request->took_type) {
            return weights_of_type(stated).type;
        }
    }
    return stated;
}

void requests_warn_of_type(const struct request_list *list, struct slice type)
{
    bool has_type = false;

    for (uint32_t i = 0; i < list->len; i++) {
        const struct file_request *request = &list->at[i];
        const struct profiles *profiles = &request->profiles;

        for (struct profile_cursor at = {0}; !has_type && profiles_next(profiles, &at);) {
            has_type = profile_has_type(profiles, at.profile, type);
        }
        if (i + 1 < list->len && list->at[i + 1].path == request->path) {
            continue;
        }
        if (!has_type) {
            print_warning_line("%s is left out, as it has no " SLICE_FMT, request->path,
                               SLICE_ARG(type));
        }
        has_type = false;
    }
}

static enum status drop_earlier_levels(const struct request_list *list, struct changes *changes,
                                       struct error *err)
{
    struct arena *arena = list->at[0].profiles.arena;
    struct index_list noted = {0};
    struct levels levels;

    levels_init(&levels, arena);
    VECTOR_FOR_EACH (request, *list) {
        (void)VECTOR_APPEND(arena, &noted, levels_note(&levels, &request->profiles, 0));
    }
    if (arena_check(arena, err) != STATUS_OK) {
        return err->status;
    }
    for (uint32_t i = 0; i < noted.len; i++) {
        levels_drop_earlier(&levels, noted.at[i], &list->at[i].profiles, changes);
    }
    return STATUS_OK;
}

enum status requests_merge(const struct request_list *list, bool adds_up, struct profiles *merged,
                           struct changes *changes, struct error *err)
{
    if (adds_up && drop_earlier_levels(list, changes, err) != STATUS_OK) {
        return err->status;
    }
    *merged = list->at[0].profiles;
    for (uint32_t i = 1; i < list->len; i++) {
        if (profiles_merge(merged, &list->at[i].profiles, err) != STATUS_OK) {
            return err->status;
        }
    }
    return STATUS_OK;
}

enum status requests_unify_units(const struct request_list *list, struct error *err)
{
    struct finest_units units = {.types.arena = list->at[0].profiles.arena};

    VECTOR_FOR_EACH (request, *list) {
        finest_units_note(&units, &request->profiles);
    }
    if (arena_check(units.types.arena, err) != STATUS_OK) {
        return err->status;
    }
    VECTOR_FOR_EACH (request, *list) {
        finest_units_apply(&units, &request->profiles);
    }
    return arena_check(units.types.arena, err);
}
