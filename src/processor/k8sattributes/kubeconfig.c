#include "processor/k8sattributes/kubeconfig.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "config/scalar.h"
#include "config/yaml.h"
#include "os/file.h"

/* Client certificates are rotated like tokens. */
#define CERTIFICATE_RELOAD (60 * SECOND)

struct kubeconfig {
    struct arena *arena;
    VECTOR(struct node) files; /* The first that defines a name wins. */
};

static enum status load_file(struct kubeconfig *config, const char *path, struct error *err)
{
    SCOPED_BUFFER(text, CONFIG_MAX_SIZE, NULL);
    SCOPED_BUFFER(errors, ERROR_MESSAGE_SIZE * KIB, NULL);
    struct problems problems = {.arena = config->arena, .errors = &errors};
    struct node root;

    enum status status = file_read(path, &text, err);
    if (status != STATUS_OK) {
        error_prefix(err, "%s", path);
    } else if (config_parse_yaml(buffer_slice(&text), path, &problems, &root)) {
        (void)VECTOR_APPEND(config->arena, &config->files, root);
    } else {
        status = error_set(err, STATUS_MALFORMED, SLICE_FMT,
                           SLICE_ARG(slice_trim(buffer_slice(&errors))));
    }
    return status;
}

static enum status load_files(struct kubeconfig *config, struct error *err)
{
    struct slice paths = slice_from_string(getenv("KUBECONFIG"));

    if (paths.len == 0) {
        paths = arena_printf(config->arena, SLICE_FMT "/.kube/config",
                             SLICE_ARG(slice_from_string(getenv("HOME"))));
    }
    for (struct slice rest = paths, field; slice_next_field(&rest, ':', &field);) {
        const char *path = arena_string(config->arena, field);

        if (access(path, F_OK) == 0 && load_file(config, path, err) != STATUS_OK) {
            return err->status;
        }
    }
    return config->files.len > 0
               ? STATUS_OK
               : error_set(err, STATUS_INVALID, "there is no file " SLICE_FMT, SLICE_ARG(paths));
}

static const char *text_of(const struct node *map, const char *key)
{
    const struct node *node = node_member(map, slice_from_string(key));

    return node != NULL && node->kind == NODE_SCALAR ? node->text : "";
}

/* Of the list KINDs, the member KIND of the item with this name. */
static enum status find(const struct kubeconfig *config, const char *kind, const char *name,
                        const struct node **found, struct error *err)
{
    VECTOR_FOR_EACH (file, config->files) {
        const struct node *list = node_member(file, arena_printf(config->arena, "%ss", kind));

        for (uint32_t i = 0; list != NULL && i < list->members.len; i++) {
            if (strcmp(text_of(&list->members.at[i], "name"), name) == 0) {
                *found = node_member(&list->members.at[i], slice_from_string(kind));
                return STATUS_OK;
            }
        }
    }
    return error_set(err, STATUS_INVALID, "there is no %s named \"%s\"", kind, name);
}

/* A relative path starts at the file that names it. */
static const char *path_of(struct arena *arena, const struct node *map, const char *key)
{
    const char *path = text_of(map, key);
    struct slice folder;
    struct slice name;

    if (path[0] == '\0' || path[0] == '/' ||
        !slice_cut_last(slice_from_string(map->source), '/', &folder, &name)) {
        return path;
    }
    return arena_format(arena, SLICE_FMT "/%s", SLICE_ARG(folder), path);
}

/* KEY-data holds PEM in base64; without it, KEY names a file. */
static enum status read_pem(struct arena *arena, const struct node *map, const char *key,
                            const char **file, const char **pem, struct error *err)
{
    const char *data_key = arena_format(arena, "%s-data", key);
    struct slice encoded = slice_trim(slice_from_string(text_of(map, data_key)));
    uint8_t *text = arena_alloc_zeroed(arena, encoded.len + 1, 1);
    size_t len;

    if (text == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (encoded.len == 0) {
        *file = path_of(arena, map, key);
    } else if (!base64_decode(encoded, text, &len)) {
        return error_set(err, STATUS_MALFORMED, "%s is not base64", data_key);
    }
    *pem = (const char *)text;
    return STATUS_OK;
}

static enum status read_cluster(struct arena *arena, const struct node *cluster,
                                struct api_access *access, struct error *err)
{
    struct tls_client_settings *tls = &access->upstream.tls;
    bool skip;

    access->url = text_of(cluster, "server");
    access->upstream.proxy_url = text_of(cluster, "proxy-url");
    tls->server_name_override = text_of(cluster, "tls-server-name");
    tls->insecure_skip_verify =
        scalar_to_bool(text_of(cluster, "insecure-skip-tls-verify"), &skip) && skip;
    return read_pem(arena, cluster, "certificate-authority", &tls->common.ca_file,
                    &tls->common.ca_pem, err);
}

static enum status read_user(struct arena *arena, const struct node *user,
                             struct api_access *access, struct error *err)
{
    static const char *const refused[] = {"exec", "auth-provider", "username",      "password",
                                          "as",   "as-uid",        "as-user-extra", "as-groups"};
    struct tls_settings *tls = &access->upstream.tls.common;

    for (size_t i = 0; i < ARRAY_LEN(refused); i++) {
        const struct node *node = node_member(user, slice_from_string(refused[i]));

        if (node != NULL && (node->members.len > 0 || text_of(user, refused[i])[0] != '\0')) {
            return error_set(err, STATUS_UNSUPPORTED,
                             "a user's \"%s\" is not supported; use a token or a certificate",
                             refused[i]);
        }
    }
    access->token = text_of(user, "token");
    access->token_file = path_of(arena, user, "tokenFile");
    if (read_pem(arena, user, "client-certificate", &tls->cert_file, &tls->cert_pem, err) !=
        STATUS_OK) {
        return err->status;
    }
    tls->reload_interval = tls->cert_file[0] != '\0' ? CERTIFICATE_RELOAD : 0;
    return read_pem(arena, user, "client-key", &tls->key_file, &tls->key_pem, err);
}

static enum status read_context(const struct kubeconfig *config, const char *name,
                                struct api_access *access, struct error *err)
{
    const struct node *context = NULL;
    const struct node *cluster = NULL;
    const struct node *user = NULL;

    VECTOR_FOR_EACH (file, config->files) {
        name = name[0] != '\0' ? name : text_of(file, "current-context");
    }
    if (find(config, "context", name, &context, err) != STATUS_OK ||
        find(config, "cluster", text_of(context, "cluster"), &cluster, err) != STATUS_OK ||
        read_cluster(config->arena, cluster, access, err) != STATUS_OK) {
        return err->status;
    }
    /* Like kubectl, send no credential in clear text. */
    if (text_of(context, "user")[0] == '\0' ||
        !slice_is_nocase(slice_head(slice_from_string(access->url), strlen("https:")), "https:")) {
        return STATUS_OK;
    }
    return find(config, "user", text_of(context, "user"), &user, err) == STATUS_OK
               ? read_user(config->arena, user, access, err)
               : err->status;
}

enum status kubeconfig_read(const char *context, struct arena *arena, struct api_access *access,
                            struct error *err)
{
    struct kubeconfig config = {.arena = arena};

    if (load_files(&config, err) != STATUS_OK ||
        read_context(&config, context, access, err) != STATUS_OK) {
        return error_prefix(err, "kubeconfig");
    }
    return STATUS_OK;
}
