/* Writes the reference of configuration keys as Markdown, from the tables that decode them. */
#ifndef CONFIG_MANUAL_H
#define CONFIG_MANUAL_H

#include "base/buffer.h"
#include "config/schema.h"

enum { MANUAL_MAX_SHARED = 16 };

/* Starts zeroed but for `out`. */
struct manual {
    struct buffer *out;
    const struct config_schema *shared[MANUAL_MAX_SHARED]; /* The blocks with a title, as met. */
    size_t shared_len;
};

/* The sentences that explain one key. */
void manual_add_meaning(struct buffer *out, const struct config_key *key);

/* A table of the schema's keys. */
void manual_add_keys(struct manual *manual, const struct config_schema *schema);

/* A section for each shared block that the tables have pointed to. */
void manual_add_shared(struct manual *manual);

#endif
