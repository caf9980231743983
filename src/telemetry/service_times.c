#include "telemetry/service_times.h"

#include <pthread.h>

#include "base/map.h"

/* Seconds of silence after which a service is forgotten, and after which it gives way to a new one
 * in a full table. A flood of new names must not displace a service before its alert has fired. */
enum { FORGET_AFTER = 24 * 3600, GIVE_WAY_AFTER = 3600 };

static const struct metric_family last_received = {
    .name = "profrelay_service_last_received_timestamp_seconds",
    .help = "When the latest profile of a service arrived.",
    .type = METRIC_GAUGE,
    .labels = {"service_name"}};
static const struct metric_family untracked = {
    .name = "profrelay_service_untracked_total",
    .help = "Resources whose service found no room among those that have a time of arrival.",
    .type = METRIC_COUNTER};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct map times; /* From a label's value to seconds since 1970. */
static int64_t untracked_count;

static int64_t *add_service(struct slice name, int64_t now)
{
    const uint8_t *nul = memchr(name.data, '\0', name.len);

    name = metric_label_value(nul != NULL ? slice_head(name, (size_t)(nul - name.data)) : name);
    if (times.max_count == 0) {
        map_init(&times, sizeof(int64_t), MAX_SERVICE_TIMES, NULL);
    }
    const int64_t *oldest = times.count == MAX_SERVICE_TIMES ? map_next(&times, NULL) : NULL;

    return oldest == NULL || now - *oldest >= GIVE_WAY_AFTER ? map_put(&times, name)
                                                             : map_get(&times, name);
}

void service_times_note(const struct slice *names, size_t count, uint64_t now)
{
    int64_t seconds = (int64_t)(now / SECOND);

    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++) {
        /* A name that is found as it is needs no check of its text. */
        int64_t *time = map_get(&times, names[i]);

        time = time != NULL ? time : add_service(names[i], seconds);
        if (time != NULL) {
            *time = MAX(*time, seconds);
        } else {
            untracked_count++;
        }
    }
    pthread_mutex_unlock(&lock);
}

void service_times_visit(uint64_t now, metric_visitor *visit, void *context)
{
    char name[METRIC_MAX_VALUE + 1];
    const char *const values[METRIC_MAX_LABELS] = {name, "", "", ""};

    pthread_mutex_lock(&lock);
    for (int64_t *next = times.count > 0 ? map_next(&times, NULL) : NULL; next != NULL;) {
        int64_t *time = next;

        next = map_next(&times, time);
        if ((int64_t)(now / SECOND) - *time >= FORGET_AFTER) {
            map_remove(&times, time);
            continue;
        }
        slice_to_string(map_key(&times, time), name, sizeof name);
        visit(context,
              &(struct metric_reading){.family = &last_received, .values = values, .value = *time});
    }
    name[0] = '\0';
    visit(context, &(struct metric_reading){
                       .family = &untracked, .values = values, .value = untracked_count});
    pthread_mutex_unlock(&lock);
}
