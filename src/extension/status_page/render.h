/* Makes one flame graph, or one file, of the stored requests. It runs on a worker. */
#ifndef EXTENSION_STATUS_PAGE_RENDER_H
#define EXTENSION_STATUS_PAGE_RENDER_H

#include "extension/status_page/profile_store.h"
#include "extension/status_page/render_query.h"

/* Appends to `out`, whose limit and meter also serve for the work. A file of no requests, or
 * not of the number asked for, is STATUS_INVALID. A flame graph of none is empty. */
MUST_CHECK enum status render_write(struct profile_store *store, const struct render_query *query,
                                    struct buffer *out, struct error *err);

#endif
