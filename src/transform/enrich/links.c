/* Gives a sample the link that its own attributes spell out. */
#include "base/trace_context.h"
#include "base/utf8.h"
#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/enrich/steps.h"
#include "transform/prune.h"

static const struct change_kind linked = {
    .class = CHANGE_ADDED,
    .name = "link",
    .sentence = "samples were linked to the span that their attributes name"};
static const struct change_kind unpacked = {.class = CHANGE_ADDED,
                                            .name = KEY_THREAD_RECORD,
                                            .sentence =
                                                "attributes were taken out of thread records"};

/* What one attribute says about its sample's span. */
struct link_hint {
    struct slice trace_id, span_id;
    uint32_t link; /* For one that has both ids, once it is needed. */
    bool is_record;
    const struct resource *named_for; /* Whose key map gave `attributes`. */
    struct indices attributes;
};

struct pass {
    struct profiles *profiles;
    struct link_hint **of_attribute;
    uint32_t known; /* How many attributes there were before this pass. */
    bool *is_record;
    uint64_t links, attributes;
};

/* Whether the key is "trace_id", "trace.id", "traceId", "otel.trace_id" or the like. */
static bool is_id_key(struct slice key, const char *subject)
{
    size_t len = strlen(subject);

    slice_strip_prefix(&key, "otel.");
    if (!slice_is_nocase(slice_head(key, len), subject)) {
        return false;
    }
    key = slice_skip(key, len);
    return slice_is_nocase(key, "id") ||
           (key.len == 3 && key.data[0] != 0 && strchr("_.-", key.data[0]) != NULL &&
            slice_is_nocase(slice_skip(key, 1), "id"));
}

/* Reads an id from hex or bytes; a trace id may have 64 bits. Empty if it is anything else, or
 * zero. */
static struct slice read_id(struct arena *arena, const struct value *value, size_t len)
{
    if (value->kind != VALUE_STRING && value->kind != VALUE_BYTES) {
        return slice_of(NULL, 0);
    }
    struct slice id = link_read_id(arena, value->string, len, value->kind == VALUE_STRING);

    return slice_all_zero(id) ? slice_of(NULL, 0) : id;
}

static struct link_hint hint_of_span(struct arena *arena, const struct span_context *span)
{
    if (!span_context_valid(span)) {
        return (struct link_hint){0};
    }
    return (struct link_hint){.trace_id = arena_copy(arena, slice_of(span->trace_id, TRACE_ID_LEN)),
                              .span_id = arena_copy(arena, slice_of(span->span_id, SPAN_ID_LEN))};
}

static struct link_hint read_hint(struct arena *arena, struct slice key, const struct value *value)
{
    struct thread_record record;
    struct link_hint hint = {0};

    /* No id is a number, and none is shorter than a span's. */
    if ((value->kind != VALUE_STRING && value->kind != VALUE_BYTES) ||
        value->string.len < SPAN_ID_LEN) {
        return hint;
    }
    if (is_id_key(key, "trace")) {
        hint.trace_id = read_id(arena, value, TRACE_ID_LEN);
    } else if (is_id_key(key, "span")) {
        hint.span_id = read_id(arena, value, SPAN_ID_LEN);
    } else if (slice_is_nocase(key, "traceparent") &&
               traceparent_parse(value_as_string(value), &record.span)) {
        hint = hint_of_span(arena, &record.span);
    } else if (slice_is(key, KEY_THREAD_RECORD) && value->kind == VALUE_BYTES &&
               thread_record_parse(value->string, &record)) {
        hint = hint_of_span(arena, &record.span);
        hint.is_record = true;
    }
    return hint;
}

static struct indices name_attributes(struct profiles *profiles, const struct resource *resource,
                                      struct slice bytes)
{
    const struct value *key_map = key_values_find(&resource->attributes, SLICE(KEY_THREAD_KEY_MAP));
    struct thread_record record;
    struct indices list = {0};

    if (key_map == NULL || key_map->kind != VALUE_ARRAY || !thread_record_parse(bytes, &record)) {
        return list;
    }
    for (uint32_t i = 0; i < MIN(key_map->array.len, ARRAY_LEN(record.values)); i++) {
        struct slice key = value_as_string(&key_map->array.at[i]);
        if (record.values[i].data != NULL && key.len > 0 && utf8_valid(record.values[i])) {
            list = attributes_set(profiles, list,
                                  attributes_add(profiles, key, value_string(record.values[i])));
        }
    }
    return list;
}

static void unpack_record(struct pass *pass, const struct resource *resource, uint32_t index,
                          struct sample *sample)
{
    struct profiles *profiles = pass->profiles;
    struct link_hint *hint = pass->of_attribute[index];

    if (hint->named_for != resource) {
        hint->named_for = resource;
        hint->attributes = name_attributes(profiles, resource,
                                           profiles->dictionary.attributes.at[index].value.string);
    }
    sample->attributes = prune_list(profiles->arena, sample->attributes, pass->is_record);
    uint32_t *joined = ARENA_ARRAY(profiles->arena, uint32_t,
                                   (size_t)sample->attributes.len + hint->attributes.len);
    uint32_t len = 0;
    if (joined == NULL) {
        return;
    }
    VECTOR_FOR_EACH (own, sample->attributes) {
        joined[len++] = *own;
    }
    VECTOR_FOR_EACH (named, hint->attributes) {
        if (profiles_find_attribute(profiles, sample->attributes,
                                    attribute_key(profiles, *named)) == NULL) {
            joined[len++] = *named;
        }
    }
    pass->attributes += len - sample->attributes.len;
    sample->attributes = (struct indices){.at = joined, .len = len};
}

static void link_sample(struct pass *pass, const struct resource *resource, struct sample *sample)
{
    struct link halves = {0};
    struct link_hint *whole = NULL;
    uint32_t record = 0;

    VECTOR_FOR_EACH (index, sample->attributes) {
        struct link_hint *hint = pass->of_attribute[*index];
        if (hint != NULL && hint->trace_id.len > 0 && hint->span_id.len > 0) {
            whole = whole != NULL ? whole : hint;
        } else if (hint != NULL) {
            halves =
                (struct link){.trace_id = hint->trace_id.len > 0 ? hint->trace_id : halves.trace_id,
                              .span_id = hint->span_id.len > 0 ? hint->span_id : halves.span_id};
        }
        record = pass->is_record[*index] ? *index : record;
    }
    if (sample->link == 0 && halves.trace_id.len > 0 && halves.span_id.len > 0) {
        sample->link = profiles_add_link(pass->profiles, halves);
        pass->links++;
    } else if (sample->link == 0 && whole != NULL) {
        whole->link =
            whole->link != 0
                ? whole->link
                : profiles_add_link(pass->profiles, (struct link){.trace_id = whole->trace_id,
                                                                  .span_id = whole->span_id});
        sample->link = whole->link;
        pass->links++;
    }
    if (record != 0) {
        unpack_record(pass, resource, record, sample);
    }
}

enum status enrich_links(struct profiles *profiles, const struct enrich_options *options,
                         struct changes *changes, struct error *err)
{
    struct pass pass = {.profiles = profiles, .known = profiles->dictionary.attributes.len};
    SCRATCH_ARENA(scratch, profiles->arena);
    bool any = false;

    (void)options;
    pass.of_attribute = ARENA_ZEROED(&scratch, struct link_hint *, pass.known);
    pass.is_record = ARENA_ZEROED(&scratch, bool, pass.known);
    for (uint32_t i = 1; pass.of_attribute != NULL && pass.is_record != NULL && i < pass.known;
         i++) {
        struct link_hint hint = read_hint(profiles->arena, attribute_key(profiles, i),
                                          &profiles->dictionary.attributes.at[i].value);
        if (hint.trace_id.len + hint.span_id.len > 0 || hint.is_record) {
            pass.of_attribute[i] = arena_duplicate(&scratch, &hint, sizeof hint);
            pass.is_record[i] = hint.is_record && pass.of_attribute[i] != NULL;
            any = true;
        }
    }
    for (struct profile_cursor at = {0}; any && profiles_next(profiles, &at);) {
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            link_sample(&pass, at.resource, sample);
        }
    }
    /* The key map is for readers of records, and is not to be passed on as telemetry. */
    VECTOR_FOR_EACH (resource, profiles->resources) {
        key_values_remove(&resource->attributes, SLICE(KEY_THREAD_KEY_MAP));
    }
    changes_add(changes, &linked, pass.links);
    changes_add(changes, &unpacked, pass.attributes);
    return profiles_end_pass(profiles, &scratch, err);
}
