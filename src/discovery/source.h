/* Runs the cycle of one source of targets, such as a DNS name: refresh, report what changed, and
 * wait. It is private to this folder. Loop only, but for `run`. */
#ifndef DISCOVERY_SOURCE_H
#define DISCOVERY_SOURCE_H

#include "discovery/discovery.h"

struct source;

struct source_type {
    const char *mechanism; /* "file" and so on. */
    size_t size;           /* Of a struct that starts with the source. */
    /* One of these two sets the source's `found` and `outcome`. `refresh` is called on the loop,
     * and leads to source_refreshed(). `run` is called on the source's `pool`, and may outlast the
     * settings. */
    void (*refresh)(struct source *source);
    void (*run)(struct source *source);
    void (*deinit)(struct source *source); /* May be NULL. */
};

struct source {
    const struct source_type *type;
    char *name;       /* For the log, so it has no secret. */
    uint64_t variant; /* With the name, what makes a source the same one after a reload. */
    int64_t interval;
    struct thread_pool *pool;
    struct target_list *list; /* The last good one; NULL before the first. */

    struct target_list *found; /* Replaces `list`, unless it is NULL or incomplete. */
    struct error outcome;      /* It lasts until a refresh sets another. */

    struct discovery *discovery; /* NULL once it is closed. */
    struct list link;
    struct timer timer;
    struct task task;
    bool running;
    uint64_t logged;      /* The hash of the failure that was logged last; 0 while it works. */
    struct error failure; /* That one. `outcome` belongs to `run` while it runs. */
};

/* Adds a source to the discovery, and zeroes the rest of its type's struct. NULL if memory is
 * short. */
void *source_add(struct discovery *discovery, const struct source_type *type, struct slice name,
                 int64_t interval);

/* `list` may be NULL. */
void source_start(struct source *source, struct target_list *list);
void source_refreshed(struct source *source);

/* Frees the source, at once or when its `run` has ended. */
void source_close(struct source *source);

/* For the check of a block that has the key `refresh_interval`. */
void check_refresh_interval(struct config_check *check, int64_t interval);

/* A way to find targets. Each is in a file of its own. */
struct mechanism {
    struct config_schema schema;
    /* Adds the sources of one block of settings. */
    enum status (*add)(struct discovery *discovery, const void *block, struct error *err);
};

extern const struct mechanism file_sd, dns_sd, http_sd, kubernetes_sd;

#endif
