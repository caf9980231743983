#include "receiver/pprof/counters.h"

/* All three are numbers of answers. */
enum {
    /* One change of process is a restart as a rule. Two within this many are a load balancer. */
    WATCHFUL = 10,
    /* Behind a load balancer, subtracting resumes after this many from one process. */
    WITHHELD_WHEN_SHARED = 100,
    /* Where only falling counters tell of another process, the next rise may be a change back. */
    WITHHELD_AFTER_FALL = 3,
};

bool counts_from_start(struct slice type)
{
    return slice_starts_with(type, "alloc_") || slice_is(type, "contentions") ||
           slice_is(type, "delay");
}

bool counters_need_seconds(const struct counters *counters)
{
    bool identified = counters->vdso_address != 0 && !counters->same_addresses;

    return counters->baseline.time != 0 && counters->seconds != SECONDS_DO_NOT_WORK &&
           (!identified || counters->withheld_for > 0 || counters->no_room);
}

/* Go dates its difference by the end. Subtracting nothing still joins the samples of one stack,
 * which may come as a large gain and a large loss where Go has grouped its frames in two ways. */
static enum status take_difference(const struct profile *any, struct counters_answer *answer,
                                   struct error *err)
{
    uint64_t end = any->time != 0 ? any->time : answer->arrival;
    struct subtraction from_zero = {
        .is_cumulative = counts_from_start,
        .before.time = end > any->duration ? end - any->duration : end,
        .now = end,
        .arena = answer->arena,
    };

    answer->outcome = COUNTERS_DIFFERENCE;
    return profiles_subtract(answer->profiles, &from_zero, err);
}

static void withhold_gains(struct profiles *profiles)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (counts_from_start(profiles_string(profiles, at.profile->sample_type.type))) {
            at.profile->samples.len = 0;
        }
    }
}

static void note_other_process(struct counters *counters, bool by_address)
{
    if (!by_address) {
        counters->same_addresses = counters->vdso_address != 0;
        counters->withheld_for = WITHHELD_AFTER_FALL;
    } else if (counters->watchful_for > 0 || counters->withheld_for > 0) {
        counters->withheld_for = WITHHELD_WHEN_SHARED;
    }
    counters->watchful_for = WATCHFUL;
    if (counters->seconds == SECONDS_DO_NOT_WORK) {
        counters->seconds = SECONDS_UNTRIED;
    }
}

/* A new process may have run for long behind a load balancer. Only on this host, and after the
 * target was down, is it taken to have just started, so that all it has counted is new. */
static enum status take_totals(struct counters *counters, struct counters_answer *answer,
                               struct error *err)
{
    uint64_t address = answer->profiles->vdso_address;
    bool moved = counters->baseline.time != 0 && address != 0 && address != counters->vdso_address;
    bool withheld =
        counters_need_seconds(counters) || counters->withheld_for > 0 || counters->no_room;
    bool restart_likely = counters->was_down && counters->withheld_for == 0;
    struct subtraction subtraction = {
        .is_cumulative = counts_from_start,
        .before = moved ? (struct baseline){.time = counters->baseline.time} : counters->baseline,
        .now = answer->arrival,
        .arena = answer->arena,
    };

    if (profiles_subtract(answer->profiles, &subtraction, err) != STATUS_OK) {
        return err->status;
    }
    bool changed = (moved || subtraction.fell) && !restart_likely;

    if (changed || withheld) {
        withhold_gains(answer->profiles);
    }
    if (changed) {
        answer->outcome = COUNTERS_OTHER_PROCESS;
        note_other_process(counters, moved);
    } else {
        counters->watchful_for -= counters->watchful_for > 0;
        counters->withheld_for -= counters->withheld_for > 0;
    }
    counters->was_down &= subtraction.after.time == counters->baseline.time;
    counters->vdso_address = address != 0 ? address : counters->vdso_address;
    counters->baseline = subtraction.after;
    return STATUS_OK;
}

enum status counters_take(struct counters *counters, struct counters_answer *answer,
                          struct error *err)
{
    struct profile_cursor first = {0};

    answer->outcome = COUNTERS_SAME_PROCESS;
    if (!answer->asked_seconds) {
        return take_totals(counters, answer, err);
    }
    /* A server that knows nothing of `seconds` answers with its totals, which have no duration. */
    if (!profiles_next(answer->profiles, &first) || first.profile->duration == 0) {
        counters->seconds = counters->seconds == SECONDS_WORK ? SECONDS_WORK : SECONDS_DO_NOT_WORK;
        return take_totals(counters, answer, err);
    }
    counters->seconds = SECONDS_WORK;
    return take_difference(first.profile, answer, err);
}
