/* devfiler knows a frame by a file id and an address, reads only its first line, and neither shows
 * the name of a native one nor credits it in its top functions. */
#include "base/hash.h"
#include "base/text.h"
#include "profile/frame_name.h"
#include "profile/semconv.h"
#include "transform/attributes.h"
#include "transform/preset/devfiler.h"

enum { FILE_ID_LEN = 16 };

/* A location with many lines grows every stack that has it, so the growth has a limit. */
enum { MAX_GROWTH = 16, MAX_FRAMES_ANYWAY = 1000000 };

static const struct change_kind retyped = {
    .class = CHANGE_SHAPED,
    .name = "devfiler_frame_type",
    .sentence = "frames were given another type: `go` if they have a name, so that devfiler shows "
                "it, and else `native`"};
static const struct change_kind uninlined = {.class = CHANGE_SHAPED,
                                             .name = "devfiler_inlined_frames",
                                             .sentence =
                                                 "inlined calls became frames of their own"};
static const struct change_kind relocated = {
    .class = CHANGE_SHAPED,
    .name = "devfiler_frame_identity",
    .sentence = "named frames lost their address and mapping, so that devfiler shows their names"};
static const struct change_kind identified = {
    .class = CHANGE_SHAPED,
    .name = "devfiler_file_id",
    .sentence = "mappings were given a file id, from their build id or name"};

/* What a location has become: `count` locations from `first`. */
struct expansion {
    uint32_t first, count;
};

struct pass {
    struct profiles *profiles;
    struct changes *changes;
    struct arena scratch;
    struct index_list sent_frames, expanded_frames; /* Of the current stack. */
    bool *has_file_id;                              /* By mapping: the producer's own. */
    struct expansion *expansions;
    uint32_t native, go; /* The attributes that give a frame these types; 0 until needed. */
    uint64_t retyped, uninlined, relocated;
    bool grew_too_much;
};

static bool is_file_id(struct slice text)
{
    uint8_t id[FILE_ID_LEN];
    return hex_decode(text, id, sizeof id);
}

static void identify_mapping(struct pass *pass, uint32_t index)
{
    struct profiles *profiles = pass->profiles;
    struct mapping *mapping = &profiles->dictionary.mappings.at[index];
    struct slice id = profiles_attribute_text(profiles, mapping->attributes, KEY_BUILD_ID_HTLHASH);
    uint8_t hash[FILE_ID_LEN];

    if (is_file_id(id)) {
        pass->has_file_id[index] = true;
        return;
    }
    id = profiles_attribute_text(profiles, mapping->attributes, KEY_BUILD_ID_PROFILING);
    pass->has_file_id[index] = is_file_id(id);
    if (!pass->has_file_id[index]) {
        id = profiles_attribute_text(profiles, mapping->attributes, KEY_BUILD_ID_GNU);
        hash_stable_128(
            slice_head(id.len > 0 ? id : profiles_string(profiles, mapping->filename), 4 * KIB),
            hash);
        id = hex_text(profiles->arena, slice_of(hash, sizeof hash));
        changes_add(pass->changes, &identified, 1);
    }
    mapping->attributes =
        attributes_set(profiles, mapping->attributes,
                       attributes_add(profiles, SLICE(KEY_BUILD_ID_HTLHASH), value_string(id)));
}

static bool shows_names_of(struct slice type)
{
    static const char *const types[] = {"jvm",    "kernel", "go",   "cpython",
                                        "ruby",   "perl",   "php",  "phpjit",
                                        "dotnet", "v8js",   "beam", "abort-marker"};

    return SLICE_ANY(type, slice_is, types);
}

static bool has_name(const struct profiles *profiles, const struct location *location)
{
    VECTOR_FOR_EACH (line, location->lines) {
        if (line_name(profiles, line).len > 0) {
            return true;
        }
    }
    return false;
}

/* Of the types whose names devfiler shows, `go` is the nearest to compiled code. A nameless frame
 * is native, which devfiler can symbolize from its executable. Says whether the type changed. */
static bool choose_type(struct pass *pass, struct location *location, bool named)
{
    struct slice type =
        profiles_attribute_text(pass->profiles, location->attributes, KEY_FRAME_TYPE);
    uint32_t *attribute = named ? &pass->go : &pass->native;

    if (shows_names_of(type) || (!named && slice_is(type, "native"))) {
        return false;
    }
    if (*attribute == 0) {
        *attribute = attributes_add(pass->profiles, SLICE(KEY_FRAME_TYPE),
                                    value_string(named ? SLICE("go") : SLICE("native")));
    }
    location->attributes = attributes_set(pass->profiles, location->attributes, *attribute);
    pass->retyped++;
    return true;
}

static void adapt_location(struct pass *pass, uint32_t index)
{
    struct location *entry = &pass->profiles->dictionary.locations.at[index];
    bool named = has_name(pass->profiles, entry);
    bool is_retyped = choose_type(pass, entry, named);
    struct location whole = *entry;

    pass->expansions[index] = (struct expansion){.first = index, .count = 1};
    if (!named || (!is_retyped && whole.lines.len == 1 && pass->has_file_id[whole.mapping])) {
        return;
    }
    pass->relocated += whole.mapping != 0 || whole.address != 0;
    pass->uninlined += whole.lines.len - 1;
    for (uint32_t i = 0; i < whole.lines.len; i++) {
        /* Without a mapping, devfiler knows a frame by a hash of its line. */
        struct location frame = {.lines = {.at = &whole.lines.at[i], .len = 1},
                                 .attributes = whole.attributes};

        if (whole.lines.len == 1) {
            *entry = frame;
        } else if (i == 0) {
            pass->expansions[index] = (struct expansion){
                .first = profiles_add_location(pass->profiles, frame), .count = whole.lines.len};
        } else {
            profiles_add_location(pass->profiles, frame);
        }
    }
}

static void expand_stack(struct pass *pass, struct stack *stack, uint64_t *allowance)
{
    struct indices sent = stack_unpack(*stack, &pass->scratch, &pass->sent_frames);
    struct index_list *frames = &pass->expanded_frames;
    uint64_t len = 0;

    VECTOR_FOR_EACH (index, sent) {
        len += pass->expansions[*index].count;
    }
    *allowance += (uint64_t)sent.len * MAX_GROWTH;
    pass->grew_too_much |= len > *allowance;
    frames->len = 0;
    if (len <= sent.len || len > *allowance || !VECTOR_RESERVE(&pass->scratch, frames, len)) {
        return;
    }
    *allowance -= len;
    VECTOR_FOR_EACH (index, sent) {
        for (uint32_t i = 0; i < pass->expansions[*index].count; i++) {
            frames->at[frames->len++] = pass->expansions[*index].first + i;
        }
    }
    *stack = stack_pack(pass->profiles->arena, INDICES_OF(*frames));
}

static void apply(struct pass *pass, uint32_t mappings, uint32_t locations)
{
    struct profiles *profiles = pass->profiles;
    uint64_t allowance = MAX_FRAMES_ANYWAY;

    for (uint32_t i = 1; i < mappings; i++) {
        identify_mapping(pass, i);
    }
    pass->expansions[0] = (struct expansion){.first = 0, .count = 1};
    for (uint32_t i = 1; i < locations; i++) {
        adapt_location(pass, i);
    }
    for (uint32_t i = 1; pass->uninlined > 0 && profiles->arena->failure == STATUS_OK &&
                         i < profiles->dictionary.stacks.len;
         i++) {
        expand_stack(pass, &profiles->dictionary.stacks.at[i], &allowance);
    }
    changes_add(pass->changes, &retyped, pass->retyped);
    changes_add(pass->changes, &uninlined, pass->uninlined);
    changes_add(pass->changes, &relocated, pass->relocated);
}

enum status devfiler_adapt_frames(struct profiles *profiles, struct changes *changes,
                                  struct error *err)
{
    const struct dictionary *dictionary = &profiles->dictionary;
    struct pass pass = {.profiles = profiles, .changes = changes};

    name_functions(profiles);
    arena_init_scratch(&pass.scratch, profiles->arena);
    pass.has_file_id = ARENA_ZEROED(&pass.scratch, bool, dictionary->mappings.len);
    pass.expansions = ARENA_ZEROED(&pass.scratch, struct expansion, dictionary->locations.len);
    if (pass.has_file_id != NULL && pass.expansions != NULL) {
        apply(&pass, dictionary->mappings.len, dictionary->locations.len);
    }
    enum status status = profiles_end_pass(profiles, &pass.scratch, err);

    if (pass.grew_too_much) {
        return error_set(err, STATUS_TOO_LARGE,
                         "inlined calls would make over %d frames of each one, plus %d", MAX_GROWTH,
                         MAX_FRAMES_ANYWAY);
    }
    return status;
}
