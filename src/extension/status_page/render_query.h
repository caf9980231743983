/* Reads which of the stored requests a URL asks for. docs/status-page.md lists the parameters. */
#ifndef EXTENSION_STATUS_PAGE_RENDER_QUERY_H
#define EXTENSION_STATUS_PAGE_RENDER_QUERY_H

#include "codec/flamegraph/tree.h"

enum render_kind { RENDER_FLAME, RENDER_OTLP, RENDER_PPROF };

/* An empty one chooses all. */
struct query_text {
    uint8_t bytes[FLAME_MAX_SERVICE];
    size_t len;
};

/* What the two sides of a comparison may differ in. */
struct query_side {
    uint64_t from, to; /* Times of arrival in milliseconds, both included. */
    struct query_text version;
};

struct render_query {
    enum render_kind kind;
    struct query_text service, type;
    struct query_side sides[FLAME_SIDES];
    bool compares;
    bool latest;       /* Of what is chosen, only the newest request. */
    uint64_t at;       /* The store's moment; 0 for now. */
    uint64_t requests; /* How many a file must hold; 0 for any number. */
};

/* From what follows the "?" of a URL. */
MUST_CHECK enum status render_query_parse(enum render_kind kind, struct slice text,
                                          struct render_query *query, struct error *err);

static inline struct slice query_text_slice(const struct query_text *text)
{
    return slice_of(text->bytes, text->len);
}

#endif
