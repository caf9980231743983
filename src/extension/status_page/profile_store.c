#include "extension/status_page/profile_store.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"
#include "os/lock.h"
#include "telemetry/clock.h"
#include "transform/levels.h"

/* How much larger JSON is than protobuf, roughly. An underestimate is charged after encoding. */
enum { JSON_TO_PROTOBUF = 4 };

/* One service's part of what is kept. */
struct share {
    size_t bytes;
    int64_t turn; /* From when it is within its share of the rate again. */
};

static uint64_t next_moment(struct profile_store *store)
{
    uint64_t now = clock_wall() / (MILLISECOND / 1000);

    return store->moment = MAX(store->moment + 1, now);
}

void profile_store_init(struct profile_store *store, struct memory_budget *budget, size_t max_bytes,
                        int64_t max_age)
{
    *store =
        (struct profile_store){.max_bytes = max_bytes, .max_age = max_age, .credit = STORE_BURST};
    account_open(&store->account, budget, ACCOUNT_BODY);
    pthread_mutex_init(&store->lock, NULL);
    list_init(&store->kept);
    list_init(&store->retired);
    store->first_moment = store->complete_since = next_moment(store);
    /* With room for each request, the map never evicts a share that is in use. */
    map_init(&store->shares, sizeof(struct share), max_bytes / STORE_MIN_SIZE + 1, NULL);
}

static size_t counted_size(size_t size)
{
    return MAX(size, STORE_MIN_SIZE);
}

static size_t current_cap(const struct profile_store *store)
{
    size_t part = budget_usage(store->account.budget).limit / STORE_BUDGET_FRACTION;
    return MIN(store->max_bytes, part);
}

void stored_profile_unref(struct stored_profile *kept)
{
    if (atomic_fetch_sub(&kept->references, 1) == 1) {
        buffer_deinit(&kept->bytes);
        free(kept);
    }
}

static void forget_retired(struct profile_store *store, int64_t now, size_t cap)
{
    LIST_FOR_EACH (member, &store->retired) {
        struct stored_profile *retired = CONTAINER_OF(member, struct stored_profile, link);

        if (retired->expiry > now && store->retired_bytes <= cap) {
            return;
        }
        list_pop(&store->retired);
        store->complete_since = retired->retired;
        store->retired_bytes -= counted_size(retired->bytes.len);
        stored_profile_unref(retired);
    }
}

static void drop(struct profile_store *store, struct stored_profile *kept, int64_t now)
{
    size_t size = counted_size(kept->bytes.len);

    list_remove(&kept->link);
    store->count--;
    store->bytes -= size;
    kept->share->bytes -= size;
    if (kept->share->bytes == 0) {
        map_remove(&store->shares, kept->share);
    }
    if (!kept->was_taken) {
        stored_profile_unref(kept);
        return;
    }
    kept->retired = next_moment(store);
    kept->expiry = saturating_add(now, MIN(STORE_RETIRED_FOR, store->max_age));
    list_append(&store->retired, &kept->link);
    store->retired_bytes += size;
}

static void expire(struct profile_store *store, int64_t now, size_t cap)
{
    LIST_FOR_EACH (member, &store->kept) {
        struct stored_profile *kept = CONTAINER_OF(member, struct stored_profile, link);

        if (kept->expiry > now) {
            break;
        }
        drop(store, kept, kept->expiry);
    }
    forget_retired(store, now, cap);
}

void profile_store_deinit(struct profile_store *store)
{
    expire(store, INT64_MAX, 0);
    map_deinit(&store->shares);
    pthread_mutex_destroy(&store->lock);
    account_close(&store->account);
}

/* The oldest request of the service that would have the most, once `size` is added to `growing`. */
static struct stored_profile *most_expendable(struct profile_store *store,
                                              const struct share *growing, size_t size)
{
    struct stored_profile *choice = NULL;
    size_t most = 0;

    LIST_FOR_EACH (member, &store->kept) {
        struct stored_profile *kept = CONTAINER_OF(member, struct stored_profile, link);
        size_t bytes = kept->share->bytes + (kept->share == growing ? size : 0);

        if (bytes > most) {
            most = bytes;
            choice = kept;
        }
    }
    return choice;
}

static bool admit(struct profile_store *store, struct slice service, size_t size, size_t cap,
                  int64_t now)
{
    SCOPED_LOCK(&store->lock);
    const struct share *share = map_get(&store->shares, service);

    if (now > store->credited_at) {
        double earned = (double)(now - store->credited_at) / SECOND * STORE_RATE;
        store->credit = MIN(store->credit + earned, (double)STORE_BURST);
        store->credited_at = now;
    }
    bool has_turn = share == NULL || now >= share->turn;
    bool admitted = size <= cap && store->credit > (has_turn ? 0 : (double)STORE_BURST / 2);

    store->credit -= admitted ? (double)size : 0;
    store->too_large += size > cap;
    store->passed_over += size <= cap && !admitted;
    return admitted;
}

/* With the lock held. The request is no larger than `cap`. */
static enum status insert(struct profile_store *store, struct stored_profile *kept,
                          struct slice service, size_t cap, int64_t now)
{
    size_t size = counted_size(kept->bytes.len);

    expire(store, now, cap);
    while (store->count > 0 && store->bytes + size > cap) {
        drop(store, most_expendable(store, map_get(&store->shares, service), size), now);
    }
    forget_retired(store, now, cap);
    kept->share = map_put(&store->shares, service);
    if (kept->share == NULL) {
        return STATUS_NO_MEMORY;
    }
    kept->share->bytes += size;
    kept->share->turn = now + (int64_t)((double)(size * store->shares.count) / STORE_RATE * SECOND);
    kept->expiry = saturating_add(now, store->max_age);
    kept->added = next_moment(store);
    kept->retired = UINT64_MAX;
    list_append(&store->kept, &kept->link);
    store->count++;
    store->bytes += size;
    store->added++;
    return STATUS_OK;
}

/* The encoder gets an arena of ours, so that its failure cannot become the request's. */
static enum status encode(const struct profiles *profiles, struct buffer *out)
{
    struct profiles borrowed = *profiles;
    struct changes changes = {0};
    struct arena arena;
    struct error err;

    arena_init(&arena, SIZE_MAX, out->meter);
    borrowed.arena = &arena;
    enum status status = profiles_encode(
        &borrowed, &(struct encode_options){.format = &protobuf_format}, out, &changes, &err);
    arena_deinit(&arena);
    buffer_shrink(out);
    return status;
}

void profile_store_offer(struct profile_store *store, const struct request *request,
                         const struct observation *seen, const struct profiles *profiles,
                         int64_t now)
{
    struct slice service =
        seen->has_several_services ? request->sender.host : observation_service(seen);
    bool is_json = request->decoding.format == &json_format;
    /* The first part is charged for the whole request. */
    size_t size = seen->parts == 1 ? seen->size : 0;
    size_t expected = counted_size(size / (is_json ? JSON_TO_PROTOBUF : 1));
    size_t cap = current_cap(store);

    if (cap == 0 || !admit(store, service, expected, cap, now)) {
        return;
    }
    struct stored_profile *kept = calloc(1, sizeof *kept);

    if (kept == NULL) {
        return;
    }
    kept->arrival = request->arrival;
    kept->has_levels = profiles_have_levels(profiles);
    kept->sender = hash_bytes(sender_place(&request->sender));
    atomic_init(&kept->references, 1);
    buffer_init(&kept->bytes, cap, &store->account.meter);
    enum status status = encode(profiles, &kept->bytes);

    pthread_mutex_lock(&store->lock);
    store->credit -= (double)(MAX(kept->bytes.len, expected) - expected);
    if (status == STATUS_OK) {
        status = insert(store, kept, service, cap, now);
    }
    store->too_large += status == STATUS_TOO_LARGE;
    store->passed_over += status != STATUS_OK && status != STATUS_TOO_LARGE;
    pthread_mutex_unlock(&store->lock);
    if (status != STATUS_OK) {
        stored_profile_unref(kept);
    }
}

void profile_store_retract(struct profile_store *store, const struct request *request)
{
    SCOPED_LOCK(&store->lock);
    LIST_FOR_EACH (member, &store->kept) {
        struct stored_profile *kept = CONTAINER_OF(member, struct stored_profile, link);

        if (kept->arrival == request->arrival) {
            drop(store, kept, clock_steady());
        }
    }
}

static void take_from(struct list *from, uint64_t moment, struct stored_list *list)
{
    LIST_FOR_EACH (member, from) {
        struct stored_profile *kept = CONTAINER_OF(member, struct stored_profile, link);

        if (kept->added <= moment && moment < kept->retired && list->len < list->cap) {
            atomic_fetch_add(&kept->references, 1);
            kept->was_taken = true;
            list->at[list->len++] = kept;
        }
    }
}

static int compare_arrivals(const void *left, const void *right)
{
    const struct stored_profile *a = *(struct stored_profile *const *)left;
    const struct stored_profile *b = *(struct stored_profile *const *)right;

    return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

struct stored_list profile_store_take(struct profile_store *store, int64_t now, uint64_t *moment,
                                      struct arena *arena)
{
    size_t cap = current_cap(store);
    struct stored_list list = {0};

    /* Before the lock: a worker's allocation may wait for others, who may want the lock. */
    if (!VECTOR_RESERVE(arena, &list, store->max_bytes / STORE_MIN_SIZE + 1)) {
        return list;
    }
    pthread_mutex_lock(&store->lock);
    expire(store, now, cap);
    *moment = *moment != 0 ? *moment : next_moment(store);
    take_from(&store->retired, *moment, &list);
    take_from(&store->kept, *moment, &list);
    pthread_mutex_unlock(&store->lock);
    qsort(list.at, list.len, sizeof(struct stored_profile *), compare_arrivals);
    return list;
}

void profile_store_write(struct profile_store *store, int64_t now, struct json_writer *out)
{
    size_t cap = current_cap(store);

    json_put_open(out, "recent", '{');
    json_put_count(out, "max_bytes", cap);
    json_put_count(out, "first_moment", store->first_moment);
    pthread_mutex_lock(&store->lock);
    expire(store, now, cap);
    json_put_count(out, "complete_since", store->complete_since);
    json_put_count(out, "bytes", store->bytes);
    json_put_count(out, "requests", store->count);
    json_put_count(out, "added", store->added);
    json_put_count(out, "passed_over", store->passed_over);
    json_put_count(out, "too_large", store->too_large);
    pthread_mutex_unlock(&store->lock);
    json_put_close(out, '}');
}
