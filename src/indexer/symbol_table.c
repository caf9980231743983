#include "indexer/symbol_table.h"

#include <lzma.h>

#include "base/buffer.h"

/* A symbol without a size is left out: to take the nearest name would often be to take a wrong
 * one. */
static bool is_function(const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);

    return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
           symbol->st_size > 0;
}

static void read_section(struct symbol_table *table, Elf *elf, const struct section *section,
                         struct writer *writer)
{
    Elf_Data *data = elf_getdata(section->handle, NULL);
    GElf_Sym symbol;

    for (int i = 0; data != NULL && gelf_getsym(data, i, &symbol) != NULL; i++) {
        const char *name = elf_strptr(elf, section->header.sh_link, symbol.st_name);
        size_t len = name != NULL ? strcspn(name, "@") : 0; /* Without a symbol's version. */

        if (len == 0 || !is_function(&symbol)) {
            continue;
        }
        (void)VECTOR_APPEND(writer->arena, table,
                            (struct symbol){.start = symbol.st_value,
                                            .end = symbol.st_value + symbol.st_size,
                                            .name = writer_text(writer, slice_of(name, len)),
                                            .is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                                            .underscores = (uint8_t)strspn(name, "_")});
        table->detail = MAX(table->detail, section->header.sh_type == SHT_SYMTAB ? DETAIL_SYMBOLS
                                                                                 : DETAIL_EXPORTS);
    }
}

static void read_sections(struct symbol_table *table, Elf *elf, struct writer *writer)
{
    for (struct section at = {0}; elf_file_next(elf, &at);) {
        if (at.header.sh_type == SHT_SYMTAB || at.header.sh_type == SHT_DYNSYM) {
            read_section(table, elf, &at, writer);
        }
    }
}

static bool inflate_xz(struct slice packed, struct buffer *plain)
{
    lzma_stream stream = {.next_in = packed.data, .avail_in = packed.len};
    lzma_ret result = lzma_stream_decoder(&stream, UINT64_MAX, 0);

    while (result == LZMA_OK && (stream.next_out = buffer_reserve(plain, 64 * KIB)) != NULL) {
        stream.avail_out = 64 * KIB;
        result = lzma_code(&stream, LZMA_FINISH);
        plain->len = stream.total_out;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

/* MiniDebugInfo is a second ELF file, packed with xz, with the symbols that `.dynsym` lacks. */
static enum status read_mini_debug_info(struct symbol_table *table, struct slice packed,
                                        struct writer *writer, struct error *err)
{
    SCOPED_BUFFER(plain, SIZE_MAX, NULL);

    Elf *inner = inflate_xz(packed, &plain) ? elf_memory((char *)plain.data, plain.len) : NULL;
    enum status status =
        inner != NULL ? STATUS_OK : error_set(err, STATUS_MALFORMED, "cannot read .gnu_debugdata");

    if (inner != NULL) {
        read_sections(table, inner, writer);
        elf_end(inner);
    }
    return status;
}

/* Of the names for one address, the first is the one that a programmer would know: `malloc` before
 * `__libc_malloc`, and both before a local alias. */
static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;

    if (a->start != b->start) {
        return a->start < b->start ? -1 : 1;
    }
    if (a->is_local != b->is_local) {
        return a->is_local - b->is_local;
    }
    if (a->underscores != b->underscores) {
        return a->underscores - b->underscores;
    }
    return COMPARE(a->name, b->name);
}

enum status symbol_table_read(struct symbol_table *table, Elf *elf, struct writer *writer,
                              struct error *err)
{
    struct section mini;
    uint32_t kept = 0;

    read_sections(table, elf, writer);
    if (elf_file_find(elf, ".gnu_debugdata", &mini) &&
        read_mini_debug_info(table, section_bytes(&mini), writer, err) != STATUS_OK) {
        return err->status;
    }
    VECTOR_SORT(*table, compare_symbols);
    VECTOR_FOR_EACH (symbol, *table) {
        if (kept == 0 || table->at[kept - 1].start != symbol->start) {
            table->at[kept++] = *symbol;
        }
    }
    table->len = kept;
    return arena_check(writer->arena, err);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    uint32_t low = 0;

    for (uint32_t high = table->len; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (table->at[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0 && address < table->at[low - 1].end ? &table->at[low - 1] : NULL;
}

void symbol_table_write(const struct symbol_table *table, struct writer *writer)
{
    VECTOR_FOR_EACH (symbol, *table) {
        uint32_t frame = writer_frame(writer, (struct source_frame){.name = symbol->name});

        writer_add(writer,
                   (struct range){.start = symbol->start, .end = symbol->end, .frame = frame});
    }
    writer_end_source(writer, table->detail);
}
