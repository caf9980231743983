#include "pipeline/exporter.h"

#include "http/grpc.h"

static void fail(void *context)
{
    struct attempt *attempt = context;
    struct send_result result = {.kind = attempt->failure_kind, .grpc_code = GRPC_UNAVAILABLE};

    memcpy(result.message, attempt->failure.message, sizeof result.message);
    attempt->finish(attempt, &result);
}

void attempt_end_soon(struct attempt *attempt, struct event_base *loop, enum send_result_kind kind,
                      const struct error *err)
{
    attempt->failure_kind = kind;
    attempt->failure = *err;
    timer_init(&attempt->failing, loop, fail, attempt);
    timer_start(&attempt->failing, 0);
}

void attempt_fail_soon(struct attempt *attempt, struct event_base *loop, const struct error *err)
{
    bool lacks_credential = err->status == STATUS_UNAUTHENTICATED;

    attempt_end_soon(attempt, loop, lacks_credential ? SEND_PAUSE : SEND_RETRY, err);
}
