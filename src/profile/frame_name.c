#include "profile/frame_name.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/utf8.h"

enum { MAX_MODULE_NAME = 255 };

uint32_t line_name_index(const struct profiles *profiles, const struct line *line)
{
    const struct function *function = &profiles->dictionary.functions.at[line->function];

    if (profiles_string(profiles, function->name).len > 0) {
        return function->name;
    }
    return profiles_string(profiles, function->system_name).len > 0 ? function->system_name
                                                                    : function->filename;
}

struct slice line_name(const struct profiles *profiles, const struct line *line)
{
    return profiles_string(profiles, line_name_index(profiles, line));
}

static bool is_separator(uint8_t byte)
{
    return byte == '$' || byte == '.' || byte == '/' || byte == '+';
}

static size_t word_end(struct slice text, size_t at)
{
    while (at < text.len && isalnum(text.data[at])) {
        at++;
    }
    return at;
}

struct slice name_across_runs(struct slice name, struct arena *arena)
{
    static const char *const marks[] = {"$$Lambda", "LambdaForm$"};

    for (size_t i = 0; i < ARRAY_LEN(marks) && name.len > 0; i++) {
        const uint8_t *mark = memmem(name.data, name.len, marks[i], strlen(marks[i]));

        if (mark == NULL) {
            continue;
        }
        size_t start = word_end(name, (size_t)(mark - name.data) + strlen(marks[i]));
        size_t end = start;

        /* No method's name starts with a digit. */
        while (end + 1 < name.len && is_separator(name.data[end]) && isdigit(name.data[end + 1])) {
            end = word_end(name, end + 1);
        }
        return arena_printf(arena, SLICE_FMT SLICE_FMT, SLICE_ARG(slice_head(name, start)),
                            SLICE_ARG(slice_skip(name, end)));
    }
    return name;
}

struct slice file_base_name(struct slice path)
{
    return slice_last_field(path, '/');
}

struct slice address_name(const struct profiles *profiles, const struct location *location,
                          struct arena *arena)
{
    const struct mapping *mapping = &profiles->dictionary.mappings.at[location->mapping];
    struct slice module =
        utf8_head(file_base_name(profiles_string(profiles, mapping->filename)), MAX_MODULE_NAME);
    uint64_t address = location->address;

    if (module.len == 0) {
        return address != 0 ? arena_printf(arena, "0x%" PRIx64, address) : SLICE("[unknown]");
    }
    if (address >= mapping->memory_start && address < mapping->memory_limit) {
        address = address - mapping->memory_start + mapping->file_offset;
    }
    return arena_printf(arena, SLICE_FMT "+0x%" PRIx64, SLICE_ARG(module), address);
}
