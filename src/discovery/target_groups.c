#include "discovery/target_groups.h"

#include "base/utf8.h"
#include "codec/json/load.h"
#include "config/yaml.h"

#define MAX_TREE (8 * TARGET_GROUPS_MAX_TEXT)
#define EXPECTED "expected a list of groups, each with `targets` and `labels`; [] is the empty one"

static bool is_absent(const json_t *json)
{
    return json == NULL || json_is_null(json);
}

/* As in Prometheus, a label with an empty value is no label. */
static enum status read_labels(json_t *labels, struct arena *arena, struct discovered_target *group,
                               struct error *err)
{
    size_t bytes = 0;

    for (void *at = json_object_iter(labels); at != NULL; at = json_object_iter_next(labels, at)) {
        struct slice name = slice_from_string(json_object_iter_key(at));
        const json_t *value = json_object_iter_value(at);

        if (!json_is_string(value) && !is_absent(value)) {
            return error_set(err, STATUS_MALFORMED, "the label \"" SLICE_FMT "\" is not a string",
                             SLICE_ARG(utf8_head(name, 100)));
        }
        if (name.len == 0 || json_string_length(value) == 0) {
            continue;
        }
        bytes += name.len + json_string_length(value);
        if (group->labels.len == GROUP_MAX_LABELS || bytes > GROUP_MAX_LABEL_BYTES) {
            group->problem = arena_printf(arena, "more than the limit of %d labels, or of %d bytes",
                                          GROUP_MAX_LABELS, GROUP_MAX_LABEL_BYTES);
            break;
        }
        key_values_set(arena, &group->labels, arena_copy(arena, name),
                       value_string(arena_copy(arena, json_slice(value))));
    }
    return STATUS_OK;
}

static enum status read_group(const json_t *group, struct slice file, struct target_list *list,
                              struct error *err)
{
    const json_t *addresses = json_object_get(group, "targets");
    json_t *labels = json_object_get(group, "labels");
    struct discovered_target target = {.file = file};
    size_t known_keys = (size_t)(addresses != NULL) + (size_t)(labels != NULL);

    if (!json_is_object(group) || json_object_size(group) != known_keys) {
        return error_set(err, STATUS_MALFORMED, "expected only the keys `targets` and `labels`");
    }
    if ((!json_is_array(addresses) && !is_absent(addresses)) ||
        (!json_is_object(labels) && !is_absent(labels))) {
        return error_set(err, STATUS_MALFORMED, "`targets` must be a list, and `labels` a map");
    }
    if (read_labels(labels, &list->arena, &target, err) != STATUS_OK) {
        return err->status;
    }
    for (size_t i = 0; i < json_array_size(addresses); i++) {
        if (!json_is_string(json_array_get(addresses, i))) {
            return error_set(err, STATUS_MALFORMED, "target %zu is not a string", i + 1);
        }
        target.address =
            arena_copy(&list->arena, slice_trim(json_slice(json_array_get(addresses, i))));
        (void)VECTOR_APPEND(&list->arena, &list->targets, target);
    }
    return target_list_check(list, err);
}

static enum status read_groups(const json_t *groups, struct slice file, struct target_list *list,
                               struct error *err)
{
    uint32_t before = list->targets.len;
    enum status status =
        json_is_array(groups) ? STATUS_OK : error_set(err, STATUS_MALFORMED, EXPECTED);

    file = arena_copy(&list->arena, file);
    for (size_t i = 0; status == STATUS_OK && i < json_array_size(groups); i++) {
        if (read_group(json_array_get(groups, i), file, list, err) != STATUS_OK) {
            list->targets.len = before;
            status = error_prefix(err, "group %zu", i + 1);
        }
    }
    return status;
}

enum status target_groups_read_json(struct slice text, struct slice file, struct target_list *list,
                                    struct error *err)
{
    json_auto_t *groups = NULL;

    if (looks_like_utf16(text)) {
        return error_set(err, STATUS_MALFORMED, SAVED_AS_UTF16);
    }
    if (slice_trim(text).len > 0 && json_load(text, MAX_TREE, &groups, err) != STATUS_OK) {
        return err->status;
    }
    return read_groups(groups, file, list, err);
}

/* Every scalar becomes a string. `room` bounds the text, which aliases can multiply. NULL if that
 * or memory is short. */
static json_t *json_of_node(const struct node *node, size_t *room)
{
    size_t len = slice_from_string(node->key).len + slice_from_string(node->text).len;

    if (len > *room) {
        return NULL;
    }
    *room -= len;
    if (node->kind == NODE_NULL || node->kind == NODE_SCALAR) {
        return node->kind == NODE_NULL ? json_null() : json_string(node->text);
    }
    json_t *json = node->kind == NODE_MAP ? json_object() : json_array();

    VECTOR_FOR_EACH (member, node->members) {
        json_t *value = json_of_node(member, room);

        if ((node->kind == NODE_MAP ? json_object_set_new(json, member->key, value)
                                    : json_array_append_new(json, value)) != 0) {
            json_decref(json);
            return NULL;
        }
    }
    return json;
}

static enum status load_yaml(struct slice text, json_t **groups, struct error *err)
{
    SCOPED_BUFFER(errors, SIZE_MAX, NULL);
    SCOPED_ARENA(arena, MAX_TREE, NULL);
    struct problems problems = {.arena = &arena, .errors = &errors};
    size_t room = TARGET_GROUPS_MAX_TEXT;
    struct node root;

    if (!config_parse_yaml(text, "YAML", &problems, &root) && problems.count > 0) {
        return error_set(err, STATUS_MALFORMED, SLICE_FMT,
                         SLICE_ARG(slice_trim(buffer_slice(&errors))));
    }
    if (arena_check(&arena, err) != STATUS_OK) {
        return err->status;
    }
    *groups = json_of_node(&root, &room);
    return *groups != NULL ? STATUS_OK : error_memory(err, STATUS_TOO_LARGE);
}

enum status target_groups_read_yaml(struct slice text, struct slice file, struct target_list *list,
                                    struct error *err)
{
    json_auto_t *groups = NULL;

    return load_yaml(text, &groups, err) == STATUS_OK ? read_groups(groups, file, list, err)
                                                      : err->status;
}
