/* Keeps the latest requests as OTLP protobuf, under a byte cap. Any thread may call.
 *
 * Encoding costs CPU, so it is limited to STORE_BURST at once and STORE_RATE after that. Half of
 * the burst is reserved for services that stay within an equal share of the rate, so that a busy
 * service cannot crowd out a quiet one.
 *
 * Each change happens at a moment: a count of microseconds since 1970 that never repeats. What was
 * once taken is retired when it has to go, and stays a while longer under a second cap of the same
 * size, so that a viewer can download the graph of an earlier moment. */
#ifndef EXTENSION_STATUS_PAGE_PROFILE_STORE_H
#define EXTENSION_STATUS_PAGE_PROFILE_STORE_H

#include <stdatomic.h>

#include "base/json_write.h"
#include "base/map.h"
#include "component/memory_budget.h"
#include "pipeline/observer.h"

#define STORE_BURST (16 * MIB)
#define STORE_RATE MIB            /* In a second. */
#define STORE_MIN_SIZE (16 * KIB) /* A smaller request counts as this. */
#define STORE_RETIRED_FOR (600 * SECOND)
enum { STORE_BUDGET_FRACTION = 16 }; /* The cap is at most this part of the memory budget. */

/* Whoever holds a reference may read the first four fields. */
struct stored_profile {
    struct buffer bytes;
    uint64_t arrival; /* By clock_wall(). The parts of one request have the same. */
    bool has_levels;
    uint64_t sender;         /* For levels_note(). */
    int64_t expiry;          /* By clock_steady(). */
    uint64_t added, retired; /* Moments. */
    bool was_taken;
    atomic_uint references;
    struct share *share;
    struct list link;
};

struct stored_list {
    VECTOR(struct stored_profile *);
};

struct profile_store {
    size_t max_bytes;
    int64_t max_age;
    struct account account;
    pthread_mutex_t lock; /* For the rest. */
    struct list kept;     /* Oldest first. */
    struct map shares;    /* By service, for those that have something kept. */
    struct list retired;  /* In the order of their retirement. */
    size_t count, bytes, retired_bytes;
    uint64_t first_moment, moment;
    uint64_t complete_since; /* Of an earlier moment, something that was taken is gone. */
    double credit;           /* Bytes that may be encoded. One large request can leave a debt. */
    int64_t credited_at;
    uint64_t added, passed_over, too_large;
};

/* It must not be moved afterwards, and must outlive what profile_store_take() gave. */
void profile_store_init(struct profile_store *store, struct memory_budget *budget, size_t max_bytes,
                        int64_t max_age);
void profile_store_deinit(struct profile_store *store);

/* Keeps a part of a request, or counts why not. `now` is by clock_steady(). */
void profile_store_offer(struct profile_store *store, const struct request *request,
                         const struct observation *seen, const struct profiles *profiles,
                         int64_t now);

/* Forgets all parts of the request. */
void profile_store_retract(struct profile_store *store, const struct request *request);

/* A reference to each request that was kept at `*moment` and is still there, in the order of
 * arrival. If `arena` fails, to none. A moment of 0 is replaced with the present one. */
struct stored_list profile_store_take(struct profile_store *store, int64_t now, uint64_t *moment,
                                      struct arena *arena);
void stored_profile_unref(struct stored_profile *kept);

/* Writes the member "recent". */
void profile_store_write(struct profile_store *store, int64_t now, struct json_writer *out);

#endif
