#include "discovery/pods.h"

#include "discovery/source.h"

/* The changes within this time make one new list. */
#define POLL (250 * MILLISECOND)

struct kubernetes_sd_settings {
    enum { ROLE_POD } role;
    const char *processor;
    bool all_nodes;
};

struct pod_source {
    struct source source;
    const struct pod_watch *watch;
    uint64_t version;
};

static struct list watches = {.prev = &watches, .next = &watches};

void pod_watch_offer(struct pod_watch *watch)
{
    list_append(&watches, &watch->link);
}

void pod_watch_withdraw(struct pod_watch *watch)
{
    if (watch->link.next != NULL) {
        list_remove(&watch->link);
    }
}

/* The processor reports the failures of the API server, and keeps its pods through them. */
static void refresh(struct source *source)
{
    struct pod_source *self = (struct pod_source *)source;
    uint64_t version = self->watch->version(self->watch->processor);

    if (version != self->version && (source->found = target_list_new()) != NULL) {
        self->watch->list_targets(self->watch->processor, source->found);
        self->version = version;
        source->outcome.status = STATUS_OK;
    }
    source_refreshed(source);
}

static const struct source_type pod_type = {
    .mechanism = "kubernetes", .size = sizeof(struct pod_source), .refresh = refresh};

static enum status find_watch(const struct component *receiver, const char *id,
                              const struct pod_watch **found, struct error *err)
{
    unsigned count = 0;

    LIST_FOR_EACH (member, &watches) {
        const struct pod_watch *watch = CONTAINER_OF(member, struct pod_watch, link);

        if (watch->processor->graph == receiver->graph &&
            (id[0] == '\0' || strcmp(watch->processor->id, id) == 0)) {
            *found = watch;
            count++;
        }
    }
    if (count == 0) {
        return error_set(err, STATUS_INVALID,
                         "a pipeline must list the processor %s, without `passthrough`",
                         id[0] != '\0' ? id : "k8sattributes");
    }
    return count == 1 ? STATUS_OK
                      : error_set(err, STATUS_INVALID,
                                  "several processors watch pods; name one in `processor`");
}

static enum status add_source(struct discovery *discovery, const void *block, struct error *err)
{
    const struct kubernetes_sd_settings *settings = block;
    const struct pod_watch *watch = NULL;

    if (find_watch(discovery->receiver, settings->processor, &watch, err) != STATUS_OK) {
        return err->status;
    }
    if (!watch->is_of_one_node && !settings->all_nodes) {
        return error_set(err, STATUS_INVALID,
                         "%s watches every node, so each relay would scrape every pod; set its "
                         "`filter.node_from_env_var`, or `all_nodes: true` for a single relay",
                         watch->processor->id);
    }
    struct pod_source *self =
        source_add(discovery, &pod_type, slice_from_string(watch->processor->id), POLL);

    if (self == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    self->watch = watch;
    return STATUS_OK;
}

static const char *const roles[] = {"pod", NULL};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct kubernetes_sd_settings, role, CONFIG_CHOICE), .choices = roles,
     .initial = "pod", .help = "The kind of object that is scraped."},
    {CONFIG_KEY(struct kubernetes_sd_settings, processor, CONFIG_STRING),
     .help = "The id of the `k8sattributes` processor whose pods these are, if there are several."},
    {CONFIG_KEY(struct kubernetes_sd_settings, all_nodes, CONFIG_BOOL),
     .help = "Allows a processor that watches the pods of every node. Only one relay of a cluster "
             "should set it."},
    CONFIG_REFUSE("namespaces", "Use `filter.namespace` of the processor `k8sattributes`."),
    CONFIG_REFUSE("selectors", "Use `filter` of the processor `k8sattributes`."),
    {0},
};

const struct mechanism kubernetes_sd = {
    .schema = {.size = sizeof(struct kubernetes_sd_settings), .keys = keys}, .add = add_source};
