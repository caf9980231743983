/* The `pprof` receiver. It keeps the targets of its settings, and those that discovery finds. A
 * target that stays is not disturbed as others come and go. */
#include <stdlib.h>

#include "base/map.h"
#include "base/utf8.h"
#include "profile/semconv.h"
#include "receiver/pprof/options.h"
#include "receiver/pprof/scraper.h"
#include "receiver/pprof/target.h"
#include "telemetry/target_health.h"

/* Targets that start together do so at most this far apart, and within one interval. */
#define START_PACE (50 * MILLISECOND)
#define CLEANUP_INTERVAL SECOND
#define OTHERS "<other>"

enum { MAX_LISTED_LEFT_OUT = 100 };

/* A target, and the memory of its options if it was discovered. */
struct member {
    struct scrape_target *target;
    struct arena arena;
    struct scrape_options options;
    uint64_t hash;    /* Of what discovery said; 0 for a target of the settings. */
    unsigned seen;    /* In this update. */
    struct list link; /* Once it is retired. */
};

/* A discovered target that is not scraped. */
struct left_out {
    char label[METRIC_MAX_VALUE];
    struct target_health health;
    unsigned seen;
};

struct target_set {
    struct component *receiver;
    const struct pprof_settings *settings;
    struct discovery discovery;
    struct tls_context *tls; /* For the targets with the receiver's `tls`, once one needs it. */
    struct map members;      /* Pointers, by label. */
    struct map left_out;     /* By label. */
    struct list retired;     /* Members that are stopped, and wait for their scrapes to end. */
    struct timer cleanup;
    unsigned updates;
};

struct start {
    const struct member *member;
    struct scrape_target *previous; /* May be NULL. */
};

/* One comparison of the members with what discovery has now. */
struct update {
    struct target_set *set;
    struct target_set *previous; /* During a reload; else NULL. */
    struct arena arena;
    VECTOR(const struct discovered_target *) unknown;
    VECTOR(struct start) starts;
    unsigned left_out;
};

static struct member *find_member(struct target_set *set, const char *label)
{
    struct member **slot = set != NULL ? map_get(&set->members, slice_from_string(label)) : NULL;

    return slot != NULL ? *slot : NULL;
}

static void member_free(struct member *member)
{
    scrape_target_free(member->target);
    arena_deinit(&member->arena);
    list_remove(&member->link);
    free(member);
}

static void cleanup(void *context)
{
    struct target_set *set = context;

    LIST_FOR_EACH (link, &set->retired) {
        struct member *member = CONTAINER_OF(link, struct member, link);

        if (!scrape_target_busy(member->target)) {
            member_free(member);
        }
    }
    if (!list_empty(&set->retired)) {
        timer_start(&set->cleanup, CLEANUP_INTERVAL);
    }
}

/* The system's authorities alone take a megabyte, so targets share a context where they can. */
static enum status share_tls(struct target_set *set, const struct scrape_options *options,
                             struct tls_context **tls, struct error *err)
{
    struct tls_options shared = tls_client_options(&set->settings->scrape.client.tls);

    *tls = NULL;
    if (!options->shares_tls) {
        return STATUS_OK;
    }
    if (set->tls == NULL &&
        tls_context_new(&shared, &set->receiver->log, &set->tls, err) != STATUS_OK) {
        return err->status;
    }
    *tls = set->tls;
    return STATUS_OK;
}

/* A member that had its label is retired, and has yet to be stopped. */
static enum status add_member(struct target_set *set, struct member *member, struct error *err)
{
    struct tls_context *tls;

    if (share_tls(set, &member->options, &tls, err) != STATUS_OK ||
        scrape_target_new(set->receiver, &member->options, tls, &member->target, err) !=
            STATUS_OK) {
        return err->status;
    }
    struct member **slot = map_put(&set->members, slice_from_string(member->options.label));

    if (slot == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (*slot != NULL) {
        list_append(&set->retired, &(*slot)->link);
    }
    *slot = member;
    return STATUS_OK;
}

static struct member *member_new(void)
{
    struct member *member = calloc(1, sizeof *member);

    if (member != NULL) {
        arena_init(&member->arena, SIZE_MAX, NULL);
        list_init(&member->link);
    }
    return member;
}

/* NULL if memory is short. */
static struct target_health *list_left_out(struct target_set *set, const char *label,
                                           const char *reason, const char *why)
{
    struct slice key = utf8_head(slice_from_string(label), METRIC_MAX_VALUE - 1);
    struct left_out *entry = map_put(&set->left_out, key);

    if (entry == NULL) {
        return NULL;
    }
    if (entry->seen == 0) {
        slice_to_string(key, entry->label, sizeof entry->label);
        target_health_list(&entry->health, set->receiver->id, entry->label);
    }
    if (entry->seen != set->updates &&
        target_health_set(&entry->health, TARGET_LEFT_OUT, reason, why)) {
        log_warn(&set->receiver->log, LEFT_OUT_SENTENCE, LOG_STRING("target", entry->label),
                 LOG_STRING("reason", reason), LOG_STRING("error", why));
    }
    entry->seen = set->updates;
    return &entry->health;
}

static void unlist_left_out(void *value)
{
    target_health_unlist(&((struct left_out *)value)->health);
}

static void leave_out(struct update *update, const char *label, const char *reason, const char *why)
{
    if (++update->left_out <= MAX_LISTED_LEFT_OUT) {
        list_left_out(update->set, label, reason, why);
    }
}

static struct slice pod_of(const struct member *member)
{
    return value_as_string(key_values_find(&member->options.resource, SLICE(KEY_K8S_POD_UID)));
}

/* The caller has reserved the room. `former` may be NULL. */
static void start_later(struct update *update, const struct member *member, struct member *former)
{
    /* A new pod may get the address of one that has just gone. */
    if (former != NULL && !slice_equal(pod_of(member), pod_of(former))) {
        scrape_target_stop(former->target);
        former = NULL;
    }
    update->starts.at[update->starts.len++] =
        (struct start){.member = member, .previous = former != NULL ? former->target : NULL};
}

static enum status add_discovered(struct update *update, const struct discovered_target *found,
                                  struct member *former, struct error *err)
{
    struct target_set *set = update->set;
    struct member *member =
        VECTOR_RESERVE(&update->arena, &update->starts, 1U) ? member_new() : NULL;

    if (member == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    member->hash = discovered_target_hash(found) | 1;
    member->seen = set->updates;
    if (options_of_discovered(set->settings, found, &member->arena, &member->options, err) !=
            STATUS_OK ||
        add_member(set, member, err) != STATUS_OK) {
        member_free(member);
        return err->status;
    }
    start_later(update, member, former);
    return STATUS_OK;
}

/* Of targets with one label, the first counts. Returns false, and does nothing, for one that is not
 * being scraped, unless it `may_add`. */
static bool take(struct update *update, const struct discovered_target *found, bool may_add)
{
    struct target_set *set = update->set;
    const char *label = label_of_discovered(set->settings, found, &update->arena);
    struct member *member = find_member(set, label);
    struct member *former = member != NULL ? member : find_member(update->previous, label);
    struct error err;

    if (member != NULL && (member->hash == 0 || member->seen == set->updates ||
                           member->hash == (discovered_target_hash(found) | 1))) {
        member->seen = set->updates;
    } else if (former == NULL && !may_add) {
        return false;
    } else if (member == NULL && set->members.count >= (size_t)set->settings->target_limit) {
        leave_out(update, label, "limit", "there are more targets than `target_limit`");
    } else if (add_discovered(update, found, former, &err) != STATUS_OK) {
        if (!may_add) {
            return false;
        }
        leave_out(update, label, err.status == STATUS_NO_MEMORY ? "memory" : "invalid",
                  err.message);
    }
    return true;
}

static void take_if_known(void *context, const struct discovered_target *found)
{
    struct update *update = context;

    if (!take(update, found, false)) {
        (void)VECTOR_APPEND(&update->arena, &update->unknown, found);
    }
}

static void retire_unseen(struct target_set *set)
{
    for (struct member **slot = map_next(&set->members, NULL), **next; slot != NULL; slot = next) {
        struct member *member = *slot;

        next = map_next(&set->members, slot);
        if (member->hash != 0 && member->seen != set->updates) {
            log_info(&set->receiver->log, "A target is gone.",
                     LOG_STRING("target", member->options.label));
            scrape_target_stop(member->target);
            list_append(&set->retired, &member->link);
            map_remove(&set->members, slot);
        }
    }
}

static void finish_left_out(const struct update *update)
{
    struct target_set *set = update->set;
    struct target_health *others =
        update->left_out > MAX_LISTED_LEFT_OUT
            ? list_left_out(set, OTHERS, "limit", "too many targets are left out to list them all")
            : NULL;

    if (others != NULL) {
        others->count = update->left_out - MAX_LISTED_LEFT_OUT;
    }
    for (struct left_out *entry = map_next(&set->left_out, NULL), *next; entry != NULL;
         entry = next) {
        next = map_next(&set->left_out, entry);
        /* A URL may be listed twice, and be usable only the second time. */
        if (entry->seen != set->updates || find_member(set, entry->label) != NULL) {
            map_remove(&set->left_out, entry);
        }
    }
}

/* The targets of the settings are spread over the whole interval from their second scrape on. That
 * costs each a part of one interval, once, which is too often for targets that come and go. */
static void start_all(const struct update *update)
{
    /* Many targets go in small groups. Work that follows other work finds the threads awake and the
     * processor's caches warm. */
    uint32_t group = MIN(1 + update->starts.len / 64, 16);

    for (uint32_t i = 0; i < update->starts.len; i++) {
        const struct start *start = &update->starts.at[i];
        uint32_t position = i - i % group;
        int64_t spacing = start->member->options.interval / update->starts.len;
        int64_t delay = MIN(spacing, START_PACE) * position;

        scrape_target_start(start->member->target, start->previous, delay,
                            start->member->hash == 0 ? spacing * position - delay : 0);
    }
}

/* Those that are being scraped come first, so that they keep their place within the limit. */
static void run_update(struct update *update)
{
    struct target_set *set = update->set;

    set->updates++;
    discovery_visit(&set->discovery, take_if_known, update);
    if (update->arena.failure == STATUS_OK) {
        retire_unseen(set);
    }
    VECTOR_FOR_EACH (found, update->unknown) {
        take(update, *found, true);
    }
    finish_left_out(update);
    start_all(update);
    cleanup(set);
    if (update->arena.failure != STATUS_OK) {
        timer_start(&set->discovery.changed, CLEANUP_INTERVAL);
    }
    arena_deinit(&update->arena);
}

static void on_changed(void *context)
{
    struct update update = {.set = context};

    arena_init(&update.arena, SIZE_MAX, NULL);
    run_update(&update);
}

static enum status add_listed(struct target_set *set, struct error *err)
{
    VECTOR_FOR_EACH (options, set->settings->all_options) {
        struct member *member = member_new();

        if (member == NULL) {
            return error_memory(err, STATUS_NO_MEMORY);
        }
        member->options = *options;
        if (add_member(set, member, err) != STATUS_OK) {
            member_free(member);
            return error_prefix(err, "target %s", options->label);
        }
    }
    return STATUS_OK;
}

static enum status create(struct component *self, struct error *err)
{
    const struct pprof_settings *settings = self->settings;
    struct target_set *set = self->state;
    struct tls_context *tls;

    set->receiver = self;
    set->settings = settings;
    map_init(&set->members, sizeof(struct member *), SIZE_MAX, NULL);
    map_init(&set->left_out, sizeof(struct left_out), SIZE_MAX, unlist_left_out);
    list_init(&set->retired);
    timer_init(&set->cleanup, self->runtime->loop, cleanup, set);
    if (discovery_open(&set->discovery, self, &settings->discovery, on_changed, set, err) !=
            STATUS_OK ||
        add_listed(set, err) != STATUS_OK) {
        return err->status;
    }
    /* A certificate that is missing should fail the start, and not a target that comes later. */
    return share_tls(set, &(struct scrape_options){.shares_tls = settings->discovers_with_tls},
                     &tls, err);
}

/* Its targets go on from where those of the previous receiver have come to. */
static void start(struct component *self)
{
    struct target_set *set = self->state;
    struct target_set *previous = self->previous != NULL ? self->previous->state : NULL;
    struct update update = {.set = set, .previous = previous};

    scraper_declare_metrics(self);
    arena_init(&update.arena, SIZE_MAX, NULL);
    VECTOR_FOR_EACH (options, set->settings->all_options) {
        struct member *member = find_member(set, options->label);

        if (VECTOR_RESERVE(&update.arena, &update.starts, 1U)) {
            start_later(&update, member, find_member(previous, options->label));
        } else {
            scrape_target_start(member->target, NULL, 0, 0);
        }
    }
    discovery_start(&set->discovery, previous != NULL ? &previous->discovery : NULL);
    run_update(&update);
}

static void stop(struct component *self)
{
    struct target_set *set = self->state;

    discovery_close(&set->discovery);
    map_deinit(&set->left_out);
    for (struct member **slot; (slot = map_next(&set->members, NULL)) != NULL;) {
        scrape_target_stop((*slot)->target);
        list_append(&set->retired, &(*slot)->link);
        map_remove(&set->members, slot);
    }
}

static enum status check_health(const struct component *self, struct error *err)
{
    return discovery_check(&((const struct target_set *)self->state)->discovery, err);
}

static bool busy(const struct component *self)
{
    const struct target_set *set = self->state;

    LIST_FOR_EACH (link, &set->retired) {
        if (scrape_target_busy(CONTAINER_OF(link, struct member, link)->target)) {
            return true;
        }
    }
    return false;
}

static void destroy(struct component *self)
{
    struct target_set *set = self->state;

    stop(self);
    LIST_FOR_EACH (link, &set->retired) {
        member_free(CONTAINER_OF(link, struct member, link));
    }
    timer_stop(&set->cleanup);
    map_deinit(&set->members);
    tls_context_free(set->tls);
}

const struct component_type pprof_receiver = {
    .kind = KIND_RECEIVER,
    .name = "pprof",
    .help = "Scrapes the `/debug/pprof` pages of Go services.",
    .schema = &pprof_schema,
    .signals = 1U << SIGNAL_PROFILES,
    .state_size = sizeof(struct target_set),
    .create = create,
    .start = start,
    .stop = stop,
    .busy = busy,
    .destroy = destroy,
    .check_health = check_health,
};
