/* Holds the targets that one source has found. A list is built on one thread and then never
 * changes. Its references are counted on the loop. */
#ifndef DISCOVERY_TARGET_LIST_H
#define DISCOVERY_TARGET_LIST_H

#include "profile/value.h"

#define TARGET_LIST_MAX_BYTES (64 * MIB)

enum { TARGET_LIST_MAX_LEN = 100000 };

struct discovered_page {
    struct slice path;       /* With its query. */
    struct slice usual_path; /* Says what kind of profile is there, as "/debug/pprof/heap" does. */
};

/* All text is UTF-8, and otherwise as the source gave it. */
struct discovered_target {
    struct slice address; /* HOST:PORT, or a URL. */
    struct key_values labels;
    VECTOR(struct discovered_page) pages; /* If there are any, only these are scraped. */
    struct slice problem;                 /* If it is not empty, why it cannot be scraped. */
    struct slice file;                    /* The file that lists it, if one does. */
};

struct target_list {
    struct arena arena; /* For all that the targets point to. */
    VECTOR(struct discovered_target) targets;
    unsigned references;
};

/* NULL if memory is short. */
struct target_list *target_list_new(void);

/* Both accept NULL. */
struct target_list *target_list_ref(struct target_list *list);
void target_list_unref(struct target_list *list);

/* Whether the list that was built is whole, and within its limits. */
MUST_CHECK enum status target_list_check(const struct target_list *list, struct error *err);

/* A copy with text of its own. Every value is a string. */
struct key_values labels_copy(struct arena *arena, struct key_values labels);

/* Copies the targets that `from`, which may be NULL, has of one file. */
void target_list_copy_file(struct target_list *list, const struct target_list *from,
                           struct slice file);

/* Equal for targets that are scraped and named alike. */
uint64_t discovered_target_hash(const struct discovered_target *target);

/* Whether they have the same targets in the same order. Both may be NULL. */
bool target_lists_equal(const struct target_list *a, const struct target_list *b);

#endif
