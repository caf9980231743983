/* Repairs texts, values, and lists of attributes with inline keys. */
#include "base/text_set.h"
#include "base/utf8.h"
#include "profile/repair/context.h"

/* A few bytes can refer to a long string again and again. The text also counts against the
 * arena's limit, although it is not copied, since later steps take time for it. */
#define MAX_INLINED_BYTES (256 * MIB)

enum { SHORT_LIST = 8 };

void repair_text(struct repair_context *repair, struct slice *text, const struct field_path *path)
{
    if (UNLIKELY(!utf8_valid(*text))) {
        repair_report(repair, RULE_UTF8, path, "the text is not UTF-8");
        *text = utf8_repair(repair->profiles->arena, *text);
    }
}

bool repair_inline(struct repair_context *repair, uint32_t index, struct slice *text,
                   const struct field_path *path)
{
    if (!repair_in_range(repair, TABLE_STRINGS, index, path)) {
        return false;
    }
    *text = profiles_string(repair->profiles, index);
    repair->inlined[index] = true;
    repair->inlined_bytes += text->len;
    if (repair->inlined_bytes > MIN(MAX_INLINED_BYTES, repair->scratch.limit)) {
        repair_exceed(repair, "string references stand for over 256 MiB of text");
        text->len = 0;
    }
    return true;
}

bool repair_value(struct repair_context *repair, struct value *value, const struct field_path *path)
{
    struct slice text = {0};

    if (value->kind == VALUE_STRING) {
        repair_text(repair, &value->string, path);
    } else if (value->kind == VALUE_STRING_REF) {
        bool found = repair_inline(repair, value->string_ref, &text,
                                   FIELD_OF(path, "string_value_strindex"));
        *value = found ? value_string(text) : (struct value){0};
        return found;
    } else if (value->kind == VALUE_MAP) {
        repair_key_values(repair, &value->map, path, "values");
    } else if (value->kind == VALUE_ARRAY) {
        for (uint32_t i = 0; i < value->array.len; i++) {
            repair_value(repair, &value->array.at[i], ITEM_OF(path, "values", i));
        }
    }
    return true;
}

/* Leaves the key empty if the pair is to go. */
static void repair_pair(struct repair_context *repair, struct key_value *pair,
                        const struct field_path *path)
{
    uint32_t reference = pair->key_ref;

    pair->key_ref = 0;
    if (pair->key.len > 0) {
        repair_text(repair, &pair->key, FIELD_OF(path, "key"));
        if (reference != 0) {
            repair_report(repair, RULE_ATTRIBUTE_KEY, path,
                          "the key is both inline and a reference");
        }
    } else if (repair_inline(repair, reference, &pair->key, FIELD_OF(path, "key_strindex")) &&
               pair->key.len == 0) {
        repair_report(repair, RULE_ATTRIBUTE_KEY, path, "the key is empty");
    }
    if (!repair_value(repair, &pair->value, FIELD_OF(path, "value"))) {
        pair->key.len = 0;
    }
}

/* The list is walked from its end, so `seen` holds the later keys. */
static bool key_comes_again(const struct key_values *list, uint32_t index, struct text_set *seen)
{
    uint32_t known = seen->len;

    if (list->len > SHORT_LIST) {
        return text_set_add(seen, list->at[index].key) < known;
    }
    for (uint32_t later = index + 1; later < list->len; later++) {
        if (slice_equal(list->at[later].key, list->at[index].key)) {
            return true;
        }
    }
    return false;
}

void repair_key_values(struct repair_context *repair, struct key_values *list,
                       const struct field_path *owner, const char *name)
{
    struct text_set seen = {.arena = &repair->scratch};

    for (uint32_t i = 0; i < list->len; i++) {
        repair_pair(repair, &list->at[i], ITEM_OF(owner, name, i));
    }
    for (uint32_t i = list->len; i-- > 0;) {
        struct slice *key = &list->at[i].key;
        if (key->len > 0 && key_comes_again(list, i, &seen)) {
            repair_report(repair, RULE_ATTRIBUTE_KEY, ITEM_OF(owner, name, i),
                          "the key \"" SLICE_FMT "\" comes again", SLICE_ARG(utf8_head(*key, 64)));
            key->len = 0;
        }
    }
    KEEP_IF(pair, *list, pair->key.len > 0);
}
