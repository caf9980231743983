#include "receiver/pprof/health.h"

static const struct {
    const char *reason, *sentence;
} shortages[] = {
    [SHORT_OF_DESCRIPTORS] = {.reason = "descriptors",
                              .sentence = "scrapes are skipped, since scraping has used up its "
                                          "half of the limit of open files"},
    [SHORT_OF_ANSWERS] = {.reason = "memory",
                          .sentence = "profiles are dropped, since scraping has used up its share "
                                      "of the memory limit"},
    [SHORT_OF_BASELINES] = {.reason = "memory",
                            .sentence = "its allocations or contention are not sent, since its "
                                        "previous counts do not fit into the memory limit"},
};

/* Only a change is logged, so that an outage is one line however long it lasts. */
void health_note_failure(struct scraper *scraper, const struct error *failure)
{
    struct scrape_target *target = scraper->target;

    if (target->stopped) {
        return;
    }
    scraper->state->failing = true;
    if (target_health_set(&target->health, TARGET_DOWN, "", failure->message)) {
        log_warn(&target->receiver->log, "Cannot scrape a target; still trying.",
                 LOG_STRING("target", target->options->label),
                 LOG_SLICE("path", slice_before(slice_from_string(scraper->page->path), '?')),
                 LOG_STRING("error", failure->message));
    }
}

static void sum_up(struct scrape_target *target)
{
    const struct log_source *log = &target->receiver->log;
    const char *label = target->options->label;
    bool was_pending = target->health.state == TARGET_PENDING;
    enum shortage shortage = SHORT_OF_NOTHING;

    VECTOR_FOR_EACH (scraper, target->scrapers) {
        if (scraper->state->failing) {
            return;
        }
        shortage = MAX(shortage, scraper->state->shortage);
    }
    if (shortage == SHORT_OF_NOTHING) {
        if (target_health_set(&target->health, TARGET_UP, "", "") && !was_pending) {
            log_info(log, "A target is up again.", LOG_STRING("target", label));
        }
    } else if (target_health_set(&target->health, TARGET_LEFT_OUT, shortages[shortage].reason,
                                 shortages[shortage].sentence)) {
        log_warn(log, LEFT_OUT_SENTENCE, LOG_STRING("target", label),
                 LOG_STRING("reason", shortages[shortage].reason),
                 LOG_STRING("error", shortages[shortage].sentence));
    }
}

void health_note_answer(struct scraper *scraper, enum shortage shortage)
{
    if (!scraper->target->stopped) {
        scraper->state->failing = false;
        health_note_shortage(scraper, shortage);
    }
}

void health_note_shortage(struct scraper *scraper, enum shortage shortage)
{
    if (!scraper->target->stopped) {
        scraper->state->shortage = shortage;
        sum_up(scraper->target);
    }
}
