#include "config/describe.h"

#include <inttypes.h>
#include <stdlib.h>

#include "config/scalar.h"
#include "config/url_secrets.h"

struct describer {
    struct arena *arena;
    bool redact;
};

static struct node plain(struct slice text)
{
    return (struct node){.kind = NODE_SCALAR, .text = (const char *)text.data, .plain = true};
}

static struct node truth(bool value)
{
    return plain(value ? SLICE("true") : SLICE("false"));
}

/* Writes as many digits as it takes to load the same number again. `marked` keeps it from loading
 * as an integer. */
static struct node describe_double(const struct describer *describer, double value, bool marked)
{
    struct slice text = arena_printf(describer->arena, "%.15g", value);

    if (strtod((const char *)text.data, NULL) != value) {
        text = arena_printf(describer->arena, "%.17g", value);
    }
    if (marked && strpbrk((const char *)text.data, ".e") == NULL) {
        text = arena_printf(describer->arena, SLICE_FMT ".0", SLICE_ARG(text));
    }
    return plain(text);
}

/* An endpoint may lack its scheme. */
static bool holds_url(const struct config_key *key, const char *text)
{
    return slice_ends_with(slice_from_string(key->name), "endpoint") || strstr(text, "://") != NULL;
}

static struct node describe_text(const struct describer *describer, const char *text,
                                 const struct config_key *key)
{
    if (!describer->redact || text[0] == '\0') {
        return node_text(text);
    }
    if (key->secret) {
        return node_text(REDACTED);
    }
    return node_text(holds_url(key, text) ? url_hide_secrets(describer->arena, text) : text);
}

static struct node describe_any(const struct describer *describer, const struct config_any *any,
                                const struct config_key *key)
{
    struct node node = {.kind = any->kind == ANY_LIST ? NODE_LIST : NODE_MAP};

    switch (any->kind) {
    case ANY_NULL:
        return (struct node){.kind = NODE_NULL};
    case ANY_STRING:
        return describe_text(describer, any->text, key);
    case ANY_BOOL:
        return truth(any->boolean);
    case ANY_INT:
        return plain(arena_printf(describer->arena, "%" PRId64, any->integer));
    case ANY_DOUBLE:
        return describe_double(describer, any->real, true);
    default:
        VECTOR_FOR_EACH (member, any->members) {
            node_add(describer->arena, &node, member->key, describe_any(describer, member, key));
        }
        return node;
    }
}

static void describe_keys(const struct describer *describer, const struct config_schema *schema,
                          const void *settings, struct node *map);

static struct node describe_many(const struct describer *describer, const struct config_key *key,
                                 const void *member)
{
    bool is_list = key->type == CONFIG_STRINGS || key->type == CONFIG_BLOCKS;
    struct node node = {.kind = is_list ? NODE_LIST : NODE_MAP};

    if (key->type == CONFIG_STRINGS) {
        VECTOR_FOR_EACH (text, *(const struct config_strings *)member) {
            node_add(describer->arena, &node, NULL, describe_text(describer, *text, key));
        }
    } else if (key->type == CONFIG_PAIRS) {
        VECTOR_FOR_EACH (pair, *(const struct config_pairs *)member) {
            node_add(describer->arena, &node, pair->name,
                     describe_text(describer, pair->value, key));
        }
    } else if (key->type == CONFIG_BLOCKS) {
        const struct config_blocks *blocks = member;
        for (uint32_t i = 0; i < blocks->len; i++) {
            const void *block = (const char *)blocks->at + i * key->schema->size;
            node_add(describer->arena, &node, NULL,
                     config_describe(key->schema, block, describer->redact, describer->arena));
        }
    } else {
        describe_keys(describer, key->schema, member, &node);
    }
    return node;
}

static struct node describe_value(const struct describer *describer, const struct config_key *key,
                                  const void *member)
{
    char duration[DURATION_TEXT_SIZE];

    switch (key->type) {
    case CONFIG_BOOL:
        return truth(*(const bool *)member);
    case CONFIG_INT:
        return plain(arena_printf(describer->arena, "%" PRId64, *(const int64_t *)member));
    case CONFIG_DOUBLE:
        return describe_double(describer, *(const double *)member, false);
    case CONFIG_DURATION:
        return node_text(arena_string(describer->arena, slice_from_string(duration_format(
                                                            *(const int64_t *)member, duration))));
    case CONFIG_STRING:
        return describe_text(describer, *(const char *const *)member, key);
    case CONFIG_CHOICE:
        return node_text(key->choices[*(const unsigned *)member]);
    case CONFIG_ANY:
        return describe_any(describer, member, key);
    default:
        return describe_many(describer, key, member);
    }
}

static bool is_printed(const struct config_key *key, const void *member)
{
    if (key->moved_to != NULL || key->type == CONFIG_IGNORED || key->type == CONFIG_REFUSED) {
        return false;
    }
    if (key->type == CONFIG_OPTIONAL) {
        return *(const bool *)member;
    }
    return !key->omit_empty || (*(const char *const *)member)[0] != '\0';
}

static void describe_keys(const struct describer *describer, const struct config_schema *schema,
                          const void *settings, struct node *map)
{
    SCHEMA_FOR_EACH (key, schema) {
        const void *member = (const char *)settings + key->offset;

        if (key->type == CONFIG_INLINE) {
            describe_keys(describer, key->schema, member, map);
        } else if (is_printed(key, member)) {
            node_add(describer->arena, map, key->name, describe_value(describer, key, member));
        }
    }
}

struct node config_describe(const struct config_schema *schema, const void *settings, bool redact,
                            struct arena *arena)
{
    struct node map = {.kind = NODE_MAP};

    describe_keys(&(struct describer){.arena = arena, .redact = redact}, schema, settings, &map);
    return map;
}
