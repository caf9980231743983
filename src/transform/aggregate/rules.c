#include "transform/aggregate/rules.h"

#include "profile/semconv.h"
#include "transform/levels.h"

/* What differs among the replicas of a service, or from one profile of a process to the next. */
static const char *const instance_keys[] = {
    KEY_SERVICE_INSTANCE_ID,
    /* The pod and its node. */
    "k8s.pod.name", KEY_K8S_POD_UID, "k8s.pod.ip", "k8s.pod.hostname", "k8s.pod.start_time",
    "k8s.node.name", "k8s.node.uid",
    /* The container. */
    KEY_CONTAINER_ID, KEY_CONTAINER_NAME, "k8s.container.restart_count",
    /* The host, and what clouds call it. */
    KEY_HOST_ID, KEY_HOST_NAME, "host.ip", "host.mac", "cloud.resource_id", "faas.instance",
    "aws.ecs.task.arn", "aws.ecs.task.id", "aws.ecs.container.arn", "aws.log.stream.*",
    "gcp.gce.instance.*", "azure.vm.name",
    /* The process and the thread. */
    KEY_PROCESS_PID, KEY_PROCESS_PARENT_PID, "process.vpid", "process.group_leader.pid",
    "process.session_leader.pid", "process.creation.time", KEY_THREAD_ID, "cpu.logical_number",
    /* The same, as Prometheus and Pyroscope's clients label them. */
    "instance", "pod", "hostname", "pid", "__session_id__",
    /* The text in which some profilers state a profile's own figures. */
    KEY_PPROF_COMMENT};

static bool matches(struct key_patterns patterns, struct slice key)
{
    for (uint32_t i = 0; i < patterns.len; i++) {
        const char *pattern = patterns.at[i];
        size_t same = 0;

        while (same < key.len && pattern[same] != '\0' && pattern[same] != '*' &&
               (uint8_t)pattern[same] == key.data[same]) {
            same++;
        }
        if (pattern[same] == '*' || (pattern[same] == '\0' && same == key.len)) {
            return true;
        }
    }
    return false;
}

bool sum_key_always_stays(struct slice key)
{
    return slice_is(key, KEY_SERVICE_NAME) || slice_is(key, KEY_SERVICE_NAMESPACE) ||
           slice_is(key, "service.version") || slice_is(key, KEY_PYROSCOPE_NAME);
}

bool sum_rules_drop(const struct sum_rules *rules, struct slice key)
{
    const struct key_patterns usual = {.at = instance_keys, .len = ARRAY_LEN(instance_keys)};

    if (slice_is(key, KEY_AGGREGATOR)) {
        return true; /* Each sum sets its own. */
    }
    return (matches(usual, key) || matches(rules->drop, key)) && !matches(rules->keep, key) &&
           !sum_key_always_stays(key);
}
