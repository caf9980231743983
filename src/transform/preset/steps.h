/* Declares the steps that several presets share. */
#ifndef TRANSFORM_PRESET_STEPS_H
#define TRANSFORM_PRESET_STEPS_H

#include "transform/preset/preset.h"

/* No profiler samples faster or slower. A period outside these is a mistake or a placeholder. */
#define MIN_PERIOD (MILLISECOND / 1000)
#define MAX_PERIOD (10 * SECOND)

extern const struct preset devfiler_preset, pyroscope_preset, pyroscope_push_preset, parca_preset;

/* The part of a plain `enrich` that a backend needs: for one that shows frames under their thread,
 * or else for one that makes labels. */
MUST_CHECK enum status preset_enrich(struct profiles *profiles, uint64_t now, bool shows_frames,
                                     struct changes *changes, struct error *err);

bool value_type_is(const struct profiles *profiles, struct value_type type, const char *name,
                   const char *unit);

/* Returns whether the type had to change. */
bool value_type_set(struct profiles *profiles, struct value_type *type, const char *name,
                    const char *unit);

/* Respells a type and its unit so that they can be part of a metric's name: at most 256 letters,
 * digits and underscores, with no digit first. An empty type is `samples`, and an empty unit
 * `count`. Says whether either had to change. */
bool value_type_fit(struct profiles *profiles, struct value_type *type);

/* Whether a sample type's name is that of a CPU sampler. */
bool names_cpu(struct slice type);
/* Whether a sample type is one of the four of pprof's heap profile. */
bool names_heap(struct slice type);

/* Rounds a unit such as millicount to whole counts, and keeps each Profile's total. A backend would
 * otherwise file a source's profiles under two types, by whether a weight happened to have a
 * fraction. */
void round_parts_of_counts(struct profiles *profiles, struct changes *changes);

/* The element of an array that has only one; any other value is returned as it is. */
const struct value *sole_element(const struct value *value);

/* What sum_each_sample() keeps for one request. It starts zeroed. */
struct sample_sums {
    uint32_t no_stack;  /* The stack that stands for none; 0 until it is needed. */
    uint64_t timed;     /* Samples that lost their timestamps. */
    uint64_t stackless; /* Samples that were given `no_stack`. */
};

/* Leaves each sample with its weight as its one value, no timestamps, and at least one frame. */
void sum_each_sample(struct profiles *profiles, struct profile *profile, struct sample_sums *sums);

/* Gives each function that has only a system name, or only a file, that as its name. */
uint64_t name_functions(struct profiles *profiles);

/* Makes attributes into labels that Pyroscope accepts, and leaves out those that it would
 * refuse. `was_pushed` is what pyroscope_name_profiles() has returned, or NULL for OTLP. */
MUST_CHECK enum status pyroscope_fit_labels(struct profiles *profiles, const bool *was_pushed,
                                            struct changes *changes, struct error *err);

/* For the push API: gives each Profile its usual types, and KEY_PYROSCOPE_NAME as its only
 * attribute, and drops the thread names that Pyroscope's clients do not send. A sample may be left
 * with one value and several timestamps. Returns, for each resource, whether one of those clients
 * has sent it. */
const bool *pyroscope_name_profiles(struct profiles *profiles, struct changes *changes);

/* For OTLP: makes Pyroscope list heap profiles under the name `memory`. */
void pyroscope_name_heaps(struct profiles *profiles, struct changes *changes);

/* Forgets a CPU period that is too long to be true, and dates a long Profile by its end. The last
 * leaves its timestamps out of range, so the caller removes them. */
void pyroscope_fit_period_and_time(struct profiles *profiles, uint64_t now,
                                   struct changes *changes);

#endif
