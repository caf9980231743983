#include "symbols/search.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/utf8.h"
#include "os/file.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

/* How long a file in a folder that could not be indexed is left alone, unless it changes. */
#define FAILURE_PAUSE (600 * SECOND)

static const struct metric_family files = {
    .name = "profrelay_symbolize_files_total",
    .help = "Debug files and executables that were fetched or indexed, by what came of it.",
    .type = METRIC_COUNTER,
    .labels = {"processor", "outcome"}};

/* A file that may have the names. */
struct candidate {
    const char *path; /* In a folder; or NULL, and then it is */
    const char *kind; /* what to ask the servers for. */
    bool only_cached; /* An executable's index may be complete, and then saves asking at all. */
};

/* Candidates are listed in these rounds, each only if the earlier ones have left something open. */
enum round { ROUND_BUILD_ID_PATHS, ROUND_CATALOG, ROUND_SERVERS, ROUND_COUNT };

enum step {
    STEP_CHOOSE,              /* Reading thread: go on to a candidate that the cache lacks. */
    STEP_FIND_SUPPLEMENT,     /* Reading thread. */
    STEP_DOWNLOAD,            /* Loop. */
    STEP_DOWNLOAD_SUPPLEMENT, /* Loop. */
    STEP_INDEX,               /* Indexing thread. */
    STEP_DONE,
};

struct search {
    struct sources *sources;
    struct search_options options;
    struct search_result result;
    struct file_ids ids; /* The wanted ones, and what the folders add. */
    struct list link;
    struct arena arena;
    struct task task;
    struct download download;
    enum step step;
    enum round round;
    VECTOR(struct candidate) candidates;
    uint32_t next;

    /* Of the candidate in hand. */
    struct candidate candidate;
    char name[CACHE_NAME_SIZE]; /* Of its index. */
    int fd, supplement_fd;
    struct file_ids supplement; /* Empty until its index is seen to lack one. */
};

bool index_is_complete(const struct cached_index *cached)
{
    return cached != NULL && cached->index.header->detail == DETAIL_LINES;
}

static void raise_reason(struct reason *reason, enum outcome outcome, const char *detail)
{
    if (outcome > reason->outcome) {
        reason->outcome = outcome;
        slice_to_string(utf8_head(slice_from_string(detail), sizeof reason->detail - 1),
                        reason->detail, sizeof reason->detail);
    }
}

static void note_failure(struct search *search, const struct error *err)
{
    struct search_result *result = &search->result;

    raise_reason(search->candidate.path != NULL ? &result->reason : &result->of_servers,
                 outcome_of_status(err->status), err->message);
}

void search_declare_metrics(const struct component *processor)
{
    METRIC_DECLARE(&files, processor->id, "indexed");
    METRIC_DECLARE(&files, processor->id, outcomes[OUTCOME_UNAVAILABLE].label);
    METRIC_DECLARE(&files, processor->id, outcomes[OUTCOME_TOO_LARGE].label);
    METRIC_DECLARE(&files, processor->id, outcomes[OUTCOME_DAMAGED].label);
}

static void count_file(const struct search *search, const char *outcome)
{
    if (search->sources->component != NULL) {
        metric_add(METRIC(&files, search->sources->component->id, outcome), 1);
    }
}

static void report_failure(struct search *search, const struct error *err)
{
    const struct component *component = search->sources->component;
    const char *reason = outcomes[outcome_of_status(err->status)].label;

    note_failure(search, err);
    count_file(search, reason);
    if (component != NULL && !search->sources->closing) {
        log_warn(&component->log, "Cannot get names from a file.", LOG_STRING("reason", reason),
                 LOG_STRING("build_id", search->ids.gnu), LOG_STRING("error", err->message));
    }
}

static void close_files(struct search *search)
{
    file_close(&search->fd);
    file_close(&search->supplement_fd);
    search->fd = search->supplement_fd = -1;
}

static void add_candidate(struct search *search, struct candidate candidate)
{
    VECTOR_FOR_EACH (listed, search->candidates) {
        if (listed->path != NULL && candidate.path != NULL &&
            strcmp(listed->path, candidate.path) == 0) {
            return;
        }
    }
    (void)VECTOR_APPEND(&search->arena, &search->candidates, candidate);
}

static void list_build_id_paths(struct search *search)
{
    const char *id = search->ids.gnu;

    VECTOR_FOR_EACH (directory, search->sources->settings->directories) {
        struct slice base = slice_from_string(*directory);

        slice_strip_suffix(&base, "/");
        struct slice path = arena_printf(&search->arena, SLICE_FMT "/.build-id/%.2s/%s.debug",
                                         SLICE_ARG(base), id, id + 2);
        add_candidate(search, (struct candidate){.path = (const char *)path.data});
    }
}

static void list_catalog(struct search *search)
{
    struct paths paths = {0};

    if (!catalog_find(&search->sources->catalog, &search->ids, &search->arena, &paths)) {
        raise_reason(&search->result.reason, OUTCOME_NO_BUILD_ID,
                     "several different files have its name");
    }
    VECTOR_FOR_EACH (path, paths) {
        add_candidate(search, (struct candidate){.path = *path});
    }
}

/* A program that was found by its name alone may be the wrong one, so no server hears of it. */
static bool servers_may_have_it(const struct search *search)
{
    return search->sources->settings->servers.len > 0 && search->ids.name[0] == '\0' &&
           search->ids.gnu[0] != '\0';
}

static void list_round(struct search *search, enum round round)
{
    if (round == ROUND_BUILD_ID_PATHS && search->ids.gnu[0] != '\0') {
        list_build_id_paths(search);
    } else if (round == ROUND_CATALOG) {
        list_catalog(search);
    } else if (round == ROUND_SERVERS && servers_may_have_it(search)) {
        add_candidate(search, (struct candidate){.kind = "executable", .only_cached = true});
        add_candidate(search, (struct candidate){.kind = "debuginfo"});
        add_candidate(search, (struct candidate){.kind = "executable"});
    }
}

/* A server's file is known by its build id. One in a folder is known by what changes when it is
 * written or replaced. False if there is no such file. */
static bool open_candidate(struct search *search)
{
    struct stat file;
    uint8_t digest[16];
    char hex[2 * sizeof digest + 1];

    if (search->candidate.path == NULL) {
        snprintf(search->name, sizeof search->name, "%s.%s" CACHE_SUFFIX, search->ids.gnu,
                 search->candidate.kind);
        return true;
    }
    search->fd = open_regular_file(search->candidate.path);
    if (search->fd < 0 || fstat(search->fd, &file) != 0) {
        return false;
    }
    const int64_t identity[] = {(int64_t)file.st_ino, file.st_size,        file.st_mtim.tv_sec,
                                file.st_mtim.tv_nsec, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};

    hash_stable_128(slice_of(identity, sizeof identity), digest);
    hex_encode(slice_of(digest, sizeof digest), hex);
    snprintf(search->name, sizeof search->name, "%s.%.40s" CACHE_SUFFIX, hex, search->ids.gnu);
    return true;
}

/* Keeps the better of this index and the earlier ones. */
static enum step take_index(struct search *search, struct cached_index *cached)
{
    struct cached_index **best = &search->result.index;
    const struct symbol_index *index = &cached->index;
    bool needs_supplement =
        search->supplement.gnu[0] == '\0' &&
        build_id_copy(symbol_index_string(index, index->header->missing_supplement),
                      search->supplement.gnu, sizeof search->supplement.gnu);

    if (*best == NULL || index->header->detail > (*best)->index.header->detail) {
        cached_index_unref(*best);
        *best = cached;
    } else {
        cached_index_unref(cached);
    }
    return needs_supplement ? STEP_FIND_SUPPLEMENT : STEP_CHOOSE;
}

static struct cached_index *load_index(struct search *search)
{
    struct cached_index *previous = search->options.previous.index;
    const struct cache *cache = &search->sources->cache;

    return previous != NULL && strcmp(previous->name, search->name) == 0 &&
                   cache_touch(cache, previous)
               ? cached_index_ref(previous)
               : cache_load(cache, search->name);
}

static enum step get_file(const struct search *search)
{
    if (search->fd >= 0) {
        return STEP_INDEX;
    }
    return search->options.may_ask_servers && !search->candidate.only_cached ? STEP_DOWNLOAD
                                                                             : STEP_CHOOSE;
}

static enum step choose(struct search *search)
{
    close_files(search);
    search->supplement.gnu[0] = '\0';
    while (search->next == search->candidates.len && search->round < ROUND_COUNT &&
           !index_is_complete(search->result.index)) {
        list_round(search, search->round++);
    }
    if (search->next == search->candidates.len || index_is_complete(search->result.index)) {
        return STEP_DONE;
    }
    search->candidate = search->candidates.at[search->next++];
    if (!open_candidate(search)) {
        return STEP_CHOOSE;
    }
    struct cached_index *cached = load_index(search);

    return cached != NULL ? take_index(search, cached) : get_file(search);
}

static enum step find_supplement(struct search *search)
{
    struct paths paths = {0};

    catalog_find(&search->sources->catalog, &search->supplement, &search->arena, &paths);
    search->supplement_fd = paths.len > 0 ? open_regular_file(paths.at[0]) : -1;
    if (search->supplement_fd >= 0) {
        return get_file(search);
    }
    return search->options.may_ask_servers && servers_may_have_it(search) ? STEP_DOWNLOAD_SUPPLEMENT
                                                                          : STEP_CHOOSE;
}

/* A file that the catalog matched by another id may have no GNU id. */
static enum status check_build_id(int fd, const struct file_ids *wanted, struct error *err)
{
    struct file_ids found;

    if (!file_ids_read(&found, fd)) {
        return error_set(err, STATUS_MALFORMED, "it is not a 64-bit ELF file");
    }
    if (strcmp(found.gnu, wanted->gnu) == 0 ||
        (found.gnu[0] == '\0' && (strcmp(found.htlhash, wanted->htlhash) == 0 ||
                                  (found.go[0] != '\0' && strcmp(found.go, wanted->go) == 0)))) {
        return STATUS_OK;
    }
    return error_set(err, STATUS_MALFORMED, "it has the wrong build id, \"%s\"", found.gnu);
}

/* NULL on an error. */
static struct cached_index *build_index(struct search *search, struct error *err)
{
    const struct sources *sources = search->sources;
    struct cached_index *cached = NULL;
    struct cache_draft draft;

    if (check_build_id(search->fd, &search->ids, err) != STATUS_OK) {
        return NULL;
    }
    if (search->supplement_fd >= 0 &&
        check_build_id(search->supplement_fd, &search->supplement, err) != STATUS_OK) {
        error_prefix(err, "its supplement");
        return NULL;
    }
    if (cache_begin(&sources->cache, &draft, err) != STATUS_OK) {
        return NULL;
    }
    struct indexer_files opened = {
        .input = search->fd, .supplement = search->supplement_fd, .output = draft.fd};

    if (indexer_run(&sources->indexer, opened, err) != STATUS_OK) {
        cache_discard(&draft);
        return NULL;
    }
    return cache_commit(&sources->cache, &draft, search->name, &cached, err) == STATUS_OK ? cached
                                                                                          : NULL;
}

static enum step index_file(struct search *search)
{
    struct map *failures = &search->sources->failures;
    struct slice name = slice_from_string(search->name);
    struct failure *failure = map_get(failures, name);
    const char *path = search->candidate.path;
    struct error err;

    if (failure != NULL && clock_steady() < failure->until) {
        note_failure(search, &failure->error);
        return STEP_CHOOSE;
    }
    struct cached_index *cached = build_index(search, &err);

    if (cached != NULL) {
        count_file(search, "indexed");
        return take_index(search, cached);
    }
    error_prefix(&err, "%s%s", path != NULL ? "" : "the server's ",
                 path != NULL ? path : search->candidate.kind);
    report_failure(search, &err);
    if (path != NULL && outcome_of_status(err.status) != OUTCOME_UNAVAILABLE &&
        (failure = map_put(failures, name)) != NULL) {
        *failure = (struct failure){.error = err, .until = clock_steady() + FAILURE_PAUSE};
    }
    return STEP_CHOOSE;
}

static bool is_reading(enum step step)
{
    return step == STEP_CHOOSE || step == STEP_FIND_SUPPLEMENT;
}

static void run_steps(struct task *task)
{
    struct search *search = CONTAINER_OF(task, struct search, task);

    if (search->step == STEP_INDEX && !search->sources->closing) {
        search->step = index_file(search);
        return;
    }
    while (is_reading(search->step) && !search->sources->closing) {
        search->step = search->step == STEP_CHOOSE ? choose(search) : find_supplement(search);
    }
}

static void search_free(struct search *search)
{
    list_remove(&search->link);
    close_files(search);
    download_deinit(&search->download);
    cached_index_unref(search->options.previous.index);
    cached_index_unref(search->result.index);
    arena_deinit(&search->arena);
    free(search);
}

static void finish(struct search *search)
{
    struct search_result *result = &search->result;

    if (!search->options.may_ask_servers) {
        result->of_servers = search->options.previous.of_servers;
    }
    if (index_is_complete(result->index)) {
        result->reason = result->of_servers = (struct reason){0};
    }
    raise_reason(&result->reason, result->of_servers.outcome, result->of_servers.detail);
    raise_reason(&result->reason,
                 file_ids_have_id(&search->ids) ? OUTCOME_NOT_FOUND : OUTCOME_NO_BUILD_ID, "");
    if (result->index != NULL) {
        raise_reason(&result->reason, OUTCOME_STRIPPED,
                     index_is_complete(result->index) ? "no function has these addresses" : "");
    }
    cached_index_ref(result->index);
    search->options.done(search->options.context, &search->options.ids, result);
    search_free(search);
}

/* Takes the search to where its next step runs. */
static void advance(struct task *task)
{
    struct search *search = CONTAINER_OF(task, struct search, task);
    struct sources *sources = search->sources;

    if (sources->closing) {
        return;
    }
    switch (search->step) {
    case STEP_CHOOSE:
    case STEP_FIND_SUPPLEMENT:
        thread_pool_submit(sources->reading, task);
        break;
    case STEP_INDEX:
        thread_pool_submit(sources->indexing, task);
        break;
    case STEP_DOWNLOAD:
        download_start(&search->download, search->ids.gnu, search->candidate.kind);
        break;
    case STEP_DOWNLOAD_SUPPLEMENT:
        download_start(&search->download, search->supplement.gnu, "debuginfo");
        break;
    case STEP_DONE:
        finish(search);
        break;
    }
}

static void on_downloaded(struct download *download)
{
    struct search *search = CONTAINER_OF(download, struct search, download);

    search->result.asked_servers = true;
    if (download->fd >= 0) {
        *(search->step == STEP_DOWNLOAD ? &search->fd : &search->supplement_fd) = download->fd;
        download->fd = -1;
        search->step = get_file(search);
    } else {
        search->candidate.path = NULL; /* The servers are to blame, even for a supplement. */
        search->step = STEP_CHOOSE;
        if (download->error.status != STATUS_OK) {
            report_failure(search, &download->error);
        }
    }
    advance(&search->task);
}

bool search_start(struct sources *sources, const struct search_options *options)
{
    struct search *search = malloc(sizeof *search);

    if (search == NULL) {
        return false;
    }
    *search = (struct search){.sources = sources,
                              .options = *options,
                              .ids = options->ids,
                              .task = {.run = run_steps, .done = advance},
                              .fd = -1,
                              .supplement_fd = -1};
    arena_init(&search->arena, SIZE_MAX, NULL);
    download_init(&search->download, &sources->debuginfod, on_downloaded);
    list_append(&sources->searches, &search->link);
    advance(&search->task);
    return true;
}

void searches_cancel(struct sources *sources)
{
    LIST_FOR_EACH (member, &sources->searches) {
        search_free(CONTAINER_OF(member, struct search, link));
    }
}
