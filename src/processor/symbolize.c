/* Names native frames. The work is done in src/symbols; this makes requests wait, and counts. */
#include "symbols/symbolize.h"

#include <stdio.h>

#include "base/utf8.h"
#include "pipeline/processor.h"
#include "symbols/search.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

static const struct metric_family frames = {.name = "profrelay_symbolize_frames_total",
                                            .help = "Bare native frames, by what came of them.",
                                            .type = METRIC_COUNTER,
                                            .labels = {"processor", "outcome"}};
static const struct metric_family weight = {
    .name = "profrelay_symbolize_weight_total",
    .help = "The weight of all samples of each request's default type.",
    .type = METRIC_COUNTER,
    .labels = {"processor", "sample_type"}};
static const struct metric_family unnamed_weight = {
    .name = "profrelay_symbolize_unnamed_weight_total",
    .help = "The part of that weight whose stacks keep a bare frame of this file.",
    .type = METRIC_COUNTER,
    .labels = {"processor", "sample_type", "file", "reason"}};

struct missing {
    struct awaited awaited;
    int64_t until; /* By clock_steady(). */
};

/* The last third of the sender's time is left for the rest of the way. */
static const void *prefetch(struct component *self, const struct request *request,
                            const struct profiles *profiles, struct arena *arena)
{
    struct missing missing = {.awaited = symbolize_prefetch(self->state, profiles, arena),
                              .until = INT64_MAX};

    if (request->deadline != 0) {
        missing.until = request->deadline - (request->deadline - clock_steady()) / 3;
    }
    return missing.awaited.len > 0 ? arena_duplicate(arena, &missing, sizeof missing) : NULL;
}

static bool is_ready(struct component *self, const void *note)
{
    const struct missing *missing = note;

    return clock_steady() >= missing->until || symbolize_is_ready(self->state, &missing->awaited);
}

static void count(const struct component *self, const struct symbolize_report *report)
{
    char type[METRIC_MAX_VALUE];
    char name[METRIC_MAX_VALUE];

    snprintf(type, sizeof type, SLICE_FMT ":" SLICE_FMT, SLICE_ARG(report->type),
             SLICE_ARG(report->unit));
    metric_add(METRIC(&frames, self->id, outcomes[OUTCOME_NAMED].label), (int64_t)report->named);
    metric_add(METRIC(&weight, self->id, type), report->weight);
    VECTOR_FOR_EACH (file, report->files) {
        const char *reason = outcomes[file->reason.outcome].label;

        slice_to_string(utf8_head(file->name, sizeof name - 1), name, sizeof name);
        metric_add(METRIC(&frames, self->id, reason), (int64_t)file->frames);
        metric_add(METRIC(&unnamed_weight, self->id, type, name, reason), file->weight);
    }
}

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    struct symbolize_report report;

    (void)request;
    if (profiles_symbolize(profiles, self->state, &report, changes, err) != STATUS_OK) {
        return err->status;
    }
    count(self, &report);
    return STATUS_OK;
}

static enum status create(struct component *self, struct error *err)
{
    struct symbolizer *symbolizer = NULL;
    enum status status = symbolizer_new(self->settings, self->runtime, self, &symbolizer, err);

    self->state = symbolizer;
    return status;
}

static void start(struct component *self)
{
    for (size_t i = 0; i < OUTCOME_COUNT; i++) {
        METRIC_DECLARE(&frames, self->id, outcomes[i].label);
    }
    search_declare_metrics(self);
}

static void destroy(struct component *self)
{
    symbolizer_free(self->state);
}

static const struct processor_ops ops = {
    .process = process, .prefetch = prefetch, .is_ready = is_ready};

const struct component_type symbolize_processor = {
    .kind = KIND_PROCESSOR,
    .name = "symbolize",
    .help = "Gives native frames their functions, files and lines, from folders of debug files and "
            "from debuginfod servers.",
    .schema = &symbols_schema,
    .signals = SIGNALS_PROFILES,
    .create = create,
    .start = start,
    .destroy = destroy,
    .processor = &ops,
};
