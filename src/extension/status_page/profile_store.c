#include "extension/status_page/profile_store.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/number.h"
#include "transform/levels.h"

/* How much larger JSON is than protobuf, roughly. An underestimate is charged after encoding. */
enum { JSON_TO_PROTOBUF = 4 };

/* One service's part of what is kept. */
struct share {
    size_t bytes;
    int64_t turn; /* From when it is within its share of the rate again. */
};

void profile_store_init(struct profile_store *store, struct memory_budget *budget, size_t max_bytes,
                        int64_t max_age)
{
    *store =
        (struct profile_store){.max_bytes = max_bytes, .max_age = max_age, .credit = STORE_BURST};
    account_open(&store->account, budget, ACCOUNT_BODY);
    pthread_mutex_init(&store->lock, NULL);
    list_init(&store->kept);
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

static void drop(struct profile_store *store, struct stored_profile *kept)
{
    size_t size = counted_size(kept->bytes.len);

    list_remove(&kept->link);
    store->count--;
    store->bytes -= size;
    kept->share->bytes -= size;
    if (kept->share->bytes == 0) {
        map_remove(&store->shares, kept->share);
    }
    stored_profile_unref(kept);
}

static void expire(struct profile_store *store, int64_t now)
{
    LIST_FOR_EACH (member, &store->kept) {
        struct stored_profile *kept = CONTAINER_OF(member, struct stored_profile, link);

        if (kept->expiry > now) {
            return;
        }
        drop(store, kept);
    }
}

void profile_store_deinit(struct profile_store *store)
{
    expire(store, INT64_MAX);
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
    pthread_mutex_lock(&store->lock);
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
    pthread_mutex_unlock(&store->lock);
    return admitted;
}

/* With the lock held. The request is no larger than `cap`. */
static enum status insert(struct profile_store *store, struct stored_profile *kept,
                          struct slice service, size_t cap, int64_t now)
{
    size_t size = counted_size(kept->bytes.len);

    expire(store, now);
    while (store->count > 0 && store->bytes + size > cap) {
        drop(store, most_expendable(store, map_get(&store->shares, service), size));
    }
    kept->share = map_put(&store->shares, service);
    if (kept->share == NULL) {
        return STATUS_NO_MEMORY;
    }
    kept->share->bytes += size;
    kept->share->turn = now + (int64_t)((double)(size * store->shares.count) / STORE_RATE * SECOND);
    kept->expiry = saturating_add(now, store->max_age);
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

/* Only the address of a peer that pushes says where a process runs. A watched file's "host" is its
 * path. */
static uint64_t sender_hash(const struct sender *sender)
{
    bool is_peer = strcmp(sender->transport, "grpc") == 0 || strcmp(sender->transport, "http") == 0;

    return is_peer ? hash_bytes(sender->host) : 0;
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
    kept->sender = sender_hash(&request->sender);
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
    pthread_mutex_lock(&store->lock);
    LIST_FOR_EACH (member, &store->kept) {
        struct stored_profile *kept = CONTAINER_OF(member, struct stored_profile, link);

        if (kept->arrival == request->arrival) {
            drop(store, kept);
        }
    }
    pthread_mutex_unlock(&store->lock);
}

struct stored_list profile_store_take(struct profile_store *store, int64_t now, struct arena *arena)
{
    struct stored_list list = {0};

    /* Before the lock: a worker's allocation may wait for others, who may want the lock. */
    if (!VECTOR_RESERVE(arena, &list, store->max_bytes / STORE_MIN_SIZE)) {
        return list;
    }
    pthread_mutex_lock(&store->lock);
    expire(store, now);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): what expire() frees has left the list. */
    LIST_FOR_EACH (member, &store->kept) {
        struct stored_profile *kept = CONTAINER_OF(member, struct stored_profile, link);

        if (list.len < list.cap) {
            atomic_fetch_add(&kept->references, 1);
            list.at[list.len++] = kept;
        }
    }
    pthread_mutex_unlock(&store->lock);
    return list;
}

void profile_store_write(struct profile_store *store, int64_t now, struct json_writer *out)
{
    json_put_open(out, "recent", '{');
    json_put_count(out, "max_bytes", current_cap(store));
    pthread_mutex_lock(&store->lock);
    expire(store, now);
    json_put_count(out, "bytes", store->bytes);
    json_put_count(out, "requests", store->count);
    json_put_count(out, "added", store->added);
    json_put_count(out, "passed_over", store->passed_over);
    json_put_count(out, "too_large", store->too_large);
    pthread_mutex_unlock(&store->lock);
    json_put_close(out, '}');
}
