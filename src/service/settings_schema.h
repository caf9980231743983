/* Writes the JSON Schema of a whole configuration, with every component of the registry. */
#ifndef SERVICE_SETTINGS_SCHEMA_H
#define SERVICE_SETTINGS_SCHEMA_H

#include "base/arena.h"
#include "base/buffer.h"

void settings_schema_write(struct arena *arena, struct buffer *out);

#endif
