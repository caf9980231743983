#include "processor/resource_detection/settings.h"

#include "component/setting_values.h"
#include "config/suggest.h"
#include "processor/resource_detection/detection.h"
#include "transform/prune.h"

static const struct detector *const detectors[DETECTOR_COUNT] = {
    [DETECTOR_ENV] = &env_detector,       [DETECTOR_SYSTEM] = &system_detector,
    [DETECTOR_DOCKER] = &docker_detector, [DETECTOR_EC2] = &ec2_detector,
    [DETECTOR_EKS] = &eks_detector,       [DETECTOR_GCP] = &gcp_detector,
    [DETECTOR_AZURE] = &azure_detector};

#define ATTRIBUTES_KEY                                                                       \
    {                                                                                        \
        CONFIG_KEY(struct detector_settings, resource_attributes, CONFIG_ANY),               \
            .help = "Turns the detector's [attributes](resource-detection.md#detectors) on " \
                    "and off, as in `{host.id: {enabled: true}}`."                           \
    }
#define DETECTOR_NAMES "`env`, `system`, `docker`, `ec2`, `eks`, `gcp` and `azure`"
#define NO_SUCH_DETECTOR "This detector is not supported."
#define ONE_ATTEMPT "A detector asks once; see `refresh_interval`."
#define DIRECT "Metadata services are asked directly, with fixed requests."

static const struct config_key env_filter_keys[] = {
    {CONFIG_KEY(struct detector_settings, included, CONFIG_STRINGS),
     .help = "Takes only the keys that match one of these, in which `*` and `?` are wildcards."},
    {CONFIG_KEY(struct detector_settings, excluded, CONFIG_STRINGS),
     .help = "Leaves out the keys that match one of these."},
    {0},
};

static const struct config_key env_keys[] = {
    {.name = "attributes",
     .type = CONFIG_BLOCK,
     .schema = CONFIG_NESTED(env_filter_keys),
     .help = "Which of the variable's pairs are used."},
    {0},
};

static const struct config_key system_keys[] = {
    {CONFIG_KEY(struct detector_settings, hostname_sources, CONFIG_STRINGS), .initial = "[dns, os]",
     .help = "Where `host.name` is looked for, in order: `dns`, `cname`, `lookup` or `os`."},
    ATTRIBUTES_KEY,
    {0},
};

static const struct config_key docker_keys[] = {ATTRIBUTES_KEY, {0}};

static const struct config_key ec2_keys[] = {
    {CONFIG_KEY(struct detector_settings, tags, CONFIG_STRINGS),
     .help = "Each tag whose key matches one of these regular expressions becomes `ec2.tag.KEY`."},
    {CONFIG_KEY(struct detector_settings, tags_from_imds, CONFIG_BOOL),
     .help = "Confirms that the instance allows its tags in its metadata service. The relay reads "
             "them nowhere else."},
    {CONFIG_KEY(struct detector_settings, fail_on_missing_metadata, CONFIG_BOOL),
     .help = "Fails the start if this detector finds nothing."},
    ATTRIBUTES_KEY,
    CONFIG_IGNORE("max_attempts", ONE_ATTEMPT),
    CONFIG_IGNORE("max_backoff", ONE_ATTEMPT),
    {0},
};

static const struct config_key eks_keys[] = {
    ATTRIBUTES_KEY,
    CONFIG_IGNORE("node_from_env_var", "The node is known from its own metadata service."),
    {0},
};

static const struct config_key gcp_keys[] = {
    ATTRIBUTES_KEY,
    CONFIG_REFUSE("labels", "The metadata server does not have an instance's labels."),
    {0},
};

static const struct config_key azure_keys[] = {
    {CONFIG_KEY(struct detector_settings, tags, CONFIG_STRINGS),
     .help =
         "Each tag whose key matches one of these regular expressions becomes `azure.tag.KEY`."},
    ATTRIBUTES_KEY,
    {0},
};

#define DETECTOR_KEY(key, id, its_keys)                                                           \
    {                                                                                             \
        .name = (key), .type = CONFIG_BLOCK,                                                      \
        .offset = offsetof(struct detection_settings, of[id]), .schema = CONFIG_NESTED(its_keys), \
        .help = "The keys of the detector of this name."                                          \
    }

static const struct config_key keys[] = {
    {CONFIG_KEY(struct detection_settings, detectors, CONFIG_STRINGS), .initial = "[env]",
     .help = "Any of " DETECTOR_NAMES ". Of two that find one attribute, the earlier keeps it."},
    {CONFIG_KEY(struct detection_settings, override, CONFIG_BOOL), .initial = "true",
     .help = "Whether a detected attribute replaces the sender's."},
    {CONFIG_KEY(struct detection_settings, timeout, CONFIG_DURATION), .initial = "5s",
     .help = "How long a detection may take. 0 is no limit."},
    {CONFIG_KEY(struct detection_settings, refresh_interval, CONFIG_DURATION),
     .help = "How often to detect again. With 0, only a start or a reload does."},
    {CONFIG_KEY(struct detection_settings, fail_on_missing_metadata, CONFIG_BOOL),
     .help = "Fails the start if a cloud's detector or `docker` finds nothing."},
    DETECTOR_KEY("env", DETECTOR_ENV, env_keys),
    DETECTOR_KEY("system", DETECTOR_SYSTEM, system_keys),
    DETECTOR_KEY("docker", DETECTOR_DOCKER, docker_keys),
    DETECTOR_KEY("ec2", DETECTOR_EC2, ec2_keys),
    DETECTOR_KEY("eks", DETECTOR_EKS, eks_keys),
    DETECTOR_KEY("gcp", DETECTOR_GCP, gcp_keys),
    DETECTOR_KEY("azure", DETECTOR_AZURE, azure_keys),
    CONFIG_IGNORE("aks", NO_SUCH_DETECTOR),
    CONFIG_IGNORE("ecs", NO_SUCH_DETECTOR),
    CONFIG_IGNORE("k8snode", NO_SUCH_DETECTOR),
    CONFIG_IGNORE("retry", ONE_ATTEMPT),
    CONFIG_IGNORE("endpoint", DIRECT),
    CONFIG_IGNORE("proxy_url", DIRECT),
    CONFIG_IGNORE("tls", DIRECT),
    CONFIG_IGNORE("headers", DIRECT),
    CONFIG_IGNORE("max_idle_conns", DIRECT),
    CONFIG_IGNORE("idle_conn_timeout", DIRECT),
    CONFIG_IGNORE("disable_keep_alives", DIRECT),
    {0},
};

/* `names` is NULL, or ends with NULL. */
static bool is_among(const char *const *names, struct suggestion *suggestion)
{
    for (; names != NULL && *names != NULL; names++) {
        if (slice_is(suggestion->written, *names)) {
            return true;
        }
        suggestion_offer(suggestion, *names);
    }
    return false;
}

static bool is_empty(const struct config_any *attribute)
{
    return attribute->kind == ANY_NULL ||
           (attribute->kind == ANY_MAP && attribute->members.len == 0);
}

static bool is_switch(const struct config_any *attribute)
{
    return attribute->kind == ANY_MAP && attribute->members.len == 1 &&
           strcmp(attribute->members.at->key, "enabled") == 0 &&
           attribute->members.at->kind == ANY_BOOL;
}

static void check_attributes_of(struct detector_settings *block, struct config_check *check)
{
    const struct detector *detector = block->detector;
    const struct config_any *map = &block->resource_attributes;
    struct arena *arena = config_arena(check);
    const char *key = arena_format(arena, "%s.resource_attributes", detector->name);

    for (const char *const *name = detector->off; name != NULL && *name != NULL; name++) {
        (void)VECTOR_APPEND(arena, &block->disabled, *name);
    }
    if (map->kind != ANY_MAP && map->kind != ANY_NULL) {
        config_reject(check, key, "expected a map");
        return;
    }
    VECTOR_FOR_EACH (attribute, map->members) {
        struct suggestion suggestion = suggestion_for(slice_from_string(attribute->key));

        if (!is_among(detector->on, &suggestion) && !is_among(detector->off, &suggestion)) {
            config_reject(check, key, "unknown attribute \"%.100s\"%s", attribute->key,
                          suggestion_text(&suggestion, arena));
        } else if (is_empty(attribute)) {
            continue;
        } else if (!is_switch(attribute)) {
            config_reject(check, key, "%s takes `enabled: true` or `enabled: false`",
                          attribute->key);
        } else if (attribute->members.at->boolean) {
            KEEP_IF(name, block->disabled, strcmp(*name, attribute->key) != 0);
        } else {
            (void)VECTOR_APPEND(arena, &block->disabled, attribute->key);
        }
    }
}

static void check_block(struct detector_settings *block, struct config_check *check)
{
    static const char *const sources[] = {"dns", "cname", "lookup", "os", NULL};
    struct arena *arena = config_arena(check);
    const char *tags = arena_format(arena, "%s.tags", block->detector->name);

    check_attributes_of(block, check);
    VECTOR_FOR_EACH (tag, block->tags) {
        (void)VECTOR_APPEND(arena, &block->tag_patterns, check_pattern(check, tags, *tag, false));
    }
    if (block->detector == &ec2_detector && block->tags.len > 0 && !block->tags_from_imds) {
        config_warn(check, tags,
                    "tags are read from the instance's metadata, and not from the EC2 API: allow "
                    "that on the instance, and set tags_from_imds");
    }
    VECTOR_FOR_EACH (source, block->hostname_sources) {
        struct suggestion suggestion = suggestion_for(slice_from_string(*source));

        if (!is_among(sources, &suggestion)) {
            config_reject(check, "system.hostname_sources",
                          "\"%.100s\" is none of dns, cname, "
                          "lookup and os",
                          *source);
        }
    }
}

static void list_detector(struct detection_settings *settings, struct slice name,
                          struct config_check *check)
{
    enum detector_id id = 0;

    while (id < DETECTOR_COUNT && !slice_is(name, detectors[id]->name)) {
        id++;
    }
    /* No suggestion, since the name nearest to `aks` or `ecs` is that of another platform. */
    if (id == DETECTOR_COUNT) {
        config_reject(check, "detectors",
                      "the detector \"" SLICE_FMT "\" is not supported, only " DETECTOR_NAMES,
                      SLICE_ARG(name));
        return;
    }
    VECTOR_FOR_EACH (listed, settings->listed) {
        if (*listed == &settings->of[id]) {
            return;
        }
    }
    (void)VECTOR_APPEND(config_arena(check), &settings->listed, &settings->of[id]);
}

static void check_settings(void *block, struct config_check *check)
{
    struct detection_settings *settings = block;

    for (enum detector_id id = 0; id < DETECTOR_COUNT; id++) {
        settings->of[id].detector = detectors[id];
        check_block(&settings->of[id], check);
    }
    VECTOR_FOR_EACH (name, settings->detectors) {
        list_detector(settings, slice_trim(slice_from_string(*name)), check);
    }
}

const struct config_schema detection_schema = {
    .size = sizeof(struct detection_settings), .keys = keys, .check = check_settings};
