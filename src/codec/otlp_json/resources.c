#include "codec/otlp_json/resources.h"

#include "codec/otlp_json/fields.h"
#include "codec/otlp_json/otlp_json.h"

static void put_node(struct json_writer *out, struct json_node *node)
{
    switch (node->kind) {
    case JSON_IS_BOOL:
        json_put_bool(out, NULL, node->boolean);
        break;
    case JSON_IS_INTEGER:
        json_put_integer(out, NULL, node->integer);
        break;
    case JSON_IS_REAL:
        json_put_real(out, NULL, node->real);
        break;
    case JSON_IS_STRING:
        json_put_text(out, NULL, json_node_text(node));
        break;
    case JSON_IS_ARRAY:
        json_put_open(out, NULL, '[');
        JSON_FOR_EACH (item, node) {
            put_node(out, item);
        }
        json_put_close(out, ']');
        break;
    case JSON_IS_OBJECT:
        json_put_open(out, NULL, '{');
        JSON_FOR_EACH_KEY (key, node) {
            json_put_key(out, json_node_text(key));
            put_node(out, key + 1);
        }
        json_put_close(out, '}');
        break;
    default:
        json_put_raw(out, NULL, SLICE("null"));
    }
}

/* The members that the model does not hold, as text with a comma before each. */
static struct slice other_members(struct json_node *group, struct arena *arena)
{
    SCOPED_BUFFER(text, arena->limit, arena->meter);
    struct json_writer out = {.out = &text, .after_value = true};

    JSON_FOR_EACH_KEY (key, group) {
        struct slice name = json_node_text(key);

        if (!slice_is(name, "resource") && !slice_is(name, "schemaUrl")) {
            json_put_key(&out, name);
            put_node(&out, key + 1);
        }
    }
    return buffer_copy(&text, arena);
}

static enum status read_groups(struct json_node *root, const char *member, struct profiles *model,
                               struct error *err)
{
    struct json_reader reader = {.arena = model->arena};

    JSON_FOR_EACH (group, json_read_messages(&reader, root, member)) {
        struct resource resource = json_read_resource(&reader, group);

        resource.undecoded = other_members(group, model->arena);
        (void)VECTOR_APPEND(model->arena, &model->resources, resource);
    }
    if (reader.fault.status != STATUS_OK) {
        *err = reader.fault;
        return err->status;
    }
    return arena_check(model->arena, err);
}

enum status otlp_json_resources_decode(struct slice text, const char *member, struct arena *arena,
                                       struct profiles *model, struct error *err)
{
    struct json_tree tree;
    enum status status = json_parse(text, true, arena, &tree, err);

    if (status == STATUS_OK) {
        status = profiles_init(model, arena, err);
    }
    if (status == STATUS_OK) {
        status = read_groups(tree.root, member, model, err);
    }
    json_tree_deinit(&tree);
    return status;
}

void otlp_json_resources_encode(const struct profiles *model, const char *member,
                                struct buffer *out)
{
    struct json_writer json = {.out = out};

    json_put_open(&json, NULL, '{');
    json_put_open(&json, member, '[');
    VECTOR_FOR_EACH (resource, model->resources) {
        json_put_open(&json, NULL, '{');
        otlp_json_put_resource(&json, resource);
        buffer_append(out, resource->undecoded);
        if (resource->schema_url.len > 0) {
            json_put_text(&json, "schemaUrl", resource->schema_url);
        }
        json_put_close(&json, '}');
    }
    json_put_close(&json, ']');
    json_put_close(&json, '}');
}
