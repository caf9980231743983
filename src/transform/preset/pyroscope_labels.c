/* Pyroscope makes a label of each string or integer attribute of a resource, scope and sample, and
 * refuses a Profile over any one of them. */
#include <ctype.h>

#include "base/text.h"
#include "base/text_set.h"
#include "base/utf8.h"
#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/enrich/steps.h"
#include "transform/preset/steps.h"

enum { MAX_LABELS = 26, MAX_SAMPLE_LABELS = 10, MAX_VALUE_LEN = 2048, MAX_NAME_LEN = 1024 };

static const struct change_kind left_out = {.class = CHANGE_SHAPED,
                                            .name = "pyroscope_labels_left_out",
                                            .sentence =
                                                "attributes were left out: too many, or with a "
                                                "name that Pyroscope refuses or takes for another"};
static const struct change_kind converted = {
    .class = CHANGE_SHAPED,
    .name = "pyroscope_label_values",
    .sentence = "attribute values were turned into text or cut to 2048 bytes"};

struct pass {
    struct profiles *profiles;
    bool for_push;
    bool keeps_dots; /* In the resource at hand. */
    struct arena scratch;
    struct text_set names; /* As Pyroscope compares them. */
    uint32_t *name_of;     /* By attribute: its name's number plus one; 0 until it is fitted. */
    uint64_t left_out, converted;
};

/* Says whether the value had to change. */
static bool fit_value(struct arena *arena, struct value *value)
{
    if (value->kind == VALUE_INT ||
        (value->kind == VALUE_STRING && value->string.len <= MAX_VALUE_LEN)) {
        return false;
    }
    *value = value_string(utf8_head(value_text(arena, sole_element(value)), MAX_VALUE_LEN));
    return true;
}

/* Numbers a label's name, in which dots count as underscores. 0 for a name that is invalid, or
 * Pyroscope's own. */
static uint32_t number_name(struct pass *pass, struct slice key)
{
    /* The session keeps the profiles of two processes with equal labels apart. */
    bool is_reserved =
        slice_starts_with(key, "__") && !(pass->for_push && slice_is(key, "__session_id__"));

    if (key.len == 0 || key.len > MAX_NAME_LEN || isdigit(key.data[0]) || is_reserved ||
        slice_is(key, "service_name")) {
        return 0;
    }
    uint8_t *name = arena_duplicate(&pass->scratch, key.data, key.len);
    for (size_t i = 0; name != NULL && i < key.len; i++) {
        name[i] = name[i] == '.' ? '_' : name[i];
        if (!isalnum(name[i]) && name[i] != '_') {
            return 0;
        }
    }
    return name != NULL ? text_set_add(&pass->names, slice_of(name, key.len)) : 0;
}

/* Replaces with an underscore each character that a label's name cannot have. */
static struct slice fit_key(const struct pass *pass, struct slice key)
{
    struct arena *arena = pass->profiles->arena;
    bool keeps_dots = pass->keeps_dots || slice_is(key, KEY_SERVICE_NAME);
    uint8_t *fitted = NULL;

    for (size_t i = 0; key.len <= MAX_NAME_LEN && i < key.len; i++) {
        if (!isalnum(key.data[i]) && key.data[i] != '_' && !(keeps_dots && key.data[i] == '.') &&
            (fitted != NULL || (fitted = arena_duplicate(arena, key.data, key.len)) != NULL)) {
            fitted[i] = '_';
        }
    }
    return fitted != NULL ? slice_of(fitted, key.len) : key;
}

struct labels {
    uint32_t names[MAX_LABELS];
    uint32_t len;
};

static bool add_label(struct labels *labels, uint32_t name, uint32_t limit)
{
    for (uint32_t i = 0; i < labels->len; i++) {
        if (labels->names[i] == name) {
            return false;
        }
    }
    if (name == 0 || labels->len >= limit) {
        return false;
    }
    labels->names[labels->len++] = name;
    return true;
}

/* The service's name goes first, so that no limit costs it. */
static void fit_pairs(struct pass *pass, struct key_values *list, struct labels *labels,
                      uint32_t limit)
{
    struct arena *arena = pass->profiles->arena;
    uint32_t kept = 0;

    for (uint32_t i = 1; i < list->len; i++) {
        if (slice_is(list->at[i].key, KEY_SERVICE_NAME)) {
            struct key_value service = list->at[i];
            memmove(list->at + 1, list->at, i * sizeof *list->at);
            list->at[0] = service;
        }
    }
    VECTOR_FOR_EACH (pair, *list) {
        pair->key = fit_key(pass, pair->key);
        if (add_label(labels, number_name(pass, pair->key), limit)) {
            pass->converted += fit_value(arena, &pair->value);
            list->at[kept++] = *pair;
        }
    }
    pass->left_out += list->len - kept;
    list->len = kept;
}

static void fit_attribute(struct pass *pass, uint32_t index)
{
    struct profiles *profiles = pass->profiles;
    struct slice key = attribute_key(profiles, index);
    struct slice fitted = fit_key(pass, key);
    uint32_t string = fitted.data != key.data ? profiles_add_string(profiles, fitted) : 0;
    struct attribute *attribute = &profiles->dictionary.attributes.at[index];

    pass->converted += fit_value(profiles->arena, &attribute->value);
    /* A sample's service beats the resource's, even where it names none. In a push it would be a
     * second label of that name. */
    bool hides_service = slice_is(key, KEY_SERVICE_NAME) &&
                         (pass->for_push || (attribute->value.kind == VALUE_STRING &&
                                             service_name_is_missing(attribute->value.string)));
    uint32_t name = hides_service ? 0 : number_name(pass, fitted);

    attribute->key = string != 0 ? string : attribute->key;
    pass->name_of[index] = name + 1;
}

/* Returns the number of the sample's labels. The thread's name is never the one that is left
 * out. */
static uint32_t fit_sample(struct pass *pass, struct sample *sample, uint32_t thread_name)
{
    uint32_t kept[MAX_SAMPLE_LABELS];
    struct labels labels = {0};

    for (int round = 0; round < 2; round++) {
        VECTOR_FOR_EACH (index, sample->attributes) {
            if (pass->name_of[*index] == 0) {
                fit_attribute(pass, *index);
            }
            uint32_t name = pass->name_of[*index] - 1;
            if ((name == thread_name) == (round == 0) &&
                add_label(&labels, name, MAX_SAMPLE_LABELS)) {
                kept[labels.len - 1] = *index;
            }
        }
    }
    if (labels.len < sample->attributes.len) {
        const uint32_t *copy =
            arena_duplicate(pass->profiles->arena, kept, labels.len * sizeof *kept);
        pass->left_out += sample->attributes.len - labels.len;
        sample->attributes = (struct indices){.at = copy, .len = copy != NULL ? labels.len : 0};
    }
    return labels.len;
}

static void fit_resource(struct pass *pass, struct resource *resource, uint32_t thread_name)
{
    struct labels labels = {0};
    uint32_t most = 0;

    VECTOR_FOR_EACH (scope, resource->scopes) {
        VECTOR_FOR_EACH (profile, scope->profiles) {
            VECTOR_FOR_EACH (sample, profile->samples) {
                uint32_t len = fit_sample(pass, sample, thread_name);
                most = MAX(most, len);
            }
        }
    }
    fit_pairs(pass, &resource->attributes, &labels, MAX_LABELS - most);
    VECTOR_FOR_EACH (scope, resource->scopes) {
        struct labels with_scope = labels;
        fit_pairs(pass, &scope->attributes, &with_scope, MAX_LABELS - most);
    }
}

/* Pyroscope reads the attributes of samples alone, and those of the rest may share their entries.
 * For a push, a Profile has only its name by now.
 */
static void drop_other_attributes(struct profiles *profiles, bool for_push)
{
    VECTOR_FOR_EACH (location, profiles->dictionary.locations) {
        location->attributes.len = 0;
    }
    for (struct profile_cursor at = {0}; !for_push && profiles_next(profiles, &at);) {
        at.profile->attributes.len = 0;
    }
}

static void add_scope_label(struct arena *arena, struct scope *scope, struct slice key,
                            struct slice text)
{
    if (text.len > 0) {
        key_values_set(arena, &scope->attributes, key, value_string(text));
    }
}

static uint32_t add_span_attribute(struct profiles *profiles, uint32_t link)
{
    struct slice id = hex_text(profiles->arena, profiles->dictionary.links.at[link].span_id);

    return attributes_add(profiles, SLICE("span_id"), value_string(id));
}

/* A push has no scopes and no links. Pyroscope's own clients send labels for them. */
static void label_scopes_and_links(struct profiles *profiles, struct arena *scratch)
{
    uint32_t *by_link = ARENA_ZEROED(scratch, uint32_t, profiles->dictionary.links.len);

    for (struct profile_cursor at = {0}; by_link != NULL && profiles_next(profiles, &at);) {
        add_scope_label(profiles->arena, at.scope, SLICE("otel.scope.name"), at.scope->name);
        add_scope_label(profiles->arena, at.scope, SLICE("otel.scope.version"), at.scope->version);
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            uint32_t *attribute = &by_link[sample->link];

            if (sample->link != 0 &&
                profiles_find_attribute(profiles, sample->attributes, SLICE("span_id")) == NULL) {
                *attribute =
                    *attribute != 0 ? *attribute : add_span_attribute(profiles, sample->link);
                sample->attributes =
                    indices_append(profiles->arena, sample->attributes, *attribute);
            }
            sample->link = 0;
        }
    }
}

enum status pyroscope_fit_labels(struct profiles *profiles, const bool *was_pushed,
                                 struct changes *changes, struct error *err)
{
    bool for_push = was_pushed != NULL;
    struct pass pass = {.profiles = profiles, .for_push = for_push, .names.arena = &pass.scratch};

    arena_init_scratch(&pass.scratch, profiles->arena);
    drop_other_attributes(profiles, for_push);
    if (for_push) {
        label_scopes_and_links(profiles, &pass.scratch);
    }
    text_set_add(&pass.names, SLICE(""));
    uint32_t thread_name = number_name(&pass, SLICE(KEY_THREAD_NAME));
    pass.name_of = ARENA_ZEROED(&pass.scratch, uint32_t, profiles->dictionary.attributes.len);
    for (uint32_t i = 0; pass.name_of != NULL && i < profiles->resources.len; i++) {
        /* Releases before June 2024 refuse a dot in a label's name. What Pyroscope's own clients
         * have named stays as it would arrive without us. */
        pass.keeps_dots = !for_push || was_pushed[i];
        fit_resource(&pass, &profiles->resources.at[i], thread_name);
    }
    changes_add(changes, &left_out, pass.left_out);
    changes_add(changes, &converted, pass.converted);
    return profiles_end_pass(profiles, &pass.scratch, err);
}
