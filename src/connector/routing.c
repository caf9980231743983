/* Divides a request among pipelines, by a table of OTTL conditions. */
#include "component/ottl_settings.h"
#include "pipeline/connector.h"
#include "transform/prune.h"

/* The first four are those of OTTL. The last two read the request, and are judged for each
 * resource. */
static const char *const contexts[] = {"",        "resource", "scope", "profile",
                                       "request", "otelcol",  NULL};
static const char *const actions[] = {"move", "copy", NULL};

struct route {
    const char *condition, *statement;
    unsigned context;
    enum { MOVE, COPY } action;
    struct config_strings pipelines;

    struct ottl compiled;
};

struct settings {
    struct config_blocks table;
    struct config_strings default_pipelines;
    enum error_mode error_mode;

    VECTOR(const char *) pipelines; /* All that are named, each once. */
    struct index_list *targets; /* By route, and last for the default: positions in `pipelines`. */
};

static const struct change_kind unrouted = {
    .class = CHANGE_REMOVED,
    .name = "unrouted_items",
    .sentence = "profiles or resources met no route, and there is no default pipeline"};
static const struct change_kind edited = {
    .class = CHANGE_REMOVED, .name = "routing_edits", .sentence = "edits were made by routes"};
static const struct change_kind payloads_dropped = {
    .class = CHANGE_REMOVED,
    .name = "routing_payloads",
    .sentence = "original payloads were dropped, since they may hold what a route deleted"};

static void check_route(void *block, struct config_check *check)
{
    struct route *route = block;
    struct ottl_options options = {.is_statement = route->statement[0] != '\0', .routing = true};
    const char *text = options.is_statement ? route->statement : route->condition;
    struct error err;

    if (options.is_statement == (route->condition[0] != '\0')) {
        config_reject(check, NULL, "takes one of condition and statement");
        return;
    }
    /* Without a context, paths name theirs. Older files leave out both, and mean the resource. */
    if (route->context == OTTL_NO_CONTEXT &&
        ottl_compile(text, &options, config_arena(check), &route->compiled, &err) == STATUS_OK) {
        note_ottl_headers(check, &route->compiled);
        return;
    }
    options.context = route->context == OTTL_SCOPE || route->context == OTTL_PROFILE
                          ? route->context
                          : OTTL_RESOURCE;
    if (ottl_compile(text, &options, config_arena(check), &route->compiled, &err) != STATUS_OK) {
        config_reject(check, options.is_statement ? "statement" : "condition", "%s", err.message);
        return;
    }
    note_ottl_headers(check, &route->compiled);
}

static const struct config_key route_keys[] = {
    {CONFIG_KEY(struct route, condition, CONFIG_STRING), .protects = true,
     .help = "An OTTL condition. `request[\"NAME\"]` is a header, if the receiver has "
             "`include_metadata`."},
    {CONFIG_KEY(struct route, statement, CONFIG_STRING), .protects = true,
     .help = "In place of `condition`: `route() where CONDITION`, or a statement that also edits "
             "what it matches."},
    {CONFIG_KEY(struct route, context, CONFIG_CHOICE), .choices = contexts,
     .help = "The kind of item that the route tests. By default it is the innermost item that the "
             "paths name, or else the "
             "resource."},
    {CONFIG_KEY(struct route, action, CONFIG_CHOICE), .choices = actions, .initial = "move",
     .help = "After `copy`, a match goes on to the later routes and to `default_pipelines`."},
    {CONFIG_KEY(struct route, pipelines, CONFIG_STRINGS), .required = true,
     .help = "The pipelines that get a match."},
    {0},
};

static const struct config_schema route_schema = {
    .size = sizeof(struct route), .keys = route_keys, .check = check_route};

static struct index_list positions_of(struct settings *settings, struct config_strings ids,
                                      struct arena *arena)
{
    struct index_list positions = {0};

    VECTOR_FOR_EACH (id, ids) {
        uint32_t at = 0;

        while (at < settings->pipelines.len && strcmp(settings->pipelines.at[at], *id) != 0) {
            at++;
        }
        if (at == settings->pipelines.len) {
            (void)VECTOR_APPEND(arena, &settings->pipelines, *id);
        }
        (void)VECTOR_APPEND(arena, &positions, at);
    }
    return positions;
}

static void check_settings(void *block, struct config_check *check)
{
    struct settings *settings = block;
    const struct route *table = settings->table.at;
    struct arena *arena = config_arena(check);

    settings->targets = ARENA_ZEROED(arena, struct index_list, settings->table.len + 1);
    for (uint32_t i = 0; settings->targets != NULL && i <= settings->table.len; i++) {
        settings->targets[i] = positions_of(
            settings, i < settings->table.len ? table[i].pipelines : settings->default_pipelines,
            arena);
    }
}

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, table, CONFIG_BLOCKS), .schema = &route_schema, .required = true,
     .help = "The routes, which are tried in order."},
    {CONFIG_KEY(struct settings, default_pipelines, CONFIG_STRINGS),
     .help = "The pipelines that get what no route has moved. Without any, that is dropped."},
    {CONFIG_KEY(struct settings, error_mode, CONFIG_CHOICE), .choices = error_mode_names,
     .initial = "ignore",
     .help = "What follows a route that ends in an error. `ignore` logs it and tries the next one, "
             "`silent` also leaves out the log line, and `propagate` refuses the request."},
    {0},
};

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .check = check_settings};

static const char *check_signal(const void *block, enum signal signal)
{
    const struct settings *settings = block;

    BLOCKS_FOR_EACH (struct route, route, settings->table) {
        if (signal != SIGNAL_PROFILES && route->compiled.context != OTTL_RESOURCE) {
            return "only the resource of this signal is decoded, and a route looks below it";
        }
    }
    return NULL;
}

static struct config_strings pipelines(const void *block)
{
    const struct settings *settings = block;

    return (struct config_strings){.at = settings->pipelines.at, .len = settings->pipelines.len};
}

static bool reads_headers(const void *block)
{
    const struct settings *settings = block;
    bool reads = false;

    BLOCKS_FOR_EACH (struct route, route, settings->table) {
        reads |= route->compiled.reads_headers;
    }
    return reads;
}

/* A route runs once for each item of its own context, however many Profiles that has. */
struct last_result {
    const void *subject;
    enum ottl_result result;
};

struct pass {
    const struct component *self;
    struct routes *routes;
    struct ottl_pass ottl;
    struct last_result *last_results; /* By route. */
    uint32_t item;
    uint64_t unrouted;
    bool failed; /* With an error that propagates. */
};

static bool matches(struct pass *pass, const struct route *route, struct last_result *last_result)
{
    const struct settings *settings = pass->self->settings;
    const void *subjects[] = {[OTTL_RESOURCE] = pass->ottl.resource,
                              [OTTL_SCOPE] = pass->ottl.scope,
                              [OTTL_PROFILE] = pass->ottl.profile};
    const void *subject = subjects[route->compiled.context];

    if (subject == NULL || pass->failed) {
        return false;
    }
    if (subject != last_result->subject) {
        pass->ottl.cache = (struct key_values){0};
        last_result->subject = subject;
        last_result->result =
            ottl_run_in_mode(&route->compiled, &pass->ottl, settings->error_mode, &pass->self->log);
        pass->failed = last_result->result == OTTL_ERROR;
    }
    return last_result->result == OTTL_TRUE;
}

static void route_item(struct pass *pass, struct scope *scope, struct profile *profile)
{
    const struct settings *settings = pass->self->settings;
    const struct route *table = settings->table.at;
    bool sent = false;

    pass->ottl.scope = scope;
    pass->ottl.profile = profile;
    for (uint32_t i = 0; i <= settings->table.len; i++) {
        bool is_default = i == settings->table.len;

        if (!is_default && !matches(pass, &table[i], &pass->last_results[i])) {
            continue;
        }
        VECTOR_FOR_EACH (pipeline, settings->targets[i]) {
            routes_add(pass->routes, *pipeline, pass->item);
            sent = true;
        }
        if (!is_default && table[i].action == MOVE) {
            break;
        }
    }
    pass->unrouted += !sent;
    pass->item++;
}

static void route_resource(struct pass *pass, struct resource *resource)
{
    uint32_t first = pass->item;

    pass->ottl.resource = resource;
    VECTOR_FOR_EACH (scope, resource->scopes) {
        VECTOR_FOR_EACH (profile, scope->profiles) {
            route_item(pass, scope, profile);
        }
    }
    if (pass->item == first) {
        route_item(pass, NULL, NULL);
    }
}

static enum status route(struct component *self, const struct request *request,
                         struct profiles *profiles, struct routes *routes, struct changes *changes,
                         struct error *err)
{
    const struct settings *settings = self->settings;
    struct pass pass = {.self = self,
                        .routes = routes,
                        .last_results =
                            ARENA_ZEROED(profiles->arena, struct last_result, settings->table.len)};

    if (arena_check(profiles->arena, err) != STATUS_OK) {
        return err->status;
    }
    ottl_pass_begin(&pass.ottl, profiles, request->metadata, request->sender.host);
    VECTOR_FOR_EACH (resource, profiles->resources) {
        route_resource(&pass, resource);
    }
    changes_add(changes, &unrouted, pass.unrouted);
    changes_add(changes, &edited, pass.ottl.edits);
    changes_add(changes, &payloads_dropped, pass.ottl.concealed ? prune_payloads(profiles) : 0);
    return ottl_pass_end(&pass.ottl, pass.failed, err);
}

static const struct connector_ops ops = {
    .pipelines = pipelines, .reads_headers = reads_headers, .route = route};

const struct component_type routing_connector = {
    .kind = KIND_CONNECTOR,
    .name = "routing",
    .help = "Divides each request among pipelines, by [OTTL](ottl.md) conditions.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .check_signal = check_signal,
    .connector = &ops,
};
