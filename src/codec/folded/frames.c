#include "codec/folded/frames.h"

#include "profile/semconv.h"

/* async-profiler and FlameGraph's scripts mark kernel, compiled, inlined and interpreted code. */
static bool strip_mark(struct slice *name)
{
    static const char *const marks[] = {"_[k]", "_[j]", "_[i]", "_[0]", "_[1]"};

    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        if (name->len > strlen(marks[i]) && slice_strip_suffix(name, marks[i])) {
            return true;
        }
    }
    return false;
}

/* Splits `NAME (SOURCE)`. Both parts may have parentheses of their own, as `Program Files (x86)`
 * does. */
static bool cut_source(struct slice text, struct slice *name, struct slice *source)
{
    size_t depth = 1;

    if (!slice_strip_suffix(&text, ")")) {
        return false;
    }
    for (size_t at = text.len; at-- > 2;) {
        depth += text.data[at] == ')';
        if (text.data[at] == '(' && --depth == 0) {
            *name = slice_head(text, at - 1);
            *source = slice_skip(text, at + 1);
            return text.data[at - 1] == ' ';
        }
    }
    return false;
}

struct frame folded_frame_of(struct slice text)
{
    struct slice name = text;
    struct slice source;
    struct slice file;
    struct slice digits;
    int64_t line;

    if (strip_mark(&name)) {
        return (struct frame){.name = name, .system_name = text};
    }
    if (!cut_source(text, &name, &source)) {
        return (struct frame){.name = text};
    }
    if (slice_cut_last(source, ':', &file, &digits) && slice_to_i64(digits, &line) && line >= 0 &&
        (slice_contains(file, ".") || slice_contains(file, "/") || slice_ends_with(file, ">"))) {
        return (struct frame){.name = name, .file = file, .line = line};
    }
    /* py-spy leaves the line out with --nolineno. */
    if (slice_ends_with(source, ".py") || slice_starts_with(source, "<frozen ")) {
        return (struct frame){.name = name, .file = source};
    }
    return (struct frame){.name = text};
}

bool folded_read_thread_id(struct slice text, int64_t *id)
{
    uint64_t address;

    if (!slice_starts_with(text, "0x")) {
        return slice_to_i64(text, id);
    }
    if (!scan_hex(&text, &address) || text.len > 0) {
        return false;
    }
    *id = (int64_t)address;
    return true;
}

bool folded_read_thread(struct builder *builder, struct slice text, struct indices *attributes)
{
    struct slice digits;
    struct slice name;
    int64_t id;

    if (!slice_strip_prefix(&text, "thread (") || !slice_cut(text, ')', &digits, &name) ||
        !folded_read_thread_id(digits, &id) || (name.len > 0 && !slice_strip_prefix(&name, ":"))) {
        return false;
    }
    *attributes = builder_thread(builder, slice_trim(name), id);
    return true;
}

uint32_t folded_process_resource(struct builder *builder, struct slice key,
                                 struct folded_process process)
{
    uint32_t known = builder->profiles->resources.len;
    uint32_t resource = builder_resource(builder, key);

    if (resource < known) {
        return resource;
    }
    if (process.pid != 0) {
        builder_describe(builder, resource, SLICE(KEY_PROCESS_PID), value_int(process.pid));
    }
    if (process.parent_pid != 0) {
        builder_describe(builder, resource, SLICE(KEY_PROCESS_PARENT_PID),
                         value_int(process.parent_pid));
    }
    if (process.command_line.len > 0) {
        builder_describe(builder, resource, SLICE(KEY_PROCESS_COMMAND_LINE),
                         value_string(process.command_line));
    }
    return resource;
}
