#include "extension/status_page/senders.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/number.h"
#include "base/utf8.h"
#include "os/lock.h"
#include "telemetry/clock.h"

#define STEP (5 * SECOND)

enum { STEPS = 60, STEPS_A_MINUTE = 12, MAX_TEXT = UINT8_MAX, MAX_SOURCE = 1024 };
enum measure { REQUESTS, SAMPLES, BYTES, MEASURES };

static const char *const measure_names[MEASURES] = {"requests", "samples", "bytes"};

struct short_text {
    uint8_t len;
    uint8_t bytes[MAX_TEXT];
};

/* The length of the service's name, that name, and the source. */
struct sender_key {
    uint8_t bytes[1 + FLAME_MAX_SERVICE + MAX_SOURCE];
};

/* A ring of the latest steps of the wall clock, and the sums since the start. */
struct throughput {
    int64_t newest; /* The number of a step. */
    uint64_t steps[STEPS][MEASURES];
    uint64_t total[MEASURES];
};

struct known_sender {
    uint64_t first_seen, last_seen; /* By clock_wall(). */
    const char *transport;
    const char *revision;
    struct short_text address, user_agent; /* Of the latest request, as is the next. */
    uint32_t resources;
    uint64_t refused;
    struct throughput throughput;
    struct findings findings; /* Summed, and each described by its latest request. */
    uint64_t requests_with[RULE_COUNT];
    struct changes changes;
};

struct senders {
    unsigned references;
    pthread_mutex_t lock;
    struct throughput throughput;
    struct map known; /* By sender_key. */
};

struct senders *senders_new(void)
{
    struct senders *senders = calloc(1, sizeof *senders);

    if (senders != NULL) {
        senders->references = 1;
        pthread_mutex_init(&senders->lock, NULL);
        map_init(&senders->known, sizeof(struct known_sender), SENDERS_MAX, NULL);
    }
    return senders;
}

struct senders *senders_ref(struct senders *senders)
{
    senders->references++;
    return senders;
}

void senders_unref(struct senders *senders)
{
    if (senders != NULL && --senders->references == 0) {
        map_deinit(&senders->known);
        pthread_mutex_destroy(&senders->lock);
        free(senders);
    }
}

/* If the clock was set back, the ring starts again. */
static void throughput_advance(struct throughput *throughput, int64_t step)
{
    if (step > throughput->newest + STEPS || step <= throughput->newest - STEPS) {
        memset(throughput->steps, 0, sizeof throughput->steps);
        throughput->newest = step;
    }
    while (throughput->newest < step) {
        memset(throughput->steps[++throughput->newest % STEPS], 0, sizeof throughput->steps[0]);
    }
}

static int64_t step_of(uint64_t time)
{
    return (int64_t)(time / STEP);
}

static void throughput_add(struct throughput *throughput, int64_t step,
                           const uint64_t amounts[MEASURES])
{
    throughput_advance(throughput, step);
    for (size_t i = 0; i < MEASURES; i++) {
        throughput->steps[step % STEPS][i] += amounts[i];
        throughput->total[i] += amounts[i];
    }
}

/* The sender may have been forgotten in between, so there may be less to take. */
static void throughput_remove(struct throughput *throughput, int64_t step,
                              const uint64_t amounts[MEASURES])
{
    bool is_in_ring = step > throughput->newest - STEPS;

    for (size_t i = 0; i < MEASURES; i++) {
        uint64_t *amount = &throughput->steps[step % STEPS][i];

        *amount -= is_in_ring ? MIN(amounts[i], *amount) : 0;
        throughput->total[i] -= MIN(amounts[i], throughput->total[i]);
    }
}

static uint64_t throughput_at(const struct throughput *throughput, int64_t steps_ago,
                              size_t measure)
{
    return throughput->steps[(throughput->newest + STEPS - steps_ago) % STEPS][measure];
}

static void keep_text(struct short_text *kept, struct slice text)
{
    text = utf8_head(text, MAX_TEXT);
    kept->len = (uint8_t)text.len;
    if (text.len > 0) {
        memcpy(kept->bytes, text.data, text.len);
    }
}

static void note_request(struct known_sender *sender, const struct request *request,
                         const struct observation *seen)
{
    const struct format_type *format = request->decoding.format;

    sender->first_seen = sender->first_seen != 0 ? sender->first_seen : request->arrival;
    sender->last_seen = MAX(sender->last_seen, request->arrival);
    sender->transport = request->sender.transport;
    sender->revision = !format->is_otlp ? format->name : revision_names[seen->revision];
    sender->resources = seen->resources;
    keep_text(&sender->address, request->sender.host);
    keep_text(&sender->user_agent, request->sender.user_agent);
}

static void note_findings(struct known_sender *sender, const struct findings *findings)
{
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        const struct finding *finding = &findings->of[rule];
        struct finding *sum = &sender->findings.of[rule];

        if (finding->count > 0) {
            uint64_t count = saturating_add_u64(sum->count, finding->count);
            *sum = *finding;
            sum->count = count;
            sender->requests_with[rule]++;
        }
    }
}

/* The "host" of a watched file is its path, and its source is its folder. */
static struct slice source_of(const struct sender *sender)
{
    struct slice folder;
    struct slice file;

    if (sender->source.len > 0) {
        return sender->source;
    }
    return strcmp(sender->transport, "file") == 0 &&
                   slice_cut_last(sender->host, '/', &folder, &file)
               ? folder
               : sender->host;
}

static struct slice make_key(const struct request *request, const struct observation *seen,
                             struct sender_key *key)
{
    struct slice service = observation_service(seen);
    struct slice source = utf8_head(source_of(&request->sender), MAX_SOURCE);

    key->bytes[0] = (uint8_t)service.len;
    memcpy(key->bytes + 1, service.data, service.len);
    if (source.len > 0) {
        memcpy(key->bytes + 1 + service.len, source.data, source.len);
    }
    return slice_of(key->bytes, 1 + service.len + source.len);
}

void senders_record(struct senders *senders, const struct request *request,
                    const struct observation *seen, const struct findings *findings,
                    const struct changes *changes)
{
    const uint64_t amounts[MEASURES] = {1, seen->samples, seen->size};
    struct sender_key room;
    struct slice key = make_key(request, seen, &room);

    SCOPED_LOCK(&senders->lock);
    struct known_sender *sender = map_put(&senders->known, key);

    throughput_add(&senders->throughput, step_of(request->arrival), amounts);
    if (sender != NULL) {
        throughput_add(&sender->throughput, step_of(request->arrival), amounts);
        note_request(sender, request, seen);
        note_findings(sender, findings);
        VECTOR_FOR_EACH (change, *changes) {
            changes_add(&sender->changes, change->kind, change->count);
        }
    }
}

void senders_retract(struct senders *senders, const struct request *request,
                     const struct observation *seen)
{
    const uint64_t amounts[MEASURES] = {1, seen->samples, seen->size};
    struct sender_key room;
    struct slice key = make_key(request, seen, &room);

    SCOPED_LOCK(&senders->lock);
    struct known_sender *sender = map_get(&senders->known, key);

    throughput_remove(&senders->throughput, step_of(request->arrival), amounts);
    if (sender != NULL) {
        throughput_remove(&sender->throughput, step_of(request->arrival), amounts);
        sender->refused++;
    }
}

static void write_sums(struct throughput *throughput, int64_t step, struct json_writer *out)
{
    throughput_advance(throughput, step);
    json_put_open(out, "total", '{');
    for (size_t measure = 0; measure < MEASURES; measure++) {
        json_put_count(out, measure_names[measure], throughput->total[measure]);
    }
    json_put_close(out, '}');
    json_put_open(out, "last_minute", '{');
    for (size_t measure = 0; measure < MEASURES; measure++) {
        uint64_t sum = 0;

        for (int64_t ago = 0; ago < STEPS_A_MINUTE; ago++) {
            sum += throughput_at(throughput, ago, measure);
        }
        json_put_count(out, measure_names[measure], sum);
    }
    json_put_close(out, '}');
}

static void write_throughput(struct throughput *throughput, int64_t step, struct json_writer *out)
{
    json_put_open(out, "throughput", '{');
    write_sums(throughput, step, out);
    json_put_count(out, "step_seconds", STEP / SECOND);
    json_put_open(out, "steps", '{');
    for (size_t measure = 0; measure < MEASURES; measure++) {
        json_put_open(out, measure_names[measure], '[');
        for (int64_t ago = STEPS; ago-- > 0;) {
            json_put_count(out, NULL, throughput_at(throughput, ago, measure));
        }
        json_put_close(out, ']');
    }
    json_put_close(out, '}');
    json_put_close(out, '}');
}

static void write_findings(const struct known_sender *sender, struct json_writer *out)
{
    json_put_open(out, "findings", '[');
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        const struct finding *finding = &sender->findings.of[rule];

        if (finding->count > 0) {
            json_put_open(out, NULL, '{');
            json_put_string(out, "rule", rules[rule].id);
            json_put_string(out, "level", rules[rule].must ? "must" : "should");
            json_put_count(out, "count", finding->count);
            json_put_count(out, "requests", sender->requests_with[rule]);
            json_put_string(out, "path", finding->path);
            json_put_string(out, "message", finding->message);
            json_put_string(out, "repair", rules[rule].repair);
            json_put_close(out, '}');
        }
    }
    json_put_close(out, ']');
}

static void write_changes(const struct changes *changes, struct json_writer *out)
{
    static const char *const classes[] = {
        [CHANGE_ADDED] = "added", [CHANGE_SHAPED] = "shaped", [CHANGE_REMOVED] = "removed"};

    json_put_open(out, "changes", '[');
    VECTOR_FOR_EACH (change, *changes) {
        json_put_open(out, NULL, '{');
        json_put_string(out, "class", classes[change->kind->class]);
        json_put_string(out, "name", change->kind->name);
        json_put_count(out, "count", change->count);
        json_put_string(out, "sentence", change->kind->sentence);
        json_put_close(out, '}');
    }
    json_put_close(out, ']');
}

static void write_sender(struct known_sender *sender, struct slice key, int64_t step,
                         struct json_writer *out)
{
    json_put_open(out, NULL, '{');
    json_put_text(out, "service", slice_head(slice_skip(key, 1), key.data[0]));
    json_put_text(out, "source", slice_skip(key, 1U + key.data[0]));
    json_put_text(out, "address", slice_of(sender->address.bytes, sender->address.len));
    json_put_text(out, "user_agent", slice_of(sender->user_agent.bytes, sender->user_agent.len));
    json_put_string(out, "transport", sender->transport);
    json_put_string(out, "revision", sender->revision);
    json_put_count(out, "resources", sender->resources);
    json_put_count(out, "first_seen", sender->first_seen / MILLISECOND);
    json_put_count(out, "last_seen", sender->last_seen / MILLISECOND);
    json_put_count(out, "refused", sender->refused);
    write_sums(&sender->throughput, step, out);
    write_findings(sender, out);
    write_changes(&sender->changes, out);
    json_put_close(out, '}');
}

void senders_write(struct senders *senders, struct json_writer *out)
{
    int64_t step = step_of(clock_wall());

    SCOPED_LOCK(&senders->lock);
    write_throughput(&senders->throughput, step, out);
    json_put_open(out, "senders", '[');
    for (struct known_sender *sender = NULL;
         (sender = map_next(&senders->known, sender)) != NULL;) {
        write_sender(sender, map_key(&senders->known, sender), step, out);
    }
    json_put_close(out, ']');
}
