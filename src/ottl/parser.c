/* Parses OTTL by recursive descent. A chain of operators becomes one node, so that only brackets
 * make the tree deep. */
#include "base/utf8.h"
#include "ottl/compiler.h"
#include "ottl/functions.h"

enum { QUOTED_TOKEN = 40, QUOTED_TEXT = 200 };

typedef struct ottl_node *parse_rule(struct ottl_compiler *compiler);

static parse_rule parse_or, parse_value;

static void advance(struct ottl_compiler *compiler)
{
    struct slice text = compiler->token.text;

    compiler->token = ottl_next_token((const char *)text.data + text.len, compiler->arena);
}

static bool next_is(const struct ottl_compiler *compiler, const char *text)
{
    return slice_is(compiler->token.text, text);
}

static bool next_is_one_of(const struct ottl_compiler *compiler, const char *const *texts)
{
    while (*texts != NULL && !next_is(compiler, *texts)) {
        texts++;
    }
    return *texts != NULL;
}

static bool second_is(const struct ottl_compiler *compiler, const char *text)
{
    struct ottl_compiler ahead = *compiler;

    advance(&ahead);
    return next_is(&ahead, text);
}

static bool take(struct ottl_compiler *compiler, const char *text)
{
    bool found = next_is(compiler, text);

    if (found) {
        advance(compiler);
    }
    return found;
}

static void *unexpected(struct ottl_compiler *compiler, const char *wanted)
{
    struct slice text = utf8_head(compiler->token.text, QUOTED_TOKEN);

    if (compiler->token.kind == TOKEN_BAD) {
        ottl_reject(compiler, text.data, "%s", compiler->token.problem);
    } else if (compiler->token.kind == TOKEN_END) {
        ottl_reject(compiler, compiler->token.text.data, "expected %s, but the text ends", wanted);
    } else {
        ottl_reject(compiler, text.data, "expected %s, not " SLICE_FMT "%s", wanted,
                    SLICE_ARG(text), next_is(compiler, "=") ? "; did you mean \"==\"?" : "");
    }
    return NULL;
}

static bool expect(struct ottl_compiler *compiler, const char *symbol, const char *wanted)
{
    return take(compiler, symbol) || unexpected(compiler, wanted) != NULL;
}

static struct ottl_node *new_node(struct ottl_compiler *compiler, enum ottl_node_kind kind)
{
    struct ottl_node node = {.kind = kind, .source = compiler->token.text.data};

    return arena_duplicate(compiler->arena, &node, sizeof node);
}

static bool add(struct ottl_compiler *compiler, struct ottl_nodes *nodes, struct ottl_node *node)
{
    return node != NULL && VECTOR_APPEND(compiler->arena, nodes, node);
}

/* Every circle in the grammar passes through here. */
static struct ottl_node *nested(struct ottl_compiler *compiler, parse_rule *rule)
{
    if (compiler->depth == OTTL_MAX_DEPTH) {
        ottl_reject(compiler, compiler->token.text.data, "brackets may nest %d deep",
                    OTTL_MAX_DEPTH);
        return NULL;
    }
    compiler->depth++;
    struct ottl_node *node = rule(compiler);
    compiler->depth--;
    return node;
}

static struct ottl_node *parse_indexes(struct ottl_compiler *compiler, struct ottl_node *node)
{
    while (node != NULL && take(compiler, "[")) {
        if (node->indexes.len == OTTL_MAX_DEPTH) {
            ottl_reject(compiler, node->source, "a value may have %d indexes", OTTL_MAX_DEPTH);
            return NULL;
        }
        if (!add(compiler, &node->indexes, nested(compiler, parse_value)) ||
            !expect(compiler, "]", "\"]\"")) {
            return NULL;
        }
    }
    return node;
}

static struct ottl_node *parse_path(struct ottl_compiler *compiler)
{
    struct ottl_node *path = new_node(compiler, OTTL_PATH);
    const uint8_t *end;

    do {
        if (compiler->token.kind != TOKEN_WORD) {
            return unexpected(compiler, "the name of a field");
        }
        end = compiler->token.text.data + compiler->token.text.len;
        advance(compiler);
    } while (take(compiler, "."));

    return parse_indexes(compiler, path) != NULL &&
                   ottl_resolve_path(compiler, path,
                                     slice_of(path->source, (size_t)(end - path->source)))
               ? path
               : NULL;
}

static struct ottl_node *parse_function_name(struct ottl_compiler *compiler)
{
    struct ottl_node *node = new_node(compiler, OTTL_LITERAL);

    if (node == NULL || compiler->token.kind != TOKEN_WORD) {
        return unexpected(compiler, "the name of a converter, such as SHA256");
    }
    node->function = ottl_resolve_function(compiler, compiler->token.text, false);
    advance(compiler);
    return node->function != NULL ? node : NULL;
}

static bool parse_argument(struct ottl_compiler *compiler, struct ottl_node *call,
                           uint32_t position)
{
    bool is_named = compiler->token.kind == TOKEN_WORD && second_is(compiler, "=");
    int at = ottl_resolve_parameter(compiler, call, is_named ? compiler->token.text : SLICE(""),
                                    position);

    if (at < 0) {
        return false;
    }
    if (is_named) {
        advance(compiler);
        advance(compiler);
    }
    call->children.at[at] = call->function->parameters[at].type == PARAMETER_FUNCTION
                                ? parse_function_name(compiler)
                                : nested(compiler, parse_value);
    return call->children.at[at] != NULL;
}

static struct ottl_node *parse_call(struct ottl_compiler *compiler, bool is_editor)
{
    struct ottl_node *call = new_node(compiler, OTTL_CALL);

    if (call == NULL || compiler->token.kind != TOKEN_WORD || !second_is(compiler, "(")) {
        return unexpected(compiler, "an editor, such as set(...)");
    }
    call->function = ottl_resolve_function(compiler, compiler->token.text, is_editor);
    call->children.at = ARENA_ZEROED(compiler->arena, struct ottl_node *, OTTL_MAX_PARAMETERS);
    if (call->function == NULL || call->children.at == NULL) {
        return NULL;
    }
    advance(compiler);
    advance(compiler);
    for (uint32_t i = 0; !take(compiler, ")"); i++) {
        if ((i > 0 && !expect(compiler, ",", "\",\" or \")\"")) ||
            !parse_argument(compiler, call, i)) {
            return NULL;
        }
    }
    return ottl_check_call(compiler, call) ? call : NULL;
}

/* A list of literals, such as the keys of keep_keys(), is built once. */
static struct ottl_node *fold_list(struct ottl_compiler *compiler, struct ottl_node *list)
{
    struct value folded = {.kind = VALUE_ARRAY};

    VECTOR_FOR_EACH (element, list->children) {
        if ((*element)->kind != OTTL_LITERAL ||
            !VECTOR_APPEND(compiler->arena, &folded.array, (*element)->value)) {
            return list;
        }
    }
    *list = (struct ottl_node){.kind = OTTL_LITERAL, .source = list->source, .value = folded};
    return list;
}

static struct ottl_node *parse_list(struct ottl_compiler *compiler)
{
    struct ottl_node *list = new_node(compiler, OTTL_LIST);

    advance(compiler);
    while (list != NULL && !take(compiler, "]")) {
        if ((list->children.len > 0 && !expect(compiler, ",", "\",\" or \"]\"")) ||
            !add(compiler, &list->children, nested(compiler, parse_value))) {
            return NULL;
        }
    }
    return list != NULL ? fold_list(compiler, list) : NULL;
}

/* A converter of literals, such as Duration("1s"), runs once, and so fails at load if it must. */
static struct ottl_node *fold_call(struct ottl_compiler *compiler, struct ottl_node *call)
{
    struct profiles nothing = {.arena = compiler->arena};
    struct ottl_pass pass;
    struct value result;

    VECTOR_FOR_EACH (argument, call->children) {
        if (*argument != NULL && (*argument)->kind != OTTL_LITERAL) {
            return call;
        }
    }
    ottl_pass_begin(&pass, &nothing, (struct key_values){0}, SLICE(""));
    bool valid = ottl_evaluate(&pass, call, &result);

    if (ottl_pass_end(&pass, !valid, &pass.error) != STATUS_OK) {
        ottl_reject(compiler, call->source, "%s", pass.error.message);
        return NULL;
    }
    *call = (struct ottl_node){.kind = OTTL_LITERAL, .source = call->source, .value = result};
    return call;
}

static struct ottl_node *parse_converter(struct ottl_compiler *compiler)
{
    struct ottl_node *call = parse_indexes(compiler, parse_call(compiler, false));

    return call != NULL && call->indexes.len == 0 ? fold_call(compiler, call) : call;
}

static struct ottl_node *parse_literal(struct ottl_compiler *compiler)
{
    struct ottl_node *node = new_node(compiler, OTTL_LITERAL);

    if (node != NULL) {
        node->value = compiler->token.value;
    }
    advance(compiler);
    return node;
}

static struct ottl_node *parse_map(struct ottl_compiler *compiler)
{
    struct ottl_node *map = new_node(compiler, OTTL_MAP);

    advance(compiler);
    while (map != NULL && !take(compiler, "}")) {
        if (compiler->token.value.kind != VALUE_STRING) {
            return unexpected(compiler, "a key in quotes or \"}\"");
        }
        if (!add(compiler, &map->children, parse_literal(compiler)) ||
            !expect(compiler, ":", "\":\"") ||
            !add(compiler, &map->children, nested(compiler, parse_value))) {
            return NULL;
        }
        take(compiler, ",");
    }
    return map;
}

static struct ottl_node *parse_atom(struct ottl_compiler *compiler)
{
    if (compiler->token.kind == TOKEN_LITERAL) {
        return parse_literal(compiler);
    }
    if (compiler->token.kind == TOKEN_WORD) {
        return second_is(compiler, "(") ? parse_converter(compiler) : parse_path(compiler);
    }
    if (next_is(compiler, "[")) {
        return parse_list(compiler);
    }
    if (next_is(compiler, "{")) {
        return parse_map(compiler);
    }
    if (!expect(compiler, "(", "a value")) {
        return NULL;
    }
    struct ottl_node *inner = nested(compiler, parse_or);
    return inner != NULL && expect(compiler, ")", "\")\"") ? inner : NULL;
}

/* -x is 0 - x, unless x is a number. */
static struct ottl_node *parse_signed(struct ottl_compiler *compiler)
{
    if (take(compiler, "+") || !take(compiler, "-")) {
        return parse_atom(compiler);
    }
    struct ottl_node *difference = new_node(compiler, OTTL_ARITHMETIC);
    struct ottl_node *zero = new_node(compiler, OTTL_LITERAL);
    struct ottl_node *atom = parse_atom(compiler);

    if (difference == NULL || zero == NULL || atom == NULL) {
        return NULL;
    }
    if (atom->value.kind == VALUE_INT) {
        atom->value.integer = -atom->value.integer;
        return atom;
    }
    zero->value = value_int(0);
    atom->sign = SLICE("-");
    return add(compiler, &difference->children, zero) && add(compiler, &difference->children, atom)
               ? difference
               : NULL;
}

/* One `operand`, or several with any of `signs` between them. */
static struct ottl_node *parse_chain(struct ottl_compiler *compiler, enum ottl_node_kind kind,
                                     parse_rule *operand, const char *const *signs)
{
    struct ottl_node *first = operand(compiler);

    if (first == NULL || !next_is_one_of(compiler, signs)) {
        return first;
    }
    struct ottl_node *chain = new_node(compiler, kind);

    if (chain == NULL || !add(compiler, &chain->children, first)) {
        return NULL;
    }
    chain->source = first->source;
    do {
        struct slice sign = compiler->token.text;

        advance(compiler);
        if (!add(compiler, &chain->children, operand(compiler))) {
            return NULL;
        }
        chain->children.at[chain->children.len - 1]->sign = sign;
    } while (kind != OTTL_COMPARISON && next_is_one_of(compiler, signs));
    return chain;
}

#define SIGNS(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct ottl_node *parse_product(struct ottl_compiler *compiler)
{
    return parse_chain(compiler, OTTL_ARITHMETIC, parse_signed, SIGNS("*", "/"));
}

static struct ottl_node *parse_value(struct ottl_compiler *compiler)
{
    return parse_chain(compiler, OTTL_ARITHMETIC, parse_product, SIGNS("+", "-"));
}

static struct ottl_node *parse_term(struct ottl_compiler *compiler)
{
    struct ottl_node *negation = take(compiler, "not") ? new_node(compiler, OTTL_NOT) : NULL;
    struct ottl_node *term = parse_chain(compiler, OTTL_COMPARISON, parse_value,
                                         SIGNS("==", "!=", "<", "<=", ">", ">="));

    if (term != NULL && term->kind == OTTL_COMPARISON) {
        term->children.at[0]->is_borrowed = term->children.at[1]->kind == OTTL_LITERAL;
    }
    if (negation == NULL) {
        return term;
    }
    return add(compiler, &negation->children, term) ? negation : NULL;
}

static struct ottl_node *parse_and(struct ottl_compiler *compiler)
{
    return parse_chain(compiler, OTTL_AND, parse_term, SIGNS("and"));
}

static struct ottl_node *parse_or(struct ottl_compiler *compiler)
{
    return parse_chain(compiler, OTTL_OR, parse_and, SIGNS("or"));
}

/* A bracket may open a value or a condition, so the two are told apart after parsing. */
static bool check_condition(struct ottl_compiler *compiler, const struct ottl_node *node)
{
    if (node->kind == OTTL_AND || node->kind == OTTL_OR || node->kind == OTTL_NOT) {
        VECTOR_FOR_EACH (child, node->children) {
            if (!check_condition(compiler, *child)) {
                return false;
            }
        }
        return true;
    }
    if (node->kind == OTTL_COMPARISON || node->kind == OTTL_CALL ||
        node->value.kind == VALUE_BOOL) {
        return true;
    }
    ottl_reject(compiler, node->source, "a value is no condition; compare it, as with != nil");
    return false;
}

static bool expect_end(struct ottl_compiler *compiler, const char *wanted)
{
    return compiler->token.kind == TOKEN_END || unexpected(compiler, wanted) != NULL;
}

static bool calls_hash(const struct ottl_node *node)
{
    VECTOR_FOR_EACH (child, node->children) {
        if (*child != NULL &&
            (((*child)->kind == OTTL_CALL && (*child)->function->conceals) || calls_hash(*child))) {
            return true;
        }
    }
    return false;
}

static bool parse_whole(struct ottl_compiler *compiler, struct ottl *compiled)
{
    if (compiler->options->is_statement) {
        compiled->editor = parse_call(compiler, true);
        if (compiled->editor == NULL) {
            return false;
        }
        compiled->calls_hash = calls_hash(compiled->editor);
        if (!take(compiler, "where")) {
            return expect_end(compiler, "\"where\" or the end");
        }
    }
    compiled->condition = parse_or(compiler);
    return compiled->condition != NULL && expect_end(compiler, "an operator or the end") &&
           check_condition(compiler, compiled->condition);
}

enum status ottl_compile(const char *text, const struct ottl_options *options, struct arena *arena,
                         struct ottl *compiled, struct error *err)
{
    struct slice source = slice_from_string(text);

    if (source.len > OTTL_MAX_SIZE) {
        return error_set(err, STATUS_INVALID, "a statement or condition may have %d bytes",
                         OTTL_MAX_SIZE);
    }
    struct ottl_compiler compiler = {.text = arena_string(arena, source),
                                     .options = options,
                                     .arena = arena,
                                     .innermost = MAX(options->context, OTTL_RESOURCE),
                                     .err = err};
    struct slice head = utf8_head(slice_trim(source), QUOTED_TEXT);

    *compiled = (struct ottl){.text = arena_format(arena, SLICE_FMT "%s", SLICE_ARG(head),
                                                   head.len < slice_trim(source).len ? "..." : "")};
    compiler.token = ottl_next_token(compiler.text, arena);
    bool parsed = parse_whole(&compiler, compiled);

    compiled->context = compiler.innermost;
    compiled->reads_headers = compiler.reads_headers;
    compiled->headers = compiler.headers;
    if (arena_check(arena, err) != STATUS_OK) {
        return err->status;
    }
    return parsed ? STATUS_OK : error_prefix(err, "in `%s`", compiled->text);
}
