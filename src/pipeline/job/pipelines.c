#include "pipeline/job/pipelines.h"

#include <stdio.h>

#include "codec/otlp/resources.h"
#include "codec/otlp_json/resources.h"
#include "pipeline/report.h"
#include "pipeline/routes.h"
#include "profile/compact/compact.h"
#include "telemetry/own_context.h"
#include "transform/sample_types.h"

/* A model, and whether the stage that has it is its last user and so may change it. */
struct model_ref {
    struct profiles profiles;
    bool exclusive;
    bool compact;
    bool changed; /* It may differ from what was received. */
    /* The submissions after the last stage that left data out. None has more than this model. */
    struct submission_range covers;
    struct changes changes;
};

struct span run_begin_step(const struct run *run)
{
    struct span span = span_start(&run->request->trace);

    thread_context_attach(&span.trace.context, run->work->receiver->id);
    return span;
}

struct span_ending run_step_ending(const char *name, enum status status, const struct error *err)
{
    return (struct span_ending){
        .kind = SPAN_INTERNAL, .name = name, .error = status != STATUS_OK ? err->message : NULL};
}

bool run_counts_step(struct run *run, enum status status)
{
    run->gives_up |=
        run->account.limit != 0 && (status == STATUS_TOO_LARGE || status == STATUS_NO_MEMORY);
    return !run->gives_up && ++run->steps_counted > run->work->steps_counted;
}

static enum status make_exclusive(struct model_ref *model, struct arena *arena, struct error *err)
{
    struct profiles shared = model->profiles;
    bool was_exclusive = model->exclusive;

    model->exclusive = true;
    model->compact = false;
    model->changed = true;
    return was_exclusive ? STATUS_OK : profiles_clone(&model->profiles, &shared, arena, err);
}

static enum status make_compact(struct model_ref *model, struct error *err)
{
    bool was_compact = model->compact;

    model->compact = true;
    return was_compact ? STATUS_OK : profiles_compact(&model->profiles, err);
}

static struct record_encoder encoder_for(struct run *run, const struct submission *submission,
                                         struct changes *changes)
{
    return (struct record_encoder){
        .options = &submission->options, .meter = &run->account.meter, .changes = changes};
}

static enum status apply_preset(const struct submission *submission, struct model_ref *model,
                                struct arena *arena, struct error *err)
{
    const struct exporter_settings *settings = submission->node->info.settings;

    if (settings == NULL ||
        (preset_of(settings->backend)->apply == NULL && settings->sample_types.len == 0)) {
        return STATUS_OK;
    }
    const struct preset *preset = preset_of(settings->backend);
    const char *transport = submission->request->sender.transport;
    struct preset_options options = {.now = submission->request->arrival,
                                     .sample_types = settings->sample_types.at,
                                     .sample_type_count = settings->sample_types.len,
                                     .request_bytes = submission->options.limits.request_bytes,
                                     .times = sending_queue_times(submission->node),
                                     .live = strcmp(transport, "file") != 0,
                                     .beside_cpu = submission->request->beside_cpu};

    if (make_exclusive(model, arena, err) != STATUS_OK) {
        return err->status;
    }
    sample_types_select(&model->profiles, &options, &model->changes);
    return preset->apply != NULL ? preset->apply(&model->profiles, &options, &model->changes, err)
                                 : STATUS_OK;
}

static enum status encode_submission(struct run *run, struct submission *submission,
                                     struct model_ref *model, struct arena *arena,
                                     struct error *err)
{
    size_t size_hint = run->request->decoding.format == &protobuf_format ? run->plain.len : 0;
    struct record_encoder encoder = encoder_for(run, submission, &model->changes);

    if (apply_preset(submission, model, arena, err) != STATUS_OK ||
        make_compact(model, err) != STATUS_OK) {
        return err->status;
    }
    if (!profiles_have_content(&model->profiles)) {
        return STATUS_OK;
    }
    submission->items = profiles_sample_count(&model->profiles);
    return record_encode(&encoder, &model->profiles, size_hint, &submission->record, err);
}

static enum status encode_resources(struct run *run, struct submission *submission,
                                    const struct model_ref *model, struct error *err)
{
    const struct signal_info *signal = &signals[run->request->signal];
    struct record_encoder encoder = encoder_for(run, submission, NULL);
    bool is_json = run->received.format == &json_format;

    if (is_json && !submission->node->info.relays_json) {
        return error_set(
            err, STATUS_UNSUPPORTED,
            "%s are relayed undecoded, and the exporter %s cannot send JSON: send protobuf",
            signal->name, submission->node->exporter->id);
    }
    if (!model->changed) {
        return record_copy(&encoder, &run->received, run->plain, &submission->record, err);
    }
    SCOPED_BUFFER(plain, MAX_MODEL_SIZE, encoder.meter);
    if (is_json) {
        otlp_json_resources_encode(&model->profiles, signal->resources_field, &plain);
    } else {
        otlp_resources_encode(&model->profiles, &plain);
    }
    if (buffer_check(&plain, err) != STATUS_OK) {
        return err->status;
    }
    return record_rewrite(&encoder, &run->received, buffer_slice(&plain), &submission->record, err);
}

/* What the counters count: samples, or one request of another signal. */
static uint64_t items_of(const struct run *run, const struct model_ref *model)
{
    return run->request->signal == SIGNAL_PROFILES ? profiles_sample_count(&model->profiles) : 1;
}

static struct inspection inspection_of(const struct run *run, const struct model_ref *model)
{
    bool is_decoded = run->request->signal == SIGNAL_PROFILES;

    return (struct inspection){.request = run->request,
                               .size = run->plain.len,
                               .profiles = is_decoded ? &model->profiles : NULL,
                               .findings = &run->findings,
                               .changes = is_decoded ? &model->changes : NULL};
}

static void inspect(const struct run *run, const struct submission *submission,
                    const struct model_ref *model)
{
    struct component *exporter = submission->node->exporter;
    struct inspection inspection = inspection_of(run, model);

    if (exporter->type->exporter->inspect != NULL) {
        exporter->type->exporter->inspect(exporter, &inspection);
    }
    if (inspection.profiles != NULL) {
        report_inspected(exporter, profiles_sample_count(inspection.profiles));
    }
}

static void fill_submission(struct run *run, struct submission *submission, struct model_ref *model)
{
    const struct exporter_settings *settings = submission->node->info.settings;
    struct error *err = &submission->result.error;
    struct span span = run_begin_step(run);
    SCOPED_ARENA(arena, MAX_MODEL_SIZE, &run->account.meter);

    submission->items = profiles_sample_count(&model->profiles);
    if (settings != NULL && settings->sample_types.len > 0) {
        submission->covers = (struct submission_range){.at = submission, .len = 1};
    }
    err->status = encode_submission(run, submission, model, &arena, err);
    if (run_counts_step(run, err->status) && err->status == STATUS_OK) {
        report_changes(&submission->node->exporter->log, &model->changes);
    }
    span_end(&span, run_step_ending("encode", err->status, err),
             LOG_STRING("exporter", submission->node->exporter->id),
             LOG_INT("samples", submission->items),
             LOG_INT("bytes", record_body_size(&submission->record)));
}

static void count_processed(struct run *run, const struct component *processor, enum status status,
                            uint64_t samples_in, uint64_t samples_out)
{
    if (run_counts_step(run, status) && run->request->signal == SIGNAL_PROFILES) {
        report_processed(processor, samples_in, samples_out);
    }
}

static enum status run_processor(struct run *run, struct component *processor,
                                 struct model_ref *model, struct arena *arena, struct error *err)
{
    uint64_t before = profiles_sample_count(&model->profiles);
    char name[128] = "";

    if (processor->type->processor->process == NULL) {
        count_processed(run, processor, STATUS_OK, before, before);
        return STATUS_OK;
    }
    struct span span = run_begin_step(run);
    enum status status = make_exclusive(model, arena, err);
    if (status == STATUS_OK) {
        status = processor->type->processor->process(processor, run->request, &model->profiles,
                                                     &model->changes, err);
    }
    /* Its next requests are likely to be the same, and each would be worked on twice. */
    if (status == STATUS_TOO_LARGE && run->request->is_on_loop) {
        processor->outgrew_loop = true;
    }
    uint64_t after = status == STATUS_OK ? profiles_sample_count(&model->profiles) : 0;
    count_processed(run, processor, status, before, after);
    span_end(&span,
             run_step_ending((snprintf(name, sizeof name, "processor/%s", processor->id), name),
                             status, err),
             LOG_INT("samples.in", before), LOG_INT("samples.out", after));
    return status;
}

static void show_observers(struct run *run, const struct pipeline *pipeline,
                           const struct model_ref *model)
{
    VECTOR_FOR_EACH (change, model->changes) {
        changes_add(&run->changes, change->kind, change->count);
    }
    if (pipeline->nodes.len > 0 && !pipeline->is_unobserved) {
        run->work->observation.size = run->plain.len;
        observe_part(run->work->receiver, run->request, &run->work->observation, &model->profiles);
        run->observed = true;
    }
}

static enum status run_processors(struct run *run, const struct pipeline *pipeline,
                                  struct model_ref *model, struct arena *arena, struct error *err)
{
    VECTOR_FOR_EACH (processor, pipeline->processors) {
        enum status status = run_processor(run, *processor, model, arena, err);

        if (status != STATUS_OK) {
            return status;
        }
    }
    enum status status = make_compact(model, err);

    if (run_counts_step(run, status) && status == STATUS_OK) {
        report_changes(NULL, &model->changes);
    }
    if (status != STATUS_OK) {
        return status;
    }
    /* Only a name that leaves may be shown, and held data counts when it first came. */
    if (pipeline->nodes.len > 0 && !pipeline->is_unobserved && !run->request->is_observed &&
        run->request->signal == SIGNAL_PROFILES) {
        report_services(&model->profiles, run->request->arrival);
    }
    if (!run->observed && run->request->signal == SIGNAL_PROFILES) {
        show_observers(run, pipeline, model);
    }
    return STATUS_OK;
}

/* Whether there is nothing to send. A request that nobody has looked into may hold anything. */
static bool is_empty(const struct run *run, const struct model_ref *model)
{
    return run->request->signal == SIGNAL_PROFILES
               ? !profiles_have_content(&model->profiles)
               : model->changed && model->profiles.resources.len == 0;
}

static void stage_submission(struct run *run, struct submission *submission,
                             const struct model_ref *model)
{
    struct component *holder = submission->node->exporter;
    struct error *err = &submission->result.error;
    struct span span = run_begin_step(run);
    struct changes changes = {0};
    char name[128];

    submission->items = profiles_sample_count(&model->profiles);
    if (!is_empty(run, model)) {
        err->status = holder_of(holder)->stage(holder, submission, &model->profiles, &changes, err);
    }
    if (err->status == STATUS_OK) {
        report_changes(&holder->log, &changes);
    }
    span_end(&span,
             run_step_ending((snprintf(name, sizeof name, "processor/%s", holder->id), name),
                             err->status, err),
             LOG_INT("samples.in", submission->items));
}

static void refuse(struct submission *submissions, uint32_t count, uint64_t items,
                   const struct error *why)
{
    for (uint32_t i = 0; i < count; i++) {
        submissions[i].result.error = *why;
        submissions[i].items = items;
    }
}

/* A reference for a later stage, which may change the model only if it is the last to use it. */
static struct model_ref hand_on(const struct model_ref *model, bool is_last)
{
    return (struct model_ref){.profiles = model->profiles,
                              .exclusive = model->exclusive && is_last,
                              .compact = model->compact,
                              .changed = model->changed,
                              .covers = model->covers};
}

static void run_pipeline(struct run *run, const struct pipeline *pipeline,
                         struct submission *submissions, struct model_ref *model,
                         const bool *chosen);

static enum status find_routes(struct run *run, struct component *connector,
                               struct model_ref *model, struct arena *arena, struct routes *routes,
                               struct error *err)
{
    const struct connector_ops *ops = connector->type->connector;
    uint32_t count = ops->pipelines(connector->settings).len;

    if (make_exclusive(model, arena, err) != STATUS_OK ||
        routes_init(routes, &model->profiles, count, arena, err) != STATUS_OK ||
        ops->route(connector, run->request, &model->profiles, routes, &model->changes, err) !=
            STATUS_OK) {
        return err->status;
    }
    report_changes(&connector->log, &model->changes);
    return arena_check(arena, err);
}

/* NULL if the pipeline gets nothing. */
static const bool *chosen_for(const struct routes *routes, const struct component *connector,
                              const struct pipeline *pipeline)
{
    struct config_strings ids = connector->type->connector->pipelines(connector->settings);

    for (uint32_t i = 0; i < ids.len; i++) {
        if (strcmp(ids.at[i], pipeline->settings->id) == 0) {
            return routes->chosen[i];
        }
    }
    return NULL;
}

/* Returns the submissions that follow those of the pipelines that it leads to. */
static struct submission *run_connector(struct run *run, const struct connection *connection,
                                        struct submission *submissions, struct model_ref *model)
{
    struct component *connector = connection->connector;
    bool divides = connector->type->connector != NULL;
    bool was_observed = run->observed;
    struct routes routes = {0};
    struct error err = {0};
    SCOPED_ARENA(arena, MAX_MODEL_SIZE, &run->account.meter);

    err.status = divides ? find_routes(run, connector, model, &arena, &routes, &err) : STATUS_OK;
    for (uint32_t i = 0; i < connection->pipelines.len; i++) {
        const struct pipeline *next = connection->pipelines.at[i];
        struct model_ref part = hand_on(model, i + 1 == connection->pipelines.len);

        if (err.status != STATUS_OK) {
            refuse(submissions, next->submission_count, items_of(run, model), &err);
        } else if (!divides) {
            run_pipeline(run, next, submissions, &part, NULL);
        } else if (chosen_for(&routes, connector, next) != NULL) {
            const bool *chosen = chosen_for(&routes, connector, next);
            bool any_observed = run->observed;

            run->observed = was_observed || !routes_claim(&routes, chosen);
            run_pipeline(run, next, submissions, &part, chosen);
            run->observed |= any_observed;
        }
        submissions += next->submission_count;
    }
    return submissions;
}

static void run_exporters(struct run *run, const struct pipeline *pipeline,
                          struct submission *submissions, const struct model_ref *processed)
{
    uint32_t users = pipeline->nodes.len + pipeline->connections.len;

    for (uint32_t i = 0; i < pipeline->nodes.len; i++, submissions++) {
        struct model_ref model = hand_on(processed, --users == 0);

        submissions->covers = processed->covers;
        if (pipeline->rest != NULL) {
            stage_submission(run, submissions, processed);
        } else if (submissions->node->queue == NULL) {
            inspect(run, submissions, processed);
        } else if (run->request->signal == SIGNAL_PROFILES) {
            fill_submission(run, submissions, &model);
        } else if (!is_empty(run, &model)) {
            submissions->items = 1;
            submissions->result.error.status =
                encode_resources(run, submissions, &model, &submissions->result.error);
        }
    }
    for (uint32_t i = 0; i < pipeline->connections.len && !is_empty(run, processed); i++) {
        struct model_ref model = hand_on(processed, --users == 0);

        submissions = run_connector(run, &pipeline->connections.at[i], submissions, &model);
    }
}

/* It shrinks when data is left out. */
static uint64_t amount_of(const struct run *run, const struct model_ref *model)
{
    return items_of(run, model) + model->profiles.resources.len;
}

/* `chosen` marks the items that a connector gives to the pipeline; NULL is all of them. */
static void run_pipeline(struct run *run, const struct pipeline *pipeline,
                         struct submission *submissions, struct model_ref *model,
                         const bool *chosen)
{
    bool may_divide = pipeline->submission_count < model->covers.len;
    uint64_t offered = may_divide ? amount_of(run, model) : 0;
    struct error err = {0};
    SCOPED_ARENA(arena, MAX_MODEL_SIZE, &run->account.meter);

    if (chosen != NULL && make_exclusive(model, &arena, &err) == STATUS_OK) {
        routes_keep(&model->profiles, chosen, &model->changes);
        /* So that the processors count and fetch nothing for the other parts' entries. */
        err.status = make_compact(model, &err);
    }
    uint64_t items = err.status == STATUS_OK ? items_of(run, model) : 0;

    if (err.status == STATUS_OK) {
        err.status = run_processors(run, pipeline, model, &arena, &err);
    }
    if (err.status == STATUS_OK) {
        if (may_divide && amount_of(run, model) < offered) {
            model->covers =
                (struct submission_range){.at = submissions, .len = pipeline->submission_count};
        }
        run_exporters(run, pipeline, submissions, model);
    } else {
        refuse(submissions, pipeline->submission_count, items, &err);
    }
}

void run_pipelines(struct run *run, const struct profiles *repaired)
{
    const struct job_work *work = run->work;
    struct model_ref whole = {.profiles = *repaired,
                              .exclusive = true,
                              .compact = true,
                              .covers = {.at = work->submissions.at, .len = work->submissions.len}};
    struct submission *submissions = work->submissions.at;

    if (is_empty(run, &whole)) {
        return;
    }
    run->observed = run->request->is_observed;
    for (uint32_t at = 0; at < work->pipelines.len;) {
        const struct pipeline *pipeline = work->pipelines.at[at];

        at += pipeline->reach.len;
        struct model_ref model = hand_on(&whole, at == work->pipelines.len);
        run_pipeline(run, pipeline, submissions, &model, NULL);
        submissions += pipeline->submission_count;
    }
    observe_request(work->receiver, run->request, &work->observation, &run->findings,
                    &run->changes);
}
