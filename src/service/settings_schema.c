#include "service/settings_schema.h"

#include "base/version.h"
#include "config/json_schema.h"
#include "service/registry.h"
#include "service/settings.h"

/* A type's schema stands once among the definitions, whatever its ids. */
static json_t *section_of(enum component_kind kind, json_t *definitions, struct arena *arena)
{
    json_t *types = json_object();

    for (const struct component_type *const *each = registry; *each != NULL; each++) {
        const struct component_type *type = *each;

        if (type->kind != kind) {
            continue;
        }
        const char *name = arena_format(arena, "%s.%s", section_names[kind], type->name);
        json_t *reference = json_pack("{s:s+}", "$ref", "#/definitions/", name);

        json_object_set_new(definitions, name,
                            json_schema_of_block(type->schema, type->help, arena));
        json_object_set_new(types, type->name, reference);
        if (type->alias != NULL) {
            json_object_set(types, type->alias, reference);
        }
    }
    return json_schema_map_of_ids(types, "Each key is a type, or `type/name`.", arena);
}

static json_t *service_section(json_t *definitions, struct arena *arena)
{
    static const struct config_key extensions = {.name = "extensions",
                                                 .type = CONFIG_STRINGS,
                                                 .help = "The ids of the extensions to start."};
    json_t *pipelines = json_object();
    json_t *keys = json_object();

    json_object_set_new(definitions, "pipeline",
                        json_schema_of_block(&pipeline_schema, NULL, arena));
    for (size_t signal = 0; signal < SIGNAL_COUNT; signal++) {
        json_object_set_new(pipelines, signals[signal].name,
                            json_pack("{s:s}", "$ref", "#/definitions/pipeline"));
    }
    json_object_set_new(keys, extensions.name, json_schema_of_key(&extensions, arena));
    json_object_set_new(
        keys, "pipelines",
        json_schema_map_of_ids(pipelines, "Each key is a signal, or `signal/name`.", arena));
    json_object_set_new(
        keys, "telemetry",
        json_schema_of_block(&telemetry_schema, "The relay's own logs, metrics and spans.", arena));
    return json_schema_map(keys, "Joins the components into pipelines.", arena);
}

static int append(const char *bytes, size_t len, void *out)
{
    buffer_append(out, slice_of(bytes, len));
    return 0;
}

void settings_schema_write(struct arena *arena, struct buffer *out)
{
    json_t *root = json_pack("{s:s, s:s+}", "$schema", "http://json-schema.org/draft-07/schema#",
                             "title", "A configuration of profrelay ", version_number);
    json_t *definitions = json_schema_definitions();
    json_t *sections = json_object();

    for (enum component_kind kind = KIND_COUNT; kind-- > 0;) {
        json_object_set_new(sections, section_names[kind], section_of(kind, definitions, arena));
    }
    json_object_set_new(sections, "service", service_section(definitions, arena));
    json_object_update_new(root, json_schema_map(sections, NULL, arena));
    json_object_set_new(root, "definitions", definitions);
    json_dump_callback(root, append, out, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    buffer_append_byte(out, '\n');
    json_decref(root);
}
