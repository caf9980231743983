#include "telemetry/span.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/number.h"
#include "base/utf8.h"
#include "span.pb-c.h"
#include "telemetry/clock.h"
#include "telemetry/metrics.h"

enum { MAX_ATTRIBUTES = 16, MAX_TEXT = 512, STATUS_CODE_ERROR = 2 };

static const struct metric_family lost_spans = {.name = "profrelay_spans_dropped_total",
                                                .help = "Own spans that were given up.",
                                                .type = METRIC_COUNTER};

static atomic_bool enabled, propagates, follows_parent;
static _Atomic double ratio;

static struct {
    pthread_mutex_t lock;
    struct buffer bytes;
    size_t count;
} finished = {.lock = PTHREAD_MUTEX_INITIALIZER, .bytes.limit = SPAN_BUFFER_SIZE};

void tracing_configure(const struct tracing *tracing)
{
    ratio = tracing->ratio;
    follows_parent = tracing->follows_parent;
    propagates = tracing->enabled && tracing->propagates;
    enabled = tracing->enabled;
    if (tracing->enabled) {
        METRIC_DECLARE(&lost_spans, NULL);
    }
}

bool tracing_enabled(void)
{
    return enabled;
}

bool tracing_propagates(void)
{
    return propagates;
}

size_t tracing_take(struct buffer *spans)
{
    pthread_mutex_lock(&finished.lock);
    size_t count = finished.count;
    *spans = finished.bytes;
    spans->failure = STATUS_OK;
    buffer_init(&finished.bytes, SPAN_BUFFER_SIZE, NULL);
    finished.count = 0;
    pthread_mutex_unlock(&finished.lock);
    return count;
}

size_t tracing_pending(void)
{
    pthread_mutex_lock(&finished.lock);
    size_t len = finished.bytes.len;
    pthread_mutex_unlock(&finished.lock);
    return len;
}

void tracing_count_lost(size_t spans)
{
    metric_add(METRIC(&lost_spans, NULL), (int64_t)spans);
}

/* Decides by the trace id's last 56 bits, so that every replica decides alike. */
static uint8_t sampling_flag(const struct span_context *context)
{
    uint64_t randomness = be64toh(load_le64(context->trace_id + 8)) & ((1ULL << 56) - 1);
    return (double)randomness < ratio * (double)(1ULL << 56) || ratio >= 1 ? TRACE_SAMPLED : 0;
}

static struct span begin(const struct trace *parent, bool keeps_decision)
{
    struct span span = {0};
    struct span_context *context = &span.trace.context;

    if (!enabled) {
        return span;
    }
    if (parent != NULL && span_context_valid(&parent->context)) {
        span.trace = *parent;
        memcpy(span.parent_id, parent->context.span_id, sizeof span.parent_id);
    } else {
        random_fill(context->trace_id, sizeof context->trace_id);
        context->flags = TRACE_RANDOM;
        keeps_decision = false;
    }
    if (!keeps_decision) {
        context->flags = (context->flags & TRACE_RANDOM) | sampling_flag(context);
    }
    random_fill(context->span_id, sizeof context->span_id);
    span.start = context->flags & TRACE_SAMPLED ? clock_wall() : 0;
    return span;
}

struct span span_start(const struct trace *parent)
{
    return begin(parent, true);
}

struct span span_continue(const struct trace *parent)
{
    return begin(parent, follows_parent);
}

static ProtobufCBinaryData binary(const void *data, size_t len)
{
    return (ProtobufCBinaryData){.len = len, .data = (uint8_t *)data};
}

/* One string that is not UTF-8 would make a backend refuse the whole batch. */
static ProtobufCBinaryData text_of(struct slice text)
{
    text = utf8_head(text, MAX_TEXT);
    text = utf8_valid(text) ? text : SLICE(UTF8_REPLACEMENT);
    return binary(text.data, text.len);
}

/* A name that holds a component's id may have been cut inside a character. */
static struct slice valid_start(struct slice text)
{
    size_t len = 0;

    text = utf8_head(text, MAX_TEXT);
    for (size_t step; (step = utf8_character_len(slice_skip(text, len))) > 0;) {
        len += step;
    }
    return slice_head(text, len);
}

static void store(Own__Span *span)
{
    Own__ScopeSpans field = OWN__SCOPE_SPANS__INIT;

    field.span = span;
    size_t size = own__scope_spans__get_packed_size(&field);
    pthread_mutex_lock(&finished.lock);
    uint8_t *room = buffer_reserve(&finished.bytes, size);
    if (room != NULL) {
        finished.bytes.len += own__scope_spans__pack(&field, room);
        finished.count++;
    }
    pthread_mutex_unlock(&finished.lock);
    if (room == NULL) {
        tracing_count_lost(1);
    }
}

struct attributes {
    Own__Value values[MAX_ATTRIBUTES];
    Own__Attribute pairs[MAX_ATTRIBUTES];
    Own__Attribute *list[MAX_ATTRIBUTES];
};

static size_t describe_attributes(const struct log_field *field, struct attributes *out)
{
    size_t len = 0;

    for (; field->type != FIELD_END && len < MAX_ATTRIBUTES; field++) {
        Own__Value *value = &out->values[len];

        if (field->type == FIELD_TEXT && field->text.len == 0) {
            continue;
        }
        own__value__init(value);
        value->kind_case =
            field->type == FIELD_TEXT ? OWN__VALUE__KIND_TEXT : OWN__VALUE__KIND_INTEGER;
        if (field->type == FIELD_TEXT) {
            value->text = text_of(field->text);
        } else {
            value->integer = field->integer;
        }
        own__attribute__init(&out->pairs[len]);
        out->pairs[len].key = (char *)field->key;
        out->pairs[len].value = value;
        out->list[len] = &out->pairs[len];
        len++;
    }
    return len;
}

void span_finish(struct span *span, struct span_ending ending, const struct log_field *attributes)
{
    const struct span_context *context = &span->trace.context;
    Own__Span message = OWN__SPAN__INIT;
    Own__SpanStatus status = OWN__SPAN_STATUS__INIT;
    Own__Link links[SPAN_MAX_LINKS];
    Own__Link *link_list[SPAN_MAX_LINKS];
    struct attributes described;
    char name[MAX_TEXT + 1];

    message.trace_id = binary(context->trace_id, sizeof context->trace_id);
    message.span_id = binary(context->span_id, sizeof context->span_id);
    message.trace_state = binary(span->trace.state.data, span->trace.state.len);
    if (!slice_all_zero(slice_of(span->parent_id, sizeof span->parent_id))) {
        message.parent_span_id = binary(span->parent_id, sizeof span->parent_id);
    }
    message.flags = context->flags;
    slice_to_string(valid_start(slice_from_string(ending.name)), name, sizeof name);
    message.name = name;
    message.kind = (int32_t)ending.kind;
    message.start = span->start;
    message.end = clock_wall();
    message.n_attributes = describe_attributes(attributes, &described);
    message.attributes = described.list;
    message.links = link_list;
    for (size_t i = 0; i < MIN(ending.link_count, SPAN_MAX_LINKS); i++) {
        own__link__init(&links[i]);
        links[i].trace_id = binary(ending.links[i].trace_id, sizeof context->trace_id);
        links[i].span_id = binary(ending.links[i].span_id, sizeof context->span_id);
        link_list[message.n_links++] = &links[i];
    }
    if (ending.error != NULL) {
        status.code = STATUS_CODE_ERROR;
        status.message = text_of(slice_from_string(ending.error));
        message.status = &status;
    }
    store(&message);
    span->start = 0;
}
