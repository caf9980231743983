/* Keeps a store up to date: lists the objects of one kind page by page, watches them from there,
 * and lists again when the watch cannot be resumed. Through an outage the store stays as it is.
 * Loop only. */
#ifndef PROCESSOR_K8SATTRIBUTES_WATCHER_H
#define PROCESSOR_K8SATTRIBUTES_WATCHER_H

#include "component/component.h"
#include "processor/k8sattributes/kinds.h"
#include "processor/k8sattributes/store.h"

struct watcher;

/* The component and the store must outlive it. Call watcher_free() in any case. */
MUST_CHECK enum status watcher_new(const struct component *component, enum object_kind kind,
                                   struct object_store *store, struct watcher **watcher,
                                   struct error *err);
/* Does nothing the second time. */
void watcher_start(struct watcher *watcher);
/* Whether a first list is complete. */
bool watcher_has_listed(const struct watcher *watcher);
/* Fails from a failed request until a watch is open again. */
MUST_CHECK enum status watcher_check(const struct watcher *watcher, struct error *err);
/* Accepts NULL. */
void watcher_free(struct watcher *watcher);

#endif
