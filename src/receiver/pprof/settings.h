/* Defines the keys of the `pprof` receiver, and the requests that follow from them. */
#ifndef RECEIVER_PPROF_SETTINGS_H
#define RECEIVER_PPROF_SETTINGS_H

#include "component/setting_values.h"
#include "discovery/discovery.h"
#include "upstream/upstream.h"

#define PPROF_DEFAULT_INTERVAL (10 * SECOND)
#define PPROF_COLLECTOR_INTERVAL (60 * SECOND)
#define PPROF_DEFAULT_TIMEOUT (10 * SECOND)
#define PPROF_MAX_DURATION (86400 * SECOND)

enum { PPROF_MAX_TARGETS = 1000 }; /* In the key `targets`. */

/* "http" and "https", by `scheme`. NULL-terminated. */
extern const char *const pprof_schemes[];

/* One URL that is fetched again and again, and what is made of its answer. */
struct page {
    const char *path;      /* With its query. */
    int64_t recording;     /* How long the target records before it answers. */
    bool cumulative;       /* Some of its sample types count from the process's start. */
    const char *only;      /* The start of the names of the sample types to keep; "" for all. */
    const char *qualifier; /* Goes before those names; may be empty. */
    /* A backend that can show only one of a target's pages should get the highest of these. */
    enum { TIME_NONE, TIME_WALL, TIME_CPU } time;
};

struct scrape_options {
    const char *endpoint;
    const char *label; /* The endpoint without its credentials and query. */
    struct upstream_settings client;
    bool shares_tls; /* It needs TLS, and has the receiver's settings for that. */
    bool on_this_host;
    struct key_values resource;
    int64_t interval, timeout, initial_delay;
    VECTOR(struct page) pages;
};

/* What the receiver says for all targets, and a target for itself. */
struct scrape_settings {
    struct config_strings profiles, pages;
    int64_t collection_interval, cpu_duration, timeout;
    struct config_pairs resource;
    struct upstream_settings client;
};

struct target_settings {
    const char *endpoint;
    struct scrape_settings scrape;

    bool has_tls;
};

struct collector_remote {
    bool enabled;
    struct target_settings target;
    int64_t initial_delay;
};

struct pprof_settings {
    struct config_blocks targets;
    struct collector_remote remote;
    struct scrape_settings scrape;
    struct discovery_settings discovery;
    enum { SCHEME_HTTP, SCHEME_HTTPS } scheme;
    int64_t target_limit, max_response_bytes;

    VECTOR(struct scrape_options) all_options; /* Of `targets` and `remote`. */
    bool discovers_with_tls;
};

extern const struct config_schema pprof_schema;

#endif
