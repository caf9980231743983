#include "processor/k8sattributes/settings.h"

#include <stdlib.h>

#include "base/utf8.h"
#include "component/setting_values.h"
#include "config/describe.h"
#include "config/print.h"
#include "profile/semconv.h"

#define RETIRED_IMAGE_TAG "container.image.tag"

static const char *const auth_types[] = {"serviceAccount", "none", "kubeConfig", NULL};
static const char *const operators[] = {"equals", "not-equals", "exists", "does-not-exist", NULL};
static const char *const origins[] = {"connection", "resource_attribute", NULL};

/* The attributes that can be extracted. */
static const char *const known_metadata[] = {"k8s.namespace.name",
                                             "k8s.pod.name",
                                             KEY_K8S_POD_UID,
                                             "k8s.pod.hostname",
                                             "k8s.pod.start_time",
                                             KEY_K8S_POD_IP,
                                             "k8s.node.name",
                                             KEY_K8S_CLUSTER_UID,
                                             "k8s.deployment.name",
                                             "k8s.replicaset.name",
                                             "k8s.replicaset.uid",
                                             "k8s.daemonset.name",
                                             "k8s.daemonset.uid",
                                             "k8s.statefulset.name",
                                             "k8s.statefulset.uid",
                                             "k8s.job.name",
                                             "k8s.job.uid",
                                             "k8s.cronjob.name",
                                             KEY_K8S_CONTAINER_NAME,
                                             KEY_CONTAINER_ID,
                                             "container.image.name",
                                             "container.image.tags",
                                             "container.image.repo_digests",
                                             KEY_SERVICE_NAMESPACE,
                                             KEY_SERVICE_NAME,
                                             "service.version",
                                             KEY_SERVICE_INSTANCE_ID,
                                             "k8s.deployment.uid",
                                             "k8s.cronjob.uid",
                                             "k8s.node.uid"};

bool k8s_extracts(const struct k8s_settings *settings, struct slice name)
{
    return slice_any(name, slice_is, settings->extract.metadata.at,
                     settings->extract.metadata.len) ||
           (slice_is(name, "container.image.tags") &&
            k8s_extracts(settings, SLICE(RETIRED_IMAGE_TAG)));
}

const char *k8s_node(const struct k8s_settings *settings)
{
    const char *variable = settings->filter.node_from_env_var;
    const char *node = variable[0] != '\0' ? getenv(variable) : settings->filter.node;

    return node != NULL ? node : "";
}

static bool any_rule_reads(struct config_blocks blocks, enum object_kind kind)
{
    BLOCKS_FOR_EACH (struct field_rule, rule, blocks) {
        if (rule->from == kind) {
            return true;
        }
    }
    return false;
}

bool k8s_watches(const struct k8s_settings *settings, enum object_kind kind)
{
    if (settings->passthrough) {
        return false;
    }
    if (any_rule_reads(settings->extract.labels, kind) ||
        any_rule_reads(settings->extract.annotations, kind)) {
        return true;
    }
    switch (kind) {
    case OBJECT_NODE:
        return k8s_extracts(settings, SLICE("k8s.node.uid"));
    case OBJECT_REPLICASET: /* It leads from a pod to its Deployment. */
        return k8s_extracts(settings, SLICE("k8s.deployment.uid")) ||
               k8s_watches(settings, OBJECT_DEPLOYMENT);
    case OBJECT_JOB:
        return k8s_extracts(settings, SLICE("k8s.cronjob.uid")) ||
               k8s_watches(settings, OBJECT_CRONJOB);
    default:
        return kind == OBJECT_POD;
    }
}

static const struct config_key selector_keys[] = {
    {CONFIG_KEY(struct selector, key, CONFIG_STRING), .required = true,
     .help = "The name of the label or field."},
    {CONFIG_KEY(struct selector, value, CONFIG_STRING),
     .help = "The value that the label or field is compared with."},
    {CONFIG_KEY(struct selector, op, CONFIG_CHOICE), .choices = operators, .initial = "equals",
     .help = "How to compare. `exists` and `does-not-exist` are for labels only."},
    {0},
};

static const struct config_schema selector_schema = {.size = sizeof(struct selector),
                                                     .keys = selector_keys};

static void check_filter(void *block, struct config_check *check)
{
    const struct pod_filter *filter = block;

    BLOCKS_FOR_EACH (struct selector, field, filter->fields) {
        if (field->op > OP_NOT_EQUALS) {
            config_reject(check, "fields", "a field takes only equals and not-equals");
        }
    }
}

static const struct config_key filter_keys[] = {
    {CONFIG_KEY(struct pod_filter, node, CONFIG_STRING),
     .help = "Watches only the pods of this node."},
    {CONFIG_KEY(struct pod_filter, node_from_env_var, CONFIG_STRING),
     .help = "The environment variable that holds the node's name, in place of `node`."},
    {CONFIG_KEY(struct pod_filter, namespace, CONFIG_STRING),
     .help = "Watches only the pods of this namespace."},
    {CONFIG_KEY(struct pod_filter, fields, CONFIG_BLOCKS), .schema = &selector_schema,
     .help = "Watches only the pods with these fields."},
    {CONFIG_KEY(struct pod_filter, labels, CONFIG_BLOCKS), .schema = &selector_schema,
     .help = "Watches only the pods with these labels."},
    {0},
};

static const struct config_schema filter_schema = {
    .size = sizeof(struct pod_filter), .keys = filter_keys, .check = check_filter};

static void check_field_rule(void *block, struct config_check *check)
{
    struct field_rule *rule = block;

    if ((rule->key[0] == '\0') == (rule->key_regex[0] == '\0')) {
        config_reject(check, NULL, "takes one of key and key_regex");
    } else if (rule->key_regex[0] != '\0') {
        rule->pattern = check_pattern(check, "key_regex", rule->key_regex, true);
    }
    if (!utf8_valid(slice_from_string(rule->tag_name))) {
        config_reject(check, "tag_name", "is not UTF-8");
    }
}

static const struct config_key field_rule_keys[] = {
    {CONFIG_KEY(struct field_rule, key, CONFIG_STRING), .help = "The label or annotation."},
    {CONFIG_KEY(struct field_rule, key_regex, CONFIG_STRING),
     .help = "Takes every label or annotation whose whole key matches this regular expression, in "
             "place of `key`."},
    {CONFIG_KEY(struct field_rule, tag_name, CONFIG_STRING),
     .help = "The attribute to set, in which `$$1` stands for a group of `key_regex`. The default, "
             "which also holds if `key_regex` has no group, is `k8s.pod.label.KEY`, "
             "`k8s.node.annotation.KEY` and so on."},
    {CONFIG_KEY(struct field_rule, from, CONFIG_CHOICE), .choices = object_kind_names,
     .initial = "pod", .help = "The object whose label or annotation is read."},
    CONFIG_REFUSE("regex", "Use the action `extract` of the processor `resource`."),
    {0},
};

static const struct config_schema field_rule_schema = {
    .size = sizeof(struct field_rule), .keys = field_rule_keys, .check = check_field_rule};

static void check_extraction(void *block, struct config_check *check)
{
    const struct extraction *extract = block;

    VECTOR_FOR_EACH (name, extract->metadata) {
        if (strcmp(*name, RETIRED_IMAGE_TAG) == 0) {
            config_warn(check, "metadata",
                        RETIRED_IMAGE_TAG
                        " is retired, and the list container.image.tags is set in its place");
        } else if (!SLICE_ANY(slice_from_string(*name), slice_is, known_metadata)) {
            config_reject(check, "metadata", "%s is not a metadata field", *name);
        }
    }
}

static const struct config_key extraction_keys[] = {
    {CONFIG_KEY(struct extraction, metadata, CONFIG_STRINGS),
     .initial = "[k8s.namespace.name, k8s.pod.name, k8s.pod.uid, k8s.pod.start_time, "
                "k8s.deployment.name, k8s.node.name, k8s.container.name, container.image.name, "
                "container.image.tags, service.name]",
     .help = "The attributes to set."},
    {CONFIG_KEY(struct extraction, labels, CONFIG_BLOCKS), .schema = &field_rule_schema,
     .help = "The labels to set as attributes. Of two rules for one attribute, the later wins."},
    {CONFIG_KEY(struct extraction, annotations, CONFIG_BLOCKS), .schema = &field_rule_schema,
     .help = "The annotations to set as attributes. They win over labels."},
    {CONFIG_KEY(struct extraction, otel_annotations, CONFIG_BOOL),
     .help = "An annotation `resource.opentelemetry.io/NAME` sets the attribute NAME."},
    CONFIG_IGNORE("deployment_name_from_replicaset",
                  "A Deployment's name always comes from its ReplicaSet's."),
    {0},
};

static const struct config_schema extraction_schema = {
    .size = sizeof(struct extraction), .keys = extraction_keys, .check = check_extraction};

static void check_source(void *block, struct config_check *check)
{
    const struct association_source *source = block;

    if (source->from == FROM_RESOURCE_ATTRIBUTE && source->name[0] == '\0') {
        config_reject(check, NULL, "resource_attribute needs a name");
    }
}

static const struct config_key source_keys[] = {
    {CONFIG_KEY(struct association_source, from, CONFIG_CHOICE), .choices = origins,
     .required = true,
     .help = "Whether the pod is identified by the sender's address or by a resource attribute."},
    {CONFIG_KEY(struct association_source, name, CONFIG_STRING),
     .help = "The name of the resource attribute."},
    {0},
};

static const struct config_schema source_schema = {
    .size = sizeof(struct association_source), .keys = source_keys, .check = check_source};

static void check_association(void *block, struct config_check *check)
{
    const struct association *rule = block;

    if (rule->sources.len == 0 || rule->sources.len > ASSOCIATION_MAX_SOURCES) {
        config_reject(check, "sources", "takes from 1 to %d sources", ASSOCIATION_MAX_SOURCES);
    }
}

static const struct config_key association_keys[] = {
    {CONFIG_KEY(struct association, sources, CONFIG_BLOCKS), .schema = &source_schema,
     .required = true, .help = "The values that must all match the pod."},
    {0},
};

static const struct config_schema association_schema = {
    .size = sizeof(struct association), .keys = association_keys, .check = check_association};

static void check_excluded_pod(void *block, struct config_check *check)
{
    struct excluded_pod *pod = block;

    pod->pattern = check_pattern(check, "name", pod->name, false);
}

static const struct config_key excluded_pod_keys[] = {
    {CONFIG_KEY(struct excluded_pod, name, CONFIG_STRING), .required = true,
     .help = "A regular expression on the pod's name."},
    {0},
};

static const struct config_schema excluded_pod_schema = {
    .size = sizeof(struct excluded_pod), .keys = excluded_pod_keys, .check = check_excluded_pod};

static const struct config_key exclusion_keys[] = {
    {CONFIG_KEY(struct exclusion, pods, CONFIG_BLOCKS), .schema = &excluded_pod_schema,
     .help = "The pods that are never looked up."},
    {0},
};

static void check_settings(void *block, struct config_check *check)
{
    static const struct association_source sources[] = {
        {.from = FROM_RESOURCE_ATTRIBUTE, .name = KEY_K8S_POD_UID},
        {.from = FROM_RESOURCE_ATTRIBUTE, .name = KEY_CONTAINER_ID},
        {.from = FROM_RESOURCE_ATTRIBUTE, .name = KEY_K8S_POD_IP},
        {.from = FROM_CONNECTION, .name = ""},
    };
    static const struct association defaults[] = {{.sources = {.at = &sources[0], .len = 1}},
                                                  {.sources = {.at = &sources[1], .len = 1}},
                                                  {.sources = {.at = &sources[2], .len = 1}},
                                                  {.sources = {.at = &sources[3], .len = 1}}};
    struct k8s_settings *settings = block;

    if (settings->pod_association.len == 0) {
        settings->pod_association =
            (struct config_blocks){.at = defaults, .len = ARRAY_LEN(defaults)};
    } else if (settings->pod_association.len > ASSOCIATION_MAX_RULES) {
        config_reject(check, "pod_association", "takes at most %d rules", ASSOCIATION_MAX_RULES);
    }
    if (settings->context[0] != '\0' && settings->auth_type != AUTH_KUBECONFIG) {
        config_reject(check, "context", "goes with auth_type: kubeConfig");
    }
}

static const struct config_key keys[] = {
    {CONFIG_KEY(struct k8s_settings, auth_type, CONFIG_CHOICE), .choices = auth_types,
     .initial = "serviceAccount",
     .help = "How the relay finds the API server and authenticates to it."},
    {CONFIG_KEY(struct k8s_settings, context, CONFIG_STRING),
     .help = "The kubeconfig's context, if not its current one."},
    {CONFIG_KEY(struct k8s_settings, service_account_dir, CONFIG_STRING),
     .initial = "/var/run/secrets/kubernetes.io/serviceaccount",
     .help = "The folder with the service account's `token` and `ca.crt`."},
    {CONFIG_KEY(struct k8s_settings, passthrough, CONFIG_BOOL),
     .help = "Asks no API server, and only sets `k8s.pod.ip` to the sender's address."},
    {CONFIG_KEY(struct k8s_settings, filter, CONFIG_BLOCK), .schema = &filter_schema,
     .help = "Which pods are watched."},
    {CONFIG_KEY(struct k8s_settings, extract, CONFIG_BLOCK), .schema = &extraction_schema,
     .help = "What a pod adds to a resource."},
    {CONFIG_KEY(struct k8s_settings, pod_association, CONFIG_BLOCKS), .schema = &association_schema,
     .help = "How a resource names its pod; the first rule whose sources it has decides. By "
             "default: `k8s.pod.uid`, `container.id`, `k8s.pod.ip`, the connection."},
    {CONFIG_KEY(struct k8s_settings, exclude, CONFIG_BLOCK),
     .schema = CONFIG_NESTED(exclusion_keys),
     .help = "Names the pods that add nothing to a resource."},
    {CONFIG_KEY(struct k8s_settings, pod_delete_grace_period, CONFIG_DURATION), .initial = "2m",
     .help = "How long a deleted pod stays known."},
    {CONFIG_KEY(struct k8s_settings, wait_for_metadata, CONFIG_BOOL),
     .help = "Holds up the start until each watched kind has been listed."},
    {CONFIG_KEY(struct k8s_settings, wait_for_metadata_timeout, CONFIG_DURATION), .initial = "10s",
     .help = "With `wait_for_metadata`, the start fails if the listing takes longer than this."},
    CONFIG_IGNORE("watch_sync_period", "Pods are listed again only when a watch has expired."),
    CONFIG_IGNORE("kube_api_qps", "One request is made at a time for each kind."),
    CONFIG_IGNORE("kube_api_burst", "One request is made at a time for each kind."),
    {0},
};

const struct config_schema k8s_schema = {
    .size = sizeof(struct k8s_settings), .keys = keys, .check = check_settings};

/* False if memory is short. */
static bool print_settings(const struct k8s_settings *settings, struct buffer *text)
{
    SCOPED_ARENA(arena, SIZE_MAX, NULL);
    struct node tree = config_describe(&k8s_schema, settings, false, &arena);

    config_print_json(&tree, text);
    return arena.failure == STATUS_OK && text->failure == STATUS_OK;
}

bool k8s_settings_equal(const struct k8s_settings *a, const struct k8s_settings *b)
{
    SCOPED_BUFFER(ours, SIZE_MAX, NULL);
    SCOPED_BUFFER(theirs, SIZE_MAX, NULL);

    return print_settings(a, &ours) && print_settings(b, &theirs) &&
           slice_equal(buffer_slice(&ours), buffer_slice(&theirs));
}
