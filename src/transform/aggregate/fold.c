#include "transform/aggregate/fold.h"

#include <math.h>

#include "base/index_set.h"
#include "base/number.h"
#include "profile/compact/compact.h"
#include "profile/identity.h"
#include "transform/prune.h"

static const struct change_kind folded = {
    .class = CHANGE_REMOVED,
    .name = "aggregate_pruned",
    .sentence = "samples had a call path below min_share, which was folded into its caller"};

/* A sample on its way from the root to its leaf. */
struct walk {
    struct sample *sample;
    struct stack rest;
    uint32_t location, calls_left; /* The frame at hand, and its inlined calls that are to come. */
    uint32_t path;                 /* In the layer that it has reached. */
};

struct path {
    uint32_t caller; /* In the layer before. */
    uint64_t name;
    double weight; /* Of the samples' magnitudes, as those of a difference may be negative. */
};

/* The paths of one depth. A whole call tree can take many times the memory of its stacks, so only
 * one layer of it exists at a time. */
struct layer {
    struct arena arena;
    VECTOR(struct path) paths;
    struct index_set by_call;
};

/* The work on one Profile. */
struct folding {
    struct profiles *profiles;
    double min_share;
    uint32_t marker;  /* The location of FOLDED_FRAME; 0 until it is needed. */
    uint64_t samples; /* That were cut. */
    struct arena scratch;
    VECTOR(struct walk) walks; /* Those that have neither ended nor been cut. */
    struct index_list frames;
    double total;
};

/* Numbers the name of a location's call, where 0 is the innermost. Without a name, the location or
 * the function stands for itself. */
static uint64_t call_name(const struct dictionary *tables, uint32_t location, uint32_t call)
{
    struct lines lines = tables->locations.at[location].lines;

    if (lines.len == 0) {
        return UINT64_C(1) << 32 | location;
    }
    uint32_t name = tables->functions.at[lines.at[call].function].name;

    return name != 0 ? name : UINT64_C(2) << 32 | lines.at[call].function;
}

static double magnitude(const struct sample *sample)
{
    return fabs((double)sample_weight(sample));
}

/* Compares with the path after the last, which find_path() has filled in. */
static bool same_call(const void *sought, uint32_t index)
{
    const struct layer *layer = sought;
    const struct path *candidate = &layer->paths.at[layer->paths.len];

    return layer->paths.at[index].caller == candidate->caller &&
           layer->paths.at[index].name == candidate->name;
}

/* The layer must have room for one more. */
static uint32_t find_path(struct layer *layer, uint32_t caller, uint64_t name)
{
    layer->paths.at[layer->paths.len] = (struct path){.caller = caller, .name = name};
    uint32_t found = index_set_intern(&layer->by_call, hash_mix(hash_mix(0, caller), name),
                                      same_call, layer, layer->paths.len);

    layer->paths.len += found == layer->paths.len;
    return found;
}

/* False if the stack has ended, or memory is short. */
static bool enter_layer(struct layer *layer, const struct dictionary *tables, struct walk *walk)
{
    if (walk->calls_left == 0) {
        if (!stack_take_root(&walk->rest, &walk->location)) {
            return false;
        }
        walk->calls_left = MAX(tables->locations.at[walk->location].lines.len, 1);
    }
    if (!VECTOR_RESERVE(&layer->arena, &layer->paths, 1U)) {
        return false;
    }
    walk->path =
        find_path(layer, walk->path, call_name(tables, walk->location, --walk->calls_left));
    layer->paths.at[walk->path].weight += magnitude(walk->sample);
    return true;
}

/* Appends a stack of the outermost `calls` of another, which has more, and then the marker. */
static uint32_t add_cut_stack(struct folding *folding, uint32_t stack, uint32_t calls)
{
    struct arena *scratch = &folding->scratch;
    struct index_list *frames = &folding->frames;
    struct profiles *profiles = folding->profiles;
    const struct dictionary *tables = &profiles->dictionary;
    uint32_t first = stack_unpack(tables->stacks.at[stack], scratch, frames).len;

    if (folding->marker == 0) {
        folding->marker = profiles_add_named_location(profiles, SLICE(FOLDED_FRAME));
    }
    if (first == 0 || !VECTOR_RESERVE(scratch, frames, 1U)) {
        return 0;
    }
    while (calls > 0) {
        struct location location = tables->locations.at[frames->at[--first]];

        if (location.lines.len > calls) {
            /* Its address belongs to an inlined call that is cut off. */
            location.address = 0;
            location.lines.at += location.lines.len - calls;
            location.lines.len = calls;
            frames->at[first] = profiles_add_location(profiles, location);
        }
        calls -= MAX(location.lines.len, 1);
    }
    uint32_t kept = frames->len - first;

    memmove(frames->at + 1, frames->at + first, kept * sizeof *frames->at);
    frames->at[0] = folding->marker;
    return profiles_add_frames(profiles, (struct indices){.at = frames->at, .len = kept + 1});
}

/* Cuts the sample's stack after `depth` calls, unless its path is heavy enough to go on. */
static bool goes_on(struct folding *folding, const struct layer *layer, const struct walk *walk,
                    uint32_t depth)
{
    if (layer->paths.at[walk->path].weight / folding->total >= folding->min_share) {
        return true;
    }
    walk->sample->stack = add_cut_stack(folding, walk->sample->stack, depth);
    folding->samples++;
    return false;
}

static void fold_layer(struct folding *folding, uint32_t depth)
{
    struct layer layer = {.by_call.arena = &layer.arena};

    arena_init_scratch(&layer.arena, &folding->scratch);
    KEEP_IF(walk, folding->walks, enter_layer(&layer, &folding->profiles->dictionary, walk));
    if (layer.arena.failure == STATUS_OK) {
        KEEP_IF(walk, folding->walks, goes_on(folding, &layer, walk, depth));
    } else {
        arena_fail(&folding->scratch, layer.arena.failure);
    }
    arena_deinit(&layer.arena);
}

static void fold_profile(struct folding *folding, struct profile *profile)
{
    if (!VECTOR_RESERVE(&folding->scratch, &folding->walks, profile->samples.len)) {
        return;
    }
    VECTOR_FOR_EACH (sample, profile->samples) {
        folding->walks.at[folding->walks.len++] = (struct walk){
            .sample = sample, .rest = folding->profiles->dictionary.stacks.at[sample->stack]};
        folding->total += magnitude(sample);
    }
    for (uint32_t depth = 0; folding->walks.len > 0 && folding->scratch.failure == STATUS_OK;
         depth++) {
        fold_layer(folding, depth);
    }
}

/* Compares with the sample after those that are kept so far. */
static bool same_sample(const void *sought, uint32_t index)
{
    const struct profile *profile = sought;

    return sample_same(&profile->samples.at[index], &profile->samples.at[profile->samples.len]);
}

static void sum_equal_samples(struct profile *profile, struct arena *arena, struct arena *scratch)
{
    uint32_t count = profile->samples.len;
    int64_t *weights = ARENA_ZEROED(arena, int64_t, count);
    struct sample *samples = profile->samples.at;
    struct index_set seen;

    index_set_init(&seen, scratch, count);
    if (weights == NULL) {
        return;
    }
    profile->samples.len = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t next = profile->samples.len;

        samples[next] = samples[i];
        uint32_t found =
            index_set_intern(&seen, sample_hash(&samples[next]), same_sample, profile, next);

        weights[found] = saturating_add(weights[found], sample_weight(&samples[next]));
        samples[found].values = (struct amounts){.at = &weights[found], .len = 1};
        profile->samples.len += found == next;
    }
}

enum status profiles_fold(struct profiles *profiles, double min_share, struct changes *changes,
                          struct error *err)
{
    uint32_t marker = 0;

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        struct folding folding = {.profiles = profiles, .min_share = min_share, .marker = marker};

        arena_init_scratch(&folding.scratch, profiles->arena);
        fold_profile(&folding, at.profile);
        marker = folding.marker;
        changes_add(changes, &folded, folding.samples);
        if (profiles_end_pass(profiles, &folding.scratch, err) != STATUS_OK) {
            return err->status;
        }
    }
    /* Stacks that were cut alike get one index. */
    if (profiles_compact(profiles, err) != STATUS_OK) {
        return err->status;
    }
    SCRATCH_ARENA(scratch, profiles->arena);
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        sum_equal_samples(at.profile, profiles->arena, &scratch);
    }
    return profiles_end_pass(profiles, &scratch, err);
}
