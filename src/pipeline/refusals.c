#include "pipeline/refusals.h"

#include <pthread.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/map.h"
#include "os/lock.h"
#include "telemetry/clock.h"

enum { MAX_RECEIVER = 128, MAX_SENDER = 1024 };

struct refused_sender {
    char receiver[MAX_RECEIVER];
    char sender[MAX_SENDER];
    const char *transport;
    struct error why; /* The latest. */
    uint64_t count;
    uint64_t first, last; /* By clock_wall(). */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map refused; /* By a hash. It is set up at the first refusal. */

void refusals_note(const char *receiver, const struct sender *sender, const struct error *why)
{
    struct slice who = sender->source.len > 0 ? sender->source : sender->host;
    uint64_t key =
        hash_mix(hash_mix(hash_bytes(slice_from_string(receiver)), hash_bytes(who)), why->status);

    SCOPED_LOCK(&lock);
    if (refused.max_count == 0) {
        map_init(&refused, sizeof(struct refused_sender), REFUSALS_MAX, NULL);
    }
    struct refused_sender *entry = map_put(&refused, slice_of(&key, sizeof key));

    if (entry != NULL) {
        snprintf(entry->receiver, sizeof entry->receiver, "%s", receiver);
        snprintf(entry->sender, sizeof entry->sender, SLICE_FMT, SLICE_ARG(who));
        entry->transport = sender->transport;
        entry->why = *why;
        entry->last = clock_wall();
        entry->first = entry->count++ == 0 ? entry->last : entry->first;
    }
}

static void write_entry(const struct refused_sender *entry, struct json_writer *out)
{
    json_put_open(out, NULL, '{');
    json_put_string(out, "receiver", entry->receiver);
    json_put_string(out, "transport", entry->transport);
    json_put_string(out, "sender", entry->sender);
    json_put_string(out, "reason", status_name(entry->why.status));
    json_put_string(out, "message", entry->why.message);
    json_put_count(out, "count", entry->count);
    json_put_count(out, "first", entry->first / MILLISECOND);
    json_put_count(out, "last", entry->last / MILLISECOND);
    json_put_close(out, '}');
}

void refusals_write(struct json_writer *out)
{
    json_put_open(out, "refusals", '[');
    pthread_mutex_lock(&lock);
    for (const struct refused_sender *entry = NULL;
         refused.count > 0 && (entry = map_next(&refused, entry)) != NULL;) {
        write_entry(entry, out);
    }
    pthread_mutex_unlock(&lock);
    json_put_close(out, ']');
}
