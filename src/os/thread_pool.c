#include "os/thread_pool.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/macros.h"
#include "os/file.h"
#include "os/lock.h"
#include "os/timer.h"

/* Waking a thread costs a good part of what a brief task does, so brief tasks go in batches. One
 * thread is woken for a batch, and the loop is woken at its end. If a task proves slow, then after
 * BATCH_TIMEOUT the loop collects what has finished and wakes threads for the rest. */
enum { MAX_BATCH = 8 };
#define BATCH_TIMEOUT (5 * MILLISECOND)

struct thread_pool {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    struct list waiting; /* `lock` guards the members from here to `stopping`. */
    struct list finished;
    unsigned waiting_count;
    unsigned idle_threads;
    bool loop_woken; /* The loop has been told of the tasks in `finished`. */
    bool stopping;

    const char *name;
    size_t unfinished; /* Submitted and not yet handed back. */
    size_t unfinished_brief;
    int wake_fd;
    struct event *wake;
    unsigned threads_due; /* To be woken when the loop's turn ends. */
    unsigned brief_in_turn;
    struct timer turn_end;
    struct timer batch_timer;
    unsigned thread_count;
    unsigned max_threads;
    pthread_t threads[];
};

/* The caller holds the lock. Returns NULL if no task waits. */
static struct task *take_waiting(struct thread_pool *pool)
{
    struct list *first = list_pop(&pool->waiting);

    if (first == NULL) {
        return NULL;
    }
    pool->waiting_count--;
    pool->idle_threads--;
    struct task *task = CONTAINER_OF(first, struct task, link);

    task->waiting = false;
    return task;
}

/* NULL once the pool is stopping and nothing waits. */
static struct task *wait_for_task(struct thread_pool *pool)
{
    SCOPED_LOCK(&pool->lock);
    while (list_empty(&pool->waiting) && !pool->stopping) {
        pthread_cond_wait(&pool->work_arrived, &pool->lock);
    }
    return take_waiting(pool);
}

static bool brief_task_is_next(const struct thread_pool *pool)
{
    return !list_empty(&pool->waiting) &&
           CONTAINER_OF(pool->waiting.next, struct task, link)->brief;
}

/* Returns the next task of the batch, or NULL at its end. */
static struct task *hand_back(struct thread_pool *pool, struct task *task, bool batch_has_room)
{
    pthread_mutex_lock(&pool->lock);
    pool->idle_threads++;
    struct task *next = batch_has_room && brief_task_is_next(pool) ? take_waiting(pool) : NULL;
    bool wake = next == NULL && !pool->loop_woken;

    list_append(&pool->finished, &task->link);
    pool->loop_woken |= wake;
    pthread_mutex_unlock(&pool->lock);
    if (wake) {
        eventfd_write(pool->wake_fd, 1);
    }
    return next;
}

static void *thread_main(void *context)
{
    for (struct task *task; (task = wait_for_task(context)) != NULL;) {
        for (unsigned length = 1; task != NULL; length++) {
            task->run(task);
            task = hand_back(context, task, task->brief && length < MAX_BATCH);
        }
    }
    return NULL;
}

static void uncount(struct thread_pool *pool, const struct task *task)
{
    pool->unfinished--;
    pool->unfinished_brief -= task->brief;
}

static struct task *take_finished(struct thread_pool *pool)
{
    SCOPED_LOCK(&pool->lock);
    struct list *first = list_pop(&pool->finished);

    pool->loop_woken &= first != NULL;
    return first != NULL ? CONTAINER_OF(first, struct task, link) : NULL;
}

static void complete_finished(struct thread_pool *pool)
{
    for (struct task *task; (task = take_finished(pool)) != NULL;) {
        uncount(pool, task);
        task->done(task);
    }
    if (pool->unfinished_brief < 2) {
        timer_stop(&pool->batch_timer);
    }
}

/* The event is edge-triggered, so the descriptor need not be read. Its count has 64 bits. */
static void on_wake(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    complete_finished(context);
}

static void on_batch_timeout(void *context)
{
    struct thread_pool *pool = context;

    pthread_mutex_lock(&pool->lock);
    unsigned needed = MIN(pool->waiting_count, pool->idle_threads);

    pthread_mutex_unlock(&pool->lock);
    for (; needed > 0; needed--) {
        pthread_cond_signal(&pool->work_arrived);
    }
    timer_start(&pool->batch_timer, BATCH_TIMEOUT);
    complete_finished(pool);
}

/* Threads are woken only when the loop's turn ends. A woken thread may take the loop's processor,
 * and would otherwise take it once for each request of a single read. */
static void on_turn_end(void *context)
{
    struct thread_pool *pool = context;

    pool->brief_in_turn = 0;
    if (pool->unfinished_brief > 1 && !timer_running(&pool->batch_timer)) {
        timer_start(&pool->batch_timer, BATCH_TIMEOUT);
    }
    for (; pool->threads_due > 0; pool->threads_due--) {
        pthread_cond_signal(&pool->work_arrived);
    }
}

/* The caller holds the lock, unless no thread exists yet. Returns an errno value, or 0. */
static int add_thread(struct thread_pool *pool)
{
    pthread_t *thread = &pool->threads[pool->thread_count];
    sigset_t all;
    sigset_t before;
    char name[16];

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(thread, NULL, thread_main, pool);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure == 0) {
        pool->idle_threads++;
        snprintf(name, sizeof name, "%s-%u", pool->name, ++pool->thread_count);
        pthread_setname_np(*thread, name);
    }
    return failure;
}

static bool start(struct thread_pool *pool, struct event_base *loop)
{
    pool->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (pool->wake_fd < 0) {
        return false;
    }
    pool->wake = event_new(loop, pool->wake_fd, EV_READ | EV_PERSIST | EV_ET, on_wake, pool);
    if (pool->wake == NULL || event_add(pool->wake, NULL) != 0) {
        return false;
    }
    errno = add_thread(pool);
    return errno == 0;
}

enum status thread_pool_new(struct event_base *loop, const char *name, unsigned max_threads,
                            struct thread_pool **pool, struct error *err)
{
    struct thread_pool *created = calloc(1, sizeof *created + max_threads * sizeof(pthread_t));

    if (created == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    pthread_mutex_init(&created->lock, NULL);
    pthread_cond_init(&created->work_arrived, NULL);
    list_init(&created->waiting);
    list_init(&created->finished);
    timer_init(&created->turn_end, loop, on_turn_end, created);
    timer_init(&created->batch_timer, loop, on_batch_timeout, created);
    created->name = name;
    created->max_threads = max_threads;
    if (!start(created, loop)) {
        error_from_errno(err, "cannot start the %s threads", name);
        thread_pool_free(created);
        return STATUS_SYSTEM;
    }
    *pool = created;
    return STATUS_OK;
}

/* Runs after the threads have ended. A `done` may submit more tasks, which then run here. */
static void finish_remaining(struct thread_pool *pool)
{
    for (;;) {
        struct task *task = take_finished(pool);

        if (task == NULL && (task = wait_for_task(pool)) != NULL) {
            task->run(task);
        }
        if (task == NULL) {
            return;
        }
        uncount(pool, task);
        task->done(task);
    }
}

void thread_pool_free(struct thread_pool *pool)
{
    if (pool == NULL) {
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work_arrived);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->thread_count; i++) {
        pthread_join(pool->threads[i], NULL);
    }
    finish_remaining(pool);
    timer_stop(&pool->turn_end);
    timer_stop(&pool->batch_timer);
    if (pool->wake != NULL) {
        event_free(pool->wake);
    }
    file_close(&pool->wake_fd);
    pthread_cond_destroy(&pool->work_arrived);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

bool thread_pool_idle(const struct thread_pool *pool)
{
    return pool->unfinished == 0;
}

void thread_pool_submit(struct thread_pool *pool, struct task *task)
{
    pool->unfinished++;
    pool->unfinished_brief += task->brief;
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->waiting, &task->link);
    pool->waiting_count++;
    task->waiting = true;
    if (pool->waiting_count > pool->idle_threads && pool->thread_count < pool->max_threads &&
        !pool->stopping) {
        add_thread(pool); /* If this fails, the threads that exist get to the task. */
    }
    pthread_mutex_unlock(&pool->lock);
    if (pool->threads_due == 0) {
        timer_start(&pool->turn_end, 0);
    }
    pool->threads_due += !task->brief || pool->brief_in_turn++ % MAX_BATCH == 0;
}

bool thread_pool_cancel(struct thread_pool *pool, struct task *task)
{
    SCOPED_LOCK(&pool->lock);
    bool waiting = task->waiting;

    if (waiting) {
        list_remove(&task->link);
        task->waiting = false;
        pool->waiting_count--;
        uncount(pool, task);
    }
    return waiting;
}
