#include "profile/compact/compact.h"

#include "base/index_set.h"
#include "profile/compact/cache.h"
#include "profile/compact/equal.h"
#include "profile/compact/renumber.h"
#include "profile/compact/usage.h"

struct compactor {
    struct arena scratch;
    struct usage usage;
    struct renumbering moves;
    const struct compact_audit *audit; /* May be NULL. */
    const struct compact_cache *cache; /* From an earlier compaction; may be NULL. */
    struct compact_cache *new_cache;   /* For a later one; may be NULL. */
    unsigned invalidated; /* The tables, as bits, in which a cached entry has moved or gone. */
};

/* The tables that each one refers to, as bits. */
static const unsigned refers_to[TABLE_COUNT] = {
    [TABLE_ATTRIBUTES] = 1U << TABLE_STRINGS,
    [TABLE_MAPPINGS] = 1U << TABLE_STRINGS | 1U << TABLE_ATTRIBUTES,
    [TABLE_FUNCTIONS] = 1U << TABLE_STRINGS,
    [TABLE_LOCATIONS] = 1U << TABLE_MAPPINGS | 1U << TABLE_FUNCTIONS | 1U << TABLE_ATTRIBUTES,
    [TABLE_STACKS] = 1U << TABLE_LOCATIONS,
};

/* A table, with the functions for its entries. All is constant, and inlined, so that each table
 * gets a loop with its own functions in it. */
struct kind {
    enum table table;
    size_t size;
    uint64_t (*hash)(const void *entry);
    bool (*same)(const void *first, const void *second);
    uint32_t (*lead)(const void *entry); /* May be NULL. */
};

/* The distinct entries that have been kept so far, which are at the front of the table. */
struct kept {
    uint8_t *entries;
    uint32_t len;
    const struct compact_cache_table *old; /* The leading ones, which are cached. */
    struct index_set set;                  /* The others, unless they are alone with their lead. */
    uint32_t *by_lead; /* 0 for none, 1 more than the only one's index, or SEVERAL. */
};

#define SEVERAL UINT32_MAX

/* How many entries ahead the memory for a lookup is prefetched. */
enum { LOOKAHEAD = 8 };

/* The entry that is being looked up, and the table in which an equal one is sought. */
struct probe {
    const void *entry;
    const uint8_t *entries;
    size_t size;
    bool (*same)(const void *first, const void *second);
};

ALWAYS_INLINE bool matches(const void *sought, uint32_t index)
{
    const struct probe *probe = sought;
    return probe->same(probe->entry, probe->entries + index * probe->size);
}

/* The intern_by functions give the index of the kept entry that equals `entry`, or else
 * `kept->len`. */

ALWAYS_INLINE uint32_t intern_by_hash(struct kind kind, struct kept *kept, const void *entry,
                                      uint64_t hash)
{
    struct probe probe = {
        .entry = entry, .entries = kept->entries, .size = kind.size, .same = kind.same};
    uint32_t index = index_set_find(&kept->old->set, hash, matches, &probe);

    return index != INDEX_NONE ? index
                               : index_set_intern(&kept->set, hash, matches, &probe, kept->len);
}

ALWAYS_INLINE uint32_t intern_by_lead(struct kind kind, struct kept *kept, const void *entry)
{
    uint32_t *sharers = &kept->by_lead[kind.lead(entry)];

    if (*sharers == 0) {
        *sharers = kept->len + 1;
        return kept->len;
    }
    if (*sharers != SEVERAL) {
        struct probe first = {.entry = kept->entries + (*sharers - 1) * kind.size,
                              .entries = kept->entries,
                              .size = kind.size,
                              .same = kind.same};

        index_set_intern(&kept->set, kind.hash(first.entry), matches, &first, *sharers - 1);
        *sharers = SEVERAL;
    }
    return intern_by_hash(kind, kept, entry, kind.hash(entry));
}

static void report_orphan(const struct compact_audit *audit, enum table table, uint32_t index)
{
    if (audit == NULL || index >= audit->sent[table] ||
        (table == TABLE_STRINGS && audit->inlined[index])) {
        return;
    }
    struct finding *first = findings_add(audit->findings, RULE_ORPHAN);
    finding_set_path(first, "%s.%s[%u]", audit->owner, table_names[table], index);
    finding_set_message(first, "nothing refers to this entry");
}

static void report_duplicate(const struct compact_audit *audit, enum table table,
                             const uint32_t *to, uint32_t index)
{
    if (audit == NULL || index >= audit->sent[table] || (to[index] == 0 && audit->zero_is_ours)) {
        return;
    }
    struct finding *first = findings_add(audit->findings, RULE_DUPLICATE);
    uint32_t original = 0;
    while (first != NULL && to[original] != to[index]) {
        original++;
    }
    finding_set_path(first, "%s.%s[%u]", audit->owner, table_names[table], index);
    finding_set_message(first, "it equals entry %u", original);
}

/* The leading entries that can stay as they are, unread. Those that were alone with their lead are
 * in no set, so such a table is cached whole or not at all. */
static const struct compact_cache_table *cached_part(const struct compactor *compactor,
                                                     enum table table, const uint8_t *entries,
                                                     uint32_t len, bool has_leads)
{
    static const struct compact_cache_table none;

    if ((compactor->invalidated & refers_to[table]) != 0 ||
        !compact_cache_holds(compactor->cache, table, entries, len, compactor->usage.of[table]) ||
        (has_leads && len != compactor->cache->of[table].len)) {
        return &none;
    }
    return &compactor->cache->of[table];
}

static bool has_moved_references(const struct compactor *compactor, enum table table)
{
    for (enum table other = 0; other < TABLE_COUNT; other++) {
        if ((refers_to[table] >> other & 1) != 0 && compactor->moves.to[other] != NULL) {
            return true;
        }
    }
    return false;
}

static void note_moves(struct compactor *compactor, enum table table, uint32_t *to, uint32_t len,
                       uint32_t first_moved)
{
    compactor->moves.first_moved[table] = first_moved;
    compactor->moves.to[table] = first_moved < len ? to : NULL;
    if (compactor->cache != NULL && first_moved < compactor->cache->of[table].len) {
        compactor->invalidated |= 1U << table;
    }
}

/* Renumbers the used entries from `first` on. Unless they have leads, it gives their hashes too. */
ALWAYS_INLINE void prepare_entries(struct compactor *compactor, struct kind kind, uint8_t *entries,
                                   uint32_t first, uint32_t len, uint32_t *hashes)
{
    const bool *used = compactor->usage.of[kind.table];
    bool renumber = has_moved_references(compactor, kind.table);

    for (uint32_t i = first; i < len && (renumber || kind.lead == NULL); i++) {
        if (renumber && used[i]) {
            renumber_entry(&compactor->moves, kind.table, entries + i * kind.size);
        }
        if (kind.lead == NULL) {
            hashes[i] = used[i] ? (uint32_t)kind.hash(entries + i * kind.size) : 0;
        }
    }
}

/* Turns each hash in `to` into the entry's new index. Returns the first that is not its old one. */
ALWAYS_INLINE uint32_t intern_entries(const struct compactor *compactor, struct kind kind,
                                      struct kept *kept, uint32_t len, uint32_t *to)
{
    const bool *used = compactor->usage.of[kind.table];
    uint32_t first_moved = len;

    for (uint32_t i = kept->len; i < len; i++) {
        uint8_t *entry = kept->entries + i * kind.size;

        if (UNLIKELY(!used[i])) {
            report_orphan(compactor->audit, kind.table, i);
            first_moved = MIN(first_moved, i);
            to[i] = 0;
            continue;
        }
        if (kind.lead == NULL && len - i > LOOKAHEAD) {
            index_set_prefetch(&kept->set, to[i + LOOKAHEAD]);
        }
        to[i] = kind.lead != NULL ? intern_by_lead(kind, kept, entry)
                                  : intern_by_hash(kind, kept, entry, to[i]);
        if (UNLIKELY(to[i] != kept->len)) {
            report_duplicate(compactor->audit, kind.table, to, i);
            first_moved = MIN(first_moved, i);
        } else if (kept->len++ != i) {
            memcpy(kept->entries + to[i] * kind.size, entry, kind.size);
        }
    }
    return first_moved;
}

/* Moves the used, distinct entries to the front, and returns their number. */
ALWAYS_INLINE uint32_t compact_table(struct compactor *compactor, struct kind kind, void *entries,
                                     uint32_t len, uint32_t leads)
{
    const struct compact_cache_table *old =
        cached_part(compactor, kind.table, entries, len, kind.lead != NULL);
    bool keeps_set = compactor->new_cache != NULL && kind.lead == NULL;
    struct kept kept = {.entries = entries,
                        .len = old->len,
                        .old = old,
                        .set.arena = keeps_set ? compactor->moves.arena : &compactor->scratch};

    if (old->len == len) {
        return len;
    }
    uint32_t *to = ARENA_ARRAY(&compactor->scratch, uint32_t, len);

    kept.by_lead = ARENA_ZEROED(&compactor->scratch, uint32_t, leads);
    if (!index_set_reserve(&kept.set, len - old->len) || compactor->scratch.failure != STATUS_OK ||
        compactor->moves.arena->failure != STATUS_OK) {
        return len;
    }
    for (uint32_t i = 0; i < old->len; i++) {
        to[i] = i;
    }
    prepare_entries(compactor, kind, entries, old->len, len, to);
    note_moves(compactor, kind.table, to, len, intern_entries(compactor, kind, &kept, len, to));
    if (compactor->new_cache != NULL) {
        compactor->new_cache->of[kind.table] = (struct compact_cache_table){
            .hash = hash_bytes(slice_of(entries, kept.len * kind.size)),
            .size = kept.len * kind.size,
            .len = kept.len,
            .set = keeps_set ? kept.set : (struct index_set){0}};
    }
    return kept.len;
}

/* `leads` is the length of the table that the leads refer to. */
#define COMPACT(which, vector, name, lead_of, leads)                         \
    ((vector).len = compact_table(compactor,                                 \
                                  (struct kind){.table = (which),            \
                                                .size = sizeof *(vector).at, \
                                                .hash = hash_##name,         \
                                                .same = same_##name,         \
                                                .lead = (lead_of)},          \
                                  (vector).at, (vector).len, leads))

/* Each table comes after those that it refers to, so that equal entries have equal indices. */
static void compact_tables(struct compactor *compactor, struct dictionary *tables)
{
    COMPACT(TABLE_STRINGS, tables->strings, string, NULL, 0);
    COMPACT(TABLE_LINKS, tables->links, link, NULL, 0);
    COMPACT(TABLE_ATTRIBUTES, tables->attributes, attribute, NULL, 0);
    COMPACT(TABLE_MAPPINGS, tables->mappings, mapping, NULL, 0);
    COMPACT(TABLE_FUNCTIONS, tables->functions, function, lead_of_function, tables->strings.len);
    COMPACT(TABLE_LOCATIONS, tables->locations, location, lead_of_location, tables->functions.len);
    COMPACT(TABLE_STACKS, tables->stacks, stack, NULL, 0);
}

static enum status compact(struct compactor *compactor, struct profiles *profiles,
                           struct error *err)
{
    arena_init_scratch(&compactor->scratch, profiles->arena);
    compactor->moves.scratch = &compactor->scratch;
    if (usage_mark(&compactor->usage, profiles, &compactor->scratch)) {
        compact_tables(compactor, &profiles->dictionary);
        for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
            renumber_profile(&compactor->moves, at.profile);
        }
    }
    return profiles_end_pass(profiles, &compactor->scratch, err);
}

enum status profiles_compact_audited(struct profiles *profiles, const struct compact_audit *audit,
                                     struct error *err)
{
    struct compactor compactor = {.moves.arena = profiles->arena,
                                  .audit = audit,
                                  .new_cache =
                                      ARENA_ZEROED(profiles->arena, struct compact_cache, 1)};

    profiles->cache = NULL;
    enum status status = compact(&compactor, profiles, err);
    profiles->cache = status == STATUS_OK ? compactor.new_cache : NULL;
    return status;
}

enum status profiles_compact(struct profiles *profiles, struct error *err)
{
    return compact(&(struct compactor){.moves.arena = profiles->arena, .cache = profiles->cache},
                   profiles, err);
}
