/* Gives a file's modification time to those of its profiles that have no time of their own. */
#ifndef RECEIVER_FILES_FILE_TIME_H
#define RECEIVER_FILES_FILE_TIME_H

#include "profile/model.h"

bool profiles_have_times(const struct profiles *profiles);

/* Starts zeroed. */
struct file_times {
    uint64_t modified, given; /* For the latest request. */
};

/* The time for the next request: `modified`, unless the one before had that. Pyroscope keeps only
 * one of two profiles with the same labels and time, so such requests are put 1 ms apart. */
uint64_t file_times_next(struct file_times *times, uint64_t modified);

/* Gives this time, unless it is 0, to the Profiles that lack one. */
void profiles_use_file_time(struct profiles *profiles, uint64_t time);

#endif
