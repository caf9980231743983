#include "extension/status_page/render_queue.h"

#include <stdlib.h>

#include "extension/status_page/reply.h"

#define RELEASE_INTERVAL SECOND

struct render_request {
    struct task task;
    struct render_queue *renders;
    struct server_exchange *exchange; /* NULL once the peer has gone. */
    struct render_query query;
    struct blob *result;
    struct error error;
    struct list link;
};

/* A work account with a limit of its own, for all arenas and buffers together. */
struct allowance {
    struct meter meter;
    struct account account;
    size_t left;
};

static enum status allowance_charge(struct meter *meter, size_t bytes)
{
    struct allowance *allowance = CONTAINER_OF(meter, struct allowance, meter);
    enum status status =
        bytes > allowance->left ? STATUS_TOO_LARGE : meter_charge(&allowance->account.meter, bytes);

    allowance->left -= status == STATUS_OK ? bytes : 0;
    return status;
}

static void allowance_refund(struct meter *meter, size_t bytes)
{
    struct allowance *allowance = CONTAINER_OF(meter, struct allowance, meter);

    allowance->left += bytes;
    meter_refund(&allowance->account.meter, bytes);
}

static enum status keep_result(struct render_request *request, struct buffer *out)
{
    struct meter *meter = &request->renders->account.meter;
    size_t size = out->len;
    enum status status = meter_charge(meter, size);

    if (status != STATUS_OK) {
        return error_memory(&request->error, status);
    }
    buffer_shrink(out);
    request->result = blob_from_buffer(out);
    if (request->result == NULL) {
        meter_refund(meter, size);
        return error_memory(&request->error, STATUS_NO_MEMORY);
    }
    return STATUS_OK;
}

static void run(struct task *task)
{
    struct render_request *request = CONTAINER_OF(task, struct render_request, task);
    struct memory_budget *budget = request->renders->account.budget;
    struct allowance allowance = {.meter = {.charge = allowance_charge, .refund = allowance_refund},
                                  .left = budget_usage(budget).limit / RENDER_BUDGET_FRACTION};
    struct buffer out;

    account_open(&allowance.account, budget, ACCOUNT_WORK);
    buffer_init(&out, allowance.left, &allowance.meter);
    enum status status =
        render_write(request->renders->store, &request->query, &out, &request->error);
    request->error.status = status == STATUS_OK ? keep_result(request, &out) : status;
    buffer_deinit(&out);
    account_close(&allowance.account);
}

static void render_request_free(struct render_request *request)
{
    if (request->result != NULL) {
        meter_refund(&request->renders->account.meter, request->result->bytes.len);
        blob_unref(request->result);
    }
    list_remove(&request->link);
    request->renders->count--;
    free(request);
}

static void release_answered(void *context)
{
    struct render_queue *renders = context;
    bool remain = false;

    LIST_FOR_EACH (member, &renders->answered) {
        struct render_request *request = CONTAINER_OF(member, struct render_request, link);

        if (request->result == NULL || atomic_load(&request->result->references) == 1) {
            render_request_free(request);
        } else {
            remain = true;
        }
    }
    if (remain) {
        timer_start(&renders->release_timer, RELEASE_INTERVAL);
    }
}

static void respond(const struct render_request *request)
{
    struct reply reply = {.status = 200, .type = "application/json", .blob = request->result};
    struct error advice;

    if (request->query.kind != RENDER_FLAME) {
        reply.type = "application/octet-stream";
        reply.extra = HTTP_HEADER("content-disposition", SLICE("attachment"));
    }
    switch (request->error.status) {
    case STATUS_OK:
        reply_send(request->exchange, &reply);
        break;
    case STATUS_INVALID:
        reply_refuse(request->exchange, 404, request->error.message);
        break;
    case STATUS_TOO_LARGE:
        error_format(&advice, STATUS_TOO_LARGE, "%s; ask for one service, or for a shorter range",
                     request->error.message);
        reply_refuse(request->exchange, 507, advice.message);
        break;
    default:
        reply_refuse(request->exchange, request->error.status == STATUS_NO_MEMORY ? 503 : 500,
                     request->error.message);
    }
}

static void mark_answered(struct render_request *request)
{
    list_remove(&request->link);
    list_append(&request->renders->answered, &request->link);
    request->renders->component->refs--;
}

static void done(struct task *task)
{
    struct render_request *request = CONTAINER_OF(task, struct render_request, task);
    struct render_queue *renders = request->renders;

    /* Respond while this request is still first, since that may let in the connection's next
     * request. */
    if (request->exchange != NULL) {
        respond(request);
    }
    mark_answered(request);
    LIST_FOR_EACH (member, &renders->waiting) {
        struct render_request *next = CONTAINER_OF(member, struct render_request, link);

        if (next->exchange != NULL) {
            thread_pool_submit(renders->component->runtime->workers, &next->task);
            break;
        }
        mark_answered(next);
    }
    release_answered(renders);
}

static void ignore_data(void *owner, struct slice bytes)
{
    (void)owner;
    (void)bytes;
}

static void ignore_end(void *owner)
{
    (void)owner;
}

static void on_reset(void *owner)
{
    ((struct render_request *)owner)->exchange = NULL;
}

void render_queue_request(struct render_queue *renders, struct server_exchange *exchange,
                          enum render_kind kind, struct slice parameters)
{
    static const struct server_exchange_handler handler = {
        .data = ignore_data, .end = ignore_end, .reset = on_reset};
    struct render_query query;
    struct error err;

    if (render_query_parse(kind, parameters, &query, &err) != STATUS_OK) {
        reply_refuse(exchange, 400, err.message);
        return;
    }
    release_answered(renders);
    struct render_request *request =
        renders->count < RENDER_MAX_REQUESTS ? malloc(sizeof *request) : NULL;
    if (request == NULL) {
        reply_refuse(exchange, 503, "too many profiles are being asked for at once");
        return;
    }
    *request = (struct render_request){.task = {.run = run, .done = done},
                                       .renders = renders,
                                       .exchange = exchange,
                                       .query = query};
    renders->count++;
    renders->component->refs++;
    list_append(&renders->waiting, &request->link);
    server_exchange_attach(exchange, &handler, request);
    if (renders->waiting.next == &request->link) {
        thread_pool_submit(renders->component->runtime->workers, &request->task);
    }
}

void render_queue_init(struct render_queue *renders, struct component *component,
                       struct profile_store *store)
{
    *renders = (struct render_queue){.component = component, .store = store};
    list_init(&renders->waiting);
    list_init(&renders->answered);
    account_open(&renders->account, component->runtime->budget, ACCOUNT_BODY);
    timer_init(&renders->release_timer, component->runtime->loop, release_answered, renders);
}

void render_queue_deinit(struct render_queue *renders)
{
    timer_stop(&renders->release_timer);
    LIST_FOR_EACH (member, &renders->answered) {
        render_request_free(CONTAINER_OF(member, struct render_request, link));
    }
    account_close(&renders->account);
}
