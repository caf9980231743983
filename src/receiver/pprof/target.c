#include "receiver/pprof/target.h"

#include <stdlib.h>

#include "pipeline/job.h"
#include "receiver/pprof/scraper.h"

#define IDLE_TIMEOUT (90 * SECOND)

static struct scrape_state *scrape_state_for(const struct scrape_target *target,
                                             const struct page *page)
{
    for (uint32_t i = 0; target->previous != NULL && i < target->previous->scrapers.len; i++) {
        const struct scraper *old = &target->previous->scrapers.at[i];
        if (strcmp(old->page->path, page->path) == 0 ||
            (old->page->recording > 0 && page->recording > 0)) {
            old->state->references++;
            return old->state;
        }
    }
    return scrape_state_new(target->receiver->runtime->budget);
}

enum status scrape_target_new(struct component *receiver, const struct scrape_options *options,
                              struct scrape_target *previous, struct scrape_target **target,
                              struct error *err)
{
    struct scrape_target *made = calloc(1, sizeof *made);

    *target = made;
    if (made == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    *made =
        (struct scrape_target){.receiver = receiver,
                               .options = options,
                               .previous = previous,
                               .scrapers.at = calloc(options->pages.len, sizeof(struct scraper))};
    account_open(&made->bodies, receiver->runtime->budget, ACCOUNT_BODY);
    VECTOR_FOR_EACH (page, options->pages) {
        struct scrape_state *state =
            made->scrapers.at != NULL ? scrape_state_for(made, page) : NULL;
        if (state == NULL) {
            return error_memory(err, STATUS_NO_MEMORY);
        }
        scraper_init(&made->scrapers.at[made->scrapers.len++], made, page, state);
    }
    /* Differences make sense only among the answers of one process. */
    struct client_options client = {.pick_first = true, .idle_timeout = IDLE_TIMEOUT};
    if (upstream_open_url(&made->upstream, receiver->runtime, receiver, &options->client,
                          slice_from_string(options->endpoint), client, err) != STATUS_OK) {
        return error_prefix(err, "target %s", options->label);
    }
    return STATUS_OK;
}

void scrape_target_start(struct scrape_target *target, int64_t phase)
{
    target->phase = phase;
    target_health_list(&target->health, target->receiver->id, target->options->label);
    VECTOR_FOR_EACH (scraper, target->scrapers) {
        scraper_start(scraper);
    }
    if (target->previous != NULL) {
        const struct target_health *before = &target->previous->health;

        target_health_set(&target->health, before->state, before->reason, before->error);
        target->health.since = before->since;
        target->previous = NULL;
    } else {
        log_info(&target->receiver->log, "Scraping.", LOG_STRING("target", target->options->label));
    }
}

void scrape_target_stop(struct scrape_target *target)
{
    target_health_unlist(&target->health);
    target->stopped = true;
    VECTOR_FOR_EACH (scraper, target->scrapers) {
        scraper_stop(scraper);
    }
}

bool scrape_target_busy(const struct scrape_target *target)
{
    return target->fetches > 0;
}

void scrape_target_free(struct scrape_target *target)
{
    if (target == NULL) {
        return;
    }
    scrape_target_stop(target);
    VECTOR_FOR_EACH (scraper, target->scrapers) {
        if (scraper->job != NULL) {
            job_abandon(scraper->job);
            scraper->state->in_job = false;
        }
        scrape_state_unref(scraper->state);
    }
    upstream_close(&target->upstream);
    account_close(&target->bodies);
    free(target->scrapers.at);
    free(target);
}
