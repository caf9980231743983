#include "cli/context/tls_slot.h"

#include "procfs/module.h"

#ifdef __aarch64__
enum {
    RELOCATION_OFFSET = R_AARCH64_TLS_TPREL,
    RELOCATION_DESCRIPTOR = R_AARCH64_TLSDESC,
    RELOCATION_MODULE = R_AARCH64_TLS_DTPMOD,
    STATIC_TLS_IS_ABOVE = true,
};
/* From the thread pointer to that of the DTV, in glibc and in musl. */
static const int64_t dtv_offsets[] = {0, -8};
#else
enum {
    RELOCATION_OFFSET = R_X86_64_TPOFF64,
    RELOCATION_DESCRIPTOR = R_X86_64_TLSDESC,
    RELOCATION_MODULE = R_X86_64_DTPMOD64,
    STATIC_TLS_IS_ABOVE = false,
};
static const int64_t dtv_offsets[] = {8, 8};
#endif

/* Where static TLS is above the thread pointer: after the control block, and below any heap. */
enum { CONTROL_BLOCK_SIZE = 16, LOWEST_HEAP_ADDRESS = 0x400000 };

struct search {
    const struct foreign_process *foreign;
    struct tls_slot *slot;
    uint64_t inode, start; /* Of the current file; `start` is 0 once it has been tried. */
    bool in_executable;
};

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return alignment > 1 ? (size + alignment - 1) / alignment * alignment : size;
}

static void locate_in_executable(const struct module *module, const Elf64_Sym *symbol,
                                 struct tls_slot *slot)
{
    slot->model = "executable";
    slot->module = 0;
    slot->offset = STATIC_TLS_IS_ABOVE
                       ? symbol->st_value + round_up(CONTROL_BLOCK_SIZE, module->tls.p_align)
                       : symbol->st_value - round_up(module->tls.p_memsz, module->tls.p_align);
}

/* Reads what the dynamic linker wrote for the library's own accesses. */
static void locate_in_library(const struct module *module, uint32_t symbol, struct tls_slot *slot)
{
    uint64_t words[2];
    uint64_t at;

    if ((at = module_find_relocation(module, symbol, RELOCATION_OFFSET)) != 0) {
        if (foreign_process_read_memory(module->foreign, at, &slot->offset, sizeof slot->offset)) {
            slot->model = "initial-exec";
        }
        return;
    }
    const char *model = "general-dynamic";
    if ((at = module_find_relocation(module, symbol, RELOCATION_DESCRIPTOR)) != 0) {
        model = "tlsdesc";
        if (!foreign_process_read_memory(module->foreign, at, words, sizeof words)) {
            return;
        }
        at = words[1];
        if (STATIC_TLS_IS_ABOVE ? at < LOWEST_HEAP_ADDRESS : (int64_t)at < 0) {
            slot->model = model;
            slot->offset = at;
            return;
        }
    } else {
        at = module_find_relocation(module, symbol, RELOCATION_MODULE);
    }
    if (at != 0 && foreign_process_read_memory(module->foreign, at, words, sizeof words) &&
        words[0] != 0) {
        *slot = (struct tls_slot){
            .model = model, .module = words[0], .offset = words[1], .musl = slot->musl};
    }
}

/* The executable's definition wins, since the references of libraries bind to it. */
static void try_module(struct search *search)
{
    struct module module;
    Elf64_Sym symbol;
    uint32_t index = module_open(&module, search->foreign, search->start)
                         ? module_find_symbol(&module, TLS_SLOT_SYMBOL, &symbol)
                         : 0;

    if (index == 0 || ELF64_ST_TYPE(symbol.st_info) != STT_TLS) {
        return;
    }
    if (module.is_executable) {
        locate_in_executable(&module, &symbol, search->slot);
        search->in_executable = true;
    } else if (search->slot->model == NULL) {
        locate_in_library(&module, index, search->slot);
    }
}

/* A loaded file is a run of mappings that starts at offset 0 and has code. */
static bool visit_mapping(void *context, const struct foreign_process_mapping *mapping)
{
    struct search *search = context;

    search->slot->musl |= slice_contains(mapping->name, "/ld-musl-");
    if (mapping->inode != 0 && mapping->inode != search->inode) {
        search->inode = mapping->inode;
        search->start = mapping->offset == 0 ? mapping->start : 0;
    }
    if (mapping->inode != 0 && mapping->executable && search->start != 0) {
        try_module(search);
        search->start = 0;
    }
    return !search->in_executable;
}

enum status tls_slot_find(const struct foreign_process *foreign, struct tls_slot *slot,
                          struct error *err)
{
    struct search search = {.foreign = foreign, .slot = slot};

    *slot = (struct tls_slot){0};
    if (foreign_process_visit_mappings(foreign, visit_mapping, &search, err) != STATUS_OK) {
        return err->status;
    }
    return slot->model != NULL ? STATUS_OK
                               : error_set(err, STATUS_UNSUPPORTED,
                                           "no loaded file exports " TLS_SLOT_SYMBOL " in .dynsym");
}

uint64_t tls_slot_address(const struct foreign_process *foreign, const struct tls_slot *slot,
                          uint64_t thread_pointer)
{
    uint64_t entry_size = slot->musl ? 8 : 16;
    uint64_t dtv_at = thread_pointer + (uint64_t)dtv_offsets[slot->musl];
    uint64_t dtv;
    uint64_t count;
    uint64_t block;

    if (slot->module == 0) {
        return thread_pointer + slot->offset;
    }
    if (!foreign_process_read_memory(foreign, dtv_at, &dtv, sizeof dtv) ||
        !foreign_process_read_memory(foreign, slot->musl ? dtv : dtv - entry_size, &count,
                                     sizeof count) ||
        slot->module > count ||
        !foreign_process_read_memory(foreign, dtv + slot->module * entry_size, &block,
                                     sizeof block)) {
        return 0;
    }
    return block == 0 || block == UINT64_MAX ? 0 : block + slot->offset;
}
