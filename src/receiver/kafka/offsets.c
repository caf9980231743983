#include "receiver/kafka/offsets.h"

#include <stdlib.h>

#define FAILED_OF(member) CONTAINER_OF(member, struct unfinished_record, failed_link)

void offsets_init(struct offsets *offsets)
{
    *offsets = (struct offsets){.fetched = NO_OFFSET, .frontier = NO_OFFSET};
    list_init(&offsets->unfinished);
    list_init(&offsets->failed);
}

void offsets_deinit(struct offsets *offsets)
{
    LIST_FOR_EACH (member, &offsets->unfinished) {
        free(UNFINISHED_OF(member));
    }
}

static int64_t first_failed(const struct offsets *offsets)
{
    return list_empty(&offsets->failed) ? INT64_MAX : FAILED_OF(offsets->failed.next)->offset;
}

uint64_t offsets_skip_to(struct offsets *offsets, int64_t offset)
{
    uint64_t lost = 0;

    for (; first_failed(offsets) < offset; lost++) {
        offsets_finish(FAILED_OF(list_pop(&offsets->failed)));
    }
    offsets->fetched = offset;
    offsets->frontier = MAX(offsets->frontier, offset);
    return lost;
}

struct unfinished_record *offsets_take(struct offsets *offsets)
{
    int64_t offset = offsets->fetched;

    if (offset < offsets->frontier) {
        offsets->fetched++;
        return first_failed(offsets) == offset ? FAILED_OF(list_pop(&offsets->failed)) : NULL;
    }
    struct unfinished_record *record = malloc(sizeof *record);

    if (record == NULL) {
        offsets->must_seek = true;
        return NULL;
    }
    *record = (struct unfinished_record){.offsets = offsets, .offset = offset};
    list_init(&record->failed_link);
    list_append(&offsets->unfinished, &record->link);
    offsets->frontier = ++offsets->fetched;
    return record;
}

void offsets_finish(struct unfinished_record *record)
{
    list_remove(&record->link);
    free(record);
}

void offsets_fail(struct unfinished_record *record)
{
    struct offsets *offsets = record->offsets;
    struct list *before = offsets->failed.prev;

    while (before != &offsets->failed && FAILED_OF(before)->offset > record->offset) {
        before = before->prev;
    }
    list_prepend(before, &record->failed_link);
    offsets->must_seek = true;
}

int64_t offsets_seek(struct offsets *offsets)
{
    offsets->must_seek = false;
    offsets->fetched = MIN(first_failed(offsets), offsets->frontier);
    return offsets->fetched;
}

int64_t offsets_committable(const struct offsets *offsets)
{
    return list_empty(&offsets->unfinished) ? offsets->frontier
                                            : UNFINISHED_OF(offsets->unfinished.next)->offset;
}
