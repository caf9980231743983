/* Adds what the process behind `process.pid` says about itself. The sender chooses that number, so
 * the process must first prove to be the one that was profiled. A thread's record is never read:
 * it tells what the thread does now, not what it did when it was sampled. */
#include <stdatomic.h>

#include "base/number.h"
#include "base/utf8.h"
#include "pipeline/processor.h"
#include "procfs/context_cache.h"
#include "profile/semconv.h"
#include "telemetry/metrics.h"
#include "transform/attributes.h"
#include "transform/group_by_workload.h"

/* The most look-ups that one request may cause. */
enum { MAX_PROCESSES = 1024, MAX_THREADS = 16384 };

#define MAX_CGROUP_FILE (64 * KIB)

static const struct change_kind described = {
    .class = CHANGE_ADDED,
    .name = "process_context",
    .sentence = "resource attributes were taken from a process context"};
static const struct change_kind named = {
    .class = CHANGE_ADDED,
    .name = KEY_THREAD_NAME,
    .sentence = "samples were given the name that their thread has now"};

static const struct metric_family lookups = {
    .name = "profrelay_process_lookups_total",
    .help = "Resources with a process.pid, by what came of it.",
    .type = METRIC_COUNTER,
    .labels = {"processor", "outcome"}};

/* What an entry of the attribute table says about a sample's thread. */
struct thread_attribute {
    bool is_name;
    pid_t tid;
    const struct resource *asked_for; /* The resource for which `name` holds. */
    uint32_t name;                    /* An attribute, or 0. */
};

struct pass {
    struct component *self;
    const struct request *request;
    struct profiles *profiles;
    struct thread_attribute *entries; /* By attribute, for those that the request came with. */
    uint32_t processes, threads;
    uint64_t attributes, names;

    /* Of the resource in hand. */
    struct resource *resource;
    struct foreign_process foreign;
    uint64_t window_end;
};

/* 0 unless the value is a possible id. */
static pid_t task_id_of(const struct value *value)
{
    int64_t id = 0;

    if (value != NULL && value->kind == VALUE_INT) {
        id = value->integer;
    } else if (!slice_to_i64(value_as_string(value), &id)) {
        return 0;
    }
    return id > 0 && id <= INT32_MAX ? (pid_t)id : 0;
}

/* The earliest end of the resource's profiles, or 0 if one has no time. */
static uint64_t window_end(const struct resource *resource, uint64_t arrival)
{
    uint64_t end = arrival;

    VECTOR_FOR_EACH (scope, resource->scopes) {
        VECTOR_FOR_EACH (profile, scope->profiles) {
            uint64_t own =
                profile->time != 0 ? saturating_add_u64(profile->time, profile->duration) : 0;
            end = MIN(end, own);
        }
    }
    return end;
}

static enum status is_in_container(const struct foreign_process *foreign, struct slice id,
                                   bool *is_in, struct error *err)
{
    SCOPED_BUFFER(cgroups, MAX_CGROUP_FILE, NULL);

    enum status status = foreign_process_read_file(foreign, "cgroup", &cgroups, err);
    struct slice rest = buffer_slice(&cgroups);
    *is_in = false;
    for (struct slice line; !*is_in && slice_next_field(&rest, '\n', &line);) {
        *is_in = slice_equal(container_id_in(line), id);
    }
    return status;
}

/* Whether the process is all that the resource says of it. */
static enum status cross_check(const struct pass *pass, bool *matches, struct error *err)
{
    struct slice path = resource_text(pass->resource, KEY_EXECUTABLE_PATH);
    struct slice container = resource_text(pass->resource, KEY_CONTAINER_ID);

    *matches = true;
    if (path.len > 0 && foreign_process_runs(&pass->foreign, path, matches, err) != STATUS_OK) {
        return err->status;
    }
    return *matches && container.len > 0 ? is_in_container(&pass->foreign, container, matches, err)
                                         : STATUS_OK;
}

static uint32_t thread_name(struct pass *pass, struct thread_attribute *entry)
{
    struct task_status thread;

    if (entry->asked_for == pass->resource) {
        return entry->name;
    }
    entry->asked_for = pass->resource;
    entry->name = 0;
    if (pass->threads++ < MAX_THREADS &&
        foreign_process_thread_status(&pass->foreign, entry->tid, &thread) &&
        task_started_by(&thread) <= pass->window_end && thread.name[0] != '\0') {
        struct slice name = utf8_repair(pass->profiles->arena, slice_from_string(thread.name));
        entry->name = attributes_add(pass->profiles, SLICE(KEY_THREAD_NAME), value_string(name));
    }
    return entry->name;
}

static void name_sample(struct pass *pass, struct sample *sample)
{
    struct thread_attribute *id = NULL;

    VECTOR_FOR_EACH (index, sample->attributes) {
        if (pass->entries[*index].is_name) {
            return;
        }
        id = pass->entries[*index].tid != 0 ? &pass->entries[*index] : id;
    }
    if (id != NULL && thread_name(pass, id) != 0) {
        sample->attributes = attributes_set(pass->profiles, sample->attributes, id->name);
        pass->names++;
    }
}

static void name_threads(struct pass *pass)
{
    VECTOR_FOR_EACH (scope, pass->resource->scopes) {
        VECTOR_FOR_EACH (profile, scope->profiles) {
            VECTOR_FOR_EACH (sample, profile->samples) {
                name_sample(pass, sample);
            }
        }
    }
}

static const char *outcome_of_error(const struct pass *pass, const struct error *err)
{
    /* A profiler of the whole host names such processes all the time. */
    static atomic_bool warned;

    if (err->status == STATUS_UNAVAILABLE) {
        return "gone";
    }
    enum log_level level = atomic_exchange(&warned, true) ? LEVEL_DEBUG : LEVEL_WARN;
    LOG_AT(level, &pass->self->log,
           "Cannot read a process. Further ones are logged at debug level.",
           LOG_INT("pid", pass->foreign.pid), LOG_STRING("error", err->message), {0});
    return err->status == STATUS_UNAUTHENTICATED ? "denied" : "unreadable";
}

/* Returns the metric's outcome, as enrich_resource() does. */
static const char *enrich_from_process(struct pass *pass)
{
    struct key_values *attributes = &pass->resource->attributes;
    struct arena *arena = pass->profiles->arena;
    struct process_context context;
    struct error err;
    bool matches;

    if (task_started_by(&pass->foreign.status) > pass->window_end) {
        return "reused";
    }
    if (cross_check(pass, &matches, &err) != STATUS_OK) {
        return outcome_of_error(pass, &err);
    }
    if (!matches) {
        return "mismatch";
    }
    name_threads(pass);
    if (context_cache_read(pass->self->state, &pass->foreign, arena, &context, &err) != STATUS_OK) {
        return outcome_of_error(pass, &err);
    }
    VECTOR_FOR_EACH (pair, context.resource) {
        if (!value_is_blank(&pair->value) && key_values_find(attributes, pair->key) == NULL) {
            key_values_set(arena, attributes, pair->key, pair->value);
            pass->attributes++;
        }
    }
    return context.resource.len > 0 ? "read" : "no_context";
}

static const char *enrich_resource(struct pass *pass, pid_t pid)
{
    struct error err;

    if (!pass->request->sender.local) {
        return "remote";
    }
    pass->window_end = window_end(pass->resource, pass->request->arrival);
    if (pass->window_end == 0) {
        return "no_time";
    }
    if (pass->processes++ >= MAX_PROCESSES) {
        return "over_limit";
    }
    if (foreign_process_open(&pass->foreign, pid, &err) != STATUS_OK) {
        return outcome_of_error(pass, &err);
    }
    const char *outcome = enrich_from_process(pass);
    foreign_process_close(&pass->foreign);
    return outcome;
}

static struct thread_attribute *read_thread_attributes(const struct profiles *profiles,
                                                       struct arena *scratch)
{
    struct thread_attribute *entries =
        ARENA_ZEROED(scratch, struct thread_attribute, profiles->dictionary.attributes.len);

    for (uint32_t i = 1; entries != NULL && i < profiles->dictionary.attributes.len; i++) {
        const struct value *value = &profiles->dictionary.attributes.at[i].value;
        struct slice key = attribute_key(profiles, i);

        entries[i].is_name = slice_is(key, KEY_THREAD_NAME) && !value_is_blank(value);
        entries[i].tid = slice_is(key, KEY_THREAD_ID) ? task_id_of(value) : 0;
    }
    return entries;
}

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    if (request->sender.local && profiles_group_by_workload(profiles, changes, err) != STATUS_OK) {
        return err->status;
    }
    SCRATCH_ARENA(scratch, profiles->arena);
    struct pass pass = {.self = self,
                        .request = request,
                        .profiles = profiles,
                        .entries = read_thread_attributes(profiles, &scratch)};
    for (uint32_t i = 0; pass.entries != NULL && i < profiles->resources.len; i++) {
        pass.resource = &profiles->resources.at[i];
        pid_t pid = task_id_of(key_values_find(&pass.resource->attributes, SLICE(KEY_PROCESS_PID)));
        if (pid != 0) {
            metric_add(METRIC(&lookups, self->id, enrich_resource(&pass, pid)), 1);
        }
    }
    changes_add(changes, &described, pass.attributes);
    changes_add(changes, &named, pass.names);
    return profiles_end_pass(profiles, &scratch, err);
}

static enum status create(struct component *self, struct error *err)
{
    self->state = context_cache_new();
    return self->state != NULL ? STATUS_OK : error_memory(err, STATUS_NO_MEMORY);
}

static void start(struct component *self)
{
    static const char *const outcomes[] = {"read",     "no_context", "gone",    "reused",
                                           "mismatch", "remote",     "no_time", "over_limit",
                                           "denied",   "unreadable"};

    for (size_t i = 0; i < ARRAY_LEN(outcomes); i++) {
        METRIC_DECLARE(&lookups, self->id, outcomes[i]);
    }
}

static void destroy(struct component *self)
{
    shared_map_unref(self->state);
}

static const struct processor_ops ops = {.process = process};

const struct component_type process_context_processor = {
    .kind = KIND_PROCESSOR,
    .name = "process_context",
    .help = "Adds the resource attributes that the process behind `process.pid` publishes, and "
            "missing thread names. It needs a receiver with `local_senders`.",
    .schema = &config_no_keys,
    .signals = SIGNALS_PROFILES,
    .create = create,
    .start = start,
    .destroy = destroy,
    .processor = &ops,
};
