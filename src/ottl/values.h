/* Compares, combines and prints the values of OTTL, as the Collector does. */
#ifndef OTTL_VALUES_H
#define OTTL_VALUES_H

#include "base/text_set.h"
#include "ottl/node.h"

/* Kinds that OTTL has and an attribute cannot hold. Each is a number in `integer`. */
#define VALUE_TIME ((enum value_kind)(VALUE_STRING_REF + 1))     /* Nanoseconds since 1970. */
#define VALUE_DURATION ((enum value_kind)(VALUE_STRING_REF + 2)) /* Nanoseconds. */
#define VALUE_SAMPLES ((enum value_kind)(VALUE_STRING_REF + 3))  /* How many there are. */

static inline struct value value_map(struct key_values map)
{
    return (struct value){.kind = VALUE_MAP, .map = map};
}

static inline bool is_utf8_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* "a string" and so on. */
const char *ottl_kind_name(enum value_kind kind);

/* `sign` is "==", "<" and so on. */
bool ottl_compare(struct ottl_pass *pass, const struct value *a, struct slice sign,
                  const struct value *b);

/* Replaces `a` with the result. `sign` is one of + - * and /. */
MUST_CHECK bool ottl_calculate(struct ottl_pass *pass, struct value *a, uint8_t sign,
                               const struct value *b);

/* A string as it is, bytes in hex, and the rest as JSON with sorted keys. */
MUST_CHECK bool ottl_text(struct ottl_pass *pass, const struct value *value, struct slice *text);

/* A buffer for a new string. ottl_end_string() frees it, and returns a copy in the model. */
struct buffer ottl_begin_string(const struct ottl_pass *pass);
struct value ottl_end_string(struct ottl_pass *pass, struct buffer *buffer);

/* A list that may be changed without changing `map`. */
struct key_values ottl_copy_map(struct ottl_pass *pass, struct key_values map);

/* Builds a map in linear time, however many keys a sender supplies. */
struct ottl_map_builder {
    struct arena *arena;
    struct key_values map;
    struct text_set keys;
};

struct ottl_map_builder ottl_begin_map(struct ottl_pass *pass);
/* Replaces or appends. */
void ottl_map_put(struct ottl_map_builder *builder, struct slice key, struct value value);

#endif
