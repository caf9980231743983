#include "receiver/pprof/scraper.h"

#include <stdlib.h>

#include "pipeline/job/job.h"
#include "receiver/pprof/health.h"
#include "receiver/pprof/options.h"
#include "receiver/pprof/pages.h"
#include "receiver/pprof/prepare.h"
#include "receiver/pprof/response.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

#define TRANSPORT "scrape"
#define POLL (50 * MILLISECOND)
/* For Go to notice that a CPU profile was cancelled, since it would refuse a second one. */
#define AFTER_RELOAD (1 * SECOND)

static const struct metric_family scrapes_total = {
    .name = "profrelay_scrapes_total",
    .help =
        "Scrapes that were accepted or failed, or that the relay dropped, skipped or cancelled.",
    .type = METRIC_COUNTER,
    .labels = {"receiver", "outcome"}};
static const struct metric_family process_changes = {
    .name = "profrelay_scrape_process_changes_total",
    .help = "Answers from another process than the one before, which gave no difference.",
    .type = METRIC_COUNTER,
    .labels = {"receiver"}};

/* One request and its answer. A reload may hand it to another scraper, so that a profile which is
 * being recorded goes through the new pipelines. */
struct fetch {
    struct scraper *scraper;
    struct scrape_target
        *origin; /* Whose client and memory account it uses; NULL until it is sent. */
    struct turn turn;
    bool missed; /* An interval passed while it waited for its turn. */
    struct arena head;
    struct client_call call;
    bool asked_seconds;  /* For a difference of a cumulative page. */
    bool answered;       /* The call's body waits to be accepted. */
    int64_t retry_until; /* By clock_steady(). */
};

static void end_turn(struct fetch *fetch)
{
    if (fetch->origin != NULL && fetch->turn.held &&
        (fetch->origin->stopped || descriptors_are_short())) {
        client_close_idle(fetch->origin->upstream.client);
    }
    turn_end(&fetch->turn);
}

static void release_fetch(struct scraper *scraper)
{
    struct fetch *fetch = scraper->fetch;

    if (fetch == NULL) {
        return;
    }
    client_call_deinit(&fetch->call);
    end_turn(fetch);
    arena_deinit(&fetch->head);
    if (fetch->origin != NULL) {
        fetch->origin->fetches--;
    }
    free(fetch);
    scraper->fetch = NULL;
}

void scraper_declare_metrics(const struct component *receiver)
{
    static const char *const outcomes[] = {"accepted", "failed", "dropped", "skipped", "cancelled"};

    for (size_t i = 0; i < ARRAY_LEN(outcomes); i++) {
        METRIC_DECLARE(&scrapes_total, receiver->id, outcomes[i]);
    }
    METRIC_DECLARE(&process_changes, receiver->id);
    job_declare_metrics(receiver, TRANSPORT);
}

static void count_scrape(const struct scraper *scraper, const char *outcome)
{
    metric_add(METRIC(&scrapes_total, scraper->target->receiver->id, outcome), 1);
}

static void wait_until_due(struct scraper *scraper)
{
    const struct scrape_state *state = scraper->state;
    int64_t due = state->due != 0 ? state->due : state->first_due;

    timer_start(&scraper->timer, state->totals_due ? 0 : due - clock_steady());
}

static void end_scrape(struct scraper *scraper, const char *outcome)
{
    count_scrape(scraper, outcome);
    release_fetch(scraper);
    if (!scraper->target->stopped) {
        wait_until_due(scraper);
    }
}

static void fail_scrape(struct scraper *scraper, const struct error *err)
{
    health_note_failure(scraper, err);
    end_scrape(scraper, "failed");
}

/* What is still missing although the page has answered. */
static enum shortage shortage_of(const struct scraper *scraper)
{
    const struct counters *counters = &scraper->state->counters;

    if (counters->no_room && counters->seconds == SECONDS_DO_NOT_WORK) {
        return SHORT_OF_BASELINES;
    }
    return scraper->fetch != NULL && scraper->fetch->missed ? SHORT_OF_DESCRIPTORS
                                                            : SHORT_OF_NOTHING;
}

/* A dropped scrape leaves the baseline as it was, so the next subtraction makes up for it. */
static void on_refusal(struct scraper *scraper, const struct job_result *result)
{
    const struct fetch *fetch = scraper->fetch;
    bool has_body = fetch != NULL && fetch->answered;

    if (!result->retryable) {
        fail_scrape(scraper, &result->error);
        return;
    }
    if (has_body) {
        health_note_answer(scraper, scraper->state->shortage);
    }
    if (has_body && result->retry_after < fetch->retry_until - clock_steady()) {
        timer_start(&scraper->timer, result->retry_after);
        return;
    }
    if (result->error.status == STATUS_NO_MEMORY) {
        health_note_shortage(scraper, SHORT_OF_ANSWERS);
    }
    end_scrape(scraper, "dropped");
}

static struct sender sender_of(const struct scrape_target *target)
{
    return (struct sender){.transport = TRANSPORT,
                           .host = slice_from_string(target->upstream.address.host),
                           .source = slice_from_string(target->options->label)};
}

static void refuse(struct scraper *scraper, const struct error *why)
{
    struct sender sender = sender_of(scraper->target);
    struct job_result result;

    job_refuse(scraper->target->receiver, &sender, why, &result);
    on_refusal(scraper, &result);
}

static void report_other_process(const struct scrape_target *target)
{
    metric_add(METRIC(&process_changes, target->receiver->id), 1);
    log_info(&target->receiver->log,
             "Another process answers for a target, so one interval's allocations or contention "
             "are not known.",
             LOG_STRING("target", target->options->label));
}

static void forget_job(struct scraper *scraper)
{
    scraper->job = NULL;
    scraper->state->in_job = false;
    job_turn_end(&scraper->job_turn);
}

static void on_job_result(void *context, const struct job_result *result)
{
    struct scraper *scraper = context;

    forget_job(scraper);
    scraper->state->totals_due = scraper->preparation->outcome == COUNTERS_DIFFERENCE;
    if (result->error.status != STATUS_OK) {
        on_refusal(scraper, result);
        return;
    }
    scrape_state_keep(scraper->state, &scraper->preparation->counters);
    if (scraper->preparation->outcome == COUNTERS_OTHER_PROCESS) {
        report_other_process(scraper->target);
    }
    health_note_answer(scraper, shortage_of(scraper));
    end_scrape(scraper, "accepted");
}

static enum status fill_job(struct scraper *scraper, struct job *job, struct error *err)
{
    struct request *request = job_request(job);
    struct arena *arena = job_arena(job);
    struct slice body = buffer_slice(&scraper->fetch->call.body);
    struct scrape_preparation preparation = {
        .page = *scraper->page, .arena = arena, .asked_seconds = scraper->fetch->asked_seconds};

    preparation.page.path = NULL;
    if (scraper->page->cumulative) {
        preparation.counters = scrape_state_counters(scraper->state, arena);
    }
    scraper->preparation = arena_duplicate(arena, &preparation, sizeof preparation);
    request->sender = sender_of(scraper->target);
    request->sender.host = arena_copy(arena, request->sender.host);
    request->sender.source = arena_copy(arena, request->sender.source);
    request->decoding.format = &pprof_format;
    request->compression = compression_detect(body);
    request->resource = labels_copy(arena, scraper->target->options->resource);
    request->beside_cpu = page_is_beside_cpu(scraper->target->options, scraper->page);
    request->prepare = scrape_prepare;
    request->prepare_context = scraper->preparation;
    buffer_append(job_body(job), body);
    return arena_check(arena, err) != STATUS_OK ? err->status : buffer_check(job_body(job), err);
}

static size_t size_limit(const struct scrape_target *target)
{
    return (size_t)((const struct pprof_settings *)target->receiver->settings)->max_response_bytes;
}

static enum status start_job(struct scraper *scraper, struct error *err)
{
    struct job *job =
        job_open(scraper->target->receiver, SIGNAL_PROFILES, size_limit(scraper->target));

    if (job == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (fill_job(scraper, job, err) != STATUS_OK) {
        job_abandon(job);
        return err->status;
    }
    scraper->job = job;
    scraper->state->in_job = true;
    job_submit(job, on_job_result, scraper);
    return STATUS_OK;
}

static void on_job_turn(struct job_turn *turn)
{
    timer_start(&CONTAINER_OF(turn, struct scraper, job_turn)->timer, 0);
}

static void submit(struct scraper *scraper)
{
    const struct fetch *fetch = scraper->fetch;
    /* The job has the baseline before and after. */
    size_t baselines = 2 * sizeof(struct tally) * scraper->state->counters.baseline.len;
    int64_t patience = fetch->retry_until - clock_steady();
    struct error err;

    if (job_turn_take(&scraper->job_turn, fetch->call.body.len + baselines)) {
        if (start_job(scraper, &err) != STATUS_OK) {
            job_turn_end(&scraper->job_turn);
            refuse(scraper, &err);
        }
    } else if (patience > 0) {
        timer_start(&scraper->timer, patience);
    } else {
        job_turn_end(&scraper->job_turn);
        health_note_answer(scraper, SHORT_OF_ANSWERS);
        end_scrape(scraper, "dropped");
    }
}

/* A status of 0 is no answer, and one from 502 on is a proxy's word that there was none. */
static void learn_from_failure(const struct fetch *fetch)
{
    struct counters *counters = &fetch->scraper->state->counters;
    int status = fetch->call.status;

    if (fetch->origin->options->on_this_host && fetch->call.error.status != STATUS_TIMEOUT &&
        (status == 0 || status >= 502)) {
        counters->was_down = true;
    }
    if (fetch->asked_seconds && counters->seconds == SECONDS_UNTRIED) {
        counters->seconds = SECONDS_DO_NOT_WORK;
    }
}

static void on_response(struct client_call *call)
{
    struct fetch *fetch = CONTAINER_OF(call, struct fetch, call);
    struct scraper *scraper = fetch->scraper;
    struct error err;
    enum status status = response_check(call, &err);

    if (call->status == 401) {
        upstream_renew_credential(&fetch->origin->upstream, call);
    }
    end_turn(fetch);
    if (status == STATUS_NO_MEMORY) {
        refuse(scraper, &err);
    } else if (status != STATUS_OK) {
        upstream_hide_secrets(&fetch->origin->upstream, SLICE(""), err.message);
        learn_from_failure(fetch);
        scraper->state->totals_due = fetch->asked_seconds;
        fail_scrape(scraper, &err);
    } else {
        fetch->answered = true;
        fetch->retry_until = clock_steady() + scraper->target->options->interval;
        timer_start(&scraper->timer, 0);
    }
}

/* A scrape that is late keeps the target's phase, and those that were missed are not made up. */
static void set_next_due(struct scrape_state *state, const struct scrape_target *target)
{
    int64_t interval = target->options->interval;
    int64_t now = clock_steady();

    if (state->due == 0) {
        state->due = now + interval + target->phase;
    } else {
        state->due += (MAX(now - state->due, 0) / interval + 1) * interval;
    }
}

static enum status send_request(struct fetch *fetch, struct error *err)
{
    const struct page *page = fetch->scraper->page;
    struct scrape_target *target = fetch->origin = fetch->scraper->target;
    struct client_call *call = &fetch->call;
    struct slice path = slice_from_string(page->path);
    int64_t recording = page->recording;

    target->fetches++;
    if (fetch->asked_seconds) {
        recording = (target->options->interval + SECOND - 1) / SECOND * SECOND;
        path = arena_printf(&fetch->head, "%s%sseconds=%lld", page->path,
                            slice_contains(path, "?") ? "&" : "?", recording / SECOND);
    }
    if (upstream_head(&target->upstream, "GET", path, (struct http_headers){0}, &fetch->head,
                      &call->request.head, err) != STATUS_OK) {
        return err->status;
    }
    call->timeout = recording + target->options->timeout;
    call->done = on_response;
    buffer_init(&call->body,
                MIN(size_limit(target), shares_largest_answer(target->receiver->runtime->budget)),
                &target->answers.meter);
    client_send(target->upstream.client, call);
    return STATUS_OK;
}

static void on_turn(struct turn *turn)
{
    timer_start(&CONTAINER_OF(turn, struct fetch, turn)->scraper->timer, 0);
}

/* A fetch keeps its place among those that wait, however many intervals pass. */
static void send_or_wait(struct scraper *scraper)
{
    struct fetch *fetch = scraper->fetch;
    struct scrape_state *state = scraper->state;
    struct error err;

    if (fetch->turn.held) {
        if (send_request(fetch, &err) != STATUS_OK) {
            fail_scrape(scraper, &err);
        }
        return;
    }
    if (clock_steady() >= state->due) {
        fetch->missed = true;
        count_scrape(scraper, "skipped");
        health_note_shortage(scraper, SHORT_OF_DESCRIPTORS);
        set_next_due(state, scraper->target);
    }
    timer_start(&scraper->timer, state->due - clock_steady());
}

static enum turn_kind turn_kind_of(const struct scraper *scraper, bool asks_seconds)
{
    if (scraper->state->failing) {
        return TURN_FAILING;
    }
    return asks_seconds || scraper->page->recording > 0 ? TURN_RECORDING : TURN_BRIEF;
}

static void begin_scrape(struct scraper *scraper)
{
    struct scrape_state *state = scraper->state;
    bool on_schedule = !state->totals_due;
    bool asks_seconds =
        on_schedule && scraper->page->cumulative && counters_need_seconds(&state->counters);
    struct error err;

    state->totals_due = false;
    if (on_schedule) {
        set_next_due(state, scraper->target);
    }
    scraper->fetch = malloc(sizeof *scraper->fetch);
    if (scraper->fetch == NULL) {
        error_memory(&err, STATUS_NO_MEMORY);
        refuse(scraper, &err);
        return;
    }
    *scraper->fetch =
        (struct fetch){.scraper = scraper,
                       .turn = {.kind = turn_kind_of(scraper, asks_seconds), .granted = on_turn},
                       .asked_seconds = asks_seconds};
    arena_init(&scraper->fetch->head, SIZE_MAX, NULL);
    turn_take(&scraper->fetch->turn);
    send_or_wait(scraper);
}

static void on_timer(void *context)
{
    struct scraper *scraper = context;

    if (scraper->state->in_job) {
        timer_start(&scraper->timer, POLL); /* The job is a previous scraper's. */
    } else if (scraper->fetch == NULL) {
        begin_scrape(scraper);
    } else if (scraper->fetch->answered) {
        submit(scraper);
    } else {
        send_or_wait(scraper);
    }
}

void scraper_init(struct scraper *scraper, struct scrape_target *target, const struct page *page,
                  struct scrape_state *state)
{
    *scraper = (struct scraper){
        .target = target,
        .page = page,
        .state = state,
        .job_turn = {.budget = target->receiver->runtime->budget, .granted = on_job_turn}};
    timer_init(&scraper->timer, target->receiver->runtime->loop, on_timer, scraper);
}

void scraper_deinit(struct scraper *scraper)
{
    if (scraper->job != NULL) {
        job_abandon(scraper->job);
        forget_job(scraper);
    }
    scrape_state_unref(scraper->state);
}

static void take_over(struct scraper *scraper, struct scraper *old)
{
    scrape_state_unref(scraper->state);
    scraper->state = old->state;
    scraper->state->references++;
    if (old->fetch == NULL || old->job != NULL) {
        return;
    }
    if (options_ask_alike(scraper->target->options, old->target->options) &&
        old->page->cumulative == scraper->page->cumulative) {
        scraper->fetch = old->fetch;
        scraper->fetch->scraper = scraper;
        old->fetch = NULL;
    } else if (old->page->recording > 0) {
        scraper->state->due = MAX(scraper->state->due, clock_steady() + AFTER_RELOAD);
    }
}

void scraper_start(struct scraper *scraper, struct scraper *previous, int64_t delay)
{
    const struct scrape_target *target = scraper->target;
    int64_t now = clock_steady();
    int64_t first_due = now + target->options->initial_delay + delay;

    if (previous != NULL) {
        previous->state->due =
            MIN(previous->state->due, now + target->options->interval + target->phase);
        first_due = MIN(previous->state->first_due, first_due);
        take_over(scraper, previous);
    }
    scraper->state->first_due = first_due;
    if (scraper->fetch == NULL) {
        wait_until_due(scraper);
    } else if (scraper->fetch->answered || scraper->fetch->origin == NULL) {
        timer_start(&scraper->timer, 0);
    }
}

void scraper_stop(struct scraper *scraper)
{
    if (scraper->fetch != NULL && scraper->job == NULL) {
        count_scrape(scraper, "cancelled");
    }
    if (scraper->job == NULL) {
        job_turn_end(&scraper->job_turn);
    }
    timer_stop(&scraper->timer);
    release_fetch(scraper);
}
