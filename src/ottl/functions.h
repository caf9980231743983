/* Describes OTTL's functions. An editor changes its first argument; a converter returns a value. */
#ifndef OTTL_FUNCTIONS_H
#define OTTL_FUNCTIONS_H

#include "ottl/node.h"

enum { OTTL_MAX_PARAMETERS = 6 };

enum ottl_parameter_type {
    PARAMETER_VALUE,
    PARAMETER_PATTERN,
    PARAMETER_FUNCTION,   /* The name of a converter. */
    PARAMETER_TARGET,     /* A path that gets the result. */
    PARAMETER_EDITED,     /* A path that is read, and gets the result. */
    PARAMETER_EDITED_MAP, /* A path to a map, which the function changes as `call->map`. */
};

struct ottl_parameter {
    const char *name;
    enum ottl_parameter_type type;
    enum value_kind kind;       /* What the argument must be; VALUE_EMPTY allows anything. */
    const char *const *choices; /* What a string must be; NULL-terminated, or NULL. */
    bool is_literal;
    bool is_glob;     /* Of a pattern. */
    bool is_borrowed; /* The function looks only at its kind or length. */
    bool is_optional; /* If it is left out, it is nil. */
};

/* The start of a parameter: {STRING("key")}. */
#define ANY(its_name) .name = (its_name)
#define STRING(its_name) .name = (its_name), .kind = VALUE_STRING
#define INTEGER(its_name) .name = (its_name), .kind = VALUE_INT
#define LIST(its_name) .name = (its_name), .kind = VALUE_ARRAY
#define PATTERN(its_name) STRING(its_name), .type = PARAMETER_PATTERN
#define FLAG(its_name) \
    .name = (its_name), .kind = VALUE_BOOL, .is_literal = true, .is_optional = true
#define CHOICE(its_name, ...) \
    STRING(its_name), .is_literal = true, .choices = ((const char *const[]){__VA_ARGS__, NULL})

/* A call whose arguments have been evaluated, and have the kinds that the parameters ask for. */
struct ottl_call {
    struct ottl_pass *pass;
    struct value arguments[OTTL_MAX_PARAMETERS];
    const struct regex *pattern;
    uint64_t memo_id;
    const struct ottl_function *function; /* The argument that names one, or NULL. */
    struct key_values *map;
    uint32_t map_depth;  /* The indexes in the path of `map`. */
    struct value result; /* Starts as nil. */
    bool unchanged;      /* An editor sets it if it found nothing to do. */
};

struct ottl_function {
    const char *name;
    bool (*run)(struct ottl_call *call); /* NULL in `set`, whose result is its second argument. */
    struct ottl_parameter parameters[OTTL_MAX_PARAMETERS];
    /* What is wrong with these arguments at load, or NULL. It may itself be NULL. */
    const char *(*check)(struct ottl_node *const *arguments);
    bool conceals; /* What it changes or hashes is likely to be what must not leave. */
};

/* Each ends with an entry of zeros. */
extern const struct ottl_function ottl_editors[], ottl_converters[];
extern const struct ottl_function ottl_route;

static inline bool ottl_parameter_is_target(const struct ottl_parameter *parameter)
{
    return parameter->type >= PARAMETER_TARGET;
}

MUST_CHECK enum status ottl_check_argument(const struct ottl_parameter *parameter,
                                           const struct value *argument, struct error *err);

#endif
