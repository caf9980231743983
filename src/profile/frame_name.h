/* Names a frame where one text has to stand for it. */
#ifndef PROFILE_FRAME_NAME_H
#define PROFILE_FRAME_NAME_H

#include "profile/model.h"

/* The function's name; failing that, its system name or its file. */
struct slice line_name(const struct profiles *profiles, const struct line *line);

/* The index of that name among the strings. */
uint32_t line_name_index(const struct profiles *profiles, const struct line *line);

/* The name without what the JVM makes up anew in each run: the number and the address of a lambda's
 * class. `Shop$$Lambda$7.0x7f00c0.run` becomes `Shop$$Lambda.run`. Empty if the arena fails. */
struct slice name_across_runs(struct slice name, struct arena *arena);

/* What follows the last slash of a path, or else all of it. */
struct slice file_base_name(struct slice path);

/* For a location without lines: `module+0xoffset`, a bare address, or "[unknown]". */
struct slice address_name(const struct profiles *profiles, const struct location *location,
                          struct arena *arena);

#endif
