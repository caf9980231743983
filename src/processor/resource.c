#include <math.h>

#include "base/number.h"
#include "base/utf8.h"
#include "component/setting_values.h"
#include "config/scalar.h"
#include "pipeline/processor.h"
#include "transform/prune.h"
#include "transform/pseudonym.h"

/* Many resources can refer to one long string, so a small request can have much to hash. */
#define MAX_HASHED_ON_LOOP (1 * MIB)

enum verb { INSERT, UPDATE, UPSERT, DELETE, HASH, EXTRACT, CONVERT };
enum conversion { TO_NOTHING, TO_INT, TO_DOUBLE, TO_STRING };

struct action {
    const char *key;
    enum verb action;
    struct config_any value, default_value;
    const char *from_attribute, *from_context;
    const char *pattern;
    enum conversion converted_type;

    struct value fixed, fallback;
    const struct regex *compiled;
};

struct settings {
    struct config_blocks attributes;
};

static const struct change_kind edited = {.class = CHANGE_REMOVED,
                                          .name = "resource_attributes",
                                          .sentence =
                                              "resource attributes were set, changed or deleted"};
static const struct change_kind payloads_dropped = {
    .class = CHANGE_REMOVED,
    .name = "resource_payloads",
    .sentence =
        "original payloads were dropped, since they may hold a deleted or hashed attribute"};

static const char *const verbs[] = {"insert", "update",  "upsert",  "delete",
                                    "hash",   "extract", "convert", NULL};
static const char *const conversions[] = {"", "int", "double", "string", NULL};

static const struct config_key action_keys[] = {
    {CONFIG_KEY(struct action, key, CONFIG_STRING), .protects = true,
     .help = "The name of the attribute."},
    {CONFIG_KEY(struct action, action, CONFIG_CHOICE), .choices = verbs, .required = true,
     .help = "`insert` sets the attribute if it is absent, `update` if it is present, and `upsert` "
             "always. `delete` removes it, and `hash` replaces it with its SHA-256. `extract` sets "
             "an attribute for each named group of `pattern`. `convert` changes its type."},
    {CONFIG_KEY(struct action, value, CONFIG_ANY),
     .help = "The value to set. It keeps its YAML type."},
    {CONFIG_KEY(struct action, from_attribute, CONFIG_STRING),
     .help = "Takes the value from this other attribute."},
    {CONFIG_KEY(struct action, from_context, CONFIG_STRING),
     .help = "Takes the value from `client.address`, or from `metadata.HEADER` if the receiver has "
             "`include_metadata`."},
    {CONFIG_KEY(struct action, default_value, CONFIG_ANY),
     .help = "The value to set if `from_attribute` or `from_context` gives none."},
    {CONFIG_KEY(struct action, pattern, CONFIG_STRING), .protects = true,
     .help = "A regular expression. `extract` matches it against the value, and `delete` and "
             "`hash` against the keys."},
    {CONFIG_KEY(struct action, converted_type, CONFIG_CHOICE), .choices = conversions,
     .help = "The type that `convert` gives the value."},
    {0},
};

static void check_action(void *block, struct config_check *check)
{
    struct action *action = block;
    int sources = (action->value.kind != ANY_NULL) + (action->from_attribute[0] != '\0') +
                  (action->from_context[0] != '\0');
    bool sets = action->action <= UPSERT;
    bool has_pattern = action->pattern[0] != '\0';

    action->fixed = value_of_setting(config_arena(check), &action->value);
    action->fallback = value_of_setting(config_arena(check), &action->default_value);
    action->compiled = has_pattern ? check_pattern(check, "pattern", action->pattern, false) : NULL;
    if ((action->key[0] == '\0' &&
         !(has_pattern && (action->action == DELETE || action->action == HASH))) ||
        !utf8_valid(slice_from_string(action->key))) {
        config_reject(check, NULL, "requires a non-empty \"key\", in UTF-8");
    } else if (sets ? sources > 1 || (sources == 0 && action->default_value.kind == ANY_NULL)
                    : sources > 0) {
        config_reject(check, NULL, "%s takes %s of value, from_attribute and from_context",
                      verbs[action->action], sets ? "one" : "none");
    } else if (has_pattern && (sets || action->action == CONVERT)) {
        config_reject(check, "pattern", "%s takes no pattern", verbs[action->action]);
    } else if (action->action == EXTRACT &&
               (!has_pattern ||
                (action->compiled != NULL && regex_name_count(action->compiled) == 0))) {
        config_reject(check, "pattern", "extract needs a pattern with named groups");
    } else if ((action->action == CONVERT) != (action->converted_type != TO_NOTHING)) {
        config_reject(check, "converted_type", "goes with the action convert, which needs it");
    } else if (strncmp(action->from_context, "auth.", strlen("auth.")) == 0) {
        config_reject(check, "from_context", "the authenticators supply no attributes");
    } else if (action->from_context[0] != '\0') {
        struct slice header = slice_from_string(action->from_context);

        slice_strip_prefix(&header, "metadata.");
        config_note_header(check, (const char *)header.data);
    }
}

static const struct config_schema action_schema = {
    .size = sizeof(struct action), .keys = action_keys, .check = check_action};

static const struct config_key keys[] = {
    {CONFIG_KEY(struct settings, attributes, CONFIG_BLOCKS), .schema = &action_schema,
     .required = true, .help = "The actions, in order."},
    {0},
};

static const struct config_schema schema = {
    .size = sizeof(struct settings), .keys = keys, .if_unused = "it changes and deletes nothing"};

struct pass {
    const struct request *request;
    struct arena *arena;
    struct matcher matcher;
    struct text_set deleted; /* The keys that the present resource has lost. */
    bool concealed;          /* A value was deleted or hashed. */
    uint64_t count;
    size_t hashed_bytes;
};

/* Several lines of one header are joined by semicolons, as in the Collector. */
static struct value context_value(const struct pass *pass, const char *source)
{
    struct slice name = slice_from_string(source);
    struct slice joined =
        strcmp(source, "client.address") == 0 ? pass->request->sender.host : slice_of(NULL, 0);

    slice_strip_prefix(&name, "metadata.");
    VECTOR_FOR_EACH (header, pass->request->metadata) {
        if (slice_is_nocase(header->key, (const char *)name.data)) {
            joined = arena_printf(pass->arena, SLICE_FMT "%s" SLICE_FMT, SLICE_ARG(joined),
                                  joined.len > 0 ? ";" : "", SLICE_ARG(header->value.string));
        }
    }
    /* A sender may be a file, whose path is any bytes. */
    return joined.len > 0 ? value_string(utf8_repair(pass->arena, joined)) : (struct value){0};
}

static struct value source_value(const struct pass *pass, const struct action *action,
                                 const struct key_values *list)
{
    if (action->from_context[0] != '\0') {
        return context_value(pass, action->from_context);
    }
    const struct value *other = key_values_find(list, slice_from_string(action->from_attribute));
    return other != NULL ? *other : action->fixed;
}

static void set(struct pass *pass, const struct action *action, struct key_values *list)
{
    struct value value = source_value(pass, action, list);
    bool present = key_values_find(list, slice_from_string(action->key)) != NULL;

    value = value.kind != VALUE_EMPTY ? value : action->fallback;
    if (value.kind != VALUE_EMPTY && action->action != (present ? INSERT : UPDATE)) {
        key_values_set(pass->arena, list, slice_from_string(action->key), value);
        pass->count++;
    }
}

/* The Collector hashes a number's eight little-endian bytes, and a boolean's one. */
static struct value hashed(struct pass *pass, const struct value *value)
{
    struct arena *arena = pass->arena;
    uint8_t bytes[sizeof(uint64_t)];
    uint64_t bits = value->kind == VALUE_BOOL && value->boolean;
    bool is_number = value->kind == VALUE_INT || value->kind == VALUE_DOUBLE;

    pass->hashed_bytes += value_as_string(value).len;
    if (pass->request->is_on_loop && pass->hashed_bytes > MAX_HASHED_ON_LOOP) {
        arena_fail(arena, STATUS_TOO_LARGE);
        return *value;
    }
    if (is_number) {
        memcpy(&bits, &value->integer, sizeof bits);
    }
    store_le64(bytes, bits);
    return value_string(pseudonym_of(arena, SLICE(""),
                                     is_number || value->kind == VALUE_BOOL
                                         ? slice_of(bytes, is_number ? sizeof bytes : 1)
                                         : value_text(arena, value)));
}

static void delete_or_hash(struct pass *pass, const struct action *action, struct key_values *list)
{
    uint32_t kept = 0;

    VECTOR_FOR_EACH (pair, *list) {
        bool meant = slice_is(pair->key, action->key) ||
                     (action->compiled != NULL &&
                      regex_matches(action->compiled, pair->key, &pass->matcher));

        pass->count += meant;
        pass->concealed |= meant;
        if (meant && action->action == DELETE) {
            text_set_add(&pass->deleted, pair->key);
            continue;
        }
        pair->value = meant ? hashed(pass, &pair->value) : pair->value;
        list->at[kept++] = *pair;
    }
    list->len = kept;
}

static void extract(struct pass *pass, const struct action *action, struct key_values *list)
{
    const struct value *value = key_values_find(list, slice_from_string(action->key));
    struct slice text = value_as_string(value);

    if (value == NULL || value->kind != VALUE_STRING ||
        !regex_matches(action->compiled, text, &pass->matcher)) {
        return;
    }
    for (uint32_t i = 0; i < regex_name_count(action->compiled); i++) {
        key_values_set(pass->arena, list, slice_from_string(regex_name(action->compiled, i)),
                       value_string(regex_capture(action->compiled, i, text, &pass->matcher)));
        pass->count++;
    }
}

/* A value that cannot be converted stays. */
static void convert(struct pass *pass, const struct action *action, struct key_values *list)
{
    const struct value *found = key_values_find(list, slice_from_string(action->key));
    struct value value = {.kind = VALUE_DOUBLE};

    if (found == NULL) {
        return;
    }
    struct slice text = found->kind == VALUE_BOOL && action->converted_type != TO_STRING
                            ? (found->boolean ? SLICE("1") : SLICE("0"))
                            : value_text(pass->arena, found);
    if (action->converted_type == TO_STRING) {
        value = value_string(text);
    } else if (action->converted_type == TO_INT && slice_to_i64(text, &value.integer)) {
        value.kind = VALUE_INT;
    } else if (!scalar_to_double(arena_string(pass->arena, text), &value.real) ||
               (action->converted_type == TO_INT &&
                (found->kind == VALUE_STRING || fabs(value.real) > 9e18))) {
        return;
    } else if (action->converted_type == TO_INT) {
        value = value_int((int64_t)value.real);
    }
    key_values_set(pass->arena, list, slice_from_string(action->key), value);
    pass->count++;
}

static enum status process(struct component *self, const struct request *request,
                           struct profiles *profiles, struct changes *changes, struct error *err)
{
    static void (*const handlers[])(struct pass *, const struct action *, struct key_values *) = {
        [INSERT] = set,          [UPDATE] = set,      [UPSERT] = set,     [DELETE] = delete_or_hash,
        [HASH] = delete_or_hash, [EXTRACT] = extract, [CONVERT] = convert};
    const struct settings *settings = self->settings;
    struct pass pass = {.request = request, .arena = profiles->arena};
    SCRATCH_ARENA(scratch, profiles->arena);

    matcher_init(&pass.matcher, &scratch);
    if (request->is_on_loop) {
        matcher_make_brief(&pass.matcher);
    }
    VECTOR_FOR_EACH (resource, profiles->resources) {
        pass.deleted = (struct text_set){.arena = &scratch};
        BLOCKS_FOR_EACH (struct action, action, settings->attributes) {
            handlers[action->action](&pass, action, &resource->attributes);
        }
        prune_entity_refs(profiles->arena, resource, &pass.deleted);
    }
    changes_add(changes, &edited, pass.count);
    if (pass.concealed) {
        changes_add(changes, &payloads_dropped, prune_payloads(profiles));
    }
    return profiles_end_pass(profiles, &scratch, err) == STATUS_OK
               ? matcher_check(&pass.matcher, err)
               : err->status;
}

static const struct processor_ops ops = {.process = process, .is_brief = true};

const struct component_type resource_processor = {
    .kind = KIND_PROCESSOR,
    .name = "resource",
    .help = "Edits resource attributes. A request in which one is deleted or hashed also loses its "
            "original payloads.",
    .schema = &schema,
    .signals = SIGNALS_ALL,
    .processor = &ops,
};
