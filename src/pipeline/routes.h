/* Records a connector's choices for one request, and makes each pipeline's part of it. */
#ifndef PIPELINE_ROUTES_H
#define PIPELINE_ROUTES_H

#include "pipeline/connector.h"

struct routes {
    struct arena *arena; /* It records any failure. */
    uint32_t item_count;
    bool **chosen; /* By pipeline, and then by item. NULL for a pipeline that gets nothing. */
    uint32_t pipeline_count;
    bool *claimed; /* By item; see routes_claim(). */
};

MUST_CHECK enum status routes_init(struct routes *routes, const struct profiles *profiles,
                                   uint32_t pipeline_count, struct arena *arena, struct error *err);

/* Picks parts that have no item in common, so that they can be added up. It is true of `chosen`,
 * which is one of the routes' own, unless a part that was picked has one of its items, or a larger
 * part has them all. */
bool routes_claim(struct routes *routes, const bool *chosen);

/* Removes from the model the items that are not chosen. It leaves unused entries. */
void routes_keep(struct profiles *profiles, const bool *chosen, struct changes *changes);

#endif
