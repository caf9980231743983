#include "receiver/pprof/shares.h"

#include <sys/resource.h>

#include "net/server/server.h"

/* In eighths of the descriptors for scraping. Brief requests always have what the others leave. */
static const size_t most_turns[TURN_KINDS] = {
    [TURN_BRIEF] = 8, [TURN_RECORDING] = 6, [TURN_FAILING] = 1};

/* In thirty-seconds of the budget, of which bodies and queues together have 16. */
enum { MOST_BASELINES = 4, MOST_ANSWERS = 5, MOST_ONE_ANSWER = 4, MOST_JOBS = 1 };

#define EMPTY(head)                      \
    {                                    \
        .prev = &(head), .next = &(head) \
    }

/* These are global, as the descriptors and the memory of a process are. */
static size_t pages;
static size_t turns[TURN_KINDS];
static struct list waiting[TURN_KINDS] = {EMPTY(waiting[0]), EMPTY(waiting[1]), EMPTY(waiting[2])};
static size_t memory_used[USE_COUNT];
static size_t job_bytes;
static struct list waiting_jobs = EMPTY(waiting_jobs);

static size_t descriptor_share(void)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};

    getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur / 2;
}

void shares_count_pages(int change)
{
    pages += (size_t)change;
    server_leave_descriptors(MIN(pages, descriptor_share()));
}

bool descriptors_are_short(void)
{
    return pages > descriptor_share();
}

static bool has_room(enum turn_kind kind)
{
    size_t share = descriptor_share();
    size_t all = turns[TURN_BRIEF] + turns[TURN_RECORDING] + turns[TURN_FAILING];

    return pages <= share || (all < share && turns[kind] * 8 < share * most_turns[kind]);
}

bool turn_take(struct turn *turn)
{
    list_init(&turn->link);
    turn->held = list_empty(&waiting[turn->kind]) && has_room(turn->kind);
    if (turn->held) {
        turns[turn->kind]++;
    } else {
        list_append(&waiting[turn->kind], &turn->link);
    }
    return turn->held;
}

void turn_end(struct turn *turn)
{
    list_remove(&turn->link);
    turns[turn->kind] -= turn->held;
    turn->held = false;
    /* The kinds with a smaller part come first, or the brief ones could keep them from it. */
    for (enum turn_kind kind = TURN_KINDS; kind-- > 0;) {
        while (!list_empty(&waiting[kind]) && has_room(kind)) {
            struct turn *next = CONTAINER_OF(list_pop(&waiting[kind]), struct turn, link);

            turns[kind]++;
            next->held = true;
            next->granted(next);
        }
    }
}

static size_t part_of(struct memory_budget *budget, size_t thirty_seconds)
{
    return budget_usage(budget).limit / 32 * thirty_seconds;
}

static enum status charge(struct meter *meter, size_t bytes)
{
    struct share_account *share = CONTAINER_OF(meter, struct share_account, meter);
    size_t most =
        part_of(share->account.budget, share->use == USE_BASELINES ? MOST_BASELINES : MOST_ANSWERS);

    if (memory_used[share->use] + bytes > most) {
        return STATUS_NO_MEMORY;
    }
    enum status status = STATUS_OK;

    if (share->use == USE_BASELINES) {
        account_take_over(&share->account, bytes); /* The job that made it was granted as much. */
    } else {
        status = meter_charge(&share->account.meter, bytes);
    }
    memory_used[share->use] += status == STATUS_OK ? bytes : 0;
    return status;
}

static void refund(struct meter *meter, size_t bytes)
{
    struct share_account *share = CONTAINER_OF(meter, struct share_account, meter);

    memory_used[share->use] -= bytes;
    meter_refund(&share->account.meter, bytes);
}

void share_account_open(struct share_account *share, struct memory_budget *budget,
                        enum memory_use use)
{
    *share = (struct share_account){.meter = {.charge = charge, .refund = refund}, .use = use};
    account_open(&share->account, budget, ACCOUNT_BODY);
}

void share_account_close(struct share_account *share)
{
    meter_refund(&share->meter, share->account.bytes);
    account_close(&share->account);
}

size_t shares_largest_answer(struct memory_budget *budget)
{
    return part_of(budget, MOST_ONE_ANSWER);
}

/* The job's own size is not weighed, or one that is larger than the part would wait for ever. */
static bool hold_if_room(struct job_turn *turn)
{
    turn->held = job_bytes <= part_of(turn->budget, MOST_JOBS);
    job_bytes += turn->held ? turn->bytes : 0;
    return turn->held;
}

bool job_turn_take(struct job_turn *turn, size_t bytes)
{
    if (!turn->asked) {
        turn->asked = true;
        turn->bytes = bytes;
        list_init(&turn->link);
        if (!list_empty(&waiting_jobs) || !hold_if_room(turn)) {
            list_append(&waiting_jobs, &turn->link);
        }
    }
    return turn->held;
}

void job_turn_end(struct job_turn *turn)
{
    if (!turn->asked) {
        return;
    }
    list_remove(&turn->link);
    job_bytes -= turn->held ? turn->bytes : 0;
    turn->asked = turn->held = false;
    LIST_FOR_EACH (member, &waiting_jobs) {
        struct job_turn *next = CONTAINER_OF(member, struct job_turn, link);

        if (!hold_if_room(next)) {
            return;
        }
        list_remove(member);
        next->granted(next);
    }
}
