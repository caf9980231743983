/* The `kafka` receiver. It has a consumer for each of its signals, so that a backend that holds up
 * one signal does not hold up the others. */

#include "receiver/kafka/consumer.h"
#include "receiver/kafka/settings.h"

struct state {
    struct kafka_consumer *consumers[SIGNAL_COUNT]; /* NULL for a signal in no pipeline. */
};

static struct kafka_consumer *consumer_of(const struct component *self, enum signal signal)
{
    const struct state *state = self != NULL ? self->state : NULL;

    return state != NULL ? state->consumers[signal] : NULL;
}

static struct receiver_metadata metadata(const void *settings)
{
    (void)settings;
    return (struct receiver_metadata){.any_included = true};
}

static enum status create(struct component *self, struct error *err)
{
    struct state *state = self->state;

    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        if ((self->signals & 1U << signal) != 0 &&
            kafka_consumer_acquire(self, signal, consumer_of(self->previous, signal),
                                   &state->consumers[signal], err) != STATUS_OK) {
            return err->status;
        }
    }
    return STATUS_OK;
}

static void start(struct component *self)
{
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (consumer_of(self, signal) != NULL) {
            kafka_consumer_start(consumer_of(self, signal), self);
        }
    }
}

static void stop(struct component *self)
{
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (consumer_of(self, signal) != NULL) {
            kafka_consumer_stop(consumer_of(self, signal), self);
        }
    }
}

static bool busy(const struct component *self)
{
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (consumer_of(self, signal) != NULL &&
            kafka_consumer_busy(consumer_of(self, signal), self)) {
            return true;
        }
    }
    return false;
}

static void destroy(struct component *self)
{
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (consumer_of(self, signal) != NULL) {
            kafka_consumer_release(consumer_of(self, signal), self);
        }
    }
}

static enum status check_health(const struct component *self, struct error *err)
{
    for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (consumer_of(self, signal) != NULL &&
            kafka_consumer_check(consumer_of(self, signal), err) != STATUS_OK) {
            return err->status;
        }
    }
    return STATUS_OK;
}

const struct component_type kafka_receiver = {
    .kind = KIND_RECEIVER,
    .name = "kafka",
    .help = "Reads OTLP requests from Kafka, and commits each once it is delivered or on disk.",
    .schema = &kafka_receiver_schema,
    .signals = SIGNALS_ALL,
    .metadata = metadata,
    .state_size = sizeof(struct state),
    .create = create,
    .start = start,
    .stop = stop,
    .busy = busy,
    .destroy = destroy,
    .check_health = check_health,
};
