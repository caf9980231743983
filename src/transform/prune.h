/* Takes things out of a valid model, and keeps it valid. */
#ifndef TRANSFORM_PRUNE_H
#define TRANSFORM_PRUNE_H

#include "base/text_set.h"
#include "profile/changes.h"
#include "profile/model.h"

/* A list without the attributes that `gone` marks. */
struct indices prune_list(struct arena *arena, struct indices list, const bool *gone);
/* Applies prune_list() to every list of the model. */
void prune_attributes(struct profiles *profiles, const bool *gone);

/* Entities name their resource's attributes by key. This takes the keys in `gone` out of them, and
 * removes each entity that loses a part of its identity. */
void prune_entity_refs(struct arena *arena, struct resource *resource, const struct text_set *gone);

/* Removes each Profile without samples, and each scope and resource that is then empty.
 * Returns the number of those Profiles. */
uint64_t prune_empty_profiles(struct profiles *profiles);

/* Removes every original payload, and returns their number. */
uint64_t prune_payloads(struct profiles *profiles);
/* The same for a scope that has lost a profile. The profiles of one recording share a scope, and
 * one of them carries the whole recording. */
uint64_t prune_scope_payloads(struct scope *scope);

#endif
