#include "indexer/dwarf.h"

#include <stdlib.h>

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

#include "base/number.h"
#include "base/text.h"

/* Of the tree of entries. Each level takes a frame of the stack. */
enum { MAX_NESTING = 2048 };

/* One address range of a unit, of a function, or of a call that was inlined. */
struct scope {
    uint64_t start, end;
    uint32_t name;   /* 0 for a unit. */
    uint32_t caller; /* The frame of the call, if it was inlined. */
    uint32_t depth;
};

struct reader {
    struct writer *writer;
    const struct symbol_table *symbols;
    struct slice shared_strings; /* The supplement's. */

    /* Of the unit in hand. */
    Dwarf_Files *files;
    const char *directory;
    const char *last_path; /* Most lines are in the same file as the one before. */
    uint32_t last_file;
    VECTOR(struct scope) scopes;
    VECTOR(struct scope) open; /* The scopes around the address in hand, the innermost last. */
    uint32_t next_scope;
    struct buffer path;
};

static uint32_t file_of(struct reader *reader, const char *path)
{
    if (path == NULL || path == reader->last_path) {
        return path != NULL ? reader->last_file : 0;
    }
    reader->path.len = 0;
    /* libdw has joined the unit's directory to some relative paths already. */
    if (path[0] != '/' && reader->directory != NULL && strcmp(reader->directory, ".") != 0 &&
        !slice_starts_with(slice_from_string(path), reader->directory)) {
        buffer_printf(&reader->path, "%s/", reader->directory);
    }
    buffer_append_string(&reader->path, path);
    struct slice whole = buffer_slice(&reader->path);

    slice_strip_prefix(&whole, "./");
    reader->last_path = path;
    reader->last_file = writer_text(reader->writer, whole);
    return reader->last_file;
}

/* Shared strings are read here, because libdw does not open a supplement that has nothing else. */
static const char *string_of(const struct reader *reader, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    if (dwarf_attr_integrate(die, name, &attribute) == NULL) {
        return NULL;
    }
    if (attribute.form != DW_FORM_GNU_strp_alt) {
        return dwarf_formstring(&attribute);
    }
    struct slice text = slice_skip(reader->shared_strings, load_le32(attribute.valp));

    return text.len > 0 && text.data[text.len - 1] == '\0' ? (const char *)text.data : NULL;
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static bool is_mangled(const char *name)
{
    return strncmp(name, "_Z", 2) == 0 || strncmp(name, "_R", 2) == 0;
}

/* GCC gives a C++ function of internal linkage only its bare name, and glibc calls `malloc`
 * `__GI___libc_malloc`. Other symbols are no better, and may have a suffix such as `.part.0`. */
static bool symbol_says_more(const struct reader *reader, const struct symbol *symbol,
                             const char *name)
{
    const char *text = (const char *)reader->writer->texts.at[symbol->name].data;

    return name == NULL || (!is_mangled(name) &&
                            (is_mangled(text) || (!symbol->is_local && strchr(text, '.') == NULL)));
}

static uint32_t name_of(struct reader *reader, Dwarf_Die *die, uint64_t start, bool is_inlined)
{
    const struct symbol *symbol = is_inlined ? NULL : symbol_table_find(reader->symbols, start);
    const char *name = string_of(reader, die, DW_AT_linkage_name);

    name = name != NULL ? name : string_of(reader, die, DW_AT_MIPS_linkage_name);
    name = name != NULL ? name : string_of(reader, die, DW_AT_name);
    if (symbol != NULL && symbol_says_more(reader, symbol, name)) {
        return symbol->name;
    }
    return writer_text(reader->writer, slice_from_string(name));
}

static uint32_t call_frame(struct reader *reader, Dwarf_Die *call, const struct scope *around)
{
    struct source_frame frame = {.name = around->name, .caller = around->caller};
    Dwarf_Word number;

    if (reader->files != NULL && number_of(call, DW_AT_call_file, &number)) {
        frame.file = file_of(reader, dwarf_filesrc(reader->files, number, NULL, NULL));
    }
    frame.line = number_of(call, DW_AT_call_line, &number) ? (uint32_t)number : 0;
    return writer_frame(reader->writer, frame);
}

/* Adds the ranges of a function, or of a call that was inlined into `around`. Returns the scope for
 * its children, whose name is 0 if it has no code or no name. */
static struct scope add_scopes(struct reader *reader, Dwarf_Die *die, const struct scope *around)
{
    struct scope scope = {.depth = around != NULL ? around->depth + 1 : 1};
    Dwarf_Addr base;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &scope.start, &scope.end)) > 0;) {
        if (scope.start >= scope.end || !writer_is_code(reader->writer, scope.start)) {
            continue;
        }
        if (scope.name == 0) {
            scope.name = name_of(reader, die, scope.start, around != NULL);
            scope.caller = around != NULL ? call_frame(reader, die, around) : 0;
        }
        if (scope.name != 0) {
            (void)VECTOR_APPEND(reader->writer->arena, &reader->scopes, scope);
        }
    }
    return scope;
}

/* Once libdw has sorted the lines, one that is empty and ends its sequence seems to reach up to the
 * next sequence, across the code of other units. So lines count only within their unit's ranges. */
static void add_unit_scopes(struct reader *reader, Dwarf_Die *unit)
{
    struct scope scope = {0};
    Dwarf_Addr base;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &scope.start, &scope.end)) > 0;) {
        if (writer_is_code(reader->writer, scope.start)) {
            (void)VECTOR_APPEND(reader->writer->arena, &reader->scopes, scope);
        }
    }
}

/* Functions may be anywhere: in namespaces, in types and in other functions. False on an error.
 * NOLINTNEXTLINE(misc-no-recursion) */
static bool collect_scopes(struct reader *reader, Dwarf_Die *parent, const struct scope *around,
                           unsigned nesting)
{
    Dwarf_Die die;
    int result = nesting < MAX_NESTING ? dwarf_child(parent, &die) : -1;

    for (; result == 0; result = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        struct scope scope = *around;

        if (tag == DW_TAG_subprogram) {
            scope = add_scopes(reader, &die, NULL);
        } else if (tag == DW_TAG_inlined_subroutine && around->name != 0 &&
                   around->depth < INDEX_MAX_DEPTH) {
            scope = add_scopes(reader, &die, around);
        }
        if (!collect_scopes(reader, &die, &scope, nesting + 1)) {
            return false;
        }
    }
    return result > 0;
}

static int compare_scopes(const void *left, const void *right)
{
    const struct scope *a = left;
    const struct scope *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->depth, b->depth);
}

/* The innermost scope at an address, which must not be lower than at the last call. The scope's end
 * is moved to where that changes. Its name is 0 if the address has none. */
static struct scope scope_at(struct reader *reader, uint64_t address)
{
    struct scope scope = {.end = UINT64_MAX};

    for (; reader->next_scope < reader->scopes.len &&
           reader->scopes.at[reader->next_scope].start <= address;
         reader->next_scope++) {
        (void)VECTOR_APPEND(reader->writer->arena, &reader->open,
                            reader->scopes.at[reader->next_scope]);
    }
    while (reader->open.len > 0 && reader->open.at[reader->open.len - 1].end <= address) {
        reader->open.len--;
    }
    if (reader->open.len > 0) {
        scope = reader->open.at[reader->open.len - 1];
    }
    const struct symbol *symbol = reader->open.len > 0 && scope.name == 0
                                      ? symbol_table_find(reader->symbols, address)
                                      : NULL;
    if (symbol != NULL) {
        scope = (struct scope){.end = MIN(scope.end, symbol->end), .name = symbol->name};
    }
    if (reader->next_scope < reader->scopes.len) {
        scope.end = MIN(scope.end, reader->scopes.at[reader->next_scope].start);
    }
    return scope;
}

static void write_line(struct reader *reader, Dwarf_Line *line, uint64_t start, uint64_t end)
{
    int number = 0;

    dwarf_lineno(line, &number);
    while (start < end) {
        struct scope scope = scope_at(reader, start);
        struct range range = {.start = start, .end = MIN(end, scope.end)};

        if (scope.name != 0) {
            range.frame = writer_frame(
                reader->writer,
                (struct source_frame){.name = scope.name,
                                      .file = file_of(reader, dwarf_linesrc(line, NULL, NULL)),
                                      .line = (uint32_t)MAX(number, 0),
                                      .caller = scope.caller});
            writer_add(reader->writer, range);
        }
        start = range.end;
    }
}

/* libdw has sorted the lines by address. Each holds up to the next. */
static void write_lines(struct reader *reader, Dwarf_Lines *lines, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr start;
        Dwarf_Addr end;
        bool is_end;

        if (dwarf_lineendsequence(line, &is_end) == 0 && !is_end &&
            dwarf_lineaddr(line, &start) == 0 && writer_is_code(reader->writer, start) &&
            dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &end) == 0) {
            write_line(reader, line, start, end);
        }
    }
}

static bool write_unit(struct reader *reader, Dwarf_Die *unit)
{
    Dwarf_Lines *lines;
    size_t count;

    if (!dwarf_hasattr(unit, DW_AT_stmt_list)) {
        return dwarf_tag(unit) != DW_TAG_invalid;
    }
    reader->directory = string_of(reader, unit, DW_AT_comp_dir);
    reader->last_path = NULL;
    reader->scopes.len = reader->open.len = reader->next_scope = 0;
    add_unit_scopes(reader, unit);
    if (dwarf_getsrclines(unit, &lines, &count) != 0 ||
        dwarf_getsrcfiles(unit, &reader->files, NULL) != 0 ||
        (reader->writer->missing_supplement.len == 0 &&
         !collect_scopes(reader, unit, &(struct scope){0}, 0))) {
        return false;
    }
    VECTOR_SORT(reader->scopes, compare_scopes);
    write_lines(reader, lines, count);
    return true;
}

static bool write_units(struct reader *reader, Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t type;
    int result;

    while ((result = dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL)) == 0) {
        if ((type == DW_UT_compile || type == DW_UT_skeleton) && !write_unit(reader, &die)) {
            return false;
        }
    }
    return result > 0;
}

/* Without its supplement a file keeps its lines, but the names of its functions are empty. */
static void use_supplement(Dwarf *dwarf, Elf *supplement, struct reader *reader)
{
    struct writer *writer = reader->writer;
    struct section strings;
    const char *path;
    const void *id;
    ssize_t len = dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id);

    if (supplement != NULL) {
        dwarf_setalt(dwarf, dwarf_begin_elf(supplement, DWARF_C_READ, NULL));
        reader->shared_strings =
            elf_file_find(supplement, ".debug_str", &strings) ? section_bytes(&strings) : SLICE("");
    } else if (len > 0) {
        writer->missing_supplement =
            hex_text(writer->arena, slice_head(slice_of(id, (size_t)len), BUILD_ID_SIZE / 2));
    }
}

/* libdw's own handler exits with 1, which would read as a damaged file. */
__attribute__((noreturn)) static void on_no_memory(void)
{
    _Exit(STATUS_NO_MEMORY);
}

enum status dwarf_write(Elf *elf, Elf *supplement, const struct symbol_table *symbols,
                        struct writer *writer, struct error *err)
{
    struct reader reader = {.writer = writer, .symbols = symbols};
    struct section info;

    if (!elf_file_find(elf, ".debug_info", &info) && !elf_file_find(elf, ".zdebug_info", &info)) {
        return STATUS_OK;
    }
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    if (dwarf != NULL) {
        dwarf_new_oom_handler(dwarf, on_no_memory);
        use_supplement(dwarf, supplement, &reader);
    }
    buffer_init(&reader.path, SIZE_MAX, NULL);
    bool is_sound = dwarf != NULL && write_units(&reader, dwarf);

    buffer_deinit(&reader.path);
    if (!is_sound) {
        return error_set(err, STATUS_MALFORMED, "cannot read its DWARF: %s", dwarf_errmsg(-1));
    }
    dwarf_end(dwarf);
    writer_end_source(writer, writer->missing_supplement.len == 0 ? DETAIL_LINES : DETAIL_SYMBOLS);
    return STATUS_OK;
}
