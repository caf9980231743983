/* Series are only ever added, and each is complete before it is published, so that readers need
 * no lock. */
#include "telemetry/metrics.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/utf8.h"
#include "telemetry/target_health.h"

enum { BUCKET_COUNT = 4096, MAX_FAMILIES = 128 };

struct metric {
    _Atomic int64_t value;
    atomic_bool hidden;
    const struct metric_family *family;
    uint64_t hash;
    struct metric *next_in_bucket;
    struct metric *_Atomic next_in_family;
    const char *values[METRIC_MAX_LABELS]; /* They follow the struct. */
};

struct family_state {
    const struct metric_family *family;
    struct metric *_Atomic first;
    struct metric *last;
    size_t count;
    struct metric overflow;
    atomic_bool overflowed;
};

struct series_key {
    const struct metric_family *family;
    struct slice values[METRIC_MAX_LABELS];
    uint64_t hash;
};

static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;
static struct metric *_Atomic buckets[BUCKET_COUNT];
static struct family_state families[MAX_FAMILIES];
static atomic_size_t family_count;

/* Repairing the text could give different values one spelling, and a scrape two equal series. */
struct slice metric_label_value(struct slice text)
{
    text = utf8_head(text, METRIC_MAX_VALUE);
    return utf8_valid(text) ? text : SLICE(UTF8_REPLACEMENT);
}

static struct series_key key_of(const struct metric_family *family, const char *const values[])
{
    struct series_key key = {.family = family, .hash = hash_mix(0, (uintptr_t)family)};

    for (size_t i = 0; i < METRIC_MAX_LABELS && family->labels[i] != NULL; i++) {
        key.values[i] = metric_label_value(slice_from_string(values[i]));
        key.hash = hash_mix(key.hash, hash_bytes(key.values[i]));
    }
    return key;
}

static bool has_key(const struct metric *metric, const struct series_key *key)
{
    bool same = metric->hash == key->hash && metric->family == key->family;

    for (size_t i = 0; same && i < METRIC_MAX_LABELS; i++) {
        same = slice_is(key->values[i], metric->values[i]);
    }
    return same;
}

static struct metric *find_series(const struct series_key *key)
{
    struct metric *metric = buckets[key->hash % BUCKET_COUNT];

    while (metric != NULL && !has_key(metric, key)) {
        metric = metric->next_in_bucket;
    }
    return metric;
}

static struct family_state *state_of(const struct metric_family *family)
{
    for (size_t i = 0; i < family_count; i++) {
        if (families[i].family == family) {
            return &families[i];
        }
    }
    if (family_count == MAX_FAMILIES) {
        return NULL;
    }
    families[family_count].family = family;
    return &families[family_count++];
}

static struct metric *series_new(const struct series_key *key)
{
    size_t size = sizeof(struct metric);

    for (size_t i = 0; i < METRIC_MAX_LABELS; i++) {
        size += key->values[i].len + 1;
    }
    struct metric *metric = calloc(1, size);

    if (metric == NULL) {
        return NULL;
    }
    char *text = (char *)(metric + 1);

    metric->family = key->family;
    metric->hash = key->hash;
    for (size_t i = 0; i < METRIC_MAX_LABELS; i++) {
        slice_to_string(key->values[i], text, key->values[i].len + 1);
        metric->values[i] = text;
        text += key->values[i].len + 1;
    }
    return metric;
}

static struct metric *add_series(const struct series_key *key)
{
    static struct metric unreported;
    struct family_state *state = state_of(key->family);

    if (state == NULL) {
        return &unreported;
    }
    struct metric *metric = state->count < METRIC_MAX_SERIES ? series_new(key) : NULL;

    if (metric == NULL) {
        state->overflowed = true;
        return &state->overflow;
    }
    metric->next_in_bucket = buckets[key->hash % BUCKET_COUNT];
    buckets[key->hash % BUCKET_COUNT] = metric;
    *(state->last != NULL ? &state->last->next_in_family : &state->first) = metric;
    state->last = metric;
    state->count++;
    return metric;
}

struct metric *metric_series(const struct metric_family *family, const char *const values[])
{
    struct series_key key = key_of(family, values);
    struct metric *metric = find_series(&key);

    if (UNLIKELY(metric == NULL)) {
        pthread_mutex_lock(&adding);
        metric = find_series(&key);
        metric = metric != NULL ? metric : add_series(&key);
        pthread_mutex_unlock(&adding);
    }
    return metric;
}

void metric_add(struct metric *metric, int64_t amount)
{
    atomic_fetch_add_explicit(&metric->value, amount, memory_order_relaxed);
}

void metric_set(struct metric *metric, int64_t value)
{
    atomic_store_explicit(&metric->value, value, memory_order_relaxed);
    atomic_store_explicit(&metric->hidden, false, memory_order_relaxed);
}

void metric_hide(struct metric *metric)
{
    atomic_store_explicit(&metric->hidden, true, memory_order_relaxed);
}

void metric_family_clear(const struct metric_family *family)
{
    for (size_t i = 0; i < family_count; i++) {
        struct metric *first = families[i].family == family ? families[i].first : NULL;

        for (struct metric *at = first; at != NULL; at = at->next_in_family) {
            metric_set(at, 0);
            metric_hide(at);
        }
    }
}

int64_t metric_value(const struct metric *metric)
{
    return atomic_load_explicit(&metric->value, memory_order_relaxed);
}

void metrics_visit(metric_visitor *visit, void *context)
{
    for (size_t i = 0; i < family_count; i++) {
        const struct family_state *state = &families[i];

        for (const struct metric *at = state->first; at != NULL; at = at->next_in_family) {
            if (!at->hidden) {
                visit(context, &(struct metric_reading){.family = state->family,
                                                        .values = at->values,
                                                        .value = metric_value(at)});
            }
        }
        if (state->overflowed) {
            visit(context, &(struct metric_reading){.family = state->family,
                                                    .value = metric_value(&state->overflow)});
        }
    }
    target_health_visit_metrics(visit, context);
}
