/* Describes a component's keys in one table, which drives decoding, defaults, `print-config`,
 * the manual and the JSON Schema. */
#ifndef CONFIG_SCHEMA_H
#define CONFIG_SCHEMA_H

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* Each comment gives the type of the member that is filled. The configuration owns all memory. */
enum config_type {
    CONFIG_BOOL,     /* bool */
    CONFIG_INT,      /* int64_t, from `min` to `max`; a `max` of 0 is none */
    CONFIG_DOUBLE,   /* double */
    CONFIG_DURATION, /* int64_t nanoseconds, not negative */
    CONFIG_STRING,   /* const char *, never NULL */
    CONFIG_CHOICE,   /* An enum: the position in `choices`. */
    CONFIG_STRINGS,  /* struct config_strings */
    CONFIG_PAIRS,    /* struct config_pairs, from a map or a list of {name, value} */
    CONFIG_ANY,      /* struct config_any */
    CONFIG_BLOCK,    /* The struct of `schema`, from a nested map. */
    CONFIG_OPTIONAL, /* A block that starts with `bool enabled`, set if the key is present (even
                      * as null) and the block does not say `enabled: false`. */
    CONFIG_INLINE,   /* The struct of `schema`, whose keys stand in this map. It has no name. */
    CONFIG_BLOCKS,   /* struct config_blocks, from a list of maps */
    CONFIG_IGNORED,  /* No member. Accepted with a warning that quotes `help`. */
    CONFIG_REFUSED, /* No member. Unless its value is empty or zero, an error that quotes `help`. */
};

struct config_strings {
    const char *const *at;
    uint32_t len;
};

struct config_pair {
    const char *name;
    const char *value;
};

struct config_pairs {
    const struct config_pair *at;
    uint32_t len;
};

struct config_blocks {
    const void *at; /* An array of the schema's struct. */
    uint32_t len;
};

/* Points `item` at each block, which is a `type`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator. */
#define BLOCKS_FOR_EACH(type, item, blocks)                                                       \
    for (const type *item = (blocks).at, *item##_end = (blocks).len ? item + (blocks).len : item; \
         item != item##_end; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct config_members {
    const struct config_any *at;
    uint32_t len;
};

/* A value that keeps its YAML type. */
struct config_any {
    enum { ANY_NULL, ANY_STRING, ANY_BOOL, ANY_INT, ANY_DOUBLE, ANY_LIST, ANY_MAP } kind;
    const char *key;  /* Of a map's member. */
    const char *text; /* Of any scalar. */
    bool boolean;
    int64_t integer;
    double real;
    struct config_members members;
};

struct config_key {
    const char *name;
    enum config_type type;
    size_t offset;
    const char *help;    /* Whole sentences for the manual. */
    const char *initial; /* The default, as YAML; NULL for zero. */
    const struct config_schema *schema;
    const char *const *choices; /* NULL-terminated; matched without regard to case. */
    bool help_has_choices;      /* The manual then does not list `choices` after `help`. */
    int64_t min, max;
    bool required;
    bool secret; /* Never shown, in errors either. Of pairs: the values. */
    /* The value decides what may leave or who may enter, and an empty one would fail open. So a
     * `${...}` in it that stands for nothing is an error. */
    bool protects;
    bool omit_empty; /* The string may be absent but not empty, so an empty one is not printed. */
    /* The string is the id of an extension that `service.extensions` lists and that has this
     * among its roles. */
    const char *refers_to;
    /* A key that the Collector has removed: the dotted path, from this map, that takes its value
     * instead, with a warning. With a leading "!", a boolean is inverted. It has no member.
     * Its `help`, if any, gives the warning another reason. */
    const char *moved_to;
};

/* The start of an entry: {CONFIG_KEY(struct settings, timeout, CONFIG_DURATION), .help = ...} */
#define CONFIG_KEY(settings, member, key_type) \
    .name = #member, .type = (key_type), .offset = offsetof(settings, member)

struct config_check;

struct config_schema {
    size_t size;
    const struct config_key *keys; /* Ends with an entry of zeros. */
    /* Rules that span keys; may be NULL. It does no I/O, and runs only if the keys decoded. */
    void (*check)(void *settings, struct config_check *check);
    /* Of CONFIG_BLOCKS: a list of strings stands for one block that has them under this key. */
    const char *strings_key;
    /* For a block that several components share: the manual lists it once, under this. */
    const char *title;
    /* Of a component that users count on for privacy: what follows if no pipeline lists it, for a
     * warning. May be NULL. */
    const char *if_unused;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `key` is a declarator. */
#define SCHEMA_FOR_EACH(key, schema)                                                              \
    for (const struct config_key *key = (schema)->keys; key->name != NULL || key->schema != NULL; \
         key++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Whole entries for the keys that have no member. */
#define CONFIG_IGNORE(key, why)                              \
    {                                                        \
        .name = (key), .type = CONFIG_IGNORED, .help = (why) \
    }
#define CONFIG_REFUSE(key, why)                              \
    {                                                        \
        .name = (key), .type = CONFIG_REFUSED, .help = (why) \
    }
#define CONFIG_MOVED(key, path)           \
    {                                     \
        .name = (key), .moved_to = (path) \
    }
/* The entry for a member whose own keys stand in this map. */
#define CONFIG_EMBED(settings, member, its_schema)                                          \
    {                                                                                       \
        .type = CONFIG_INLINE, .offset = offsetof(settings, member), .schema = (its_schema) \
    }

/* The `schema` of a nested or embedded block that has keys and nothing else. It has no size, so it
 * cannot serve CONFIG_BLOCKS. */
#define CONFIG_NESTED(its_keys) (&(const struct config_schema){.keys = (its_keys)})

/* The schema of a component that has no keys. */
extern const struct config_schema config_no_keys;

/* `key` is a dotted path from the block being checked, or NULL for the block itself.
 * The message gains the file, the line and the full path. */
PRINTF_LIKE(3, 4)
void config_reject(struct config_check *check, const char *key, const char *format, ...);
PRINTF_LIKE(3, 4)
void config_warn(struct config_check *check, const char *key, const char *format, ...);

/* Whether the user wrote the key, as opposed to its having its default. */
bool config_is_set(const struct config_check *check, const char *key);

/* Notes that the component reads this header of a request, so that a processor before it which
 * merges requests keeps them apart by it. `name` must last as long as the settings. */
void config_note_header(struct config_check *check, const char *name);

struct arena;

/* Memory that lasts as long as the settings, for what a check derives from them. */
struct arena *config_arena(struct config_check *check);

/* Fills `settings` with the defaults alone, and checks nothing: for commands and tests that have
 * no configuration file. False if the arena has failed. */
MUST_CHECK bool config_defaults(const struct config_schema *schema, struct arena *arena,
                                void *settings);

#endif
