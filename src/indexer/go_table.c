/* The names of fields are those of Go's runtime/symtab.go, runtime2.go and symtabinl.go. */
#include "indexer/go_table.h"

#include "base/number.h"

/* Words of pcHeader, and of moduledata. */
enum {
    NFUNC = 1,
    TEXT_START = 3,
    FUNCNAME_OFFSET,
    CU_OFFSET,
    FILETAB_OFFSET,
    PCTAB_OFFSET,
    PCLN_OFFSET
};
enum { MODULE_HEADER, MODULE_FUNCNAMETAB, MODULE_TEXT = 22 };

/* Offsets in _func. It is followed by its pcdata and its funcdata, of four bytes each. */
enum { FUNC_NAME = 4, FUNC_PCFILE = 20, FUNC_PCLN = 24, FUNC_NPCDATA = 28, FUNC_CU_OFFSET = 32 };
enum { PCDATA_INLINE_INDEX = 2, FUNCDATA_INLINE_TREE = 3 };

struct layout {
    uint32_t magic;
    unsigned func_size;                            /* Its last byte is nfuncdata. */
    unsigned call_size, call_name, call_parent_pc; /* Of inlinedCall. */
    unsigned module_gofunc;                        /* A word of moduledata. */
};

static const struct layout layouts[] = {
    {.magic = 0xfffffff0, /* Go 1.18 */
     .func_size = 40,
     .call_size = 20,
     .call_name = 12,
     .call_parent_pc = 16,
     .module_gofunc = 38},
    {.magic = 0xfffffff1, /* Go 1.20 */
     .func_size = 44,
     .call_size = 16,
     .call_name = 4,
     .call_parent_pc = 8,
     .module_gofunc = 40},
};

/* A value that holds up to an offset in the function. */
struct step {
    uint32_t end;
    int32_t value;
};

struct steps {
    VECTOR(struct step);
};

struct reader {
    struct writer *writer;
    const struct layout *layout;
    unsigned quantum; /* The size of the smallest instruction. */
    uint64_t text;
    struct slice names, units, paths, pc_tables, functions;
    struct slice func_data; /* Empty if the module's data was not found. */

    /* Of the function in hand. */
    struct slice func, inline_tree;
    struct steps files, lines, calls;
};

/* These read zeros past the end. */

static uint32_t u32_at(struct slice bytes, uint64_t offset)
{
    bytes = slice_skip(bytes, offset);
    return bytes.len >= sizeof(uint32_t) ? load_le32(bytes.data) : 0;
}

static uint64_t word_at(struct slice bytes, uint64_t index)
{
    bytes = slice_skip(bytes, index * sizeof(uint64_t));
    return bytes.len >= sizeof(uint64_t) ? load_le64(bytes.data) : 0;
}

static uint32_t take_varint(struct slice *rest)
{
    uint32_t value = 0;
    struct slice byte;

    for (unsigned shift = 0; shift < 32 && slice_take(rest, 1, &byte); shift += 7) {
        value |= (byte.data[0] & 0x7fU) << shift;
        if (byte.data[0] < 0x80) {
            break;
        }
    }
    return value;
}

static uint32_t text_at(struct reader *reader, struct slice table, uint32_t offset)
{
    struct slice rest = slice_head(slice_skip(table, offset), INDEX_MAX_TEXT);

    return writer_text(reader->writer, slice_before(rest, '\0'));
}

/* A table is pairs of a zigzag change of the value and an advance of the address. */
static void read_steps(struct reader *reader, uint32_t offset, struct steps *steps)
{
    struct slice rest = offset != 0 ? slice_skip(reader->pc_tables, offset) : SLICE("");
    uint32_t value = UINT32_MAX;
    uint32_t end = 0;

    for (steps->len = 0; rest.len > 0 && (rest.data[0] != 0 || steps->len == 0);) {
        uint32_t change = take_varint(&rest);

        value += -(change & 1) ^ change >> 1;
        end += take_varint(&rest) * reader->quantum;
        (void)VECTOR_APPEND(reader->writer->arena, steps,
                            (struct step){.end = end, .value = (int32_t)value});
    }
}

/* The value at `pc`, or -1. Lowers `end` to where that value ends. */
static int32_t value_at(const struct steps *steps, uint32_t pc, uint32_t *end)
{
    uint32_t low = 0;

    for (uint32_t high = steps->len; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (steps->at[middle].end <= pc) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == steps->len) {
        return -1;
    }
    *end = MIN(*end, steps->at[low].end);
    return steps->at[low].value;
}

/* The frame at an offset in the function. Lowers `end` to where that frame ends.
 * NOLINTNEXTLINE(misc-no-recursion) */
static uint32_t frame_at(struct reader *reader, uint32_t pc, uint32_t *end, unsigned depth)
{
    const struct layout *layout = reader->layout;
    int32_t file = value_at(&reader->files, pc, end);
    int32_t line = value_at(&reader->lines, pc, end);
    int32_t call = value_at(&reader->calls, pc, end);
    struct source_frame frame = {.line = (uint32_t)MAX(line, 0)};
    uint32_t name = u32_at(reader->func, FUNC_NAME);

    if (file >= 0) {
        uint64_t entry = (uint64_t)u32_at(reader->func, FUNC_CU_OFFSET) + (uint32_t)file;

        frame.file = text_at(reader, reader->paths, u32_at(reader->units, entry * 4));
    }
    if (call >= 0 && depth + 1 < INDEX_MAX_DEPTH) {
        struct slice entry = slice_skip(reader->inline_tree, (size_t)call * layout->call_size);

        name = u32_at(entry, layout->call_name);
        frame.caller =
            frame_at(reader, u32_at(entry, layout->call_parent_pc), &(uint32_t){0}, depth + 1);
    }
    frame.name = text_at(reader, reader->names, name);
    return frame.name != 0 ? writer_frame(reader->writer, frame) : frame.caller;
}

static void read_inlined_calls(struct reader *reader)
{
    unsigned size = reader->layout->func_size;
    struct slice pcdata = slice_skip(reader->func, size);
    uint64_t pcdata_count = u32_at(reader->func, FUNC_NPCDATA);
    uint32_t funcdata_count = u32_at(reader->func, size - 4) >> 24;
    bool has_tree = pcdata_count > PCDATA_INLINE_INDEX && funcdata_count > FUNCDATA_INLINE_TREE;

    reader->inline_tree =
        slice_skip(reader->func_data, u32_at(pcdata, (pcdata_count + FUNCDATA_INLINE_TREE) * 4));
    read_steps(reader,
               has_tree && reader->inline_tree.len > 0
                   ? u32_at(pcdata, PCDATA_INLINE_INDEX * sizeof(uint32_t))
                   : 0,
               &reader->calls);
}

/* The functions start with a pair of offsets for each: of its code, and of its _func. */
static void write_function(struct reader *reader, uint64_t index)
{
    uint64_t entry = reader->text + u32_at(reader->functions, index * 8);

    reader->func = slice_skip(reader->functions, u32_at(reader->functions, index * 8 + 4));
    read_steps(reader, u32_at(reader->func, FUNC_PCFILE), &reader->files);
    read_steps(reader, u32_at(reader->func, FUNC_PCLN), &reader->lines);
    read_inlined_calls(reader);
    uint32_t size = reader->lines.len > 0 ? reader->lines.at[reader->lines.len - 1].end : 0;

    for (uint32_t pc = 0, end; pc < size; pc = end) {
        end = size;
        uint32_t frame = frame_at(reader, pc, &end, 0);

        writer_add(reader->writer,
                   (struct range){.start = entry + pc, .end = entry + end, .frame = frame});
    }
}

/* The bytes from an address to the end of its section. */
static struct slice bytes_at(Elf *elf, uint64_t address)
{
    for (struct section at = {0}; elf_file_next(elf, &at);) {
        if ((at.header.sh_flags & SHF_ALLOC) != 0 && at.header.sh_type == SHT_PROGBITS &&
            address - at.header.sh_addr < at.header.sh_size) {
            return slice_skip(section_bytes(&at), address - at.header.sh_addr);
        }
    }
    return SLICE("");
}

/* moduledata has a section of its own only since Go 1.26. It is known by its first two pointers. */
static struct slice find_module(Elf *elf, uint64_t header, uint64_t names)
{
    for (struct section at = {0}; elf_file_next(elf, &at);) {
        struct slice rest = (at.header.sh_flags & SHF_WRITE) != 0 ? section_bytes(&at) : SLICE("");

        for (; rest.len > 0; rest = slice_skip(rest, sizeof(uint64_t))) {
            if (word_at(rest, MODULE_HEADER) == header &&
                word_at(rest, MODULE_FUNCNAMETAB) == names) {
                return rest;
            }
        }
    }
    return SLICE("");
}

static const struct layout *layout_of(struct slice table)
{
    unsigned pointer_size = u32_at(table, 4) >> 24;

    for (size_t i = 0; pointer_size == sizeof(uint64_t) && i < ARRAY_LEN(layouts); i++) {
        if (layouts[i].magic == u32_at(table, 0)) {
            return &layouts[i];
        }
    }
    return NULL;
}

static bool is_table(struct slice bytes)
{
    enum { MAX_HEADER_SIZE = 256 }; /* The names follow the header. */

    return layout_of(bytes) != NULL && word_at(bytes, NFUNC) > 0 &&
           word_at(bytes, FUNCNAME_OFFSET) <= MAX_HEADER_SIZE;
}

/* Before Go 1.26, an external linker may have merged the table's section into another. */
static struct slice find_table(Elf *elf, uint64_t *address)
{
    struct section section;

    if (!elf_file_find(elf, ".gopclntab", &section) &&
        !elf_file_find(elf, ".data.rel.ro.gopclntab", &section) &&
        !(elf_file_find(elf, ".go.buildinfo", &section) &&
          elf_file_find(elf, ".data.rel.ro", &section))) {
        return SLICE("");
    }
    struct slice rest = section_bytes(&section);

    for (*address = section.header.sh_addr; rest.len > 0 && !is_table(rest);
         *address += sizeof(uint64_t)) {
        rest = slice_skip(rest, sizeof(uint64_t));
    }
    return rest;
}

enum status go_table_write(Elf *elf, struct writer *writer, struct error *err)
{
    uint64_t address = 0;
    struct slice table = find_table(elf, &address);
    struct reader reader = {.writer = writer,
                            .layout = layout_of(table),
                            .quantum = u32_at(table, 4) >> 16 & 0xff,
                            .text = word_at(table, TEXT_START),
                            .names = slice_skip(table, word_at(table, FUNCNAME_OFFSET)),
                            .units = slice_skip(table, word_at(table, CU_OFFSET)),
                            .paths = slice_skip(table, word_at(table, FILETAB_OFFSET)),
                            .pc_tables = slice_skip(table, word_at(table, PCTAB_OFFSET)),
                            .functions = slice_skip(table, word_at(table, PCLN_OFFSET))};

    if (reader.layout == NULL) {
        return STATUS_OK;
    }
    struct slice module = find_module(elf, address, address + word_at(table, FUNCNAME_OFFSET));

    if (module.len > 0) {
        reader.text = word_at(module, MODULE_TEXT);
        reader.func_data = bytes_at(elf, word_at(module, reader.layout->module_gofunc));
    }
    if (word_at(table, NFUNC) > reader.functions.len / 8) {
        return error_set(err, STATUS_MALFORMED, "its .gopclntab is truncated");
    }
    for (uint64_t i = 0; reader.text != 0 && i < word_at(table, NFUNC); i++) {
        write_function(&reader, i);
    }
    writer_end_source(writer, DETAIL_LINES);
    return STATUS_OK;
}
