/* Makes one attempt to send a record by OTLP or as a Pyroscope push, for the exporters, the `send`
 * command and our own spans. Only the event loop may call it. */
#ifndef UPSTREAM_OTLP_CLIENT_H
#define UPSTREAM_OTLP_CLIENT_H

#include "pipeline/exporter.h"
#include "upstream/upstream.h"

struct otlp_target {
    struct upstream upstream; /* For HTTP, its path is where the record goes. */
    bool grpc;
    int64_t timeout; /* 0 for none. */
};

/* As an exporter's `send` and `cancel`. Over HTTP, a 307 or 308 is followed with the same method
 * and body. Another origin gets none of the configured headers, and TLS is never left. */
void otlp_send(struct otlp_target *target, struct attempt *attempt);
void otlp_cancel(struct attempt *attempt);

#endif
