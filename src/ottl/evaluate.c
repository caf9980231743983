#include "ottl/attribute.h"
#include "ottl/functions.h"
#include "ottl/patterns.h"
#include "ottl/values.h"
#include "transform/prune.h"

enum { COMPILING_AS_MEMBERS = 32 };

static enum status check_choice(const char *const *choices, struct slice text, struct error *err)
{
    for (const char *const *choice = choices; *choice != NULL; choice++) {
        if (slice_is(text, *choice)) {
            return STATUS_OK;
        }
    }
    SCOPED_BUFFER(all, ERROR_MESSAGE_SIZE, NULL);
    for (const char *const *choice = choices; *choice != NULL; choice++) {
        buffer_printf(&all, "%s\"%s\"", choice != choices ? " or " : "", *choice);
    }
    error_format(err, STATUS_INVALID, "expected %s", buffer_string(&all));
    return STATUS_INVALID;
}

enum status ottl_check_argument(const struct ottl_parameter *parameter,
                                const struct value *argument, struct error *err)
{
    if (parameter->kind != VALUE_EMPTY && argument->kind != parameter->kind) {
        return error_set(err, STATUS_INVALID, "expected %s, not %s",
                         ottl_kind_name(parameter->kind), ottl_kind_name(argument->kind));
    }
    return parameter->choices != NULL ? check_choice(parameter->choices, argument->string, err)
                                      : STATUS_OK;
}

/* As ottl_evaluate(), without a call for the two most common kinds of operand. */
ALWAYS_INLINE bool evaluate(struct ottl_pass *pass, const struct ottl_node *node,
                            struct value *result)
{
    if (node->kind == OTTL_LITERAL) {
        *result = node->value;
        return true;
    }
    if (node->key.len > 0) {
        *result = ottl_attribute_get(pass, node);
        if (!node->is_borrowed) {
            ottl_count_value(pass, result);
        }
        return true;
    }
    return ottl_evaluate(pass, node, result);
}

/* Checks an argument that was not known at load, and makes it a pattern or a map to edit. */
static bool accept_argument(struct ottl_call *call, const struct ottl_node *node, uint32_t at)
{
    const struct ottl_parameter *parameter = &node->function->parameters[at];
    struct ottl_pass *pass = call->pass;
    struct value *value = &call->arguments[at];
    enum status status = ottl_check_argument(parameter, value, &pass->error);

    if (status == STATUS_OK && parameter->type == PARAMETER_PATTERN) {
        ottl_count_visits(pass, value->string.len + COMPILING_AS_MEMBERS, VISIT_WHOLE);
        status = ottl_compile_pattern(parameter, value->string, &pass->scratch, &call->pattern,
                                      &pass->error);
    }
    if (status != STATUS_OK) {
        error_prefix(&pass->error, "\"%s\" of %s", parameter->name, node->function->name);
        return false;
    }
    if (parameter->type == PARAMETER_EDITED_MAP) {
        value->map = ottl_copy_map(pass, value->map);
        call->map = &value->map;
        call->map_depth = node->children.at[at]->indexes.len;
    }
    return true;
}

ALWAYS_INLINE bool evaluate_argument(struct ottl_call *call, const struct ottl_node *node,
                                     uint32_t at)
{
    const struct ottl_parameter *parameter = &node->function->parameters[at];
    const struct ottl_node *argument = node->children.at[at];
    struct value *value = &call->arguments[at];

    if (parameter->type == PARAMETER_EDITED_MAP &&
        (call->map = ottl_path_own_map(call->pass, argument)) != NULL) {
        *value = value_map(*call->map);
        ottl_count_value(call->pass, value);
        return true;
    }
    if (!evaluate(call->pass, argument, value)) {
        return false;
    }
    bool is_plain = parameter->type == PARAMETER_VALUE || parameter->type == PARAMETER_EDITED;

    return (is_plain && (parameter->kind == VALUE_EMPTY || parameter->kind == value->kind)) ||
           accept_argument(call, node, at);
}

/* It sets the call up field by field, since zeroing all of it costs more than most functions. */
ALWAYS_INLINE bool run_call(struct ottl_pass *pass, const struct ottl_node *node,
                            struct ottl_call *call)
{
    call->pass = pass;
    call->pattern = node->pattern;
    call->memo_id = node->memo_id;
    call->function = node->passed_function;
    call->map = NULL;
    call->map_depth = 0;
    call->result = (struct value){0};
    call->unchanged = false;
    memcpy(call->arguments, node->literals, sizeof call->arguments);
    for (unsigned left = node->computed; left != 0; left &= left - 1) {
        if (!evaluate_argument(call, node, (uint32_t)__builtin_ctz(left))) {
            return false;
        }
    }
    return node->function->run(call);
}

static bool evaluate_converter(struct ottl_pass *pass, const struct ottl_node *node,
                               struct value *result)
{
    struct ottl_call call;

    if (!run_call(pass, node, &call)) {
        return false;
    }
    *result = call.result;
    return node->indexes.len == 0 || ottl_apply_indexes(pass, node, result);
}

static bool evaluate_list(struct ottl_pass *pass, const struct ottl_node *node,
                          struct value *result)
{
    uint32_t len = node->children.len;
    struct value *elements = ARENA_ARRAY(pass->profiles->arena, struct value, len);

    if (elements == NULL) {
        return ottl_fail(pass, "memory is short");
    }
    for (uint32_t i = 0; i < len; i++) {
        if (!evaluate(pass, node->children.at[i], &elements[i])) {
            return false;
        }
    }
    *result =
        (struct value){.kind = VALUE_ARRAY, .array = {.at = elements, .len = len, .cap = len}};
    return true;
}

static bool evaluate_map(struct ottl_pass *pass, const struct ottl_node *node, struct value *result)
{
    struct ottl_map_builder builder = ottl_begin_map(pass);

    for (uint32_t i = 0; i < node->children.len; i += 2) {
        struct value member;

        if (!ottl_evaluate(pass, node->children.at[i + 1], &member)) {
            return false;
        }
        ottl_map_put(&builder, node->children.at[i]->value.string, member);
    }
    *result = value_map(builder.map);
    return true;
}

static bool evaluate_comparison(struct ottl_pass *pass, const struct ottl_node *node,
                                struct value *result)
{
    const struct ottl_node *second = node->children.at[1];
    struct value left, right;

    if (!evaluate(pass, node->children.at[0], &left) || !evaluate(pass, second, &right)) {
        return false;
    }
    *result = value_bool(ottl_compare(pass, &left, second->sign, &right));
    return true;
}

static bool evaluate_arithmetic(struct ottl_pass *pass, const struct ottl_node *node,
                                struct value *result)
{
    if (!evaluate(pass, node->children.at[0], result)) {
        return false;
    }
    for (uint32_t i = 1; i < node->children.len; i++) {
        const struct ottl_node *operand = node->children.at[i];
        struct value right;

        if (!evaluate(pass, operand, &right) ||
            !ottl_calculate(pass, result, operand->sign.data[0], &right)) {
            return false;
        }
    }
    return true;
}

ALWAYS_INLINE bool evaluate_truth(struct ottl_pass *pass, const struct ottl_node *node,
                                  struct value *result)
{
    return ottl_evaluate(pass, node, result) &&
           (result->kind == VALUE_BOOL ||
            ottl_fail(pass, "a condition must be a boolean, not %s", ottl_kind_name(result->kind)));
}

static bool evaluate_logic(struct ottl_pass *pass, const struct ottl_node *node,
                           struct value *result)
{
    uint32_t at = 0;

    do {
        if (!evaluate_truth(pass, node->children.at[at], result)) {
            return false;
        }
    } while (++at < node->children.len && result->boolean == (node->kind == OTTL_AND));
    result->boolean ^= node->kind == OTTL_NOT;
    return true;
}

static bool evaluate_literal(struct ottl_pass *pass, const struct ottl_node *node,
                             struct value *result)
{
    (void)pass;
    *result = node->value;
    return true;
}

bool ottl_evaluate(struct ottl_pass *pass, const struct ottl_node *node, struct value *result)
{
    static bool (*const evaluators[])(struct ottl_pass *, const struct ottl_node *,
                                      struct value *) = {
        [OTTL_LITERAL] = evaluate_literal,
        [OTTL_PATH] = ottl_path_get,
        [OTTL_CALL] = evaluate_converter,
        [OTTL_LIST] = evaluate_list,
        [OTTL_MAP] = evaluate_map,
        [OTTL_ARITHMETIC] = evaluate_arithmetic,
        [OTTL_COMPARISON] = evaluate_comparison,
        [OTTL_AND] = evaluate_logic,
        [OTTL_OR] = evaluate_logic,
        [OTTL_NOT] = evaluate_logic,
    };

    return evaluators[node->kind](pass, node, result);
}

static void note_missing(struct text_set *missing, const struct text_set *present,
                         struct slices keys)
{
    VECTOR_FOR_EACH (key, keys) {
        if (text_set_find(present, *key) == INDEX_NONE) {
            text_set_add(missing, *key);
        }
    }
}

/* An entity must not name an attribute that its resource has lost. */
static void update_entities(struct ottl_pass *pass)
{
    struct text_set present = {.arena = &pass->scratch};
    struct text_set missing = {.arena = &pass->scratch};
    uint64_t keys = 0;

    VECTOR_FOR_EACH (pair, pass->resource->attributes) {
        text_set_add(&present, pair->key);
    }
    VECTOR_FOR_EACH (entity, pass->resource->entity_refs) {
        keys += 1 + entity->id_keys.len + entity->description_keys.len;
        note_missing(&missing, &present, entity->id_keys);
        note_missing(&missing, &present, entity->description_keys);
    }
    ottl_count_visits(pass, keys, VISIT_WHOLE);
    prune_entity_refs(pass->profiles->arena, pass->resource, &missing);
}

ALWAYS_INLINE bool store(struct ottl_pass *pass, const struct ottl_node *target,
                         const struct value *value)
{
    if (value->kind >= VALUE_ARRAY && target->field->kind == VALUE_MAP &&
        !ottl_check_storable(pass, value, target->indexes.len)) {
        return false;
    }
    if (target->key.len == 0) {
        return ottl_path_set(pass, target, *value);
    }
    ottl_attribute_set(pass, target, value);
    return true;
}

ALWAYS_INLINE void note_edit(struct ottl_pass *pass, const struct ottl *compiled)
{
    const struct ottl_node *target = compiled->editor->children.at[0];

    if (target->field->source != SOURCE_CACHE) {
        pass->edits++;
        pass->concealed |= compiled->editor->function->conceals;
    }
    /* A hash in the cache counts too, since a later statement will store it. */
    pass->concealed |= compiled->calls_hash;
    if (target->key.len > 0 || target->field->source != SOURCE_KEY_VALUES) {
        return;
    }
    ottl_path_drop_empty_key(pass, target);
    if (target->field->context == OTTL_RESOURCE && target->indexes.len == 0 &&
        pass->resource->entity_refs.len > 0) {
        update_entities(pass);
    }
}

ALWAYS_INLINE bool run_editor(struct ottl_pass *pass, const struct ottl *compiled)
{
    const struct ottl_node *editor = compiled->editor;
    const struct ottl_node *target = editor->children.at[0];
    struct ottl_call call;

    call.map = NULL;
    call.unchanged = false;
    if (editor->function->run == NULL ? !evaluate(pass, editor->children.at[1], &call.result)
                                      : !run_call(pass, editor, &call)) {
        return false;
    }
    if (call.unchanged) {
        return true;
    }
    if (call.map == NULL ? !store(pass, target, &call.result)
                         : call.map != ottl_path_own_map(pass, target) &&
                               !ottl_path_set(pass, target, value_map(*call.map))) {
        return false;
    }
    note_edit(pass, compiled);
    return true;
}

static enum ottl_result blame(const struct ottl *compiled, struct ottl_pass *pass)
{
    error_prefix(&pass->error, "in `%s`", compiled->text);
    return OTTL_ERROR;
}

enum ottl_result ottl_run(const struct ottl *compiled, struct ottl_pass *pass)
{
    struct value holds;

    ottl_count_visits(pass, 1, VISIT_WHOLE);
    if (UNLIKELY(pass->visits_left < 0)) {
        return OTTL_FALSE;
    }
    if (compiled->condition != NULL) {
        if (!evaluate_truth(pass, compiled->condition, &holds)) {
            return blame(compiled, pass);
        }
        if (!holds.boolean) {
            return OTTL_FALSE;
        }
    }
    return compiled->editor == NULL || run_editor(pass, compiled) ? OTTL_TRUE
                                                                  : blame(compiled, pass);
}

void ottl_pass_begin(struct ottl_pass *pass, struct profiles *profiles, struct key_values metadata,
                     struct slice client_address)
{
    *pass = (struct ottl_pass){.profiles = profiles,
                               .metadata = metadata,
                               .client_address = client_address,
                               .visits_left = OTTL_MAX_VISITS,
                               .free_members = OTTL_USUAL_MEMBERS};
    arena_init(&pass->scratch, profiles->arena->limit, profiles->arena->meter);
    matcher_init(&pass->matcher, &pass->scratch);
}

void ottl_pass_make_brief(struct ottl_pass *pass)
{
    pass->visits_left = OTTL_BRIEF_VISITS;
    pass->free_members = 0;
    matcher_make_brief(&pass->matcher);
}

enum status ottl_pass_end(struct ottl_pass *pass, bool failed, struct error *err)
{
    if (profiles_end_pass(pass->profiles, &pass->scratch, err) != STATUS_OK) {
        return err->status;
    }
    if (pass->visits_left < 0) {
        return error_set(err, STATUS_TOO_LARGE,
                         "OTTL would read large values too often; use the "
                         "context `resource` for statements on the resource");
    }
    if (matcher_check(&pass->matcher, err) != STATUS_OK) {
        return err->status;
    }
    if (failed) {
        *err = pass->error;
    }
    return failed ? err->status : STATUS_OK;
}
