#include "pipeline/job/worker.h"

#include "codec/otlp/resources.h"
#include "codec/otlp_json/resources.h"
#include "codec/protobuf/read.h"
#include "pipeline/job/pipelines.h"
#include "pipeline/report.h"
#include "profile/repair/repair.h"
#include "telemetry/own_context.h"

/* A model's size, as a multiple of its body's, with room for what enrichment adds. */
enum { USUAL_EXPANSION = 8 };

static bool any_pipeline_is_strict(const struct job_work *work)
{
    VECTOR_FOR_EACH (pipeline, work->pipelines) {
        if ((*pipeline)->options.strict) {
            return true;
        }
    }
    return false;
}

static bool must_wait(struct job_work *work, const struct profiles *profiles)
{
    VECTOR_FOR_EACH (pipeline, work->pipelines) {
        job_wait_prefetch(&work->wait, *pipeline, work->request, profiles, work->arena);
    }
    return job_wait_is_pending(&work->wait);
}

static enum status validate(struct run *run, struct profiles *profiles, struct error *err)
{
    struct job_work *work = run->work;
    struct span span = run_begin_step(run);
    enum status status = profiles_repair(profiles, &run->findings, err);
    uint64_t count = 0;

    if (status == STATUS_OK && !must_wait(work, profiles)) {
        if (run_counts_step(run, status)) {
            report_findings(work->receiver, &run->request->sender, &run->findings);
        }
        totals_add(&work->totals, profiles);
        work->result.revision = run->findings.of[RULE_REVISION_AMBIGUOUS].count == 0
                                    ? profiles->revision
                                    : REVISION_AUTO;
        status = findings_check_musts(&run->findings, err);
    }
    if (status == STATUS_INVALID && !any_pipeline_is_strict(work)) {
        error_prefix(err, "the request was repaired");
        status = STATUS_OK;
    }
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        count += run->findings.of[rule].count;
    }
    span_end(&span, run_step_ending("validate", status, err), LOG_INT("findings", count),
             LOG_INT("samples", profiles_sample_count(profiles)));
    return status;
}

static void add_resource_attributes(struct profiles *profiles, const struct key_values *attributes)
{
    VECTOR_FOR_EACH (resource, profiles->resources) {
        VECTOR_FOR_EACH (pair, *attributes) {
            if (key_values_find(&resource->attributes, pair->key) == NULL) {
                key_values_set(profiles->arena, &resource->attributes, pair->key, pair->value);
            }
        }
    }
}

static enum status relay_profiles(struct run *run, struct arena *arena, struct error *err)
{
    struct job_work *work = run->work;
    const struct request *request = run->request;
    struct span span = run_begin_step(run);
    struct profiles profiles;

    arena_expect(arena, run->plain.len * USUAL_EXPANSION);
    enum status status =
        profiles_decode(run->plain, &request->decoding, arena, &profiles, &run->findings, err);

    span_end(&span, run_step_ending("decode", status, err),
             LOG_STRING("format", request->decoding.format->name),
             LOG_STRING("revision", status == STATUS_OK ? revision_names[profiles.revision] : NULL),
             LOG_INT("bytes", run->plain.len));
    if (status != STATUS_OK || validate(run, &profiles, err) != STATUS_OK) {
        return err->status;
    }
    if (job_wait_is_pending(&work->wait)) {
        return STATUS_OK;
    }
    if (request->prepare != NULL && request->prepare(request, &profiles, err) != STATUS_OK) {
        return err->status;
    }
    add_resource_attributes(&profiles, &request->resource);
    if (arena_check(arena, err) != STATUS_OK) {
        return err->status;
    }
    run_pipelines(run, &profiles);
    return STATUS_OK;
}

/* Checks a request of a signal that is not decoded. Only its outermost message is read, so that a
 * sender hears of a body that is plainly wrong.
 */
static enum status check_opaque(struct slice plain, const struct format_type *format,
                                struct error *err)
{
    struct wire_fault fault = {0};
    struct wire wire = wire_open(plain, &fault);

    if (format == &json_format) {
        plain = slice_trim(plain);
        return slice_starts_with(plain, "{") && slice_ends_with(plain, "}")
                   ? STATUS_OK
                   : error_set(err, STATUS_MALFORMED, "the body is not a JSON object");
    }
    for (struct wire_field field; wire_next(&wire, &field);) {
        if (field.number == 1) {
            wire_expect(&wire, &field, WIRE_BYTES);
        }
    }
    return wire_check(&fault, plain, err);
}

static bool resources_are_read(const struct job_work *work)
{
    bool read = false;

    VECTOR_FOR_EACH (pipeline, work->pipelines) {
        VECTOR_FOR_EACH (processor, (*pipeline)->processors) {
            read |= (*processor)->type->processor->process != NULL;
        }
        VECTOR_FOR_EACH (connection, (*pipeline)->connections) {
            read |= connection->connector->type->connector != NULL;
        }
    }
    return read;
}

static enum status decode_resources(struct run *run, struct arena *arena, struct profiles *model,
                                    struct error *err)
{
    const struct request *request = run->request;
    enum status status =
        request->decoding.format == &json_format
            ? otlp_json_resources_decode(run->plain, signals[request->signal].resources_field,
                                         arena, model, err)
            : otlp_resources_decode(run->plain, arena, model, err);

    if (status != STATUS_OK || profiles_repair(model, &run->findings, err) != STATUS_OK) {
        return err->status;
    }
    report_findings(run->work->receiver, &request->sender, &run->findings);
    return STATUS_OK;
}

static enum status relay_opaque(struct run *run, struct arena *arena, struct error *err)
{
    const struct request *request = run->request;
    struct record *received = &run->received;
    struct profiles resources = {.arena = arena};
    enum status status = check_opaque(run->plain, request->decoding.format, err);

    if (status != STATUS_OK || run->plain.len == 0) {
        return status;
    }
    *received = (struct record){.signal = request->signal,
                                .format = request->decoding.format,
                                .compression = request->compression,
                                .plain_size = run->plain.len,
                                .body = blob_from_buffer(run->work->body)};
    if (received->body == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    account_take_over(&run->account, received->body->bytes.len);
    run->plain = request->compression == COMPRESSION_NONE ? received->body->bytes : run->plain;
    if (resources_are_read(run->work)) {
        status = decode_resources(run, arena, &resources, err);
    }
    if (status == STATUS_OK) {
        run_pipelines(run, &resources);
    }
    blob_unref(received->body);
    return status;
}

static enum status relay(struct run *run, struct buffer *inflated, struct arena *arena,
                         struct error *err)
{
    const struct request *request = run->request;

    if (request->compression != COMPRESSION_NONE) {
        if (compression_inflate(request->compression, run->plain, inflated, err) != STATUS_OK) {
            return err->status;
        }
        run->plain = buffer_slice(inflated);
    }
    return request->signal == SIGNAL_PROFILES ? relay_profiles(run, arena, err)
                                              : relay_opaque(run, arena, err);
}

/* Leaves `run->account` open, since it pays for the records. `max_memory` is 0 for no bound. */
static void process(struct run *run, struct job_work *work, size_t max_size, size_t max_memory)
{
    struct error *err = &work->result.error;
    struct buffer inflated;
    struct arena arena;

    *run = (struct run){.work = work, .request = work->request, .plain = buffer_slice(work->body)};
    thread_context_attach(&work->request->trace.context, work->receiver->id);
    account_open(&run->account, work->account->budget, ACCOUNT_WORK);
    run->account.held_elsewhere = work->account->bytes;
    run->account.limit = max_memory;
    arena_init(&arena, max_memory != 0 ? max_memory : MAX_MODEL_SIZE, &run->account.meter);
    buffer_init(&inflated, MIN(work->request->inflated_limit, max_size), &run->account.meter);
    err->status = relay(run, &inflated, &arena, err);
    work->result.retryable = err->status == STATUS_NO_MEMORY;
    arena_deinit(&arena);
    buffer_deinit(&inflated);
    thread_context_detach();
}

static void hand_over_records(struct job_work *work)
{
    buffer_deinit(work->body);
    VECTOR_FOR_EACH (submission, work->submissions) {
        submission->result.retryable = submission->result.error.status == STATUS_NO_MEMORY ||
                                       submission->result.error.status == STATUS_UNAVAILABLE;
        account_take_over(work->account, record_body_size(&submission->record));
    }
}

void job_process(struct job_work *work)
{
    struct run run;

    process(&run, work, SIZE_MAX, 0);
    if (!job_wait_is_pending(&work->wait)) {
        hand_over_records(work);
    }
    account_close(&run.account);
}

static bool lacked_room(const struct job_result *result)
{
    return result->error.status == STATUS_TOO_LARGE || result->error.status == STATUS_NO_MEMORY;
}

static void discard_results(struct job_work *work)
{
    work->result = (struct job_result){0};
    work->totals = (struct totals){.arena = work->arena};
    VECTOR_FOR_EACH (submission, work->submissions) {
        blob_unref(submission->record.body);
        submission->record = (struct record){0};
        submission->result = (struct job_result){0};
    }
}

bool job_process_within(struct job_work *work, size_t max_size, size_t max_memory)
{
    struct run run;

    process(&run, work, max_size, max_memory);
    bool gave_up = lacked_room(&work->result);

    VECTOR_FOR_EACH (submission, work->submissions) {
        gave_up |= lacked_room(&submission->result);
    }
    if (gave_up) {
        discard_results(work);
        work->steps_counted = run.steps_counted;
    } else {
        hand_over_records(work);
    }
    account_close(&run.account);
    return !gave_up;
}
