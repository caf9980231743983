/* Decodes a configuration tree to typed settings, by a schema. */
#ifndef CONFIG_DECODE_H
#define CONFIG_DECODE_H

#include "config/problems.h"
#include "config/schema.h"

/* A key's value that has to be the id of an extension. */
struct config_reference {
    const char *id, *role, *path;
    struct node at;
};

struct config_decoder {
    struct problems *problems; /* Its arena holds the settings. */
    VECTOR(struct config_reference) references;
    VECTOR(const char *) headers; /* See config_note_header(). */
};

/* The settings of `node`, which is a map or null. They are of no use if a problem was added.
 * NULL if the arena has failed. */
void *config_decode(struct config_decoder *decoder, const struct config_schema *schema,
                    const struct node *node, const char *path);

/* Whether the node is a map or null. If not, that is a problem. */
bool config_expect_map(struct problems *problems, const struct node *node, const char *path);

#endif
