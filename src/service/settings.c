#include "service/settings.h"

#include <stdlib.h>

#include "config/decode.h"
#include "config/describe.h"
#include "config/value.h"
#include "service/connections.h"
#include "service/registry.h"
#include "service/tenant_sources.h"

enum { MAX_NAME_LEN = 1024 };

const char *const section_names[KIND_COUNT] = {"extensions", "exporters", "connectors",
                                               "processors", "receivers"};

struct loader {
    struct settings *settings;
    struct arena *arena;
    struct problems problems;
    struct config_decoder decoder;
    const struct node *root;
    bool is_default;
};

static const struct config_key pipeline_keys[] = {
    {CONFIG_KEY(struct pipeline_settings, receivers, CONFIG_STRINGS), .required = true,
     .help = "The ids of the receivers and connectors that feed the pipeline."},
    {CONFIG_KEY(struct pipeline_settings, processors, CONFIG_STRINGS),
     .help = "The ids of the processors, in the order in which they run."},
    {CONFIG_KEY(struct pipeline_settings, exporters, CONFIG_STRINGS), .required = true,
     .help = "The ids of the exporters and connectors that get the result."},
    {0},
};

const struct config_schema pipeline_schema = {.size = sizeof(struct pipeline_settings),
                                              .keys = pipeline_keys};

/* The member, or a null in its place. */
static struct node member_or_null(const struct node *map, const char *key)
{
    const struct node *member = node_member(map, slice_from_string(key));
    return member != NULL ? *member : node_new(NODE_NULL, map);
}

static void check_keys(struct loader *loader, const struct node *map, const char *path,
                       const char *const *known)
{
    for (uint32_t i = 0; config_expect_map(&loader->problems, map, path) && i < map->members.len;
         i++) {
        const struct node *member = &map->members.at[i];
        struct suggestion suggestion = suggestion_for(slice_from_string(member->key));
        const char *const *name = known;

        for (; *name != NULL && strcmp(*name, member->key) != 0; name++) {
            suggestion_offer(&suggestion, *name);
        }
        if (*name == NULL) {
            problem_add(&loader->problems, member, path, "unknown key \"%.100s\"%s", member->key,
                        suggestion_text(&suggestion, loader->arena));
        }
    }
}

/* The part before any slash. */
static struct slice type_of_id(struct loader *loader, const struct node *node, const char *path)
{
    struct slice type;
    struct slice name = {0};
    bool valid = !slice_cut(slice_from_string(node->key), '/', &type, &name) ||
                 (name.len > 0 && name.len <= MAX_NAME_LEN);

    for (size_t i = 0; i < name.len; i++) {
        valid &= name.data[i] > ' ' && name.data[i] != 0x7f;
    }
    if (!valid) {
        problem_add(&loader->problems, node, path,
                    "the name after the slash must have 1 to %d characters, and no space",
                    MAX_NAME_LEN);
    }
    return type;
}

static const char *hint_for_type(enum component_kind kind, const struct suggestion *suggestion,
                                 struct arena *arena)
{
    const char *hint = registry_hint(kind, suggestion->written);

    if (hint != NULL) {
        return arena_format(arena, ": %s", hint);
    }
    return suggestion->best != NULL ? suggestion_text(suggestion, arena)
                                    : "; `profrelay components` lists the known ones";
}

static void define_component(struct loader *loader, enum component_kind kind,
                             const struct node *node)
{
    const char *path = config_path(loader->arena, section_names[kind], node->key);
    struct slice name = type_of_id(loader, node, path);
    struct suggestion suggestion = suggestion_for(name);
    struct component_settings component = {.type = registry_find(kind, name, &suggestion),
                                           .id = node->key};

    if (component.type == NULL) {
        problem_add(&loader->problems, node, path, "unknown type \"" SLICE_FMT "\"%s",
                    SLICE_ARG(name), hint_for_type(kind, &suggestion, loader->arena));
        return;
    }
    if (kind == KIND_EXPORTER && !slice_is(name, component.type->name)) {
        problem_warn(&loader->problems, node, path,
                     "\"%s\" alias is deprecated; use \"%s\" instead", component.type->alias,
                     component.type->name);
    }
    unsigned problems_before = loader->problems.count;
    memset(&loader->decoder.headers, 0, sizeof loader->decoder.headers);
    component.settings = config_decode(&loader->decoder, component.type->schema, node, path);
    component.headers = (struct config_strings){.at = loader->decoder.headers.at,
                                                .len = loader->decoder.headers.len};
    component.settings = loader->problems.count == problems_before ? component.settings : NULL;
    component.optional =
        loader->is_default && kind == KIND_EXTENSION && component.type->observer != NULL;
    (void)VECTOR_APPEND(loader->arena, &loader->settings->defined, component);
}

static const struct component_settings *find_among(const struct component_settings *list,
                                                   uint32_t len, enum component_kind kind,
                                                   const char *id)
{
    for (uint32_t i = 0; i < len; i++) {
        if (list[i].type->kind == kind && strcmp(list[i].id, id) == 0) {
            return &list[i];
        }
    }
    return NULL;
}

/* NULL after a problem, which for a component that failed to load has been reported already. */
static const struct component_settings *use(struct loader *loader, enum component_kind kind,
                                            const char *id, const struct node *at, const char *path)
{
    struct settings *settings = loader->settings;
    const struct component_settings *component =
        find_among(settings->defined.at, settings->defined.len, kind, id);
    struct node section = member_or_null(loader->root, section_names[kind]);
    struct suggestion suggestion = suggestion_for(slice_from_string(id));

    if (section.kind != NODE_MAP || node_member(&section, slice_from_string(id)) == NULL) {
        for (uint32_t i = 0; section.kind == NODE_MAP && i < section.members.len; i++) {
            suggestion_offer(&suggestion, section.members.at[i].key);
        }
        problem_add(&loader->problems, at, path,
                    "references %s \"%.100s\" which is not configured%s",
                    component_kind_names[kind], id, suggestion_text(&suggestion, loader->arena));
    }
    if (component != NULL && find_among(settings->graph.components.at,
                                        settings->graph.components.len, kind, id) == NULL) {
        (void)VECTOR_APPEND(loader->arena, &settings->graph.components, *component);
    }
    return component;
}

static bool is_defined(const struct loader *loader, enum component_kind kind, const char *id)
{
    struct node section = member_or_null(loader->root, section_names[kind]);

    return section.kind == NODE_MAP && node_member(&section, slice_from_string(id)) != NULL;
}

/* A connector stands among a pipeline's receivers or exporters. */
static enum component_kind kind_of_id(struct loader *loader, enum component_kind listed_as,
                                      const char *id, const struct node *at, const char *path)
{
    if (listed_as == KIND_PROCESSOR || !is_defined(loader, KIND_CONNECTOR, id)) {
        return listed_as;
    }
    if (is_defined(loader, listed_as, id)) {
        problem_add(&loader->problems, at, path,
                    "\"%.100s\" names both a connector and one of the %s", id,
                    section_names[listed_as]);
    }
    return KIND_CONNECTOR;
}

static void use_in_pipeline(struct loader *loader, enum component_kind listed_as,
                            struct config_strings ids, enum signal signal,
                            const struct node *pipeline, const char *path)
{
    struct node at = member_or_null(pipeline, section_names[listed_as]);

    for (uint32_t i = 0; i < ids.len; i++) {
        enum component_kind kind = kind_of_id(loader, listed_as, ids.at[i], &at, path);
        const struct component_settings *component = use(loader, kind, ids.at[i], &at, path);
        const struct component_type *type = component != NULL ? component->type : NULL;
        const char *lack = type != NULL && type->check_signal != NULL && component->settings != NULL
                               ? type->check_signal(component->settings, signal)
                               : NULL;

        if (type != NULL && !(type->signals & 1U << signal)) {
            lack = kind == KIND_PROCESSOR
                       ? "only the resource of this signal is decoded, and it needs more"
                       : "it is for profiles";
        }
        for (uint32_t j = 0; j < i; j++) {
            lack = strcmp(ids.at[i], ids.at[j]) == 0 ? "it is listed twice" : lack;
        }
        if (lack != NULL) {
            problem_add(&loader->problems, &at, path,
                        "the %s \"%.100s\" cannot stand in this %s pipeline: %s",
                        component_kind_names[kind], ids.at[i], signals[signal].name, lack);
        }
    }
}

static void load_pipeline(struct loader *loader, const struct node *node)
{
    const char *path = config_path(loader->arena, "service::pipelines", node->key);
    struct slice type = type_of_id(loader, node, path);
    struct suggestion suggestion = suggestion_for(type);
    struct pipeline_settings *pipeline =
        config_decode(&loader->decoder, &pipeline_schema, node, path);
    enum signal signal = 0;

    for (; signal < SIGNAL_COUNT && !slice_is(type, signals[signal].name); signal++) {
        suggestion_offer(&suggestion, signals[signal].name);
    }
    if (signal == SIGNAL_COUNT) {
        problem_add(&loader->problems, node, path,
                    "a pipeline is for profiles, traces, metrics or logs%s",
                    suggestion_text(&suggestion, loader->arena));
    } else if (pipeline != NULL) {
        pipeline->id = node->key;
        pipeline->signal = signal;
        use_in_pipeline(loader, KIND_RECEIVER, pipeline->receivers, signal, node, path);
        use_in_pipeline(loader, KIND_PROCESSOR, pipeline->processors, signal, node, path);
        use_in_pipeline(loader, KIND_EXPORTER, pipeline->exporters, signal, node, path);
        (void)VECTOR_APPEND(loader->arena, &loader->settings->graph.pipelines, *pipeline);
    }
}

static bool has_role(const struct component_type *type, const char *role)
{
    for (const char *const *name = type->roles; name != NULL && *name != NULL; name++) {
        if (strcmp(*name, role) == 0) {
            return true;
        }
    }
    return false;
}

/* A component that nothing uses may name an extension that nothing starts. */
static bool owner_is_used(const struct loader *loader, const char *path)
{
    VECTOR_FOR_EACH (component, loader->settings->graph.components) {
        struct slice prefix = arena_printf(
            loader->arena, "%s::%s::", section_names[component->type->kind], component->id);
        if (slice_starts_with(slice_from_string(path), (const char *)prefix.data)) {
            return true;
        }
    }
    return false;
}

static void check_references(struct loader *loader)
{
    const struct graph_settings *graph = &loader->settings->graph;

    VECTOR_FOR_EACH (reference, loader->decoder.references) {
        const struct component_settings *extension =
            find_among(graph->components.at, graph->components.len, KIND_EXTENSION, reference->id);

        if (extension == NULL && owner_is_used(loader, reference->path)) {
            problem_add(
                &loader->problems, &reference->at, reference->path,
                "the extension \"%.100s\" must be configured, and listed in service::extensions",
                reference->id);
        } else if (extension != NULL && !has_role(extension->type, reference->role)) {
            problem_add(&loader->problems, &reference->at, reference->path,
                        "the extension \"%.100s\" is not a %s", reference->id, reference->role);
        }
    }
}

/* Extensions that other components may name come first, so that they are created first. */
static void load_extensions(struct loader *loader, const struct node *list)
{
    static const struct config_key key = {.name = "extensions", .type = CONFIG_STRINGS};
    struct settings *settings = loader->settings;

    config_decode_value(&key, list, "service::extensions", &settings->extensions,
                        &loader->problems);
    for (int round = 0; round < 2; round++) {
        VECTOR_FOR_EACH (id, settings->extensions) {
            const struct component_settings *known =
                find_among(settings->defined.at, settings->defined.len, KIND_EXTENSION, *id);
            if ((known != NULL && known->type->roles != NULL) == (round == 0)) {
                use(loader, KIND_EXTENSION, *id, list, "service::extensions");
            }
        }
    }
}

static void load_service(struct loader *loader, const struct node *service)
{
    struct settings *settings = loader->settings;
    struct node extensions = member_or_null(service, "extensions");
    struct node pipelines = member_or_null(service, "pipelines");
    struct node telemetry = member_or_null(service, "telemetry");

    check_keys(loader, service, "service",
               (const char *const[]){"extensions", "pipelines", "telemetry", NULL});
    load_extensions(loader, &extensions);
    if (config_expect_map(&loader->problems, &pipelines, "service::pipelines")) {
        VECTOR_FOR_EACH (pipeline, pipelines.members) {
            load_pipeline(loader, pipeline);
        }
        if (pipelines.members.len == 0) {
            problem_add(&loader->problems, &pipelines, "service::pipelines",
                        "there must be at least one pipeline");
        }
    }
    if (loader->problems.count == 0) {
        connections_check(&settings->graph, &pipelines, &loader->problems);
    }
    check_references(loader);
    if (loader->problems.count == 0) {
        tenant_sources_check(&settings->graph, &loader->decoder);
    }
    settings->telemetry =
        config_decode(&loader->decoder, &telemetry_schema, &telemetry, "service::telemetry");
    if (settings->telemetry != NULL && loader->problems.count == 0) {
        telemetry_add_extensions(settings->telemetry, loader->is_default, loader->arena,
                                 &settings->graph);
    }
}

static void warn_of_unused(struct loader *loader)
{
    const struct graph_settings *graph = &loader->settings->graph;

    VECTOR_FOR_EACH (component, loader->settings->defined) {
        enum component_kind kind = component->type->kind;
        const char *consequence = component->type->schema->if_unused;

        if (consequence != NULL &&
            find_among(graph->components.at, graph->components.len, kind, component->id) == NULL) {
            struct node section = member_or_null(loader->root, section_names[kind]);
            problem_warn(&loader->problems, node_member(&section, slice_from_string(component->id)),
                         config_path(loader->arena, section_names[kind], component->id),
                         "no pipeline lists it, so %s", consequence);
        }
    }
}

static void load(struct loader *loader)
{
    struct node service = member_or_null(loader->root, "service");

    check_keys(loader, loader->root, NULL,
               (const char *const[]){"receivers", "processors", "exporters", "connectors",
                                     "extensions", "service", NULL});
    for (enum component_kind kind = KIND_COUNT; kind-- > 0;) {
        struct node section = member_or_null(loader->root, section_names[kind]);
        for (uint32_t i = 0; config_expect_map(&loader->problems, &section, section_names[kind]) &&
                             i < section.members.len;
             i++) {
            define_component(loader, kind, &section.members.at[i]);
        }
    }
    load_service(loader, &service);
    warn_of_unused(loader);
}

enum status settings_load(const struct settings_sources *sources, struct settings **settings,
                          struct buffer *errors)
{
    struct settings *loaded = calloc(1, sizeof *loaded);
    struct node root;

    if (loaded == NULL) {
        buffer_append_string(errors, "out of memory\n");
        return STATUS_NO_MEMORY;
    }
    struct loader loader = {.settings = loaded,
                            .arena = &loaded->arena,
                            .problems = {.arena = &loaded->arena, .errors = errors},
                            .decoder.problems = &loader.problems,
                            .root = &root,
                            .is_default = sources->default_config != NULL};
    arena_init(&loaded->arena, 256 * MIB, NULL);
    if (sources_load(sources, &loader.problems, &root) && loaded->arena.failure == STATUS_OK) {
        load(&loader);
    }
    if (loaded->arena.failure != STATUS_OK) {
        problem_add(&loader.problems, NULL, NULL, "the configuration needs too much memory");
    }
    if (loader.problems.count > 0) {
        settings_free(loaded);
        return STATUS_INVALID;
    }
    loaded->warnings = (struct config_strings){.at = loader.problems.warnings.at,
                                               .len = loader.problems.warnings.len};
    *settings = loaded;
    return STATUS_OK;
}

void settings_free(struct settings *settings)
{
    if (settings != NULL) {
        arena_deinit(&settings->arena);
    }
    free(settings);
}

struct node settings_describe(const struct settings *settings, bool redact, struct arena *arena)
{
    struct node root = {.kind = NODE_MAP};
    struct node service = {.kind = NODE_MAP};
    struct node pipelines = {.kind = NODE_MAP};
    struct node extensions = {.kind = NODE_LIST};

    for (enum component_kind kind = KIND_COUNT; kind-- > 0;) {
        struct node section = {.kind = NODE_MAP};
        VECTOR_FOR_EACH (component, settings->defined) {
            if (component->type->kind == kind) {
                node_add(
                    arena, &section, component->id,
                    config_describe(component->type->schema, component->settings, redact, arena));
            }
        }
        node_add(arena, &root, section_names[kind], section);
    }
    VECTOR_FOR_EACH (id, settings->extensions) {
        node_add(arena, &extensions, NULL, node_text(*id));
    }
    VECTOR_FOR_EACH (pipeline, settings->graph.pipelines) {
        node_add(arena, &pipelines, pipeline->id,
                 config_describe(&pipeline_schema, pipeline, redact, arena));
    }
    node_add(arena, &service, "extensions", extensions);
    node_add(arena, &service, "pipelines", pipelines);
    node_add(arena, &service, "telemetry",
             config_describe(&telemetry_schema, settings->telemetry, redact, arena));
    node_add(arena, &root, "service", service);
    return root;
}
