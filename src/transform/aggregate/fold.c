#include "transform/aggregate/fold.h"

#include <math.h>

#include "base/index_set.h"
#include "base/number.h"
#include "profile/compact/compact.h"
#include "profile/identity.h"

static const struct change_kind folded = {
    .class = CHANGE_REMOVED,
    .name = "aggregate_pruned",
    .sentence = "samples had a call path below min_share, which was folded into its caller"};

/* A box of the flame graph. Path 0 is the root, and a caller comes before what it calls. */
struct path {
    uint32_t caller;
    uint32_t depth; /* In calls, inlined ones included. */
    uint64_t name;
    double weight; /* Of the samples' magnitudes, as those of a difference may be negative. */
};

struct call_tree {
    struct arena *arena;
    VECTOR(struct path) paths;
    struct index_set by_call;
};

struct folding {
    struct profiles *profiles;
    double min_share;
    uint32_t marker; /* The location of FOLDED_FRAME; 0 until it is needed. */
    uint64_t samples;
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

static uint32_t call_count(const struct dictionary *tables, uint32_t location)
{
    return MAX(tables->locations.at[location].lines.len, 1);
}

/* Compares with the path after the last, which find_callee() has filled in. */
static bool same_call(const void *sought, uint32_t index)
{
    const struct call_tree *tree = sought;
    const struct path *candidate = &tree->paths.at[tree->paths.len];

    return tree->paths.at[index].caller == candidate->caller &&
           tree->paths.at[index].name == candidate->name;
}

static uint32_t find_callee(struct call_tree *tree, uint32_t caller, uint64_t name)
{
    if (!VECTOR_RESERVE(tree->arena, &tree->paths, 1U)) {
        return 0;
    }
    tree->paths.at[tree->paths.len] =
        (struct path){.caller = caller, .depth = tree->paths.at[caller].depth + 1, .name = name};
    uint32_t found = index_set_intern(&tree->by_call, hash_mix(hash_mix(0, caller), name),
                                      same_call, tree, tree->paths.len);

    tree->paths.len += found == tree->paths.len;
    return found;
}

/* Returns the path in which the stack ends. */
static uint32_t add_stack(struct call_tree *tree, const struct dictionary *tables,
                          struct stack stack)
{
    uint32_t path = 0;

    for (uint32_t location; stack_take_root(&stack, &location);) {
        for (uint32_t call = call_count(tables, location); call-- > 0;) {
            path = find_callee(tree, path, call_name(tables, location, call));
        }
    }
    return path;
}

/* Appends a stack of the outermost `calls` of another, which has more, and then the marker. */
static uint32_t add_cut_stack(struct folding *folding, uint32_t stack, uint32_t calls,
                              struct arena *scratch, struct index_list *frames)
{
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

static void fold_profile(struct folding *folding, struct profile *profile, struct arena *scratch)
{
    const struct dictionary *tables = &folding->profiles->dictionary;
    struct call_tree tree = {.arena = scratch, .by_call.arena = scratch};
    uint32_t *ends = ARENA_ARRAY(scratch, uint32_t, profile->samples.len);
    struct index_list frames = {0};

    if (ends == NULL || VECTOR_PUSH(scratch, &tree.paths) == NULL) {
        return;
    }
    for (uint32_t i = 0; i < profile->samples.len; i++) {
        const struct sample *sample = &profile->samples.at[i];

        ends[i] = add_stack(&tree, tables, tables->stacks.at[sample->stack]);
        tree.paths.at[ends[i]].weight += fabs((double)sample_weight(sample));
    }
    struct path *paths = tree.paths.at;

    for (uint32_t i = tree.paths.len - 1; i > 0; i--) {
        paths[paths[i].caller].weight += paths[i].weight;
    }
    for (uint32_t i = 0; i < profile->samples.len && scratch->failure == STATUS_OK; i++) {
        uint32_t *stack = &profile->samples.at[i].stack;
        uint32_t kept = ends[i];

        while (kept != 0 && paths[kept].weight / paths[0].weight < folding->min_share) {
            kept = paths[kept].caller;
        }
        if (kept != ends[i]) {
            *stack = add_cut_stack(folding, *stack, paths[kept].depth, scratch, &frames);
            folding->samples++;
        }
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
    struct folding folding = {.profiles = profiles, .min_share = min_share};
    struct arena scratch;

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        arena_init_scratch(&scratch, profiles->arena);
        fold_profile(&folding, at.profile, &scratch);
        if (profiles_end_pass(profiles, &scratch, err) != STATUS_OK) {
            return err->status;
        }
    }
    changes_add(changes, &folded, folding.samples);
    /* Stacks that were cut alike get one index. */
    if (profiles_compact(profiles, err) != STATUS_OK) {
        return err->status;
    }
    arena_init_scratch(&scratch, profiles->arena);
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        sum_equal_samples(at.profile, profiles->arena, &scratch);
    }
    return profiles_end_pass(profiles, &scratch, err);
}
