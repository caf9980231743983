#include "receiver/pprof/scrape_state.h"

#include <stdlib.h>

#include "base/varint/varint.h"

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
        free(state->packed);
        free(state);
    }
}

static size_t packed_size(struct baseline baseline)
{
    size_t size = 0;

    VECTOR_FOR_EACH (tally, baseline) {
        size += sizeof tally->key + varint_len((uint64_t)tally->weight);
    }
    return size;
}

static void pack(struct baseline baseline, uint8_t *at)
{
    VECTOR_FOR_EACH (tally, baseline) {
        store_le64(at, tally->key);
        at = varint_write(at + sizeof tally->key, (uint64_t)tally->weight);
    }
}

void scrape_state_keep(struct scrape_state *state, const struct counters *counters)
{
    size_t size = packed_size(counters->baseline);
    struct meter *meter = &state->share.meter;

    meter_refund(meter, state->share.account.bytes);
    /* The size seldom changes much, and the same piece of the heap then serves again. */
    uint8_t *packed =
        size > 0 && meter_charge(meter, size) == STATUS_OK ? realloc(state->packed, size) : NULL;

    if (packed == NULL) {
        free(state->packed);
    }
    state->packed = packed;
    state->counters = *counters;
    state->counters.baseline.at = NULL;
    if (packed != NULL) {
        pack(counters->baseline, packed);
        state->counters.no_room = false;
    } else if (size > 0) {
        state->counters.baseline.len = 0;
        state->counters.no_room = true;
    }
}

struct counters scrape_state_counters(const struct scrape_state *state, struct arena *arena)
{
    struct counters counters = state->counters;
    struct tally *tallies = ARENA_ARRAY(arena, struct tally, counters.baseline.len);
    const uint8_t *at = state->packed;
    uint64_t weight;

    for (uint32_t i = 0; tallies != NULL && i < counters.baseline.len; i++) {
        uint64_t key = load_le64(at);

        at = varint_read(at + sizeof key, state->packed + state->share.account.bytes, &weight);
        tallies[i] = (struct tally){.key = key, .weight = (int64_t)weight};
    }
    counters.baseline.at = tallies;
    return counters;
}
