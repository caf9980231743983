/* The `pprof` receiver. Its state is a set of targets. */
#include "receiver/pprof/scraper.h"
#include "receiver/pprof/settings.h"
#include "receiver/pprof/target_set.h"

static enum status create(struct component *self, struct error *err)
{
    struct target_set *targets;
    enum status status = target_set_new(self, &targets, err);

    self->state = targets;
    return status;
}

static void start(struct component *self)
{
    scraper_declare_metrics(self);
    target_set_start(self->state, self->previous != NULL ? self->previous->state : NULL);
}

static void stop(struct component *self)
{
    target_set_stop(self->state);
}

static bool busy(const struct component *self)
{
    return target_set_busy(self->state);
}

static void destroy(struct component *self)
{
    target_set_free(self->state);
    self->state = NULL;
}

static enum status check_health(const struct component *self, struct error *err)
{
    return target_set_check(self->state, err);
}

const struct component_type pprof_receiver = {
    .kind = KIND_RECEIVER,
    .name = "pprof",
    .help = "Scrapes the `/debug/pprof` pages of Go services.",
    .schema = &pprof_schema,
    .signals = 1U << SIGNAL_PROFILES,
    .create = create,
    .start = start,
    .stop = stop,
    .busy = busy,
    .destroy = destroy,
    .check_health = check_health,
};
