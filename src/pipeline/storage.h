/* Declares what an extension implements so that `sending_queue.storage` can name it. */
#ifndef PIPELINE_STORAGE_H
#define PIPELINE_STORAGE_H

#include <ctype.h>

#include "component/component.h"

struct storage_options {
    const char *directory; /* It exists. Each queue makes a folder in it. */
    unsigned mode;         /* For those folders. */
    uint64_t max_bytes;    /* For each queue's files. */
    int64_t lock_timeout;
};

struct storage_ops {
    struct storage_options (*options)(const struct component *self);
};

/* Appends a component's id as a part of a folder's name. Different ids give different names. */
static inline void storage_append_name(struct buffer *name, const char *id)
{
    for (const uint8_t *at = (const uint8_t *)id; *at != '\0'; at++) {
        buffer_printf(name, isalnum(*at) || strchr("_-.", *at) != NULL ? "%c" : "~%02x", *at);
    }
}

#endif
