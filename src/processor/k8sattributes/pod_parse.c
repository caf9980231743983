#include "processor/k8sattributes/pod_parse.h"

#include "processor/k8sattributes/pod_targets.h"
#include "profile/semconv.h"
#include "transform/group_by_workload.h"

static struct slice known(const struct reader *reader, const char *name)
{
    VECTOR_FOR_EACH (fact, reader->known) {
        if (slice_is(fact->name, name)) {
            return fact->value;
        }
    }
    return slice_of(NULL, 0);
}

/* A CronJob names a Job by its time in minutes since 1970. The lower bound, a day in 2019, keeps
 * a date such as 20250101 from passing for one. */
static bool is_schedule_time(struct slice text)
{
    uint64_t minutes;

    return text.len == 8 && slice_to_u64(text, &minutes) && minutes >= 26000000;
}

/* An owner's owner is told from the owner's name, so that no right beyond pods is needed. */
static void guess_owners_owner(struct reader *reader, const json_t *owner)
{
    struct slice kind = json_text(owner, "kind");
    struct slice name = json_text(owner, "name");
    struct slice stem;
    struct slice suffix;

    if (!slice_cut_last(name, '-', &stem, &suffix)) {
        return;
    }
    if (slice_is(kind, "ReplicaSet") &&
        slice_equal(suffix, json_text(reader->labels, "pod-template-hash"))) {
        reader_add(reader, "k8s.deployment.name", stem);
    } else if (slice_is(kind, "Job") && is_schedule_time(suffix)) {
        reader_add(reader, "k8s.cronjob.name", stem);
    }
}

/* In the order of OpenTelemetry's conventions for Kubernetes. */
static struct slice service_name(const struct reader *reader)
{
    static const char *const labels[] = {"app.kubernetes.io/instance", "app.kubernetes.io/name"};
    static const char *const names[] = {KEYS_K8S_WORKLOAD_NAMES};
    struct slice name = json_text(reader->annotations, OTEL_PREFIX KEY_SERVICE_NAME);

    for (size_t i = 0; name.len == 0 && i < ARRAY_LEN(labels); i++) {
        name = json_text(reader->labels, labels[i]);
    }
    for (size_t i = 0; name.len == 0 && i < ARRAY_LEN(names); i++) {
        name = known(reader, names[i]);
    }
    return name;
}

static void read_metadata(struct reader *reader, struct slice cluster_uid)
{
    const json_t *owners = json_object_get(reader->metadata, "ownerReferences");

    reader_add(reader, "k8s.namespace.name", json_text(reader->metadata, "namespace"));
    reader_add(reader, "k8s.pod.name", json_text(reader->metadata, "name"));
    reader_add(reader, KEY_K8S_POD_UID, reader->out->object.uid);
    reader_add(reader, "k8s.pod.hostname", json_text(reader->spec, "hostname"));
    reader_add(reader, "k8s.pod.start_time", reader->out->object.created);
    reader_add(reader, KEY_K8S_POD_IP, json_text(reader->status, "podIP"));
    reader_add(reader, "k8s.node.name", json_text(reader->spec, "nodeName"));
    reader_add(reader, KEY_K8S_CLUSTER_UID, cluster_uid);
    reader_link(reader, OBJECT_NAMESPACE, json_text(reader->metadata, "namespace"));
    reader_link(reader, OBJECT_NODE, json_text(reader->spec, "nodeName"));
    reader_read_owners(reader);
    for (size_t i = 0; i < json_array_size(owners); i++) {
        guess_owners_owner(reader, json_array_get(owners, i));
    }
    reader_add(reader, KEY_SERVICE_NAMESPACE, json_text(reader->metadata, "namespace"));
    reader_add(reader, KEY_SERVICE_NAME, service_name(reader));
    reader_add(reader, "service.version", json_text(reader->labels, "app.kubernetes.io/version"));
}

/* [HOST[:PORT]/]PATH[:TAG][@DIGEST] */
static void read_image(struct reader *reader, uint32_t number, struct slice reference)
{
    struct slice named = slice_before(reference, '@');
    struct slice digest = slice_after(reference, '@');
    struct slice name;
    struct slice tag = {0};

    if (!slice_cut_last(named, ':', &name, &tag) || slice_contains(tag, "/")) {
        name = named;
        tag = slice_of(NULL, 0);
    }
    struct slice version = tag.len > 0 ? slice_skip(reference, name.len + 1) : digest;

    tag = version.len == 0 && name.len > 0 ? SLICE("latest") : tag;
    reader_add_metadata(reader, FACT_ATTRIBUTE, number, "container.image.name", name);
    reader_add_metadata(reader, FACT_LIST_ATTRIBUTE, number, "container.image.tags", tag);
    reader_add_metadata(reader, FACT_ATTRIBUTE, number, "service.version", version);
}

static void add_container_id(struct reader *reader, uint32_t number, struct slice id)
{
    if (id.len > 0) {
        reader_add_fact(reader,
                        (struct fact){.kind = FACT_CONTAINER_ID, .container = number, .value = id});
        reader_add_fact(reader, (struct fact){.kind = FACT_KEY,
                                              .value = pod_key_of_container(reader->arena, id)});
    }
}

static void read_container_status(struct reader *reader, uint32_t number, const json_t *status)
{
    const json_t *earlier = json_object_get(json_object_get(status, "lastState"), "terminated");
    struct slice id = container_id_in(json_text(status, "containerID"));
    struct slice image = json_text(status, "imageID");

    add_container_id(reader, number, id);
    add_container_id(reader, number, container_id_in(json_text(earlier, "containerID")));
    reader_add_metadata(reader, FACT_ATTRIBUTE, number, KEY_CONTAINER_ID, id);
    slice_strip_prefix(&image, "docker-pullable://");
    if (slice_contains(image, "@")) {
        reader_add_metadata(reader, FACT_LIST_ATTRIBUTE, number, "container.image.repo_digests",
                            image);
    }
}

static void read_container(struct reader *reader, const json_t *container, const json_t *statuses)
{
    struct slice name = json_text(container, "name");
    uint32_t number = ++reader->container_count;

    reader_add_fact(reader,
                    (struct fact){.kind = FACT_CONTAINER_NAME, .container = number, .value = name});
    reader_add_metadata(reader, FACT_ATTRIBUTE, number, KEY_K8S_CONTAINER_NAME, name);
    reader_add_metadata(reader, FACT_ATTRIBUTE, number, KEY_SERVICE_INSTANCE_ID,
                        arena_printf(reader->arena, SLICE_FMT "." SLICE_FMT "." SLICE_FMT,
                                     SLICE_ARG(json_text(reader->metadata, "namespace")),
                                     SLICE_ARG(json_text(reader->metadata, "name")),
                                     SLICE_ARG(name)));
    read_image(reader, number, json_text(container, "image"));
    for (size_t i = 0; i < json_array_size(statuses); i++) {
        if (slice_equal(json_text(json_array_get(statuses, i), "name"), name)) {
            read_container_status(reader, number, json_array_get(statuses, i));
            break;
        }
    }
}

static void read_containers(struct reader *reader)
{
    static const struct {
        const char *spec, *status;
    } groups[] = {
        {.spec = "containers", .status = "containerStatuses"},
        {.spec = "initContainers", .status = "initContainerStatuses"},
        {.spec = "ephemeralContainers", .status = "ephemeralContainerStatuses"},
    };
    uint32_t lasting = 0;

    for (size_t group = 0; group < ARRAY_LEN(groups); group++) {
        const json_t *containers = json_object_get(reader->spec, groups[group].spec);
        const json_t *statuses = json_object_get(reader->status, groups[group].status);

        for (size_t i = 0; i < json_array_size(containers); i++) {
            const json_t *container = json_array_get(containers, i);

            /* An init container that is always restarted is a sidecar. */
            lasting += group == 0 || slice_is(json_text(container, "restartPolicy"), "Always");
            if (reader->container_count < POD_MAX_CONTAINERS) {
                read_container(reader, container, statuses);
            } else {
                reader->out->left_out++;
            }
        }
    }
    reader->out->object.only_container = lasting == 1;
}

static bool is_address(const struct association_source *source)
{
    return source->from == FROM_CONNECTION || strcmp(source->name, KEY_K8S_POD_IP) == 0 ||
           strcmp(source->name, "ip") == 0 || strcmp(source->name, KEY_HOST_NAME) == 0;
}

/* The key that a resource with this address and container would have, if the pod has all that
 * the rule asks for. */
static void add_key(struct reader *reader, uint32_t number, const struct association *rule,
                    struct slice address, struct slice container_id)
{
    const struct association_source *sources = rule->sources.at;
    struct slice values[ASSOCIATION_MAX_SOURCES];

    for (uint32_t i = 0; i < rule->sources.len; i++) {
        if (is_address(&sources[i])) {
            values[i] = address;
        } else if (strcmp(sources[i].name, KEY_CONTAINER_ID) == 0) {
            values[i] = container_id;
        } else {
            values[i] = known(reader, sources[i].name);
        }
        if (values[i].len == 0) {
            return;
        }
    }
    reader_add_fact(
        reader, (struct fact){.kind = FACT_KEY,
                              .value = pod_key(reader->arena, number, values, rule->sources.len)});
}

static void add_keys_at(struct reader *reader, uint32_t number, const struct association *rule,
                        struct slice address)
{
    const struct object *pod = &reader->out->object;
    bool by_container = false;

    BLOCKS_FOR_EACH (struct association_source, source, rule->sources) {
        by_container |= !is_address(source) && strcmp(source->name, KEY_CONTAINER_ID) == 0;
    }
    if (!by_container) {
        add_key(reader, number, rule, address, slice_of(NULL, 0));
    }
    for (uint32_t i = 0; by_container && i < pod->facts.len; i++) {
        if (pod->facts.at[i].kind == FACT_CONTAINER_ID) {
            add_key(reader, number, rule, address, pod->facts.at[i].value);
        }
    }
}

static void add_keys(struct reader *reader, uint32_t number, const struct association *rule)
{
    const json_t *addresses = json_object_get(reader->status, "podIPs");
    struct slice first = json_text(reader->status, "podIP");
    uint32_t by_address = 0;

    BLOCKS_FOR_EACH (struct association_source, source, rule->sources) {
        by_address += is_address(source);
    }
    /* A pod on the host's network shares its address with everything else on the node. */
    if (by_address == rule->sources.len &&
        json_is_true(json_object_get(reader->spec, "hostNetwork"))) {
        return;
    }
    add_keys_at(reader, number, rule, first);
    for (size_t i = 0; by_address > 0 && i < MIN(json_array_size(addresses), POD_MAX_ADDRESSES);
         i++) {
        struct slice address = json_text(json_array_get(addresses, i), "ip");

        if (!slice_equal(address, first)) {
            add_keys_at(reader, number, rule, address);
        }
    }
}

static bool is_excluded(struct reader *reader)
{
    struct slice name = json_text(reader->metadata, "name");

    BLOCKS_FOR_EACH (struct excluded_pod, pod, reader->settings->exclude.pods) {
        if (regex_matches(pod->pattern, name, &reader->matcher)) {
            return true;
        }
    }
    return false;
}

enum status pod_parse(const json_t *json, const struct k8s_settings *settings,
                      struct slice cluster_uid, struct arena *arena, struct parsed_object *parsed,
                      struct error *err)
{
    const struct association *rules = settings->pod_association.at;
    struct reader reader;

    if (reader_init(&reader, json, settings, arena, parsed, err) != STATUS_OK) {
        return err->status;
    }
    struct slice phase = json_text(reader.status, "phase");

    parsed->object.finished = slice_is(phase, "Succeeded") || slice_is(phase, "Failed");
    if (!is_excluded(&reader)) {
        reader_read_fields(&reader, OBJECT_POD);
        read_metadata(&reader, cluster_uid);
        read_containers(&reader);
        reader_read_pages(&reader);
        for (uint32_t i = 0; i < settings->pod_association.len; i++) {
            add_keys(&reader, i, &rules[i]);
        }
    }
    return reader_check(&reader, err);
}
