/* Lets `kubernetes_sd_configs` use the pods that a `k8sattributes` processor watches anyway. The
 * processor offers its watch here, since components do not know each other. Loop only. */
#ifndef DISCOVERY_PODS_H
#define DISCOVERY_PODS_H

#include "component/component.h"
#include "discovery/target_list.h"

/* Lives inside the processor's state. It fills in the first group. */
struct pod_watch {
    const struct component *processor;
    bool is_of_one_node;
    /* Changes whenever a pod does. It is 0 until the pods have been listed. */
    uint64_t (*version)(const struct component *processor);
    void (*list_targets)(const struct component *processor, struct target_list *list);

    struct list link;
};

/* For the receivers of the processor's own graph, which are created later and destroyed sooner. */
void pod_watch_offer(struct pod_watch *watch);

/* Harmless on one that was never offered. */
void pod_watch_withdraw(struct pod_watch *watch);

#endif
