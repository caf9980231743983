#include "discovery/discovery.h"

#include "discovery/source.h"

#define SOURCE_OF(member) CONTAINER_OF(member, struct source, link)

static const struct config_key keys[] = {
    {CONFIG_KEY(struct discovery_settings, file_sd_configs, CONFIG_BLOCKS),
     .schema = &file_sd.schema, .help = "Finds targets in files of Prometheus's format."},
    {CONFIG_KEY(struct discovery_settings, dns_sd_configs, CONFIG_BLOCKS), .schema = &dns_sd.schema,
     .help = "Finds targets in DNS records."},
    {CONFIG_KEY(struct discovery_settings, http_sd_configs, CONFIG_BLOCKS),
     .schema = &http_sd.schema, .help = "Fetches lists of targets in Prometheus's format."},
    {CONFIG_KEY(struct discovery_settings, kubernetes_sd_configs, CONFIG_BLOCKS),
     .schema = &kubernetes_sd.schema,
     .help = "Finds the pods that have `profiles.grafana.com` annotations."},
    CONFIG_REFUSE("relabel_configs", "Change attributes with the processor `transform`."),
    {0},
};

const struct config_schema discovery_schema = {.size = sizeof(struct discovery_settings),
                                               .keys = keys};

bool discovery_is_configured(const struct discovery_settings *settings)
{
    return settings->file_sd_configs.len > 0 || settings->dns_sd_configs.len > 0 ||
           settings->http_sd_configs.len > 0 || settings->kubernetes_sd_configs.len > 0;
}

static enum status add_sources(struct discovery *discovery, const struct mechanism *mechanism,
                               const char *key, struct config_blocks blocks, struct error *err)
{
    for (uint32_t i = 0; i < blocks.len; i++) {
        if (mechanism->add(discovery, (const char *)blocks.at + i * mechanism->schema.size, err) !=
            STATUS_OK) {
            return error_prefix(err, "%s_sd_configs", key);
        }
    }
    return STATUS_OK;
}

enum status discovery_open(struct discovery *discovery, struct component *receiver,
                           const struct discovery_settings *settings,
                           void (*changed)(void *context), void *context, struct error *err)
{
    discovery->receiver = receiver;
    list_init(&discovery->sources);
    timer_init(&discovery->changed, receiver->runtime->loop, changed, context);
    if (add_sources(discovery, &file_sd, "file", settings->file_sd_configs, err) != STATUS_OK ||
        add_sources(discovery, &dns_sd, "dns", settings->dns_sd_configs, err) != STATUS_OK ||
        add_sources(discovery, &http_sd, "http", settings->http_sd_configs, err) != STATUS_OK) {
        return err->status;
    }
    return add_sources(discovery, &kubernetes_sd, "kubernetes", settings->kubernetes_sd_configs,
                       err);
}

static struct target_list *list_of_same(const struct discovery *previous,
                                        const struct source *source)
{
    LIST_FOR_EACH (member, &previous->sources) {
        const struct source *old = SOURCE_OF(member);

        if (old->type == source->type && old->variant == source->variant &&
            strcmp(old->name, source->name) == 0) {
            return old->list;
        }
    }
    return NULL;
}

void discovery_start(struct discovery *discovery, const struct discovery *previous)
{
    LIST_FOR_EACH (member, &discovery->sources) {
        struct source *source = SOURCE_OF(member);

        source_start(source, previous != NULL ? list_of_same(previous, source) : NULL);
    }
}

void discovery_close(struct discovery *discovery)
{
    timer_stop(&discovery->changed);
    LIST_FOR_EACH (member, &discovery->sources) {
        source_close(SOURCE_OF(member));
    }
}

enum status discovery_check(const struct discovery *discovery, struct error *err)
{
    LIST_FOR_EACH (member, &discovery->sources) {
        const struct source *source = SOURCE_OF(member);

        if (source->logged != 0) {
            *err = source->failure;
            return error_prefix(err, "cannot refresh the targets of %s", source->name);
        }
    }
    return STATUS_OK;
}

void discovery_visit(const struct discovery *discovery,
                     void (*visit)(void *context, const struct discovered_target *target),
                     void *context)
{
    LIST_FOR_EACH (member, &discovery->sources) {
        const struct target_list *list = SOURCE_OF(member)->list;

        for (uint32_t i = 0; list != NULL && i < list->targets.len; i++) {
            visit(context, &list->targets.at[i]);
        }
    }
}
