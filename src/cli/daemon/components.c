#include <ctype.h>
#include <stdlib.h>

#include "base/version.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "config/manual.h"
#include "config/print.h"
#include "service/registry.h"
#include "service/settings.h"
#include "service/settings_schema.h"

struct options {
    bool keys, schema;
};

static const struct flag flags[] = {
    {FLAG("keys", FLAG_SWITCH, keys), .help = "Prints every configuration key, as Markdown."},
    {FLAG("schema", FLAG_SWITCH, schema),
     .help = "Prints the configuration's JSON Schema, for editors."},
    {0},
};

static struct node describe_type(const struct component_type *type, struct arena *arena)
{
    struct node entry = {.kind = NODE_MAP};
    struct node stability = {.kind = NODE_MAP};

    node_add(arena, &entry, "name", node_text(type->name));
    node_add(arena, &entry, "module", node_text(version_module));
    for (size_t signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (type->signals & 1U << signal) {
            node_add(arena, &stability, signals[signal].name, node_text("Beta"));
        }
    }
    if (type->kind == KIND_EXTENSION) {
        node_add(arena, &stability, "extension", node_text("Beta"));
    }
    node_add(arena, &entry, "stability", stability);
    return entry;
}

static void list_types(struct arena *arena, struct buffer *out)
{
    struct node root = {.kind = NODE_MAP};
    struct node build = {.kind = NODE_MAP};

    node_add(arena, &build, "command", node_text("profrelay"));
    node_add(arena, &build, "description", node_text("A relay for OpenTelemetry profiles"));
    node_add(arena, &build, "version", node_text(version_number));
    node_add(arena, &root, "buildinfo", build);
    for (enum component_kind kind = KIND_COUNT; kind-- > 0;) {
        struct node list = {.kind = NODE_LIST};
        for (const struct component_type *const *type = registry; *type != NULL; type++) {
            if ((*type)->kind == kind) {
                node_add(arena, &list, NULL, describe_type(*type, arena));
            }
        }
        node_add(arena, &root, section_names[kind], list);
    }
    config_print_yaml(&root, out);
}

static void list_keys(struct buffer *out)
{
    struct manual manual = {.out = out};

    buffer_append_string(
        out, "# Configuration keys\n\nThis page is the output of `profrelay "
             "components --keys`. [Configuration](configuration.md) says how "
             "files are loaded.\nA key without a default is empty, 0 or false. A key that ends in "
             "`...` stands for the keys of a [shared block](#shared-blocks).\n");
    for (enum component_kind kind = KIND_COUNT; kind-- > 0;) {
        buffer_printf(out, "\n## %c%s\n", toupper(section_names[kind][0]), section_names[kind] + 1);
        for (const struct component_type *const *type = registry; *type != NULL; type++) {
            if ((*type)->kind != kind) {
                continue;
            }
            buffer_printf(out, "\n### `%s`\n\n%s", (*type)->name, (*type)->help);
            if ((*type)->alias != NULL) {
                buffer_printf(out, " It may also be called `%s`.", (*type)->alias);
            }
            buffer_append_byte(out, '\n');
            manual_add_keys(&manual, (*type)->schema);
        }
    }
    buffer_append_string(out, "\n## `service.telemetry`\n");
    manual_add_keys(&manual, &telemetry_schema);
    buffer_append_string(out, "\n## Shared blocks\n");
    manual_add_shared(&manual);
}

static int run(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    SCOPED_BUFFER(text, SIZE_MAX, NULL);

    if (options->schema) {
        settings_schema_write(invocation->arena, &text);
    } else if (options->keys) {
        list_keys(&text);
    } else {
        list_types(invocation->arena, &text);
    }
    print_format("%s", buffer_string(&text));
    return EXIT_SUCCESS;
}

const struct command command_components = {
    .syntax = {.command = "components",
               .summary = "Lists the types of component that a configuration can name.",
               .flags = flags},
    .brief = "Lists the components.",
    .options_size = sizeof(struct options),
    .failure = EXIT_FAILURE,
    .run = run,
};
