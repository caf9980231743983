#include "processor/k8sattributes/pod_targets.h"

#include <ctype.h>

#include "net/socket_address.h"
#include "profile/semconv.h"

#define PREFIX "profiles.grafana.com/"

enum { MAX_PORTS = 8, MAX_PATH = 512 };

static const struct profile_type {
    const char *name, *path;
} types[] = {
    {.name = "cpu", .path = "/debug/pprof/profile"},
    {.name = "memory", .path = "/debug/pprof/heap"},
    {.name = "goroutine", .path = "/debug/pprof/goroutine"},
    {.name = "mutex", .path = "/debug/pprof/mutex"},
    {.name = "block", .path = "/debug/pprof/block"},
    {.name = "fgprof", .path = "/debug/fgprof"},
    {.name = "godeltaprof_memory", .path = "/debug/pprof/delta_heap"},
    {.name = "godeltaprof_mutex", .path = "/debug/pprof/delta_mutex"},
    {.name = "godeltaprof_block", .path = "/debug/pprof/delta_block"},
};

/* What the annotations say of one type. */
struct wish {
    const struct profile_type *type;
    struct slice scheme, path, port_name;
    uint64_t port; /* 0 if they give no number. */
};

static struct slice annotation(struct reader *reader, const struct profile_type *type,
                               const char *suffix)
{
    struct slice key = arena_printf(reader->arena, PREFIX "%s.%s", type->name, suffix);

    return slice_trim(json_text(reader->annotations, (const char *)key.data));
}

static bool is_path(struct slice path)
{
    for (size_t i = 0; i < path.len; i++) {
        if (!isgraph(path.data[i]) || path.data[i] == '#') {
            return false;
        }
    }
    return path.len <= MAX_PATH && slice_starts_with(path, "/");
}

/* Returns what is wrong, or NULL. None of the parts can then change the host of a URL. */
static const char *read_wish(struct reader *reader, struct wish *wish)
{
    struct slice scheme = annotation(reader, wish->type, "scheme");
    struct slice path = annotation(reader, wish->type, "path");
    struct slice port = annotation(reader, wish->type, "port");

    wish->scheme = slice_is_nocase(scheme, "https") ? SLICE("https") : SLICE("http");
    wish->path = path.len > 0 ? path : slice_from_string(wish->type->path);
    wish->port_name = annotation(reader, wish->type, "port_name");
    if (scheme.len > 0 && !slice_is_nocase(scheme, "http") && !slice_is_nocase(scheme, "https")) {
        return "scheme must be http or https";
    }
    if (port.len > 0 &&
        (!slice_to_u64(port, &wish->port) || wish->port == 0 || wish->port > UINT16_MAX)) {
        return "port must be a number from 1 to 65535";
    }
    return is_path(wish->path) ? NULL : "path must be a URL's path, which starts with a slash";
}

static void add_page(struct reader *reader, const struct wish *wish, struct address address,
                     uint64_t port, uint32_t container)
{
    char text[ADDRESS_TEXT_SIZE];

    address.port = (uint16_t)port;
    reader_add_fact(
        reader,
        (struct fact){.kind = FACT_PAGE,
                      .container = container,
                      .name = slice_from_string(wish->type->path),
                      .value = arena_printf(reader->arena, SLICE_FMT "://%s" SLICE_FMT,
                                            SLICE_ARG(wish->scheme), address_format(&address, text),
                                            SLICE_ARG(wish->path))});
}

/* The port's number if the annotations mean it, or else 0. As in Alloy, annotations that name no
 * port mean every one. */
static uint64_t chosen_port(const struct wish *wish, const json_t *port)
{
    struct slice protocol = json_text(port, "protocol");
    uint64_t number = (uint64_t)json_integer_value(json_object_get(port, "containerPort"));

    if ((protocol.len > 0 && !slice_is(protocol, "TCP")) || number > UINT16_MAX) {
        return 0;
    }
    if (wish->port != 0) {
        return number == wish->port ? number : 0;
    }
    return wish->port_name.len == 0 || slice_equal(json_text(port, "name"), wish->port_name)
               ? number
               : 0;
}

/* Returns how many it added, which `count` starts with. */
static unsigned add_declared(struct reader *reader, const struct wish *wish,
                             const struct address *address, const json_t *containers,
                             unsigned count)
{
    unsigned most = wish->port != 0 ? 1 : MAX_PORTS;

    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *container = json_array_get(containers, i);
        const json_t *ports = json_object_get(container, "ports");

        for (size_t j = 0; j < json_array_size(ports) && count < most; j++) {
            uint64_t port = chosen_port(wish, json_array_get(ports, j));

            if (port != 0) {
                add_page(reader, wish, *address, port,
                         pod_container(&reader->out->object, FACT_CONTAINER_NAME,
                                       json_text(container, "name")));
                count++;
            }
        }
    }
    return count;
}

/* Returns what is wrong, or NULL. */
static const char *add_pages(struct reader *reader, const struct profile_type *type,
                             const struct address *address)
{
    struct wish wish = {.type = type};
    const char *problem = read_wish(reader, &wish);

    if (problem != NULL) {
        return problem;
    }
    unsigned count =
        add_declared(reader, &wish, address, json_object_get(reader->spec, "containers"), 0);

    /* A sidecar is among the init containers. */
    if (add_declared(reader, &wish, address, json_object_get(reader->spec, "initContainers"),
                     count) > 0) {
        return NULL;
    }
    if (wish.port != 0) {
        add_page(reader, &wish, *address, wish.port, reader->out->object.only_container);
        return NULL;
    }
    return wish.port_name.len > 0 ? "port_name is the name of no TCP port of the pod"
                                  : "port is needed, since the pod declares no TCP port";
}

static bool is_running_here(const struct reader *reader, struct address *address)
{
    struct slice node = slice_from_string(k8s_node(reader->settings));
    struct socket_address parsed;

    return slice_is(json_text(reader->status, "phase"), "Running") &&
           !reader->out->object.terminating &&
           (node.len == 0 || slice_equal(json_text(reader->spec, "nodeName"), node)) &&
           slice_to_string(json_text(reader->status, "podIP"), address->host,
                           sizeof address->host) &&
           address->host[0] != '\0' && address_is_literal(address, &parsed);
}

void reader_read_pages(struct reader *reader)
{
    struct address address = {0};

    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        if (!slice_is_nocase(annotation(reader, &types[i], "scrape"), "true") ||
            !is_running_here(reader, &address)) {
            continue;
        }
        const char *problem = add_pages(reader, &types[i], &address);

        if (problem != NULL) {
            reader_add_fact(
                reader,
                (struct fact){
                    .kind = FACT_PAGE_PROBLEM,
                    .name = arena_printf(reader->arena, "pod " SLICE_FMT "/" SLICE_FMT,
                                         SLICE_ARG(json_text(reader->metadata, "namespace")),
                                         SLICE_ARG(json_text(reader->metadata, "name"))),
                    .value = arena_printf(reader->arena, PREFIX "%s.%s", types[i].name, problem)});
        }
    }
}

/* The uid and the container's name also let the processor find the pod, for all else that it adds.
 * A name with two underscores would be a setting, which the pod's own labels must not become. */
static struct key_values labels_of(const struct object *pod, uint32_t container,
                                   struct arena *arena)
{
    struct key_values labels = {0};

    key_values_set(arena, &labels, SLICE(KEY_K8S_POD_UID),
                   value_string(arena_copy(arena, pod->uid)));
    VECTOR_FOR_EACH (fact, pod->facts) {
        bool names_container = fact->kind == FACT_CONTAINER_NAME;
        struct slice name = names_container ? SLICE(KEY_K8S_CONTAINER_NAME) : fact->name;

        if ((fact->kind == FACT_ATTRIBUTE || names_container) &&
            (fact->container == 0 || fact->container == container) &&
            !slice_starts_with(name, "__") && key_values_find(&labels, name) == NULL) {
            key_values_set(arena, &labels, arena_copy(arena, name),
                           value_string(arena_copy(arena, fact->value)));
        }
    }
    return labels;
}

/* The pod's targets are those from `first` on. */
static void list_page(const struct object *pod, const struct fact *fact, struct target_list *list,
                      uint32_t first)
{
    struct arena *arena = &list->arena;
    struct slice text = arena_copy(arena, fact->value);
    struct error ignored;
    struct url url;

    if (url_parse(text, &url, &ignored) != STATUS_OK) {
        return;
    }
    struct slice origin = slice_head(text, text.len - url.path.len - url.query.len);
    struct discovered_page page = {.path = slice_skip(text, origin.len),
                                   .usual_path = arena_copy(arena, fact->name)};
    uint32_t at = first;

    while (at < list->targets.len && !slice_equal(list->targets.at[at].address, origin)) {
        at++;
    }
    if (at < list->targets.len ||
        VECTOR_APPEND(arena, &list->targets,
                      (struct discovered_target){
                          .address = origin, .labels = labels_of(pod, fact->container, arena)})) {
        (void)VECTOR_APPEND(arena, &list->targets.at[at].pages, page);
    }
}

void pod_list_targets(const struct object *pod, struct target_list *list)
{
    uint32_t first = list->targets.len;

    VECTOR_FOR_EACH (fact, pod->facts) {
        if (fact->kind == FACT_PAGE) {
            list_page(pod, fact, list, first);
        } else if (fact->kind == FACT_PAGE_PROBLEM) {
            struct discovered_target target = {.address = arena_copy(&list->arena, fact->name),
                                               .problem = arena_copy(&list->arena, fact->value)};

            (void)VECTOR_APPEND(&list->arena, &list->targets, target);
        }
    }
}
