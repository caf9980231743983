#include "codec/gperftools/memory_map.h"

#include <stdlib.h>

#include "codec/scan.h"
#include "profile/frame_name.h"

/* The kernel's `START-LIMIT PERMISSIONS OFFSET DEVICE INODE PATH`, or `START-LIMIT: PATH`, which
 * lists only code. False unless the line is an executable region. */
static bool parse_region(struct slice line, struct mapping *mapping, struct slice *path)
{
    *mapping = (struct mapping){0};
    if (!scan_hex(&line, &mapping->memory_start) || !scan_literal(&line, "-") ||
        !scan_hex(&line, &mapping->memory_limit)) {
        return false;
    }
    if (!scan_literal(&line, ":")) {
        if (!slice_contains(scan_word(&line), "x") || !scan_hex(&line, &mapping->file_offset)) {
            return false;
        }
        scan_word(&line);
        scan_word(&line);
    }
    *path = slice_trim(line);
    slice_strip_suffix(path, " (deleted)");
    return mapping->memory_start < mapping->memory_limit;
}

static int by_start(const void *a, const void *b)
{
    const struct memory_region *left = a;
    const struct memory_region *right = b;

    return COMPARE(left->start, right->start);
}

struct memory_map memory_map_read(struct builder *builder, struct slice text)
{
    struct scanner scanner = scan_open(text);
    struct memory_map map = {0};

    for (struct slice line; scan_line(&scanner, &line) && !builder_failed(builder);) {
        struct mapping mapping;
        struct slice path;

        if (!parse_region(line, &mapping, &path)) {
            continue;
        }
        if (slice_is(path, "[vdso]")) {
            builder->profiles->vdso_address = mapping.memory_start;
        }
        mapping.filename = builder_string(builder, path);
        struct slice name = file_base_name(path);
        struct memory_region region = {.start = mapping.memory_start,
                                       .limit = mapping.memory_limit,
                                       .mapping = profiles_add_mapping(builder->profiles, mapping),
                                       .is_allocator = slice_starts_with(name, "libjemalloc") ||
                                                       slice_starts_with(name, "libtcmalloc")};

        (void)VECTOR_APPEND(&builder->scratch, &map, region);
    }
    VECTOR_SORT(map, by_start);
    return map;
}

static int against_region(const void *key, const void *element)
{
    const uint64_t *address = key;
    const struct memory_region *region = element;

    return (*address >= region->limit) - (*address < region->start);
}

struct memory_region memory_map_find(const struct memory_map *map, uint64_t address)
{
    const struct memory_region *found =
        map->len > 0 ? bsearch(&address, map->at, map->len, sizeof *map->at, against_region) : NULL;

    return found != NULL ? *found : (struct memory_region){0};
}
