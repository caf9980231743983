#include "pipeline/exporter.h"

#include "http/grpc.h"

static void fail(void *context)
{
    struct attempt *attempt = context;
    bool lacks_credential = attempt->failure.status == STATUS_UNAUTHENTICATED;
    struct send_result result = {.kind = lacks_credential ? SEND_PAUSE : SEND_RETRY,
                                 .grpc_code = GRPC_UNAVAILABLE};

    memcpy(result.message, attempt->failure.message, sizeof result.message);
    attempt->finish(attempt, &result);
}

void attempt_fail_soon(struct attempt *attempt, struct event_base *loop, const struct error *err)
{
    attempt->failure = *err;
    timer_init(&attempt->failing, loop, fail, attempt);
    timer_start(&attempt->failing, 0);
}
