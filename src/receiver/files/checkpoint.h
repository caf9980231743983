/* Keeps a record of each watched file, and follows the file when it is renamed. A reload hands the
 * checkpoint on. One thread at a time may use it, and all but reference counting blocks. */
#ifndef RECEIVER_FILES_CHECKPOINT_H
#define RECEIVER_FILES_CHECKPOINT_H

#include "component/component.h"
#include "receiver/files/heap/store.h"
#include "receiver/files/state_file.h"

/* Stands for the inode of content that was overwritten in place. The stamp's `modified` is then the
 * time of that. */
#define INODE_OVERWRITTEN 0

struct checkpoint {
    struct map records; /* Of `struct file_record`. */
    struct state_file state;
    struct heap_store heaps;

    /* For the loop. */
    unsigned references;
    bool in_use;
    struct checkpoint *former; /* A reference, until checkpoint_catch_up(); or NULL. */
};

/* Reads the receiver's state, and writes none yet. */
MUST_CHECK enum status checkpoint_open(const struct component *receiver,
                                       struct checkpoint **checkpoint, struct error *err);

/* Accepts NULL. */
void checkpoint_unref(struct checkpoint *checkpoint);

/* For the loop. Takes over what `former`, the checkpoint of another directory, knows to be sent.
 * False while either is in use, or if memory is short: the checkpoint must not be used yet. */
MUST_CHECK bool checkpoint_catch_up(struct checkpoint *checkpoint);

/* Gives each listed file a record, with what was sent of that file under any name. Records that
 * have long been missing are removed. It fails only on memory. */
MUST_CHECK enum status checkpoint_update(struct checkpoint *checkpoint,
                                         const struct listing *listing, int64_t now,
                                         struct arena *scratch, struct error *err);

/* Call this when the record's file no longer starts with what was sent. What was sent moves to a
 * record of its own, since a copy of the old content may turn up. False if memory is short. */
MUST_CHECK bool checkpoint_note_overwritten(struct checkpoint *checkpoint,
                                            struct file_record *record);

/* The record of the earlier file at `path` that had this inode, or NULL. */
struct file_record *checkpoint_find_earlier(struct checkpoint *checkpoint, struct slice path,
                                            uint64_t inode);

#endif
