#include "indexer/writer.h"

#include <errno.h>
#include <stdlib.h>

#include <libiberty/demangle.h>

#include "base/hash.h"
#include "base/utf8.h"
#include "os/file.h"

enum { ROWS_PER_BUCKET = 8 };

void writer_init(struct writer *writer, struct arena *arena)
{
    *writer = (struct writer){.arena = arena, .texts.arena = arena};
    index_set_init(&writer->function_set, arena, 0);
    index_set_init(&writer->frame_set, arena, 0);
    text_set_add(&writer->texts, SLICE(""));
    (void)VECTOR_PUSH(arena, &writer->functions);
    (void)VECTOR_PUSH(arena, &writer->frames);
}

uint32_t writer_text(struct writer *writer, struct slice text)
{
    text = utf8_head(utf8_valid(text) ? text : utf8_repair(writer->arena, text), INDEX_MAX_TEXT);
    uint32_t number = text_set_find(&writer->texts, text);

    return number != INDEX_NONE ? number
                                : text_set_add(&writer->texts, arena_copy(writer->arena, text));
}

/* An entry that is sought in a table of its like. */
struct sought {
    const void *entry, *table;
    size_t size;
};

static bool is_sought(const void *context, uint32_t index)
{
    const struct sought *sought = context;

    return memcmp(sought->entry, (const char *)sought->table + index * sought->size,
                  sought->size) == 0;
}

static uint32_t intern(struct index_set *set, struct sought sought, uint32_t next)
{
    return index_set_intern(set, hash_bytes(slice_of(sought.entry, sought.size)), is_sought,
                            &sought, next);
}

uint32_t writer_frame(struct writer *writer, struct source_frame source)
{
    struct index_function function = {.system_name = source.name, .file = source.file};
    struct index_frame frame = {.line = source.line, .caller = source.caller};

    if (!VECTOR_RESERVE(writer->arena, &writer->functions, 1U) ||
        !VECTOR_RESERVE(writer->arena, &writer->frames, 1U)) {
        return 0;
    }
    frame.function = intern(
        &writer->function_set,
        (struct sought){.entry = &function, .table = writer->functions.at, .size = sizeof function},
        writer->functions.len);
    if (frame.function == writer->functions.len) {
        writer->functions.at[writer->functions.len++] = function;
    }
    uint32_t number =
        intern(&writer->frame_set,
               (struct sought){.entry = &frame, .table = writer->frames.at, .size = sizeof frame},
               writer->frames.len);
    if (number == writer->frames.len) {
        writer->frames.at[writer->frames.len++] = frame;
    }
    return number;
}

bool writer_is_code(const struct writer *writer, uint64_t address)
{
    for (uint32_t i = 0; address != 0 && i < writer->header.segment_count; i++) {
        if (address - writer->header.segments[i].address < writer->header.segments[i].size) {
            return true;
        }
    }
    return false;
}

static void append_range(struct arena *arena, struct ranges *ranges, struct range range)
{
    struct range *last = ranges->len > 0 ? &ranges->at[ranges->len - 1] : NULL;

    if (last != NULL && last->end == range.start && last->frame == range.frame) {
        last->end = range.end;
    } else if (range.start < range.end) {
        (void)VECTOR_APPEND(arena, ranges, range);
    }
}

void writer_add(struct writer *writer, struct range range)
{
    if (range.start < range.end && writer_is_code(writer, range.start) &&
        range.end - writer->header.base <= UINT32_MAX) {
        append_range(writer->arena, &writer->pending, range);
    }
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->frame, b->frame);
}

void writer_end_source(struct writer *writer, enum index_detail detail)
{
    const struct ranges earlier = writer->named;
    struct ranges *merged = &writer->named;
    uint32_t next = 0;
    uint64_t done = 0; /* Where `merged` ends. */

    if (writer->pending.len == 0) {
        return;
    }
    *merged = (struct ranges){0};
    (void)VECTOR_RESERVE(writer->arena, merged, (size_t)earlier.len + writer->pending.len);
    qsort(writer->pending.at, writer->pending.len, sizeof(struct range), compare_ranges);
    VECTOR_FOR_EACH (range, writer->pending) {
        for (; next < earlier.len && earlier.at[next].start < range->end; next++) {
            struct range gap = {.start = MAX(range->start, done),
                                .end = earlier.at[next].start,
                                .frame = range->frame};

            if (gap.start < gap.end) {
                append_range(writer->arena, merged, gap);
            }
            append_range(writer->arena, merged, earlier.at[next]);
            done = earlier.at[next].end;
        }
        if (done < range->end) {
            range->start = MAX(range->start, done);
            append_range(writer->arena, merged, *range);
            done = range->end;
        }
    }
    for (; next < earlier.len; next++) {
        append_range(writer->arena, merged, earlier.at[next]);
    }
    writer->pending.len = 0;
    writer->header.detail = MAX(writer->header.detail, detail);
}

/* The text's own number if it is not mangled. Rust's older names are valid C++ as well, and
 * libiberty tries Rust first. */
static uint32_t demangle(struct writer *writer, uint32_t number)
{
    const char *mangled = (const char *)writer->texts.at[number].data;
    char *plain = number != 0 ? cplus_demangle(mangled, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI) : NULL;

    if (plain != NULL && plain[0] != '\0') {
        number = writer_text(writer, slice_from_string(plain));
    }
    free(plain);
    return number;
}

static void write_rows(struct writer *writer, struct buffer *out)
{
    VECTOR_FOR_EACH (range, writer->named) {
        struct index_row rows[] = {
            {.address = (uint32_t)(range->start - writer->header.base), .frame = range->frame},
            {.address = (uint32_t)(range->end - writer->header.base)}};
        uint32_t count = range + 1 != range_end && range[1].start == range->end ? 1 : 2;

        buffer_append(out, slice_of(rows, count * sizeof rows[0]));
        writer->header.row_count += count;
    }
}

/* `out` ends with the rows. */
static void write_buckets(struct index_header *header, struct buffer *out)
{
    if (header->row_count == 0 || out->failure != STATUS_OK) {
        return;
    }
    size_t rows_at = out->len - header->row_count * sizeof(struct index_row);
    uint64_t span = ((const struct index_row *)(out->data + out->len))[-1].address;

    while (span >> header->bucket_shift > header->row_count / ROWS_PER_BUCKET) {
        header->bucket_shift++;
    }
    header->bucket_count = (uint32_t)(span >> header->bucket_shift) + 2;
    if (buffer_reserve(out, header->bucket_count * sizeof(uint32_t)) == NULL) {
        return;
    }
    const struct index_row *rows = (const void *)(out->data + rows_at);
    uint32_t row = 0;

    for (uint64_t i = 0; i < header->bucket_count; i++) {
        while (row + 1 < header->row_count && rows[row + 1].address <= i << header->bucket_shift) {
            row++;
        }
        buffer_append(out, slice_of(&row, sizeof row));
    }
}

/* The strings that functions use, in the order of first use. */
struct string_table {
    struct buffer bytes;
    uint32_t *offsets; /* By the number of the text; 0 until it is used. */
};

static uint32_t string_offset(const struct writer *writer, struct string_table *strings,
                              uint32_t number)
{
    if (number != 0 && strings->offsets[number] == 0) {
        strings->offsets[number] = (uint32_t)strings->bytes.len;
        buffer_append(&strings->bytes, writer->texts.at[number]);
        buffer_append_byte(&strings->bytes, '\0');
    }
    return strings->offsets[number];
}

static void write_functions_and_strings(struct writer *writer, struct buffer *out)
{
    uint32_t supplement = writer_text(writer, writer->missing_supplement);
    struct string_table strings;

    VECTOR_FOR_EACH (function, writer->functions) {
        function->name = demangle(writer, function->system_name);
    }
    strings.offsets = ARENA_ZEROED(writer->arena, uint32_t, writer->texts.len);
    if (writer->arena->failure != STATUS_OK) {
        return;
    }
    buffer_init(&strings.bytes, UINT32_MAX, NULL);
    buffer_append_byte(&strings.bytes, '\0');
    VECTOR_FOR_EACH (function, writer->functions) {
        function->name = string_offset(writer, &strings, function->name);
        function->system_name = string_offset(writer, &strings, function->system_name);
        function->file = string_offset(writer, &strings, function->file);
        buffer_append(out, slice_of(function, sizeof *function));
    }
    writer->header.missing_supplement = string_offset(writer, &strings, supplement);
    writer->header.function_count = writer->functions.len;
    writer->header.string_bytes = (uint32_t)strings.bytes.len;
    buffer_append(out, buffer_slice(&strings.bytes));
    arena_fail(writer->arena, strings.bytes.failure);
    buffer_deinit(&strings.bytes);
}

static enum status encode(struct writer *writer, struct buffer *out, struct error *err)
{
    struct index_header *header = &writer->header;

    memcpy(header->magic, INDEX_MAGIC, sizeof header->magic);
    header->frame_count = writer->frames.len;
    buffer_append(out, slice_of(header, sizeof *header));
    write_rows(writer, out);
    write_buckets(header, out);
    buffer_append(out, slice_of(writer->frames.at, writer->frames.len * sizeof *writer->frames.at));
    write_functions_and_strings(writer, out);
    if (arena_check(writer->arena, err) != STATUS_OK || buffer_check(out, err) != STATUS_OK) {
        return err->status;
    }
    memcpy(out->data, header, sizeof *header);
    hash_stable_128(slice_skip(buffer_slice(out), offsetof(struct index_header, base)),
                    out->data + offsetof(struct index_header, checksum));
    return STATUS_OK;
}

enum status writer_finish(struct writer *writer, int fd, struct error *err)
{
    SCOPED_BUFFER(out, SIZE_MAX, NULL);

    enum status status = encode(writer, &out, err);
    if (status == STATUS_OK && file_write_fd(fd, buffer_slice(&out), err) != STATUS_OK) {
        status = errno == EFBIG
                     ? error_set(err, STATUS_TOO_LARGE, "its index is larger than the whole cache")
                     : err->status;
    }
    return status;
}
