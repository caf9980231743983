#include "ottl/patterns.h"

#include <ctype.h>

#include "base/utf8.h"
#include "ottl/memo.h"
#include "ottl/values.h"

/* A glob has `*`, `?`, `[a-z]`, `[!a-z]` and `{one,other}`, and a backslash escapes. */
static const char *glob_as_regex(const char *glob, struct arena *arena)
{
    char *regex = arena_alloc_array(arena, strlen(glob) + 1, strlen("(?:"));
    char *out = regex;
    bool in_class = false;
    unsigned braces = 0;

    if (regex == NULL) {
        return "";
    }
    for (const char *at = glob; *at != '\0'; at++) {
        const char *special = NULL;

        if (*at == '\\' && at[1] != '\0') {
            at++;
        } else if (in_class) {
            in_class = *at != ']';
            special = *at == ']' ? "]" : *at == '-' ? "-" : NULL;
        } else if (*at == '[') {
            in_class = true;
            special = at[1] == '!' ? "[^" : "[";
            at += at[1] == '!';
        } else if (*at == '*' || *at == '?') {
            special = *at == '*' ? ".*" : ".";
        } else if (*at == '{') {
            braces++;
            special = "(?:";
        } else if (braces > 0 && (*at == ',' || *at == '}')) {
            braces -= *at == '}';
            special = *at == '}' ? ")" : "|";
        }
        out = stpcpy(out, special != NULL ? special : ispunct((uint8_t)*at) ? "\\" : "");
        if (special == NULL) {
            *out++ = *at;
        }
    }
    *out = '\0';
    return regex;
}

enum status ottl_compile_pattern(const struct ottl_parameter *parameter, struct slice text,
                                 struct arena *arena, const struct regex **pattern,
                                 struct error *err)
{
    const char *string = arena_string(arena, text);

    if (strlen(string) < text.len) {
        return error_set(err, STATUS_INVALID, "a pattern must write a NUL as \\x00");
    }
    return regex_compile(parameter->is_glob ? glob_as_regex(string, arena) : string,
                         parameter->is_glob, arena, pattern, err);
}

/* A failure can look like a result, and the next request must not inherit it. */
static void remember(const struct ottl_call *call, struct slice text, bool matches,
                     struct slice replaced)
{
    const struct ottl_pass *pass = call->pass;

    if (pass->matcher.failure.status == STATUS_OK && pass->scratch.failure == STATUS_OK &&
        pass->profiles->arena->failure == STATUS_OK) {
        ottl_memo_put(call->memo_id, text, matches, replaced);
    }
}

ALWAYS_INLINE bool matches_text(const struct ottl_call *call, struct slice text)
{
    const struct ottl_memo *memo = ottl_memo_get(call->memo_id, text);

    if (memo != NULL) {
        return memo->matches;
    }
    bool matches = regex_matches(call->pattern, text, &call->pass->matcher);

    remember(call, text, matches, SLICE(""));
    return matches;
}

bool ottl_matches(const struct ottl_call *call, struct slice text)
{
    return matches_text(call, text);
}

bool ottl_filter_keys(struct ottl_call *call, bool keeps_matches)
{
    uint32_t before = call->map->len;

    KEEP_IF(pair, *call->map, matches_text(call, pair->key) == keeps_matches);
    call->unchanged = call->map->len == before;
    return true;
}

/* Takes `name` or `{name}` off the front of what follows a dollar sign. */
static bool take_group_name(struct slice *rest, struct slice *name)
{
    struct slice after = *rest;
    bool braced = slice_strip_prefix(&after, "{");
    size_t len = 0;

    while (len < after.len && (isalnum(after.data[len]) || after.data[len] == '_')) {
        len++;
    }
    if (len == 0 || !slice_take(&after, len, name) ||
        (braced && !slice_strip_prefix(&after, "}"))) {
        return false;
    }
    *rest = after;
    return true;
}

/* By Go's rules: a group that does not exist is empty, and `$1x` names the group "1x". */
static void expand(struct ottl_call *call, struct buffer *out, struct slice template,
                   struct slice text)
{
    struct slice plain, name;

    while (slice_cut(template, '$', &plain, &template)) {
        buffer_append(out, plain);
        if (slice_strip_prefix(&template, "$") || !take_group_name(&template, &name)) {
            buffer_append_byte(out, '$');
        } else {
            buffer_append(out, regex_group(call->pattern, name, text, &call->pass->matcher));
        }
    }
    buffer_append(out, plain);
}

bool ottl_apply_function(struct ottl_call *call, const struct value *format, struct value *text)
{
    struct ottl_call inner = {.pass = call->pass, .arguments = {*text}};
    struct slice before, after;

    if (!call->function->run(&inner)) {
        return false;
    }
    if (inner.result.kind != VALUE_STRING) {
        return ottl_fail(call->pass, "%s gives no string", call->function->name);
    }
    slice_cut(format->kind == VALUE_STRING ? format->string : SLICE("%s"), '%', &before, &after);
    if (!slice_strip_prefix(&after, "s") || slice_contains(after, "%")) {
        return ottl_fail(call->pass, "the format must have one %%s, and no other %%");
    }
    struct buffer out = ottl_begin_string(call->pass);

    buffer_append(&out, before);
    buffer_append(&out, inner.result.string);
    buffer_append(&out, after);
    *text = ottl_end_string(call->pass, &out);
    return true;
}

static bool expand_through_function(struct ottl_call *call, struct buffer *out,
                                    const struct value *replacement, struct slice text)
{
    struct buffer expanded = ottl_begin_string(call->pass);

    expand(call, &expanded, replacement->string, text);
    struct value result = ottl_end_string(call->pass, &expanded);
    bool valid = ottl_apply_function(call, &replacement[2], &result);

    buffer_append(out, result.string);
    return valid;
}

/* As in Go, an empty match right after another does not count. */
static bool replace_each(struct ottl_call *call, const struct value *replacement,
                         struct slice *edited)
{
    struct buffer out = ottl_begin_string(call->pass);
    struct slice text = *edited;
    struct regex_span span;
    size_t copied = 0;
    bool valid = true;
    bool matches = false;

    for (size_t from = 0; valid && from <= text.len &&
                          regex_search(call->pattern, text, from, &call->pass->matcher, &span);) {
        bool counts = !matches || span.end > copied;

        buffer_append(&out, slice_skip(slice_head(text, span.start), copied));
        if (counts && call->function != NULL) {
            valid = expand_through_function(call, &out, replacement, text);
        } else if (counts) {
            expand(call, &out, replacement->string, text);
        }
        matches = true;
        copied = span.end;
        from =
            span.end > from ? span.end : from + MAX(utf8_character_len(slice_skip(text, from)), 1);
    }
    if (matches) {
        buffer_append(&out, slice_skip(text, copied));
        *edited = ottl_end_string(call->pass, &out).string;
        call->unchanged = false;
    }
    if (valid) {
        remember(call, text, matches, matches ? *edited : SLICE(""));
    }
    return valid;
}

bool ottl_replace(struct ottl_call *call, const struct value *replacement, struct slice *text)
{
    const struct ottl_memo *memo = ottl_memo_get(call->memo_id, *text);

    if (memo == NULL) {
        return replace_each(call, replacement, text);
    }
    if (memo->matches) {
        *text = arena_copy(call->pass->profiles->arena, ottl_memo_replaced(memo));
        call->unchanged = false;
    }
    return true;
}
