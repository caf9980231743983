#include "symbols/symbolizer.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/number.h"
#include "os/file.h"
#include "os/lock.h"
#include "symbols/search.h"
#include "telemetry/clock.h"

/* How long the answer of the folders stands, if it leaves names open. */
#define FOLDER_PAUSE (10 * SECOND)
/* The same for a match by name, even a full one: the next build will have the same name. */
#define NAME_PAUSE (1 * SECOND)
/* How long the answer of the servers stands, unless they were unavailable. */
#define SERVER_PAUSE (600 * SECOND)

enum { MAX_PROGRAMS = 2 * SYMBOLIZER_MAX_FILES };

struct program {
    struct search_result known;
    enum { PROGRAM_IDLE, PROGRAM_WANTED, PROGRAM_SEARCHED } state;
    struct list link; /* In `wanted`, in that state. */
    int64_t wait_until, search_at, ask_servers_at;
};

struct symbolizer {
    struct sources sources;
    int wake_fd; /* Tells the loop that something is wanted. */
    struct event *wake;

    pthread_mutex_t lock; /* For the rest. */
    struct map programs;  /* By struct file_ids. */
    struct list wanted;
    unsigned searches; /* Under way. */
};

static void release_program(void *value)
{
    struct program *program = value;

    if (program->state == PROGRAM_WANTED) {
        list_remove(&program->link);
    }
    cached_index_unref(program->known.index);
}

static void forget_index(struct program *program)
{
    cached_index_unref(program->known.index);
    program->known = (struct search_result){.reason.outcome = OUTCOME_PENDING};
    program->search_at = program->ask_servers_at = 0;
}

/* A mapped index takes its room even after it has been evicted from the folder. */
static void limit_mapped_bytes(struct symbolizer *symbolizer)
{
    struct map *programs = &symbolizer->programs;
    uint64_t total = 0;

    for (struct program *at = NULL; (at = map_next(programs, at)) != NULL;) {
        total += at->known.index != NULL ? at->known.index->bytes.len : 0;
    }
    for (struct program *at = NULL;
         total > symbolizer->sources.cache.max_bytes && (at = map_next(programs, at)) != NULL;) {
        if (at->known.index != NULL) {
            total -= at->known.index->bytes.len;
            forget_index(at);
        }
    }
}

static void remember(struct program *program, const struct file_ids *ids,
                     const struct search_result *result)
{
    int64_t now = clock_steady();

    release_program(program);
    program->known = *result;
    program->state = PROGRAM_IDLE;
    if (ids->name[0] != '\0' && result->index != NULL) {
        program->search_at = now + NAME_PAUSE;
    } else {
        program->search_at = index_is_complete(result->index) ? INT64_MAX : now + FOLDER_PAUSE;
    }
    if (result->asked_servers) {
        program->ask_servers_at =
            now +
            (result->of_servers.outcome == OUTCOME_UNAVAILABLE ? DEBUGINFOD_PAUSE : SERVER_PAUSE);
    }
}

static void on_searched(void *context, const struct file_ids *ids,
                        const struct search_result *result)
{
    struct symbolizer *symbolizer = context;

    SCOPED_LOCK(&symbolizer->lock);
    struct program *program = map_get(&symbolizer->programs, file_ids_bytes(ids));
    bool is_new = program != NULL && result->index != NULL && result->index != program->known.index;

    if (program != NULL) {
        remember(program, ids, result);
    } else {
        cached_index_unref(result->index);
    }
    if (is_new) {
        limit_mapped_bytes(symbolizer);
    }
    symbolizer->searches--;
}

static void start_search(struct symbolizer *symbolizer, struct program *program)
{
    struct search_options options = {.previous = program->known,
                                     .may_ask_servers = clock_steady() >= program->ask_servers_at,
                                     .done = on_searched,
                                     .context = symbolizer};

    memcpy(&options.ids, map_key(&symbolizer->programs, program).data, sizeof options.ids);
    program->state = PROGRAM_IDLE;
    if (symbolizer->searches < SYMBOLIZER_MAX_FILES &&
        search_start(&symbolizer->sources, &options)) {
        cached_index_ref(program->known.index);
        program->state = PROGRAM_SEARCHED;
        symbolizer->searches++;
    }
}

static void on_wake(evutil_socket_t fd, short events, void *context)
{
    struct symbolizer *symbolizer = context;
    eventfd_t count;

    (void)events;
    eventfd_read(fd, &count);
    SCOPED_LOCK(&symbolizer->lock);
    for (struct list *member; (member = list_pop(&symbolizer->wanted)) != NULL;) {
        start_search(symbolizer, CONTAINER_OF(member, struct program, link));
    }
}

/* Nobody waits a second time for servers that were unavailable. */
static void want(struct symbolizer *symbolizer, struct program *program)
{
    bool is_hopeful = program->known.of_servers.outcome != OUTCOME_UNAVAILABLE;

    program->state = PROGRAM_WANTED;
    program->wait_until =
        is_hopeful ? saturating_add(clock_steady(), symbolizer->sources.settings->wait) : 0;
    list_append(&symbolizer->wanted, &program->link);
    eventfd_write(symbolizer->wake_fd, 1);
}

/* With the lock held. NULL if memory is short. */
static struct program *find_program(struct symbolizer *symbolizer, const struct file_ids *ids)
{
    struct program *program = map_put(&symbolizer->programs, file_ids_bytes(ids));

    if (program == NULL) {
        return NULL;
    }
    const struct cached_index *index = program->known.index;
    bool is_new = program->search_at == 0;

    if (is_new || (index != NULL && !cache_touch(&symbolizer->sources.cache, index))) {
        forget_index(program);
    }
    return program;
}

void symbolizer_refresh(struct symbolizer *symbolizer, const struct file_ids *ids)
{
    SCOPED_LOCK(&symbolizer->lock);
    struct program *program = find_program(symbolizer, ids);

    if (program != NULL && program->state == PROGRAM_IDLE && clock_steady() >= program->search_at) {
        want(symbolizer, program);
    }
}

bool symbolizer_is_searching(struct symbolizer *symbolizer, const struct file_ids *ids)
{
    SCOPED_LOCK(&symbolizer->lock);
    const struct program *program = map_get(&symbolizer->programs, file_ids_bytes(ids));
    return program != NULL && program->state != PROGRAM_IDLE &&
           clock_steady() < program->wait_until;
}

struct cached_index *symbolizer_get(struct symbolizer *symbolizer, const struct file_ids *ids,
                                    struct reason *reason)
{
    struct cached_index *cached = NULL;

    *reason = (struct reason){.outcome = OUTCOME_PENDING};
    SCOPED_LOCK(&symbolizer->lock);
    struct program *program = find_program(symbolizer, ids);

    if (program != NULL) {
        *reason = program->known.reason;
        cached = cached_index_ref(program->known.index);
    }
    /* An earlier processor may have given the mapping its ids. */
    if (program != NULL && program->state == PROGRAM_IDLE && program->search_at == 0) {
        want(symbolizer, program);
    }
    return cached;
}

static enum status watch_wake(struct symbolizer *symbolizer, struct event_base *loop,
                              struct error *err)
{
    symbolizer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (symbolizer->wake_fd >= 0) {
        symbolizer->wake =
            event_new(loop, symbolizer->wake_fd, EV_READ | EV_PERSIST, on_wake, symbolizer);
    }
    return symbolizer->wake != NULL && event_add(symbolizer->wake, NULL) == 0
               ? STATUS_OK
               : error_from_errno(err, "cannot make an event");
}

enum status symbolizer_new(const struct symbols_settings *settings, struct runtime *runtime,
                           const struct component *component, struct symbolizer **symbolizer,
                           struct error *err)
{
    struct symbolizer *made = calloc(1, sizeof *made);

    if (made == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    made->wake_fd = -1;
    pthread_mutex_init(&made->lock, NULL);
    map_init(&made->programs, sizeof(struct program), MAX_PROGRAMS, release_program);
    list_init(&made->wanted);
    if (sources_open(&made->sources, settings, runtime, component, err) != STATUS_OK ||
        watch_wake(made, runtime->loop, err) != STATUS_OK) {
        symbolizer_free(made);
        return err->status;
    }
    *symbolizer = made;
    return STATUS_OK;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (symbolizer == NULL) {
        return;
    }
    sources_stop(&symbolizer->sources);
    searches_cancel(&symbolizer->sources);
    sources_close(&symbolizer->sources);
    map_deinit(&symbolizer->programs);
    if (symbolizer->wake != NULL) {
        event_free(symbolizer->wake);
    }
    file_close(&symbolizer->wake_fd);
    pthread_mutex_destroy(&symbolizer->lock);
    free(symbolizer);
}
