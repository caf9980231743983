#include "processor/k8sattributes/access.h"

#include <stdlib.h>

#include "processor/k8sattributes/kubeconfig.h"

static enum status find_in_cluster(const struct k8s_settings *settings, struct arena *arena,
                                   struct api_access *access, struct error *err)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    const char *folder = settings->service_account_dir;

    if (host == NULL || host[0] == '\0' || port == NULL || port[0] == '\0') {
        return error_set(err, STATUS_INVALID,
                         "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set; outside "
                         "a pod, use auth_type: kubeConfig");
    }
    bool is_v6 = strchr(host, ':') != NULL;

    access->url =
        arena_format(arena, "https://%s%s%s:%s", is_v6 ? "[" : "", host, is_v6 ? "]" : "", port);
    if (settings->auth_type == AUTH_NONE) {
        /* As in the Collector. No credential is sent. */
        access->upstream.tls.insecure_skip_verify = true;
        return STATUS_OK;
    }
    access->upstream.tls.common.ca_file = arena_format(arena, "%s/ca.crt", folder);
    access->token_file = arena_format(arena, "%s/token", folder);
    return STATUS_OK;
}

enum status api_access_find(const struct k8s_settings *settings, struct arena *arena,
                            struct api_access *access, struct error *err)
{
    *access = (struct api_access){.url = "", .token = "", .token_file = ""};
    if (!config_defaults(&upstream_schema, arena, &access->upstream)) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    enum status status = settings->auth_type == AUTH_KUBECONFIG
                             ? kubeconfig_read(settings->context, arena, access, err)
                             : find_in_cluster(settings, arena, access, err);

    return status == STATUS_OK ? arena_check(arena, err) : status;
}
