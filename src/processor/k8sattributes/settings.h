/* Defines the keys of the k8sattributes processor, which are the Collector's. */
#ifndef PROCESSOR_K8SATTRIBUTES_SETTINGS_H
#define PROCESSOR_K8SATTRIBUTES_SETTINGS_H

#include "config/schema.h"
#include "processor/k8sattributes/kinds.h"
#include "transform/regex.h"

enum { ASSOCIATION_MAX_RULES = 16, ASSOCIATION_MAX_SOURCES = 4 };

#define KEY_K8S_POD_IP "k8s.pod.ip"
#define KEY_K8S_CLUSTER_UID "k8s.cluster.uid"

enum auth_type { AUTH_SERVICE_ACCOUNT, AUTH_NONE, AUTH_KUBECONFIG };

struct selector {
    const char *key, *value;
    enum { OP_EQUALS, OP_NOT_EQUALS, OP_EXISTS, OP_DOES_NOT_EXIST } op;
};

struct pod_filter {
    const char *node, *node_from_env_var, *namespace;
    struct config_blocks fields, labels; /* Of struct selector. */
};

/* Which labels or annotations become attributes. */
struct field_rule {
    const char *tag_name, *key, *key_regex;
    enum object_kind from;
    const struct regex *pattern; /* NULL with `key`. */
};

struct extraction {
    struct config_strings metadata;
    struct config_blocks labels, annotations; /* Of struct field_rule. */
    bool otel_annotations;
};

struct association_source {
    enum { FROM_CONNECTION, FROM_RESOURCE_ATTRIBUTE } from;
    const char *name;
};

struct association {
    struct config_blocks sources;
};

struct excluded_pod {
    const char *name;
    const struct regex *pattern;
};

struct exclusion {
    struct config_blocks pods;
};

struct k8s_settings {
    enum auth_type auth_type;
    const char *context;
    const char *service_account_dir;
    bool passthrough;
    struct pod_filter filter;
    struct extraction extract;
    struct config_blocks pod_association; /* Never empty. */
    struct exclusion exclude;
    int64_t pod_delete_grace_period;
    bool wait_for_metadata;
    int64_t wait_for_metadata_timeout;
};

extern const struct config_schema k8s_schema;

/* Whether `extract.metadata` names this attribute. */
bool k8s_extracts(const struct k8s_settings *settings, struct slice name);

/* Whether these settings need to know the objects of this kind. */
bool k8s_watches(const struct k8s_settings *settings, enum object_kind kind);

/* The node that `filter` names, itself or by a variable; empty if there is none. */
const char *k8s_node(const struct k8s_settings *settings);

/* False, too, if memory is short. */
bool k8s_settings_equal(const struct k8s_settings *a, const struct k8s_settings *b);

#endif
