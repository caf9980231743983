/* Looks for the best index of one program: in the folders, then in the cache and on the servers.
 *
 * Only the event loop may call it. One thread reads folders and the cache and another waits for the
 * indexer, so that a large file holds up only the files that also need indexing. */
#ifndef SYMBOLS_SEARCH_H
#define SYMBOLS_SEARCH_H

#include "symbols/outcome.h"
#include "symbols/sources.h"

struct search_result {
    struct cached_index *index; /* NULL if there is none. */
    struct reason reason;       /* For the addresses that it does not name. */
    bool asked_servers;
    struct reason of_servers; /* What came of that. */
};

struct search_options {
    struct file_ids ids;
    /* The last search's result. The search takes over the reference to its index. */
    struct search_result previous;
    bool may_ask_servers; /* If not, what they said last time stands. */
    /* Takes over the reference to the index. Never called from within search_start(). */
    void (*done)(void *context, const struct file_ids *ids, const struct search_result *result);
    void *context;
};

/* False, and nothing is taken over, if memory is short. */
MUST_CHECK bool search_start(struct sources *sources, const struct search_options *options);

/* Ends every search, without calling its `done`. The sources must have been stopped. */
void searches_cancel(struct sources *sources);

/* Whether no other file could give more names. */
bool index_is_complete(const struct cached_index *cached);

/* Makes the counters of a processor's files appear, at 0. */
void search_declare_metrics(const struct component *processor);

#endif
