#include "exporter/backups.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"
#include "telemetry/clock.h"

#define TIME_FORMAT "-%Y-%m-%dT%H-%M-%S."
#define TIME_GLOB \
    "-[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]T[0-9][0-9]-[0-9][0-9]-[0-9][0-9].[0-9][0-9][0-9]"

enum { DAY_SECONDS = 86400, TIME_LEN = sizeof "-2006-01-02T15-04-05.000" - 1 };

/* The extension with its dot; empty if the file's name has none. */
static const char *extension_of(const char *path)
{
    const char *dot = strrchr(path, '.');

    return dot != NULL && strchr(dot, '/') == NULL ? dot : path + strlen(path);
}

/* Lists the backups, oldest first. False if memory is short. Call globfree() in any case. */
static bool list_backups(const char *path, glob_t *backups)
{
    const char *extension = extension_of(path);
    SCOPED_BUFFER(pattern, SIZE_MAX, NULL);

    for (size_t i = 0, len = strlen(path); i <= len; i++) {
        buffer_append_string(&pattern, path + i == extension ? TIME_GLOB : "");
        if (i < len) {
            buffer_printf(&pattern, strchr("*?[\\", path[i]) != NULL ? "\\%c" : "%c", path[i]);
        }
    }
    *backups = (glob_t){0};
    return glob(buffer_string(&pattern), 0, NULL, backups) != GLOB_NOSPACE &&
           pattern.failure == STATUS_OK;
}

/* The time in a backup's name, in milliseconds. Like time_now(), it reads local time as UTC. */
static int64_t time_in_name(const char *name, const char *path)
{
    struct tm date = {0};
    const char *text = name + strlen(name) - strlen(extension_of(path)) - TIME_LEN;
    const char *fraction = strptime(text, TIME_FORMAT, &date);

    return fraction != NULL ? timegm(&date) * 1000 + strtol(fraction, NULL, 10) : 0;
}

static int64_t time_now(bool local)
{
    int64_t now = (int64_t)clock_wall() / MILLISECOND;
    time_t seconds = now / 1000;
    struct tm date;

    return local && localtime_r(&seconds, &date) != NULL ? now + date.tm_gmtoff * 1000 : now;
}

enum status backups_next_name(const char *path, const struct rotation *rotation,
                              char name[BACKUP_NAME_SIZE], struct error *err)
{
    const char *extension = extension_of(path);
    int64_t time = time_now(rotation->localtime);
    char text[TIME_LEN + 1] = "";
    struct tm date;
    glob_t backups;
    bool listed = list_backups(path, &backups);

    /* After the clock was set back, or at the end of summer time, the present would sort first. */
    if (listed && backups.gl_pathc > 0) {
        int64_t latest = time_in_name(backups.gl_pathv[backups.gl_pathc - 1], path);
        time = MAX(time, latest + 1);
    }
    globfree(&backups);
    if (!listed) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    time_t seconds = time / 1000;
    strftime(text, sizeof text, TIME_FORMAT, gmtime_r(&seconds, &date));
    snprintf(name, BACKUP_NAME_SIZE, "%.*s%s%03d%s", (int)(extension - path), path, text,
             (int)(time % 1000), extension);
    return STATUS_OK;
}

static bool is_too_old(const char *backup, const struct rotation *rotation)
{
    struct stat file;

    return rotation->max_days > 0 && stat(backup, &file) == 0 &&
           (time(NULL) - file.st_mtime) / DAY_SECONDS >= rotation->max_days;
}

void backups_prune(const char *path, const struct rotation *rotation)
{
    glob_t backups;
    size_t count = list_backups(path, &backups) ? backups.gl_pathc : 0;

    for (size_t i = 0; i < count; i++) {
        bool too_many = rotation->max_backups > 0 && count - i > (size_t)rotation->max_backups;

        if (too_many || is_too_old(backups.gl_pathv[i], rotation)) {
            unlink(backups.gl_pathv[i]);
        }
    }
    globfree(&backups);
}
