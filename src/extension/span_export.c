#include "extension/span_export.h"

#include "base/version.h"
#include "codec/otlp/common.h"
#include "codec/otlp/layout.h"
#include "codec/protobuf/write.h"
#include "telemetry/clock.h"

/* A batch is sent early once the buffer holds EARLY_SIZE, which is checked every POLL. */
#define EARLY_SIZE (SPAN_BUFFER_SIZE / 8)
#define POLL (100 * MILLISECOND)
#define LAST_TIMEOUT (2 * SECOND)

/* One batch at a time, with no retry: spans are not worth the memory. The attempt has no span. */
struct state {
    struct component *self;
    struct otlp_target target;
    struct timer timer;
    int64_t sent_at;
    struct attempt attempt;
    struct record record; /* It has a body while a batch is under way. */
    size_t spans;
    int64_t give_up_at; /* 0 until it is stopped. */
};

/* Traces nest as profiles do: resource, scope, members. */
static void write_request(const struct span_export_settings *settings, struct slice spans,
                          struct buffer *out)
{
    size_t resource = wire_begin(out, REQUEST_RESOURCES);

    otlp_write_resource(out, GROUP_HEAD, &(struct resource){.attributes = settings->resource});
    size_t group = wire_begin(out, GROUP_MEMBERS);
    size_t scope = wire_begin(out, GROUP_HEAD);
    wire_put_bytes(out, SCOPE_NAME, SLICE("profrelay"));
    wire_put_bytes(out, SCOPE_VERSION, slice_from_string(version_number));
    wire_end(out, scope);
    buffer_append(out, spans);
    wire_end(out, group);
    wire_end(out, resource);
}

static struct blob *take_batch(struct state *state)
{
    const struct span_export_settings *settings = state->self->settings;
    struct buffer spans;
    SCOPED_BUFFER(plain, SIZE_MAX, NULL);
    SCOPED_BUFFER(body, SIZE_MAX, NULL);
    struct error ignored;

    state->spans = tracing_take(&spans);
    write_request(settings, buffer_slice(&spans), &plain);
    bool made = plain.failure == STATUS_OK &&
                compression_deflate(settings->compression, 0, buffer_slice(&plain), &body,
                                    &ignored) == STATUS_OK;
    struct blob *batch = made ? blob_from_buffer(&body) : NULL;
    buffer_deinit(&spans);
    return batch;
}

static void end_batch(struct state *state, const char *failure)
{
    if (failure != NULL) {
        tracing_count_lost(state->spans);
        log_warn(&state->self->log, "Cannot export our own spans.", LOG_STRING("error", failure));
    }
    blob_unref(state->record.body);
    state->record.body = NULL;
}

static void on_send_result(struct attempt *attempt, const struct send_result *result)
{
    struct state *state = CONTAINER_OF(attempt, struct state, attempt);

    end_batch(state, result->kind != SEND_SENT ? result->message : NULL);
    timer_start(&state->timer, 0);
}

static void send_batch(struct state *state)
{
    const struct span_export_settings *settings = state->self->settings;

    state->record = (struct record){.signal = SIGNAL_TRACES,
                                    .format = &protobuf_format,
                                    .compression = settings->compression,
                                    .body = take_batch(state)};
    if (state->record.body == NULL) {
        tracing_count_lost(state->spans);
        return;
    }
    /* A parent that is not sampled, so that a backend which traces itself, or this very process,
     * makes no spans about spans. */
    state->attempt = (struct attempt){.record = &state->record, .finish = on_send_result};
    struct span_context *parent = &state->attempt.trace.context;
    random_fill(parent->trace_id, sizeof parent->trace_id);
    random_fill(parent->span_id, sizeof parent->span_id);
    otlp_send(&state->target, &state->attempt);
}

/* After a reload that keeps tracing on, the new exporter sends the remaining spans. */
static bool must_flush(const struct state *state)
{
    return state->give_up_at != 0 && clock_steady() < state->give_up_at && tracing_pending() > 0 &&
           (!state->self->runtime->ready || !tracing_enabled());
}

static bool batch_is_due(const struct state *state, int64_t now)
{
    const struct span_export_settings *settings = state->self->settings;
    size_t pending = tracing_pending();

    if (state->give_up_at != 0) {
        return must_flush(state);
    }
    return pending >= EARLY_SIZE || (pending > 0 && now - state->sent_at >= settings->delay);
}

static void tick(void *context)
{
    struct state *state = context;
    int64_t now = clock_steady();

    if (state->give_up_at != 0 && now >= state->give_up_at) {
        if (state->record.body != NULL) {
            otlp_cancel(&state->attempt);
            end_batch(state, "no answer within 2s of stopping");
        }
        return;
    }
    timer_start(&state->timer, POLL);
    if (state->record.body == NULL && batch_is_due(state, now)) {
        state->sent_at = now;
        send_batch(state);
    }
}

static enum status create(struct component *self, struct error *err)
{
    const struct span_export_settings *settings = self->settings;
    struct state *state = self->state;

    state->self = self;
    state->target.grpc = settings->grpc;
    state->target.timeout = settings->timeout;
    timer_init(&state->timer, self->runtime->loop, tick, state);
    if (settings->grpc) {
        return upstream_open(
            &state->target.upstream, self->runtime, self, &settings->upstream, settings->secure,
            (struct client_options){.address = settings->address, .versions = ALPN_HTTP2}, err);
    }
    return upstream_open_url(&state->target.upstream, self->runtime, self, &settings->upstream,
                             slice_from_string(settings->url), (struct client_options){0}, err);
}

static void start(struct component *self)
{
    ((struct state *)self->state)->sent_at = clock_steady();
    tick(self->state);
}

static void stop(struct component *self)
{
    ((struct state *)self->state)->give_up_at = clock_steady() + LAST_TIMEOUT;
    tick(self->state);
}

static bool busy(const struct component *self)
{
    const struct state *state = self->state;
    return state->record.body != NULL || must_flush(state);
}

static void destroy(struct component *self)
{
    struct state *state = self->state;

    if (state->record.body != NULL) {
        otlp_cancel(&state->attempt);
        blob_unref(state->record.body);
    }
    timer_stop(&state->timer);
    upstream_close(&state->target.upstream);
}

const struct component_type span_export_extension = {
    .kind = KIND_EXTENSION,
    .name = "traces",
    .state_size = sizeof(struct state),
    .create = create,
    .start = start,
    .stop = stop,
    .busy = busy,
    .destroy = destroy,
};
