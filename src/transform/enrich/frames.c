/* Gives each location a `profile.frame.type`: from its mapping, else its source file, else the
 * form of its name. */
#include "profile/frame_name.h"
#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/enrich/frame_type.h"
#include "transform/enrich/steps.h"

static const struct change_kind typed = {
    .class = CHANGE_ADDED, .name = KEY_FRAME_TYPE, .sentence = "locations were given a frame type"};

enum mapping_kind { MAPPING_NO_FILE, MAPPING_PROGRAM, MAPPING_LIBRARY, MAPPING_KERNEL };

/* Linux keeps the top of the address space for itself on x86-64 and arm64. */
#define KERNEL_ADDRESSES 0xffff000000000000U

struct classifier {
    struct profiles *profiles;
    uint8_t *by_name;             /* By string: its enum frame_type, once any has been asked for. */
    bool seen[FRAME_GUESS_COUNT]; /* The guesses that some location of the request has. */
    bool shown[FRAME_TYPE_COUNT]; /* The types that are certain for some location. */
};

static enum mapping_kind mapping_kind_of(struct slice file)
{
    /* File names are at most this long; a path, which many mappings may share, can be any size. */
    enum { NAME_MAX_LEN = 255 };
    struct slice name = slice_skip(file, file.len - MIN(file.len, NAME_MAX_LEN));

    /* A runtime's code lies in anonymous memory, in its own kind of file, or in what a perf map
     * describes. */
    if (file.len == 0 || slice_starts_with(file, "[anon") || slice_starts_with(file, "//anon") ||
        slice_ends_with(file, ".map") || slice_ends_with(file, ".jar") ||
        slice_ends_with(file, ".dll") || slice_starts_with(file, "/memfd:")) {
        return MAPPING_NO_FILE;
    }
    name = file_base_name(name);
    if (slice_starts_with(name, "[kernel") || slice_starts_with(name, "vmlinu") ||
        slice_ends_with(name, ".ko") || slice_contains(name, ".ko.")) {
        return MAPPING_KERNEL;
    }
    return slice_ends_with(name, ".so") || slice_contains(name, ".so.") ? MAPPING_LIBRARY
                                                                        : MAPPING_PROGRAM;
}

/* Of folded stacks, the system name keeps a frame's mark, such as `_[k]`. */
static uint32_t telling_name(const struct dictionary *dictionary, const struct function *function)
{
    struct slice system_name = dictionary->strings.at[function->system_name];
    bool is_marked =
        system_name.len == dictionary->strings.at[function->name].len + strlen("_[k]") &&
        slice_ends_with(system_name, "]");

    return function->name == 0 || is_marked ? function->system_name : function->name;
}

/* The first call works out the names of all functions, which is cheaper than one at a time. */
static enum frame_type guess_by_name(struct classifier *classifier, uint32_t name)
{
    const struct dictionary *dictionary = &classifier->profiles->dictionary;

    if (classifier->by_name[name] == FRAME_UNKNOWN) {
        VECTOR_FOR_EACH (function, dictionary->functions) {
            classifier->by_name[telling_name(dictionary, function)] = FRAME_NATIVE;
        }
        frame_types_of_names(dictionary->strings.at, dictionary->strings.len, classifier->by_name);
    }
    return classifier->by_name[name];
}

static enum frame_type guess(struct classifier *classifier, const struct location *location)
{
    const struct dictionary *dictionary = &classifier->profiles->dictionary;
    uint32_t file = dictionary->mappings.at[location->mapping].filename;
    enum mapping_kind mapping =
        file != 0 ? mapping_kind_of(dictionary->strings.at[file]) : MAPPING_NO_FILE;

    if (mapping == MAPPING_KERNEL || location->address >= KERNEL_ADDRESSES) {
        return FRAME_KERNEL;
    }
    if (location->lines.len == 0) {
        return FRAME_NATIVE;
    }
    /* The last line is the function that the others were inlined into. */
    const struct function *function =
        &dictionary->functions.at[location->lines.at[location->lines.len - 1].function];
    enum frame_type type = function->filename != 0
                               ? frame_type_of_source(dictionary->strings.at[function->filename])
                               : FRAME_UNKNOWN;

    if (type != FRAME_UNKNOWN) {
        return type;
    }
    type = guess_by_name(classifier, telling_name(dictionary, function));
    /* Code in a file was compiled ahead of time, whatever its name suggests. */
    bool is_method = type == FRAME_LIKE_METHOD || type == FRAME_LIKE_MANAGED;

    if (mapping == MAPPING_LIBRARY && (type == FRAME_JVM || is_method)) {
        return FRAME_NATIVE;
    }
    return mapping == MAPPING_PROGRAM && is_method ? FRAME_LIKE_FUNCTION : type;
}

static bool measures_allocation(const struct profiles *profiles)
{
    for (struct profile_cursor at = {0}; profiles_next(profiles, &at);) {
        struct slice type = profiles_string(profiles, at.profile->sample_type.type);

        if (slice_starts_with(type, "alloc") || slice_is(type, "object_sampler") ||
            slice_is(profiles_string(profiles, at.profile->sample_type.unit), "bytes")) {
            return true;
        }
    }
    return false;
}

/* The types that the producer gave are evidence too. They are few, and are in one table. */
static void note_given_types(struct classifier *classifier)
{
    const struct profiles *profiles = classifier->profiles;

    VECTOR_FOR_EACH (attribute, profiles->dictionary.attributes) {
        if (!slice_is(profiles_string(profiles, attribute->key), KEY_FRAME_TYPE)) {
            continue;
        }
        for (enum frame_type type = FRAME_NATIVE; type < FRAME_TYPE_COUNT; type++) {
            classifier->shown[type] |=
                slice_is(value_as_string(&attribute->value), frame_type_names[type]);
        }
    }
}

/* The likeliest of the request's runtimes to have written `Class.method`, or else `otherwise`. */
static enum frame_type runtime_with_methods(const struct classifier *classifier,
                                            enum frame_type otherwise)
{
    static const enum frame_type runtimes[] = {FRAME_JVM,     FRAME_GO,   FRAME_DOTNET,
                                               FRAME_CPYTHON, FRAME_RUBY, FRAME_V8JS};

    for (size_t i = 0; i < ARRAY_LEN(runtimes); i++) {
        if (classifier->shown[runtimes[i]]) {
            return runtimes[i];
        }
    }
    return otherwise;
}

/* A name that fits two runtimes goes to the one that the request's other frames come from. */
static enum frame_type resolve(const struct classifier *classifier, enum frame_type type)
{
    bool go = classifier->shown[FRAME_GO];
    bool jvm = classifier->shown[FRAME_JVM];

    switch (type) {
    case FRAME_LIKE_METHOD:
        return runtime_with_methods(classifier, FRAME_JVM);
    case FRAME_LIKE_MANAGED:
        return runtime_with_methods(classifier, FRAME_UNKNOWN);
    case FRAME_LIKE_PATH:
        return classifier->shown[FRAME_RUST] ? FRAME_RUST : FRAME_NATIVE;
    case FRAME_LIKE_FUNCTION:
        if (go) {
            return FRAME_GO;
        }
        return jvm ? FRAME_JVM : FRAME_NATIVE;
    case FRAME_LIKE_ASSEMBLY:
        return go ? FRAME_GO : FRAME_NATIVE;
    case FRAME_LIKE_CLASS:
        return measures_allocation(classifier->profiles) ? FRAME_JVM : FRAME_KERNEL;
    default:
        return type;
    }
}

/* `guesses` has FRAME_UNKNOWN for the locations that have a type. Returns how many had none. */
static uint64_t set_types(const struct classifier *classifier, const uint8_t *guesses)
{
    struct profiles *profiles = classifier->profiles;
    struct indices alone[FRAME_GUESS_COUNT] = {0};
    uint64_t count = 0;

    for (enum frame_type type = FRAME_NATIVE; type < FRAME_GUESS_COUNT; type++) {
        if (classifier->seen[type]) {
            struct slice name = slice_from_string(frame_type_names[resolve(classifier, type)]);
            uint32_t attribute =
                attributes_add(profiles, SLICE(KEY_FRAME_TYPE), value_string(name));

            alone[type] = indices_append(profiles->arena, alone[type], attribute);
        }
    }
    for (uint32_t i = 1; i < profiles->dictionary.locations.len; i++) {
        struct indices *list = &profiles->dictionary.locations.at[i].attributes;
        struct indices type = alone[guesses[i]];

        if (type.len > 0) {
            *list = list->len == 0 ? type : attributes_set(profiles, *list, type.at[0]);
            count++;
        }
    }
    return count;
}

static bool has_type(const struct profiles *profiles, const struct location *location)
{
    return location->attributes.len > 0 &&
           !value_is_blank(
               profiles_find_attribute(profiles, location->attributes, SLICE(KEY_FRAME_TYPE)));
}

enum status enrich_frame_types(struct profiles *profiles, const struct enrich_options *options,
                               struct changes *changes, struct error *err)
{
    const struct dictionary *dictionary = &profiles->dictionary;
    struct classifier classifier = {.profiles = profiles};
    SCRATCH_ARENA(scratch, profiles->arena);

    (void)options;
    classifier.by_name = ARENA_ZEROED(&scratch, uint8_t, dictionary->strings.len);
    uint8_t *guesses = ARENA_ZEROED(&scratch, uint8_t, dictionary->locations.len);

    if (classifier.by_name != NULL && guesses != NULL) {
        for (uint32_t i = 1; i < dictionary->locations.len; i++) {
            if (!has_type(profiles, &dictionary->locations.at[i])) {
                guesses[i] = (uint8_t)guess(&classifier, &dictionary->locations.at[i]);
                classifier.seen[guesses[i]] = true;
            }
        }
        memcpy(classifier.shown, classifier.seen, sizeof classifier.shown);
        if (memchr(&classifier.seen[FRAME_TYPE_COUNT], true,
                   FRAME_GUESS_COUNT - FRAME_TYPE_COUNT)) {
            note_given_types(&classifier);
        }
        changes_add(changes, &typed, set_types(&classifier, guesses));
    }
    return profiles_end_pass(profiles, &scratch, err);
}
