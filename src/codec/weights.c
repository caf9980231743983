#include "codec/weights.h"

#include <math.h>

#include "profile/unit.h"

static const char *const finer_counts[] = {"count", "millicount", "microcount", "nanocount"};

enum { MAX_STEPS = ARRAY_LEN(finer_counts) - 1, MAX_TYPE_LEN = 256 };

static struct slice usual_unit(struct slice type)
{
    if (slice_is(type, "cpu") || slice_is(type, "wall") || slice_is(type, "off_cpu") ||
        slice_ends_with(type, "delay")) {
        return SLICE("nanoseconds");
    }
    return slice_ends_with(type, "space") ? SLICE("bytes") : SLICE("count");
}

struct weights weights_of_type(struct slice stated)
{
    struct weights weights = {.factor = 1};

    /* A type may end in a slash of its own, as perf's `cpu/cycles/` does. */
    if (!slice_cut_last(stated, '/', &weights.type, &weights.unit) || weights.unit.len == 0) {
        weights.type = stated.len > 0 ? stated : SLICE("samples");
        weights.unit = usual_unit(weights.type);
    }
    return weights;
}

bool weights_type_is_valid(struct slice stated)
{
    return stated.len > 0 && stated.len <= MAX_TYPE_LEN && stated.data[0] != '/';
}

bool weight_fits(long double weight)
{
    return weight >= INT64_MIN && weight <= INT64_MAX;
}

static int64_t nearest(long double number)
{
    if (!weight_fits(number)) {
        return number > 0 ? INT64_MAX : INT64_MIN;
    }
    int64_t whole = (int64_t)number;

    return whole + (number - whole >= 0.5L) - (number - whole <= -0.5L);
}

/* A sum of doubles, such as 0.30000000000000004, is off in its last digits. */
static bool is_whole(long double number)
{
    return fabsl(number - nearest(number)) <= fabsl(number) * 1e-14L;
}

void weights_note(struct weights *weights, long double weight)
{
    unsigned steps = 0;

    weight *= weights->factor;
    weights->sum += fabsl(weight);
    for (; steps < MAX_STEPS && !is_whole(weight); steps++) {
        weight *= 1000;
    }
    weights->steps = MAX(weights->steps, steps);
}

static bool is_cpu(const struct weights *weights)
{
    return slice_is(weights->type, "samples") || slice_is(weights->type, "cpu");
}

/* A period says nothing of bytes or objects. */
static bool follows_clock(const struct weights *weights)
{
    return is_cpu(weights) || slice_is(weights->type, "wall");
}

/* Backends know no unit below a nanosecond or a byte, so those are rounded. */
void weights_refine(struct weights *weights, int64_t period, struct findings *findings)
{
    bool is_count = slice_is(weights->unit, "count");
    int64_t nanoseconds =
        is_count && follows_clock(weights) ? period : unit_nanoseconds(weights->unit);

    if (weights->steps == 0 || nanoseconds == 1) {
        return;
    }
    if (nanoseconds > 1 && weight_fits(weights->sum * nanoseconds)) {
        weights->factor *= nanoseconds;
        weights->type = is_count && is_cpu(weights) ? SLICE("cpu") : weights->type;
        weights->unit = SLICE("nanoseconds");
        is_count = false;
    }
    for (unsigned step = 1;
         is_count && step <= weights->steps && weight_fits(weights->sum * weights->factor * 1000);
         step++) {
        weights->factor *= 1000;
        weights->unit = slice_from_string(finer_counts[step]);
    }
    struct finding *first = findings_add(findings, RULE_WEIGHT_FRACTION);

    finding_set_path(first, "the weights");
    finding_set_message(first, "some have a fraction; they are given in whole " SLICE_FMT,
                        SLICE_ARG(weights->unit));
}

int64_t weights_convert(struct weights *weights, long double weight)
{
    long double exact = weight * weights->factor + weights->carry;
    int64_t whole = nearest(exact);

    weights->carry = weight_fits(exact) ? exact - whole : 0;
    return whole;
}

uint32_t weights_profile(const struct weights *weights, struct builder *builder, uint32_t resource,
                         int64_t period)
{
    uint32_t number = builder_profile(builder, resource, weights->type, weights->unit);
    bool is_count = slice_is(weights->unit, "count");

    if (period > 0 && follows_clock(weights) &&
        (is_count || unit_nanoseconds(weights->unit) != 0)) {
        builder_set_period(builder, number, is_cpu(weights) ? SLICE("cpu") : SLICE("wall"),
                           SLICE("nanoseconds"), period);
    }
    return number;
}
