#include "service/sources.h"

#include <stdlib.h>

#include "config/expand.h"
#include "config/yaml.h"
#include "os/file.h"

static const char *variable(const char *name)
{
    return getenv(name);
}

static bool read_source(const char *given, struct problems *problems, struct node *node)
{
    struct slice rest = slice_from_string(given);
    struct error err;

    if (slice_strip_prefix(&rest, "yaml:")) {
        return config_parse_yaml(rest, "yaml:", problems, node);
    }
    if (slice_starts_with(rest, "env:") && getenv(given + strlen("env:")) != NULL) {
        return config_parse_yaml(slice_from_string(getenv(given + strlen("env:"))), given, problems,
                                 node);
    }
    if (slice_starts_with(rest, "env:") || slice_starts_with(rest, "http://") ||
        slice_starts_with(rest, "https://")) {
        problem_add(problems, NULL, given[0] == 'e' ? given : "--config",
                    given[0] == 'e' ? "the variable is not set"
                                    : "a configuration cannot be fetched by HTTP; give a file");
        return false;
    }
    const char *path = given + (slice_starts_with(rest, "file:") ? strlen("file:") : 0);
    SCOPED_BUFFER(text, CONFIG_MAX_SIZE, NULL);
    if (file_read(path, &text, &err) != STATUS_OK) {
        problem_add(problems, NULL, path[0] != '\0' ? path : "--config \"\"", "%s", err.message);
        return false;
    }
    return config_parse_yaml(buffer_slice(&text), path, problems, node);
}

static void overlay(struct node *root, struct node more, struct problems *problems)
{
    if (more.kind == NODE_MAP) {
        *root = root->kind == NODE_MAP ? node_merge(problems->arena, *root, more) : more;
    } else if (more.kind != NODE_NULL) {
        problem_add(problems, &more, NULL,
                    "a configuration is a map with keys such as receivers, exporters and service");
    } else if (root->source == NULL) {
        root->source = more.source;
    }
}

/* Both "." and "::" separate levels. */
static struct node read_set(const char *given, struct problems *problems)
{
    const struct node origin = {.source = "--set"};
    struct node map = {.kind = NODE_MAP, .source = origin.source};
    SCOPED_BUFFER(path, SIZE_MAX, NULL);
    struct slice key;
    struct slice value;

    if (!slice_cut(slice_from_string(given), '=', &key, &value)) {
        problem_add(problems, &origin, NULL, "expected KEY=VALUE");
        return map;
    }
    for (struct slice rest = slice_trim(key), part; slice_next_field(&rest, '.', &part);) {
        buffer_printf(&path, "%s" SLICE_FMT, path.len > 0 ? "::" : "", SLICE_ARG(part));
    }
    struct node nested = node_nest(problems->arena, buffer_slice(&path),
                                   "::", config_parse_value(value, &origin, problems->arena));
    node_add(problems->arena, &map, nested.key, nested);
    return map;
}

bool sources_load(const struct settings_sources *sources, struct problems *problems,
                  struct node *root)
{
    static const struct config_providers providers = {.variable = variable, .read_file = file_read};
    struct node more;

    *root = (struct node){0};
    if (sources->default_config != NULL &&
        config_parse_yaml(slice_from_string(sources->default_config), NULL, problems, &more)) {
        overlay(root, more, problems);
    }
    VECTOR_FOR_EACH (given, sources->configs) {
        if (read_source(*given, problems, &more)) {
            overlay(root, more, problems);
        }
    }
    VECTOR_FOR_EACH (given, sources->sets) {
        overlay(root, read_set(*given, problems), problems);
    }
    if (problems->count == 0) {
        *root = config_expand(*root, &providers, problems);
    }
    return problems->count == 0;
}
