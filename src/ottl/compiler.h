/* Holds the state of one compilation. parser.c reads the grammar, and names.c gives the names of
 * paths, functions and arguments their meaning. */
#ifndef OTTL_COMPILER_H
#define OTTL_COMPILER_H

#include "ottl/lexer.h"
#include "ottl/node.h"

struct ottl_compiler {
    const char *text;
    const struct ottl_options *options;
    struct arena *arena;
    struct ottl_token token; /* The next one. */
    unsigned depth;
    enum ottl_context innermost;
    bool reads_headers;
    struct ottl_names headers;
    struct error *err;
};

/* Reports a mistake at a place in the text. Whatever returns false or NULL has called it. */
PRINTF_LIKE(3, 4)
void ottl_reject(struct ottl_compiler *compiler, const uint8_t *at, const char *format, ...);

/* `name` is a path without its indexes. */
MUST_CHECK bool ottl_resolve_path(struct ottl_compiler *compiler, struct ottl_node *path,
                                  struct slice name);

const struct ottl_function *ottl_resolve_function(struct ottl_compiler *compiler, struct slice name,
                                                  bool is_editor);

/* The position of the parameter that has this name, or else of `position`; -1 if there is none. */
int ottl_resolve_parameter(struct ottl_compiler *compiler, const struct ottl_node *call,
                           struct slice name, uint32_t position);

/* Checks what can be known of a call's arguments at load, and compiles its patterns. */
MUST_CHECK bool ottl_check_call(struct ottl_compiler *compiler, struct ottl_node *call);

#endif
