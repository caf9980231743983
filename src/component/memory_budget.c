#include "component/memory_budget.h"

#include "os/lock.h"

enum { QUEUES_FRACTION = 4, HOLDERS_FRACTION = 5 };

void budget_init(struct memory_budget *budget, size_t limit)
{
    *budget = (struct memory_budget){.usage.limit = limit};
    pthread_mutex_init(&budget->lock, NULL);
    pthread_cond_init(&budget->work_refunded, NULL);
    for (size_t kind = 0; kind < ACCOUNT_KINDS; kind++) {
        list_init(&budget->accounts[kind]);
    }
}

void budget_deinit(struct memory_budget *budget)
{
    pthread_cond_destroy(&budget->work_refunded);
    pthread_mutex_destroy(&budget->lock);
}

void budget_set_limit(struct memory_budget *budget, size_t limit)
{
    SCOPED_LOCK(&budget->lock);
    budget->usage.limit = limit;
}

struct budget_usage budget_usage(struct memory_budget *budget)
{
    SCOPED_LOCK(&budget->lock);

    return budget->usage;
}

size_t budget_queue_share(struct memory_budget *budget)
{
    SCOPED_LOCK(&budget->lock);

    return budget->usage.limit / QUEUES_FRACTION / budget->queue_count;
}

size_t budget_held_share(struct memory_budget *budget)
{
    SCOPED_LOCK(&budget->lock);

    return budget->usage.limit / HOLDERS_FRACTION / budget->holder_count;
}

static size_t held(const struct memory_budget *budget)
{
    const size_t *used = budget->usage.used;

    return used[ACCOUNT_BODY] + used[ACCOUNT_QUEUE] + used[ACCOUNT_HELD];
}

static bool total_fits(const struct memory_budget *budget, size_t bytes)
{
    return held(budget) + budget->usage.used[ACCOUNT_WORK] + bytes <= budget->usage.limit;
}

static enum status check_body(const struct account *account, size_t bytes)
{
    const struct memory_budget *budget = account->budget;

    if (account->bytes + bytes > budget->usage.limit / 2) {
        return STATUS_TOO_LARGE;
    }
    bool fits = held(budget) + bytes <= budget->usage.limit / 2 && total_fits(budget, bytes);

    return fits && !budget->oldest_waits ? STATUS_OK : STATUS_NO_MEMORY;
}

static enum status check_queue(const struct account *account, size_t bytes)
{
    const struct memory_budget *budget = account->budget;
    size_t all_queues = budget->usage.limit / QUEUES_FRACTION;

    if (bytes > all_queues) {
        return STATUS_TOO_LARGE;
    }
    bool within_share = account->bytes + bytes <= all_queues / budget->queue_count;
    bool may_borrow =
        account->bytes == 0 && budget->usage.used[ACCOUNT_QUEUE] + bytes <= all_queues;

    return within_share || may_borrow ? STATUS_OK : STATUS_NO_MEMORY;
}

/* The wait ends, since every other worker is running and is refused at its next charge. */
static enum status check_work(const struct account *account, size_t bytes)
{
    struct memory_budget *budget = account->budget;

    if (account->held_elsewhere + account->bytes + bytes > budget->usage.limit) {
        return STATUS_TOO_LARGE;
    }
    if (account->limit != 0 && account->bytes + bytes > account->limit) {
        return STATUS_TOO_LARGE;
    }
    if (account->limit != 0 || budget->accounts[ACCOUNT_WORK].next != &account->link) {
        return total_fits(budget, bytes) && !budget->oldest_waits ? STATUS_OK : STATUS_NO_MEMORY;
    }
    while (!total_fits(budget, bytes) && budget->usage.used[ACCOUNT_WORK] > account->bytes) {
        budget->oldest_waits = true;
        pthread_cond_wait(&budget->work_refunded, &budget->lock);
    }
    budget->oldest_waits = false;
    bool within_half = account->bytes + bytes <= budget->usage.limit / 2;

    return within_half || total_fits(budget, bytes) ? STATUS_OK : STATUS_NO_MEMORY;
}

/* With the lock held. */
static enum status check_charge(const struct account *account, size_t bytes)
{
    static enum status (*const checks[])(const struct account *,
                                         size_t) = {[ACCOUNT_BODY] = check_body,
                                                    [ACCOUNT_QUEUE] = check_queue,
                                                    [ACCOUNT_WORK] = check_work,
                                                    [ACCOUNT_HELD] = check_body};

    return bytes > account->budget->usage.limit ? STATUS_TOO_LARGE
                                                : checks[account->kind](account, bytes);
}

static void add(struct account *account, size_t bytes)
{
    account->bytes += bytes;
    account->budget->usage.used[account->kind] += bytes;
}

static enum status charge(struct meter *meter, size_t bytes)
{
    struct account *account = CONTAINER_OF(meter, struct account, meter);
    struct memory_budget *budget = account->budget;

    SCOPED_LOCK(&budget->lock);
    enum status status = check_charge(account, bytes);

    if (status == STATUS_OK) {
        add(account, bytes);
    }
    budget->usage.charges++;
    budget->usage.refusals += status == STATUS_NO_MEMORY;
    return status;
}

static void refund(struct meter *meter, size_t bytes)
{
    struct account *account = CONTAINER_OF(meter, struct account, meter);
    struct memory_budget *budget = account->budget;

    SCOPED_LOCK(&budget->lock);
    account->bytes -= bytes;
    budget->usage.used[account->kind] -= bytes;
    if (budget->oldest_waits) {
        pthread_cond_signal(&budget->work_refunded);
    }
}

void account_open(struct account *account, struct memory_budget *budget, enum account_kind kind)
{
    *account = (struct account){
        .meter = {.charge = charge, .refund = refund}, .budget = budget, .kind = kind};
    SCOPED_LOCK(&budget->lock);
    list_append(&budget->accounts[kind], &account->link);
    budget->queue_count += kind == ACCOUNT_QUEUE;
    budget->holder_count += kind == ACCOUNT_HELD;
}

void account_close(struct account *account)
{
    struct memory_budget *budget = account->budget;

    meter_refund(&account->meter, account->bytes);
    SCOPED_LOCK(&budget->lock);
    list_remove(&account->link);
    budget->queue_count -= account->kind == ACCOUNT_QUEUE;
    budget->holder_count -= account->kind == ACCOUNT_HELD;
}

enum status account_room(struct account *account, size_t bytes)
{
    SCOPED_LOCK(&account->budget->lock);

    return check_charge(account, bytes);
}

void account_take_over(struct account *account, size_t bytes)
{
    SCOPED_LOCK(&account->budget->lock);
    add(account, bytes);
    account->budget->usage.charges++;
}
