/* Finds the runtime that ran a function, from its name or that of its source file. */
#ifndef TRANSFORM_ENRICH_FRAME_TYPE_H
#define TRANSFORM_ENRICH_FRAME_TYPE_H

#include "base/slice.h"

enum frame_type {
    FRAME_UNKNOWN,
    FRAME_NATIVE,
    FRAME_KERNEL,
    FRAME_JVM,
    FRAME_GO,
    FRAME_RUST,
    FRAME_CPYTHON,
    FRAME_RUBY,
    FRAME_PERL,
    FRAME_PHP,
    FRAME_V8JS,
    FRAME_DOTNET,
    FRAME_BEAM,
    FRAME_LUAJIT,
    FRAME_TYPE_COUNT,

    /* Names that fit more than one runtime, so that the rest of the request decides. */
    FRAME_LIKE_METHOD = FRAME_TYPE_COUNT, /* `shop.Cart.add`: Java, unless another runtime shows. */
    FRAME_LIKE_FUNCTION,                  /* `net/http.serve`: Go, or a lower-case Java class. */
    FRAME_LIKE_MANAGED,  /* `Shop.Cart.Add`: of some runtime, but nothing says of which. */
    FRAME_LIKE_PATH,     /* `shop::cart::total`: Rust, or C++. */
    FRAME_LIKE_CLASS,    /* `Cart_[k]`: a class allocated outside a TLAB, or a kernel function. */
    FRAME_LIKE_ASSEMBLY, /* From a `.s` file: part of Go, or native. */
    FRAME_GUESS_COUNT,
};

/* The values of `profile.frame.type`. */
extern const char *const frame_type_names[FRAME_TYPE_COUNT];

/* By the extension; FRAME_UNKNOWN if that does not tell. Constant time. */
enum frame_type frame_type_of_source(struct slice file);

/* Never FRAME_UNKNOWN: what no runtime claims is native. */
enum frame_type frame_type_of_name(struct slice name);

/* Replaces each of `types` with the type of its name, but skips those that are FRAME_UNKNOWN. Types
 * are remembered for later requests, since a sender repeats its names. Any thread may call it. */
void frame_types_of_names(const struct slice *names, uint32_t len, uint8_t *types);

#endif
