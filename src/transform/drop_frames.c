#include "transform/drop_frames.h"

#include "profile/compact/compact.h"
#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/regex.h"

static const struct change_kind stacks_cut = {
    .class = CHANGE_SHAPED,
    .name = "pprof_drop_frames",
    .sentence =
        "samples lost the frames that their profile's drop_frames names; their weight stays"};
static const struct change_kind not_applied = {
    .class = CHANGE_SHAPED,
    .name = "pprof_drop_frames_unusable",
    .sentence =
        "profiles keep their frames, since their drop_frames or keep_frames cannot be applied"};

/* The limit for matching one name. A sender wrote these patterns, so they get fewer steps than
 * configured ones. */
enum { MAX_STEPS = 4000 };

/* The patterns of one Profile, as attributes; 0 for one that it lacks. */
struct pattern_pair {
    uint32_t drop, keep;
};

enum name_match { NAME_UNTESTED, NAME_KEPT, NAME_DROPPED };

/* What becomes of a location. Its innermost lines may go while the outer ones stay. */
struct cut {
    bool known;
    bool matches;
    uint32_t rest; /* If it matches: a location of the lines that stay, or 0. */
};

/* The work for one pair of patterns. Each table entry is looked at once. */
struct pass {
    struct profiles *profiles;
    struct arena scratch;
    struct matcher matcher;
    const struct regex *drop, *keep;
    uint8_t *of_name; /* By string. */
    struct cut *of_location;
    uint32_t *of_stack; /* What it becomes; 0 until that is known. */
    struct index_list frames;
};

static struct slice text_of(const struct profiles *profiles, uint32_t attribute)
{
    return value_as_string(&profiles->dictionary.attributes.at[attribute].value);
}

static struct pattern_pair patterns_of(const struct profiles *profiles,
                                       const struct profile *profile)
{
    struct pattern_pair pair = {0};

    VECTOR_FOR_EACH (index, profile->attributes) {
        struct slice key =
            text_of(profiles, *index).len > 0 ? attribute_key(profiles, *index) : SLICE("");

        pair.drop = slice_is(key, KEY_PPROF_DROP_FRAMES) ? *index : pair.drop;
        pair.keep = slice_is(key, KEY_PPROF_KEEP_FRAMES) ? *index : pair.keep;
    }
    return pair.drop != 0 ? pair : (struct pattern_pair){0};
}

static bool same_patterns(struct pattern_pair a, struct pattern_pair b)
{
    return a.drop == b.drop && a.keep == b.keep;
}

bool profiles_differ_in_drop_frames(const struct profiles *profiles)
{
    const struct profile *first = NULL;
    struct pattern_pair pair = {0};

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (first == NULL) {
            first = at.profile;
            pair = patterns_of(profiles, first);
        } else if (!same_patterns(pair, patterns_of(profiles, at.profile))) {
            return true;
        }
    }
    return false;
}

/* pprof matches a name without its list of arguments, and without the dot that PowerPC puts first.
 */
static struct slice matched_part(struct slice name)
{
    slice_strip_prefix(&name, ".");
    for (struct slice rest = name; rest.len > 0;) {
        if (slice_strip_prefix(&rest, "(anonymous namespace)") ||
            slice_strip_prefix(&rest, "operator()")) {
            continue;
        }
        if (rest.data[0] == '(') {
            return slice_head(name, name.len - rest.len);
        }
        rest = slice_skip(rest, 1);
    }
    return name;
}

static bool line_is_dropped(struct pass *pass, const struct line *line)
{
    uint32_t name = pass->profiles->dictionary.functions.at[line->function].name;

    if (name != 0 && pass->of_name[name] == NAME_UNTESTED) {
        struct slice text = matched_part(profiles_string(pass->profiles, name));
        bool goes = regex_matches(pass->drop, text, &pass->matcher) &&
                    (pass->keep == NULL || !regex_matches(pass->keep, text, &pass->matcher));

        pass->of_name[name] = goes ? NAME_DROPPED : NAME_KEPT;
    }
    return pass->of_name[name] == NAME_DROPPED;
}

static struct cut cut_of(struct pass *pass, uint32_t index)
{
    struct cut *cut = &pass->of_location[index];
    struct location location = pass->profiles->dictionary.locations.at[index];
    uint32_t staying = location.lines.len; /* The first line that stays. */

    if (cut->known) {
        return *cut;
    }
    while (staying > 0 && !line_is_dropped(pass, &location.lines.at[staying - 1])) {
        staying--;
    }
    *cut = (struct cut){.known = true, .matches = staying > 0};
    if (cut->matches && staying < location.lines.len) {
        location.lines =
            (struct lines){.at = location.lines.at + staying, .len = location.lines.len - staying};
        cut->rest = profiles_add_location(pass->profiles, location);
    }
    return *cut;
}

/* The stack ends before the outermost frame that matches. Those at the very root are passed over,
 * so that a stack is never left empty. */
static uint32_t cut_stack(struct pass *pass, uint32_t index)
{
    struct indices frames =
        stack_unpack(pass->profiles->dictionary.stacks.at[index], &pass->scratch, &pass->frames);
    uint32_t leaf = 0;
    bool past_root = false;
    bool changed = false;

    for (uint32_t i = frames.len; i-- > 0;) {
        struct cut cut = cut_of(pass, frames.at[i]);

        pass->frames.at[i] = cut.rest != 0 ? cut.rest : frames.at[i];
        changed |= cut.rest != 0;
        if (cut.matches && past_root) {
            leaf = cut.rest != 0 ? i : i + 1;
            changed = true;
            break;
        }
        past_root |= !cut.matches;
    }
    return changed ? profiles_add_frames(pass->profiles, (struct indices){.at = frames.at + leaf,
                                                                          .len = frames.len - leaf})
                   : index;
}

static bool compile(struct pass *pass, uint32_t attribute, const struct regex **pattern)
{
    struct slice own = text_of(pass->profiles, attribute);
    const char *text = arena_format(&pass->scratch, "(*LIMIT_MATCH=%d)(?:" SLICE_FMT ")", MAX_STEPS,
                                    SLICE_ARG(own));
    struct error ignored;

    return attribute == 0 ||
           regex_compile(text, true, &pass->scratch, pattern, &ignored) == STATUS_OK;
}

/* Finds what each stack of the Profiles with this pair becomes. False if the pair is of no use. */
static bool cut_stacks(struct pass *pass, struct pattern_pair pair)
{
    const struct dictionary *tables = &pass->profiles->dictionary;

    matcher_init(&pass->matcher, &pass->scratch);
    pass->of_name = ARENA_ZEROED(&pass->scratch, uint8_t, tables->strings.len);
    pass->of_location = ARENA_ZEROED(&pass->scratch, struct cut, tables->locations.len);
    pass->of_stack = ARENA_ZEROED(&pass->scratch, uint32_t, tables->stacks.len);
    if (pass->scratch.failure != STATUS_OK || !compile(pass, pair.drop, &pass->drop) ||
        !compile(pass, pair.keep, &pass->keep)) {
        return false;
    }
    for (struct profile_cursor at = {0}; profiles_next(pass->profiles, &at);) {
        if (!same_patterns(pair, patterns_of(pass->profiles, at.profile))) {
            continue;
        }
        VECTOR_FOR_EACH (sample, at.profile->samples) {
            if (pass->of_stack[sample->stack] == 0) {
                pass->of_stack[sample->stack] = cut_stack(pass, sample->stack);
            }
        }
    }
    return pass->matcher.failure.status == STATUS_OK;
}

static void remove_patterns(struct profiles *profiles, struct profile *profile)
{
    struct index_list others = {0};

    VECTOR_FOR_EACH (index, profile->attributes) {
        struct slice key = attribute_key(profiles, *index);

        if (!slice_is(key, KEY_PPROF_DROP_FRAMES) && !slice_is(key, KEY_PPROF_KEEP_FRAMES)) {
            (void)VECTOR_APPEND(profiles->arena, &others, *index);
        }
    }
    profile->attributes = INDICES_OF(others);
}

static enum status apply(struct profiles *profiles, struct pattern_pair pair,
                         struct changes *changes, struct error *err)
{
    struct pass pass = {.profiles = profiles};
    uint64_t count = 0;

    arena_init_scratch(&pass.scratch, profiles->arena);
    bool usable = cut_stacks(&pass, pair);

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        if (!same_patterns(pair, patterns_of(profiles, at.profile))) {
            continue;
        }
        remove_patterns(profiles, at.profile);
        changes_add(changes, &not_applied, !usable);
        for (uint32_t i = 0; usable && i < at.profile->samples.len; i++) {
            uint32_t *stack = &at.profile->samples.at[i].stack;

            count += *stack != pass.of_stack[*stack];
            *stack = pass.of_stack[*stack];
        }
    }
    changes_add(changes, &stacks_cut, count);
    return profiles_end_pass(profiles, &pass.scratch, err);
}

enum status profiles_drop_frames(struct profiles *profiles, struct changes *changes,
                                 struct error *err)
{
    uint32_t applied = 0;

    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        struct pattern_pair pair = patterns_of(profiles, at.profile);

        if (pair.drop == 0) {
            continue;
        }
        if (applied++ >= DROP_FRAMES_MAX_PATTERNS) {
            remove_patterns(profiles, at.profile);
            changes_add(changes, &not_applied, 1);
        } else if (apply(profiles, pair, changes, err) != STATUS_OK) {
            return err->status;
        }
    }
    if (arena_check(profiles->arena, err) != STATUS_OK) {
        return err->status;
    }
    return applied > 0 ? profiles_compact(profiles, err) : STATUS_OK;
}
