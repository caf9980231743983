#include "cli/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"

const struct format_type *output_format_of(const char *path)
{
    static const struct {
        const char *extension;
        const struct format_type *format;
    } known[] = {
        {.extension = ".speedscope.json", .format = &speedscope_format},
        {.extension = ".speedscope", .format = &speedscope_format},
        {.extension = ".json", .format = &json_format},
        {.extension = ".pb", .format = &protobuf_format},
        {.extension = ".otlp", .format = &protobuf_format},
        {.extension = ".binpb", .format = &protobuf_format},
        {.extension = ".pprof", .format = &pprof_format},
        {.extension = ".prof", .format = &pprof_format},
        {.extension = ".pb.gz", .format = &pprof_format},
        {.extension = ".pprof.gz", .format = &pprof_format},
        {.extension = ".folded", .format = &folded_format},
        {.extension = ".collapsed", .format = &folded_format},
        {.extension = ".txt", .format = &folded_format},
        {.extension = ".html", .format = &html_format},
        {.extension = ".htm", .format = &html_format},
    };
    struct slice name = slice_from_string(path);

    for (size_t i = 0; i < ARRAY_LEN(known); i++) {
        size_t len = MIN(strlen(known[i].extension), name.len);

        if (slice_is_nocase(slice_skip(name, name.len - len), known[i].extension)) {
            return known[i].format;
        }
    }
    return NULL;
}

static bool leads_to(const char *path, const struct stat *file)
{
    struct stat named;

    return stat(path, &named) == 0 && named.st_dev == file->st_dev && named.st_ino == file->st_ino;
}

bool output_is_same_file(const char *path, const char *other)
{
    struct stat file;

    return stat(other, &file) == 0 && leads_to(path, &file);
}

bool output_is_standard(const char *path)
{
    struct stat ours;

    return strcmp(path, "-") == 0 || (fstat(STDOUT_FILENO, &ours) == 0 && leads_to(path, &ours));
}

/* Replacing /dev/stdout would replace the file behind it, even one that is being appended to. */
enum status output_write(const char *path, struct slice bytes, struct error *err)
{
    return output_is_standard(path) ? file_write_fd(STDOUT_FILENO, bytes, err)
                                    : file_replace(path, bytes, err);
}
