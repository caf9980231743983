/* Turns a pod's `profiles.grafana.com` annotations into scrape targets. It does no I/O. */
#ifndef PROCESSOR_K8SATTRIBUTES_POD_TARGETS_H
#define PROCESSOR_K8SATTRIBUTES_POD_TARGETS_H

#include "discovery/target_list.h"
#include "processor/k8sattributes/object_parse.h"

/* Adds a fact for each page that the pod asks to have scraped, if it runs. The containers must have
 * been read. */
void reader_read_pages(struct reader *reader);

/* Adds a target for each of the pod's ports that has pages, with the pod's attributes as labels. */
void pod_list_targets(const struct object *pod, struct target_list *list);

#endif
