#include "processor/k8sattributes/associate.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/enrich/steps.h"
#include "transform/group_by_workload.h"

struct pass {
    const struct k8s_settings *settings;
    struct object_store *const *stores;
    struct arena *arena, *scratch;
    struct slice sender; /* Empty if it says nothing of the resources. */
};

static bool is_address(struct slice host)
{
    char text[INET6_ADDRSTRLEN];
    struct in6_addr parsed;

    return slice_to_string(host, text, sizeof text) &&
           (inet_pton(AF_INET, text, &parsed) == 1 || inet_pton(AF_INET6, text, &parsed) == 1);
}

static struct slice container_of(const struct resource *resource)
{
    return container_id_in(resource_text(resource, KEY_CONTAINER_ID));
}

/* A profiler of a whole node, or another relay, reports on containers that are not its own. */
static bool spans_containers(const struct profiles *profiles)
{
    VECTOR_FOR_EACH (resource, profiles->resources) {
        if (!slice_equal(container_of(resource), container_of(&profiles->resources.at[0]))) {
            return true;
        }
    }
    return false;
}

static bool lacks(const struct resource *resource, struct slice name)
{
    const struct value *value = key_values_find(&resource->attributes, name);

    return value_is_blank(value) ||
           (slice_is(name, KEY_SERVICE_NAME) && value->kind == VALUE_STRING &&
            service_name_is_missing(value->string));
}

static void insert(struct arena *arena, struct resource *resource, const struct fact *fact)
{
    if (!lacks(resource, fact->name)) {
        return;
    }
    struct value value = value_string(arena_copy(arena, fact->value));
    struct value list = {.kind = VALUE_ARRAY};

    if (fact->kind == FACT_LIST_ATTRIBUTE && VECTOR_APPEND(arena, &list.array, value)) {
        value = list;
    }
    key_values_set(arena, &resource->attributes, arena_copy(arena, fact->name), value);
}

static void insert_facts(struct arena *arena, struct resource *resource,
                         const struct object *object)
{
    struct slice name = resource_text(resource, KEY_K8S_CONTAINER_NAME);
    uint32_t container = pod_container(object, FACT_CONTAINER_ID, container_of(resource));

    if (container == 0) {
        container = name.len > 0 ? pod_container(object, FACT_CONTAINER_NAME, name)
                                 : object->only_container;
    }
    VECTOR_FOR_EACH (fact, object->facts) {
        if ((fact->kind == FACT_ATTRIBUTE || fact->kind == FACT_LIST_ATTRIBUTE) &&
            (fact->container == 0 || fact->container == container)) {
            insert(arena, resource, fact);
        }
    }
}

static struct slice source_value(const struct pass *pass, const struct association_source *source,
                                 const struct resource *resource)
{
    if (source->from == FROM_CONNECTION) {
        return pass->sender;
    }
    if (strcmp(source->name, KEY_CONTAINER_ID) == 0) {
        return container_of(resource);
    }
    struct slice value = resource_text(resource, source->name);

    /* A host.name stands for the pod's address, so any other name says nothing. */
    return strcmp(source->name, KEY_HOST_NAME) != 0 || is_address(value) ? value
                                                                         : slice_of(NULL, 0);
}

/* Empty unless the resource has all of the rule's sources. */
static struct slice key_by(const struct pass *pass, uint32_t number, const struct association *rule,
                           const struct resource *resource)
{
    const struct association_source *sources = rule->sources.at;
    struct slice values[ASSOCIATION_MAX_SOURCES];

    for (uint32_t i = 0; i < rule->sources.len; i++) {
        values[i] = source_value(pass, &sources[i], resource);
        if (values[i].len == 0) {
            return values[i];
        }
    }
    return pod_key(pass->scratch, number, values, rule->sources.len);
}

static bool is_connection(const struct association *rule)
{
    return rule->sources.len == 1 &&
           ((const struct association_source *)rule->sources.at)->from == FROM_CONNECTION;
}

/* A reference, or NULL. `asked` says whether there was anything to look up. */
static struct object *find_pod(const struct pass *pass, const struct resource *resource,
                               bool *asked)
{
    const struct association *rules = pass->settings->pod_association.at;

    for (uint32_t i = 0; i < pass->settings->pod_association.len; i++) {
        /* The connection says who sent it; a container's id says where it ran. */
        if (is_connection(&rules[i]) && container_of(resource).len > 0) {
            struct object *pod =
                store_find(pass->stores[OBJECT_POD],
                           pod_key_of_container(pass->scratch, container_of(resource)));

            *asked = true;
            if (pod != NULL) {
                return pod;
            }
        }
        struct slice key = key_by(pass, i, &rules[i], resource);

        if (key.len > 0) {
            *asked = true;
            return store_find(pass->stores[OBJECT_POD], key);
        }
    }
    return NULL;
}

/* The key that an object has for another kind; empty if it has none. `from` may be NULL. */
static struct slice link_to(const struct object *from, enum object_kind kind)
{
    for (uint32_t i = 0; from != NULL && i < from->facts.len; i++) {
        const struct fact *fact = &from->facts.at[i];

        if (fact->kind == FACT_LINK && slice_is(fact->name, object_kinds[kind].kind)) {
            return fact->value;
        }
    }
    return slice_of(NULL, 0);
}

/* Finds what `from` links to, or else what the resource itself names. A reference, or NULL. */
static struct object *find_linked(const struct pass *pass, const struct resource *resource,
                                  const struct object *from, enum object_kind kind)
{
    const struct object_kind_info *info = &object_kinds[kind];
    char attribute[64];

    if (pass->stores[kind] == NULL) {
        return NULL;
    }
    struct slice key = link_to(from, kind);

    snprintf(attribute, sizeof attribute, "%s.%s", info->prefix, info->is_global ? "name" : "uid");
    return store_find(pass->stores[kind], key.len > 0 ? key : resource_text(resource, attribute));
}

static void associate(const struct pass *pass, struct resource *resource,
                      struct association_tally *tally)
{
    /* Each kind after the one that links to it. */
    static const struct {
        enum object_kind from, to;
    } links[] = {
        {.from = OBJECT_POD, .to = OBJECT_NAMESPACE},
        {.from = OBJECT_POD, .to = OBJECT_NODE},
        {.from = OBJECT_POD, .to = OBJECT_REPLICASET},
        {.from = OBJECT_REPLICASET, .to = OBJECT_DEPLOYMENT},
        {.from = OBJECT_POD, .to = OBJECT_STATEFULSET},
        {.from = OBJECT_POD, .to = OBJECT_DAEMONSET},
        {.from = OBJECT_POD, .to = OBJECT_JOB},
        {.from = OBJECT_JOB, .to = OBJECT_CRONJOB},
        {.from = OBJECT_POD, .to = OBJECT_AUTOSCALER},
    };
    bool asked = false;
    struct object *found[OBJECT_KIND_COUNT] = {[OBJECT_POD] = find_pod(pass, resource, &asked)};

    tally->hits += found[OBJECT_POD] != NULL;
    tally->misses += found[OBJECT_POD] == NULL && asked;
    tally->unidentified += !asked;
    for (size_t i = 0; i < ARRAY_LEN(links); i++) {
        found[links[i].to] = find_linked(pass, resource, found[links[i].from], links[i].to);
    }
    for (enum object_kind kind = 0; kind < OBJECT_KIND_COUNT; kind++) {
        if (found[kind] != NULL) {
            insert_facts(pass->arena, resource, found[kind]);
            object_unref(found[kind]);
        }
    }
}

enum status pods_associate(struct profiles *profiles, struct slice sender,
                           const struct k8s_settings *settings, struct object_store *const *stores,
                           struct association_tally *tally, struct error *err)
{
    SCRATCH_ARENA(scratch, profiles->arena);
    struct pass pass = {
        .settings = settings,
        .stores = stores,
        .arena = profiles->arena,
        .scratch = &scratch,
        .sender = is_address(sender) && !spans_containers(profiles) ? sender : slice_of(NULL, 0)};
    const struct fact address = {.kind = FACT_ATTRIBUTE,
                                 .container = 0,
                                 .name = SLICE_INIT(KEY_K8S_POD_IP),
                                 .value = pass.sender};

    VECTOR_FOR_EACH (resource, profiles->resources) {
        if (!settings->passthrough) {
            associate(&pass, resource, tally);
        } else if (pass.sender.len > 0) {
            insert(profiles->arena, resource, &address);
        }
    }
    return profiles_end_pass(profiles, &scratch, err);
}
