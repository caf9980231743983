#include "receiver/files/heap/allocations.h"

#include <stdlib.h>

#include "pipeline/report.h"
#include "profile/compact/compact.h"

enum {
    DISAGREE_ONE_IN = 10,
    ROUNDING = 1, /* The scaling of jemalloc's samples carries fractions from stack to stack. */
    ANY_TIME = 1, /* profiles_subtract() takes 0 to mean that nothing is known. */
};

static const struct change_kind subtracted = {
    .class = CHANGE_REMOVED,
    .name = "earlier_allocations",
    .sentence = "heap dumps lost the allocations that were sent with an earlier dump"};

static bool is_space(struct slice type)
{
    return slice_is(type, "alloc_space");
}

static bool is_objects(struct slice type)
{
    return slice_is(type, "alloc_objects");
}

static bool is_allocation(struct slice type)
{
    return is_space(type) || is_objects(type);
}

static struct slice type_of(const struct profiles *profiles, const struct profile *profile)
{
    return profiles_string(profiles, profile->sample_type.type);
}

/* A difference has a duration, and a recording of allocations knows nothing of what is in use. */
static bool counts_from_start(const struct profiles *profiles)
{
    bool has_level = false;

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (at.profile->duration != 0) {
            return false;
        }
        has_level |= slice_is(type_of(profiles, at.profile), "inuse_space");
    }
    return has_level;
}

static int by_key(const void *a, const void *b)
{
    const struct tally *left = a;
    const struct tally *right = b;

    return COMPARE(left->key, right->key);
}

static enum status count_type(struct profiles *profiles, cumulative_test *is_type,
                              struct arena *arena, struct tallies *tallies, struct error *err)
{
    struct subtraction from_nothing = {
        .is_cumulative = is_type, .now = ANY_TIME, .arena = arena, .has_stable_keys = true};

    if (profiles_subtract(profiles, &from_nothing, err) != STATUS_OK) {
        return err->status;
    }
    *tallies = (struct tallies){.at = from_nothing.after.at, .len = from_nothing.after.len};
    if (tallies->len > 0) {
        qsort((struct tally *)tallies->at, tallies->len, sizeof *tallies->at, by_key);
    }
    return STATUS_OK;
}

enum status allocations_count(struct profiles *profiles, struct arena *arena,
                              struct allocations *counted, struct error *err)
{
    if (!counts_from_start(profiles)) {
        return STATUS_OK;
    }
    return count_type(profiles, is_space, arena, &counted->space, err) == STATUS_OK
               ? count_type(profiles, is_objects, arena, &counted->objects, err)
               : err->status;
}

static bool has_grown(struct tallies earlier, struct tallies later, bool is_lenient)
{
    __int128 growth = 0;
    uint32_t fallen = 0;

    VECTOR_FOR_EACH (tally, later) {
        growth += tally->weight;
    }
    VECTOR_FOR_EACH (old, earlier) {
        const struct tally *now = bsearch(old, later.at, later.len, sizeof *old, by_key);

        fallen += now == NULL || (__int128)now->weight + ROUNDING < old->weight;
        growth -= (__int128)old->weight - ROUNDING;
    }
    return growth >= 0 && fallen <= (is_lenient ? earlier.len / DISAGREE_ONE_IN : 0);
}

/* Only bytes are compared, since an estimate of objects falls when a stack's mean size grows. */
bool allocations_are_related(const struct allocations *sent, const struct allocations *dump,
                             bool has_other_evidence)
{
    /* A new process numbers its dumps from the start, and may well allocate as the last one did. */
    if (dump->serial != 0 && dump->serial <= sent->serial && dump->order > sent->order) {
        return false;
    }
    return has_grown(sent->space, dump->space, has_other_evidence) ||
           (dump->order <= sent->order && has_grown(dump->space, sent->space, has_other_evidence));
}

static struct tallies merge(struct tallies a, struct tallies b, struct arena *arena)
{
    struct tally *merged = ARENA_ARRAY(arena, struct tally, (size_t)a.len + b.len);
    uint32_t len = 0;

    for (uint32_t i = 0, j = 0; merged != NULL && (i < a.len || j < b.len);) {
        bool takes_a = j == b.len || (i < a.len && a.at[i].key < b.at[j].key);
        struct tally next = takes_a ? a.at[i++] : b.at[j++];

        if (len > 0 && merged[len - 1].key == next.key) {
            merged[len - 1].weight = MAX(merged[len - 1].weight, next.weight);
        } else {
            merged[len++] = next;
        }
    }
    return (struct tallies){.at = merged, .len = len};
}

struct allocations allocations_merge(const struct allocations *a, const struct allocations *b,
                                     struct arena *arena)
{
    return (struct allocations){.space = merge(a->space, b->space, arena),
                                .objects = merge(a->objects, b->objects, arena),
                                .order = MAX(a->order, b->order),
                                .serial = MAX(a->serial, b->serial)};
}

struct baseline allocations_baseline(const struct allocations *sent, struct arena *arena)
{
    struct tallies both = merge(sent->space, sent->objects, arena);

    return (struct baseline){.at = both.at, .len = both.len, .time = ANY_TIME};
}

/* The gains keep the dump's time. That of the dump before is taken by its own allocations, and may
 * be older than a backend accepts. */
enum status allocations_subtract(struct profiles *profiles, struct baseline sent, struct error *err)
{
    uint64_t time = profiles_time_range(profiles).end;
    struct changes changes = {0};
    struct subtraction subtraction = {.is_cumulative = is_allocation,
                                      .before = sent,
                                      .now = ANY_TIME,
                                      .arena = profiles->arena,
                                      .has_stable_keys = true,
                                      .is_same_source = true};

    subtraction.before.time = MAX(time, ANY_TIME);
    if (profiles_subtract(profiles, &subtraction, err) != STATUS_OK) {
        return err->status;
    }
    VECTOR_FOR_EACH (resource, profiles->resources) {
        VECTOR_FOR_EACH (scope, resource->scopes) {
            KEEP_IF(profile, scope->profiles,
                    profile->samples.len > 0 || !is_allocation(type_of(profiles, profile)));
        }
    }
    changes_add(&changes, &subtracted, 1);
    report_changes(NULL, &changes);
    return profiles_compact(profiles, err);
}
