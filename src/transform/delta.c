#include "transform/delta.h"

#include "base/hash.h"
#include "base/index_set.h"
#include "base/number.h"
#include "transform/sample_key.h"

/* A restart of the process shows as a fall of the total, or of more than one tally in FALL_ONE_IN.
 * One tally alone is weak evidence. */
enum { FALL_ONE_IN = 10 };

struct entry {
    struct sample *first; /* Of the samples with this key, the one that will carry the gain. */
    int64_t earlier;
};

struct pass {
    struct profiles *profiles;
    struct arena scratch;
    struct sample_keys keys;
    VECTOR(struct tally) tallies;
    VECTOR(struct entry) entries; /* One for each tally. */
    struct index_set index;
    uint64_t sought;
};

static bool has_key(const void *sought, uint32_t index)
{
    const struct pass *pass = sought;
    return pass->tallies.at[index].key == pass->sought;
}

/* Sets `sought`, and returns its hash for the index. A stable key has no seed of its own. */
static uint64_t seek(struct pass *pass, uint64_t key)
{
    pass->sought = key;
    return hash_mix(0, key);
}

/* Moves the samples' weights into the tallies. */
static void count_profile(struct pass *pass, struct profile *profile)
{
    VECTOR_FOR_EACH (sample, profile->samples) {
        int64_t weight = sample_weight(sample);

        sample->values = (struct amounts){0};
        sample->timestamps = (struct timestamps){0};
        if (weight == 0 || !VECTOR_RESERVE(&pass->scratch, &pass->tallies, 1U) ||
            !VECTOR_RESERVE(&pass->scratch, &pass->entries, 1U)) {
            continue;
        }
        uint64_t hash = seek(pass, sample_key(&pass->keys, profile, sample));
        uint32_t at = index_set_intern(&pass->index, hash, has_key, pass, pass->tallies.len);
        if (at == pass->tallies.len) {
            pass->tallies.at[pass->tallies.len++] =
                (struct tally){.key = pass->sought, .weight = weight};
            pass->entries.at[pass->entries.len++] = (struct entry){.first = sample};
        } else {
            pass->tallies.at[at].weight = saturating_add(pass->tallies.at[at].weight, weight);
        }
    }
}

/* Gives each entry its earlier weight, and says whether the counts fell. */
static bool compare(struct pass *pass, const struct baseline *before)
{
    __int128 growth = 0;
    uint64_t fallen = 0;

    VECTOR_FOR_EACH (tally, pass->tallies) {
        tally->weight = MAX(tally->weight, 0);
        growth += tally->weight;
    }
    VECTOR_FOR_EACH (old, *before) {
        uint32_t at = index_set_find(&pass->index, seek(pass, old->key), has_key, pass);
        bool found = at < pass->tallies.len;
        if (found) {
            pass->entries.at[at].earlier = old->weight;
        }
        fallen += !found || pass->tallies.at[at].weight < old->weight;
        growth -= old->weight;
    }
    return growth < 0 || fallen * FALL_ONE_IN > before->len;
}

static void assign_gains(struct pass *pass, bool fell)
{
    int64_t *gains = ARENA_ARRAY(pass->profiles->arena, int64_t, pass->tallies.len);

    for (uint32_t i = 0; gains != NULL && i < pass->tallies.len; i++) {
        gains[i] = pass->tallies.at[i].weight - (fell ? 0 : pass->entries.at[i].earlier);
        if (gains[i] > 0) {
            pass->entries.at[i].first->values = (struct amounts){.at = &gains[i], .len = 1};
        }
    }
}

/* A stack that one scrape lacks or counts too low keeps its earlier weight. Otherwise the next
 * scrape would bring that weight again, as a gain. */
static void keep_highest(struct pass *pass, const struct baseline *before)
{
    VECTOR_FOR_EACH (old, *before) {
        uint32_t at = index_set_find(&pass->index, seek(pass, old->key), has_key, pass);

        if (at != INDEX_NONE) {
            pass->tallies.at[at].weight = MAX(pass->tallies.at[at].weight, old->weight);
        } else {
            (void)VECTOR_APPEND(&pass->scratch, &pass->tallies, *old);
        }
    }
}

static void finish_profile(struct profile *profile, uint64_t from, uint64_t until)
{
    KEEP_IF(sample, profile->samples, sample->values.len > 0);
    profile->time = from != 0 ? MIN(from, until) : until;
    profile->duration = until - profile->time;
}

static void subtract(struct pass *pass, struct subtraction *subtraction)
{
    const struct profiles *profiles = pass->profiles;
    const struct baseline *before = &subtraction->before;
    uint64_t now = subtraction->now;
    VECTOR(struct profile *) chosen = {0};

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (subtraction->is_cumulative(profiles_string(profiles, at.profile->sample_type.type)) &&
            VECTOR_APPEND(&pass->scratch, &chosen, at.profile)) {
            count_profile(pass, at.profile);
            now = at.profile->time != 0 ? at.profile->time : now;
        }
    }
    bool says_nothing = chosen.len == 0 || (pass->tallies.len == 0 && before->len > 0);

    subtraction->fell = !says_nothing && compare(pass, before) && !subtraction->is_same_source;
    if (before->time != 0) {
        assign_gains(pass, subtraction->fell);
    }
    VECTOR_FOR_EACH (profile, chosen) {
        finish_profile(*profile, before->time, now);
    }
    if (says_nothing) {
        subtraction->after = before->len > 0 ? *before : (struct baseline){0};
        return;
    }
    if (!subtraction->fell) {
        keep_highest(pass, before);
    }
    subtraction->after =
        (struct baseline){.at = arena_duplicate(subtraction->arena, pass->tallies.at,
                                                pass->tallies.len * sizeof *pass->tallies.at),
                          .len = pass->tallies.len,
                          .time = now};
}

enum status profiles_subtract(struct profiles *profiles, struct subtraction *subtraction,
                              struct error *err)
{
    struct pass pass = {.profiles = profiles};

    subtraction->after = subtraction->before;
    subtraction->fell = false;
    arena_init_scratch(&pass.scratch, profiles->arena);
    index_set_init(&pass.index, &pass.scratch, subtraction->before.len);
    (void)VECTOR_RESERVE(&pass.scratch, &pass.tallies, subtraction->before.len);
    (void)VECTOR_RESERVE(&pass.scratch, &pass.entries, subtraction->before.len);
    if ((subtraction->has_stable_keys ? sample_keys_init_stable
                                      : sample_keys_init)(&pass.keys, profiles, &pass.scratch)) {
        subtract(&pass, subtraction);
    }
    if (profiles_end_pass(profiles, &pass.scratch, err) != STATUS_OK) {
        return err->status;
    }
    return arena_check(subtraction->arena, err);
}
