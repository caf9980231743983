/* Keeps the requests of unsent sums on disk. docs/aggregation.md has the format.
 *
 * A store belongs to the process, so that the old and the new graph of a reload can share one. All
 * calls but those of stored_request_*() are on the loop. */
#ifndef PROCESSOR_AGGREGATE_STORE_H
#define PROCESSOR_AGGREGATE_STORE_H

#include "pipeline/disk/persistent_queue.h"
#include "profile/model.h"

/* What is known of a request beside its profiles. Those that differ in the first three never
 * merge. */
struct origin {
    struct slice headers; /* As in pipeline/export/tenant_headers.h. */
    bool is_file, beside_cpu;
    uint64_t sender; /* As for levels_owner(), and the same after a restart. */
};

/* A request on disk. */
struct stored_request {
    struct stored_record record;
    struct slice metadata;
};

struct store {
    struct list link;
    char *path;
    unsigned references;
    struct persistent_queue *queue;
    struct persistent_queue_owner owner;
    struct list recovered;     /* The requests that are in no window; by `record`. */
    struct aggregator *reader; /* Adds those up: the one that was started last, or NULL. */
    uint64_t bytes;            /* Of the bodies of all requests on disk. */
    uint64_t writing_bytes;    /* Of those on their way there. */
    bool write_failed;         /* The latest one. */
    uint64_t damaged; /* Records that could not be recovered, until someone reports them. */
};

/* Finds or opens the store of one processor in one pipeline. It fails if a newer release has left a
 * record that this one cannot read. */
MUST_CHECK enum status store_acquire(const struct component *processor, const char *pipeline,
                                     const struct storage_options *storage, struct store **store,
                                     struct error *err);

/* Before the last one, the queue must not be busy. Accepts NULL. */
void store_release(struct store *store);

/* Removes the request from the disk, and then frees it. */
void store_remove(struct store *store, struct stored_request *request);

/* Copies the metadata. The caller frees the result, which is NULL if memory is short. */
struct stored_request *stored_request_new(struct slice metadata, size_t body_len);

/* Appends the two parts of a record. The model must be compact. */
MUST_CHECK enum status stored_request_encode(const struct origin *origin,
                                             const struct profiles *profiles,
                                             struct buffer *metadata, struct buffer *body,
                                             struct error *err);

/* The origin points into `metadata`, and the model into `arena` and the empty buffer `plain`. */
MUST_CHECK enum status stored_request_decode(struct slice metadata, struct slice body,
                                             struct buffer *plain, struct arena *arena,
                                             struct origin *origin, struct profiles *profiles,
                                             struct error *err);

#endif
