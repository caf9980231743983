#include "transform/enrich/frame_type.h"

#include <stdatomic.h>

#include "base/hash.h"

const char *const frame_type_names[FRAME_TYPE_COUNT] = {
    [FRAME_UNKNOWN] = "unknown", [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel",
    [FRAME_JVM] = "jvm",         [FRAME_GO] = "go",         [FRAME_RUST] = "rust",
    [FRAME_CPYTHON] = "cpython", [FRAME_RUBY] = "ruby",     [FRAME_PERL] = "perl",
    [FRAME_PHP] = "php",         [FRAME_V8JS] = "v8js",     [FRAME_DOTNET] = "dotnet",
    [FRAME_BEAM] = "beam",       [FRAME_LUAJIT] = "luajit",
};

/* Assembly is missing on purpose: Go and C programs both have some. */
static const struct {
    const char *extension;
    enum frame_type type;
} sources[] = {
    {.extension = "go", .type = FRAME_GO},      {.extension = "java", .type = FRAME_JVM},
    {.extension = "kt", .type = FRAME_JVM},     {.extension = "scala", .type = FRAME_JVM},
    {.extension = "groovy", .type = FRAME_JVM}, {.extension = "clj", .type = FRAME_JVM},
    {.extension = "c", .type = FRAME_NATIVE},   {.extension = "h", .type = FRAME_NATIVE},
    {.extension = "cc", .type = FRAME_NATIVE},  {.extension = "cpp", .type = FRAME_NATIVE},
    {.extension = "cxx", .type = FRAME_NATIVE}, {.extension = "hpp", .type = FRAME_NATIVE},
    {.extension = "rs", .type = FRAME_RUST},    {.extension = "py", .type = FRAME_CPYTHON},
    {.extension = "rb", .type = FRAME_RUBY},    {.extension = "pl", .type = FRAME_PERL},
    {.extension = "pm", .type = FRAME_PERL},    {.extension = "php", .type = FRAME_PHP},
    {.extension = "js", .type = FRAME_V8JS},    {.extension = "mjs", .type = FRAME_V8JS},
    {.extension = "cjs", .type = FRAME_V8JS},   {.extension = "ts", .type = FRAME_V8JS},
    {.extension = "cs", .type = FRAME_DOTNET},  {.extension = "fs", .type = FRAME_DOTNET},
    {.extension = "vb", .type = FRAME_DOTNET},  {.extension = "erl", .type = FRAME_BEAM},
    {.extension = "ex", .type = FRAME_BEAM},    {.extension = "exs", .type = FRAME_BEAM},
    {.extension = "lua", .type = FRAME_LUAJIT},
};

enum frame_type frame_type_of_source(struct slice file)
{
    struct slice tail = slice_skip(file, file.len - MIN(file.len, sizeof ".groovy"));
    struct slice stem;
    struct slice extension;

    if (slice_ends_with(file, ".s")) {
        return FRAME_LIKE_ASSEMBLY;
    }
    if (slice_starts_with(file, "node:")) {
        return FRAME_V8JS;
    }
    if (slice_starts_with(file, "<frozen ")) {
        return FRAME_CPYTHON;
    }
    if (slice_cut_last(tail, '.', &stem, &extension)) {
        for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
            if (slice_is(extension, sources[i].extension)) {
                return sources[i].type;
            }
        }
    }
    return FRAME_UNKNOWN;
}

static bool has_byte(struct slice name, char byte)
{
    return name.len > 0 && memchr(name.data, byte, name.len) != NULL;
}

static bool starts_in_range(struct slice text, char low, char high)
{
    return text.len > 0 && text.data[0] >= low && text.data[0] <= high;
}

static bool is_capitalised(struct slice text)
{
    return starts_in_range(text, 'A', 'Z');
}

/* async-profiler marks kernel functions with `_[k]`, and also the classes of objects that were
 * allocated outside a TLAB. */
static enum frame_type type_of_k_marked(struct slice name)
{
    struct slice last = slice_last_field(slice_last_field(name, '/'), '.');

    if (slice_ends_with(name, "[]") || has_byte(name, '$')) {
        return FRAME_JVM;
    }
    if (!is_capitalised(last)) {
        return FRAME_KERNEL;
    }
    return last.len < name.len ? FRAME_JVM : FRAME_LIKE_CLASS;
}

/* The code that HotSpot generates between Java methods, where the name could be no C function's. */
static bool is_jvm_stub(struct slice name)
{
    return slice_ends_with(name, " stub") || slice_starts_with(name, "I2C/C2I adapters") ||
           slice_is(name, "vtable chunks") || slice_is(name, "native signature handlers");
}

/* Rust's legacy mangling ends in `::h` and 16 hex digits. */
static bool has_rust_hash(struct slice name)
{
    size_t len = sizeof "::h0123456789abcdef" - 1;
    struct slice hash = slice_skip(name, name.len - MIN(name.len, len));

    if (hash.len < len || !slice_starts_with(hash, "::h")) {
        return false;
    }
    hash = slice_skip(hash, strlen("::h"));
    while (starts_in_range(hash, '0', '9') || starts_in_range(hash, 'a', 'f')) {
        hash = slice_skip(hash, 1);
    }
    return hash.len == 0;
}

/* A library, a versioned symbol, C++, or a compiler's copy of a function: `unlink.part.0`. */
static bool has_native_dot(struct slice name)
{
    struct slice last = slice_last_field(name, '.');

    return name.data[0] == '/' || name.data[0] == '.' || name.data[0] == '[' ||
           starts_in_range(last, '0', '9') || slice_is(last, "so") ||
           slice_starts_with(last, "so+") || slice_is(last, "localalias") ||
           (slice_is(last, "cold") && !is_capitalised(name)) || slice_contains(name, "::") ||
           has_byte(name, '@');
}

/* The source file within a name, where a colon ends it: `handle (server.py:12)`,
 * `cart.rs:40 - total`, `/srv/app.py:main:30` or `run app.js:3:9`. */
static enum frame_type type_of_named_source(struct slice name)
{
    struct slice rest = name;
    uint64_t line;

    for (struct slice part; slice_cut(rest, ':', &part, &rest);) {
        /* `Shop.go:12` may be a Java method and its line. */
        if (part.data == name.data && !has_byte(part, ' ') && slice_to_u64(rest, &line)) {
            break;
        }
        if (slice_strip_prefix(&rest, ":")) {
            continue;
        }
        struct slice file = slice_last_field(part, '(');

        if (slice_is(slice_last_field(file, ' '), "node")) {
            return FRAME_V8JS;
        }
        enum frame_type type = frame_type_of_source(file);

        if (type != FRAME_UNKNOWN) {
            return type;
        }
    }
    /* CPython's own perf map has `py::total:/srv/cart.py`. */
    if (slice_starts_with(name, "py::")) {
        return frame_type_of_source(slice_last_field(name, ':'));
    }
    /* py-spy leaves the line out with `--nolineno`. */
    return slice_contains(name, " (") && slice_strip_suffix(&name, ")")
               ? frame_type_of_source(slice_last_field(name, '('))
               : FRAME_UNKNOWN;
}

/* V8 starts the names in its perf map with the kind of code: `LazyCompile:*run app.js:3`. */
static bool has_v8_tag(struct slice name)
{
    static const char *const tags[] = {
        "JS",     "LazyCompile", "Function", "InterpretedFunction", "Script",  "Eval",
        "RegExp", "Builtin",     "Stub",     "BytecodeHandler",     "Handler", "LoadIC"};
    struct slice tag;
    struct slice rest;

    return slice_cut(name, ':', &tag, &rest) && !slice_starts_with(rest, ":") &&
           SLICE_ANY(tag, slice_is, tags);
}

/* `Shop.Web!Cart.Add`, where Windows' own `ntdll!RtlUserThreadStart` has no class; Datadog's
 * `|lm:Shop |ns:...`; or a perf map's `void [Shop] Cart::Add()[OptimizedTier1]`. */
static bool is_dotnet(struct slice name)
{
    struct slice before;
    struct slice after;

    if (slice_starts_with(name, "|lm:") ||
        (slice_ends_with(name, "]") && slice_cut_last(name, '[', &before, &after) &&
         slice_ends_with(before, ")") && is_capitalised(after) && slice_contains(before, "] "))) {
        return true;
    }
    slice_cut(name, '(', &name, &after);
    return slice_cut(name, '!', &before, &after) && has_byte(after, '.') &&
           !has_byte(before, ' ') && !has_byte(before, ':') &&
           !starts_in_range(slice_last_field(after, '.'), '0', '9') &&
           !slice_ends_with(after, ".cold");
}

/* `Invoice#total`, or rbspy's `sleep [c function]` and `<internal:kernel>:9 - tap`. */
static bool is_ruby(struct slice name)
{
    struct slice class;
    struct slice method;

    return slice_contains(name, " [c function]") || slice_contains(name, "<internal:") ||
           slice_starts_with(name, "(eval):") ||
           (slice_cut(name, '#', &class, &method) && is_capitalised(class) &&
            starts_in_range(method, '_', 'z') && !has_byte(class, '.') && !has_byte(class, '{'));
}

/* A hash at the end, or the functions below every Rust program's `main`. */
static bool is_plain_rust(struct slice name)
{
    return has_rust_hash(name) || slice_starts_with(name, "std::rt::lang_start") ||
           slice_starts_with(name, "core::ops::function::");
}

/* The same, or syntax that C++ does not have. */
static bool is_rust(struct slice name)
{
    return is_plain_rust(name) || (slice_starts_with(name, "<") && slice_contains(name, " as ")) ||
           slice_contains(name, "::{{closure}}") || slice_contains(name, "::{closure#") ||
           slice_contains(name, "::<impl ");
}

static bool has_single_colon(struct slice name)
{
    for (struct slice before; slice_cut(name, ':', &before, &name); name = slice_skip(name, 1)) {
        if (!slice_starts_with(name, ":")) {
            return true;
        }
    }
    return false;
}

/* What only one runtime's profilers write; else FRAME_UNKNOWN. Most names are as plain as
 * `java/util/Random.next` or `Cart::add`, and those are spared the searches. */
static enum frame_type type_of_notation(struct slice name)
{
    bool has_marks = has_byte(name, ' ') || has_byte(name, '!') || has_byte(name, '#');

    if (!has_marks && !has_byte(name, ':')) {
        return FRAME_UNKNOWN;
    }
    if (!has_marks && !has_byte(name, '{') && !has_byte(name, ';') && !has_single_colon(name)) {
        return is_plain_rust(name) ? FRAME_RUST : FRAME_UNKNOWN;
    }
    if (has_v8_tag(name)) {
        return FRAME_V8JS;
    }
    enum frame_type type = type_of_named_source(name);

    if (type != FRAME_UNKNOWN) {
        return type;
    }
    if (is_dotnet(name)) {
        return FRAME_DOTNET;
    }
    if (is_ruby(name)) {
        return FRAME_RUBY;
    }
    if (is_rust(name)) {
        return FRAME_RUST;
    }
    /* A Java agent's perf map has `Ljava/lang/String;::hashCode`. */
    return slice_starts_with(name, "L") && slice_contains(name, ";::") ? FRAME_JVM : FRAME_UNKNOWN;
}

/* async-profiler's recordings give a native function its library as a class. */
static bool starts_with_library(struct slice name)
{
    return (slice_starts_with(name, "lib") || slice_starts_with(name, "ld-")) &&
           (slice_contains(name, ".so.") || slice_contains(name, ".dylib."));
}

/* Rust's crates and functions are in lower case, and its names have no parameters. */
static bool could_be_rust(struct slice name)
{
    return starts_in_range(name, 'a', 'z') && has_byte(name, ':') &&
           starts_in_range(slice_last_field(name, ':'), '_', 'z') && slice_contains(name, "::") &&
           !has_byte(name, '(');
}

/* `head` is the name up to its first dot, and `rest` what follows that. */
static enum frame_type type_of_dotted(struct slice name, struct slice head, struct slice rest)
{
    struct slice owner;
    struct slice member;

    if (has_native_dot(name) || starts_with_library(name)) {
        return FRAME_NATIVE;
    }
    if (slice_contains(name, ".(")) {
        return FRAME_GO;
    }
    /* Without the signature of `int java.util.Random.next(int)`. */
    slice_cut(name, '(', &name, &member);
    head = slice_last_field(head, ' ');
    if (has_byte(name, '$') || slice_ends_with(name, "init>") || slice_is(head, "java") ||
        slice_is(head, "jdk")) {
        return FRAME_JVM;
    }
    bool after_domain = !has_byte(head, '/') && has_byte(name, '/');

    if (after_domain ||
        ((slice_is(head, "runtime") || slice_is(head, "main")) && !has_byte(rest, '.'))) {
        return FRAME_GO;
    }
    slice_cut_last(name, '.', &owner, &member);
    if (!is_capitalised(slice_last_field(slice_last_field(owner, ' '), '.'))) {
        return FRAME_LIKE_FUNCTION;
    }
    if (!is_capitalised(member)) {
        return FRAME_LIKE_METHOD;
    }
    return slice_is(head, "System") || slice_is(head, "Microsoft") ? FRAME_DOTNET
                                                                   : FRAME_LIKE_MANAGED;
}

enum frame_type frame_type_of_name(struct slice name)
{
    struct slice head;
    struct slice rest;
    struct slice package;
    struct slice class;
    bool has_mark = slice_ends_with(name, "]");

    if (has_mark && slice_strip_suffix(&name, "_[k]")) {
        return type_of_k_marked(name);
    }
    /* FlameGraph's scripts mark every runtime's compiled code so, and async-profiler Java's. */
    bool is_compiled =
        has_mark && (slice_strip_suffix(&name, "_[j]") || slice_strip_suffix(&name, "_[i]") ||
                     slice_strip_suffix(&name, "_[0]") || slice_strip_suffix(&name, "_[1]"));
    enum frame_type type = type_of_notation(name);

    if (type != FRAME_UNKNOWN) {
        return type;
    }
    if (is_compiled || (slice_ends_with(name, "[]") && !slice_contains(name, "operator"))) {
        return FRAME_JVM;
    }
    if (!slice_cut(name, '.', &head, &rest)) {
        if (is_jvm_stub(name)) {
            return FRAME_JVM;
        }
        return could_be_rust(name) ? FRAME_LIKE_PATH : FRAME_NATIVE;
    }
    /* The JVM's own spelling, `java/util/Random.next`. */
    if (name.data[0] != '/' && slice_cut_last(head, '/', &package, &class) &&
        is_capitalised(class)) {
        return FRAME_JVM;
    }
    return type_of_dotted(name, head, rest);
}

/* A slot holds a name's hash, with its type in place of the lowest byte. */
static _Atomic uint64_t slots[32768];

static uint8_t cached_type(struct slice name, uint64_t hash)
{
    _Atomic uint64_t *slot = &slots[hash % ARRAY_LEN(slots)];
    uint64_t known = atomic_load_explicit(slot, memory_order_relaxed);

    if (known >> 8 != hash >> 8) {
        known = hash >> 8 << 8 | frame_type_of_name(name);
        atomic_store_explicit(slot, known, memory_order_relaxed);
    }
    return (uint8_t)known;
}

void frame_types_of_names(const struct slice *names, uint32_t len, uint8_t *types)
{
    /* Between requests the slots leave the processor's cache, so many are fetched at once. */
    uint64_t hashes[64];

    for (uint32_t first = 0; first < len; first += ARRAY_LEN(hashes)) {
        size_t count = MIN(len - first, ARRAY_LEN(hashes));

        for (size_t i = 0; i < count; i++) {
            hashes[i] = types[first + i] != FRAME_UNKNOWN ? hash_bytes(names[first + i]) : 0;
            __builtin_prefetch(&slots[hashes[i] % ARRAY_LEN(slots)]);
        }
        for (size_t i = 0; i < count; i++) {
            if (types[first + i] != FRAME_UNKNOWN) {
                types[first + i] = cached_type(names[first + i], hashes[i]);
            }
        }
    }
}
