/* Adds what backends look for and producers leave out. A producer's own value is never replaced,
 * and enriching the result again changes nothing. */
#ifndef TRANSFORM_ENRICH_ENRICH_H
#define TRANSFORM_ENRICH_ENRICH_H

#include "profile/changes.h"
#include "profile/model.h"

#define ENRICH_THREAD_NAME_FALLBACK "unknown"

/* The strings are borrowed, and must outlive the model. */
struct enrich_options {
    struct slice thread_name_fallback; /* Empty leaves a nameless thread so. */
    struct slice service_name;         /* For resources that have none; may be empty. */
    uint64_t now;                      /* The time of arrival. */
    struct shared_map *thread_cache; /* transform/enrich/thread_cache.h; NULL remembers nothing. */
};

/* What a plain `enrich: {}` does, without a cache. */
static inline struct enrich_options enrich_defaults(uint64_t now)
{
    return (struct enrich_options){.thread_name_fallback = SLICE(ENRICH_THREAD_NAME_FALLBACK),
                                   .now = now};
}

/* Takes a valid model and keeps it valid, but may leave duplicate and unused entries. Each kind of
 * addition is counted under its attribute key. It fails only on memory. */
MUST_CHECK enum status profiles_enrich(struct profiles *profiles,
                                       const struct enrich_options *options,
                                       struct changes *changes, struct error *err);

#endif
