#include <stdarg.h>
#include <stdio.h>

#include "config/suggest.h"
#include "ottl/compiler.h"
#include "ottl/functions.h"
#include "ottl/memo.h"
#include "ottl/paths.h"
#include "ottl/patterns.h"
#include "ottl/values.h"

enum { QUOTED_NAME = 64 };

const char *const ottl_context_names[] = {"", "resource", "scope", "profile", NULL};

void ottl_reject(struct ottl_compiler *compiler, const uint8_t *at, const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    size_t column = 1;
    va_list args;

    for (const uint8_t *byte = (const uint8_t *)compiler->text; byte < at; byte++) {
        column += !is_utf8_continuation(*byte);
    }
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    error_format(compiler->err, STATUS_INVALID, "column %zu: %s", column, message);
}

static void reject_unknown(struct ottl_compiler *compiler, const uint8_t *at, const char *what,
                           const struct suggestion *suggestion)
{
    ottl_reject(compiler, at, "%s \"" SLICE_FMT "\"%s", what,
                SLICE_ARG(slice_head(suggestion->written, QUOTED_NAME)),
                suggestion_text(suggestion, compiler->arena));
}

/* The field's name without its context's prefix, if it has one. */
static const char *short_name(const struct ottl_field *field)
{
    return field->context != OTTL_NO_CONTEXT ? strchr(field->name, '.') + 1 : field->name;
}

static const struct ottl_field *find_field(const struct ottl_options *options, struct slice name,
                                           struct suggestion *suggestion)
{
    for (const struct ottl_field *field = ottl_fields; field->name != NULL; field++) {
        bool is_own = field->context == options->context;

        if (field->source == SOURCE_FIRST_HEADERS && !options->routing) {
            continue;
        }
        if (slice_is(name, field->name) || (is_own && slice_is(name, short_name(field)))) {
            return field;
        }
        suggestion_offer(suggestion, field->name);
        suggestion_offer(suggestion, is_own ? short_name(field) : field->name);
    }
    for (const struct ottl_field *field = ottl_fields; field->name != NULL; field++) {
        if (slice_is(name, short_name(field)) && field->context != OTTL_NO_CONTEXT) {
            suggestion->best = field->name;
            break;
        }
    }
    return NULL;
}

static void note_header(struct ottl_compiler *compiler, const struct ottl_node *path)
{
    struct slice name = value_as_string(path->indexes.len > 0 ? &path->indexes.at[0]->value : NULL);

    compiler->reads_headers = true;
    if (name.len > 0) {
        (void)VECTOR_APPEND(compiler->arena, &compiler->headers,
                            arena_string(compiler->arena, name));
    }
}

bool ottl_resolve_path(struct ottl_compiler *compiler, struct ottl_node *path, struct slice name)
{
    const struct ottl_options *options = compiler->options;
    struct slice written = slice_head(name, QUOTED_NAME);

    if (slice_starts_with(name, "instrumentation_scope.")) {
        slice_strip_prefix(&name, "instrumentation_");
    }
    struct suggestion suggestion = suggestion_for(name);
    const struct ottl_field *field = find_field(options, name, &suggestion);

    if (options->resource_only &&
        (field != NULL ? field->context > OTTL_RESOURCE : suggestion.best == NULL)) {
        ottl_reject(compiler, path->source,
                    "\"" SLICE_FMT "\" is not supported: " OTTL_ONLY_RESOURCE, SLICE_ARG(written));
        return false;
    }
    if (field == NULL) {
        reject_unknown(compiler, path->source, "unknown path", &suggestion);
        return false;
    }
    if (options->context != OTTL_NO_CONTEXT && field->context > options->context) {
        ottl_reject(compiler, path->source, "the context %s cannot reach %s",
                    ottl_context_names[options->context], field->name);
        return false;
    }
    if (path->indexes.len > 0 && field->kind != VALUE_MAP && field->kind != VALUE_ARRAY) {
        ottl_reject(compiler, path->source, "%s takes no index", field->name);
        return false;
    }
    if (ottl_field_has_attributes(field) && path->indexes.len == 1) {
        path->key = value_as_string(&path->indexes.at[0]->value);
    }
    path->field = field;
    if (field->source == SOURCE_HEADERS || field->source == SOURCE_FIRST_HEADERS) {
        note_header(compiler, path);
    }
    compiler->innermost = MAX(compiler->innermost, field->context);
    return true;
}

static const struct ottl_function *find_function(const struct ottl_function *table,
                                                 struct suggestion *suggestion)
{
    for (; table->name != NULL; table++) {
        if (slice_is(suggestion->written, table->name)) {
            return table;
        }
        suggestion_offer(suggestion, table->name);
    }
    return NULL;
}

const struct ottl_function *ottl_resolve_function(struct ottl_compiler *compiler, struct slice name,
                                                  bool is_editor)
{
    struct suggestion suggestion = suggestion_for(name);
    const struct ottl_function *editor = find_function(ottl_editors, &suggestion);
    const struct ottl_function *converter = find_function(ottl_converters, &suggestion);

    if (compiler->options->routing && slice_is(name, ottl_route.name)) {
        editor = &ottl_route;
    }
    if (editor == NULL && converter == NULL) {
        reject_unknown(compiler, name.data, "unsupported function", &suggestion);
    } else if (is_editor && editor == NULL) {
        ottl_reject(compiler, name.data, "%s changes nothing; start with an editor, such as set",
                    converter->name);
    } else if (!is_editor && converter == NULL) {
        ottl_reject(compiler, name.data, "%s is an editor, which can only start a statement",
                    editor->name);
    }
    return is_editor ? editor : converter;
}

int ottl_resolve_parameter(struct ottl_compiler *compiler, const struct ottl_node *call,
                           struct slice name, uint32_t position)
{
    const struct ottl_function *function = call->function;
    const uint8_t *source = compiler->token.text.data;
    struct suggestion suggestion = suggestion_for(name);
    int count = 0;

    for (; count < OTTL_MAX_PARAMETERS && function->parameters[count].name != NULL; count++) {
        const char *candidate = function->parameters[count].name;

        if (name.len > 0 ? !slice_is(name, candidate) : (uint32_t)count != position) {
            suggestion_offer(&suggestion, candidate);
        } else if (call->children.at[count] == NULL) {
            return count;
        } else {
            ottl_reject(compiler, source, "the argument \"%s\" is given twice", candidate);
            return -1;
        }
    }
    if (name.len > 0) {
        reject_unknown(compiler, source, "unknown argument", &suggestion);
    } else {
        ottl_reject(compiler, source, "too many arguments: %s takes %d", function->name, count);
    }
    return -1;
}

static enum status check_target(const struct ottl_parameter *parameter,
                                const struct ottl_node *target, struct error *err)
{
    if (target->kind != OTTL_PATH) {
        return error_set(err, STATUS_INVALID, "must be a path");
    }
    if (!ottl_field_is_writable(target->field)) {
        return error_set(err, STATUS_INVALID, "%s cannot be changed", target->field->name);
    }
    if (parameter->type == PARAMETER_EDITED_MAP && target->field->kind != VALUE_MAP) {
        return error_set(err, STATUS_INVALID, "%s is no map", target->field->name);
    }
    return STATUS_OK;
}

static enum status check_argument(struct ottl_compiler *compiler,
                                  const struct ottl_parameter *parameter,
                                  struct ottl_node *argument, struct error *err)
{
    if (ottl_parameter_is_target(parameter)) {
        return check_target(parameter, argument, err);
    }
    if (argument->kind != OTTL_LITERAL) {
        argument->is_borrowed = parameter->is_borrowed;
        return parameter->is_literal ? error_set(err, STATUS_INVALID, "must be a literal")
                                     : STATUS_OK;
    }
    if (ottl_check_argument(parameter, &argument->value, err) != STATUS_OK) {
        return err->status;
    }
    if (parameter->type == PARAMETER_PATTERN) {
        return ottl_compile_pattern(parameter, argument->value.string, compiler->arena,
                                    &argument->pattern, err);
    }
    return STATUS_OK;
}

/* Works out once what is the same each time that the call runs. */
static bool bind_literals(struct ottl_compiler *compiler, struct ottl_node *call)
{
    struct value *literals = ARENA_ZEROED(compiler->arena, struct value, OTTL_MAX_PARAMETERS);

    for (uint32_t i = 0; literals != NULL && i < call->children.len; i++) {
        const struct ottl_node *argument = call->children.at[i];

        if (argument == NULL) {
            continue;
        }
        if (argument->kind != OTTL_LITERAL) {
            call->computed |= 1U << i;
        } else if (argument->function != NULL) {
            call->passed_function = argument->function;
        } else {
            literals[i] = argument->value;
            call->pattern = argument->pattern != NULL ? argument->pattern : call->pattern;
        }
    }
    call->literals = literals;
    /* The first argument is the text. */
    if (call->pattern != NULL && call->computed <= 1) {
        call->memo_id = ottl_memo_new_id();
    }
    return literals != NULL;
}

bool ottl_check_call(struct ottl_compiler *compiler, struct ottl_node *call)
{
    const struct ottl_function *function = call->function;
    struct error why;

    for (uint32_t i = 0; i < OTTL_MAX_PARAMETERS && function->parameters[i].name != NULL; i++) {
        const struct ottl_parameter *parameter = &function->parameters[i];
        struct ottl_node *argument = call->children.at[i];

        if (argument == NULL && !parameter->is_optional) {
            ottl_reject(compiler, call->source, "%s lacks its argument \"%s\"", function->name,
                        parameter->name);
            return false;
        }
        if (argument != NULL && check_argument(compiler, parameter, argument, &why) != STATUS_OK) {
            ottl_reject(compiler, argument->source, "\"%s\" of %s: %s", parameter->name,
                        function->name, why.message);
            return false;
        }
        call->children.len++;
    }
    const char *problem = function->check != NULL ? function->check(call->children.at) : NULL;

    if (problem != NULL) {
        ottl_reject(compiler, call->source, "%s: %s", function->name, problem);
    }
    return problem == NULL && bind_literals(compiler, call);
}
