#include "receiver/pprof/scrape_state.h"

#include <stdlib.h>

struct scrape_state *scrape_state_new(struct memory_budget *budget)
{
    struct scrape_state *state = calloc(1, sizeof *state);

    if (state != NULL) {
        state->references = 1;
        share_account_open(&state->share, budget, USE_BASELINES);
    }
    return state;
}

void scrape_state_unref(struct scrape_state *state)
{
    if (state != NULL && --state->references == 0) {
        share_account_close(&state->share);
        free(state->tallies);
        free(state);
    }
}

void scrape_state_keep(struct scrape_state *state, const struct counters *counters)
{
    size_t size = counters->baseline.len * sizeof(struct tally);
    struct meter *meter = &state->share.meter;

    meter_refund(meter, state->share.account.bytes);
    /* The size seldom changes, and the same piece of the heap then serves again. */
    struct tally *tallies =
        size > 0 && meter_charge(meter, size) == STATUS_OK ? realloc(state->tallies, size) : NULL;

    if (tallies == NULL) {
        free(state->tallies);
    }
    state->tallies = tallies;
    state->counters = *counters;
    state->counters.baseline.at = state->tallies;
    if (state->tallies != NULL) {
        memcpy(state->tallies, counters->baseline.at, size);
        state->counters.no_room = false;
    } else if (size > 0) {
        state->counters.baseline.len = 0;
        state->counters.no_room = true;
    }
}
