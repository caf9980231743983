/* What Kubernetes and a container engine say of workloads. Each line is an event of a watch on
 * pods, or a list of containers. */
#include "base/utf8.h"
#include "config/decode.h"
#include "config/yaml.h"
#include "net/socket_address.h"
#include "processor/container_names/names.h"
#include "processor/k8sattributes/pod_parse.h"
#include "processor/k8sattributes/store.h"
#include "support/fuzz.h"
#include "transform/group_by_workload.h"

/* Time is counted in lines. */
enum { GRACE = 2 };

static const char configuration[] =
    "extract:\n"
    "  metadata: [k8s.pod.name, k8s.pod.ip, k8s.deployment.name, k8s.cronjob.name, k8s.job.uid,\n"
    "    k8s.container.name, container.id, container.image.name, container.image.tags,\n"
    "    container.image.repo_digests, service.name, service.version, service.instance.id]\n"
    "  labels: [{key: app, tag_name: app}, {key_regex: 'team/(.*)', tag_name: '$1'}]\n"
    "  annotations: [{key_regex: '.*'}]\n"
    "  otel_annotations: true\n"
    "exclude: {pods: [{name: '^hidden'}]}\n"
    "pod_association:\n"
    "  - sources: [{from: resource_attribute, name: k8s.pod.uid}]\n"
    "  - sources: [{from: connection}]\n"
    "  - sources: [{from: connection}, {from: resource_attribute, name: container.id}]\n"
    "  - sources: [{from: resource_attribute, name: app}]\n";

struct world {
    struct arena arena;
    struct object_store *pods;
    struct shared_map *names;
    VECTOR(struct slice) keys; /* All that any pod has had. */
    int64_t now;
};

static const struct k8s_settings *settings(void)
{
    static const struct k8s_settings *loaded;
    static struct arena arena;
    static struct buffer errors;

    if (loaded == NULL) {
        struct problems problems = {&arena, .errors = &errors};
        struct config_decoder decoder = {.problems = &problems};
        struct node root;

        arena_init(&arena, SIZE_MAX, NULL);
        buffer_init(&errors, SIZE_MAX, NULL);
        if (config_parse_yaml(slice_from_string(configuration), "fuzz", &problems, &root)) {
            loaded = config_decode(&decoder, &k8s_schema, &root, "k8sattributes");
        }
        if (loaded == NULL || problems.count > 0) {
            FAIL("%s", buffer_string(&errors));
        }
    }
    return loaded;
}

/* An annotation chooses no host, so that is always an IP address. */
static void check_page(struct slice text)
{
    struct socket_address literal;
    struct error err;
    struct url url;

    if (url_parse(text, &url, &err) == STATUS_OK) {
        PROMISE(url.userinfo.len == 0 && address_is_literal(&url.address, &literal));
    }
}

/* Attributes are added after the repair, so they have to be valid already. */
static void check_facts(const struct object *pod)
{
    uint32_t keys = 0;

    VECTOR_FOR_EACH (fact, pod->facts) {
        PROMISE(fact->value.len > 0 && fact->container <= POD_MAX_CONTAINERS);
        if (fact->kind == FACT_ATTRIBUTE || fact->kind == FACT_LIST_ATTRIBUTE) {
            PROMISE(fact->name.len > 0 && utf8_valid(fact->name) && utf8_valid(fact->value));
        }
        if (fact->kind == FACT_PAGE) {
            check_page(fact->value);
        }
        keys += fact->kind == FACT_KEY;
    }
    PROMISE(keys == pod->key_count);
}

/* False if no pod is found by the key. One that is found must have it. */
static bool is_found(struct object_store *pods, struct slice key)
{
    struct object *pod = store_find(pods, key);
    bool has_key = false;

    if (pod == NULL) {
        return false;
    }
    VECTOR_FOR_EACH (fact, pod->facts) {
        has_key |= fact->kind == FACT_KEY && slice_equal(fact->value, key);
    }
    PROMISE(has_key);
    object_unref(pod);
    return true;
}

static void take_pod(struct world *world, const json_t *object)
{
    struct parsed_object parsed;
    const struct object *pod = &parsed.object;
    struct error err;

    if (pod_parse(object, settings(), SLICE("cluster"), &world->arena, &parsed, &err) !=
        STATUS_OK) {
        return;
    }
    check_facts(pod);
    PROMISE(store_put(world->pods, pod));
    VECTOR_FOR_EACH (fact, pod->facts) {
        if (fact->kind == FACT_KEY) {
            /* A pod at its end may keep the keys of its earlier state instead. */
            PROMISE(is_found(world->pods, fact->value) || pod->finished || pod->terminating);
            PROMISE(VECTOR_APPEND(&world->arena, &world->keys, fact->value));
        }
    }
}

static void take_event(struct world *world, const json_t *event)
{
    const json_t *object = json_object_get(event, "object");
    struct slice type = json_text(event, "type");

    if (slice_is(type, "DELETED")) {
        store_delete(world->pods, json_text(json_object_get(object, "metadata"), "uid"),
                     world->now);
    } else {
        take_pod(world, object);
    }
    store_expire(world->pods, world->now - GRACE);
}

static void take_containers(struct world *world, struct slice text, const json_t *list)
{
    size_t before = names_count(world->names);
    struct error err;

    if (names_update(world->names, text, world->now, GRACE, &err) != STATUS_OK) {
        PROMISE(!json_is_array(list) && names_count(world->names) == before);
    }
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct slice id = container_id_in(json_text(json_array_get(list, i), "Id"));
        struct slice name = names_find(world->names, id, &world->arena);

        PROMISE(name.len <= NAMES_MAX_LEN && utf8_valid(name) && !slice_contains(name, "/"));
    }
}

static void check_that_all_is_forgotten(struct world *world)
{
    struct error err;

    VECTOR_FOR_EACH (key, world->keys) {
        (void)is_found(world->pods, *key);
    }
    store_begin_list(world->pods);
    store_end_list(world->pods, world->now);
    store_expire(world->pods, world->now + 1);
    PROMISE(store_count(world->pods) == 0);
    VECTOR_FOR_EACH (key, world->keys) {
        PROMISE(!is_found(world->pods, *key));
    }
    PROMISE_OK(names_update(world->names, SLICE("[]"), world->now, 0, &err), &err);
    PROMISE(names_count(world->names) == 0);
}

void fuzz_one(struct slice input)
{
    struct world world = {.pods = store_new(), .names = names_new(), .now = 1};

    PROMISE(world.pods != NULL && world.names != NULL);
    arena_init(&world.arena, SIZE_MAX, &fuzz_meter);
    for (struct slice line; slice_next_field(&input, '\n', &line); world.now++) {
        json_t *root;
        struct error err;

        if (json_load(line, 16 * MIB, &root, &err) != STATUS_OK) {
            continue;
        }
        if (json_is_object(root)) {
            take_event(&world, root);
        } else {
            take_containers(&world, line, root);
        }
        json_decref(root);
    }
    check_that_all_is_forgotten(&world);
    store_unref(world.pods);
    shared_map_unref(world.names);
    arena_deinit(&world.arena);
}
