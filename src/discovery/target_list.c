#include "discovery/target_list.h"

#include <stdlib.h>

#include "base/hash.h"

struct target_list *target_list_new(void)
{
    struct target_list *list = calloc(1, sizeof *list);

    if (list != NULL) {
        list->references = 1;
        arena_init(&list->arena, TARGET_LIST_MAX_BYTES, NULL);
    }
    return list;
}

struct target_list *target_list_ref(struct target_list *list)
{
    if (list != NULL) {
        list->references++;
    }
    return list;
}

void target_list_unref(struct target_list *list)
{
    if (list != NULL && --list->references == 0) {
        arena_deinit(&list->arena);
        free(list);
    }
}

enum status target_list_check(const struct target_list *list, struct error *err)
{
    if (list == NULL) {
        return error_memory(err, STATUS_NO_MEMORY);
    }
    if (list->targets.len > TARGET_LIST_MAX_LEN || list->arena.failure == STATUS_TOO_LARGE) {
        return error_set(err, STATUS_TOO_LARGE, "more than the limit of %d targets, or of %zu MiB",
                         TARGET_LIST_MAX_LEN, TARGET_LIST_MAX_BYTES / MIB);
    }
    return arena_check(&list->arena, err);
}

struct key_values labels_copy(struct arena *arena, struct key_values labels)
{
    struct key_values copy = {0};

    VECTOR_FOR_EACH (label, labels) {
        struct key_value own = {.key = arena_copy(arena, label->key),
                                .value = value_string(arena_copy(arena, label->value.string))};

        (void)VECTOR_APPEND(arena, &copy, own);
    }
    return copy;
}

void target_list_copy_file(struct target_list *list, const struct target_list *from,
                           struct slice file)
{
    struct arena *arena = &list->arena;
    struct discovered_target copy = {.file = arena_copy(arena, file)};
    const struct key_value *copied = NULL; /* The targets of a group share their labels. */

    for (uint32_t i = 0; from != NULL && i < from->targets.len; i++) {
        const struct discovered_target *target = &from->targets.at[i];

        if (!slice_equal(target->file, file)) {
            continue;
        }
        if (target->labels.at != copied) {
            copied = target->labels.at;
            copy.labels = labels_copy(arena, target->labels);
        }
        copy.address = arena_copy(arena, target->address);
        copy.problem = arena_copy(arena, target->problem);
        (void)VECTOR_APPEND(arena, &list->targets, copy);
    }
}

uint64_t discovered_target_hash(const struct discovered_target *target)
{
    uint64_t hash = hash_mix(hash_bytes(target->address), hash_bytes(target->problem));

    VECTOR_FOR_EACH (page, target->pages) {
        hash = hash_mix(hash_mix(hash, hash_bytes(page->path)), hash_bytes(page->usual_path));
    }
    return hash_mix(hash, key_values_hash(&target->labels));
}

bool target_lists_equal(const struct target_list *a, const struct target_list *b)
{
    bool equal = a != NULL && b != NULL && a->targets.len == b->targets.len;

    for (uint32_t i = 0; equal && i < a->targets.len; i++) {
        equal =
            discovered_target_hash(&a->targets.at[i]) == discovered_target_hash(&b->targets.at[i]);
    }
    return equal;
}
