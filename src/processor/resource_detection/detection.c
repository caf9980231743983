#include "processor/resource_detection/detection.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"
#include "os/file.h"
#include "telemetry/clock.h"

#define MAX_ANSWER MIB

/* Off its cloud, a metadata address often just stays silent. On it, an answer takes milliseconds.
 */
#define FIRST_ANSWER_TIMEOUT SECOND

/* Beyond a detector's own few, there is one for each tag, and an instance has at most 50 of those.
 */
enum { MAX_QUESTIONS = 128 };

static void run(struct detection *detection)
{
    detection->waiting = false;
    detection->found = (struct key_values){0};
    detection->error.status = STATUS_OK;
    detection->settings->detector->detect(detection);
    if (detection->arena.failure != STATUS_OK) {
        error_memory(&detection->error, detection->arena.failure);
    }
}

void detection_start(struct detection *detection, const struct component *component,
                     const struct detector_settings *settings)
{
    int64_t timeout = ((const struct detection_settings *)component->settings)->timeout;

    *detection = (struct detection){.component = component,
                                    .settings = settings,
                                    .deadline = timeout > 0 ? clock_steady() + timeout : 0};
    arena_init(&detection->arena, 64 * MIB, NULL);
    run(detection);
}

static void hang_up(struct detection *detection)
{
    client_call_deinit(&detection->call);
    client_free(detection->client);
    detection->client = NULL;
}

void detection_deinit(struct detection *detection)
{
    hang_up(detection);
    name_lookup_cancel(detection->lookup);
    arena_deinit(&detection->arena);
    *detection = (struct detection){0};
}

bool detection_is_required(const struct detection *detection)
{
    const struct detection_settings *all = detection->component->settings;

    return !detection->settings->detector->is_remote || all->fail_on_missing_metadata ||
           detection->settings->fail_on_missing_metadata;
}

void detection_fail(struct detection *detection, const char *format, ...)
{
    va_list args;

    if (detection->error.status == STATUS_OK) {
        detection->error.status = STATUS_UNAVAILABLE;
        va_start(args, format);
        vsnprintf(detection->error.message, sizeof detection->error.message, format, args);
        va_end(args);
    }
}

static const struct answer *find_answer(const struct detection *detection, const char *question)
{
    VECTOR_FOR_EACH (answer, detection->answers) {
        if (slice_is(answer->question, question)) {
            return answer;
        }
    }
    return NULL;
}

/* Returns whether the caller may send the question. */
static bool open_question(struct detection *detection, const char *question)
{
    struct answer answer = {.question = arena_copy(&detection->arena, slice_from_string(question))};

    if (detection->answers.len == MAX_QUESTIONS) {
        detection_fail(detection, "it would take more than %d requests", MAX_QUESTIONS);
    }
    return !detection->waiting && detection->error.status == STATUS_OK &&
           VECTOR_APPEND(&detection->arena, &detection->answers, answer);
}

static struct answer *open_answer(const struct detection *detection)
{
    return &detection->answers.at[detection->answers.len - 1];
}

/* 0 is no limit. */
static int64_t time_left(const struct detection *detection)
{
    return detection->deadline != 0 ? MAX(detection->deadline - clock_steady(), 1) : 0;
}

static void on_response(struct client_call *call)
{
    struct detection *detection = CONTAINER_OF(call, struct detection, call);
    struct answer *answer = open_answer(detection);

    answer->failure = call->error;
    /* Unlike a 404, this does not say that there is no such value. */
    if (call->error.status == STATUS_OK && (call->status == 429 || call->status >= 500)) {
        error_format(&answer->failure, STATUS_UNAVAILABLE, "the service answered %u",
                     (unsigned)call->status);
    }
    answer->connected = call->sent != 0;
    if (call->error.status == STATUS_OK && call->status == 200) {
        answer->text = arena_copy(&detection->arena, slice_trim(buffer_slice(&call->body)));
    }
    detection->heard |= call->error.status == STATUS_OK;
    hang_up(detection);
    run(detection);
}

static enum status parse_endpoint(struct slice endpoint, struct url *url, struct error *err)
{
    if (slice_starts_with(endpoint, "unix://")) {
        *url = (struct url){.authority = SLICE("localhost")};
        return address_parse(endpoint, &url->address, err);
    }
    if (url_parse(endpoint, url, err) != STATUS_OK) {
        return err->status;
    }
    return slice_is(url->scheme, "http") || slice_is(url->scheme, "tcp")
               ? STATUS_OK
               : error_set(err, STATUS_UNSUPPORTED, "the endpoint is not http, tcp or unix");
}

/* It uses no proxy and follows no redirect, since either would answer for another machine. */
static enum status send_question(struct detection *detection, const struct question *question,
                                 struct error *err)
{
    const struct runtime *runtime = detection->component->runtime;
    struct slice endpoint = arena_copy(&detection->arena, slice_from_string(question->endpoint));
    int64_t timeout = time_left(detection);
    struct url url;

    if (parse_endpoint(endpoint, &url, err) != STATUS_OK) {
        return err->status;
    }
    if (!http_header_value_valid(question->header.value)) {
        return error_set(err, STATUS_MALFORMED, "the service's token does not fit a header");
    }
    detection->client =
        client_new(runtime->loop, runtime->lookups,
                   &(struct client_options){.address = url.address, .versions = ALPN_HTTP1});
    if (detection->client == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (question->may_go_unanswered ||
        (!detection->heard && !url.address.is_unix && !detection_is_required(detection))) {
        timeout = timeout > 0 ? MIN(timeout, FIRST_ANSWER_TIMEOUT) : FIRST_ANSWER_TIMEOUT;
    }
    detection->header = question->header;
    detection->call = (struct client_call){
        .request.head = {.method =
                             slice_from_string(question->method != NULL ? question->method : "GET"),
                         .scheme = SLICE("http"),
                         .authority = url.authority,
                         .path = open_answer(detection)->question,
                         .headers = {.at = &detection->header,
                                     .len = question->header.value.len > 0}},
        .timeout = timeout,
        .done = on_response};
    buffer_init(&detection->call.body, MAX_ANSWER, NULL);
    client_send(detection->client, &detection->call);
    return STATUS_OK;
}

struct slice detection_ask(struct detection *detection, const struct question *question)
{
    const struct answer *answer = find_answer(detection, question->path);

    if (answer == NULL && open_question(detection, question->path)) {
        detection->waiting = send_question(detection, question, &detection->error) == STATUS_OK;
    }
    if (answer == NULL) {
        return SLICE("");
    }
    if (answer->failure.status != STATUS_OK &&
        !(question->may_go_unanswered && answer->connected)) {
        detection_fail(detection, "%s", answer->failure.message);
    }
    return answer->text;
}

json_t *detection_ask_json(struct detection *detection, const struct question *question,
                           const char *member)
{
    struct error ignored;
    json_t *root;

    if (json_load(detection_ask(detection, question), 16 * MAX_ANSWER, &root, &ignored) ==
            STATUS_OK &&
        json_object_get(root, member) != NULL) {
        return root;
    }
    json_decref(root);
    detection_fail(detection, "the service has no %s at %s", member, question->path);
    return NULL;
}

static void on_name(void *context, const char *name)
{
    struct detection *detection = context;

    detection->lookup = NULL;
    open_answer(detection)->text = arena_copy(&detection->arena, slice_from_string(name));
    run(detection);
}

struct slice detection_look_up(struct detection *detection, enum name_query query)
{
    const char *question = query == NAME_CANONICAL ? "canonical name" : "name of the address";
    const struct answer *answer = find_answer(detection, question);

    if (answer == NULL && open_question(detection, question)) {
        detection->lookup = name_lookup_start(detection->component->runtime, query,
                                              time_left(detection), on_name, detection);
        detection->waiting = detection->lookup != NULL;
    }
    return answer != NULL ? answer->text : SLICE("");
}

struct slice detection_read_file(struct detection *detection, const char *path)
{
    SCOPED_BUFFER(content, 4 * MIB, NULL);
    struct error ignored;

    return file_read(path, &content, &ignored) == STATUS_OK
               ? arena_copy(&detection->arena, slice_trim(buffer_slice(&content)))
               : SLICE("");
}

bool detection_wants(const struct detection *detection, const char *key)
{
    return !slice_any(slice_from_string(key), slice_is, detection->settings->disabled.at,
                      detection->settings->disabled.len);
}

bool detection_wants_tag(struct detection *detection, struct slice key)
{
    struct matcher matcher;
    SCRATCH_ARENA(scratch, &detection->arena);
    bool wanted = false;

    matcher_init(&matcher, &scratch);
    VECTOR_FOR_EACH (pattern, detection->settings->tag_patterns) {
        wanted |= regex_matches(*pattern, utf8_repair(&scratch, key), &matcher);
    }
    return wanted;
}

void detection_set_value(struct detection *detection, const char *key, struct value value)
{
    struct arena *arena = &detection->arena;

    if (detection_wants(detection, key)) {
        key_values_set(arena, &detection->found, utf8_repair(arena, slice_from_string(key)), value);
    }
}

void detection_set(struct detection *detection, const char *key, struct slice text)
{
    if (text.len > 0) {
        detection_set_value(detection, key, value_string(utf8_repair(&detection->arena, text)));
    }
}

void detection_set_tag(struct detection *detection, struct slice key, struct slice text)
{
    struct slice name = arena_printf(&detection->arena, "%s.tag." SLICE_FMT,
                                     detection->settings->detector->name, SLICE_ARG(key));

    detection_set(detection, (const char *)name.data, text);
}
