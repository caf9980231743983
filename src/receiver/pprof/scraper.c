#include "receiver/pprof/scraper.h"

#include <stdlib.h>

#include "pipeline/job.h"
#include "receiver/pprof/pages.h"
#include "receiver/pprof/prepare.h"
#include "receiver/pprof/response.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

#define TRANSPORT "scrape"
#define HANDOVER_POLL (50 * MILLISECOND)
/* For Go to notice that a CPU profile was cancelled, since it would refuse a second one. */
#define AFTER_RELOAD (1 * SECOND)

/* Bodies get half of the budget, and an answer is there twice: in its call and in its job. */
enum { ANSWERS_IN_BUDGET = 8 };

static const struct metric_family scrapes_total = {
    .name = "profrelay_scrapes_total",
    .help = "Scrapes that were accepted, failed, or were dropped or cancelled by the relay.",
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
    struct scrape_target *origin; /* Whose client and memory account it uses. */
    struct arena head;
    struct client_call call;
    bool asked_seconds;  /* For a difference of a cumulative page. */
    bool answered;       /* The call's body waits to be accepted. */
    int64_t retry_until; /* By clock_steady(). */
};

static bool is_failing(const struct scrape_target *target)
{
    VECTOR_FOR_EACH (scraper, target->scrapers) {
        if (scraper->state->failing) {
            return true;
        }
    }
    return false;
}

/* Only a change is logged, so that an outage is one line however long it lasts. */
static void set_health(struct scraper *scraper, const struct error *failure)
{
    struct scrape_target *target = scraper->target;
    const struct log_source *log = &target->receiver->log;
    bool was_failing = is_failing(target);
    struct slice path;
    struct slice query;

    if (target->stopped) {
        return;
    }
    scraper->state->failing = failure != NULL;
    if (failure != NULL) {
        target_health_set(&target->health, TARGET_DOWN, "", failure->message);
    } else if (!is_failing(target)) {
        target_health_set(&target->health, TARGET_UP, "", "");
    }
    slice_cut(slice_from_string(scraper->page->path), '?', &path, &query);
    if (failure != NULL && !was_failing) {
        log_warn(log, "Cannot scrape a target; still trying.",
                 LOG_STRING("target", target->options->label), LOG_SLICE("path", path),
                 LOG_STRING("error", failure->message));
    } else if (was_failing && !is_failing(target)) {
        log_info(log, "A target is up again.", LOG_STRING("target", target->options->label));
    }
}

static void release_fetch(struct scraper *scraper)
{
    struct fetch *fetch = scraper->fetch;

    if (fetch != NULL) {
        client_call_deinit(&fetch->call);
        arena_deinit(&fetch->head);
        fetch->origin->fetches--;
        free(fetch);
        scraper->fetch = NULL;
    }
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
    set_health(scraper, err);
    end_scrape(scraper, "failed");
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
        set_health(scraper, NULL);
    }
    if (has_body && result->retry_after < fetch->retry_until - clock_steady()) {
        timer_start(&scraper->timer, result->retry_after);
    } else {
        end_scrape(scraper, "dropped");
    }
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

static void on_job_result(void *context, const struct job_result *result)
{
    struct scraper *scraper = context;

    scraper->job = NULL;
    scraper->state->in_job = false;
    scraper->state->totals_due = scraper->preparation->outcome == COUNTERS_DIFFERENCE;
    if (result->error.status != STATUS_OK) {
        on_refusal(scraper, result);
        return;
    }
    scrape_state_keep(scraper->state, &scraper->preparation->counters);
    if (scraper->preparation->outcome == COUNTERS_OTHER_PROCESS) {
        report_other_process(scraper->target);
    }
    set_health(scraper, NULL);
    end_scrape(scraper, "accepted");
}

static enum status fill_job(struct scraper *scraper, struct job *job, struct error *err)
{
    struct request *request = job_request(job);
    struct arena *arena = job_arena(job);
    struct slice body = buffer_slice(&scraper->fetch->call.body);
    struct scrape_preparation preparation = {
        .page = scraper->page, .arena = arena, .asked_seconds = scraper->fetch->asked_seconds};
    struct baseline *baseline = &preparation.counters.baseline;

    if (scraper->page->cumulative) {
        preparation.counters = scraper->state->counters;
        baseline->at = arena_duplicate(arena, baseline->at, baseline->len * sizeof(struct tally));
    }
    scraper->preparation = arena_duplicate(arena, &preparation, sizeof preparation);
    request->sender = sender_of(scraper->target);
    request->sender.host = arena_copy(arena, request->sender.host);
    request->sender.source = arena_copy(arena, request->sender.source);
    request->decoding.format = &pprof_format;
    request->compression = compression_detect(body);
    request->resource = scraper->target->options->resource;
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

static void submit(struct scraper *scraper)
{
    struct job *job =
        job_open(scraper->target->receiver, SIGNAL_PROFILES, size_limit(scraper->target));
    struct error err;

    if (job == NULL) {
        error_memory(&err, STATUS_NO_MEMORY);
        refuse(scraper, &err);
    } else if (fill_job(scraper, job, &err) != STATUS_OK) {
        job_abandon(job);
        refuse(scraper, &err);
    } else {
        scraper->job = job;
        scraper->state->in_job = true;
        job_submit(job, on_job_result, scraper);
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
        submit(scraper);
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
    struct scrape_target *target = fetch->origin;
    struct client_call *call = &fetch->call;
    struct slice path = slice_from_string(page->path);
    int64_t recording = page->recording;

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
    size_t share = budget_usage(target->bodies.budget).limit / ANSWERS_IN_BUDGET;
    buffer_init(&call->body, MIN(size_limit(target), share), &target->bodies.meter);
    client_send(target->upstream.client, call);
    return STATUS_OK;
}

static void begin_scrape(struct scraper *scraper)
{
    struct scrape_state *state = scraper->state;
    bool on_schedule = !state->totals_due;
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
    *scraper->fetch = (struct fetch){.scraper = scraper,
                                     .origin = scraper->target,
                                     .asked_seconds = on_schedule && scraper->page->cumulative &&
                                                      counters_need_seconds(&state->counters)};
    scraper->target->fetches++;
    arena_init(&scraper->fetch->head, SIZE_MAX, NULL);
    if (send_request(scraper->fetch, &err) != STATUS_OK) {
        fail_scrape(scraper, &err);
    }
}

static void on_timer(void *context)
{
    struct scraper *scraper = context;

    if (scraper->state->in_job) {
        timer_start(&scraper->timer, HANDOVER_POLL); /* The job is from before a reload. */
    } else if (scraper->fetch != NULL) {
        submit(scraper);
    } else {
        begin_scrape(scraper);
    }
}

void scraper_init(struct scraper *scraper, struct scrape_target *target, const struct page *page,
                  struct scrape_state *state)
{
    *scraper = (struct scraper){.target = target, .page = page, .state = state};
    timer_init(&scraper->timer, target->receiver->runtime->loop, on_timer, scraper);
}

/* Headers and a proxy may lead to another service at the same URL. */
static bool asks_alike(const struct scrape_options *a, const struct scrape_options *b)
{
    struct config_pairs ours = a->client.headers;
    struct config_pairs theirs = b->client.headers;
    bool alike = strcmp(a->endpoint, b->endpoint) == 0 &&
                 strcmp(a->client.proxy_url, b->client.proxy_url) == 0 && ours.len == theirs.len;

    for (uint32_t i = 0; alike && i < ours.len; i++) {
        alike = strcmp(ours.at[i].name, theirs.at[i].name) == 0 &&
                strcmp(ours.at[i].value, theirs.at[i].value) == 0;
    }
    return alike;
}

static void take_over_fetch(struct scraper *scraper, struct scrape_target *previous)
{
    struct scrape_state *state = scraper->state;

    VECTOR_FOR_EACH (old, previous->scrapers) {
        if (old->state != state || old->fetch == NULL || old->job != NULL) {
            continue;
        }
        if (asks_alike(scraper->target->options, previous->options) &&
            old->page->cumulative == scraper->page->cumulative) {
            scraper->fetch = old->fetch;
            scraper->fetch->scraper = scraper;
            old->fetch = NULL;
        } else if (old->page->recording > 0) {
            state->due = MAX(state->due, clock_steady() + AFTER_RELOAD);
        }
    }
}

void scraper_start(struct scraper *scraper)
{
    const struct scrape_target *target = scraper->target;
    struct scrape_state *state = scraper->state;
    int64_t now = clock_steady();
    int64_t first_due = now + target->options->initial_delay;

    state->first_due = state->first_due != 0 ? MIN(state->first_due, first_due) : first_due;
    state->due = MIN(state->due, now + target->options->interval + target->phase);
    if (target->previous != NULL) {
        take_over_fetch(scraper, target->previous);
    }
    if (scraper->fetch == NULL) {
        wait_until_due(scraper);
    } else if (scraper->fetch->answered) {
        timer_start(&scraper->timer, 0);
    }
}

void scraper_stop(struct scraper *scraper)
{
    if (scraper->fetch != NULL && scraper->job == NULL) {
        count_scrape(scraper, "cancelled");
    }
    timer_stop(&scraper->timer);
    release_fetch(scraper);
}
