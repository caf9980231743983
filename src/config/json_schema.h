/* Turns the tables of keys into JSON Schema (draft 7), for editors.
 *
 * A schema takes whatever the loader does, so it leaves out the rules that span keys. Each function
 * returns a new reference and takes over those that it is given. `help` may be NULL. */
#ifndef CONFIG_JSON_SCHEMA_H
#define CONFIG_JSON_SCHEMA_H

#include <jansson.h>

#include "base/arena.h"
#include "config/schema.h"

/* The `definitions` that the schemas refer to. */
json_t *json_schema_definitions(void);

json_t *json_schema_of_key(const struct config_key *key, struct arena *arena);
json_t *json_schema_of_block(const struct config_schema *schema, const char *help,
                             struct arena *arena);

/* A map that has only the keys of `properties`. */
json_t *json_schema_map(json_t *properties, const char *help, struct arena *arena);
/* The same, where each key may also be written as `key/name`. */
json_t *json_schema_map_of_ids(json_t *properties, const char *help, struct arena *arena);

#endif
