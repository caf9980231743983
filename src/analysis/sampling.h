/* Works out how many samples a profiler took to arrive at a weight. Noise depends on that number:
 * a second of CPU time is known well from 1,000 samples, and badly from 10.
 *
 * The result is given as a variance, which is the sum of the squared weights of those samples.
 * Variances add up as weights do. docs/comparing.md lists the rules. */
#ifndef ANALYSIS_SAMPLING_H
#define ANALYSIS_SAMPLING_H

#include "profile/model.h"

/* How the samples of one Profile were taken. */
struct sampling {
    double interval; /* The weight of one sample. */
    bool has_events; /* Each value with a timestamp was recorded by itself. */
    bool is_guess;   /* Nothing in the Profile tells the interval. */
    /* If not NULL, a Profile of the same samples, in which each one taken weighs `interval`. */
    const struct profile *counter;
};

/* Of the Profile at the cursor, in a valid model. Failures are left in `scratch`. */
struct sampling sampling_of(const struct profiles *profiles, const struct profile_cursor *at,
                            struct arena *scratch);

/* Of the weight of the Profile's sample with this index. */
double sampling_variance(const struct sampling *sampling, const struct profile *profile,
                         uint32_t index);

#endif
