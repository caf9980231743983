/* The benchmark's backend. It takes everything, and keeps one copy of each distinct body with the
 * number of times that it came, so that all weight can be checked afterwards at no cost now. */
#ifndef BENCH_SINK_H
#define BENCH_SINK_H

#include "base/map.h"
#include "net/server/server.h"

struct sink {
    struct server_binding binding;
    struct map bodies;
    int64_t last_arrival;
    uint64_t requests, bytes;
};

MUST_CHECK enum status sink_open(struct sink *sink, struct event_base *loop, const char *address,
                                 struct error *err);

/* Writes each body, as it came, to FOLDER/NUMBER.COUNT.ENCODING. */
MUST_CHECK enum status sink_save(struct sink *sink, const char *folder, struct error *err);

#endif
