/* Counts levels correctly. Levels are sample types that give a state at a moment, such as the
 * memory in use, and not an amount over a time. Wherever profiles are added up, a level counts once
 * for each process, by its latest snapshot.
 *
 * That takes two passes over the requests. The first notes each one, in the order of arrival. The
 * second takes from each one the snapshots that do not count, and what is left may be added up. */
#ifndef TRANSFORM_LEVELS_H
#define TRANSFORM_LEVELS_H

#include "profile/changes.h"
#include "profile/totals.h"

/* Whether a sample type is a level. No other function decides that. */
bool sample_type_is_level(struct slice type);

/* Our own convention, on the scope of a sum over processes: a number that says who made the sum. It
 * takes the place of the attributes that named those processes, for levels and for Pyroscope, which
 * keeps only one profile for each label set and time. Its older releases refuse a dot in a label.
 */
#define KEY_AGGREGATOR "profrelay_aggregator"

/* What a resource tells of its process, as seeded hashes. */
struct level_owner {
    uint64_t with_sender, without_sender;
};

/* `sender` is as for levels_note(), plus the model's `vdso_address`. */
struct level_owner levels_owner(const struct resource *resource, uint64_t sender);

/* A hash that is equal for the snapshots of one process. */
uint64_t levels_process_key(struct level_owner owner, const struct scope *scope);

bool profiles_have_levels(const struct profiles *profiles);

/* What has been noted of the requests so far. It holds no pointer into them. */
struct levels {
    struct arena *arena;
    struct totals totals;
    VECTOR(struct snapshot) snapshots; /* Each Profile of a level. */
    struct index_set by_series, by_content;
    uint32_t requests;
};

/* `levels` lives in `arena`, which also holds its failures: check that between the passes. */
void levels_init(struct levels *levels, struct arena *arena);

/* Notes a valid model, and returns the number to give to levels_drop_earlier(). `sender` is a hash
 * of the sender's address, or 0. It tells processes apart whose resources do not say where they
 * run. */
uint32_t levels_note(struct levels *levels, const struct profiles *profiles, uint64_t sender);

/* Removes the snapshots that do not count, and the scopes and resources that had nothing else. The
 * model must have the Profiles that it had when it was noted, and needs compacting afterwards. */
void levels_drop_earlier(const struct levels *levels, uint32_t noted, struct profiles *profiles,
                         struct changes *changes);

/* The totals of all that was noted, with only those snapshots that count. Call it last. */
const struct totals *levels_totals(struct levels *levels);

#endif
