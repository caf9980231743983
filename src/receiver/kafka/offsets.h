/* Follows the records of one partition from their fetch to their end, which may come in any order,
 * and says what may be committed. It does no I/O.
 *
 * A record that fails is not held. The partition is fetched again from there, and the records after
 * it that need no second try are passed over. */
#ifndef RECEIVER_KAFKA_OFFSETS_H
#define RECEIVER_KAFKA_OFFSETS_H

#include <stdint.h>

#include "base/list.h"

enum { NO_OFFSET = -1 };

struct unfinished_record {
    struct list link, failed_link;
    struct offsets *offsets;
    int64_t offset;
    struct job *job; /* The caller's; NULL while the record waits to be fetched again. */
};

#define UNFINISHED_OF(member) CONTAINER_OF(member, struct unfinished_record, link)

struct offsets {
    struct list unfinished, failed; /* In order of offset. Those that have failed are in both. */
    int64_t fetched;                /* What is fetched next is not below this. */
    int64_t frontier;               /* The most that `fetched` has been. */
    bool must_seek;                 /* Nothing may be taken before offsets_seek(). */
};

void offsets_init(struct offsets *offsets);

/* Frees the unfinished records. */
void offsets_deinit(struct offsets *offsets);

/* Notes that the partition has no record from `fetched` up to, but not including, `offset`. Returns
 * how many failed ones it has thereby lost. */
uint64_t offsets_skip_to(struct offsets *offsets, int64_t offset);

/* Takes the record at `fetched`. NULL if it is not to be processed now: it has been or is being
 * processed, or memory is short and it must be fetched again. */
struct unfinished_record *offsets_take(struct offsets *offsets);

/* Frees the record. */
void offsets_finish(struct unfinished_record *record);
void offsets_fail(struct unfinished_record *record);

/* Returns the offset from which the caller must go on fetching, or NO_OFFSET if it is unknown. */
int64_t offsets_seek(struct offsets *offsets);

/* The offset before which every record is finished, or NO_OFFSET before the first fetch. */
int64_t offsets_committable(const struct offsets *offsets);

#endif
