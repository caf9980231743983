/* Defines the tree that the parser builds, and evaluates it. */
#ifndef OTTL_NODE_H
#define OTTL_NODE_H

#include "ottl/ottl.h"

enum ottl_node_kind {
    OTTL_LITERAL,
    OTTL_PATH,
    OTTL_CALL,       /* A child for each parameter; NULL for one that was left out. */
    OTTL_LIST,       /* Its elements. */
    OTTL_MAP,        /* Keys and values in turn. */
    OTTL_ARITHMETIC, /* Operands, from left to right. */
    OTTL_COMPARISON, /* Two operands. */
    OTTL_AND,
    OTTL_OR,
    OTTL_NOT,
};

struct ottl_nodes {
    VECTOR(struct ottl_node *);
};

struct ottl_node {
    enum ottl_node_kind kind;
    const uint8_t *source; /* Where it starts in the text. */
    struct slice sign;     /* Of an operand after the first: the operator before it. */
    struct ottl_nodes children;
    struct ottl_nodes indexes;      /* What follows a path or a call in square brackets. */
    struct value value;             /* Of a literal. */
    const struct regex *pattern;    /* Of a literal that is a pattern, and of its call. */
    const struct ottl_field *field; /* Of a path. */
    struct slice key; /* Of a path that is one attribute with a literal name; else empty. */
    bool is_borrowed; /* Of a path: its map is only glanced at, and needs no copy. */
    const struct ottl_function *function; /* Of a call, and of a literal that names a function. */
    const struct ottl_function *passed_function; /* Of a call: that of such a literal. */
    /* Of a call: a value for each parameter, which is nil unless its argument is a literal, and a
     * bit for each argument that is not. */
    const struct value *literals;
    unsigned computed;
    uint64_t memo_id; /* Of a call with a pattern: see ottl/memo.h. Else 0. */
};

/* Here and in the rest of this folder, false means that `pass->error` is set. */
MUST_CHECK bool ottl_evaluate(struct ottl_pass *pass, const struct ottl_node *node,
                              struct value *result);

/* Sets `pass->error` and yields false. It is a macro so that the analyser sees the result. */
#define ottl_fail(pass, ...) (error_set(&(pass)->error, STATUS_INVALID, __VA_ARGS__) == STATUS_OK)

/* Whether memory has lasted so far. */
MUST_CHECK static inline bool ottl_check_memory(struct ottl_pass *pass)
{
    return arena_check(pass->profiles->arena, &pass->error) == STATUS_OK &&
           arena_check(&pass->scratch, &pass->error) == STATUS_OK;
}

#endif
