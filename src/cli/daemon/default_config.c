#include "cli/daemon/default_config.h"

#include <stdlib.h>

#include "cli/destination.h"
#include "cli/headers.h"
#include "cli/symbols.h"
#include "config/print.h"
#include "config/scalar.h"
#include "config/yaml.h"

struct draft {
    struct arena *arena;
    struct node root;
    struct node receivers, exporters; /* The pipeline's lists. */
    bool passes_tenant;
};

bool default_config_options_given(const struct default_config_options *options)
{
    return options->to.len + options->headers.len + options->watch.len + options->scrape.len > 0 ||
           options->symbols.len > 0 || options->listen != NULL || options->service != NULL ||
           options->type != NULL || options->aggregate != NULL;
}

/* `path` has "::" between its levels. */
static void set(struct draft *draft, const char *path, struct node value)
{
    struct node map = {.kind = NODE_MAP};

    value = node_nest(draft->arena, slice_from_string(path), "::", value);
    node_add(draft->arena, &map, value.key, value);
    draft->root = node_merge(draft->arena, draft->root, map);
}

static struct node parsed(struct draft *draft, const char *yaml)
{
    return config_parse_value(slice_from_string(yaml), &(struct node){0}, draft->arena);
}

static struct node text_list(struct arena *arena, struct arguments texts)
{
    struct node list = {.kind = NODE_LIST};

    VECTOR_FOR_EACH (text, texts) {
        node_add(arena, &list, NULL, node_text(*text));
    }
    return list;
}

static struct node header_list(struct arena *arena, struct arguments pairs)
{
    struct node list = {.kind = NODE_LIST};

    VECTOR_FOR_EACH (pair, pairs) {
        struct node header = {.kind = NODE_MAP};
        struct config_pair given = flags_split_pair(arena, *pair);

        node_add(arena, &header, "name", node_text(given.name));
        node_add(arena, &header, "value", node_text(given.value));
        node_add(arena, &list, NULL, header);
    }
    return list;
}

static void add_extension(struct draft *draft, const char *id)
{
    struct node extensions = *node_at(&draft->root, "service.extensions");

    node_add(draft->arena, &extensions, NULL, node_text(id));
    set(draft, "service::extensions", extensions);
}

/* Hands an incoming X-Scope-OrgID on, unless `--header` sets one. */
static void pass_tenant(struct draft *draft, struct arguments headers, struct node *exporter)
{
    VECTOR_FOR_EACH (header, headers) {
        const char *name = flags_split_pair(draft->arena, *header).name;

        if (slice_is_nocase(slice_from_string(name), "x-scope-orgid")) {
            return;
        }
    }
    node_add(draft->arena, exporter, "auth", parsed(draft, "{authenticator: headers_setter}"));
    if (!draft->passes_tenant) {
        draft->passes_tenant = true;
        add_extension(draft, "headers_setter");
        set(draft, "extensions::headers_setter::headers",
            parsed(draft, "[{action: upsert, key: X-Scope-OrgID, from_context: X-Scope-OrgID}]"));
    }
}

static void include_metadata(struct draft *draft, const struct default_config_options *options)
{
    set(draft, "receivers::otlp::protocols::grpc::include_metadata", parsed(draft, "true"));
    if (options->listen == NULL) {
        set(draft, "receivers::otlp::protocols::http::include_metadata", parsed(draft, "true"));
    }
}

static enum status add_exporter(struct draft *draft, const char *text, struct arguments headers,
                                struct error *err)
{
    struct arena *arena = draft->arena;
    struct node keys = {.kind = NODE_MAP};
    struct destination to;

    if (destination_parse(text, arena, &to, err) != STATUS_OK) {
        return err->status;
    }
    bool pushes = to.backend == BACKEND_PYROSCOPE_PUSH;
    const char *id =
        pushes ? "pyroscope"
               : arena_format(arena, "%s/%s", to.grpc ? "otlp_grpc" : "otlp_http",
                              to.backend != BACKEND_GENERIC ? backend_names[to.backend] : "to");

    if (node_member(node_member(&draft->root, SLICE("exporters")), slice_from_string(id)) != NULL) {
        id = arena_format(arena, "%s%c%u", id, pushes ? '/' : '-', draft->exporters.members.len);
    }
    node_add(arena, &keys, to.whole_url && !pushes ? "profiles_endpoint" : "endpoint",
             node_text(to.endpoint));
    node_add(arena, &keys, "backend", node_text(backend_names[to.backend]));
    node_add(arena, &keys, "headers", header_list(arena, headers));
    if (pushes || to.backend == BACKEND_PYROSCOPE) {
        pass_tenant(draft, headers, &keys);
    }
    if (to.grpc && !to.tls) {
        node_add(arena, &keys, "tls", parsed(draft, "{insecure: true}"));
    }
    set(draft, config_path(arena, "exporters", id), keys);
    node_add(arena, &draft->exporters, NULL, node_text(id));
    return STATUS_OK;
}

static enum status add_exporters(struct draft *draft, const struct default_config_options *options,
                                 struct error *err)
{
    struct arguments to = options->to;
    struct slice rest = slice_from_string(to.len == 0 ? getenv("PROFRELAY_TO") : NULL);

    for (struct slice word; slice_next_field(&rest, ' ', &word);) {
        if (slice_trim(word).len > 0) {
            (void)VECTOR_APPEND(draft->arena, &to, arena_string(draft->arena, slice_trim(word)));
        }
    }
    if (to.len == 0 && options->headers.len > 0) {
        return error_set(err, STATUS_INVALID, "--header needs --to");
    }
    for (uint32_t i = 0; i < to.len; i++) {
        struct arguments headers;

        if (headers_for_destination(&options->headers, &to, i, draft->arena, &headers, err) !=
            STATUS_OK) {
            return err->status;
        }
        if (add_exporter(draft, to.at[i], headers, err) != STATUS_OK) {
            return options->to.len == 0 ? error_prefix(err, "PROFRELAY_TO") : err->status;
        }
    }
    return STATUS_OK;
}

static void add_receivers(struct draft *draft, const struct default_config_options *options)
{
    struct node targets = {.kind = NODE_LIST};

    if (options->listen != NULL) {
        set(draft, "receivers::otlp::protocols::grpc::endpoint", node_text(options->listen));
    } else {
        set(draft, "receivers::otlp::protocols", parsed(draft, "{grpc: {}, http: {}}"));
    }
    set(draft, "receivers::otlp::pyroscope", parsed(draft, "true"));
    if (options->watch.len > 0) {
        set(draft, "receivers::files::include", text_list(draft->arena, options->watch));
        node_add(draft->arena, &draft->receivers, NULL, node_text("files"));
    }
    if (options->type != NULL) {
        set(draft, "receivers::files::type", node_text(options->type));
    }
    if (options->watch.len > 0 && options->service == NULL) {
        /* What async-profiler makes of `file=NAME-%t.otlp`. */
        set(draft, "receivers::files::path_pattern",
            node_text("(?<service_name>[^/]+)-[0-9]{8}-[0-9]{6}[^/]*\\z"));
    }
    VECTOR_FOR_EACH (url, options->scrape) {
        struct node target = {.kind = NODE_MAP};
        node_add(draft->arena, &target, "endpoint", node_text(*url));
        node_add(draft->arena, &targets, NULL, target);
    }
    if (options->scrape.len > 0) {
        set(draft, "receivers::pprof::targets", targets);
        node_add(draft->arena, &draft->receivers, NULL, node_text("pprof"));
    }
}

static void add_symbolize(struct draft *draft, struct arguments sources)
{
    struct node directories = {.kind = NODE_LIST};
    struct node servers = {.kind = NODE_LIST};

    VECTOR_FOR_EACH (source, sources) {
        struct node server = {.kind = NODE_MAP};

        if (symbols_is_url(*source)) {
            node_add(draft->arena, &server, "endpoint", node_text(*source));
            node_add(draft->arena, &servers, NULL, server);
        } else {
            node_add(draft->arena, &directories, NULL, node_text(*source));
        }
    }
    set(draft, "processors::symbolize::directories", directories);
    set(draft, "processors::symbolize::servers", servers);
    set(draft, "service::pipelines::profiles::processors", parsed(draft, "[symbolize, enrich]"));
}

static enum status add_aggregate(struct draft *draft, const char *window, struct error *err)
{
    struct node processors = *node_at(&draft->root, "service.pipelines.profiles.processors");
    int64_t duration;

    if (!scalar_to_duration(window, &duration) || duration <= 0) {
        return error_set(err, STATUS_INVALID, "--aggregate needs a duration such as 60s, not '%s'",
                         window);
    }
    set(draft, "processors::aggregate::window", node_text(window));
    node_add(draft->arena, &processors, NULL, node_text("aggregate"));
    set(draft, "service::pipelines::profiles::processors", processors);
    return STATUS_OK;
}

/* Listens on all interfaces and adds a health check if PROFRELAY_ALL_INTERFACES asks for it. That
 * is for containers, whose localhost nobody else can reach. */
static enum status open_to_all(struct draft *draft, const struct default_config_options *options,
                               struct error *err)
{
    const char *given = getenv("PROFRELAY_ALL_INTERFACES");
    bool wanted = false;

    if (given != NULL && given[0] != '\0' && !scalar_to_bool(given, &wanted)) {
        return error_set(err, STATUS_INVALID, "PROFRELAY_ALL_INTERFACES must be true or false");
    }
    if (!wanted) {
        return STATUS_OK;
    }
    if (options->listen == NULL) {
        set(draft, "receivers::otlp::protocols",
            parsed(draft, "{grpc: {endpoint: ':4317'}, http: {endpoint: ':4318'}}"));
    }
    add_extension(draft, "health_check");
    set(draft, "extensions::health_check::endpoint", node_text(":13133"));
    set(draft, "service::telemetry::metrics::readers",
        parsed(draft, "[{pull: {exporter: {prometheus: {host: 0.0.0.0}}}}]"));
    return STATUS_OK;
}

enum status default_config(const struct default_config_options *options, struct arena *arena,
                           const char **yaml, struct error *err)
{
    struct draft draft = {.arena = arena};

    if (options->type != NULL && options->watch.len == 0) {
        return error_set(err, STATUS_INVALID, "--type needs --watch");
    }
    draft.root = parsed(
        &draft, "{receivers: {}, processors: {enrich: {}}, exporters: {debug: {}}, "
                "extensions: {status_page: {}}, "
                "service: {extensions: [status_page], telemetry: {logs: {disable_caller: true}}}}");
    draft.receivers = parsed(&draft, "[otlp]");
    draft.exporters = parsed(&draft, "[debug]");
    add_receivers(&draft, options);
    if (add_exporters(&draft, options, err) != STATUS_OK ||
        open_to_all(&draft, options, err) != STATUS_OK) {
        return err->status;
    }
    if (draft.passes_tenant) {
        include_metadata(&draft, options);
    }
    if (options->service != NULL) {
        set(&draft, "processors::enrich::service_name", node_text(options->service));
    }
    set(&draft, "service::pipelines::profiles::receivers", draft.receivers);
    set(&draft, "service::pipelines::profiles::processors", parsed(&draft, "[enrich]"));
    set(&draft, "service::pipelines::profiles::exporters", draft.exporters);
    if (options->symbols.len > 0) {
        add_symbolize(&draft, options->symbols);
    }
    if (options->aggregate != NULL && add_aggregate(&draft, options->aggregate, err) != STATUS_OK) {
        return err->status;
    }
    SCOPED_BUFFER(text, SIZE_MAX, NULL);
    config_print_yaml(&draft.root, &text);
    *yaml = (const char *)buffer_copy(&text, arena).data;
    return arena_check(arena, err);
}
