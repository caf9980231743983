#include "processor/container_names/names.h"

#include "base/utf8.h"
#include "codec/json/load.h"
#include "os/lock.h"
#include "transform/group_by_workload.h"

#define MAX_TREE (256 * MIB)

struct container {
    char name[NAMES_MAX_LEN + 1];
    bool listed;        /* By the list in hand. */
    int64_t gone_since; /* 0 while it exists. */
};

struct shared_map *names_new(void)
{
    return shared_map_new(sizeof(struct container), NAMES_MAX_COUNT);
}

/* Docker also lists "/other/alias" for each container that links to this one. */
static struct slice own_name(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct slice name = json_slice(json_array_get(list, i));

        slice_strip_prefix(&name, "/");
        if (!slice_contains(name, "/")) {
            return utf8_head(name, NAMES_MAX_LEN);
        }
    }
    return slice_of(NULL, 0);
}

static void remember(struct map *containers, const json_t *item)
{
    struct slice id = container_id_in(json_text(item, "Id"));
    struct slice name = own_name(json_object_get(item, "Names"));
    struct container *container = id.len > 0 && name.len > 0 ? map_put(containers, id) : NULL;

    if (container != NULL) {
        slice_to_string(name, container->name, sizeof container->name);
        container->listed = true;
        container->gone_since = 0;
    }
}

static void forget_unlisted(struct map *containers, int64_t now, int64_t grace)
{
    struct container *next = map_next(containers, NULL);

    for (struct container *container; (container = next) != NULL;) {
        next = map_next(containers, container);
        if (container->listed) {
            container->listed = false;
            continue;
        }
        container->gone_since = container->gone_since != 0 ? container->gone_since : now;
        if (now - container->gone_since >= grace) {
            map_remove(containers, container);
        }
    }
}

enum status names_update(struct shared_map *names, struct slice json, int64_t now, int64_t grace,
                         struct error *err)
{
    json_auto_t *list = NULL;

    if (json_load(json, MAX_TREE, &list, err) != STATUS_OK) {
        return err->status;
    }
    if (!json_is_array(list)) {
        return error_set(err, STATUS_MALFORMED, "the answer is not a list of containers");
    }
    SCOPED_LOCK(&names->lock);
    for (size_t i = 0; i < json_array_size(list); i++) {
        remember(&names->map, json_array_get(list, i));
    }
    forget_unlisted(&names->map, now, grace);
    return STATUS_OK;
}

struct slice names_find(struct shared_map *names, struct slice id, struct arena *arena)
{
    struct container found = {0};

    shared_map_get(names, id, &found);
    return arena_copy(arena, slice_from_string(found.name));
}
