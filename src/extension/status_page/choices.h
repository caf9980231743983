/* Gathers what a viewer can choose from: the services, and for the chosen one its sample types, its
 * versions and its timeline. */
#ifndef EXTENSION_STATUS_PAGE_CHOICES_H
#define EXTENSION_STATUS_PAGE_CHOICES_H

#include "base/json_write.h"
#include "base/text_set.h"
#include "profile/totals.h"

/* The weight that one request has of one sample type. */
struct timeline_point {
    uint64_t arrival;
    uint32_t type;
    int64_t weight;
};

struct choices {
    struct arena *arena;
    struct text_set services, versions; /* Copies. */
    struct totals types;
    VECTOR(struct timeline_point) timeline;
};

/* It lives in `arena`, which also holds its failures. */
void choices_init(struct choices *choices, struct arena *arena);

/* The resource's `service.version`; empty if it has none. */
struct slice resource_version(const struct resource *resource);

/* Takes a whole request. */
void choices_add_services(struct choices *choices, const struct profiles *profiles);

/* Takes what a request has of the chosen service. */
void choices_add_request(struct choices *choices, const struct profiles *profiles,
                         uint64_t arrival);

/* Writes the members "services", "versions", "types" and "timeline". */
void choices_write(const struct choices *choices, struct json_writer *out);

#endif
