/* Compiles and runs statements and conditions of OTTL, the OpenTelemetry Transformation Language.
 * It does no I/O. docs/ottl.md describes the language. */
#ifndef OTTL_OTTL_H
#define OTTL_OTTL_H

#include "profile/model.h"
#include "transform/regex.h"

enum {
    OTTL_MAX_SIZE = 65536,     /* Bytes of one statement or condition. */
    OTTL_MAX_DEPTH = 32,       /* Brackets inside brackets. */
    OTTL_MAX_VALUES = 1000000, /* Members of a list or map that is stored, nested ones included. */
    /* A resource's attributes may be read again for each of its profiles. So a pass counts the
     * members that it visits in values beyond the usual size. */
    OTTL_USUAL_MEMBERS = 128,
    OTTL_BYTES_PER_MEMBER = 256,
    OTTL_MAX_VISITS = 200000000,
    OTTL_BRIEF_VISITS = 1000000,
};

#define OTTL_ONLY_RESOURCE "of traces, metrics and logs, only the resource is decoded"

/* The kinds of item that a statement runs on, from the outermost in. */
enum ottl_context { OTTL_NO_CONTEXT, OTTL_RESOURCE, OTTL_SCOPE, OTTL_PROFILE };

/* "", "resource" and so on. NULL-terminated. */
extern const char *const ottl_context_names[];

struct ottl_options {
    bool is_statement; /* Otherwise a condition. */
    /* Paths may leave out this context's prefix, and may not name an inner one. */
    enum ottl_context context;
    bool resource_only; /* For signals of which only the resource is decoded. */
    /* Adds the editor `route()`, which does nothing, and `request["header"]`, which is the first
     * value of a header. */
    bool routing;
};

struct ottl_names {
    VECTOR(const char *);
};

/* Immutable, so that any thread may run it. It lives in the arena that it was compiled in. */
struct ottl {
    const char *text; /* For messages, so a long one is cut. */
    /* The one that was given, or else the innermost that a path names; at least OTTL_RESOURCE. */
    enum ottl_context context;
    const struct ottl_node *editor;    /* NULL in a condition. */
    const struct ottl_node *condition; /* NULL in a statement without `where`. */
    bool calls_hash;                   /* In the arguments of its editor. */
    bool reads_headers;
    struct ottl_names headers; /* Those of them that it names by a literal. */
};

/* An error quotes the text, and gives the column and a suggestion if there is one. */
MUST_CHECK enum status ottl_compile(const char *text, const struct ottl_options *options,
                                    struct arena *arena, struct ottl *compiled, struct error *err);

/* One thread's state while it runs OTTL on one request. It must not be moved. */
struct ottl_pass {
    struct profiles *profiles;
    struct key_values metadata; /* The request's headers. */
    struct slice client_address;

    /* The caller sets the item, down to the context of what it runs, and empties the cache. */
    struct resource *resource;
    struct scope *scope;
    struct profile *profile;
    struct key_values cache;

    int64_t visits_left;
    uint32_t free_members; /* Of each value; visiting them is not counted. */
    uint64_t edits;        /* The editors that have written to the model. */
    bool concealed;        /* One of them deleted a key, replaced a pattern or stored a hash. */
    struct error error;
    struct arena scratch;
    struct matcher matcher;
};

/* Conditions only read `profiles`, but allocate from its arena. Statements change it, and may leave
 * duplicate and unused entries. */
void ottl_pass_begin(struct ottl_pass *pass, struct profiles *profiles, struct key_values metadata,
                     struct slice client_address);

/* Leaves a new pass only a few milliseconds' work. Passing that is STATUS_TOO_LARGE. */
void ottl_pass_make_brief(struct ottl_pass *pass);

/* Frees the pass. It fails if memory ran out or a limit of work was passed, which must fail
 * the request in any `error_mode`. Otherwise, with `failed`, the result is `pass->error`. */
MUST_CHECK enum status ottl_pass_end(struct ottl_pass *pass, bool failed, struct error *err);

enum ottl_result {
    OTTL_FALSE,
    OTTL_TRUE,  /* The condition holds; of a statement, the editor has run too. */
    OTTL_ERROR, /* `pass->error` says why. It quotes the statement, and never the data. */
};

enum ottl_result ottl_run(const struct ottl *compiled, struct ottl_pass *pass);

#endif
