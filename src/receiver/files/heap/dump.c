#include "receiver/files/heap/dump.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/hash.h"
#include "codec/gperftools/gperftools.h"
#include "profile/frame_name.h"

enum { MAX_PROCESSES_IN_SERIES = 16 };

/* Names the format's version. Its eight bytes keep what follows aligned. */
#define MAGIC "PRHEAP01"

/* A series is stored as MAGIC and its processes, the latest first, in the host's byte order. Each
 * is this header, its tallies of space and its tallies of objects. */
struct stored_process {
    uint64_t order, serial;
    uint32_t space_len, objects_len;
};

/* What the dumps of one process have in common. */
struct identity {
    uint64_t address; /* Of the vDSO, where that is chosen at random; else 0. */
    struct slice name;
};

/* It spares most files a second decoding. */
static bool may_be_heap_dump(const struct format_type *format, struct slice bytes)
{
    return format == &jemalloc_format ||
           (format == &gperftools_format && gperftools_is_heap(bytes)) ||
           (format == &pprof_format && slice_contains(bytes, "inuse_space"));
}

/* Without address randomisation, x86-64 and AArch64 put the vDSO at 0x7ffff7... and 0xfffff7... */
static uint64_t random_address(const struct profiles *profiles)
{
    return (profiles->vdso_address >> 24 & 0x7fffff) != 0x7ffff7 ? profiles->vdso_address : 0;
}

/* Takes `.NUMBER` off the end of a name. */
static bool strip_number(struct slice *name, uint64_t *number)
{
    struct slice last;

    return slice_cut_last(*name, '.', name, &last) && slice_to_u64(last, number);
}

/* gperftools writes PREFIX.SERIAL.heap, and adds a child's process id to the prefix. jemalloc
 * writes PREFIX.PID.SERIAL.KIND.heap. Of these it gives what precedes the serial number. */
static bool parse_profilers_name(const struct format_type *format, struct slice path,
                                 struct slice *prefix, uint64_t *serial)
{
    struct slice kind;

    *prefix = path;
    return format != &pprof_format && slice_strip_suffix(prefix, ".heap") &&
           (format != &jemalloc_format || slice_cut_last(*prefix, '.', prefix, &kind)) &&
           strip_number(prefix, serial);
}

/* Leaves out a serial number or a date: the digits in the file's own name. */
static struct slice without_digits(struct slice path, struct arena *arena)
{
    uint8_t *kept = arena_duplicate(arena, path.data, path.len);
    size_t len = path.len - file_base_name(path).len;

    for (size_t i = len; kept != NULL && i < path.len; i++) {
        kept[len] = path.data[i];
        len += !isdigit(path.data[i]);
    }
    return slice_of(kept, kept != NULL ? len : 0);
}

/* A forked child has its parent's addresses, so a name that holds a process id counts as well. */
static struct identity identify(const struct profiles *profiles, const struct format_type *format,
                                const struct listed_file *file, struct arena *arena,
                                struct allocations *counted)
{
    struct identity identity = {.address = random_address(profiles)};
    struct slice path = slice_from_string(file->path);
    uint64_t time = profiles_time_range(profiles).end;
    uint64_t serial;

    counted->order = time != 0 ? time : file->stamp.modified;
    if (!parse_profilers_name(format, path, &identity.name, &serial)) {
        identity.name = identity.address != 0 ? SLICE("") : without_digits(path, arena);
    } else if (identity.address == 0) {
        counted->serial = serial + 1;
    } else if (format == &jemalloc_format) {
        /* Its numbers have no leading zeros, so `cp` gives the files times in another order. */
        counted->order = serial;
    }
    return identity;
}

/* What is damaged is taken for the end. */
static bool take_process(struct slice *rest, struct allocations *process)
{
    struct slice bytes, space, objects;

    if (!slice_take(rest, sizeof(struct stored_process), &bytes)) {
        return false;
    }
    const struct stored_process *header = (const void *)bytes.data;

    if (header->space_len == 0 ||
        !slice_take(rest, header->space_len * sizeof(struct tally), &space) ||
        !slice_take(rest, header->objects_len * sizeof(struct tally), &objects)) {
        return false;
    }
    *process = (struct allocations){
        .space = {.at = (const void *)space.data, .len = header->space_len},
        .objects = {.at = (const void *)objects.data, .len = header->objects_len},
        .order = header->order,
        .serial = header->serial};
    return true;
}

static void append_process(struct buffer *out, const struct allocations *process)
{
    struct stored_process header = {.order = process->order,
                                    .serial = process->serial,
                                    .space_len = process->space.len,
                                    .objects_len = process->objects.len};

    buffer_append(out, slice_of(&header, sizeof header));
    buffer_append(out, slice_of(process->space.at, header.space_len * sizeof(struct tally)));
    buffer_append(out, slice_of(process->objects.at, header.objects_len * sizeof(struct tally)));
}

/* Fills in `sent` and `after`. */
static void join_series(struct watched_dump *dump, const struct allocations *counted,
                        bool has_address)
{
    struct allocations others[MAX_PROCESSES_IN_SERIES - 1];
    struct slice rest = buffer_slice(&dump->before);
    size_t count = 0;
    bool is_known = slice_strip_prefix(&rest, MAGIC);

    for (struct allocations process; is_known && take_process(&rest, &process);) {
        if (dump->sent.space.len == 0 && allocations_are_related(&process, counted, has_address)) {
            dump->sent = process;
        } else if (count < ARRAY_LEN(others)) {
            others[count++] = process;
        }
    }
    struct allocations merged = allocations_merge(&dump->sent, counted, &dump->arena);

    buffer_append(&dump->after, SLICE(MAGIC));
    append_process(&dump->after, &merged);
    for (size_t i = 0; i < count; i++) {
        append_process(&dump->after, &others[i]);
    }
}

static enum status look_up(struct watched_dump *dump, struct profiles *profiles,
                           const struct format_type *format, const struct listed_file *file,
                           struct heap_store *store, struct error *err)
{
    struct allocations counted = {0};
    struct identity identity = identify(profiles, format, file, &dump->arena, &counted);

    if (allocations_count(profiles, &dump->arena, &counted, err) != STATUS_OK) {
        return err->status;
    }
    if (counted.space.len == 0) {
        return STATUS_OK;
    }
    hash_stable_128(arena_printf(&dump->arena, "%s %" PRIx64 " " SLICE_FMT, format->name,
                                 identity.address, SLICE_ARG(identity.name)),
                    dump->series);
    if (heap_store_load(store, dump->series, &dump->before, err) != STATUS_OK) {
        return err->status;
    }
    join_series(dump, &counted, identity.address != 0);
    return arena_check(&dump->arena, err) == STATUS_OK ? buffer_check(&dump->after, err)
                                                       : err->status;
}

enum status watched_dump_open(struct watched_dump *dump, const struct reader *reader,
                              const struct listed_file *file, struct heap_store *store,
                              struct error *err)
{
    struct decode_options decoding = {.format = reader->capture.format};
    struct meter *meter = reader->options.meter;
    struct findings findings = {0};
    struct profiles profiles;

    watched_dump_close(dump);
    if (!may_be_heap_dump(decoding.format, reader->request)) {
        return STATUS_OK;
    }
    SCOPED_ARENA(model, SIZE_MAX, meter);
    arena_init(&dump->arena, SIZE_MAX, meter);
    buffer_init(&dump->before, SIZE_MAX, meter);
    buffer_init(&dump->after, SIZE_MAX, meter);
    enum status status =
        profiles_read(reader->request, &decoding, &model, &profiles, &findings, err);

    if (status == STATUS_OK) {
        status = look_up(dump, &profiles, decoding.format, file, store, err);
    } else if (status != STATUS_NO_MEMORY && model.failure == STATUS_OK) {
        status = STATUS_OK; /* The job will say what is wrong with it. */
    }
    return status;
}

enum status watched_dump_commit(const struct watched_dump *dump, struct heap_store *store,
                                struct error *err)
{
    return dump->after.len > 0
               ? heap_store_save(store, dump->series, buffer_slice(&dump->after), err)
               : STATUS_OK;
}

void watched_dump_close(struct watched_dump *dump)
{
    arena_deinit(&dump->arena);
    buffer_deinit(&dump->before);
    buffer_deinit(&dump->after);
    *dump = (struct watched_dump){0};
}
