/* Builds the data of a flame graph: one call tree for any number of requests, and the weight that
 * each service, sample type and thread puts on its nodes. docs/status-page.md describes its JSON.
 */
#ifndef CODEC_FLAMEGRAPH_TREE_H
#define CODEC_FLAMEGRAPH_TREE_H

#include "base/json_write.h"
#include "base/text_set.h"
#include "profile/model.h"

/* A stack that would pass one of the first three is cut short, and keeps its weight. */
enum {
    FLAME_MAX_DEPTH = 2048,
    FLAME_MAX_NODES = 1000 * 1000,
    FLAME_MAX_STEPS = 64 * 1000 * 1000, /* The frames of all stacks together. */
    FLAME_MAX_NAME = 1024,              /* Bytes. */
    FLAME_MAX_SERVICE = 255,
};

/* Distinct pairs of numbers, themselves numbered in the order in which they came. */
struct flame_pairs {
    VECTOR(uint64_t);
    struct index_set index;
};

/* A comparison has two weights for each row. Any other graph has only the first. */
enum flame_side { FLAME_SHOWN, FLAME_BASE, FLAME_SIDES };

struct flame_weights {
    int64_t of[FLAME_SIDES];
};

struct flame {
    struct arena *arena;
    struct text_set texts;     /* Copies; number 0 is empty. */
    struct flame_pairs frames; /* Name and frame type. Number 0 is the root's. */
    struct flame_pairs nodes;  /* Caller and frame. Number 0 is the root; callers come first. */
    struct flame_pairs types;  /* Sample type and unit. */
    struct flame_pairs series; /* Service and type. */
    struct flame_pairs lanes;  /* Series and thread. */
    struct flame_pairs rows;   /* Lane and node. */
    VECTOR(struct flame_weights) weights; /* By row. */
    bool compares;
    uint64_t steps;
    uint64_t stacks_cut;
};

/* It lives in `arena`, which also holds its failures. */
void flame_init(struct flame *flame, struct arena *arena, bool compares);

/* A graph opens with its first series. This makes it that of the cursor's Profile, if there is one
 * with samples and nothing has been added yet. */
void flame_lead_with(struct flame *flame, const struct profiles *profiles,
                     struct profile_cursor at);

/* Adds the samples of a valid model, which need not outlive the call. Its default type leads. */
MUST_CHECK enum status flame_add(struct flame *flame, enum flame_side side,
                                 const struct profiles *profiles, struct error *err);

/* Appends members to an open JSON object. They are safe inside an HTML script element. */
void flame_write_members(const struct flame *flame, struct json_writer *json);

/* What a flame graph calls the resource's service: "unknown_service" if it has no name. */
struct slice flame_service_name(const struct resource *resource);

#endif
