/* Derives the URLs to scrape for a target, from the layout of Go's net/http/pprof. */
#ifndef RECEIVER_PPROF_PAGES_H
#define RECEIVER_PPROF_PAGES_H

#include "receiver/pprof/settings.h"

/* Where further pages go. */
struct page_site {
    const struct url *url; /* The base address. */
    int64_t recording;     /* For a page that records, and whose path does not say how long. */
    struct arena *arena;
};

/* These check the keys `profiles` and `pages`. */
MUST_CHECK enum status profiles_check_names(struct config_strings names, struct error *err);
MUST_CHECK enum status pages_check_paths(struct config_strings paths, struct error *err);

/* A bit for the kind with this name, or 0. */
unsigned profile_kind_bit(const char *name);

/* Whether the path is that of one profile, as opposed to a service's base address. A path with no
 * /debug/pprof in it could be either, and `by_default` decides. */
bool path_names_profile(struct slice path, bool by_default);

/* What the path of a base address, or of one profile, has before /debug/pprof. It is empty for one
 * profile whose path has no /debug/pprof. */
struct slice path_prefix(struct slice path, bool names_profile);

/* Whether they differ at most in how long they record. */
bool pages_are_same(const struct page *a, const struct page *b);

/* Whether the target's CPU time, or lacking that its wall time, is on another page. */
bool page_is_beside_cpu(const struct scrape_options *options, const struct page *page);

/* Adds the URL as it stands. */
void pages_add_url(struct scrape_options *options, const struct url *url, struct arena *arena);

/* `kinds` is a set of bits; an empty one is the default. */
void pages_add_kinds(struct scrape_options *options, const struct page_site *site, unsigned kinds);

/* Adds a page, unless the target has it. It is treated as the one that is usually at `like`. */
void pages_add_path(struct scrape_options *options, const struct page_site *site, struct slice path,
                    struct slice like);

#endif
