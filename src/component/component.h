/* Defines what receivers, processors, connectors, exporters and extensions have in common.
 *
 * A configuration becomes one graph of components. A reload builds a second graph beside the
 * first: every `create` and `prepare` runs, and only if all succeed do `start` and the old graph's
 * `stop` follow. A graph is destroyed once no job refers to it and none of its components is busy.
 * All of this happens on the loop. */
#ifndef COMPONENT_COMPONENT_H
#define COMPONENT_COMPONENT_H

#include "component/signal.h"
#include "config/schema.h"
#include "os/thread_pool.h"
#include "telemetry/log.h"

/* The resources that last as long as the process. */
struct runtime {
    struct event_base *loop;
    struct thread_pool *workers;  /* For computing: one thread a CPU. */
    struct thread_pool *blocking; /* For waiting on disks. */
    struct thread_pool *lookups;  /* For waiting on name servers, which can be silent for long. */
    struct memory_budget *budget;
    struct list queues;          /* The exporters' queues, which a reload hands on. */
    int64_t loop_jobs_resume_at; /* Until then, jobs have had their share of the loop's time. */
    bool ready;                  /* The pipelines run, and no shutdown has begun. */
    /* For `validate --open-files`, which may run beside the daemon: only `create` and `destroy` are
     * called. They read what they need, but change no file, take no lock and open no socket. */
    bool is_dry_run;
};

/* In the order in which they are created and started. */
enum component_kind {
    KIND_EXTENSION,
    KIND_EXPORTER,
    KIND_CONNECTOR,
    KIND_PROCESSOR,
    KIND_RECEIVER,
    KIND_COUNT
};

/* "extension" and so on. */
extern const char *const component_kind_names[KIND_COUNT];

struct component {
    const struct component_type *type;
    const char *id;       /* As written: "otlp/edge". */
    const void *settings; /* The struct of the type's schema. */
    void *state;          /* The component's own. */
    struct log_source log;
    struct runtime *runtime;
    struct graph *graph;
    struct component *extensions; /* Those of its graph that were created before it. */
    uint32_t extension_count;
    unsigned signals; /* Those of the pipelines that use it. */
    bool stopped, destroyed;
    unsigned refs;     /* The pipeline's: jobs and attempts that keep the graph alive. */
    bool outgrew_loop; /* The pipeline's: this processor has had too much to do on the loop. */
    /* From `create` to `start` of a reload: the running component with this id, or NULL. */
    struct component *previous;
};

/* How a receiver's protocols have set `include_metadata`. */
struct receiver_metadata {
    bool any_included;
    const char *lacking; /* The protocols without it, in words; or NULL. */
};

struct component_type {
    enum component_kind kind;
    const char *name;
    const char *alias; /* Another name that works, or NULL. */
    const char *help;  /* One sentence for the manual. */
    const struct config_schema *schema;
    unsigned signals; /* The pipelines that it may stand in. */
    /* Why these settings cannot serve one of those signals, or NULL. It may itself be NULL. */
    const char *(*check_signal)(const void *settings, enum signal signal);
    /* NULL, except for a receiver whose requests have headers. */
    struct receiver_metadata (*metadata)(const void *settings);

    /* Unless it is 0, `state` has so many zeroed bytes from before `create` until after `destroy`.
     */
    size_t state_size;

    /* The life cycle. Each of these six functions may be NULL. */

    /* Does all that can fail (reading certificates, binding ports), and nothing that the running
     * graph would notice. `destroy` follows even if it fails. */
    enum status (*create)(struct component *self, struct error *err);
    /* Fetches what must be known before the start. It is called again and again, while the loop
     * and the running graph go on, until it sets `ready` or fails. It keeps a deadline of its own.
     */
    enum status (*prepare)(struct component *self, bool *ready, struct error *err);
    void (*start)(struct component *self);
    /* Takes no new work, and lets the work in progress finish. */
    void (*stop)(struct component *self);
    /* Whether work is still in progress. */
    bool (*busy)(const struct component *self);
    /* Past the shutdown deadline this comes even while the component is busy, and cancels the
     * rest; tasks that it gave to a pool may finish later and must look after themselves. */
    void (*destroy)(struct component *self);

    /* Fails while something keeps the running component from its work, such as a server that it
     * cannot reach. The status page shows the message. It may be NULL. */
    enum status (*check_health)(const struct component *self, struct error *err);

    /* By kind and role; NULL where it has none. */
    const struct processor_ops *processor;         /* pipeline/processor.h */
    const struct connector_ops *connector;         /* pipeline/connector.h */
    const struct exporter_ops *exporter;           /* pipeline/exporter.h */
    const struct authenticator_ops *authenticator; /* component/authenticator.h */
    const struct storage_ops *storage;             /* pipeline/storage.h */
    const struct observer_ops *observer;           /* pipeline/observer.h */
    /* The roles of an extension, which a key's `refers_to` asks for. NULL-terminated. */
    const char *const *roles;
};

/* The extension that a key names; NULL for an empty id. */
MUST_CHECK enum status component_find_extension(const struct component *self, const char *id,
                                                struct component **extension, struct error *err);

#define ROLE_SERVER_AUTH "server authenticator"
#define ROLE_CLIENT_AUTH "client authenticator"
#define ROLE_STORAGE "storage"

#endif
