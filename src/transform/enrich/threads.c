/* Gives each sample `thread.name` and, where something tells it, `thread.id`. */
#include "base/hash.h"
#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/enrich/steps.h"
#include "transform/enrich/thread_cache.h"
#include "transform/enrich/thread_hints.h"

static const struct change_kind named = {
    .class = CHANGE_ADDED, .name = KEY_THREAD_NAME, .sentence = "samples were given a thread name"};
static const struct change_kind numbered = {
    .class = CHANGE_ADDED, .name = KEY_THREAD_ID, .sentence = "samples were given a thread id"};

/* What became of a sample's attributes. The samples of one thread come with the same ones. */
struct memo_entry {
    const struct resource *resource;
    struct indices before, after;
    bool named, numbered;
};

struct pass {
    struct profiles *profiles;
    struct arena scratch;
    struct thread_hints hints;
    uint32_t *without_root; /* By stack: the same without its thread frame, once it is needed. */
    struct thread_hint fallback;
    uint64_t names, ids;
    struct memo_entry memo[64]; /* By the sum of the attributes' indices. */

    /* The state of the current resource. */
    const struct resource *resource;
    struct shared_map *cache; /* NULL unless the resource says which process it is. */
    struct thread_key key;
};

/* What is known of one sample's thread. Any member may be NULL. */
struct thread {
    struct thread_hint *own_name, *own_id; /* Its attributes under the conventional keys. */
    struct thread_hint *name, *id;         /* The best hints that have one. */
    struct thread_hint *frame;             /* Its root frame, if that told something. */
};

static void consider(struct thread *thread, struct thread_hint *hint)
{
    if (hint != NULL && thread->name == NULL && hint->name.len > 0) {
        thread->name = hint;
    }
    if (hint != NULL && thread->id == NULL && hint->has_id) {
        thread->id = hint;
    }
}

static struct thread_hint *root_hint(const struct pass *pass, struct stack stack)
{
    uint32_t root;

    return stack_take_root(&stack, &root) ? pass->hints.of_location[root] : NULL;
}

static struct thread identify(const struct pass *pass, const struct sample *sample)
{
    struct thread thread = {0};
    struct thread other = {0};

    for (uint32_t i = 0; pass->hints.of_attribute != NULL && i < sample->attributes.len; i++) {
        struct thread_hint *hint = pass->hints.of_attribute[sample->attributes.at[i]];

        if (hint != NULL && hint->source == HINT_NAME) {
            thread.own_name = hint;
        } else if (hint != NULL && hint->source == HINT_ID) {
            thread.own_id = hint;
        } else {
            consider(&other, hint);
        }
    }
    consider(&thread, thread.own_id);
    consider(&thread, thread.own_name);

    struct thread_hint *root =
        thread.name == NULL && pass->hints.of_location != NULL
            ? root_hint(pass, pass->profiles->dictionary.stacks.at[sample->stack])
            : NULL;

    if (root != NULL && (root->name.len > 0 || thread.id == NULL)) {
        thread.frame = root;
        consider(&thread, root);
    }
    consider(&thread, other.name);
    consider(&thread, other.id);
    return thread;
}

/* A thread id means something only within one process of one host or container. */
static bool identify_process(struct pass *pass, const struct resource *resource)
{
    static const char *const host_keys[] = {KEY_HOST_ID, KEY_HOST_NAME, KEY_CONTAINER_ID};
    const struct value *pid = key_values_find(&resource->attributes, SLICE(KEY_PROCESS_PID));
    uint64_t parts[ARRAY_LEN(host_keys) + 1];
    bool has_host = false;

    if (value_is_blank(pid)) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_LEN(host_keys); i++) {
        struct slice host = resource_text(resource, host_keys[i]);

        parts[i] = hash_bytes(host);
        has_host |= host.len > 0;
    }
    parts[ARRAY_LEN(host_keys)] = value_hash(pid);
    hash_stable_128(slice_of(parts, sizeof parts), pass->key.process);
    return has_host;
}

static void enter_resource(struct pass *pass, const struct resource *resource,
                           struct shared_map *cache)
{
    if (pass->resource != resource) {
        pass->resource = resource;
        pass->cache = cache != NULL && identify_process(pass, resource) ? cache : NULL;
    }
}

static void remember(struct pass *pass, const struct sample *sample)
{
    struct thread thread = identify(pass, sample);

    if (thread.name != NULL && thread.id != NULL &&
        (thread.id->cached_in != pass->resource || thread.id->cached_name != thread.name)) {
        thread.id->cached_in = pass->resource;
        thread.id->cached_name = thread.name;
        pass->key.id = thread.id->id;
        thread_cache_put(pass->cache, &pass->key, thread.name->name);
    }
}

static struct thread_hint *recall(struct pass *pass, struct thread_hint *id)
{
    if (id->cached_in != pass->resource) {
        pass->key.id = id->id;
        struct thread_hint hint = {
            .source = HINT_OTHER,
            .name = thread_cache_get(pass->cache, &pass->key, pass->profiles->arena),
        };

        id->cached_in = pass->resource;
        id->cached_name =
            hint.name.len > 0 ? arena_duplicate(&pass->scratch, &hint, sizeof hint) : NULL;
    }
    return id->cached_name;
}

/* `alone` memoises the attribute, as a list that samples with no other can share. */
static void set(struct pass *pass, struct sample *sample, struct indices *alone, struct slice key,
                struct value value)
{
    struct profiles *profiles = pass->profiles;

    if (alone->len == 0) {
        *alone = indices_append(profiles->arena, *alone, attributes_add(profiles, key, value));
    }
    if (sample->attributes.len == 0) {
        sample->attributes = *alone;
    } else if (alone->len > 0) {
        sample->attributes = attributes_set(profiles, sample->attributes, alone->at[0]);
    }
}

/* A stack that is nothing but the thread keeps it, so that its weight has a frame to show under.
 * So does one whose next frame names a thread too, which the next relay would take for the root. */
static void remove_root(struct pass *pass, struct sample *sample)
{
    struct stack rest = pass->profiles->dictionary.stacks.at[sample->stack];
    uint32_t root;
    uint32_t *shorter = &pass->without_root[sample->stack];

    if (*shorter == 0 && stack_take_root(&rest, &root) && rest.size > 0 &&
        root_hint(pass, rest) == NULL) {
        *shorter = profiles_add_stack(pass->profiles, rest);
    }
    if (*shorter != 0) {
        sample->stack = *shorter;
    }
}

/* Whether the fallback would tell the sample anything new. */
static bool wants_fallback(const struct pass *pass, const struct sample *sample,
                           const struct thread *thread)
{
    if (pass->fallback.name.len == 0 || thread->own_name == NULL) {
        return pass->fallback.name.len > 0;
    }
    const struct value *own =
        profiles_find_attribute(pass->profiles, sample->attributes, SLICE(KEY_THREAD_NAME));

    return !slice_equal(value_as_string(own), pass->fallback.name);
}

static void complete(struct pass *pass, struct sample *sample)
{
    struct thread thread = identify(pass, sample);

    if (thread.own_name == NULL || !thread.own_name->final) {
        struct thread_hint *name = thread.name;

        if (name == NULL && thread.id != NULL && pass->cache != NULL) {
            name = recall(pass, thread.id);
        }
        if (name == NULL && wants_fallback(pass, sample, &thread)) {
            name = &pass->fallback;
        }
        if (name != NULL) {
            set(pass, sample, &name->as_name, SLICE(KEY_THREAD_NAME), value_string(name->name));
            pass->names++;
        }
    }
    if (thread.id != NULL && (thread.own_id == NULL || !thread.own_id->final)) {
        set(pass, sample, &thread.id->as_id, SLICE(KEY_THREAD_ID), value_int(thread.id->id));
        pass->ids++;
    }
    if (thread.frame != NULL) {
        remove_root(pass, sample);
    }
}

/* Where no frame speaks of a thread, the attributes alone decide. */
static void complete_by_attributes(struct pass *pass, struct sample *sample)
{
    struct indices before = sample->attributes;
    uint32_t sum = 0;

    for (uint32_t i = 0; i < before.len; i++) {
        sum += before.at[i];
    }
    struct memo_entry *known = &pass->memo[sum % ARRAY_LEN(pass->memo)];
    bool same = known->resource == pass->resource && known->before.len == before.len;

    for (uint32_t i = 0; same && i < before.len; i++) {
        same = known->before.at[i] == before.at[i];
    }
    if (same) {
        sample->attributes = known->after;
        pass->names += known->named;
        pass->ids += known->numbered;
        return;
    }
    uint64_t names = pass->names;
    uint64_t ids = pass->ids;

    complete(pass, sample);
    *known = (struct memo_entry){.resource = pass->resource,
                                 .before = before,
                                 .after = sample->attributes,
                                 .named = pass->names > names,
                                 .numbered = pass->ids > ids};
}

static void run(struct pass *pass, struct shared_map *cache)
{
    /* Learn from the whole request first, so that the order of its samples does not matter. */
    for (struct profile_cursor at = {0}; cache != NULL && profiles_next(pass->profiles, &at);) {
        enter_resource(pass, at.resource, cache);
        for (uint32_t i = 0; pass->cache != NULL && i < at.profile->samples.len; i++) {
            remember(pass, &at.profile->samples.at[i]);
        }
    }
    for (struct profile_cursor at = {0}; profiles_next(pass->profiles, &at);) {
        enter_resource(pass, at.resource, cache);
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            if (LIKELY(pass->hints.of_location == NULL)) {
                complete_by_attributes(pass, sample);
            } else {
                complete(pass, sample);
            }
        }
    }
}

enum status enrich_threads(struct profiles *profiles, const struct enrich_options *options,
                           struct changes *changes, struct error *err)
{
    struct pass pass = {
        .profiles = profiles,
        .fallback = {.source = HINT_OTHER, .name = options->thread_name_fallback},
    };

    arena_init_scratch(&pass.scratch, profiles->arena);
    pass.hints = thread_hints_read(profiles, options->thread_name_fallback, &pass.scratch);
    if (pass.hints.of_location != NULL) {
        pass.without_root = ARENA_ZEROED(&pass.scratch, uint32_t, profiles->dictionary.stacks.len);
    }
    if (pass.scratch.failure == STATUS_OK) {
        run(&pass, options->thread_cache);
    }
    changes_add(changes, &named, pass.names);
    changes_add(changes, &numbered, pass.ids);
    return profiles_end_pass(profiles, &pass.scratch, err);
}
