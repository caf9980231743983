/* Adds a chunk's events to the samples of the model.
 *
 * A large chunk has millions of events and far fewer samples. So a table leads from an event's keys
 * straight to its sample. Events wait in a short queue, while their entries are prefetched. */
#ifndef CODEC_JFR_SAMPLES_H
#define CODEC_JFR_SAMPLES_H

#include "codec/jfr/context.h"
#include "codec/jfr/settings.h"
#include "codec/jfr/stacks.h"

/* The sample types. The first that a chunk has is its default. */
enum jfr_measure {
    JFR_CPU_TIME,
    JFR_CPU_SAMPLES,
    JFR_COUNTER,
    JFR_WALL_TIME,
    JFR_WALL_SAMPLES, /* Where the period is not known. */
    JFR_ALLOCATED,
    JFR_IN_USE,
    JFR_MUTEX_DELAY,
    JFR_MUTEX_CONTENTIONS,
    JFR_BLOCK_DELAY,
    JFR_BLOCK_CONTENTIONS,
    JFR_NATIVE_SAMPLES,
    JFR_MEASURE_COUNT,
};

enum { JFR_QUEUE_LEN = 64 };

struct jfr_sample_key {
    const struct jfr_type *type;
    uint64_t stack, thread;
    enum jfr_measure measure;
};

struct jfr_queued_event {
    struct jfr_sample_key key;
    uint64_t hash;
    int64_t value;
    uint64_t time;
};

/* It lives in the chunk's arena, and must not be used once that has failed. */
struct jfr_samples {
    struct jfr_chunk *chunk;
    const struct jfr_settings *settings;
    struct jfr_contexts *contexts;
    struct jfr_stacks stacks;
    uint32_t resource;
    bool has_profile[JFR_MEASURE_COUNT];
    uint32_t profiles[JFR_MEASURE_COUNT];

    struct known_sample *table;
    size_t table_len, known; /* The first is a power of two. */
    struct jfr_queued_event queue[JFR_QUEUE_LEN];
    size_t queued;
};

void jfr_samples_init(struct jfr_samples *samples, struct jfr_chunk *chunk,
                      const struct jfr_settings *settings, struct jfr_contexts *contexts,
                      uint32_t resource);

void jfr_samples_add(struct jfr_samples *samples, const struct jfr_type *type,
                     const struct jfr_values *event, enum jfr_measure measure, int64_t value);

/* Call this once, after the last event. */
void jfr_samples_flush(struct jfr_samples *samples);

/* Puts the Profiles of a finished model in the order of `enum jfr_measure`. */
void jfr_order_profiles(struct profiles *profiles);

#endif
