#include "transform/enrich/thread_hints.h"

#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/enrich/enrich.h"

static bool is_other_name_key(struct slice key)
{
    return slice_is_nocase(key, "thread_name") || slice_is_nocase(key, "thread name") ||
           slice_is_nocase(key, "thread-name") || slice_is_nocase(key, "threadname") ||
           slice_is_nocase(key, "thread");
}

static bool is_other_id_key(struct slice key)
{
    return slice_is_nocase(key, "thread_id") || slice_is_nocase(key, "thread id") ||
           slice_is_nocase(key, "thread-id") || slice_is_nocase(key, "threadid") ||
           slice_is_nocase(key, "tid");
}

/* Reads async-profiler's `[name tid=123]`, or `[tid=123]` for a thread without a name.
 * Constant time. */
static bool split_label(struct slice label, struct thread_hint *hint)
{
    enum { MAX_DIGITS = 18 };
    size_t digits = 0;

    if (!slice_starts_with(label, "[") || !slice_strip_suffix(&label, "]")) {
        return false;
    }
    while (digits < MIN(label.len, MAX_DIGITS) && label.data[label.len - digits - 1] >= '0' &&
           label.data[label.len - digits - 1] <= '9') {
        digits++;
    }
    struct slice name = slice_skip(slice_head(label, label.len - digits), 1);

    if (!slice_strip_suffix(&name, "tid=") || (name.len > 0 && !slice_strip_suffix(&name, " ")) ||
        !slice_to_i64(slice_skip(label, label.len - digits), &hint->id)) {
        return false;
    }
    hint->name = name;
    hint->has_id = true;
    return true;
}

/* A label inside a label would be split again by the next relay, so it is not split at all. */
static bool read_label(struct slice label, struct thread_hint *hint)
{
    struct thread_hint outer = *hint;
    struct thread_hint inner;

    if (!split_label(label, &outer) || split_label(outer.name, &inner)) {
        return false;
    }
    *hint = outer;
    return true;
}

static void forget_fallback(struct thread_hint *hint, struct slice fallback)
{
    if (slice_equal(hint->name, fallback) || slice_is(hint->name, ENRICH_THREAD_NAME_FALLBACK)) {
        hint->name = slice_of(NULL, 0);
    }
}

static struct thread_hint read_name(enum hint_source source, const struct value *value,
                                    struct slice fallback)
{
    struct thread_hint hint = {.source = source, .name = value_as_string(value)};
    bool split = read_label(hint.name, &hint);

    forget_fallback(&hint, fallback);
    hint.final = value->kind == VALUE_STRING ? !split && hint.name.len > 0 : !value_is_blank(value);
    return hint;
}

static struct thread_hint read_id(enum hint_source source, const struct value *value)
{
    struct thread_hint hint = {.source = source, .final = !value_is_blank(value)};

    if (value->kind == VALUE_INT) {
        hint.id = value->integer;
        hint.has_id = true;
    } else {
        hint.has_id = slice_to_i64(slice_head(value_as_string(value), 32), &hint.id);
    }
    return hint;
}

static bool read_attribute(const struct profiles *profiles, uint32_t index, struct slice fallback,
                           struct thread_hint *hint)
{
    const struct value *value = &profiles->dictionary.attributes.at[index].value;
    struct slice key = attribute_key(profiles, index);

    if (slice_is(key, KEY_THREAD_NAME)) {
        *hint = read_name(HINT_NAME, value, fallback);
    } else if (slice_is(key, KEY_THREAD_ID)) {
        *hint = read_id(HINT_ID, value);
    } else if (is_other_name_key(key)) {
        *hint = read_name(HINT_OTHER, value, fallback);
    } else if (is_other_id_key(key)) {
        *hint = read_id(HINT_OTHER, value);
    } else {
        return false;
    }
    return true;
}

/* The array is made for its first hint, so that a request without any costs nothing more. */
static void keep(struct arena *scratch, struct thread_hint ***array, uint32_t len, uint32_t index,
                 const struct thread_hint *hint)
{
    if (*array == NULL) {
        *array = ARENA_ZEROED(scratch, struct thread_hint *, len);
    }
    if (*array != NULL) {
        (*array)[index] = arena_duplicate(scratch, hint, sizeof *hint);
    }
}

struct thread_hints thread_hints_read(const struct profiles *profiles, struct slice fallback,
                                      struct arena *scratch)
{
    const struct dictionary *dictionary = &profiles->dictionary;
    struct thread_hints hints = {0};

    for (uint32_t i = 1; i < dictionary->attributes.len; i++) {
        struct thread_hint hint;

        if (read_attribute(profiles, i, fallback, &hint)) {
            keep(scratch, &hints.of_attribute, dictionary->attributes.len, i, &hint);
        }
    }
    for (uint32_t i = 1; i < dictionary->locations.len; i++) {
        struct lines lines = dictionary->locations.at[i].lines;
        uint32_t function = lines.len == 1 ? lines.at[0].function : 0;
        struct slice name = dictionary->strings.at[dictionary->functions.at[function].name];

        if (UNLIKELY(slice_starts_with(name, "["))) {
            struct thread_hint hint = {.source = HINT_OTHER};

            if (read_label(name, &hint)) {
                forget_fallback(&hint, fallback);
                keep(scratch, &hints.of_location, dictionary->locations.len, i, &hint);
            }
        }
    }
    return hints;
}
