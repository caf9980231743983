#include "receiver/files/file_time.h"

#include "pipeline/report.h"

static const struct change_kind time_added = {
    .class = CHANGE_ADDED,
    .name = "time",
    .sentence = "profiles were given the modification time of their file"};

static bool has_time(const struct profile *profile)
{
    if (profile->time != 0) {
        return true;
    }
    VECTOR_FOR_EACH (sample, profile->samples) {
        if (sample->timestamps.len > 0) {
            return true;
        }
    }
    return false;
}

bool profiles_have_times(const struct profiles *profiles)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (!has_time(at.profile)) {
            return false;
        }
    }
    return true;
}

void profiles_use_file_time(struct profiles *profiles, uint64_t time)
{
    struct changes changes = {0};

    for (struct profile_cursor at = {0}; time != 0 && profiles_next(profiles, &at);) {
        if (!has_time(at.profile)) {
            at.profile->time = time;
            changes_add(&changes, &time_added, 1);
        }
    }
    report_changes(NULL, &changes);
}

uint64_t file_times_next(struct file_times *times, uint64_t modified)
{
    bool is_taken = modified != 0 && modified >= times->modified && modified <= times->given;

    times->modified = modified;
    times->given = is_taken ? times->given + MILLISECOND : modified;
    return times->given;
}
