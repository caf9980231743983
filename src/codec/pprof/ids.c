#include "codec/pprof/ids.h"

#include "base/hash.h"

struct id_probe {
    const struct ids *ids;
    uint64_t id;
};

static bool same_id(const void *sought, uint32_t index)
{
    const struct id_probe *probe = sought;
    return probe->ids->at[index] == probe->id;
}

void ids_add(struct ids *ids, struct arena *arena, uint64_t id)
{
    ids->set.arena = arena;
    if (VECTOR_APPEND(arena, ids, id)) {
        ids->in_order += id == ids->len && id == ids->in_order + 1;
        index_set_intern(&ids->set, hash_mix(0, id), same_id,
                         &(struct id_probe){.ids = ids, .id = id}, ids->len - 1);
    }
}

uint32_t ids_search(const struct ids *ids, uint64_t id)
{
    uint32_t index = index_set_find(&ids->set, hash_mix(0, id), same_id,
                                    &(struct id_probe){.ids = ids, .id = id});

    if (index == INDEX_NONE) {
        return id == 0 ? ids->zero_is_first : NO_ENTRY;
    }
    return index + 1;
}

void ids_number_if_absent(struct ids *ids, const char *table, struct findings *findings)
{
    struct arena *arena = ids->set.arena;
    uint32_t len = ids->len;

    if (len == 0 || ids->set.count > 1 || ids->at[0] != 0) {
        return;
    }
    struct finding *first = findings_add(findings, RULE_PPROF_ID);

    finding_set_path(first, "%s", table);
    finding_set_message(first, "no entry has an id");
    *ids = (struct ids){0};
    for (uint32_t id = 1; id <= len; id++) {
        ids_add(ids, arena, id);
    }
    ids->zero_is_first = len == 1;
}
