#include "receiver/pprof/target.h"

#include <stdlib.h>

#include "receiver/pprof/pages.h"
#include "receiver/pprof/scraper.h"

#define IDLE_TIMEOUT (90 * SECOND)

/* Those of all receivers that have started and not stopped. */
static struct list running = {.prev = &running, .next = &running};

enum status scrape_target_new(struct component *receiver, const struct scrape_options *options,
                              struct tls_context *tls, struct scrape_target **target,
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
                               .scrapers.at = calloc(options->pages.len, sizeof(struct scraper))};
    list_init(&made->link);
    share_account_open(&made->answers, receiver->runtime->budget, USE_ANSWERS);
    VECTOR_FOR_EACH (page, options->pages) {
        struct scrape_state *state =
            made->scrapers.at != NULL ? scrape_state_new(receiver->runtime->budget) : NULL;
        if (state == NULL) {
            return error_memory(err, STATUS_NO_MEMORY);
        }
        scraper_init(&made->scrapers.at[made->scrapers.len++], made, page, state);
    }
    /* Differences make sense only among the answers of one process. */
    struct client_options client = {.tls = tls, .pick_first = true, .idle_timeout = IDLE_TIMEOUT};

    return upstream_open_url(&made->upstream, receiver->runtime, receiver, &options->client,
                             slice_from_string(options->endpoint), client, err);
}

/* `target` may be NULL, and so may the result. */
static struct scraper *find_scraper(const struct scrape_target *target, const struct page *page)
{
    for (uint32_t i = 0; target != NULL && i < target->scrapers.len; i++) {
        if (pages_are_same(target->scrapers.at[i].page, page)) {
            return &target->scrapers.at[i];
        }
    }
    return NULL;
}

static void count_pages(struct scrape_target *target)
{
    bool were_short = descriptors_are_short();

    list_append(&running, &target->link);
    shares_count_pages((int)target->scrapers.len);
    if (descriptors_are_short() && !were_short) {
        LIST_FOR_EACH (member, &running) {
            client_close_idle(CONTAINER_OF(member, struct scrape_target, link)->upstream.client);
        }
    }
}

void scrape_target_start(struct scrape_target *target, struct scrape_target *previous,
                         int64_t delay, int64_t phase)
{
    target->phase = phase;
    target_health_list(&target->health, target->receiver->id, target->options->label);
    VECTOR_FOR_EACH (scraper, target->scrapers) {
        scraper_start(scraper, find_scraper(previous, scraper->page), delay);
    }
    if (previous != NULL) {
        const struct target_health *before = &previous->health;

        target_health_set(&target->health, before->state, before->reason, before->error);
        target->health.since = before->since;
        scrape_target_stop(previous);
    } else {
        log_info(&target->receiver->log, "Scraping.", LOG_STRING("target", target->options->label));
    }
    count_pages(target);
}

void scrape_target_stop(struct scrape_target *target)
{
    if (list_empty(&target->link)) {
        return;
    }
    list_remove(&target->link);
    target->stopped = true;
    target_health_unlist(&target->health);
    VECTOR_FOR_EACH (scraper, target->scrapers) {
        scraper_stop(scraper);
    }
    client_close_idle(target->upstream.client);
    shares_count_pages(-(int)target->scrapers.len);
}

bool scrape_target_busy(const struct scrape_target *target)
{
    VECTOR_FOR_EACH (scraper, target->scrapers) {
        if (scraper->job != NULL) {
            return true;
        }
    }
    return target->fetches > 0;
}

void scrape_target_free(struct scrape_target *target)
{
    if (target == NULL) {
        return;
    }
    scrape_target_stop(target);
    VECTOR_FOR_EACH (scraper, target->scrapers) {
        scraper_deinit(scraper);
    }
    upstream_close(&target->upstream);
    share_account_close(&target->answers);
    free(target->scrapers.at);
    free(target);
}
